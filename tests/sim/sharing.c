/* berth-sharing: what busy workers that share no handle cost each other, and the watcher.
 *
 * The common layer runs on the simulated machine, whose hooks report each write. A cache line is
 * shared if two workers, or two work threads, each write it in most of their rounds. The backend
 * here only gives each worker a queue of its own, and is not instrumented: the real ones are not
 * covered. */
#include "kinds.h"
#include "machine.h"

#include "core/core.h"
#include "core/held.h"
#include "io/file.h"
#include "io/stream.h"

#include <stdlib.h>
#include <string.h>

enum { WORKERS_MAX = 64, CHAINS_EACH = 4, ROUNDS = 60, MESSAGE = 64, LINE = 64, LINES = 1 << 13 };
enum { BUFFERS = 4 * WORKERS_MAX * CHAINS_EACH };

/* Each worker writes the port's pulses once a beat, however many operations it makes. A round has
 * up to eight handlers, so that is in two rounds of five, and is not taken for a write by each. */
#define HANDLER_TIME (BRT_BEAT / 20)
#define JOB_TIME (BRT_BEAT / 16) /* longer, so that the work threads are busy */

typedef struct seat seat;

/* Each round of a chain is one or two operations. */
typedef struct chain {
    _Alignas(LINE) berth_ticket ticket;
    seat *seat;
    berth_handle *handle;
    uint32_t handlers;
    void *buffer;
    char data[MESSAGE];
} chain;

struct seat {
    chain chains[CHAINS_EACH];
    sim_thread *thread;
    brt_ready ready;
    brt_op *submitted[CHAINS_EACH];
    size_t submitted_count;
    berth_event event;
};

typedef struct path {
    const char *name;
    berth_status (*start)(chain *self);
    uint32_t handlers_per_round;
    brt_handle_kind kind;
    bool shares; /* by the program's own design, which shows that the count works */
} path;

static seat seats[WORKERS_MAX];

static struct trial {
    const path *path;
    uint32_t workers, chains_left, watcher_wakes;
    bool counting, alerted;
    berth_port *port;
    berth_buffer_pool *pool;
    berth_time alarm;
    /* The work threads that have run a job. */
    size_t runner_count;
    const sim_thread *runners[WORKERS_MAX];
    uint32_t jobs_run[WORKERS_MAX];
} trial;

enum { WORKER, RUNNER, ROLES };

/* For each line, in how many of its rounds each thread has written it. */
static struct line {
    uintptr_t number;
    uint8_t rounds[ROLES][WORKERS_MAX], last_round[ROLES][WORKERS_MAX];
} lines[LINES];

static seat *own_seat(void)
{
    return sim_self->name[0] == '#' ? sim_self->argument : NULL;
}

/* Gives `runner_count` for a thread that has run no job. */
static size_t own_runner(void)
{
    size_t number = 0;
    while (number < trial.runner_count && trial.runners[number] != sim_self) {
        number++;
    }
    return number;
}

static void count_write(const volatile void *address)
{
    const seat *own = own_seat();
    size_t role = own ? WORKER : RUNNER;
    size_t thread = own ? (size_t)(own - seats) : own_runner();
    if (!own && thread == trial.runner_count) {
        return;
    }
    uintptr_t number = (uintptr_t)address / LINE;
    struct line *line = &lines[number % LINES];
    for (size_t tries = 0; line->number && line->number != number; tries++) {
        SIM_CHECK(tries < LINES, "too many lines are written");
        line = &lines[(size_t)(line - lines + 1) % LINES];
    }
    uint8_t round = (uint8_t)(1 + (own ? own->chains[0].handlers / trial.path->handlers_per_round
                                       : trial.jobs_run[thread] / CHAINS_EACH));
    line->number = number;
    line->rounds[role][thread] += line->last_round[role][thread] != round;
    line->last_round[role][thread] = round;
}

static size_t shared_lines(void)
{
    size_t shared = 0;
    for (const struct line *line = lines; line < lines + LINES; line++) {
        for (size_t role = 0; role < ROLES; role++) {
            size_t writers = 0;
            for (size_t i = 0; i < trial.workers; i++) {
                writers += line->rounds[role][i] > ROUNDS / 2;
            }
            shared += writers > 1;
            if (writers > 1 && sim.logs) {
                printf("# %zu %s write %#zx\n", writers,
                       role == WORKER ? "workers" : "work threads", (size_t)line->number * LINE);
            }
        }
    }
    return shared;
}

/* The paths. */

static berth_status post(chain *self)
{
    return berth_post(trial.port, &self->ticket, self, 0);
}

static berth_status timer(chain *self)
{
    return berth_timer(trial.port, &self->ticket, self, 0);
}

static berth_status event(chain *self)
{
    berth_event_set(&self->seat->event);
    return berth_event_wait(trial.port, &self->ticket, self, &self->seat->event);
}

static berth_status one_event(chain *self)
{
    berth_event_set(&seats->event);
    return berth_event_wait(trial.port, &self->ticket, self, &seats->event);
}

static berth_status echo(chain *self)
{
    return self->handlers % 2
               ? berth_send(self->handle, &self->ticket, self->data, MESSAGE)
               : berth_recv(self->handle, berth_with_timeout(&self->ticket, BERTH_SECOND),
                            self->data, MESSAGE);
}

static berth_status pooled(chain *self)
{
    berth_buffer_release(trial.pool, self->buffer);
    SIM_CHECK(berth_buffer_pool_available(trial.pool), "the pool is empty");
    return berth_recv_pooled(self->handle, &self->ticket, trial.pool);
}

static berth_status disk(chain *self)
{
    return self->handlers % 2
               ? berth_file_write(self->handle, &self->ticket, self->data, MESSAGE, 0)
               : berth_file_read(self->handle, &self->ticket, self->data, MESSAGE, 0);
}

static berth_status compute(void *key, uint64_t *bytes)
{
    (void)key;
    size_t number = own_runner();
    trial.runner_count += number == trial.runner_count;
    trial.runners[number] = sim_self;
    trial.jobs_run[number]++;
    sim_compute(JOB_TIME);
    *bytes = 0;
    return BERTH_OK;
}

static berth_status job(chain *self)
{
    return berth_job(trial.port, &self->ticket, self, compute);
}

static const path paths[] = {
    {"posts", post, 1, .kind = BRT_HANDLE_UNUSED},
    {"timers", timer, 1, .kind = BRT_HANDLE_UNUSED},
    {"events", event, 1, .kind = BRT_HANDLE_UNUSED},
    {"echo", echo, 2, .kind = BRT_HANDLE_TCP},
    {"disk", disk, 2, .kind = BRT_HANDLE_FILE},
    {"pooled receives", pooled, 1, .kind = BRT_HANDLE_TCP},
    {"jobs", job, 1, .kind = BRT_HANDLE_UNUSED},
    {"one event for all", one_event, 1, .shares = true},
};

/* The watcher's wake-ups are counted until a chain ends. */
static void on_done(const berth_completion *done)
{
    chain *self = BERTH_CONTAINER_OF(done->ticket, chain, ticket);
    SIM_CHECK(!done->status, "an operation gives %s", berth_status_name(done->status));
    self->buffer = self->handlers ? done->buffer : NULL;
    sim_compute(HANDLER_TIME);
    if (self->handlers < ROUNDS * trial.path->handlers_per_round) {
        SIM_CHECK(!trial.path->start(self), "an operation is refused");
        self->handlers++;
        return;
    }
    trial.counting = false;
    if (!--trial.chains_left) {
        berth_port_shutdown(trial.port);
    }
}

/* The backend. A receive or a file's step waits for its worker's next poll. */

brt_result brt_system_start(brt_op *op)
{
    if (sim_kind_of(op) == SIM_SEND) {
        return brt_outcome(BERTH_OK, MESSAGE);
    }
    own_seat()->submitted[own_seat()->submitted_count++] = op;
    return brt_outcome(BRT_SUBMITTED_STEP, 0);
}

static void poll(seat *own, berth_port *port)
{
    while (own->submitted_count) {
        brt_op *op = own->submitted[--own->submitted_count];
        if (sim_kind_of(op) == SIM_RECV_POOLED) {
            brt_recv_room(op);
        }
        brt_op_report(op, brt_outcome(BERTH_OK, MESSAGE));
    }
    if (brt_timers_next(port, (uint32_t)(own - seats)) <= sim.now) {
        brt_timers_expire(port, (uint32_t)(own - seats));
    }
}

static void enqueue_for(berth_port *port, uint32_t wheel, brt_op *op)
{
    (void)port;
    brt_ready_push(&seats[wheel].ready, op);
    sim_wake(&seats[wheel]);
}

void brt_enqueue(berth_port *port, brt_worker *worker, brt_op *op)
{
    (void)worker;
    enqueue_for(port, (uint32_t)(((chain *)(void *)op)->seat - seats), op);
}

size_t brt_fetch(brt_worker *worker, brt_op **ops, size_t capacity, berth_time deadline)
{
    (void)capacity, (void)deadline;
    seat *own = own_seat();
    brt_store_relaxed(&worker->wheel, (uint32_t)(own - seats));
    if (!own->ready.first) {
        brt_held_flush(worker);
        poll(own, worker->port);
    }
    if (!own->ready.first && !brt_port_drained(worker)) {
        brt_worker_sleeps(worker);
        berth_time timer_due = brt_timers_next(worker->port, (uint32_t)(own - seats));
        berth_time soon = sim.now + HANDLER_TIME; /* so a lost wake-up does no harm */
        sim_block("a completion", own, timer_due < soon ? timer_due : soon);
        brt_worker_wakes(worker);
    }
    ops[0] = brt_ready_shift(&own->ready);
    worker->backlog = own->ready.first;
    return ops[0] != NULL;
}

static void move_alarm(berth_port *port, berth_time when)
{
    (void)port;
    trial.alarm = when ? when : BERTH_FOREVER;
    sim_wake(&trial.alarm);
}

static void watch(berth_port *port, berth_time deadline)
{
    (void)port;
    while (!trial.alerted && sim.now < deadline && sim.now < trial.alarm) {
        sim_block("the alarm", &trial.alarm, deadline < trial.alarm ? deadline : trial.alarm);
    }
    trial.alerted = false;
    trial.watcher_wakes += trial.counting;
}

static void alert(berth_port *port)
{
    (void)port;
    trial.alerted = true;
    sim_wake(&trial.alarm);
}

static berth_status open_port(berth_port *port, const char **why)
{
    (void)why;
    port->wheel_count = port->concurrency;
    port->holds_sends = true;
    return BERTH_OK;
}

static berth_status attach(berth_handle *handle)
{
    (void)handle;
    return BERTH_OK;
}

static void ignore_port(berth_port *port)
{
    (void)port;
}

static void ignore_handle(berth_handle *handle)
{
    (void)handle;
}

static void leave(brt_worker *worker, bool returning)
{
    (void)worker, (void)returning;
}

static void timers_changed(berth_port *port, uint32_t wheel)
{
    (void)port, (void)wheel;
}

static void stalled(brt_worker *worker, uint64_t turn, bool blocked)
{
    (void)worker, (void)turn, (void)blocked;
    sim_fail("a handler that makes progress is taken for stuck");
}

static const brt_backend backend = {
    .name = "simulated",
    .open = open_port,
    .close = ignore_port,
    .attach = attach,
    .release = ignore_handle,
    .enqueue_for = enqueue_for,
    .wake_all = ignore_port,
    .leave = leave,
    .stalled = stalled,
    .watch = watch,
    .alarm = move_alarm,
    .alert = alert,
    .timers_changed = timers_changed,
};

const brt_backend *const brt_backends[] = {&backend, NULL};

/* What the machine tells a backend, and this one has no use for. */

void sim_backend_thread_blocks(bool blocks)
{
    (void)blocks;
}

void sim_backend_thread_probed(const sim_thread *thread, bool blocked)
{
    (void)thread, (void)blocked;
}

void sim_kernel_thread_exits(void)
{
}

/* The trials. */

static void worker_main(void *own)
{
    (void)own;
    SIM_CHECK(!berth_port_run(trial.port), "berth_port_run fails");
}

static berth_handle *open_handle(brt_handle_kind kind)
{
    brt_identity is = {.kind = kind};
    is.file_flags = kind == BRT_HANDLE_FILE ? BERTH_FILE_READ | BERTH_FILE_WRITE : 0;
    berth_handle *handle = NULL;
    SIM_CHECK(!kind || !brt_handle_attach(trial.port, is, -1, &handle), "no handle is made");
    return handle;
}

static void prepare_seat(seat *own)
{
    *own = (seat){0};
    open_handle(BRT_HANDLE_GROUP); /* handles are not padded, so neighbours can share a line */
    for (chain *each = own->chains; each < own->chains + CHAINS_EACH; each++) {
        *each = (chain){.seat = own, .handle = open_handle(trial.path->kind)};
        berth_ticket_init(&each->ticket, on_done);
        SIM_CHECK(!post(each), "a chain does not start");
    }
}

static void trial_main(void *unused)
{
    (void)unused;
    berth_port_options options = {
        .size = sizeof options, .backend = backend.name, .concurrency = trial.workers};
    SIM_CHECK(!berth_port_create(&options, &trial.port), "no port is made");
    SIM_CHECK(!berth_buffer_pool_create(trial.port, MESSAGE, BUFFERS, &trial.pool), "no pool");
    for (seat *own = seats; own < seats + trial.workers; own++) {
        prepare_seat(own);
    }
    trial.counting = true;
    for (seat *own = seats; own < seats + trial.workers; own++) {
        own->thread = sim_spawn("#worker", worker_main, own);
    }
    for (seat *own = seats; own < seats + trial.workers; own++) {
        sim_join(own->thread);
    }
    SIM_CHECK(!berth_port_destroy(trial.port), "berth_port_destroy fails");
}

static bool passes(const path *tried, uint32_t workers)
{
    sim_world_begin(workers);
    sim.cpus = workers;
    sim.shortage = 0;
    sim.steady = true;
    sim.on_write = count_write;
    memset(lines, 0, sizeof lines);
    trial = (struct trial){.path = tried,
                           .workers = workers,
                           .chains_left = workers * CHAINS_EACH,
                           .alarm = BERTH_FOREVER};
    sim_threads_run(trial_main);
    sim_memory_end();
    size_t shared = shared_lines();
    bool good = !shared == !tried->shares && !trial.watcher_wakes;
    printf("%s - %s, %u workers: %zu shared lines (%s), %u wake-ups of the watcher\n",
           good ? "ok" : "not ok", tried->name, workers, shared,
           tried->shares ? "some expected" : "none allowed", trial.watcher_wakes);
    return good;
}

int main(int argc, char **argv)
{
    sim.command = argv[0];
    sim.logs = argc > 1;
    bool good = true;
    size_t count = sizeof paths / sizeof *paths;
    for (const path *tried = paths; tried < paths + count; tried++) {
        good &= passes(tried, 16);
        good &= passes(tried, WORKERS_MAX);
    }
    printf("1..%zu\n", 2 * count);
    return good ? EXIT_SUCCESS : EXIT_FAILURE;
}

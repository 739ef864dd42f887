/* The backend's queues, and its scheduling: a concurrency limit, and last-in first-out wake-up. It
 * wakes nobody that backend.h does not oblige it to, so that a missing call shows as a deadlock. */
#include "kernel.h"

#include "core/core.h"
#include "core/held.h"

#define PACKETS 1024
#define SLEEPERS 64

/* A finished operation, or the result of a step. */
typedef struct packet {
    brt_op *op;
    bool raw;
    brt_result result;
} packet;

typedef struct fifo {
    size_t first, count;
    packet packets[PACKETS];
} fifo;

typedef struct sim_seat {
    sim_thread *thread; /* while it counts as running */
    bool woken;
    /* While the watcher has replaced its thread. */
    sim_thread *replaced;
    const brt_worker *worker;
    uint64_t turn;
    uint32_t seen_running; /* times in a row */
} sim_seat;

static struct scheduler {
    uint32_t concurrency, running;
    bool alerted;
    berth_time alarm;
    sim_thread *watcher; /* while it sleeps */
    berth_time watching_until;
    size_t sleeper_count;
    sim_seat *sleepers[SLEEPERS];
} scheduler;

static fifo queue, unreaped;

static void push(fifo *to, packet added)
{
    SIM_CHECK(to->count < PACKETS, "the backend's queue is full");
    to->packets[(to->first + to->count++) % PACKETS] = added;
}

static packet shift(fifo *from)
{
    from->count--;
    return from->packets[from->first++ % PACKETS];
}

static bool wake_last_sleeper(void)
{
    if (!scheduler.sleeper_count) {
        return false;
    }
    sim_seat *seat = scheduler.sleepers[--scheduler.sleeper_count];
    sim_touch(seat);
    seat->woken = true;
    sim_wake(seat);
    return true;
}

static void offer_work(void)
{
    if (queue.count && scheduler.running < scheduler.concurrency) {
        wake_last_sleeper();
    }
}

static void forget_replacement(sim_seat *seat)
{
    if (seat->replaced) {
        seat->replaced->lost_seat = NULL;
        seat->replaced = NULL;
    }
}

static void sit(sim_seat *seat, sim_thread *thread)
{
    forget_replacement(seat);
    scheduler.running += !seat->thread;
    seat->thread = thread;
    thread->seat = seat;
}

static void rise(sim_seat *seat)
{
    forget_replacement(seat);
    if (seat->thread) {
        scheduler.running--;
        seat->thread->seat = NULL;
        seat->thread = NULL;
    }
}

void sim_backend_thread_blocks(bool blocks)
{
    if (sim.windows && sim_self->seat) {
        scheduler.running += blocks ? -1 : 1;
        offer_work();
    }
}

static void alert(berth_port *port)
{
    sim_touch(port);
    scheduler.alerted = true;
    sim_wake(&scheduler.alerted);
    sim_point();
}

void sim_backend_report(brt_op *op, brt_result result)
{
    push(sim.windows ? &queue : &unreaped, (packet){op, true, result});
    if (sim.windows) {
        offer_work();
        return;
    }
    if (sim_one_in(2)) {
        wake_last_sleeper();
    }
    sim_wake(&scheduler.alerted);
}

static void reap(void)
{
    while (unreaped.count) {
        packet reaped = shift(&unreaped);
        brt_op_report(reaped.op, reaped.result);
    }
}

void brt_enqueue(berth_port *port, brt_worker *worker, brt_op *op)
{
    sim_touch(op);
    SIM_CHECK(brt_op_state_of(op) == BRT_FINISHED, "unfinished, and queued");
    SIM_CHECK(!worker || worker->port == port, "a worker queues on the wrong port");
    push(&queue, (packet){.op = op});
    offer_work();
    sim_point();
    sim_touch(port);
}

static size_t sit_and_take(brt_worker *worker, brt_op **ops, size_t capacity)
{
    sit(worker->backend, sim_self);
    worker->backlog = !sim.windows && sim_one_in(2);
    size_t count = 0;
    while (count < capacity && queue.count) {
        packet next = shift(&queue);
        offer_work();
        brt_op *op = next.raw ? brt_op_report_keep(next.op, next.result) : next.op;
        sim_record *record = op ? sim_record_of(op) : NULL;
        if (record) {
            SIM_EXPECT(record->stage == SIM_STARTED, record, "rule 8: it is queued twice");
            record->stage = SIM_FETCHED;
        }
        if (op) {
            ops[count++] = op;
        }
    }
    return count;
}

/* Gives false if the port has drained. */
static bool sleep_until(brt_worker *worker, berth_time deadline)
{
    sim_seat *seat = worker->backend;
    seat->woken = false;
    scheduler.sleepers[scheduler.sleeper_count++] = seat;
    bool drained = brt_port_drained(worker);
    if (!drained) {
        brt_worker_sleeps(worker);
        if (!seat->woken) {
            sim_block("a completion", seat, deadline);
        }
        brt_worker_wakes(worker);
    }
    size_t kept = 0;
    for (size_t i = 0; i < scheduler.sleeper_count; i++) {
        scheduler.sleepers[kept] = scheduler.sleepers[i];
        kept += scheduler.sleepers[i] != seat;
    }
    scheduler.sleeper_count = kept;
    return !drained;
}

static void expire(berth_port *port, uint32_t wheel)
{
    berth_time next = brt_timers_next(port, wheel);
    if (next <= sim.now) {
        brt_timers_expire(port, wheel);
    }
}

size_t brt_fetch(brt_worker *worker, brt_op **ops, size_t capacity, berth_time deadline)
{
    SIM_CHECK(!sim_self->locks_held, "a worker waits with a lock held");
    rise(worker->backend);
    do {
        if (!sim.windows && queue.count && scheduler.running < scheduler.concurrency &&
            !brt_held_overdue(worker) && sim_one_in(2)) {
            return sit_and_take(worker, ops, capacity);
        }
        brt_held_flush(worker);
        if (!sim.windows) {
            brt_store_relaxed(&worker->wheel, sim_below(scheduler.concurrency));
            expire(worker->port, brt_load_relaxed(&worker->wheel));
            reap();
        }
        if (queue.count && scheduler.running < scheduler.concurrency) {
            return sit_and_take(worker, ops, capacity);
        }
    } while (sim.now < deadline && sleep_until(worker, deadline));
    offer_work();
    return 0;
}

static void gather(brt_worker *worker)
{
    expire(worker->port, brt_load_relaxed(&worker->wheel));
}

static void wake_all(berth_port *port)
{
    sim_point();
    sim_touch(port);
    while (wake_last_sleeper()) {
    }
}

static void leave(brt_worker *worker, bool returning)
{
    (void)returning;
    rise(worker->backend);
    offer_work();
}

static void rejoin(brt_worker *worker)
{
    sit(worker->backend, sim_self);
}

static void stalled(brt_worker *worker, uint64_t turn, bool blocked)
{
    sim_touch(worker);
    sim_seat *seat = worker->backend;
    sim_thread *thread = seat->thread;
    if (sim.windows || brt_load_relaxed(&worker->turn) != turn) {
        return;
    }
    if (blocked && thread) {
        leave(worker, true);
        *seat = (sim_seat){.replaced = thread, .worker = worker, .turn = turn};
        thread->lost_seat = seat;
    } else if (!blocked && seat->replaced) {
        sim_note("counts again", seat->replaced->name, seat->replaced->id, 0);
        sit(seat, seat->replaced);
    }
}

void sim_backend_thread_probed(const sim_thread *thread, bool blocked)
{
    sim_seat *seat = thread->lost_seat;
    if (seat && brt_load_relaxed(&seat->worker->turn) == seat->turn) {
        SIM_CHECK(seat->seen_running < 2, "a worker has woken, and does not count again");
        seat->seen_running = blocked ? 0 : seat->seen_running + 1;
    }
}

static size_t depth(berth_port *port)
{
    sim_touch(port);
    return queue.count;
}

static void move_alarm(berth_port *port, berth_time when)
{
    sim_touch(port);
    scheduler.alarm = when ? when : BERTH_FOREVER;
    if (scheduler.watcher) {
        berth_time until = scheduler.watching_until;
        scheduler.watcher->deadline = scheduler.alarm < until ? scheduler.alarm : until;
    }
    sim_point();
}

static void watch(berth_port *port, berth_time deadline)
{
    uint32_t wheels = port->wheel_count;
    for (uint32_t wheel = 0; wheel < wheels; wheel++) {
        berth_time next = brt_timers_next(port, wheel);
        deadline = next < deadline ? next : deadline;
    }
    if (!scheduler.alerted && !unreaped.count) {
        scheduler.watcher = sim_self;
        scheduler.watching_until = deadline;
        sim_block("an alert", &scheduler.alerted,
                  scheduler.alarm < deadline ? scheduler.alarm : deadline);
        scheduler.watcher = NULL;
    }
    scheduler.alerted = false;
    reap();
    for (uint32_t wheel = 0; wheel < wheels; wheel++) {
        expire(port, wheel);
    }
}

static void timers_changed(berth_port *port, uint32_t wheel)
{
    (void)wheel;
    alert(port);
}

static void enqueue_for(berth_port *port, uint32_t wheel, brt_op *op)
{
    SIM_CHECK(wheel < port->wheel_count, "a result goes to a wheel that cannot be");
    brt_enqueue(port, NULL, op);
}

static brt_backend simulated;

static berth_status open_port(berth_port *port, const char **why)
{
    (void)why;
    if (sim_short_of_resources()) {
        return BERTH_NO_MEMORY;
    }
    port->wheel_count = sim.windows ? 1 : port->concurrency;
    port->traits = (uint32_t)!sim.windows << BERTH_TRAIT_EXACT_CUT_SENDS;
    simulated.enqueue_for = sim.windows ? NULL : enqueue_for;
    port->holds_sends = !sim_one_in(8);
    port->batches = !sim.windows && sim_one_in(2);
    scheduler = (struct scheduler){.concurrency = port->concurrency, .alarm = BERTH_FOREVER};
    sim_kernel_begin();
    return BERTH_OK;
}

static void close_port(berth_port *port)
{
    (void)port;
    SIM_CHECK(!queue.count && !unreaped.count, "rule 15: a completion is left in the queue");
    SIM_CHECK(!scheduler.running && !scheduler.sleeper_count, "rule 15: a worker has not left");
    sim_kernel_end();
}

static berth_status attach(berth_handle *handle)
{
    sim_native_use(brt_load_relaxed(&handle->native), 0);
    return sim_short_of_resources() ? BERTH_NO_MEMORY : BERTH_OK;
}

static void release(berth_handle *handle)
{
    sim_native_close(brt_load_relaxed(&handle->native));
}

static brt_backend simulated = {
    .name = "simulated",
    .sync_calls = &sim_natives,
    .worker_size = sizeof(sim_seat),
    .open = open_port,
    .close = close_port,
    .attach = attach,
    .release = release,
    .joins_batch = sim_kernel_joins_batch,
    .make_batch = sim_kernel_make_batch,
    .wake_all = wake_all,
    .leave = leave,
    .rejoin = rejoin,
    .stalled = stalled,
    .depth = depth,
    .gather = gather,
    .watch = watch,
    .alarm = move_alarm,
    .alert = alert,
    .timers_changed = timers_changed,
};

const brt_backend *const brt_backends[] = {&simulated, NULL};

/* berth-calls: chains of small calls on the pool, as callbacks, tasks or coroutines. A chain of
 * callbacks that ends tells the main thread through a second port. */
#include "calls.h"
#include "driver.h"
#include "workloads.h"

static berth_port *port, *ended;
static call_chain *chains;

static const char *const child_arguments[] = {CALL_PROGRAM, NULL};
const berth_process_options calls_child = {.size = sizeof calls_child,
                                           .arguments = child_arguments};

/* For the kinds in which several calls count as one. */
static const uint32_t last_steps[CALL_KINDS] = {
    [CALL_DATAGRAM] = 1, [CALL_LIST] = 3, [CALL_SPAWN] = 2};

static berth_status work(void *key, uint64_t *bytes)
{
    (void)key;
    *bytes = 0;
    calls_work();
    return BERTH_OK;
}

static berth_status datagram_step(call_chain *c, berth_ticket *ticket)
{
    return c->step ? berth_recv_from(c->file, ticket, c->data, calls.size, &c->addresses[1])
                   : berth_send_to(c->file, ticket, c->data, calls.size, &c->addresses[0]);
}

static berth_status list_step(call_chain *c, berth_ticket *ticket)
{
    if (c->step == 0)
        return berth_file_open(port, ticket, c, calls.listed, BERTH_FILE_DIRECTORY);
    return c->step < 3 ? berth_directory_list(c->file, ticket, c->entries, CALL_LISTED, 0)
                       : berth_close(c->file, ticket);
}

static berth_status spawn_step(call_chain *c, berth_ticket *ticket)
{
    if (c->step == 0)
        return berth_process_spawn(port, ticket, c, &calls_child);
    return c->step == 1 ? berth_process_wait(c->file, ticket) : berth_close(c->file, ticket);
}

static berth_status call(call_chain *c, berth_ticket *ticket)
{
    const call_paths *at = c->paths;
    bool undoes = c->count % 2;
    switch (calls.kind) {
    case CALL_JOB:
        return berth_job(port, ticket, c, work);
    case CALL_DESCRIBE:
        return berth_file_describe(port, ticket, c, at->file, 0, &c->info);
    case CALL_OPEN:
        return undoes ? berth_close(c->file, ticket)
                      : berth_file_open(port, ticket, c, at->file, BERTH_FILE_READ);
    case CALL_SIZE:
        return berth_file_size(c->file, ticket, &c->info);
    case CALL_RENAME:
        return undoes ? berth_file_rename(port, ticket, c, at->unused, at->file)
                      : berth_file_rename(port, ticket, c, at->file, at->unused);
    case CALL_DIRECTORY:
        return undoes ? berth_directory_remove(port, ticket, c, at->unused)
                      : berth_directory_create(port, ticket, c, at->unused, 0700);
    case CALL_LINK:
        return berth_link_read(port, ticket, c, at->link, c->target, sizeof c->target);
    case CALL_RESOLVE:
        return berth_resolve(port, ticket, c, CALL_HOST, 80, c->addresses, CALL_ADDRESSES);
    case CALL_READ:
        return berth_file_read(c->file, ticket, c->data, calls.size, 0);
    case CALL_WRITE:
        return berth_file_write(c->file, ticket, c->data, calls.size, 0);
    case CALL_FLUSH:
        return berth_file_flush_data(c->file, ticket);
    case CALL_TIMER:
        return berth_timer(port, ticket, c, BERTH_MILLISECOND);
    case CALL_COPY:
        return undoes ? berth_file_remove(port, ticket, c, at->unused)
                      : berth_file_copy(port, ticket, c, at->file, at->unused);
    case CALL_FILE_LOCK:
        return undoes ? berth_file_unlock(c->file, ticket, 0, 1)
                      : berth_file_lock(c->file, ticket, 0, 1, 0);
    case CALL_WATCH:
        calls_cause(at);
        return berth_watch_read(c->file, ticket, &c->change, 1);
    case CALL_SIGNAL:
        calls_cause(at);
        return berth_signal_wait(port, ticket, c, at->signal);
    case CALL_DATAGRAM:
        return datagram_step(c, ticket);
    case CALL_LIST:
        return list_step(c, ticket);
    case CALL_SPAWN:
        return spawn_step(c, ticket);
    case CALL_MUTEX:
        return berth_mutex_lock(port, ticket, c, c->mutex);
    case CALL_SEMAPHORE:
        return berth_semaphore_acquire(port, ticket, c, c->semaphore);
    case CALL_EVENT:
        return berth_event_wait(port, ticket, c, c->event);
    case CALL_CHANNEL:
        return undoes ? berth_channel_recv(port, ticket, c, c->channel, c->data)
                      : berth_channel_send(port, ticket, c, c->channel, c->data);
    default: /* a task is in its room already */
        if (c->room && calls.style == CALL_BACKS)
            berth_with_owner(ticket, c->room);
        return berth_post(port, ticket, c, 0);
    }
}

static void take_locks(void)
{
    static alignas(128) berth_lock lock;
    static volatile uint64_t guarded;
    for (int i = 0; i < LOCKS_PER_POST; i++) {
        berth_lock_acquire(&lock);
        guarded++;
        berth_lock_release(&lock);
    }
}

bool calls_go_on(call_chain *c)
{
    if (calls.kind == CALL_LOCK)
        take_locks();
    else if (calls.kind == CALL_SEMAPHORE)
        bench_check(berth_semaphore_release(c->semaphore, 1), "cannot release a permit");
    return calls_count(&c->count);
}

static bool goes_on(call_chain *c, const berth_completion *done)
{
    if (calls.kind != CALL_LIST || c->step != 2)
        bench_check(done->status, "a call failed");
    else if (done->status != BERTH_END_OF_STREAM)
        bench_fail("a listing did not end");
    if (done->opened)
        c->file = done->opened;
    else if (calls.kind == CALL_MUTEX) /* a coroutine has a guard for that */
        bench_check(berth_mutex_unlock(c->mutex), "cannot unlock");
    c->step = c->step < last_steps[calls.kind] ? c->step + 1 : 0;
    return c->step || calls_go_on(c);
}

static void on_done(const berth_completion *done)
{
    call_chain *c = BERTH_CONTAINER_OF(done->ticket, call_chain, ticket);
    bench_check(goes_on(c, done) ? call(c, &c->ticket) : berth_post(ended, &c->ticket, c, 0),
                "cannot start a call");
}

static BERTH_TASK(keep_calling, call_chain, c)
{
    do {
        BERTH_TRY(call(c, BERTH_TICKET));
    } while (goes_on(c, &BERTH_RESULT));
}
BERTH_END

static void start_callbacks(berth_port *on, call_chain *c)
{
    (void)on;
    berth_ticket_init(&c->ticket, on_done);
    bench_check(call(c, &c->ticket), "cannot start a chain");
}

static void await_callbacks(void)
{
    berth_completion batch[BERTH_BATCH_MAX];
    for (size_t count = 0; count < calls.depth;)
        count += driver_wait(ended, batch);
    berth_port_leave(ended);
}

static void start_task(berth_port *on, call_chain *c)
{
    bench_check(berth_task_start(on, keep_calling(c)), "cannot start a task");
}

static void await_tasks(void)
{
    for (call_chain *c = chains; c < chains + calls.depth; c++) {
        bench_check(berth_task_wait(&c->task, BERTH_FOREVER), "cannot wait for a task");
        bench_check(berth_task_status(&c->task), "a call failed");
    }
}

static const struct {
    void (*start)(berth_port *on, call_chain *c);
    void (*await_all)(void);
} styles[CALL_COROUTINES + 1] = {
    {start_callbacks, await_callbacks},
    {start_task, await_tasks},
#if CALLS_HAVE_COROUTINES
    {calls_start_coroutine, calls_await_coroutines},
#endif
};

static uint64_t calls_turn(berth_time end)
{
    calls.turn_end = end;
    for (call_chain *c = chains; c < chains + calls.depth; c++) {
        c->count = 0;
        berth_context_set_current(berth_handle_context(c->room));
        styles[calls.style].start(port, c);
    }
    berth_context_set_current(NULL);
    styles[calls.style].await_all();
    uint64_t count = 0;
    for (const call_chain *c = chains; c < chains + calls.depth; c++)
        count += c->count;
    return count;
}

/* Gives what the call has opened, if anything. */
static berth_handle *finish(berth_status started)
{
    berth_completion batch[BERTH_BATCH_MAX];
    bench_check(started, "cannot prepare a chain");
    driver_wait(port, batch);
    bench_check(batch[0].status, "cannot prepare a chain");
    berth_port_leave(port);
    return batch[0].opened;
}

static void prepare_for_kind(call_chain *c)
{
    if (calls.kind == CALL_WATCH) {
        c->file = finish(berth_watch_open(port, &c->ticket, c, c->paths->file, 0));
    } else if (calls.kind == CALL_SIGNAL) { /* from its first wait on, the port keeps a signal */
        berth_status started = berth_signal_wait(port, &c->ticket, c, c->paths->signal);
        if (!started)
            calls_cause(c->paths);
        finish(started);
    } else if (calls.kind == CALL_DATAGRAM) {
        bench_check(berth_address_parse(CALL_LOOPBACK, 0, c->addresses), "cannot parse an address");
        bench_check(berth_udp_open(port, BERTH_IPV4, &c->file), "cannot open a socket");
        bench_check(berth_bind(c->file, c->addresses), "cannot bind");
        bench_check(berth_local_address(c->file, c->addresses), "cannot read an address");
    } else if (calls.kind == CALL_LIST) {
        c->entries = bench_allocate(CALL_LISTED, sizeof *c->entries);
    } else {
        c->file = driver_open_file(port, c->paths->file, BERTH_FILE_READ | BERTH_FILE_WRITE);
    }
}

static void prepare_chains(void)
{
    static berth_mutex mutex;
    static berth_semaphore semaphore;
    static berth_event event;
    bench_check(berth_semaphore_release(&semaphore, (calls.depth + 1) / 2), "cannot make permits");
    bench_check(berth_event_set(&event), "cannot set the event");
    chains = berth_aligned_alloc(alignof(call_chain), calls.depth * sizeof *chains);
    if (!chains)
        bench_fail("out of memory");
    for (uint32_t i = 0; i < calls.depth; i++) {
        call_chain *c = &chains[i];
        *c = (call_chain){
            .paths = &calls.paths[i], .mutex = &mutex, .semaphore = &semaphore, .event = &event};
        c->data = bench_allocate(calls.size, 1);
        prepare_for_kind(c);
        bench_check(berth_channel_create(calls.size, 1, &c->channel), "cannot create a channel");
        if (i < calls.rooms) {
            bench_check(berth_group_open(port, &c->room), "cannot open a room");
            bench_check(berth_handle_serialize(c->room, NULL), "cannot open a room");
        } else if (calls.rooms) {
            c->room = chains[i % calls.rooms].room;
        }
    }
}

int main(int argc, char **argv)
{
    calls_prepare("berth-calls", argc, argv);
    if (!styles[calls.style].start)
        bench_fail("it was built without C++20 coroutines");
    ended = driver_open();
    berth_port_options settings = {.size = sizeof settings, .concurrency = calls.threads};
    bench_check(berth_port_create(&settings, &port), "cannot create the port");
    prepare_chains();
    bench_check(berth_pool_start(port, NULL), "cannot start the pool");
    bench_take_turns(calls_turn, "calls");
    return 0;
}

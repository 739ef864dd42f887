/* berth-calls: chains of small calls on the pool, as callbacks or as tasks. A chain of callbacks
 * that ends tells the main thread through a second port. */
#include "calls.h"
#include "driver.h"

typedef struct chain {
    _Alignas(128) berth_task task;
    berth_ticket ticket;
    uint64_t count;
    const call_paths *paths;
    berth_handle *file;
    berth_file_info info;
    berth_address addresses[4];
    char target[CALL_PATH_SIZE];
} chain;

static berth_port *port, *ended;
static berth_time turn_end;
static chain *chains;

static berth_status work(void *key, uint64_t *bytes)
{
    (void)key;
    *bytes = 0;
    calls_work();
    return BERTH_OK;
}

static berth_status call(chain *c, berth_ticket *ticket)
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
    default:
        return berth_resolve(port, ticket, c, CALL_HOST, 80, c->addresses, 4);
    }
}

/* Gives false when the chain is to end. */
static bool goes_on(chain *c, const berth_completion *done)
{
    bench_check(done->status, "a call failed");
    if (calls.kind == CALL_OPEN && c->count % 2 == 0)
        c->file = done->opened;
    return ++c->count % CALLS_PER_LOOK || berth_now() < turn_end;
}

static void on_done(const berth_completion *done)
{
    chain *c = BERTH_CONTAINER_OF(done->ticket, chain, ticket);
    bench_check(goes_on(c, done) ? call(c, &c->ticket) : berth_post(ended, &c->ticket, c, 0),
                "cannot start a call");
}

static BERTH_TASK(keep_calling, chain, c)
{
    do {
        BERTH_AWAIT(call(c, BERTH_TICKET));
    } while (goes_on(c, &BERTH_RESULT));
}
BERTH_END

static uint64_t calls_turn(berth_time end)
{
    turn_end = end;
    for (chain *c = chains; c < chains + calls.depth; c++) {
        c->count = 0;
        berth_ticket_init(&c->ticket, on_done);
        bench_check(calls.tasks ? berth_task_start(port, keep_calling(c)) : call(c, &c->ticket),
                    "cannot start a chain");
    }
    berth_completion batch[BERTH_BATCH_MAX];
    for (size_t count = 0; !calls.tasks && count < calls.depth;)
        count += driver_wait(ended, batch);
    berth_port_leave(ended);

    uint64_t count = 0;
    for (chain *c = chains; c < chains + calls.depth; c++) {
        if (calls.tasks) {
            bench_check(berth_task_wait(&c->task, BERTH_FOREVER), "cannot wait for a task");
            bench_check(berth_task_status(&c->task), "a call failed");
        }
        count += c->count;
    }
    return count;
}

int main(int argc, char **argv)
{
    calls_prepare("berth-calls", argc, argv);
    ended = driver_open();
    berth_port_options settings = {.size = sizeof settings, .concurrency = calls.threads};
    bench_check(berth_port_create(&settings, &port), "cannot create the port");
    chains = berth_aligned_alloc(_Alignof(chain), calls.depth * sizeof *chains);
    if (!chains)
        bench_fail("out of memory");
    for (uint32_t i = 0; i < calls.depth; i++) {
        chains[i] = (chain){.paths = &calls.paths[i]};
        if (calls.kind == CALL_SIZE)
            chains[i].file = driver_open_file(port, calls.paths[i].file, BERTH_FILE_READ);
    }
    bench_check(berth_pool_start(port, NULL), "cannot start the pool");
    bench_take_turns(calls_turn, "calls");
    return 0;
}

/* Jobs: the program's functions, on work threads. */
#include "core/start.h"
#include "core/step.h"
#include "threads/blocking_pool.h"
#include "threads/hooks.h"
#include "threads/workers.h"

typedef struct job_args {
    berth_job_function *function;
} job_args;

BRT_KEYED_ARGS(job_args, args_of);

static void perform(brt_work *work, brt_worker *worker)
{
    brt_op *op = brt_op_of_work(work);
    berth_job_function *function = args_of(op)->function;
    brt_hooks_begin(worker->port, BERTH_TIER_WORK);
    brt_worker_describe(worker, brt_op_provider(op), (void (*)(void))function, op->key);
    brt_here()->job = worker;
    brt_worker_begin(worker);
    uint64_t bytes = 0;
    berth_status status = function(op->key, &bytes);
    if (brt_port_inherited(worker->port)) {
        brt_thread_exit();
    }
    while (brt_here()->serving) {
        berth_port_leave(brt_here()->serving->port); /* the job waited on a port */
    }
    brt_worker_end(worker);
    brt_here()->job = NULL;
    if ((unsigned)status > UINT8_MAX) {
        status = BERTH_INVALID_ARGUMENT;
    }
    brt_op_report(op, brt_outcome((int)status, bytes));
}

static brt_next start(brt_op *op)
{
    return brt_blocking_submit(&brt_op_port(op)->threads->jobs, op, perform);
}

/* Its own result holds, even after a late cancel. */
static brt_next advance(brt_op *op, brt_result result)
{
    op->done = result.bytes;
    return brt_op_end(op, result.status, 0);
}

static bool withdraw(brt_op *op)
{
    return brt_blocking_withdraw(&brt_op_port(op)->threads->jobs, op);
}

static const brt_provider provider = {
    .name = "job",
    .start = start,
    .advance = advance,
    .withdraw = withdraw,
    .memory = {{brt_keep_in_place, offsetof(brt_op, key) - offsetof(brt_op, args)}},
};

berth_status berth_job(berth_port *port, berth_ticket *ticket, void *key,
                       berth_job_function *function)
{
    berth_status status = brt_op_claim(ticket, &provider);
    if (status) {
        return status;
    }
    brt_op *op = brt_op_of(ticket);
    args_of(op)->function = function;
    return brt_start_on_port(port, op, key, brt_unless(function));
}

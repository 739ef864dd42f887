/* Operations that need no handle: posts, pends, timers and jobs. */
#include "core/core.h"
#include "objects/backend.h"
#include "objects/trace.h"
#include "threads/threads.h"

/* ---- Posts ----
 * Posts and resumptions, which are over as they start. */

static const brt_provider post_provider = {.name = "post"};

static berth_status post_owned(berth_port *port, brt_worker *worker, brt_op *op, bool resumes)
{
    berth_handle *owner = op->owner;
    if (owner->home.port != port) {
        return BERTH_INVALID_ARGUMENT;
    }
    berth_status status = brt_handle_check(owner);
    brt_lock_take(&owner->home.lock);
    if (owner->flags & (resumes ? BRT_HANDLE_CLOSED : BRT_HANDLE_CLOSING)) {
        status = BERTH_CLOSING;
    } else if (!resumes && brt_port_refuses(port)) {
        status = BERTH_SHUT_DOWN;
    } else {
        owner->flags |= BRT_HANDLE_USED;
        op->flags |= BRT_ON_HANDLE | BRT_OWN_KEY;
        brt_store_relaxed(&op->home, &owner->home);
        brt_outstanding_add(port, worker);
        brt_handle_take(owner);
        brt_trace_op(port, op, true);
        brt_op_finish(op);
    }
    brt_lock_drop(&owner->home.lock);
    return status;
}

/* It is counted before the state is read, so that a shutdown either refuses it or waits for it. */
BRT_HOT berth_status post_unowned(berth_port *port, brt_worker *worker, brt_op *op, bool resumes)
{
    brt_outstanding_add(port, worker);
    if (!resumes && brt_port_refuses(port)) {
        brt_outstanding_remove(port, worker);
        return BERTH_SHUT_DOWN;
    }
    brt_trace_op(port, op, true);
    brt_trace_op(port, op, false);
    brt_op_enter(op, BRT_FINISHED);
    brt_enqueue(port, worker, op);
    return BERTH_OK;
}

BRT_HOT berth_status post(berth_port *port, berth_ticket *ticket, void *key, uint64_t bytes,
                          bool resumes)
{
    berth_status status = brt_op_claim(ticket, &post_provider);
    if (status) {
        return status;
    }
    brt_op *op = brt_op_of(ticket);
    status = brt_port_check(port);
    if (status) {
        return brt_op_refuse(op, status);
    }
    op->key = key;
    op->done = bytes;
    brt_worker *worker = brt_port_ref(port);
    status = op->flags & BRT_HAS_OWNER ? post_owned(port, worker, op, resumes)
                                       : post_unowned(port, worker, op, resumes);
    brt_port_unref(port, worker);
    return status ? brt_op_refuse(op, status) : BERTH_OK;
}

berth_status berth_post(berth_port *port, berth_ticket *ticket, void *key, uint64_t bytes)
{
    return post(port, ticket, key, bytes, false);
}

berth_status berth_resume(berth_port *port, berth_ticket *ticket, void *key, uint64_t bytes)
{
    return post(port, ticket, key, bytes, true);
}

/* ---- Pending until completed ----
 * An operation that does nothing until the program completes it. */

static const brt_provider pend_provider = {.name = "pend"};

berth_status berth_pend(berth_port *port, berth_ticket *ticket, void *key)
{
    berth_status status = brt_op_claim(ticket, &pend_provider);
    return status ? status : brt_start_on_port(port, brt_op_of(ticket), key, BERTH_OK);
}

static berth_status complete(brt_op *op, const void *argument)
{
    const brt_result *result = argument;
    if (brt_op_provider(op) != &pend_provider) {
        return BERTH_INVALID_ARGUMENT;
    }
    op->status = (uint8_t)result->status;
    op->done = result->bytes;
    brt_op_conclude(op);
    return BERTH_OK;
}

berth_status berth_complete(berth_ticket *ticket, berth_id id, berth_status status, uint64_t bytes)
{
    if (!ticket || (unsigned)status > UINT8_MAX || status == BERTH_DONE) {
        return BERTH_INVALID_ARGUMENT;
    }
    brt_result result = brt_outcome((int)status, bytes);
    return brt_if_pending(ticket, id, complete, &result);
}

/* ---- Timers ----
 * Timers. A timer that is moved to a later time stays in its slot, and is moved when that slot
 * falls due. So extending an idle timeout touches no other ticket. */

typedef struct timer_args {
    berth_time when;
    berth_time deadline; /* from berth_with_deadline, or BERTH_FOREVER */
    uint64_t tick;       /* berth_timer_every's number for it, or 0 */
} timer_args;

BRT_KEYED_ARGS(timer_args, timer_args_of);

static berth_time due(const brt_op *op)
{
    const timer_args *args = timer_args_of(op);
    return args->deadline < args->when ? args->deadline : args->when;
}

static berth_status expired(const brt_op *op)
{
    return timer_args_of(op)->deadline < timer_args_of(op)->when ? BERTH_TIMED_OUT : BERTH_OK;
}

static void describe(const brt_op *op, berth_completion *completion)
{
    completion->bytes = timer_args_of(op)->tick;
}

static const brt_provider timer_provider = {
    .name = "timer", .due = due, .expired = expired, .describe = describe};

static berth_status timer_start(berth_port *port, berth_ticket *ticket, void *key, berth_time when,
                                uint64_t tick, berth_status refusal)
{
    berth_status status = brt_op_claim(ticket, &timer_provider);
    if (status) {
        return status;
    }
    brt_op *op = brt_op_of(ticket);
    berth_time deadline = op->flags & BRT_HAS_DEADLINE ? op->timer.when : BERTH_FOREVER;
    *timer_args_of(op) = (timer_args){when, deadline, tick};
    op->timer.when = due(op);
    op->flags |= BRT_HAS_DEADLINE;
    if (refusal || brt_port_check(port) || (op->flags & BRT_HAS_OWNER)) {
        return brt_start_on_port(port, op, key, refusal);
    }
    op->key = key;
    status = brt_start_on_wheel(port, op);
    return status ? brt_op_refuse(op, status) : BERTH_OK;
}

berth_status berth_timer_at(berth_port *port, berth_ticket *ticket, void *key, berth_time when)
{
    return timer_start(port, ticket, key, when, 0, BERTH_OK);
}

berth_status berth_timer(berth_port *port, berth_ticket *ticket, void *key, berth_time delay)
{
    return berth_timer_at(port, ticket, key, brt_deadline_after(delay));
}

berth_status berth_timer_every(berth_port *port, berth_ticket *ticket, void *key, berth_time origin,
                               berth_time period)
{
    if (!period) {
        return timer_start(port, ticket, key, origin, 0, BERTH_INVALID_ARGUMENT);
    }
    berth_time now = berth_now();
    uint64_t tick = now < origin ? 0 : (now - origin) / period + 1;
    bool overflows = tick > (BERTH_FOREVER - origin) / period;
    return timer_start(port, ticket, key, overflows ? BERTH_FOREVER : origin + tick * period, tick,
                       BERTH_OK);
}

static berth_status move(brt_op *op, const void *when)
{
    if (brt_op_provider(op) != &timer_provider) {
        return BERTH_INVALID_ARGUMENT;
    }
    timer_args_of(op)->when = *(const berth_time *)when;
    if (due(op) < op->timer.when) {
        brt_op_rearm(op, due(op));
    }
    return BERTH_OK;
}

berth_status berth_timer_move_to(berth_ticket *ticket, berth_id id, berth_time when)
{
    return ticket ? brt_if_pending(ticket, id, move, &when) : BERTH_INVALID_ARGUMENT;
}

berth_status berth_timer_move(berth_ticket *ticket, berth_id id, berth_time delay)
{
    return berth_timer_move_to(ticket, id, brt_deadline_after(delay));
}

/* ---- Jobs ----
 * Jobs: the program's functions, on work threads. */

typedef struct job_args {
    berth_job_function *function;
} job_args;

BRT_KEYED_ARGS(job_args, job_args_of);

static void perform(brt_work *work, brt_worker *worker)
{
    brt_op *op = brt_op_of_work(work);
    berth_job_function *function = job_args_of(op)->function;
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
    brt_blocking_hand_back(work, worker, brt_outcome((int)status, bytes));
}

static brt_next job_start(brt_op *op)
{
    return brt_blocking_submit(&brt_op_port(op)->threads->jobs, op, perform);
}

/* A job that has run reports its own result, even if a cancel came meanwhile. */
static brt_next advance(brt_op *op, brt_result result)
{
    op->done = result.bytes;
    return brt_op_end(op, result.status, 0);
}

static bool withdraw(brt_op *op)
{
    return brt_blocking_withdraw(&brt_op_port(op)->threads->jobs, op);
}

static const brt_provider job_provider = {
    .name = "job",
    .start = job_start,
    .advance = advance,
    .withdraw = withdraw,
    .memory = {{brt_keep_in_place, offsetof(brt_op, key) - offsetof(brt_op, args)}},
};

berth_status berth_job(berth_port *port, berth_ticket *ticket, void *key,
                       berth_job_function *function)
{
    berth_status status = brt_op_claim(ticket, &job_provider);
    if (status) {
        return status;
    }
    brt_op *op = brt_op_of(ticket);
    job_args_of(op)->function = function;
    return brt_start_on_port(port, op, key, brt_unless(function));
}

/* Driving an operation from step to step. */
#include "core/core.h"

#include "objects/worker.h"

/* The pause reuses the operation's timer, so the deadline is saved. */
brt_next brt_op_pause(brt_op *op, berth_time duration, berth_status error)
{
    if (op->status) {
        return BRT_OVER;
    }
    bool timed = op->wheel || (op->flags & BRT_HAS_DEADLINE);
    brt_op_disarm(op);
    op->pause.deadline = timed ? op->timer.when : BERTH_FOREVER;
    op->pause.error = error;
    berth_time end = brt_deadline_after(duration);
    op->timer.when = end < op->pause.deadline ? end : op->pause.deadline;
    op->phase = BRT_PAUSED;
    brt_op_arm(op);
    return BRT_UNDER_WAY;
}

bool brt_op_unpause(brt_op *op)
{
    BRT_ASSERT(op->phase == BRT_PAUSED && !op->wheel);
    if (op->pause.error || op->timer.when >= op->pause.deadline) {
        op->status = (uint8_t)(op->pause.error ? op->pause.error : BERTH_TIMED_OUT);
        return true;
    }
    op->timer.when = op->pause.deadline;
    op->phase = BRT_WAITING;
    if (op->timer.when != BERTH_FOREVER) {
        brt_op_arm(op);
    }
    return brt_op_run(op);
}

bool brt_op_run(brt_op *op)
{
    BRT_ASSERT(brt_op_home_is_locked(op));
    brt_next next;
    do {
        BRT_ASSERT(op->phase == BRT_WAITING && !op->status);
        const brt_provider *provider = brt_op_provider(op);
        next = provider->start ? provider->start(op) : BRT_UNDER_WAY;
    } while (next == BRT_GO_ON);
    return next == BRT_OVER;
}

bool brt_op_absorb(brt_op *op, brt_result result)
{
    BRT_ASSERT(brt_op_home_is_locked(op));
    BRT_ASSERT(op->phase != BRT_WAITING && op->phase != BRT_PAUSED);
    op->phase = BRT_WAITING;
    brt_next next = brt_op_provider(op)->advance(op, result);
    return next == BRT_GO_ON ? brt_op_run(op) : next == BRT_OVER;
}

bool brt_op_make_held_step(brt_op *op)
{
    BRT_ASSERT(op->phase == BRT_HELD);
    op->phase = BRT_WAITING;
    bool over = brt_op_run(op);
    if (over) {
        brt_op_conclude(op);
    }
    return over;
}

void brt_handle_flush(berth_handle *handle)
{
    if (brt_held_output(handle)) {
        brt_op_make_held_step(brt_held_output(handle));
    }
}

void brt_op_report_locked(brt_op *op, brt_result result)
{
    BRT_ASSERT(op->flags & BRT_ON_HANDLE);
    if (brt_op_absorb(op, result)) {
        brt_op_conclude(op);
    }
}

void brt_op_report(brt_op *op, brt_result result)
{
    berth_handle *handle = brt_op_handle(op);
    brt_lock_take(&handle->home.lock);
    brt_op_report_locked(op, result);
    brt_lock_drop(&handle->home.lock);
}

brt_op *brt_op_report_keep(brt_op *op, brt_result result)
{
    brt_op *kept = NULL;
    brt_local *local = brt_here();
    local->keep = &kept;
    brt_op_report(op, result);
    local->keep = NULL;
    return kept;
}

/* Driving an operation from step to step. Unless it says otherwise, a function that takes a pending
 * operation needs its home locked. */
#ifndef BRT_CORE_STEP_H
#define BRT_CORE_STEP_H

#include "objects/op.h"

/* Both give true if the operation is over, with its status set, and must be concluded. */
bool brt_op_run(brt_op *op);
bool brt_op_absorb(brt_op *op, brt_result result);

/* With no lock held: reports the result of a step that was under way. Whatever that finishes is
 * queued; except that _keep returns the first of them, or null, for a backend's brt_fetch. */
void brt_op_report(brt_op *op, brt_result result);
brt_op *brt_op_report_keep(brt_op *op, brt_result result);

/* Likewise, with the home locked. */
void brt_op_report_locked(brt_op *op, brt_result result);

/* Makes a step that was held. Gives true if that has finished the operation. */
bool brt_op_make_held_step(brt_op *op);

/* Makes the first step of a locked handle's output, if that is held. */
void brt_handle_flush(berth_handle *handle);

/* For providers. */

static inline brt_next brt_op_end(brt_op *op, int status, int32_t native_error)
{
    op->status = (uint8_t)status;
    op->native_error = native_error;
    return BRT_OVER;
}

static inline brt_next brt_op_go_on_unless_stopped(const brt_op *op)
{
    return op->status ? BRT_OVER : BRT_GO_ON;
}

/* Waits for `duration`, or until the deadline. Then it ends with `error`, or goes on if that is
 * BERTH_OK. */
brt_next brt_op_pause(brt_op *op, berth_time duration, berth_status error);

/* For the timer wheel, when the pause is over. Gives true if the operation is. */
bool brt_op_unpause(brt_op *op);

#endif

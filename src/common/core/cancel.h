/* Stopping operations from outside: a cancel, a deadline, a close or a shutdown. */
#ifndef BRT_CORE_CANCEL_H
#define BRT_CORE_CANCEL_H

#include "objects/handle.h"

/* With the home locked. */
void brt_op_stop(brt_op *op, berth_status reason);

/* Stops every operation of a locked handle, but for those with a trait in `spared`. */
void brt_handle_stop_ops(berth_handle *handle, unsigned spared);

typedef berth_status brt_op_action(brt_op *op, const void *argument);

/* Calls `act`, with the home locked, if operation `id` is pending on the ticket, and gives its
 * status; else BERTH_NOT_PENDING or BERTH_FORKED. Any thread, even while the port is destroyed. */
berth_status brt_if_pending(berth_ticket *ticket, berth_id id, brt_op_action *act,
                            const void *argument);

/* Cancels what is pending on a parent's ticket, if anything: see core/inner.h. */
void brt_cancel_inner(berth_ticket *ticket);

/* For a port with nothing outstanding, before it is freed: waits for every call that may have seen
 * one of its operations pending. No lock may be held. */
void brt_cancels_wait(void);

/* In a forked child, where a lock may be held by a thread that is not there. */
void brt_cancels_forked(void);

#endif

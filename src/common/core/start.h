/* Starting an operation. A starting call claims its ticket, fills in its arguments, and ends with
 * one of the functions below. A `refusal` other than BERTH_OK is what it found wrong with them. */
#ifndef BRT_CORE_START_H
#define BRT_CORE_START_H

#include "objects/handle.h"
#include "objects/outstanding.h"

/* Takes a free ticket, unless its task has been stopped and this is no close. The acquire pairs
 * with brt_op_free. */
static inline berth_status brt_op_claim(berth_ticket *ticket, const brt_provider *provider)
{
    if (!ticket) {
        return BERTH_INVALID_ARGUMENT;
    }
    brt_op *op = brt_op_of(ticket);
    uint64_t word = brt_load_relaxed(&op->word);
    if ((word & BRT_STATE_MASK) != BRT_FREE) {
        return BERTH_IN_USE;
    }
    uint64_t claimed = (word ? word : brt_id_new() << BRT_STATE_BITS) | BRT_STARTING;
    if (!atomic_compare_exchange_strong_explicit(&op->word, &word, claimed, memory_order_acquire,
                                                 memory_order_relaxed)) {
        return BERTH_IN_USE;
    }
    /* A task's ticket always asks for inline completion, so others pay for no look at the task. */
    berth_status refusal = op->flags & BRT_WANTS_INLINE ? brt_await_refusal(op) : BERTH_OK;
    if (refusal && !(provider->traits & BRT_FREES_HANDLE)) {
        atomic_store_explicit(&op->word, BRT_FREE, memory_order_release); /* as brt_op_free */
        return refusal;
    }
    brt_op_set_provider(op, provider);
    op->phase = BRT_WAITING;
    op->status = BERTH_OK;
    op->queue = BRT_UNORDERED;
    op->done = 0;
    op->native_error = 0;
    op->wheel = 0;
    op->drain_timed = false;
    op->progress = 0;
    return BERTH_OK;
}

berth_status brt_start_on_handle(berth_handle *handle, brt_op *op, berth_status refusal);
berth_status brt_start_on_port(berth_port *port, brt_op *op, void *key, berth_status refusal);
berth_status brt_op_refuse(brt_op *op, berth_status refusal);

/* Whether an awaited operation is to be refused for a local that would have to stay in place. */
bool brt_op_needs_local(brt_op *op);

/* Whether a kind with a short cut of its own may complete the operation inline, in place of the
 * calls above. Its arguments are filled in. */
static inline bool brt_op_may_skip_start(brt_op *op)
{
    return (op->flags & BRT_WANTS_INLINE) && !(brt_is_awaited(op) && brt_op_needs_local(op));
}

/* A whole starting call, for a kind that has no arguments. */
berth_status brt_start_plain(berth_handle *handle, berth_ticket *ticket,
                             const brt_provider *provider);

/* Starts a claimed operation on a locked handle that is known to take it, even if it is closing.
 * `worker` is from brt_port_ref. */
berth_status brt_op_begin(berth_handle *handle, brt_op *op, brt_worker *worker);

/* Whether a locked handle takes an operation of the program's: BERTH_OK, or the refusal. */
berth_status brt_handle_admits(const berth_handle *handle, const brt_provider *provider);

#endif

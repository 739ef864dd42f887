/* A handle's lists, and the way from there to the port's queue. Only the first operation of an
 * ordered list is ever under way; one behind it that has a status was stopped, and finishes when
 * its turn comes. Every function needs the home locked. */
#ifndef BRT_CORE_QUEUE_H
#define BRT_CORE_QUEUE_H

#include "objects/handle.h"

/* Whether the first operation of a handle's list may run. */
static inline bool brt_queue_open(const berth_handle *handle, unsigned queue)
{
    const brt_link *sending = handle->queues[BRT_OUTBOUND].first;
    return queue != BRT_INBOUND || !sending || !brt_op_is(BRT_OP_OF(sending), BRT_HOLDS_UP_INPUT);
}

/* Finishes a pending operation that is over, and runs those that waited for it. */
void brt_op_conclude(brt_op *op);

/* Starts again those of one kind that only wait, on the unordered list. */
void brt_handle_retry(berth_handle *handle, const brt_provider *provider);

/* What a handle makes of the failure of one of its operations. */
void brt_handle_note_failure(berth_handle *handle, const brt_op *op);

/* Queues the completion of an operation that is on no list or wheel. */
void brt_op_finish(brt_op *op);

/* Needs no lock, once the operation is over. */
static inline void brt_op_describe(brt_op *op, berth_completion *completion)
{
    const brt_provider *provider = brt_op_provider(op);
    berth_handle *handle = op->flags & BRT_ON_HANDLE ? brt_op_handle(op) : NULL;
    bool own_key = !handle || (op->flags & BRT_OWN_KEY);
    bool named = own_key ? op->flags & BRT_HAS_OWNER : !(provider->traits & BRT_FREES_HANDLE);
    *completion = (berth_completion){
        .ticket = (berth_ticket *)(void *)op,
        .key = own_key ? op->key : handle->key,
        .bytes = op->done,
        .status = (berth_status)op->status,
        .native_error = op->native_error,
        .handle = named ? handle : NULL,
    };
    if (provider->describe && !op->status) {
        provider->describe(op, completion);
    }
}

#endif

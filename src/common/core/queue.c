/* A handle's lists of operations, and queueing their completions. */
#include "core/core.h"

#include "core/serial.h"
#include "objects/backend.h"
#include "objects/trace.h"

static void enqueue(berth_port *port, brt_op *op)
{
    brt_local *local = brt_here();
    if (local->keep && !*local->keep) {
        *local->keep = op;
    } else {
        brt_enqueue(port, brt_serving(port), op);
    }
}

static bool left_hole(const brt_op *op)
{
    return op->status && brt_op_is(op, BRT_LEAVES_HOLE);
}

/* It is queued under its home's lock, so that a handle's completions keep their order. */
void brt_op_finish(brt_op *op)
{
    BRT_ASSERT(brt_op_home_is_locked(op) && !op->wheel);
    const brt_provider *provider = brt_op_provider(op);
    berth_port *port = brt_op_port(op);
    berth_handle *handle = op->flags & BRT_ON_HANDLE ? brt_op_handle(op) : NULL;
    if (provider->clean_up) {
        provider->clean_up(op);
    }
    brt_trace_op(port, op, false);
    if (handle && (left_hole(op) || brt_op_is(op, BRT_MAY_INLINE))) {
        op->flags |= BRT_UNDELIVERED;
        atomic_fetch_add(&handle->undelivered[brt_op_direction(op)], 1);
        handle->inline_run = 0;
    }
    brt_op_enter(op, BRT_FINISHED);
    bool serial = handle && handle->serial && !(op->flags & BRT_INNER);
    if (!serial || brt_serial_enter(handle->serial, op)) {
        enqueue(port, op);
    }
}

/* A copied send has no ticket to report its failure, so the stream records it. */
void brt_handle_note_failure(berth_handle *handle, const brt_op *op)
{
    if (left_hole(op)) {
        handle->flags |= op->done ? BRT_HANDLE_BROKEN : BRT_HANDLE_GAP;
    }
    if (brt_op_is(op, BRT_OUTLASTS_CLOSE)) {
        handle->flags |= BRT_HANDLE_BROKEN;
        brt_handle_fail(handle, op->status == BERTH_CANCELLED ? BERTH_STREAM_BROKEN : op->status);
    } else if (op->status == BERTH_TIMED_OUT && op->drain_timed) {
        brt_handle_fail(handle, BERTH_TIMED_OUT);
    }
}

static void fail_those_behind(const berth_handle *handle, const brt_op *failed)
{
    const brt_list *list = &handle->queues[failed->queue];
    for (brt_link *link = brt_list_next(list, &failed->link); link;
         link = brt_list_next(list, link)) {
        brt_op *op = BRT_OP_OF(link);
        if (op->status) {
            return; /* that one fails the operations behind it */
        }
        if (brt_op_is(op, BRT_LEAVES_HOLE)) {
            op->status = (uint8_t)brt_hole_status(handle);
        }
    }
}

static void retire(berth_handle *handle, brt_op *op)
{
    BRT_ASSERT(brt_op_state_of(op) == BRT_PENDING);
    if (op->status) {
        brt_handle_note_failure(handle, op);
    }
    if (left_hole(op)) {
        fail_those_behind(handle, op);
    }
    brt_list_remove(&handle->queues[op->queue], &op->link);
    brt_op_disarm(op);
    brt_op_finish(op);
}

static void advance(berth_handle *handle, unsigned queue)
{
    while (handle->queues[queue].first) {
        brt_op *op = BRT_OP_OF(handle->queues[queue].first);
        if (op->phase != BRT_WAITING ||
            !(op->status || (brt_queue_open(handle, queue) && brt_op_run(op)))) {
            return;
        }
        retire(handle, op);
    }
}

void brt_handle_retry(berth_handle *handle, const brt_provider *provider)
{
    brt_list *list = &handle->queues[BRT_UNORDERED];
    for (brt_link *link = list->first, *next; link; link = next) {
        next = brt_list_next(list, link);
        if (brt_op_provider(BRT_OP_OF(link)) == provider && brt_op_run(BRT_OP_OF(link))) {
            retire(handle, BRT_OP_OF(link));
        }
    }
}

void brt_op_conclude(brt_op *op)
{
    if (!(op->flags & BRT_ON_HANDLE)) {
        brt_conclude_on_wheel(op);
        return;
    }
    if (brt_op_is(op, BRT_FREES_HANDLE)) {
        brt_op_finish(op);
        return;
    }
    berth_handle *handle = brt_op_handle(op);
    unsigned queue = op->queue;
    retire(handle, op);
    if (queue != BRT_UNORDERED && handle->queues[queue].first) {
        advance(handle, queue);
    }
    if (queue == BRT_OUTBOUND && handle->queues[BRT_INBOUND].first) {
        advance(handle, BRT_INBOUND);
    }
}

/* Closing a handle, once its last reference has gone. */
#include "core/core.h"

#include "core/serial.h"
#include "objects/backend.h"
#include "objects/trace.h"
#include "objects/worker.h"

/* A paused operation's timer is the pause's, and its deadline is saved. */
static void limit_drain(berth_handle *handle, unsigned queue, const brt_drain *drain)
{
    berth_time deadline = drain->deadline;
    BRT_LIST_EACH (link, &handle->queues[queue]) {
        brt_op *op = BRT_OP_OF(link);
        if (op->status || !brt_op_is(op, drain->spared)) {
            continue;
        }
        if (op->phase == BRT_PAUSED && deadline < op->pause.deadline) {
            op->drain_timed = true;
            op->pause.deadline = deadline;
        }
        if (!op->wheel || deadline < op->timer.when) {
            brt_op_disarm(op);
            op->drain_timed = true;
            op->timer.when = deadline;
            brt_op_arm(op);
        }
    }
}

/* The close's operation stays STARTING until it finishes, so no cancel can reach it. */
void brt_close_begin(berth_handle *handle, brt_op *op, const brt_drain *drain)
{
    BRT_ASSERT(brt_lock_is_held(&handle->home.lock) && !(handle->flags & BRT_HANDLE_CLOSING));
    handle->flags |= BRT_HANDLE_CLOSING;
    atomic_fetch_add(&handle->balance, handle->taken + 1);
    handle->close_op = op;
    if (op) {
        op->flags = (op->flags & BRT_INNER) | BRT_ON_HANDLE;
        brt_store_relaxed(&op->home, &handle->home);
        brt_trace_op(handle->home.port, op, true);
    }
    brt_handle_stop_ops(handle, drain ? drain->spared : 0);
    if (drain && drain->deadline != BERTH_FOREVER) {
        for (unsigned queue = 0; queue < BRT_QUEUES; queue++) {
            limit_drain(handle, queue, drain);
        }
    }
}

/* The close may take references again, and so may its handler, so this can run more than once. */
void brt_handle_unreferenced(berth_handle *handle)
{
    brt_lock_take(&handle->home.lock);
    BRT_ASSERT_THAT(handle->flags & BRT_HANDLE_CLOSING, "a handle is released once too often");
    BRT_ASSERT(!handle->queues[BRT_INBOUND].first && !handle->queues[BRT_OUTBOUND].first &&
               !handle->queues[BRT_UNORDERED].first);
    bool first = !(handle->flags & BRT_HANDLE_CLOSED);
    handle->flags |= BRT_HANDLE_CLOSED;
    brt_op *op = first ? handle->close_op : NULL;
    if (op && brt_op_run(op)) {
        brt_op_finish(op);
    }
    brt_lock_drop(&handle->home.lock);
    if (first && !op) {
        brt_handle_discard(handle);
    }
}

void brt_handle_free(berth_handle *handle)
{
    if (handle->serial) {
        brt_context_release(&handle->serial->context);
        handle->serial = NULL;
    }
    brt_handle_free_slot(handle);
}

void brt_handle_discard(berth_handle *handle)
{
    BRT_ASSERT(handle->is.kind != BRT_HANDLE_LAYER);
    if (handle->is.kind != BRT_HANDLE_GROUP) {
        brt_handle_unclaim(handle);
        handle->home.port->backend->release(handle);
    }
    brt_handle_note_closed(handle);
    brt_handle_free(handle);
}

void berth_handle_retain(berth_handle *handle)
{
    if (!brt_handle_check(handle)) {
        brt_lock_take(&handle->home.lock);
        brt_handle_take(handle);
        brt_lock_drop(&handle->home.lock);
    }
}

void berth_handle_release(berth_handle *handle)
{
    if (!brt_handle_check(handle)) {
        berth_port *port = handle->home.port;
        brt_worker *worker = brt_port_ref(port);
        brt_handle_drop(handle);
        brt_port_unref(port, worker);
    }
}

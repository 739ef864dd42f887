#include "io/handle/close.h"

#include "core/close.h"

static brt_next start(brt_op *op)
{
    berth_handle *handle = brt_op_handle(op);
    brt_linger *linger = brt_close_args_of(op)->linger;
    if (linger && brt_linger_for_peer(linger)) {
        handle->flags &= ~BRT_HANDLE_CLOSED; /* so it starts again when those references go */
        return BRT_UNDER_WAY;
    }
    return handle->is.kind == BRT_HANDLE_GROUP ? BRT_OVER : brt_transport_of(op)->close(op);
}

static void clean_up(brt_op *op)
{
    if (op->flags & BRT_ON_HANDLE) {
        op->status = op->status ? op->status : brt_op_handle(op)->failure;
        brt_linger_end(brt_close_args_of(op)->linger);
        brt_handle_note_closed(brt_op_handle(op));
    }
}

static const brt_provider provider = {
    .name = "close",
    .traits = BRT_FREES_HANDLE,
    .system = &brt_system_close,
    .start = start,
    .advance = brt_step_advance,
    .clean_up = clean_up,
};

/* For a close that has no ticket, and more to do than the backend's `release`. Else null. */
static brt_op *own_close(berth_handle *handle, brt_linger *linger)
{
    brt_overlay *overlay = brt_overlay_of(handle);
    berth_ticket *ticket = overlay  ? brt_inner(&overlay->own_close, &overlay->parent)
                           : linger ? brt_linger_ticket(linger)
                                    : NULL;
    return ticket && !brt_op_claim(ticket, &provider) ? brt_op_of(ticket) : NULL;
}

berth_status brt_close(berth_handle *handle, berth_ticket *ticket, const brt_close_plan *plan)
{
    berth_status status = ticket ? brt_op_claim(ticket, &provider) : BERTH_OK;
    if (status) {
        return status;
    }
    brt_op *op = brt_op_of(ticket);
    status = brt_handle_lock(handle, BRT_ON_ANY);
    if (!status && (handle->flags & BRT_HANDLE_COVERED) && !(op && (op->flags & BRT_INNER))) {
        status = brt_handle_unlock_with(handle, BERTH_IN_USE);
    }
    if (status) {
        return op ? brt_op_refuse(op, status) : status;
    }
    berth_port *port = handle->home.port;
    brt_worker *worker = brt_port_ref(port);
    brt_handle_flush(handle);
    brt_close_args args = {.plan = *plan};
    args.linger = brt_linger_make(handle, &args.plan);
    op = op ? op : own_close(handle, args.linger);
    if (op) {
        *brt_close_args_of(op) = args;
        brt_outstanding_add(port, worker);
    }
    brt_close_begin(handle, op, &(brt_drain){args.plan.deadline, args.plan.spared});
    if (args.linger) {
        brt_linger_for_sends(args.linger);
    }
    brt_lock_drop(&handle->home.lock);
    brt_handle_drop(handle);
    brt_port_unref(port, worker);
    return BERTH_OK;
}

berth_status berth_close(berth_handle *handle, berth_ticket *ticket)
{
    brt_close_plan plan = {.deadline = brt_deadline_after(BRT_CLOSE_TIME_MAX),
                           .spared = BRT_OUTLASTS_CLOSE};
    return brt_close(handle, ticket, &plan);
}

berth_status berth_close_draining(berth_handle *handle, berth_ticket *ticket, berth_time timeout)
{
    brt_close_plan plan = {.deadline = brt_deadline_after(timeout),
                           .spared = BRT_DRAINS,
                           .delivery = BRT_WHILE_READING,
                           .drains = true,
                           .listens = true};
    return brt_close(handle, ticket, &plan);
}

/* Calls on a handle of any kind. */
#include "io/handle.h"

#include "core/core.h"
#include "core/serial.h"
#include "objects/backend.h"
#include "objects/trace.h"
#include "process/process.h"

#include <stdlib.h>

/* ---- Adopting ----
 * Native values that were made elsewhere: adopted ones, and foreign ones. The backend refuses to
 * attach a foreign one that it cannot wait for. */

static berth_status take_over(berth_port *port, berth_native native, bool foreign,
                              berth_handle **handle)
{
    brt_identity is = {0};
    berth_status status = brt_may_open(port, handle);
    status = status ? status : brt_unless(native != -1);
    status = status ? status : port->backend->sync_calls->identify(native, &is);
    if (status) {
        return status;
    }
    if (!foreign && is.kind == BRT_HANDLE_FOREIGN) {
        return BERTH_NOT_SUPPORTED;
    }
    is.kind = foreign ? BRT_HANDLE_FOREIGN : is.kind;
    is.adopted = true;
    return foreign && brt_is_claimed(native) ? BERTH_IN_USE
                                             : brt_handle_attach(port, is, native, handle);
}

berth_status berth_adopt(berth_port *port, berth_native native, berth_handle **handle)
{
    return take_over(port, native, false, handle);
}

berth_status berth_foreign_open(berth_port *port, berth_native native, berth_handle **handle)
{
    return take_over(port, native, true, handle);
}

/* ---- Standard streams ---- */

berth_status berth_standard_open(berth_port *port, berth_standard which, berth_handle **stream)
{
    berth_status status = brt_may_open(port, stream);
    status = status ? status : brt_unless((unsigned)which <= BERTH_STANDARD_ERROR);
    return status ? status : brt_standard_open(port, which, stream);
}

static berth_status lock_terminal(berth_handle *handle)
{
    berth_status status = brt_handle_lock(handle, BRT_ON_ANY);
    if (!status && !(handle->is.kind == BRT_HANDLE_PIPE && brt_is_terminal(handle))) {
        return brt_handle_unlock_with(handle, BERTH_NOT_SUPPORTED);
    }
    return status;
}

bool berth_is_terminal(berth_handle *stream)
{
    return !lock_terminal(stream) && !brt_handle_unlock_with(stream, BERTH_OK);
}

berth_status berth_terminal_size(berth_handle *terminal, uint32_t *columns, uint32_t *rows)
{
    uint32_t width = 0;
    uint32_t height = 0;
    berth_status status = lock_terminal(terminal);
    if (!status) {
        status = brt_handle_unlock_with(terminal, brt_terminal_size(terminal, &width, &height));
    }
    if (columns) {
        *columns = width;
    }
    if (rows) {
        *rows = height;
    }
    return status;
}

/* ---- Serial contexts ---- */

static const brt_provider move_provider = {.name = "post"};

/* Null for a context of another kind, or of another port. */
static brt_serial *serial_on(const berth_port *port, berth_context *context)
{
    return context && context->port == port ? BERTH_CONTAINER_OF(context, brt_serial, context)
                                            : NULL;
}

static void resume(berth_context *context, berth_ticket *ticket, void *key)
{
    berth_port *port = context->port;
    brt_op *op = brt_op_of(ticket);
    if (brt_port_inherited(port) || brt_op_claim(ticket, &move_provider)) {
        return;
    }
    op->key = key;
    brt_worker *worker = brt_port_ref(port);
    brt_outstanding_add(port, worker);
    brt_trace_op(port, op, true);
    brt_trace_op(port, op, false);
    brt_op_enter(op, BRT_FINISHED);
    if (brt_serial_enter(serial_on(port, context), op)) {
        brt_enqueue(port, worker, op);
    }
    brt_port_unref(port, worker);
}

/* Takes a reference to the context of `with`, or to a new one. */
static berth_status share(berth_port *port, berth_handle *with, brt_serial **serial)
{
    if (!with) {
        *serial = calloc(1, sizeof **serial);
        if (!*serial) {
            return BERTH_NO_MEMORY;
        }
        (*serial)->context =
            (berth_context){.references = 1, .exclusive = true, .port = port, .resume = resume};
        return BERTH_OK;
    }
    brt_lock_take(&with->home.lock);
    *serial = with->home.port == port ? with->serial : NULL;
    if (*serial) {
        brt_context_retain(&(*serial)->context);
    }
    return brt_handle_unlock_with(with, brt_unless(*serial));
}

/* For a locked handle, which it unlocks. */
static berth_status join(berth_handle *handle, brt_serial *serial)
{
    if (handle->serial || (handle->flags & BRT_HANDLE_USED)) {
        return brt_handle_unlock_with(handle, BERTH_IN_USE);
    }
    brt_context_retain(&serial->context);
    handle->serial = serial;
    return brt_handle_unlock_with(handle, BERTH_OK);
}

berth_status berth_handle_serialize(berth_handle *handle, berth_handle *with)
{
    brt_serial *serial;
    berth_status status = brt_handle_check(handle);
    status = status ? status : share(handle->home.port, with, &serial);
    if (status) {
        return status;
    }
    status = brt_handle_lock(handle, BRT_ON_ANY);
    status = status ? status : join(handle, serial);
    brt_context_release(&serial->context);
    return status;
}

berth_status berth_context_create_serial(berth_port *port, berth_handle *with,
                                         berth_context **context)
{
    if (!context) {
        return BERTH_INVALID_ARGUMENT;
    }
    *context = NULL;
    brt_serial *serial;
    berth_status status = brt_port_check(port);
    if (!status) {
        status = brt_port_refuses(port) ? BERTH_SHUT_DOWN : share(port, with, &serial);
    }
    if (!status) {
        *context = &serial->context;
    }
    return status;
}

berth_context *berth_handle_context(berth_handle *handle)
{
    if (brt_handle_check(handle)) {
        return NULL;
    }
    brt_lock_take(&handle->home.lock);
    berth_context *context = handle->serial ? &brt_serial_of(handle)->context : NULL;
    brt_lock_drop(&handle->home.lock);
    return context;
}

berth_status berth_handle_move(berth_handle *handle, berth_context *context)
{
    brt_serial *to = handle ? serial_on(handle->home.port, context) : NULL;
    berth_status status = to ? brt_handle_lock(handle, BRT_ON_ANY) : BERTH_INVALID_ARGUMENT;
    if (status) {
        return status;
    }
    berth_port *port = handle->home.port;
    brt_worker *worker = brt_port_ref(port);
    status = handle->serial ? brt_serial_move(handle, to) : join(handle, to);
    brt_port_unref(port, worker);
    return status;
}

/* ---- Closing ---- */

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

static const brt_provider close_provider = {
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
    return ticket && !brt_op_claim(ticket, &close_provider) ? brt_op_of(ticket) : NULL;
}

berth_status brt_close(berth_handle *handle, berth_ticket *ticket, const brt_close_plan *plan)
{
    berth_status status = ticket ? brt_op_claim(ticket, &close_provider) : BERTH_OK;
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
                           .peer_may_still_send = true};
    return brt_close(handle, ticket, &plan);
}

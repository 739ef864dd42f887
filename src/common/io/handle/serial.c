/* Making serial contexts, and putting handles and tasks in them. */
#include "core/serial.h"
#include "core/start.h"
#include "objects/backend.h"
#include "objects/trace.h"

#include <stdlib.h>

static const brt_provider provider = {.name = "post"};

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
    if (brt_port_inherited(port) || brt_op_claim(ticket, &provider)) {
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

#include "io/layer/open.h"

#include "core/close.h"
#include "io/layer/wire.h"
#include "io/relay/relay.h"

#include <stdlib.h>

#define DEFAULT_HANDSHAKE_TIMEOUT (10 * BERTH_SECOND)

static berth_status make_wire(berth_port *port, const berth_layer_options *options,
                              berth_wire **made)
{
    berth_wire *wire = calloc(1, sizeof *wire);
    if (!wire || !brt_block_append(port, &wire->kept, options->received, options->received_size)) {
        free(wire);
        return BERTH_NO_MEMORY;
    }
    wire->input = (berth_buffer){wire->kept ? wire->kept->bytes : NULL, options->received_size};
    wire->deadline = brt_deadline_after(options->handshake_timeout ? options->handshake_timeout
                                                                   : DEFAULT_HANDSHAKE_TIMEOUT);
    *made = wire;
    return BERTH_OK;
}

static berth_status cover(berth_handle *stream, berth_handle *layered)
{
    berth_context *context = berth_handle_context(stream);
    berth_status status = context ? berth_handle_move(layered, context) : BERTH_OK;
    status = status ? status : brt_handle_lock(stream, BRT_ON_STREAMS);
    if (status) {
        return status;
    }
    if ((stream->flags & BRT_HANDLE_COVERED) || stream->queues[BRT_INBOUND].first ||
        brt_is_relayed(stream)) {
        return brt_handle_unlock_with(stream, BERTH_IN_USE);
    }
    stream->flags |= BRT_HANDLE_COVERED;
    layered->key = stream->key;
    return brt_handle_unlock_with(stream, BERTH_OK);
}

static berth_status attach(berth_wire *wire, berth_handle *stream)
{
    brt_identity is = {.kind = BRT_HANDLE_LAYER, .family = stream->is.family};
    berth_status status =
        brt_handle_attach(stream->home.port, is, (berth_native)&wire->base, &wire->handle);
    if (status) {
        return status;
    }
    status = cover(stream, wire->handle);
    if (status) {
        brt_handle_note_closed(wire->handle);
        brt_handle_free(wire->handle);
    }
    return status;
}

berth_status berth_layer_open(berth_handle *stream, const berth_layer *layer, void *state,
                              const berth_layer_options *options, berth_handle **layered)
{
    berth_layer_options settled;
    berth_layer known;
    berth_status status = brt_may_open(berth_handle_port(stream), layered);
    status = status ? status : brt_options_read(options, &settled, sizeof settled);
    status = status ? status : brt_options_read(layer, &known, sizeof known);
    status = status ? status
                    : brt_unless(layer && layer->size >= sizeof known && known.read &&
                                 known.write && (settled.received || !settled.received_size));
    berth_wire *wire = NULL;
    status = status ? status : make_wire(stream->home.port, &settled, &wire);
    if (status) {
        return status;
    }
    status = attach(wire, stream);
    if (status) {
        brt_block_release(&wire->kept);
        free(wire);
        return status;
    }
    berth_handle *handle = wire->handle;
    berth_port *port = handle->home.port;
    brt_worker *worker = brt_port_ref(port);
    brt_lock_take(&handle->home.lock);
    wire->base.transport = &brt_wire_transport;
    wire->base.beneath = stream;
    wire->base.parent = (brt_parent){{&handle->home}, brt_wire_resume, false};
    wire->layer = layer;
    wire->layer_state = state;
    *layered = handle;
    brt_wire_advance(wire);
    brt_lock_drop(&handle->home.lock);
    brt_port_unref(port, worker);
    return BERTH_OK;
}

berth_status berth_layer_visit(berth_handle *layered, const berth_layer *layer,
                               void (*visit)(void *state, void *key), void *key)
{
    berth_status status = visit ? brt_handle_lock(layered, BRT_ON(LAYER)) : BERTH_INVALID_ARGUMENT;
    if (status) {
        return status;
    }
    berth_wire *wire = brt_wire_of(layered);
    if (wire->layer == layer) {
        visit(wire->layer_state, key);
    }
    return brt_handle_unlock_with(layered, brt_unless(wire->layer == layer));
}

berth_status berth_wait_handshake(berth_handle *layered, berth_ticket *ticket)
{
    return brt_start_plain(layered, ticket, &brt_handshake_provider);
}

/* A reference that the program still has ends with the port. */
static void close_if_topmost(berth_handle *handle)
{
    brt_lock_take(&handle->home.lock);
    bool topmost = !(handle->flags & (BRT_HANDLE_CLOSING | BRT_HANDLE_COVERED)) &&
                   handle->is.kind == BRT_HANDLE_LAYER;
    if (topmost) {
        handle->taken = -atomic_load(&handle->balance);
    }
    brt_lock_drop(&handle->home.lock);
    if (topmost) {
        berth_close(handle, NULL);
    }
}

void brt_layers_close(berth_port *port)
{
    brt_handles_each(port, close_if_topmost);
}

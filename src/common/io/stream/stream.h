/* What the operations on a stream share. Each kind has one provider, whose steps are made by the
 * stream's transport: the system, or a layer over another stream. Unless it says otherwise, a
 * function needs the stream locked. */
#ifndef BRT_IO_STREAM_STREAM_H
#define BRT_IO_STREAM_STREAM_H

#include "core/inner.h"
#include "io/system.h"

/* Each step begins as brt_system_start does. The last two are as in a provider. */
typedef struct brt_transport {
    brt_result (*recv)(brt_op *op);
    brt_result (*recv_pooled)(brt_op *op);
    brt_result (*send)(brt_op *op);
    brt_result (*send_file)(brt_op *op);
    brt_result (*half_close)(brt_op *op);
    bool (*withdraw)(brt_op *op);
    brt_next (*close)(brt_op *op);
} brt_transport;

extern const brt_transport brt_system_transport;

/* What the `native` of a layered stream points to. */
typedef struct brt_overlay {
    const brt_transport *transport;
    berth_handle *beneath;
    brt_parent parent;
    berth_ticket own_close; /* the parent's, for a close that has no ticket */
} brt_overlay;

/* The next three take any handle, and need no lock. */

/* Null unless the handle is layered. */
static inline brt_overlay *brt_overlay_of(const berth_handle *handle)
{
    return handle->is.kind == BRT_HANDLE_LAYER ? (brt_overlay *)brt_load_relaxed(&handle->native)
                                               : NULL;
}

static inline const brt_transport *brt_transport_of(const brt_op *op)
{
    const brt_overlay *overlay = brt_overlay_of(brt_op_handle(op));
    return overlay ? overlay->transport : &brt_system_transport;
}

/* The system's stream under all of a handle's layers. The handle may be null. */
static inline berth_handle *brt_stream_bottom(berth_handle *handle)
{
    while (handle && brt_overlay_of(handle)) {
        handle = brt_overlay_of(handle)->beneath;
    }
    return handle;
}

/* A provider's `withdraw`, and the entries that most of them have alike. */
bool brt_stream_withdraw(brt_op *op);
#define BRT_STREAM_STEPS(entry) .system = &(entry), .withdraw = brt_stream_withdraw

brt_result brt_connection_failure(brt_op *op, brt_result result);

/* brt_step_classify, with what a failure means on a TCP connection. */
static inline brt_next brt_stream_classify(brt_op *op, brt_result result, bool more)
{
    return brt_step_classify(op, result.status ? brt_connection_failure(op, result) : result, more);
}

/* A provider's `advance`, if one step that succeeds ends the operation. */
brt_next brt_stream_advance(brt_op *op, brt_result result);

/* Why nothing more can be sent, or BERTH_OK. */
static inline berth_status brt_stream_breakage(const berth_handle *stream)
{
    return stream->flags & BRT_HANDLE_BROKEN ? brt_hole_status(stream) : BERTH_OK;
}

void brt_stream_wake_waits(berth_handle *stream);

/* Takes bytes off the backlog, once they have gone or been given up. */
static inline void brt_stream_dequeue(berth_handle *stream, uint64_t bytes)
{
    stream->backlog -= bytes;
    if (stream->flags & BRT_HANDLE_AWAITED) {
        brt_stream_wake_waits(stream);
    }
}

/* The `clean_up` of an operation that sends, and has failed with `left` bytes to go. */
void brt_output_failed(brt_op *op, uint64_t left);

/* Zero if the system has delivered all that it took for the stream, or cannot tell. Otherwise it
 * changes as the peer takes more. What a pipe or a local stream has sent is with its peer already.
 */
uint64_t brt_stream_undelivered(berth_handle *stream);

/* Whether the close is to reset the connection. */
bool brt_stream_resets(berth_handle *stream);

#endif

/* The stream engine. */
#ifndef BRT_IO_STREAM_H
#define BRT_IO_STREAM_H

#include "core/inner.h"
#include "io/buffers.h"
#include "io/cursor.h"
#include "io/system.h"
#include "objects/handle.h"

#include <berth.h>

/* ---- Streams ----
 * What the operations on a stream share. Each kind has one provider, whose steps are made by the
 * stream's transport: the system, or a layer over another stream. Unless it says otherwise, a
 * function needs the stream locked. */

/* Each step begins as brt_system_start does. `withdraw` and `close` are as in a provider. */
typedef struct brt_transport {
    brt_result (*recv)(brt_op *op);
    brt_result (*send)(brt_op *op); /* of bytes, or of a file */
    brt_result (*half_close)(brt_op *op);
    bool (*withdraw)(brt_op *op);
    brt_next (*close)(brt_op *op);
    /* A layer's, for a batch. `*bytes` is all that a held send has. If it can join, `encode` gives
     * the TCP connection on which to send the new `*bytes`; else null. `sent` takes the result of
     * that, and gives the step's. The stream stays locked in between. */
    berth_handle *(*encode)(const brt_op *op, berth_buffer *bytes);
    brt_result (*sent)(const brt_op *op, brt_result result);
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

/* Whether an operation has ended by a cancel or a deadline, and not by a failure. */
static inline bool brt_is_stop(int status)
{
    return status == BERTH_CANCELLED || status == BERTH_TIMED_OUT;
}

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

/* Zero if the system has delivered all that it took for the stream, or cannot tell. Otherwise it
 * changes as the peer takes more. What a pipe or a local stream has sent is with its peer already.
 */
uint64_t brt_stream_undelivered(berth_handle *stream);

/* That and the backlog: it changes as long as a peer reads. */
static inline uint64_t brt_stream_unsent(berth_handle *stream)
{
    return stream->backlog + brt_stream_undelivered(stream);
}

/* Whether the close is to reset the connection. */
bool brt_stream_resets(berth_handle *stream);

/* ---- Receiving ----
 * A step gives at least one byte, or BERTH_END_OF_STREAM. A pooled receive takes its buffer as a
 * step is made, and keeps it only if that succeeds. If there is none, the step gives
 * BRT_NO_BUFFERS. */

typedef struct brt_recv_args {
    brt_cursor into;
    berth_buffer_pool *pool; /* or null */
} brt_recv_args;

BRT_ARGS(brt_recv_args, brt_recv_args_of);

extern const brt_system_op brt_system_recv;

/* Where a step is to receive. `first.data` is null if the pool has no buffer for it. */
static inline brt_remainder brt_recv_room(const brt_op *op)
{
    brt_recv_args *args = brt_recv_args_of(op);
    if (args->pool) {
        args->into = brt_cursor_over(brt_buffer_take(args->pool), brt_buffer_size(args->pool));
    }
    return brt_cursor_remainder(&args->into);
}

static inline void *brt_recv_buffer(const brt_op *op)
{
    return brt_cursor_remainder(&brt_recv_args_of(op)->into).first.data;
}

/* The end of a step that has had its room. Gives `result`. */
static inline brt_result brt_recv_step_ends(const brt_op *op, brt_result result)
{
    if (result.status && brt_recv_args_of(op)->pool) {
        berth_buffer_release(brt_recv_args_of(op)->pool, brt_recv_buffer(op));
    }
    return result;
}

/* A receive's entries, for a provider whose arguments begin with the same. */
brt_next brt_recv_start(brt_op *op);
brt_next brt_recv_advance(brt_op *op, brt_result result);
bool brt_recv_withdraw(brt_op *op);
void brt_recv_describe(const brt_op *op, berth_completion *completion);

#define BRT_RECV_STEPS                                                                             \
    .handles = BRT_ON_STREAMS, .queue = BRT_INBOUND, .system = &brt_system_recv,                   \
    .withdraw = brt_recv_withdraw

/* berth_recv_pooled into the port's own pool, which never waits for a buffer. */
berth_status brt_recv_piece(berth_handle *stream, berth_ticket *ticket);

/* ---- Sending ----
 * A stream's output queue: sends with tickets, copies and the half-close, in starting order.
 *
 * A send's step may send only a part. One that is made and reported under the home's lock may also
 * send what brt_send_gather gives. It is never empty, unless the stream is BRT_HANDLE_BUFFERED: the
 * step then waits until it is not. */

typedef struct brt_send_args {
    uint64_t left;
    brt_cursor from;
} brt_send_args;

BRT_ARGS(brt_send_args, brt_send_args_of);

/* The arguments of every kind that sends begin with how many bytes are left. */
BRT_ARGS(uint64_t, brt_left_of);

extern const brt_system_op brt_system_send, brt_system_half_close;

/* Larger sends are not held: a system call costs little beside their copying. */
#define BRT_SMALL_SEND ((size_t)16 * 1024)

#define BRT_GATHER_MAX 128

/* The entries of every kind that sends. */
void brt_output_admitted(brt_op *op);
brt_next brt_output_start(brt_op *op);
brt_next brt_output_advance(brt_op *op, brt_result result);
void brt_output_clean_up(brt_op *op);

#define BRT_OUTPUT_TRAITS (BRT_MAY_INLINE | BRT_DRAINS | BRT_NEEDS_OUTPUT | BRT_LEAVES_HOLE)
#define BRT_OUTPUT_STEPS(entry)                                                                    \
    .queue = BRT_OUTBOUND, BRT_STREAM_STEPS(entry), .start = brt_output_start

/* Those of a kind whose arguments begin with a send's. */
brt_next brt_send_advance(brt_op *op, brt_result result);

#define BRT_SEND_STEPS                                                                             \
    .handles = BRT_ON_STREAMS, BRT_OUTPUT_STEPS(brt_system_send), .advance = brt_send_advance

/* The send of any kind that is next in the queue, unless it has been asked to stop; else null. */
static inline brt_op *brt_send_behind(const brt_op *op)
{
    brt_op *next = brt_op_next(op);
    return next && !next->status && brt_op_provider(next)->system == &brt_system_send ? next : NULL;
}

/* Lists the buffers of a send and of those behind it, and gives their number. A send that would
 * take the total above `size_max` is left out, unless it is the first. */
size_t brt_send_gather(const brt_op *op, berth_buffer buffers[BRT_GATHER_MAX], size_t size_max);

bool brt_can_half_close(const berth_handle *handle);

/* berth_send_copy for a layer, on the stream beneath, with no limit. */
berth_status brt_send_unlimited_copy(berth_handle *stream, berth_buffer bytes);

/* ---- Sending a file ----
 * Sending a head and then a part of a file. A step may send only a part of what is left of them. */

typedef struct brt_send_file_args {
    uint64_t left;
    berth_buffer head;
    berth_handle *file; /* with a reference, until the completion is delivered */
    uint64_t offset;
} brt_send_file_args;

BRT_ARGS(brt_send_file_args, brt_send_file_args_of);

static inline uint64_t brt_left_of_file(const brt_send_file_args *args)
{
    return args->left - args->head.size;
}

extern const brt_system_op brt_system_send_file;

/* ---- Reading a file in order ----
 * A file as the source of a reader or a relay: it is read from its start to its end, a piece at a
 * time, with inner operations. All-zero is at the start. */

typedef struct brt_file_source {
    brt_block *block; /* from a read until the user releases it */
    uint64_t offset;
} brt_file_source;

/* A file that has a position of its own is a stream instead. */
static inline bool brt_is_file_source(const berth_handle *handle)
{
    return handle->is.kind == BRT_HANDLE_FILE && !(handle->is.file_flags & BRT_FILE_POSITIONED);
}

/* A starting call, for the next piece. */
berth_status brt_file_source_read(brt_file_source *source, berth_handle *file,
                                  berth_ticket *ticket);

/* Turns the read's completion into that of a receive, whose `buffer` is in the block. */
berth_completion brt_file_source_take(brt_file_source *source, berth_completion done);

/* ---- Layers ---- */

/* Closes the layered streams that are still open, on a port that has drained and is being
 * destroyed. */
void brt_layers_close(berth_port *port);

#endif

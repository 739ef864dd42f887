/* Layered streams: a stream whose bytes pass through code of the program's, such as encryption or
 * compression, on their way to and from another stream.
 *
 * A layer only turns bytes into bytes. berth does all the I/O, so the calls of <berth/stream.h>,
 * berth_recv_pooled, cancels, deadlines and closes follow the usual rules on the new handle. Socket
 * options and addresses are those of the stream beneath. docs/layers.md has an example. */
#ifndef BERTH_LAYER_H
#define BERTH_LAYER_H

#include "ticket.h"

/* A layer's view of the stream beneath. Valid only during the call that it is passed to. */
typedef struct berth_wire berth_wire;

/* The most input that a layer may leave unconsumed while it waits for more. Beyond that, receives
 * complete with BERTH_TOO_LARGE. */
#define BERTH_WIRE_INPUT_MAX (16 * 1024 * 1024)

/* What has arrived and is not yet consumed; its size may be 0. Valid until the next consume. */
BERTH_API berth_buffer berth_wire_input(const berth_wire *wire);

/* Drops the first `size` bytes of the input. Gives BERTH_INVALID_ARGUMENT if there are fewer. */
BERTH_API berth_status berth_wire_consume(berth_wire *wire, size_t size);

/* Copies bytes to the output, which berth sends after the call, even one that fails.
 * Gives BERTH_INVALID_ARGUMENT or BERTH_NO_MEMORY. */
BERTH_API berth_status berth_wire_write(berth_wire *wire, const void *data, size_t size);

/* For `handshake`: has a file thread call `function` with the layer's state, for work that may
 * block, such as asking the system about a certificate. `handshake` is next called once that has
 * returned, and an error from it fails the handshake. It is not called if this `handshake` fails or
 * is done. The stream is not locked meanwhile, so berth_layer_visit may run beside it. The
 * handshake can time out before it returns, but a close waits for it.
 * Gives BERTH_INVALID_ARGUMENT after the handshake, or for a second function in one call. */
BERTH_API berth_status berth_wire_call_blocking(berth_wire *wire,
                                                berth_status (*function)(void *state));

/* A kind of layer. Only `read` and `write` are required.
 *
 * The functions of one stream run one at a time, on any thread, also inside a starting call, and
 * with the stream locked. So they must not block, and of berth they may call only berth_wire_*.
 * An error from one of them is final for its direction; one from `handshake` is final for both. */
typedef struct berth_layer {
    size_t size;
    /* Called at the start and as input arrives, until it sets `*done`. Meanwhile the program's
     * operations wait. */
    berth_status (*handshake)(void *state, berth_wire *wire, bool *done);
    /* Decodes 1 to `size` bytes into `data`, and stores how many. BERTH_OK with `*count` left at 0
     * asks for more input. BERTH_END_OF_STREAM says that the peer's `finish` has been read. */
    berth_status (*read)(void *state, berth_wire *wire, void *data, size_t size, size_t *count);
    /* Encodes all of `data`, holding nothing back. `size` is from 1 to BERTH_LAYER_WRITE_MAX: berth
     * divides large sends, and gathers small ones that are waiting. BERTH_TRY_AGAIN says that it
     * took none of it, and cannot until `read` has had more input. */
    berth_status (*write)(void *state, berth_wire *wire, const void *data, size_t size);
    /* Writes the mark of a whole stream's end, at a half-close or a close. If a layer has this, an
     * end without the mark gives BERTH_STREAM_CUT. So does, for any layer, one within a handshake
     * or with input unconsumed. It may give BERTH_TRY_AGAIN, as `write` may. */
    berth_status (*finish)(void *state, berth_wire *wire);
    /* The last call, before the close completes or as the port is destroyed. */
    void (*release)(void *state);
} berth_layer;

/* The most bytes that a layer is given to encode at once. */
#define BERTH_LAYER_WRITE_MAX 16384

/* For berth_layer_open. `size` is sizeof the struct, and a zero field means the default. */
typedef struct berth_layer_options {
    size_t size;
    /* How long the handshake may take before it fails with BERTH_TIMED_OUT. Default: 10 s. */
    berth_time handshake_timeout;
    /* Bytes for the layer that the program has already received from the stream. They are copied.
     */
    const void *received;
    size_t received_size;
} berth_layer_options;

/* Puts a layer over `stream`, which may be a layered one, and starts its handshake. `*layer` must
 * outlast the new handle; `options` may be null. The new handle starts with `stream`'s key and
 * serial context. It owns `stream` and closes it in the end: the sends already started on that go
 * first, and a new operation on it, or a close, gives BERTH_IN_USE. On failure nothing has changed,
 * and `release` is not called. Any thread.
 * Gives BERTH_INVALID_ARGUMENT, BERTH_IN_USE (`stream` has a layer, a relay or a pending receive),
 * BERTH_CLOSING, BERTH_SHUT_DOWN or BERTH_NO_MEMORY. */
BERTH_API berth_status berth_layer_open(berth_handle *stream, const berth_layer *layer, void *state,
                                        const berth_layer_options *options, berth_handle **layered);

/* Completes when a layered stream's handshake is over, with its outcome. There is no need to wait:
 * receives and sends report a failed handshake too. Cancelling this leaves the handshake running.
 * A starting call. */
BERTH_API berth_status berth_wait_handshake(berth_handle *layered, berth_ticket *ticket);

/* Calls `visit` with the layer's state, under the same rules as the layer's own functions. Any
 * thread. Gives BERTH_INVALID_ARGUMENT unless the handle's topmost layer is `layer`, or
 * BERTH_CLOSING. */
BERTH_API berth_status berth_layer_visit(berth_handle *layered, const berth_layer *layer,
                                         void (*visit)(void *state, void *key), void *key);

#endif

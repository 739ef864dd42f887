/* A layered stream's record: the transport that makes its steps out of the stream beneath.
 *
 * It is a parent, guarded by the layered handle's lock. That comes before the lock of the stream
 * beneath, and that of a file being sent. The inner operations are the wire's, and no part of any
 * of the program's, so stopping one of those loses nothing. The handle's close ends only after that
 * of the stream beneath, and so after all of them.
 *
 * A step that has to wait is made again whenever an inner operation has completed. */
#ifndef BRT_IO_LAYER_WIRE_H
#define BRT_IO_LAYER_WIRE_H

#include "io/stream/blocks.h"
#include "io/stream/stream.h"

/*     SHAKING -> OPEN -> FINISHED (the layer has written its last) -> ENDED (and so has the wire)
 *
 * From any of them, CLOSED: only the close of the stream beneath is left. */
typedef enum brt_wire_state {
    BRT_WIRE_SHAKING,
    BRT_WIRE_OPEN,
    BRT_WIRE_FINISHED,
    BRT_WIRE_ENDED,
    BRT_WIRE_CLOSED
} brt_wire_state;

typedef struct brt_ending {
    berth_status status; /* BERTH_OK until it has come */
    int32_t native_error;
} brt_ending;

struct berth_wire {
    brt_overlay base;
    berth_handle *handle;
    const berth_layer *layer;
    void *layer_state;
    brt_wire_state state;
    berth_time deadline; /* for the handshake; afterwards, for what the close has to wait for */
    brt_ending handshake;
    berth_status (*blocking_call)(void *state); /* from when it is asked for until it is over */

    berth_buffer input; /* in `kept`, or for a moment in the pool's buffer */
    brt_block *kept;
    brt_ending input_end; /* of the stream beneath */
    brt_ending read_end;  /* of what the layer gives */
    bool has_read;        /* the program has had a byte, or the end */
    bool has_peeked;
    char peeked;

    bool has_written;
    brt_block *output;  /* written, and not yet being sent */
    brt_block *sending; /* with the stream beneath */
    brt_block *staged;  /* a head, and the part of a file that is being read */
    uint64_t buffered;  /* how many of the program's bytes are in the first two */
    brt_ending write_end;

    berth_ticket receive, send; /* the second also half-closes */
    berth_ticket other; /* the blocking call; a file's read; the close of the stream beneath */
};

static inline berth_wire *brt_wire_of(const berth_handle *handle)
{
    return BERTH_CONTAINER_OF(brt_overlay_of(handle), berth_wire, base);
}

/* These are in wire.c. */

extern const brt_transport brt_wire_transport;
extern const brt_provider brt_handshake_provider;
void brt_wire_resume(brt_parent *parent, const berth_completion *done);

/* Goes on with the handshake, if there is one, and with the steps that wait. */
void brt_wire_advance(berth_wire *wire);

#endif

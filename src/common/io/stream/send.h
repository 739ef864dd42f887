/* A stream's output queue: sends with tickets, copies and the half-close, in starting order.
 *
 * A send's step may send only a part. One that is made and reported under the home's lock may also
 * send what brt_send_gather gives. It is never empty, unless the stream is BRT_HANDLE_BUFFERED: the
 * step then waits until it is not. */
#ifndef BRT_IO_STREAM_SEND_H
#define BRT_IO_STREAM_SEND_H

#include "io/cursor.h"
#include "io/stream/stream.h"

typedef struct brt_send_args {
    brt_cursor from;
    uint64_t left;
} brt_send_args;

BRT_ARGS(brt_send_args, brt_send_args_of);

extern const brt_system_op brt_system_send, brt_system_half_close;

/* Larger sends are not held: a system call costs little beside their copying. */
#define BRT_SMALL_SEND ((size_t)16 * 1024)

#define BRT_GATHER_MAX 128

/* A send's entries, for a provider whose arguments begin with the same. */
void brt_send_admitted(brt_op *op);
brt_next brt_send_start(brt_op *op);
brt_next brt_send_advance(brt_op *op, brt_result result);
void brt_send_clean_up(brt_op *op);

#define BRT_OUTPUT_TRAITS (BRT_MAY_INLINE | BRT_DRAINS | BRT_NEEDS_OUTPUT | BRT_LEAVES_HOLE)
#define BRT_SEND_STEPS                                                                             \
    .handles = BRT_ON_STREAMS, .queue = BRT_OUTBOUND, BRT_STREAM_STEPS(brt_system_send),           \
    .advance = brt_send_advance

/* The send of any kind that is next in the queue, unless it has been asked to stop; else null. */
static inline brt_op *brt_send_behind(const brt_op *op)
{
    if (brt_op_state_of(op) != BRT_PENDING) {
        return NULL; /* it is not in the queue yet */
    }
    brt_link *link = brt_list_next(&brt_op_handle(op)->queues[BRT_OUTBOUND], &op->link);
    brt_op *next = link ? BRT_OP_OF(link) : NULL;
    return next && !next->status && brt_op_provider(next)->system == &brt_system_send ? next : NULL;
}

/* Lists the buffers of a send and of those behind it, and gives their number. A send that would
 * take the total above `size_max` is left out, unless it is the first. */
size_t brt_send_gather(const brt_op *op, berth_buffer buffers[BRT_GATHER_MAX], size_t size_max);

bool brt_can_half_close(const berth_handle *handle);

/* berth_send_copy for a layer, on the stream beneath, with no limit. */
berth_status brt_send_last_words(berth_handle *stream, berth_buffer words);

#endif

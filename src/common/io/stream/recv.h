/* Receiving from a stream. A step gives at least one byte, or BERTH_END_OF_STREAM. A pooled one
 * that succeeds has taken a buffer, and sets `buffer`; if it finds data but no buffer, it gives
 * BRT_NO_BUFFERS. */
#ifndef BRT_IO_STREAM_RECV_H
#define BRT_IO_STREAM_RECV_H

#include "io/cursor.h"
#include "io/stream/buffer_pool.h"
#include "io/stream/stream.h"

typedef struct brt_recv_args {
    brt_cursor into;
} brt_recv_args;

typedef struct brt_recv_pooled_args {
    berth_buffer_pool *pool;
    void *buffer;
} brt_recv_pooled_args;

BRT_ARGS(brt_recv_args, brt_recv_args_of);
BRT_ARGS(brt_recv_pooled_args, brt_recv_pooled_args_of);

extern const brt_system_op brt_system_recv, brt_system_recv_pooled;

/* A pooled receive's entries, for a provider whose arguments begin with the same. */
brt_next brt_recv_pooled_start(brt_op *op);
brt_next brt_recv_pooled_advance(brt_op *op, brt_result result);
bool brt_recv_pooled_withdraw(brt_op *op);
void brt_recv_pooled_describe(const brt_op *op, berth_completion *completion);

/* berth_recv_pooled into the port's own pool, which never waits for a buffer. */
berth_status brt_recv_piece(berth_handle *stream, berth_ticket *ticket);

#endif

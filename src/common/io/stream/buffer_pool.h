/* Buffer pools. Operations that find no buffer wait in the pool, and are served in order: while any
 * waits, no other takes one. */
#ifndef BRT_IO_STREAM_BUFFER_POOL_H
#define BRT_IO_STREAM_BUFFER_POOL_H

#include "objects/op.h"

/* Makes the port's `own_pool`, which is none of the program's BERTH_BUFFER_POOLS_MAX. Its buffers
 * are blocks of BRT_PIECE bytes, so it runs out only when memory does, and nobody waits for it. */
berth_status brt_own_pool_open(berth_port *port);

/* Gives back a buffer of that pool's, or null. */
void brt_piece_release(void *buffer);

berth_port *brt_buffer_pool_port(const berth_buffer_pool *pool);
size_t brt_buffer_size(const berth_buffer_pool *pool);

/* Gives null when none is free, or others wait for one. berth_buffer_release gives it back. */
void *brt_buffer_take(berth_buffer_pool *pool);

/* The end of an `advance`: parks the operation, which absorbs BRT_AGAIN when its turn comes. */
brt_next brt_buffer_await(berth_buffer_pool *pool, brt_op *op);
void brt_buffer_give_up(berth_buffer_pool *pool, brt_op *op);

#endif

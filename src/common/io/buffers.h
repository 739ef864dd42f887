/* The memory that streams borrow. */
#ifndef BRT_IO_BUFFERS_H
#define BRT_IO_BUFFERS_H

#include "io/cursor.h"
#include "objects/op.h"
#include "objects/port.h"

/* ---- Blocks ----
 * The memory that a port's streams borrow while they have bytes in hand, so that an idle one holds
 * none. Any thread, under any handle's lock. With a null port they come from the heap, for a reader
 * or writer, which may outlast its port. */

/* The most that berth receives or reads at once for itself. */
#define BRT_PIECE ((size_t)64 * 1024)

typedef struct brt_block {
    union {
        struct brt_spares *spares; /* that it goes back to, or null */
        struct brt_block *next_spare;
    };
    size_t capacity;
    size_t start, size; /* what is in it lies between these */
    char bytes[];
} brt_block;

/* The block whose `bytes` begin at that address. */
static inline brt_block *brt_block_of(void *bytes)
{
    return (brt_block *)(void *)((char *)bytes - offsetof(brt_block, bytes));
}

/* Gives an empty block with room for `size` bytes, or null. */
brt_block *brt_block_take(berth_port *port, size_t size);

/* Sets `*block`, which may be null, to null. */
void brt_block_release(brt_block **block);

/* Makes room for `more` bytes in `*block`, which may be null and may move. */
bool brt_block_reserve(berth_port *port, brt_block **block, size_t more);
bool brt_block_append(berth_port *port, brt_block **block, const void *data, size_t size);

/* Gives back `*block` if it is empty, and replaces it with a smaller one if it is mostly so. */
void brt_block_trim(berth_port *port, brt_block **block);

/* What is in a block, which may be null. */
static inline berth_buffer brt_block_contents(brt_block *block)
{
    return block ? (berth_buffer){block->bytes + block->start, block->size - block->start}
                 : (berth_buffer){0};
}

/* Adds to a block that has room. */
static inline void brt_block_add(brt_block *block, const berth_buffer *parts, size_t count)
{
    block->size += brt_join(block->bytes + block->size, parts, count);
}

/* ---- Buffer pools ----
 * Buffer pools. Operations that find no buffer wait in the pool, and are served in order: while any
 * waits, no other takes one. */

/* Makes the port's `spares`, and its `own_pool`, which is none of the program's
 * BERTH_BUFFER_POOLS_MAX. Its buffers are blocks of BRT_PIECE bytes, so it runs out only when
 * memory does, and nobody waits for it. */
berth_status brt_own_pool_open(berth_port *port);

/* Gives back a block by its `bytes`, such as a buffer of that pool's; or null. */
void brt_piece_release(void *buffer);

berth_port *brt_buffer_pool_port(const berth_buffer_pool *pool);
size_t brt_buffer_size(const berth_buffer_pool *pool);

/* Gives null when none is free, or others wait for one. berth_buffer_release gives it back. */
void *brt_buffer_take(berth_buffer_pool *pool);

/* The end of an `advance`: parks the operation, which absorbs BRT_AGAIN when its turn comes. */
brt_next brt_buffer_await(berth_buffer_pool *pool, brt_op *op);
void brt_buffer_give_up(berth_buffer_pool *pool, brt_op *op);

#endif

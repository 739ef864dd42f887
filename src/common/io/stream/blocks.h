/* The memory that a port's streams borrow while they have bytes in hand, so that an idle one holds
 * none. Any thread, under any handle's lock. */
#ifndef BRT_IO_STREAM_BLOCKS_H
#define BRT_IO_STREAM_BLOCKS_H

#include "objects/port.h"

/* The most that berth receives or reads at once for itself. */
#define BRT_PIECE ((size_t)64 * 1024)

typedef struct brt_block {
    union {
        struct brt_blocks *blocks; /* that it goes back to */
        struct brt_block *next_spare;
    };
    size_t capacity, size;
    char bytes[];
} brt_block;

/* Gives an empty block with room for `size` bytes, or null. */
brt_block *brt_block_take(berth_port *port, size_t size);

/* Sets `*block`, which may be null, to null. */
void brt_block_release(brt_block **block);

/* Makes room for `more` bytes in `*block`, which may be null and may move. */
bool brt_block_reserve(berth_port *port, brt_block **block, size_t more);
bool brt_block_append(berth_port *port, brt_block **block, const void *data, size_t size);

#endif

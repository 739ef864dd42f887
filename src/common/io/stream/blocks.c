#include "io/stream/blocks.h"

#include <stdlib.h>
#include <string.h>

/* The larger ones have room for a layer's overhead, or for aligning a piece. A port keeps at most
 * 25 MiB of spare blocks, and what a burst took beyond that goes back to the system. */
#define SLACK BERTH_FILE_ALIGNMENT
static const struct {
    size_t capacity;
    uint32_t spares_max;
} classes[] = {{256, 4096},
               {1024, 512},
               {2048, 1024},
               {BRT_PIECE / 4 + SLACK, 64},
               {BRT_PIECE + SLACK, 256},
               {2 * BRT_PIECE + SLACK, 16}};

#define CLASSES (sizeof classes / sizeof *classes)

/* A port's part. */
typedef struct brt_blocks {
    brt_part part;
    brt_lock lock;
    brt_block *spares[CLASSES];
    uint32_t spare_count[CLASSES];
} brt_blocks;

static void close_part(brt_part *part)
{
    brt_blocks *blocks = BERTH_CONTAINER_OF(part, brt_blocks, part);
    for (size_t i = 0; i < CLASSES; i++) {
        for (brt_block *block = blocks->spares[i], *next; block; block = next) {
            next = block->next_spare;
            free(block);
        }
    }
}

static const brt_part_type part_type = {sizeof(brt_blocks), close_part};

/* Gives CLASSES for a size beyond them all. */
static size_t class_of(size_t size)
{
    size_t i = 0;
    while (i < CLASSES && classes[i].capacity < size) {
        i++;
    }
    return i;
}

brt_block *brt_block_take(berth_port *port, size_t size)
{
    brt_blocks *blocks = size < SIZE_MAX / 2 ? brt_part_need(port, &part_type) : NULL;
    if (!blocks) {
        return NULL;
    }
    size_t i = class_of(size);
    brt_block *block = NULL;
    if (i < CLASSES) {
        size = classes[i].capacity;
        brt_lock_take(&blocks->lock);
        block = blocks->spares[i];
        if (block) {
            blocks->spares[i] = block->next_spare;
            blocks->spare_count[i]--;
        }
        brt_lock_drop(&blocks->lock);
    }
    block = block ? block : malloc(sizeof *block + size);
    if (block) {
        block->blocks = blocks;
        block->capacity = size;
        block->size = 0;
    }
    return block;
}

void brt_block_release(brt_block **block)
{
    brt_block *old = *block;
    if (!old) {
        return;
    }
    *block = NULL;
    brt_blocks *blocks = old->blocks;
    size_t i = class_of(old->capacity);
    brt_lock_take(&blocks->lock);
    bool kept = i < CLASSES && blocks->spare_count[i] < classes[i].spares_max;
    if (kept) {
        old->next_spare = blocks->spares[i];
        blocks->spares[i] = old;
        blocks->spare_count[i]++;
    }
    brt_lock_drop(&blocks->lock);
    if (!kept) {
        free(old);
    }
}

/* It grows by half at least, which keeps the time linear. */
bool brt_block_reserve(berth_port *port, brt_block **block, size_t more)
{
    size_t size = *block ? (*block)->size : 0;
    if (*block && more <= (*block)->capacity - size) {
        return true;
    }
    size_t growth = more > size / 2 ? more : size / 2;
    brt_block *larger = more < SIZE_MAX / 4 ? brt_block_take(port, size + growth) : NULL;
    if (!larger) {
        return false;
    }
    if (*block) {
        memcpy(larger->bytes, (*block)->bytes, size);
        larger->size = size;
        brt_block_release(block);
    }
    *block = larger;
    return true;
}

bool brt_block_append(berth_port *port, brt_block **block, const void *data, size_t size)
{
    if (!size) {
        return true;
    }
    if (!brt_block_reserve(port, block, size)) {
        return false;
    }
    memcpy((*block)->bytes + (*block)->size, data, size);
    (*block)->size += size;
    return true;
}

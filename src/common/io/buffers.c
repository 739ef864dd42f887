/* The memory that streams borrow. */
#include "io/buffers.h"

#include "core/core.h"
#include "core/inner.h"
#include "io/system.h"

#include <stdlib.h>
#include <string.h>

/* ---- Blocks ---- */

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

static void blocks_close_part(brt_part *part)
{
    brt_blocks *blocks = BERTH_CONTAINER_OF(part, brt_blocks, part);
    for (size_t i = 0; i < CLASSES; i++) {
        for (brt_block *block = blocks->spares[i], *next; block; block = next) {
            next = block->next_spare;
            free(block);
        }
    }
}

static const brt_part_type blocks_part_type = {sizeof(brt_blocks), blocks_close_part};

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
    brt_blocks *blocks = size < SIZE_MAX / 2 ? brt_part_need(port, &blocks_part_type) : NULL;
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

/* ---- Buffer pools ----
 * A buffer can come back under any lock, so waiting operations are started again by way of the
 * port's queue. The wait queue's lock guards a pool. */

#define CACHE_LINE ((size_t)64)

struct berth_buffer_pool {
    brt_wait_queue waiting;
    berth_port *port;
    uint32_t count, free_count;
    size_t size, stride;
    char *memory;   /* null in the port's own pool */
    uint16_t *free; /* a stack, so that the warmest is used first */
    bool *held;
    _Atomic size_t held_count;
    bool restarting;       /* always, while a receive waits and a buffer is free */
    const brt_local *turn; /* the thread that is starting the oldest receive again, or null */
    brt_parent parent;
    berth_ticket restart;
};

static void set_held(berth_buffer_pool *pool, size_t number, bool held)
{
    pool->held[number] = held;
    brt_store_relaxed(&pool->held_count,
                      brt_load_relaxed(&pool->held_count) + (held ? 1 : (size_t)-1));
}

size_t berth_buffer_pool_available(const berth_buffer_pool *pool)
{
    return pool ? pool->count - brt_load_relaxed(&pool->held_count) : 0;
}

static void restart_waiting(brt_parent *parent, const berth_completion *done)
{
    (void)done;
    berth_buffer_pool *pool = BERTH_CONTAINER_OF(parent, berth_buffer_pool, parent);
    brt_lock_take(&pool->waiting.lock);
    for (brt_op *op; pool->free_count && (op = brt_wait_queue_shift(&pool->waiting));) {
        brt_home *home = brt_load_relaxed(&op->home);
        pool->turn = brt_here();
        brt_lock_drop(&pool->waiting.lock);
        if (brt_op_absorb(op, brt_outcome(BRT_AGAIN, 0))) {
            brt_op_conclude(op);
        }
        brt_lock_drop(&home->lock);
        brt_lock_take(&pool->waiting.lock);
        pool->turn = NULL;
    }
    pool->restarting = false;
    brt_lock_drop(&pool->waiting.lock);
}

static void free_pool(berth_buffer_pool *pool)
{
    if (pool) {
        free(pool->memory);
        free(pool);
    }
}

static berth_buffer_pool *make_pool(berth_port *port, size_t size, size_t count)
{
    /* The spare line keeps the next allocation's writes off this pool's. */
    berth_buffer_pool *pool =
        calloc(1, sizeof *pool + count * (sizeof *pool->free + sizeof *pool->held) + CACHE_LINE);
    if (!pool) {
        return NULL;
    }
    pool->port = port;
    pool->parent.resume = restart_waiting;
    pool->size = size;
    /* An odd number of lines, or the first lines of all the buffers would share a few cache sets.
     */
    pool->stride = ((size + CACHE_LINE - 1) / CACHE_LINE | 1) * CACHE_LINE;
    pool->count = pool->free_count = (uint32_t)count;
    pool->memory = calloc(count, pool->stride);
    pool->free = (uint16_t *)(void *)(pool + 1);
    pool->held = (bool *)(pool->free + count);
    if (!pool->memory) {
        free_pool(pool);
        return NULL;
    }
    for (size_t i = 0; i < count; i++) {
        pool->free[i] = (uint16_t)(count - 1 - i);
    }
    return pool;
}

/* A port's part. */
typedef struct pools {
    brt_part part;
    berth_buffer_pool own;
    _Atomic(berth_buffer_pool *) all[BERTH_BUFFER_POOLS_MAX];
} pools;

static void buffer_pool_close_part(brt_part *part)
{
    for (size_t i = 0; i < BERTH_BUFFER_POOLS_MAX; i++) {
        free_pool(atomic_load(&((pools *)(void *)part)->all[i]));
    }
}

static const brt_part_type buffer_pool_part_type = {sizeof(pools), buffer_pool_close_part};

berth_status brt_own_pool_open(berth_port *port)
{
    pools *owner = brt_part_need(port, &buffer_pool_part_type);
    if (!owner) {
        return BERTH_NO_MEMORY;
    }
    owner->own.port = port;
    owner->own.size = BRT_PIECE;
    port->own_pool = &owner->own;
    return BERTH_OK;
}

void brt_piece_release(void *buffer)
{
    if (buffer) {
        brt_block_release(&(brt_block *){(void *)((char *)buffer - offsetof(brt_block, bytes))});
    }
}

berth_status berth_buffer_pool_create(berth_port *port, size_t size, size_t count,
                                      berth_buffer_pool **pool)
{
    if (pool) {
        *pool = NULL;
    }
    if (!port || !pool || !size || size > BERTH_BUFFER_SIZE_MAX || !count ||
        count > BERTH_BUFFER_COUNT_MAX) {
        return BERTH_INVALID_ARGUMENT;
    }
    if (brt_port_inherited(port)) {
        return BERTH_FORKED;
    }
    pools *owner = brt_part_find(port, &buffer_pool_part_type);
    berth_buffer_pool *made = make_pool(port, size, count);
    if (!made) {
        return BERTH_NO_MEMORY;
    }
    for (size_t i = 0; i < BERTH_BUFFER_POOLS_MAX; i++) {
        berth_buffer_pool *none = NULL;
        if (atomic_compare_exchange_strong(&owner->all[i], &none, made)) {
            *pool = made;
            return BERTH_OK;
        }
    }
    free_pool(made);
    return BERTH_NO_RESOURCES;
}

/* Gives false if the buffer is not one that is held. */
static bool put_back(berth_buffer_pool *pool, void *buffer)
{
    uintptr_t offset = (uintptr_t)buffer - (uintptr_t)pool->memory;
    size_t number = offset / pool->stride;
    if (number >= pool->count || offset % pool->stride || !pool->held[number]) {
        return false;
    }
    set_held(pool, number, false);
    pool->free[pool->free_count++] = (uint16_t)number;
    return true;
}

berth_status berth_buffer_release(berth_buffer_pool *pool, void *buffer)
{
    if (!pool || !buffer) {
        return brt_unless(!buffer);
    }
    if (brt_port_inherited(pool->port)) {
        return BERTH_FORKED;
    }
    if (!pool->memory) {
        brt_piece_release(buffer);
        return BERTH_OK;
    }
    brt_lock_take(&pool->waiting.lock);
    bool held = put_back(pool, buffer);
    if (held && pool->waiting.ops.first && !pool->restarting) {
        pool->restarting = true;
        berth_resume(pool->port, brt_inner(&pool->restart, &pool->parent), NULL, 0);
    }
    brt_lock_drop(&pool->waiting.lock);
    return brt_unless(held);
}

static bool may_take(const berth_buffer_pool *pool)
{
    return pool->free_count && (pool->turn ? pool->turn == brt_here() : !pool->waiting.ops.first);
}

brt_next brt_buffer_await(berth_buffer_pool *pool, brt_op *op)
{
    if (!pool->memory) {
        return brt_op_end(op, BERTH_NO_MEMORY, 0);
    }
    brt_lock_take(&pool->waiting.lock);
    bool parks = !may_take(pool);
    if (parks) {
        brt_wait_queue_add(&pool->waiting, op);
    }
    brt_lock_drop(&pool->waiting.lock);
    return parks ? BRT_UNDER_WAY : BRT_GO_ON;
}

void brt_buffer_give_up(berth_buffer_pool *pool, brt_op *op)
{
    brt_wait_queue_remove(&pool->waiting, op);
}

berth_port *brt_buffer_pool_port(const berth_buffer_pool *pool)
{
    return pool->port;
}

size_t brt_buffer_size(const berth_buffer_pool *pool)
{
    return pool->size;
}

static void *pop_numbered(berth_buffer_pool *pool)
{
    uint16_t number = pool->free[--pool->free_count];
    set_held(pool, number, true);
    return pool->memory + number * pool->stride;
}

void *brt_buffer_take(berth_buffer_pool *pool)
{
    if (!pool->memory) {
        brt_block *block = brt_block_take(pool->port, BRT_PIECE);
        return block ? block->bytes : NULL;
    }
    void *buffer = NULL;
    brt_lock_take(&pool->waiting.lock);
    if (may_take(pool)) {
        pool->turn = NULL;
        buffer = pop_numbered(pool);
    }
    brt_lock_drop(&pool->waiting.lock);
    return buffer;
}

/* The memory that streams borrow. */
#include "io/buffers.h"

#include "core/core.h"
#include "core/inner.h"
#include "io/system.h"

#include <stdlib.h>
#include <string.h>

/* ---- Blocks ---- */

/* Blocks of one size that a port keeps: small ones so that a warm port allocates nothing, and large
 * ones since malloc would give them back to the system and fault them in again. */
typedef struct brt_spares {
    size_t capacity;
    uint32_t room; /* for how many more */
    brt_lock lock;
    brt_block *top;
} brt_spares;

#define SIZE_MIN ((size_t)256)

/* The slack is for a layer's overhead, or for aligning a piece. What a burst took beyond these
 * 25 MiB is freed. */
#define SLACK BERTH_FILE_ALIGNMENT
static const brt_spares no_spares[] = {{SIZE_MIN, .room = 4096},
                                       {1024, .room = 512},
                                       {2048, .room = 1024},
                                       {BRT_PIECE / 4 + SLACK, .room = 64},
                                       {BRT_PIECE + SLACK, .room = 256},
                                       {2 * BRT_PIECE + SLACK, .room = 16}};

#define SIZES (sizeof no_spares / sizeof *no_spares)

static brt_spares *spares_for(const berth_port *port, size_t size)
{
    for (size_t i = 0; port && i < SIZES; i++) {
        if (size <= no_spares[i].capacity) {
            return &port->spares[i];
        }
    }
    return NULL;
}

brt_block *brt_block_take(berth_port *port, size_t size)
{
    brt_spares *spares = spares_for(port, size);
    brt_block *block = NULL;
    size = spares ? spares->capacity : size > SIZE_MIN ? size : SIZE_MIN;
    if (spares) {
        brt_lock_take(&spares->lock);
        block = spares->top;
        spares->top = block ? block->next_spare : NULL;
        spares->room += block != NULL;
        brt_lock_drop(&spares->lock);
    }
    block = block || size >= SIZE_MAX / 2 ? block : malloc(sizeof *block + size);
    if (block) {
        *block = (brt_block){.spares = spares, .capacity = size};
    }
    return block;
}

void brt_block_release(brt_block **block)
{
    brt_block *old = *block;
    brt_spares *spares = old ? old->spares : NULL;
    *block = NULL;
    if (spares) {
        brt_lock_take(&spares->lock);
        if (spares->room) {
            spares->room--;
            old->next_spare = spares->top;
            spares->top = old;
            old = NULL;
        }
        brt_lock_drop(&spares->lock);
    }
    free(old);
}

/* It grows by half at least, which keeps the time linear. */
bool brt_block_reserve(berth_port *port, brt_block **block, size_t more)
{
    if (*block && more <= (*block)->capacity - (*block)->size) {
        return true;
    }
    berth_buffer old = brt_block_contents(*block);
    size_t growth = more > old.size / 2 ? more : old.size / 2;
    brt_block *larger = more < SIZE_MAX / 4 ? brt_block_take(port, old.size + growth) : NULL;
    if (larger) {
        brt_block_add(larger, &old, 1);
        brt_block_release(block);
        *block = larger;
    }
    return larger;
}

bool brt_block_append(berth_port *port, brt_block **block, const void *data, size_t size)
{
    bool fits = size && brt_block_reserve(port, block, size);
    if (fits) {
        brt_block_add(*block, &(berth_buffer){(void *)data, size}, 1);
    }
    return fits || !size;
}

void brt_block_trim(berth_port *port, brt_block **block)
{
    berth_buffer left = brt_block_contents(*block);
    brt_block *smaller = NULL;
    if ((!left.size || ((*block)->capacity > 512 && (*block)->capacity / 8 > left.size)) &&
        brt_block_append(port, &smaller, left.data, left.size)) {
        brt_block_release(block);
        *block = smaller;
    }
}

/* ---- Buffer pools ----
 * A buffer can come back under any lock, so waiting operations are started again by way of the
 * port's queue.
 *
 * Free buffers lie on shelves, one for each worker, and go back to the shelf of the thread that
 * took them. A worker uses only its own, until that is empty or the pool is in demand. Then it
 * takes the wait queue's lock, which guards the rest of the pool and comes before a shelf's, and
 * puts the pool in demand meanwhile, so that nobody else takes a buffer from any shelf. */

/* Each of these two is large enough that neighbours' fields are never on one line. */

typedef struct buffer_tag {
    ptrdiff_t skip; /* the next free one is this many after its neighbour, so zeros are a stack */
    _Atomic(struct shelf *) owed_to; /* while the program holds the buffer, else null */
    char gap[BRT_CACHE_LINE];
} buffer_tag;

typedef struct shelf {
    char gap[BRT_CACHE_LINE];
    brt_lock lock;
    _Atomic uint32_t count;
    buffer_tag *top; /* of a stack, so that the buffer most likely to be cached is used first */
    /* What the other shelves had, when a handler of this one's last asked. */
    _Atomic uint32_t elsewhere;
    _Atomic berth_time asked_at;
    _Atomic uint64_t asked_in_turn;
} shelf;

struct berth_buffer_pool {
    berth_port *port;
    uint32_t count, shelf_count;
    size_t size, stride;
    char *memory; /* null in the port's own pool */
    shelf *shelves;
    buffer_tag *tags;
    atomic_bool in_demand; /* a receive waits, is about to, or has its turn */

    brt_wait_queue waiting;
    bool restarting;       /* always, while a receive waits and a buffer is free */
    const brt_local *turn; /* the thread that is starting the oldest receive again, or null */
    brt_parent parent;
    berth_ticket restart;
};

/* Whether a worker may leave the other shelves unread, since its last count of them is recent and
 * far from low. A handler that asks twice may be waiting for a change. */
static bool remembers(const berth_buffer_pool *pool, const shelf *own, const brt_worker *worker)
{
    return brt_load_relaxed(&own->elsewhere) > pool->count / 2 &&
           brt_load_relaxed(&own->asked_in_turn) != brt_load_relaxed(&worker->turn) &&
           worker->pulse.checked_at - brt_load_relaxed(&own->asked_at) < BRT_BEAT;
}

/* Programs ask for each message. A buffer that changes shelves meanwhile may be counted twice. */
size_t berth_buffer_pool_available(const berth_buffer_pool *pool)
{
    if (!pool || !pool->shelf_count) {
        return 0;
    }
    const brt_worker *worker = pool->shelf_count > 1 ? brt_serving(pool->port) : NULL;
    shelf *own = &pool->shelves[brt_own_shard(pool->port, pool->shelf_count)];
    uint32_t count = 0;
    if (worker && remembers(pool, own, worker)) {
        count = brt_load_relaxed(&own->elsewhere);
    } else {
        for (const shelf *each = pool->shelves; each < pool->shelves + pool->shelf_count; each++) {
            count += each == own ? 0 : brt_load_relaxed(&each->count);
        }
        if (worker) {
            brt_store_relaxed(&own->elsewhere, count);
            brt_store_relaxed(&own->asked_at, worker->pulse.checked_at);
        }
    }
    if (worker) {
        brt_store_relaxed(&own->asked_in_turn, brt_load_relaxed(&worker->turn));
    }
    count += brt_load_relaxed(&own->count);
    return count < pool->count ? count : pool->count;
}

/* With the shelf locked. */
static void shelve(shelf *to, buffer_tag *tag)
{
    brt_store_relaxed(&tag->owed_to, NULL);
    tag->skip = to->top - tag - 1;
    to->top = tag;
    brt_store_relaxed(&to->count, brt_load_relaxed(&to->count) + 1);
}

/* With the pool locked and in demand: a shelf that has a buffer, or null. One that comes back to a
 * shelf after this has looked there finds the demand. */
static shelf *find_stock(const berth_buffer_pool *pool)
{
    for (shelf *each = pool->shelves; each < pool->shelves + pool->shelf_count; each++) {
        brt_lock_take(&each->lock);
        bool stocked = brt_load_relaxed(&each->count);
        brt_lock_drop(&each->lock);
        if (stocked) {
            return each;
        }
    }
    return NULL;
}

static void lock_pool(berth_buffer_pool *pool)
{
    brt_lock_take(&pool->waiting.lock);
    brt_store_relaxed(&pool->in_demand, true);
}

static void unlock_pool(berth_buffer_pool *pool)
{
    brt_store_relaxed(&pool->in_demand, pool->waiting.ops.first || pool->turn);
    brt_lock_drop(&pool->waiting.lock);
}

static void restart_waiting(brt_parent *parent, const berth_completion *done)
{
    (void)done;
    berth_buffer_pool *pool = BERTH_CONTAINER_OF(parent, berth_buffer_pool, parent);
    lock_pool(pool);
    for (brt_op *op; find_stock(pool) && (op = brt_wait_queue_shift(&pool->waiting));) {
        brt_home *home = brt_load_relaxed(&op->home);
        pool->turn = brt_here();
        brt_lock_drop(&pool->waiting.lock);
        if (brt_op_absorb(op, brt_outcome(BRT_AGAIN, 0))) {
            brt_op_conclude(op);
        }
        brt_lock_drop(&home->lock);
        lock_pool(pool);
        pool->turn = NULL;
    }
    pool->restarting = false;
    unlock_pool(pool);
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
    /* The spare shelf keeps the last one's writes off the first tag's. */
    uint32_t shelves = brt_shard_count(port);
    berth_buffer_pool *pool =
        calloc(1, sizeof *pool + (shelves + 1) * sizeof(shelf) + count * sizeof(buffer_tag));
    if (!pool) {
        return NULL;
    }
    pool->port = port;
    pool->parent.resume = restart_waiting;
    pool->size = size;
    /* An odd number of lines, or the first lines of all the buffers would share a few cache sets.
     */
    pool->stride = ((size + BRT_CACHE_LINE - 1) / BRT_CACHE_LINE | 1) * BRT_CACHE_LINE;
    pool->count = (uint32_t)count;
    pool->shelf_count = shelves;
    pool->memory = calloc(count, pool->stride);
    pool->shelves = (shelf *)(void *)(pool + 1);
    pool->tags = (buffer_tag *)(void *)(pool->shelves + shelves + 1);
    if (!pool->memory) {
        free_pool(pool);
        return NULL;
    }
    for (uint32_t i = 0; i < shelves; i++) {
        pool->shelves[i].top = pool->tags;
    }
    brt_store_relaxed(&pool->shelves->count, pool->count);
    return pool;
}

/* A port's part. */
typedef struct pools {
    brt_part part;
    berth_buffer_pool own;
    brt_spares spares[SIZES];
    _Atomic(berth_buffer_pool *) all[BERTH_BUFFER_POOLS_MAX];
} pools;

static void close_part(brt_part *part)
{
    pools *owner = BERTH_CONTAINER_OF(part, pools, part);
    for (size_t i = 0; i < BERTH_BUFFER_POOLS_MAX; i++) {
        free_pool(atomic_load(&owner->all[i]));
    }
    for (size_t i = 0; i < SIZES; i++) {
        for (brt_block *block = owner->spares[i].top, *next; block; block = next) {
            next = block->next_spare;
            free(block);
        }
    }
}

static const brt_part_type part_type = {sizeof(pools), close_part};

berth_status brt_own_pool_open(berth_port *port)
{
    pools *owner = brt_part_need(port, &part_type);
    if (!owner) {
        return BERTH_NO_MEMORY;
    }
    owner->own.port = port;
    owner->own.size = BRT_PIECE;
    port->own_pool = &owner->own;
    port->spares = memcpy(owner->spares, no_spares, sizeof no_spares);
    return BERTH_OK;
}

void brt_piece_release(void *buffer)
{
    if (buffer) {
        brt_block_release(&(brt_block *){brt_block_of(buffer)});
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
    pools *owner = brt_part_find(port, &part_type);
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
    buffer_tag *tag = number < pool->count && !(offset % pool->stride) ? &pool->tags[number] : NULL;
    shelf *to = tag ? brt_load_relaxed(&tag->owed_to) : NULL;
    if (!to) {
        return false;
    }
    brt_lock_take(&to->lock);
    bool held = brt_load_relaxed(&tag->owed_to) == to;
    if (held) {
        shelve(to, tag);
    }
    brt_lock_drop(&to->lock);
    return held;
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
    bool held = put_back(pool, buffer);
    if (held && brt_load_relaxed(&pool->in_demand)) {
        lock_pool(pool);
        if (pool->waiting.ops.first && !pool->restarting) {
            pool->restarting = true;
            berth_resume(pool->port, brt_inner(&pool->restart, &pool->parent), NULL, 0);
        }
        unlock_pool(pool);
    }
    return brt_unless(held);
}

/* With the pool locked: where the calling thread may take a buffer, or null. */
static shelf *may_take(const berth_buffer_pool *pool)
{
    bool is_next = pool->turn ? pool->turn == brt_here() : !pool->waiting.ops.first;
    return is_next ? find_stock(pool) : NULL;
}

brt_next brt_buffer_await(berth_buffer_pool *pool, brt_op *op)
{
    if (!pool->memory) {
        return brt_op_end(op, BERTH_NO_MEMORY, 0);
    }
    lock_pool(pool);
    bool parks = !may_take(pool);
    if (parks) {
        brt_wait_queue_add(&pool->waiting, op);
    }
    unlock_pool(pool);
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

/* Gives null if `from` is empty, or if the pool is in demand and the caller has not locked it. */
static void *take_from(berth_buffer_pool *pool, shelf *from, shelf *own, bool pool_locked)
{
    brt_lock_take(&from->lock);
    uint32_t count = brt_load_relaxed(&from->count);
    buffer_tag *tag =
        count && (pool_locked || !brt_load_relaxed(&pool->in_demand)) ? from->top : NULL;
    if (tag) {
        from->top += tag->skip + 1;
        brt_store_relaxed(&from->count, count - 1);
        brt_store_relaxed(&tag->owed_to, own);
    }
    brt_lock_drop(&from->lock);
    return tag ? pool->memory + (size_t)(tag - pool->tags) * pool->stride : NULL;
}

void *brt_buffer_take(berth_buffer_pool *pool)
{
    if (!pool->memory) {
        brt_block *block = brt_block_take(pool->port, BRT_PIECE);
        return block ? block->bytes : NULL;
    }
    shelf *own = &pool->shelves[brt_own_shard(pool->port, pool->shelf_count)];
    void *buffer = take_from(pool, own, own, false);
    if (buffer) {
        return buffer;
    }
    lock_pool(pool);
    shelf *stocked = may_take(pool);
    if (stocked) {
        pool->turn = NULL;
        buffer = take_from(pool, stocked, own, true);
    }
    unlock_pool(pool);
    return buffer;
}

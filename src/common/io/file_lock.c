/* Locks on ranges of a file. The systems differ on ranges of one handle that overlap, so berth
 * keeps each handle's ranges and lets none overlap. A handle has no room for them: they are in a
 * table of the port's, whose lock guards only its chains. The handle's own lock guards its record.
 */
#include "io/file.h"

#include <stdlib.h>
#include <string.h>

#define FIRST_PAUSE BERTH_MILLISECOND
#define LONGEST_PAUSE (32 * BERTH_MILLISECOND)

/* Many waiters pause for longer, so that all of them together take this share of a processor. */
#define RETRY_SHARE 32

/* An attempt costs a trip to a file thread. Time beyond the maximum was not spent computing. */
#define TRIP_COST (3 * BERTH_MICROSECOND)
#define ATTEMPT_COST_MAX (50 * BERTH_MICROSECOND)

#define CHAINS 251

typedef struct range {
    uint64_t offset, size;
    bool held; /* else an operation is taking or releasing it */
} range;

typedef struct brt_ranges {
    struct brt_ranges *next;
    const berth_handle *file;
    size_t count, capacity;
    range *ranges; /* by offset */
} record;

typedef struct lock_table {
    brt_part part;
    _Atomic uint64_t round_cost; /* of one attempt by every waiter */
    brt_lock lock;
    record *chains[CHAINS];
} lock_table;

static void close_table(brt_part *part)
{
    (void)part; /* each record was freed with its handle */
}

static const brt_part_type table_type = {sizeof(lock_table), close_table};

static lock_table *table_of(const berth_handle *file)
{
    return brt_part_find(file->home.port, &table_type);
}

/* With the table locked: where the handle's record is, or would go. */
static record **place_of(lock_table *table, const berth_handle *file)
{
    record **place = &table->chains[(uintptr_t)file / sizeof *file % CHAINS];
    while (*place && (*place)->file != file) {
        place = &(*place)->next;
    }
    return place;
}

/* Gives null if there is no memory. */
static record *record_of(const brt_op *op)
{
    const berth_handle *file = brt_op_handle(op);
    lock_table *table = brt_part_need(file->home.port, &table_type);
    if (!table) {
        return NULL;
    }
    brt_lock_take(&table->lock);
    record **place = place_of(table, file);
    if (!*place && (*place = calloc(1, sizeof **place))) {
        (*place)->file = file;
    }
    record *found = *place;
    brt_lock_drop(&table->lock);
    return found;
}

bool brt_locks_forget(const berth_handle *file, brt_range_unlock *unlock)
{
    lock_table *table = table_of(file);
    if (!table) {
        return false;
    }
    brt_lock_take(&table->lock);
    record **place = place_of(table, file);
    record *gone = *place;
    *place = gone ? gone->next : NULL;
    brt_lock_drop(&table->lock);
    bool held = gone && gone->count;
    for (size_t i = 0; held && unlock && i < gone->count; i++) {
        unlock(file, gone->ranges[i].offset, gone->ranges[i].size);
    }
    free(gone ? gone->ranges : NULL);
    free(gone);
    return held;
}

/* The index of the first range that ends after `offset`. */
static size_t search(const record *all, uint64_t offset)
{
    size_t low = 0;
    for (size_t high = all->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (all->ranges[middle].offset + all->ranges[middle].size <= offset) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

static bool make_room(record *all)
{
    if (all->count < all->capacity) {
        return true;
    }
    size_t capacity = 2 * all->capacity + 1;
    range *larger = malloc(capacity * sizeof *larger);
    if (!larger) {
        return false;
    }
    if (all->count) {
        memcpy(larger, all->ranges, all->count * sizeof *larger);
    }
    free(all->ranges);
    all->ranges = larger;
    all->capacity = capacity;
    return true;
}

static berth_status record_lock(record *all, const brt_range_args *args)
{
    if (!make_room(all)) {
        return BERTH_NO_MEMORY;
    }
    size_t at = search(all, args->offset);
    if (at < all->count && all->ranges[at].offset < args->offset + args->size) {
        return BERTH_WOULD_DEADLOCK;
    }
    memmove(all->ranges + at + 1, all->ranges + at, (all->count++ - at) * sizeof(range));
    all->ranges[at] = (range){args->offset, args->size, false};
    return BERTH_OK;
}

static berth_status record_unlock(record *all, const brt_range_args *args)
{
    size_t at = search(all, args->offset);
    if (at >= all->count || all->ranges[at].offset != args->offset ||
        all->ranges[at].size != args->size || !all->ranges[at].held) {
        return BERTH_INVALID_ARGUMENT;
    }
    all->ranges[at].held = false;
    return BERTH_OK;
}

static brt_next start_recorded(brt_op *op, berth_status (*enter)(record *, const brt_range_args *))
{
    brt_range_args *args = brt_range_args_of(op);
    if (!args->ranges) {
        record *all = record_of(op);
        berth_status status = all ? enter(all, args) : BERTH_NO_MEMORY;
        if (status) {
            return brt_op_end(op, status, 0);
        }
        args->ranges = all;
    }
    return brt_step_start(op);
}

/* Gives the port's new total. */
static uint64_t set_cost(const brt_op *op, uint64_t cost)
{
    brt_range_args *args = brt_range_args_of(op);
    uint64_t change = cost - args->cost;
    args->cost = (uint32_t)cost;
    return atomic_fetch_add(&table_of(brt_op_handle(op))->round_cost, change) + change;
}

static void settle(const brt_op *op, bool held)
{
    const brt_range_args *args = brt_range_args_of(op);
    record *all = args->ranges;
    if (!all) {
        return;
    }
    set_cost(op, 0);
    size_t at = search(all, args->offset);
    all->ranges[at].held = true;
    if (!held) {
        memmove(all->ranges + at, all->ranges + at + 1, (--all->count - at) * sizeof(range));
    }
}

/* Linux requires this access for the lock, so berth requires it on every system. */
static brt_next start_lock(brt_op *op)
{
    bool shared = brt_range_args_of(op)->flags & BERTH_LOCK_SHARED;
    return brt_op_handle(op)->is.file_flags & (shared ? BERTH_FILE_READ : BERTH_FILE_WRITE)
               ? start_recorded(op, record_lock)
               : brt_op_end(op, BERTH_ACCESS_DENIED, 0);
}

static brt_next advance_lock(brt_op *op, brt_result result)
{
    brt_range_args *args = brt_range_args_of(op);
    if (result.status != BERTH_IN_USE || (args->flags & BERTH_LOCK_NO_WAIT)) {
        return brt_step_advance(op, result);
    }
    berth_time took = args->took < ATTEMPT_COST_MAX ? args->took : ATTEMPT_COST_MAX;
    berth_time shared_pause = RETRY_SHARE * set_cost(op, TRIP_COST + took);
    berth_time pause = args->pause;
    args->pause = (uint32_t)(pause < LONGEST_PAUSE ? 2 * pause : pause);
    while (pause < shared_pause) {
        pause *= 2;
    }
    /* Pauses end at multiples of their length, so that the waiters wake together. */
    return brt_op_pause(op, pause - berth_now() % pause, BERTH_OK);
}

static void clean_up_lock(brt_op *op)
{
    settle(op, !op->status);
}

static brt_next start_unlock(brt_op *op)
{
    return start_recorded(op, record_unlock);
}

static void clean_up_unlock(brt_op *op)
{
    settle(op, op->status);
}

static const brt_provider lock_provider = {
    .name = "file_lock",
    .handles = BRT_ON(FILE),
    BRT_SYSTEM_STEPS(brt_system_lock),
    .start = start_lock,
    .advance = advance_lock,
    .clean_up = clean_up_lock,
};

static const brt_provider unlock_provider = {
    .name = "file_unlock",
    .handles = BRT_ON(FILE),
    BRT_SYSTEM_STEPS(brt_system_unlock),
    .start = start_unlock,
    .advance = brt_step_advance,
    .clean_up = clean_up_unlock,
};

static berth_status start(berth_handle *file, berth_ticket *ticket, const brt_provider *provider,
                          brt_range_args args)
{
    berth_status status = brt_op_claim(ticket, provider);
    if (status) {
        return status;
    }
    uint64_t most = args.offset < INT64_MAX ? INT64_MAX - args.offset : 0;
    args.size = args.size == BERTH_LOCK_TO_END ? most : args.size;
    *brt_range_args_of(brt_op_of(ticket)) = args;
    bool valid =
        args.size && args.size <= most && args.flags <= (BERTH_LOCK_SHARED | BERTH_LOCK_NO_WAIT);
    return brt_start_on_handle(file, brt_op_of(ticket), brt_unless(valid));
}

berth_status berth_file_lock(berth_handle *file, berth_ticket *ticket, uint64_t offset,
                             uint64_t size, uint32_t flags)
{
    brt_range_args wanted = {offset, size, .flags = flags, .pause = FIRST_PAUSE};
    return start(file, ticket, &lock_provider, wanted);
}

berth_status berth_file_unlock(berth_handle *file, berth_ticket *ticket, uint64_t offset,
                               uint64_t size)
{
    return start(file, ticket, &unlock_provider, (brt_range_args){.offset = offset, .size = size});
}

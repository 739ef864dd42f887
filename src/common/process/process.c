/* What all of a process's ports share. */
#include "process/process.h"

#include <stdlib.h>
#include <string.h>

/* ---- Forks ---- */

uint32_t brt_generation;

/* ---- Switches ---- */

static bool is_word(const char *text, size_t length, const char *word)
{
    return strlen(word) == length && !strncmp(text, word, length);
}

bool brt_features_read(const char *const *names, size_t count, unsigned *allowed)
{
    *allowed = ~0U;
    for (const char *list = getenv("BERTH_DISABLE"); list && *list; list += *list == ',') {
        size_t length = strcspn(list, ",");
        unsigned named = is_word(list, length, "all") ? ~0U : 0;
        for (size_t i = 0; i < count; i++) {
            named |= (unsigned)is_word(list, length, names[i]) << i;
        }
        if (!named) {
            return false;
        }
        *allowed &= ~named;
        list += length;
    }
    return true;
}

/* ---- Locks by address ---- */

#define LOCK_BITS 6

static struct {
    _Alignas(64) brt_lock lock;
} locks[1 << LOCK_BITS];

brt_lock *brt_lock_for(const void *address)
{
    uint64_t scattered = (uint64_t)(uintptr_t)address * UINT64_C(0x9e3779b97f4a7c15);
    return &locks[scattered >> (64 - LOCK_BITS)].lock;
}

void brt_address_locks_forked(void)
{
    memset(locks, 0, sizeof locks);
}

/* ---- Claimed native values ----
 * A radix tree with a byte for each native value. Nodes are added with no lock, and freed only when
 * no port is left. `lock` guards `ports`, and no other is taken under it. */

/* 32 bits in all: Linux's descriptors and Windows' handles have no more. */
#define NODE_SIZE (1U << 10)
#define LEAF_SIZE (1U << 12)

typedef _Atomic(void *) branch;

static struct {
    branch root[NODE_SIZE];
    brt_lock lock;
    size_t ports;
} claims;

static void *follow(branch *from, size_t size, bool grows)
{
    void *found = atomic_load(from);
    void *made = found || !grows ? NULL : calloc(1, size);
    if (made && atomic_compare_exchange_strong(from, &found, made)) {
        return made;
    }
    if (made) {
        free(made);
    }
    return found;
}

static bool in_range(berth_native native)
{
    return native >= 0 && (uint64_t)native >> 32 == 0;
}

static atomic_bool *find(berth_native native, bool grows)
{
    if (!in_range(native)) {
        return NULL;
    }
    uint32_t number = (uint32_t)native / LEAF_SIZE;
    branch *node = follow(&claims.root[number / NODE_SIZE], NODE_SIZE * sizeof *node, grows);
    atomic_bool *leaf =
        node ? follow(&node[number % NODE_SIZE], LEAF_SIZE * sizeof *leaf, grows) : NULL;
    return leaf ? &leaf[(uint32_t)native % LEAF_SIZE] : NULL;
}

/* Relaxed order is enough: the system orders the close of a number before its next open. */
berth_status brt_claim(berth_native native, bool adopted)
{
    atomic_bool *claimed = find(native, true);
    if (!claimed) {
        return in_range(native) ? BERTH_NO_MEMORY : BERTH_OK;
    }
    if (adopted) {
        return atomic_exchange(claimed, true) ? BERTH_IN_USE : BERTH_OK;
    }
    brt_store_relaxed(claimed, true);
    return BERTH_OK;
}

void brt_unclaim(berth_native native)
{
    atomic_bool *claimed = find(native, false);
    if (claimed) {
        brt_store_relaxed(claimed, false);
    }
}

bool brt_is_claimed(berth_native native)
{
    atomic_bool *claimed = find(native, false);
    return claimed && brt_load_relaxed(claimed);
}

/* A node leaves the tree before it is freed, since another thread may fork meanwhile. */
static void clear(void)
{
    for (branch *top = claims.root; top < claims.root + NODE_SIZE; top++) {
        branch *node = brt_load_relaxed(top);
        if (!node) {
            continue;
        }
        atomic_store(top, NULL);
        for (size_t i = 0; i < NODE_SIZE; i++) {
            free(brt_load_relaxed(&node[i]));
        }
        free((void *)node);
    }
}

void brt_claims_join(void)
{
    brt_lock_take(&claims.lock);
    claims.ports++;
    brt_lock_drop(&claims.lock);
}

void brt_claims_leave(void)
{
    brt_lock_take(&claims.lock);
    if (!--claims.ports) {
        clear();
    }
    brt_lock_drop(&claims.lock);
}

void brt_claims_forked(void)
{
    claims.lock = (brt_lock){0};
    clear();
}

/* ---- Contexts ---- */

BRT_THREAD_LOCAL_DEFINE(brt_context_pointer, brt_current_context)

void brt_context_release(berth_context *context)
{
    if (atomic_fetch_sub(&context->references, 1) == 1) {
        free(context);
    }
}

berth_context *berth_context_current(void)
{
    return *brt_current_context();
}

berth_context *berth_context_set_current(berth_context *context)
{
    berth_context *before = *brt_current_context();
    *brt_current_context() = context;
    return before;
}

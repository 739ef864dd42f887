/* The table of handles, and the calls on a handle that need no completion. A slot's memory lasts as
 * long as the port, and its lock and lists are never rewritten: a stale reader may look at them. */
#include "objects/handle.h"

#include "objects/backend.h"
#include "process/process.h"

#include <stdlib.h>

#if defined(__SANITIZE_ADDRESS__) && BRT_ASSERTING
#include <sanitizer/asan_interface.h>
#elif defined(__has_feature)
#if __has_feature(address_sanitizer) && BRT_ASSERTING
#include <sanitizer/asan_interface.h>
#endif
#endif

#define SLAB_HANDLES 64

/* With assertions, a slot is reused only after this many others have been freed, so that a use
 * after its close does not reach another connection. */
#define RESTING_SLOTS 1024

typedef struct brt_slab {
    struct brt_slab *next;
    berth_handle slots[SLAB_HANDLES];
} brt_slab;

static void set_poisoned(const berth_handle *slot, bool poisoned)
{
#ifdef ASAN_POISON_MEMORY_REGION
    size_t size = offsetof(berth_handle, close_op) - offsetof(berth_handle, native);
    if (poisoned) {
        ASAN_POISON_MEMORY_REGION(&slot->native, size);
    } else {
        ASAN_UNPOISON_MEMORY_REGION(&slot->native, size);
    }
#else
    (void)slot, (void)poisoned;
#endif
}

static void grow(berth_port *port)
{
    brt_handle_table *table = &port->handles;
    brt_slab *slab = calloc(1, sizeof *slab);
    if (!slab) {
        return;
    }
    for (berth_handle *slot = slab->slots + SLAB_HANDLES; slot-- > slab->slots;) {
        slot->home.port = port;
        slot->next_unused = table->unused;
        table->unused = slot;
    }
    slab->next = brt_load_relaxed(&table->slabs);
    if (!slab->next) {
        brt_claims_join();
    }
    atomic_store(&table->slabs, slab);
}

static berth_handle *take_slot(berth_port *port)
{
    brt_handle_table *table = &port->handles;
    brt_lock_take(&table->lock);
    if (!table->unused) {
        grow(port);
    }
    berth_handle *slot = table->unused;
    if (slot) {
        BRT_ASSERT(slot->is.kind == BRT_HANDLE_UNUSED);
        table->unused = slot->next_unused;
        set_poisoned(slot, false);
    }
    brt_lock_drop(&table->lock);
    return slot;
}

/* Gives the slot that has rested long enough, or null. */
static berth_handle *rest(brt_handle_table *table, berth_handle *slot)
{
    *(table->resting ? &table->newest_resting->next_unused : &table->oldest_resting) = slot;
    table->newest_resting = slot;
    if (table->resting < RESTING_SLOTS) {
        table->resting++;
        return NULL;
    }
    berth_handle *oldest = table->oldest_resting;
    table->oldest_resting = oldest->next_unused;
    return oldest;
}

void brt_handle_free_slot(berth_handle *handle)
{
    BRT_ASSERT(handle->is.kind != BRT_HANDLE_UNUSED && !handle->serial);
    brt_handle_table *table = &handle->home.port->handles;
    handle->is.kind = BRT_HANDLE_UNUSED;
    set_poisoned(handle, true);
    brt_lock_take(&table->lock);
    berth_handle *slot = BRT_ASSERTING ? rest(table, handle) : handle;
    if (slot) {
        slot->next_unused = table->unused;
        table->unused = slot;
    }
    brt_lock_drop(&table->lock);
}

void brt_handle_unclaim(const berth_handle *handle)
{
    if (handle->is.kind != BRT_HANDLE_FOREIGN) {
        brt_unclaim(brt_load_relaxed(&handle->native));
    }
}

static berth_status claim_and_attach(berth_handle *handle)
{
    berth_status status = handle->is.kind == BRT_HANDLE_FOREIGN
                              ? BERTH_OK
                              : brt_claim(brt_load_relaxed(&handle->native), handle->is.adopted);
    if (status) {
        return status;
    }
    status = handle->home.port->backend->attach(handle);
    if (status) {
        brt_handle_unclaim(handle);
    }
    return status;
}

berth_status brt_handle_attach(berth_port *port, brt_identity is, berth_native native,
                               berth_handle **handle)
{
    berth_handle *slot = take_slot(port);
    if (!slot) {
        return BERTH_NO_MEMORY;
    }
    slot->is = is;
    slot->flags = slot->inline_run = 0;
    slot->failure = BERTH_OK;
    slot->copy_limit = 0;
    slot->key = NULL;
    slot->taken = 0;
    BRT_ASSERT(!slot->backlog && !slot->copied);
    brt_store_relaxed(&slot->balance, 0);
    brt_store_relaxed(&slot->native, native);
    berth_status status =
        brt_handle_is(slot, BRT_ON(GROUP) | BRT_ON(LAYER)) ? BERTH_OK : claim_and_attach(slot);
    if (status) {
        brt_handle_free_slot(slot);
        return status;
    }
    atomic_fetch_add(&port->handles.open, 1);
    *handle = slot;
    return BERTH_OK;
}

berth_status brt_handle_wrap(berth_port *port, brt_identity is, berth_native native,
                             berth_handle **handle)
{
    berth_status status = brt_handle_attach(port, is, native, handle);
    if (status) {
        port->backend->sync_calls->discard(native, is);
    }
    return status;
}

void brt_handle_note_closed(berth_handle *handle)
{
    brt_store_relaxed(&handle->native, -1);
    atomic_fetch_sub(&handle->home.port->handles.open, 1);
}

void brt_handles_each(berth_port *port, void (*visit)(berth_handle *))
{
    for (brt_slab *slab = atomic_load(&port->handles.slabs); slab; slab = slab->next) {
        for (size_t i = 0; i < SLAB_HANDLES; i++) {
            visit(&slab->slots[i]);
        }
    }
}

void brt_handles_free(berth_port *port)
{
    if (brt_load_relaxed(&port->handles.slabs)) {
        brt_claims_leave();
    }
    for (brt_slab *slab = brt_load_relaxed(&port->handles.slabs), *next; slab; slab = next) {
        next = slab->next;
        free(slab);
    }
}

berth_status brt_handle_lock(berth_handle *handle, unsigned kinds)
{
    berth_status status = brt_handle_check(handle);
    if (status) {
        return status;
    }
    brt_lock_take(&handle->home.lock);
    status = handle->flags & BRT_HANDLE_CLOSING ? BERTH_CLOSING
                                                : brt_unless(brt_handle_is(handle, kinds));
    if (status) {
        brt_lock_drop(&handle->home.lock);
    }
    return status;
}

berth_status brt_may_open(const berth_port *port, berth_handle **handle)
{
    if (handle) {
        *handle = NULL;
    }
    berth_status status = handle ? brt_port_check(port) : BERTH_INVALID_ARGUMENT;
    return !status && brt_port_refuses(port) ? BERTH_SHUT_DOWN : status;
}

berth_status berth_group_open(berth_port *port, berth_handle **group)
{
    berth_status status = brt_may_open(port, group);
    return status ? status
                  : brt_handle_attach(port, (brt_identity){.kind = BRT_HANDLE_GROUP}, -1, group);
}

berth_status berth_handle_set_key(berth_handle *handle, void *key)
{
    berth_status status = brt_handle_lock(handle, BRT_ON_ANY);
    if (status) {
        return status;
    }
    bool used = handle->flags & BRT_HANDLE_USED;
    if (!used) {
        handle->key = key;
    }
    brt_lock_drop(&handle->home.lock);
    return used ? BERTH_IN_USE : BERTH_OK;
}

berth_port *berth_handle_port(const berth_handle *handle)
{
    return handle ? handle->home.port : NULL;
}

uint64_t berth_handle_queued_bytes(berth_handle *handle)
{
    if (brt_handle_check(handle)) {
        return 0;
    }
    brt_lock_take(&handle->home.lock);
    uint64_t backlog = handle->backlog;
    brt_lock_drop(&handle->home.lock);
    return backlog;
}

berth_native berth_handle_native(const berth_handle *handle)
{
    return handle && handle->is.kind != BRT_HANDLE_LAYER ? brt_load_relaxed(&handle->native) : -1;
}

#include "threads/hooks.h"

#include "threads/threads.h"

/* Written once, under the pool's lock, before `set`. */
typedef struct hooks {
    brt_part part;
    berth_thread_callback *on_start, *on_end;
    void *key;
    atomic_bool set;
} hooks;

typedef struct hooked {
    const hooks *by;
    berth_tier tier;
} hooked;

BRT_THREAD_LOCAL(hooked, this_thread)

static void close_part(brt_part *part)
{
    (void)part;
}

static const brt_part_type part_type = {sizeof(hooks), close_part};

berth_status berth_port_set_thread_hooks(berth_port *port, berth_thread_callback *on_start,
                                         berth_thread_callback *on_end, void *key)
{
    if (brt_port_check(port)) {
        return brt_port_check(port);
    }
    hooks *kept = brt_part_need(port, &part_type);
    if (!kept) {
        return BERTH_NO_MEMORY;
    }
    brt_pool *pool = &port->threads->pool;
    brt_lock_take(&pool->set.lock);
    bool too_late = pool->max || atomic_load(&kept->set);
    if (!too_late) {
        kept->on_start = on_start;
        kept->on_end = on_end;
        kept->key = key;
        atomic_store(&kept->set, true);
    }
    brt_lock_drop(&pool->set.lock);
    return too_late ? BERTH_IN_USE : BERTH_OK;
}

void brt_hooks_begin(berth_port *port, berth_tier tier)
{
    const hooks *found = brt_part_find(port, &part_type);
    if (!found || this_thread()->by || !atomic_load(&found->set)) {
        return;
    }
    *this_thread() = (hooked){found, tier};
    if (found->on_start) {
        found->on_start(found->key, tier);
    }
}

void brt_hooks_end(void)
{
    const hooked *self = this_thread();
    if (self->by && self->by->on_end) {
        self->by->on_end(self->by->key, self->tier);
    }
}

/* The threads that a port starts for itself. */
#include "threads/threads.h"

#include <stdlib.h>

/* ---- Hooks ---- */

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

static void hooks_end(void)
{
    const hooked *self = this_thread();
    if (self->by && self->by->on_end) {
        self->by->on_end(self->by->key, self->tier);
    }
}

/* ---- Sets of threads ---- */

typedef struct brt_spawned {
    brt_thread thread;
    brt_thread_set *set;
    void (*body)(void *);
    void *argument;
} brt_spawned;

static void join(brt_spawned *spawned)
{
    if (spawned) {
        brt_thread_join(&spawned->thread);
        free(spawned);
    }
}

static void thread_main(void *argument)
{
    brt_spawned *self = argument;
    brt_thread_set *set = self->set;
    self->body(self->argument);
    brt_spawned *previous = set->last_ended;
    set->last_ended = self;
    set->count--;
    brt_lock_drop(&set->lock);
    hooks_end();
    join(previous);
}

berth_status brt_thread_set_spawn(brt_thread_set *set, const char *name, void (*body)(void *),
                                  void *argument)
{
    brt_spawned *spawned = malloc(sizeof *spawned);
    if (!spawned) {
        return BERTH_NO_MEMORY;
    }
    *spawned = (brt_spawned){.set = set, .body = body, .argument = argument};
    berth_status status = brt_thread_start(&spawned->thread, name, thread_main, spawned);
    if (status) {
        free(spawned);
        return status;
    }
    set->count++;
    return BERTH_OK;
}

uint32_t brt_thread_set_count(brt_thread_set *set)
{
    brt_lock_take(&set->lock);
    uint32_t count = set->count;
    brt_lock_drop(&set->lock);
    return count;
}

void brt_thread_set_join(brt_thread_set *set)
{
    while (brt_thread_set_count(set)) {
        brt_nap(100 * BERTH_MICROSECOND);
    }
    join(set->last_ended);
    set->last_ended = NULL;
}

/* ---- The pool ---- */

#define SPARES 2
#define DEFAULT_HEADROOM 256

uint32_t brt_pool_blocked(berth_port *port)
{
    uint32_t blocked = 0;
    brt_lock_take(&port->workers_lock);
    BRT_LIST_EACH (link, &port->workers) {
        blocked += BRT_WORKER_OF(link)->pooled && brt_worker_blocked(BRT_WORKER_OF(link));
    }
    brt_lock_drop(&port->workers_lock);
    return blocked;
}

/* Gives true, with the set locked, if the calling thread is to end. */
static bool retires(berth_port *port, berth_status why)
{
    brt_pool *pool = &port->threads->pool;
    uint32_t blocked = brt_pool_blocked(port);
    brt_lock_take(&pool->set.lock);
    pool->dismissed |= why == BERTH_SHUT_DOWN;
    if (pool->dismissed || pool->set.count > pool->min + blocked) {
        brt_store_relaxed(&pool->above_min, pool->set.count - 1 > pool->min);
        return true;
    }
    brt_store_relaxed(&pool->above_min, pool->set.count > pool->min); /* a spawn may have failed */
    brt_lock_drop(&pool->set.lock);
    return false;
}

static berth_status serve(brt_worker *worker)
{
    berth_port *port = worker->port;
    berth_status status;
    do {
        bool spare = brt_load_relaxed(&port->threads->pool.above_min);
        status = brt_worker_run_one(worker,
                                    spare ? brt_deadline_after(port->threads->options.idle_timeout)
                                          : BERTH_FOREVER);
    } while (!status);
    if (status == BERTH_FORKED) {
        brt_thread_exit();
    }
    brt_worker_depart(worker);
    return status;
}

static void worker_main(void *argument)
{
    berth_port *port = argument;
    brt_worker *worker;
    brt_signal_mask_set(&port->threads->signal_mask);
    brt_hooks_begin(port, BERTH_TIER_IO);
    while (!brt_worker_arrive(port, true, &worker)) {
        if (retires(port, serve(worker))) {
            return;
        }
    }
    brt_lock_take(&port->threads->pool.set.lock);
    brt_watcher_wake(port); /* to make another */
}

/* With the set locked. */
static void spawn_up_to(berth_port *port, uint32_t wanted)
{
    brt_pool *pool = &port->threads->pool;
    berth_status status = BERTH_OK;
    while (!status && pool->set.count < wanted && pool->set.count < pool->max) {
        brt_store_relaxed(&pool->above_min, pool->set.count >= pool->min);
        status = brt_thread_set_spawn(&pool->set, "berth-io", worker_main, port);
    }
    if (status) {
        brt_watcher_wake(port); /* to make the rest */
    }
}

void brt_pool_replenish(berth_port *port, uint32_t blocked)
{
    brt_pool *pool = &port->threads->pool;
    brt_lock_take(&pool->set.lock);
    if (!pool->dismissed) {
        spawn_up_to(port, pool->min + blocked);
    }
    brt_lock_drop(&pool->set.lock);
}

static berth_status settle_options(const berth_port *port, const berth_pool_options *given,
                                   berth_pool_options *options)
{
    berth_status status = brt_options_read(given, options, sizeof *options);
    if (status || options->min_threads > BERTH_THREADS_MAX) {
        return BERTH_INVALID_ARGUMENT;
    }
    if (!options->min_threads) {
        uint32_t usual = port->concurrency + SPARES;
        bool capped = options->max_threads && options->max_threads < usual;
        options->min_threads = capped ? options->max_threads : usual;
    }
    if (!options->max_threads) {
        uint32_t usual = options->min_threads + DEFAULT_HEADROOM;
        options->max_threads = usual < BERTH_THREADS_MAX ? usual : BERTH_THREADS_MAX;
    }
    return brt_unless(options->min_threads <= options->max_threads &&
                      options->max_threads <= BERTH_THREADS_MAX);
}

berth_status berth_pool_start(berth_port *port, const berth_pool_options *options)
{
    berth_pool_options settled;
    berth_status status = brt_port_check(port);
    status = status ? status : settle_options(port, options, &settled);
    if (status) {
        return status;
    }
    brt_pool *pool = &port->threads->pool;
    brt_lock_take(&pool->set.lock);
    status = pool->max ? BERTH_IN_USE : brt_port_refuses(port) ? BERTH_SHUT_DOWN : BERTH_OK;
    if (!status) {
        pool->min = settled.min_threads;
        pool->max = settled.max_threads;
        spawn_up_to(port, pool->min);
        if (!pool->set.count) {
            pool->min = pool->max = 0;
            status = BERTH_NO_RESOURCES;
        }
    }
    brt_lock_drop(&pool->set.lock);
    return status;
}

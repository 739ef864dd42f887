#include "threads/pool.h"

#include "threads/hooks.h"
#include "threads/loop.h"
#include "threads/workers.h"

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

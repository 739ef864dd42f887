/* A handler's or job's hints that it is about to block. */
#include "core/held.h"
#include "objects/trace.h"
#include "threads/blocking_pool.h"
#include "threads/pool.h"
#include "threads/workers.h"

void brt_worker_step_aside(brt_worker *worker)
{
    berth_port *port = worker->port;
    if (!brt_worker_blocked(worker)) {
        atomic_fetch_add(&port->threads->tiers[worker->tier].replacements, 1);
    }
    brt_store_relaxed(&worker->hinted_turn, brt_load_relaxed(&worker->turn));
    brt_trace_note(port, "blocking begins");
    if (worker->tier == BERTH_TIER_WORK) {
        brt_blocking_pool *jobs = &port->threads->jobs;
        brt_lock_take(&jobs->set.lock);
        brt_blocking_dispatch(jobs);
        brt_lock_drop(&jobs->set.lock);
        return;
    }
    brt_held_flush(worker);
    port->backend->leave(worker, true);
    if (worker->pooled) {
        brt_pool_replenish(port, brt_pool_blocked(port));
    }
}

void brt_worker_step_back(brt_worker *worker)
{
    berth_port *port = worker->port;
    atomic_store(&worker->hinted_turn, 0);
    brt_trace_note(port, "blocking ends");
    if (worker->tier == BERTH_TIER_IO) {
        port->backend->rejoin(worker);
    }
    /* Clear the flag after rejoining, or the watcher could mark a lane's owner as blocked. */
    atomic_store(&worker->blocked_turn, 0);
    if (atomic_load(&worker->pulse.due) == BRT_PULSE_LATE) {
        brt_watcher_wake(port); /* whose next look may be far off */
    }
}

/* A job may wait on a port, and so be in a handler too. */
static void for_each_role(void (*act)(brt_worker *))
{
    const brt_local *local = brt_here();
    if (local->serving) {
        act(local->serving);
    }
    if (local->job) {
        act(local->job);
    }
}

static void begin_hint(brt_worker *worker)
{
    if (!worker->hints++) {
        brt_worker_step_aside(worker);
    }
}

static void end_hint(brt_worker *worker)
{
    if (worker->hints && !--worker->hints) {
        brt_worker_step_back(worker);
    }
}

void berth_blocking_begin(void)
{
    for_each_role(begin_hint);
}

void berth_blocking_end(void)
{
    for_each_role(end_hint);
}

/* The threads that serve a port, and what a handler can tell it about blocking. */
#include "core/held.h"
#include "objects/trace.h"
#include "objects/worker.h"
#include "threads/threads.h"

#include <stdlib.h>

/* ---- Workers ---- */

/* With the workers' lock held. */
static brt_worker *find_record(berth_port *port, uint64_t thread)
{
    BRT_LIST_EACH (link, &port->workers) {
        if (BRT_WORKER_OF(link)->thread == thread) {
            return BRT_WORKER_OF(link);
        }
    }
    return NULL;
}

static berth_status make_record(berth_port *port, bool pooled, brt_worker **made)
{
    berth_status status = brt_thread_watch_exit();
    if (status) {
        return status;
    }
    /* The spare line keeps the next allocation's writes off this record's. */
    brt_worker *worker = calloc(1, sizeof *worker + port->backend->worker_size + BRT_CACHE_LINE);
    if (!worker) {
        return BERTH_NO_MEMORY;
    }
    status = brt_probe_open(&worker->probe);
    if (status) {
        free(worker);
        return status;
    }
    worker->port = port;
    worker->backend = worker + 1;
    worker->thread = berth_thread_id();
    worker->pooled = pooled;
    uint32_t number = atomic_fetch_add(&port->threads->workers_made, 1) + 1;
    worker->group = 2 * number % brt_group_count(port->concurrency);
    brt_lock_take(&port->workers_lock);
    brt_list_append(&port->workers, &worker->link);
    brt_lock_drop(&port->workers_lock);
    *made = worker;
    return BERTH_OK;
}

static void free_record(berth_port *port, brt_worker *worker)
{
    atomic_fetch_add(&port->started, brt_load_relaxed(&worker->started));
    atomic_fetch_add(&port->ended, brt_load_relaxed(&worker->ended));
    brt_list_remove(&port->workers, &worker->link);
    brt_probe_close(&worker->probe);
    free(worker);
}

static void unchain(brt_local *local, const brt_worker *worker)
{
    for (brt_worker **place = &local->serving; *place; place = &(*place)->outer) {
        if (*place == worker) {
            *place = worker->outer;
            return;
        }
    }
}

void brt_worker_focus(brt_worker *worker)
{
    brt_local *local = brt_here();
    if (local->serving == worker) {
        return;
    }
    if (local->serving && !local->serving->hints) {
        brt_worker_step_aside(local->serving);
    }
    unchain(local, worker);
    worker->outer = local->serving;
    local->serving = worker;
}

berth_status brt_worker_arrive(berth_port *port, bool pooled, brt_worker **worker)
{
    brt_local *local = brt_here();
    if (local->known_serial != port->serial) {
        brt_lock_take(&port->workers_lock);
        brt_worker *record = find_record(port, berth_thread_id());
        brt_lock_drop(&port->workers_lock);
        berth_status status = record ? BERTH_OK : make_record(port, pooled, &record);
        if (status) {
            return status;
        }
        local->known = record;
        local->known_serial = port->serial;
    }
    *worker = local->known;
    if (brt_load_relaxed(&(*worker)->presence) == BRT_AWAY) {
        atomic_store(&(*worker)->presence, BRT_AWAKE);
        brt_pulse_resume(*worker);
    }
    brt_worker_focus(*worker);
    return BERTH_OK;
}

static void worker_step_back(brt_worker *worker)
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

void brt_worker_depart(brt_worker *worker)
{
    brt_local *local = brt_here();
    berth_port *port = worker->port;
    BRT_ASSERT(!brt_worker_busy(worker) && !brt_load_relaxed(&worker->held));
    bool was_serving = local->serving == worker;
    brt_held_flush(worker);
    port->backend->leave(worker, false);
    unchain(local, worker);
    brt_pulse_rest(worker);
    brt_release_if_drained(port);
    atomic_store(&worker->presence, BRT_AWAY);
    if (was_serving && local->serving && !local->serving->hints) {
        worker_step_back(local->serving);
    }
}

void brt_worker_trace_turn(const brt_worker *worker)
{
    static const char *const categories[BRT_TIERS] = {"handler", "job", "file"};
    const char *name = brt_load_relaxed(&worker->name);
    brt_trace_slice(
        categories[worker->tier], name ? name : brt_load_relaxed(&worker->provider)->name,
        name ? NULL : brt_load_relaxed(&worker->function), worker->thread, worker->began);
}

static void forget_thread(berth_port *port, void *unused)
{
    (void)unused;
    brt_lock_take(&port->workers_lock);
    brt_worker *worker = find_record(port, berth_thread_id());
    if (worker) {
        brt_pulse_stop(worker);
        free_record(port, worker);
    }
    brt_lock_drop(&port->workers_lock);
}

void brt_workers_forget_thread(void)
{
    brt_here()->known_serial = 0;
    brt_registry_each(forget_thread, NULL);
}

bool brt_workers_all_away(berth_port *port)
{
    bool away = true;
    brt_lock_take(&port->workers_lock);
    BRT_LIST_EACH (link, &port->workers) {
        away = away && atomic_load(&BRT_WORKER_OF(link)->presence) == BRT_AWAY;
    }
    brt_lock_drop(&port->workers_lock);
    return away;
}

void brt_workers_free(berth_port *port)
{
    for (brt_link *link = port->workers.first, *next; link; link = next) {
        next = brt_list_next(&port->workers, link);
        free_record(port, BRT_WORKER_OF(link));
    }
}

/* ---- Hints ---- */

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
        brt_blocking_settle(jobs);
        return;
    }
    brt_held_flush(worker);
    port->backend->leave(worker, true);
    if (worker->pooled) {
        brt_pool_replenish(port, brt_pool_blocked(port));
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
        worker_step_back(worker);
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

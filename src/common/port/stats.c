/* A port's statistics. */
#include "objects/worker.h"
#include "threads/threads.h"

#include <string.h>

static void count_busy(const brt_worker *worker, berth_tier_stats *tier)
{
    if (brt_worker_blocked(worker)) {
        tier->blocked++;
    } else {
        tier->running++;
    }
}

static berth_tier_stats counted(berth_port *port, berth_tier tier)
{
    return (berth_tier_stats){.replacements = atomic_load(&port->threads->tiers[tier].replacements),
                              .starvations = atomic_load(&port->threads->tiers[tier].starvations)};
}

static void read_workers(berth_port *port, berth_stats *stats)
{
    uint64_t in_handlers = 0;
    stats->io = counted(port, BERTH_TIER_IO);
    brt_lock_take(&port->workers_lock);
    BRT_LIST_EACH (link, &port->workers) {
        const brt_worker *worker = BRT_WORKER_OF(link);
        if (brt_worker_busy(worker)) {
            count_busy(worker, &stats->io);
        } else {
            stats->io.idle += atomic_load(&worker->presence) != BRT_AWAY;
        }
        in_handlers += brt_load_relaxed(&worker->held) + brt_load_relaxed(&worker->in_callback);
    }
    uint64_t outstanding = brt_outstanding(port);
    brt_lock_drop(&port->workers_lock);
    stats->in_flight = outstanding > in_handlers ? outstanding - in_handlers : 0;
    stats->io.queued = port->backend->depth(port);

    brt_lock_take(&port->threads->pool.set.lock);
    stats->io.available = port->threads->pool.max - port->threads->pool.set.count;
    brt_lock_drop(&port->threads->pool.set.lock);
}

static berth_tier_stats read_pool(brt_blocking_pool *pool)
{
    berth_tier_stats tier = counted(pool->port, pool->tier);
    brt_lock_take(&pool->set.lock);
    BRT_LIST_EACH (link, &pool->workers) {
        if (brt_worker_busy(BRT_WORKER_OF(link))) {
            count_busy(BRT_WORKER_OF(link), &tier);
        }
    }
    tier.idle = pool->set.count - tier.running - tier.blocked;
    tier.available = pool->max > pool->set.count ? pool->max - pool->set.count : 0;
    tier.queued = brt_blocking_queued(pool);
    brt_lock_drop(&pool->set.lock);
    return tier;
}

berth_status berth_port_tier_stats(berth_port *port, berth_tier tier, berth_tier_stats *stats)
{
    berth_status status = brt_port_check(port);
    status = status ? status : brt_unless(stats && (unsigned)tier < BRT_TIERS);
    if (status) {
        return status;
    }
    if (tier == BERTH_TIER_IO) {
        berth_stats all;
        read_workers(port, &all);
        *stats = all.io;
    } else {
        *stats = read_pool(tier == BERTH_TIER_WORK ? &port->threads->jobs : &port->threads->files);
    }
    return BERTH_OK;
}

berth_status berth_port_stats(berth_port *port, berth_stats *stats)
{
    if (!port || !stats || stats->size < sizeof stats->size || stats->size > BRT_STRUCT_MAX) {
        return BERTH_INVALID_ARGUMENT;
    }
    if (brt_port_inherited(port)) {
        return BERTH_FORKED;
    }
    size_t size = stats->size;
    berth_stats all = {.size = size, .work = read_pool(&port->threads->jobs)};
    read_workers(port, &all);
    all.handles = atomic_load(&port->handles.open) - brt_group_count(port->concurrency);
    memset(stats, 0, size);
    memcpy(stats, &all, size < sizeof all ? size : sizeof all);
    return BERTH_OK;
}

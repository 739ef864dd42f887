#include "threads/watcher.h"

#include "core/held.h"
#include "objects/trace.h"
#include "threads/blocking_pool.h"
#include "threads/pool.h"

/* A look can cost 60 µs in a virtual machine, so they are few while all is well. The short interval
 * serves once after a look that met a handler in progress, and for ALERT_TIME after one blocked. */
#define INTERVAL (4 * BERTH_MILLISECOND)
#define SHORT_INTERVAL BERTH_MILLISECOND
#define ALERT_TIME BERTH_SECOND
#define QUIET_LOOKS 4

/* When one has blocked and more work waits, the next is likely to block too. For EAGER_TIME the
 * watcher then looks almost without a break, and asks about each the first time that it sees it.
 * File threads are left out: they block briefly all the time. */
#define EAGER_INTERVAL (5 * BERTH_MICROSECOND)
#define EAGER_TIME BERTH_MILLISECOND

/* While all that is in progress is blocked, looks are only to find one that has woken. They thin
 * out as the blocks grow older. */
#define BLOCKED_INTERVAL_MAX (20 * BERTH_MILLISECOND)

/* After parking for this long the load is light, and staying up would cost more than a wake-up. */
#define LONG_PARKING (QUIET_LOOKS * INTERVAL)

/* What one look finds in one tier. */
typedef struct finding {
    bool moved;    /* a handler or job has begun or ended */
    bool restless; /* something in progress needs the next look */
    bool running;  /* a handler is in progress, and not known to be blocked */
    bool newly_blocked;
    bool more_waits; /* work is queued, and one has newly blocked */
    uint32_t blocked, pooled_blocked;
    bool any_stuck;
    berth_starvation stuck; /* the one that has been in its handler longest */
    const brt_provider *stuck_provider;
} finding;

typedef struct episode {
    berth_time since; /* when work was first seen waiting with none begun; or 0 */
    bool reported;
} episode;

typedef struct watch {
    berth_port *port;
    berth_time now, alert_until, eager_until, last_blocked;
    berth_time last_recheck;
    bool rechecks; /* this look asks whether those that blocked still are */
    bool following_up;
    episode episodes[BRT_TIERS];
} watch;

static void note_stuck(const watch *self, const brt_worker *worker, finding *found)
{
    berth_time stuck_for = self->now - worker->seen_since;
    if (found->any_stuck && stuck_for <= found->stuck.stuck_for) {
        return;
    }
    found->any_stuck = true;
    found->stuck_provider = brt_load_relaxed(&worker->provider);
    found->stuck = (berth_starvation){
        .tier = worker->tier,
        .blocked = brt_worker_blocked(worker),
        .name = atomic_load(&worker->name),
        .function = brt_load_relaxed(&worker->function),
        .key = brt_load_relaxed(&worker->key),
        .thread = worker->thread,
        .stuck_for = stuck_for,
    };
}

static void examine_stuck(berth_port *port, brt_worker *worker, uint64_t turn, finding *found)
{
    bool blocked = brt_probe_blocked(&worker->probe);
    found->restless = true;
    if (atomic_load(&worker->turn) != turn || brt_worker_blocked(worker)) {
        return;
    }
    if (blocked) {
        brt_store_relaxed(&worker->blocked_turn, turn);
        worker->stirred = false;
        atomic_fetch_add(&port->threads->tiers[worker->tier].replacements, 1);
        found->newly_blocked = true;
        if (port->tracing) {
            brt_trace_moment(worker->thread, "blocked");
        }
    }
    if (worker->tier == BERTH_TIER_IO) {
        port->backend->stalled(worker, turn, blocked);
    }
}

/* It must be seen running twice in a row, so that one that only passes from a wait to the next
 * stays blocked. */
static void examine_blocked(berth_port *port, brt_worker *worker, uint64_t turn, finding *found)
{
    bool stirred = worker->stirred;
    worker->stirred = !brt_probe_blocked(&worker->probe);
    found->restless |= worker->stirred;
    if (stirred && worker->stirred) {
        brt_store_relaxed(&worker->blocked_turn, 0);
        if (port->tracing) {
            brt_trace_moment(worker->thread, "woken");
        }
        if (worker->tier == BERTH_TIER_IO) {
            port->backend->stalled(worker, turn, false);
        }
    }
}

static void examine(const watch *self, brt_worker *worker, finding *found)
{
    uint64_t turn = atomic_load(&worker->turn);
    bool moved = turn != worker->seen_turn;
    if (moved) {
        worker->seen_turn = turn;
        worker->seen_since = self->now;
        found->moved = true;
    }
    if (!(turn & 1)) {
        found->restless |= atomic_load(&worker->presence) == BRT_AWAKE;
    } else if (brt_worker_blocked(worker)) {
        if (self->rechecks && brt_load_relaxed(&worker->hinted_turn) != turn) {
            examine_blocked(self->port, worker, turn, found);
        }
    } else if (!moved || (self->now < self->eager_until && worker->tier != BERTH_TIER_FILE)) {
        examine_stuck(self->port, worker, turn, found);
    } else {
        found->restless = true;
    }
    if ((turn & 1) && !moved) {
        note_stuck(self, worker, found);
        brt_held_flush(worker);
    }
    bool blocked = brt_worker_blocked(worker);
    found->running |= (turn & 1) && !blocked;
    found->blocked += blocked;
    found->pooled_blocked += blocked && worker->pooled;
}

static void report_starvation(const berth_port *port, finding *found)
{
    char symbol[256];
    berth_starvation *report = &found->stuck;
    if (!report->name && report->function) {
        brt_function_name(report->function, symbol, sizeof symbol);
    }
    berth_starvation named = *report;
    named.name = report->name       ? report->name
                 : report->function ? symbol
                                    : found->stuck_provider->name;
    brt_signal_mask own;
    brt_signal_mask_get(&own);
    brt_signal_mask_set(&port->threads->signal_mask);
    port->threads->options.on_starvation(port->threads->options.starvation_key, &named);
    brt_signal_mask_set(&own);
}

static void check_starvation(watch *self, berth_tier tier, finding *found, uint64_t queued)
{
    berth_port *port = self->port;
    episode *current = &self->episodes[tier];
    if (found->moved || !found->any_stuck || !queued) {
        *current = (episode){0};
        return;
    }
    current->since = current->since ? current->since : self->now;
    if (current->reported || self->now - current->since < port->threads->options.starvation_time) {
        return;
    }
    current->reported = true;
    atomic_fetch_add(&port->threads->tiers[tier].starvations, 1);
    brt_trace_note(port, "starvation");
    if (port->threads->options.on_starvation) {
        found->stuck.queued = queued;
        report_starvation(port, found);
    }
}

static finding look_at_workers(watch *self)
{
    berth_port *port = self->port;
    finding found = {0};
    brt_lock_take(&port->workers_lock);
    BRT_LIST_EACH (link, &port->workers) {
        examine(self, BRT_WORKER_OF(link), &found);
    }
    brt_lock_drop(&port->workers_lock);
    found.restless |= !brt_pool_replenish(port, found.pooled_blocked);
    bool suspect = found.any_stuck && !found.moved;
    size_t queued = suspect || found.newly_blocked ? port->backend->depth(port) : 0;
    found.more_waits = found.newly_blocked && queued;
    check_starvation(self, BERTH_TIER_IO, &found, queued);
    return found;
}

/* A pool that could not make a thread is tried again here. */
static finding look_at_pool(watch *self, brt_blocking_pool *pool)
{
    finding found = {0};
    brt_lock_take(&pool->set.lock);
    BRT_LIST_EACH (link, &pool->workers) {
        examine(self, BRT_WORKER_OF(link), &found);
    }
    brt_blocking_dispatch(pool);
    uint64_t queued = pool->queued;
    found.restless |= queued && pool->set.count < pool->max;
    found.restless |= pool->working > found.blocked; /* its turn may be yet to show */
    found.more_waits = found.newly_blocked && queued && pool->tier != BERTH_TIER_FILE;
    brt_lock_drop(&pool->set.lock);
    check_starvation(self, pool->tier, &found, queued);
    return found;
}

static finding look(watch *self)
{
    berth_port *port = self->port;
    brt_store_relaxed(&port->tick, brt_load_relaxed(&port->tick) + 1);
    self->rechecks = self->now - self->last_recheck >= SHORT_INTERVAL;
    self->last_recheck = self->rechecks ? self->now : self->last_recheck;
    finding all = look_at_workers(self);
    if (all.newly_blocked) {
        self->alert_until = self->now + ALERT_TIME;
    }
    brt_blocking_pool *pools[] = {&port->threads->jobs, &port->threads->files};
    for (size_t i = 0; i < sizeof pools / sizeof pools[0]; i++) {
        finding found = look_at_pool(self, pools[i]);
        all.moved |= found.moved;
        all.restless |= found.restless;
        all.running |= found.running;
        all.newly_blocked |= found.newly_blocked;
        all.more_waits |= found.more_waits;
        all.blocked += found.blocked;
    }
    self->last_blocked = all.newly_blocked ? self->now : self->last_blocked;
    self->eager_until = all.more_waits ? self->now + EAGER_TIME : self->eager_until;
    return all;
}

/* Serves the backend until `deadline`, or until the watcher is woken from parking. */
static void rest(watch *self, berth_time deadline, bool parked)
{
    berth_port *port = self->port;
    do {
        port->backend->watch(port, deadline);
        self->now = berth_now();
    } while (self->now < deadline && !atomic_load(&port->threads->watcher.stopping) &&
             (!parked || atomic_load(&port->watcher_parked)));
}

static berth_time next_interval(watch *self, const finding *found)
{
    if (self->now < self->eager_until) {
        return EAGER_INTERVAL;
    }
    self->following_up = found->running && !self->following_up;
    return self->following_up || self->now < self->alert_until ? SHORT_INTERVAL : INTERVAL;
}

static berth_time blocked_interval(const watch *self)
{
    berth_time interval = SHORT_INTERVAL + (self->now - self->last_blocked) / 4;
    return interval < BLOCKED_INTERVAL_MAX ? interval : BLOCKED_INTERVAL_MAX;
}

static void watcher_main(void *argument)
{
    watch self = {.port = argument, .now = berth_now()};
    berth_port *port = self.port;
    unsigned quiet = QUIET_LOOKS;
    unsigned light_looks = 0; /* for which it may park as soon as nothing is in progress */
    while (!atomic_load(&port->threads->watcher.stopping)) {
        bool parking = quiet >= QUIET_LOOKS || light_looks;
        if (parking) {
            atomic_store(&port->watcher_parked, true);
        }
        finding found = look(&self);
        if (parking && !found.restless && (!found.moved || light_looks)) {
            berth_time since = self.now;
            rest(&self, found.blocked ? since + blocked_interval(&self) : BERTH_FOREVER, true);
            light_looks = self.now - since >= LONG_PARKING ? 2 : 0;
            quiet = QUIET_LOOKS;
            continue;
        }
        if (parking) {
            atomic_store(&port->watcher_parked, false);
        }
        light_looks -= light_looks != 0;
        quiet = found.restless || found.moved ? 0 : quiet + 1;
        rest(&self, berth_now() + next_interval(&self, &found), false);
    }
}

berth_status brt_watcher_start(berth_port *port)
{
    berth_status status =
        brt_thread_start(&port->threads->watcher.thread, "berth-watcher", watcher_main, port);
    port->threads->watcher.started = !status;
    return status;
}

void brt_watcher_stop(berth_port *port)
{
    if (port->threads->watcher.started) {
        port->threads->watcher.started = false;
        atomic_store(&port->threads->watcher.stopping, true);
        port->backend->alert(port);
        brt_thread_join(&port->threads->watcher.thread);
    }
}

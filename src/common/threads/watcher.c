/* The watcher: finds blocked handlers, and has other threads take their work. */
#include "threads/threads.h"

#include "core/held.h"
#include "objects/trace.h"

/* The least time between looks at a thread that stays late. The interval grows with the handler's
 * age: to a slow beat for a handler that computes, whose connections the watcher serves, and for
 * the rest to the longest. */
#define SHORTEST_INTERVAL BERTH_MILLISECOND
#define LONGEST_INTERVAL (20 * BERTH_MILLISECOND)

/* When one has blocked and more work waits, the next is likely to block too. For the shortest
 * interval the watcher then looks almost without a break, and asks about each the first time that
 * it sees it. File threads are left out: they block briefly all the time. */
#define EAGER_INTERVAL (5 * BERTH_MICROSECOND)

/* What one look finds in one tier. */
typedef struct finding {
    bool moved; /* a handler or job has begun or ended */
    bool newly_blocked;
    uint32_t pooled_blocked;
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
    berth_time now, next_look, eager_until, last_recheck;
    bool rechecks; /* this look asks whether those that blocked still are */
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
    if (atomic_load(&worker->turn) != turn || brt_worker_blocked(worker)) {
        return;
    }
    if (blocked) {
        brt_store_relaxed(&worker->blocked_turn, turn);
        worker->seen_running = false;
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
static void examine_blocked(berth_port *port, brt_worker *worker, uint64_t turn)
{
    bool seen_running = worker->seen_running;
    worker->seen_running = !brt_probe_blocked(&worker->probe);
    if (seen_running && worker->seen_running) {
        brt_store_relaxed(&worker->blocked_turn, 0);
        if (port->tracing) {
            brt_trace_moment(worker->thread, "woken");
        }
        if (worker->tier == BERTH_TIER_IO) {
            port->backend->stalled(worker, turn, false);
        }
    }
}

static void look_within(watch *self, berth_time interval)
{
    if (self->now + interval < self->next_look) {
        self->next_look = self->now + interval;
    }
}

static void follow_up(watch *self, const brt_worker *worker)
{
    bool blocked = brt_worker_blocked(worker);
    bool handles = worker->tier == BERTH_TIER_IO;
    berth_time least = handles ? SHORTEST_INTERVAL : BRT_SLOW_BEAT;
    berth_time most = handles && !blocked ? BRT_SLOW_BEAT : LONGEST_INTERVAL;
    berth_time interval =
        blocked && worker->seen_running ? 0 : (self->now - worker->seen_since) / 4;
    look_within(self, interval < least ? least : interval < most ? interval : most);
}

/* A late thread that is asleep or away need not be looked at again. It marks itself awake before it
 * reads its pulse, so it will see that the pulse is late, and restart it. */
static void examine(watch *self, brt_worker *worker, finding *found)
{
    uint64_t turn = atomic_load(&worker->turn);
    bool late = atomic_load(&worker->pulse.due) == BRT_PULSE_LATE;
    bool moved = turn != worker->seen_turn;
    if (moved) {
        worker->seen_turn = turn;
        worker->seen_since = self->now;
        found->moved = true;
    }
    bool eager = self->now < self->eager_until && worker->tier != BERTH_TIER_FILE;
    if (brt_worker_blocked(worker)) {
        if (self->rechecks && brt_load_relaxed(&worker->hinted_turn) != turn) {
            examine_blocked(self->port, worker, turn);
        }
    } else if ((turn & 1) && (late || eager)) {
        examine_stuck(self->port, worker, turn, found);
    }
    if ((turn & 1) && (late || !moved)) {
        note_stuck(self, worker, found);
        brt_held_flush(worker);
    }
    if (late && atomic_load(&worker->presence) == BRT_AWAKE) {
        follow_up(self, worker);
    }
    found->pooled_blocked += worker->pooled && brt_worker_blocked(worker);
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

static void look_at_workers(watch *self)
{
    berth_port *port = self->port;
    finding found = {0};
    brt_lock_take(&port->workers_lock);
    BRT_LIST_EACH (link, &port->workers) {
        examine(self, BRT_WORKER_OF(link), &found);
    }
    brt_lock_drop(&port->workers_lock);
    brt_pool_replenish(port, found.pooled_blocked);
    bool suspect = found.any_stuck && !found.moved;
    size_t queued = suspect || found.newly_blocked ? port->backend->depth(port) : 0;
    if (found.newly_blocked && queued) {
        self->eager_until = self->now + SHORTEST_INTERVAL;
    }
    check_starvation(self, BERTH_TIER_IO, &found, queued);
}

static void look_at_pool(watch *self, brt_blocking_pool *pool)
{
    finding found = {0};
    brt_lock_take(&pool->set.lock);
    BRT_LIST_EACH (link, &pool->workers) {
        examine(self, BRT_WORKER_OF(link), &found);
    }
    uint64_t queued = brt_blocking_queued(pool);
    brt_blocking_settle(pool);
    if (found.newly_blocked && queued && pool->tier != BERTH_TIER_FILE) {
        self->eager_until = self->now + SHORTEST_INTERVAL;
    }
    check_starvation(self, pool->tier, &found, queued);
}

static void look(watch *self)
{
    self->next_look = BERTH_FOREVER;
    self->rechecks = self->now - self->last_recheck >= SHORTEST_INTERVAL;
    self->last_recheck = self->rechecks ? self->now : self->last_recheck;
    look_at_workers(self);
    look_at_pool(self, &self->port->threads->jobs);
    look_at_pool(self, &self->port->threads->files);
    if (self->now < self->eager_until) {
        self->now = berth_now(); /* the break begins when the look has ended */
        look_within(self, EAGER_INTERVAL);
    }
}

static void watcher_main(void *argument)
{
    watch self = {.port = argument, .next_look = BERTH_FOREVER};
    berth_port *port = self.port;
    while (!atomic_load(&port->threads->watcher.stopping)) {
        port->backend->watch(port, self.next_look);
        self.now = berth_now();
        if (brt_pulses_expire(port, self.now) || self.now >= self.next_look) {
            look(&self);
        }
        if (atomic_exchange(&port->threads->watcher.wanted, false)) {
            look_within(&self, SHORTEST_INTERVAL);
        }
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

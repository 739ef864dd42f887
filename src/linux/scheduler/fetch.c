#include "scheduler/fetch.h"

#include "core/held.h"
#include "lanes/enqueue.h"
#include "scheduler/idle.h"
#include "scheduler/watch.h"

/* A thread looks at its set and timers again when it has taken twice the last look's batch, which
 * leaves room for the replies to it, or this many if that is more; and after a slow beat,
 * in case they are slow ones. */
#define POLL_EVERY 64

/* After a look that found nothing, the next comes no sooner than this. Otherwise looking would be
 * an eighth of the cost of the shortest handlers. */
#define QUIET_SPELL (20 * BERTH_MICROSECOND)

BRT_HOT size_t take(brt_sched *sched, brt_sched_thread *thread, brt_op **ops, size_t capacity)
{
    brt_lane *lane = brt_thread_lock_lane(thread);
    if (!lane) {
        return 0;
    }
    size_t depth = brt_load_relaxed(&lane->depth);
    size_t count = depth < capacity ? depth : capacity;
    for (size_t i = 0; i < count; i++) {
        ops[i] = brt_ready_shift(&lane->ready);
    }
    brt_store_relaxed(&lane->depth, depth - count);
    brt_op_prefetch(lane->ready.first);
    brt_lock_drop(&lane->lock);
    thread->worker->backlog = depth > 1;
    thread->until_poll -= count < thread->until_poll ? count : thread->until_poll;
    if (brt_load_relaxed(&sched->wakeable) && depth > count) {
        brt_share_backlog(sched, thread);
    }
    return count;
}

static void flush_own(brt_sched_thread *thread)
{
    thread->reaping = true;
    brt_held_flush(thread->worker);
    thread->reaping = false;
}

/* Gives the thread's lane, or one that it can have, with the inbox added. */
static brt_lane *claim_lane(brt_sched *sched, brt_sched_thread *thread)
{
    brt_lane *lane = brt_thread_lock_lane(thread);
    if (lane) {
        brt_lock_drop(&lane->lock);
    }
    if (lane && !brt_load_relaxed(&sched->inbox_depth) && !brt_load_relaxed(&sched->any_woken)) {
        return lane;
    }
    brt_lock_take(&sched->lock);
    sched->present += !thread->present;
    thread->present = true;
    thread->hinted = false;
    brt_woken_remove(sched, thread);
    brt_lane *given_up = sched->woken.first ? brt_thread_lock_lane(thread) : NULL;
    if (given_up) {
        brt_thread_release(sched, thread, given_up);
    } else if (!brt_load_relaxed(&thread->lane)) {
        brt_thread_acquire(sched, thread, sched->inbox.first);
    }
    lane = brt_load_relaxed(&thread->lane);
    if (lane) {
        brt_inbox_move_to(sched, lane);
    }
    brt_sched_settle(sched, NULL);
    return lane;
}

static bool poll_is_due(const brt_sched_thread *thread)
{
    return !thread->until_poll || thread->worker->pulse.checked_at > thread->poll_by;
}

static void note_polled(brt_sched_thread *thread, berth_time now)
{
    const brt_lane *lane = atomic_load(&thread->lane);
    size_t batch = lane ? 2 * brt_load_relaxed(&lane->depth) : 0;
    thread->until_poll = batch > POLL_EVERY ? batch : POLL_EVERY;
    thread->poll_by = now + BRT_SLOW_BEAT;
}

static void poll_own(brt_sched_thread *thread, brt_lane *lane)
{
    thread->reaping = true;
    brt_lock_take(&lane->poll_lock);
    bool heard = brt_lane_poll(lane);
    brt_lock_drop(&lane->poll_lock);
    thread->reaping = false;
    berth_time now = berth_now();
    note_polled(thread, now);
    thread->quiet_until = heard ? 0 : now + QUIET_SPELL;
}

static void poll_own_unless_quiet(brt_sched_thread *thread, brt_lane *lane)
{
    berth_time now = thread->quiet_until ? berth_now() : 0;
    if (now < thread->quiet_until) {
        note_polled(thread, now);
    } else {
        poll_own(thread, lane);
    }
}

__attribute__((noinline)) static size_t fetch_slowly(brt_sched *sched, brt_sched_thread *thread,
                                                     brt_op **ops, size_t capacity,
                                                     berth_time deadline)
{
    for (bool last_look = false;;) {
        brt_lane *lane = claim_lane(sched, thread);
        flush_own(thread);
        /* With an empty queue, it is about to listen anyway. */
        if (lane && last_look) {
            poll_own(thread, lane);
        } else if (lane && brt_load_relaxed(&lane->depth) && poll_is_due(thread)) {
            poll_own_unless_quiet(thread, lane);
        }
        size_t count =
            lane && brt_load_relaxed(&lane->depth) ? take(sched, thread, ops, capacity) : 0;
        if (count || last_look) {
            return count;
        }
        brt_idle_end end = brt_thread_idle(sched, thread, deadline);
        if (end == BRT_IDLE_LISTENED) {
            note_polled(thread, berth_now());
        } else if (end == BRT_IDLE_OVER) {
            brt_sched_poll_free_lanes(sched);
            last_look = true;
        }
    }
}

size_t brt_fetch(brt_worker *worker, brt_op **ops, size_t capacity, berth_time deadline)
{
    brt_sched *sched = brt_sched_of(worker->port);
    brt_sched_thread *thread = brt_sched_thread_of(worker);
    if (!poll_is_due(thread) && !brt_load_relaxed(&sched->inbox_depth) &&
        !brt_load_relaxed(&sched->any_woken) && !brt_held_overdue(worker)) {
        /* A constant capacity compiles to a much shorter path for the callback loop. */
        size_t count =
            capacity == 1 ? take(sched, thread, ops, 1) : take(sched, thread, ops, capacity);
        if (count) {
            return count;
        }
    }
    if (!thread->worker) {
        thread->worker = worker;
    }
    return fetch_slowly(sched, thread, ops, capacity, deadline);
}

void brt_sched_gather(brt_worker *worker)
{
    brt_sched *sched = brt_sched_of(worker->port);
    brt_sched_thread *thread = brt_sched_thread_of(worker);
    if (!thread->worker) {
        thread->worker = worker;
    }
    brt_lane *lane = claim_lane(sched, thread);
    if (lane) {
        poll_own(thread, lane);
    }
    brt_sched_poll_free_lanes(sched);
}

void brt_sched_leave(brt_worker *worker, bool returning)
{
    brt_sched *sched = brt_sched_of(worker->port);
    brt_sched_thread *thread = brt_sched_thread_of(worker);
    brt_lock_take(&sched->lock);
    brt_lane *lane = brt_thread_lock_lane(thread);
    if (lane) {
        brt_thread_release(sched, thread, lane);
    }
    brt_woken_remove(sched, thread);
    thread->hinted = true;
    if (!returning) {
        sched->present -= thread->present;
        thread->present = false;
    }
    brt_sched_settle(sched, NULL);
}

void brt_sched_rejoin(brt_worker *worker)
{
    brt_sched *sched = brt_sched_of(worker->port);
    brt_sched_thread *thread = brt_sched_thread_of(worker);
    if (!brt_load_relaxed(&thread->lane)) {
        brt_lock_take(&sched->lock);
        thread->hinted = false;
        brt_woken_add(sched, thread);
        brt_sched_settle(sched, NULL);
    }
}

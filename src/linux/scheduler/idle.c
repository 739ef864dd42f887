/* Before it sleeps, a listener sets its lane's `asleep` and then reads all that could wake it. A
 * waker writes first and then reads `asleep`. All of that is sequentially consistent. */
#include "scheduler/idle.h"

#include "core/timers.h"
#include "epoll/epoll.h"

#include <sched.h>

static void expire_timers(const brt_lane *lane)
{
    berth_time next = brt_timers_next(lane->sched->port, lane->number);
    if (next != BERTH_FOREVER && next <= berth_now()) {
        brt_timers_expire(lane->sched->port, lane->number);
    }
}

bool brt_lane_poll(brt_lane *lane)
{
    brt_epoll_wait(lane, 0);
    bool heard = lane->event_count;
    brt_pulse_allow(brt_serving(lane->sched->port), lane->event_count);
    brt_epoll_reap(lane);
    expire_timers(lane);
    return heard;
}

/* Moves half of another lane's backlog to the inbox. */
static void steal(brt_sched *sched, const brt_lane *own)
{
    uint32_t count = brt_load_relaxed(&sched->lane_count);
    uint32_t first = own ? own->number : 0;
    for (uint32_t i = 0; i < count && !sched->inbox.first; i++) {
        brt_lane *victim = sched->lanes[(first + i) % count];
        if (brt_load_relaxed(&victim->depth)) {
            brt_lock_take(&victim->lock);
            brt_backlog half = brt_lane_unload(victim, (brt_load_relaxed(&victim->depth) + 1) / 2);
            brt_lock_drop(&victim->lock);
            brt_inbox_add(sched, half, false);
        }
    }
}

/* The thread becomes the top of the stack, so settling gives it any work that it may run. */
static void become_idle(brt_sched *sched, brt_sched_thread *thread)
{
    brt_lock_take(&sched->lock);
    brt_lane *own = brt_load_relaxed(&thread->lane);
    brt_idle_push(sched, thread);
    if (own || sched->listening || brt_load_relaxed(&sched->lane_count) < sched->lane_limit) {
        steal(sched, own);
    }
    brt_sched_settle(sched, NULL);
}

static void listen_on(brt_sched_thread *thread, brt_lane *lane, berth_time deadline)
{
    /* The lane's last listener is on its way out, but its next one could sleep here for good. */
    while (!brt_lock_try(&lane->poll_lock)) {
        if (atomic_load(&thread->lane) != lane) {
            return;
        }
        sched_yield();
    }
    atomic_store(&lane->asleep, true);
    bool wanted = !atomic_load(&thread->idle) || atomic_load(&thread->must_look) ||
                  atomic_load(&thread->lane) != lane;
    berth_time timer = brt_timers_next(lane->sched->port, lane->number);
    brt_worker_sleeps(thread->worker);
    brt_epoll_wait(lane, wanted ? 0 : timer < deadline ? timer : deadline);
    brt_store_relaxed(&lane->asleep, false);
    brt_worker_wakes(thread->worker);
    brt_pulse_allow(thread->worker, lane->event_count);
    thread->reaping = true;
    brt_epoll_reap(lane);
    expire_timers(lane);
    thread->reaping = false;
    brt_lock_drop(&lane->poll_lock);
}

static void park(brt_sched_thread *thread, berth_time deadline)
{
    brt_worker_sleeps(thread->worker);
    brt_event_wait(&thread->event, deadline);
    brt_worker_wakes(thread->worker);
}

/* A listener has found work. Unless it is the top thread, or there is enough for both, that work is
 * the top thread's, so that a light load gathers on one warm thread. */
static void run_or_pass_on(brt_sched *sched, brt_sched_thread *thread)
{
    brt_lock_take(&sched->lock);
    brt_lane *lane = brt_load_relaxed(&thread->idle) ? brt_load_relaxed(&thread->lane) : NULL;
    if (!lane || !brt_load_relaxed(&lane->depth)) {
        brt_lock_drop(&sched->lock);
        return;
    }
    brt_sched_thread *top = BERTH_CONTAINER_OF(sched->idle.first, brt_sched_thread, link);
    if (top == thread || (brt_load_relaxed(&lane->depth) > 1 && brt_load_relaxed(&top->lane))) {
        brt_idle_remove(sched, thread);
        brt_sched_settle(sched, NULL);
        return;
    }
    brt_lock_take(&lane->lock);
    brt_backlog found = brt_lane_unload(lane, brt_load_relaxed(&lane->depth));
    brt_lock_drop(&lane->lock);
    brt_inbox_add(sched, found, true);
    brt_sched_settle(sched, thread);
}

static void stop_idling(brt_sched *sched, brt_sched_thread *thread)
{
    brt_lock_take(&sched->lock);
    if (brt_load_relaxed(&thread->idle)) {
        brt_idle_remove(sched, thread);
    }
    brt_sched_settle(sched, NULL);
}

brt_idle_end brt_thread_idle(brt_sched *sched, brt_sched_thread *thread, berth_time deadline)
{
    brt_idle_end end = BRT_IDLE_CALLED;
    become_idle(sched, thread);
    while (atomic_load(&thread->idle)) {
        if (atomic_load(&thread->must_look)) {
            atomic_store(&thread->must_look, false);
        }
        if (brt_port_drained(thread->worker) ||
            (deadline != BERTH_FOREVER && berth_now() >= deadline)) {
            stop_idling(sched, thread);
            return BRT_IDLE_OVER;
        }
        brt_lane *lane = atomic_load(&thread->lane);
        end = lane ? BRT_IDLE_LISTENED : BRT_IDLE_CALLED;
        if (!lane) {
            park(thread, deadline);
            continue;
        }
        listen_on(thread, lane, deadline);
        lane = atomic_load(&thread->lane); /* what it reaped is on the lane that it holds by now */
        if (lane && brt_load_relaxed(&lane->depth)) {
            run_or_pass_on(sched, thread);
        }
    }
    return end;
}

/* What the Windows kernel does for a completion port: which thread runs, and which waits. */
#include "scheduler/scheduler.h"

#include "core/core.h"
#include "core/held.h"
#include "scheduler/lanes.h"
#include "step/epoll.h"
#include "sys/errors.h"
#include "sys/platform.h"

#include <poll.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/timerfd.h>
#include <unistd.h>

/* ---- Idle threads ----
 * Before it sleeps, a listener sets its lane's `asleep` and then reads all that could wake it. A
 * waker writes first and then reads `asleep`. All of that is sequentially consistent. */

static void expire_timers(const brt_lane *lane)
{
    berth_time next = brt_timers_next(lane->sched->port, lane->number);
    if (next != BERTH_FOREVER && next <= berth_now()) {
        brt_timers_expire(lane->sched->port, lane->number);
    }
}

/* With poll_lock held: reports what the set and the timers have, without waiting. Gives whether
 * the set had anything. */
static bool lane_poll(brt_lane *lane)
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
            brt_lane_lock(victim);
            brt_backlog half = brt_lane_unload(victim, (brt_load_relaxed(&victim->depth) + 1) / 2);
            brt_lane_unlock(victim);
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
    if (own) {
        brt_lane_lock(own); /* see put_first in lanes.c */
        brt_lane_unlock(own);
    }
    if (own || sched->listening || brt_load_relaxed(&sched->lane_count) < sched->lane_limit) {
        steal(sched, own);
    }
    brt_sched_settle(sched, NULL);
}

static void listen_on(brt_sched_thread *thread, brt_lane *lane, berth_time deadline)
{
    /* The lane's previous listener is leaving. Only try the lock: its next holder may sleep for
     * ever. */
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
    brt_lane_lock(lane);
    brt_backlog found = brt_lane_unload(lane, brt_load_relaxed(&lane->depth));
    brt_lane_unlock(lane);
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

static brt_idle_end thread_idle(brt_sched *sched, brt_sched_thread *thread, berth_time deadline)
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

/* ---- The watcher's part ---- */

static void poll_unless_heard(brt_lane *lane)
{
    if (brt_lock_try(&lane->poll_lock)) {
        lane_poll(lane);
        brt_lock_drop(&lane->poll_lock);
    }
}

/* A worker changes its turn before it locks its lane to fetch, so with the turn unchanged under
 * that lock it is still in the handler, or will find out what was done here. */
void brt_sched_stalled(brt_worker *worker, uint64_t turn, bool blocked)
{
    brt_sched *sched = brt_sched_of(worker->port);
    brt_sched_thread *thread = brt_sched_thread_of(worker);
    brt_lock_take(&sched->lock);
    brt_lane *lane = brt_thread_lock_lane(thread);
    bool stuck = atomic_load(&worker->turn) == turn;
    if (lane && !stuck) {
        brt_lane_unlock(lane);
        lane = NULL;
    } else if (lane && blocked) {
        brt_thread_release(sched, thread, lane);
    } else if (lane) {
        brt_inbox_add(sched, brt_lane_unload(lane, brt_load_relaxed(&lane->depth)), true);
        brt_lane_unlock(lane);
    } else if (stuck) {
        (blocked || thread->hinted ? brt_woken_remove : brt_woken_add)(sched, thread);
    }
    brt_sched_settle(sched, NULL);
    if (lane && !blocked) {
        poll_unless_heard(lane);
    }
}

static void sched_poll_free_lanes(brt_sched *sched)
{
    uint32_t count = atomic_load(&sched->lane_count);
    for (uint32_t i = 0; i < count; i++) {
        if (!atomic_load(&sched->lanes[i]->owner)) {
            poll_unless_heard(sched->lanes[i]);
        }
    }
}

/* Free lanes are polled only while some thread is present to run what they bring. */
static size_t adopt_free_lanes(brt_sched *sched)
{
    size_t adopted = 0;
    brt_lock_take(&sched->lock);
    sched->lane_limit = sched->port->concurrency;
    for (uint32_t i = 0; sched->free_lanes && i < brt_load_relaxed(&sched->lane_count); i++) {
        brt_lane *lane = sched->lanes[i];
        bool watched = sched->present && !brt_load_relaxed(&lane->owner);
        atomic_store(&lane->watched, watched);
        if (watched) {
            sched->watch_lanes[adopted++] = lane;
        }
    }
    brt_sched_settle(sched, NULL);
    return adopted;
}

void brt_sched_watch(berth_port *port, berth_time deadline)
{
    brt_sched *sched = brt_sched_of(port);
    size_t count = adopt_free_lanes(sched);
    struct pollfd *fds = sched->watch_fds;
    for (size_t i = 0; i < count; i++) {
        berth_time timer = brt_timers_next(port, sched->watch_lanes[i]->number);
        deadline = timer < deadline ? timer : deadline;
        fds[i] = (struct pollfd){.fd = sched->watch_lanes[i]->fd, .events = POLLIN};
    }
    fds[count] = (struct pollfd){.fd = sched->alert_fd, .events = POLLIN};
    fds[count + 1] = (struct pollfd){.fd = sched->alarm_fds[0], .events = POLLIN};
    fds[count + 2] = (struct pollfd){.fd = sched->alarm_fds[1], .events = POLLIN};
    struct timespec left;
    if (ppoll(fds, count + 3, brt_time_left(deadline, &left), NULL) < 0) {
        brt_nap(BERTH_MILLISECOND);
    }
    if (fds[count].revents) {
        eventfd_read(sched->alert_fd, &(eventfd_t){0});
    }
    for (size_t i = 0; i < count; i++) {
        if (atomic_load(&sched->watch_lanes[i]->watched)) {
            poll_unless_heard(sched->watch_lanes[i]);
        }
    }
}

/* Setting a timerfd also makes it unreadable, so it is never read. Moving one makes the kernel set
 * the processor's timer twice, which takes microseconds in a virtual machine. Setting a later one
 * and then stopping the first does that once. */
void brt_sched_alarm(berth_port *port, berth_time when)
{
    brt_sched *sched = brt_sched_of(port);
    struct itimerspec setting = {
        .it_value = {(time_t)(when / BERTH_SECOND), (long)(when % BERTH_SECOND)}};
    sched->alarm_in_use = !sched->alarm_in_use;
    if (when) {
        timerfd_settime(sched->alarm_fds[sched->alarm_in_use], TFD_TIMER_ABSTIME, &setting, NULL);
    }
    timerfd_settime(sched->alarm_fds[!sched->alarm_in_use], 0, &(struct itimerspec){0}, NULL);
}

void brt_sched_timers_changed(berth_port *port, uint32_t wheel)
{
    brt_lane *lane = brt_sched_of(port)->lanes[wheel];
    brt_pollable_timers_changed(lane->sched);
    brt_lane_wake(lane);
    if (atomic_load(&lane->watched)) {
        brt_sched_alert(port);
    }
}

/* ---- Fetching ---- */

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
    brt_lane_unlock(lane);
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
        brt_lane_unlock(lane);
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
    bool heard = lane_poll(lane);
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
        brt_idle_end end = thread_idle(sched, thread, deadline);
        if (end == BRT_IDLE_LISTENED) {
            note_polled(thread, berth_now());
        } else if (end == BRT_IDLE_OVER) {
            sched_poll_free_lanes(sched);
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
    sched_poll_free_lanes(sched);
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

/* ---- The scheduler as a whole ---- */

static berth_status equip(brt_sched *sched, uint32_t lanes)
{
    sched->lanes = calloc(lanes, sizeof *sched->lanes);
    sched->watch_lanes = calloc(lanes, sizeof *sched->watch_lanes);
    sched->watch_fds = calloc(lanes + 3, sizeof *sched->watch_fds);
    if (!sched->lanes || !sched->watch_lanes || !sched->watch_fds) {
        return BERTH_NO_MEMORY;
    }
    sched->alert_fd = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
    if (sched->alert_fd < 0) {
        return brt_fail_errno();
    }
    for (size_t i = 0; i < 2; i++) {
        sched->alarm_fds[i] = timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC);
        if (sched->alarm_fds[i] < 0) {
            return brt_fail_errno();
        }
    }
    int error;
    brt_lane *first = brt_lane_make(sched, &error);
    atomic_store(&sched->favourite, first);
    return first ? BERTH_OK : brt_fail(brt_status_of(error), error);
}

berth_status brt_sched_open(berth_port *port, unsigned features)
{
    brt_sched *sched = aligned_alloc(BRT_CACHE_LINE, sizeof *sched);
    if (!sched) {
        return BERTH_NO_MEMORY;
    }
    *sched = (brt_sched){.features = features, .port = port, .alert_fd = -1, .alarm_fds = {-1, -1}};
    sched->lane_limit = port->wheel_count = port->concurrency;
    port->backend_state = sched;
    berth_status status = equip(sched, port->concurrency);
    if (status) {
        brt_sched_close(port);
    }
    return status;
}

void brt_sched_close(berth_port *port)
{
    brt_sched *sched = brt_sched_of(port);
    for (uint32_t i = 0; i < brt_load_relaxed(&sched->lane_count); i++) {
        brt_lane_free(sched->lanes[i]);
    }
    if (sched->alert_fd >= 0) {
        close(sched->alert_fd);
    }
    for (size_t i = 0; i < 2 && sched->alarm_fds[i] >= 0; i++) {
        close(sched->alarm_fds[i]);
    }
    brt_pollable_free(brt_load_relaxed(&sched->pollable));
    free(sched->lanes);
    free(sched->watch_lanes);
    free(sched->watch_fds);
    free(sched);
}

size_t brt_sched_depth(berth_port *port)
{
    brt_sched *sched = brt_sched_of(port);
    brt_lock_take(&sched->lock);
    size_t depth = brt_load_relaxed(&sched->inbox_depth);
    for (uint32_t i = 0; i < brt_load_relaxed(&sched->lane_count); i++) {
        depth += brt_load_relaxed(&sched->lanes[i]->depth);
    }
    brt_lock_drop(&sched->lock);
    return depth;
}

void brt_sched_wake_all(berth_port *port)
{
    brt_sched *sched = brt_sched_of(port);
    brt_lock_take(&sched->lock);
    brt_pollable *pollable = brt_load_relaxed(&sched->pollable);
    if (pollable) {
        brt_pollable_end(sched, pollable);
    }
    BRT_LIST_EACH (link, &sched->idle) {
        brt_sched_thread *thread = BERTH_CONTAINER_OF(link, brt_sched_thread, link);
        brt_lane *lane = brt_load_relaxed(&thread->lane);
        atomic_store(&thread->must_look, true);
        if (lane) {
            brt_lane_wake(lane);
        } else {
            brt_event_set(&thread->event);
        }
    }
    brt_lock_drop(&sched->lock);
}

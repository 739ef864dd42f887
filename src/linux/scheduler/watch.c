#include "scheduler/watch.h"

#include "core/timers.h"
#include "lanes/pollable.h"
#include "scheduler/idle.h"
#include "sys/sync.h"

#include <poll.h>
#include <sys/timerfd.h>

static void poll_unless_heard(brt_lane *lane)
{
    if (brt_lock_try(&lane->poll_lock)) {
        brt_lane_poll(lane);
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
        brt_lock_drop(&lane->lock);
        lane = NULL;
    } else if (lane && blocked) {
        brt_thread_release(sched, thread, lane);
    } else if (lane) {
        brt_inbox_add(sched, brt_lane_unload(lane, brt_load_relaxed(&lane->depth)), true);
        brt_lock_drop(&lane->lock);
    } else if (stuck) {
        (blocked || thread->hinted ? brt_woken_remove : brt_woken_add)(sched, thread);
    }
    brt_sched_settle(sched, NULL);
    if (lane && !blocked) {
        poll_unless_heard(lane);
    }
}

void brt_sched_poll_free_lanes(brt_sched *sched)
{
    uint32_t count = atomic_load(&sched->lane_count);
    for (uint32_t i = 0; i < count; i++) {
        if (!atomic_load(&sched->lanes[i]->owner)) {
            poll_unless_heard(sched->lanes[i]);
        }
    }
}

/* With no thread present, nothing is waiting for what a lane could bring. */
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
    fds[count + 1] = (struct pollfd){.fd = sched->alarm_fd, .events = POLLIN};
    struct timespec left;
    if (ppoll(fds, count + 2, brt_time_left(deadline, &left), NULL) < 0) {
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

/* Setting a timerfd also makes it unreadable, so it is never read. */
void brt_sched_alarm(berth_port *port, berth_time when)
{
    struct itimerspec setting = {
        .it_value = {(time_t)(when / BERTH_SECOND), (long)(when % BERTH_SECOND)}};
    timerfd_settime(brt_sched_of(port)->alarm_fd, TFD_TIMER_ABSTIME, &setting, NULL);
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

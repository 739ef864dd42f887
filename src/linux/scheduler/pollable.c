/* The descriptor that berth_port_pollable gives. */
#include "scheduler/lanes.h"

#include "core/core.h"
#include "sys/errors.h"

#include <stdlib.h>
#include <sys/timerfd.h>
#include <unistd.h>

struct brt_pollable {
    int fd, signal_fd, timer_fd;
    bool signalled, ended;
    atomic_bool listening;
    berth_time due;
};

static int control(const brt_pollable *pollable, int operation, int descriptor, bool listens)
{
    struct epoll_event event = {.events = listens ? EPOLLIN : 0};
    return epoll_ctl(pollable->fd, operation, descriptor, &event) ? errno : 0;
}

int brt_pollable_add(const brt_pollable *pollable, const brt_lane *lane)
{
    return control(pollable, EPOLL_CTL_ADD, lane->fd, atomic_load(&pollable->listening));
}

/* Setting the timer also takes back an expiry. A time of 0 stops it, so a due one is at least 1. */
static void set_timer(brt_pollable *pollable, berth_time due)
{
    if (due == pollable->due) {
        return;
    }
    pollable->due = due;
    berth_time when = due == BERTH_FOREVER ? 0 : due | 1;
    berth_time seconds = when / BERTH_SECOND;
    struct itimerspec setting = {.it_value = {seconds < INT32_MAX ? (time_t)seconds : INT32_MAX,
                                              (long)(when % BERTH_SECOND)}};
    timerfd_settime(pollable->timer_fd, TFD_TIMER_ABSTIME, &setting, NULL);
}

/* `listening` is stored before the wheels are read, and a new timer does the reverse. */
void brt_pollable_update(const brt_sched *sched, brt_pollable *pollable)
{
    uint32_t lanes = brt_load_relaxed(&sched->lane_count);
    bool listens = !sched->present;
    bool changed = atomic_exchange(&pollable->listening, listens) != listens;
    berth_time due = BERTH_FOREVER;
    for (uint32_t i = 0; (changed || listens) && i < lanes; i++) {
        if (changed) {
            control(pollable, EPOLL_CTL_MOD, sched->lanes[i]->fd, listens);
        }
        berth_time next = listens ? brt_timers_next(sched->port, i) : BERTH_FOREVER;
        due = next < due ? next : due;
    }
    set_timer(pollable, due);

    bool may_run = sched->free_lanes || lanes < sched->lane_limit;
    bool signals = pollable->ended || (sched->inbox.first && may_run);
    if (signals && !pollable->signalled) {
        eventfd_write(pollable->signal_fd, 1);
    } else if (!signals && pollable->signalled) {
        eventfd_read(pollable->signal_fd, &(eventfd_t){0});
    }
    pollable->signalled = signals;
}

void brt_pollable_end(const brt_sched *sched, brt_pollable *pollable)
{
    pollable->ended = true;
    brt_pollable_update(sched, pollable);
}

void brt_pollable_timers_changed(brt_sched *sched)
{
    brt_pollable *pollable = atomic_load(&sched->pollable);
    if (pollable && atomic_load(&pollable->listening)) {
        brt_lock_take(&sched->lock);
        brt_pollable_update(sched, pollable);
        brt_lock_drop(&sched->lock);
    }
}

void brt_pollable_free(brt_pollable *pollable)
{
    if (!pollable) {
        return;
    }
    int descriptors[] = {pollable->fd, pollable->signal_fd, pollable->timer_fd};
    for (size_t i = 0; i < sizeof descriptors / sizeof *descriptors; i++) {
        if (descriptors[i] >= 0) {
            close(descriptors[i]);
        }
    }
    free(pollable);
}

static int equip(const brt_sched *sched, brt_pollable *made)
{
    *made = (brt_pollable){.signal_fd = -1, .timer_fd = -1, .due = BERTH_FOREVER};
    made->fd = epoll_create1(EPOLL_CLOEXEC);
    if (made->fd >= 0) {
        made->signal_fd = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
    }
    if (made->signal_fd >= 0) {
        made->timer_fd = timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC);
    }
    int error = made->timer_fd < 0 ? errno : control(made, EPOLL_CTL_ADD, made->signal_fd, true);
    error = error ? error : control(made, EPOLL_CTL_ADD, made->timer_fd, true);
    for (uint32_t i = 0; !error && i < brt_load_relaxed(&sched->lane_count); i++) {
        error = brt_pollable_add(made, sched->lanes[i]);
    }
    return error == ENOSPC ? ENOBUFS : error;
}

static berth_status make(brt_sched *sched)
{
    brt_pollable *made = malloc(sizeof *made);
    int error = made ? equip(sched, made) : ENOMEM;
    if (error) {
        brt_pollable_free(made);
        return brt_fail(brt_status_of(error), error);
    }
    atomic_store(&sched->pollable, made);
    brt_pollable_update(sched, made);
    return BERTH_OK;
}

berth_status brt_pollable_open(berth_port *port, berth_native *native)
{
    brt_sched *sched = brt_sched_of(port);
    brt_lock_take(&sched->lock);
    berth_status status = atomic_load(&sched->pollable) ? BERTH_OK : make(sched);
    if (!status) {
        *native = atomic_load(&sched->pollable)->fd;
    }
    brt_lock_drop(&sched->lock);
    return status;
}

#include "scheduler/scheduler.h"

#include "lanes/pollable.h"
#include "sys/errors.h"

#include <poll.h>
#include <stdlib.h>
#include <sys/timerfd.h>
#include <unistd.h>

static berth_status equip(brt_sched *sched, uint32_t lanes)
{
    sched->lanes = calloc(lanes, sizeof *sched->lanes);
    sched->watch_lanes = calloc(lanes, sizeof *sched->watch_lanes);
    sched->watch_fds = calloc(lanes + 2, sizeof *sched->watch_fds);
    if (!sched->lanes || !sched->watch_lanes || !sched->watch_fds) {
        return BERTH_NO_MEMORY;
    }
    sched->alert_fd = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
    if (sched->alert_fd < 0) {
        return brt_fail_errno();
    }
    sched->alarm_fd = timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC);
    if (sched->alarm_fd < 0) {
        return brt_fail_errno();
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
    *sched = (brt_sched){.features = features, .port = port, .alert_fd = -1, .alarm_fd = -1};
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
    if (sched->alarm_fd >= 0) {
        close(sched->alarm_fd);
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

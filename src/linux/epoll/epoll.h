/* Waiting for sockets and pipes, on both Linux backends. */
#ifndef BRT_LINUX_EPOLL_EPOLL_H
#define BRT_LINUX_EPOLL_EPOLL_H

#include "lanes/lanes.h"
#include "step/step.h"

/* Something else that is in a lane's set. The data of its events is its address with this bit. */
#define BRT_SOURCE_BIT ((uintptr_t)1)

typedef struct brt_lane_source {
    void (*reap)(struct brt_lane_source *self); /* with no home locked */
} brt_lane_source;

/* Under poll_lock: `wait` waits until `deadline` at most, and `reap` then reports what came. */
void brt_epoll_wait(brt_lane *lane, berth_time deadline);
void brt_epoll_reap(brt_lane *lane);

/* For a new handle, and for one whose descriptor is about to be closed. */
void brt_epoll_attach(berth_handle *handle);
void brt_epoll_detach(berth_handle *handle);

/* For a step whose entry `waits`. */
brt_result brt_epoll_start(brt_op *op);
bool brt_epoll_cancel(brt_op *op);

#endif

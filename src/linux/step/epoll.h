/* Steps that wait in epoll. */
#ifndef BRT_LINUX_STEP_EPOLL_H
#define BRT_LINUX_STEP_EPOLL_H

#include "objects/handle.h"
#include "scheduler/lanes.h"
#include "step/step.h"

/* ---- Foreign descriptors ---- */

/* Gives BERTH_NOT_SUPPORTED for a file that the kernel cannot poll. */
berth_status brt_foreign_check(const berth_handle *foreign);

/* ---- Waiting ---- */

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

#endif

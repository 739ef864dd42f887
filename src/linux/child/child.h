/* A child on Linux. Its handle's descriptor is a pidfd, or -1 where there is none. */
#ifndef BRT_LINUX_CHILD_CHILD_H
#define BRT_LINUX_CHILD_CHILD_H

#include "io/child/child.h"

#include <sys/types.h>

/*     UNBORN -> RUNNING -> ZOMBIE -> GONE
 *                  `-------------------^
 *
 * RUNNING is as far as berth knows. A ZOMBIE is kept so that its group's number stays taken. */
typedef enum brt_child_state {
    BRT_UNBORN,
    BRT_CHILD_RUNNING,
    BRT_ZOMBIE,
    BRT_GONE
} brt_child_state;

typedef struct brt_linux_child {
    brt_child common;
    brt_child_state state;
    pid_t pid;
    uint64_t exit;  /* from ZOMBIE on */
    bool has_usage; /* not if another has reaped it */
    berth_usage usage;
    long parents_peak; /* in KiB, at its start */
} brt_linux_child;

/* Gives a new handle its child, which has just started. `pidfd` may be -1. */
void brt_child_born(berth_handle *handle, pid_t pid, int pidfd);

/* Whether releasing a handle, of any kind, may wait for a child to die. */
bool brt_child_may_linger(berth_handle *handle);

/* Ends the child and frees its record, before the handle's descriptor is closed. */
void brt_child_release(berth_handle *handle);

#endif

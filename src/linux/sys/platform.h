/* What the Linux backends need of the system beyond base/sys.h. */
#ifndef BRT_LINUX_SYS_PLATFORM_H
#define BRT_LINUX_SYS_PLATFORM_H

#include "base/sys.h"
#include "objects/port.h"

#include <stdbool.h>
#include <stdint.h>
#include <time.h>

/* ---- Locks ---- */

/* The time left until `deadline`, in `*left`; null for BERTH_FOREVER. */
struct timespec *brt_time_left(berth_time deadline, struct timespec *left);

/* ---- Threads ---- */

/* Whether berth made the calling thread for its own work, and so has it block SIGPIPE. */
bool brt_thread_is_ours(void);

/* Has `function` called after brt_thread_exited, if brt_thread_watch_exit has been. */
void brt_thread_at_exit(void (*function)(void));
void brt_thread_run_at_exit(void);

void brt_threads_forked(void);

/* ---- The CPU quota ---- */

/* In whole CPUs, rounded up; 0 for no limit. */
uint32_t brt_cpu_quota(void);

/* ---- Fast paths ----
 * Optional fast paths. Each has a plain path behind it, and BERTH_DISABLE can switch it off. */

typedef enum brt_feature {
    BRT_RING,
    BRT_BATCHED_SENDS,
    BRT_GATHER,
    BRT_CACHED_OPEN, /* every use of openat2 */
    BRT_CACHED_READ,
    BRT_AIO,
    BRT_DISK_RING,
    BRT_CACHESTAT,
    BRT_SPLICE,
    BRT_QUIET_PIPES,
    BRT_UDP_SEND_OFFLOAD,
    BRT_UDP_RECV_OFFLOAD,
    BRT_PIDFD,
    BRT_FEATURES
} brt_feature;

/* Gives a bit for each feature that is not switched off; or false for an unknown name. */
bool brt_features_allowed(unsigned *features);

/* A Linux backend's state begins with its features. */
static inline bool brt_port_uses(const berth_port *port, brt_feature feature)
{
    return *(const unsigned *)port->backend_state >> feature & 1;
}

/* ---- Sandboxes ----
 * Where a sandbox that stands in for the kernel differs from it, and gives no error. Each question
 * is put to an object of berth's own, once in a process. If none can be made just now, the answer
 * is false, which is always safe. */

/* Whether the end of a TCP stream raises EPOLLRDHUP. */
bool brt_ends_are_reported(void);

/* Whether a pipe obeys RWF_NOWAIT or refuses it, and does not just wait. */
bool brt_pipes_heed_flags(void);

#endif

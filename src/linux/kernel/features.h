/* Optional fast paths. Each has a plain path behind it, and BERTH_DISABLE can switch it off. */
#ifndef BRT_LINUX_KERNEL_FEATURES_H
#define BRT_LINUX_KERNEL_FEATURES_H

#include "objects/port.h"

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

#endif

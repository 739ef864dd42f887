#include "kernel/features.h"

#include "base/features.h"

/* tools/test reads the names from here. */
static const char *const names[BRT_FEATURES] = {
    [BRT_RING] = "ring",
    [BRT_BATCHED_SENDS] = "batched_sends",
    [BRT_GATHER] = "gather",
    [BRT_CACHED_OPEN] = "cached_open",
    [BRT_CACHED_READ] = "cached_read",
    [BRT_AIO] = "aio",
    [BRT_DISK_RING] = "disk_ring",
    [BRT_CACHESTAT] = "cachestat",
    [BRT_SPLICE] = "splice",
    [BRT_QUIET_PIPES] = "quiet_pipes",
    [BRT_UDP_SEND_OFFLOAD] = "udp_send_offload",
    [BRT_UDP_RECV_OFFLOAD] = "udp_recv_offload",
    [BRT_PIDFD] = "pidfd",
};

bool brt_features_allowed(unsigned *features)
{
    return brt_features_read(names, BRT_FEATURES, features);
}

/* What this kernel can do. */
#include "process/process.h"
#include "sys/errors.h"
#include "sys/platform.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdatomic.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <unistd.h>

/* ---- Fast paths ---- */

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

/* ---- Sandboxes ---- */

enum { UNKNOWN, YES, NO };

static bool ask_once(atomic_int *known, int (*ask)(void))
{
    int answer = atomic_load(known);
    if (answer == UNKNOWN) {
        answer = ask();
        atomic_store(known, answer);
    }
    return answer == YES;
}

/* Linux reports it even for a socket that was never connected. */
static int ask_about_ends(void)
{
    struct pollfd probe = {socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0), POLLRDHUP, 0};
    if (probe.fd < 0) {
        probe.fd = socket(AF_INET6, SOCK_STREAM | SOCK_CLOEXEC, 0);
    }
    if (probe.fd < 0) {
        return UNKNOWN;
    }
    shutdown(probe.fd, SHUT_RD);
    bool answered = poll(&probe, 1, 0) >= 0;
    close(probe.fd);
    return !answered ? UNKNOWN : probe.revents & POLLRDHUP ? YES : NO;
}

bool brt_ends_are_reported(void)
{
    static atomic_int known;
    return ask_once(&known, ask_about_ends);
}

/* Linux refuses flags that it does not know, before it finds the pipe empty. */
static int ask_about_flags(void)
{
    int ends[2];
    if (pipe2(ends, O_NONBLOCK | O_CLOEXEC)) {
        return UNKNOWN;
    }
    char byte;
    bool refused = preadv2(ends[0], &(struct iovec){&byte, 1}, 1, -1, -1) < 0 && errno != EAGAIN;
    close(ends[0]);
    close(ends[1]);
    return refused ? YES : NO;
}

bool brt_pipes_heed_flags(void)
{
    static atomic_int known;
    return ask_once(&known, ask_about_flags);
}

/* The two Linux backends. They differ in that io_uring makes its transfers in batches, and has a
 * ring for the disk. */
#include "backend/handle.h"
#include "net/net.h"
#include "scheduler/lanes.h"
#include "scheduler/scheduler.h"
#include "step/ring.h"
#include "stream/stream.h"
#include "sys/platform.h"

static berth_status open_with(berth_port *port, unsigned supported)
{
    unsigned allowed;
    if (!brt_features_allowed(&allowed)) {
        return BERTH_INVALID_ARGUMENT;
    }
    allowed &= supported;
    port->holds_sends = allowed >> BRT_BATCHED_SENDS & 1;
    port->batches = allowed >> BRT_RING & 1;
    port->traits = 1 << BERTH_TRAIT_INLINE_SENDS | 1 << BERTH_TRAIT_EXACT_CUT_SENDS |
                   1 << BERTH_TRAIT_LOCAL_HALF_CLOSE | 1 << BERTH_TRAIT_EXACT_STATS;
    return brt_sched_open(port, allowed);
}

static berth_status open_epoll(berth_port *port, const char **why)
{
    *why = "the kernel refuses it";
    return open_with(port, ~(1U << BRT_RING | 1U << BRT_DISK_RING));
}

static berth_status open_uring(berth_port *port, const char **why)
{
    int error = brt_ring_probe(why);
    if (error) {
        return brt_fail(*why ? BERTH_NOT_SUPPORTED : brt_status_of(error), error);
    }
    return open_with(port, ~0U);
}

static const brt_sync_calls sync_calls = {
    .socket = brt_socket_make,
    .bind = brt_socket_bind,
    .listen = brt_socket_listen,
    .address = brt_socket_address,
    .set_option = brt_option_set,
    .get_option = brt_option_get,
    .membership = brt_membership,
    .undelivered = brt_socket_undelivered,
    .pipe = brt_pipe_make,
    .identify = brt_descriptor_identify,
    .discard = brt_descriptor_discard,
    .resolve = brt_resolve,
};

#define BACKEND(backend_name, opener)                                                              \
    {                                                                                              \
        .name = (backend_name), .sync_calls = &sync_calls, .splicer = &brt_pipe_splicer,           \
        .worker_size = sizeof(brt_sched_thread), .open = (opener), .close = brt_sched_close,       \
        .attach = brt_descriptor_attach, .release = brt_release, .joins_batch = brt_batch_joins,   \
        .make_batch = brt_batch_make, .enqueue_for = brt_sched_enqueue_for,                        \
        .wake_all = brt_sched_wake_all, .leave = brt_sched_leave, .rejoin = brt_sched_rejoin,      \
        .stalled = brt_sched_stalled, .depth = brt_sched_depth, .gather = brt_sched_gather,        \
        .pollable = brt_pollable_open, .watch = brt_sched_watch, .alarm = brt_sched_alarm,         \
        .alert = brt_sched_alert, .timers_changed = brt_sched_timers_changed                       \
    }

static const brt_backend uring_backend = BACKEND("io_uring", open_uring);
static const brt_backend epoll_backend = BACKEND("epoll", open_epoll);

const brt_backend *const brt_backends[] = {&uring_backend, &epoll_backend, NULL};

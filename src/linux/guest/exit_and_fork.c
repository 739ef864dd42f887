/* What berth does when the program exits or forks. */
#include "child/child.h"
#include "core/held.h"
#include "disk/disk.h"
#include "guest/guest.h"
#include "io/handle.h"
#include "net/net.h"
#include "port/lifetime.h"
#include "step/ring.h"
#include "step/step.h"
#include "sys/platform.h"

#include <stdlib.h>

/* ---- Exit ---- */

/* Far longer than the watcher takes to flush a worker's list. It has a limit because exit may have
 * been called by a signal handler, on a thread that holds the lock which the watcher needs. */
#define FLUSH_PATIENCE BERTH_SECOND

/* A peer that has been stalled since the exit began is watched for this long. */
#define SHORTEST_WATCH (100 * BERTH_MILLISECOND)

static berth_time exit_began;

static void discard_input(const berth_handle *stream)
{
    recv(brt_handle_fd(stream), NULL, INT32_MAX, MSG_TRUNC | MSG_DONTWAIT);
}

/* The exit will close the socket, so this does for one beneath a layer what its close would have:
 * see io/handle/linger.c. It is locked meanwhile, so that nothing more is sent. */
static void await_delivery(berth_handle *stream)
{
    berth_time now = berth_now();
    berth_time patience = exit_began + BRT_CLOSE_PATIENCE;
    patience = patience > now + SHORTEST_WATCH ? patience : now + SHORTEST_WATCH;
    for (uint64_t left = brt_socket_undelivered(stream);; now = berth_now()) {
        discard_input(stream);
        if (!left || now >= patience || now >= exit_began + BRT_CLOSE_TIME_MAX ||
            brt_socket_address(stream, true, &(berth_address){0})) {
            return;
        }
        brt_nap(BERTH_MILLISECOND);
        uint64_t before = left;
        left = brt_socket_undelivered(stream);
        patience = left == before ? patience : now + BRT_CLOSE_PATIENCE;
    }
}

static void visit_handle(berth_handle *handle)
{
    for (berth_time end = berth_now() + FLUSH_PATIENCE; !brt_lock_try(&handle->home.lock);) {
        if (berth_now() >= end) {
            return;
        }
        brt_nap(BERTH_MILLISECOND);
    }
    if ((handle->flags & (BRT_HANDLE_COVERED | BRT_HANDLE_CLOSED)) == BRT_HANDLE_COVERED &&
        handle->is.kind == BRT_HANDLE_TCP) {
        await_delivery(handle);
    }
    brt_lock_drop(&handle->home.lock);
}

static void visit_port(berth_port *port, void *unused)
{
    (void)unused;
    brt_handles_each(port, visit_handle);
}

/* The calling thread may be in the very handler that holds a send. To the watcher it is then a
 * handler that has blocked. */
static void at_exit(void)
{
    exit_began = berth_now();
    while (!brt_held_end() && berth_now() < exit_began + FLUSH_PATIENCE) {
        brt_nap(BERTH_MILLISECOND);
    }
    brt_registry_each(visit_port, NULL);
}

static bool hooked;

static void hook(void)
{
    hooked = !atexit(at_exit) && !at_quick_exit(at_exit);
}

bool brt_exit_hook(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, hook);
    return hooked;
}

/* ---- Fork ----
 * What a forked child forgets of the Linux backends' process-wide state. */

static void in_child(void)
{
    brt_handlers_forked();
    brt_copies_forked();
    brt_threads_forked();
    brt_ring_forked();
    brt_aio_forked();
    brt_forked();
}

/* Threads that race here each register it, which does no harm. A lock could be forked while held.
 */
berth_status brt_forks_watch(void)
{
    static atomic_bool watching;
    int error = atomic_load(&watching) ? 0 : pthread_atfork(brt_local_forking, NULL, in_child);
    if (error) {
        return brt_fail(BERTH_NO_MEMORY, error);
    }
    atomic_store(&watching, true);
    return BERTH_OK;
}

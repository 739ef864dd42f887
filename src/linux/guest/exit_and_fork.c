/* What berth does when the program exits or forks. */
#include "child/child.h"
#include "disk/disk.h"
#include "guest/guest.h"
#include "net/net.h"
#include "port/lifetime.h"
#include "step/ring.h"
#include "step/step.h"
#include "sys/platform.h"

#include <stdlib.h>

/* ---- Exit ---- */

/* The exit will close the socket, so this does for one beneath a layer what its close would have:
 * see io/linger.c. */
static bool is_undelivered(berth_handle *handle)
{
    if (handle->is.kind != BRT_HANDLE_TCP ||
        (handle->flags & (BRT_HANDLE_COVERED | BRT_HANDLE_CLOSED)) != BRT_HANDLE_COVERED) {
        return false;
    }
    bool undelivered =
        brt_socket_undelivered(handle) && !brt_socket_address(handle, true, &(berth_address){0});
    recv(brt_handle_fd(handle), NULL, INT32_MAX, MSG_TRUNC | MSG_DONTWAIT);
    return undelivered;
}

static void at_exit(void)
{
    brt_exiting(is_undelivered);
}

bool brt_exit_hook(void)
{
    return !atexit(at_exit) && !at_quick_exit(at_exit);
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

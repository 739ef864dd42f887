/* What a forked child forgets of the Linux backends' process-wide state. */
#include "port/fork.h"
#include "child/copies.h"
#include "disk/aio.h"
#include "local/local.h"
#include "signal/handlers.h"
#include "sys/thread.h"
#include "uring/ring.h"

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

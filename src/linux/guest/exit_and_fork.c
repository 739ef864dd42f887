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
#include "threads/threads.h"

#include <stdlib.h>

/* ---- Exit ---- */

/* Far longer than the watcher takes to flush a worker's list. It has a limit because exit may have
 * been called by a signal handler, on a thread that holds the lock which the watcher needs. */
#define FLUSH_PATIENCE BERTH_SECOND

/* How long the exit waits for a peer that has taken nothing since the exit began. */
#define SHORTEST_WATCH (100 * BERTH_MILLISECOND)

static berth_time exit_began;

/* Copies need a thread that serves their port, and the one that exits may have been the last. */
static struct {
    brt_thread thread;
    berth_port *port; /* while it runs */
    atomic_bool stopping;
    brt_event stopped;
} helper;

static void help(void *port)
{
    while (!atomic_load(&helper.stopping) &&
           !brt_port_run_inner(port, brt_deadline_after(BERTH_MILLISECOND))) {
    }
    brt_event_set(&helper.stopped);
}

static void need_helper(berth_port *port)
{
    if (!helper.port && (brt_inside(port) || !brt_thread_set_count(&port->threads->pool.set)) &&
        !brt_thread_start(&helper.thread, "berth-exit", help, port)) {
        helper.port = port;
        brt_thread_detach(&helper.thread);
    }
}

static void end_helper(void)
{
    if (helper.port) {
        atomic_store(&helper.stopping, true);
        if (brt_event_wait(&helper.stopped, brt_deadline_after(FLUSH_PATIENCE))) {
            helper.port = NULL;
            atomic_store(&helper.stopping, false);
        }
    }
}

static bool lock_soon(berth_handle *handle)
{
    for (berth_time end = 0; !brt_lock_try(&handle->home.lock); brt_nap(BERTH_MILLISECOND)) {
        end = end ? end : brt_deadline_after(FLUSH_PATIENCE);
        if (berth_now() >= end) {
            return false;
        }
    }
    return true;
}

/* The streams are waited for in turn, but their peers read at the same time. */
static brt_patience patience_left(void)
{
    berth_time now = berth_now();
    bool late = now - exit_began > BRT_CLOSE_PATIENCE - SHORTEST_WATCH;
    return (brt_patience){0, exit_began,
                          late ? now - (BRT_CLOSE_PATIENCE - SHORTEST_WATCH) : exit_began};
}

/* Gives `id` if that copy is still queued, or for 0 the last one's; else 0. */
static berth_id find_copy(const berth_handle *stream, berth_id id)
{
    berth_id found = 0;
    BRT_LIST_EACH (link, &stream->queues[BRT_OUTBOUND]) {
        const brt_op *op = BRT_OP_OF(link);
        if (brt_op_is(op, BRT_OUTLASTS_CLOSE) && (!id || id == brt_op_id(op))) {
            found = brt_op_id(op);
        }
    }
    return found;
}

/* Other threads may go on adding copies, so it waits only for those that it finds. */
static void await_copies(berth_handle *stream)
{
    brt_patience patience = patience_left();
    for (berth_id last = 0; lock_soon(stream); brt_nap(BERTH_MILLISECOND)) {
        last = find_copy(stream, last);
        bool waits = last && !brt_stream_resets(stream) &&
                     brt_patience_lasts(&patience, stream, berth_now());
        brt_lock_drop(&stream->home.lock);
        if (!waits) {
            return;
        }
        need_helper(stream->home.port);
    }
}

static bool is_beneath_layer(const berth_handle *handle)
{
    return (handle->flags & (BRT_HANDLE_COVERED | BRT_HANDLE_CLOSED)) == BRT_HANDLE_COVERED &&
           handle->is.kind == BRT_HANDLE_TCP;
}

/* The exit will close the socket, so this does for one beneath a layer what its close would have:
 * see io/linger.c. It is locked meanwhile, so that nothing more is sent. */
static void await_delivery(berth_handle *stream)
{
    if (!lock_soon(stream)) {
        return;
    }
    for (brt_patience patience = patience_left(); is_beneath_layer(stream);) {
        bool waits = brt_socket_undelivered(stream) &&
                     brt_patience_lasts(&patience, stream, berth_now()) &&
                     !brt_socket_address(stream, true, &(berth_address){0});
        recv(brt_handle_fd(stream), NULL, INT32_MAX, MSG_TRUNC | MSG_DONTWAIT);
        if (!waits) {
            break;
        }
        brt_nap(BERTH_MILLISECOND);
    }
    brt_lock_drop(&stream->home.lock);
}

static void visit_port(berth_port *port, void *unused)
{
    (void)unused;
    brt_handles_each(port, await_copies);
    end_helper();
    brt_handles_each(port, await_delivery);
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

/* What berth still owes its peers when the process exits: held sends, copies, and what layers have
 * sent. The program's threads go on meanwhile, and the one that exits may be in any state: in a
 * handler, or with a lock held, if a signal handler has called exit. So it only looks and waits,
 * and leaves the sending to the workers and the watcher. */
#include "port/lifetime.h"

#include "io/handle.h"
#include "threads/threads.h"

/* For a lock, and for a held send. It is far longer than the watcher takes to make that. */
#define FLUSH_PATIENCE BERTH_SECOND

/* How long the exit waits for a peer that has taken nothing since the exit began. */
#define SHORTEST_WATCH (100 * BERTH_MILLISECOND)

static berth_time exit_began;
static brt_delivery_check *is_undelivered;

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
    atomic_store(&helper.stopping, true);
    if (!helper.port || brt_event_wait(&helper.stopped, brt_deadline_after(FLUSH_PATIENCE))) {
        helper.port = NULL;
        atomic_store(&helper.stopping, false);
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
static void await_output(berth_handle *stream)
{
    brt_patience patience = patience_left();
    for (berth_id last = 0; lock_soon(stream); brt_nap(BERTH_MILLISECOND)) {
        last = find_copy(stream, last);
        bool held = brt_held_output(stream) && berth_now() < exit_began + FLUSH_PATIENCE;
        bool waits = last && !brt_stream_resets(stream) &&
                     brt_patience_lasts(&patience, stream, berth_now());
        brt_lock_drop(&stream->home.lock);
        if (!held && !waits) {
            return;
        }
        if (!held) {
            need_helper(stream->home.port);
        }
    }
}

/* The stream is locked meanwhile, so that nothing more is sent. */
static void await_delivery(berth_handle *stream)
{
    if (is_undelivered && lock_soon(stream)) {
        brt_patience patience = patience_left();
        while (is_undelivered(stream) && brt_patience_lasts(&patience, stream, berth_now())) {
            brt_nap(BERTH_MILLISECOND);
        }
        brt_lock_drop(&stream->home.lock);
    }
}

static void visit_port(berth_port *port, void *unused)
{
    (void)unused;
    atomic_store(&port->holds_sends, false);
    brt_handles_each(port, await_output);
    end_helper();
    brt_handles_each(port, await_delivery);
}

void brt_exiting(brt_delivery_check *check)
{
    exit_began = exit_began ? exit_began : berth_now();
    is_undelivered = check;
    brt_registry_each(visit_port, NULL);
}

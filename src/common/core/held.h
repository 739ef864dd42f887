/* Held steps. A worker with more to do keeps small transfers back for a moment, so that sends on
 * one stream can be gathered, and the steps of many handles made in one call.
 *
 * The operation stays on its handle, as BRT_HELD, and the handle joins the worker's list. One flush
 * makes every step on that list: before the worker polls, sleeps or steps aside, when the list is
 * overdue, or from the watcher if the worker is stuck. Whatever stops a held operation makes its
 * step first, so it gets the attempt that it would have had at once.
 *
 * Only the worker adds to its list, and any thread may take all of it. A handle is on one list at
 * most, and may stay there with nothing held, even beyond its close: slots last as long as the
 * port. It joins and leaves under its own lock. */
#ifndef BRT_CORE_HELD_H
#define BRT_CORE_HELD_H

#include "objects/handle.h"
#include "objects/worker.h"

/* The most steps that a backend is asked to make together. */
#define BRT_BATCH_STEPS 256

/* The calling thread's record, if it may hold this step; else null. Only an operation's first step
 * is held, inside its starting call. */
static inline brt_worker *brt_holder_of(const brt_op *op)
{
    brt_worker *worker = brt_serving(brt_op_port(op));
    return worker && brt_op_state_of(op) == BRT_STARTING && !brt_worker_blocked(worker) ? worker
                                                                                        : NULL;
}

static inline bool brt_holds_any(const brt_worker *worker)
{
    return brt_load_relaxed(&worker->newest_held) || brt_load_relaxed(&worker->held_submitter);
}

/* Whether other steps are likely to be made with one that the worker holds now. */
static inline bool brt_has_backlog(const brt_worker *worker)
{
    return worker->backlog || brt_holds_any(worker);
}

/* With the home locked. The caller then leaves the operation BRT_HELD, unless this gives false. */
bool brt_hold_step(brt_worker *holder, const brt_op *op);

/* A queue of the backend's, for steps that wait in the kernel and are cheaper to submit together.
 */
typedef struct brt_submitter {
    void (*submit)(struct brt_submitter *self); /* any thread, with no home locked */
} brt_submitter;

/* For the worker's own thread, with the submitter's queue locked: gives true if the worker's next
 * flush will call it. That is worth waiting for if the worker has a backlog, or the device is
 * `busy`. */
bool brt_hold_submission(brt_worker *holder, brt_submitter *submitter, bool busy);

/* For the worker's own thread. It goes by the pulse's reading of the clock, which is fresh unless
 * handlers have been quick. */
static inline bool brt_held_overdue(const brt_worker *worker)
{
    return worker->pulse.checked_at > worker->held_until && brt_holds_any(worker);
}

/* Any thread, with no home locked. */
void brt_held_flush(brt_worker *worker);

#endif

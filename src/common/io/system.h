/* What providers share. */
#ifndef BRT_IO_SYSTEM_H
#define BRT_IO_SYSTEM_H

#include "core/core.h"
#include "objects/backend.h"
#include "objects/handle.h"

/* ---- The system's entries ----
 * What the providers share whose steps are the system's to make.
 *
 * Such a provider names an entry, `extern const brt_system_op brt_system_KIND`, which each system
 * defines: one that is missing fails to link. What is in an entry is the system's own business. */

typedef struct brt_system_op brt_system_op;

/* Results of a step, beyond berth_status. One that gives BERTH_CANCELLED without having been asked
 * to is started again. */
enum {
    BRT_SUBMITTED_STEP = 256, /* from brt_system_start: brt_op_report will follow, once */
    BRT_HELD_STEP,            /* from brt_system_start, after brt_hold_step */
    BRT_BLOCKING,             /* call brt_system_perform on a file thread */
    BRT_AGAIN,                /* nothing happened: start it again, unless it was asked to stop */
    BRT_LATER,                /* likewise, after a pause */
    BRT_CANCELLED_FOR_GOOD,   /* it ends with BERTH_CANCELLED, whether or not it was asked to */
    BRT_NO_BUFFERS            /* likewise, once the buffer pool has a buffer; data is ready */
};

/* The next three are the system's, and dispatch through the operation's entry. */

/* Begins one step, under the home's lock, on any thread. Returns its result if that is known at
 * once. The step must reach the kernel with no further call, and outlive this thread. */
brt_result brt_system_start(brt_op *op);

/* Asks a submitted step to stop, under the home's lock. Returns true if it was withdrawn untouched,
 * so that no report will follow. */
bool brt_system_cancel(brt_op *op);

/* Does a BRT_BLOCKING step, on a file thread, with no lock held and `op->backend` unset. It returns
 * a result of the step, not BRT_BLOCKING or BRT_SUBMITTED_STEP. */
brt_result brt_system_perform(brt_op *op);

/* Takes what the beginning of a step gave. */
static inline brt_next brt_step_begun(brt_op *op, brt_result result)
{
    if (result.status != BRT_SUBMITTED_STEP && result.status != BRT_HELD_STEP) {
        return brt_op_provider(op)->advance(op, result);
    }
    op->phase = result.status == BRT_SUBMITTED_STEP ? BRT_SUBMITTED : BRT_HELD;
    return BRT_UNDER_WAY;
}

/* A provider's `start`, or the end of one. */
brt_next brt_step_start(brt_op *op);

/* A provider's `withdraw`. */
bool brt_step_withdraw(brt_op *op);

/* A provider's `advance`, if one step that succeeds ends the operation. */
brt_next brt_step_advance(brt_op *op, brt_result result);

/* Adds a step's count to `done`, and gives the part of it that is known. */
static inline uint64_t brt_step_count(brt_op *op, uint64_t bytes)
{
    op->done = bytes == BERTH_BYTES_UNKNOWN ? bytes : op->done + bytes;
    return bytes == BERTH_BYTES_UNKNOWN ? 0 : bytes;
}

brt_next brt_step_classify_failure(brt_op *op, brt_result result, bool more);

/* The end of an `advance` that has counted the step. `more` says that something is left to move. */
static inline brt_next brt_step_classify(brt_op *op, brt_result result, bool more)
{
    if (result.status) {
        return brt_step_classify_failure(op, result, more);
    }
    return more ? brt_op_go_on_unless_stopped(op) : brt_op_end(op, BERTH_OK, 0);
}

/* Whether a result is an error of the system's, which brt_step_classify ends the operation with. */
static inline bool brt_step_failed(brt_result result)
{
    return result.status && result.status != BERTH_CANCELLED && result.status < BRT_SUBMITTED_STEP;
}

/* Makes the handle for what a step has opened, if it succeeded. Gives the result, or the failure to
 * make it. */
brt_result brt_step_wrap(brt_op *op, brt_result result, brt_identity is, berth_handle **opened);

/* The entries of a brt_provider that most of these have alike. */
#define BRT_SYSTEM_STEPS(entry) .system = &(entry), .withdraw = brt_step_withdraw

/* For a backend's `release`: has a file thread discard `native`. Gives false if none can. */
bool brt_discard_on_file_thread(berth_port *port, berth_native native, brt_identity is);

/* ---- Backlog ----
 * The bytes that a handle's operations have yet to hand to the system. A provider adds its own when
 * it is admitted, and has removed them all when it ends. The home is locked. */

static inline void brt_backlog_add(const brt_op *op, uint64_t bytes)
{
    brt_op_handle(op)->backlog += bytes;
}

/* Does nothing for an operation that was refused. */
static inline void brt_backlog_remove(const brt_op *op, uint64_t bytes)
{
    if (op->flags & BRT_ON_HANDLE) {
        brt_op_handle(op)->backlog -= bytes;
    }
}

/* ---- Gathering ----
 * What gathering operations share. The first of an ordered list makes one step for itself and for
 * those like it that wait behind. It then gives each its part, so that they are over when their
 * turn comes. The home is locked. */

/* The operation next in the list, or null. */
static inline brt_op *brt_op_next(const brt_op *op)
{
    if (brt_op_state_of(op) != BRT_PENDING) {
        return NULL; /* it is not on the list yet */
    }
    brt_link *link = brt_list_next(&brt_op_handle(op)->queues[op->queue], &op->link);
    return link ? BRT_OP_OF(link) : NULL;
}

/* Likewise, if it is of the same kind. */
static inline brt_op *brt_op_behind(const brt_op *op)
{
    brt_op *next = brt_op_next(op);
    return next && next->provider == op->provider ? next : NULL;
}

/* Likewise, unless that has been asked to stop. */
static inline brt_op *brt_op_to_gather(const brt_op *op)
{
    brt_op *next = brt_op_behind(op);
    return next && !next->status ? next : NULL;
}

/* While a step runs with the home unlocked, those that it gathered are PARKED, and cannot be
 * withdrawn. Gives the next of them, which is WAITING again, or null. */
static inline brt_op *brt_op_ungather(const brt_op *op)
{
    brt_op *next = brt_op_behind(op);
    if (!next || next->phase != BRT_PARKED) {
        return NULL;
    }
    next->phase = BRT_WAITING;
    return next;
}

#endif

/* An operation's life: it starts, makes steps and finishes, unless a cancel, a timer or a close
 * cuts in. */
#ifndef BRT_CORE_CORE_H
#define BRT_CORE_CORE_H

#include "objects/handle.h"
#include "objects/op.h"
#include "objects/worker.h"

/* ---- Starting ----
 * Starting an operation. A starting call claims its ticket, fills in its arguments, and ends with
 * one of the functions below. A `refusal` other than BERTH_OK is what it found wrong with them. */

/* Takes a free ticket, unless its task has been stopped and this is no close. The acquire pairs
 * with brt_op_free. */
static inline berth_status brt_op_claim(berth_ticket *ticket, const brt_provider *provider)
{
    if (!ticket) {
        return BERTH_INVALID_ARGUMENT;
    }
    brt_op *op = brt_op_of(ticket);
    uint64_t word = brt_load_relaxed(&op->word);
    if ((word & BRT_STATE_MASK) != BRT_FREE) {
        return BERTH_IN_USE;
    }
    uint64_t claimed = (word ? word : brt_id_new() << BRT_STATE_BITS) | BRT_STARTING;
    if (!atomic_compare_exchange_strong_explicit(&op->word, &word, claimed, memory_order_acquire,
                                                 memory_order_relaxed)) {
        return BERTH_IN_USE;
    }
    /* A task's ticket always asks for inline completion, so only such tickets are checked for a
     * stopped task. */
    berth_status refusal = op->flags & BRT_WANTS_INLINE ? brt_await_refusal(op) : BERTH_OK;
    if (refusal && !(provider->traits & BRT_FREES_HANDLE)) {
        atomic_store_explicit(&op->word, BRT_FREE, memory_order_release); /* as brt_op_free */
        return refusal;
    }
    brt_op_set_provider(op, provider);
    op->phase = BRT_WAITING;
    op->status = BERTH_OK;
    op->queue = BRT_UNORDERED;
    op->done = 0;
    op->native_error = 0;
    op->wheel = 0;
    op->drain_timed = false;
    op->progress = 0;
    return BERTH_OK;
}

berth_status brt_start_on_handle(berth_handle *handle, brt_op *op, berth_status refusal);
berth_status brt_start_on_port(berth_port *port, brt_op *op, void *key, berth_status refusal);
berth_status brt_op_refuse(brt_op *op, berth_status refusal);

/* Whether an awaited operation is to be refused for a local that would have to stay in place. */
bool brt_op_needs_local(brt_op *op);

/* Whether a kind with a short cut of its own may complete the operation inline, in place of the
 * calls above. Its arguments are filled in. */
static inline bool brt_op_may_skip_start(brt_op *op)
{
    return (op->flags & BRT_WANTS_INLINE) && !(brt_is_awaited(op) && brt_op_needs_local(op));
}

/* A whole starting call, for a kind that has no arguments. */
berth_status brt_start_plain(berth_handle *handle, berth_ticket *ticket,
                             const brt_provider *provider);

/* Starts a claimed operation on a locked handle that is known to take it, even if it is closing.
 * `worker` is from brt_port_ref. */
berth_status brt_op_begin(berth_handle *handle, brt_op *op, brt_worker *worker);

/* Whether a locked handle takes an operation of the program's: BERTH_OK, or the refusal. */
berth_status brt_handle_admits(const berth_handle *handle, const brt_provider *provider);

/* ---- Steps ----
 * Driving an operation from step to step. Unless it says otherwise, a function that takes a pending
 * operation needs its home locked. */

/* Both give true if the operation is over, with its status set, and must be concluded. */
bool brt_op_run(brt_op *op);
bool brt_op_absorb(brt_op *op, brt_result result);

/* With no lock held: reports the result of a step that was under way. Whatever that finishes is
 * queued; except that _keep returns the first of them, or null, for a backend's brt_fetch. */
void brt_op_report(brt_op *op, brt_result result);
brt_op *brt_op_report_keep(brt_op *op, brt_result result);

/* Likewise, with the home locked. */
void brt_op_report_locked(brt_op *op, brt_result result);

/* Makes a step that was held. Gives true if that has finished the operation. */
bool brt_op_make_held_step(brt_op *op);

/* The first operation of a locked handle's output, if its step is held; else null. */
static inline brt_op *brt_held_output(const berth_handle *handle)
{
    brt_link *first = handle->queues[BRT_OUTBOUND].first;
    return first && BRT_OP_OF(first)->phase == BRT_HELD ? BRT_OP_OF(first) : NULL;
}

/* Makes that step, if there is one. */
void brt_handle_flush(berth_handle *handle);

/* For providers. */

static inline brt_next brt_op_end(brt_op *op, int status, int32_t native_error)
{
    op->status = (uint8_t)status;
    op->native_error = native_error;
    return BRT_OVER;
}

static inline brt_next brt_op_go_on_unless_stopped(const brt_op *op)
{
    return op->status ? BRT_OVER : BRT_GO_ON;
}

/* Waits for `duration`, or until the deadline. Then it ends with `error`, or goes on if that is
 * BERTH_OK. */
brt_next brt_op_pause(brt_op *op, berth_time duration, berth_status error);

/* For the timer wheel, when the pause is over. Gives true if the operation is. */
bool brt_op_unpause(brt_op *op);

/* ---- Finishing ----
 * A handle's lists, and the way from there to the port's queue. Only the first operation of an
 * ordered list is ever under way; one behind it that has a status was stopped, and finishes when
 * its turn comes. Every function needs the home locked. */

/* Whether the first operation of a handle's list may run. */
static inline bool brt_queue_open(const berth_handle *handle, unsigned queue)
{
    const brt_link *sending = handle->queues[BRT_OUTBOUND].first;
    return queue != BRT_INBOUND || !sending || !brt_op_is(BRT_OP_OF(sending), BRT_HOLDS_UP_INPUT);
}

/* Finishes a pending operation that is over, and runs those that waited for it. */
void brt_op_conclude(brt_op *op);

/* Starts again those of one kind that only wait, on the unordered list. */
void brt_handle_retry(berth_handle *handle, const brt_provider *provider);

/* Records in the handle that one of its operations has failed. */
void brt_handle_note_failure(berth_handle *handle, const brt_op *op);

/* Queues the completion of an operation that is on no list or wheel. */
void brt_op_finish(brt_op *op);

/* Needs no lock, once the operation is over. */
static inline void brt_op_describe(brt_op *op, berth_completion *completion)
{
    const brt_provider *provider = brt_op_provider(op);
    berth_handle *handle = op->flags & BRT_ON_HANDLE ? brt_op_handle(op) : NULL;
    bool own_key = !handle || (op->flags & BRT_OWN_KEY);
    bool named = own_key ? op->flags & BRT_HAS_OWNER : !(provider->traits & BRT_FREES_HANDLE);
    *completion = (berth_completion){
        .ticket = (berth_ticket *)(void *)op,
        .key = own_key ? op->key : handle->key,
        .bytes = op->done,
        .status = (berth_status)op->status,
        .native_error = op->native_error,
        .handle = named ? handle : NULL,
    };
    if (provider->describe && !op->status) {
        provider->describe(op, completion);
    }
}

/* ---- Cancelling ----
 * Stopping operations from outside: a cancel, a deadline, a close or a shutdown. */

/* With the home locked. */
void brt_op_stop(brt_op *op, berth_status reason);

/* Stops every operation of a locked handle, but for those with a trait in `spared`. */
void brt_handle_stop_ops(berth_handle *handle, unsigned spared);

typedef berth_status brt_op_action(brt_op *op, const void *argument);

/* Calls `act`, with the home locked, if operation `id` is pending on the ticket, and gives its
 * status; else BERTH_NOT_PENDING or BERTH_FORKED. Any thread, even while the port is destroyed. */
berth_status brt_if_pending(berth_ticket *ticket, berth_id id, brt_op_action *act,
                            const void *argument);

/* Cancels what is pending on a parent's ticket, if anything: see core/inner.h. */
void brt_cancel_inner(berth_ticket *ticket);

/* For a port with nothing outstanding, before it is freed: waits for every call that may have seen
 * one of its operations pending. No lock may be held. */
void brt_cancels_wait(void);

/* In a forked child, where a lock may be held by a thread that is not there. */
void brt_cancels_forked(void);

/* ---- Timers ----
 * A port's timer wheels, one for each lane that the backend has. They time deadlines and pauses,
 * and are the homes of the timers that have no owner. */

berth_status brt_wheels_open(berth_port *port);
void brt_wheels_free(berth_port *port);

/* Stops the operations whose home is a wheel. */
void brt_wheels_cancel_all(berth_port *port);

/* With the home locked: puts the operation on a wheel for `timer.when`, and takes it off if it is
 * on one. */
void brt_op_arm(brt_op *op);
void brt_op_take_off_wheel(brt_op *op);

/* With the home locked: gives an operation that is on a wheel a new `timer.when`. */
void brt_op_rearm(brt_op *op, berth_time when);

static inline void brt_op_disarm(brt_op *op)
{
    if (op->wheel) {
        brt_op_take_off_wheel(op);
    }
}

/* Starts a claimed operation that only waits for `timer.when`, with a wheel for its home. Gives
 * BERTH_OK, or BERTH_SHUT_DOWN for the caller to refuse it with. */
berth_status brt_start_on_wheel(berth_port *port, brt_op *op);

/* brt_op_conclude for such an operation. */
void brt_conclude_on_wheel(brt_op *op);

/* For a backend, with no lock held: when `wheel` next needs expiring, or BERTH_FOREVER. */
berth_time brt_timers_next(berth_port *port, uint32_t wheel);
void brt_timers_expire(berth_port *port, uint32_t wheel);

/* ---- Closing ----
 * Closing. Every operation holds a reference to its handle until its handler ends; whoever drops
 * the last one after a close runs the close's own operation. */

/* The operations with a trait in `spared` have until `deadline` to finish. */
typedef struct brt_drain {
    berth_time deadline;
    unsigned spared;
} brt_drain;

/* Marks a locked handle as closing, and stops its operations. `op` is claimed. It may be null, and
 * so may `drain`. The caller then has a reference. */
void brt_close_begin(berth_handle *handle, brt_op *op, const brt_drain *drain);

void brt_handle_unreferenced(berth_handle *handle);

/* Drops a reference. No lock may be held. */
static inline void brt_handle_drop(berth_handle *handle)
{
    if (atomic_fetch_sub(&handle->balance, 1) == 1) {
        brt_handle_unreferenced(handle);
    }
}

/* Frees a handle whose close has been delivered. */
void brt_handle_free(berth_handle *handle);

/* Closes and frees a handle that has nothing in flight. */
void brt_handle_discard(berth_handle *handle);

/* ---- Wait queues ----
 * A queue of pending operations that wait for something other than the backend. Its lock comes
 * after any home's, so taking an operation out by way of the list needs care. */

typedef struct brt_wait_queue {
    brt_lock lock;
    brt_list ops;
} brt_wait_queue;

/* Locks the home of `op` while holding `inner`, the lock that keeps `op` pending. If the home is
 * busy, it drops `inner` until the home is free, and gives false: `op` may then be gone. */
static inline bool brt_lock_home_under(brt_op *op, brt_lock *inner)
{
    brt_home *home = brt_load_relaxed(&op->home);
    if (brt_lock_try(&home->lock)) {
        return true;
    }
    brt_lock_drop(inner);
    brt_lock_take(&home->lock);
    brt_lock_drop(&home->lock);
    brt_lock_take(inner);
    return false;
}

/* With the operation's home locked, and the queue's lock held. */
static inline void brt_wait_queue_add(brt_wait_queue *queue, brt_op *op)
{
    BRT_ASSERT(brt_op_home_is_locked(op) && brt_lock_is_held(&queue->lock));
    op->phase = BRT_PARKED;
    brt_list_append(&queue->ops, &op->wait_link);
}

/* With the queue's lock held: removes its first operation, and returns it with its home locked. */
static inline brt_op *brt_wait_queue_shift(brt_wait_queue *queue)
{
    while (queue->ops.first) {
        brt_op *op = BERTH_CONTAINER_OF(queue->ops.first, brt_op, wait_link);
        if (brt_lock_home_under(op, &queue->lock)) {
            brt_list_remove(&queue->ops, &op->wait_link);
            return op;
        }
    }
    return NULL;
}

/* With the operation's home locked. */
static inline void brt_wait_queue_remove(brt_wait_queue *queue, brt_op *op)
{
    brt_lock_take(&queue->lock);
    brt_list_remove(&queue->ops, &op->wait_link);
    brt_lock_drop(&queue->lock);
}

#endif

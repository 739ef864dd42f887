/* Cancelling. A canceller finds the port through the ticket, so it cannot take a reference to the
 * port before it touches the port's memory. Instead it holds one of the process's gates, chosen by
 * its thread, from before it last reads the ticket until it has done. A destroy passes through
 * every gate once nothing is pending. A gate's lock comes before a home's. */
#include "core/core.h"

#include "core/inner.h"
#include "objects/worker.h"

#include <string.h>

#define GATES 61 /* a prime, since Windows numbers its threads in fours */

static struct {
    _Alignas(64) brt_lock lock;
} gates[GATES];

typedef brt_lock *gate_pointer;
BRT_THREAD_LOCAL(gate_pointer, own_gate)

static brt_lock *enter_gate(void)
{
    brt_lock **gate = own_gate();
    if (!*gate) {
        *gate = &gates[berth_thread_id() % GATES].lock;
    }
    brt_lock_take(*gate);
    return *gate;
}

void brt_cancels_wait(void)
{
    for (size_t i = 0; i < GATES; i++) {
        brt_lock_take(&gates[i].lock);
        brt_lock_drop(&gates[i].lock);
    }
}

void brt_cancels_forked(void)
{
    memset(gates, 0, sizeof gates);
}

/* Takes the operation back from whoever has it, or gives false if a report will come. */
static bool withdraw(brt_op *op)
{
    if (op->phase == BRT_PAUSED) {
        op->native_error = 0;
    }
    return op->phase == BRT_WAITING || op->phase == BRT_PAUSED || brt_op_provider(op)->withdraw(op);
}

void brt_op_stop(brt_op *op, berth_status reason)
{
    BRT_ASSERT(brt_op_home_is_locked(op) && brt_op_state_of(op) == BRT_PENDING && reason);
    if (op->phase == BRT_HELD && brt_op_make_held_step(op)) {
        return;
    }
    if (op->status) {
        if (op->phase == BRT_WAITING) {
            brt_op_conclude(op); /* it was already marked to fail */
        }
        return;
    }
    op->status = (uint8_t)reason;
    if (withdraw(op)) {
        brt_op_conclude(op);
    }
}

static bool is_spared(const brt_op *op, unsigned spared)
{
    return op->status || brt_op_is(op, spared);
}

/* Only the first operation is stopped. Those behind it are marked, so that they complete in order.
 */
static void stop_ordered(berth_handle *handle, unsigned queue, unsigned spared)
{
    brt_list *list = &handle->queues[queue];
    BRT_LIST_EACH (link, list) {
        if (link != list->first && !is_spared(BRT_OP_OF(link), spared)) {
            BRT_OP_OF(link)->status = BERTH_CANCELLED;
        }
    }
    if (list->first && !is_spared(BRT_OP_OF(list->first), spared)) {
        brt_op_stop(BRT_OP_OF(list->first), BERTH_CANCELLED);
    }
}

/* Try held sends once before stopping them, as they would have been tried without the hold. */
void brt_handle_stop_ops(berth_handle *handle, unsigned spared)
{
    stop_ordered(handle, BRT_INBOUND, spared);
    brt_handle_flush(handle);
    stop_ordered(handle, BRT_OUTBOUND, spared);
    brt_list *list = &handle->queues[BRT_UNORDERED];
    for (brt_link *link = list->first, *next; link; link = next) {
        next = brt_list_next(list, link);
        if (!is_spared(BRT_OP_OF(link), spared)) {
            brt_op_stop(BRT_OP_OF(link), BERTH_CANCELLED);
        }
    }
}

/* An operation as it was a moment ago. */
typedef struct snapshot {
    brt_op *op;
    uint64_t word;
    brt_home *home; /* null if it was not pending, or has been delivered and the ticket zeroed */
} snapshot;

static snapshot take_snapshot(berth_ticket *ticket, berth_id id)
{
    brt_op *op = brt_op_of(ticket);
    uint64_t pending = id << BRT_STATE_BITS | BRT_PENDING;
    bool found = !(id >> (64 - BRT_STATE_BITS)) && atomic_load(&op->word) == pending;
    return (snapshot){op, pending, found ? brt_load_relaxed(&op->home) : NULL};
}

/* Locks the operation's home, if it is still pending. */
static inline berth_status lock_if_pending(snapshot seen)
{
    if (!seen.home || brt_port_inherited(seen.home->port)) {
        return seen.home ? BERTH_FORKED : BERTH_NOT_PENDING;
    }
    brt_lock_take(&seen.home->lock);
    if (atomic_load(&seen.op->word) != seen.word) {
        brt_lock_drop(&seen.home->lock);
        return BERTH_NOT_PENDING;
    }
    return BERTH_OK;
}

static berth_status stop_cancelled(brt_op *op, const void *unused)
{
    (void)unused;
    brt_op_stop(op, BERTH_CANCELLED);
    return BERTH_OK;
}

static inline berth_status act_on(snapshot seen, brt_op_action *act, const void *argument)
{
    berth_status status = lock_if_pending(seen);
    if (!status) {
        status = act(seen.op, argument);
        brt_lock_drop(&seen.home->lock);
    }
    return status;
}

void brt_cancel_inner(berth_ticket *ticket)
{
    snapshot seen = take_snapshot(ticket, berth_ticket_id(ticket));
    if (seen.home && brt_parent_holds(seen.op->parent, seen.home)) {
        brt_op_stop(seen.op, BERTH_CANCELLED);
    } else {
        act_on(seen, stop_cancelled, NULL);
    }
}

/* A worker keeps its own port alive, so it needs no gate for a timer on its wheel. A wheel begins
 * with its home, and `home` is only compared. */
static bool is_own_wheel(const brt_home *home)
{
    const brt_worker *worker = brt_here()->serving;
    return worker && (const void *)home ==
                         brt_load_relaxed(&worker->port->wheels[brt_load_relaxed(&worker->wheel)]);
}

BRT_HOT berth_status if_pending(berth_ticket *ticket, berth_id id, brt_op_action *act,
                                const void *argument)
{
    snapshot seen = take_snapshot(ticket, id);
    if (!seen.home || is_own_wheel(seen.home)) {
        return act_on(seen, act, argument);
    }
    brt_lock *gate = enter_gate();
    seen = take_snapshot(ticket, id); /* the first snapshot may be of a freed port */
    berth_status status = act_on(seen, act, argument);
    brt_lock_drop(gate);
    return status;
}

berth_status brt_if_pending(berth_ticket *ticket, berth_id id, brt_op_action *act,
                            const void *argument)
{
    return if_pending(ticket, id, act, argument);
}

berth_status berth_cancel(berth_ticket *ticket, berth_id id)
{
    return ticket ? if_pending(ticket, id, stop_cancelled, NULL) : BERTH_INVALID_ARGUMENT;
}

/* Inner operations: the one way in which berth builds an operation from others.
 *
 * A parent is a record with tickets of its own, and it uses them in ordinary starting calls. It is
 * guarded by the locks of its homes, which are held when it starts or cancels an inner operation,
 * and when it is resumed with the completion of one. An inner operation differs from the program's:
 *
 *   - It is in no serial context, and is delivered inside a wait, unseen.
 *   - It may be on one of the parent's own homes.
 *   - A closing or covered handle takes it, so the parent has to end it in time.
 *   - After a shutdown it gets one attempt, unless the parent outlasts that or the handle is
 *     SPARED. A timer is refused.
 *   - If it asks to complete inline, it does whenever it is over at once. */
#ifndef BRT_CORE_INNER_H
#define BRT_CORE_INNER_H

#include "objects/op.h"

typedef struct brt_parent {
    brt_home *homes[2]; /* locked in this order; either may be null */
    /* It may free the parent, once no inner operation is busy. */
    void (*resume)(struct brt_parent *self, const berth_completion *done);
    bool outlasts_shutdown;
} brt_parent;

/* Prepares a ticket that is not busy for its starting call. */
static inline berth_ticket *brt_inner(berth_ticket *ticket, brt_parent *parent)
{
    berth_ticket_init(ticket, NULL);
    brt_op_of(ticket)->parent = parent;
    brt_op_of(ticket)->flags = BRT_INNER;
    return ticket;
}

/* From the starting call until the parent is resumed. An all-zero ticket is not busy. */
static inline bool brt_inner_busy(const berth_ticket *ticket)
{
    return brt_op_state_of((const brt_op *)(const void *)ticket) != BRT_FREE;
}

static inline bool brt_parent_holds(const brt_parent *parent, const brt_home *home)
{
    return home == parent->homes[0] || home == parent->homes[1];
}

/* These two take a copy, since a parent may be gone by the time that it is unlocked. */
static inline void brt_parent_lock(brt_parent parent)
{
    for (size_t i = 0; i < 2 && parent.homes[i]; i++) {
        brt_lock_take(&parent.homes[i]->lock);
    }
}

static inline void brt_parent_unlock(brt_parent parent)
{
    for (size_t i = 0; i < 2 && parent.homes[i]; i++) {
        brt_lock_drop(&parent.homes[i]->lock);
    }
}

/* Defined in threads/loop.c. Serves the port until `deadline` for inner operations alone, on a
 * thread that has no handler. The program's completions go back to the queue. */
berth_status brt_port_run_inner(berth_port *port, berth_time deadline);

#endif

/* Handles of any kind: closing, readiness, and moving one to another process. */
#ifndef BRT_IO_HANDLE_H
#define BRT_IO_HANDLE_H

#include "core/core.h"
#include "io/stream.h"
#include "io/system.h"
#include "objects/handle.h"

/* ---- Standard streams ----
 * What each system supplies for standard streams and terminals. Failures go through brt_fail. */

/* Makes the handle for a duplicate of a standard stream. */
berth_status brt_standard_open(berth_port *port, berth_standard which, berth_handle **stream);

/* These run under the lock of a BRT_HANDLE_PIPE; the second only for a terminal. */
bool brt_is_terminal(const berth_handle *stream);
berth_status brt_terminal_size(const berth_handle *terminal, uint32_t *columns, uint32_t *rows);

/* ---- Readiness ----
 * Waiting until a foreign socket is ready. The operation's queue says in which direction. */

extern const brt_system_op brt_system_readiness;

/* The system's: whether a wait that succeeds may use the object's readiness up. */
bool brt_wait_takes_signal(berth_handle *foreign);

/* ---- Lingering ----
 * What a stream's close waits for, and a shutdown for its copies. Every function needs the handle
 * locked. */

/* Unless the program has given a timeout, a close waits this long at most, and gives up on a peer
 * that has taken nothing for BRT_CLOSE_PATIENCE. */
#define BRT_CLOSE_TIME_MAX (60 * BERTH_SECOND)
#define BRT_CLOSE_PATIENCE (5 * BERTH_SECOND)

/* A wait for a peer that reads. No event tells of that, so the waiter looks now and then. */
typedef struct brt_patience {
    uint64_t unsent; /* at the last look, or 0 before the first */
    berth_time began, moved_at;
} brt_patience;

/* Looks at the stream, and gives false once either of those times has passed. */
bool brt_patience_lasts(brt_patience *self, berth_handle *stream, berth_time now);

/* How long to wait for the system to deliver what it has taken. */
typedef enum brt_delivery {
    BRT_NOT_AT_ALL,
    BRT_WHILE_READING,  /* until the peer pauses */
    BRT_UNTIL_DELIVERED /* and giving up is a failure */
} brt_delivery;

typedef struct brt_close_plan {
    berth_time deadline;
    uint8_t spared;   /* the operations with one of these traits have until then */
    uint8_t delivery; /* a brt_delivery */
    bool drains;      /* it is the program's draining close */
    bool layered;     /* it is a layer's close of the stream beneath, and outlasts a shutdown */
    bool peer_may_still_send; /* wait for the peer to end its side, or to stop sending */
} brt_close_plan;

typedef struct brt_linger brt_linger;

/* Before the close begins. Gives null if it has nothing to wait for, or cannot wait, and then takes
 * out of the plan what would have no bound. */
brt_linger *brt_linger_make(berth_handle *handle, brt_close_plan *plan);

/* An inner ticket for a close that has none. */
berth_ticket *brt_linger_ticket(brt_linger *self);

/* As the close begins; and each time that the handle's last reference has gone. The second gives
 * true if it has taken references again. */
void brt_linger_for_sends(brt_linger *self);
bool brt_linger_for_peer(brt_linger *self);

/* As the close finishes. `self` may be null. */
void brt_linger_end(brt_linger *self);

/* Before a shutdown cancels anything: gives the copies on a handle, if it has any, the time that a
 * close would. It takes any slot. */
void brt_linger_for_shutdown(berth_handle *handle);

/* ---- Closing ----
 * A close that has a ticket. Its step does what the backend's `release` does, with nothing else in
 * flight, and is never cancelled. */

typedef struct brt_close_args {
    brt_close_plan plan;
    brt_linger *linger; /* or null */
} brt_close_args;

BRT_ARGS(brt_close_args, brt_close_args_of);

extern const brt_system_op brt_system_close;

/* A close of any kind. With an inner ticket, it also closes a covered handle. */
berth_status brt_close(berth_handle *handle, berth_ticket *ticket, const brt_close_plan *plan);

/* The plan of a locked stream's draining close, or null if it has none. */
static inline const brt_close_plan *brt_draining_plan(const berth_handle *stream)
{
    const brt_op *op = stream->flags & BRT_HANDLE_CLOSING ? stream->close_op : NULL;
    return op && brt_close_args_of(op)->plan.drains ? &brt_close_args_of(op)->plan : NULL;
}

/* ---- Moving to another process ----
 * Moving a handle's object to another process. The handle is reserved, which keeps the program's
 * operations off it until it is known whether the one that moves it has started. */

/* With the handle locked. */
static inline bool brt_move_is_blocked(const berth_handle *handle)
{
    bool busy = (handle->flags & BRT_HANDLE_COVERED) || handle->backlog;
    for (unsigned queue = 0; queue < BRT_QUEUES; queue++) {
        busy = busy || handle->queues[queue].first;
    }
    return busy;
}

/* With the handle locked. It takes a reference. */
static inline void brt_move_reserve(berth_handle *handle)
{
    handle->flags |= BRT_HANDLE_COVERED;
    brt_handle_take(handle);
}

/* If the move has `started`, this closes the handle, and the reservation's
 * reference is the mover's to drop. Otherwise it drops that. The caller has one to the port. */
static inline void brt_move_conclude(berth_handle *handle, bool started)
{
    brt_lock_take(&handle->home.lock);
    handle->flags &= ~BRT_HANDLE_COVERED;
    if (started) {
        handle->is.adopted |= handle->is.family != 0; /* an IP socket then outlives its close */
        brt_close_begin(handle, NULL, NULL);
    }
    brt_lock_drop(&handle->home.lock);
    brt_handle_drop(handle);
}

#endif

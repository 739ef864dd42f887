/* Moving a handle's object to another process. The handle is reserved, which keeps the program's
 * operations off it until it is known whether the one that moves it has started. */
#ifndef BRT_IO_HANDOVER_MOVE_H
#define BRT_IO_HANDOVER_MOVE_H

#include "core/close.h"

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

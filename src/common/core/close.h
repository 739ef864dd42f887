/* Closing. Every operation holds a reference to its handle until its handler ends; whoever drops
 * the last one after a close runs the close's own operation. */
#ifndef BRT_CORE_CLOSE_H
#define BRT_CORE_CLOSE_H

#include "objects/handle.h"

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

#endif

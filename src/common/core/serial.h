/* Serial contexts. One completion at a time is with the port, from its queueing until its handler
 * ends; the others wait in the context, so no worker ever blocks for one.
 *
 * A handle's `serial` is guarded by its lock, which is taken before the context's. A handle moves
 * out only between two handlers, so none of its completions is with the port as it does. */
#ifndef BRT_CORE_SERIAL_H
#define BRT_CORE_SERIAL_H

#include "objects/handle.h"
#include "process/process.h"

/* Each handle in it has a reference, and there is one more while it is busy. */
typedef struct brt_serial {
    berth_context context;
    brt_lock lock; /* guards the rest */
    bool busy;
    brt_ready waiting;
    brt_list moves;
} brt_serial;

/* Gives true if the FINISHED operation may be queued now; if not, it is when its turn comes. */
bool brt_serial_enter(brt_serial *serial, brt_op *op);

/* At the end of its handler. No lock may be held. */
void brt_serial_exit(brt_serial *serial);

/* How many completions wait for their turn. It counts them one by one. */
size_t brt_serial_backlog(brt_serial *serial);

/* For a locked handle that has a context: the one that it is in, or is on its way to. */
brt_serial *brt_serial_of(const berth_handle *handle);

/* Sends such a handle to `to`, and unlocks it. Gives BERTH_OK or BERTH_NO_MEMORY. */
berth_status brt_serial_move(berth_handle *handle, brt_serial *to);

#endif

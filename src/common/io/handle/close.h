/* A close that has a ticket. Its step does what the backend's `release` does, with nothing else in
 * flight, and is never cancelled. */
#ifndef BRT_IO_HANDLE_CLOSE_H
#define BRT_IO_HANDLE_CLOSE_H

#include "io/handle/linger.h"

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

#endif

/* Making a file's or a directory's changes durable.
 *
 * The system reports a lost write once, to whichever flush of the handle asks first. So a handle
 * makes one such call at a time, and remembers a failure. A durable write is therefore no call of
 * its own: it is a write that then becomes a flush. */
#ifndef BRT_IO_FILE_FLUSH_H
#define BRT_IO_FILE_FLUSH_H

#include "io/system.h"

/* Every step is a file thread's. */
extern const brt_system_op brt_system_flush;

/* On a file thread, just before the system's call: lets that serve the flushes which wait behind.
 * One that starts later needs a call of its own. */
void brt_flush_gather(brt_op *op);

/* Whether the step may leave out the file's times. */
bool brt_flush_is_of_data(const brt_op *op);

static inline bool brt_writes_through(const brt_op *op)
{
    return brt_op_handle(op)->is.file_flags & BRT_FILE_WRITE_THROUGH;
}

/* The end of a `start`, for an operation that has made its change and has nothing to clean up: it
 * goes on as a flush of data, and keeps its count. `held` is null, or a handle whose reference is
 * to be dropped at its delivery. */
brt_next brt_op_become_flush(brt_op *op, berth_handle *held);

/* With the result of a step that wrote to the file, which may be the report of an earlier loss. */
void brt_flush_note_write(const brt_op *op, brt_result result);

#endif

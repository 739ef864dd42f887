/* Opening a file, by its path or beneath the operation's handle. A step that has opened it ends
 * with brt_open_wrap. */
#ifndef BRT_IO_FILE_OPEN_H
#define BRT_IO_FILE_OPEN_H

#include "io/system.h"

typedef struct brt_open_args {
    char *path;
    uint32_t flags, mode;
    berth_handle *opened;
} brt_open_args;

BRT_KEYED_ARGS(brt_open_args, brt_open_args_of);

extern const brt_system_op brt_system_open, brt_system_open_in;

/* Makes the handle, and gives the step's result. `is` has what the system has learnt of the file:
 * its store and alignment. */
brt_result brt_open_wrap(brt_op *op, berth_native file, uint64_t size, brt_identity is);

#endif

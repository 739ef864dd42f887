/* Reading and writing a file. A step may move only a part, and is never empty. A read
 * at the end gives BERTH_END_OF_STREAM. */
#ifndef BRT_IO_FILE_TRANSFER_H
#define BRT_IO_FILE_TRANSFER_H

#include "io/cursor.h"
#include "io/system.h"

typedef struct brt_transfer_args {
    brt_cursor buffers;
    uint64_t offset, left;
} brt_transfer_args;

BRT_ARGS(brt_transfer_args, brt_transfer_args_of);

extern const brt_system_op brt_system_read, brt_system_write;

/* Whether `bits`, the offsets, sizes and addresses of an operation joined with |, suit a file. */
static inline bool brt_file_suits(const berth_handle *file, uint64_t bits)
{
    return file->is.kind != BRT_HANDLE_FILE ||
           !(bits & (((uint64_t)1 << file->is.alignment_shift) - 1));
}

#endif

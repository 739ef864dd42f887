/* A file as the source of a reader or a relay: it is read from its start to its end, a piece at a
 * time, with inner operations. All-zero is at the start. */
#ifndef BRT_IO_BUFFERED_FILE_SOURCE_H
#define BRT_IO_BUFFERED_FILE_SOURCE_H

#include "io/stream/blocks.h"
#include "objects/handle.h"

typedef struct brt_file_source {
    brt_block *block; /* from a read until the user releases it */
    uint64_t offset;
} brt_file_source;

/* A file that has a position of its own is a stream instead. */
static inline bool brt_is_file_source(const berth_handle *handle)
{
    return handle->is.kind == BRT_HANDLE_FILE && !(handle->is.file_flags & BRT_FILE_POSITIONED);
}

/* A starting call, for the next piece. */
berth_status brt_file_source_read(brt_file_source *source, berth_handle *file,
                                  berth_ticket *ticket);

/* Turns the read's completion into that of a receive, whose `buffer` is in the block. */
berth_completion brt_file_source_take(brt_file_source *source, berth_completion done);

#endif

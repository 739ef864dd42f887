/* Every read is aligned, as an unbuffered file needs. So after a short one, the next begins with
 * bytes that have been given already. */
#include "io/buffered/file_source.h"

static size_t alignment_of(const berth_handle *file)
{
    return file->is.file_flags & BERTH_FILE_UNBUFFERED ? (size_t)1 << file->is.alignment_shift : 1;
}

static char *aligned_start(brt_block *block, size_t alignment)
{
    return block->bytes + (0 - (uintptr_t)block->bytes) % alignment;
}

berth_status brt_file_source_read(brt_file_source *source, berth_handle *file, berth_ticket *ticket)
{
    size_t alignment = alignment_of(file);
    size_t size = alignment > BRT_PIECE ? alignment : BRT_PIECE;
    source->block = brt_block_take(file->home.port, size + alignment);
    berth_status status =
        source->block ? berth_file_read(file, ticket, aligned_start(source->block, alignment), size,
                                        source->offset - source->offset % alignment)
                      : BERTH_NO_MEMORY;
    if (status) {
        brt_block_release(&source->block);
    }
    return status;
}

/* A failure that came after some bytes is met again by the next read. */
berth_completion brt_file_source_take(brt_file_source *source, berth_completion done)
{
    size_t alignment = alignment_of(done.handle);
    uint64_t old = source->offset % alignment;
    if (done.bytes <= old) {
        brt_block_release(&source->block);
        return (berth_completion){.status = done.status ? done.status : BERTH_END_OF_STREAM,
                                  .native_error = done.native_error};
    }
    source->offset += done.bytes - old;
    return (berth_completion){.bytes = done.bytes - old,
                              .buffer = aligned_start(source->block, alignment) + old};
}

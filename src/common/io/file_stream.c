/* A file as the source of a stream's bytes. */
#include "core/core.h"
#include "io/stream.h"

/* ---- Sending a file ---- */

static brt_next advance(brt_op *op, brt_result result)
{
    brt_send_file_args *args = brt_send_file_args_of(op);
    uint64_t bytes = result.bytes == BERTH_BYTES_UNKNOWN ? 0 : result.bytes;
    BRT_ASSERT(bytes <= args->left);
    size_t of_head = bytes < args->head.size ? (size_t)bytes : args->head.size;
    if (of_head) {
        args->head = (berth_buffer){(char *)args->head.data + of_head, args->head.size - of_head};
    }
    args->offset += bytes - of_head;
    return brt_output_advance(op, result);
}

static void delivered(brt_op *op)
{
    brt_handle_drop(brt_send_file_args_of(op)->file);
}

static const brt_provider send_file_provider = {
    .name = "send_file",
    .handles = BRT_ON(TCP) | BRT_ON(LAYER),
    .traits = BRT_OUTPUT_TRAITS,
    BRT_OUTPUT_STEPS(brt_system_send_file),
    .admitted = brt_output_admitted,
    .advance = advance,
    .delivered = delivered,
    .clean_up = brt_output_clean_up,
    .memory = {BRT_COPIED(brt_send_file_args, head)},
};

static berth_status retain_for_sending(berth_handle *file, const berth_handle *stream)
{
    berth_status status = brt_handle_lock(file, BRT_ON(FILE));
    if (status) {
        return status;
    }
    unsigned mode = file->is.file_flags & (BERTH_FILE_READ | BERTH_FILE_UNBUFFERED);
    status = brt_unless(stream && stream->home.port == file->home.port && mode == BERTH_FILE_READ);
    if (!status) {
        brt_handle_take(file);
    }
    return brt_handle_unlock_with(file, status);
}

berth_status berth_send_file(berth_handle *stream, berth_ticket *ticket, const void *head,
                             size_t head_size, berth_handle *file, uint64_t offset, uint64_t length)
{
    berth_status status = brt_op_claim(ticket, &send_file_provider);
    if (status) {
        return status;
    }
    brt_op *op = brt_op_of(ticket);
    bool valid = (head || !head_size) && offset <= INT64_MAX && length <= INT64_MAX - offset &&
                 head_size <= INT64_MAX - length;
    status = valid ? retain_for_sending(file, stream) : BERTH_INVALID_ARGUMENT;
    if (status) {
        return brt_op_refuse(op, status);
    }
    *brt_send_file_args_of(op) =
        (brt_send_file_args){head_size + length, {(void *)head, head_size}, file, offset};
    status = brt_start_on_handle(stream, op, BERTH_OK);
    if (status) {
        berth_handle_release(file); /* refused or done inline, so it is never delivered */
    }
    return status;
}

/* ---- Reading a file in order ----
 * Every read is aligned, as an unbuffered file needs. So after a short one, the next begins with
 * bytes that have been given already. */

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

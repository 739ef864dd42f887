#include "io/file/transfer.h"

#include "io/backlog.h"

static brt_next start(brt_op *op)
{
    return brt_cursor_at_end(&brt_transfer_args_of(op)->buffers) ? BRT_OVER : brt_step_start(op);
}

/* Gives true if more is to be moved. */
static inline bool count_step(brt_op *op, brt_result result)
{
    brt_transfer_args *args = brt_transfer_args_of(op);
    uint64_t bytes = brt_step_count(op, result.bytes);
    args->offset += bytes;
    args->left -= bytes;
    brt_cursor_advance(&args->buffers, bytes);
    return !brt_cursor_at_end(&args->buffers);
}

static void admit_write(brt_op *op)
{
    brt_backlog_add(op, brt_transfer_args_of(op)->left);
}

static brt_next advance_write(brt_op *op, brt_result result)
{
    brt_backlog_remove(op, result.bytes);
    return brt_step_classify(op, result, count_step(op, result));
}

static void clean_up_write(brt_op *op)
{
    brt_backlog_remove(op, brt_transfer_args_of(op)->left);
}

static brt_next advance_read(brt_op *op, brt_result result)
{
    /* Only the end of the file cuts an unbuffered read between two boundaries. */
    bool more =
        count_step(op, result) && !(result.bytes % BERTH_FILE_ALIGNMENT &&
                                    (brt_op_handle(op)->is.file_flags & BERTH_FILE_UNBUFFERED));
    return result.status == BERTH_END_OF_STREAM && op->done ? brt_op_end(op, BERTH_OK, 0)
                                                            : brt_step_classify(op, result, more);
}

static const brt_provider read_provider = {
    .name = "file_read",
    .handles = BRT_ON(FILE),
    BRT_SYSTEM_STEPS(brt_system_read),
    .start = start,
    .advance = advance_read,
    .memory = {BRT_DESTINATIONS(brt_transfer_args, buffers)},
};

static const brt_provider write_provider = {
    .name = "file_write",
    .handles = BRT_ON(FILE),
    .traits = BRT_DRAINS,
    BRT_SYSTEM_STEPS(brt_system_write),
    .admitted = admit_write,
    .start = start,
    .advance = advance_write,
    .clean_up = clean_up_write,
    .memory = {BRT_SOURCES(brt_transfer_args, buffers)},
};

static bool all_aligned(const berth_buffer *buffers, size_t count, uint64_t offset)
{
    uint64_t bits = offset;
    for (size_t i = 0; i < count; i++) {
        bits |= buffers[i].size ? (uintptr_t)buffers[i].data | buffers[i].size : 0;
    }
    return bits % BERTH_FILE_ALIGNMENT == 0;
}

BRT_HOT berth_status transfer(berth_handle *file, berth_ticket *ticket,
                              const brt_provider *provider, const berth_buffer *buffers,
                              size_t count, uint64_t offset)
{
    berth_status status = brt_op_claim(ticket, provider);
    if (status) {
        return status;
    }
    brt_op *op = brt_op_of(ticket);
    brt_transfer_args *args = brt_transfer_args_of(op);
    args->offset = offset;
    args->left = 0;
    bool valid = file && !brt_cursor_set(&args->buffers, buffers, count, &args->left) &&
                 offset <= INT64_MAX - args->left;
    if (valid && (file->is.file_flags & BERTH_FILE_UNBUFFERED)) {
        valid = all_aligned(buffers, count, offset);
    }
    return brt_start_on_handle(file, op, brt_unless(valid));
}

berth_status berth_file_read(berth_handle *file, berth_ticket *ticket, void *data, size_t size,
                             uint64_t offset)
{
    return transfer(file, ticket, &read_provider, &(berth_buffer){data, size}, 1, offset);
}

void brt_file_read_held(berth_handle *file, berth_ticket *ticket, berth_buffer into,
                        uint64_t offset)
{
    brt_op_claim(ticket, &read_provider);
    brt_op *op = brt_op_of(ticket);
    brt_transfer_args_of(op)->buffers = brt_cursor_over(into.data, into.size);
    brt_transfer_args_of(op)->offset = offset;
    brt_lock_take(&file->home.lock);
    brt_op_begin(file, op, brt_serving(file->home.port));
    brt_lock_drop(&file->home.lock);
}

berth_status berth_file_readv(berth_handle *file, berth_ticket *ticket, const berth_buffer *buffers,
                              size_t count, uint64_t offset)
{
    return transfer(file, ticket, &read_provider, buffers, count, offset);
}

berth_status berth_file_write(berth_handle *file, berth_ticket *ticket, const void *data,
                              size_t size, uint64_t offset)
{
    return transfer(file, ticket, &write_provider, &(berth_buffer){(void *)data, size}, 1, offset);
}

berth_status berth_file_writev(berth_handle *file, berth_ticket *ticket,
                               const berth_buffer *buffers, size_t count, uint64_t offset)
{
    return transfer(file, ticket, &write_provider, buffers, count, offset);
}

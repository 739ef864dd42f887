#include "io/file/transfer.h"

#include "io/backlog.h"
#include "io/file/flush.h"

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

static bool count_write(brt_op *op, brt_result result)
{
    brt_backlog_remove(op, result.bytes);
    brt_flush_note_write(op, result);
    return count_step(op, result);
}

static brt_next advance_write(brt_op *op, brt_result result)
{
    return brt_step_classify(op, result, count_write(op, result));
}

static brt_next start_durable(brt_op *op)
{
    return brt_transfer_args_of(op)->left ? brt_step_start(op) : brt_op_become_flush(op, NULL);
}

static brt_next advance_durable(brt_op *op, brt_result result)
{
    count_write(op, result);
    return brt_step_classify(op, result, true);
}

static void clean_up_write(brt_op *op)
{
    brt_backlog_remove(op, brt_transfer_args_of(op)->left);
}

static brt_next advance_read(brt_op *op, brt_result result)
{
    /* Only the end of the file cuts an unbuffered read between two boundaries. */
    bool more = count_step(op, result) && brt_file_suits(brt_op_handle(op), result.bytes);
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

#define WRITING                                                                                    \
    .name = "file_write", .handles = BRT_ON(FILE), .traits = BRT_DRAINS,                           \
    BRT_SYSTEM_STEPS(brt_system_write), .admitted = admit_write, .clean_up = clean_up_write,       \
    .memory = {BRT_SOURCES(brt_transfer_args, buffers)}

static const brt_provider write_provider = {WRITING, .start = start, .advance = advance_write};
static const brt_provider durable_provider = {WRITING, .start = start_durable,
                                              .advance = advance_durable};

static const brt_provider *writer_for(const berth_handle *file)
{
    return file && (file->is.file_flags & BRT_FILE_WRITE_THROUGH) ? &durable_provider
                                                                  : &write_provider;
}

static bool all_aligned(const berth_handle *file, const berth_buffer *buffers, size_t count,
                        uint64_t offset)
{
    uint64_t bits = offset;
    for (size_t i = 0; i < count; i++) {
        bits |= buffers[i].size ? (uintptr_t)buffers[i].data | buffers[i].size : 0;
    }
    return brt_file_suits(file, bits);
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
        valid = all_aligned(file, buffers, count, offset);
    }
    return brt_start_on_handle(file, op, brt_unless(valid));
}

berth_status berth_file_read(berth_handle *file, berth_ticket *ticket, void *data, size_t size,
                             uint64_t offset)
{
    return transfer(file, ticket, &read_provider, &(berth_buffer){data, size}, 1, offset);
}

berth_status berth_file_readv(berth_handle *file, berth_ticket *ticket, const berth_buffer *buffers,
                              size_t count, uint64_t offset)
{
    return transfer(file, ticket, &read_provider, buffers, count, offset);
}

berth_status berth_file_write(berth_handle *file, berth_ticket *ticket, const void *data,
                              size_t size, uint64_t offset)
{
    return transfer(file, ticket, writer_for(file), &(berth_buffer){(void *)data, size}, 1, offset);
}

berth_status berth_file_writev(berth_handle *file, berth_ticket *ticket,
                               const berth_buffer *buffers, size_t count, uint64_t offset)
{
    return transfer(file, ticket, writer_for(file), buffers, count, offset);
}

berth_status berth_file_write_durable(berth_handle *file, berth_ticket *ticket, const void *data,
                                      size_t size, uint64_t offset)
{
    return berth_file_writev_durable(file, ticket, &(berth_buffer){(void *)data, size}, 1, offset);
}

berth_status berth_file_writev_durable(berth_handle *file, berth_ticket *ticket,
                                       const berth_buffer *buffers, size_t count, uint64_t offset)
{
    return transfer(file, ticket, &durable_provider, buffers, count, offset);
}

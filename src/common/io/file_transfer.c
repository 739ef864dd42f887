/* Reading, writing and flushing a file. */
#include "core/core.h"
#include "io/file.h"
#include "io/system.h"
#include "objects/trace.h"

#include <string.h>

/* ---- Flushes ---- */

typedef struct flush_args {
    berth_handle *held;
    bool of_data;
    bool shared; /* an earlier flush's step has served it */
} flush_args;

BRT_ARGS(flush_args, args_of);

void brt_flush_gather(brt_op *op)
{
    brt_lock *lock = &brt_op_handle(op)->home.lock;
    brt_lock_take(lock);
    for (brt_op *next = op; (next = brt_op_to_gather(next));) {
        next->phase = BRT_PARKED;
        args_of(op)->of_data &= args_of(next)->of_data;
    }
    brt_lock_drop(lock);
}

bool brt_flush_is_of_data(const brt_op *op)
{
    return args_of(op)->of_data;
}

static void note_loss(berth_handle *file, int status)
{
    if (!file->failure) {
        file->failure = (uint8_t)status;
    }
}

/* On a network file system, a full disk is reported by a later write, like any other lost write. */
void brt_flush_note_write(const brt_op *op, brt_result result)
{
    berth_handle *file = brt_op_handle(op);
    bool served = (file->is.file_flags & BRT_FILE_STORE) == BRT_FILE_ON_SERVER;
    if ((result.status == BERTH_IO_ERROR || (result.status == BERTH_DISK_FULL && served)) &&
        !(file->is.file_flags & BERTH_FILE_UNBUFFERED)) {
        note_loss(file, result.status);
    }
}

/* A handle that only reads is flushed through a second one on some systems, which may not open. */
static bool is_loss(const berth_handle *file, brt_result result)
{
    return brt_step_failed(result) &&
           ((file->is.file_flags & BERTH_FILE_WRITE) || result.status == BERTH_IO_ERROR ||
            result.status == BERTH_DISK_FULL);
}

static brt_next flush_start(brt_op *op)
{
    if (args_of(op)->shared) {
        return BRT_OVER;
    }
    berth_status lost = brt_op_handle(op)->failure;
    return lost ? brt_op_end(op, lost, 0)
                : brt_step_classify(op, brt_outcome(BRT_BLOCKING, 0), false);
}

static brt_next flush_advance(brt_op *op, brt_result result)
{
    berth_handle *file = brt_op_handle(op);
    if (is_loss(file, result)) {
        note_loss(file, result.status);
    } else if (!result.status) {
        result.status = file->failure; /* a write may have been given the error meanwhile */
    }
    bool made = !result.status || brt_step_failed(result);
    for (brt_op *next = op; (next = brt_op_ungather(next));) {
        args_of(next)->shared = made;
        if (made) {
            brt_op_end(next, result.status, result.native_error);
        }
    }
    return brt_step_classify(op, result, false);
}

static void delivered(brt_op *op)
{
    if (args_of(op)->held) {
        brt_handle_drop(args_of(op)->held);
    }
}

/* Flushes take turns, in the list that appends do not use. */
static const brt_provider flush_provider = {
    .name = "file_flush",
    .handles = BRT_ON(FILE) | BRT_ON(DIRECTORY),
    .queue = BRT_INBOUND,
    .traits = BRT_DRAINS,
    BRT_SYSTEM_STEPS(brt_system_flush),
    .start = flush_start,
    .advance = flush_advance,
    .delivered = delivered,
};

brt_next brt_op_become_flush(brt_op *op, berth_handle *held)
{
    berth_handle *file = brt_op_handle(op);
    if (file->failure) {
        return brt_op_end(op, file->failure, 0);
    }
    if (brt_op_state_of(op) != BRT_PENDING) {
        return brt_op_pause(op, 0, BERTH_OK); /* it is on no list yet */
    }
    brt_list_remove(&file->queues[op->queue], &op->link);
    brt_trace_op(file->home.port, op, false);
    brt_op_set_provider(op, &flush_provider);
    brt_trace_op(file->home.port, op, true);
    *args_of(op) = (flush_args){.held = held, .of_data = true};
    op->queue = flush_provider.queue;
    brt_list *flushes = &file->queues[op->queue];
    brt_list_append(flushes, &op->link);
    return flushes->first == &op->link ? flush_start(op) : BRT_UNDER_WAY;
}

static berth_status flush(berth_handle *file, berth_ticket *ticket, bool of_data)
{
    berth_status status = brt_op_claim(ticket, &flush_provider);
    if (status) {
        return status;
    }
    *args_of(brt_op_of(ticket)) = (flush_args){.of_data = of_data};
    return brt_start_on_handle(file, brt_op_of(ticket), BERTH_OK);
}

berth_status berth_file_flush(berth_handle *file, berth_ticket *ticket)
{
    return flush(file, ticket, false);
}

berth_status berth_file_flush_data(berth_handle *file, berth_ticket *ticket)
{
    return flush(file, ticket, file && file->is.kind == BRT_HANDLE_FILE);
}

/* ---- Reads and writes ---- */

static brt_next transfer_start(brt_op *op)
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
    .start = transfer_start,
    .advance = advance_read,
    .memory = {BRT_DESTINATIONS(brt_transfer_args, buffers)},
};

#define WRITING                                                                                    \
    .name = "file_write", .handles = BRT_ON(FILE), .traits = BRT_DRAINS,                           \
    BRT_SYSTEM_STEPS(brt_system_write), .admitted = admit_write, .clean_up = clean_up_write,       \
    .memory = {BRT_SOURCES(brt_transfer_args, buffers)}

static const brt_provider write_provider = {WRITING, .start = transfer_start,
                                            .advance = advance_write};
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

/* ---- Appends ---- */

berth_buffer brt_append_gather(brt_op *op, brt_append_room *room)
{
    berth_buffer all = brt_append_args_of(op)->left;
    brt_lock *lock = &brt_op_handle(op)->home.lock;
    brt_lock_take(lock);
    for (brt_op *next = op; (next = brt_op_to_gather(next));) {
        berth_buffer part = brt_append_args_of(next)->left;
        if (all.size > sizeof room->bytes || part.size > sizeof room->bytes - all.size) {
            break;
        }
        if (all.data != room->bytes) {
            all.data = memcpy(room->bytes, all.data, all.size);
        }
        if (part.size) {
            memcpy(room->bytes + all.size, part.data, part.size);
        }
        all.size += part.size;
        next->phase = BRT_PARKED;
    }
    brt_lock_drop(lock);
    return all;
}

static void admitted(brt_op *op)
{
    brt_backlog_add(op, brt_append_args_of(op)->left.size);
}

/* The append leaves its list without finishing, so it has to let the next one go on itself. Those
 * that were written with it go along. */
static brt_next become_flush(brt_op *op)
{
    const brt_list *appends = &brt_op_handle(op)->queues[BRT_OUTBOUND];
    int32_t kind = op->provider;
    brt_next next = brt_op_become_flush(op, NULL);
    while (op->provider != kind && appends->first) {
        brt_op *first = BRT_OP_OF(appends->first);
        if (first->status || first->provider != kind || brt_append_args_of(first)->left.size) {
            if (first->status || brt_op_run(first)) {
                brt_op_conclude(first);
            }
            break;
        }
        brt_op_become_flush(first, NULL);
    }
    return next;
}

static brt_next append_start(brt_op *op)
{
    if (brt_append_args_of(op)->left.size) {
        return brt_step_start(op);
    }
    return brt_writes_through(op) ? become_flush(op) : BRT_OVER;
}

/* Gives what is left of `bytes`. An append that is whole has succeeded, even if it was cancelled.
 */
static uint64_t take_share(brt_op *op, uint64_t bytes)
{
    berth_buffer *left = &brt_append_args_of(op)->left;
    size_t share = bytes < left->size ? (size_t)bytes : left->size;
    if (share) {
        *left = (berth_buffer){(char *)left->data + share, left->size - share};
        op->done += share;
        op->status = left->size ? op->status : BERTH_OK;
        brt_backlog_remove(op, share);
    }
    return bytes - share;
}

static brt_next append_advance(brt_op *op, brt_result result)
{
    uint64_t bytes = take_share(op, result.bytes);
    for (brt_op *next = op; (next = brt_op_ungather(next));) {
        bytes = take_share(next, bytes);
    }
    BRT_ASSERT(!bytes);
    brt_flush_note_write(op, result);
    /* An error beyond its own bytes is met again by the append that it concerns. */
    return brt_append_args_of(op)->left.size ? brt_step_classify(op, result, true) : BRT_GO_ON;
}

static void clean_up(brt_op *op)
{
    brt_backlog_remove(op, brt_append_args_of(op)->left.size);
}

static const brt_provider append_provider = {
    .name = "file_append",
    .handles = BRT_ON(FILE),
    .queue = BRT_OUTBOUND,
    .traits = BRT_DRAINS,
    BRT_SYSTEM_STEPS(brt_system_append),
    .admitted = admitted,
    .start = append_start,
    .advance = append_advance,
    .clean_up = clean_up,
    .memory = {BRT_COPIED(brt_append_args, left)},
};

berth_status berth_file_append(berth_handle *file, berth_ticket *ticket, const void *data,
                               size_t size)
{
    berth_status status = brt_op_claim(ticket, &append_provider);
    if (status) {
        return status;
    }
    brt_op *op = brt_op_of(ticket);
    brt_append_args_of(op)->left = (berth_buffer){(void *)data, size};
    bool valid = file && (data || !size) && size <= PTRDIFF_MAX &&
                 !(file->is.file_flags & BERTH_FILE_UNBUFFERED);
    return brt_start_on_handle(file, op, brt_unless(valid));
}

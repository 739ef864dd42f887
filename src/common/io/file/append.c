#include "io/file/append.h"

#include "core/queue.h"
#include "io/backlog.h"
#include "io/file/flush.h"
#include "io/gather.h"

#include <string.h>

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

static brt_next start(brt_op *op)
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

static brt_next advance(brt_op *op, brt_result result)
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

static const brt_provider provider = {
    .name = "file_append",
    .handles = BRT_ON(FILE),
    .queue = BRT_OUTBOUND,
    .traits = BRT_DRAINS,
    BRT_SYSTEM_STEPS(brt_system_append),
    .admitted = admitted,
    .start = start,
    .advance = advance,
    .clean_up = clean_up,
    .memory = {BRT_COPIED(brt_append_args, left)},
};

berth_status berth_file_append(berth_handle *file, berth_ticket *ticket, const void *data,
                               size_t size)
{
    berth_status status = brt_op_claim(ticket, &provider);
    if (status) {
        return status;
    }
    brt_op *op = brt_op_of(ticket);
    brt_append_args_of(op)->left = (berth_buffer){(void *)data, size};
    bool valid = file && (data || !size) && size <= INT64_MAX &&
                 !(file->is.file_flags & BERTH_FILE_UNBUFFERED);
    return brt_start_on_handle(file, op, brt_unless(valid));
}

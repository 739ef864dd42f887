#include "io/file/flush.h"

#include "core/close.h"
#include "io/gather.h"
#include "objects/trace.h"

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

/* A file server's client reports a full disk at a later write, as it does other losses. */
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

static brt_next start(brt_op *op)
{
    if (args_of(op)->shared) {
        return BRT_OVER;
    }
    berth_status lost = brt_op_handle(op)->failure;
    return lost ? brt_op_end(op, lost, 0)
                : brt_step_classify(op, brt_outcome(BRT_BLOCKING, 0), false);
}

static brt_next advance(brt_op *op, brt_result result)
{
    berth_handle *file = brt_op_handle(op);
    if (is_loss(file, result)) {
        note_loss(file, result.status);
    } else if (!result.status) {
        result.status = file->failure; /* a write may have been told meanwhile */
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
static const brt_provider provider = {
    .name = "file_flush",
    .handles = BRT_ON(FILE) | BRT_ON(DIRECTORY),
    .queue = BRT_INBOUND,
    .traits = BRT_DRAINS,
    BRT_SYSTEM_STEPS(brt_system_flush),
    .start = start,
    .advance = advance,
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
    brt_op_set_provider(op, &provider);
    brt_trace_op(file->home.port, op, true);
    *args_of(op) = (flush_args){.held = held, .of_data = true};
    op->queue = provider.queue;
    brt_list *flushes = &file->queues[op->queue];
    brt_list_append(flushes, &op->link);
    return flushes->first == &op->link ? start(op) : BRT_UNDER_WAY;
}

static berth_status flush(berth_handle *file, berth_ticket *ticket, bool of_data)
{
    berth_status status = brt_op_claim(ticket, &provider);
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

/* Sending on a layered stream, and its half-close.
 *
 * While the wire has no send under way, the first operation gives the layer a batch of its bytes,
 * with those of the small sends behind it. The layer cannot take them back, so they count as done
 * from then on; but the operation succeeds only when the stream beneath has taken them. */
#include "io/stream/send.h"
#include "core/cancel.h"
#include "core/queue.h"
#include "io/backlog.h"
#include "io/file/transfer.h"
#include "io/layer/wire.h"
#include "io/stream/send_file.h"

#include <string.h>

#define RECORD ((size_t)BERTH_LAYER_WRITE_MAX)

/* How much of the operation's `done` the stream beneath has yet to take. */
static size_t unflushed(const brt_op *op)
{
    return (size_t)(uintptr_t)op->backend[0];
}

static void set_unflushed(brt_op *op, size_t size)
{
    op->backend[0] = (void *)(uintptr_t)size;
}

/* What the layer has yet to be given. A send's `left` stays at its size. */
static uint64_t unwritten(const brt_op *op)
{
    if (brt_op_provider(op) == &brt_layer_send) {
        return brt_send_args_of(op)->left - op->done;
    }
    return brt_send_file_args_of(op)->head.size + brt_send_file_args_of(op)->length;
}

static void admitted(brt_op *op)
{
    set_unflushed(op, 0);
    brt_backlog_add(op, unwritten(op));
}

static void note_flushed(brt_op *op)
{
    brt_backlog_remove(op, unflushed(op));
    set_unflushed(op, 0);
}

static void flushed(berth_wire *wire)
{
    brt_list *list = &wire->handle->queues[BRT_OUTBOUND];
    size_t left = wire->batched;
    for (brt_link *link = list->first; link && left--; link = brt_list_next(list, link)) {
        note_flushed(BRT_OP_OF(link));
    }
    wire->batched = 0;
}

static size_t least(uint64_t a, size_t b)
{
    return a < b ? (size_t)a : b;
}

/* Joins small pieces, so that the layer is given whole records. */
typedef struct batch {
    berth_wire *wire;
    size_t room, joined;
    char record[RECORD];
} batch;

static void write_record(berth_wire *wire, const void *data, size_t size)
{
    if (size && !wire->write_end.status) {
        wire->write_end.status =
            brt_layer_status(wire->layer->write(wire->state, wire, data, size));
        wire->nothing_went = true;
    }
}

static void batch_add(batch *self, brt_op *op, brt_cursor *from)
{
    while (self->room && !brt_cursor_at_end(from)) {
        berth_buffer piece = brt_cursor_remainder(from).first;
        size_t size = least(piece.size, RECORD - self->joined);
        if (size == RECORD) {
            write_record(self->wire, piece.data, size);
        } else {
            memcpy(self->record + self->joined, piece.data, size);
            self->joined += size;
        }
        if (self->joined == RECORD) {
            write_record(self->wire, self->record, RECORD);
            self->joined = 0;
        }
        brt_cursor_advance(from, size);
        self->room -= size;
        op->done += size;
        set_unflushed(op, unflushed(op) + size);
    }
    self->wire->batched++;
}

/* An operation that is only now starting is on no list, and has none behind it. */
static void gather(batch *self, const brt_op *first)
{
    brt_list *list = &self->wire->handle->queues[BRT_OUTBOUND];
    for (brt_link *link = list->first ? brt_list_next(list, &first->link) : NULL; link;
         link = brt_list_next(list, link)) {
        brt_op *op = BRT_OP_OF(link);
        if (brt_op_provider(op) != &brt_layer_send || op->status ||
            unwritten(op) > least(self->room, RECORD)) {
            return;
        }
        batch_add(self, op, &brt_send_args_of(op)->from);
    }
}

/* `last` says that `from` holds all that is left of the operation. */
static void write_batch(berth_wire *wire, brt_op *op, brt_cursor *from, bool last)
{
    batch self;
    self.wire = wire;
    self.room = BRT_LAYER_BATCH;
    self.joined = 0;
    wire->flushed = flushed;
    wire->batched = 0;
    wire->has_written = true;
    if ((wire->staged ? wire->staged->size : unwritten(op)) > 2 * RECORD) {
        /* Only to save copies as it grows: a failure shows when the layer writes. */
        brt_block_reserve(wire->blocks, &wire->output, BRT_LAYER_BATCH);
    }
    batch_add(&self, op, from);
    if (last && brt_cursor_at_end(from)) {
        gather(&self, op);
    }
    write_record(wire, self.record, self.joined);
    if (wire->output && !wire->output->size) {
        brt_block_release(wire->blocks, &wire->output);
    }
    brt_wire_flush(wire);
    if (!wire->writing && !wire->write_end.status) {
        note_flushed(op); /* the layer wrote nothing */
        flushed(wire);
    }
}

/* Gives BRT_GO_ON if the operation may give the layer more. */
static brt_next await_turn(const berth_wire *wire, brt_op *op, bool has_more)
{
    if (!has_more && !unflushed(op) && op->done) {
        return BRT_OVER;
    }
    if (wire->handshake.status || wire->write_end.status) {
        return brt_layer_end(op, wire->handshake.status ? wire->handshake : wire->write_end);
    }
    if (wire->handle->flags & BRT_HANDLE_BROKEN) {
        return brt_op_end(op, BERTH_STREAM_BROKEN, 0);
    }
    return wire->shaking || wire->writing ? brt_layer_park(op) : has_more ? BRT_GO_ON : BRT_OVER;
}

static brt_next start_send(brt_op *op)
{
    berth_wire *wire = brt_op_wire(op);
    brt_cursor *from = &brt_send_args_of(op)->from;
    brt_next next = await_turn(wire, op, !brt_cursor_at_end(from));
    if (next == BRT_GO_ON) {
        write_batch(wire, op, from, true);
    }
    return next;
}

/* Takes what has been given to the layer off the head, and then off the file's range. */
static void write_staged(berth_wire *wire, brt_op *op)
{
    brt_send_file_args *args = brt_send_file_args_of(op);
    size_t size = wire->staged->size, of_head = least(args->head.size, size);
    if (of_head) {
        args->head = (berth_buffer){(char *)args->head.data + of_head, args->head.size - of_head};
    }
    args->offset += size - of_head;
    args->length -= size - of_head;
    brt_cursor from = brt_cursor_over(wire->staged->bytes, size);
    write_batch(wire, op, &from, !args->head.size && !args->length);
    brt_block_release(wire->blocks, &wire->staged);
}

/* The file's close cancels the read but waits for the send, so the read is made again. A failure
 * behind a head is met again once that has gone. */
static void on_file_read(const berth_completion *done)
{
    berth_wire *wire = BERTH_CONTAINER_OF(done->ticket, berth_wire, errand);
    berth_handle *handle = wire->handle;
    brt_lock_take(&handle->home.lock);
    brt_op *op = BRT_OP_OF(handle->queues[BRT_OUTBOUND].first);
    BRT_ASSERT(op->progress == BRT_AWAITS_FILE);
    wire->staged->size += (size_t)done->bytes;
    bool again = done->status == BERTH_CANCELLED && !brt_port_refuses(handle->home.port);
    if (!op->status && !wire->staged->size && !again) {
        brt_op_end(op, done->status, done->native_error);
    }
    if (op->status || !wire->staged->size) {
        brt_block_release(wire->blocks, &wire->staged);
    }
    if (brt_op_absorb(op, brt_outcome(BRT_AGAIN, 0))) {
        brt_op_conclude(op);
    }
    brt_lock_drop(&handle->home.lock);
}

static brt_next stage(berth_wire *wire, brt_op *op)
{
    const brt_send_file_args *args = brt_send_file_args_of(op);
    size_t of_head = least(args->head.size, BRT_LAYER_BATCH);
    size_t of_file = least(args->length, BRT_LAYER_BATCH - of_head);
    if (!brt_block_reserve(wire->blocks, &wire->staged, of_head + of_file)) {
        return brt_op_end(op, BERTH_NO_MEMORY, 0);
    }
    brt_block_append(wire->blocks, &wire->staged, args->head.data, of_head);
    if (!of_file) {
        return BRT_GO_ON;
    }
    brt_file_read_held(args->file, brt_internal_ticket(&wire->errand, on_file_read),
                       (berth_buffer){wire->staged->bytes + of_head, of_file}, args->offset);
    op->progress = BRT_AWAITS_FILE;
    return brt_layer_park(op);
}

static brt_next start_send_file(brt_op *op)
{
    berth_wire *wire = brt_op_wire(op);
    const brt_send_file_args *args = brt_send_file_args_of(op);
    brt_next next = await_turn(wire, op, args->head.size || args->length);
    if (next != BRT_GO_ON) {
        brt_block_release(wire->blocks, &wire->staged);
        return next;
    }
    if (!wire->staged) {
        return stage(wire, op);
    }
    write_staged(wire, op);
    return BRT_GO_ON;
}

static bool withdraw(brt_op *op)
{
    if (op->progress == BRT_AWAITS_FILE) {
        brt_cancel_child(&brt_op_wire(op)->errand);
    }
    return op->progress != BRT_AWAITS_FILE;
}

/* After a mere cancel or deadline, what the layer has taken still goes out. */
static void clean_up(brt_op *op)
{
    if (!op->status) {
        return;
    }
    brt_backlog_remove(op, unwritten(op) + unflushed(op));
    if (!unflushed(op)) {
        return;
    }
    const berth_wire *wire = brt_op_wire(op);
    if (wire->write_end.status && wire->nothing_went) {
        op->done -= unflushed(op);
    } else if (wire->write_end.status || (wire->handle->flags & BRT_HANDLE_CLOSING) ||
               brt_port_refuses(wire->handle->home.port)) {
        op->done = BERTH_BYTES_UNKNOWN;
    }
}

#define SEND_TRAITS (BRT_DRAINS | BRT_NEEDS_OUTPUT | BRT_LEAVES_HOLE)

const brt_provider brt_layer_send = {
    .name = "send",
    .handles = BRT_ON(LAYER),
    .queue = BRT_OUTBOUND,
    .traits = SEND_TRAITS,
    .admitted = admitted,
    .start = start_send,
    .advance = brt_layer_retry,
    .withdraw = withdraw,
    .clean_up = clean_up,
    .memory = {BRT_SOURCES(brt_send_args, from)},
};

const brt_provider brt_layer_send_file = {
    .name = "send_file",
    .handles = BRT_ON(LAYER),
    .queue = BRT_OUTBOUND,
    .traits = SEND_TRAITS,
    .admitted = admitted,
    .start = start_send_file,
    .advance = brt_layer_retry,
    .withdraw = withdraw,
    .clean_up = clean_up,
    .delivered = brt_send_file_delivered,
    .memory = {BRT_COPIED(brt_send_file_args, head)},
};

static void admit_half_close(brt_op *op)
{
    set_unflushed(op, 0);
    brt_op_handle(op)->flags |= BRT_HANDLE_HALF_CLOSED;
}

static brt_next start_half_close(brt_op *op)
{
    berth_wire *wire = brt_op_wire(op);
    if (wire->handshake.status || wire->write_end.status) {
        return brt_layer_end(op, wire->handshake.status ? wire->handshake : wire->write_end);
    }
    if (wire->shaking || wire->writing) {
        return brt_layer_park(op);
    }
    if (wire->finished) {
        return BRT_OVER;
    }
    if (wire->layer->finish) {
        wire->write_end.status = brt_layer_status(wire->layer->finish(wire->state, wire));
    }
    wire->finished = wire->end_due = true;
    brt_wire_flush(wire);
    return BRT_GO_ON;
}

/* Once the layer has finished, the end follows whatever becomes of the operation. */
static bool withdraw_half_close(brt_op *op)
{
    if (brt_op_wire(op)->finished && !(brt_op_handle(op)->flags & BRT_HANDLE_CLOSING) &&
        !brt_port_refuses(brt_op_port(op))) {
        op->status = BERTH_OK;
    }
    return true;
}

/* One that failed leaves the stream as it was, and so does a stream that cannot be half-closed. */
static void clean_up_half_close(brt_op *op)
{
    if (!op->status) {
        return;
    }
    berth_wire *wire = brt_op_wire(op);
    if (wire->finished && !wire->layer->finish && op->status == BERTH_NOT_SUPPORTED) {
        wire->finished = false;
        wire->write_end = (brt_ending){0};
    }
    wire->handle->flags &= ~BRT_HANDLE_HALF_CLOSED;
}

const brt_provider brt_layer_half_close = {
    .name = "half_close",
    .handles = BRT_ON(LAYER),
    .queue = BRT_OUTBOUND,
    .traits = BRT_DRAINS | BRT_NEEDS_OUTPUT,
    .admitted = admit_half_close,
    .start = start_half_close,
    .advance = brt_layer_retry,
    .withdraw = withdraw_half_close,
    .clean_up = clean_up_half_close,
};

/* The buffered writer. A flush is a send of the block that has been filled, and writes go on in a
 * new one. The writer's lock comes after its stream's. */
#include "io/buffered/bytes.h"
#include "io/stream/send.h"

#include <string.h>

typedef struct writer_state {
    berth_handle *stream;
    atomic_bool flushing; /* from a flush's start until its delivery */
    berth_status doomed;  /* the flush's own: the failure that it found */
    brt_lock lock;        /* guards the rest */
    berth_status failure;
    size_t limit;
    brt_bytes filling, sending;
} writer_state;

_Static_assert(sizeof(writer_state) <= sizeof(berth_writer), "a writer must fit its public type");

static writer_state *state_of(const void *writer)
{
    return (writer_state *)writer;
}

static void fail(writer_state *self, berth_status status)
{
    if (!self->failure) {
        self->failure = status;
        brt_bytes_free(&self->filling);
    }
}

typedef struct flush_args {
    brt_send_args send;
    writer_state *writer;
} flush_args;

BRT_ARGS(flush_args, args_of);

static void admitted(brt_op *op)
{
    writer_state *self = args_of(op)->writer;
    brt_lock_take(&self->lock);
    brt_bytes block = self->sending = self->filling;
    self->filling = (brt_bytes){0};
    self->doomed = self->failure;
    brt_lock_drop(&self->lock);
    args_of(op)->send = (brt_send_args){brt_cursor_over(block.block, block.size), block.size};
    brt_send_admitted(op);
}

static brt_next start(brt_op *op)
{
    berth_status doomed = args_of(op)->writer->doomed;
    return doomed ? brt_op_end(op, doomed, 0) : brt_send_start(op);
}

static void clean_up(brt_op *op)
{
    if (!(op->flags & BRT_ON_HANDLE)) {
        return;
    }
    writer_state *self = args_of(op)->writer;
    bool stopped = op->status == BERTH_CANCELLED || op->status == BERTH_TIMED_OUT;
    brt_lock_take(&self->lock);
    if (op->status) {
        fail(self, stopped ? BERTH_STREAM_BROKEN : (berth_status)op->status);
    }
    brt_bytes_free(&self->sending);
    brt_lock_drop(&self->lock);
    brt_send_clean_up(op);
}

static void delivered(brt_op *op)
{
    atomic_store(&args_of(op)->writer->flushing, false);
}

static const brt_provider provider = {
    .name = "writer_flush",
    .traits = BRT_OUTPUT_TRAITS,
    BRT_SEND_STEPS,
    .admitted = admitted,
    .start = start,
    .clean_up = clean_up,
    .delivered = delivered,
    .memory = {BRT_IN_PLACE(flush_args, writer)},
};

berth_status berth_writer_flush(berth_writer *writer, berth_ticket *ticket)
{
    berth_status status = brt_op_claim(ticket, &provider);
    if (status) {
        return status;
    }
    brt_op *op = brt_op_of(ticket);
    writer_state *self = args_of(op)->writer = state_of(writer);
    if (!self || atomic_exchange(&self->flushing, true)) {
        return brt_op_refuse(op, self ? BERTH_IN_USE : BERTH_INVALID_ARGUMENT);
    }
    status = brt_start_on_handle(self->stream, op, BERTH_OK);
    if (status) {
        atomic_store(&self->flushing, false); /* refused or done inline, so it is never delivered */
    }
    return status;
}

static inline berth_status append(writer_state *self, const berth_buffer *buffers, size_t count)
{
    size_t room = self->limit - self->filling.size - self->sending.size;
    size_t total = 0;
    for (size_t i = 0; i < count; i++) {
        if (!buffers || (buffers[i].size && !buffers[i].data)) {
            return BERTH_INVALID_ARGUMENT;
        }
        if (buffers[i].size > room - total) {
            return BERTH_TOO_LARGE;
        }
        total += buffers[i].size;
    }
    if (!total) {
        return BERTH_OK;
    }
    char *next = brt_bytes_extend(&self->filling, total);
    for (size_t i = 0; next && i < count; i++) {
        if (buffers[i].size) {
            memcpy(next, buffers[i].data, buffers[i].size);
            next += buffers[i].size;
        }
    }
    return next ? BERTH_OK : BERTH_NO_MEMORY;
}

berth_status berth_writer_writev(berth_writer *writer, const berth_buffer *buffers, size_t count)
{
    writer_state *self = state_of(writer);
    if (!self || !self->limit) {
        return BERTH_INVALID_ARGUMENT;
    }
    brt_lock_take(&self->lock);
    berth_status status = self->failure ? self->failure : append(self, buffers, count);
    if (status) {
        fail(self, status);
    }
    brt_lock_drop(&self->lock);
    return status;
}

berth_status berth_writer_write(berth_writer *writer, const void *data, size_t size)
{
    return berth_writer_writev(writer, &(berth_buffer){(void *)data, size}, 1);
}

size_t berth_writer_size(const berth_writer *writer)
{
    writer_state *self = state_of(writer);
    if (!self) {
        return 0;
    }
    brt_lock_take(&self->lock);
    size_t size = self->filling.size + self->sending.size;
    brt_lock_drop(&self->lock);
    return size;
}

berth_status berth_writer_clear(berth_writer *writer)
{
    writer_state *self = state_of(writer);
    if (!self || atomic_load(&self->flushing)) {
        return self ? BERTH_IN_USE : BERTH_INVALID_ARGUMENT;
    }
    brt_lock_take(&self->lock);
    brt_bytes_free(&self->filling);
    brt_lock_drop(&self->lock);
    return BERTH_OK;
}

berth_status berth_writer_init(berth_writer *writer, berth_handle *stream, size_t limit)
{
    writer_state *self = state_of(writer);
    if (!self) {
        return BERTH_INVALID_ARGUMENT;
    }
    memset(self, 0, sizeof *self);
    if (stream && limit) {
        self->stream = stream;
        self->limit = limit;
    }
    return brt_unless(stream && limit);
}

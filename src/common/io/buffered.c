/* Buffered readers and writers. */
#include "core/core.h"
#include "io/stream.h"
#include "objects/trace.h"

#include <berth.h>
#include <string.h>

/* ---- Readers ----
 * The buffered reader. A read is a pooled receive that goes on until it has its answer; or, on a
 * file, the parent of reads. What arrives is copied out of its buffer at once, so a peer that stops
 * in the middle of a message holds none of the pool's. The handle's lock guards a reader that has
 * an operation. */

typedef enum wish { EXACT, UNTIL, LINE, FILL } wish;

typedef struct reader_state {
    berth_handle *source;
    _Atomic(brt_op *) op; /* from its start until its delivery */
    berth_buffer_pool *pool;
    brt_parent parent;
    berth_ticket file_read;
    brt_file_source file;
    brt_block *block;
    size_t amount;  /* the size wanted, or the limit */
    size_t scanned; /* the delimiter begins at none of the bytes before this one */
    char delimiter[BERTH_DELIMITER_MAX];
    uint8_t delimiter_size;
    uint8_t wish;
    bool lost_bytes;
} reader_state;

_Static_assert(sizeof(reader_state) <= sizeof(berth_reader), "a reader must fit its public type");

static reader_state *reader_state_of(const void *reader)
{
    return (reader_state *)reader;
}

typedef struct read_args {
    brt_recv_args recv; /* in the end, `into` is the answer */
    reader_state *reader;
} read_args;

BRT_ARGS(read_args, reader_args_of);

static void take(reader_state *self, size_t size)
{
    if (size) {
        self->block->start += size;
    }
    self->scanned = self->scanned > size ? self->scanned - size : 0;
}

static bool give(brt_op *op, char *data, size_t size)
{
    op->status = BERTH_OK;
    op->done = size;
    brt_recv_args_of(op)->into = brt_cursor_over(data, size);
    return true;
}

/* Moves `scanned` to where the delimiter is, or may yet turn out to be. Gives true if it is. */
static bool scan(reader_state *self)
{
    const char *data = brt_block_contents(self->block).data;
    size_t size = brt_block_contents(self->block).size;
    while (self->scanned < size) {
        const char *found = memchr(data + self->scanned, self->delimiter[0], size - self->scanned);
        self->scanned = found ? (size_t)(found - data) : size;
        size_t rest = size - self->scanned;
        bool whole = rest >= self->delimiter_size;
        if (!found || !memcmp(found, self->delimiter, whole ? self->delimiter_size : rest)) {
            return whole;
        }
        self->scanned++;
    }
    return false;
}

static bool answer_delimited(reader_state *self, brt_op *op)
{
    char *data = brt_block_contents(self->block).data;
    if (!data) {
        return false;
    }
    bool found = scan(self);
    size_t length = self->scanned;
    length -= self->wish == LINE && length && data[length - 1] == '\r';
    if (length > self->amount) {
        op->status = BERTH_TOO_LARGE;
        return true;
    }
    if (!found) {
        return false;
    }
    if (self->wish == LINE) {
        data[length] = '\0';
    }
    take(self, self->scanned + self->delimiter_size);
    return give(op, data, length);
}

/* Gives true, with the operation's status and bytes set, if the buffered bytes decide it. */
static bool answer(reader_state *self, brt_op *op)
{
    char *data = brt_block_contents(self->block).data;
    if (self->lost_bytes) {
        op->status = BERTH_NO_MEMORY;
        return true;
    }
    if (self->wish == UNTIL || self->wish == LINE) {
        return answer_delimited(self, op);
    }
    if (brt_block_contents(self->block).size < self->amount) {
        return false;
    }
    if (self->wish == FILL) {
        return give(op, data, brt_block_contents(self->block).size);
    }
    take(self, self->amount);
    return give(op, data, self->amount);
}

/* Gives true if the operation is over. */
static bool absorb(reader_state *self, brt_op *op, const void *data, size_t size)
{
    self->lost_bytes = !brt_block_append(NULL, &self->block, data, size);
    return answer(self, op) || op->status;
}

static brt_next start_on_stream(brt_op *op)
{
    reader_state *self = reader_args_of(op)->reader;
    if (answer(self, op)) {
        return BRT_OVER;
    }
    brt_block_trim(NULL, &self->block);
    return brt_recv_start(op);
}

static brt_next advance(brt_op *op, brt_result result)
{
    if (result.status) {
        return brt_recv_advance(op, result);
    }
    void *buffer = brt_recv_buffer(op);
    op->progress = 0; /* the system treats the next step as a new receive */
    bool over = absorb(reader_args_of(op)->reader, op, buffer, (size_t)result.bytes);
    berth_buffer_release(brt_recv_args_of(op)->pool, buffer);
    return over ? BRT_OVER : BRT_GO_ON;
}

static brt_next start_on_file(brt_op *op)
{
    reader_state *self = reader_args_of(op)->reader;
    if (answer(self, op)) {
        return BRT_OVER;
    }
    brt_block_trim(NULL, &self->block);
    berth_status status =
        brt_file_source_read(&self->file, self->source, brt_inner(&self->file_read, &self->parent));
    op->phase = BRT_PARKED;
    return status ? brt_op_end(op, status, 0) : BRT_UNDER_WAY;
}

static void on_file_read(brt_parent *parent, const berth_completion *read)
{
    reader_state *self = BERTH_CONTAINER_OF(parent, reader_state, parent);
    brt_op *op = brt_load_relaxed(&self->op);
    berth_completion done = brt_file_source_take(&self->file, *read);
    if (done.status && !(op->status && done.status == BERTH_CANCELLED)) {
        brt_op_end(op, done.status, done.native_error);
    }
    bool over = done.status || absorb(self, op, done.buffer, (size_t)done.bytes);
    brt_block_release(&self->file.block);
    if (over || start_on_file(op) == BRT_OVER) {
        brt_op_conclude(op);
    }
}

/* A file read is not cancelled: it finishes by itself, and its bytes are kept. */
static bool leave_running(brt_op *op)
{
    (void)op;
    return false;
}

static void reader_delivered(brt_op *op)
{
    atomic_store(&reader_args_of(op)->reader->op, NULL);
}

#define READ_STEPS                                                                                 \
    .name = "read", .describe = brt_recv_describe, .delivered = reader_delivered,                  \
    .memory = {BRT_IN_PLACE(read_args, reader)}

static const brt_provider stream_provider = {READ_STEPS, BRT_RECV_STEPS, .start = start_on_stream,
                                             .advance = advance};

static const brt_provider file_provider = {READ_STEPS, .handles = BRT_ON(FILE),
                                           .start = start_on_file, .withdraw = leave_running};

/* Inline reads need no limit, since the receive that refills the buffer goes through the queue. */
static bool complete_inline(reader_state *self, brt_op *op)
{
    berth_handle *source = self->source;
    if (brt_handle_lock(source, BRT_ON_STREAMS | BRT_ON(FILE))) {
        return false;
    }
    berth_port *port = source->home.port;
    void *key = source->key;
    brt_lock_drop(&source->home.lock);
    if (brt_port_refuses(port) || !answer(self, op)) {
        return false;
    }
    *op->inline_result = (berth_completion){
        .ticket = (berth_ticket *)(void *)op,
        .key = key,
        .bytes = op->done,
        .status = (berth_status)op->status,
        .handle = source,
        .buffer = brt_recv_buffer(op),
    };
    brt_trace_op(port, op, true);
    brt_trace_op(port, op, false);
    op->provider = 0;
    brt_op_free(op);
    return true;
}

/* A search goes on where the last one for the same delimiter stopped, so that retries are cheap. */
static void set_delimiter(reader_state *self, const void *delimiter, size_t size)
{
    if (size != self->delimiter_size || memcmp(delimiter, self->delimiter, size) != 0) {
        memcpy(self->delimiter, delimiter, size);
        self->delimiter_size = (uint8_t)size;
        self->scanned = 0;
    }
}

static berth_status reader_start(berth_reader *reader, berth_ticket *ticket, wish wanted,
                                 size_t amount, const void *delimiter, size_t delimiter_size)
{
    reader_state *self = reader_state_of(reader);
    bool valid =
        wanted != UNTIL || (delimiter && delimiter_size && delimiter_size <= BERTH_DELIMITER_MAX);
    valid = valid && self && self->source;
    bool file = valid && self->parent.resume;
    berth_status status = brt_op_claim(ticket, file ? &file_provider : &stream_provider);
    if (status) {
        return status;
    }
    brt_op *op = brt_op_of(ticket);
    if (!valid || !atomic_compare_exchange_strong(&self->op, &(brt_op *){NULL}, op)) {
        return brt_op_refuse(op, valid ? BERTH_IN_USE : BERTH_INVALID_ARGUMENT);
    }
    *reader_args_of(op) = (read_args){{brt_cursor_over(NULL, 0), self->pool}, self};
    self->wish = (uint8_t)wanted;
    self->amount = amount;
    if (delimiter) {
        set_delimiter(self, delimiter, delimiter_size);
    }
    status = brt_op_may_skip_start(op) && complete_inline(self, op)
                 ? BERTH_DONE
                 : brt_start_on_handle(self->source, op, BERTH_OK);
    if (status) {
        atomic_store(&self->op, NULL); /* refused or done inline, so it is never delivered */
    }
    return status;
}

berth_status berth_reader_read_exact(berth_reader *reader, berth_ticket *ticket, size_t size)
{
    return reader_start(reader, ticket, EXACT, size, NULL, 0);
}

berth_status berth_reader_read_until(berth_reader *reader, berth_ticket *ticket,
                                     const void *delimiter, size_t delimiter_size, size_t limit)
{
    return reader_start(reader, ticket, UNTIL, limit, delimiter, delimiter_size);
}

berth_status berth_reader_read_line(berth_reader *reader, berth_ticket *ticket, size_t limit)
{
    return reader_start(reader, ticket, LINE, limit, "\n", 1);
}

berth_status berth_reader_fill(berth_reader *reader, berth_ticket *ticket, size_t size)
{
    return reader_start(reader, ticket, FILL, size, NULL, 0);
}

static berth_status check_idle(const reader_state *self)
{
    return !self ? BERTH_INVALID_ARGUMENT : atomic_load(&self->op) ? BERTH_IN_USE : BERTH_OK;
}

berth_buffer berth_reader_peek(const berth_reader *reader)
{
    const reader_state *self = reader_state_of(reader);
    return brt_block_contents(check_idle(self) ? NULL : self->block);
}

berth_status berth_reader_consume(berth_reader *reader, size_t size)
{
    reader_state *self = reader_state_of(reader);
    berth_status status = check_idle(self);
    status = status ? status : brt_unless(size <= brt_block_contents(self->block).size);
    if (!status) {
        take(self, size);
    }
    return status;
}

berth_status berth_reader_clear(berth_reader *reader)
{
    reader_state *self = reader_state_of(reader);
    berth_status status = check_idle(self);
    if (!status) {
        brt_block_release(&self->block);
        self->scanned = 0;
    }
    return status;
}

berth_status berth_reader_init(berth_reader *reader, berth_handle *source, berth_buffer_pool *pool)
{
    reader_state *self = reader_state_of(reader);
    if (!self) {
        return BERTH_INVALID_ARGUMENT;
    }
    memset(self, 0, sizeof *self);
    berth_status status = brt_handle_check(source);
    status = status ? status : brt_unless(!pool || brt_buffer_pool_port(pool) == source->home.port);
    if (status) {
        return status;
    }
    self->source = source;
    self->pool = pool ? pool : source->home.port->own_pool;
    if (brt_is_file_source(source)) {
        self->parent = (brt_parent){{&source->home}, on_file_read, false};
    }
    return BERTH_OK;
}

/* ---- Writers ----
 * The buffered writer. It copies into a block as berth_send_copy does, but keeps that out of the
 * stream's queue until a flush, which sends it with a ticket. Writes then go on in a new one. The
 * writer's lock comes after its stream's. */

typedef struct writer_state {
    berth_handle *stream;
    atomic_bool flushing; /* from a flush's start until its delivery */
    brt_lock lock;        /* guards the rest */
    berth_status failure;
    size_t limit;
    brt_block *filling, *sending;
} writer_state;

_Static_assert(sizeof(writer_state) <= sizeof(berth_writer), "a writer must fit its public type");

static writer_state *writer_state_of(const void *writer)
{
    return (writer_state *)writer;
}

static void fail(writer_state *self, berth_status status)
{
    if (!self->failure) {
        self->failure = status;
        brt_block_release(&self->filling);
    }
}

typedef struct flush_args {
    brt_send_args send;
    writer_state *writer;
} flush_args;

BRT_ARGS(flush_args, writer_args_of);

static void admitted(brt_op *op)
{
    writer_state *self = writer_args_of(op)->writer;
    brt_lock_take(&self->lock);
    berth_buffer bytes = brt_block_contents(self->sending = self->filling);
    self->filling = NULL;
    op->status = (uint8_t)self->failure;
    brt_lock_drop(&self->lock);
    writer_args_of(op)->send = (brt_send_args){bytes.size, brt_cursor_over(bytes.data, bytes.size)};
    brt_output_admitted(op);
}

static void clean_up(brt_op *op)
{
    if (!(op->flags & BRT_ON_HANDLE)) {
        return;
    }
    writer_state *self = writer_args_of(op)->writer;
    brt_lock_take(&self->lock);
    if (op->status) {
        fail(self, brt_is_stop(op->status) ? BERTH_STREAM_BROKEN : (berth_status)op->status);
    }
    brt_block_release(&self->sending);
    brt_lock_drop(&self->lock);
    brt_output_clean_up(op);
}

static void writer_delivered(brt_op *op)
{
    atomic_store(&writer_args_of(op)->writer->flushing, false);
}

static const brt_provider writer_provider = {
    .name = "writer_flush",
    .traits = BRT_OUTPUT_TRAITS,
    BRT_SEND_STEPS,
    .admitted = admitted,
    .clean_up = clean_up,
    .delivered = writer_delivered,
    .memory = {BRT_IN_PLACE(flush_args, writer)},
};

berth_status berth_writer_flush(berth_writer *writer, berth_ticket *ticket)
{
    berth_status status = brt_op_claim(ticket, &writer_provider);
    if (status) {
        return status;
    }
    brt_op *op = brt_op_of(ticket);
    writer_state *self = writer_args_of(op)->writer = writer_state_of(writer);
    if (!self || atomic_exchange(&self->flushing, true)) {
        return brt_op_refuse(op, self ? BERTH_IN_USE : BERTH_INVALID_ARGUMENT);
    }
    status = brt_start_on_handle(self->stream, op, BERTH_OK);
    if (status) {
        atomic_store(&self->flushing, false); /* refused or done inline, so it is never delivered */
    }
    return status;
}

static size_t size_of(const writer_state *self)
{
    return brt_block_contents(self->filling).size + brt_block_contents(self->sending).size;
}

static inline berth_status append(writer_state *self, const berth_buffer *buffers, size_t count)
{
    uint64_t size;
    berth_status status = brt_cursor_set(&(brt_cursor){0}, buffers, count, &size);
    if (status || !size || size > self->limit - size_of(self)) {
        return status || !size ? status : BERTH_TOO_LARGE;
    }
    if (!brt_block_reserve(NULL, &self->filling, (size_t)size)) {
        return BERTH_NO_MEMORY;
    }
    brt_block_add(self->filling, buffers, count);
    return BERTH_OK;
}

berth_status berth_writer_writev(berth_writer *writer, const berth_buffer *buffers, size_t count)
{
    writer_state *self = writer_state_of(writer);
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
    writer_state *self = writer_state_of(writer);
    if (!self) {
        return 0;
    }
    brt_lock_take(&self->lock);
    size_t size = size_of(self);
    brt_lock_drop(&self->lock);
    return size;
}

berth_status berth_writer_clear(berth_writer *writer)
{
    writer_state *self = writer_state_of(writer);
    if (!self || atomic_load(&self->flushing)) {
        return self ? BERTH_IN_USE : BERTH_INVALID_ARGUMENT;
    }
    brt_lock_take(&self->lock);
    brt_block_release(&self->filling);
    brt_lock_drop(&self->lock);
    return BERTH_OK;
}

berth_status berth_writer_init(berth_writer *writer, berth_handle *stream, size_t limit)
{
    writer_state *self = writer_state_of(writer);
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

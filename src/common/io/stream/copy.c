/* Sending without a ticket. The bytes join the stream's output queue in a chunk: a send of berth's
 * own, which lives in a block together with them. The last chunk grows while it has room, even
 * while its first bytes are on their way. The stream's lock guards its chunks. */
#include "io/stream/blocks.h"
#include "io/stream/send.h"

#include <stdlib.h>
#include <string.h>

/* The least room in a new chunk. A shared buffer that is no larger is cheaper to copy. */
#define ROOM_MIN ((size_t)1024)

struct berth_shared {
    _Atomic size_t references;
    size_t size;
    _Alignas(16) char bytes[];
};

/* At the start of a block, whose `size` counts it too. */
typedef struct chunk {
    berth_ticket ticket;
    berth_shared *shared; /* null if its bytes follow it in the block */
} chunk;

static brt_block *block_of(void *ticket)
{
    return (brt_block *)(void *)((char *)ticket - offsetof(brt_block, bytes));
}

static void free_chunk(brt_parent *parent, const berth_completion *done)
{
    (void)parent;
    brt_block *block = block_of(done->ticket);
    berth_shared_release(BERTH_CONTAINER_OF(done->ticket, chunk, ticket)->shared);
    brt_block_release(&block);
}

static brt_parent chunks_parent = {.resume = free_chunk};

static void clean_up(brt_op *op)
{
    brt_op_handle(op)->copied -= (uint32_t)brt_send_args_of(op)->left;
    brt_send_clean_up(op);
}

static const brt_provider provider = {
    .name = "send_copy",
    .traits = BRT_OUTPUT_TRAITS | BRT_OUTLASTS_CLOSE,
    BRT_SEND_STEPS,
    .admitted = brt_send_admitted,
    .start = brt_send_start,
    .clean_up = clean_up,
};

/* What one call sends. */
typedef struct message {
    const berth_buffer *buffers;
    size_t count, size;
    berth_shared *shared; /* to be sent in place, or null */
} message;

static void copy_into(brt_block *block, const message *from)
{
    for (const berth_buffer *part = from->buffers; part < from->buffers + from->count; part++) {
        if (part->size) {
            memcpy(block->bytes + block->size, part->data, part->size);
            block->size += part->size;
        }
    }
}

/* A file thread reads its operation's arguments with no lock. After a gap, a chunk of its own
 * meets the rule for any send. */
static bool add_to_last_chunk(berth_handle *stream, const message *from)
{
    const brt_link *first = stream->queues[BRT_OUTBOUND].first;
    brt_op *op = first ? BRT_OP_OF(first->previous) : NULL;
    if (!op || brt_op_provider(op) != &provider || op->status || op->phase == BRT_ON_THREAD ||
        (stream->flags & BRT_HANDLE_GAP)) {
        return false;
    }
    brt_block *block = block_of(op);
    if (from->shared || ((chunk *)(void *)op)->shared ||
        from->size > block->capacity - block->size) {
        return false;
    }
    copy_into(block, from);
    brt_send_args *args = brt_send_args_of(op);
    args->left += from->size;
    args->from = brt_cursor_over(block->bytes + block->size - args->left, (size_t)args->left);
    stream->backlog += from->size;
    stream->copied += (uint32_t)from->size;
    return true;
}

/* Chunks grow with the queue, so that a long one is not made of many small blocks. */
static size_t room_for(const berth_handle *stream, const message *from)
{
    size_t room = stream->copied < BRT_PIECE ? stream->copied : BRT_PIECE;
    room = room > ROOM_MIN ? room : ROOM_MIN;
    return from->shared ? 0 : room > from->size ? room : from->size;
}

static berth_status start_chunk(berth_handle *stream, const message *from, brt_worker *worker)
{
    brt_block *block = brt_block_take(stream->home.port, sizeof(chunk) + room_for(stream, from));
    if (!block) {
        return BERTH_NO_MEMORY;
    }
    chunk *self = (chunk *)(void *)block->bytes;
    block->size = sizeof *self;
    self->shared = berth_shared_retain(from->shared);
    if (!from->shared) {
        copy_into(block, from);
    }
    berth_completion done;
    brt_op_claim(berth_with_inline(brt_inner(&self->ticket, &chunks_parent), &done), &provider);
    brt_op *op = brt_op_of(&self->ticket);
    void *bytes = from->shared ? (void *)from->shared->bytes : self + 1;
    *brt_send_args_of(op) = (brt_send_args){brt_cursor_over(bytes, from->size), from->size};
    stream->copied += (uint32_t)from->size;
    if (brt_op_begin(stream, op, worker) != BERTH_DONE) {
        return BERTH_OK;
    }
    free_chunk(&chunks_parent, &done);
    return done.status;
}

static bool fits(const berth_handle *stream, size_t size)
{
    size_t limit = stream->copy_limit ? stream->copy_limit : BERTH_SEND_LIMIT_DEFAULT;
    return size <= limit && stream->copied <= limit - size;
}

/* What is only being held does not count against the limit, and does not grow beyond a piece. */
static berth_status enqueue(berth_handle *stream, const message *from, brt_worker *worker)
{
    if (stream->copied >= BRT_PIECE || !fits(stream, from->size)) {
        brt_handle_flush(stream);
    }
    berth_status status = brt_stream_breakage(stream);
    if (status || !from->size) {
        return status;
    }
    if (!fits(stream, from->size)) {
        return BERTH_TOO_LARGE;
    }
    return add_to_last_chunk(stream, from) ? BERTH_OK : start_chunk(stream, from, worker);
}

static berth_status send_message(berth_handle *stream, const message *from)
{
    berth_status status = brt_handle_check(stream);
    if (status) {
        return status;
    }
    berth_port *port = stream->home.port;
    brt_worker *worker = brt_port_ref(port);
    brt_lock_take(&stream->home.lock);
    status = brt_handle_admits(stream, &provider);
    status = status ? status : enqueue(stream, from, worker);
    brt_lock_drop(&stream->home.lock);
    brt_port_unref(port, worker);
    return status;
}

berth_status berth_sendv_copy(berth_handle *stream, const berth_buffer *buffers, size_t count)
{
    brt_cursor unused;
    uint64_t size;
    berth_status status = brt_cursor_set(&unused, buffers, count, &size);
    return status ? status : send_message(stream, &(message){buffers, count, (size_t)size, NULL});
}

berth_status berth_send_copy(berth_handle *stream, const void *data, size_t size)
{
    return berth_sendv_copy(stream, &(berth_buffer){(void *)data, size}, 1);
}

berth_status brt_send_last_words(berth_handle *stream, berth_buffer words)
{
    berth_port *port = stream->home.port;
    brt_worker *worker = brt_port_ref(port);
    brt_lock_take(&stream->home.lock);
    berth_status status = start_chunk(stream, &(message){&words, 1, words.size, NULL}, worker);
    brt_lock_drop(&stream->home.lock);
    brt_port_unref(port, worker);
    return status;
}

berth_status berth_set_send_limit(berth_handle *stream, size_t limit)
{
    berth_status status = brt_unless(limit && limit <= BERTH_SEND_LIMIT_MAX);
    status = status ? status : brt_handle_lock(stream, BRT_ON_STREAMS | BRT_ON(FILE));
    if (status) {
        return status;
    }
    stream->copy_limit = (uint32_t)limit;
    return brt_handle_unlock_with(stream, BERTH_OK);
}

berth_status berth_shared_create(const void *data, size_t size, berth_shared **shared)
{
    if (shared) {
        *shared = NULL;
    }
    if (!shared || size > BERTH_SEND_LIMIT_MAX) {
        return BERTH_INVALID_ARGUMENT;
    }
    berth_shared *made = malloc(sizeof *made + size);
    if (!made) {
        return BERTH_NO_MEMORY;
    }
    atomic_init(&made->references, 1);
    made->size = size;
    if (data) {
        memcpy(made->bytes, data, size);
    }
    *shared = made;
    return BERTH_OK;
}

berth_buffer berth_shared_bytes(berth_shared *shared)
{
    return shared ? (berth_buffer){shared->bytes, shared->size} : (berth_buffer){0};
}

berth_shared *berth_shared_retain(berth_shared *shared)
{
    if (shared) {
        atomic_fetch_add(&shared->references, 1);
    }
    return shared;
}

void berth_shared_release(berth_shared *shared)
{
    if (shared && atomic_fetch_sub(&shared->references, 1) == 1) {
        free(shared);
    }
}

berth_status berth_send_shared(berth_handle *stream, berth_shared *shared)
{
    berth_buffer bytes = berth_shared_bytes(shared);
    message from = {&bytes, 1, bytes.size, bytes.size > ROOM_MIN ? shared : NULL};
    return shared ? send_message(stream, &from) : BERTH_INVALID_ARGUMENT;
}

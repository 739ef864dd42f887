/* A stream's output queue. */
#include "core/core.h"
#include "core/held.h"
#include "io/buffers.h"
#include "io/stream.h"

#include <stdlib.h>
#include <string.h>

/* ---- Sends ---- */

size_t brt_send_gather(const brt_op *op, berth_buffer buffers[BRT_GATHER_MAX], size_t size_max)
{
    size_t count = 0;
    uint64_t total = 0;
    for (size_t sends = 0; op && sends < BRT_GATHER_MAX; op = brt_send_behind(op), sends++) {
        brt_send_args args = *brt_send_args_of(op);
        total += args.left;
        if (sends && total > size_max) {
            break;
        }
        while (!brt_cursor_at_end(&args.from)) {
            if (count == BRT_GATHER_MAX) {
                return count;
            }
            buffers[count] = brt_cursor_remainder(&args.from).first;
            brt_cursor_advance(&args.from, buffers[count++].size);
        }
    }
    return count;
}

void brt_output_admitted(brt_op *op)
{
    brt_op_handle(op)->backlog += *brt_left_of(op);
}

/* The holding rule. A small send is held if it is likely to be joined: by more copies, by more of a
 * burst on its stream, or by what the worker's backlog brings. One that may complete inline starts
 * no burst, so it waits only for a batch. Beneath a layer nothing is held: the layer would learn
 * the result only through the queue, too late for a close that stops the sends above. */
static bool hold(const brt_op *op)
{
    const berth_handle *stream = brt_op_handle(op);
    const berth_port *port = stream->home.port;
    brt_worker *worker = brt_load_relaxed(&port->holds_sends) ? brt_holder_of(op) : NULL;
    if (!worker || *brt_left_of(op) > BRT_SMALL_SEND ||
        brt_op_provider(op)->system != &brt_system_send ||
        !brt_handle_is(stream, BRT_ON(TCP) | BRT_ON(LOCAL) | BRT_ON(LAYER)) ||
        (stream->flags & BRT_HANDLE_COVERED)) {
        return false;
    }
    bool joined = (brt_has_backlog(worker) && (port->batches || !(op->flags & BRT_WANTS_INLINE))) ||
                  brt_follows_undelivered(op) || brt_op_is(op, BRT_OUTLASTS_CLOSE);
    return joined && brt_hold_step(worker, op);
}

static bool has_more(const brt_op *op)
{
    return *brt_left_of(op) || (brt_op_handle(op)->flags & BRT_HANDLE_BUFFERED);
}

/* A send that has begun goes on. Either a later send broke the stream, or its next step meets the
 * error. */
brt_next brt_output_start(brt_op *op)
{
    berth_status breakage = brt_stream_breakage(brt_op_handle(op));
    if (breakage && !op->done) {
        return brt_op_end(op, breakage, 0);
    }
    if (!has_more(op)) {
        return BRT_OVER;
    }
    return brt_step_begun(op, hold(op) ? brt_outcome(BRT_HELD_STEP, 0)
                                       : brt_transport_of(op)->send(op));
}

brt_next brt_output_advance(brt_op *op, brt_result result)
{
    uint64_t bytes = brt_step_count(op, result.bytes);
    *brt_left_of(op) -= bytes;
    brt_stream_dequeue(brt_op_handle(op), bytes);
    return brt_stream_classify(op, result, has_more(op));
}

/* Gives what is left of `bytes`. */
static inline uint64_t take_share(berth_handle *stream, brt_op *op, uint64_t bytes)
{
    brt_send_args *args = brt_send_args_of(op);
    uint64_t share = bytes < args->left ? bytes : args->left;
    brt_cursor_advance(&args->from, share);
    args->left -= share;
    op->done += share;
    if (brt_op_is(op, BRT_OUTLASTS_CLOSE)) {
        stream->copied -= (uint32_t)share;
    }
    return bytes - share;
}

brt_next brt_send_advance(brt_op *op, brt_result result)
{
    if (result.bytes == BERTH_BYTES_UNKNOWN) {
        return brt_output_advance(op, result);
    }
    berth_handle *stream = brt_op_handle(op);
    brt_op *next = op;
    for (uint64_t bytes = result.bytes; (bytes = take_share(stream, next, bytes));) {
        next = brt_send_behind(next);
        BRT_ASSERT(next && !result.status);
    }
    brt_stream_dequeue(stream, result.bytes);
    return brt_stream_classify(op, result, has_more(op));
}

/* After a mere cancel or deadline, what a layer has taken still goes out. */
void brt_output_clean_up(brt_op *op)
{
    if (!op->status) {
        return;
    }
    berth_handle *stream = brt_op_handle(op);
    bool goes_out = brt_is_stop(op->status) && !(stream->flags & BRT_HANDLE_CLOSING) &&
                    !brt_port_refuses(stream->home.port);
    if (op->done && (stream->flags & BRT_HANDLE_BUFFERED) && !goes_out) {
        op->done = BERTH_BYTES_UNKNOWN;
    }
    brt_stream_dequeue(stream, *brt_left_of(op));
}

static const brt_provider send_provider = {
    .name = "send",
    .traits = BRT_OUTPUT_TRAITS,
    BRT_SEND_STEPS,
    .admitted = brt_output_admitted,
    .clean_up = brt_output_clean_up,
    .memory = {BRT_SOURCES(brt_send_args, from)},
};

static inline berth_status send_buffers(berth_handle *stream, berth_ticket *ticket,
                                        const berth_buffer *buffers, size_t count)
{
    berth_status status = brt_op_claim(ticket, &send_provider);
    if (status) {
        return status;
    }
    brt_op *op = brt_op_of(ticket);
    brt_send_args *args = brt_send_args_of(op);
    status = brt_cursor_set(&args->from, buffers, count, &args->left);
    return brt_start_on_handle(stream, op, status);
}

berth_status berth_send(berth_handle *stream, berth_ticket *ticket, const void *data, size_t size)
{
    return stream && stream->is.kind == BRT_HANDLE_UDP
               ? berth_send_to(stream, ticket, data, size, &(berth_address){0})
               : send_buffers(stream, ticket, &(berth_buffer){(void *)data, size}, 1);
}

berth_status berth_sendv(berth_handle *stream, berth_ticket *ticket, const berth_buffer *buffers,
                         size_t count)
{
    return send_buffers(stream, ticket, buffers, count);
}

/* What a send becomes when it is withdrawn, so that it leaves no hole. */
static const brt_provider withdrawn_provider = {.name = "send", .clean_up = brt_output_clean_up};

/* A submitted step is not cancelled on a system where that could lose its count of bytes. */
static bool take_back(brt_op *op)
{
    bool cancellable = op->phase != BRT_SUBMITTED || brt_overlay_of(brt_op_handle(op)) ||
                       berth_port_has(brt_op_port(op), BERTH_TRAIT_EXACT_CUT_SENDS);
    return op->phase == BRT_WAITING || op->phase == BRT_HELD ||
           (cancellable && brt_stream_withdraw(op));
}

static berth_status withdraw_unsent(brt_op *op, const void *unused)
{
    (void)unused;
    if (brt_op_provider(op) != &send_provider) {
        return BERTH_INVALID_ARGUMENT;
    }
    if (op->done || op->status || !take_back(op)) {
        return BERTH_IN_USE;
    }
    brt_op_set_provider(op, &withdrawn_provider);
    op->status = BERTH_CANCELLED;
    brt_op_conclude(op);
    return BERTH_OK;
}

berth_status berth_send_withdraw(berth_ticket *ticket, berth_id id)
{
    return ticket ? brt_if_pending(ticket, id, withdraw_unsent, NULL) : BERTH_INVALID_ARGUMENT;
}

bool brt_can_half_close(const berth_handle *handle)
{
    return brt_handle_is(handle, BRT_ON(TCP) | BRT_ON(LAYER)) ||
           (handle->is.kind == BRT_HANDLE_LOCAL &&
            berth_port_has(handle->home.port, BERTH_TRAIT_LOCAL_HALF_CLOSE));
}

static void admit_half_close(brt_op *op)
{
    if (brt_can_half_close(brt_op_handle(op))) {
        brt_op_handle(op)->flags |= BRT_HANDLE_HALF_CLOSED;
    }
}

/* Refused for a standard stream, whose socket others share. Refused too after a copy was lost, or
 * the peer would take the stream for complete. */
static brt_next start_half_close(brt_op *op)
{
    const berth_handle *stream = brt_op_handle(op);
    int refusal = brt_can_half_close(stream) ? stream->failure : BERTH_NOT_SUPPORTED;
    return refusal ? brt_op_end(op, refusal, 0)
                   : brt_step_begun(op, brt_transport_of(op)->half_close(op));
}

/* One that failed leaves the stream as it was. */
static void clean_up_half_close(brt_op *op)
{
    if (op->status) {
        brt_op_handle(op)->flags &= ~BRT_HANDLE_HALF_CLOSED;
    }
}

static const brt_provider half_close_provider = {
    .name = "half_close",
    .handles = BRT_ON_STREAMS,
    .queue = BRT_OUTBOUND,
    .traits = BRT_MAY_INLINE | BRT_DRAINS | BRT_NEEDS_OUTPUT,
    BRT_STREAM_STEPS(brt_system_half_close),
    .admitted = admit_half_close,
    .start = start_half_close,
    .advance = brt_stream_advance,
    .clean_up = clean_up_half_close,
};

berth_status berth_half_close(berth_handle *stream, berth_ticket *ticket)
{
    return brt_start_plain(stream, ticket, &half_close_provider);
}

/* ---- Sends without a ticket ----
 * The bytes join the stream's output queue in a chunk: a send of berth's own, which lives in a
 * block together with them. The last chunk grows while it has room, even while its first bytes are
 * on their way. The stream's lock guards its chunks. */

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

static void free_chunk(brt_parent *parent, const berth_completion *done)
{
    (void)parent;
    brt_block *block = brt_block_of(done->ticket);
    berth_shared_release(BERTH_CONTAINER_OF(done->ticket, chunk, ticket)->shared);
    brt_block_release(&block);
}

static brt_parent chunks_parent = {.resume = free_chunk};

static void clean_up(brt_op *op)
{
    brt_op_handle(op)->copied -= (uint32_t)brt_send_args_of(op)->left;
    brt_output_clean_up(op);
}

static const brt_provider copy_provider = {
    .name = "send_copy",
    .traits = BRT_OUTPUT_TRAITS | BRT_OUTLASTS_CLOSE,
    BRT_SEND_STEPS,
    .admitted = brt_output_admitted,
    .clean_up = clean_up,
};

/* What one call sends. */
typedef struct message {
    const berth_buffer *buffers;
    size_t count;
    uint64_t size;
    berth_shared *shared; /* to be sent in place, or null */
    bool from_layer;
} message;

/* A file thread reads its operation's arguments with no lock. After a failed send, the bytes get a
 * new chunk, which then fails like any send behind a gap. */
static bool add_to_last_chunk(berth_handle *stream, const message *from)
{
    const brt_link *first = stream->queues[BRT_OUTBOUND].first;
    brt_op *op = first ? BRT_OP_OF(first->previous) : NULL;
    if (!op || brt_op_provider(op) != &copy_provider || op->status || op->phase == BRT_ON_THREAD ||
        (stream->flags & BRT_HANDLE_GAP)) {
        return false;
    }
    brt_block *block = brt_block_of(op);
    if (from->shared || ((chunk *)(void *)op)->shared ||
        from->size > block->capacity - block->size) {
        return false;
    }
    brt_block_add(block, from->buffers, from->count);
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
    return from->shared ? 0 : room > from->size ? room : (size_t)from->size;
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
    brt_block_add(block, from->buffers, from->shared ? 0 : from->count);
    berth_completion done;
    brt_op_claim(berth_with_inline(brt_inner(&self->ticket, &chunks_parent), &done),
                 &copy_provider);
    brt_op *op = brt_op_of(&self->ticket);
    void *bytes = from->shared ? (void *)from->shared->bytes : self + 1;
    *brt_send_args_of(op) = (brt_send_args){from->size, brt_cursor_over(bytes, (size_t)from->size)};
    stream->copied += (uint32_t)from->size;
    if (brt_op_begin(stream, op, worker) != BERTH_DONE) {
        return BERTH_OK;
    }
    free_chunk(&chunks_parent, &done);
    return done.status;
}

static bool fits(const berth_handle *stream, uint64_t size)
{
    size_t limit = stream->copy_limit ? stream->copy_limit : BERTH_SEND_LIMIT_DEFAULT;
    return size <= limit && stream->copied <= limit - size;
}

/* What is only being held does not count against the limit, and does not grow beyond a piece. */
static berth_status enqueue(berth_handle *stream, const message *from, brt_worker *worker)
{
    berth_status status = brt_handle_admits(stream, &copy_provider);
    if (!status && (stream->copied >= BRT_PIECE || !fits(stream, from->size))) {
        brt_handle_flush(stream);
    }
    status = status ? status : brt_stream_breakage(stream);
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
    status = (from->from_layer ? start_chunk : enqueue)(stream, from, worker);
    brt_lock_drop(&stream->home.lock);
    brt_port_unref(port, worker);
    return status;
}

berth_status berth_sendv_copy(berth_handle *stream, const berth_buffer *buffers, size_t count)
{
    brt_cursor unused;
    uint64_t size;
    berth_status status = brt_cursor_set(&unused, buffers, count, &size);
    return status ? status : send_message(stream, &(message){buffers, count, size, NULL, false});
}

berth_status berth_send_copy(berth_handle *stream, const void *data, size_t size)
{
    return berth_sendv_copy(stream, &(berth_buffer){(void *)data, size}, 1);
}

berth_status brt_send_unlimited_copy(berth_handle *stream, berth_buffer bytes)
{
    return send_message(stream, &(message){&bytes, 1, bytes.size, NULL, true});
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
    message from = {&bytes, 1, bytes.size, bytes.size > ROOM_MIN ? shared : NULL, false};
    return shared ? send_message(stream, &from) : BERTH_INVALID_ARGUMENT;
}

#include "io/stream/send.h"

#include "core/cancel.h"
#include "core/held.h"
#include "core/queue.h"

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

void brt_send_admitted(brt_op *op)
{
    brt_op_handle(op)->backlog += brt_send_args_of(op)->left;
}

/* The holding rule. A small send is held if it is likely to be joined: by more copies, by more of a
 * burst on its stream, or by what the worker's backlog brings. One that may complete inline starts
 * no burst, so it waits only for a batch. Beneath a layer, the gathering has been done. */
static bool hold(const brt_op *op)
{
    const berth_handle *stream = brt_op_handle(op);
    const berth_port *port = stream->home.port;
    brt_worker *worker = port->holds_sends ? brt_holder_of(op) : NULL;
    if (!worker || brt_send_args_of(op)->left > BRT_SMALL_SEND ||
        !brt_handle_is(stream, BRT_ON(TCP) | BRT_ON(LOCAL) | BRT_ON(LAYER)) ||
        (stream->flags & BRT_HANDLE_COVERED)) {
        return false;
    }
    bool batched = port->batches && stream->is.kind != BRT_HANDLE_LAYER;
    bool joined = (brt_has_backlog(worker) && (batched || !(op->flags & BRT_WANTS_INLINE))) ||
                  brt_follows_undelivered(op) || brt_op_is(op, BRT_OUTLASTS_CLOSE);
    return joined && brt_hold_step(worker, op);
}

static bool has_more(const brt_op *op)
{
    return brt_send_args_of(op)->left || (brt_op_handle(op)->flags & BRT_HANDLE_BUFFERED);
}

/* One that has begun goes on: what broke the stream is behind it, or its next step will tell. */
brt_next brt_send_start(brt_op *op)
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
    berth_handle *stream = brt_op_handle(op);
    if (result.bytes == BERTH_BYTES_UNKNOWN) {
        op->done = BERTH_BYTES_UNKNOWN;
    } else {
        brt_op *next = op;
        for (uint64_t bytes = result.bytes; (bytes = take_share(stream, next, bytes));) {
            next = brt_send_behind(next);
            BRT_ASSERT(next && !result.status);
        }
        brt_stream_dequeue(stream, result.bytes);
    }
    return brt_stream_classify(op, result, has_more(op));
}

void brt_send_clean_up(brt_op *op)
{
    if (op->status) {
        brt_output_failed(op, brt_send_args_of(op)->left);
    }
}

static const brt_provider provider = {
    .name = "send",
    .traits = BRT_OUTPUT_TRAITS,
    BRT_SEND_STEPS,
    .admitted = brt_send_admitted,
    .start = brt_send_start,
    .clean_up = brt_send_clean_up,
    .memory = {BRT_SOURCES(brt_send_args, from)},
};

static inline berth_status send_buffers(berth_handle *stream, berth_ticket *ticket,
                                        const berth_buffer *buffers, size_t count)
{
    berth_status status = brt_op_claim(ticket, &provider);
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
static const brt_provider withdrawn_provider = {.name = "send", .clean_up = brt_send_clean_up};

/* Where a cancel could lose the count, a step that is in the system has to stay there. */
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
    if (brt_op_provider(op) != &provider) {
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

/* A standard stream may be a socket, which is not this handle's to end. And a stream that has lost
 * copies is not to pass for whole. */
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

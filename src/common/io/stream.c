/* A stream's table of steps, and receiving from it. */
#include "io/stream.h"

#include "core/core.h"

/* ---- Streams ---- */

static brt_next close_native(brt_op *op)
{
    brt_handle_unclaim(brt_op_handle(op));
    return brt_step_start(op);
}

const brt_transport brt_system_transport = {
    .recv = brt_system_start,
    .send = brt_system_start,
    .half_close = brt_system_start,
    .withdraw = brt_step_withdraw,
    .close = close_native,
};

bool brt_stream_withdraw(brt_op *op)
{
    return brt_transport_of(op)->withdraw(op);
}

static const brt_sync_calls *calls_of(const berth_handle *handle)
{
    return handle->home.port->backend->sync_calls;
}

/* Whether a send whose completion is still queued has found the connection reset. */
static bool lost_under_a_send(berth_handle *handle)
{
    const brt_link *sending = handle->queues[BRT_OUTBOUND].first;
    berth_address peer;
    return sending && brt_op_is(BRT_OP_OF(sending), BRT_LEAVES_HOLE) &&
           calls_of(handle)->address(handle, true, &peer) == BERTH_NOT_CONNECTED;
}

/* Linux has one error for a send that was reset and one that never had a connection. And it reports
 * a reset once, perhaps to a send: a receive then finds an end, as if the stream were whole. */
brt_result brt_connection_failure(brt_op *op, brt_result result)
{
    berth_handle *handle = brt_op_handle(op);
    if (handle->is.kind != BRT_HANDLE_TCP) {
        return result;
    }
    if (result.status == BERTH_RESET && (handle->flags & BRT_HANDLE_UNCONNECTED)) {
        result.status = BERTH_NOT_CONNECTED;
    } else if (result.status == BERTH_RESET) {
        handle->flags |= BRT_HANDLE_WAS_RESET;
    }
    bool cut = result.status == BERTH_END_OF_STREAM && op->queue == BRT_INBOUND &&
               ((handle->flags & BRT_HANDLE_WAS_RESET) || lost_under_a_send(handle));
    result.status = cut ? BERTH_RESET : result.status;
    return result;
}

brt_next brt_stream_advance(brt_op *op, brt_result result)
{
    brt_step_count(op, result.bytes);
    return brt_stream_classify(op, result, false);
}

/* The next two read the bottom stream without its lock: it stays open for as long as its layer. */

uint64_t brt_stream_undelivered(berth_handle *stream)
{
    berth_handle *bottom = brt_stream_bottom(stream);
    return bottom->is.kind == BRT_HANDLE_TCP ? calls_of(bottom)->undelivered(bottom) : 0;
}

bool brt_stream_resets(berth_handle *stream)
{
    berth_handle *bottom = brt_stream_bottom(stream);
    int32_t resets = 0;
    return bottom->is.kind == BRT_HANDLE_TCP &&
           !calls_of(bottom)->get_option(bottom, BERTH_OPTION_RESET_ON_CLOSE, &resets) && resets;
}

/* Waiting for the backlog to fall. */

BRT_ARGS(uint64_t, threshold_of);

static brt_next start_wait(brt_op *op)
{
    berth_handle *stream = brt_op_handle(op);
    if (stream->backlog < *threshold_of(op)) {
        return brt_op_end(op, brt_stream_breakage(stream), 0);
    }
    stream->flags |= BRT_HANDLE_AWAITED;
    return BRT_UNDER_WAY;
}

static const brt_provider wait_provider = {
    .name = "wait_queued_below", .handles = BRT_ON_STREAMS, .start = start_wait};

void brt_stream_wake_waits(berth_handle *stream)
{
    stream->flags &= ~BRT_HANDLE_AWAITED;
    brt_handle_retry(stream, &wait_provider);
}

berth_status berth_wait_queued_below(berth_handle *stream, berth_ticket *ticket, uint64_t bytes)
{
    berth_status status = brt_op_claim(ticket, &wait_provider);
    if (status) {
        return status;
    }
    *threshold_of(brt_op_of(ticket)) = bytes;
    return brt_start_on_handle(stream, brt_op_of(ticket), brt_unless(bytes));
}

/* ---- Receiving ---- */

brt_next brt_recv_start(brt_op *op)
{
    return brt_step_begun(op, brt_transport_of(op)->recv(op));
}

brt_next brt_recv_advance(brt_op *op, brt_result result)
{
    if (result.status != BRT_NO_BUFFERS) {
        return brt_stream_advance(op, result);
    }
    return op->status ? BRT_OVER : brt_buffer_await(brt_recv_args_of(op)->pool, op);
}

bool brt_recv_withdraw(brt_op *op)
{
    if (op->phase != BRT_PARKED) {
        return brt_stream_withdraw(op);
    }
    brt_buffer_give_up(brt_recv_args_of(op)->pool, op);
    return true;
}

void brt_recv_describe(const brt_op *op, berth_completion *completion)
{
    completion->buffer = brt_recv_buffer(op);
}

#define PLAIN_STEPS                                                                                \
    BRT_RECV_STEPS, .traits = BRT_MAY_INLINE, .start = brt_recv_start, .advance = brt_recv_advance

static const brt_provider recv_provider = {
    .name = "recv", PLAIN_STEPS, .memory = {BRT_DESTINATIONS(brt_recv_args, into)}};

static const brt_provider pooled_provider = {
    .name = "recv_pooled", PLAIN_STEPS, .describe = brt_recv_describe};

static inline berth_status receive(berth_handle *stream, berth_ticket *ticket,
                                   const berth_buffer *buffers, size_t count)
{
    berth_status status = brt_op_claim(ticket, &recv_provider);
    if (status) {
        return status;
    }
    brt_op *op = brt_op_of(ticket);
    uint64_t total = 0;
    brt_recv_args_of(op)->pool = NULL;
    status = brt_cursor_set(&brt_recv_args_of(op)->into, buffers, count, &total);
    return brt_start_on_handle(stream, op, status ? status : brt_unless(total));
}

berth_status berth_recv(berth_handle *stream, berth_ticket *ticket, void *data, size_t size)
{
    return stream && stream->is.kind == BRT_HANDLE_UDP
               ? berth_recv_from(stream, ticket, data, size, NULL)
               : receive(stream, ticket, &(berth_buffer){data, size}, 1);
}

berth_status berth_recvv(berth_handle *stream, berth_ticket *ticket, const berth_buffer *buffers,
                         size_t count)
{
    return receive(stream, ticket, buffers, count);
}

berth_status berth_recv_pooled(berth_handle *stream, berth_ticket *ticket, berth_buffer_pool *pool)
{
    berth_status status = brt_op_claim(ticket, &pooled_provider);
    if (status) {
        return status;
    }
    brt_op *op = brt_op_of(ticket);
    *brt_recv_args_of(op) = (brt_recv_args){brt_cursor_over(NULL, 0), pool};
    bool valid = stream && pool && brt_buffer_pool_port(pool) == stream->home.port;
    return brt_start_on_handle(stream, op, brt_unless(valid));
}

berth_status brt_recv_piece(berth_handle *stream, berth_ticket *ticket)
{
    return berth_recv_pooled(stream, ticket, stream->home.port->own_pool);
}

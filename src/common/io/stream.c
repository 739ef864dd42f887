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
    .recv_pooled = brt_system_start,
    .send = brt_system_start,
    .send_file = brt_system_start,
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

/* After a mere cancel or deadline, what a layer has taken still goes out. */
void brt_output_failed(brt_op *op, uint64_t left)
{
    berth_handle *stream = brt_op_handle(op);
    bool goes_out = (op->status == BERTH_CANCELLED || op->status == BERTH_TIMED_OUT) &&
                    !(stream->flags & BRT_HANDLE_CLOSING) && !brt_port_refuses(stream->home.port);
    if (op->done && (stream->flags & BRT_HANDLE_BUFFERED) && !goes_out) {
        op->done = BERTH_BYTES_UNKNOWN;
    }
    brt_stream_dequeue(stream, left);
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

static brt_next start(brt_op *op)
{
    return brt_step_begun(op, brt_transport_of(op)->recv(op));
}

static const brt_provider recv_provider = {
    .name = "recv",
    .handles = BRT_ON_STREAMS,
    .queue = BRT_INBOUND,
    .traits = BRT_MAY_INLINE,
    BRT_STREAM_STEPS(brt_system_recv),
    .start = start,
    .advance = brt_stream_advance,
    .memory = {BRT_DESTINATIONS(brt_recv_args, into)},
};

static inline berth_status receive(berth_handle *stream, berth_ticket *ticket,
                                   const berth_buffer *buffers, size_t count)
{
    berth_status status = brt_op_claim(ticket, &recv_provider);
    if (status) {
        return status;
    }
    brt_op *op = brt_op_of(ticket);
    uint64_t total = 0;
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

brt_next brt_recv_pooled_start(brt_op *op)
{
    return brt_step_begun(op, brt_transport_of(op)->recv_pooled(op));
}

brt_next brt_recv_pooled_advance(brt_op *op, brt_result result)
{
    if (result.status != BRT_NO_BUFFERS) {
        return brt_stream_advance(op, result);
    }
    return op->status ? BRT_OVER : brt_buffer_await(brt_recv_pooled_args_of(op)->pool, op);
}

bool brt_recv_pooled_withdraw(brt_op *op)
{
    if (op->phase != BRT_PARKED) {
        return brt_stream_withdraw(op);
    }
    brt_buffer_give_up(brt_recv_pooled_args_of(op)->pool, op);
    return true;
}

void brt_recv_pooled_describe(const brt_op *op, berth_completion *completion)
{
    completion->buffer = brt_recv_pooled_args_of(op)->buffer;
}

static const brt_provider pooled_provider = {
    .name = "recv_pooled",
    .handles = BRT_ON_STREAMS,
    .queue = BRT_INBOUND,
    .traits = BRT_MAY_INLINE,
    .system = &brt_system_recv_pooled,
    .start = brt_recv_pooled_start,
    .advance = brt_recv_pooled_advance,
    .withdraw = brt_recv_pooled_withdraw,
    .describe = brt_recv_pooled_describe,
};

berth_status berth_recv_pooled(berth_handle *stream, berth_ticket *ticket, berth_buffer_pool *pool)
{
    berth_status status = brt_op_claim(ticket, &pooled_provider);
    if (status) {
        return status;
    }
    brt_op *op = brt_op_of(ticket);
    *brt_recv_pooled_args_of(op) = (brt_recv_pooled_args){.pool = pool};
    bool valid = stream && pool && brt_buffer_pool_port(pool) == stream->home.port;
    return brt_start_on_handle(stream, op, brt_unless(valid));
}

berth_status brt_recv_piece(berth_handle *stream, berth_ticket *ticket)
{
    return berth_recv_pooled(stream, ticket, stream->home.port->own_pool);
}

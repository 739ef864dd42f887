#include "io/stream/recv.h"

static brt_next start(brt_op *op)
{
    return brt_step_begun(op, brt_transport_of(op)->recv(op));
}

static const brt_provider provider = {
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
    berth_status status = brt_op_claim(ticket, &provider);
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
        brt_step_count(op, result.bytes);
        return brt_stream_classify(op, result, false);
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

#include "io/stream/recv.h"

#include "io/layer/layer.h"
#include "io/stream/connection.h"

const brt_provider brt_recv_provider = {
    .name = "recv",
    .handles = BRT_ON_STREAMS,
    .queue = BRT_INBOUND,
    .traits = BRT_MAY_INLINE,
    BRT_SYSTEM_STEPS(brt_system_recv),
    .start = brt_step_start,
    .advance = brt_stream_advance,
    .memory = {BRT_DESTINATIONS(brt_recv_args, into)},
};

static inline berth_status receive(berth_handle *stream, berth_ticket *ticket,
                                   const berth_buffer *buffers, size_t count)
{
    berth_status status =
        brt_op_claim(ticket, brt_is_layered(stream) ? &brt_layer_recv : &brt_recv_provider);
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

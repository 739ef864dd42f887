#include "io/net/connect.h"

#include "io/stream/stream.h"

static brt_next start(brt_op *op)
{
    brt_op_handle(op)->flags &= ~BRT_HANDLE_UNCONNECTED;
    return brt_step_start(op);
}

/* During a connect, Windows refuses a receive, and on Linux it could take the error. */
#define CONNECT(kind, more_traits)                                                                 \
    {                                                                                              \
        .name = "connect", .handles = BRT_ON(kind), .queue = BRT_OUTBOUND,                         \
        .traits = BRT_MAY_INLINE | BRT_DRAINS | BRT_HOLDS_UP_INPUT | (more_traits),                \
        BRT_SYSTEM_STEPS(brt_system_connect), .start = start, .advance = brt_stream_advance        \
    }

static const brt_provider tcp_provider = CONNECT(TCP, BRT_NEEDS_OUTPUT | BRT_LEAVES_HOLE);
static const brt_provider udp_provider = CONNECT(UDP, 0);

berth_status berth_connect(berth_handle *socket, berth_ticket *ticket, const berth_address *address)
{
    bool udp = socket && socket->is.kind == BRT_HANDLE_UDP;
    berth_status status = brt_op_claim(ticket, udp ? &udp_provider : &tcp_provider);
    if (status) {
        return status;
    }
    brt_op *op = brt_op_of(ticket);
    if (!socket || !address || address->family != socket->is.family) {
        return brt_op_refuse(op, BERTH_INVALID_ARGUMENT);
    }
    brt_connect_args_of(op)->address = *address;
    return brt_start_on_handle(socket, op, BERTH_OK);
}

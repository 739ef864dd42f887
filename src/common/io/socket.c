/* Making sockets, accepting and connecting. */
#include "io/socket.h"

#include "core/core.h"
#include "io/stream.h"
#include "objects/backend.h"

/* ---- Sockets ----
 * Sockets: making and binding them, their addresses and their options. */

#define TCP_SOCKETS (BRT_ON(TCP) | BRT_ON(TCP_LISTENER))
#define SOCKETS (TCP_SOCKETS | BRT_ON(UDP))

static const brt_sync_calls *calls_of(const berth_handle *handle)
{
    return handle->home.port->backend->sync_calls;
}

static berth_status make_socket(berth_port *port, brt_identity is, berth_handle **socket)
{
    berth_native native;
    berth_status status = port->backend->sync_calls->socket(port, is, &native);
    return status ? status : brt_handle_wrap(port, is, native, socket);
}

static berth_status open_socket(berth_port *port, brt_handle_kind kind, unsigned family,
                                berth_handle **socket)
{
    berth_status status = brt_may_open(port, socket);
    status = status ? status : brt_unless(brt_family_valid(family));
    brt_identity is = {.kind = (uint8_t)kind, .family = (uint8_t)family};
    return status ? status : make_socket(port, is, socket);
}

berth_status berth_tcp_open(berth_port *port, berth_family family, berth_handle **socket)
{
    berth_status status = open_socket(port, BRT_HANDLE_TCP, family, socket);
    if (!status) {
        brt_lock_take(&(*socket)->home.lock);
        (*socket)->flags |= BRT_HANDLE_UNCONNECTED;
        brt_lock_drop(&(*socket)->home.lock);
    }
    return status;
}

berth_status berth_udp_open(berth_port *port, berth_family family, berth_handle **socket)
{
    return open_socket(port, BRT_HANDLE_UDP, family, socket);
}

static bool fits(const berth_handle *socket, const berth_address *address)
{
    return socket && address && address->family == socket->is.family;
}

berth_status berth_bind(berth_handle *socket, const berth_address *address)
{
    berth_status status = brt_unless(fits(socket, address));
    status = status ? status : brt_handle_lock(socket, BRT_ON(TCP) | BRT_ON(UDP));
    return status ? status
                  : brt_handle_unlock_with(socket, calls_of(socket)->bind(socket, address));
}

berth_status berth_listen(berth_handle *socket, uint32_t backlog)
{
    berth_status status = brt_handle_lock(socket, BRT_ON(TCP));
    if (status) {
        return status;
    }
    bool busy = socket->queues[BRT_INBOUND].first || socket->queues[BRT_OUTBOUND].first;
    status = busy ? BERTH_IN_USE : calls_of(socket)->listen(socket, backlog);
    if (!status) {
        socket->is.kind = BRT_HANDLE_TCP_LISTENER;
    }
    return brt_handle_unlock_with(socket, status);
}

berth_status berth_tcp_listen(berth_port *port, const berth_address *address,
                              berth_handle **listener)
{
    berth_status status =
        open_socket(port, BRT_HANDLE_TCP, address ? address->family : 0, listener);
    if (status) {
        return status;
    }
    status = berth_bind(*listener, address);
    status = status ? status : berth_listen(*listener, 0);
    if (status) {
        brt_handle_discard(*listener);
        *listener = NULL;
    }
    return status;
}

static berth_status read_address(berth_handle *socket, bool peer, berth_address *address)
{
    socket = brt_stream_bottom(socket);
    berth_status status = address ? brt_handle_lock(socket, SOCKETS) : BERTH_INVALID_ARGUMENT;
    return status
               ? status
               : brt_handle_unlock_with(socket, calls_of(socket)->address(socket, peer, address));
}

berth_status berth_local_address(berth_handle *socket, berth_address *address)
{
    return read_address(socket, false, address);
}

berth_status berth_peer_address(berth_handle *socket, berth_address *address)
{
    return read_address(socket, true, address);
}

static const struct {
    uint16_t sockets;
    int32_t least, most;
} option_rules[] = {
    [BERTH_OPTION_NO_DELAY] = {TCP_SOCKETS, 0, 1},
    [BERTH_OPTION_KEEP_ALIVE] = {TCP_SOCKETS, 0, 32767},
    [BERTH_OPTION_SEND_BUFFER] = {SOCKETS, 1, INT32_MAX},
    [BERTH_OPTION_RECV_BUFFER] = {SOCKETS, 1, INT32_MAX},
    [BERTH_OPTION_RESET_ON_CLOSE] = {TCP_SOCKETS, 0, 1},
    [BERTH_OPTION_IPV6_ONLY] = {SOCKETS, 0, 1},
    [BERTH_OPTION_HOP_LIMIT] = {SOCKETS, 1, 255},
    [BERTH_OPTION_BROADCAST] = {BRT_ON(UDP), 0, 1},
    [BERTH_OPTION_SHARE_ADDRESS] = {BRT_ON(UDP), 0, 1},
    [BERTH_OPTION_MULTICAST_LOOP] = {BRT_ON(UDP), 0, 1},
    [BERTH_OPTION_MULTICAST_HOPS] = {BRT_ON(UDP), 0, 255},
    [BERTH_OPTION_MULTICAST_INTERFACE] = {BRT_ON(UDP), 0, INT32_MAX},
    [BERTH_OPTION_SHARE_PORT] = {SOCKETS, 0, 1},
    [BERTH_OPTION_DONT_FRAGMENT] = {BRT_ON(UDP), 0, 1},
    [BERTH_OPTION_DATAGRAM_INFO] = {BRT_ON(UDP), 0, 1},
    [BERTH_OPTION_RECV_OFFLOAD] = {BRT_ON(UDP), 0, 1},
    [BERTH_OPTION_SEND_OFFLOAD] = {BRT_ON(UDP), 0, 1},
};

static bool has_option(const berth_handle *socket, berth_option option)
{
    return socket && (unsigned)option < sizeof option_rules / sizeof *option_rules &&
           (option != BERTH_OPTION_IPV6_ONLY || socket->is.family == BERTH_IPV6);
}

berth_status berth_set_option(berth_handle *socket, berth_option option, int32_t value)
{
    socket = brt_stream_bottom(socket);
    if (!has_option(socket, option) || value < option_rules[option].least ||
        value > option_rules[option].most) {
        return BERTH_INVALID_ARGUMENT;
    }
    berth_status status = brt_handle_lock(socket, option_rules[option].sockets);
    if (status) {
        return status;
    }
    /* The system may have that receive's buffer already, which has no room for joined datagrams. */
    bool busy = option == BERTH_OPTION_RECV_OFFLOAD && socket->queues[BRT_INBOUND].first;
    return brt_handle_unlock_with(
        socket, busy ? BERTH_IN_USE : calls_of(socket)->set_option(socket, option, value));
}

berth_status berth_get_option(berth_handle *socket, berth_option option, int32_t *value)
{
    socket = brt_stream_bottom(socket);
    if (!has_option(socket, option) || !value || option == BERTH_OPTION_MULTICAST_INTERFACE) {
        return BERTH_INVALID_ARGUMENT;
    }
    berth_status status = brt_handle_lock(socket, option_rules[option].sockets);
    return status ? status
                  : brt_handle_unlock_with(socket,
                                           calls_of(socket)->get_option(socket, option, value));
}

static berth_status set_membership(berth_handle *socket, const berth_address *group,
                                   uint32_t interface_index, bool join)
{
    berth_status status = brt_unless(fits(socket, group));
    status = status ? status : brt_handle_lock(socket, BRT_ON(UDP));
    if (status) {
        return status;
    }
    return brt_handle_unlock_with(
        socket, calls_of(socket)->membership(socket, group, interface_index, join));
}

berth_status berth_multicast_join(berth_handle *socket, const berth_address *group,
                                  uint32_t interface_index)
{
    return set_membership(socket, group, interface_index, true);
}

berth_status berth_multicast_leave(berth_handle *socket, const berth_address *group,
                                   uint32_t interface_index)
{
    return set_membership(socket, group, interface_index, false);
}

/* ---- Accepting ---- */

/* So that a server which accepts again at once does not spin while an error lasts. */
#define ERROR_PAUSE (50 * BERTH_MILLISECOND)

static brt_next accept_advance(brt_op *op, brt_result result)
{
    const brt_identity *listener = &brt_op_handle(op)->is;
    brt_identity is = listener->kind == BRT_HANDLE_TCP_LISTENER
                          ? (brt_identity){.kind = BRT_HANDLE_TCP, .family = listener->family}
                          : (brt_identity){.kind = BRT_HANDLE_LOCAL};
    result = brt_step_wrap(op, result, is, &brt_accept_args_of(op)->opened);
    if (brt_step_failed(result)) {
        op->native_error = result.native_error;
        return brt_op_pause(op, ERROR_PAUSE, (berth_status)result.status);
    }
    return brt_step_advance(op, result);
}

static void describe(const brt_op *op, berth_completion *completion)
{
    completion->opened = brt_accept_args_of(op)->opened;
}

static const brt_provider accept_provider = {
    .name = "accept",
    .handles = BRT_ON(TCP_LISTENER) | BRT_ON(LOCAL_LISTENER),
    .queue = BRT_INBOUND,
    .traits = BRT_MAY_INLINE,
    BRT_SYSTEM_STEPS(brt_system_accept),
    .start = brt_step_start,
    .advance = accept_advance,
    .describe = describe,
};

static const brt_provider overlapping_provider = {
    .name = "accept",
    .handles = BRT_ON(TCP_LISTENER),
    BRT_SYSTEM_STEPS(brt_system_accept),
    .start = brt_step_start,
    .advance = accept_advance,
    .describe = describe,
};

berth_status berth_accept(berth_handle *listener, berth_ticket *ticket)
{
    bool overlaps = BRT_ACCEPTS_OVERLAP && listener && listener->is.kind == BRT_HANDLE_TCP_LISTENER;
    return brt_start_plain(listener, ticket, overlaps ? &overlapping_provider : &accept_provider);
}

/* ---- Connecting ---- */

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

/* ---- Network interfaces ---- */

static brt_next interfaces_advance(brt_op *op, brt_result result)
{
    if (!result.status && result.bytes > brt_interfaces_args_of(op)->capacity) {
        op->done = result.bytes;
        return brt_op_end(op, BERTH_TOO_LARGE, 0);
    }
    return brt_step_advance(op, result);
}

static const brt_provider interfaces_provider = {
    .name = "interface_list",
    BRT_SYSTEM_STEPS(brt_system_interfaces),
    .start = brt_step_start,
    .advance = interfaces_advance,
    .memory = {BRT_IN_PLACE(brt_interfaces_args, entries)},
};

berth_status berth_interface_list(berth_port *port, berth_ticket *ticket, void *key,
                                  berth_interface *entries, size_t capacity)
{
    berth_status status = brt_op_claim(ticket, &interfaces_provider);
    if (status) {
        return status;
    }
    brt_op *op = brt_op_of(ticket);
    *brt_interfaces_args_of(op) = (brt_interfaces_args){entries, capacity};
    return brt_start_on_port(port, op, key, brt_unless(entries || !capacity));
}

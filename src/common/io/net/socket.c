/* Sockets: making and binding them, their addresses and their options. */
#include "core/close.h"
#include "io/stream/stream.h"
#include "objects/backend.h"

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

/* Accepting and connecting. */
#include "io/socket.h"
#include "iocp/iocp.h"
#include "net/net.h"
#include "sys/errors.h"

#include <stdlib.h>
#include <string.h>

/* ---- Accepting ----
 * Accepting connections. A local listener's steps are in pipe.c. */

/* AcceptEx wants 16 bytes more than the address. */
#define ADDRESS_ROOM (sizeof(SOCKADDR_INET) + 16)

/* An accept's step. */
typedef struct acceptor {
    SOCKET socket; /* made in advance, to become the connection */
    DWORD received;
    char addresses[2 * ADDRESS_ROOM];
} acceptor;

/* The pointer to AcceptEx is kept in the listener's `memory`. */
static DWORD find_accept(berth_handle *listener)
{
    LPFN_ACCEPTEX *found = malloc(sizeof *found);
    if (!found) {
        return ERROR_NOT_ENOUGH_MEMORY;
    }
    DWORD code = brt_socket_extension(brt_socket_of(listener), (GUID)WSAID_ACCEPTEX, (void *)found);
    if (code) {
        free((void *)found);
        return code;
    }
    brt_device_of(listener)->memory = (void *)found;
    return 0;
}

static brt_result tcp_begin(brt_op *op)
{
    berth_handle *listener = brt_op_handle(op);
    const brt_device *device = brt_device_of(listener);
    acceptor *state = brt_accept_args_of(op)->step = malloc(sizeof *state);
    DWORD code = !state ? ERROR_NOT_ENOUGH_MEMORY : device->memory ? 0 : find_accept(listener);
    code = code ? code : brt_socket_make(listener->is.family, SOCK_STREAM, &state->socket);
    if (code) {
        free(state);
        return brt_result_of(code, 0);
    }
    /* AcceptEx gets no room for data, or it would wait for the client to send some. */
    LPFN_ACCEPTEX accept_ex = *(LPFN_ACCEPTEX *)device->memory;
    return brt_step_called(op, accept_ex(brt_socket_of(listener), state->socket, state->addresses,
                                         0, ADDRESS_ROOM, ADDRESS_ROOM, &state->received,
                                         brt_overlapped_at(op, 0)));
}

/* Without the update, the socket has no addresses and cannot be half-closed. */
static DWORD establish(berth_handle *listener, SOCKET accepted)
{
    SOCKET native = brt_socket_of(listener);
    if (setsockopt(accepted, SOL_SOCKET, SO_UPDATE_ACCEPT_CONTEXT, (const char *)&native,
                   sizeof native)) {
        return GetLastError();
    }
    return brt_options_copy(listener, accepted);
}

static brt_result tcp_end(brt_op *op, DWORD code, uint64_t bytes)
{
    (void)bytes;
    berth_handle *listener = brt_op_handle(op);
    acceptor *state = brt_accept_args_of(op)->step;
    SOCKET accepted = state->socket;
    free(state);
    code = code ? code : establish(listener, accepted);
    if (!code) {
        return brt_opened((berth_native)accepted, 0);
    }
    closesocket(accepted);
    berth_status status = brt_status_of(code);
    bool client_left =
        status == BERTH_RESET || status == BERTH_NOT_CONNECTED || status == BERTH_TIMED_OUT;
    return client_left ? brt_outcome(BRT_AGAIN, 0) : brt_failure(status, code);
}

static brt_result accept_begin(brt_op *op)
{
    return (brt_device_of(brt_op_handle(op))->socket ? tcp_begin : brt_pipe_accept_begin)(op);
}

static brt_result accept_end(brt_op *op, DWORD code, uint64_t bytes)
{
    bool socket = brt_device_of(brt_op_handle(op))->socket;
    return (socket ? tcp_end : brt_pipe_accept_end)(op, code, bytes);
}

/* The end of an accept uses its listener, as a cancel or a change of options may be doing. */
const brt_system_op brt_system_accept = {
    .begin = accept_begin,
    .end = accept_end,
    .cancel = brt_overlapped_cancel,
    .ends_locked = true,
};

/* ---- Connecting ---- */

#ifndef SO_REUSE_UNICASTPORT
#define SO_REUSE_UNICASTPORT 0x3007
#endif

static bool is_wildcard(const berth_address *address)
{
    static const uint8_t zeros[16];
    return !memcmp(address->bytes, zeros, address->family == BERTH_IPV4 ? 4 : sizeof zeros);
}

static bool is_loopback(const berth_address *address)
{
    static const uint8_t ipv6[16] = {[15] = 1};
    return address->family == BERTH_IPV4 ? address->bytes[0] == 127
                                         : !memcmp(address->bytes, ipv6, sizeof ipv6);
}

/* Windows retries a refused connect for 2 s. Loopback loses no packets, so there one attempt is
 * enough.
 */
static void try_only_once(SOCKET socket)
{
    const TCP_INITIAL_RTO_PARAMETERS once = {TCP_INITIAL_RTO_UNSPECIFIED_RTT,
                                             TCP_INITIAL_RTO_NO_SYN_RETRANSMISSIONS};
    brt_socket_control(socket, SIO_TCP_INITIAL_RTO, &once, sizeof once, NULL, 0);
}

/* ConnectEx takes only a bound socket. The option, where the system has it, lets connections to
 * different peers share a local port, as they do after a plain connect. */
static DWORD bind_unless_bound(SOCKET socket, uint16_t family)
{
    setsockopt(socket, SOL_SOCKET, SO_REUSE_UNICASTPORT, (const char *)&(BOOL){TRUE}, sizeof(BOOL));
    SOCKADDR_INET any;
    int size = brt_address_to_native(&(berth_address){.family = family}, &any);
    DWORD code = brt_code_unless(!bind(socket, (SOCKADDR *)&any, size));
    return code == WSAEINVAL ? 0 : code;
}

static brt_result connect_begin(brt_op *op)
{
    berth_handle *handle = brt_op_handle(op);
    SOCKET socket = brt_socket_of(handle);
    const berth_address *address = &brt_connect_args_of(op)->address;
    SOCKADDR_INET peer;
    int size = brt_address_to_native(address, &peer);
    if (is_wildcard(address)) {
        return brt_result_of(WSAEADDRNOTAVAIL, 0); /* it would disconnect a UDP socket */
    }
    if (handle->is.kind == BRT_HANDLE_UDP) {
        DWORD code = brt_code_unless(!connect(socket, (SOCKADDR *)&peer, size));
        if (!code) {
            brt_udp_set_peer(handle, true);
        }
        return brt_result_of(code, 0);
    }
    LPFN_CONNECTEX connect_overlapped;
    DWORD code = brt_socket_extension(socket, (GUID)WSAID_CONNECTEX, &connect_overlapped);
    code = code ? code : bind_unless_bound(socket, address->family);
    if (code) {
        return brt_result_of(code, 0);
    }
    if (brt_has_feature(handle, BRT_FAST_REFUSAL) && is_loopback(address)) {
        try_only_once(socket);
    }
    return brt_step_called(op, connect_overlapped(socket, (SOCKADDR *)&peer, size, NULL, 0, NULL,
                                                  brt_overlapped_at(op, 0)));
}

/* Without the update, the socket has no addresses and cannot be half-closed. */
static brt_result connect_end(brt_op *op, DWORD code, uint64_t bytes)
{
    (void)bytes;
    SOCKET socket = brt_socket_of(brt_op_handle(op));
    if (!code) {
        code = brt_code_unless(!setsockopt(socket, SOL_SOCKET, SO_UPDATE_CONNECT_CONTEXT, NULL, 0));
    }
    return brt_result_of(code, 0);
}

const brt_system_op brt_system_connect = {
    .begin = connect_begin, .end = connect_end, .cancel = brt_overlapped_cancel};

/* Accepting connections. A local listener's steps are in pipe/pipe.c. */
#include "io/net/accept.h"
#include "iocp/step.h"
#include "net/option.h"
#include "net/socket.h"
#include "pipe/pipe.h"

#include <stdlib.h>

/* AcceptEx wants 16 bytes more than the address. */
#define ADDRESS_ROOM (sizeof(SOCKADDR_INET) + 16)

/* An accept's step. */
typedef struct acceptor {
    SOCKET socket; /* made in advance, to become the connection */
    DWORD received;
    char addresses[2 * ADDRESS_ROOM];
} acceptor;

/* The function is the listener's memory. */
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
    /* With room for data, it would wait for the client to send some. */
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

/* Local streams, and passing sockets through them. */
#include "core/core.h"
#include "io/handle.h"
#include "io/socket.h"

#include <stdlib.h>

/* ---- Listening and connecting ---- */

static berth_status listen_on(berth_port *port, const char *name, uint32_t mode,
                              berth_status refusal, berth_handle **listener)
{
    brt_identity is = {.kind = BRT_HANDLE_LOCAL_LISTENER};
    berth_status status = brt_may_open(port, listener);
    status = status ? status : refusal;
    status = status ? status : brt_text_check(name, BERTH_LOCAL_NAME_MAX);
    status = status ? status : brt_handle_attach(port, is, -1, listener);
    if (status) {
        return status;
    }
    brt_lock_take(&(*listener)->home.lock);
    status = brt_local_listen_with_mode(*listener, name, mode);
    brt_lock_drop(&(*listener)->home.lock);
    if (status) {
        brt_handle_discard(*listener);
        *listener = NULL;
    }
    return status;
}

berth_status berth_local_listen(berth_port *port, const char *name, berth_handle **listener)
{
    return listen_on(port, name, BRT_NO_MODE, BERTH_OK, listener);
}

berth_status berth_local_listen_with_mode(berth_port *port, const char *name, uint32_t mode,
                                          berth_handle **listener)
{
    return listen_on(port, name, mode, brt_unless(mode <= 0777), listener);
}

static brt_next advance(brt_op *op, brt_result result)
{
    brt_identity is = {.kind = BRT_HANDLE_LOCAL};
    return brt_step_advance(op,
                            brt_step_wrap(op, result, is, &brt_local_connect_args_of(op)->opened));
}

static void local_clean_up(brt_op *op)
{
    free(brt_local_connect_args_of(op)->name);
}

static void local_describe(const brt_op *op, berth_completion *completion)
{
    completion->opened = brt_local_connect_args_of(op)->opened;
}

static const brt_provider local_provider = {
    .name = "local_connect",
    BRT_SYSTEM_STEPS(brt_system_local_connect),
    .start = brt_step_start,
    .advance = advance,
    .clean_up = local_clean_up,
    .describe = local_describe,
};

berth_status berth_local_connect(berth_port *port, berth_ticket *ticket, void *key,
                                 const char *name)
{
    berth_status status = brt_op_claim(ticket, &local_provider);
    if (status) {
        return status;
    }
    brt_op *op = brt_op_of(ticket);
    status = brt_text_copy(name, BERTH_LOCAL_NAME_MAX, &brt_local_connect_args_of(op)->name);
    return brt_start_on_port(port, op, key, status);
}

berth_status berth_pipe_open(berth_port *port, berth_handle **reader, berth_handle **writer)
{
    brt_identity is = {.kind = BRT_HANDLE_PIPE};
    berth_native ends[2];
    berth_status status = brt_may_open(port, writer);
    berth_status of_reader = brt_may_open(port, reader);
    status = status ? status : of_reader;
    status = status ? status : port->backend->sync_calls->pipe(port, ends);
    if (status) {
        return status;
    }
    status = brt_handle_wrap(port, is, ends[0], reader);
    if (status) {
        port->backend->sync_calls->discard(ends[1], is);
        return status;
    }
    status = brt_handle_wrap(port, is, ends[1], writer);
    if (status) {
        brt_handle_discard(*reader);
        *reader = NULL;
    }
    return status;
}

/* ---- The peer ---- */

berth_status berth_local_peer(berth_handle *stream, berth_peer *peer)
{
    if (!peer) {
        return BERTH_INVALID_ARGUMENT;
    }
    berth_peer found = {0};
    berth_status status = brt_handle_lock(stream, BRT_ON(LOCAL));
    status = status ? status : brt_handle_unlock_with(stream, brt_local_peer(stream, &found));
    *peer = status ? (berth_peer){0} : found;
    return status;
}

/* ---- Passing a socket ----
 * A socket moves, and is not shared: on Windows all its packets go to one completion port. The send
 * closes the handle, and its reference keeps the native value open until it is delivered. */

#define SOCKETS (BRT_ON(TCP) | BRT_ON(TCP_LISTENER) | BRT_ON(UDP))

static void socket_clean_up(brt_op *op)
{
    free(brt_handover_args_of(op)->message);
    free(brt_handover_args_of(op)->unread.bytes);
}

static brt_next start_send(brt_op *op)
{
    return brt_op_handle(op)->flags & BRT_HANDLE_BROKEN ? brt_op_end(op, BERTH_STREAM_BROKEN, 0)
                                                        : brt_step_start(op);
}

static void send_delivered(brt_op *op)
{
    brt_handle_drop(brt_handover_args_of(op)->socket);
}

static const brt_provider send_provider = {
    .name = "send_socket",
    .handles = BRT_ON(LOCAL),
    .queue = BRT_OUTBOUND,
    .traits = BRT_DRAINS | BRT_NEEDS_OUTPUT | BRT_LEAVES_HOLE,
    BRT_SYSTEM_STEPS(brt_system_send_socket),
    .start = start_send,
    .advance = brt_step_advance,
    .clean_up = socket_clean_up,
    .delivered = send_delivered,
};

/* Of the foreign objects, only an IP socket has a family. */
static berth_status check_sendable(const berth_handle *socket, const berth_handle *stream)
{
    if (!stream || stream == socket || stream->home.port != socket->home.port ||
        !socket->is.family) {
        return BERTH_INVALID_ARGUMENT;
    }
    return brt_move_is_blocked(socket) ? BERTH_IN_USE : BERTH_OK;
}

static berth_status reserve(berth_handle *socket, const berth_handle *stream)
{
    berth_status status = brt_handle_lock(socket, SOCKETS | BRT_ON(FOREIGN));
    if (status) {
        return status;
    }
    status = check_sendable(socket, stream);
    if (!status && socket->is.kind == BRT_HANDLE_UDP) {
        status = brt_unread_pack(socket);
    }
    if (!status) {
        brt_move_reserve(socket);
    }
    return brt_handle_unlock_with(socket, status);
}

berth_status berth_send_socket(berth_handle *stream, berth_ticket *ticket, berth_handle *socket)
{
    berth_status status = brt_op_claim(ticket, &send_provider);
    if (status) {
        return status;
    }
    brt_op *op = brt_op_of(ticket);
    *brt_handover_args_of(op) = (brt_handover_args){.socket = socket};
    status = reserve(socket, stream);
    if (status) {
        return brt_op_refuse(op, status);
    }
    berth_port *port = socket->home.port;
    brt_worker *worker = brt_port_ref(port);
    status = brt_start_on_handle(stream, op, BERTH_OK);
    brt_move_conclude(socket, !status);
    brt_port_unref(port, worker);
    return status;
}

static brt_next advance_recv(brt_op *op, brt_result result)
{
    const brt_sync_calls *calls = brt_op_port(op)->backend->sync_calls;
    brt_identity is = {.adopted = true};
    if (!result.status && (calls->identify(result.opened, &is) || !(SOCKETS >> is.kind & 1))) {
        calls->discard(result.opened, (brt_identity){.kind = BRT_HANDLE_TCP});
        result = brt_outcome(BERTH_NOT_SUPPORTED, 0);
    }
    brt_handover_args *args = brt_handover_args_of(op);
    result = brt_step_wrap(op, result, is, &args->socket);
    if (!result.status && is.kind == BRT_HANDLE_UDP) {
        *brt_unread_of(args->socket) = args->unread;
        args->unread = (brt_unread){0};
    }
    return brt_step_advance(op, result);
}

static void socket_describe(const brt_op *op, berth_completion *completion)
{
    completion->opened = brt_handover_args_of(op)->socket;
}

static const brt_provider recv_provider = {
    .name = "recv_socket",
    .handles = BRT_ON(LOCAL),
    .queue = BRT_INBOUND,
    .traits = BRT_MAY_INLINE,
    BRT_SYSTEM_STEPS(brt_system_recv_socket),
    .start = brt_step_start,
    .advance = advance_recv,
    .clean_up = socket_clean_up,
    .describe = socket_describe,
};

berth_status berth_recv_socket(berth_handle *stream, berth_ticket *ticket)
{
    berth_status status = brt_op_claim(ticket, &recv_provider);
    if (status) {
        return status;
    }
    *brt_handover_args_of(brt_op_of(ticket)) = (brt_handover_args){0};
    return brt_start_on_handle(stream, brt_op_of(ticket), BERTH_OK);
}

/* A stream's receives and sends. */
#include "stream/stream.h"

#include "guest/guest.h"
#include "io/stream.h"
#include "net/net.h"
#include "step/ring.h"
#include "sys/platform.h"

#include <limits.h>

/* ---- Receiving ---- */

/* A batch takes no other receive: one on a local stream would destroy the sockets that it meets. */
static bool on_tcp(const brt_op *op)
{
    return brt_op_handle(op)->is.kind == BRT_HANDLE_TCP;
}

static brt_result receive_into(brt_op *op, brt_remainder into)
{
    if (brt_is_device(brt_op_handle(op))) {
        return brt_device_receive(op, into);
    }
    if (brt_op_handle(op)->is.kind == BRT_HANDLE_LOCAL) {
        return brt_local_receive(brt_op_handle(op), into);
    }
    int source = brt_op_fd(op);
    struct msghdr message = brt_remainder_message(&into);
    if (!on_tcp(op)) {
        return brt_received(brt_or_error(readv(source, message.msg_iov, (int)message.msg_iovlen)));
    }
    ssize_t count = into.count == 1 ? brt_recv_now(source, into.first.data, into.first.size)
                                    : brt_or_error(recvmsg(source, &message, MSG_DONTWAIT));
    if (count > 0 && brt_read_emptied(brt_op_handle(op), (size_t)count, into.first.size)) {
        op->progress |= BRT_STEP_EMPTIED;
    }
    return brt_received(count);
}

static brt_result receive(brt_op *op)
{
    brt_remainder into = brt_recv_room(op);
    if (!into.first.data) {
        return brt_outcome(brt_ready_now(op) ? BRT_NO_BUFFERS : BRT_WOULD_BLOCK, 0);
    }
    return brt_recv_step_ends(op, receive_into(op, into));
}

static brt_result attempt_receive(brt_op *op)
{
    return brt_is_device(brt_op_handle(op)) ? brt_device_attempt(op, receive) : receive(op);
}

static brt_result perform_receive(brt_op *op)
{
    return brt_device_perform(op, receive);
}

static bool prepare_receive(brt_op *op)
{
    brt_remainder into = on_tcp(op) ? brt_recv_room(op) : (brt_remainder){0};
    brt_batch_describe(op, BRT_TRANSFER_RECV, into.first, 0);
    return into.count == 1 && into.first.data;
}

static brt_result batched_receive_failed(brt_op *op, ssize_t result)
{
    return brt_recv_step_ends(op, brt_received(result));
}

const brt_system_op brt_system_recv = {
    .attempt = attempt_receive,
    .perform = perform_receive,
    .waits = true,
    .prepare = prepare_receive,
    .batch_failed = batched_receive_failed,
};

/* ---- Sending ---- */

/* A socket's buffer rarely takes more. */
#define GATHERED_SIZE_MAX ((size_t)1024 * 1024)
#define JOINED_SIZE_MAX 2048

static brt_remainder left_of(const brt_op *op)
{
    return brt_cursor_remainder(&brt_send_args_of(op)->from);
}

static bool gathers(const brt_op *op)
{
    return brt_send_behind(op) && brt_port_uses(brt_op_port(op), BRT_GATHER);
}

static brt_remainder left_with_others(const brt_op *op, berth_buffer *room, size_t size_max)
{
    if (!gathers(op)) {
        return left_of(op);
    }
    size_t count = brt_send_gather(op, room, size_max);
    return (brt_remainder){room[0], room, count};
}

/* Up to PIPE_BUF, a write is not mixed with those of the pipe's other writers. */
static brt_result send_on_pipe(const brt_op *op)
{
    berth_buffer room[BRT_GATHER_MAX];
    return brt_sent(brt_write_pipe(op, brt_op_fd(op), left_with_others(op, room, PIPE_BUF), 0));
}

/* The kernel takes longer over many small buffers than copying them into one does. */
static brt_remainder joined(brt_remainder parts, char *room)
{
    size_t size = 0;
    for (size_t i = 0; i < parts.count; i++) {
        if ((size += parts.all[i].size) > JOINED_SIZE_MAX) {
            return parts;
        }
    }
    return (brt_remainder){{room, brt_join(room, parts.all, parts.count)}, NULL, 1};
}

static brt_result send_on_socket(const brt_op *op)
{
    berth_buffer room[BRT_GATHER_MAX];
    brt_remainder left = left_with_others(op, room, GATHERED_SIZE_MAX);
    char bytes[JOINED_SIZE_MAX];
    left = left.count > 1 ? joined(left, bytes) : left;
    struct msghdr message = brt_remainder_message(&left);
    int socket = brt_op_fd(op);
    return brt_sent(left.count == 1
                        ? brt_send_now(socket, left.first.data, left.first.size)
                        : brt_or_error(sendmsg(socket, &message, MSG_NOSIGNAL | MSG_DONTWAIT)));
}

/* A step of several buffers is made by itself. */
static bool prepare(brt_op *op)
{
    brt_remainder left = left_of(op);
    berth_handle *socket = left.count == 1 && !gathers(op) ? brt_op_handle(op) : NULL;
    const brt_overlay *overlay = socket ? brt_overlay_of(socket) : NULL;
    socket = overlay ? overlay->transport->encode(op, &left.first) : socket;
    if (socket) {
        brt_batch_describe(op, BRT_TRANSFER_SEND, left.first, 0);
        brt_transfer_of(op)->descriptor = brt_handle_fd(socket);
    }
    return socket;
}

static brt_result attempt(brt_op *op)
{
    const berth_handle *handle = brt_op_handle(op);
    if (brt_is_device(handle)) {
        return brt_device_attempt(op, brt_device_send);
    }
    return handle->is.kind == BRT_HANDLE_PIPE ? send_on_pipe(op) : send_on_socket(op);
}

static brt_result perform(brt_op *op)
{
    return brt_device_perform(op, brt_device_send);
}

const brt_system_op brt_system_send = {
    .attempt = attempt, .perform = perform, .waits = true, .prepare = prepare};

static brt_result half_close(brt_op *op)
{
    return brt_sent(brt_or_error(shutdown(brt_op_fd(op), SHUT_WR)));
}

const brt_system_op brt_system_half_close = {.attempt = half_close};

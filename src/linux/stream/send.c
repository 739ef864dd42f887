/* Sending on a stream, and ending that direction. */
#include "io/stream/send.h"
#include "guest/sigpipe.h"
#include "kernel/features.h"
#include "stream/device.h"
#include "uring/batch.h"

#include <limits.h>
#include <string.h>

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
    for (size_t i = 0, at = 0; i < parts.count; at += parts.all[i++].size) {
        if (parts.all[i].size) {
            memcpy(room + at, parts.all[i].data, parts.all[i].size);
        }
    }
    return (brt_remainder){{room, size}, NULL, 1};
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
    brt_batch_describe(op, BRT_TRANSFER_SEND, left.first, 0);
    return left.count == 1 && !gathers(op) &&
           brt_handle_is(brt_op_handle(op), BRT_ON(TCP) | BRT_ON(LOCAL));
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

static brt_result batch_failed(brt_op *op, ssize_t result)
{
    (void)op;
    return brt_sent(result);
}

const brt_system_op brt_system_send = {.attempt = attempt,
                                       .perform = perform,
                                       .waits = true,
                                       .prepare = prepare,
                                       .batch_failed = batch_failed};

static brt_result half_close(brt_op *op)
{
    return brt_sent(brt_or_error(shutdown(brt_op_fd(op), SHUT_WR)));
}

const brt_system_op brt_system_half_close = {.attempt = half_close};

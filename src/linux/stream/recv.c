/* Receiving from a stream, into the program's buffers or a pool's. */
#include "io/stream/recv.h"
#include "handover/arrivals.h"
#include "stream/device.h"
#include "uring/batch.h"

/* A batch takes no other receive: one on a local stream would destroy the sockets that it meets. */
static bool on_tcp(const brt_op *op)
{
    return brt_op_handle(op)->is.kind == BRT_HANDLE_TCP;
}

static brt_result receive(brt_op *op, brt_remainder into)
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

static brt_result receive_plain(brt_op *op)
{
    return receive(op, brt_cursor_remainder(&brt_recv_args_of(op)->into));
}

static bool prepare_plain(brt_op *op)
{
    brt_remainder into = brt_cursor_remainder(&brt_recv_args_of(op)->into);
    brt_batch_describe(op, BRT_TRANSFER_RECV, into.first, 0);
    return into.count == 1 && on_tcp(op);
}

static brt_result plain_failed(brt_op *op, ssize_t result)
{
    (void)op;
    return brt_received(result);
}

static brt_result attempt_plain(brt_op *op)
{
    return brt_is_device(brt_op_handle(op)) ? brt_device_attempt(op, receive_plain)
                                            : receive_plain(op);
}

static brt_result perform_plain(brt_op *op)
{
    return brt_device_perform(op, receive_plain);
}

const brt_system_op brt_system_recv = {
    .attempt = attempt_plain,
    .perform = perform_plain,
    .waits = true,
    .prepare = prepare_plain,
    .batch_failed = plain_failed,
};

/* Its `data` is null if the pool has no buffer for it. */
static berth_buffer take_buffer(const brt_op *op)
{
    brt_recv_pooled_args *args = brt_recv_pooled_args_of(op);
    args->buffer = brt_buffer_take(args->pool);
    return (berth_buffer){args->buffer, brt_buffer_size(args->pool)};
}

static void give_buffer_back(const brt_op *op)
{
    berth_buffer_release(brt_recv_pooled_args_of(op)->pool, brt_recv_pooled_args_of(op)->buffer);
}

static brt_result receive_pooled(brt_op *op)
{
    berth_buffer buffer = take_buffer(op);
    if (!buffer.data) {
        return brt_outcome(brt_ready_now(op) ? BRT_NO_BUFFERS : BRT_WOULD_BLOCK, 0);
    }
    brt_result result = receive(op, (brt_remainder){buffer, NULL, 1});
    if (result.status) {
        give_buffer_back(op);
    }
    return result;
}

static bool prepare_pooled(brt_op *op)
{
    berth_buffer buffer = on_tcp(op) ? take_buffer(op) : (berth_buffer){0};
    brt_batch_describe(op, BRT_TRANSFER_RECV, buffer, 0);
    return buffer.data;
}

static brt_result pooled_failed(brt_op *op, ssize_t result)
{
    give_buffer_back(op);
    return brt_received(result);
}

static brt_result attempt_pooled(brt_op *op)
{
    return brt_is_device(brt_op_handle(op)) ? brt_device_attempt(op, receive_pooled)
                                            : receive_pooled(op);
}

static brt_result perform_pooled(brt_op *op)
{
    return brt_device_perform(op, receive_pooled);
}

const brt_system_op brt_system_recv_pooled = {
    .attempt = attempt_pooled,
    .perform = perform_pooled,
    .waits = true,
    .prepare = prepare_pooled,
    .batch_failed = pooled_failed,
};

/* Receiving and sending on sockets and pipes. A pipe of bytes moves one buffer a step. */
#include "io/stream/recv.h"
#include "io/stream/send.h"
#include "iocp/step.h"
#include "pipe/handover.h"
#include "stream/gather.h"
#include "stream/helper_thread.h"

#include <stdlib.h>
#include <string.h>

#define VECTORS_MAX 64

/* The system holds a copy of a pending pipe write in nonpaged memory, and Wine can kill a thread
 * whose write nears 64 KiB. */
#define BYTE_PIPE_WRITE_MAX ((DWORD)60 << 10)

/* In `progress`, for a pooled receive. */
enum { AWAITING_DATA, HAS_DATA };

/* Winsock copies the array during the call. */
static DWORD list_buffers(brt_remainder rest, WSABUF *vectors)
{
    DWORD count = 0;
    DWORD room = BRT_STEP_MAX;
    for (size_t i = 0; i < rest.count && count < VECTORS_MAX && room; i++) {
        berth_buffer buffer = i ? rest.all[i] : rest.first;
        if (buffer.size || !i) {
            vectors[count] = (WSABUF){brt_at_most(buffer.size, room), buffer.data};
            room -= vectors[count++].len;
        }
    }
    return count;
}

static brt_result receive(brt_op *op, brt_remainder rest)
{
    berth_handle *stream = brt_op_handle(op);
    OVERLAPPED *overlapped = brt_overlapped_at(op, 0);
    if (!brt_device_of(stream)->socket) {
        DWORD size = brt_at_most(rest.first.size, BRT_STEP_MAX);
        if (brt_has_helpers(stream)) {
            return brt_helper_begin(op, (berth_buffer){rest.first.data, size});
        }
        if (brt_arrivals_are_full(stream)) {
            return brt_outcome(BERTH_TOO_MANY_HANDLES, 0);
        }
        return brt_step_called(
            op, ReadFile(brt_object_of(stream), rest.first.data, size, NULL, overlapped));
    }
    WSABUF vectors[VECTORS_MAX];
    DWORD count = list_buffers(rest, vectors);
    DWORD flags = 0;
    return brt_step_called(
        op, !WSARecv(brt_socket_of(stream), vectors, count, NULL, &flags, overlapped, NULL));
}

static brt_result recv_begin(brt_op *op)
{
    return receive(op, brt_cursor_remainder(&brt_recv_args_of(op)->into));
}

/* Bytes that came with an error are delivered: the rest of a pipe's message follows, a cancel has
 * lost the race, and anything worse will happen again. */
static brt_result received(brt_op *op, void *data, DWORD code, uint64_t bytes)
{
    if (bytes) {
        return brt_arrivals_sift(brt_op_handle(op), data, (size_t)bytes);
    }
    if (!code) {
        /* On a pipe it is an empty message, which is not the end. */
        bool socket = brt_device_of(brt_op_handle(op))->socket;
        return brt_outcome(socket ? BERTH_END_OF_STREAM : BRT_AGAIN, 0);
    }
    bool ended =
        code == ERROR_BROKEN_PIPE || code == ERROR_PIPE_NOT_CONNECTED || code == ERROR_HANDLE_EOF;
    return ended ? brt_outcome(BERTH_END_OF_STREAM, 0) : brt_result_of(code, 0);
}

static brt_result recv_end(brt_op *op, DWORD code, uint64_t bytes)
{
    return received(op, brt_cursor_remainder(&brt_recv_args_of(op)->into).first.data, code, bytes);
}

/* A receive of no bytes ends when there is data, and leaves that where it is. Not every object
 * with helper threads has such a receive, so there the buffer is taken first. */
static brt_result recv_pooled_begin(brt_op *op)
{
    static char nowhere;
    if (brt_has_helpers(brt_op_handle(op))) {
        op->progress = HAS_DATA;
    }
    if (op->progress == AWAITING_DATA) {
        return receive(op, (brt_remainder){.first = {&nowhere, 0}, .count = 1});
    }
    brt_recv_pooled_args *args = brt_recv_pooled_args_of(op);
    BRT_ASSERT(!args->buffer);
    args->buffer = brt_buffer_take(args->pool);
    if (!args->buffer) {
        return brt_outcome(BRT_NO_BUFFERS, 0);
    }
    return receive(
        op, (brt_remainder){.first = {args->buffer, brt_buffer_size(args->pool)}, .count = 1});
}

static brt_result recv_pooled_end(brt_op *op, DWORD code, uint64_t bytes)
{
    if (op->progress == AWAITING_DATA) {
        /* These two say that a message waits, in a pipe and in a mailslot. */
        if (code && code != ERROR_MORE_DATA && code != ERROR_INSUFFICIENT_BUFFER) {
            return received(op, NULL, code, 0);
        }
        op->progress = HAS_DATA;
        return brt_outcome(BRT_AGAIN, 0);
    }
    brt_recv_pooled_args *args = brt_recv_pooled_args_of(op);
    brt_result result = received(op, args->buffer, code, bytes);
    if (result.status) {
        berth_buffer_release(args->pool, args->buffer);
        args->buffer = NULL;
        op->progress = AWAITING_DATA;
    }
    return result;
}

/* One write is one message, so the buffers are copied into one, which the stream keeps. */
static DWORD whole_message(brt_device *stream, brt_remainder rest, berth_buffer *message)
{
    *message = rest.first;
    for (size_t i = 1; i < rest.count; i++) {
        message->size += rest.all[i].size;
    }
    if (message->size > MAXDWORD) {
        return WSAEMSGSIZE;
    }
    if (message->size == rest.first.size) {
        return 0;
    }
    BRT_ASSERT(!stream->memory);
    char *end = message->data = stream->memory = malloc(message->size);
    if (!end) {
        return ERROR_NOT_ENOUGH_MEMORY;
    }
    for (size_t i = 0; i < rest.count; i++) {
        if (rest.all[i].size) {
            memcpy(end, rest.all[i].data, rest.all[i].size);
            end += rest.all[i].size;
        }
    }
    return 0;
}

static brt_result write_to_pipe(brt_op *op, brt_remainder rest)
{
    berth_handle *stream = brt_op_handle(op);
    brt_device *device = brt_device_of(stream);
    berth_buffer part = {rest.first.data, brt_at_most(rest.first.size, BYTE_PIPE_WRITE_MAX)};
    DWORD code = device->messages ? whole_message(device, rest, &part) : 0;
    if (code) {
        return brt_result_of(code, 0);
    }
    if (brt_has_helpers(stream)) {
        return brt_helper_begin(op, part);
    }
    return brt_step_called(op, WriteFile(brt_object_of(stream), part.data, (DWORD)part.size, NULL,
                                         brt_overlapped_at(op, 0)));
}

static brt_result send_begin(brt_op *op)
{
    berth_handle *stream = brt_op_handle(op);
    brt_remainder rest = brt_cursor_remainder(&brt_send_args_of(op)->from);
    brt_result gathered;
    if (brt_gather_begin(op, &gathered)) {
        return gathered;
    }
    if (!brt_device_of(stream)->socket) {
        return write_to_pipe(op, rest);
    }
    OVERLAPPED *overlapped = brt_overlapped_at(op, 0);
    WSABUF vectors[VECTORS_MAX];
    DWORD count = list_buffers(rest, vectors);
    return brt_step_called(
        op, !WSASend(brt_socket_of(stream), vectors, count, NULL, 0, overlapped, NULL));
}

static brt_result send_end(brt_op *op, DWORD code, uint64_t bytes)
{
    brt_device *stream = brt_device_of(brt_op_handle(op));
    if (stream->messages) {
        free(stream->memory);
        stream->memory = NULL;
    }
    return brt_result_of(code, bytes);
}

static brt_result half_close(brt_op *op)
{
    const berth_handle *stream = brt_op_handle(op);
    return brt_result_of(brt_code_unless(!shutdown(brt_socket_of(stream), SD_SEND)), 0);
}

static bool cancel(brt_op *op)
{
    if (!brt_has_helpers(brt_op_handle(op))) {
        return brt_overlapped_cancel(op);
    }
    bool withdrawn = brt_helper_cancel(op);
    if (withdrawn) {
        brt_step_result(op, ERROR_OPERATION_ABORTED, 0); /* a pooled receive returns its buffer */
    }
    return withdrawn;
}

const brt_system_op brt_system_recv = {.begin = recv_begin, .end = recv_end, .cancel = cancel};
const brt_system_op brt_system_recv_pooled = {
    .begin = recv_pooled_begin, .end = recv_pooled_end, .cancel = cancel};
const brt_system_op brt_system_send = {
    .begin = send_begin, .end = send_end, .cancel = cancel, .loses_count_on_error = true};
const brt_system_op brt_system_half_close = {.begin = half_close};

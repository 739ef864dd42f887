/* A stream's receives and sends. */
#include "fs/fs.h"
#include "io/stream.h"
#include "iocp/iocp.h"
#include "net/net.h"
#include "stream/stream.h"

#include <stdlib.h>

/* ---- Gathering ----
 * Gathering a stream's sends into one call.
 *
 * A cancel of a pending call would cut every send in it, and lose their counts. So gathered
 * sends go in a call that does not wait, and what has to wait is one send's overlapped call. */

/* The system copies what a call that does not wait hands to it, into nonpaged memory. */
#define GATHERED_SIZE_MAX ((size_t)64 * 1024)

/* A pipe's gathered write takes this many calls, so fewer buffers go one by one. */
#define PIPE_CALLS 3

/* The mode has no effect on overlapped calls. Without a buffer, which an adopted socket's maker may
 * have switched off, a send would wait all the same. */
static bool stop_blocking(berth_handle *stream)
{
    brt_device *device = brt_device_of(stream);
    SOCKET socket = brt_socket_of(stream);
    int room = 1;
    if (!device->non_blocking && stream->is.adopted) {
        getsockopt(socket, SOL_SOCKET, SO_SNDBUF, (char *)&room, &(int){sizeof room});
    }
    if (!device->non_blocking && room) {
        device->non_blocking = !ioctlsocket(socket, (long)FIONBIO, &(u_long){1});
    }
    return device->non_blocking;
}

/* Gives BRT_AGAIN if it would have to wait. */
static brt_result send_without_waiting(brt_op *op)
{
    berth_buffer buffers[BRT_GATHER_MAX];
    WSABUF vectors[BRT_GATHER_MAX];
    size_t count = brt_send_gather(op, buffers, GATHERED_SIZE_MAX);
    for (size_t i = 0; i < count; i++) {
        vectors[i] = (WSABUF){(ULONG)buffers[i].size, buffers[i].data};
    }
    DWORD bytes = 0;
    DWORD code = brt_code_unless(
        !WSASend(brt_socket_of(brt_op_handle(op)), vectors, (DWORD)count, &bytes, 0, NULL, NULL));
    return code == WSAEWOULDBLOCK ? brt_outcome(BRT_AGAIN, 0)
                                  : brt_result_of(code, code ? 0 : bytes);
}

static bool set_pipe_mode(HANDLE pipe, DWORD mode)
{
    return SetNamedPipeHandleState(pipe, &mode, NULL, NULL);
}

/* Likewise. The mode holds for the reads that begin meanwhile too, but the stream is locked. An
 * error is left to the plain write that follows. */
static brt_result write_without_waiting(brt_op *op)
{
    berth_buffer buffers[BRT_GATHER_MAX];
    char joined[BRT_SMALL_SEND];
    size_t count = brt_send_gather(op, buffers, sizeof joined);
    HANDLE pipe = brt_object_of(brt_op_handle(op));
    if (count < PIPE_CALLS || !set_pipe_mode(pipe, PIPE_NOWAIT)) {
        return brt_outcome(BRT_AGAIN, 0);
    }
    DWORD bytes = 0;
    brt_write_now(brt_op_port(op), pipe, (berth_buffer){joined, brt_join(joined, buffers, count)},
                  &bytes);
    set_pipe_mode(pipe, PIPE_WAIT);
    return brt_outcome(bytes ? BERTH_OK : BRT_AGAIN, bytes);
}

/* Makes a send's step together with those behind it. Gives false if it is to go alone. */
static bool gather_begin(brt_op *op, brt_result *result)
{
    berth_handle *stream = brt_op_handle(op);
    const brt_device *device = brt_device_of(stream);
    if (!brt_send_behind(op) || !brt_has_feature(stream, BRT_GATHER) ||
        brt_send_args_of(op)->left > BRT_SMALL_SEND) {
        return false;
    }
    if (device->socket ? !stop_blocking(stream)
                       : stream->is.kind != BRT_HANDLE_LOCAL || device->messages) {
        return false;
    }
    *result = (device->socket ? send_without_waiting : write_without_waiting)(op);
    return result->status != BRT_AGAIN;
}

/* ---- Transfers ----
 * Receiving and sending on sockets and pipes. A pipe of bytes moves one buffer a step. */

#define VECTORS_MAX 64

/* The system holds a copy of a pending pipe write in nonpaged memory, and Wine can kill a thread
 * whose write nears 64 KiB. */
#define BYTE_PIPE_WRITE_MAX ((DWORD)60 << 10)

/* In `progress`, for a receive. */
enum { AWAITING_DATA, TAKING_DATA };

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

/* A pooled receive first waits with one of no bytes, which ends when there is data and leaves that
 * where it is. Not every object with helper threads has such a receive. */
static brt_result recv_begin(brt_op *op)
{
    static char nowhere;
    if (!brt_recv_args_of(op)->pool || brt_has_helpers(brt_op_handle(op))) {
        op->progress = TAKING_DATA;
    }
    brt_remainder room = op->progress == TAKING_DATA
                             ? brt_recv_room(op)
                             : (brt_remainder){.first = {&nowhere, 0}, .count = 1};
    return room.first.data ? receive(op, room) : brt_outcome(BRT_NO_BUFFERS, 0);
}

static brt_result recv_end(brt_op *op, DWORD code, uint64_t bytes)
{
    if (op->progress == TAKING_DATA) {
        op->progress = AWAITING_DATA;
        return brt_recv_step_ends(op, received(op, brt_recv_buffer(op), code, bytes));
    }
    /* These two say that a message waits, in a pipe and in a mailslot. */
    if (code && code != ERROR_MORE_DATA && code != ERROR_INSUFFICIENT_BUFFER) {
        return received(op, NULL, code, 0);
    }
    op->progress = TAKING_DATA;
    return brt_outcome(BRT_AGAIN, 0);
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
    message->data = stream->memory = malloc(message->size);
    if (!message->data) {
        return ERROR_NOT_ENOUGH_MEMORY;
    }
    brt_join(message->data, rest.all, rest.count);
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
    if (gather_begin(op, &gathered)) {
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
const brt_system_op brt_system_send = {
    .begin = send_begin, .end = send_end, .cancel = cancel, .loses_count_on_error = true};
const brt_system_op brt_system_half_close = {.begin = half_close};

/* ---- Sending a file ----
 * Sending a part of a file: by TransmitFile, or else a piece at a time, which a file thread reads
 * into the stream's memory. */

#define PIECE_MAX ((DWORD)256 << 10)

/* In `progress`. FILE_ENDED says that the file has nothing at the offset. */
enum { NO_PIECE, HAS_PIECE, FILE_ENDED };

/* The stream's memory. */
typedef struct file_piece {
    DWORD size;
    char data[];
} file_piece;

static brt_result end(brt_op *op, DWORD code, uint64_t bytes)
{
    brt_device *stream = brt_device_of(brt_op_handle(op));
    free(stream->memory);
    stream->memory = NULL;
    op->progress = NO_PIECE;
    return brt_result_of(code, bytes);
}

static brt_result send_head_and_piece(brt_op *op, WSABUF piece)
{
    berth_buffer head = brt_send_file_args_of(op)->head;
    WSABUF parts[] = {{brt_at_most(head.size, BRT_STEP_MAX), head.data}, piece};
    DWORD count = (head.size > 0) + (piece.len > 0);
    return brt_step_called(op,
                           !WSASend(brt_socket_of(brt_op_handle(op)), head.size ? parts : parts + 1,
                                    count, NULL, 0, brt_overlapped_at(op, 0), NULL));
}

static brt_result send_only_head(brt_op *op)
{
    return brt_send_file_args_of(op)->head.size ? send_head_and_piece(op, (WSABUF){0})
                                                : end(op, ERROR_HANDLE_EOF, 0);
}

/* TransmitFile is not to be asked for more than the file has, nor for 0, which means all of it.
 * Without TF_WRITE_BEHIND it would wait for the peer's acknowledgement, which is often delayed. */
static brt_result transmit(brt_op *op)
{
    const brt_send_file_args *args = brt_send_file_args_of(op);
    SOCKET socket = brt_socket_of(brt_op_handle(op));
    HANDLE file = brt_object_of(args->file);
    LPFN_TRANSMITFILE transmit_file;
    LARGE_INTEGER size;
    DWORD code = brt_code_unless(GetFileSizeEx(file, &size));
    code = code ? code : brt_socket_extension(socket, (GUID)WSAID_TRANSMITFILE, &transmit_file);
    if (code) {
        return brt_result_of(code, 0);
    }
    if ((uint64_t)size.QuadPart <= args->offset) {
        return send_only_head(op);
    }
    DWORD length = brt_at_most((uint64_t)size.QuadPart - args->offset,
                               brt_at_most(brt_left_of_file(args), 1U << 30));
    TRANSMIT_FILE_BUFFERS head = {.Head = args->head.data, .HeadLength = (DWORD)args->head.size};
    return brt_step_called(op, transmit_file(socket, file, length, 0,
                                             brt_overlapped_at(op, args->offset),
                                             args->head.size ? &head : NULL, TF_WRITE_BEHIND));
}

static brt_result begin(brt_op *op)
{
    const brt_send_file_args *args = brt_send_file_args_of(op);
    if (!brt_left_of_file(args) || args->head.size > BRT_STEP_MAX || op->progress == FILE_ENDED) {
        return send_only_head(op);
    }
    if (brt_has_feature(brt_op_handle(op), BRT_TRANSMIT_FILE)) {
        return transmit(op);
    }
    if (op->progress == NO_PIECE) {
        return brt_outcome(BRT_BLOCKING, 0);
    }
    file_piece *piece = brt_device_of(brt_op_handle(op))->memory;
    BRT_ASSERT(piece && piece->size && piece->size <= brt_left_of_file(args));
    return send_head_and_piece(op, (WSABUF){piece->size, piece->data});
}

/* After a cancel between this and the send, the next piece's read or the close frees the piece. */
static brt_result read_piece(brt_op *op)
{
    BRT_ASSERT(op->progress == NO_PIECE);
    const brt_send_file_args *args = brt_send_file_args_of(op);
    brt_device *stream = brt_device_of(brt_op_handle(op));
    DWORD size = brt_at_most(brt_left_of_file(args), PIECE_MAX);
    free(stream->memory);
    file_piece *piece = stream->memory = malloc(sizeof *piece + size);
    if (!piece) {
        return brt_outcome(BERTH_NO_MEMORY, 0);
    }
    DWORD code = brt_file_read_piece(args->file, (berth_buffer){piece->data, size}, args->offset,
                                     &piece->size);
    if (code && code != ERROR_HANDLE_EOF) {
        return end(op, code, 0);
    }
    op->progress = piece->size ? HAS_PIECE : FILE_ENDED;
    return brt_outcome(BRT_AGAIN, 0);
}

const brt_system_op brt_system_send_file = {
    .begin = begin,
    .end = end,
    .cancel = brt_overlapped_cancel,
    .perform = read_piece,
    .loses_count_on_error = true,
};

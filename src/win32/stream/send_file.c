/* Sending a part of a file: by TransmitFile, or else a piece at a time, which a file thread reads
 * into the stream's memory. */
#include "io/stream/send_file.h"
#include "fs/file.h"
#include "iocp/step.h"
#include "net/socket.h"

#include <stdlib.h>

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
    DWORD length =
        brt_at_most((uint64_t)size.QuadPart - args->offset, brt_at_most(args->length, 1U << 30));
    TRANSMIT_FILE_BUFFERS head = {.Head = args->head.data, .HeadLength = (DWORD)args->head.size};
    return brt_step_called(op, transmit_file(socket, file, length, 0,
                                             brt_overlapped_at(op, args->offset),
                                             args->head.size ? &head : NULL, TF_WRITE_BEHIND));
}

static brt_result begin(brt_op *op)
{
    const brt_send_file_args *args = brt_send_file_args_of(op);
    if (!args->length || args->head.size > BRT_STEP_MAX || op->progress == FILE_ENDED) {
        return send_only_head(op);
    }
    if (brt_has_feature(brt_op_handle(op), BRT_TRANSMIT_FILE)) {
        return transmit(op);
    }
    if (op->progress == NO_PIECE) {
        return brt_outcome(BRT_BLOCKING, 0);
    }
    file_piece *piece = brt_device_of(brt_op_handle(op))->memory;
    BRT_ASSERT(piece && piece->size && piece->size <= args->length);
    return send_head_and_piece(op, (WSABUF){piece->size, piece->data});
}

/* After a cancel between this and the send, the next piece's read or the close frees the piece. */
static brt_result read_piece(brt_op *op)
{
    BRT_ASSERT(op->progress == NO_PIECE);
    const brt_send_file_args *args = brt_send_file_args_of(op);
    brt_device *stream = brt_device_of(brt_op_handle(op));
    DWORD size = brt_at_most(args->length, PIECE_MAX);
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

#include "stream/gather.h"

#include "fs/file.h"
#include "io/stream/send.h"
#include "iocp/step.h"

#include <string.h>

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
    size_t size = 0;
    for (size_t i = 0; i < count; size += buffers[i++].size) {
        memcpy(joined + size, buffers[i].data, buffers[i].size);
    }
    DWORD bytes = 0;
    brt_write_now(brt_op_port(op), pipe, (berth_buffer){joined, size}, &bytes);
    set_pipe_mode(pipe, PIPE_WAIT);
    return brt_outcome(bytes ? BERTH_OK : BRT_AGAIN, bytes);
}

bool brt_gather_begin(brt_op *op, brt_result *result)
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

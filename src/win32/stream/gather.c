#include "stream/gather.h"

#include "io/stream/send.h"
#include "iocp/step.h"

/* The system copies what a call that does not wait hands to it, into nonpaged memory. */
#define GATHERED_SIZE_MAX ((size_t)64 * 1024)

/* The mode has no effect on overlapped calls. An adopted socket's is not berth's to change, and its
 * buffer may have been switched off. */
static bool may_gather(const brt_op *op)
{
    berth_handle *stream = brt_op_handle(op);
    brt_device *device = brt_device_of(stream);
    if (!brt_has_feature(stream, BRT_GATHER) || stream->is.adopted ||
        brt_send_args_of(op)->left > BRT_SMALL_SEND) {
        return false;
    }
    if (!device->non_blocking) {
        device->non_blocking = !ioctlsocket(brt_socket_of(stream), (long)FIONBIO, &(u_long){1});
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

bool brt_gather_begin(brt_op *op, brt_result *result)
{
    if (!brt_send_behind(op) || !may_gather(op)) {
        return false;
    }
    *result = send_without_waiting(op);
    return result->status != BRT_AGAIN;
}

/* Connecting. An adopted socket may be in blocking mode, and connect has no MSG_DONTWAIT. */
#include "io/net/connect.h"
#include "net/address.h"
#include "net/udp.h"
#include "step/step.h"

enum { CONNECTING = 1 }; /* in `progress` */

static int call_connect(const brt_op *op)
{
    brt_sockaddr address;
    socklen_t length = brt_sockaddr_from(&brt_connect_args_of(op)->address, &address);
    return connect(brt_op_fd(op), &address.any, length) ? errno : 0;
}

/* A connect that is under way gives EINPROGRESS. No event follows EAGAIN. */
static brt_result failure(int error)
{
    return error == EAGAIN ? brt_no_free_port() : brt_failure(error);
}

/* A Fast Open with no data is a connect that takes flags. The system may have that switched off. */
static brt_result begin_without_blocking(brt_op *op)
{
    brt_sockaddr address;
    socklen_t length = brt_sockaddr_from(&brt_connect_args_of(op)->address, &address);
    int flags = MSG_FASTOPEN | MSG_DONTWAIT | MSG_NOSIGNAL;
    if (!sendto(brt_op_fd(op), "", 0, flags, &address.any, length)) {
        return brt_outcome(BERTH_OK, 0);
    }
    if (errno == EINPROGRESS) {
        op->progress |= CONNECTING;
        return brt_outcome(BRT_WOULD_BLOCK, 0);
    }
    return errno == EOPNOTSUPP || errno == EPIPE ? brt_outcome(BRT_BLOCKING, 0) : failure(errno);
}

/* To the first connect after one that another program began, the kernel answers with success. */
static bool came_connected(const brt_op *op)
{
    brt_sockaddr peer;
    return brt_op_handle(op)->is.kind == BRT_HANDLE_TCP && brt_op_handle(op)->is.adopted &&
           !getpeername(brt_op_fd(op), &peer.any, &(socklen_t){sizeof peer});
}

/* Calling connect again gives the outcome of the first call, once there is one. */
static brt_result attempt(brt_op *op)
{
    bool again = op->progress & CONNECTING;
    if (!again && came_connected(op)) {
        return brt_failure(EISCONN);
    }
    if (brt_op_handle(op)->is.kind == BRT_HANDLE_TCP && brt_socket_blocks(op)) {
        if (!again) {
            return begin_without_blocking(op);
        }
        if (!brt_ready_now(op)) {
            return brt_outcome(BRT_WOULD_BLOCK, 0);
        }
    }
    int error = call_connect(op);
    if (error == EINPROGRESS || (again && error == EALREADY)) {
        op->progress |= CONNECTING;
        return brt_outcome(BRT_WOULD_BLOCK, 0);
    }
    return !error || (again && error == EISCONN) ? brt_outcome(BERTH_OK, 0) : failure(error);
}

/* EINPROGRESS is the end of the socket's own SO_SNDTIMEO. */
static brt_result perform(brt_op *op)
{
    int error = call_connect(op);
    return error ? failure(error == EINPROGRESS ? ETIMEDOUT : error) : brt_outcome(BERTH_OK, 0);
}

const brt_system_op brt_system_connect = {.attempt = attempt, .perform = perform, .waits = true};

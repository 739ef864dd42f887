/* What entries ask of a descriptor. */
#include "step/step.h"

#include <fcntl.h>
#include <poll.h>

/* On a TCP socket POLLERR alone is only a notice in its error queue, such as a timestamp. It lasts,
 * and no step would get anywhere. A foreign socket's library may be waiting for it. */
bool brt_ready_now(const brt_op *op)
{
    struct pollfd wanted = {.fd = brt_op_fd(op), .events = brt_op_writes(op) ? POLLOUT : POLLIN};
    bool tcp = brt_handle_is(brt_op_handle(op), BRT_ON(TCP) | BRT_ON(TCP_LISTENER));
    return poll(&wanted, 1, 0) > 0 && !(tcp && wanted.revents == POLLERR);
}

/* Asked at each step, since whoever shares the socket may change it. */
bool brt_socket_blocks(const brt_op *op)
{
    return brt_op_handle(op)->is.adopted && !(fcntl(brt_op_fd(op), F_GETFL) & O_NONBLOCK);
}

int brt_reopen(int descriptor, int flags)
{
    char path[48];
    snprintf(path, sizeof path, "/proc/thread-self/fd/%d", descriptor);
    return open(path, flags | O_CLOEXEC | O_NOCTTY);
}

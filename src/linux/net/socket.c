#include "net/socket.h"

#include "net/address.h"
#include "net/options.h"
#include "step/step.h"

#include <linux/sockios.h>
#include <netinet/tcp.h>
#include <sys/ioctl.h>
#include <unistd.h>

static berth_status turn_on(int socket, int level, int name)
{
    return brt_checked(setsockopt(socket, level, name, &(int){1}, sizeof(int)));
}

berth_status brt_socket_make(berth_port *port, brt_identity is, berth_native *native)
{
    (void)port;
    int type = is.kind == BRT_HANDLE_UDP ? SOCK_DGRAM : SOCK_STREAM;
    bool v6 = is.family == BERTH_IPV6;
    int made = socket(v6 ? AF_INET6 : AF_INET, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (made < 0) {
        return brt_fail_errno();
    }
    berth_status status = v6 ? turn_on(made, IPPROTO_IPV6, IPV6_V6ONLY) : BERTH_OK;
    status = status || is.kind != BRT_HANDLE_UDP ? status : brt_hear_own_groups_only(made, v6);
    if (status) {
        close(made);
    }
    *native = made;
    return status;
}

/* For TCP, SO_REUSEADDR passes over connections in TIME_WAIT, but not over a live listener. */
berth_status brt_socket_bind(berth_handle *handle, const berth_address *address)
{
    int socket = brt_handle_fd(handle);
    brt_sockaddr native;
    socklen_t length = brt_sockaddr_from(address, &native);
    berth_status status =
        handle->is.kind == BRT_HANDLE_TCP ? turn_on(socket, SOL_SOCKET, SO_REUSEADDR) : BERTH_OK;
    return status ? status : brt_checked(bind(socket, &native.any, length));
}

/* getpeername denies a connection that is over, though the kernel still has the address. The
 * receive space is set when a connection is made, so a connect that has come to nothing has none.
 */
static int get_peer(const berth_handle *handle, brt_sockaddr *peer)
{
    int socket = brt_handle_fd(handle);
    socklen_t length = handle->is.family == BERTH_IPV6 ? sizeof peer->v6 : sizeof peer->v4;
    int result = getpeername(socket, &peer->any, &length);
    if (!result || errno != ENOTCONN || handle->is.kind != BRT_HANDLE_TCP) {
        return result;
    }
    struct tcp_info info = {0};
    getsockopt(socket, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof info});
    if (info.tcpi_state == TCP_CLOSE && info.tcpi_rcv_space &&
        !getsockopt(socket, SOL_SOCKET, SO_PEERNAME, peer, &length)) {
        return 0;
    }
    errno = ENOTCONN;
    return -1;
}

berth_status brt_socket_address(berth_handle *handle, bool peer, berth_address *address)
{
    brt_sockaddr native = {.v6 = {0}};
    socklen_t length = sizeof native;
    berth_status status =
        brt_checked(peer ? get_peer(handle, &native)
                         : getsockname(brt_handle_fd(handle), &native.any, &length));
    *address = brt_sockaddr_read(&native.any);
    return status;
}

/* The kernel would bind an unbound socket to every interface; Windows refuses. */
berth_status brt_socket_listen(berth_handle *handle, uint32_t backlog)
{
    berth_address bound;
    if (brt_socket_address(handle, false, &bound) || !bound.port) {
        return brt_fail(BERTH_INVALID_ARGUMENT, EINVAL);
    }
    return brt_checked(
        listen(brt_handle_fd(handle), backlog && backlog < INT32_MAX ? (int)backlog : INT32_MAX));
}

uint64_t brt_socket_undelivered(berth_handle *handle)
{
    int count = 0;
    return ioctl(brt_handle_fd(handle), SIOCOUTQ, &count) ? 0 : (uint64_t)count;
}

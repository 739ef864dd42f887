/* Those that berth makes are non-blocking, and closed on exec. */
#include "handle/descriptor.h"

#include "child/child.h"
#include "epoll/epoll.h"
#include "epoll/foreign.h"
#include "fs/store.h"
#include "handover/arrivals.h"
#include "io/watch/watch.h"
#include "local/local.h"
#include "local/peer.h"
#include "net/udp.h"
#include "stream/device.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>

void brt_descriptor_discard(berth_native native, brt_identity is)
{
    (void)is;
    close((int)native);
}

berth_status brt_pipe_make(berth_port *port, berth_native ends[2])
{
    (void)port;
    int made[2];
    if (pipe2(made, O_NONBLOCK | O_CLOEXEC)) {
        return brt_fail_errno();
    }
    ends[0] = made[0];
    ends[1] = made[1];
    return BERTH_OK;
}

static int socket_property(int socket, int name)
{
    int value = 0;
    getsockopt(socket, SOL_SOCKET, name, &value, &(socklen_t){sizeof value});
    return value;
}

/* A sandbox may have SO_ACCEPTCONN only for TCP. Of the Unix sockets with a name and no peer, Linux
 * shows all but listeners as hung up. */
static bool seems_to_listen(int socket)
{
    struct sockaddr_storage name;
    socklen_t length = sizeof name;
    struct pollfd state = {.fd = socket};
    return getpeername(socket, (struct sockaddr *)&name, &(socklen_t){sizeof name}) &&
           !getsockname(socket, (struct sockaddr *)&name, &length) &&
           length > sizeof(sa_family_t) && poll(&state, 1, 0) == 0;
}

static berth_status identify_socket(int socket, brt_identity *is)
{
    int domain = socket_property(socket, SO_DOMAIN);
    int type = socket_property(socket, SO_TYPE);
    bool listens = socket_property(socket, SO_ACCEPTCONN);
    is->family = domain == AF_INET ? BERTH_IPV4 : domain == AF_INET6 ? BERTH_IPV6 : 0;
    if (is->family && type == SOCK_STREAM) {
        is->kind = listens ? BRT_HANDLE_TCP_LISTENER : BRT_HANDLE_TCP;
    } else if (is->family && type == SOCK_DGRAM) {
        is->kind = BRT_HANDLE_UDP;
    } else if (domain == AF_UNIX && type == SOCK_STREAM) {
        is->kind =
            listens || seems_to_listen(socket) ? BRT_HANDLE_LOCAL_LISTENER : BRT_HANDLE_LOCAL;
    } else {
        is->kind = BRT_HANDLE_FOREIGN;
    }
    return BERTH_OK;
}

berth_status brt_descriptor_identify(berth_native native, brt_identity *is)
{
    struct statx about;
    if (native < 0 || native > INT32_MAX || brt_file_attributes((int)native, &about)) {
        return brt_fail(BERTH_INVALID_ARGUMENT, EBADF);
    }
    if (S_ISSOCK(about.stx_mode)) {
        return identify_socket((int)native, is);
    }
    if (S_ISFIFO(about.stx_mode) || S_ISCHR(about.stx_mode)) {
        is->kind = BRT_HANDLE_PIPE;
        return BERTH_OK;
    }
    if (!(about.stx_mode & S_IFMT)) {
        is->kind = BRT_HANDLE_FOREIGN; /* an eventfd or the like, which can only be waited on */
        return BERTH_OK;
    }
    if (!S_ISREG(about.stx_mode) && !S_ISBLK(about.stx_mode)) {
        return BERTH_NOT_SUPPORTED;
    }
    int flags = fcntl((int)native, F_GETFL);
    is->kind = BRT_HANDLE_FILE;
    is->file_flags = ((flags & O_ACCMODE) != O_WRONLY ? BERTH_FILE_READ : 0) |
                     ((flags & O_ACCMODE) != O_RDONLY ? BERTH_FILE_WRITE : 0) |
                     brt_store_of_adopted((int)native, &about) | BRT_FILE_POSITIONED;
    if (flags & O_DIRECT) {
        brt_identity_align(is, brt_unbuffered_alignment((int)native, &about));
    }
    return BERTH_OK;
}

/* A child process is to inherit the standard descriptors, whoever has adopted them. */
berth_status brt_descriptor_attach(berth_handle *handle)
{
    brt_epoll_attach(handle);
    int descriptor = brt_handle_fd(handle);
    brt_slot_of(handle)->same_user_only = handle->is.adopted &&
                                          handle->is.kind == BRT_HANDLE_LOCAL_LISTENER &&
                                          brt_has_plain_name(descriptor);
    brt_slot_of(handle)->socket_file = NULL;
    brt_store_relaxed(&brt_slot_of(handle)->unproven, 0);
    int error = brt_slot_of(handle)->same_user_only ? brt_check_peers_known() : 0;
    if (error) {
        return brt_fail(brt_status_of(error), error);
    }
    if (handle->is.kind == BRT_HANDLE_FILE) {
        brt_slot_of(handle)->device.reopened = -1;
        brt_slot_of(handle)->disk = 0;
    }
    if (brt_is_device(handle)) {
        brt_device_open(handle);
    }
    if (handle->is.kind == BRT_HANDLE_FOREIGN) {
        return brt_foreign_check(handle);
    }
    bool hides = handle->is.adopted && descriptor > STDERR_FILENO;
    berth_status status = hides ? brt_checked(fcntl(descriptor, F_SETFD, FD_CLOEXEC)) : BERTH_OK;
    return status || handle->is.kind != BRT_HANDLE_UDP ? status : brt_udp_attach(handle);
}

/* The handle forgets the number first: it may be reused, and adopted, at once. */
int brt_descriptor_detach(berth_handle *handle)
{
    if (handle->is.kind == BRT_HANDLE_PROCESS) {
        brt_child_release(handle);
    }
    brt_epoll_detach(handle);
    int descriptor = brt_handle_fd(handle);
    brt_store_relaxed(&handle->native, -1);
    if (handle->is.kind == BRT_HANDLE_FILE) {
        if (brt_slot_of(handle)->device.reopened >= 0) {
            close(brt_slot_of(handle)->device.reopened);
        }
    } else if (brt_is_device(handle)) {
        brt_device_close(handle);
    } else if (handle->is.kind == BRT_HANDLE_LOCAL_LISTENER) {
        brt_local_close(handle, descriptor);
        return -1;
    } else if (handle->is.kind == BRT_HANDLE_LOCAL) {
        brt_arrivals_close(handle);
    } else if (handle->is.kind == BRT_HANDLE_WATCH) {
        brt_watch_free(brt_watch_of(handle));
    } else if (handle->is.kind == BRT_HANDLE_UDP) {
        brt_udp_release(handle);
    }
    return handle->is.kind == BRT_HANDLE_FOREIGN ? -1 : descriptor;
}

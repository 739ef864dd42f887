/* Attaching descriptors to handles, and closing them. */
#include "backend/handle.h"

#include "child/child.h"
#include "fs/fs.h"
#include "io/file.h"
#include "io/handle.h"
#include "io/watch.h"
#include "net/net.h"
#include "process/process.h"
#include "step/epoll.h"
#include "step/step.h"
#include "stream/stream.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

/* ---- Attaching ----
 * Those that berth makes are non-blocking, and closed on exec. */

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

/* Undoes that. Gives the descriptor to close, or -1 if there is none or it is foreign. The handle
 * forgets the number first: it may be reused, and adopted, at once. */
static int descriptor_detach(berth_handle *handle)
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

/* ---- Closing ---- */

/* A file this large is always closed on a file thread: it could be removed just after the check. */
#define LARGE_FILE ((uint64_t)16 * 1024 * 1024)

/* Even without a ticket, the program may bind the address of these again after the close. */
#define HOLD_ADDRESSES (BRT_ON(TCP_LISTENER) | BRT_ON(LOCAL_LISTENER) | BRT_ON(UDP))

/* In `progress`: the descriptor is closed, and a starting child may still have a copy. */
#define COPIES_REMAIN 1

/* Closing a file that was written may wait for the disk or the file server, and report a failed
 * write. */
static bool was_written(const berth_handle *handle)
{
    return handle->is.file_flags & BERTH_FILE_WRITE;
}

/* On a network or FUSE file system every close may wait for the server, even that of a duplicate.
 */
static bool may_be_served(const berth_handle *handle)
{
    return handle->is.kind == BRT_HANDLE_FILE && !brt_store_is_local(brt_store_of(handle));
}

/* The last close of a removed file frees its pages and blocks, and that of a socket with SO_LINGER
 * waits for the peer. That of a watch waits for the lock that the port's watches share. */
static bool last_close_may_wait(const berth_handle *handle)
{
    int descriptor = brt_handle_fd(handle);
    if (handle->is.kind == BRT_HANDLE_FILE) {
        struct statx about;
        return !brt_file_attributes(descriptor, &about) &&
               (!about.stx_nlink || (!was_written(handle) && about.stx_size >= LARGE_FILE));
    }
    if (handle->is.kind == BRT_HANDLE_WATCH) {
        return true;
    }
    struct linger linger = {0};
    return handle->is.kind == BRT_HANDLE_TCP && handle->is.adopted &&
           !getsockopt(descriptor, SOL_SOCKET, SO_LINGER, &linger, &(socklen_t){sizeof linger}) &&
           linger.l_onoff && linger.l_linger;
}

static bool forget_locks(const berth_handle *handle)
{
    return handle->is.kind == BRT_HANDLE_FILE && brt_locks_forget(handle, NULL);
}

static void unlock_all(int descriptor)
{
    fcntl(descriptor, F_OFD_SETLK, &(struct flock){.l_type = F_UNLCK, .l_whence = SEEK_SET});
}

/* Gives an error number. Locks would last as long as a forked child's copy. They are released after
 * the close, through a duplicate, since a close can be what sends the writes to a server. */
static int close_descriptor(berth_handle *handle, bool locked)
{
    int descriptor = descriptor_detach(handle);
    int last = locked ? fcntl(descriptor, F_DUPFD_CLOEXEC, 0) : -1;
    if (locked && last < 0) {
        unlock_all(descriptor);
    }
    int error = descriptor >= 0 && close(descriptor) ? errno : 0;
    if (last >= 0) {
        unlock_all(last);
        close(last);
    }
    return error;
}

static void close_on_file_thread(const berth_handle *handle, int descriptor)
{
    if (descriptor >= 0 && !brt_discard_on_file_thread(handle->home.port, descriptor, handle->is)) {
        close(descriptor);
    }
}

/* A local descriptor is closed at once, as the program may count on. If that could take long, a
 * file thread makes the last close, of a duplicate; or else another worker takes this one's place,
 * as it does while a server releases locks. */
void brt_release(berth_handle *handle)
{
    bool locked = forget_locks(handle);
    if (may_be_served(handle) && !locked) {
        close_on_file_thread(handle, descriptor_detach(handle));
        return;
    }
    bool slow = !may_be_served(handle) && last_close_may_wait(handle);
    int last = slow ? fcntl(brt_handle_fd(handle), F_DUPFD_CLOEXEC, 0) : -1;
    bool may_wait = last < 0 && (slow || was_written(handle) || may_be_served(handle));
    if (may_wait) {
        berth_blocking_begin();
    }
    close_descriptor(handle, locked);
    if (may_wait) {
        berth_blocking_end();
    }
    close_on_file_thread(handle, last);
    if (brt_handle_is(handle, HOLD_ADDRESSES) && brt_copies_exist()) {
        berth_blocking_begin();
        brt_copies_await();
        berth_blocking_end();
    }
}

/* The descriptor is gone even after an error. */
static brt_result close_now(berth_handle *handle)
{
    int error = close_descriptor(handle, forget_locks(handle));
    return error && error != EINTR
               ? (brt_result){.status = brt_status_of(error), .native_error = error}
               : brt_outcome(BERTH_OK, 0);
}

static bool copies_matter(const berth_handle *handle)
{
    return !brt_handle_is(handle, BRT_ON(PROCESS) | BRT_ON(FOREIGN)) && brt_copies_exist();
}

static brt_result perform(brt_op *op)
{
    berth_handle *handle = brt_op_handle(op);
    brt_result result =
        op->progress == COPIES_REMAIN ? brt_outcome(BERTH_OK, 0) : close_now(handle);
    if (copies_matter(handle)) {
        brt_copies_await();
    }
    return result;
}

static brt_result attempt(brt_op *op)
{
    berth_handle *handle = brt_op_handle(op);
    if (was_written(handle) || may_be_served(handle) || last_close_may_wait(handle) ||
        brt_child_may_linger(handle)) {
        return brt_outcome(BRT_BLOCKING, 0);
    }
    brt_result result = close_now(handle);
    if (result.status || !copies_matter(handle)) {
        return result;
    }
    op->progress = COPIES_REMAIN;
    return brt_outcome(BRT_BLOCKING, 0);
}

const brt_system_op brt_system_close = {.attempt = attempt, .perform = perform};

/* ---- Standard streams ---- */

/* A socket is a plain device here. As a connection, its draining close would end the output and
 * discard the input of everyone who shares it. */
static berth_status identify_stream(int descriptor, brt_identity *is)
{
    berth_status status = brt_descriptor_identify(descriptor, is);
    struct sockaddr_storage peer;
    if (!getpeername(descriptor, (struct sockaddr *)&peer, &(socklen_t){sizeof peer}) ||
        is->kind == BRT_HANDLE_TCP) {
        *is = (brt_identity){.kind = BRT_HANDLE_PIPE};
    }
    is->adopted = true;
    return status || is->kind == BRT_HANDLE_PIPE || is->kind == BRT_HANDLE_FILE
               ? status
               : BERTH_NOT_SUPPORTED;
}

/* A closed stream's number goes to the next descriptor that is made, which may be a handle's or the
 * port's own. Those are closed on exec, and an adopted standard stream is not. */
static bool is_missing(int descriptor)
{
    int flags = fcntl(descriptor, F_GETFD);
    struct stat about;
    return flags < 0 || fstat(descriptor, &about) ||
           ((flags & FD_CLOEXEC) && (brt_is_claimed(descriptor) || !(about.st_mode & S_IFMT)));
}

berth_status brt_standard_open(berth_port *port, berth_standard which, berth_handle **stream)
{
    if (is_missing((int)which)) {
        return brt_fail(BERTH_NOT_FOUND, EBADF);
    }
    int copy = fcntl((int)which, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    if (copy < 0) {
        /* EINVAL says that the limit on descriptors is below the lowest number asked for. */
        return errno == EINVAL ? brt_fail(BERTH_TOO_MANY_HANDLES, errno) : brt_fail_errno();
    }
    brt_identity is = {0};
    berth_status status = identify_stream(copy, &is);
    if (status) {
        close(copy);
        return status;
    }
    return brt_handle_wrap(port, is, copy, stream);
}

bool brt_is_terminal(const berth_handle *stream)
{
    return isatty(brt_handle_fd(stream));
}

berth_status brt_terminal_size(const berth_handle *terminal, uint32_t *columns, uint32_t *rows)
{
    struct winsize size;
    if (ioctl(brt_handle_fd(terminal), TIOCGWINSZ, &size)) {
        return brt_fail_errno();
    }
    *columns = size.ws_col;
    *rows = size.ws_row;
    return BERTH_OK;
}

/* Making sockets, accepting and connecting. */
#include "io/socket.h"
#include "io/lookup.h"
#include "net/net.h"
#include "step/step.h"
#include "sys/errors.h"

#include <arpa/inet.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <ifaddrs.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <netpacket/packet.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

/* ---- Addresses ---- */

static int address_family_of(const berth_address *address)
{
    return address->family == BERTH_IPV6 ? AF_INET6 : AF_INET;
}

bool brt_ip_parse(const char *text, berth_address *address)
{
    return inet_pton(address_family_of(address), text, address->bytes) == 1;
}

bool brt_ip_format(const berth_address *address, char *text, size_t size)
{
    return inet_ntop(address_family_of(address), address->bytes, text, (socklen_t)size);
}

uint32_t brt_interface_index(const char *name)
{
    return if_nametoindex(name);
}

socklen_t brt_sockaddr_from(const berth_address *address, brt_sockaddr *native)
{
    if (address->family == BERTH_IPV6) {
        native->v6 = (struct sockaddr_in6){.sin6_family = AF_INET6,
                                           .sin6_port = htons(address->port),
                                           .sin6_scope_id = address->scope};
        memcpy(&native->v6.sin6_addr, address->bytes, sizeof native->v6.sin6_addr);
        return sizeof native->v6;
    }
    native->v4 = (struct sockaddr_in){.sin_family = AF_INET, .sin_port = htons(address->port)};
    memcpy(&native->v4.sin_addr, address->bytes, sizeof native->v4.sin_addr);
    return address->family ? sizeof native->v4 : 0;
}

berth_address brt_sockaddr_read(const struct sockaddr *native)
{
    berth_address address = {0};
    if (native->sa_family == AF_INET6) {
        const struct sockaddr_in6 *v6 = (const void *)native;
        address = (berth_address){BERTH_IPV6, ntohs(v6->sin6_port), v6->sin6_scope_id, {0}};
        memcpy(address.bytes, &v6->sin6_addr, sizeof v6->sin6_addr);
    } else if (native->sa_family == AF_INET) {
        const struct sockaddr_in *v4 = (const void *)native;
        address = (berth_address){BERTH_IPV4, ntohs(v4->sin_port), 0, {0}};
        memcpy(address.bytes, &v4->sin_addr, sizeof v4->sin_addr);
    }
    return address;
}

/* A program is never unloaded, and dlopen does not know it by its name. */
void brt_library_pin(void)
{
    static atomic_bool pinned;
    Dl_info own;
    Dl_info program;
    if (atomic_load(&pinned)) {
        return;
    }
    bool is_library = dladdr(&pinned, &own) && dladdr((void *)getauxval(AT_PHDR), &program) &&
                      own.dli_fbase != program.dli_fbase;
    if (!is_library || dlopen(own.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE)) {
        atomic_store(&pinned, true);
    }
}

static brt_result failed_lookup(int error)
{
    if (error == EAI_SYSTEM) {
        return (brt_result){.status = brt_status_of(errno), .native_error = errno};
    }
    berth_status status = error == EAI_MEMORY     ? BERTH_NO_MEMORY
                          : error == EAI_AGAIN    ? BERTH_TRY_AGAIN
                          : error == EAI_OVERFLOW ? BERTH_NAME_TOO_LONG
                                                  : BERTH_HOST_NOT_FOUND;
    return (brt_result){.status = status, .native_error = error};
}

brt_result brt_name_of_address(const berth_address *address, char name[BERTH_HOST_NAME_MAX + 1])
{
    brt_sockaddr native;
    socklen_t length = brt_sockaddr_from(address, &native);
    int error =
        getnameinfo(&native.any, length, name, BERTH_HOST_NAME_MAX + 1, NULL, 0, NI_NAMEREQD);
    return error ? failed_lookup(error) : brt_outcome(BERTH_OK, strlen(name));
}

brt_result brt_resolve(const char *host, berth_address *addresses, size_t capacity)
{
    struct addrinfo *list;
    int error = getaddrinfo(host, NULL, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &list);
    if (error) {
        return failed_lookup(error);
    }
    size_t count = 0;
    for (const struct addrinfo *one = list; one && count < capacity; one = one->ai_next) {
        addresses[count] = brt_sockaddr_read(one->ai_addr);
        count += addresses[count].family != 0;
    }
    freeaddrinfo(list);
    return brt_outcome(count ? BERTH_OK : BERTH_HOST_NOT_FOUND, count);
}

/* ---- Sockets ---- */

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

/* ---- Accepting ----
 * Accepting. An adopted listener may be in blocking mode, and accept has no MSG_DONTWAIT. */

/* In `progress`: it has looked for a client once; and the unit of its count of those that had left.
 */
enum { LOOKED = 1, SKIPPED = 2 };

#define SKIPS_MAX 64

/* accept(2) passes on the network errors of a client that is already gone. */
static bool client_left(int error)
{
    return error == ECONNABORTED || error == ECONNRESET || error == EPROTO || error == ENETDOWN ||
           error == EHOSTDOWN || error == ENONET || error == EHOSTUNREACH || error == ENETUNREACH ||
           error == ENOPROTOOPT || error == EOPNOTSUPP || error == ETIMEDOUT;
}

/* An error that keeps coming is not about one client, so it is reported after a few tries. */
static brt_result skip_client(brt_op *op)
{
    op->progress += SKIPPED;
    return brt_outcome(op->progress / SKIPPED < SKIPS_MAX ? BRT_AGAIN : BRT_LATER, 0);
}

static brt_result accept_now(brt_op *op)
{
    int socket = accept4(brt_op_fd(op), NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (socket < 0) {
        return client_left(errno) ? skip_client(op) : brt_failure(errno);
    }
    if (brt_slot_of(brt_op_handle(op))->same_user_only && !brt_peer_is_same_user(socket)) {
        close(socket);
        return brt_outcome(BRT_AGAIN, 0);
    }
    if (brt_load_relaxed(&brt_slot_of(brt_op_handle(op))->unproven)) {
        brt_options_hand_down(brt_op_handle(op), socket);
    }
    return (brt_result){.opened = socket};
}

/* The kernel makes a socket before it looks for a client, so an accept that finds none costs as
 * much as several polls. */
static brt_result accept_attempt(brt_op *op)
{
    if (brt_socket_blocks(op)) {
        return brt_outcome(brt_ready_now(op) ? BRT_BLOCKING : BRT_WOULD_BLOCK, 0);
    }
    bool looks = !(op->progress & LOOKED);
    op->progress |= LOOKED;
    return looks && !brt_ready_now(op) ? brt_outcome(BRT_WOULD_BLOCK, 0) : accept_now(op);
}

static bool set_lock(const brt_op *op, short type)
{
    return !fcntl(brt_op_fd(op), F_SETLK, &(struct flock){.l_type = type}) ||
           (errno != EAGAIN && errno != EACCES);
}

/* A record lock does not keep a process's own threads apart. A turn holds the id of the process
 * that has it, so a forked child finds them all free. */
static _Atomic pid_t *take_turn(const brt_op *op)
{
    static _Atomic pid_t turns[64];
    struct stat about = {0};
    fstat(brt_op_fd(op), &about);
    _Atomic pid_t *turn = &turns[about.st_ino % (sizeof turns / sizeof *turns)];
    pid_t self = getpid();
    return atomic_exchange(turn, self) != self ? turn : NULL;
}

/* Of two ports that see one client, the second would wait in accept for the next, and nothing could
 * cancel that. So they take turns, by an advisory lock that changes no call on the socket. */
static brt_result accept_perform(brt_op *op)
{
    _Atomic pid_t *turn = take_turn(op);
    if (!turn) {
        return brt_outcome(BRT_LATER, 0);
    }
    brt_result result = brt_outcome(BRT_LATER, 0);
    if (set_lock(op, F_WRLCK)) {
        result = brt_ready_now(op) ? accept_now(op) : brt_outcome(BRT_AGAIN, 0);
        set_lock(op, F_UNLCK);
    }
    atomic_store(turn, 0);
    return result;
}

const brt_system_op brt_system_accept = {
    .attempt = accept_attempt, .perform = accept_perform, .waits = true};

/* ---- Connecting ----
 * Connecting. An adopted socket may be in blocking mode, and connect has no MSG_DONTWAIT. */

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
static brt_result connect_attempt(brt_op *op)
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
static brt_result connect_perform(brt_op *op)
{
    int error = call_connect(op);
    return error ? failure(error == EINPROGRESS ? ETIMEDOUT : error) : brt_outcome(BERTH_OK, 0);
}

const brt_system_op brt_system_connect = {
    .attempt = connect_attempt, .perform = connect_perform, .waits = true};

/* ---- Network interfaces ----
 * The system's list has an entry for each interface, and one for each address. */

static int interfaces_family_of(const struct ifaddrs *entry)
{
    return entry->ifa_addr ? entry->ifa_addr->sa_family : AF_UNSPEC;
}

static uint8_t bits_in(const struct sockaddr *mask)
{
    berth_address address = mask ? brt_sockaddr_read(mask) : (berth_address){0};
    int count = 0;
    for (size_t i = 0; i < sizeof address.bytes; i++) {
        count += __builtin_popcount(address.bytes[i]);
    }
    return (uint8_t)count;
}

/* An interface with no hardware address may have no entry that gives its index. */
static void add_link(berth_interface *entry, const struct ifaddrs *all)
{
    for (; all; all = all->ifa_next) {
        if (interfaces_family_of(all) == AF_PACKET && !strcmp(all->ifa_name, entry->name)) {
            const struct sockaddr_ll *link = (const void *)all->ifa_addr;
            entry->index = (uint32_t)link->sll_ifindex;
            bool has_hardware = !(entry->flags & BERTH_INTERFACE_LOOPBACK);
            brt_interface_set_hardware(entry, link->sll_addr, has_hardware ? link->sll_halen : 0);
            return;
        }
    }
    entry->index = if_nametoindex(entry->name);
}

/* An address may have a label, such as "eth0:1", in place of its interface's name. */
static void fill(berth_interface *entry, const struct ifaddrs *one, const struct ifaddrs *all)
{
    unsigned flags = one->ifa_flags;
    *entry = (berth_interface){
        .address = brt_sockaddr_read(one->ifa_addr),
        .prefix_length = bits_in(one->ifa_netmask),
        .flags = ((flags & IFF_UP) && (flags & IFF_RUNNING) ? BERTH_INTERFACE_UP : 0) |
                 (flags & IFF_LOOPBACK ? BERTH_INTERFACE_LOOPBACK : 0) |
                 (flags & IFF_MULTICAST ? BERTH_INTERFACE_MULTICAST : 0),
    };
    snprintf(entry->name, sizeof entry->name, "%.*s", (int)strcspn(one->ifa_name, ":"),
             one->ifa_name);
    add_link(entry, all);
}

static brt_result list(brt_op *op)
{
    const brt_interfaces_args *args = brt_interfaces_args_of(op);
    struct ifaddrs *all;
    if (getifaddrs(&all)) {
        return brt_failure(errno == EAGAIN ? EINTR : errno);
    }
    size_t count = 0;
    for (const struct ifaddrs *one = all; one; one = one->ifa_next) {
        if ((interfaces_family_of(one) == AF_INET || interfaces_family_of(one) == AF_INET6) &&
            count++ < args->capacity) {
            fill(&args->entries[count - 1], one, all);
        }
    }
    freeifaddrs(all);
    return brt_outcome(BERTH_OK, count);
}

const brt_system_op brt_system_interfaces = {.perform = list};

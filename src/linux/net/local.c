/* Local streams. */
#include "io/socket.h"
#include "net/net.h"
#include "process/process.h"
#include "step/step.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

/* ---- Credentials ---- */

static bool read_peer(int socket, struct ucred *peer)
{
    return !getsockopt(socket, SOL_SOCKET, SO_PEERCRED, peer, &(socklen_t){sizeof *peer});
}

/* Some sandboxes answer with the caller's own credentials, whoever the peer is. That shows on a
 * socket that has no peer, for which Linux names no user. */
int brt_check_peers_known(void)
{
    static atomic_bool known;
    if (atomic_load(&known)) {
        return 0;
    }
    int probe = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (probe < 0) {
        return errno;
    }
    struct ucred peer;
    bool truthful = read_peer(probe, &peer) && peer.uid == (uid_t)-1;
    close(probe);
    if (!truthful) {
        return EOPNOTSUPP;
    }
    atomic_store(&known, true);
    return 0;
}

bool brt_peer_is_same_user(int socket)
{
    struct ucred peer;
    return read_peer(socket, &peer) && peer.uid == geteuid();
}

/* ---- Listening and connecting ----
 * A plain name is in the abstract namespace, which has no permissions, so each side
 * checks the other's user. Where it cannot, a plain name is refused. */

#define PLAIN_PREFIX "berth/"

typedef struct local_name {
    struct sockaddr_un address;
    socklen_t length;
    bool plain;
    bool abstract; /* plain, or another program's */
} local_name;

/* The file that a listener made. The socket keeps its inode from being reused. */
typedef struct brt_socket_file {
    dev_t device;
    ino_t inode;
    unsigned forks; /* that the process had made before it */
    char path[];
} socket_file;

_Static_assert(sizeof PLAIN_PREFIX + BERTH_LOCAL_NAME_MAX <
                   sizeof((struct sockaddr_un *)0)->sun_path,
               "the longest name must fit");

static atomic_uint forks;

void brt_local_forking(void)
{
    atomic_fetch_add(&forks, 1);
}

static bool read_name(const char *text, local_name *name)
{
    size_t skipped = strlen(BERTH_LOCAL_ABSTRACT);
    bool exact = !strncmp(text, BERTH_LOCAL_ABSTRACT, skipped);
    bool plain = !exact && !strchr(text, '/');
    *name = (local_name){.address.sun_family = AF_UNIX, .plain = plain, .abstract = plain || exact};
    int length =
        snprintf(name->address.sun_path + name->abstract, sizeof name->address.sun_path - 1, "%s%s",
                 plain ? PLAIN_PREFIX : "", exact ? text + skipped : text);
    name->length = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + (size_t)length);
    return length > 0 && !(plain && strchr(text, '\\'));
}

static int make_socket(int type)
{
    return socket(AF_UNIX, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
}

static int connect_to(int socket, const local_name *name)
{
    return connect(socket, (const struct sockaddr *)&name->address, name->length) ? errno : 0;
}

static int bind_to(int socket, const local_name *name)
{
    return bind(socket, (const struct sockaddr *)&name->address, name->length) ? errno : 0;
}

bool brt_has_plain_name(int socket)
{
    static const char prefix[] = "\0" PLAIN_PREFIX;
    struct sockaddr_un bound = {0};
    return !getsockname(socket, (struct sockaddr *)&bound, &(socklen_t){sizeof bound}) &&
           !memcmp(bound.sun_path, prefix, sizeof prefix - 1);
}

static bool nobody_answers(const local_name *name, int type)
{
    int probe = make_socket(type);
    if (probe < 0) {
        return false;
    }
    bool refused = connect_to(probe, name) == ECONNREFUSED;
    close(probe);
    return refused;
}

/* The first probe is of the wrong type, so that a live listener turns it away without seeing a
 * client. Some sandboxes answer that one as if nobody were there. */
static bool is_dead_socket(const local_name *name)
{
    struct stat about;
    return !name->abstract && !lstat(name->address.sun_path, &about) && S_ISSOCK(about.st_mode) &&
           nobody_answers(name, SOCK_DGRAM) && nobody_answers(name, SOCK_STREAM);
}

static berth_status remember_file(berth_handle *listener, const char *text)
{
    char path[PATH_MAX];
    struct stat about;
    if (lstat(text, &about) || !realpath(text, path)) {
        return brt_fail_errno();
    }
    size_t size = strlen(path) + 1;
    socket_file *file = malloc(sizeof *file + size);
    if (!file) {
        return BERTH_NO_MEMORY;
    }
    file->device = about.st_dev;
    file->inode = about.st_ino;
    file->forks = atomic_load(&forks);
    memcpy(file->path, path, size);
    brt_slot_of(listener)->socket_file = file;
    return BERTH_OK;
}

/* A successor may have put its own socket at the path. Only after the close can a probe tell
 * whether a forked child still has the listener. */
void brt_local_close(berth_handle *listener, int descriptor)
{
    socket_file *file = brt_slot_of(listener)->socket_file;
    struct stat about;
    bool own = file && !lstat(file->path, &about) && about.st_dev == file->device &&
               about.st_ino == file->inode;
    bool shared = own && file->forks != atomic_load(&forks);
    if (own && !shared) {
        unlink(file->path);
    }
    if (descriptor >= 0) {
        close(descriptor);
    }
    local_name name;
    if (shared && read_name(file->path, &name) && is_dead_socket(&name)) {
        unlink(file->path);
    }
    free(file);
}

/* Whoever may write to the directory could have put a link there. Refusing one may need /proc. */
static berth_status set_mode(const char *path, uint32_t mode)
{
    struct stat about;
    bool done =
        !fchmodat(AT_FDCWD, path, mode, AT_SYMLINK_NOFOLLOW) ||
        (errno == ENOTSUP && !lstat(path, &about) && S_ISSOCK(about.st_mode) && !chmod(path, mode));
    return done ? BERTH_OK : brt_fail_errno();
}

berth_status brt_local_listen_with_mode(berth_handle *handle, const char *text, uint32_t mode)
{
    local_name name;
    if (!read_name(text, &name) || (name.abstract && mode != BRT_NO_MODE)) {
        return BERTH_INVALID_ARGUMENT;
    }
    int error = name.plain ? brt_check_peers_known() : 0;
    if (error) {
        return brt_fail(brt_status_of(error), error);
    }
    int socket = make_socket(SOCK_STREAM);
    if (socket < 0) {
        return brt_fail_errno();
    }
    brt_store_relaxed(&handle->native, socket);
    berth_status status = brt_claim(socket, false);
    if (status) {
        return status;
    }
    error = bind_to(socket, &name);
    if (error == EADDRINUSE && is_dead_socket(&name) && !unlink(text)) {
        error = bind_to(socket, &name);
    }
    if (error) {
        return brt_fail(brt_status_of(error), error);
    }
    brt_slot_of(handle)->same_user_only = name.plain;
    status = name.abstract ? BERTH_OK : remember_file(handle, text);
    if (status) {
        unlink(text);
        return status;
    }
    status = mode == BRT_NO_MODE ? BERTH_OK : set_mode(text, mode);
    return status ? status : brt_checked(listen(socket, INT32_MAX));
}

/* A Unix socket connects at once, or not at all: a full backlog cannot be waited on. */
static brt_result attempt_connect(brt_op *op)
{
    const char *text = brt_local_connect_args_of(op)->name;
    local_name name;
    if (!read_name(text, &name)) {
        return brt_outcome(BERTH_INVALID_ARGUMENT, 0);
    }
    int error = name.plain ? brt_check_peers_known() : 0;
    if (error) {
        return brt_failure(error);
    }
    int socket = make_socket(SOCK_STREAM);
    if (socket < 0) {
        return brt_failure(errno);
    }
    error = connect_to(socket, &name);
    if (!error && name.plain && !brt_peer_is_same_user(socket)) {
        error = EACCES;
    }
    if (!error) {
        return (brt_result){.opened = socket};
    }
    close(socket);
    if (error == ENOENT) {
        return (brt_result){.status = BERTH_REFUSED, .native_error = error};
    }
    return error == EAGAIN ? brt_outcome(BRT_LATER, 0) : brt_failure(error);
}

const brt_system_op brt_system_local_connect = {.attempt = attempt_connect};

/* ---- The peer ---- */

/* A socket that has never been connected answers with no user. */
berth_status brt_local_peer(berth_handle *stream, berth_peer *peer)
{
    int error = brt_check_peers_known();
    if (error) {
        return brt_fail(brt_status_of(error), error);
    }
    struct ucred found;
    if (getsockopt(brt_handle_fd(stream), SOL_SOCKET, SO_PEERCRED, &found,
                   &(socklen_t){sizeof found})) {
        return brt_fail_errno();
    }
    if (found.uid == (uid_t)-1) {
        return brt_fail(BERTH_NOT_CONNECTED, ENOTCONN);
    }
    peer->process_id = (uint64_t)found.pid;
    peer->same_user = found.uid == geteuid();
    snprintf(peer->user, sizeof peer->user, "%u", found.uid);
    snprintf(peer->group, sizeof peer->group, "%u", found.gid);
    return BERTH_OK;
}

/* Preparing a child's start. */
#include "child/child.h"
#include "step/step.h"
#include "sys/platform.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <limits.h>
#include <pwd.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* ---- The environment ---- */

#define PATH_IS "PATH="
#define PWD_IS "PWD="
#define DEFAULT_PATH "/usr/local/bin:/usr/bin:/bin"

static char *next_entry(char *entry)
{
    return entry + strlen(entry) + 1;
}

void *brt_environment_copy(void)
{
    size_t size = 1;
    for (char **entry = environ; entry && *entry; entry++) {
        size += strlen(*entry) + 1;
    }
    char *copy = malloc(size);
    if (!copy) {
        return NULL;
    }
    char *end = copy;
    for (char **entry = environ; entry && *entry; entry++) {
        end = **entry ? stpcpy(end, *entry) + 1 : end;
    }
    *end = '\0';
    return copy;
}

static bool is_changed(const char *entry, char *const *changes)
{
    size_t length = strcspn(entry, "=");
    for (; *changes; changes++) {
        if (!strncmp(*changes, entry, length) && strcspn(*changes, "=") == length) {
            return true;
        }
    }
    return false;
}

/* Programs such as make take PWD on trust. One that is right is kept, with the links in it. Gives
 * the child's entry, which may be in `room`, or null if its directory has no name. */
static char *correct_pwd(char *entry, const brt_command *command, char *room)
{
    const char *directory = command->directory ? command->directory : ".";
    const char *said = entry + strlen(PWD_IS);
    struct stat about[2];
    if (*said == '/' && !stat(said, &about[0]) && !stat(directory, &about[1]) &&
        about[0].st_dev == about[1].st_dev && about[0].st_ino == about[1].st_ino) {
        return entry;
    }
    return realpath(directory, stpcpy(room, PWD_IS)) ? room : NULL;
}

/* An array for execve, from malloc, which points into itself and the command; or null. If the
 * command has an `id_variable`, `*id_digits` is the room for its value. */
static char **environment_of(const brt_command *command, char **id_digits)
{
    size_t count = command->change_count + 1;
    for (char *entry = command->environment; *entry; entry = next_entry(entry)) {
        count++;
    }
    size_t pwd_size = sizeof PWD_IS + PATH_MAX;
    size_t id_size = command->id_variable ? strlen(command->id_variable) + sizeof "=2147483647" : 0;
    char **entries = (char **)malloc(count * sizeof *entries + pwd_size + id_size);
    if (!entries) {
        return NULL;
    }
    char **end = entries;
    bool inherits = !(command->flags & BERTH_PROCESS_EMPTY_ENVIRONMENT);
    for (char *entry = command->environment; *entry; entry = next_entry(entry)) {
        if (inherits && !is_changed(entry, command->changes)) {
            bool is_pwd = !strncmp(entry, PWD_IS, strlen(PWD_IS));
            *end = is_pwd ? correct_pwd(entry, command, (char *)(entries + count)) : entry;
            end += *end != NULL;
        }
    }
    for (char **change = command->changes; *change; change++) {
        if (strchr(*change, '=') && !is_changed(*change, change + 1)) {
            *end++ = *change;
        }
    }
    if (command->id_variable) {
        *end = (char *)(entries + count) + pwd_size;
        *id_digits = stpcpy(stpcpy(*end++, command->id_variable), "=");
    }
    *end = NULL;
    return entries;
}

/* The directories to look for the program in. `environment` is the child's. */
static const char *search_path(const brt_command *command, char *const *environment)
{
    size_t length = strlen(PATH_IS);
    for (; *environment; environment++) {
        if (!strncmp(*environment, PATH_IS, length)) {
            return *environment + length;
        }
    }
    for (char *entry = command->environment; *entry; entry = next_entry(entry)) {
        if (!strncmp(entry, PATH_IS, length)) {
            return entry + length;
        }
    }
    return DEFAULT_PATH;
}

/* ---- Another user ---- */

/* For one passwd or group entry. A group's lists all its members. */
#define ENTRY_ROOM ((size_t)1 << 20)

/* To the kernel, the highest id means "no change". */
static bool read_id(const char *text, uint32_t *id)
{
    if (!*text || text[strspn(text, "0123456789")]) {
        return false;
    }
    unsigned long long number = strtoull(text, NULL, 10);
    *id = (uint32_t)number;
    return number < UINT32_MAX;
}

static int find_entry(const char *name, struct passwd *entry, char *room)
{
    struct passwd *found = NULL;
    uint32_t id;
    int error = read_id(name, &id) ? getpwuid_r(id, entry, room, ENTRY_ROOM, &found)
                                   : getpwnam_r(name, entry, room, ENTRY_ROOM, &found);
    return found ? 0 : error ? error : ENOENT;
}

static int find_with_own_groups(const char *name, brt_user *user, char *room)
{
    struct passwd entry;
    int error = find_entry(name, &entry, room);
    if (error) {
        return error;
    }
    enum { GROUPS_MAX = 65536 }; /* the kernel's */
    *user = (brt_user){entry.pw_uid, entry.pw_gid, malloc(GROUPS_MAX * sizeof(gid_t)), 0};
    if (!user->groups) {
        return ENOMEM;
    }
    int count = GROUPS_MAX;
    error = getgrouplist(entry.pw_name, user->group, user->groups, &count) < 0 ? EIO : 0;
    user->group_count = count;
    return error;
}

/* A numeric user or group need not be in the system's databases. */
static int find_with_group(const char *name, const char *group_name, brt_user *user, char *room)
{
    if (!read_id(name, &user->id)) {
        struct passwd entry;
        int error = find_entry(name, &entry, room);
        if (error) {
            return error;
        }
        user->id = entry.pw_uid;
    }
    if (read_id(group_name, &user->group)) {
        return 0;
    }
    struct group entry;
    struct group *found = NULL;
    int error = getgrnam_r(group_name, &entry, room, ENTRY_ROOM, &found);
    if (!found) {
        return error ? error : ENOENT;
    }
    user->group = entry.gr_gid;
    return 0;
}

/* Looks up "USER" or "USER:GROUP", and may wait. `user` starts all zero. Gives an error number. */
static int user_find(const char *text, brt_user *user)
{
    size_t size = strlen(text) + 1;
    char *name = malloc(size + ENTRY_ROOM);
    if (!name) {
        return ENOMEM;
    }
    char *colon = strchr(memcpy(name, text, size), ':');
    if (colon) {
        *colon = '\0';
    }
    int error = colon ? find_with_group(name, colon + 1, user, name + size)
                      : find_with_own_groups(name, user, name + size);
    free(name);
    return error;
}

/* ---- Starting ----
 * Preparing a child's descriptors, user and environment, and starting it. */

static brt_result failure(int error, berth_spawn_part fault)
{
    berth_status status = error == ENOEXEC || error == ELIBBAD ? BERTH_NOT_SUPPORTED
                          : error == E2BIG                     ? BERTH_TOO_LARGE
                                                               : brt_status_of(error);
    return brt_blame((brt_result){.status = (int)status, .native_error = error}, fault);
}

/* Opening a named pipe must not wait for its other end. */
static int open_blocking(const char *path, int flags)
{
    int made = open(path, flags | O_CLOEXEC | O_NOCTTY | O_NONBLOCK, 0666);
    if (made >= 0) {
        fcntl(made, F_SETFL, flags & O_APPEND);
    }
    return made;
}

/* Gives the child's end. */
static int open_pipe(bool child_reads, berth_native *ours)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC)) {
        return -1;
    }
    *ours = ends[child_reads];
    fcntl(ends[child_reads], F_SETFL, O_NONBLOCK);
    return ends[!child_reads];
}

/* If a standard stream was closed, its number may have gone to a private descriptor since. */
static bool is_inheritable(int descriptor)
{
    return fcntl(descriptor, F_GETFD) == 0;
}

/* Gives the child's descriptor, or -1 with errno set. */
static int open_stream(const brt_command *command, int index, brt_child *child)
{
    bool reads = index == STDIN_FILENO;
    const char *path = command->stdio[index].path;
    switch (command->stdio[index].kind) {
    case BERTH_STDIO_PIPE:
        return open_pipe(reads, &child->pipes[index]);
    case BERTH_STDIO_FILE:
        return open_blocking(path, reads ? O_RDONLY : O_WRONLY | O_CREAT | O_TRUNC);
    case BERTH_STDIO_APPEND:
        return open_blocking(path, O_WRONLY | O_CREAT | O_APPEND);
    default:
        return open_blocking("/dev/null", reads ? O_RDONLY : O_WRONLY);
    }
}

/* Above the child's own, or putting one descriptor in its place could close another. */
static int copy_above(int descriptor, uint32_t highest)
{
    int copy = fcntl(descriptor, F_DUPFD_CLOEXEC, highest + 1);
    errno = copy < 0 && errno == EINVAL ? EMFILE : errno;
    return copy;
}

berth_status brt_passed_copy(brt_passed *passed, berth_native native, uint32_t highest)
{
    passed->copy = copy_above(native < 0 || native > INT32_MAX ? -1 : (int)native, highest);
    return passed->copy >= 0 ? BERTH_OK
           : errno == EBADF  ? brt_fail(BERTH_INVALID_ARGUMENT, EBADF)
                             : brt_fail_errno();
}

void brt_passed_close(const brt_passed *passed)
{
    close((int)passed->copy);
}

berth_native brt_passed_value(const brt_passed *passed)
{
    return (berth_native)passed->number;
}

/* The child gets berth's own descriptors in blocking mode. Nobody else shares them, so changing the
 * mode is safe. */
static void make_moved_blocking(const brt_passing *passing)
{
    for (size_t i = 0; i < passing->count; i++) {
        const brt_passed *passed = &passing->each[i];
        if (passed->is.kind && !passed->is.adopted) {
            fcntl((int)passed->copy, F_SETFL, fcntl((int)passed->copy, F_GETFL) & ~O_NONBLOCK);
        }
    }
}

static int move_above(int descriptor, uint32_t highest)
{
    if (descriptor < 0 || descriptor > (int)highest) {
        return descriptor;
    }
    int moved = copy_above(descriptor, highest);
    int error = errno;
    close(descriptor);
    errno = error;
    return moved;
}

static brt_result open_and_launch(brt_launch *launch, brt_child *child)
{
    const brt_command *command = launch->command;
    int error = command->user ? user_find(command->user, &launch->user) : 0;
    if (error) {
        return failure(error, BERTH_SPAWN_USER);
    }
    for (int i = 0; i < BRT_STDIO_COUNT; i++) {
        berth_stdio kind = command->stdio[i].kind;
        if (kind == BERTH_STDIO_MERGE || brt_passing_find(&command->passing, (uint32_t)i) ||
            (kind == BERTH_STDIO_INHERIT && is_inheritable(i))) {
            continue;
        }
        launch->stdio[i] = move_above(open_stream(command, i, child), command->passing.highest);
        if (launch->stdio[i] < 0) {
            return failure(errno, brt_part_of_descriptor((size_t)i));
        }
    }
    make_moved_blocking(&command->passing);
    brt_launch_run(launch);
    return launch->error ? failure(launch->error, launch->fault)
                         : brt_outcome(BERTH_OK, (uint64_t)launch->pid);
}

static bool add_record(berth_handle *handle, const brt_command *command)
{
    brt_linux_child *child = calloc(1, sizeof *child);
    if (child) {
        brt_child_init(&child->common, command);
    }
    brt_slot_of(handle)->child = child;
    return child;
}

brt_result brt_child_start(const brt_command *command, berth_handle *handle)
{
    brt_launch launch = {
        .command = command,
        .stdio = {-1, -1, -1},
        .wants_pidfd = handle && brt_port_uses(handle->home.port, BRT_PIDFD),
    };
    if ((handle && !add_record(handle, command)) ||
        !(launch.environment = environment_of(command, &launch.id_digits))) {
        return brt_outcome(BERTH_NO_MEMORY, 0);
    }
    launch.search_path = search_path(command, launch.environment);
    brt_child detached;
    brt_result result = open_and_launch(&launch, handle ? brt_child_of(handle) : &detached);
    for (int i = 0; i < BRT_STDIO_COUNT; i++) {
        if (launch.stdio[i] >= 0) {
            close(launch.stdio[i]);
        }
    }
    free((void *)launch.environment);
    free(launch.user.groups);
    if (handle && !result.status) {
        brt_child_born(handle, launch.pid, launch.pidfd);
    }
    return result;
}

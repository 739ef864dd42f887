/* Preparing a child's descriptors, user and environment, and starting it. */
#include "child/child.h"
#include "child/environment.h"
#include "child/launch.h"
#include "kernel/features.h"
#include "step/step.h"

#include <fcntl.h>
#include <stdlib.h>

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

/* Nobody else has what berth made. */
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
    int error = command->user ? brt_user_find(command->user, &launch->user) : 0;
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
        !(launch.environment = brt_environment_of(command, &launch.id_digits))) {
        return brt_outcome(BERTH_NO_MEMORY, 0);
    }
    launch.search_path = brt_search_path(command, launch.environment);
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

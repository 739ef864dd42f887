/* From clone to exec. */
#include "base/sys.h"
#include "child/child.h"
#include "io/signal.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/futex.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

/* ---- A starting child's descriptors ----
 * `lock` guards all that is not atomic. A thread that waits holds it, so no start can begin and
 * prolong the wait. A child takes no lock, since it could be killed with it.
 *
 *     OPEN -> AWAITED -> CLOSED
 *       `------------------^                                                                     */

enum { CLOSED, OPEN, AWAITED };

static struct {
    brt_lock lock;
    brt_list starts;
    atomic_uint open; /* how many of them are not CLOSED */
    unsigned changing_user;
    int was_dumpable; /* before the first of those */
} starting;

/* In the parent, before it makes the child. */
static void copies_begin(brt_copies *copies, bool changes_user)
{
    atomic_init(&copies->state, OPEN);
    copies->changes_user = changes_user;
    brt_lock_take(&starting.lock);
    if (changes_user && !starting.changing_user++) {
        starting.was_dumpable = prctl(PR_GET_DUMPABLE);
    }
    brt_list_append(&starting.starts, &copies->link);
    atomic_fetch_add(&starting.open, 1);
    brt_lock_drop(&starting.lock);
}

/* In the child, once it has closed its copies. */
static BRT_IN_CHILD void copies_closed(brt_copies *copies)
{
    uint32_t before = atomic_exchange(&copies->state, CLOSED);
    if (before != CLOSED) {
        atomic_fetch_sub(&starting.open, 1);
    }
    if (before == AWAITED) {
        syscall(SYS_futex, &copies->state, FUTEX_WAKE_PRIVATE, 1);
    }
}

/* In the parent, once the child has run its program or ended. The child may have failed or been
 * killed before it could say so. */
static void copies_end(brt_copies *copies)
{
    copies_closed(copies);
    if (!brt_lock_try(&starting.lock)) {
        syscall(SYS_futex, &copies->state, FUTEX_WAKE_PRIVATE, 1);
        brt_lock_take(&starting.lock);
    }
    brt_list_remove(&starting.starts, &copies->link);
    if (copies->changes_user && !--starting.changing_user && starting.was_dumpable == 1) {
        prctl(PR_SET_DUMPABLE, 1L);
    }
    brt_lock_drop(&starting.lock);
}

bool brt_copies_exist(void)
{
    return atomic_load(&starting.open);
}

void brt_copies_await(void)
{
    if (!brt_copies_exist()) {
        return;
    }
    brt_lock_take(&starting.lock);
    BRT_LIST_EACH (link, &starting.starts) {
        brt_copies *copies = (brt_copies *)link;
        atomic_compare_exchange_strong(&copies->state, &(uint32_t){OPEN}, AWAITED);
        while (atomic_load(&copies->state) == AWAITED) {
            syscall(SYS_futex, &copies->state, FUTEX_WAIT_PRIVATE, AWAITED, NULL);
        }
    }
    brt_lock_drop(&starting.lock);
}

void brt_copies_forked(void)
{
    memset(&starting, 0, sizeof starting);
}

/* ---- Launching ----
 * The child borrows this process's memory until it calls execve, and the calling thread is stopped
 * meanwhile. So the cost does not grow with what is mapped, no fork handler runs, and the child can
 * write why it failed straight into the brt_launch.
 *
 * posix_spawn works in the same way. But it gives no pidfd, and one that is opened afterwards comes
 * too late where the program reaps every child; and musl's cannot close unknown descriptors.
 *
 * The process's other threads go on, so the functions marked IN_CHILD take no lock and allocate
 * nothing. They call only `syscall`, which no sanitizer intercepts. */

#ifndef CLONE_PIDFD
#define CLONE_PIDFD 0x1000
#endif
#ifndef SYS_close_range
#define SYS_close_range 436
#endif

#define IN_CHILD static BRT_IN_CHILD
#define STACK_SIZE 16384
#define FAILED 127

#ifdef __GLIBC__
/* The thread sanitizer takes `clone` for a fork, and would reset this process's own state. */
/* NOLINTNEXTLINE(bugprone-reserved-identifier): the C library's other name for it. */
int __clone(int (*body)(void *), void *stack, int flags, void *argument, ...);
#define clone __clone
#endif

typedef struct plan {
    brt_launch *launch;
    brt_copies copies;
    brt_signal_set ignored;
    bool searches;
    char candidate[PATH_MAX];
    _Alignas(16) char stacks[2][STACK_SIZE]; /* a detached child has a parent in between */
} plan;

IN_CHILD int fail(brt_launch *launch, berth_spawn_part fault)
{
    launch->error = errno;
    launch->fault = fault;
    return FAILED;
}

/* Every signal is blocked until no handler of the parent's is left to run in its memory. */
IN_CHILD void reset_signals(brt_signal_set to_ignore)
{
    static const uintptr_t by_default[4] = {(uintptr_t)0};
    static const uintptr_t ignored[4] = {(uintptr_t)1};
    static const uint64_t none = 0;
    for (int number = 1; number <= BERTH_SIGNAL_MAX; number++) {
        const uintptr_t *action = to_ignore & BRT_SIGNAL_BIT(number) ? ignored : by_default;
        syscall(SYS_rt_sigaction, number, action, NULL, sizeof none);
    }
    syscall(SYS_rt_sigprocmask, SIG_SETMASK, &none, NULL, sizeof none);
}

IN_CHILD bool close_listed(long first)
{
    /* Where the kernel's `struct linux_dirent64` has its size and its name. */
    enum { SIZE_AT = 16, NAME_AT = 19 };
    uint16_t entries[512];
    long folder = syscall(SYS_openat, AT_FDCWD, "/proc/self/fd", O_RDONLY | O_CLOEXEC);
    long size = -1;
    while (folder >= 0 && (size = syscall(SYS_getdents64, folder, entries, sizeof entries)) > 0) {
        for (long at = 0; at < size; at += entries[(at + SIZE_AT) / 2]) {
            long number = 0;
            for (const char *digit = (char *)entries + at + NAME_AT; *digit >= '0'; digit++) {
                number = 10 * number + (*digit - '0');
            }
            if (number >= first && number != folder) {
                syscall(SYS_close, number);
            }
        }
    }
    return size == 0;
}

/* Closes every descriptor from `first` on, whether or not it is marked close-on-exec. */
IN_CHILD void close_from(long first)
{
    if (!syscall(SYS_close_range, first, UINT_MAX, 0) || close_listed(first)) {
        return;
    }
    uint64_t limits[2] = {0, 0};
    syscall(SYS_prlimit64, 0, RLIMIT_NOFILE, NULL, limits);
    for (uint64_t number = (uint64_t)first; number < limits[0]; number++) {
        syscall(SYS_close, number);
    }
}

IN_CHILD void execute(const brt_launch *launch, const char *path)
{
    syscall(SYS_execve, path, launch->command->arguments, launch->environment);
}

/* Takes the next directory off `*path`. Gives false if it is empty, or the result is too long. */
IN_CHILD bool next_candidate(plan *self, const char **path)
{
    size_t length = 0;
    for (; **path && **path != ':'; ++*path, length++) {
        self->candidate[length % PATH_MAX] = **path;
    }
    *path += **path == ':';
    if (!length || length >= PATH_MAX) {
        return false;
    }
    self->candidate[length++] = '/';
    for (const char *name = self->launch->command->program; length < PATH_MAX; name++) {
        self->candidate[length++] = *name;
        if (!*name) {
            return true;
        }
    }
    return false;
}

/* As a shell does, it passes over what may not be run, and reports that if it finds nothing else.
 */
IN_CHILD void search_and_execute(plan *self)
{
    bool denied = false;
    for (const char *path = self->launch->search_path; *path;) {
        if (!next_candidate(self, &path)) {
            continue;
        }
        execute(self->launch, self->candidate);
        if (errno == EACCES) {
            /* The directory itself may be closed to this user. */
            denied |= !syscall(SYS_faccessat, AT_FDCWD, self->candidate, F_OK);
        } else if (errno != ENOENT && errno != ENOTDIR && errno != ELOOP && errno != ENAMETOOLONG &&
                   errno != ESTALE) {
            return;
        }
    }
    errno = denied ? EACCES : ENOENT;
}

/* Puts each in its place, and closes what is between them. */
IN_CHILD int place_passed(brt_launch *launch)
{
    const brt_passing *passing = &launch->command->passing;
    for (uint32_t number = BRT_STDIO_COUNT; number <= passing->highest; number++) {
        syscall(SYS_close, number);
    }
    for (size_t i = 0; i < passing->count; i++) {
        if (syscall(SYS_dup3, passing->each[i].copy, passing->each[i].number, 0) < 0) {
            return fail(launch, BERTH_SPAWN_PASSED);
        }
    }
    return 0;
}

IN_CHILD int set_descriptors(plan *self)
{
    brt_launch *launch = self->launch;
    const brt_command *command = launch->command;
    if (place_passed(launch)) {
        return FAILED;
    }
    for (int i = 0; i < BRT_STDIO_COUNT; i++) {
        int from = command->stdio[i].kind == BERTH_STDIO_MERGE ? STDOUT_FILENO : launch->stdio[i];
        if (from >= 0 && syscall(SYS_dup3, from, i, 0) < 0) {
            return fail(launch, (berth_spawn_part)(BERTH_SPAWN_INPUT + i));
        }
    }
    close_from(command->passing.highest + 1);
    copies_closed(&self->copies);
    return 0;
}

/* On 32-bit x86 and Arm, the calls with the plain names cut an id to 16 bits. */
#ifdef SYS_setresuid32
#define ID_CALL(name) SYS_##name##32
#else
#define ID_CALL(name) SYS_##name
#endif

/* The C library's calls would change every thread of the parent. A process with no privilege may
 * still name its own user. One that has privileges without being root must not pass them on. */
IN_CHILD bool become(const brt_user *user)
{
    bool is_own = (uid_t)syscall(ID_CALL(geteuid)) == user->id;
    if (syscall(ID_CALL(setgroups), user->group_count, user->groups) &&
        !(is_own && errno == EPERM)) {
        return false;
    }
    syscall(SYS_prctl, PR_CAP_AMBIENT, PR_CAP_AMBIENT_CLEAR_ALL, 0L, 0L, 0L);
    return !syscall(ID_CALL(setresgid), user->group, user->group, user->group) &&
           !syscall(ID_CALL(setresuid), user->id, user->id, user->id);
}

IN_CHILD void write_own_id(char *digits)
{
    long id = syscall(SYS_getpid);
    for (long rest = id; rest; rest /= 10) {
        digits++;
    }
    for (*digits = '\0'; id; id /= 10) {
        *--digits = (char)('0' + id % 10);
    }
}

IN_CHILD int run_program(void *argument)
{
    plan *self = argument;
    brt_launch *launch = self->launch;
    const brt_command *command = launch->command;
    if ((command->flags & BERTH_PROCESS_GROUP) && syscall(SYS_setpgid, 0, 0)) {
        return fail(launch, 0);
    }
    if (command->user && !become(&launch->user)) {
        return fail(launch, BERTH_SPAWN_USER);
    }
    if (launch->id_digits) {
        write_own_id(launch->id_digits);
    }
    if (command->directory && syscall(SYS_chdir, command->directory)) {
        return fail(launch, BERTH_SPAWN_DIRECTORY);
    }
    reset_signals(self->ignored);
    if (self->searches) {
        search_and_execute(self);
    } else {
        execute(launch, command->program);
    }
    return fail(launch, errno == E2BIG ? BERTH_SPAWN_ARGUMENTS : BERTH_SPAWN_PROGRAM);
}

IN_CHILD int child_main(void *argument)
{
    return set_descriptors(argument) ? FAILED : run_program(argument);
}

/* It exits at once, so that init adopts the real child. */
IN_CHILD int intermediate_main(void *argument)
{
    plan *self = argument;
    brt_launch *launch = self->launch;
    if (set_descriptors(self)) {
        return FAILED;
    }
    syscall(SYS_setsid);
    launch->pid =
        clone(run_program, self->stacks[1] + STACK_SIZE, CLONE_VM | CLONE_VFORK | SIGCHLD, self);
    if (launch->pid < 0) {
        return fail(launch, 0);
    }
    if (launch->error) {
        syscall(SYS_wait4, launch->pid, NULL, 0, NULL);
    }
    return 0;
}

static void reap(pid_t pid)
{
    while (waitpid(pid, NULL, __WALL) < 0 && errno == EINTR) {
    }
}

/* The intermediate process has no exit signal, so the program's own waits do not see it. */
static void launch_detached(plan *self)
{
    pid_t between =
        clone(intermediate_main, self->stacks[0] + STACK_SIZE, CLONE_VM | CLONE_VFORK, self);
    if (between < 0) {
        self->launch->error = errno;
    } else {
        reap(between);
    }
}

/* A kernel may ignore CLONE_PIDFD, or refuse it; and there may be no descriptor to spare. */
static void launch_child(plan *self)
{
    brt_launch *launch = self->launch;
    char *stack = self->stacks[0] + STACK_SIZE;
    int flags = CLONE_VM | CLONE_VFORK | SIGCHLD;
    launch->pid = launch->wants_pidfd
                      ? clone(child_main, stack, flags | CLONE_PIDFD, self, &launch->pidfd)
                      : -1;
    if (launch->pid < 0) {
        launch->pidfd = -1;
        launch->pid = clone(child_main, stack, flags, self);
    }
    if (launch->pid < 0) {
        launch->error = errno;
    } else if (launch->error) {
        reap(launch->pid);
    }
    if (launch->error && launch->pidfd >= 0) {
        close(launch->pidfd);
    }
}

/* Signals that nohup or a shell's `&` made this process ignore stay ignored in its children. The
 * terminal's keys do not reach another process group anyway. */
static brt_signal_set signals_to_ignore(const brt_command *command)
{
    brt_signal_set ignored = brt_program_ignores(SIGHUP) ? BRT_SIGNAL_BIT(SIGHUP) : 0;
    if (!(command->flags & (BERTH_PROCESS_GROUP | BERTH_PROCESS_DETACHED))) {
        ignored |= brt_program_ignores(SIGINT) ? BRT_SIGNAL_BIT(SIGINT) : 0;
        ignored |= brt_program_ignores(SIGQUIT) ? BRT_SIGNAL_BIT(SIGQUIT) : 0;
    }
    return ignored;
}

static void launch_once(plan *self)
{
    self->launch->error = 0;
    self->launch->fault = 0;
    self->launch->pidfd = -1;
    copies_begin(&self->copies, self->launch->command->user);
    if (self->launch->command->flags & BERTH_PROCESS_DETACHED) {
        launch_detached(self);
    } else {
        launch_child(self);
    }
    copies_end(&self->copies);
}

void brt_launch_run(brt_launch *launch)
{
    plan self;
    self.launch = launch;
    self.ignored = signals_to_ignore(launch->command);
    self.searches = !strchr(launch->command->program, '/');
    /* pthread_sigmask would leave the C library's own signals open. */
    uint64_t all = UINT64_MAX;
    uint64_t before = 0;
    syscall(SYS_rt_sigprocmask, SIG_SETMASK, &all, &before, sizeof all);
    launch_once(&self);
    /* Another starting child may have had the program open, if it has just been written. */
    if (launch->error == ETXTBSY) {
        brt_copies_await();
        launch_once(&self);
    }
    syscall(SYS_rt_sigprocmask, SIG_SETMASK, &before, NULL, sizeof all);
}

/* Waiting for a child, signalling it and reaping it. A pidfd names the child for good. Without one
 * its number is used, which is the child's until it is reaped. The program may reap it first, by
 * ignoring SIGCHLD or with waitpid(-1). */
#include "child/child.h"

#include "step/step.h"

#include <linux/types.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

/* The kernel's names, which older headers lack. */
#ifndef SYS_pidfd_send_signal
#define SYS_pidfd_send_signal 424
#endif
#define BY_PIDFD ((idtype_t)3) /* P_PIDFD, since Linux 5.4 */
#define TO_GROUP 4U            /* PIDFD_SIGNAL_PROCESS_GROUP, since 6.9 */
#define INFO_EXIT 8U           /* PIDFD_INFO_EXIT, since 6.15 */

typedef struct pidfd_record {
    uint64_t mask;
    uint32_t unused[13];
    int32_t wait_status;
} pidfd_record;

#define GET_INFO _IOWR(0xFF, 11, pidfd_record)

/* The kernel's struct rusage. On a 32-bit system the C library's has wider times. */
typedef struct kernel_usage {
    __kernel_long_t user[2], system[2]; /* seconds and microseconds */
    __kernel_long_t peak, unused[13];
} kernel_usage;

static brt_linux_child *child_of(berth_handle *handle)
{
    return brt_slot_of(handle)->child;
}

brt_child *brt_child_of(berth_handle *handle)
{
    return &child_of(handle)->common;
}

static berth_time time_of(const __kernel_long_t time[2])
{
    return (berth_time)time[0] * BERTH_SECOND + (berth_time)time[1] * BERTH_MICROSECOND;
}

static void note_usage(brt_linux_child *child, const kernel_usage *used)
{
    child->has_usage = true;
    child->usage = (berth_usage){
        .user_time = time_of(used->user),
        .system_time = time_of(used->system),
        .peak_memory = (uint64_t)used->peak * 1024,
        .peak_is_bound = used->peak <= child->parents_peak,
    };
}

/* Gives an error number. `about->si_pid` is 0 if the child runs on. The C library's waitid lacks
 * the last argument. */
static int look(berth_handle *handle, int options, siginfo_t *about)
{
    int pidfd = brt_handle_fd(handle);
    kernel_usage used = {0};
    about->si_pid = 0;
    while (syscall(SYS_waitid, pidfd < 0 ? P_PID : BY_PIDFD,
                   pidfd < 0 ? child_of(handle)->pid : pidfd, about, WEXITED | options, &used)) {
        if (errno != EINTR) {
            return errno;
        }
    }
    if (about->si_pid) {
        note_usage(child_of(handle), &used);
    }
    return 0;
}

static int send_by_pidfd(berth_handle *handle, int number, unsigned flags)
{
    return syscall(SYS_pidfd_send_signal, brt_handle_fd(handle), number, NULL, flags) ? errno : 0;
}

/* Before Linux 5.4 a pidfd cannot be waited for. */
void brt_child_born(berth_handle *handle, pid_t pid, int pidfd)
{
    struct rusage own = {0};
    getrusage(RUSAGE_SELF, &own);
    child_of(handle)->parents_peak = own.ru_maxrss;
    child_of(handle)->pid = pid;
    child_of(handle)->state = BRT_CHILD_RUNNING;
    brt_store_relaxed(&handle->native, pidfd);
    siginfo_t about;
    int error = pidfd < 0 ? 0 : look(handle, WNOHANG | WNOWAIT, &about);
    if (error && error != ECHILD) {
        brt_store_relaxed(&handle->native, -1);
        close(pidfd);
    }
}

/* For a child that the program or the kernel has reaped. Gives false while the kernel is still
 * removing it. */
static bool recover_exit(berth_handle *handle, uint64_t *exit)
{
    pidfd_record record = {.mask = INFO_EXIT};
    *exit = BERTH_EXIT_UNKNOWN;
    /* The first call can miss both the process and its record, as one replaces the other. */
    bool answered = false;
    for (int tries = 0; tries < 2 && !answered && brt_handle_fd(handle) >= 0; tries++) {
        answered = !syscall(SYS_ioctl, brt_handle_fd(handle), GET_INFO, &record);
    }
    if (answered && (record.mask & INFO_EXIT)) {
        int status = record.wait_status;
        *exit = WIFSIGNALED(status) ? brt_exit_by_signal(WTERMSIG(status))
                                    : (uint64_t)WEXITSTATUS(status);
    }
    return !answered || (record.mask & INFO_EXIT);
}

/* Brings the state up to date. Gives BERTH_OK once the child has ended, or how to wait for that. */
static int update(berth_handle *handle)
{
    brt_linux_child *child = child_of(handle);
    if (child->state != BRT_CHILD_RUNNING) {
        return BERTH_OK;
    }
    bool keeps_zombie = child->common.has_group;
    siginfo_t about;
    if (look(handle, WNOHANG | (keeps_zombie ? WNOWAIT : 0), &about)) {
        if (!recover_exit(handle, &child->exit)) {
            return BRT_LATER;
        }
        child->state = BRT_GONE;
        return BERTH_OK;
    }
    if (!about.si_pid) {
        return brt_handle_fd(handle) < 0 ? BRT_LATER : BRT_WOULD_BLOCK;
    }
    child->exit = about.si_code == CLD_EXITED ? (uint64_t)about.si_status
                                              : brt_exit_by_signal(about.si_status);
    if (keeps_zombie && !send_by_pidfd(handle, 0, TO_GROUP)) {
        keeps_zombie = false; /* the pidfd will do to reach the group */
        look(handle, WNOHANG, &about);
    }
    child->state = keeps_zombie ? BRT_ZOMBIE : BRT_GONE;
    return BERTH_OK;
}

static brt_result attempt_wait(brt_op *op)
{
    berth_handle *handle = brt_op_handle(op);
    int status = update(handle);
    return brt_outcome(status, status ? 0 : child_of(handle)->exit);
}

const brt_system_op brt_system_child_wait = {.attempt = attempt_wait, .waits = true};

berth_status brt_child_usage(berth_handle *handle, berth_usage *usage)
{
    if (update(handle) != BERTH_OK) {
        return BERTH_IN_USE;
    }
    *usage = child_of(handle)->usage;
    return child_of(handle)->has_usage ? BERTH_OK : BERTH_NOT_FOUND;
}

/* The kernel does not reuse the id of a group that has members. So if a process has the id of a
 * child that is gone, the child's group is empty, and must not be signalled. */
static int send_by_number(berth_handle *handle, bool descendants, int number)
{
    update(handle);
    const brt_linux_child *child = child_of(handle);
    if (child->state == BRT_GONE && (!descendants || !kill(child->pid, 0) || errno != ESRCH)) {
        return ESRCH;
    }
    return kill(descendants ? -child->pid : child->pid, number) ? errno : 0;
}

/* Gives an error number. A sandbox may refuse the first way with any error. */
static int send_signal(berth_handle *handle, bool descendants, int number)
{
    int error = brt_handle_fd(handle) < 0
                    ? ENOSYS
                    : send_by_pidfd(handle, number, descendants ? TO_GROUP : 0);
    if (error && error != ESRCH) {
        error = send_by_number(handle, descendants, number);
    }
    return error == ESRCH ? 0 : error;
}

berth_status brt_child_signal(berth_handle *handle, bool descendants, int number)
{
    int error = send_signal(handle, descendants, number);
    return error ? brt_fail(brt_status_of(error), error) : BERTH_OK;
}

bool brt_child_may_linger(berth_handle *handle)
{
    return handle->is.kind == BRT_HANDLE_PROCESS && update(handle) != BERTH_OK;
}

typedef struct reaper {
    brt_thread thread;
    brt_event started;
    pid_t pid;
} reaper;

static void reap(void *argument)
{
    reaper *self = argument;
    brt_event_wait(&self->started, BERTH_FOREVER);
    pid_t pid = self->pid;
    brt_thread_detach(&self->thread);
    free(self);
    while (waitpid(pid, NULL, 0) < 0 && errno == EINTR) {
    }
}

/* Its thread may outlive every port. */
static void reap_later(pid_t pid)
{
    reaper *self = calloc(1, sizeof *self);
    if (!self) {
        return;
    }
    self->pid = pid;
    brt_library_pin();
    if (brt_thread_start(&self->thread, "berth-reaper", reap, self)) {
        free(self);
    } else {
        brt_event_set(&self->started);
    }
}

/* The child is killed by itself too, since it may have left its group. One that has become another
 * user's cannot be, and may run on for ever. */
static void end_child(berth_handle *handle)
{
    const brt_linux_child *child = child_of(handle);
    if (child->common.has_group) {
        send_signal(handle, true, SIGKILL);
    }
    siginfo_t about;
    if (update(handle) != BERTH_OK && !send_signal(handle, false, SIGKILL) &&
        child->state == BRT_CHILD_RUNNING) {
        berth_blocking_begin();
        look(handle, 0, &about);
        berth_blocking_end();
    } else if (child->state == BRT_ZOMBIE) {
        look(handle, WNOHANG, &about);
    } else if (child->state == BRT_CHILD_RUNNING) {
        reap_later(child->pid);
    }
}

void brt_child_release(berth_handle *handle)
{
    brt_linux_child *child = child_of(handle);
    if (!child) {
        return;
    }
    if (child->state != BRT_UNBORN) {
        end_child(handle);
    }
    brt_child_close_pipes(&child->common, handle->home.port);
    free(child);
}

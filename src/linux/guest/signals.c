/* Signals: catching those that the program asks for, and never raising SIGPIPE. */
#include "base/sys.h"
#include "guest/guest.h"
#include "sys/platform.h"

#include <errno.h>
#include <semaphore.h>
#include <signal.h>

/* ---- Handlers ----
 * A signal handler can take no lock, so it passes each signal to the relay thread, which lives
 * while any is hooked. That thread leaves the hooked signals unblocked, so they arrive even if
 * every thread of the program's blocks them. */

_Static_assert(BERTH_SIGUSR1 == SIGUSR1 && BERTH_SIGUSR2 == SIGUSR2 && BERTH_SIGWINCH == SIGWINCH,
               "the public numbers must be the system's");

static struct sigaction earlier_actions[BERTH_SIGNAL_MAX + 1];
static _Atomic brt_signal_set hooked, undelivered;

static struct {
    brt_thread thread;
    sem_t work, mask_changed;
    _Atomic brt_signal_set accepted; /* what it is to leave unblocked; it ends with the last */
    atomic_int changed;              /* the signal that has just joined or left `accepted`, or 0 */
} relay;

static bool is_fault(int number, const siginfo_t *about)
{
    return about->si_code > 0 && (number == SIGSEGV || number == SIGBUS || number == SIGFPE ||
                                  number == SIGILL || number == SIGTRAP || number == SIGSYS);
}

/* Just returning would run the faulting instruction again, for ever. */
static void pass_on_fault(int number, siginfo_t *about, void *context)
{
    const struct sigaction *earlier = &earlier_actions[number];
    if (earlier->sa_handler == SIG_DFL || earlier->sa_handler == SIG_IGN) {
        sigaction(number, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
        raise(number);
    } else if (earlier->sa_flags & SA_SIGINFO) {
        earlier->sa_sigaction(number, about, context);
    } else {
        earlier->sa_handler(number);
    }
}

static void on_signal(int number, siginfo_t *about, void *context)
{
    int error = errno;
    if (is_fault(number, about)) {
        pass_on_fault(number, about, context);
    } else if (!(atomic_fetch_or(&undelivered, BRT_SIGNAL_BIT(number)) & BRT_SIGNAL_BIT(number))) {
        sem_post(&relay.work);
    }
    errno = error;
}

/* Gives false once no signal is left. */
static bool follow_change(int number)
{
    brt_signal_set accepted = atomic_load(&relay.accepted);
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, number);
    pthread_sigmask(accepted & BRT_SIGNAL_BIT(number) ? SIG_UNBLOCK : SIG_BLOCK, &only, NULL);
    sem_post(&relay.mask_changed);
    return accepted != 0;
}

static void relay_main(void *unused)
{
    (void)unused;
    for (int changed = 0; !changed || follow_change(changed);) {
        sem_wait(&relay.work);
        brt_signal_set raised = atomic_exchange(&undelivered, 0);
        for (int number = 1; number <= BERTH_SIGNAL_MAX; number++) {
            if (raised & BRT_SIGNAL_BIT(number)) {
                brt_signal_raised(number);
            }
        }
        changed = atomic_exchange(&relay.changed, 0);
    }
}

static void toggle_accepted(int number)
{
    atomic_fetch_xor(&relay.accepted, BRT_SIGNAL_BIT(number));
    atomic_store(&relay.changed, number);
    sem_post(&relay.work);
    while (sem_wait(&relay.mask_changed)) {
    }
}

static berth_status start_relay(void)
{
    sem_init(&relay.work, 0, 0);
    sem_init(&relay.mask_changed, 0, 0);
    atomic_store(&undelivered, 0);
    atomic_store(&relay.accepted, 0);
    atomic_store(&relay.changed, 0);
    return brt_thread_start(&relay.thread, "berth-signal", relay_main, NULL);
}

berth_status brt_signal_hook(int number)
{
    /* The C library keeps some real-time signals to itself. */
    if (sigaction(number, NULL, &earlier_actions[number])) {
        return brt_fail(BERTH_INVALID_ARGUMENT, errno);
    }
    berth_status status = atomic_load(&hooked) ? BERTH_OK : start_relay();
    if (status) {
        return status;
    }
    struct sigaction action = {.sa_sigaction = on_signal,
                               .sa_flags = SA_SIGINFO | SA_RESTART | SA_ONSTACK};
    /* A program that has the kernel reap its children would otherwise be left with zombies. */
    if (number == SIGCHLD && (earlier_actions[number].sa_handler == SIG_IGN ||
                              (earlier_actions[number].sa_flags & SA_NOCLDWAIT))) {
        action.sa_flags |= SA_NOCLDWAIT;
    }
    atomic_fetch_or(&hooked, BRT_SIGNAL_BIT(number));
    sigaction(number, &action, NULL);
    toggle_accepted(number);
    return BERTH_OK;
}

/* A handler that the program has installed meanwhile stays. */
static void restore(int number)
{
    struct sigaction now;
    if (!sigaction(number, NULL, &now) && now.sa_sigaction == on_signal) {
        sigaction(number, &earlier_actions[number], NULL);
    }
    atomic_fetch_and(&hooked, ~BRT_SIGNAL_BIT(number));
}

/* The relay blocks the signal first, or it could take one that the program blocks. */
void brt_signal_unhook(int number)
{
    toggle_accepted(number);
    restore(number);
    if (!atomic_load(&hooked)) {
        brt_thread_join(&relay.thread);
    }
}

void brt_handlers_forked(void)
{
    for (int number = 1; number <= BERTH_SIGNAL_MAX; number++) {
        if (atomic_load(&hooked) & BRT_SIGNAL_BIT(number)) {
            restore(number);
        }
    }
}

bool brt_program_ignores(int number)
{
    struct sigaction now;
    return !sigaction(number, NULL, &now) &&
           (now.sa_sigaction == on_signal ? earlier_actions[number].sa_handler : now.sa_handler) ==
               SIG_IGN;
}

const brt_signal_set brt_stop_signals = BRT_SIGNAL_BIT(SIGINT) | BRT_SIGNAL_BIT(SIGTERM);

/* ---- SIGPIPE ---- */

#ifndef RWF_NOSIGNAL
#define RWF_NOSIGNAL 0x100
#endif

/* The signal goes to the writing thread, so it is blocked there, and taken back if it was raised.
 */
ssize_t brt_without_sigpipe(ssize_t (*call)(const void *), const void *argument, size_t whole)
{
    if (brt_thread_is_ours()) {
        return brt_or_error(call(argument));
    }
    sigset_t pipe_only;
    sigset_t before;
    sigset_t pending;
    sigemptyset(&pipe_only);
    sigaddset(&pipe_only, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &pipe_only, &before);
    bool was_blocked = sigismember(&before, SIGPIPE);
    bool the_programs = was_blocked && !sigpending(&pending) && sigismember(&pending, SIGPIPE);

    ssize_t result = brt_or_error(call(argument));

    /* A call that wrote a part before it failed raises the signal too, and reports no error. */
    if (!the_programs && result != -EAGAIN && result != (ssize_t)whole) {
        sigtimedwait(&pipe_only, NULL, &(struct timespec){0});
    }
    if (!was_blocked) {
        pthread_sigmask(SIG_UNBLOCK, &pipe_only, NULL);
    }
    return result;
}

typedef struct pipe_write {
    int pipe, flags;
    struct msghdr message;
} pipe_write;

static ssize_t make_write(const void *argument)
{
    const pipe_write *self = argument;
    int count = (int)self->message.msg_iovlen;
    return self->flags ? pwritev2(self->pipe, self->message.msg_iov, count, -1, self->flags)
                       : writev(self->pipe, self->message.msg_iov, count);
}

static bool is_refusal(ssize_t result)
{
    return result == -EOPNOTSUPP || result == -ENOSYS || result == -EPERM;
}

/* No write of several buffers is taken for whole. */
ssize_t brt_write_pipe(const brt_op *op, int pipe, brt_remainder left, int flags)
{
    static atomic_bool unknown_flag;
    pipe_write write = {pipe, flags | RWF_NOSIGNAL, brt_remainder_message(&left)};
    bool tries = brt_port_uses(brt_op_port(op), BRT_QUIET_PIPES) &&
                 !brt_load_relaxed(&unknown_flag) && brt_pipes_heed_flags();
    ssize_t result = tries ? brt_or_error(make_write(&write)) : -EOPNOTSUPP;
    if (!is_refusal(result)) {
        return result;
    }
    write.flags = flags;
    result = brt_without_sigpipe(make_write, &write, left.count == 1 ? left.first.size : 0);
    if (tries && !is_refusal(result)) {
        brt_store_relaxed(&unknown_flag, true);
    }
    return result;
}

#include "guest/sigpipe.h"

#include "kernel/features.h"
#include "kernel/quirks.h"
#include "sys/thread.h"

#include <signal.h>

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

/* async/await for C. docs/tasks.md is the manual.
 *
 *     typedef struct connection {
 *         berth_task task;
 *         berth_handle *socket;
 *         char data[4096];
 *     } connection;
 *
 *     static BERTH_TASK(echo, connection, c)
 *     {
 *         for (;;) {
 *             BERTH_AWAIT(berth_recv(c->socket, BERTH_TICKET, c->data, sizeof c->data));
 *             BERTH_AWAIT(berth_send(c->socket, BERTH_TICKET, c->data, BERTH_RESULT.bytes));
 *         }
 *     }
 *     BERTH_FINALLY
 *     {
 *         berth_close(c->socket, NULL);
 *     }
 *     BERTH_END
 *
 *     berth_task_start(port, berth_task_detached(echo(c), free, report));
 *
 * A task has no stack. What must outlast an await, its arguments and its results live in its frame,
 * which the caller owns. Tasks resume on the threads that serve their port. */
#ifndef BERTH_TASK_H
#define BERTH_TASK_H

#include "context.h"
#include "pool.h"

/* A frame's member named `task`. Opaque, and all-zero before its first use. Once the task has ended
 * and, if it is a child, has been collected, the frame may be freed or used again. */
typedef struct berth_task {
    BERTH_ALIGNED_ uint64_t opaque[64];
} berth_task;

/* Writing a task. */

/* Defines `berth_task *name(type *frame)`, which readies the frame and returns its task for
 * berth_task_start, _call or _spawn. The block that follows is the body. It ends by `return
 * status`, by reaching its end (BERTH_OK), or by a failed await. Children still running are then
 * cancelled and waited for; a failure of theirs that nobody collected, other than BERTH_CANCELLED,
 * takes the place of BERTH_OK. */
#define BERTH_TASK(name, type, frame) BERTH_TASK_OPEN_(name, type, frame)

/* An optional block that runs once, after the body and its children have ended, however that was.
 * BERTH_RESULT.status starts as the task's status. Awaits here are shielded and do not leave the
 * block; a failed BERTH_AWAIT, or a `return`, can only turn the task's BERTH_OK into a failure. */
#define BERTH_FINALLY                                                                              \
    return BERTH_OK;                                                                               \
    case BERTH_POINT_(BERTH_STEP_FINALLY):

/* Ends a BERTH_TASK, after its body and its BERTH_FINALLY block if it has one. */
#define BERTH_END BERTH_TASK_CLOSE_

/* Makes `call` and goes on when it has completed: at once, on this thread, if it already has.
 * `call` is a starting call with BERTH_TICKET, one of the awaitables below, or any other expression
 * that gives a status. A status other than BERTH_OK ends the body with that status.
 * No await is inside a `switch`, and locals do not survive one. So an operation is given a copy of
 * any local that it only reads, and one that would write to a local gives BERTH_INVALID_ARGUMENT.
 */
#define BERTH_AWAIT(call) BERTH_AWAIT_WITH(0, call)

/* An await that goes on after a failure too, with the status in BERTH_RESULT. So that no task
 * outlasts a cancel or a shutdown, it catches the task's cancel or deadline only once, and never
 * BERTH_SHUT_DOWN. So clean up in BERTH_FINALLY. */
#define BERTH_TRY(call) BERTH_AWAIT_WITH(BERTH_AWAIT_CATCH, call)

/* BERTH_AWAIT with `options`: any of the BERTH_AWAIT_ constants, joined with |. */
#define BERTH_AWAIT_WITH(options, call) BERTH_AWAIT_AT_(BERTH_NEW_POINT_, options, call)

enum {
    BERTH_AWAIT_CATCH = 1,      /* see BERTH_TRY */
    BERTH_AWAIT_NO_CAPTURE = 2, /* resume where it completes, not in the current context */
    BERTH_AWAIT_SHIELDED = 4 /* keep the task's cancel and deadline from this operation or call */
};

/* The task's own ticket, inside an await; berth_with_timeout and berth_with_owner apply to it. Once
 * the task is cancelled or past its deadline, a close still starts on it and is waited for, and
 * every other starting call gives BERTH_CANCELLED or BERTH_TIMED_OUT. A function that is given it
 * makes at most one starting call with it, and returns promptly. If no operation started, its
 * status is the await's. If it fails after starting one, that is cancelled and waited for, and the
 * await fails likewise, unless the operation gives a handle or a pooled buffer. */
#define BERTH_TICKET (berth_task_ticket_(berth_awaiting_))

/* The berth_completion of the last await. */
#define BERTH_RESULT (*(const berth_completion *)&berth_step_->result)

/* The running task, and its port. */
#define BERTH_SELF (berth_self_)
#define BERTH_PORT (berth_task_port(berth_self_))

/* The first of several operations. */

/* One of the operations of a BERTH_FIRST_OF, in the frame. It needs no initial value. */
typedef struct berth_branch {
    /* After the await: what the operation gave, even if it lost. A received byte, a new handle, an
     * item or a lock is the program's all the same. BERTH_CANCELLED if it was stopped in time. */
    berth_completion result;
    bool won;
    BERTH_ALIGNED_ uint64_t opaque[24];
} berth_branch;

/* The `call` of an await that makes several starting calls, each as a BERTH_BRANCH:
 *
 *     BERTH_AWAIT(BERTH_FIRST_OF(
 *         BERTH_BRANCH(&c->input, berth_recv(c->socket, BERTH_TICKET, c->data, sizeof c->data)),
 *         BERTH_BRANCH(&c->stop, berth_event_wait(BERTH_PORT, BERTH_TICKET, NULL, &stopping))));
 *
 * They start in order, until one has completed or been refused. That one wins, and is the await's
 * result; but one that was cancelled or timed out gives way to one that succeeded. The others are
 * cancelled and waited for. Of the awaitables, a branch takes berth_task_delay, _job and _yield.
 * A branch that is null, a local or named twice makes the await give BERTH_INVALID_ARGUMENT. */
#define BERTH_FIRST_OF(...) (__VA_ARGS__, BERTH_OK)
#define BERTH_BRANCH(branch, call)                                                                 \
    (berth_branch_open_(berth_awaiting_, branch) ? berth_branch_close_(berth_awaiting_, call)      \
                                                 : (void)0)

/* Starting a task. */

/* Modifiers for a task that is ready and not started. They return `task`. */

/* From the deadline on, what the task and its children await fails with BERTH_TIMED_OUT. */
BERTH_API berth_task *berth_task_with_timeout(berth_task *task, berth_time timeout);
BERTH_API berth_task *berth_task_with_deadline(berth_task *task, berth_time deadline);

/* What berth_task_detached calls as the task ends. */
typedef void berth_release_callback(void *frame);
typedef void berth_failure_callback(const berth_task *task, berth_status status);

/* Nobody waits for, calls or collects a detached task. When it ends, `report` gets any status other
 * than BERTH_OK, and then `release`, such as `free`, gets the frame. `release` may be null; without
 * `report` the result is null, which no call starts. */
BERTH_API berth_task *berth_task_detached(berth_task *task, berth_release_callback *release,
                                          berth_failure_callback *report);

/* Runs a task on this thread until its first await that is not complete. The port's shutdown waits
 * for it to end. Any thread. Gives BERTH_OK, whatever becomes of the task; or, with nothing run or
 * released, BERTH_INVALID_ARGUMENT, BERTH_IN_USE or BERTH_SHUT_DOWN. Inside one of the port's
 * handlers or jobs, a task that is ready always starts. */
BERTH_API berth_status berth_task_start(berth_port *port, berth_task *task);

/* berth_task_start for a child of the running task `self`. A child shares its parent's port, cancel
 * and deadline, and ends before its parent does, even if detached. One that is ready always
 * starts. This is no awaitable: inside an await it gives its status, and waits for nothing. */
BERTH_API berth_status berth_task_spawn(berth_task *self, berth_task *child);

/* Awaitables. Each is the `call` of an await, with BERTH_SELF; elsewhere it gives
 * BERTH_INVALID_ARGUMENT. Those that collect a child give its status, and its frame as the `key`.
 */

/* Starts a child and collects it. Calls nest to any depth without using the thread's stack. The
 * child of a cancelled task starts too, so that its clean-up runs. */
BERTH_API berth_status berth_task_call(berth_task *self, berth_task *child);

/* Collects one spawned child. Gives BERTH_INVALID_ARGUMENT for any other task. */
BERTH_API berth_status berth_task_join(berth_task *self, berth_task *child);

/* Collects the first child to end; the others go on. Gives BERTH_NOT_PENDING if none is left. */
BERTH_API berth_status berth_task_first(berth_task *self);

/* Waits until every child has ended, detached ones too, and collects the rest. The first of those
 * to fail cancels the others, and gives its status and frame. */
BERTH_API berth_status berth_task_all(berth_task *self);

/* berth_timer and berth_job on the task's port. */
BERTH_API berth_status berth_task_delay(berth_task *self, berth_time delay);
BERTH_API berth_status berth_task_job(berth_task *self, void *key, berth_job_function *function);

/* Goes to the back of the queue. Never complete at once. */
BERTH_API berth_status berth_task_yield(berth_task *self);

/* Goes on in `context`, or on a worker if it is null. Complete at once if `context` is not null and
 * is the current one. A shutdown does not refuse it. */
BERTH_API berth_status berth_task_switch(berth_task *self, berth_context *context);

/* Promises: a result that any thread gives once and any number of tasks await. */

/* Opaque. An all-zero promise is ready for use. It stays valid until it is completed or no task
 * awaits it. */
typedef struct berth_promise {
    BERTH_ALIGNED_ uint64_t opaque[8];
} berth_promise;

/* An awaitable. Gives the promise's status and `bytes`, or BERTH_TIMED_OUT after `timeout`. */
BERTH_API berth_status berth_promise_await(berth_task *self, berth_promise *promise,
                                           berth_time timeout);

/* No task runs inside this call. Any thread. Gives BERTH_OK, BERTH_NOT_PENDING if it is completed
 * already, or BERTH_INVALID_ARGUMENT, also for BERTH_DONE or a status above 255. */
BERTH_API berth_status berth_promise_complete(berth_promise *promise, berth_status status,
                                              uint64_t bytes);

/* From outside. Any thread may call these, and keeps the frame valid meanwhile. */

/* Cancels what the task and its children await, now and from now on, but for what is shielded. An
 * operation's own result still wins the race. Returns at once.
 * Gives BERTH_OK, BERTH_NOT_PENDING (ended or not started) or BERTH_INVALID_ARGUMENT. */
BERTH_API berth_status berth_task_cancel(berth_task *task);

/* BERTH_CANCELLED or BERTH_TIMED_OUT if a running task has been asked to stop, else BERTH_OK. For
 * long computations and jobs. */
BERTH_API berth_status berth_task_check(const berth_task *task);

/* Waits for a task begun by berth_task_start to end: spins briefly, then blocks, which on a worker
 * counts as blocking. Gives BERTH_OK (see berth_task_status), BERTH_TIMED_OUT,
 * BERTH_INVALID_ARGUMENT (never started, a running child, or detached), or BERTH_WOULD_DEADLOCK if
 * the task needs this thread: the caller is inside it, or in a context where it must resume. */
BERTH_API berth_status berth_task_wait(berth_task *task, berth_time timeout);

/* Whether the task has ended. If so, it stores the task's status, unless `status` is null. */
BERTH_API bool berth_task_ended(const berth_task *task, berth_status *status);

/* The status that the task ended with; BERTH_IN_USE while it runs, BERTH_NOT_PENDING before. For a
 * task that ended with one of those two, it gives BERTH_TASK_FAILED. */
BERTH_API berth_status berth_task_status(const berth_task *task);

/* The name given to BERTH_TASK, the frame, and the port that it was started on. */
BERTH_API const char *berth_task_name(const berth_task *task);
BERTH_API void *berth_task_frame(const berth_task *task);
BERTH_API berth_port *berth_task_port(const berth_task *task);

/* The rest is what the macros expand to. A program does not use it directly. */

/* The body returns to berth at every await, with the status of its call, after storing in `step`
 * where it goes on. It is called with that `point`, or with one of the two constants. */
typedef struct berth_step {
    berth_completion result;
    uint32_t point;
    uint32_t options;
} berth_step;

enum { BERTH_STEP_BODY = 0, BERTH_STEP_FINALLY = INT32_MAX };

typedef berth_status berth_task_body(berth_task *task, void *frame, berth_step *step,
                                     uint32_t point);

BERTH_API berth_task *berth_task_ready_(berth_task *task, void *frame, berth_task_body *body,
                                        const char *name);
BERTH_API berth_ticket *berth_task_ticket_(berth_task *task);
BERTH_API bool berth_branch_open_(berth_task *task, berth_branch *branch);
BERTH_API void berth_branch_close_(berth_task *task, berth_status status);

/* Under MSVC's /ZI, __LINE__ is not a constant. A compiler with no __COUNTER__ takes one await on
 * a line: two make the same case twice, which it refuses. */
#ifdef __COUNTER__
#define BERTH_NEW_POINT_ (__COUNTER__ + 1)
#else
#define BERTH_NEW_POINT_ __LINE__
#endif

/* Resuming jumps past the initialiser of any local that is in scope at an await. C++ forbids that,
 * and these make C compilers say so. */
#if defined(__clang__)
#define BERTH_TRAPS_ON_                                                                            \
    _Pragma("clang diagnostic push") _Pragma("clang diagnostic error \"-Wuninitialized\"")         \
        _Pragma("clang diagnostic warning \"-Wconditional-uninitialized\"")                        \
            _Pragma("clang diagnostic ignored \"-Wunknown-warning-option\"")                       \
                _Pragma("clang diagnostic ignored \"-Wc2y-extensions\"")
#define BERTH_TRAPS_OFF_ _Pragma("clang diagnostic pop")
#elif defined(__GNUC__) && defined(__cplusplus)
#define BERTH_TRAPS_ON_                                                                            \
    _Pragma("GCC diagnostic push") _Pragma("GCC diagnostic warning \"-Wmaybe-uninitialized\"")
#define BERTH_TRAPS_OFF_ _Pragma("GCC diagnostic pop")
#elif defined(__GNUC__)
#define BERTH_TRAPS_ON_                                                                            \
    _Pragma("GCC diagnostic push") _Pragma("GCC diagnostic error \"-Wjump-misses-init\"")          \
        _Pragma("GCC diagnostic warning \"-Wmaybe-uninitialized\"")
#define BERTH_TRAPS_OFF_ _Pragma("GCC diagnostic pop")
#else
#define BERTH_TRAPS_ON_
#define BERTH_TRAPS_OFF_
#endif

/* Too large for an int, so that an await inside the program's own `switch` draws a diagnostic. */
#define BERTH_POINT_(point) (INT64_C(0x100000000) + (point))

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are declarators. */
#define BERTH_TASK_OPEN_(name, type, frame)                                                        \
    berth_task *name(type *frame);                                                                 \
    static berth_task_body berth_body_of_##name;                                                   \
    berth_task *name(type *frame)                                                                  \
    {                                                                                              \
        return frame ? berth_task_ready_(&frame->task, frame, berth_body_of_##name, #name) : NULL; \
    }                                                                                              \
    BERTH_TRAPS_ON_                                                                                \
    static berth_status berth_body_of_##name(berth_task *const berth_self_, void *berth_frame_,    \
                                             berth_step *berth_step_, uint32_t berth_point_)       \
    {                                                                                              \
        type *const frame = (type *)berth_frame_;                                                  \
        (void)frame, (void)berth_self_, (void)berth_step_;                                         \
        switch (BERTH_POINT_(berth_point_)) {                                                      \
        default:                                                                                   \
            return berth_point_ == BERTH_STEP_FINALLY ? BERTH_OK : BERTH_INVALID_ARGUMENT;         \
        case BERTH_POINT_(BERTH_STEP_BODY):
/* NOLINTEND(bugprone-macro-parentheses) */

#define BERTH_TASK_CLOSE_                                                                          \
    }                                                                                              \
    return BERTH_OK;                                                                               \
    }                                                                                              \
    BERTH_TRAPS_OFF_

#define BERTH_AWAIT_AT_(number, how, call)                                                         \
    do {                                                                                           \
        {                                                                                          \
            berth_task *const berth_awaiting_ = berth_self_;                                       \
            (void)berth_awaiting_;                                                                 \
            berth_step_->point = (number);                                                         \
            berth_step_->options = (uint32_t)(how);                                                \
            return (call);                                                                         \
        }                                                                                          \
    case BERTH_POINT_(number):;                                                                    \
    } while (0)

#endif

/* What is inside a task and a context, as the files of this folder share it:
 *
 *     run.c      starts and drives a task, and decides in which context it goes on
 *     wait.c     awaits an operation or a promise
 *     family.c   awaits children, or the first of several operations
 *
 * One thread at a time drives a task, and owns every field not said to be guarded. It gives the
 * task up in one of three ways, and does not touch it afterwards: it parks it on its ticket, leaves
 * it waiting for its branches or children, or hands it to a context.
 *
 * Locks are taken from parent to child, and before any of the port's. No callback runs under one.
 */
#ifndef BRT_TASK_RECORD_H
#define BRT_TASK_RECORD_H

#include "base/arguments.h"
#include "base/list.h"
#include "base/sys.h"
#include "process/await_stack.h"
#include "process/process.h"

/*     UNUSED -> READY -> RUNNING -> UNCOLLECTED -> ENDED -> READY
 *                           `------------------------^  (not a child, or detached) */
typedef enum brt_task_life {
    BRT_TASK_UNUSED,
    BRT_TASK_READY,
    BRT_TASK_RUNNING,
    BRT_TASK_UNCOLLECTED,
    BRT_TASK_ENDED
} brt_task_life;

/* A running task goes through each in turn. After a block it waits for its children. */
typedef enum brt_task_stage {
    BRT_IN_BODY,
    BRT_AFTER_BODY,
    BRT_IN_FINALLY,
    BRT_AFTER_FINALLY
} brt_task_stage;

/* What the call of an await has asked for. The driver acts on it once the body has returned. */
typedef enum brt_awaited {
    BRT_AWAITS_NOTHING, /* the call's status is the result */
    BRT_AWAITS_OPERATION,
    BRT_AWAITS_PROMISE,
    BRT_AWAITS_BRANCHES,
    BRT_AWAITS_CONTEXT,
    BRT_AWAITS_CALL,
    BRT_AWAITS_CHILD,
    BRT_AWAITS_FIRST,
    BRT_AWAITS_ALL,
    BRT_AWAITS_UNWINDING
} brt_awaited;

/* The bits of `signals`: see "Operations" in wait.c. */
enum {
    BRT_TASK_CANCELLED = 1,
    BRT_TASK_PARKED = 2,
    BRT_TASK_CANCELLABLE = 4, /* parked, and not shielded */
    BRT_TASK_OVERTAKEN = 8    /* the completion came first, and waits for `parked` */
};

/* A thread in berth_task_wait. */
typedef struct brt_task_waiter {
    brt_link link;
    brt_event ended;
} brt_task_waiter;

/* An await of the first of several operations: see "Branches" in family.c. */
typedef struct brt_race {
    struct brt_branch *branches;
    struct brt_branch *open; /* the one whose call is being made; the driver's */
    berth_branch *winner;
    berth_handle *held; /* the winner's, with a reference, while the others end */
    uint32_t unfinished;
    bool parked, shielded;
    bool misused; /* the driver's */
} brt_race;

typedef struct brt_task {
    /* What every await uses. */
    berth_ticket ticket;
    berth_step step;
    _Atomic uint32_t signals;
    uint8_t stage, awaited;
    uint8_t stopped; /* why the task had to stop when this await began, or BERTH_OK */
    _Atomic uint8_t life;
    berth_status call_failure; /* what the call gave, if it failed after starting its operation */
    brt_copy *copies;          /* of locals that the operation reads */
    berth_task_body *body;
    void *frame;
    const char *name;
    berth_time deadline;
    const berth_context *awaited_in;   /* the current one at the await; only compared */
    _Atomic(berth_context *) captured; /* where it must resume, with a reference; or null */

    berth_port *port;
    _Atomic uint32_t generation; /* of the process that started it */
    berth_status status;
    int32_t native_error;
    bool caught_stop; /* its body has gone on after an await that its cancel or deadline failed */
    berth_release_callback *release;
    berth_failure_callback *report; /* set if it is detached */
    uint64_t trace_id;
    brt_event parked;

    union {
        struct brt_task *child; /* the one called or joined */
        berth_context *destination;
        struct { /* guarded by the promise's lock, but for `promise` */
            struct brt_promise *promise;
            brt_link promise_link;
            berth_id pend; /* 0 once the promise has let go of the task */
        };
        struct { /* on the way to a context */
            berth_continuation continuation;
            berth_handle *held;
        };
    };

    /* Written under the parent's lock. */
    struct brt_task *parent;
    brt_link sibling;
    bool shielded; /* from its parent's cancel and deadline */

    /* Guarded by `lock`, and empty whenever the task is not running. */
    bool waits_for_children; /* then the lock guards `step` too */
    brt_lock lock;
    brt_list running, uncollected;
    size_t children;    /* not yet ended and, if detached, released */
    size_t collectable; /* of those, the ones not detached */
    brt_list waiters;   /* threads in berth_task_wait */
    brt_race race;
} brt_task;

_Static_assert(sizeof(brt_task) <= sizeof(berth_task), "a task must fit its public type");

static inline brt_task *brt_task_of(const berth_task *task)
{
    return (brt_task *)(void *)task;
}

static inline berth_task *brt_task_public(brt_task *task)
{
    return (berth_task *)(void *)task;
}

/* Whether it runs in the process that this one was forked from. */
static inline bool brt_task_inherited(const brt_task *task)
{
    return brt_generation && atomic_load(&task->life) == BRT_TASK_RUNNING &&
           brt_load_relaxed(&task->generation) != brt_generation;
}

/* BERTH_CANCELLED or BERTH_TIMED_OUT if the task has been asked to stop. */
static inline berth_status brt_task_stop_reason(const brt_task *task)
{
    if (atomic_load(&task->signals) & BRT_TASK_CANCELLED) {
        return BERTH_CANCELLED;
    }
    bool late = task->deadline != BERTH_FOREVER && berth_now() >= task->deadline;
    return late ? BERTH_TIMED_OUT : BERTH_OK;
}

static inline bool brt_await_shielded(const brt_task *task)
{
    return task->stage != BRT_IN_BODY || (task->step.options & BERTH_AWAIT_SHIELDED);
}

/* Notes, and returns, why the await that is beginning must fail. */
static inline berth_status brt_await_stopped(brt_task *task)
{
    task->stopped = (uint8_t)(brt_await_shielded(task) ? BERTH_OK : brt_task_stop_reason(task));
    return (berth_status)task->stopped;
}

/* One run of the driver. They nest when a task starts or spawns another, or pumps. */
typedef struct brt_drive {
    struct brt_drive *outer;
    brt_task *task;               /* null once it has ended */
    const berth_context *context; /* the thread's current one when the run began */
    brt_await_stack stack;
} brt_drive;

typedef struct brt_task_local {
    brt_drive *drive;
    berth_context *pumped;
} brt_task_local;

BRT_THREAD_LOCAL_DECLARE(brt_task_local, brt_tasks_here)

/* Functions that return a task give the one for this thread to drive next, or null. */

/* run.c */

/* Runs tasks, from a new one or one whose await has its result, until none can go on here. */
void brt_task_drive(brt_task *task);

/* The same for a completion of the port's, whose `handle` may be null. */
void brt_task_drive_completed(brt_task *task, berth_handle *handle);

/* `self`, if this thread is in its body; and if it is also in an await that has asked for nothing.
 */
brt_task *brt_task_running(berth_task *self);
brt_task *brt_task_awaiting(berth_task *self);

/* Gives BERTH_OK if the task is ready, else the status that a start is refused with. */
berth_status brt_task_startable(const brt_task *task);

/* Makes a ready task a running one. A child's parent is locked. */
void brt_task_begin(brt_task *task, berth_port *port, uint32_t signals);

/* For an await that has to wait, before the task is given up. */
void brt_task_capture(brt_task *task);

/* For an await that has its result: sends the task to the context that it captured, unless this
 * thread is in it. The continuation then counts as a handler of `handle`, which may be null. */
brt_task *brt_task_return(brt_task *task, berth_handle *handle);

/* Keep a handle, which may be null, past the end of its handler. */
void brt_retain_with_port(berth_handle *handle);
void brt_release_with_port(berth_handle *handle);

/* wait.c */

/* `status` is what the await's call gave. */
brt_task *brt_await_operation(brt_task *task, berth_status status);

/* Marks one locked task as cancelled, and cancels what it awaits. Gives false if it was marked
 * already. */
bool brt_task_interrupt(brt_task *task);

/* Readies an initialised ticket for the call of the await in progress. */
berth_ticket *brt_lend_ticket(brt_task *task, berth_ticket *ticket, berth_completion *result);
void brt_note_call_failure(berth_completion *result, berth_status failure);

/* family.c */

brt_task *brt_await_branches(brt_task *task);
berth_ticket *brt_branch_ticket(brt_task *task);
void brt_cancel_branches(brt_task *task);

brt_task *brt_await_call(brt_task *task);
brt_task *brt_await_children(brt_task *task);
brt_task *brt_child_end(brt_task *child);

/* Visits the task's running descendants, each locked and before its children, without recursion.
 * The task is locked. */
typedef enum brt_walk { BRT_WALK_CHILDREN, BRT_SKIP_CHILDREN, BRT_STOP_WALKING } brt_walk;
bool brt_tree_walk(brt_task *root, brt_walk (*visit)(brt_task *root, brt_task *task));

#endif

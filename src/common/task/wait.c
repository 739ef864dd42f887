/* What a task awaits. */
#include "process/process.h"
#include "task/record.h"

/* ---- Promises ----
 * Promises. A task that awaits one starts a berth_pend, which the promise completes.
 *
 * A completed promise may be freed while a task that gave up on it is still on its way back. So the
 * lock is not in the promise: it is one of a fixed set, chosen by the promise's address. It also
 * keeps a resumed task from freeing the promise under berth_promise_complete. */

typedef struct brt_promise {
    brt_list tasks;
    uint64_t bytes;
    berth_status status;
    bool completed;
} brt_promise;

_Static_assert(sizeof(brt_promise) <= sizeof(berth_promise), "a promise must fit its public type");

static brt_lock *take_lock_of(const brt_promise *promise)
{
    brt_lock *lock = brt_lock_for(promise);
    brt_lock_take(lock);
    return lock;
}

static berth_status enlist(brt_task *task, brt_promise *promise, berth_ticket *ticket)
{
    berth_status status = berth_pend(task->port, berth_with_id(ticket, &task->pend), NULL);
    if (status == BERTH_OK) {
        task->awaited = BRT_AWAITS_PROMISE;
        task->promise = promise;
        brt_list_append(&promise->tasks, &task->promise_link);
    }
    return status;
}

berth_status berth_promise_await(berth_task *self, berth_promise *promise, berth_time timeout)
{
    brt_task *task = brt_task_awaiting(self);
    if (!task || !promise || brt_is_task_local(promise)) {
        return BERTH_INVALID_ARGUMENT;
    }
    berth_ticket *ticket = berth_task_ticket_(self);
    if (task->stopped) {
        return (berth_status)task->stopped;
    }
    brt_promise *awaited = (brt_promise *)(void *)promise;
    berth_status status = BERTH_DONE;
    brt_lock *lock = take_lock_of(awaited);
    if (awaited->completed) {
        task->step.result = (berth_completion){
            .ticket = ticket, .status = awaited->status, .bytes = awaited->bytes};
    } else {
        status = enlist(task, awaited, berth_with_timeout(ticket, timeout));
    }
    brt_lock_drop(lock);
    return status;
}

static void promise_forget(brt_task *task)
{
    brt_lock *lock = take_lock_of(task->promise);
    if (task->pend) {
        brt_list_remove(&task->promise->tasks, &task->promise_link);
    }
    brt_lock_drop(lock);
}

berth_status berth_promise_complete(berth_promise *promise, berth_status status, uint64_t bytes)
{
    if (!promise || (unsigned)status > UINT8_MAX || status == BERTH_DONE) {
        return BERTH_INVALID_ARGUMENT;
    }
    brt_promise *kept = (brt_promise *)(void *)promise;
    brt_lock *lock = take_lock_of(kept);
    bool first = !kept->completed;
    if (first) {
        kept->completed = true;
        kept->status = status;
        kept->bytes = bytes;
    }
    while (kept->tasks.first) {
        brt_task *task = BERTH_CONTAINER_OF(brt_list_shift(&kept->tasks), brt_task, promise_link);
        berth_complete(&task->ticket, task->pend, status, bytes);
        task->pend = 0;
    }
    brt_lock_drop(lock);
    return first ? BERTH_OK : BERTH_NOT_PENDING;
}

/* ---- Operations ----
 * Awaiting an operation on the task's own ticket. That takes no lock: one change of `signals` parks
 * the task, and one takes it up again.
 *
 * The completion may be delivered before the starting call returns. Its handler then waits the few
 * instructions until the starter has parked the task, so that a task always resumes inside the
 * handler of its completion, and the starter may use the frame until then. A cancel that comes
 * before the parking is passed on by the starter, and one that comes after it by the canceller. */

static void cancel_operation(brt_task *task)
{
    berth_cancel(&task->ticket, berth_ticket_id(&task->ticket));
}

static void park(brt_task *task)
{
    brt_task_capture(task);
    bool shielded = brt_await_shielded(task);
    uint32_t parked = BRT_TASK_PARKED | (shielded ? 0 : BRT_TASK_CANCELLABLE);
    uint32_t signals = brt_load_relaxed(&task->signals);
    do {
        if (signals & BRT_TASK_OVERTAKEN) {
            atomic_fetch_and(&task->signals, ~(uint32_t)BRT_TASK_OVERTAKEN);
            brt_event_set(&task->parked);
            return;
        }
        if ((signals & BRT_TASK_CANCELLED) && !shielded) {
            cancel_operation(task);
        }
    } while (!atomic_compare_exchange_weak(&task->signals, &signals, signals | parked));
}

/* The await fails with the call's status, unless that would lose a handle or a buffer. */
void brt_note_call_failure(berth_completion *result, berth_status failure)
{
    if (failure && !result->opened && !result->buffer) {
        result->status = failure;
        result->native_error = 0;
    }
}

/* The call may be a function of the program's, so the ticket says whether to wait, and not its
 * status. */
brt_task *brt_await_operation(brt_task *task, berth_status status)
{
    berth_status failure = status == BERTH_DONE ? BERTH_OK : status;
    if (berth_ticket_started(&task->ticket)) {
        task->stopped = BERTH_OK; /* if it was, this is a close, whose own result holds */
        task->call_failure = failure;
        if (failure) {
            cancel_operation(task);
        }
        park(task);
        return NULL;
    }
    if (!task->step.result.ticket) {
        task->step.result = (berth_completion){0};
    }
    brt_note_call_failure(&task->step.result,
                          task->stopped ? (berth_status)task->stopped : failure);
    return task;
}

static void unpark(brt_task *task)
{
    uint32_t signals = brt_load_relaxed(&task->signals);
    uint32_t next;
    do {
        next =
            signals & BRT_TASK_PARKED ? signals & BRT_TASK_CANCELLED : signals | BRT_TASK_OVERTAKEN;
    } while (!atomic_compare_exchange_weak(&task->signals, &signals, next));
    if (next & BRT_TASK_OVERTAKEN) {
        brt_event_wait(&task->parked, BERTH_FOREVER);
    }
}

/* The id is read before the bits that allow the cancel, so it is never that of a later await, which
 * might be shielded. */
bool brt_task_interrupt(brt_task *task)
{
    if (atomic_fetch_or(&task->signals, BRT_TASK_CANCELLED) & BRT_TASK_CANCELLED) {
        return false;
    }
    if (task->race.parked && !task->race.shielded) {
        brt_cancel_branches(task);
    }
    berth_id id = berth_ticket_id(&task->ticket);
    if (atomic_load(&task->signals) & BRT_TASK_CANCELLABLE) {
        berth_cancel(&task->ticket, id);
    }
    return true;
}

static void resume_task(const berth_completion *completion)
{
    brt_task *task = BERTH_CONTAINER_OF(completion->ticket, brt_task, ticket);
    unpark(task);
    if (task->awaited == BRT_AWAITS_PROMISE) {
        promise_forget(task);
    }
    task->step.result = *completion;
    brt_note_call_failure(&task->step.result, task->call_failure);
    brt_task_drive_completed(task, completion->handle);
}

berth_ticket *brt_lend_ticket(brt_task *task, berth_ticket *ticket, berth_completion *result)
{
    brt_await_stack *stack = &brt_tasks_here()->drive->stack;
    stack->ticket = ticket;
    stack->stopped = (berth_status)task->stopped;
    stack->copies = &task->copies;
    if (task->deadline != BERTH_FOREVER && !brt_await_shielded(task)) {
        berth_with_deadline(ticket, task->deadline);
    }
    return berth_with_inline(ticket, result);
}

berth_ticket *berth_task_ticket_(berth_task *self)
{
    brt_task *task = brt_task_of(self);
    if (task->awaited == BRT_AWAITS_BRANCHES) {
        return brt_branch_ticket(task);
    }
    if (task->awaited != BRT_AWAITS_NOTHING) {
        return task->awaited == BRT_AWAITS_OPERATION ? &task->ticket : NULL;
    }
    task->awaited = BRT_AWAITS_OPERATION;
    brt_await_stopped(task);
    berth_ticket_init_private(&task->ticket, resume_task);
    task->step.result.ticket = NULL; /* until the operation completes inline */
    return brt_lend_ticket(task, &task->ticket, &task->step.result);
}

/* `self`, if it is in an await, or a branch of one, that may start an operation. */
static const brt_task *starting(berth_task *self)
{
    const brt_task *task = brt_task_running(self);
    return task && task->awaited == BRT_AWAITS_BRANCHES ? task : brt_task_awaiting(self);
}

berth_status berth_task_delay(berth_task *self, berth_time delay)
{
    const brt_task *task = starting(self);
    return task ? berth_timer(task->port, berth_task_ticket_(self), NULL, delay)
                : BERTH_INVALID_ARGUMENT;
}

berth_status berth_task_job(berth_task *self, void *key, berth_job_function *function)
{
    const brt_task *task = starting(self);
    return task ? berth_job(task->port, berth_task_ticket_(self), key, function)
                : BERTH_INVALID_ARGUMENT;
}

berth_status berth_task_yield(berth_task *self)
{
    const brt_task *task = starting(self);
    return task ? berth_post(task->port, berth_task_ticket_(self), NULL, 0)
                : BERTH_INVALID_ARGUMENT;
}

/* ---- Waits ----
 * Waiting for a task from ordinary code. A task ends under its lock, and whoever learns of that
 * passes through the lock, so the frame may be freed straight afterwards. */

/* A few microseconds: less than sleeping and being woken costs. */
#define SPINS 4000

/* How often a thread that holds a context looks whether the task has come to need it. */
#define DEADLOCK_POLL (10 * BERTH_MILLISECOND)

static bool is_running(const brt_task *task)
{
    return atomic_load(&task->life) == BRT_TASK_RUNNING;
}

static bool is_inside(const brt_task *task)
{
    for (const brt_drive *drive = brt_tasks_here()->drive; drive; drive = drive->outer) {
        for (const brt_task *at = drive->task; at; at = at->parent) {
            if (at == task) {
                return true;
            }
        }
    }
    return false;
}

static bool keeps_out(const berth_context *held, const berth_context *wanted)
{
    return held && held->exclusive && (!wanted || held == wanted);
}

/* Whether nothing can run in `context`, or in some context if it is null, while this thread waits.
 * Another task's context may be gone by now, so it is only compared. */
static bool holds(const berth_context *context)
{
    const brt_task_local *here = brt_tasks_here();
    bool held = keeps_out(*brt_current_context(), context) || keeps_out(here->pumped, context);
    for (const brt_drive *drive = here->drive; drive && !held; drive = drive->outer) {
        held = keeps_out(drive->context, context);
    }
    return held;
}

static brt_walk find_need_of_this_thread(brt_task *root, brt_task *task)
{
    (void)root;
    const berth_context *captured = brt_load_relaxed(&task->captured);
    return captured && holds(captured) ? BRT_STOP_WALKING : BRT_WALK_CHILDREN;
}

static bool needs_this_thread(brt_task *task)
{
    return find_need_of_this_thread(task, task) == BRT_STOP_WALKING ||
           brt_tree_walk(task, find_need_of_this_thread);
}

/* With the task locked, which it is not while this sleeps. */
static bool sleep_until(brt_task *task, berth_time deadline)
{
    brt_task_waiter self = {0};
    brt_list_append(&task->waiters, &self.link);
    brt_lock_drop(&task->lock);
    berth_blocking_begin();
    bool ended = brt_event_wait(&self.ended, deadline);
    berth_blocking_end();
    brt_lock_take(&task->lock);
    brt_list_remove(&task->waiters, &self.link);
    return ended;
}

static berth_status wait_locked(brt_task *task, berth_time deadline)
{
    bool holds_a_context = holds(NULL);
    while (is_running(task)) {
        if (holds_a_context && needs_this_thread(task)) {
            return BERTH_WOULD_DEADLOCK;
        }
        if (berth_now() >= deadline) {
            return BERTH_TIMED_OUT;
        }
        berth_time poll = holds_a_context ? brt_deadline_after(DEADLOCK_POLL) : BERTH_FOREVER;
        if (sleep_until(task, poll < deadline ? poll : deadline)) {
            break;
        }
    }
    return BERTH_OK;
}

berth_status berth_task_wait(berth_task *task, berth_time timeout)
{
    brt_task *awaited = brt_task_of(task);
    if (!awaited || atomic_load(&awaited->life) < BRT_TASK_RUNNING || awaited->report ||
        (awaited->parent && is_running(awaited))) {
        return BERTH_INVALID_ARGUMENT;
    }
    if (brt_task_inherited(awaited)) {
        return BERTH_FORKED;
    }
    if (is_inside(awaited)) {
        return BERTH_WOULD_DEADLOCK;
    }
    berth_time deadline = brt_deadline_after(timeout);
    for (unsigned spins = timeout ? SPINS : 0; spins && is_running(awaited); spins--) {
    }
    brt_lock_take(&awaited->lock);
    berth_status status = wait_locked(awaited, deadline);
    brt_lock_drop(&awaited->lock);
    return status;
}

/* Gives where the task is in its life, and stores its status if it has ended. */
static brt_task_life read_end(brt_task *task, berth_status *status)
{
    brt_lock_take(&task->lock);
    brt_task_life life = atomic_load(&task->life);
    if (life > BRT_TASK_RUNNING && status) {
        *status = task->status;
    }
    brt_lock_drop(&task->lock);
    return life;
}

bool berth_task_ended(const berth_task *task, berth_status *status)
{
    return task && read_end(brt_task_of(task), status) > BRT_TASK_RUNNING;
}

berth_status berth_task_status(const berth_task *task)
{
    if (!task) {
        return BERTH_INVALID_ARGUMENT;
    }
    berth_status status = BERTH_OK;
    brt_task_life life = read_end(brt_task_of(task), &status);
    if (life <= BRT_TASK_RUNNING) {
        return life == BRT_TASK_RUNNING ? BERTH_IN_USE : BERTH_NOT_PENDING;
    }
    return status == BERTH_IN_USE || status == BERTH_NOT_PENDING ? BERTH_TASK_FAILED : status;
}

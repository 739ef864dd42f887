/* Awaiting an operation on the task's own ticket. That takes no lock: one change of `signals` parks
 * the task, and one takes it up again.
 *
 * The completion may be delivered before the starting call returns. Its handler then waits the few
 * instructions until the starter has parked the task, so that a task always resumes inside the
 * handler of its completion, and the starter may use the frame until then. A cancel that comes
 * before the parking is passed on by the starter, and one that comes after it by the canceller. */
#include "task/record.h"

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

/* A failure of the call is the await's, unless that would lose a handle or a buffer. */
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
        brt_promise_forget(task);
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

/* The driver: calls a task's body from await to await, through its clean-up, to its end. A call,
 * and the return from one, only change which task the loop drives, so the stack never grows. */
#include "base/assert.h"
#include "task/record.h"

#include <string.h>

#define SCRIBBLED_BYTES 2048

/* The origin of a moved local is a little below its function's frame. So that one of the driver's
 * caller is not taken for the task's, the driver keeps its record this much further down. */
#define CALLER_GAP 256

BRT_THREAD_LOCAL_DEFINE(brt_task_local, brt_tasks_here)

brt_task *brt_task_running(berth_task *self)
{
    const brt_drive *drive = brt_tasks_here()->drive;
    return drive && drive->task == brt_task_of(self) ? drive->task : NULL;
}

brt_task *brt_task_awaiting(berth_task *self)
{
    brt_task *task = brt_task_running(self);
    return task && task->step.point && task->awaited == BRT_AWAITS_NOTHING ? task : NULL;
}

/* A task's status is its first failure. */
static void note_status(brt_task *task, berth_status status, int32_t native_error)
{
    if (!task->status) {
        task->status = status;
        task->native_error = native_error;
    }
}

static brt_task *leave_block(brt_task *task)
{
    task->stage++;
    task->step.options = 0;
    task->awaited = BRT_AWAITS_UNWINDING;
    return brt_await_children(task);
}

static brt_task *complete_at_once(brt_task *task, berth_status status)
{
    task->step.result = (berth_completion){.status = status};
    return task;
}

/* `status` is what the await's call gave. */
static brt_task *await(brt_task *task, berth_status status)
{
    if (task->awaited == BRT_AWAITS_OPERATION || task->awaited == BRT_AWAITS_PROMISE) {
        return brt_await_operation(task, status);
    }
    if (task->awaited == BRT_AWAITS_BRANCHES) {
        return brt_await_branches(task);
    }
    berth_status stopped = brt_await_stopped(task);
    if (status || task->awaited == BRT_AWAITS_NOTHING) {
        return complete_at_once(task, status);
    }
    if (task->awaited == BRT_AWAITS_CONTEXT) {
        complete_at_once(task, stopped);
        return stopped ? task : brt_await_context(task);
    }
    return task->awaited == BRT_AWAITS_CALL ? brt_await_call(task) : brt_await_children(task);
}

/* Overwrites the stack that the body is about to use. A local that was filled before an await is
 * then wrong every time, and not only when something else happened to run in between. */
BRT_OWN_FRAME static void scribble_on_locals(void)
{
    static void *(*const volatile fill)(void *, int, size_t) = memset;
    char locals[SCRIBBLED_BYTES];
    fill(locals, 0xA5, sizeof locals);
}

static brt_task *enter(brt_task *task, uint32_t point, brt_drive *drive)
{
    if (task->copies) {
        brt_copies_free(&task->copies);
    }
    if (BRT_ASSERTING) {
        scribble_on_locals();
    }
    task->step.point = 0;
    task->awaited = BRT_AWAITS_NOTHING;
    berth_status status = task->body(brt_task_public(task), task->frame, &task->step, point);
    drive->stack.ticket = NULL;
    if (task->step.point) {
        return await(task, status);
    }
    const berth_completion *last = &task->step.result;
    note_status(task, status, status == last->status ? last->native_error : 0);
    return leave_block(task);
}

/* A stop is caught once, whether it came during the await or just before it. */
static bool catches(brt_task *task)
{
    if (!(task->step.options & BERTH_AWAIT_CATCH)) {
        return false;
    }
    if (task->stage == BRT_IN_FINALLY) {
        return true;
    }
    berth_status status = task->step.result.status;
    if (status == BERTH_SHUT_DOWN || (task->stopped && task->caught_stop)) {
        return false;
    }
    task->caught_stop |=
        task->stopped || (!brt_await_shielded(task) && status == brt_task_stop_reason(task));
    return true;
}

static brt_task *advance(brt_task *task, brt_drive *drive)
{
    berth_completion *result = &task->step.result;
    uint32_t point = task->step.point;
    if (result->status && !catches(task)) {
        note_status(task, result->status, result->native_error);
        if (task->stage == BRT_IN_BODY) {
            return leave_block(task);
        }
    }
    if (task->stage == BRT_AFTER_FINALLY) {
        drive->task = NULL;
        return brt_task_end(task);
    }
    if (task->stage == BRT_AFTER_BODY) {
        task->stage = BRT_IN_FINALLY;
        *result = (berth_completion){.status = task->status, .native_error = task->native_error};
        point = BERTH_STEP_FINALLY;
    }
    return enter(task, point, drive);
}

/* A handler is named after the task that it is in, but not after one that it only starts. */
BRT_OWN_FRAME static void run(brt_task *task, bool completed, berth_handle *handle)
{
    brt_task_local *here = brt_tasks_here();
    berth_context *context = *brt_current_context();
    struct {
        brt_drive drive;
        char gap[CALLER_GAP];
    } frame;
    brt_drive *drive = &frame.drive;
    *drive = (brt_drive){.outer = here->drive, .context = context};
    const brt_await_stack *outer_stack = *brt_await_stack_here();
    *brt_await_stack_here() = &drive->stack;
    here->drive = drive;
    if (completed) {
        task = brt_task_return(task, handle);
    }
    while (task) {
        if (completed && task != drive->task) {
            berth_name_handler(task->name);
        }
        drive->task = task;
        task = advance(task, drive);
    }
    *brt_await_stack_here() = outer_stack;
    here->drive = drive->outer;
    *brt_current_context() = context;
}

void brt_task_drive(brt_task *task)
{
    run(task, false, NULL);
}

void brt_task_drive_completed(brt_task *task, berth_handle *handle)
{
    run(task, true, handle);
}

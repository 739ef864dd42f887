/* Starting tasks, and running each in its context. */
#include "base/assert.h"
#include "process/trace_buffer.h"
#include "task/record.h"

#include <stdlib.h>
#include <string.h>

/* ---- Contexts ---- */

/* Allocates `size` bytes that begin with a context. */
static berth_context *context_new(size_t size, berth_schedule_callback *schedule, bool exclusive)
{
    berth_context *context = calloc(1, size);
    if (context) {
        atomic_init(&context->references, 1);
        context->schedule = schedule;
        context->key = context;
        context->exclusive = exclusive;
    }
    return context;
}

berth_status berth_context_create(const berth_context_options *options, berth_context **context)
{
    if (context) {
        *context = NULL;
    }
    berth_context_options known;
    if (!context || !options || brt_options_read(options, &known, sizeof known) ||
        !known.schedule) {
        return BERTH_INVALID_ARGUMENT;
    }
    *context = context_new(sizeof **context, known.schedule, known.exclusive);
    if (!*context) {
        return BERTH_NO_MEMORY;
    }
    (*context)->key = known.key;
    return BERTH_OK;
}

static bool context_is_pumped(const berth_context *context);

static berth_status pumped_finish(berth_context *context);

berth_status berth_context_destroy(berth_context *context)
{
    if (!context) {
        return BERTH_OK;
    }
    berth_status status = context_is_pumped(context) ? pumped_finish(context) : BERTH_OK;
    if (status == BERTH_OK) {
        brt_context_release(context);
    }
    return status;
}

/* ---- Pumped contexts ----
 * Pumped contexts: a queue that any thread adds to and one thread runs. */

/* How often a destroy looks whether another thread has let go of the context. */
#define FINISH_POLL BERTH_MILLISECOND

typedef struct pumped {
    berth_context context;
    berth_wake_callback *wake;
    void *key;
    brt_event queued;

    brt_lock lock; /* guards the rest */
    berth_continuation *first, *last;
    size_t count;
    bool woken; /* since the last pump began */
} pumped;

/* The reference keeps a destroy from returning while `wake` still runs. */
static void pumped_schedule(void *key, berth_continuation *continuation)
{
    pumped *queue = key;
    brt_context_retain(&queue->context);
    continuation->next = NULL;
    brt_lock_take(&queue->lock);
    *(queue->first ? &queue->last->next : &queue->first) = continuation;
    queue->last = continuation;
    queue->count++;
    bool wakes = !queue->woken;
    queue->woken = true;
    brt_lock_drop(&queue->lock);
    if (wakes) {
        brt_event_set(&queue->queued);
        if (queue->wake) {
            queue->wake(queue->key);
        }
    }
    brt_context_release(&queue->context);
}

static bool context_is_pumped(const berth_context *context)
{
    return context->schedule == pumped_schedule;
}

berth_status berth_context_create_pumped(berth_wake_callback *wake, void *key,
                                         berth_context **context)
{
    if (!context) {
        return BERTH_INVALID_ARGUMENT;
    }
    *context = NULL;
    brt_task_local *here = brt_tasks_here();
    if (*brt_current_context() || here->pumped) {
        return BERTH_IN_USE;
    }
    if (here->drive) {
        return BERTH_IN_HANDLER;
    }
    *context = context_new(sizeof(pumped), pumped_schedule, true);
    if (!*context) {
        return BERTH_NO_MEMORY;
    }
    pumped *queue = (*context)->key;
    queue->wake = wake;
    queue->key = key;
    *brt_current_context() = here->pumped = *context;
    return BERTH_OK;
}

/* Whatever is queued from here on wakes the thread again. */
static size_t begin_pump(pumped *queue)
{
    brt_lock_take(&queue->lock);
    queue->woken = false;
    size_t count = queue->count;
    brt_lock_drop(&queue->lock);
    return count;
}

/* One at a time, because a continuation may pump too. */
static berth_continuation *shift(pumped *queue)
{
    brt_lock_take(&queue->lock);
    berth_continuation *first = queue->first;
    if (first) {
        queue->first = first->next;
        queue->count--;
    }
    brt_lock_drop(&queue->lock);
    return first;
}

static bool wait_until(pumped *queue, berth_time deadline)
{
    berth_blocking_begin();
    bool queued = brt_event_wait(&queue->queued, deadline);
    berth_blocking_end();
    return queued;
}

berth_status berth_context_pump(berth_context *context, berth_time timeout)
{
    if (!context || context != brt_tasks_here()->pumped) {
        return BERTH_INVALID_ARGUMENT;
    }
    pumped *queue = context->key;
    berth_time deadline = brt_deadline_after(timeout);
    size_t count = begin_pump(queue);
    for (; !count; count = begin_pump(queue)) {
        if (!timeout || !wait_until(queue, deadline)) {
            return BERTH_TIMED_OUT;
        }
    }
    while (count--) {
        berth_continuation_run(shift(queue));
    }
    return BERTH_OK;
}

static berth_status pumped_finish(berth_context *context)
{
    brt_task_local *here = brt_tasks_here();
    if (context != here->pumped) {
        return BERTH_INVALID_ARGUMENT;
    }
    if (here->drive) {
        return BERTH_IN_HANDLER;
    }
    while (atomic_load(&context->references) > 1) {
        berth_context_pump(context, FINISH_POLL);
    }
    here->pumped = NULL;
    if (*brt_current_context() == context) {
        *brt_current_context() = NULL;
    }
    return BERTH_OK;
}

/* ---- Changing threads ---- */

/* Only a task of the same port may use a serial context, since no other keeps that port alive. */
static bool serves(const berth_context *context, const brt_task *task)
{
    return !context->port || context->port == task->port;
}

static void bind_to(brt_task *task, berth_context *context)
{
    brt_context_retain(context);
    brt_store_relaxed(&task->captured, context);
}

void brt_task_capture(brt_task *task)
{
    berth_context *context = *brt_current_context();
    task->awaited_in = context;
    if (context && !(task->step.options & BERTH_AWAIT_NO_CAPTURE) && serves(context, task)) {
        bind_to(task, context);
    }
}

void brt_retain_with_port(berth_handle *handle)
{
    if (handle) {
        berth_port_retain(berth_handle_port(handle)); /* not refused inside a handler */
        berth_handle_retain(handle);
    }
}

void brt_release_with_port(berth_handle *handle)
{
    if (handle) {
        berth_port *port = berth_handle_port(handle);
        berth_handle_release(handle);
        berth_port_release(port);
    }
}

static void take_turn(const berth_completion *completion)
{
    brt_task *task = completion->key;
    berth_name_handler(task->name);
    berth_continuation_run(&task->continuation);
}

/* To a serial context a task travels on its own ticket, which is free between two awaits. */
static void hop_schedule(berth_context *context, brt_task *task)
{
    if (context->resume) {
        berth_ticket_init_private(&task->ticket, take_turn);
        context->resume(context, &task->ticket, task);
    } else {
        context->schedule(context->key, &task->continuation);
    }
}

brt_task *brt_task_return(brt_task *task, berth_handle *handle)
{
    berth_context **current = brt_current_context();
    berth_context *context = brt_load_relaxed(&task->captured);
    if (!context) {
        if (*current != task->awaited_in) {
            *current = NULL; /* or a parent would be left in the context that its child moved to */
        }
        return task;
    }
    if (context == *current) {
        brt_store_relaxed(&task->captured, NULL);
        brt_context_release(context);
        return task;
    }
    task->held = handle;
    brt_retain_with_port(handle);
    hop_schedule(context, task);
    return NULL;
}

void berth_continuation_run(berth_continuation *continuation)
{
    if (!continuation) {
        return;
    }
    brt_task *task = BERTH_CONTAINER_OF(continuation, brt_task, continuation);
    berth_handle *handle = task->held;
    berth_context *context = brt_load_relaxed(&task->captured);
    brt_store_relaxed(&task->captured, NULL);

    berth_context *before = berth_context_set_current(context);
    brt_task_drive(task);
    berth_context_set_current(before);

    brt_context_release(context);
    brt_release_with_port(handle);
}

static brt_task *await_context(brt_task *task)
{
    bind_to(task, task->destination);
    return brt_task_return(task, NULL);
}

berth_status berth_task_switch(berth_task *self, berth_context *context)
{
    brt_task *task = brt_task_awaiting(self);
    if (!task || (context && !serves(context, task))) {
        return BERTH_INVALID_ARGUMENT;
    }
    if (!context) {
        task->step.options |= BERTH_AWAIT_NO_CAPTURE;
        return berth_resume(task->port, berth_task_ticket_(self), NULL, 0);
    }
    task->awaited = BRT_AWAITS_CONTEXT;
    task->destination = context;
    return BERTH_OK;
}

/* ---- Running ----
 * The driver: calls a task's body from await to await, through its clean-up, to its end. A call,
 * and the return from one, only change which task the loop drives, so the stack never grows. */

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
        return stopped ? task : await_context(task);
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

/* A body gets one chance to handle a cancel or deadline, whether that came during the await or just
 * before it. */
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

static brt_task *task_end(brt_task *task);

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
        return task_end(task);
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

/* ---- Starting ----
 * A task's beginning and end. One without a parent retains its port, for its children too. */

static bool is_ready(const berth_task *task)
{
    return task && atomic_load(&brt_task_of(task)->life) == BRT_TASK_READY;
}

/* It does not write the fields that a late berth_task_cancel may read, nor any of a task that is in
 * use. */
berth_task *berth_task_ready_(berth_task *task, void *frame, berth_task_body *body,
                              const char *name)
{
    brt_task *record = brt_task_of(task);
    if (brt_task_startable(record) == BERTH_IN_USE) {
        return task;
    }
    record->body = body;
    record->frame = frame;
    record->name = name;
    record->deadline = BERTH_FOREVER;
    record->release = NULL;
    record->report = NULL;
    record->parent = NULL;
    record->trace_id = (uintptr_t)task;
    atomic_store(&record->life, BRT_TASK_READY);
    return task;
}

berth_task *berth_task_with_deadline(berth_task *task, berth_time deadline)
{
    if (is_ready(task) && deadline < brt_task_of(task)->deadline) {
        brt_task_of(task)->deadline = deadline;
    }
    return task;
}

berth_task *berth_task_with_timeout(berth_task *task, berth_time timeout)
{
    return berth_task_with_deadline(task, brt_deadline_after(timeout));
}

berth_task *berth_task_detached(berth_task *task, berth_release_callback *release,
                                berth_failure_callback *report)
{
    if (is_ready(task)) {
        brt_task_of(task)->release = release;
        brt_task_of(task)->report = report;
    }
    return report ? task : NULL;
}

berth_status brt_task_startable(const brt_task *task)
{
    switch (task ? atomic_load(&task->life) : BRT_TASK_UNUSED) {
    case BRT_TASK_READY:
        return BERTH_OK;
    case BRT_TASK_RUNNING:
    case BRT_TASK_UNCOLLECTED:
        return BERTH_IN_USE;
    default:
        return BERTH_INVALID_ARGUMENT;
    }
}

static void trace(const brt_task *task, bool begins)
{
    if (brt_load_relaxed(&brt_tracing)) {
        brt_trace_span("task", task->name, task->trace_id, begins, NULL);
    }
}

void brt_task_begin(brt_task *task, berth_port *port, uint32_t signals)
{
    task->port = port;
    brt_store_relaxed(&task->generation, brt_generation);
    task->step = (berth_step){.point = BERTH_STEP_BODY};
    task->stage = BRT_IN_BODY;
    task->status = BERTH_OK;
    task->caught_stop = false;
    brt_store_relaxed(&task->signals, signals);
    atomic_store(&task->life, BRT_TASK_RUNNING);
    trace(task, true);
}

berth_status berth_task_start(berth_port *port, berth_task *task)
{
    berth_status status = brt_task_startable(brt_task_of(task));
    status = status ? status : berth_port_retain(port);
    if (status == BERTH_OK) {
        brt_task_begin(brt_task_of(task), port, 0);
        brt_task_drive(brt_task_of(task));
    }
    return status;
}

/* A task without a parent does not touch its frame after this: see "Waits" in wait.c. */
static void announce_end(brt_task *task)
{
    brt_lock_take(&task->lock);
    atomic_store(&task->life, BRT_TASK_ENDED);
    BRT_LIST_EACH (link, &task->waiters) {
        brt_event_set(&BERTH_CONTAINER_OF(link, brt_task_waiter, link)->ended);
    }
    brt_lock_drop(&task->lock);
}

static brt_task *task_end(brt_task *task)
{
    trace(task, false);
    if (task->report && task->status) {
        task->report(brt_task_public(task), task->status);
    }
    if (task->parent) {
        return brt_child_end(task);
    }
    berth_port *port = task->port;
    berth_release_callback *release = task->release;
    void *frame = task->frame;
    announce_end(task);
    if (release) {
        release(frame);
    }
    berth_port_release(port);
    return NULL;
}

const char *berth_task_name(const berth_task *task)
{
    return task ? brt_task_of(task)->name : NULL;
}

void *berth_task_frame(const berth_task *task)
{
    return task ? brt_task_of(task)->frame : NULL;
}

berth_port *berth_task_port(const berth_task *task)
{
    return task ? brt_task_of(task)->port : NULL;
}

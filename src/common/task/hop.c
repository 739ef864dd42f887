/* Capturing a context at an await, and the way back to it. */
#include "task/record.h"

/* A serial context runs on its port, which only that port's tasks keep from going away. */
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
static void schedule(berth_context *context, brt_task *task)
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
            *current = NULL; /* or a parent would stay for good where its child had gone */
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
    schedule(context, task);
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

brt_task *brt_await_context(brt_task *task)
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

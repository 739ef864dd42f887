/* A task's beginning and end. One without a parent retains its port, for its children too. */
#include "process/trace_buffer.h"
#include "task/record.h"

static bool is_ready(const berth_task *task)
{
    return task && atomic_load(&brt_task_of(task)->life) == BRT_TASK_READY;
}

/* It leaves alone what a late berth_task_cancel may look at, and all of a task that is in use. */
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

/* The last that a task without a parent does with its frame: see wait.c. */
static void announce_end(brt_task *task)
{
    brt_lock_take(&task->lock);
    atomic_store(&task->life, BRT_TASK_ENDED);
    BRT_LIST_EACH (link, &task->waiters) {
        brt_event_set(&BERTH_CONTAINER_OF(link, brt_task_waiter, link)->ended);
    }
    brt_lock_drop(&task->lock);
}

brt_task *brt_task_end(brt_task *task)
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

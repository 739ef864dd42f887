/* Waiting for a task from ordinary code. A task ends under its lock, and whoever learns of that
 * passes through the lock, so the frame may be freed straight afterwards. */
#include "task/record.h"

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

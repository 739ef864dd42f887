/* Pumped contexts: a queue that any thread adds to and one thread runs. */
#include "task/record.h"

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
static void schedule(void *key, berth_continuation *continuation)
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

bool brt_context_is_pumped(const berth_context *context)
{
    return context->schedule == schedule;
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
    *context = brt_context_new(sizeof(pumped), schedule, true);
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

berth_status brt_pumped_finish(berth_context *context)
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

/* Promises. A task that awaits one starts a berth_pend, which the promise completes.
 *
 * A completed promise may be freed while a task that gave up on it is still on its way back. So the
 * lock is not in the promise: it is one of a fixed set, chosen by the promise's address. It also
 * keeps a resumed task from freeing the promise under berth_promise_complete. */
#include "process/address_locks.h"
#include "task/record.h"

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

void brt_promise_forget(brt_task *task)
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

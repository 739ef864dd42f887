/* Awaiting the first of several operations. Each has a ticket of its own, in a branch. The task
 * goes on when all of them have completed, so that its frame is its own again.
 *
 * The task's lock guards the race from the first branch on. `unfinished` counts the await itself
 * until the task is given up, so no completion can resume the task before then. */
#include "task/record.h"

typedef struct brt_branch {
    berth_ticket ticket;
    brt_task *task;
    struct brt_branch *next;
    berth_status call_failure;
} brt_branch;

_Static_assert(sizeof(brt_branch) <= sizeof((berth_branch *)0)->opaque,
               "a branch must fit its public type");

static brt_branch *record_of(berth_branch *branch)
{
    return (brt_branch *)(void *)branch->opaque;
}

static berth_branch *branch_of(const void *record)
{
    return BERTH_CONTAINER_OF(record, berth_branch, opaque);
}

void brt_cancel_branches(brt_task *task)
{
    for (brt_branch *branch = task->race.branches; branch; branch = branch->next) {
        berth_cancel(&branch->ticket, berth_ticket_id(&branch->ticket));
    }
}

/* A branch that was only stopped gives way to one that has a result for the program. */
static bool wins(const brt_race *race, const berth_branch *branch)
{
    if (!race->winner) {
        return true;
    }
    berth_status leading = race->winner->result.status;
    return !branch->result.status && (leading == BERTH_CANCELLED || leading == BERTH_TIMED_OUT);
}

static void take_result(brt_task *task)
{
    for (brt_branch *branch = task->race.branches; branch; branch = branch->next) {
        brt_note_call_failure(&branch_of(branch)->result, branch->call_failure);
    }
    if (task->race.misused) {
        task->step.result = (berth_completion){.status = BERTH_INVALID_ARGUMENT};
    } else {
        task->race.winner->won = true;
        task->step.result = task->race.winner->result;
    }
}

static void on_back_at_winner(const berth_completion *completion)
{
    brt_task_drive_completed(completion->key, completion->handle);
}

/* The task resumes as a handler of the winner's handle, as after any other await. */
static void go_back_to(brt_task *task, berth_handle *handle)
{
    berth_ticket_init_private(&task->ticket, on_back_at_winner);
    berth_resume(berth_handle_port(handle), berth_with_owner(&task->ticket, handle), task, 0);
    brt_release_with_port(handle);
}

static void on_branch(const berth_completion *completion)
{
    berth_branch *branch = branch_of(completion->ticket);
    brt_task *task = record_of(branch)->task;
    brt_race *race = &task->race;
    berth_handle *beaten = NULL;
    brt_lock_take(&task->lock);
    branch->result = *completion;
    bool last = !--race->unfinished;
    if (wins(race, branch)) {
        if (!race->winner && race->parked) {
            brt_cancel_branches(task);
        }
        race->winner = branch;
        beaten = race->held;
        race->held = last ? NULL : completion->handle;
        brt_retain_with_port(race->held);
    }
    race->parked &= !last;
    brt_lock_drop(&task->lock);
    brt_release_with_port(beaten);
    if (last) {
        take_result(task);
        if (race->held) {
            go_back_to(task, race->held);
        } else {
            brt_task_drive_completed(task, branch->won ? completion->handle : NULL);
        }
    }
}

brt_task *brt_await_branches(brt_task *task)
{
    brt_race *race = &task->race;
    brt_lock_take(&task->lock);
    bool waits = --race->unfinished;
    if (waits) {
        brt_task_capture(task);
        race->parked = true;
        race->shielded = brt_await_shielded(task);
        if (race->winner || race->misused ||
            (!race->shielded && (atomic_load(&task->signals) & BRT_TASK_CANCELLED))) {
            brt_cancel_branches(task);
        }
    }
    brt_lock_drop(&task->lock);
    if (waits) {
        return NULL;
    }
    take_result(task);
    if (!race->held) {
        return task;
    }
    brt_task_capture(task);
    go_back_to(task, race->held);
    return NULL;
}

static bool is_listed(const brt_race *race, const brt_branch *wanted)
{
    const brt_branch *branch = race->branches;
    while (branch && branch != wanted) {
        branch = branch->next;
    }
    return branch;
}

bool berth_branch_open_(berth_task *self, berth_branch *branch)
{
    brt_task *task = brt_task_of(self);
    brt_race *race = &task->race;
    if (task->awaited == BRT_AWAITS_NOTHING) {
        task->awaited = BRT_AWAITS_BRANCHES;
        race->branches = race->open = NULL;
        race->winner = NULL;
        race->held = NULL;
        race->unfinished = 1;
        race->misused = false;
        brt_await_stopped(task);
    }
    if (task->awaited != BRT_AWAITS_BRANCHES) {
        return false;
    }
    if (!branch || race->open || brt_is_task_local(branch) || is_listed(race, record_of(branch))) {
        race->misused = true;
        return false;
    }
    branch->result = (berth_completion){.status = BERTH_CANCELLED};
    branch->won = false;
    brt_branch *record = record_of(branch);
    berth_ticket_init_private(&record->ticket, on_branch);
    record->task = task;
    record->call_failure = BERTH_OK;

    brt_lock_take(&task->lock);
    record->next = race->branches;
    race->branches = record;
    if (task->stopped && !race->winner) {
        branch->result.status = (berth_status)task->stopped;
        race->winner = branch;
    }
    bool starts = !race->winner && !race->misused;
    race->unfinished += starts;
    brt_lock_drop(&task->lock);
    if (starts) {
        race->open = record;
        branch->result = (berth_completion){0};
        brt_lend_ticket(task, &record->ticket, &branch->result);
    }
    return starts;
}

void berth_branch_close_(berth_task *self, berth_status status)
{
    brt_task *task = brt_task_of(self);
    brt_race *race = &task->race;
    brt_branch *record = race->open;
    race->open = NULL;
    record->call_failure = status == BERTH_DONE ? BERTH_OK : status;
    if (berth_ticket_started(&record->ticket)) {
        if (record->call_failure) {
            berth_cancel(&record->ticket, berth_ticket_id(&record->ticket));
        }
        return;
    }
    berth_branch *branch = branch_of(record);
    brt_note_call_failure(&branch->result, record->call_failure);
    berth_handle *beaten = NULL;
    brt_lock_take(&task->lock);
    race->unfinished--;
    if (wins(race, branch)) {
        race->winner = branch;
        beaten = race->held;
        race->held = NULL;
    }
    brt_lock_drop(&task->lock);
    brt_release_with_port(beaten);
}

berth_ticket *brt_branch_ticket(brt_task *task)
{
    return task->race.open ? &task->race.open->ticket : NULL;
}

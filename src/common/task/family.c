/* What a task runs side by side: its children, and the branches of a race. */
#include "task/record.h"

/* ---- The tree ----
 * Walking the tree of tasks, and cancelling a part of it. A walk holds the locks of the whole path
 * from its root, so no task on that path can end under it. */

bool brt_tree_walk(brt_task *root, brt_walk (*visit)(brt_task *root, brt_task *task))
{
    bool stopped = false;
    brt_task *at = root;
    brt_link *next = root->running.first;
    while (next || at != root) {
        if (next) {
            at = BERTH_CONTAINER_OF(next, brt_task, sibling);
            brt_lock_take(&at->lock);
            brt_walk how = visit(root, at);
            stopped = how == BRT_STOP_WALKING;
            next = how == BRT_WALK_CHILDREN ? at->running.first : NULL;
        } else {
            brt_task *parent = at->parent;
            next = stopped ? NULL : brt_list_next(&parent->running, &at->sibling);
            brt_lock_drop(&at->lock);
            at = parent;
        }
    }
    return stopped;
}

/* The descendants of a task that is already cancelled are skipped: they are cancelled too. */
static brt_walk cancel_unshielded(brt_task *root, brt_task *task)
{
    (void)root;
    return !task->shielded && brt_task_interrupt(task) ? BRT_WALK_CHILDREN : BRT_SKIP_CHILDREN;
}

/* A parent's explicit cancel reaches even its shielded children. */
static brt_walk cancel_for_parent(brt_task *root, brt_task *task)
{
    if (task->parent == root) {
        task->shielded = false;
    }
    return cancel_unshielded(root, task);
}

static void cancel_children(brt_task *task)
{
    brt_tree_walk(task, cancel_for_parent);
}

berth_status berth_task_cancel(berth_task *task)
{
    brt_task *root = brt_task_of(task);
    if (!root) {
        return BERTH_INVALID_ARGUMENT;
    }
    if (brt_task_inherited(root)) {
        return BERTH_FORKED;
    }
    brt_lock_take(&root->lock);
    bool running = atomic_load(&root->life) == BRT_TASK_RUNNING;
    if (running && brt_task_interrupt(root)) {
        brt_tree_walk(root, cancel_unshielded);
    }
    brt_lock_drop(&root->lock);
    return running ? BERTH_OK : BERTH_NOT_PENDING;
}

berth_status berth_task_check(const berth_task *task)
{
    const brt_task *checked = brt_task_of(task);
    bool running = checked && atomic_load(&checked->life) == BRT_TASK_RUNNING;
    return running ? brt_task_stop_reason(checked) : BERTH_OK;
}

/* ---- Children ----
 * Children: starting them, awaiting them, and what their end means to their parent.
 *
 * A parent that waits for children has no operation. Whichever child satisfies its await fills in
 * the result under the parent's lock, and that child's thread drives the parent on. */

#define CHILD_OF(link) BERTH_CONTAINER_OF(link, brt_task, sibling)

/* With the parent locked, so that its cancel either finds the child or is inherited. */
static void adopt(brt_task *parent, brt_task *child, bool shielded)
{
    child->parent = parent;
    child->shielded = shielded;
    if (!shielded && parent->deadline < child->deadline) {
        child->deadline = parent->deadline;
    }
    brt_list_append(&parent->running, &child->sibling);
    parent->children++;
    parent->collectable += !child->report;
    uint32_t cancelled = atomic_load(&parent->signals) & BRT_TASK_CANCELLED;
    brt_task_begin(child, parent->port, shielded ? 0 : cancelled);
}

/* A frame that is a local of its parent would be gone at the parent's next await. */
static berth_status check_child(const berth_task *child)
{
    return brt_is_task_local(child) ? BERTH_INVALID_ARGUMENT
                                    : brt_task_startable(brt_task_of(child));
}

berth_status berth_task_spawn(berth_task *self, berth_task *child)
{
    brt_task *parent = brt_task_running(self);
    berth_status status = parent ? check_child(child) : BERTH_INVALID_ARGUMENT;
    if (status) {
        return status;
    }
    brt_lock_take(&parent->lock);
    adopt(parent, brt_task_of(child), parent->stage == BRT_IN_FINALLY);
    brt_lock_drop(&parent->lock);
    brt_task_drive(brt_task_of(child));
    return BERTH_OK;
}

/* Once it is ENDED the child may be freed, so that comes last. */
static berth_completion collect(brt_task *parent, brt_task *child)
{
    berth_completion result = {
        .key = child->frame, .status = child->status, .native_error = child->native_error};
    brt_list_remove(&parent->uncollected, &child->sibling);
    atomic_store(&child->life, BRT_TASK_ENDED);
    return result;
}

static void collect_every_ended(brt_task *parent)
{
    bool unwinding = parent->awaited == BRT_AWAITS_UNWINDING;
    while (parent->uncollected.first) {
        berth_completion result = collect(parent, CHILD_OF(parent->uncollected.first));
        bool failed = result.status && !(unwinding && result.status == BERTH_CANCELLED);
        if (failed && !parent->step.result.status) {
            parent->step.result = result;
            cancel_children(parent);
        }
    }
}

/* With the parent locked: collects what its await asks for, and tells whether that is over. */
static bool satisfy(brt_task *parent)
{
    if (parent->awaited == BRT_AWAITS_ALL || parent->awaited == BRT_AWAITS_UNWINDING) {
        collect_every_ended(parent);
        return !parent->children;
    }
    brt_task *child = parent->child;
    if (parent->awaited == BRT_AWAITS_FIRST) {
        if (!parent->uncollected.first) {
            parent->step.result.status = BERTH_NOT_PENDING;
            return !parent->collectable;
        }
        child = CHILD_OF(parent->uncollected.first);
    }
    if (atomic_load(&child->life) != BRT_TASK_UNCOLLECTED) {
        return false;
    }
    parent->step.result = collect(parent, child);
    return true;
}

static void wait_for_children(brt_task *task)
{
    brt_task_capture(task);
    task->waits_for_children = true;
}

brt_task *brt_await_children(brt_task *task)
{
    task->step.result = (berth_completion){0};
    brt_lock_take(&task->lock);
    if (task->awaited == BRT_AWAITS_UNWINDING) {
        cancel_children(task);
    }
    bool satisfied = satisfy(task);
    if (!satisfied) {
        wait_for_children(task);
    }
    brt_lock_drop(&task->lock);
    return satisfied ? task : NULL;
}

/* A called task shares its caller's row in the trace, where they then nest. */
brt_task *brt_await_call(brt_task *task)
{
    brt_task *child = task->child;
    child->trace_id = task->trace_id;
    brt_lock_take(&task->lock);
    adopt(task, child, brt_await_shielded(task));
    wait_for_children(task);
    brt_lock_drop(&task->lock);
    return child;
}

/* It still counts while it is released, which may use the parent's frame. */
static void release_detached(brt_task *parent, brt_task *child)
{
    berth_release_callback *release = child->release;
    void *frame = child->frame;
    atomic_store(&child->life, BRT_TASK_ENDED);
    if (release) {
        brt_lock_drop(&parent->lock);
        release(frame);
        brt_lock_take(&parent->lock);
    }
}

brt_task *brt_child_end(brt_task *child)
{
    brt_task *parent = child->parent;
    brt_lock_take(&parent->lock);
    brt_list_remove(&parent->running, &child->sibling);
    if (child->report) {
        release_detached(parent, child);
    } else {
        brt_list_append(&parent->uncollected, &child->sibling);
        parent->collectable--;
        atomic_store(&child->life, BRT_TASK_UNCOLLECTED);
    }
    parent->children--;
    bool resumes = parent->waits_for_children && satisfy(parent);
    if (resumes) {
        parent->waits_for_children = false;
    }
    brt_lock_drop(&parent->lock);
    return resumes ? brt_task_return(parent, NULL) : NULL;
}

static berth_status ask(berth_task *self, brt_awaited awaited, berth_task *child)
{
    brt_task *task = brt_task_awaiting(self);
    if (!task) {
        return BERTH_INVALID_ARGUMENT;
    }
    task->awaited = (uint8_t)awaited;
    task->child = brt_task_of(child);
    return BERTH_OK;
}

berth_status berth_task_call(berth_task *self, berth_task *child)
{
    berth_status status = check_child(child);
    if (status) {
        return status;
    }
    return brt_task_of(child)->report ? BERTH_INVALID_ARGUMENT : ask(self, BRT_AWAITS_CALL, child);
}

berth_status berth_task_join(berth_task *self, berth_task *child)
{
    const brt_task *joined = brt_task_of(child);
    if (brt_task_startable(joined) != BERTH_IN_USE || joined->parent != brt_task_of(self) ||
        joined->report) {
        return BERTH_INVALID_ARGUMENT;
    }
    return ask(self, BRT_AWAITS_CHILD, child);
}

berth_status berth_task_first(berth_task *self)
{
    return ask(self, BRT_AWAITS_FIRST, NULL);
}

berth_status berth_task_all(berth_task *self)
{
    return ask(self, BRT_AWAITS_ALL, NULL);
}

/* ---- Branches ----
 * Awaiting the first of several operations. Each has a ticket of its own, in a branch. The task
 * goes on when all of them have completed, so that its frame is its own again.
 *
 * The task's lock guards the race from the first branch on. `unfinished` counts the await itself
 * until the task is given up, so no completion can resume the task before then. */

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

/* A branch with a result wins against one that was only cancelled. */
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

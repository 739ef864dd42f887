#include "core/held.h"

#include "core/core.h"
#include "objects/backend.h"

/* A list is overdue once it has waited for about as long as making its steps one by one would have
 * taken. So slow handlers do not keep each other's replies back. */
#define LIST_TIME (20 * BERTH_MICROSECOND)
#define TIME_PER_STEP (2 * BERTH_MICROSECOND)

/* The last handle of a list points to itself, since null means that it is on none. */
static void link_to(berth_handle *handle, berth_handle *next)
{
    brt_store_relaxed(&handle->next_held, next ? next : handle);
}

static berth_handle *next_of(const berth_handle *handle)
{
    berth_handle *next = brt_load_relaxed(&handle->next_held);
    return next == handle ? NULL : next;
}

bool brt_hold_step(brt_worker *holder, const brt_op *op)
{
    berth_handle *handle = brt_op_handle(op);
    /* A step that the worker's own flush starts would be left behind as it sleeps or leaves. */
    if (holder->flushing) {
        return false;
    }
    holder->held_until += TIME_PER_STEP;
    if (brt_load_relaxed(&handle->next_held)) {
        return true;
    }
    berth_handle *newest = brt_load_relaxed(&holder->newest_held);
    do {
        link_to(handle, newest);
        if (!newest) {
            holder->held_until = berth_now() + LIST_TIME;
        }
    } while (!atomic_compare_exchange_strong(&holder->newest_held, &newest, handle));
    return true;
}

bool brt_hold_submission(brt_worker *holder, brt_submitter *submitter, bool busy)
{
    bool in_handler = brt_worker_busy(holder) && !brt_worker_blocked(holder);
    if (!holder->flushing && !(in_handler && (busy || brt_has_backlog(holder)))) {
        return false;
    }
    holder->held_until =
        (brt_holds_any(holder) ? holder->held_until : berth_now() + LIST_TIME) + TIME_PER_STEP;
    brt_submitter *held = brt_load_relaxed(&holder->held_submitter);
    if (!held) {
        atomic_store(&holder->held_submitter, submitter);
    }
    return !held || held == submitter;
}

/* Adds the list's length to `*length`. */
static berth_handle *reversed(berth_handle *handle, size_t *length)
{
    berth_handle *first = NULL;
    for (berth_handle *next; handle; first = handle, handle = next, ++*length) {
        next = next_of(handle);
        link_to(handle, first);
    }
    return first;
}

/* The first held operation of a locked handle that comes after `after`, which may be null. In an
 * ordered list only the first can be held. */
static brt_op *next_held_op(const berth_handle *handle, const brt_op *after)
{
    const brt_list *list = &handle->queues[BRT_UNORDERED];
    if (!after && brt_held_output(handle)) {
        return brt_held_output(handle);
    }
    brt_link *link =
        after && after->queue == BRT_UNORDERED ? brt_list_next(list, &after->link) : list->first;
    while (link && BRT_OP_OF(link)->phase != BRT_HELD) {
        link = brt_list_next(list, link);
    }
    return link ? BRT_OP_OF(link) : NULL;
}

/* Steps to be made together. Their handles stay locked until the results are in, so nothing ever
 * finds a step half made. Those locks are only tried. The one other home that is locked under them
 * is a connection beneath a layer, whose holders wait for no home. */
typedef struct batch {
    const brt_backend *backend;
    size_t count;
    brt_op *ops[BRT_BATCH_STEPS];
    berth_handle *handles[BRT_BATCH_STEPS];
} batch;

static void make_batch(batch *self)
{
    brt_result results[BRT_BATCH_STEPS];
    if (self->count) {
        self->backend->make_batch(self->ops, results, self->count);
    }
    for (size_t i = 0; i < self->count; i++) {
        brt_op_report_locked(self->ops[i], results[i]);
        if (i + 1 == self->count || self->handles[i + 1] != self->handles[i]) {
            brt_lock_drop(&self->handles[i]->home.lock);
        }
    }
    self->count = 0;
}

/* Takes the handle off its list and gives true, if all that it holds has joined the batch. */
static bool add_to_batch(batch *self, berth_handle *handle)
{
    if (!brt_lock_try(&handle->home.lock)) {
        return false;
    }
    size_t before = self->count;
    brt_op *op = next_held_op(handle, NULL);
    while (op && self->count < BRT_BATCH_STEPS && self->backend->joins_batch(op)) {
        self->ops[self->count] = op;
        self->handles[self->count++] = handle;
        op = next_held_op(handle, op);
    }
    if (!op) {
        brt_store_relaxed(&handle->next_held, NULL);
    }
    if (self->count == before) {
        brt_lock_drop(&handle->home.lock);
    }
    return !op;
}

/* Gives the list of the handles that are left. */
static berth_handle *make_in_batches(const brt_backend *backend, berth_handle *handle)
{
    batch self;
    self.backend = backend;
    self.count = 0;
    berth_handle *left = NULL;
    while (handle) {
        berth_handle *next = next_of(handle);
        bool added = add_to_batch(&self, handle);
        bool full = self.count == BRT_BATCH_STEPS;
        if (full) {
            make_batch(&self);
        }
        if (!added && !full) {
            link_to(handle, left);
            left = handle;
        }
        handle = added || !full ? next : handle;
    }
    make_batch(&self);
    return reversed(left, &(size_t){0});
}

static void make_steps(brt_worker *worker)
{
    if (!atomic_load(&worker->newest_held)) {
        return;
    }
    size_t length = 0;
    berth_handle *handle = reversed(atomic_exchange(&worker->newest_held, NULL), &length);
    if (brt_here()->serving == worker) {
        brt_pulse_allow(worker, length);
    }
    if (worker->port->batches) {
        handle = make_in_batches(worker->port->backend, handle);
    }
    for (berth_handle *next; handle; handle = next) {
        next = next_of(handle);
        brt_lock_take(&handle->home.lock);
        brt_store_relaxed(&handle->next_held, NULL);
        for (brt_op *op; (op = next_held_op(handle, NULL));) {
            brt_op_make_held_step(op);
        }
        brt_lock_drop(&handle->home.lock);
    }
}

/* A read that misses the cache goes on to the submitter, so that comes last. */
void brt_held_flush(brt_worker *worker)
{
    bool own = brt_here()->serving == worker;
    if (own) {
        worker->backlog = false;
        worker->flushing = true;
    }
    make_steps(worker);
    if (own) {
        worker->flushing = false;
    }
    if (atomic_load(&worker->held_submitter)) {
        brt_submitter *submitter = atomic_exchange(&worker->held_submitter, NULL);
        if (submitter) {
            submitter->submit(submitter);
        }
    }
}

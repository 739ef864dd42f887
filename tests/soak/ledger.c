/* Checks what holds for every operation: one completion for each start, the right key and handle,
 * no cancel or timeout without a cause, one handler at a time in a serial context, close last. */
#include "soak.h"

/* Longer than a round may take: a draining close never runs out of time. */
#define DRAIN_TIME (3600 * BERTH_SECOND)

void soak_enrol(soak_actor *actor, soak_op *op, const char *name, void *context)
{
    berth_ticket_init(&op->ticket, soak_deliver);
    op->actor = actor;
    op->name = name;
    op->context = context;
    op->next = actor->ops;
    actor->ops = op;
}

void soak_enrol_handle(soak_actor *actor, soak_handle *handle, const char *name)
{
    soak_enrol(actor, &handle->close, name, handle);
}

void soak_attach(soak_handle *handle, berth_handle *opened)
{
    SOAK_CHECK(opened && berth_handle_set_key(opened, handle) == BERTH_OK);
    handle->handle = opened;
    soak_add(&handle->close.actor->holds, 1);
}

void soak_serialize(soak_handle *handle, soak_handle *with, atomic_bool *serial)
{
    SOAK_CHECK(berth_handle_serialize(handle->handle, with ? with->handle : NULL) == BERTH_OK);
    handle->serial = serial;
}

void soak_release(soak_actor *actor)
{
    if (atomic_fetch_sub(&actor->holds, 1) == 1) {
        soak_actor_ended(actor);
    }
}

static berth_ticket *enter(soak_op *op, soak_handle *handle, soak_step *step, void *key)
{
    SOAK_CHECK(!soak_swap(&op->pending, true));
    op->on = handle;
    op->step = step;
    op->key = key;
    op->deadline = BERTH_FOREVER;
    soak_add(handle ? &handle->unended : &op->actor->holds, 1);
    berth_id id = 0;
    berth_with_id(&op->ticket, &id);
    SOAK_CHECK(id != 0 && id != soak_load(&op->id));
    soak_store(&op->id, id);
    return &op->ticket;
}

static void leave(soak_actor *actor, soak_handle *handle)
{
    if (handle) {
        soak_add(&handle->unended, -1);
    } else {
        soak_release(actor);
    }
}

berth_ticket *soak_on(soak_op *op, soak_handle *handle, soak_step *step)
{
    return enter(op, handle, step, handle);
}

berth_ticket *soak_owned(soak_op *op, soak_handle *owner, soak_step *step)
{
    berth_ticket *ticket = enter(op, owner, step, op);
    return owner ? berth_with_owner(ticket, owner->handle) : ticket;
}

void soak_set_deadline(soak_op *op, berth_time timeout)
{
    op->deadline = berth_now() + timeout;
    berth_with_deadline(&op->ticket, op->deadline);
}

static bool being_stopped(const soak_op *op)
{
    return soak_load(&soak.stopping) || (op->on && soak_load(&op->on->closing));
}

bool soak_interrupted(const soak_op *op, const berth_completion *completion)
{
    return completion->status == BERTH_CANCELLED && being_stopped(op);
}

static void settle(soak_op *op, const berth_completion *completion)
{
    if (!soak_swap(&op->pending, false)) {
        soak_fail("%s completed without being pending", op->name);
    }
    SOAK_CHECK(completion->ticket == &op->ticket && berth_ticket_id(&op->ticket) == 0);
    SOAK_CHECK(completion->key == op->key);
    SOAK_CHECK(completion->handle == (op->on ? op->on->handle : NULL));
    if (completion->status == BERTH_CANCELLED) {
        if (soak_load(&op->cancelled_id) != soak_load(&op->id) && !being_stopped(op)) {
            soak_fail("%s was cancelled, and nobody had asked for that", op->name);
        }
        soak_add(&soak_total.cancelled, 1);
    } else if (completion->status == BERTH_TIMED_OUT) {
        if (berth_now() < op->deadline) {
            soak_fail("%s timed out before its deadline", op->name);
        }
        soak_add(&soak_total.timed_out, 1);
    } else if (completion->status == BERTH_RESET) {
        soak_add(&soak_total.resets, 1);
    }
    soak_completion_counted(soak_add(&soak_total.completions, 1) + 1);
}

bool soak_started(soak_op *op, berth_status status)
{
    if (status == BERTH_OK) {
        return true;
    }
    soak_actor *actor = op->actor;
    soak_handle *handle = op->on;
    if (status == BERTH_DONE) {
        berth_completion completion = op->inline_result;
        settle(op, &completion);
        soak_add(&soak_total.inlined, 1);
        op->step(op, &completion);
    } else if ((status == BERTH_SHUT_DOWN && soak_load(&soak.stopping)) ||
               (status == BERTH_CLOSING && handle && soak_load(&handle->closing))) {
        SOAK_CHECK(soak_swap(&op->pending, false));
    } else {
        soak_fail("%s was refused: %s", op->name, berth_status_name(status));
    }
    leave(actor, handle);
    return status == BERTH_DONE;
}

bool soak_made(berth_status status)
{
    if (status != BERTH_OK && !(status == BERTH_SHUT_DOWN && soak_load(&soak.stopping))) {
        soak_fail("a handle could not be made: %s (%d)", berth_status_name(status),
                  (int)berth_native_error());
    }
    return status == BERTH_OK;
}

void soak_cancel(soak_op *op, berth_id *stale)
{
    berth_id id = soak_load(&op->id);
    if (*stale && *stale != id) {
        SOAK_CHECK(berth_cancel(&op->ticket, *stale) == BERTH_NOT_PENDING);
    }
    if (id) {
        soak_store(&op->cancelled_id, id);
        berth_status status = berth_cancel(&op->ticket, id);
        SOAK_CHECK(status == BERTH_OK || status == BERTH_NOT_PENDING);
        /* Once it has been seen pending, an id that the ticket has left behind is stale. */
        *stale = status == BERTH_OK ? id : 0;
    }
}

static bool begin_closing(soak_handle *handle)
{
    if (soak_swap(&handle->closing, true)) {
        return false;
    }
    soak_store(&handle->close.pending, true);
    return true;
}

void soak_close(soak_handle *handle)
{
    if (begin_closing(handle)) {
        SOAK_CHECK(berth_close(handle->handle, &handle->close.ticket) == BERTH_OK);
    }
}

void soak_close_draining(soak_handle *handle)
{
    if (begin_closing(handle)) {
        berth_ticket *ticket = &handle->close.ticket;
        SOAK_CHECK(berth_close_draining(handle->handle, ticket, DRAIN_TIME) == BERTH_OK);
    }
}

static void deliver_close(soak_handle *handle, const berth_completion *completion)
{
    soak_op *op = &handle->close;
    if (!soak_swap(&op->pending, false)) {
        soak_fail("%s completed without being pending", op->name);
    }
    if (soak_load(&handle->unended) != 0) {
        soak_fail("%s completed before the handle's other handlers had ended", op->name);
    }
    SOAK_CHECK(completion->key == handle && !completion->handle);
    SOAK_CHECK(!handle->serial || !soak_load(handle->serial));
    if (!handle->broken || !(atomic_load(handle->broken) || soak_load(&soak.stopping))) {
        soak_expect(op, completion, BERTH_OK);
    }
    soak_completion_counted(soak_add(&soak_total.completions, 1) + 1);
    soak_release(op->actor);
}

void soak_deliver(const berth_completion *completion)
{
    soak_op *op = BERTH_CONTAINER_OF(completion->ticket, soak_op, ticket);
    if (!op->step) {
        deliver_close(op->context, completion);
        return;
    }
    /* The step may start `op` again, and then another thread has it. */
    soak_actor *actor = op->actor;
    soak_handle *handle = op->on;
    atomic_bool *serial = handle ? handle->serial : NULL;
    if (serial && soak_swap(serial, true)) {
        soak_fail("%s ran beside another handler of its serial context", op->name);
    }
    settle(op, completion);
    op->step(op, completion);
    if (serial) {
        soak_store(serial, false);
    }
    leave(actor, handle);
}

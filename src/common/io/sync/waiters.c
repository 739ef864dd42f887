#include "io/sync/waiters.h"

#include "core/queue.h"
#include "core/start.h"
#include "objects/trace.h"
#include "process/await_stack.h"

enum { WAITS, SERVED, LEAVES };

BRT_KEYED_ARGS(brt_waiter_args, args_of);

#define WAITER_OF(pointer) BERTH_CONTAINER_OF(pointer, brt_op, wait_link)

/* How many operations this thread has completed inline in a row, in which handler. */
typedef struct inline_run {
    uint64_t turn;
    uint32_t length;
} inline_run;

BRT_THREAD_LOCAL(inline_run, own_run)

static bool leave_waiting_for(brt_op *op, uint8_t state)
{
    uint8_t waits = WAITS;
    return atomic_compare_exchange_strong(&args_of(op)->state, &waits, state);
}

/* A forked child passes over the waiters that it has inherited. */
bool brt_waiters_serve(brt_waiters *object, const brt_sync_kind *kind, berth_status status,
                       brt_list *woken, void **item)
{
    BRT_LIST_EACH (link, &object->ops) {
        brt_op *op = WAITER_OF(link);
        if (atomic_load(&args_of(op)->state) != WAITS || brt_port_inherited(brt_op_port(op))) {
            continue;
        }
        if (brt_op_provider(op) != &kind->provider) {
            return false;
        }
        if (leave_waiting_for(op, SERVED)) {
            args_of(op)->outcome = (uint8_t)status;
            brt_list_remove(&object->ops, link);
            brt_list_append(woken, link);
            if (item) {
                *item = args_of(op)->item;
            }
            return true;
        }
    }
    return false;
}

/* Each is still pending, which keeps its port alive until the reference is taken. */
static void conclude_all(brt_list *woken)
{
    while (woken->first) {
        brt_op *op = WAITER_OF(brt_list_shift(woken));
        brt_home *home = brt_load_relaxed(&op->home);
        berth_port *port = home->port;
        const brt_worker *worker = brt_port_ref(port);
        brt_lock_take(&home->lock);
        op->status = args_of(op)->outcome;
        op->done = op->status ? 0 : op->done;
        brt_op_conclude(op);
        brt_lock_drop(&home->lock);
        brt_port_unref(port, worker);
    }
}

void brt_waiters_unlock(brt_waiters *object, brt_list *woken)
{
    brt_lock_drop(&object->lock);
    conclude_all(woken);
}

berth_status brt_sync_try(const brt_sync_kind *kind, brt_waiters *object, void *item)
{
    if (!object) {
        return BERTH_INVALID_ARGUMENT;
    }
    brt_list woken = {0};
    brt_lock_take(&object->lock);
    berth_status status = kind->attempt(object, item, &woken);
    brt_waiters_unlock(object, &woken);
    return status;
}

brt_next brt_sync_step(brt_op *op)
{
    const brt_sync_kind *kind = (const brt_sync_kind *)(const void *)brt_op_provider(op);
    const brt_waiter_args *args = args_of(op);
    brt_lock_take(&args->object->lock);
    berth_status status = kind->attempt(args->object, args->item, args->woken);
    bool waits = status == BERTH_TIMED_OUT;
    if (waits) {
        op->phase = BRT_PARKED;
        brt_list_append(&args->object->ops, &op->wait_link);
    } else if (status) {
        op->status = (uint8_t)status;
        op->done = 0;
    }
    brt_lock_drop(&args->object->lock);
    return waits ? BRT_UNDER_WAY : BRT_OVER;
}

bool brt_sync_withdraw(brt_op *op)
{
    if (!leave_waiting_for(op, LEAVES)) {
        return false;
    }
    brt_waiters *object = args_of(op)->object;
    brt_lock_take(&object->lock);
    brt_list_remove(&object->ops, &op->wait_link);
    brt_lock_drop(&object->lock);
    op->done = 0;
    return true;
}

/* The budget is the thread's and not the object's: a mutex that went through the queue every so
 * often, whoever asked, would be held there while others lined up behind it. */
static bool within_budget(inline_run *run)
{
    const brt_worker *worker = brt_here()->serving;
    uint64_t turn = worker ? brt_load_relaxed(&worker->turn) : 0;
    if (run->turn != turn) {
        *run = (inline_run){turn, 0};
    }
    return run->length < BERTH_INLINE_BUDGET;
}

static bool would_be_admitted(berth_port *port, const brt_op *op)
{
    if (brt_port_check(port) || brt_port_refuses(port)) {
        return false;
    }
    if (!(op->flags & BRT_HAS_OWNER)) {
        return true;
    }
    return op->owner->home.port == port && !brt_handle_lock(op->owner, BRT_ON_ANY) &&
           !brt_handle_unlock_with(op->owner, BERTH_OK);
}

static bool complete_inline(berth_port *port, brt_op *op, void *key,
                            const brt_sync_request *request)
{
    inline_run *run = own_run();
    berth_status status = within_budget(run) && would_be_admitted(port, op)
                              ? brt_sync_try(request->kind, request->object, request->item)
                              : BERTH_TIMED_OUT;
    if (status == BERTH_TIMED_OUT) {
        run->length = 0;
        return false;
    }
    run->length++;
    op->status = (uint8_t)status;
    op->done = status ? 0 : request->bytes;
    *op->inline_result = (berth_completion){
        .ticket = (berth_ticket *)(void *)op,
        .key = key,
        .bytes = op->done,
        .status = status,
        .handle = op->flags & BRT_HAS_OWNER ? op->owner : NULL,
    };
    brt_trace_op(port, op, true);
    brt_trace_op(port, op, false);
    op->provider = 0;
    brt_op_free(op);
    return true;
}

berth_status brt_sync_keep_item(void *args)
{
    brt_op *op = BERTH_CONTAINER_OF(args, brt_op, keyed_args);
    berth_buffer item = {args_of(op)->item, (size_t)op->done};
    berth_status status = brt_keep_copy(&item);
    args_of(op)->item = item.data;
    return status;
}

berth_status brt_sync_start(berth_port *port, berth_ticket *ticket, void *key,
                            const brt_sync_request *request)
{
    berth_status status = brt_op_claim(ticket, &request->kind->provider);
    if (status) {
        return status;
    }
    brt_op *op = brt_op_of(ticket);
    brt_waiter_args *args = args_of(op);
    args->object = request->object;
    args->item = request->item;
    status = request->object ? request->refusal : BERTH_INVALID_ARGUMENT;
    if (!status && brt_op_may_skip_start(op) && complete_inline(port, op, key, request)) {
        return BERTH_DONE;
    }
    brt_list woken = {0};
    args->woken = &woken;
    brt_store_relaxed(&args->state, WAITS);
    op->done = request->bytes;
    status = brt_start_on_port(port, op, key, status);
    conclude_all(&woken);
    return status;
}

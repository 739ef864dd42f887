/* Starting an operation: admitting or refusing it, and completing it inline. */
#include "core/core.h"

#include "core/inner.h"
#include "objects/trace.h"

/* Frees the ticket of an operation that is to have no completion. */
static void abandon(brt_op *op)
{
    const brt_provider *provider = brt_op_provider(op);
    if (provider->clean_up) {
        provider->clean_up(op);
    }
    op->provider = 0;
    brt_op_free(op);
}

berth_status brt_op_refuse(brt_op *op, berth_status refusal)
{
    BRT_ASSERT(refusal && !op->status && !(op->flags & BRT_ON_HANDLE));
    abandon(op);
    return refusal;
}

/* An operation with no `handles` is on a port, and the handle is only its home. */
static inline berth_status check_kind(const berth_handle *handle, const brt_provider *provider)
{
    unsigned kinds = provider->handles;
    if (kinds && !brt_handle_is(handle, kinds) &&
        !((handle->is.file_flags & BRT_FILE_POSITIONED) && (kinds & BRT_ON(PIPE)))) {
        return BERTH_INVALID_ARGUMENT;
    }
    bool too_late =
        (handle->flags & BRT_HANDLE_HALF_CLOSED) && (provider->traits & BRT_NEEDS_OUTPUT);
    return too_late ? BERTH_CLOSING : BERTH_OK;
}

/* A shutdown sets the port's state and then locks each handle, so it misses no operation. */
static inline berth_status admit(const berth_handle *handle, const brt_provider *provider)
{
    if (handle->flags & BRT_HANDLE_CLOSING) {
        return BERTH_CLOSING;
    }
    if (brt_port_refuses(handle->home.port)) {
        return BERTH_SHUT_DOWN;
    }
    return (handle->flags & BRT_HANDLE_COVERED) && provider->handles ? BERTH_IN_USE
                                                                     : check_kind(handle, provider);
}

berth_status brt_handle_admits(const berth_handle *handle, const brt_provider *provider)
{
    return admit(handle, provider);
}

static bool may_complete_inline(berth_handle *handle, const brt_op *op)
{
    if (op->flags & BRT_INNER) {
        return true;
    }
    bool may = brt_op_is(op, BRT_MAY_INLINE) && handle->inline_run < BERTH_INLINE_BUDGET &&
               !brt_follows_undelivered(op);
    handle->inline_run += may;
    return may;
}

/* A send that starts before an earlier one's failure is delivered would leave a hole. */
static bool follows_gap(berth_handle *handle, const brt_op *op)
{
    if (!(handle->flags & BRT_HANDLE_GAP) || !brt_op_is(op, BRT_LEAVES_HOLE)) {
        return false;
    }
    if (!brt_follows_undelivered(op)) {
        handle->flags &= ~BRT_HANDLE_GAP;
    }
    return handle->flags & BRT_HANDLE_GAP;
}

BRT_HOT berth_status begin(berth_handle *handle, brt_op *op, brt_worker *worker)
{
    berth_completion *inline_result = op->flags & BRT_WANTS_INLINE ? op->inline_result : NULL;
    const brt_provider *provider = brt_op_provider(op);
    op->queue = provider->queue;
    op->flags |= BRT_ON_HANDLE;
    brt_store_relaxed(&op->home, &handle->home);
    handle->flags |= BRT_HANDLE_USED;
    if (provider->admitted) {
        provider->admitted(op);
    }
    brt_list *list = &handle->queues[op->queue];
    bool runs = op->queue == BRT_UNORDERED || (!list->first && brt_queue_open(handle, op->queue));
    brt_trace_op(handle->home.port, op, true);

    if (follows_gap(handle, op)) {
        op->status = (uint8_t)brt_hole_status(handle);
    }
    bool over = runs && (op->status || brt_op_run(op));
    if (over && op->status) {
        brt_handle_note_failure(handle, op);
    }
    if (over && inline_result && may_complete_inline(handle, op)) {
        brt_trace_op(handle->home.port, op, false);
        brt_op_describe(op, inline_result);
        abandon(op);
        return BERTH_DONE;
    }
    brt_outstanding_add(handle->home.port, worker);
    brt_handle_take(handle);
    if (over) {
        brt_op_finish(op);
        return BERTH_OK;
    }
    brt_list_append(list, &op->link);
    if ((op->flags & BRT_HAS_DEADLINE) && !op->wheel) {
        brt_op_arm(op);
    }
    brt_op_enter(op, BRT_PENDING);
    return BERTH_OK;
}

berth_status brt_op_begin(berth_handle *handle, brt_op *op, brt_worker *worker)
{
    return begin(handle, op, worker);
}

/* For an operation that is awaited. */
static berth_status keep_memory(brt_op *op, bool may_copy)
{
    const brt_memory *memory = brt_op_provider(op)->memory;
    berth_status status = BERTH_OK;
    for (size_t i = 0; !status && i < BRT_MEMORY_MAX && memory[i].keep; i++) {
        if (may_copy || memory[i].keep == brt_keep_in_place) {
            status = memory[i].keep(op->args + memory[i].offset);
        }
    }
    return status;
}

bool brt_op_needs_local(brt_op *op)
{
    return keep_memory(op, false);
}

/* The parent is locked, so it cannot reuse the ticket yet, even if the operation finishes at once.
 */
static berth_status start_inner(berth_handle *handle, brt_op *op)
{
    berth_port *port = handle->home.port;
    const brt_parent *parent = op->parent;
    bool locks = !brt_parent_holds(parent, &handle->home);
    brt_worker *worker = brt_port_ref(port);
    if (locks) {
        brt_lock_take(&handle->home.lock);
    }
    berth_status status = check_kind(handle, brt_op_provider(op));
    status = status ? brt_op_refuse(op, status) : brt_op_begin(handle, op, worker);
    if (atomic_load(&port->state) == BRT_SHUT && !parent->outlasts_shutdown &&
        !(handle->flags & BRT_HANDLE_SPARED) && brt_op_state_of(op) == BRT_PENDING) {
        brt_op_stop(op, BERTH_CANCELLED);
    }
    if (locks) {
        brt_lock_drop(&handle->home.lock);
    }
    brt_port_unref(port, worker);
    return status;
}

berth_status brt_start_on_handle(berth_handle *handle, brt_op *op, berth_status refusal)
{
    refusal = refusal ? refusal : brt_handle_check(handle);
    if (!refusal && brt_is_awaited(op)) {
        refusal = keep_memory(op, true);
    }
    if (refusal) {
        return brt_op_refuse(op, refusal);
    }
    if (op->flags & BRT_INNER) {
        return start_inner(handle, op);
    }
    berth_port *port = handle->home.port;
    brt_worker *worker = brt_port_ref(port);
    brt_lock_take(&handle->home.lock);
    berth_status status = admit(handle, brt_op_provider(op));
    status = status ? brt_op_refuse(op, status) : begin(handle, op, worker);
    brt_lock_drop(&handle->home.lock);
    brt_port_unref(port, worker);
    return status;
}

berth_status brt_start_on_port(berth_port *port, brt_op *op, void *key, berth_status refusal)
{
    berth_handle *owner = op->flags & BRT_HAS_OWNER ? op->owner : NULL;
    if (!port || (owner && owner->home.port != port)) {
        return brt_op_refuse(op, BERTH_INVALID_ARGUMENT);
    }
    const brt_worker *worker = brt_serving(port);
    op->key = key;
    op->flags |= BRT_OWN_KEY;
    return brt_start_on_handle(owner ? owner : port->groups[worker ? worker->group : 0], op,
                               refusal);
}

berth_status brt_start_plain(berth_handle *handle, berth_ticket *ticket,
                             const brt_provider *provider)
{
    berth_status status = brt_op_claim(ticket, provider);
    return status ? status : brt_start_on_handle(handle, brt_op_of(ticket), BERTH_OK);
}

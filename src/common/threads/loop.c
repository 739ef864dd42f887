/* The worker loop: delivering completions, and ending their handlers. */
#include "threads/threads.h"

#include "core/core.h"
#include "core/inner.h"
#include "core/serial.h"
#include "objects/worker.h"

/* From here on the ticket is the program's. */
BRT_HOT void deliver(brt_op *op, berth_completion *completion, brt_hold *hold)
{
    berth_handle *handle = op->flags & BRT_ON_HANDLE ? brt_op_handle(op) : NULL;
    const brt_provider *provider = brt_op_provider(op);
    BRT_ASSERT(brt_op_state_of(op) == BRT_FINISHED);
    brt_op_describe(op, completion);
    *hold = (brt_hold){handle, op->flags & BRT_SERIAL, provider->traits & BRT_FREES_HANDLE};
    if (handle && (op->flags & BRT_UNDELIVERED)) {
        atomic_fetch_sub(&handle->undelivered[brt_op_direction(op)], 1);
    }
    if (provider->delivered) {
        provider->delivered(op);
    }
    brt_op_free(op);
}

static void leave_context(brt_serial *serial)
{
    if (*brt_current_context() == &serial->context) {
        *brt_current_context() = NULL;
    }
    brt_serial_exit(serial);
}

BRT_HOT void let_go(brt_worker *worker, const brt_hold *hold)
{
    berth_handle *handle = hold->handle;
    if (handle) {
        if (hold->serial) {
            leave_context(handle->serial);
        }
        if (hold->closes) {
            brt_handle_free(handle);
        } else {
            brt_handle_drop(handle);
        }
    }
    brt_count_up(&worker->ended);
}

static inline void let_go_of_batch(brt_worker *worker)
{
    for (size_t i = 0; i < brt_load_relaxed(&worker->held); i++) {
        let_go(worker, &worker->holds[i]);
    }
    brt_store_relaxed(&worker->held, 0);
}

static inline void end_turn(brt_worker *worker)
{
    if (brt_worker_busy(worker)) {
        brt_worker_end(worker);
    }
    let_go_of_batch(worker);
}

void brt_thread_exited(void)
{
    for (brt_worker *worker; (worker = brt_here()->serving);) {
        end_turn(worker);
        if (brt_load_relaxed(&worker->in_callback)) {
            brt_store_relaxed(&worker->in_callback, false);
            let_go(worker, &worker->callback_hold);
        }
        brt_worker_depart(worker);
    }
    brt_workers_forget_thread();
}

/* A callback runs in its handle's serial context, even if it is called from a wait inside another
 * handler. */
BRT_HOT void call_in_context(brt_serial *serial, berth_callback *callback,
                             const berth_completion *completion)
{
    berth_context **current = brt_current_context();
    berth_context *outer = *current;
    if (!serial && !(outer && outer->port)) {
        callback(completion);
        return;
    }
    *current = serial ? &serial->context : NULL;
    callback(completion);
    *current = outer;
}

/* One handler. Gives BERTH_OK, or BERTH_FORKED as brt_worker_run_one does. */
BRT_HOT berth_status run_callback(brt_worker *worker, brt_op *op)
{
    berth_callback *callback = op->callback;
    const brt_provider *provider = brt_op_provider(op);
    brt_serial *serial = op->flags & BRT_SERIAL ? op->serial : NULL;
    berth_completion completion;
    deliver(op, &completion, &worker->callback_hold);
    brt_worker_describe(worker, provider, (void (*)(void))callback, completion.key);
    brt_store_relaxed(&worker->in_callback, true);
    brt_worker_begin(worker);
    if (callback) {
        call_in_context(serial, callback, &completion);
    }
    if (brt_here()->serving != worker) {
        if (brt_port_inherited(worker->port)) {
            return BERTH_FORKED;
        }
        brt_worker_focus(worker); /* the callback waited on another port */
    }
    brt_worker_end(worker);
    let_go_of_batch(worker);
    brt_store_relaxed(&worker->in_callback, false);
    if (serial && !worker->callback_hold.handle) {
        leave_context(serial); /* a task's turn there, which no handle owns */
    }
    let_go(worker, &worker->callback_hold);
    return BERTH_OK;
}

/* The wait may be inside a callback, whose record is then set aside. */
static berth_status run_private(brt_worker *worker, brt_op *op)
{
    if (!brt_load_relaxed(&worker->in_callback)) {
        return run_callback(worker, op);
    }
    brt_hold hold = worker->callback_hold;
    const brt_provider *provider = brt_load_relaxed(&worker->provider);
    void (*function)(void) = brt_load_relaxed(&worker->function);
    void *key = brt_load_relaxed(&worker->key);
    atomic_store(&worker->nested, false);
    berth_status status = run_callback(worker, op);
    if (!status) {
        worker->callback_hold = hold;
        brt_worker_describe(worker, provider, function, key);
        brt_store_relaxed(&worker->in_callback, true);
        atomic_store(&worker->nested, true);
    }
    return status;
}

static void run_inner(brt_worker *worker, brt_op *op)
{
    brt_parent *parent = op->parent;
    brt_parent copy = *parent;
    berth_completion completion;
    brt_hold hold;
    brt_parent_lock(copy);
    deliver(op, &completion, &hold);
    copy.resume(parent, &completion);
    brt_parent_unlock(copy);
    let_go(worker, &hold);
}

/* `returns` says that the caller gives completions to the program, in place of calling callbacks.
 */
static inline bool is_for_caller(const brt_op *op, bool returns)
{
    return !(op->flags & BRT_INNER) && !(returns && op->is_private);
}

/* berth's own completions may never run out, as under a busy relay. So past its deadline a wait
 * runs only as many as could have been ahead of one of the program's. `left` starts as SIZE_MAX. */
static bool has_overrun(berth_port *port, size_t *left, size_t fetched)
{
    if (*left == SIZE_MAX) {
        *left = port->backend->depth(port) + BERTH_BATCH_MAX;
    }
    *left -= fetched < *left ? fetched : *left;
    return !*left;
}

/* Runs whatever is not for the caller, until something is. */
static berth_status fetch_on(brt_worker *worker, brt_op **ops, size_t *count, berth_time deadline,
                             bool returns, size_t fetched)
{
    size_t left = SIZE_MAX;
    for (;; fetched = brt_fetch(worker, ops, *count, deadline)) {
        size_t kept = 0;
        for (size_t i = 0; i < fetched; i++) {
            if (is_for_caller(ops[i], returns)) {
                ops[kept++] = ops[i];
            } else if (ops[i]->flags & BRT_INNER) {
                run_inner(worker, ops[i]);
            } else if (run_private(worker, ops[i])) {
                return BERTH_FORKED;
            }
        }
        if (kept) {
            *count = kept;
            return BERTH_OK;
        }
        if (brt_port_drained(worker)) {
            return brt_load_relaxed(&worker->in_callback) ? BERTH_WOULD_DEADLOCK : BERTH_SHUT_DOWN;
        }
        if (deadline != BERTH_FOREVER && berth_now() >= deadline &&
            (!fetched || has_overrun(worker->port, &left, fetched))) {
            return BERTH_TIMED_OUT;
        }
    }
}

static inline berth_status fetch(brt_worker *worker, brt_op **ops, size_t *count,
                                 berth_time deadline, bool returns)
{
    size_t fetched = brt_fetch(worker, ops, *count, deadline);
    if (fetched == 1 && is_for_caller(ops[0], returns)) {
        *count = 1;
        return BERTH_OK;
    }
    return fetch_on(worker, ops, count, deadline, returns, fetched);
}

berth_status brt_worker_run_one(brt_worker *worker, berth_time deadline)
{
    brt_op *op;
    size_t count = 1;
    berth_status status = fetch(worker, &op, &count, deadline, false);
    return status ? status : run_callback(worker, op);
}

berth_status brt_worker_run(brt_worker *worker)
{
    berth_status status;
    do {
        status = brt_worker_run_one(worker, BERTH_FOREVER);
    } while (!status);
    if (status == BERTH_FORKED) {
        return status;
    }
    brt_worker_depart(worker);
    return BERTH_OK;
}

berth_status brt_port_run_inner(berth_port *port, berth_time deadline)
{
    brt_worker *worker;
    berth_status status = brt_worker_arrive(port, false, &worker);
    if (status) {
        return status;
    }
    brt_ready others = {0};
    for (brt_op *op; berth_now() < deadline;) {
        if (brt_fetch(worker, &op, 1, deadline)) {
            op->flags &BRT_INNER ? run_inner(worker, op) : brt_ready_push(&others, op);
        }
    }
    for (brt_op *op; (op = brt_ready_shift(&others));) {
        brt_enqueue(port, worker, op);
    }
    brt_worker_depart(worker);
    return BERTH_OK;
}

static berth_status begin_run(berth_port *port, brt_worker **worker)
{
    if (brt_port_check(port)) {
        return brt_port_check(port);
    }
    const brt_worker *present = brt_worker_present(port);
    if (present && brt_load_relaxed(&present->in_callback)) {
        return BERTH_IN_HANDLER;
    }
    berth_status status = brt_worker_arrive(port, false, worker);
    if (!status) {
        end_turn(*worker);
    }
    return status;
}

berth_status berth_port_run(berth_port *port)
{
    brt_worker *worker;
    berth_status status = begin_run(port, &worker);
    return status ? status : brt_worker_run(worker);
}

/* Runs `first`, and as many more as are queued now or wait behind those in their serial contexts.
 * Handlers may make work without end, so it does not go on until none is left. */
static berth_status run_ready(brt_worker *worker, brt_op *first)
{
    size_t queued = 1 + worker->port->backend->depth(worker->port);
    size_t behind = 0;
    brt_op *op = first;
    size_t count = 1;
    do {
        if (!queued) {
            behind--;
        } else {
            queued--;
            behind += op->flags & BRT_SERIAL ? brt_serial_backlog(op->serial) : 0;
        }
        if (run_callback(worker, op)) {
            return BERTH_FORKED;
        }
    } while ((queued || behind) && !fetch(worker, &op, &count, 0, false));
    return BERTH_OK;
}

berth_status berth_port_run_for(berth_port *port, berth_time timeout)
{
    berth_time deadline = timeout ? brt_deadline_after(timeout) : 0;
    brt_worker *worker;
    berth_status status = begin_run(port, &worker);
    if (status) {
        return status;
    }
    port->backend->gather(worker);
    brt_op *first;
    status = fetch(worker, &first, &(size_t){1}, deadline, false);
    status = status ? status : run_ready(worker, first);
    if (status != BERTH_FORKED) {
        brt_worker_depart(worker);
    }
    return status;
}

berth_status berth_port_pollable(berth_port *port, berth_native *native)
{
    if (!native) {
        return BERTH_INVALID_ARGUMENT;
    }
    *native = -1;
    berth_status status = brt_port_check(port);
    status = status ? status : port->backend->pollable(port, native);
    if (!status) {
        brt_release_if_drained(port); /* it may have drained before the pollable was made */
    }
    return status;
}

/* The waiting callback's turn is suspended, so that the watcher does not take it for stuck. */
static berth_status fetch_nested(brt_worker *worker, brt_op **ops, size_t *count,
                                 berth_time deadline)
{
    uint32_t hints = worker->hints;
    atomic_store(&worker->nested, true);
    berth_status status = fetch(worker, ops, count, deadline, true);
    if (status == BERTH_FORKED) {
        return status;
    }
    atomic_store(&worker->nested, false);
    brt_worker_begin(worker);
    worker->hints = hints;
    if (hints) {
        brt_worker_step_aside(worker);
    } else {
        worker->port->backend->rejoin(worker);
    }
    return status;
}

berth_status berth_port_wait(berth_port *port, berth_completion *completions, size_t capacity,
                             size_t *count, berth_time timeout)
{
    if (count) {
        *count = 0;
    }
    if (!port || !completions || !capacity || (!count && capacity > 1)) {
        return BERTH_INVALID_ARGUMENT;
    }
    if (brt_port_inherited(port)) {
        return BERTH_FORKED;
    }
    berth_time deadline = timeout ? brt_deadline_after(timeout) : 0;
    brt_worker *worker;
    berth_status status = brt_worker_arrive(port, false, &worker);
    if (status) {
        return status;
    }
    end_turn(worker);

    brt_op *ops[BERTH_BATCH_MAX];
    size_t got = capacity < BERTH_BATCH_MAX ? capacity : BERTH_BATCH_MAX;
    bool nested = brt_load_relaxed(&worker->in_callback);
    status = nested ? fetch_nested(worker, ops, &got, deadline)
                    : fetch(worker, ops, &got, deadline, true);
    if (status) {
        if (!nested && status != BERTH_FORKED) {
            brt_worker_depart(worker);
        }
        return status;
    }
    const brt_provider *first = brt_op_provider(ops[0]);
    for (size_t i = 0; i < got; i++) {
        deliver(ops[i], &completions[i], &worker->holds[i]);
    }
    brt_store_relaxed(&worker->held, got);
    if (capacity == 1 && worker->holds->serial && !*brt_current_context()) {
        *brt_current_context() = &worker->holds->handle->serial->context;
    }
    if (!nested) {
        brt_worker_describe(worker, first, NULL, completions->key);
        brt_worker_begin(worker);
    }
    if (count) {
        *count = got;
    }
    return BERTH_OK;
}

void berth_port_leave(berth_port *port)
{
    brt_worker *worker = brt_worker_present(port);
    if (worker && brt_load_relaxed(&worker->in_callback)) {
        let_go_of_batch(worker);
    } else if (worker) {
        end_turn(worker);
        brt_worker_depart(worker);
    }
}

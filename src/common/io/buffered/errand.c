#include "io/buffered/errand.h"

#include "core/cancel.h"
#include "core/queue.h"
#include "core/start.h"
#include "objects/trace.h"

static void on_child(const berth_completion *completion);

static void note_result(brt_errand *errand, const berth_completion *done)
{
    errand->result =
        (struct brt_step_result){done->buffer, done->bytes, done->status, done->native_error};
}

/* A close that leaves the stream's sends their chance stops them itself afterwards. */
static void stop_child(brt_errand *errand)
{
    brt_op *child = brt_op_of(&errand->child);
    bool left_to_close =
        (errand->stream->flags & BRT_HANDLE_STOP_DUE) && child->queue == BRT_OUTBOUND;
    if (brt_op_state_of(child) == BRT_PENDING && !left_to_close) {
        brt_op_stop(child, BERTH_CANCELLED);
    }
}

/* With the stream locked, and a child's result noted. Gives true if another child is needed. */
static bool goes_on(brt_errand *errand)
{
    brt_op *op = brt_load_relaxed(&errand->op);
    if (errand->kind->absorb(errand, op) || op->status) {
        brt_op_conclude(op);
        return false;
    }
    errand->launching = true;
    return true;
}

/* The operation was admitted, so to it a close or a shutdown that refuses its child is a cancel. */
static berth_completion refused(berth_status status)
{
    bool stopped = status == BERTH_CLOSING || status == BERTH_SHUT_DOWN;
    return (berth_completion){.status = stopped ? BERTH_CANCELLED : status};
}

/* The caller keeps the port alive. */
static void launch(brt_errand *errand)
{
    brt_lock *lock = &errand->stream->home.lock;
    for (bool again = true; again;) {
        berth_completion done;
        berth_ticket *child = brt_internal_ticket(&errand->child, on_child);
        berth_status status = errand->kind->launch(errand, berth_with_inline(child, &done));
        brt_lock_take(lock);
        bool over = status || errand->overtaken;
        errand->launching = errand->overtaken = false;
        if (status) {
            done = status == BERTH_DONE ? done : refused(status);
            note_result(errand, &done);
        } else if (!over && brt_load_relaxed(&errand->op)->status) {
            stop_child(errand);
        }
        again = over && goes_on(errand);
        brt_lock_drop(lock);
    }
}

static void on_child(const berth_completion *completion)
{
    brt_errand *errand = BERTH_CONTAINER_OF(completion->ticket, brt_errand, child);
    brt_lock *lock = &errand->stream->home.lock;
    brt_lock_take(lock);
    note_result(errand, completion);
    errand->overtaken = errand->launching;
    bool again = !errand->launching && goes_on(errand);
    brt_lock_drop(lock);
    if (again) {
        launch(errand);
    }
}

void brt_errand_fail(const brt_errand *errand, brt_op *op)
{
    if (!op->status || errand->result.status != BERTH_CANCELLED) {
        op->status = (uint8_t)errand->result.status;
        op->native_error = errand->result.native_error;
    }
}

brt_next brt_errand_step(brt_op *op)
{
    const brt_errand_args *args = brt_errand_args_of(op);
    if (args->errand->kind->answer(args->errand, op)) {
        return BRT_OVER;
    }
    args->errand->kind->prepare(args->errand);
    op->phase = BRT_PARKED;
    args->errand->launching = *args->launches = true;
    return BRT_UNDER_WAY;
}

bool brt_errand_withdraw(brt_op *op)
{
    brt_errand *errand = brt_errand_args_of(op)->errand;
    if (!errand->launching) {
        stop_child(errand);
    }
    return false;
}

void brt_errand_describe(const brt_op *op, berth_completion *completion)
{
    completion->buffer = brt_errand_args_of(op)->buffer;
}

/* The release pairs with brt_errand_claim and brt_errand_busy. */
static void let_go(brt_errand *errand)
{
    atomic_store_explicit(&errand->op, NULL, memory_order_release);
}

void brt_errand_delivered(brt_op *op)
{
    let_go(brt_errand_args_of(op)->errand);
}

berth_status brt_errand_claim(brt_errand *errand, berth_ticket *ticket, const brt_errand_kind *kind,
                              bool valid)
{
    berth_status status = brt_op_claim(ticket, &kind->provider);
    if (status) {
        return status;
    }
    brt_op *op = brt_op_of(ticket);
    brt_op *none = NULL;
    if (!errand || !errand->stream || !valid) {
        return brt_op_refuse(op, BERTH_INVALID_ARGUMENT);
    }
    if (!atomic_compare_exchange_strong(&errand->op, &none, op)) {
        return brt_op_refuse(op, BERTH_IN_USE);
    }
    errand->kind = kind;
    *brt_errand_args_of(op) = (brt_errand_args){.errand = errand};
    return BERTH_OK;
}

/* This needs no budget: whatever fills or empties the buffer goes through the queue. */
static bool complete_inline(brt_errand *errand, brt_op *op)
{
    berth_handle *stream = errand->stream;
    if (brt_handle_lock(stream, BRT_ON_STREAMS | BRT_ON(LAYER))) {
        return false;
    }
    berth_port *port = stream->home.port;
    void *key = stream->key;
    brt_lock_drop(&stream->home.lock);
    if (brt_port_refuses(port) || !errand->kind->answer(errand, op)) {
        return false;
    }
    *op->inline_result = (berth_completion){
        .ticket = (berth_ticket *)(void *)op,
        .key = key,
        .bytes = op->done,
        .status = (berth_status)op->status,
        .handle = stream,
        .buffer = brt_errand_args_of(op)->buffer,
    };
    brt_trace_op(port, op, true);
    brt_trace_op(port, op, false);
    let_go(errand);
    op->provider = 0;
    brt_op_free(op);
    return true;
}

berth_status brt_errand_start(brt_errand *errand, berth_ticket *ticket)
{
    brt_op *op = brt_op_of(ticket);
    berth_handle *stream = errand->stream;
    if (brt_op_may_skip_start(op) && complete_inline(errand, op)) {
        return BERTH_DONE;
    }
    bool launches = false;
    brt_errand_args_of(op)->launches = &launches;
    berth_status status = brt_start_on_handle(stream, op, BERTH_OK);
    if (status) {
        let_go(errand);
    } else if (launches) {
        berth_port *port = stream->home.port;
        const brt_worker *worker = brt_port_ref(port);
        launch(errand);
        brt_port_unref(port, worker);
    }
    return status;
}

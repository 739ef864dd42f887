#include "io/system.h"

#include "threads/threads.h"

#include <stdlib.h>

#define RETRY_PAUSE (10 * BERTH_MILLISECOND)

brt_next brt_step_start(brt_op *op)
{
    return brt_step_begun(op, brt_system_start(op));
}

static brt_blocking_pool *file_threads(berth_port *port)
{
    return &port->threads->files;
}

bool brt_step_withdraw(brt_op *op)
{
    if (op->phase == BRT_ON_THREAD) {
        return brt_blocking_withdraw(file_threads(brt_op_port(op)), op);
    }
    BRT_ASSERT(op->phase == BRT_SUBMITTED || op->phase == BRT_PARKED);
    return op->phase == BRT_SUBMITTED && brt_system_cancel(op);
}

/* A result is handed back only if no step can follow it, of this operation or of one behind it.
 * Such a step must not wait until a thread serves the port. */
static void perform(brt_work *work, brt_worker *worker)
{
    brt_op *op = brt_op_of_work(work);
    brt_result result = brt_system_perform(op);
    const brt_provider *provider = brt_op_provider(op);
    if (provider->advance == brt_step_advance && provider->queue == BRT_UNORDERED &&
        (!result.status || brt_step_failed(result))) {
        brt_blocking_hand_back(work, worker, result);
    } else {
        brt_op_report(op, result);
    }
}

brt_next brt_step_classify_failure(brt_op *op, brt_result result, bool more)
{
    switch (result.status) {
    case BERTH_CANCELLED:
        if (op->done == BERTH_BYTES_UNKNOWN) {
            return brt_op_end(op, op->status ? op->status : BERTH_CANCELLED, 0);
        }
        return result.bytes && !more ? brt_op_end(op, BERTH_OK, 0)
                                     : brt_op_go_on_unless_stopped(op);
    case BRT_CANCELLED_FOR_GOOD:
        return brt_op_end(op, op->status ? op->status : BERTH_CANCELLED, 0);
    case BRT_AGAIN:
        return brt_op_go_on_unless_stopped(op);
    case BRT_LATER:
        return brt_op_pause(op, RETRY_PAUSE, BERTH_OK);
    case BRT_BLOCKING:
        return op->status ? BRT_OVER
                          : brt_blocking_submit(file_threads(brt_op_port(op)), op, perform);
    default:
        BRT_ASSERT(brt_step_failed(result));
        return brt_op_end(op, result.status, result.native_error);
    }
}

brt_next brt_step_advance(brt_op *op, brt_result result)
{
    brt_step_count(op, result.bytes);
    return brt_step_classify(op, result, false);
}

brt_result brt_step_wrap(brt_op *op, brt_result result, brt_identity is, berth_handle **opened)
{
    if (result.status) {
        return result;
    }
    brt_fail(BERTH_OK, 0);
    berth_status status = brt_handle_wrap(brt_op_port(op), is, result.opened, opened);
    return status ? (brt_result){.status = status, .native_error = berth_native_error()} : result;
}

typedef struct discard {
    brt_work work;
    berth_native native;
    brt_identity is;
} discard;

static void perform_discard(brt_work *work, brt_worker *worker)
{
    discard *self = BERTH_CONTAINER_OF(work, discard, work);
    worker->port->backend->sync_calls->discard(self->native, self->is);
    free(self);
}

bool brt_discard_on_file_thread(berth_port *port, berth_native native, brt_identity is)
{
    discard *self = malloc(sizeof *self);
    if (!self) {
        return false;
    }
    *self = (discard){.work.perform = perform_discard, .native = native, .is = is};
    bool queued = brt_blocking_try(file_threads(port), &self->work);
    if (!queued) {
        free(self);
    }
    return queued;
}

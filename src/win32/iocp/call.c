/* berth_win32_call: an overlapped call that the program makes, in one step. */
#include "iocp/step.h"

#include <berth/win32.h>

typedef struct call_args {
    berth_win32_function *function;
    void *argument;
} call_args;

BRT_ARGS(call_args, args_of);

static brt_result begin(brt_op *op)
{
    const call_args *args = args_of(op);
    HANDLE native = brt_object_of(brt_op_handle(op));
    return brt_step_called(op, args->function(args->argument, native, brt_overlapped_at(op, 0)));
}

static const brt_system_op entry = {
    .begin = begin, .end = brt_plain_end, .cancel = brt_overlapped_cancel};

/* The program's function runs once, so a call that was cancelled is not started again. */
static brt_next advance(brt_op *op, brt_result result)
{
    op->done = result.bytes;
    bool stopped = result.status == BERTH_CANCELLED && op->status;
    return stopped ? BRT_OVER : brt_op_end(op, result.status, result.native_error);
}

static const brt_provider provider = {
    .name = "win32_call",
    .handles = BRT_ON_ANY & ~(BRT_ON(GROUP) | BRT_ON(WATCH)),
    BRT_SYSTEM_STEPS(entry),
    .start = brt_step_start,
    .advance = advance,
};

/* A foreign socket is not on the port, nor is every handle with helper threads, and a local
 * listener's native value keeps changing. */
static bool takes_calls(berth_handle *handle)
{
    return handle && handle->is.kind != BRT_HANDLE_FOREIGN &&
           handle->is.kind != BRT_HANDLE_LOCAL_LISTENER &&
           !(brt_has_helpers(handle) && brt_device_of(handle)->off_the_port);
}

berth_status berth_win32_call(berth_handle *handle, berth_ticket *ticket,
                              berth_win32_function *function, void *argument)
{
    berth_status status = brt_op_claim(ticket, &provider);
    if (status) {
        return status;
    }
    brt_op *op = brt_op_of(ticket);
    *args_of(op) = (call_args){function, argument};
    return brt_start_on_handle(handle, op, brt_unless(function && takes_calls(handle)));
}

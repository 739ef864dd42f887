/* How a step is made on the completion port. */
#include "iocp/iocp.h"

#include "objects/backend.h"
#include "sys/errors.h"

#include <berth/win32.h>

/* ---- Steps ----
 * What all steps share: dispatch through an entry, whether a call queues a packet, and what
 * the packet says. */

static const brt_system_op *entry_of(const brt_op *op)
{
    return brt_op_provider(op)->system;
}

brt_result brt_system_start(brt_op *op)
{
    BRT_ASSERT(brt_op_home_is_locked(op) && op->phase == BRT_WAITING);
    brt_result result = entry_of(op)->begin(op);
    BRT_ASSERT(result.status != BRT_SUBMITTED_STEP || entry_of(op)->cancel);
    BRT_ASSERT(result.status != BRT_BLOCKING || entry_of(op)->perform);
    return result;
}

bool brt_system_cancel(brt_op *op)
{
    BRT_ASSERT(brt_op_home_is_locked(op) && op->phase == BRT_SUBMITTED);
    return entry_of(op)->cancel(op);
}

brt_result brt_system_perform(brt_op *op)
{
    brt_result result = entry_of(op)->perform(op);
    BRT_ASSERT(result.status != BRT_BLOCKING && result.status != BRT_SUBMITTED_STEP);
    return result;
}

brt_result brt_step_result(brt_op *op, DWORD code, uint64_t bytes)
{
    bool pending = code == ERROR_IO_PENDING;
    BRT_ASSERT(!pending);
    BRT_ASSERT(!entry_of(op)->ends_locked || brt_op_home_is_locked(op));
    return entry_of(op)->end(op, code, bytes);
}

brt_result brt_on_file_thread(brt_op *op)
{
    (void)op;
    return brt_outcome(BRT_BLOCKING, 0);
}

brt_result brt_plain_end(brt_op *op, DWORD code, uint64_t bytes)
{
    (void)op;
    return brt_result_of(code, bytes);
}

static OVERLAPPED *overlapped_of(brt_op *op)
{
    return (OVERLAPPED *)(void *)op->backend;
}

OVERLAPPED *brt_overlapped_at(brt_op *op, uint64_t offset)
{
    OVERLAPPED *overlapped = overlapped_of(op);
    *overlapped = (OVERLAPPED){.Offset = (DWORD)offset, .OffsetHigh = (DWORD)(offset >> 32)};
    return overlapped;
}

/* The call's packet follows whether or not this is in time. */
bool brt_overlapped_cancel(brt_op *op)
{
    CancelIoEx(brt_object_of(brt_op_handle(op)), overlapped_of(op));
    return false;
}

/* Win32 calls a warning, such as a datagram cut short, a failure. The kernel does not: it queues a
 * packet as for a success. It need not write the status before that packet is fetched. */
static bool ended_with_warning(brt_op *op, DWORD code)
{
    ULONG status = (ULONG)overlapped_of(op)->Internal;
    if (status != STATUS_PENDING) {
        return status >> 30 == 2;
    }
    return code == ERROR_MORE_DATA || (code == WSAEMSGSIZE && op->queue == BRT_INBOUND);
}

brt_result brt_step_called(brt_op *op, bool succeeded)
{
    DWORD code = brt_code_unless(succeeded);
    if (code == ERROR_IO_PENDING) {
        return brt_outcome(BRT_SUBMITTED_STEP, 0);
    }
    const OVERLAPPED *overlapped = overlapped_of(op);
    if (!succeeded && !ended_with_warning(op, code)) {
        return brt_step_result(op, code ? code : ERROR_GEN_FAILURE, 0);
    }
    return brt_device_of(brt_op_handle(op))->skips
               ? brt_step_result(op, code, overlapped->InternalHigh)
               : brt_outcome(BRT_SUBMITTED_STEP, 0);
}

/* A packet holds an NTSTATUS. Only Winsock can tell which of its own errors that stands for. */
static DWORD code_of_packet(brt_op *op)
{
    OVERLAPPED *overlapped = overlapped_of(op);
    NTSTATUS status = (NTSTATUS)overlapped->Internal;
    berth_handle *handle = brt_op_handle(op);
    /* A call that was dropped without an outcome must not pass for a success with no bytes. */
    if (status == (NTSTATUS)STATUS_PENDING) {
        return brt_device_of(handle)->socket ? ERROR_OPERATION_ABORTED : ERROR_IO_DEVICE;
    }
    if (NT_SUCCESS(status)) {
        return 0;
    }
    DWORD bytes;
    DWORD flags;
    if (brt_device_of(handle)->socket &&
        !WSAGetOverlappedResult(brt_socket_of(handle), overlapped, &bytes, FALSE, &flags)) {
        return GetLastError();
    }
    return RtlNtStatusToDosError(status);
}

brt_result brt_step_ended(brt_op *op, DWORD bytes)
{
    BRT_ASSERT(brt_op_state_of(op) == BRT_STARTING || brt_op_state_of(op) == BRT_PENDING);
    DWORD code = code_of_packet(op);
    uint64_t count = code && entry_of(op)->loses_count_on_error ? BERTH_BYTES_UNKNOWN : bytes;
    if (!entry_of(op)->ends_locked) {
        return brt_step_result(op, code, count);
    }
    brt_lock *lock = &brt_op_handle(op)->home.lock;
    brt_lock_take(lock);
    brt_result result = brt_step_result(op, code, count);
    brt_lock_drop(lock);
    return result;
}

/* ---- The program's own calls ----
 * berth_win32_call: an overlapped call that the program makes, in one step. */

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

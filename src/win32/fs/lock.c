/* Locks on ranges. One that may wait is an overlapped call. The other calls are always synchronous,
 * and may ask a file server, so they are made on a file thread. */
#include "io/file/lock.h"
#include "fs/file.h"
#include "iocp/step.h"

/* An error status of the range that is left to programs. */
#define NOT_ISSUED ((ULONG_PTR)0xE0000001)

static bool call_lock(brt_op *op, OVERLAPPED *overlapped)
{
    const brt_range_args *args = brt_range_args_of(op);
    DWORD flags = (args->flags & BERTH_LOCK_SHARED ? 0 : LOCKFILE_EXCLUSIVE_LOCK) |
                  (args->flags & BERTH_LOCK_NO_WAIT ? LOCKFILE_FAIL_IMMEDIATELY : 0);
    return LockFileEx(brt_object_of(brt_op_handle(op)), flags, 0, (DWORD)args->size,
                      (DWORD)(args->size >> 32), overlapped);
}

/* The system writes `Internal` when it issues a request. If it has not, no packet follows, whatever
 * the call has said. */
static brt_result lock_begin(brt_op *op)
{
    const brt_range_args *args = brt_range_args_of(op);
    if (args->flags & BERTH_LOCK_NO_WAIT) {
        return brt_on_file_thread(op);
    }
    OVERLAPPED *overlapped = brt_overlapped_at(op, args->offset);
    overlapped->Internal = NOT_ISSUED;
    bool locked = call_lock(op, overlapped);
    if (overlapped->Internal != NOT_ISSUED) {
        return brt_step_called(op, locked);
    }
    DWORD code = brt_code_unless(locked);
    return brt_result_of(code == ERROR_IO_PENDING ? ERROR_LOCK_VIOLATION : code, 0);
}

static brt_result lock_end(brt_op *op, DWORD code, uint64_t bytes)
{
    (void)op, (void)bytes;
    return brt_result_of(code, 0);
}

static OVERLAPPED at_offset(uint64_t offset)
{
    return (OVERLAPPED){.Offset = (DWORD)offset, .OffsetHigh = (DWORD)(offset >> 32)};
}

/* The lowest bit of the event keeps the packet off the port. */
static brt_result lock_now(brt_op *op)
{
    HANDLE event = CreateEventW(NULL, TRUE, FALSE, NULL);
    if (!event) {
        return brt_result_of(GetLastError(), 0);
    }
    OVERLAPPED overlapped = at_offset(brt_range_args_of(op)->offset);
    overlapped.hEvent = (HANDLE)((uintptr_t)event | 1);
    DWORD code = brt_code_unless(call_lock(op, &overlapped));
    if (code == ERROR_IO_PENDING) {
        DWORD bytes;
        code = brt_code_unless(
            GetOverlappedResult(brt_object_of(brt_op_handle(op)), &overlapped, &bytes, TRUE));
    }
    CloseHandle(event);
    return brt_result_of(code, 0);
}

static DWORD call_unlock(const berth_handle *file, uint64_t offset, uint64_t size)
{
    OVERLAPPED overlapped = at_offset(offset);
    return brt_code_unless(
        UnlockFileEx(brt_object_of(file), 0, (DWORD)size, (DWORD)(size >> 32), &overlapped));
}

static void unlock_range(const berth_handle *file, uint64_t offset, uint64_t size)
{
    call_unlock(file, offset, size);
}

void brt_file_unlock_all(berth_handle *file)
{
    brt_locks_forget(file, unlock_range);
}

static brt_result unlock(brt_op *op)
{
    const brt_range_args *args = brt_range_args_of(op);
    DWORD code = call_unlock(brt_op_handle(op), args->offset, args->size);
    return code == ERROR_NOT_LOCKED ? brt_failure(BERTH_INVALID_ARGUMENT, code)
                                    : brt_result_of(code, 0);
}

const brt_system_op brt_system_lock = {
    .begin = lock_begin,
    .end = lock_end,
    .cancel = brt_overlapped_cancel,
    .perform = lock_now,
};
const brt_system_op brt_system_unlock = {.begin = brt_on_file_thread, .perform = unlock};

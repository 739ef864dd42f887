/* The steps on an open file's bytes. */
#include "io/file.h"
#include "fs/fs.h"
#include "iocp/iocp.h"
#include "sys/platform.h"

#include <string.h>

/* ---- Transfers ----
 * Transfers and flushes. Microsoft lists the overlapped calls that do their work before they
 * return: those that go through the cache, those on a compressed or encrypted file, and a write
 * beyond the file's valid data. A file thread makes these, and waits for an event instead of a
 * packet. Every other transfer is begun by the thread that starts it.
 *
 * A file's `valid_length` is at most the system's. A write on a file thread may extend the file, so
 * it shares `resizing`, which whoever sets the size takes alone. */

#define AT_THE_END UINT64_MAX

/* Missing from the MinGW headers: FSCTL_QUERY_FILE_REGIONS, and FLUSH_FLAGS_FILE_DATA_SYNC_ONLY. */
#define QUERY_REGIONS 0x00090284
#define DATA_SYNC_ONLY 4

/* How much of a transfer one call may take. A disk refuses one that goes beyond its end. */
static DWORD size_of_call(berth_handle *file, size_t size, uint64_t offset)
{
    const brt_device *device = brt_device_of(file);
    uint64_t end = device->is_disk ? brt_load_relaxed(&device->valid_length) : UINT64_MAX;
    bool limited = device->is_disk && (offset >= end || size > end - offset);
    return brt_at_most(!limited ? size : offset < end ? end - offset : 0, BRT_STEP_MAX);
}

static brt_result begin(brt_op *op, bool reads)
{
    berth_handle *file = brt_op_handle(op);
    const brt_device *device = brt_device_of(file);
    const brt_transfer_args *args = brt_transfer_args_of(op);
    berth_buffer buffer = brt_cursor_remainder(&args->buffers).first;
    DWORD size = size_of_call(file, buffer.size, args->offset);
    if (!device->overlaps || !size ||
        (!reads && args->offset + size > brt_load_relaxed(&device->valid_length))) {
        return brt_outcome(BRT_BLOCKING, 0);
    }
    HANDLE object = brt_object_of(file);
    OVERLAPPED *overlapped = brt_overlapped_at(op, args->offset);
    return brt_step_called(op, reads ? ReadFile(object, buffer.data, size, NULL, overlapped)
                                     : WriteFile(object, buffer.data, size, NULL, overlapped));
}

static brt_result begin_read(brt_op *op)
{
    return begin(op, true);
}

static brt_result begin_write(brt_op *op)
{
    return begin(op, false);
}

static HANDLE borrow_event(brt_iocp *iocp)
{
    brt_lock_take(&iocp->lock);
    HANDLE event = iocp->event_count ? iocp->events[--iocp->event_count] : NULL;
    brt_lock_drop(&iocp->lock);
    return event ? event : CreateEventW(NULL, TRUE, FALSE, NULL);
}

static void return_event(brt_iocp *iocp, HANDLE event)
{
    brt_lock_take(&iocp->lock);
    bool kept = iocp->event_count < BRT_SPARE_EVENTS;
    if (kept) {
        iocp->events[iocp->event_count++] = event;
    }
    brt_lock_drop(&iocp->lock);
    if (!kept) {
        CloseHandle(event);
    }
}

/* The lowest bit of the event keeps the packet off the port. */
static DWORD prepare_call(berth_port *port, uint64_t offset, OVERLAPPED *overlapped)
{
    HANDLE event = borrow_event(brt_iocp_of(port));
    *overlapped = (OVERLAPPED){.Offset = (DWORD)offset,
                               .OffsetHigh = (DWORD)(offset >> 32),
                               .hEvent = (HANDLE)((uintptr_t)event | 1)};
    return brt_code_unless(event);
}

static DWORD finish_call(berth_port *port, HANDLE object, bool succeeded, OVERLAPPED *overlapped,
                         DWORD *bytes)
{
    DWORD code = brt_code_unless(succeeded);
    HANDLE event = (HANDLE)((uintptr_t)overlapped->hEvent & ~(uintptr_t)1);
    if (code == ERROR_IO_PENDING) {
        /* Always wait for the event, or the system could set it after another call has borrowed it.
         */
        WaitForSingleObject(event, INFINITE);
    }
    if (!code || code == ERROR_IO_PENDING) {
        code = brt_code_unless(GetOverlappedResult(object, overlapped, bytes, FALSE));
    }
    return_event(brt_iocp_of(port), event);
    return code;
}

DWORD brt_file_control(berth_port *port, HANDLE file, DWORD control, berth_buffer request,
                       berth_buffer reply)
{
    OVERLAPPED overlapped;
    DWORD bytes;
    DWORD code = prepare_call(port, 0, &overlapped);
    if (code) {
        return code;
    }
    bool succeeded = DeviceIoControl(file, control, request.data, (DWORD)request.size, reply.data,
                                     (DWORD)reply.size, &bytes, &overlapped);
    return finish_call(port, file, succeeded, &overlapped, &bytes);
}

DWORD brt_write_now(berth_port *port, HANDLE pipe, berth_buffer buffer, DWORD *bytes)
{
    OVERLAPPED overlapped;
    DWORD code = prepare_call(port, 0, &overlapped);
    if (code) {
        return code;
    }
    bool succeeded = WriteFile(pipe, buffer.data, (DWORD)buffer.size, NULL, &overlapped);
    return finish_call(port, pipe, succeeded, &overlapped, bytes);
}

static DWORD transfer_now(berth_handle *file, bool reads, berth_buffer buffer, uint64_t offset,
                          DWORD *bytes)
{
    *bytes = 0;
    DWORD size = size_of_call(file, buffer.size, offset);
    OVERLAPPED overlapped;
    DWORD code = size    ? prepare_call(file->home.port, offset, &overlapped)
                 : reads ? ERROR_HANDLE_EOF
                         : ERROR_DISK_FULL;
    if (code) {
        return code;
    }
    HANDLE object = brt_object_of(file);
    bool succeeded = reads ? ReadFile(object, buffer.data, size, NULL, &overlapped)
                           : WriteFile(object, buffer.data, size, NULL, &overlapped);
    return finish_call(file->home.port, object, succeeded, &overlapped, bytes);
}

DWORD brt_file_read_piece(berth_handle *file, berth_buffer buffer, uint64_t offset, DWORD *bytes)
{
    DWORD code = transfer_now(file, true, buffer, offset, bytes);
    return code || *bytes ? code : ERROR_HANDLE_EOF;
}

/* The system fills what lies before a write, so all up to its end is then valid. */
static DWORD write_piece(berth_handle *file, berth_buffer buffer, uint64_t offset, DWORD *bytes)
{
    brt_device *device = brt_device_of(file);
    *bytes = 0;
    if (device->appends_only && offset != AT_THE_END) {
        return ERROR_ACCESS_DENIED;
    }
    AcquireSRWLockShared(&device->resizing);
    DWORD code = transfer_now(file, false, buffer, offset, bytes);
    uint64_t known = brt_load_relaxed(&device->valid_length);
    while (device->overlaps && *bytes && known < offset + *bytes &&
           !atomic_compare_exchange_weak(&device->valid_length, &known, offset + *bytes)) {
    }
    ReleaseSRWLockShared(&device->resizing);
    return code;
}

brt_result brt_file_read_now(berth_handle *file, berth_buffer into, uint64_t offset)
{
    DWORD bytes;
    DWORD code = brt_file_read_piece(file, into, offset, &bytes);
    return brt_result_of(code, bytes);
}

brt_result brt_file_write_now(berth_handle *file, berth_buffer from, uint64_t offset)
{
    DWORD bytes;
    DWORD code = write_piece(file, from, offset, &bytes);
    return brt_result_of(code, bytes);
}

DWORD brt_attributes_of(HANDLE file)
{
    FILE_BASIC_INFO basic;
    return GetFileInformationByHandleEx(file, FileBasicInfo, &basic, sizeof basic)
               ? basic.FileAttributes
               : 0;
}

DWORD brt_sector_size_of(HANDLE file)
{
    FILE_STORAGE_INFO storage;
    return GetFileInformationByHandleEx(file, FileStorageInfo, &storage, sizeof storage)
               ? storage.LogicalBytesPerSector
               : 0;
}

/* A file has one region of valid data at its start, and perhaps one without. Where the file system
 * does not say, the handle learns from its own writes. */
static uint64_t valid_length_of(berth_handle *file)
{
    struct {
        DWORD flags, total, count, reserved;
        struct {
            uint64_t offset, length;
            DWORD usage, reserved;
        } regions[2];
    } reply = {0};
    DWORD code = brt_file_control(file->home.port, brt_object_of(file), QUERY_REGIONS,
                                  (berth_buffer){0}, (berth_buffer){&reply, sizeof reply});
    bool known = !code && reply.count && !reply.regions[0].offset && reply.regions[0].usage;
    return known ? reply.regions[0].length : 0;
}

void brt_file_prepare(berth_handle *file)
{
    brt_device *device = brt_device_of(file);
    DWORD transformed = FILE_ATTRIBUTE_COMPRESSED | FILE_ATTRIBUTE_ENCRYPTED;
    device->overlaps = (file->is.file_flags & BERTH_FILE_UNBUFFERED) && !device->appends_only &&
                       !(brt_attributes_of(brt_object_of(file)) & transformed);
    if (device->overlaps && (file->is.file_flags & BERTH_FILE_WRITE)) {
        brt_store_relaxed(&device->valid_length, valid_length_of(file));
    }
}

/* ReadFileScatter takes only unbuffered single pages, so each buffer has its own call. */
static brt_result transfer(brt_op *op, bool reads, uint64_t start)
{
    brt_remainder rest = brt_cursor_remainder(&brt_transfer_args_of(op)->buffers);
    DWORD done = 0;
    DWORD code = 0;
    for (size_t i = 0; i < rest.count && !code && done < BRT_STEP_MAX; i++) {
        berth_buffer buffer = i ? rest.all[i] : rest.first;
        berth_buffer part = {buffer.data, brt_at_most(buffer.size, BRT_STEP_MAX - done)};
        DWORD bytes = 0;
        if (part.size) {
            code = (reads ? brt_file_read_piece : write_piece)(brt_op_handle(op), part,
                                                               start + done, &bytes);
        }
        done += bytes;
        if (bytes < part.size) {
            break;
        }
    }
    return brt_result_of(code, done);
}

static brt_result read_at_offset(brt_op *op)
{
    return transfer(op, true, brt_transfer_args_of(op)->offset);
}

static brt_result write_at_offset(brt_op *op)
{
    return transfer(op, false, brt_transfer_args_of(op)->offset);
}

static brt_result append(brt_op *op)
{
    berth_handle *file = brt_op_handle(op);
    brt_append_room room;
    berth_buffer part = brt_has_feature(file, BRT_GATHER) ? brt_append_gather(op, &room)
                                                          : brt_append_args_of(op)->left;
    return brt_file_write_now(file, part, AT_THE_END);
}

/* An empty name beneath a handle is that same object, even after a rename. */
static DWORD flush_through_new_handle(HANDLE object, ACCESS_MASK right)
{
    UNICODE_STRING name = {0, sizeof(wchar_t), L""};
    OBJECT_ATTRIBUTES attributes = {
        .Length = sizeof attributes, .RootDirectory = object, .ObjectName = &name};
    IO_STATUS_BLOCK outcome;
    HANDLE writable;
    NTSTATUS status = NtCreateFile(&writable, right | SYNCHRONIZE, &attributes, &outcome, NULL, 0,
                                   BRT_SHARE_ALL, FILE_OPEN, FILE_SYNCHRONOUS_IO_NONALERT, NULL, 0);
    if (!NT_SUCCESS(status)) {
        return RtlNtStatusToDosError(status);
    }
    DWORD code = brt_code_unless(FlushFileBuffers(writable));
    CloseHandle(writable);
    return code;
}

/* Only NTFS has a flush of data alone, since Windows 10 1709. Others refuse the flag. */
static DWORD flush_data(HANDLE file)
{
    typedef NTSTATUS NTAPI flusher(HANDLE, ULONG, void *, ULONG, IO_STATUS_BLOCK *);
    flusher *call = (flusher *)(void (*)(void))GetProcAddress(GetModuleHandleW(L"ntdll.dll"),
                                                              "NtFlushBuffersFileEx");
    IO_STATUS_BLOCK outcome;
    DWORD code = call ? RtlNtStatusToDosError(call(file, DATA_SYNC_ONLY, NULL, 0, &outcome))
                      : ERROR_NOT_SUPPORTED;
    berth_status status = brt_status_of(code);
    bool refused = status == BERTH_NOT_SUPPORTED || status == BERTH_INVALID_ARGUMENT;
    return refused ? brt_code_unless(FlushFileBuffers(file)) : code;
}

/* The system flushes only through a handle that may write or append, which for a directory is to
 * add a file or a subdirectory. Either right may be granted without the other. */
static brt_result flush(brt_op *op)
{
    berth_handle *file = brt_op_handle(op);
    HANDLE object = brt_object_of(file);
    if (brt_has_feature(file, BRT_GATHER)) {
        brt_flush_gather(op);
    }
    if (file->is.file_flags & BERTH_FILE_WRITE) {
        bool of_data = brt_flush_is_of_data(op) && !brt_device_of(file)->is_disk;
        return brt_result_of(
            of_data ? flush_data(object) : brt_code_unless(FlushFileBuffers(object)), 0);
    }
    DWORD code = flush_through_new_handle(object, FILE_WRITE_DATA);
    if (code == ERROR_ACCESS_DENIED) {
        code = flush_through_new_handle(object, FILE_APPEND_DATA);
    }
    /* A file that this process may not write has no writes of its own to make durable. */
    bool unwritable = code == ERROR_WRITE_PROTECT ||
                      (code == ERROR_ACCESS_DENIED && file->is.kind == BRT_HANDLE_FILE);
    return brt_result_of(unwritable ? 0 : code, 0);
}

DWORD brt_file_set_size(HANDLE file, uint64_t size)
{
    FILE_END_OF_FILE_INFO end = {.EndOfFile.QuadPart = (LONGLONG)size};
    return brt_code_unless(SetFileInformationByHandle(file, FileEndOfFileInfo, &end, sizeof end));
}

const brt_system_op brt_system_read = {
    .begin = begin_read,
    .end = brt_plain_end,
    .cancel = brt_overlapped_cancel,
    .perform = read_at_offset,
};
const brt_system_op brt_system_write = {
    .begin = begin_write,
    .end = brt_plain_end,
    .cancel = brt_overlapped_cancel,
    .perform = write_at_offset,
};
const brt_system_op brt_system_append = {.begin = brt_on_file_thread, .perform = append};
const brt_system_op brt_system_flush = {.begin = brt_on_file_thread, .perform = flush};

/* ---- Locks ----
 * Locks on ranges. One that may wait is an overlapped call. The other calls are always synchronous,
 * and may ask a file server, so they are made on a file thread. */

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

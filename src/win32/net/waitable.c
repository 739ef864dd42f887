/* Waiting for an event, process, timer or the like. No documented call queues a packet for one, and
 * the system's thread pool would outlive the port. So a waiter is a thread that waits for up to 63
 * objects, and lasts until the port is freed.
 *
 * A wait can take an object's signal. So only its waiter ends it, cancelled or not, and knows which
 * came first. It waits on a duplicate, since the owner may close the handle at any time.
 *
 * The part's lock guards everything here. It is taken under a home's, and nothing is taken under
 * it. Others only append to a waiter's `waits`, so a place in it stays valid during the wait. */
#include "net/net.h"

#include "iocp/iocp.h"

#include <stdlib.h>
#include <string.h>

#define WAITS_MAX (MAXIMUM_WAIT_OBJECTS - 1)

typedef struct waiter {
    struct waiter *next;
    brt_lock *lock;
    brt_thread thread;
    HANDLE changed; /* an event */
    bool quits;
    DWORD count;
    brt_op *waits[WAITS_MAX];
} waiter;

typedef struct waiters {
    brt_part part;
    brt_lock lock;
    waiter *first;
} waiters;

/* The backend's part of a submitted operation. */
typedef struct object_wait {
    waiter *owner;
    HANDLE object;
    bool cancelled;
} object_wait;

_Static_assert(sizeof(object_wait) <= sizeof(((brt_op *)0)->backend), "a wait must fit");

static object_wait *wait_of(brt_op *op)
{
    return (object_wait *)(void *)op->backend;
}

static bool is_named(const UNICODE_STRING *type, const wchar_t *name)
{
    size_t size = wcslen(name) * sizeof *name;
    return type->Length == size && !memcmp(type->Buffer, name, size);
}

/* A change notification is a directory. Any other file is signalled by each call that ends on it.
 */
static bool signals_events(HANDLE file)
{
    FILE_BASIC_INFO basic;
    return GetNumberOfConsoleInputEvents(file, &(DWORD){0}) ||
           (GetFileType(file) == FILE_TYPE_DISK &&
            (!GetFileInformationByHandleEx(file, FileBasicInfo, &basic, sizeof basic) ||
             (basic.FileAttributes & FILE_ATTRIBUTE_DIRECTORY)));
}

/* A mutex would belong to the waiter's thread, and a pseudo-handle means the thread that uses it.
 */
DWORD brt_waitable_check(HANDLE object)
{
    static const wchar_t *const types[] = {L"Event",  L"Semaphore", L"Timer", L"IRTimer",
                                           L"Thread", L"Process",   L"Job"};
    union {
        UNICODE_STRING type;
        BYTE room[512];
    } about;
    if ((intptr_t)object < 0) {
        return ERROR_NOT_SUPPORTED;
    }
    NTSTATUS status = NtQueryObject(object, ObjectTypeInformation, &about, sizeof about, NULL);
    if (!NT_SUCCESS(status)) {
        return RtlNtStatusToDosError(status);
    }
    bool waitable = is_named(&about.type, L"File") && signals_events(object);
    for (size_t i = 0; i < ARRAYSIZE(types); i++) {
        waitable = waitable || is_named(&about.type, types[i]);
    }
    return waitable ? 0 : ERROR_NOT_SUPPORTED;
}

/* The others keep their order, so an object that is always signalled cannot starve them. */
static void end_wait(waiter *self, DWORD place, DWORD code)
{
    brt_lock_take(self->lock);
    brt_op *op = self->waits[place];
    self->count--;
    for (DWORD i = place; i < self->count; i++) {
        self->waits[i] = self->waits[i + 1];
    }
    brt_lock_drop(self->lock);
    CloseHandle(wait_of(op)->object);
    brt_op_report(op, brt_result_of(code, 0));
}

static void waiter_main(void *argument)
{
    waiter *self = argument;
    for (;;) {
        HANDLE objects[MAXIMUM_WAIT_OBJECTS];
        DWORD count = 0;
        brt_lock_take(self->lock);
        for (; count < self->count && !wait_of(self->waits[count])->cancelled; count++) {
            objects[count] = wait_of(self->waits[count])->object;
        }
        bool cancels = count < self->count;
        bool quits = self->quits;
        brt_lock_drop(self->lock);
        if (quits) {
            return;
        }
        if (cancels) {
            end_wait(self, count, ERROR_OPERATION_ABORTED);
            continue;
        }
        objects[count] = self->changed;
        DWORD woken = WaitForMultipleObjects(count + 1, objects, FALSE, INFINITE);
        if (woken - WAIT_OBJECT_0 < count) {
            end_wait(self, woken - WAIT_OBJECT_0, 0);
        } else if (woken == WAIT_FAILED && count) {
            end_wait(self, count - 1, GetLastError()); /* it was fine before the newest came */
        }
    }
}

static void close_part(brt_part *part)
{
    waiters *all = (waiters *)(void *)part;
    for (waiter *self = all->first, *next; self; self = next) {
        next = self->next;
        brt_lock_take(&all->lock);
        BRT_ASSERT(!self->count);
        self->quits = true;
        brt_lock_drop(&all->lock);
        SetEvent(self->changed);
        brt_thread_join(&self->thread);
        CloseHandle(self->changed);
        free(self);
    }
}

static const brt_part_type part_type = {sizeof(waiters), close_part};

static DWORD add_waiter(waiters *all, waiter **place)
{
    waiter *self = calloc(1, sizeof *self);
    if (!self) {
        return ERROR_NOT_ENOUGH_MEMORY;
    }
    self->lock = &all->lock;
    self->changed = CreateEventW(NULL, FALSE, FALSE, NULL);
    if (self->changed && !brt_thread_start(&self->thread, "berth-waiter", waiter_main, self)) {
        *place = self;
        return 0;
    }
    if (self->changed) {
        CloseHandle(self->changed);
    }
    free(self);
    return ERROR_NO_SYSTEM_RESOURCES;
}

static DWORD add_wait(brt_op *op, HANDLE object)
{
    waiters *all = brt_part_need(brt_op_port(op), &part_type);
    if (!all) {
        return ERROR_NOT_ENOUGH_MEMORY;
    }
    brt_lock_take(&all->lock);
    waiter **place = &all->first;
    while (*place && (*place)->count == WAITS_MAX) {
        place = &(*place)->next;
    }
    DWORD code = *place ? 0 : add_waiter(all, place);
    waiter *owner = *place;
    if (!code) {
        *wait_of(op) = (object_wait){.owner = owner, .object = object};
        owner->waits[owner->count++] = op;
        SetEvent(owner->changed);
    }
    brt_lock_drop(&all->lock);
    return code;
}

/* The value may name another object than when the handle was opened, so it is checked again. */
brt_result brt_waitable_begin(brt_op *op)
{
    if (op->queue == BRT_OUTBOUND) {
        return brt_outcome(BERTH_NOT_SUPPORTED, 0);
    }
    HANDLE self = GetCurrentProcess();
    HANDLE object;
    if (!DuplicateHandle(self, brt_object_of(brt_op_handle(op)), self, &object, 0, FALSE,
                         DUPLICATE_SAME_ACCESS)) {
        return brt_result_of(GetLastError(), 0);
    }
    DWORD code = brt_waitable_check(object);
    DWORD now = code ? WAIT_TIMEOUT : WaitForSingleObject(object, 0);
    code = code ? code : brt_code_unless(now != WAIT_FAILED);
    if (!code && now == WAIT_TIMEOUT) {
        code = add_wait(op, object);
        if (!code) {
            return brt_outcome(BRT_SUBMITTED_STEP, 0);
        }
    }
    CloseHandle(object);
    return brt_result_of(code, 0);
}

void brt_waitable_cancel(brt_op *op)
{
    waiter *owner = wait_of(op)->owner;
    brt_lock_take(owner->lock);
    wait_of(op)->cancelled = true;
    brt_lock_drop(owner->lock);
    SetEvent(owner->changed);
}

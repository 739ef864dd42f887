/* A model of the concurrency value, for a Wine that ignores it. As on Windows, a thread belongs to
 * the port that it last asked for a packet. It counts there except while it waits, for a packet or
 * for anything else, and a port gives packets only while its count is below its value. */
#include "substitute.h"
#include "test.h"

#include <windows.h>

struct port {
    HANDLE native;
    DWORD value, count;
};

static SRWLOCK lock; /* guards the ports */
static struct port ports[8];
static size_t port_count;
static DWORD membership; /* the index of each thread's own port */

static HANDLE(WINAPI *real_create)(HANDLE, HANDLE, ULONG_PTR, DWORD);
static BOOL(WINAPI *real_dequeue)(HANDLE, OVERLAPPED_ENTRY *, ULONG, ULONG *, DWORD, BOOL);
static BOOL(WINAPI *real_await_condition)(CONDITION_VARIABLE *, SRWLOCK *, DWORD, ULONG);
static DWORD(WINAPI *real_await_object)(HANDLE, DWORD);
static void(WINAPI *real_sleep)(DWORD);

static HANDLE WINAPI create(HANDLE object, HANDLE existing, ULONG_PTR key, DWORD value)
{
    HANDLE made = real_create(object, existing, key, value);
    if (!existing) {
        AcquireSRWLockExclusive(&lock);
        CHECK(value && port_count < COUNT_OF(ports));
        ports[port_count++] = (struct port){made, value, 0};
        ReleaseSRWLockExclusive(&lock);
    }
    return made;
}

/* The newest, since a closed handle's value is used again. */
static struct port *port_of(HANDLE native)
{
    for (size_t i = port_count; i--;)
        if (ports[i].native == native)
            return &ports[i];
    FAIL("the port is older than the model");
}

/* A caller that finds a packet goes ahead of the threads that wait, as on Windows. One that times
 * out counts again, even above the value. */
static BOOL WINAPI dequeue(HANDLE native, OVERLAPPED_ENTRY *packets, ULONG room, ULONG *count,
                           DWORD timeout_ms, BOOL alertable)
{
    ULONGLONG start = GetTickCount64();
    AcquireSRWLockExclusive(&lock);
    struct port *port = port_of(native), *before = FlsGetValue(membership);
    if (before)
        before->count--;
    CHECK(FlsSetValue(membership, port));
    DWORD error = 0;
    while (!error &&
           !(port->count < port->value && real_dequeue(native, packets, room, count, 0, FALSE))) {
        if (timeout_ms != INFINITE && GetTickCount64() - start >= timeout_ms) {
            error = WAIT_TIMEOUT;
        } else {
            ReleaseSRWLockExclusive(&lock);
            error = SleepEx(2, alertable);
            AcquireSRWLockExclusive(&lock);
        }
    }
    port->count++;
    ReleaseSRWLockExclusive(&lock);
    SetLastError(error);
    return !error;
}

static void add_to_count(struct port *port, int change)
{
    if (port) {
        AcquireSRWLockExclusive(&lock);
        port->count += (DWORD)change;
        ReleaseSRWLockExclusive(&lock);
    }
}

static void WINAPI at_thread_exit(void *port)
{
    add_to_count(port, -1);
}

#define UNCOUNTED(wait)                                                                            \
    struct port *own = FlsGetValue(membership);                                                    \
    add_to_count(own, -1);                                                                         \
    wait;                                                                                          \
    add_to_count(own, 1)

static BOOL WINAPI await_condition(CONDITION_VARIABLE *condition, SRWLOCK *held, DWORD timeout_ms,
                                   ULONG flags)
{
    BOOL woken;
    UNCOUNTED(woken = real_await_condition(condition, held, timeout_ms, flags));
    return woken;
}

static DWORD WINAPI await_object(HANDLE object, DWORD timeout_ms)
{
    DWORD result;
    UNCOUNTED(result = real_await_object(object, timeout_ms));
    return result;
}

static void WINAPI sleep_for(DWORD milliseconds)
{
    UNCOUNTED(real_sleep(milliseconds));
}

void model_concurrency_limit(void)
{
    membership = FlsAlloc(at_thread_exit);
    CHECK(membership != FLS_OUT_OF_INDEXES);
    SUBSTITUTE(CreateIoCompletionPort, create, real_create);
    SUBSTITUTE(GetQueuedCompletionStatusEx, dequeue, real_dequeue);
    SUBSTITUTE(SleepConditionVariableSRW, await_condition, real_await_condition);
    SUBSTITUTE(WaitForSingleObject, await_object, real_await_object);
    SUBSTITUTE(Sleep, sleep_for, real_sleep);
}

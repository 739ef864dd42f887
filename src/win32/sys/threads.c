/* Threads and locks. */
#include "port/lifetime.h"
#include "sys/errors.h"
#include "sys/platform.h"

#include <process.h>
#include <stdlib.h>

/* ---- Locks ----
 * Locks and events. Neither is a kernel object, so neither can fail or needs a destructor. */

_Static_assert(sizeof(brt_lock) == sizeof(SRWLOCK), "a lock is an SRWLOCK");

void brt_lock_take(brt_lock *lock)
{
    AcquireSRWLockExclusive((SRWLOCK *)lock);
}

bool brt_lock_try(brt_lock *lock)
{
    return TryAcquireSRWLockExclusive((SRWLOCK *)lock);
}

void brt_lock_drop(brt_lock *lock)
{
    ReleaseSRWLockExclusive((SRWLOCK *)lock);
}

/* The lock is not recursive, so its holder's own attempt fails too. */
bool brt_lock_is_held(brt_lock *lock)
{
    bool was_free = brt_lock_try(lock);
    if (was_free) {
        brt_lock_drop(lock);
    }
    return !was_free;
}

void brt_event_set(brt_event *event)
{
    atomic_store(&event->set, 1);
    /* This uses the address only as a name, so the event may be gone by now. */
    WakeByAddressSingle((void *)&event->set);
}

bool brt_event_wait(brt_event *event, berth_time deadline)
{
    while (!atomic_exchange(&event->set, 0)) {
        DWORD timeout = brt_milliseconds_until(deadline);
        if (timeout == 0) {
            return false;
        }
        uint32_t unset = 0;
        WaitOnAddress((void *)&event->set, &unset, sizeof unset, timeout);
    }
    return true;
}

/* ---- Threads ----
 * Threads: starting, joining, and their own storage. */

uint64_t berth_thread_id(void)
{
    return GetCurrentThreadId();
}

static unsigned __stdcall thread_main(void *argument)
{
    brt_thread *thread = argument;
    thread->body(thread->argument);
    return 0;
}

/* For debuggers. The first two releases of Windows 10 lack the call, so it is not imported. */
static void name_thread(HANDLE thread, const char *name)
{
    typedef HRESULT WINAPI describer(HANDLE, const wchar_t *);
    FARPROC found = GetProcAddress(GetModuleHandleW(L"kernelbase.dll"), "SetThreadDescription");
    wchar_t *wide;
    if (found && brt_widen(name, &wide) == 0) {
        ((describer *)(void (*)(void))found)(thread, wide);
        free(wide);
    }
}

berth_status brt_thread_start(brt_thread *thread, const char *name, void (*body)(void *),
                              void *argument)
{
    thread->body = body;
    thread->argument = argument;
    /* Suspended, since a thread that ran at once could be joined before its handle is stored. */
    HANDLE handle = (HANDLE)_beginthreadex(NULL, 0, thread_main, thread, CREATE_SUSPENDED, NULL);
    if (!handle) {
        return brt_fail(BERTH_NO_RESOURCES, (int32_t)_doserrno);
    }
    thread->handle = handle;
    name_thread(handle, name);
    ResumeThread(handle);
    return BERTH_OK;
}

void brt_thread_exit(void)
{
    ExitThread(0);
}

berth_status brt_forks_watch(void)
{
    return BERTH_OK; /* there are none */
}

void brt_signal_mask_get(brt_signal_mask *mask)
{
    *mask = false;
}

void brt_signal_mask_set(const brt_signal_mask *mask)
{
    (void)mask;
}

void brt_thread_join(brt_thread *thread)
{
    WaitForSingleObject(thread->handle, INFINITE);
    CloseHandle(thread->handle);
}

void brt_thread_detach(brt_thread *thread)
{
    CloseHandle(thread->handle);
}

#if defined(__GNUC__) && !defined(__clang__)
/* The image's TLS directory, and the index that the loader gave it: see "The .tls Section" in the
 * PE format. NOLINTBEGIN(bugprone-reserved-identifier) */
extern const IMAGE_TLS_DIRECTORY _tls_used;
extern ULONG _tls_index;
/* NOLINTEND(bugprone-reserved-identifier) */

void *brt_thread_copy_of(const void *original)
{
    /* A thread's environment block holds its TLS array at 0x58, or at 0x2C in a 32-bit process. */
    char **copies;
#ifdef _WIN64
    __asm__("movq %%gs:0x58, %0" : "=r"(copies));
#else
    __asm__("movl %%fs:0x2c, %0" : "=r"(copies));
#endif
    return copies[_tls_index] + ((uintptr_t)original - _tls_used.StartAddressOfRawData);
}
#endif

/* ---- A thread's state ----
 * Whether a thread is blocked. The completion port acts on that by itself; the pool needs to know
 * too, to add threads and to report them. CPU time cannot tell, since it stands still for a
 * preempted thread as well. */

/* NtQueryInformationThread's class for one thread's SYSTEM_THREAD_INFORMATION. */
#define THREAD_SCHEDULING_STATE ((THREADINFOCLASS)40)

berth_status brt_probe_open(brt_probe *probe)
{
    HANDLE process = GetCurrentProcess();
    return brt_checked(brt_code_unless(DuplicateHandle(
        process, GetCurrentThread(), process, &probe->thread, THREAD_QUERY_INFORMATION, FALSE, 0)));
}

void brt_probe_close(brt_probe *probe)
{
    CloseHandle(probe->thread);
}

/* The scheduler's own answer. The query is not a documented one, so a system may refuse it. */
bool brt_probe_blocked(brt_probe *probe)
{
    SYSTEM_THREAD_INFORMATION about;
    NTSTATUS status = NtQueryInformationThread(probe->thread, THREAD_SCHEDULING_STATE, &about,
                                               sizeof about, NULL);
    return NT_SUCCESS(status) && about.ThreadState == StateWait;
}

/* Threads: starting, joining, and their own storage. */
#include "port/fork.h"
#include "sys/path.h"

#include <process.h>
#include <stdlib.h>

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

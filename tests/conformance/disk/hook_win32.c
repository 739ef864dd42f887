#include "../win32/substitute.h"
#include "hook.h"

#include <string.h>
#include <windows.h>

#define DATA_SYNC_ONLY 4
#define DEVICE_ERROR ((LONG)0xC0000185)

static bool (*hooked)(bool of_data);
static FARPROC(WINAPI *real_find)(HMODULE, const char *);

static BOOL WINAPI flush(HANDLE file)
{
    (void)file;
    bool flushed = hooked(false);
    SetLastError(ERROR_IO_DEVICE);
    return flushed;
}

static LONG NTAPI flush_with_flags(HANDLE file, ULONG flags, void *more, ULONG size, void *outcome)
{
    (void)file, (void)more, (void)size, (void)outcome;
    return hooked(flags == DATA_SYNC_ONLY) ? 0 : DEVICE_ERROR;
}

static FARPROC WINAPI find(HMODULE module, const char *name)
{
    bool wanted = HIWORD(name) && strcmp(name, "NtFlushBuffersFileEx") == 0;
    return wanted ? (FARPROC)(void (*)(void))flush_with_flags : real_find(module, name);
}

void flushes_hook(bool (*hook)(bool of_data))
{
    BOOL(WINAPI * real_flush)(HANDLE);
    hooked = hook;
    SUBSTITUTE(FlushFileBuffers, flush, real_flush);
    SUBSTITUTE(GetProcAddress, find, real_find);
}

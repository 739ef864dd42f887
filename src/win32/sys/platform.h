/* Windows' headers, and what the backend needs of the system beyond base/sys.h. */
#ifndef BRT_WIN32_SYS_PLATFORM_H
#define BRT_WIN32_SYS_PLATFORM_H

/* ---- Headers ----
 * The system's headers, in the order that they need. */

#include "base/sys.h"

/* Winsock must come before <windows.h>, and the extensions after it. */
#include <winsock2.h>
#include <ws2tcpip.h>

#include <mstcpip.h>
#include <mswsock.h>
#include <windows.h>
#include <winternl.h>

/* Missing from some versions of the MinGW headers. */
#ifndef ERROR_DIRECTORY_NOT_SUPPORTED
#define ERROR_DIRECTORY_NOT_SUPPORTED 336
#endif
#ifndef ERROR_DISK_QUOTA_EXCEEDED
#define ERROR_DISK_QUOTA_EXCEEDED 1295
#endif

/* MinGW's <winternl.h> has these. Microsoft's leaves them to the driver kit. */
#ifndef __MINGW32__
#define FileAccessInformation ((FILE_INFORMATION_CLASS)8)
#define FileModeInformation ((FILE_INFORMATION_CLASS)16)
#define StateWait 5
NTSYSAPI NTSTATUS NTAPI NtQueryInformationFile(HANDLE file, IO_STATUS_BLOCK *outcome,
                                               void *information, ULONG size,
                                               FILE_INFORMATION_CLASS kind);
NTSYSAPI NTSTATUS NTAPI NtSetInformationFile(HANDLE file, IO_STATUS_BLOCK *outcome,
                                             void *information, ULONG size,
                                             FILE_INFORMATION_CLASS kind);
#endif

/* Exported by ntdll, and declared only in the driver kit or not at all. */
NTSYSAPI BOOLEAN NTAPI RtlDllShutdownInProgress(void);
NTSYSAPI NTSTATUS NTAPI NtCompareObjects(HANDLE first, HANDLE second);
NTSYSAPI NTSTATUS NTAPI RtlGetVersion(OSVERSIONINFOEXW *version);
NTSYSAPI NTSTATUS NTAPI NtQueryIoCompletion(HANDLE port, int kind, void *information, ULONG size,
                                            ULONG *written);

/* A child's own job hides the cap from it, and the same rate on that job would be a share of the
 * share. So it is told in this variable. */
#define BRT_QUOTA_VARIABLE L"BERTH_CPU_QUOTA"

/* How many processors the cap amounts to, or 0 if there is none. */
uint32_t brt_cpu_quota(void);

static inline DWORD brt_at_most(uint64_t size, DWORD limit)
{
    return size < limit ? (DWORD)size : limit;
}

/* ---- Clocks ---- */

/* The timeout for a wait that is to end at `deadline`, rounded up. */
DWORD brt_milliseconds_until(berth_time deadline);

/* ---- Modules ---- */

/* Keeps berth's code loaded for good, since the system is about to hold a callback. */
DWORD brt_module_pin(void);

bool brt_module_here(HMODULE *module);

/* ---- Paths ----
 * UTF-8 text and paths, in the forms that the system takes. Both functions give a string to free.
 */

DWORD brt_widen(const char *text, wchar_t **wide);

/* The absolute \\?\ form of a path, which has no limit of MAX_PATH. */
DWORD brt_long_path(const char *path, wchar_t **wide);

/* As on other systems, an open file can be opened again, renamed and removed. */
#define BRT_SHARE_ALL (FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE)

/* The longest name of one file or directory, in UTF-16 units. */
#define BRT_COMPONENT_MAX 255

#endif

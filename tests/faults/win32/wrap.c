/* The requests for resources on Windows. */
#include "../faults.h"

#include <process.h>
#include <stdio.h>
#include <stdlib.h>
#include <winsock2.h>
#include <ws2tcpip.h>

#include <windows.h>
#include <winternl.h>

#include "../../support/win32/thread_state.h"

#define NT_INSUFFICIENT_RESOURCES ((NTSTATUS)0xC000009A)

/* Named apart, since clang-tidy faults the suffix in MinGW's literal as a macro's argument. */
enum { LOOKUP_NO_MEMORY = WSA_NOT_ENOUGH_MEMORY };

static bool fails(const char *function, DWORD error)
{
    bool struck = faults_strike(function);
    if (struck) {
        _doserrno = error;
        SetLastError(error);
    }
    return struck;
}

/* NOLINTBEGIN(bugprone-reserved-identifier, bugprone-macro-parentheses): the linker's names. */
#define IMPORT_WRAPPER(type, name, parameters)                                                     \
    extern type(*__real___imp_##name) parameters;                                                  \
    static type wrap_##name parameters;                                                            \
    type(*__wrap___imp_##name) parameters = wrap_##name;                                           \
    static type wrap_##name parameters

/* `made` is how many things the call leaves to be given back, in terms of its result `got`. */
#define FALLIBLE(type, name, parameters, arguments, failure, made)                                 \
    IMPORT_WRAPPER(type, name, parameters)                                                         \
    {                                                                                              \
        if (fails(#name, ERROR_NO_SYSTEM_RESOURCES)) {                                             \
            return failure;                                                                        \
        }                                                                                          \
        type got = __real___imp_##name arguments;                                                  \
        faults_account(made);                                                                      \
        return got;                                                                                \
    }

#define OPENER(type, name, parameters, arguments, failure)                                         \
    FALLIBLE(type, name, parameters, arguments, failure, got != failure)

#define CLOSER(type, name, parameters, arguments)                                                  \
    IMPORT_WRAPPER(type, name, parameters)                                                         \
    {                                                                                              \
        faults_account(-1);                                                                        \
        return __real___imp_##name arguments;                                                      \
    }

OPENER(HANDLE, CreateEventW, (void *security, BOOL manual, BOOL set, void *name),
       (security, manual, set, name), NULL)
OPENER(HANDLE, CreateWaitableTimerExW, (void *security, void *name, DWORD flags, DWORD access),
       (security, name, flags, access), NULL)
OPENER(HANDLE, CreateFileW,
       (void *path, DWORD access, DWORD share, void *security, DWORD how, DWORD flags, HANDLE like),
       (path, access, share, security, how, flags, like), INVALID_HANDLE_VALUE)
OPENER(HANDLE, CreateNamedPipeW,
       (void *path, DWORD open, DWORD mode, DWORD most, DWORD out, DWORD in, DWORD wait, void *who),
       (path, open, mode, most, out, in, wait, who), INVALID_HANDLE_VALUE)
OPENER(SOCKET, WSASocketW, (int family, int type, int protocol, void *like, GROUP in, DWORD flags),
       (family, type, protocol, like, in, flags), INVALID_SOCKET)
OPENER(BOOL, DuplicateHandle,
       (HANDLE from, HANDLE object, HANDLE to, HANDLE *made, DWORD access, BOOL heir, DWORD flags),
       (from, object, to, made, access, heir, flags), FALSE)
OPENER(HANDLE, OpenProcess, (DWORD access, BOOL heir, DWORD id), (access, heir, id), NULL)
OPENER(BOOL, OpenProcessToken, (HANDLE process, DWORD access, HANDLE *token),
       (process, access, token), FALSE)
OPENER(BOOL, OpenThreadToken, (HANDLE thread, DWORD access, BOOL as_self, HANDLE *token),
       (thread, access, as_self, token), FALSE)
OPENER(uintptr_t, _beginthreadex,
       (void *security, unsigned stack, void *body, void *with, unsigned flags, unsigned *id),
       (security, stack, body, with, flags, id), 0)
OPENER(HANDLE, CreateThreadpoolTimer, (void *callback, void *with, void *pool),
       (callback, with, pool), NULL)
OPENER(HANDLE, CreateThreadpoolWait, (void *callback, void *with, void *pool),
       (callback, with, pool), NULL)
OPENER(HANDLE, CreateJobObjectW, (void *security, void *name), (security, name), NULL)
OPENER(FILE *, _wfopen, (void *path, void *mode), (path, mode), NULL)

FALLIBLE(HANDLE, CreateIoCompletionPort, (HANDLE file, HANDLE to, ULONG_PTR key, DWORD limit),
         (file, to, key, limit), NULL, to ? 0 : got != NULL)
FALLIBLE(BOOL, PostQueuedCompletionStatus, (HANDLE to, DWORD bytes, ULONG_PTR key, void *call),
         (to, bytes, key, call), FALSE, 0)
FALLIBLE(BOOL, CreateProcessW,
         (void *path, void *line, void *process, void *thread, BOOL heir, DWORD flags,
          void *variables, void *folder, void *startup, void *made),
         (path, line, process, thread, heir, flags, variables, folder, startup, made), FALSE,
         got ? 2 : 0)
FALLIBLE(int, WSAStartup, (WORD version, void *about), (version, about), WSAEPROCLIM, 0)
FALLIBLE(int, GetAddrInfoW, (void *host, void *service, void *hints, void *found),
         (host, service, hints, found), LOOKUP_NO_MEMORY, !got)
FALLIBLE(DWORD, FlsAlloc, (void *end), (end), FLS_OUT_OF_INDEXES, 0)
FALLIBLE(BOOL, FlsSetValue, (DWORD slot, void *value), (slot, value), FALSE, 0)
FALLIBLE(BOOL, SetConsoleCtrlHandler, (void *handler, BOOL add), (handler, add), FALSE, 0)

CLOSER(BOOL, CloseHandle, (HANDLE object), (object))
CLOSER(int, closesocket, (SOCKET socket), (socket))

IMPORT_WRAPPER(void, CloseThreadpoolTimer, (void *timer))
{
    faults_account(-1);
    __real___imp_CloseThreadpoolTimer(timer);
}

IMPORT_WRAPPER(void, CloseThreadpoolWait, (void *wait))
{
    faults_account(-1);
    __real___imp_CloseThreadpoolWait(wait);
}

IMPORT_WRAPPER(void, FreeAddrInfoW, (void *found))
{
    faults_account(-1);
    __real___imp_FreeAddrInfoW(found);
}

WRAPPER(NTSTATUS, NtCreateFile,
        (HANDLE * made, ULONG access, void *name, void *outcome, void *size, ULONG attributes,
         ULONG share, ULONG how, ULONG options, void *extended, ULONG length))
{
    NTSTATUS status = faults_strike("NtCreateFile")
                          ? NT_INSUFFICIENT_RESOURCES
                          : __real_NtCreateFile(made, access, name, outcome, size, attributes,
                                                share, how, options, extended, length);
    faults_account(NT_SUCCESS(status));
    return status;
}

WRAPPER(NTSTATUS, NtQueryInformationThread,
        (HANDLE thread, int what, void *answer, ULONG size, ULONG *written))
{
    return with_thread_state(__real_NtQueryInformationThread(thread, what, answer, size, written),
                             thread, what, answer);
}

WRAPPER(void *, malloc, (size_t size))
{
    void *block = faults_strike("malloc") ? NULL : __real_malloc(size);
    faults_account(block != NULL);
    return block;
}

WRAPPER(void *, calloc, (size_t count, size_t size))
{
    void *block = faults_strike("calloc") ? NULL : __real_calloc(count, size);
    faults_account(block != NULL);
    return block;
}

WRAPPER(void, free, (void *block))
{
    faults_account(block ? -1 : 0);
    __real_free(block);
}

WRAPPER(int, fclose, (FILE * file))
{
    faults_account(-1);
    return __real_fclose(file);
}
/* NOLINTEND(bugprone-reserved-identifier, bugprone-macro-parentheses) */

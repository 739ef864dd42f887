/* Whether this Wine has what Windows has. Each probe makes the system's own calls, and none of
 * berth's. */
#include "probes.h"

#include "test.h"

#include <stdio.h>
#include <string.h>
#include <windows.h>
#include <winsock2.h>

static HANDLE open_port(DWORD concurrency)
{
    HANDLE port = CreateIoCompletionPort(INVALID_HANDLE_VALUE, NULL, 0, concurrency);
    CHECK(port);
    return port;
}

static bool take_packet(HANDLE port, DWORD timeout_ms)
{
    DWORD bytes;
    ULONG_PTR key;
    OVERLAPPED *overlapped;
    return GetQueuedCompletionStatus(port, &bytes, &key, &overlapped, timeout_ms);
}

static DWORD WINAPI take_at_once(void *port)
{
    return take_packet(port, 0);
}

/* This thread spins, so that it goes on counting as the one that may run. */
static bool limits_concurrency(void)
{
    HANDLE port = open_port(1);
    CHECK(PostQueuedCompletionStatus(port, 0, 0, NULL) &&
          PostQueuedCompletionStatus(port, 0, 0, NULL));
    CHECK(take_packet(port, 0));
    HANDLE other = CreateThread(NULL, 0, take_at_once, port, 0, NULL);
    DWORD took = STILL_ACTIVE;
    while (took == STILL_ACTIVE)
        CHECK(GetExitCodeThread(other, &took));
    CHECK(CloseHandle(other) && CloseHandle(port));
    return !took;
}

static DWORD WINAPI await_packet(void *port)
{
    return take_packet(port, PATIENCE_MS);
}

/* Nothing says when a thread has begun to wait, and one that is late looks like the wrong order. So
 * the answer is yes only if it is so in every round. */
static bool wakes_the_last_first(void)
{
    bool last_first = true;
    for (int round = 0; last_first && round < 5; round++) {
        HANDLE port = open_port(2), threads[2];
        for (int i = 0; i < 2; i++) {
            threads[i] = CreateThread(NULL, 0, await_packet, port, 0, NULL);
            CHECK(threads[i]);
            Sleep(100);
        }
        CHECK(PostQueuedCompletionStatus(port, 0, 0, NULL));
        last_first = WaitForMultipleObjects(2, threads, FALSE, PATIENCE_MS) == WAIT_OBJECT_0 + 1;
        CHECK(PostQueuedCompletionStatus(port, 0, 0, NULL));
        CHECK_EQ(WaitForMultipleObjects(2, threads, TRUE, PATIENCE_MS), WAIT_OBJECT_0);
        CHECK(CloseHandle(threads[0]) && CloseHandle(threads[1]) && CloseHandle(port));
    }
    return last_first;
}

static bool takes_mailslots(void)
{
    char name[64];
    (void)snprintf(name, sizeof name, "\\\\.\\mailslot\\berth-probe-%lu", GetCurrentProcessId());
    HANDLE port = open_port(1), mailslot = CreateMailslotA(name, 0, 0, NULL);
    CHECK(mailslot != INVALID_HANDLE_VALUE);
    bool taken = CreateIoCompletionPort(mailslot, port, 0, 0);
    CHECK(CloseHandle(mailslot) && CloseHandle(port));
    return taken;
}

static bool keeps_the_peer_after_a_reset(void)
{
    struct sockaddr_in own = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    struct sockaddr *address = (struct sockaddr *)&own;
    int size = sizeof own;
    CHECK_EQ(WSAStartup(MAKEWORD(2, 2), &(WSADATA){0}), 0);
    SOCKET listener = socket(AF_INET, SOCK_STREAM, 0), client = socket(AF_INET, SOCK_STREAM, 0);
    CHECK(!bind(listener, address, size) && !listen(listener, 1) &&
          !getsockname(listener, address, &size) && !connect(client, address, size));
    SOCKET server = accept(listener, NULL, NULL);
    struct linger reset = {.l_onoff = 1};
    CHECK(!setsockopt(client, SOL_SOCKET, SO_LINGER, (const char *)&reset, sizeof reset));
    closesocket(client);
    CHECK_LE(recv(server, &(char){0}, 1, 0), 0);
    bool kept = !getpeername(server, address, &size);
    closesocket(server);
    closesocket(listener);
    WSACleanup();
    return kept;
}

/* The conformance suite's puppet exits with 7 from its handler. Wine 10 sends the child SIGQUIT for
 * this event, which it also uses to kill a thread: the child loses one, and no handler runs. */
static bool delivers_ctrl_break(void)
{
    wchar_t program[MAX_PATH + 32], command[] = L"berth-puppet polite";
    CHECK(GetModuleFileNameW(NULL, program, MAX_PATH));
    lstrcpyW(wcsrchr(program, L'\\'), L"\\process\\berth-puppet.exe");
    HANDLE ready;
    STARTUPINFOW startup = {.cb = sizeof startup, .dwFlags = STARTF_USESTDHANDLES};
    SECURITY_ATTRIBUTES inherited = {.nLength = sizeof inherited, .bInheritHandle = TRUE};
    CHECK(CreatePipe(&ready, &startup.hStdOutput, &inherited, 0));
    PROCESS_INFORMATION child;
    CHECK(CreateProcessW(program, command, NULL, NULL, TRUE, CREATE_NEW_PROCESS_GROUP, NULL, NULL,
                         &startup, &child));
    DWORD size, code;
    CHECK(CloseHandle(startup.hStdOutput) && ReadFile(ready, &(char){0}, 1, &size, NULL));
    if (GenerateConsoleCtrlEvent(CTRL_BREAK_EVENT, child.dwProcessId))
        WaitForSingleObject(child.hProcess, PATIENCE_MS);
    CHECK(GetExitCodeProcess(child.hProcess, &code));
    TerminateProcess(child.hProcess, 1);
    CHECK(CloseHandle(child.hThread) && CloseHandle(child.hProcess) && CloseHandle(ready));
    return code == 7;
}

void need_behaviour(enum behaviour behaviour)
{
    static const struct {
        bool (*probe)(void);
        const char *lack;
    } behaviours[] = {
        [CTRL_BREAK] = {delivers_ctrl_break, "this Wine runs no handler for Ctrl-Break here"},
        [CONCURRENCY_LIMIT] = {limits_concurrency, "this Wine ignores the concurrency value"},
        [LAST_IN_FIRST_OUT] = {wakes_the_last_first, "this Wine wakes threads first in, first out"},
        [MAILSLOTS_ON_PORTS] = {takes_mailslots, "this Wine puts no mailslot on a completion port"},
        [PEER_AFTER_RESET] = {keeps_the_peer_after_a_reset, "this Wine forgets a peer at a reset"},
    };
    if (under_wine() && !behaviours[behaviour].probe())
        SKIP(behaviours[behaviour].lack);
}

/* Whether this Wine has what Windows has. Each probe makes the system's own calls, and none of
 * berth's. */
#include "probes.h"

#include "thread_state.h"

#include <stdio.h>
#include <string.h>
#include <wchar.h>
#include <winsock2.h>
#include <ws2tcpip.h>

/* These rest on the two above. */
#include <mswsock.h>
#include <psapi.h>
#include <winioctl.h>

/* How long to wait for what may never come. A slow machine can only cause a skip. */
#define DOUBT_MS 1000

/* For a function that a release may not export. */
static void (*exported(const wchar_t *module, const char *name))(void)
{
    return (void (*)(void))GetProcAddress(LoadLibraryW(module), name);
}

/* Completion ports */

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

/* With FileReplaceCompletionInformation, and no new port. */
static bool lets_a_socket_leave(void)
{
    typedef NTSTATUS NTAPI setter(HANDLE, IO_STATUS_BLOCK *, void *, ULONG, int);
    setter *set = (setter *)exported(L"ntdll.dll", "NtSetInformationFile");
    HANDLE port = open_port(1);
    SOCKET member = socket(AF_INET, SOCK_STREAM, 0);
    void *port_and_key[2] = {NULL, NULL};
    IO_STATUS_BLOCK outcome;
    CHECK(CreateIoCompletionPort((HANDLE)member, port, 0, 0));
    bool left =
        NT_SUCCESS(set((HANDLE)member, &outcome, (void *)port_and_key, sizeof port_and_key, 61));
    CHECK(!closesocket(member) && CloseHandle(port));
    return left;
}

/* Threads and processes */

/* Starts the conformance suite's puppet, and waits for its first output or its end. */
static PROCESS_INFORMATION start_puppet(wchar_t *command)
{
    wchar_t program[MAX_PATH + 32];
    CHECK(GetModuleFileNameW(NULL, program, MAX_PATH));
    lstrcpyW(wcsrchr(program, L'\\'), L"\\process\\berth-puppet.exe");
    HANDLE ready;
    STARTUPINFOW startup = {.cb = sizeof startup, .dwFlags = STARTF_USESTDHANDLES};
    SECURITY_ATTRIBUTES inherited = {.nLength = sizeof inherited, .bInheritHandle = TRUE};
    CHECK(CreatePipe(&ready, &startup.hStdOutput, &inherited, 0));
    PROCESS_INFORMATION child;
    CHECK(CreateProcessW(program, command, NULL, NULL, TRUE, CREATE_NEW_PROCESS_GROUP, NULL, NULL,
                         &startup, &child));
    CHECK(CloseHandle(startup.hStdOutput) && CloseHandle(child.hThread));
    ReadFile(ready, &(char){0}, 1, &(DWORD){0}, NULL);
    CHECK(CloseHandle(ready));
    return child;
}

/* The puppet exits with 7 from its handler. Wine 8 refuses this event for a child. Wine 10 accepts
 * it on a terminal and sends the child SIGQUIT, which it also uses to kill a thread: the child
 * loses one, and no handler runs. */
static bool delivers_ctrl_break(void)
{
    PROCESS_INFORMATION child = start_puppet((wchar_t[]){L"berth-puppet polite"});
    if (GenerateConsoleCtrlEvent(CTRL_BREAK_EVENT, child.dwProcessId))
        WaitForSingleObject(child.hProcess, PATIENCE_MS);
    DWORD code;
    CHECK(GetExitCodeProcess(child.hProcess, &code));
    TerminateProcess(child.hProcess, 1);
    CHECK(CloseHandle(child.hProcess));
    return code == 7;
}

static bool tells_thread_states(void)
{
    typedef NTSTATUS NTAPI query(HANDLE, int, void *, ULONG, ULONG *);
    query *ask = (query *)exported(L"ntdll.dll", "NtQueryInformationThread");
    SYSTEM_THREAD_INFORMATION state;
    return NT_SUCCESS(ask(GetCurrentThread(), THREAD_SCHEDULING_STATE, &state, sizeof state, NULL));
}

/* Wine asks Linux, whose process may linger for a moment. As that goes, it can deny the access. */
static bool keeps_usage_after_an_exit(void)
{
    HANDLE child = start_puppet((wchar_t[]){L"berth-puppet use 16"}).hProcess;
    CHECK_EQ(WaitForSingleObject(child, PATIENCE_MS), WAIT_OBJECT_0);
    Sleep(DOUBT_MS);
    PROCESS_MEMORY_COUNTERS memory;
    bool kept = K32GetProcessMemoryInfo(child, &memory, sizeof memory) &&
                memory.PeakWorkingSetSize >= (size_t)16 << 20;
    CHECK(CloseHandle(child));
    return kept;
}

/* Pipes */

static const char *name_under(const char *device)
{
    static char name[64];
    (void)snprintf(name, sizeof name, "\\\\.\\%s\\berth-probe-%lu", device, GetCurrentProcessId());
    return name;
}

static HANDLE serve_pipe(DWORD mode)
{
    return CreateNamedPipeA(name_under("pipe"), mode, 0, PIPE_UNLIMITED_INSTANCES, 0, 0, 0, NULL);
}

/* Whether it was opened. It is closed again. */
static bool is_granted(HANDLE object)
{
    return object != INVALID_HANDLE_VALUE && CloseHandle(object);
}

static bool refuses_a_second_first_instance(void)
{
    HANDLE first = serve_pipe(PIPE_ACCESS_DUPLEX | FILE_FLAG_FIRST_PIPE_INSTANCE);
    bool granted = is_granted(serve_pipe(PIPE_ACCESS_DUPLEX | FILE_FLAG_FIRST_PIPE_INSTANCE));
    CHECK(is_granted(first));
    return !granted;
}

/* Wine checks only GENERIC_WRITE against the direction. */
static bool refuses_a_writer_against_the_direction(void)
{
    HANDLE server = serve_pipe(PIPE_ACCESS_OUTBOUND);
    bool granted = is_granted(CreateFileA(name_under("pipe"), GENERIC_READ | FILE_WRITE_DATA, 0,
                                          NULL, OPEN_EXISTING, 0, NULL));
    CHECK(is_granted(server));
    return !granted;
}

static bool keeps_a_message_that_does_not_fit(void)
{
    HANDLE mailslot = CreateMailslotA(name_under("mailslot"), 0, 0, NULL);
    HANDLE client = CreateFileA(name_under("mailslot"), GENERIC_WRITE, FILE_SHARE_READ, NULL,
                                OPEN_EXISTING, 0, NULL);
    DWORD size;
    CHECK(WriteFile(client, "ab", 2, &size, NULL));
    bool kept = !ReadFile(mailslot, &(char){0}, 1, &size, NULL) &&
                GetLastError() == ERROR_INSUFFICIENT_BUFFER;
    CHECK(CloseHandle(client) && CloseHandle(mailslot));
    return kept;
}

/* Sockets */

static struct sockaddr_in address_of(uint32_t host, u_short port)
{
    return (struct sockaddr_in){
        .sin_family = AF_INET, .sin_port = port, .sin_addr.s_addr = htonl(host)};
}

/* Stores the port, in the network's byte order. */
static SOCKET bound(int type, uint32_t host, u_short *port)
{
    struct sockaddr_in own = address_of(host, 0);
    SOCKET made = socket(AF_INET, type, 0);
    CHECK(!bind(made, (void *)&own, sizeof own) &&
          !getsockname(made, (void *)&own, &(int){sizeof own}));
    *port = own.sin_port;
    return made;
}

static bool set_option(SOCKET socket, int level, int name, DWORD value)
{
    return !setsockopt(socket, level, name, (const char *)&value, sizeof value);
}

static bool closing(SOCKET socket, bool answer)
{
    CHECK(!closesocket(socket));
    return answer;
}

static bool becomes_readable(SOCKET socket)
{
    return WSAPoll(&(WSAPOLLFD){.fd = socket, .events = POLLRDNORM}, 1, DOUBT_MS) == 1;
}

static SOCKET connection(SOCKET *peer)
{
    u_short port;
    SOCKET listener = bound(SOCK_STREAM, INADDR_LOOPBACK, &port);
    struct sockaddr_in address = address_of(INADDR_LOOPBACK, port);
    *peer = socket(AF_INET, SOCK_STREAM, 0);
    CHECK(!listen(listener, 1) && !connect(*peer, (void *)&address, sizeof address));
    SOCKET accepted = accept(listener, NULL, NULL);
    CHECK(closing(listener, accepted != INVALID_SOCKET));
    return accepted;
}

static SOCKET reset_connection(void)
{
    SOCKET peer, own = connection(&peer);
    struct linger reset = {.l_onoff = 1};
    CHECK(closing(peer,
                  !setsockopt(peer, SOL_SOCKET, SO_LINGER, (const char *)&reset, sizeof reset)));
    return own;
}

static bool keeps_the_peer_after_a_reset(void)
{
    SOCKET own = reset_connection();
    struct sockaddr_in peer;
    CHECK_LE(recv(own, &(char){0}, 1, 0), 0);
    return closing(own, !getpeername(own, (void *)&peer, &(int){sizeof peer}));
}

/* Wine's server takes the error for itself, and the owner reads the end of the stream. */
static bool keeps_a_reset_after_a_poll(void)
{
    SOCKET own = reset_connection();
    return closing(own, becomes_readable(own) && recv(own, &(char){0}, 1, 0) < 0);
}

/* SIO_TCP_INFO. Without it the close of a layered stream does not wait for delivery, and a relay
 * does not see a slow reader's progress within the system's buffer. */
static bool tells_what_is_undelivered(void)
{
    SOCKET peer, own = connection(&peer);
    DWORD version = 0, size;
    uint64_t figures[32];
    bool told = !WSAIoctl(own, _WSAIORW(IOC_VENDOR, 39), &version, sizeof version, figures,
                          sizeof figures, &size, NULL, NULL);
    return closing(own, closing(peer, told));
}

static bool takes_an_index_for_multicast(void)
{
    SOCKET udp = socket(AF_INET, SOCK_DGRAM, 0);
    return closing(udp, set_option(udp, IPPROTO_IP, IP_MULTICAST_IF, htonl(1)));
}

static bool names_a_send_with_no_peer(void)
{
    SOCKET udp = bound(SOCK_DGRAM, INADDR_LOOPBACK, &(u_short){0});
    return closing(udp, send(udp, "x", 1, 0) < 0 && (WSAGetLastError() == WSAENOTCONN ||
                                                     WSAGetLastError() == WSAEDESTADDRREQ));
}

static bool names_a_group_that_was_not_joined(void)
{
    SOCKET udp = socket(AF_INET6, SOCK_DGRAM, 0);
    struct ipv6_mreq group = {.ipv6mr_multiaddr.s6_addr = {0xFF, 0x11, [15] = 1},
                              .ipv6mr_interface = 1};
    return closing(
        udp, setsockopt(udp, IPPROTO_IPV6, IPV6_LEAVE_GROUP, (const char *)&group, sizeof group) &&
                 WSAGetLastError() == WSAEADDRNOTAVAIL);
}

/* The source address stands for the ECN mark too, which goes the same way. */
static bool heeds_a_sends_control_data(void)
{
    u_short port;
    SOCKET udp = bound(SOCK_DGRAM, INADDR_ANY, &port);
    struct sockaddr_in to = address_of(INADDR_LOOPBACK, port), from;
    struct {
        WSACMSGHDR header;
        IN_PKTINFO source;
    } control = {{sizeof control, IPPROTO_IP, IP_PKTINFO},
                 {.ipi_addr.s_addr = htonl(INADDR_LOOPBACK + 1)}};
    WSABUF data = {1, &(char){0}};
    WSAMSG message = {(void *)&to, sizeof to, &data, 1, {sizeof control, (char *)&control}, 0};
    bool came = !WSASendMsg(udp, &message, 0, &(DWORD){0}, NULL, NULL) && becomes_readable(udp) &&
                recvfrom(udp, data.buf, 1, 0, (void *)&from, &(int){sizeof from}) == 1;
    return closing(udp, came && from.sin_addr.s_addr == control.source.ipi_addr.s_addr);
}

/* A socket bound to `host` that has sent a broadcast to its own port, on the loopback interface. */
static SOCKET broadcaster(uint32_t host)
{
    u_short port;
    SOCKET udp = bound(SOCK_DGRAM, host, &port);
    struct sockaddr_in to = address_of(0x7FFFFFFF, port);
    CHECK(set_option(udp, SOL_SOCKET, SO_BROADCAST, 1));
    CHECK_EQ(sendto(udp, "x", 1, 0, (void *)&to, sizeof to), 1);
    return udp;
}

static bool flags_a_broadcast(void)
{
    SOCKET udp = broadcaster(INADDR_ANY);
    GUID name = WSAID_WSARECVMSG;
    LPFN_WSARECVMSG receive;
    DWORD size;
    CHECK(!WSAIoctl(udp, SIO_GET_EXTENSION_FUNCTION_POINTER, &name, sizeof name, (void *)&receive,
                    sizeof receive, &size, NULL, NULL));
    WSAMSG message = {.lpBuffers = &(WSABUF){1, &(char){0}}, .dwBufferCount = 1};
    return closing(udp, becomes_readable(udp) && !receive(udp, &message, &size, NULL, NULL) &&
                            (message.dwFlags & MSG_BCAST));
}

static bool broadcasts_to_the_interface(void)
{
    SOCKET udp = broadcaster(INADDR_LOOPBACK);
    return closing(udp, becomes_readable(udp));
}

static bool has_no_limit_on_loopback(void)
{
    static const char datagram[65520];
    SOCKET udp = socket(AF_INET6, SOCK_DGRAM, 0);
    struct sockaddr_in6 own = {.sin6_family = AF_INET6, .sin6_addr.s6_addr[15] = 1};
    bool sent = !bind(udp, (void *)&own, sizeof own) &&
                !getsockname(udp, (void *)&own, &(int){sizeof own}) &&
                set_option(udp, IPPROTO_IPV6, IPV6_DONTFRAG, 1) &&
                sendto(udp, datagram, sizeof datagram, 0, (void *)&own, sizeof own) > 0;
    return closing(udp, sent);
}

static bool names_interfaces_as_windows_does(void)
{
    typedef ULONG WINAPI lookup(const char *);
    return ((lookup *)exported(L"iphlpapi.dll", "if_nametoindex"))("loopback_0") == 1;
}

/* Files. A probe's names lie in a folder of its own, which it leaves empty. */

#define SHARE_ALL (FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE)
enum { PATH_ROOM = 2 * MAX_PATH };

/* The last four results are valid. */
static const wchar_t *at(const wchar_t *name)
{
    static wchar_t paths[4][PATH_ROOM];
    static unsigned next;
    wchar_t *path = paths[next++ % 4], folder[MAX_PATH + 1];
    CHECK(GetTempPathW(ARRAYSIZE(folder), folder));
    (void)swprintf(path, PATH_ROOM, L"\\\\?\\%lsberth-probe-%lu%ls%ls", folder,
                   GetCurrentProcessId(), *name ? L"\\" : L"", name);
    return path;
}

/* It is removed as it is closed. */
static HANDLE new_file(const wchar_t *name)
{
    HANDLE file = CreateFileW(at(name), GENERIC_READ | GENERIC_WRITE | DELETE, SHARE_ALL, NULL,
                              CREATE_NEW, FILE_FLAG_DELETE_ON_CLOSE, NULL);
    CHECK(file != INVALID_HANDLE_VALUE);
    return file;
}

static HANDLE new_folder(const wchar_t *name, DWORD access, DWORD flags)
{
    CHECK(CreateDirectoryW(at(name), NULL));
    HANDLE folder = CreateFileW(at(name), access, SHARE_ALL, NULL, OPEN_EXISTING,
                                FILE_FLAG_BACKUP_SEMANTICS | flags, NULL);
    CHECK(folder != INVALID_HANDLE_VALUE);
    return folder;
}

static bool has_attribute(const wchar_t *path, DWORD attribute)
{
    DWORD attributes = GetFileAttributesW(path);
    return attributes != INVALID_FILE_ATTRIBUTES && (attributes & attribute);
}

static bool lists_a_files_names(void)
{
    typedef HANDLE WINAPI finder(const wchar_t *, DWORD, DWORD *, wchar_t *);
    finder *first = (finder *)exported(L"kernel32.dll", "FindFirstFileNameW");
    HANDLE file = new_file(L"file");
    wchar_t name[PATH_ROOM];
    HANDLE search = first ? first(at(L"file"), 0, &(DWORD){PATH_ROOM}, name) : INVALID_HANDLE_VALUE;
    CHECK(CloseHandle(file));
    return search != INVALID_HANDLE_VALUE && FindClose(search);
}

/* Wine follows a link of Linux's without showing it, so berth_file_open_in cannot stop one from
 * leading outside. */
static bool shows_the_hosts_links(void)
{
    return has_attribute(L"Z:\\proc\\self\\exe", FILE_ATTRIBUTE_REPARSE_POINT);
}

static bool makes_junctions(void)
{
    struct {
        DWORD tag;
        WORD size, reserved, target_offset, target_size, label_offset, label_size;
        wchar_t names[10];
    } point = {IO_REPARSE_TAG_MOUNT_POINT, sizeof point - 8, 0, 0, 14, 16, 0, L"\\??\\C:\\"};
    HANDLE folder = new_folder(L"junction", GENERIC_WRITE, FILE_FLAG_OPEN_REPARSE_POINT);
    bool made = DeviceIoControl(folder, FSCTL_SET_REPARSE_POINT, &point, sizeof point, NULL, 0,
                                &(DWORD){0}, NULL);
    CHECK(CloseHandle(folder) && RemoveDirectoryW(at(L"junction")));
    return made;
}

/* Without this, and without `dont_reparse`, berth_file_open_in denies such a file. */
static bool tells_a_long_real_path(void)
{
    wchar_t name[250] = {0}, path[2 * PATH_ROOM];
    HANDLE file = new_file(wmemset(name, L'n', ARRAYSIZE(name) - 1));
    bool told = GetFinalPathNameByHandleW(file, path, ARRAYSIZE(path), VOLUME_NAME_NT) > MAX_PATH;
    CHECK(CloseHandle(file));
    return told;
}

static void make_read_only(SECURITY_ATTRIBUTES *security)
{
    HANDLE file = CreateFileW(at(L"file"), GENERIC_WRITE, 0, security, CREATE_NEW,
                              FILE_ATTRIBUTE_READONLY, NULL);
    CHECK(is_granted(file));
}

static bool removing_read_only(bool answer)
{
    CHECK(SetFileAttributesW(at(L"file"), FILE_ATTRIBUTE_NORMAL) && DeleteFileW(at(L"file")));
    return answer;
}

/* Wine keeps no access list, but turns it into Linux's mode, which overrides read-only. */
static bool keeps_read_only_beside_an_access_list(void)
{
    SECURITY_DESCRIPTOR everyone;
    CHECK(InitializeSecurityDescriptor(&everyone, SECURITY_DESCRIPTOR_REVISION) &&
          SetSecurityDescriptorDacl(&everyone, TRUE, NULL, FALSE));
    make_read_only(&(SECURITY_ATTRIBUTES){sizeof(SECURITY_ATTRIBUTES), &everyone, FALSE});
    return removing_read_only(has_attribute(at(L"file"), FILE_ATTRIBUTE_READONLY));
}

/* Wine's server, running as root, may write to any file. */
static bool enforces_read_only(void)
{
    make_read_only(NULL);
    return removing_read_only(
        !is_granted(CreateFileW(at(L"file"), GENERIC_WRITE, 0, NULL, OPEN_EXISTING, 0, NULL)));
}

/* With FileRenameInfoEx, FILE_RENAME_FLAG_REPLACE_IF_EXISTS and _POSIX_SEMANTICS. */
static bool replaces_an_open_file(void)
{
    struct {
        DWORD flags;
        HANDLE root;
        DWORD size;
        wchar_t name[PATH_ROOM];
    } rename = {.flags = 3};
    lstrcpyW(rename.name, at(L"old"));
    rename.size = (DWORD)(wcslen(rename.name) * sizeof(wchar_t));
    HANDLE old = new_file(L"old"), fresh = new_file(L"fresh");
    bool replaced =
        SetFileInformationByHandle(fresh, (FILE_INFO_BY_HANDLE_CLASS)22, &rename, sizeof rename);
    CHECK(CloseHandle(fresh) && CloseHandle(old));
    return replaced;
}

static bool makes_holes(void)
{
    static const char block[65536] = {1};
    HANDLE file = new_file(L"file");
    LONGLONG whole[2] = {0, sizeof block};
    DWORD size;
    CHECK(WriteFile(file, block, sizeof block, &size, NULL));
    bool made =
        DeviceIoControl(file, FSCTL_SET_SPARSE, NULL, 0, NULL, 0, &size, NULL) &&
        DeviceIoControl(file, FSCTL_SET_ZERO_DATA, whole, sizeof whole, NULL, 0, &size, NULL);
    CHECK(CloseHandle(file));
    return made;
}

/* Wine 8 reports success, and makes nothing. */
static bool makes_symbolic_links(void)
{
    return CreateSymbolicLinkW(at(L"link"), L"target",
                               SYMBOLIC_LINK_FLAG_ALLOW_UNPRIVILEGED_CREATE) &&
           DeleteFileW(at(L"link"));
}

/* Watches */

static struct {
    HANDLE tree;
    OVERLAPPED call;
    DWORD changes[256];
} watch;

static void watch_files(void)
{
    watch.call = (OVERLAPPED){.hEvent = CreateEventW(NULL, TRUE, FALSE, NULL)};
    CHECK(ReadDirectoryChangesW(watch.tree, watch.changes, sizeof watch.changes, TRUE,
                                FILE_NOTIFY_CHANGE_FILE_NAME, NULL, &watch.call, NULL));
}

static bool watch_was_told(void)
{
    bool told = WaitForSingleObject(watch.call.hEvent, DOUBT_MS) == WAIT_OBJECT_0;
    CancelIoEx(watch.tree, &watch.call);
    GetOverlappedResult(watch.tree, &watch.call, &(DWORD){0}, TRUE);
    CHECK(CloseHandle(watch.call.hEvent) && CloseHandle(watch.tree));
    return told;
}

/* Wine watches a subdirectory only once it has seen it being made, and misses what came before. */
static bool hears_in_a_folder(bool moved_in)
{
    watch.tree = new_folder(L"tree", FILE_LIST_DIRECTORY, FILE_FLAG_OVERLAPPED);
    CHECK(CreateDirectoryW(at(moved_in ? L"outside" : L"tree\\sub"), NULL));
    watch_files();
    CHECK(!moved_in || MoveFileW(at(L"outside"), at(L"tree\\sub")));
    CHECK(CloseHandle(new_file(L"tree\\sub\\file")));
    bool told = watch_was_told();
    CHECK(RemoveDirectoryW(at(L"tree\\sub")) && RemoveDirectoryW(at(L"tree")));
    return told;
}

static bool hears_in_a_moved_folder(void)
{
    return hears_in_a_folder(true);
}

static bool hears_in_an_old_folder(void)
{
    return hears_in_a_folder(false);
}

/* Under Wine a removed directory stays until its last handle is closed, and nothing says so. */
static bool hears_of_its_removal(void)
{
    watch.tree = new_folder(L"tree", FILE_LIST_DIRECTORY, FILE_FLAG_OVERLAPPED);
    watch_files();
    CHECK(RemoveDirectoryW(at(L"tree")));
    return watch_was_told();
}

#define PROBE(behaviour, probe, lack) [behaviour] = {#behaviour, probe, "this Wine " lack}

static const struct {
    const char *name;
    bool (*probe)(void);
    const char *lack;
} probes[BEHAVIOURS] = {
    PROBE(CONCURRENCY_LIMIT, limits_concurrency, "ignores the concurrency value"),
    PROBE(LAST_IN_FIRST_OUT, wakes_the_last_first, "wakes threads first in, first out"),
    PROBE(LEAVING_A_PORT, lets_a_socket_leave, "cannot take a socket off a completion port"),
    PROBE(CTRL_BREAK, delivers_ctrl_break, "runs no handler for Ctrl-Break here"),
    PROBE(THREAD_STATES, tells_thread_states, "cannot say whether a thread is blocked"),
    PROBE(USAGE_AFTER_EXIT, keeps_usage_after_an_exit,
          "has no figures for a process that has ended"),
    PROBE(FIRST_PIPE_INSTANCE, refuses_a_second_first_instance,
          "ignores FILE_FLAG_FIRST_PIPE_INSTANCE"),
    PROBE(ONE_WAY_PIPES, refuses_a_writer_against_the_direction,
          "lets a client write to an outbound pipe"),
    PROBE(WHOLE_MAILSLOT_MESSAGES, keeps_a_message_that_does_not_fit,
          "cuts a mailslot's message short"),
    PROBE(BROADCAST_FLAG, flags_a_broadcast, "does not set MSG_BCAST"),
    PROBE(DELIVERY_FIGURES, tells_what_is_undelivered, "does not tell what it has yet to deliver"),
    PROBE(MULTICAST_BY_INDEX, takes_an_index_for_multicast,
          "takes no interface index for IP_MULTICAST_IF"),
    PROBE(NOT_CONNECTED_ERROR, names_a_send_with_no_peer, "has no error for a send with no peer"),
    PROBE(NOT_JOINED_ERROR, names_a_group_that_was_not_joined,
          "has no error for a group that was not joined"),
    PROBE(PEER_AFTER_RESET, keeps_the_peer_after_a_reset, "forgets a peer at a reset"),
    PROBE(RESET_AFTER_POLL, keeps_a_reset_after_a_poll, "forgets a reset that a poll has seen"),
    PROBE(SEND_CONTROL, heeds_a_sends_control_data, "ignores a send's control data"),
    PROBE(BROADCAST_TO_INTERFACE, broadcasts_to_the_interface,
          "delivers a broadcast as Linux does"),
    PROBE(LOOPBACK_WITHOUT_LIMIT, has_no_limit_on_loopback, "has Linux's limit on loopback"),
    PROBE(WINDOWS_INTERFACE_NAMES, names_interfaces_as_windows_does,
          "names interfaces as Linux does"),
    PROBE(FILE_NAME_LISTS, lists_a_files_names, "does not list a file's names"),
    PROBE(HOST_LINKS_SHOWN, shows_the_hosts_links, "shows a link of Linux's as a plain file"),
    PROBE(JUNCTIONS, makes_junctions, "makes no junctions"),
    PROBE(LONG_REAL_PATHS, tells_a_long_real_path, "cannot tell a real path beyond MAX_PATH"),
    PROBE(PRIVATE_READ_ONLY, keeps_read_only_beside_an_access_list,
          "lets an access list override read-only"),
    PROBE(READ_ONLY_ENFORCED, enforces_read_only, "lets this user write to a read-only file"),
    PROBE(REPLACING_OPEN_FILES, replaces_an_open_file, "cannot replace an open file"),
    PROBE(SPARSE_FILES, makes_holes, "makes no holes"),
    PROBE(SYMBOLIC_LINKS, makes_symbolic_links, "makes no symbolic links"),
    PROBE(WATCH_OF_MOVED_FOLDERS, hears_in_a_moved_folder,
          "does not watch a directory that moves in"),
    PROBE(WATCH_OF_OLD_FOLDERS, hears_in_an_old_folder,
          "watches only the directories that it sees being made"),
    PROBE(WATCH_OF_REMOVAL, hears_of_its_removal,
          "does not tell a watch that its directory is removed"),
};

const char *behaviour_name(enum behaviour behaviour)
{
    return probes[behaviour].name;
}

const char *lack_of(enum behaviour behaviour)
{
    if (!under_wine())
        return NULL;
    CHECK_EQ(WSAStartup(MAKEWORD(2, 2), &(WSADATA){0}), 0);
    CreateDirectoryW(at(L""), NULL);
    bool present = probes[behaviour].probe();
    RemoveDirectoryW(at(L""));
    WSACleanup();
    return present ? NULL : probes[behaviour].lack;
}

/* Attaching the system's objects to handles, and closing them. */
#include "io/handle.h"
#include "backend/backend.h"
#include "child/child.h"
#include "fs/fs.h"
#include "io/watch.h"
#include "iocp/iocp.h"
#include "net/net.h"
#include "objects/backend.h"
#include "stream/stream.h"
#include "sys/errors.h"

#include <stdlib.h>

/* ---- Attaching and closing ---- */

#define FILE_NOTIFICATION_MODES ((FILE_INFORMATION_CLASS)41)
#define SYNCHRONOUS (FILE_SYNCHRONOUS_IO_ALERT | FILE_SYNCHRONOUS_IO_NONALERT)
#define NT_INVALID_HANDLE ((NTSTATUS)0xC0000008)

/* For the classes of information that are one word of flags. */
static NTSTATUS query_flags(HANDLE object, FILE_INFORMATION_CLASS which, ULONG *flags)
{
    IO_STATUS_BLOCK outcome;
    *flags = 0;
    return NtQueryInformationFile(object, &outcome, flags, sizeof *flags, which);
}

static bool protocol_of(SOCKET socket, WSAPROTOCOL_INFOW *protocol)
{
    int size = sizeof *protocol;
    return getsockopt(socket, SOL_SOCKET, SO_PROTOCOL_INFOW, (char *)protocol, &size) == 0;
}

static void identify_socket(SOCKET socket, const WSAPROTOCOL_INFOW *protocol, brt_identity *is)
{
    bool ip = protocol->iAddressFamily == AF_INET || protocol->iAddressFamily == AF_INET6;
    if (ip) {
        is->family = protocol->iAddressFamily == AF_INET6 ? BERTH_IPV6 : BERTH_IPV4;
    }
    if (ip && protocol->iSocketType == SOCK_DGRAM) {
        is->kind = BRT_HANDLE_UDP;
        return;
    }
    if (protocol->iSocketType != SOCK_STREAM) {
        is->kind = BRT_HANDLE_FOREIGN;
        return;
    }
    BOOL listens = FALSE;
    int size = sizeof listens;
    getsockopt(socket, SOL_SOCKET, SO_ACCEPTCONN, (char *)&listens, &size);
    if (ip) {
        is->kind = listens ? BRT_HANDLE_TCP_LISTENER : BRT_HANDLE_TCP;
    } else {
        is->kind = listens ? BRT_HANDLE_LOCAL_LISTENER : BRT_HANDLE_LOCAL;
    }
}

static void identify_file(HANDLE file, ULONG mode, brt_identity *is)
{
    if (brt_attributes_of(file) & FILE_ATTRIBUTE_DIRECTORY) {
        is->kind = BRT_HANDLE_DIRECTORY;
        is->file_flags = BERTH_FILE_DIRECTORY;
        return;
    }
    ULONG access;
    query_flags(file, FileAccessInformation, &access);
    is->kind = BRT_HANDLE_FILE;
    is->file_flags = (access & FILE_READ_DATA ? BERTH_FILE_READ : 0) |
                     (access & (FILE_WRITE_DATA | FILE_APPEND_DATA) ? BERTH_FILE_WRITE : 0);
    if (mode & FILE_NO_INTERMEDIATE_BUFFERING) {
        brt_identity_align(is, brt_sector_size_of(file));
    }
}

berth_status brt_iocp_identify(berth_native native, brt_identity *is)
{
    WSAPROTOCOL_INFOW protocol;
    if (protocol_of((SOCKET)native, &protocol)) {
        identify_socket((SOCKET)native, &protocol, is);
        return BERTH_OK;
    }
    HANDLE object = (HANDLE)native;
    ULONG mode;
    NTSTATUS status = query_flags(object, FileModeInformation, &mode);
    if (status == NT_INVALID_HANDLE) {
        return brt_fail(BERTH_INVALID_ARGUMENT, ERROR_INVALID_HANDLE);
    }
    if (!NT_SUCCESS(status)) {
        /* A console need not answer. An event or the like can only be waited on. */
        is->kind = GetFileType(object) == FILE_TYPE_CHAR ? BRT_HANDLE_PIPE : BRT_HANDLE_FOREIGN;
        return BERTH_OK;
    }
    /* A file that is not overlapped has a position, which a read at an offset would move under
     * those who share it. So it is a stream. */
    if (GetFileType(object) == FILE_TYPE_DISK &&
        (!(mode & SYNCHRONOUS) || (brt_attributes_of(object) & FILE_ATTRIBUTE_DIRECTORY))) {
        identify_file(object, mode, is);
    } else {
        is->kind = BRT_HANDLE_PIPE;
    }
    return BERTH_OK;
}

/* berth's own local streams are named pipes. An adopted one is a socket, because an adopted pipe is
 * a BRT_HANDLE_PIPE. */
static bool is_socket(brt_identity is)
{
    return is.kind == BRT_HANDLE_TCP || is.kind == BRT_HANDLE_TCP_LISTENER ||
           is.kind == BRT_HANDLE_UDP || (is.kind == BRT_HANDLE_LOCAL && is.adopted);
}

/* Whether it is one of the process's standard handles, or a duplicate of one. The program that
 * started this one may be making calls of its own on it, whose packets must not come here. */
static bool is_standard(HANDLE object)
{
    static const DWORD standard[] = {STD_INPUT_HANDLE, STD_OUTPUT_HANDLE, STD_ERROR_HANDLE};
    for (size_t i = 0; i < ARRAYSIZE(standard); i++) {
        if (NtCompareObjects(object, GetStdHandle(standard[i])) == 0) {
            return true;
        }
    }
    return false;
}

/* With PIPE_NOWAIT, even an overlapped read fails rather than wait. */
static bool never_waits(HANDLE pipe)
{
    DWORD state;
    return GetNamedPipeHandleStateW(pipe, &state, NULL, NULL, NULL, NULL, 0) &&
           (state & PIPE_NOWAIT);
}

/* Gives an adopted pipe or device helper threads, if the port could serve it only by changing it.
 */
static DWORD add_helpers_if_needed(berth_handle *handle)
{
    HANDLE object = brt_object_of(handle);
    DWORD type = GetFileType(object);
    ULONG mode;
    ULONG access;
    bool mode_known = NT_SUCCESS(query_flags(object, FileModeInformation, &mode));
    query_flags(object, FileAccessInformation, &access);
    bool socket = brt_is_socket(object); /* only a standard stream can be */
    brt_stream_traits traits = {
        .synchronous = !mode_known || (mode & SYNCHRONOUS),
        .two_way = (access & FILE_READ_DATA) && (access & FILE_WRITE_DATA),
        .pipe = type == FILE_TYPE_PIPE && !socket,
        .socket = socket,
        .serial = type == FILE_TYPE_CHAR && GetCommTimeouts(object, &(COMMTIMEOUTS){0}),
    };
    brt_device *device = brt_device_of(handle);
    if (traits.serial || socket || (traits.synchronous && type == FILE_TYPE_DISK)) {
        device->messages = false;
    }
    device->off_the_port = traits.synchronous || socket || is_standard(object);
    bool needed = device->off_the_port || traits.serial || (traits.pipe && never_waits(object));
    return needed ? brt_helpers_open(handle, traits) : 0;
}

/* Skipping the packet on success cannot be turned off, so a handle that comes with it keeps it. On
 * a UDP socket it leaves no sure way to tell whether a packet will follow. */
static berth_status check_adopted(berth_handle *handle)
{
    HANDLE object = brt_object_of(handle);
    ULONG flags;
    query_flags(object, FileModeInformation, &flags);
    if (flags & SYNCHRONOUS) {
        return BERTH_INVALID_ARGUMENT;
    }
    query_flags(object, FILE_NOTIFICATION_MODES, &flags);
    bool skips = flags & FILE_SKIP_COMPLETION_PORT_ON_SUCCESS;
    brt_device_of(handle)->skips = skips;
    bool unfit = handle->is.kind == BRT_HANDLE_LOCAL_LISTENER ||
                 (handle->is.kind == BRT_HANDLE_UDP && skips);
    return unfit ? BERTH_NOT_SUPPORTED : BERTH_OK;
}

/* Overlapped calls wait all the same. This is for the plain calls that fill a batch. */
static void make_non_blocking(const berth_handle *handle)
{
    u_long on = 1;
    ioctlsocket(brt_socket_of(handle), (long)FIONBIO, &on);
}

/* Children that the program starts later still get its standard handles. */
static void stop_inheriting(HANDLE object)
{
    if (object != GetStdHandle(STD_INPUT_HANDLE) && object != GetStdHandle(STD_OUTPUT_HANDLE) &&
        object != GetStdHandle(STD_ERROR_HANDLE)) {
        SetHandleInformation(object, HANDLE_FLAG_INHERIT, 0);
    }
}

/* A layered provider whose sockets are not kernel handles loses completions if they are skipped. */
static void prepare_tcp(berth_handle *handle)
{
    WSAPROTOCOL_INFOW protocol;
    UCHAR modes = FILE_SKIP_COMPLETION_PORT_ON_SUCCESS | FILE_SKIP_SET_EVENT_ON_HANDLE;
    if (brt_has_feature(handle, BRT_SKIP_ON_SUCCESS) &&
        protocol_of(brt_socket_of(handle), &protocol) &&
        (protocol.dwServiceFlags1 & XP1_IFS_HANDLES) &&
        SetFileCompletionNotificationModes(brt_object_of(handle), modes)) {
        brt_device_of(handle)->skips = true;
    }
    brt_options_attach(handle);
}

static void prepare_udp(berth_handle *handle)
{
    SOCKADDR_INET peer;
    int size = sizeof peer;
    make_non_blocking(handle);
    brt_udp_set_peer(handle, handle->is.adopted &&
                                 !getpeername(brt_socket_of(handle), (SOCKADDR *)&peer, &size));
}

static void prepare_file(berth_handle *handle)
{
    ULONG access = FILE_WRITE_DATA;
    if (handle->is.adopted) {
        query_flags(brt_object_of(handle), FileAccessInformation, &access);
    }
    brt_device_of(handle)->appends_only = !(access & FILE_WRITE_DATA);
    brt_file_prepare(handle);
}

/* Association cannot be undone either, so nothing after it may fail. */
static berth_status associate(berth_handle *handle)
{
    berth_status status = handle->is.adopted ? check_adopted(handle) : BERTH_OK;
    if (status) {
        return status;
    }
    DWORD code = brt_associate(handle->home.port, brt_object_of(handle), BRT_PACKET_STEP);
    if (code == ERROR_INVALID_PARAMETER && handle->is.adopted) {
        return brt_fail(BERTH_IN_USE, (int32_t)code);
    }
    return brt_checked(code);
}

static berth_status attach_adopted_pipe(berth_handle *handle)
{
    brt_device *device = brt_device_of(handle);
    berth_status status = brt_checked(add_helpers_if_needed(handle));
    if (!status && !device->off_the_port) {
        status = associate(handle);
    }
    if (status) {
        brt_helpers_close(device->helpers);
    }
    return status;
}

static berth_status attach_udp(berth_handle *handle)
{
    berth_status status = brt_udp_attach(handle);
    status = status ? status : associate(handle);
    if (status) {
        brt_udp_release(handle);
    }
    return status;
}

berth_status brt_iocp_attach(berth_handle *handle)
{
    brt_identity is = handle->is;
    *brt_device_of(handle) = (brt_device){.socket = is_socket(is)};
    if (is.kind == BRT_HANDLE_PROCESS || is.kind == BRT_HANDLE_WATCH) {
        return BERTH_OK;
    }
    if (is.kind == BRT_HANDLE_FOREIGN) {
        return brt_checked(brt_readiness_attach(handle));
    }
    if (is.kind == BRT_HANDLE_PIPE || (is.kind == BRT_HANDLE_LOCAL && !is.adopted)) {
        brt_device_of(handle)->messages = brt_may_carry_messages(brt_object_of(handle));
    }
    if (!is.adopted && (is.kind == BRT_HANDLE_LOCAL || is.kind == BRT_HANDLE_LOCAL_LISTENER)) {
        return BERTH_OK; /* pipe.c puts each on the port as it makes it */
    }
    berth_status status = is.kind == BRT_HANDLE_UDP                  ? attach_udp(handle)
                          : is.adopted && is.kind == BRT_HANDLE_PIPE ? attach_adopted_pipe(handle)
                                                                     : associate(handle);
    if (status) {
        return status;
    }
    if (is.adopted) {
        stop_inheriting(brt_object_of(handle));
    }
    if (is.kind == BRT_HANDLE_TCP) {
        prepare_tcp(handle);
    } else if (is.kind == BRT_HANDLE_UDP) {
        prepare_udp(handle);
    } else if (is.kind == BRT_HANDLE_FILE) {
        prepare_file(handle);
    }
    return BERTH_OK;
}

/* An adopted socket may be set to linger, and its close would then block, or be refused. Without
 * that, the system sends the rest in the background. */
static void close_socket(SOCKET socket, bool adopted)
{
    LINGER linger;
    int size = sizeof linger;
    if (adopted && !getsockopt(socket, SOL_SOCKET, SO_LINGER, (char *)&linger, &size) &&
        linger.l_onoff && linger.l_linger) {
        setsockopt(socket, SOL_SOCKET, SO_LINGER, (const char *)&(LINGER){0}, sizeof linger);
    }
    closesocket(socket);
}

void brt_iocp_discard(berth_native native, brt_identity is)
{
    if (is_socket(is)) {
        close_socket((SOCKET)native, is.adopted);
    } else if (is.kind == BRT_HANDLE_PIPE && is.adopted && brt_is_socket((HANDLE)native)) {
        closesocket((SOCKET)native);
    } else {
        CloseHandle((HANDLE)native);
    }
}

void brt_iocp_release(berth_handle *handle)
{
    if (handle->is.kind == BRT_HANDLE_PROCESS) {
        brt_child_release(handle);
    }
    if (brt_has_helpers(handle)) {
        brt_helpers_close(brt_device_of(handle)->helpers);
    }
    if (handle->is.kind == BRT_HANDLE_FILE) {
        brt_file_unlock_all(handle);
    }
    /* Clear the value before closing it, since the system can then reuse it for berth_adopt. */
    berth_native native = atomic_exchange(&handle->native, -1);
    if (native != -1 && handle->is.kind != BRT_HANDLE_FOREIGN) {
        brt_iocp_discard(native, handle->is);
    }
    if (handle->is.kind == BRT_HANDLE_LOCAL_LISTENER) {
        brt_pipe_listener_release(handle);
    } else if (handle->is.kind == BRT_HANDLE_DIRECTORY) {
        brt_listing_release(handle);
    } else if (handle->is.kind == BRT_HANDLE_WATCH) {
        brt_watch_free(brt_watch_of(handle));
    } else if (handle->is.kind == BRT_HANDLE_UDP) {
        brt_udp_release(handle);
    } else if (handle->is.kind != BRT_HANDLE_FILE) {
        free(brt_device_of(handle)->memory);
    }
}

static brt_result close_now(brt_op *op)
{
    brt_iocp_release(brt_op_handle(op));
    return brt_outcome(BERTH_OK, 0);
}

/* Closing a file can wait for a disk, a server or a virus scanner, and a child for its end. */
static brt_result close_begin(brt_op *op)
{
    berth_handle *handle = brt_op_handle(op);
    bool may_be_a_file = brt_handle_is(handle, BRT_ON(FILE) | BRT_ON(DIRECTORY) | BRT_ON(WATCH)) ||
                         brt_has_helpers(handle);
    return (may_be_a_file || handle->is.kind == BRT_HANDLE_PROCESS ? brt_on_file_thread
                                                                   : close_now)(op);
}

const brt_system_op brt_system_close = {.begin = close_begin, .perform = close_now};

/* ---- Standard streams ----
 * Standard streams and consoles. Whatever it is, a standard stream is served by helper threads. */

/* Winsock forbids DuplicateHandle for a socket. */
static berth_status duplicate_socket(SOCKET socket, HANDLE *copy)
{
    SOCKADDR_STORAGE peer;
    if (getpeername(socket, (SOCKADDR *)&peer, &(int){sizeof peer})) {
        return brt_fail(BERTH_NOT_SUPPORTED, WSAGetLastError());
    }
    WSAPROTOCOL_INFOW shared;
    if (WSADuplicateSocketW(socket, GetCurrentProcessId(), &shared)) {
        return brt_checked(GetLastError());
    }
    SOCKET made = WSASocketW(FROM_PROTOCOL_INFO, FROM_PROTOCOL_INFO, FROM_PROTOCOL_INFO, &shared, 0,
                             WSA_FLAG_OVERLAPPED | WSA_FLAG_NO_HANDLE_INHERIT);
    *copy = (HANDLE)made;
    return brt_checked(brt_code_unless(made != INVALID_SOCKET));
}

static berth_status duplicate(berth_port *port, HANDLE object, HANDLE *copy)
{
    brt_identity is = {0};
    if (!object || object == INVALID_HANDLE_VALUE ||
        port->backend->sync_calls->identify((berth_native)object, &is) == BERTH_INVALID_ARGUMENT) {
        return brt_fail(BERTH_NOT_FOUND, ERROR_INVALID_HANDLE);
    }
    if (brt_is_socket(object)) {
        return duplicate_socket((SOCKET)object, copy);
    }
    if (is.kind != BRT_HANDLE_PIPE) {
        return BERTH_NOT_SUPPORTED;
    }
    HANDLE self = GetCurrentProcess();
    return brt_checked(brt_code_unless(
        DuplicateHandle(self, object, self, copy, 0, FALSE, DUPLICATE_SAME_ACCESS)));
}

berth_status brt_standard_open(berth_port *port, berth_standard which, berth_handle **stream)
{
    static const DWORD names[] = {STD_INPUT_HANDLE, STD_OUTPUT_HANDLE, STD_ERROR_HANDLE};
    brt_identity is = {.kind = BRT_HANDLE_PIPE, .adopted = true};
    HANDLE copy = NULL;
    berth_status status = duplicate(port, GetStdHandle(names[which]), &copy);
    status = status ? status : brt_handle_wrap(port, is, (berth_native)copy, stream);
    if (!status && brt_has_helpers(*stream) && brt_is_terminal(*stream)) {
        brt_helpers_use_utf8(*stream);
    }
    return status;
}

/* A console handle that was opened only for writing, as by `> CON`, cannot be asked its mode. */
bool brt_is_terminal(const berth_handle *stream)
{
    HANDLE object = brt_object_of(stream);
    DWORD count;
    return GetConsoleMode(object, &count) ||
           (GetFileType(object) == FILE_TYPE_CHAR && WriteConsoleW(object, L"", 0, &count, NULL));
}

/* Only a screen buffer that may be read tells its size, so for other handles this asks the active
 * one. The buffer may be larger than its window. */
berth_status brt_terminal_size(const berth_handle *terminal, uint32_t *columns, uint32_t *rows)
{
    CONSOLE_SCREEN_BUFFER_INFO screen;
    if (!GetConsoleScreenBufferInfo(brt_object_of(terminal), &screen)) {
        HANDLE active =
            CreateFileW(L"CONOUT$", GENERIC_READ | GENERIC_WRITE,
                        FILE_SHARE_READ | FILE_SHARE_WRITE, NULL, OPEN_EXISTING, 0, NULL);
        if (active == INVALID_HANDLE_VALUE) {
            return brt_checked(GetLastError());
        }
        bool known = GetConsoleScreenBufferInfo(active, &screen);
        DWORD code = brt_code_unless(known);
        CloseHandle(active);
        if (!known) {
            return brt_checked(code);
        }
    }
    *columns = (uint32_t)(screen.srWindow.Right - screen.srWindow.Left + 1);
    *rows = (uint32_t)(screen.srWindow.Bottom - screen.srWindow.Top + 1);
    return BERTH_OK;
}

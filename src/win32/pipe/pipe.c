/* Local streams and anonymous pipes, all made of named pipes. A listener's native value is the
 * instance that the next client will get; an accept hands that over, and makes another. */
#include "pipe/pipe.h"

#include "io/net/local.h"
#include "iocp/queue.h"
#include "pipe/name.h"

#include <stdlib.h>

#define BUFFER_SIZE 65536

/* A listener's memory. */
typedef struct listening {
    brt_pipe_name name;
    HANDLE marker; /* or null */
    bool is_public;
} listening;

static DWORD create(const wchar_t *path, DWORD mode, DWORD instances, bool is_public, HANDLE *made)
{
    SECURITY_ATTRIBUTES security;
    DWORD code = (is_public ? brt_pipe_public_security : brt_pipe_security)(&security);
    if (code) {
        return code;
    }
    *made = CreateNamedPipeW(path, mode | FILE_FLAG_OVERLAPPED,
                             PIPE_TYPE_BYTE | PIPE_REJECT_REMOTE_CLIENTS, instances, BUFFER_SIZE,
                             BUFFER_SIZE, 0, &security);
    return brt_code_unless(*made != INVALID_HANDLE_VALUE);
}

/* The server may learn who the client is, but not act as it. */
static DWORD open_client(const wchar_t *path, DWORD access, HANDLE *made)
{
    DWORD flags = FILE_FLAG_OVERLAPPED | SECURITY_SQOS_PRESENT | SECURITY_IDENTIFICATION;
    *made = CreateFileW(path, access, 0, NULL, OPEN_EXISTING, flags, NULL);
    return brt_code_unless(*made != INVALID_HANDLE_VALUE);
}

/* Puts a new pipe on the port, or closes it. */
static DWORD associate_or_close(berth_port *port, HANDLE pipe, bool must_be_ours)
{
    DWORD code = must_be_ours ? brt_pipe_check_owner(pipe) : 0;
    code = code ? code : brt_associate(port, pipe, BRT_PACKET_STEP);
    if (code) {
        CloseHandle(pipe);
    }
    return code;
}

static DWORD add_instance(berth_handle *listener, DWORD first, bool check_owner)
{
    const listening *state = brt_device_of(listener)->memory;
    HANDLE pipe;
    DWORD code = create(state->name.path, PIPE_ACCESS_DUPLEX | first, PIPE_UNLIMITED_INSTANCES,
                        state->is_public, &pipe);
    code = code ? code : associate_or_close(listener->home.port, pipe, check_owner);
    if (!code) {
        brt_store_relaxed(&listener->native, (berth_native)pipe);
    }
    return code;
}

static DWORD take_name(berth_handle *listener, listening *state)
{
    if (!state->name.marker[0]) {
        return add_instance(listener, FILE_FLAG_FIRST_PIPE_INSTANCE, false);
    }
    HANDLE marker;
    DWORD code = create(state->name.marker, PIPE_ACCESS_DUPLEX | FILE_FLAG_FIRST_PIPE_INSTANCE, 1,
                        false, &marker);
    if (code) {
        return code;
    }
    state->marker = marker;
    code = add_instance(listener, FILE_FLAG_FIRST_PIPE_INSTANCE, false);
    /* Connections to an earlier listener may still be open. */
    return code == ERROR_ACCESS_DENIED ? add_instance(listener, 0, true) : code;
}

berth_status brt_local_listen_with_mode(berth_handle *handle, const char *text, uint32_t mode)
{
    listening *state = calloc(1, sizeof *state);
    if (!state) {
        return BERTH_NO_MEMORY;
    }
    brt_device_of(handle)->memory = state;
    DWORD code = brt_pipe_name_of(text, &state->name);
    if (!code && state->name.marker[0] && mode != BRT_NO_MODE) {
        return BERTH_INVALID_ARGUMENT;
    }
    state->is_public = mode != BRT_NO_MODE && (mode & 0002);
    code = code ? code : take_name(handle, state);
    bool taken = code == ERROR_ACCESS_DENIED || code == ERROR_PIPE_BUSY;
    return taken ? brt_fail(BERTH_ADDRESS_IN_USE, (int32_t)code) : brt_checked(code);
}

void brt_pipe_listener_release(berth_handle *listener)
{
    listening *state = brt_device_of(listener)->memory;
    if (state && state->marker) {
        CloseHandle(state->marker);
    }
    free(state);
}

brt_result brt_pipe_accept_begin(brt_op *op)
{
    return brt_step_called(
        op, ConnectNamedPipe(brt_object_of(brt_op_handle(op)), brt_overlapped_at(op, 0)));
}

/* A client may have come first, and even left: what it sent can still be read. If no new instance
 * can be made, the client stays for the next accept. */
brt_result brt_pipe_accept_end(brt_op *op, DWORD code, uint64_t bytes)
{
    (void)bytes;
    berth_handle *listener = brt_op_handle(op);
    berth_native connected = brt_load_relaxed(&listener->native);
    if (!code || code == ERROR_PIPE_CONNECTED || code == ERROR_NO_DATA) {
        code = add_instance(listener, 0, false);
    }
    return code ? brt_result_of(code, 0) : brt_opened(connected, 0);
}

/* The first client to check takes the marker's one instance, and later ones find it busy. Either
 * way the marker exists. */
static bool may_be_listening(const brt_pipe_name *name)
{
    HANDLE marker;
    DWORD code =
        name->marker[0] ? open_client(name->marker, GENERIC_READ, &marker) : ERROR_PIPE_BUSY;
    if (!code) {
        CloseHandle(marker);
    }
    return code != ERROR_FILE_NOT_FOUND;
}

bool brt_may_carry_messages(HANDLE object)
{
    DWORD flags;
    return !GetNamedPipeInfo(object, &flags, NULL, NULL, NULL) || (flags & PIPE_TYPE_MESSAGE);
}

/* Another program's pipe may be one-way, and then denies a client that asks for both ways. A client
 * starts by reading bytes, which would run messages together; changing that takes a right. */
static DWORD open_other_programs(const wchar_t *path, HANDLE *made)
{
    static const DWORD accesses[] = {
        GENERIC_READ | GENERIC_WRITE, GENERIC_READ | BRT_PIPE_CLIENT_RIGHTS,
        GENERIC_READ | FILE_WRITE_ATTRIBUTES, GENERIC_READ, GENERIC_WRITE | FILE_READ_ATTRIBUTES};
    DWORD code = ERROR_ACCESS_DENIED;
    for (size_t i = 0; i < ARRAYSIZE(accesses) && code == ERROR_ACCESS_DENIED; i++) {
        code = open_client(path, accesses[i], made);
    }
    if (!code && brt_may_carry_messages(*made)) {
        SetNamedPipeHandleState(*made, &(DWORD){PIPE_READMODE_MESSAGE}, NULL, NULL);
    }
    return code;
}

/* WaitNamedPipe blocks and cannot be cancelled, so a busy pipe is simply tried again. */
static brt_result connect_pipe(brt_op *op)
{
    brt_pipe_name name;
    HANDLE pipe;
    DWORD code = brt_pipe_name_of(brt_local_connect_args_of(op)->name, &name);
    if (!code) {
        code = name.marker[0] ? open_client(name.path, GENERIC_READ | GENERIC_WRITE, &pipe)
                              : open_other_programs(name.path, &pipe);
    }
    code = code ? code : associate_or_close(brt_op_port(op), pipe, name.marker[0]);
    if (code == ERROR_PIPE_BUSY && may_be_listening(&name)) {
        return brt_outcome(BRT_LATER, 0);
    }
    if (code == ERROR_PIPE_BUSY || code == ERROR_FILE_NOT_FOUND) {
        return brt_failure(BERTH_REFUSED, code);
    }
    return code ? brt_result_of(code, 0) : brt_opened((berth_native)pipe, 0);
}

/* What CreatePipe makes cannot be overlapped. */
berth_status brt_iocp_pipe(berth_port *port, berth_native ends[2])
{
    (void)port;
    wchar_t path[BRT_PIPE_PATH_MAX];
    brt_pipe_path_unique(path);
    HANDLE reader;
    HANDLE writer;
    DWORD code =
        create(path, PIPE_ACCESS_INBOUND | FILE_FLAG_FIRST_PIPE_INSTANCE, 1, false, &reader);
    if (code) {
        return brt_checked(code);
    }
    code = open_client(path, GENERIC_WRITE | FILE_READ_ATTRIBUTES, &writer);
    if (code) {
        CloseHandle(reader);
        return brt_checked(code);
    }
    ends[0] = (berth_native)reader;
    ends[1] = (berth_native)writer;
    return BERTH_OK;
}

const brt_system_op brt_system_local_connect = {.begin = connect_pipe};

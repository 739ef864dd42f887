/* Local streams, which are named pipes. */
#include "io/socket.h"
#include "iocp/iocp.h"
#include "net/net.h"
#include "sys/errors.h"

#include <inttypes.h>
#include <sddl.h>
#include <stdlib.h>
#include <string.h>

/* ---- Names ---- */

#define PIPES "\\\\.\\pipe\\"

typedef struct rights {
    union {
        ACL list;
        BYTE list_room[sizeof(ACL) + 2 * (sizeof(ACCESS_ALLOWED_ACE) + SECURITY_MAX_SID_SIZE)];
    };
    SECURITY_DESCRIPTOR descriptor;
} rights;

/* The process's user: found once, and then only read. */
static struct {
    union {
        TOKEN_USER token;
        BYTE token_room[sizeof(TOKEN_USER) + SECURITY_MAX_SID_SIZE];
    };
    rights own, shared;
    char text[192];
} this_user;

static bool give_to(rights *self, PSID owner)
{
    return InitializeAcl(&self->list, sizeof self->list_room, ACL_REVISION) &&
           AddAccessAllowedAce(&self->list, ACL_REVISION, FILE_ALL_ACCESS, owner) &&
           InitializeSecurityDescriptor(&self->descriptor, SECURITY_DESCRIPTOR_REVISION) &&
           SetSecurityDescriptorOwner(&self->descriptor, owner, FALSE) &&
           SetSecurityDescriptorDacl(&self->descriptor, TRUE, &self->list, FALSE);
}

static bool describe_user(void)
{
    PSID sid = this_user.token.User.Sid;
    char *text;
    if (!ConvertSidToStringSidA(sid, &text)) {
        return false;
    }
    snprintf(this_user.text, sizeof this_user.text, "%s", text);
    LocalFree(text);
    SID signed_in = {SID_REVISION, 1, {SECURITY_NT_AUTHORITY}, {SECURITY_AUTHENTICATED_USER_RID}};
    return give_to(&this_user.own, sid) && give_to(&this_user.shared, sid) &&
           AddAccessAllowedAce(&this_user.shared.list, ACL_REVISION, BRT_PIPE_CLIENT_RIGHTS,
                               &signed_in);
}

static BOOL WINAPI find_user(INIT_ONCE *once, void *code, void **unused)
{
    (void)once, (void)unused;
    HANDLE token;
    if (!OpenProcessToken(GetCurrentProcess(), TOKEN_QUERY, &token)) {
        *(DWORD *)code = GetLastError();
        return FALSE;
    }
    DWORD size;
    bool found = GetTokenInformation(token, TokenUser, &this_user.token,
                                     sizeof this_user.token_room, &size) &&
                 describe_user();
    *(DWORD *)code = brt_code_unless(found);
    CloseHandle(token);
    return found;
}

static DWORD know_user(void)
{
    static INIT_ONCE once = INIT_ONCE_STATIC_INIT;
    DWORD code = 0;
    InitOnceExecuteOnce(&once, find_user, &code, NULL);
    return code;
}

DWORD brt_user_sid(const char **text)
{
    *text = this_user.text;
    return know_user();
}

static DWORD widen_path(const char *text, wchar_t *path)
{
    if (MultiByteToWideChar(CP_UTF8, MB_ERR_INVALID_CHARS, text, -1, path, BRT_PIPE_PATH_MAX)) {
        return 0;
    }
    DWORD code = GetLastError();
    return code == ERROR_INSUFFICIENT_BUFFER ? ERROR_FILENAME_EXCED_RANGE : code;
}

/* The ending also keeps the system from dropping a name's last dots and spaces. */
static DWORD plain_path(const char *name, const char *ending, wchar_t *path)
{
    char text[sizeof this_user.text + BERTH_LOCAL_NAME_MAX + 32];
    snprintf(text, sizeof text, PIPES "berth-%s-%s.%s", this_user.text, name, ending);
    return widen_path(text, path);
}

/* A path such as \\.\pipe\..\C:\file is a file's, once the system has normalised it. */
static DWORD own_form_path(const char *name, wchar_t *path)
{
    wchar_t given[BRT_PIPE_PATH_MAX];
    DWORD code = widen_path(name, given);
    if (code) {
        return code;
    }
    size_t prefix = strlen(PIPES);
    DWORD length =
        _strnicmp(name, PIPES, prefix) ? 0 : GetFullPathNameW(given, BRT_PIPE_PATH_MAX, path, NULL);
    bool valid =
        length > prefix && length < BRT_PIPE_PATH_MAX && !_wcsnicmp(path, L"" PIPES, prefix);
    return valid ? 0 : ERROR_INVALID_PARAMETER;
}

static DWORD pipe_name_of(const char *name, brt_pipe_name *made)
{
    if (strpbrk(name, "/\\")) {
        made->marker[0] = L'\0';
        return own_form_path(name, made->path);
    }
    DWORD code = know_user();
    code = code ? code : plain_path(name, "pipe", made->path);
    return code ? code : plain_path(name, "sign", made->marker);
}

/* The counter's address tells two copies of berth in one process apart, and the time tells this
 * process from an earlier one with its id, whose pipes a child may still hold. */
void brt_pipe_path_unique(wchar_t *path)
{
    static _Atomic uint64_t made;
    char text[128];
    snprintf(text, sizeof text, PIPES "berth-%lx-%p-%" PRIx64 "-%" PRIx64, GetCurrentProcessId(),
             (void *)&made, atomic_fetch_add(&made, 1), berth_now());
    widen_path(text, path);
}

DWORD brt_pipe_security(SECURITY_ATTRIBUTES *security)
{
    *security = (SECURITY_ATTRIBUTES){sizeof *security, &this_user.own.descriptor, FALSE};
    return know_user();
}

/* The same owner, and those rights for every signed-in user. */
static DWORD pipe_public_security(SECURITY_ATTRIBUTES *security)
{
    *security = (SECURITY_ATTRIBUTES){sizeof *security, &this_user.shared.descriptor, FALSE};
    return know_user();
}

/* ERROR_ACCESS_DENIED if another user made the pipe: anyone can take a name that is free. */
static DWORD pipe_check_owner(HANDLE pipe)
{
    union {
        SECURITY_DESCRIPTOR descriptor;
        BYTE room[sizeof(SECURITY_DESCRIPTOR) + SECURITY_MAX_SID_SIZE];
    } found;
    DWORD size;
    PSID owner;
    BOOL defaulted;
    if (!GetKernelObjectSecurity(pipe, OWNER_SECURITY_INFORMATION, &found, sizeof found, &size) ||
        !GetSecurityDescriptorOwner(&found, &owner, &defaulted)) {
        return GetLastError();
    }
    return owner && EqualSid(owner, this_user.token.User.Sid) ? 0 : ERROR_ACCESS_DENIED;
}

/* ---- Listening and connecting ----
 * Local streams and anonymous pipes, all made of named pipes. A listener's native value is the
 * instance that the next client will get; an accept hands that over, and makes another. */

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
    DWORD code = (is_public ? pipe_public_security : brt_pipe_security)(&security);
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
    DWORD code = must_be_ours ? pipe_check_owner(pipe) : 0;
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
    DWORD code = pipe_name_of(text, &state->name);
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
    brt_pipe_name name = {0};
    HANDLE pipe;
    DWORD code = pipe_name_of(brt_local_connect_args_of(op)->name, &name);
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

/* ---- The peer ---- */

static DWORD describe(PSID user, berth_peer *peer)
{
    SECURITY_ATTRIBUTES ours;
    PSID own_user;
    char *text;
    DWORD code = brt_pipe_security(&ours);
    if (code) {
        return code;
    }
    if (!GetSecurityDescriptorOwner(ours.lpSecurityDescriptor, &own_user, &(BOOL){0}) ||
        !ConvertSidToStringSidA(user, &text)) {
        return GetLastError();
    }
    snprintf(peer->user, sizeof peer->user, "%s", text);
    LocalFree(text);
    peer->same_user = EqualSid(user, own_user);
    return 0;
}

/* A server's token may be closed to its clients, but a pipe's owner is its maker. */
static DWORD describe_server(HANDLE pipe, berth_peer *peer)
{
    union {
        SECURITY_DESCRIPTOR descriptor;
        BYTE room[sizeof(SECURITY_DESCRIPTOR) + SECURITY_MAX_SID_SIZE];
    } found;
    PSID owner;
    if (!GetKernelObjectSecurity(pipe, OWNER_SECURITY_INFORMATION, &found, sizeof found,
                                 &(DWORD){0}) ||
        !GetSecurityDescriptorOwner(&found, &owner, &(BOOL){0})) {
        return GetLastError();
    }
    return owner ? describe(owner, peer) : ERROR_ACCESS_DENIED;
}

/* The thread may be impersonating someone already, and then goes on doing so. */
static DWORD open_senders_token(HANDLE pipe, HANDLE *token)
{
    HANDLE former = NULL;
    if (!OpenThreadToken(GetCurrentThread(), TOKEN_IMPERSONATE, TRUE, &former) &&
        GetLastError() != ERROR_NO_TOKEN) {
        return GetLastError();
    }
    DWORD code = brt_code_unless(ImpersonateNamedPipeClient(pipe));
    if (!code) {
        code = brt_code_unless(OpenThreadToken(GetCurrentThread(), TOKEN_QUERY, TRUE, token));
        DWORD restored = brt_code_unless(SetThreadToken(NULL, former));
        if (!code && restored) {
            CloseHandle(*token);
            code = restored;
        }
    }
    if (former) {
        CloseHandle(former);
    }
    return code;
}

DWORD brt_pipe_peer_open(DWORD id, HANDLE *process)
{
    *process = OpenProcess(PROCESS_QUERY_LIMITED_INFORMATION, FALSE, id);
    if (*process) {
        return 0;
    }
    return GetLastError() == ERROR_INVALID_PARAMETER ? ERROR_BROKEN_PIPE : GetLastError();
}

static DWORD open_process_token(DWORD id, HANDLE *token)
{
    HANDLE process;
    DWORD code = brt_pipe_peer_open(id, &process);
    if (code) {
        return code;
    }
    code = brt_code_unless(OpenProcessToken(process, TOKEN_QUERY, token));
    CloseHandle(process);
    return code;
}

/* A pipe knows its client's token only once something has been read from it. */
static DWORD describe_client(HANDLE pipe, berth_peer *peer)
{
    HANDLE token = NULL;
    DWORD code = open_senders_token(pipe, &token);
    if (code == ERROR_CANNOT_IMPERSONATE) {
        code = open_process_token((DWORD)peer->process_id, &token);
    }
    if (code) {
        return code;
    }
    union {
        TOKEN_USER token;
        BYTE room[sizeof(TOKEN_USER) + SECURITY_MAX_SID_SIZE];
    } found;
    code = GetTokenInformation(token, TokenUser, &found, sizeof found, &(DWORD){0})
               ? describe(found.token.User.Sid, peer)
               : GetLastError();
    CloseHandle(token);
    return code;
}

DWORD brt_pipe_peer_process(berth_handle *stream, bool *serves, ULONG *id)
{
    if (brt_device_of(stream)->socket) {
        return ERROR_NOT_SUPPORTED;
    }
    HANDLE pipe = brt_object_of(stream);
    DWORD flags;
    if (!GetNamedPipeInfo(pipe, &flags, NULL, NULL, NULL)) {
        return GetLastError();
    }
    *serves = flags & PIPE_SERVER_END;
    return brt_code_unless(
        (*serves ? GetNamedPipeClientProcessId : GetNamedPipeServerProcessId)(pipe, id));
}

berth_status brt_local_peer(berth_handle *stream, berth_peer *peer)
{
    bool serves = false;
    ULONG id = 0;
    DWORD code = brt_pipe_peer_process(stream, &serves, &id);
    peer->process_id = id;
    return brt_checked(
        code ? code : (serves ? describe_client : describe_server)(brt_object_of(stream), peer));
}

/* Who is at the other end of a named pipe. */
#include "io/handover/peer.h"

#include "pipe/name.h"
#include "pipe/pipe.h"

#include <sddl.h>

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

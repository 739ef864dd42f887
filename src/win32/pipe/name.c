#include "pipe/name.h"

#include "sys/errors.h"

#include <inttypes.h>
#include <sddl.h>
#include <stdlib.h>
#include <string.h>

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
} user;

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
    PSID sid = user.token.User.Sid;
    char *text;
    if (!ConvertSidToStringSidA(sid, &text)) {
        return false;
    }
    snprintf(user.text, sizeof user.text, "%s", text);
    LocalFree(text);
    SID signed_in = {SID_REVISION, 1, {SECURITY_NT_AUTHORITY}, {SECURITY_AUTHENTICATED_USER_RID}};
    return give_to(&user.own, sid) && give_to(&user.shared, sid) &&
           AddAccessAllowedAce(&user.shared.list, ACL_REVISION, BRT_PIPE_CLIENT_RIGHTS, &signed_in);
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
    bool found =
        GetTokenInformation(token, TokenUser, &user.token, sizeof user.token_room, &size) &&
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
    *text = user.text;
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
    char text[sizeof user.text + BERTH_LOCAL_NAME_MAX + 32];
    snprintf(text, sizeof text, PIPES "berth-%s-%s.%s", user.text, name, ending);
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

DWORD brt_pipe_name_of(const char *name, brt_pipe_name *made)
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
    *security = (SECURITY_ATTRIBUTES){sizeof *security, &user.own.descriptor, FALSE};
    return know_user();
}

DWORD brt_pipe_public_security(SECURITY_ATTRIBUTES *security)
{
    *security = (SECURITY_ATTRIBUTES){sizeof *security, &user.shared.descriptor, FALSE};
    return know_user();
}

DWORD brt_pipe_check_owner(HANDLE pipe)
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
    return owner && EqualSid(owner, user.token.User.Sid) ? 0 : ERROR_ACCESS_DENIED;
}

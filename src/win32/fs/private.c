/* A private object inherits no access. It admits its owner, the system and the administrators, as
 * Linux admits root. The user is named too, since an elevated process's files are the
 * administrators'; and the owner is, since a file server may know the user by another account. */
#include "fs/private.h"

#include "fs/object.h"
#include "pipe/name.h"
#include "sys/errors.h"

#include <aclapi.h>
#include <sddl.h>

#define ADMIT(who) "(A;OICI;FA;;;" who ")"
#define OWNER_RIGHTS "S-1-3-4"

/* Made once, and then only read. */
static SECURITY_ATTRIBUTES private_security = {.nLength = sizeof private_security};

static bool is_private(uint32_t mode)
{
    return !(mode & 077);
}

static BOOL WINAPI make_security(INIT_ONCE *once, void *result, void **unused)
{
    (void)once, (void)unused;
    DWORD *code = result;
    const char *user;
    char text[320];
    *code = brt_user_sid(&user);
    if (!*code) {
        snprintf(text, sizeof text, "D:P" ADMIT(OWNER_RIGHTS) ADMIT("%s") ADMIT("SY") ADMIT("BA"),
                 user);
        *code = brt_code_unless(ConvertStringSecurityDescriptorToSecurityDescriptorA(
            text, SDDL_REVISION_1, &private_security.lpSecurityDescriptor, NULL));
    }
    return !*code;
}

DWORD brt_security_for(uint32_t mode, SECURITY_ATTRIBUTES **security)
{
    static INIT_ONCE once = INIT_ONCE_STATIC_INIT;
    DWORD code = 0;
    *security = is_private(mode) && InitOnceExecuteOnce(&once, make_security, &code, NULL)
                    ? &private_security
                    : NULL;
    return code;
}

DWORD brt_create_directory(const wchar_t *path, uint32_t mode)
{
    SECURITY_ATTRIBUTES *security;
    DWORD code = brt_security_for(mode, &security);
    return code ? code : brt_code_unless(CreateDirectoryW(path, security));
}

/* A list that someone else has set is not berth's to undo. */
static bool was_made_private(HANDLE object)
{
    ACL *list;
    PSECURITY_DESCRIPTOR descriptor;
    if (GetSecurityInfo(object, SE_FILE_OBJECT, DACL_SECURITY_INFORMATION, NULL, NULL, &list, NULL,
                        &descriptor)) {
        return false;
    }
    SECURITY_DESCRIPTOR_CONTROL control;
    ACCESS_ALLOWED_ACE *first;
    bool made = GetSecurityDescriptorControl(descriptor, &control, &(DWORD){0}) &&
                (control & SE_DACL_PROTECTED) && list && GetAce(list, 0, (void **)&first) &&
                first->Header.AceType == ACCESS_ALLOWED_ACE_TYPE &&
                IsWellKnownSid(&first->SidStart, WinCreatorOwnerRightsSid);
    LocalFree(descriptor);
    return made;
}

/* A file system without access lists has nothing to change. */
static DWORD set_list(HANDLE object, SECURITY_INFORMATION protection, ACL *list)
{
    DWORD code = SetSecurityInfo(object, SE_FILE_OBJECT, DACL_SECURITY_INFORMATION | protection,
                                 NULL, NULL, list, NULL);
    return code == ERROR_NOT_SUPPORTED || code == ERROR_INVALID_FUNCTION ? 0 : code;
}

DWORD brt_apply_privacy(const char *path, uint32_t mode)
{
    SECURITY_ATTRIBUTES *security;
    HANDLE object;
    DWORD code = brt_security_for(mode, &security);
    code = code ? code : brt_open_object(path, READ_CONTROL | WRITE_DAC, 0, &object);
    if (code) {
        return is_private(mode) ? code : 0;
    }
    ACL empty;
    ACL *list = NULL;
    if (security) {
        GetSecurityDescriptorDacl(security->lpSecurityDescriptor, &(BOOL){0}, &list, &(BOOL){0});
        code = set_list(object, PROTECTED_DACL_SECURITY_INFORMATION, list);
    } else if (was_made_private(object) && InitializeAcl(&empty, sizeof empty, ACL_REVISION)) {
        code = set_list(object, UNPROTECTED_DACL_SECURITY_INFORMATION, &empty);
    }
    CloseHandle(object);
    return code;
}

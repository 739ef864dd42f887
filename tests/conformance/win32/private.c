/* Modes that admit only the owner. Wine keeps no access list, so stand-ins note what is asked for.
 */
#include "natives.h"
#include "substitute.h"

#include <aclapi.h>
#include <sddl.h>
#include <string.h>

static PSECURITY_DESCRIPTOR asked; /* at the last creation, or null */
static SECURITY_INFORMATION changed;
static WORD changed_entries;
static const char *present_list;

static HANDLE(WINAPI *real_create)(const wchar_t *, DWORD, DWORD, SECURITY_ATTRIBUTES *, DWORD,
                                   DWORD, HANDLE);
static BOOL(WINAPI *real_make)(const wchar_t *, SECURITY_ATTRIBUTES *);

static HANDLE WINAPI note_file(const wchar_t *path, DWORD access, DWORD sharing,
                               SECURITY_ATTRIBUTES *security, DWORD disposition, DWORD options,
                               HANDLE model)
{
    if (disposition != OPEN_EXISTING)
        asked = security ? security->lpSecurityDescriptor : NULL;
    return real_create(path, access, sharing, security, disposition, options, model);
}

static BOOL WINAPI note_directory(const wchar_t *path, SECURITY_ATTRIBUTES *security)
{
    asked = security ? security->lpSecurityDescriptor : NULL;
    return real_make(path, security);
}

static bool was_private(void)
{
    SECURITY_DESCRIPTOR_CONTROL control;
    ACL *list;
    if (!asked)
        return false;
    CHECK(GetSecurityDescriptorControl(asked, &control, &(DWORD){0}));
    CHECK(GetSecurityDescriptorDacl(asked, &(BOOL){0}, &list, &(BOOL){0}));
    CHECK((control & SE_DACL_PROTECTED) && list && list->AceCount == 4);
    asked = NULL;
    return true;
}

TEST(win32_private, file_or_directory_inherits_access_unless_its_mode_is_private)
{
    SUBSTITUTE(CreateFileW, note_file, real_create);
    SUBSTITUTE(CreateDirectoryW, note_directory, real_make);
    berth_port *port = port_with_workers(1);
    struct op op = {0};
    struct scratch it;
    scratch_name(&it);
    for (uint32_t others = 0; others <= 044; others += 044) {
        uint32_t flags = READ_WRITE | BERTH_FILE_CREATE;
        AWAIT_OK(&op, berth_file_open_with_mode(port, op_ticket(&op), NULL, it.path, flags,
                                                0600 | others));
        CHECK_EQ(was_private(), !others);
        close_and_wait(op.result.opened);
        file_remove(port, it.path);
        AWAIT_OK(&op, berth_directory_create(port, op_ticket(&op), NULL, it.path, 0700 | others));
        CHECK_EQ(was_private(), !others);
        AWAIT_OK(&op, berth_directory_remove(port, op_ticket(&op), NULL, it.path));
    }
    AWAIT_OK(&op, berth_file_open_temporary(port, op_ticket(&op), NULL, NULL, NULL, 0));
    CHECK(was_private());
    AWAIT_OK(&op, berth_directory_create_temporary(port, op_ticket(&op), NULL, NULL, it.path,
                                                   sizeof it.path));
    CHECK(was_private());
    AWAIT_OK(&op, berth_directory_remove(port, op_ticket(&op), NULL, it.path));
    CHECK_OK(berth_port_destroy(port));
}

static DWORD WINAPI give_list(HANDLE object, SE_OBJECT_TYPE type, SECURITY_INFORMATION parts,
                              PSID *owner, PSID *group, ACL **list, ACL **audit,
                              PSECURITY_DESCRIPTOR *descriptor)
{
    (void)object, (void)type, (void)parts, (void)owner, (void)group, (void)audit;
    CHECK(ConvertStringSecurityDescriptorToSecurityDescriptorA(present_list, SDDL_REVISION_1,
                                                               descriptor, NULL));
    CHECK(GetSecurityDescriptorDacl(*descriptor, &(BOOL){0}, list, &(BOOL){0}));
    return 0;
}

static DWORD WINAPI note_list(HANDLE object, SE_OBJECT_TYPE type, SECURITY_INFORMATION parts,
                              PSID owner, PSID group, ACL *list, ACL *audit)
{
    (void)object, (void)type, (void)owner, (void)group, (void)audit;
    changed = parts & ~(SECURITY_INFORMATION)DACL_SECURITY_INFORMATION;
    changed_entries = list->AceCount;
    return 0;
}

static SECURITY_INFORMATION change_by(berth_port *port, const char *path, const char *list,
                                      uint32_t mode)
{
    struct op op = {0};
    present_list = list;
    changed = 0;
    AWAIT_OK(&op, berth_file_set_mode(port, op_ticket(&op), NULL, path, mode));
    return changed;
}

TEST(win32_private, setting_a_mode_makes_a_file_private_and_undoes_only_that)
{
    const SECURITY_INFORMATION protects = PROTECTED_DACL_SECURITY_INFORMATION;
    const SECURITY_INFORMATION inherits = UNPROTECTED_DACL_SECURITY_INFORMATION;
    void (*real)(void);
    SUBSTITUTE(GetSecurityInfo, give_list, real);
    SUBSTITUTE(SetSecurityInfo, note_list, real);
    berth_port *port = port_with_workers(1);
    struct scratch it;
    close_and_wait(scratch_create(port, &it, 1));
    CHECK_EQ(change_by(port, it.path, "D:(A;ID;FA;;;WD)", 0600), protects);
    CHECK_EQ(changed_entries, 4);
    CHECK_EQ(change_by(port, it.path, "D:P(A;;FA;;;S-1-3-4)", 0644), inherits);
    CHECK_EQ(changed_entries, 0);
    CHECK_EQ(change_by(port, it.path, "D:P(A;;FA;;;BA)", 0644), 0);
    CHECK_EQ(change_by(port, it.path, "D:(A;ID;FA;;;S-1-3-4)", 0644), 0);
    scratch_finish(port, &it);
}

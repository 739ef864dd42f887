/* A file's attributes and permissions. */
#include "fs/fs.h"
#include "io/file.h"
#include "iocp/iocp.h"
#include "net/net.h"
#include "sys/errors.h"
#include "sys/platform.h"

#include <aclapi.h>
#include <limits.h>
#include <sddl.h>
#include <stdlib.h>
#include <string.h>

/* ---- Opening by path ---- */

/* The longest path that the kernel has, with a terminator. */
#define FINAL_PATH_MAX 32768

DWORD brt_open_object(const char *path, DWORD access, DWORD options, HANDLE *object)
{
    wchar_t *wide;
    DWORD code = brt_long_path(path, &wide);
    if (code) {
        return code;
    }
    options |= FILE_FLAG_BACKUP_SEMANTICS | SECURITY_SQOS_PRESENT | SECURITY_ANONYMOUS;
    *object = CreateFileW(wide, access, BRT_SHARE_ALL, NULL, OPEN_EXISTING, options, NULL);
    code = brt_code_unless(*object != INVALID_HANDLE_VALUE);
    free(wide);
    return code;
}

DWORD brt_final_path(HANDLE object, wchar_t **path)
{
    *path = malloc((FINAL_PATH_MAX + 1) * sizeof **path);
    if (!*path) {
        return ERROR_NOT_ENOUGH_MEMORY;
    }
    DWORD length = GetFinalPathNameByHandleW(object, *path, FINAL_PATH_MAX, VOLUME_NAME_DOS);
    if (!length && GetLastError() == ERROR_PATH_NOT_FOUND) { /* the volume has no drive letter */
        length = GetFinalPathNameByHandleW(object, *path, FINAL_PATH_MAX, VOLUME_NAME_GUID);
    }
    return length >= FINAL_PATH_MAX ? ERROR_FILENAME_EXCED_RANGE : brt_code_unless(length);
}

bool brt_is_link(const wchar_t *path)
{
    DWORD attributes = GetFileAttributesW(path);
    if (attributes == INVALID_FILE_ATTRIBUTES || !(attributes & FILE_ATTRIBUTE_REPARSE_POINT)) {
        return false;
    }
    HANDLE object = CreateFileW(path, FILE_READ_ATTRIBUTES, BRT_SHARE_ALL, NULL, OPEN_EXISTING,
                                FILE_FLAG_BACKUP_SEMANTICS | FILE_FLAG_OPEN_REPARSE_POINT, NULL);
    if (object == INVALID_HANDLE_VALUE) {
        return false;
    }
    FILE_ATTRIBUTE_TAG_INFO about;
    bool known = GetFileInformationByHandleEx(object, FileAttributeTagInfo, &about, sizeof about);
    CloseHandle(object);
    return known && brt_is_link_tag(about.ReparseTag);
}

DWORD brt_narrow_path(const wchar_t *wide, size_t length, char *path, size_t room)
{
    if (room <= length) { /* which also keeps a room of 0, which asks for the size, from the call */
        return ERROR_INSUFFICIENT_BUFFER;
    }
    int limit = (int)brt_at_most(room - 1, INT_MAX);
    int size = WideCharToMultiByte(CP_UTF8, 0, wide, (int)length, path, limit, NULL, NULL);
    if (!size && length) {
        return GetLastError();
    }
    for (int i = 0; i < size; i++) {
        if (path[i] == '\\') {
            path[i] = '/';
        }
    }
    path[size] = '\0';
    return 0;
}

/* ---- Private files ----
 * A private object inherits no access. It admits its owner, the system and the administrators, as
 * Linux admits root. The user is named too, since an elevated process's files are the
 * administrators'; and the owner is, since a file server may know the user by another account. */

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

/* Makes an existing one private, or lets one that was made so inherit again. */
static DWORD apply_privacy(const char *path, uint32_t mode)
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

/* ---- Attributes ----
 * Reading and setting attributes. Of a mode, the owner's right to write a file is one; the rest is
 * under "Private files". */

/* A FILETIME counts in units of 100 ns from 1601. */
#define UNITS_BEFORE_1970 INT64_C(116444736000000000)

static uint64_t joined_halves(DWORD high, DWORD low)
{
    return (uint64_t)high << 32 | low;
}

static uint64_t units_of(FILETIME time)
{
    return joined_halves(time.dwHighDateTime, time.dwLowDateTime);
}

static int64_t nanoseconds_since_1970(uint64_t time)
{
    int64_t limit = INT64_MAX / 100;
    int64_t units = (int64_t)(time - UNITS_BEFORE_1970);
    units = units < limit ? units : limit;
    return (units > -limit ? units : -limit) * 100;
}

/* Rounds down. SetFileTime keeps a time that is 0. */
static FILETIME file_time_of(int64_t nanoseconds)
{
    uint64_t units =
        nanoseconds == BERTH_TIME_KEEP
            ? 0
            : (uint64_t)(nanoseconds / 100 - (nanoseconds % 100 < 0) + UNITS_BEFORE_1970);
    return (FILETIME){.dwLowDateTime = (DWORD)units, .dwHighDateTime = (DWORD)(units >> 32)};
}

berth_file_info brt_info_of(brt_facts facts)
{
    berth_file_info info = {.modified = nanoseconds_since_1970(facts.modified),
                            .accessed = nanoseconds_since_1970(facts.accessed),
                            .mode = 0777};
    if ((facts.attributes & FILE_ATTRIBUTE_REPARSE_POINT) && brt_is_link_tag(facts.tag)) {
        info.type = BERTH_FILE_TYPE_LINK;
    } else if (facts.attributes & FILE_ATTRIBUTE_DIRECTORY) {
        info.type = BERTH_FILE_TYPE_DIRECTORY;
    } else {
        info.type = BERTH_FILE_TYPE_FILE;
        info.size = facts.size;
        info.mode = facts.attributes & FILE_ATTRIBUTE_READONLY ? 0444 : 0666;
    }
    return info;
}

/* On ReFS only the long form of a file's id is unique; some other file systems lack it. */
static void identify(HANDLE file, const BY_HANDLE_FILE_INFORMATION *about, uint64_t *id)
{
    FILE_ID_INFO long_form;
    if (GetFileInformationByHandleEx(file, FileIdInfo, &long_form, sizeof long_form)) {
        id[0] = long_form.VolumeSerialNumber;
        memcpy(id + 1, &long_form.FileId, sizeof long_form.FileId);
    } else {
        id[0] = about->dwVolumeSerialNumber;
        id[1] = joined_halves(about->nFileIndexHigh, about->nFileIndexLow);
    }
}

DWORD brt_describe_object(HANDLE object, berth_file_info *info)
{
    BY_HANDLE_FILE_INFORMATION about;
    FILE_ATTRIBUTE_TAG_INFO tag = {0};
    if (!GetFileInformationByHandle(object, &about) ||
        ((about.dwFileAttributes & FILE_ATTRIBUTE_REPARSE_POINT) &&
         !GetFileInformationByHandleEx(object, FileAttributeTagInfo, &tag, sizeof tag))) {
        return GetLastError();
    }
    *info = brt_info_of((brt_facts){
        .attributes = about.dwFileAttributes,
        .tag = tag.ReparseTag,
        .size = joined_halves(about.nFileSizeHigh, about.nFileSizeLow),
        .accessed = units_of(about.ftLastAccessTime),
        .modified = units_of(about.ftLastWriteTime),
    });
    info->links = about.nNumberOfLinks;
    identify(object, &about, info->id);
    return 0;
}

brt_result brt_file_describe_now(berth_handle *file, berth_file_info *info)
{
    const brt_device *device = brt_device_of(file);
    if (!device->is_disk) {
        return brt_result_of(brt_describe_object(brt_object_of(file), info), 0);
    }
    *info = (berth_file_info){.size = brt_load_relaxed(&device->valid_length),
                              .id = {0, (uintptr_t)file},
                              .type = BERTH_FILE_TYPE_OTHER};
    return brt_outcome(BERTH_OK, 0);
}

static brt_result measure(brt_op *op)
{
    berth_file_info own = {0};
    berth_file_info *info = brt_size_args_of(op)->info ? brt_size_args_of(op)->info : &own;
    brt_result result = brt_file_describe_now(brt_op_handle(op), info);
    result.bytes = result.status ? 0 : info->size;
    return result;
}

DWORD brt_describe_path(const char *path, bool follows, berth_file_info *info)
{
    HANDLE object;
    DWORD code = brt_open_object(path, FILE_READ_ATTRIBUTES,
                                 follows ? 0 : FILE_FLAG_OPEN_REPARSE_POINT, &object);
    if (!code) {
        code = brt_describe_object(object, info);
        CloseHandle(object);
    }
    return code;
}

static brt_result describe(brt_op *op)
{
    const brt_path_args *args = brt_path_args_of(op);
    DWORD code = brt_describe_path(args->path, args->describe.follows, args->describe.info);
    return brt_result_of(code, code ? 0 : args->describe.info->size);
}

/* On a directory the attribute protects nothing inside, so it is left alone. Attributes of 0 would
 * mean "no change". */
static DWORD apply_mode(HANDLE object, const brt_path_args *args)
{
    FILE_BASIC_INFO now;
    if (!GetFileInformationByHandleEx(object, FileBasicInfo, &now, sizeof now)) {
        return GetLastError();
    }
    if (now.FileAttributes & FILE_ATTRIBUTE_DIRECTORY) {
        return 0;
    }
    DWORD others = now.FileAttributes & ~(DWORD)(FILE_ATTRIBUTE_READONLY | FILE_ATTRIBUTE_NORMAL);
    DWORD wanted = others | brt_attributes_for(args->mode);
    FILE_BASIC_INFO next = {.FileAttributes = wanted ? wanted : FILE_ATTRIBUTE_NORMAL};
    return brt_code_unless(SetFileInformationByHandle(object, FileBasicInfo, &next, sizeof next));
}

static DWORD apply_times(HANDLE object, const brt_path_args *args)
{
    FILETIME accessed = file_time_of(args->times.accessed);
    FILETIME modified = file_time_of(args->times.modified);
    return brt_code_unless(SetFileTime(object, NULL, &accessed, &modified));
}

static brt_result change(brt_op *op, DWORD (*apply)(HANDLE, const brt_path_args *))
{
    const brt_path_args *args = brt_path_args_of(op);
    HANDLE object;
    DWORD code =
        brt_open_object(args->path, FILE_READ_ATTRIBUTES | FILE_WRITE_ATTRIBUTES, 0, &object);
    if (!code) {
        code = apply(object, args);
        CloseHandle(object);
    }
    return brt_result_of(code, 0);
}

static brt_result set_mode(brt_op *op)
{
    const brt_path_args *args = brt_path_args_of(op);
    DWORD code = apply_privacy(args->path, args->mode);
    return code ? brt_result_of(code, 0) : change(op, apply_mode);
}

static brt_result set_times(brt_op *op)
{
    return change(op, apply_times);
}

const brt_system_op brt_system_size = {.begin = brt_on_file_thread, .perform = measure};
const brt_system_op brt_system_describe = {.begin = brt_on_file_thread, .perform = describe};
const brt_system_op brt_system_set_mode = {.begin = brt_on_file_thread, .perform = set_mode};
const brt_system_op brt_system_set_times = {.begin = brt_on_file_thread, .perform = set_times};

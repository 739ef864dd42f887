/* Making and reading links. */
#include "directory/link.h"

#include "fs/object.h"
#include "io/directory/entries.h"
#include "iocp/step.h"
#include "sys/path.h"

#include <stdlib.h>
#include <string.h>
#include <wchar.h>
#include <winioctl.h>

#define ALLOW_UNPRIVILEGED 2 /* from Windows 10 1703, and an invalid flag before */

#define KERNEL_PREFIX L"\\??\\"
#define KERNEL_SHARE_PREFIX KERNEL_PREFIX L"UNC\\"
#define LENGTH(literal) (ARRAYSIZE(literal) - 1)

/* The start of a REPARSE_DATA_BUFFER, which only the driver kit declares. The names follow it: in a
 * symbolic link, after a word of flags. */
typedef struct reparse_data {
    ULONG tag;
    USHORT size, reserved;
    USHORT name_offset, name_size, print_offset, print_size;
} reparse_data;

static bool is_absolute(const char *target)
{
    return target[0] == '/' || target[0] == '\\' || target[1] == ':';
}

static DWORD leads_to_directory(const char *link, const char *target, bool *directory)
{
    size_t kept = is_absolute(target) ? 0 : strlen(link);
    while (kept && link[kept - 1] != '/' && link[kept - 1] != '\\' && link[kept - 1] != ':') {
        kept--;
    }
    char joined[2 * BERTH_PATH_MAX + 1];
    memcpy(joined, link, strlen(link) + 1);
    memcpy(joined + kept, target, strlen(target) + 1);
    wchar_t *path;
    DWORD code = brt_long_path(joined, &path);
    DWORD attributes = code ? INVALID_FILE_ATTRIBUTES : GetFileAttributesW(path);
    free(path);
    *directory = attributes != INVALID_FILE_ATTRIBUTES && (attributes & FILE_ATTRIBUTE_DIRECTORY);
    return code == ERROR_NOT_ENOUGH_MEMORY ? code : 0;
}

/* The kernel follows a relative target literally, and knows no forward slash. */
static DWORD create_symbolic(const wchar_t *path, const brt_path_args *args)
{
    bool directory = args->second.flags & BERTH_LINK_TO_DIRECTORY;
    DWORD code = directory ? 0 : leads_to_directory(args->path, args->second.path, &directory);
    wchar_t *target;
    code = code ? code : brt_widen(args->second.path, &target);
    if (code) {
        return code;
    }
    for (wchar_t *slash = target; (slash = wcschr(slash, L'/')) != NULL;) {
        *slash = L'\\';
    }
    DWORD flags = directory ? SYMBOLIC_LINK_FLAG_DIRECTORY : 0;
    code = brt_code_unless(CreateSymbolicLinkW(path, target, flags | ALLOW_UNPRIVILEGED));
    if (code == ERROR_INVALID_PARAMETER) {
        code = brt_code_unless(CreateSymbolicLinkW(path, target, flags));
    }
    free(target);
    return code;
}

static DWORD create_hard(const wchar_t *path, const brt_path_args *args)
{
    wchar_t *target;
    DWORD code = brt_long_path(args->second.path, &target);
    code = code ? code : brt_code_unless(CreateHardLinkW(path, target, NULL));
    free(target);
    return code;
}

static brt_result create_link(brt_op *op)
{
    const brt_path_args *args = brt_path_args_of(op);
    wchar_t *path;
    DWORD code = brt_long_path(args->path, &path);
    if (!code) {
        code = (args->second.flags & BERTH_LINK_HARD ? create_hard : create_symbolic)(path, args);
    }
    free(path);
    return brt_result_of(code, 0);
}

static bool begins_with(const wchar_t *name, size_t length, const wchar_t *prefix)
{
    return length >= wcslen(prefix) && !wmemcmp(name, prefix, wcslen(prefix));
}

/* Turns the kernel's \??\C:\a, \??\UNC\server\a and \??\Volume{...}\a into a program's paths. */
static DWORD write_target(wchar_t *name, size_t length, char *text, size_t room)
{
    size_t skipped = 0;
    if (begins_with(name, length, KERNEL_SHARE_PREFIX)) {
        skipped = LENGTH(KERNEL_SHARE_PREFIX) - 2;
        name[skipped] = L'\\';
    } else if (begins_with(name, length, KERNEL_PREFIX)) {
        bool drive = length > LENGTH(KERNEL_PREFIX) + 1 && name[LENGTH(KERNEL_PREFIX) + 1] == L':';
        skipped = drive ? LENGTH(KERNEL_PREFIX) : 0;
        name[1] = L'\\';
    }
    DWORD code = brt_narrow_path(name + skipped, length - skipped, text, room);
    return code == ERROR_INSUFFICIENT_BUFFER ? ERROR_FILENAME_EXCED_RANGE : code;
}

static DWORD read_target(HANDLE link, char *text, size_t room)
{
    union {
        reparse_data head;
        wchar_t units[MAXIMUM_REPARSE_DATA_BUFFER_SIZE / sizeof(wchar_t)];
    } data;
    DWORD size;
    if (!DeviceIoControl(link, FSCTL_GET_REPARSE_POINT, NULL, 0, &data, sizeof data, &size, NULL)) {
        return GetLastError();
    }
    bool symbolic = data.head.tag == IO_REPARSE_TAG_SYMLINK;
    if (size < sizeof data.head || (!symbolic && data.head.tag != IO_REPARSE_TAG_MOUNT_POINT)) {
        return ERROR_NOT_A_REPARSE_POINT;
    }
    size_t start = sizeof data.head + (symbolic ? sizeof(ULONG) : 0) + data.head.name_offset;
    if (start + data.head.name_size > size) {
        return ERROR_FILE_CORRUPT;
    }
    return write_target(data.units + start / sizeof(wchar_t), data.head.name_size / sizeof(wchar_t),
                        text, room);
}

DWORD brt_link_target(const char *path, char *text, size_t room)
{
    HANDLE link;
    DWORD code = brt_open_object(path, 0, FILE_FLAG_OPEN_REPARSE_POINT, &link);
    if (code) {
        return code;
    }
    code = read_target(link, text, room);
    CloseHandle(link);
    bool has_no_links = code == ERROR_INVALID_FUNCTION || code == ERROR_NOT_SUPPORTED;
    return has_no_links ? ERROR_NOT_A_REPARSE_POINT : code;
}

static brt_result read_link(brt_op *op)
{
    const brt_path_args *args = brt_path_args_of(op);
    DWORD code = brt_link_target(args->path, args->target.text, args->target.size);
    if (code == ERROR_NOT_A_REPARSE_POINT) {
        return brt_failure(BERTH_INVALID_ARGUMENT, code);
    }
    return brt_result_of(code, code ? 0 : strlen(args->target.text));
}

const brt_system_op brt_system_link_create = {.begin = brt_on_file_thread, .perform = create_link};
const brt_system_op brt_system_link_read = {.begin = brt_on_file_thread, .perform = read_link};

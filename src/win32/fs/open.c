/* Opening a file. */
#include "fs/fs.h"
#include "io/file.h"
#include "iocp/iocp.h"
#include "sys/platform.h"

#include <stdlib.h>
#include <string.h>
#include <wchar.h>
#include <winioctl.h>

/* ---- By path ----
 * Operations on a path: opening, copying, renaming and removing. All run on a file thread. */

/* FileRenameInfoEx, and its flags. */
#define RENAME_WITH_FLAGS ((FILE_INFO_BY_HANDLE_CLASS)22)
#define RENAME_REPLACING 1
#define RENAME_WHILE_OPEN 2

/* Where a file was wanted, the system calls a directory "access denied". */
static DWORD refine_denial(DWORD code, const wchar_t *path)
{
    DWORD attributes = code == ERROR_ACCESS_DENIED ? GetFileAttributesW(path) : 0;
    bool directory =
        attributes != INVALID_FILE_ATTRIBUTES && (attributes & FILE_ATTRIBUTE_DIRECTORY);
    return directory ? ERROR_DIRECTORY_NOT_SUPPORTED : code;
}

static DWORD check_opened(HANDLE file, uint64_t flags, uint64_t *size)
{
    FILE_STANDARD_INFO about;
    if (GetFileType(file) != FILE_TYPE_DISK) {
        return ERROR_NOT_SUPPORTED;
    }
    if (!GetFileInformationByHandleEx(file, FileStandardInfo, &about, sizeof about)) {
        return GetLastError();
    }
    if (flags & BERTH_FILE_DIRECTORY) {
        return about.Directory ? 0 : ERROR_DIRECTORY;
    }
    if (about.Directory) {
        return ERROR_DIRECTORY_NOT_SUPPORTED;
    }
    /* CREATE_ALWAYS would also reset the file's attributes, and refuses a hidden one. */
    if (flags & BERTH_FILE_TRUNCATE) {
        return brt_file_set_size(file, 0);
    }
    *size = (uint64_t)about.EndOfFile.QuadPart;
    return 0;
}

/* The result of opening `file` with BERTH_FILE_* `flags`. It closes one that is unfit. */
static brt_result file_opened(brt_op *op, HANDLE file, uint64_t flags)
{
    uint64_t size = 0;
    DWORD code = check_opened(file, flags, &size);
    if (code) {
        CloseHandle(file);
        return brt_result_of(code, 0);
    }
    brt_identity is = {0};
    if (flags & BERTH_FILE_UNBUFFERED) {
        brt_identity_align(&is, brt_sector_size_of(file));
    }
    return brt_open_wrap(op, (berth_native)file, size, is);
}

static DWORD access_for(uint64_t flags)
{
    return (flags & (BERTH_FILE_READ | BERTH_FILE_DIRECTORY) ? GENERIC_READ : 0) |
           (flags & BERTH_FILE_WRITE ? GENERIC_WRITE | FILE_READ_ATTRIBUTES : 0);
}

/* \\.\PhysicalDrive0, or a volume such as \\.\D: with no separator after it. */
static bool names_disk(const char *path)
{
    static const char drive[] = "PhysicalDrive";
    if (strspn(path, "\\/") != 2 || path[2] != '.' || strspn(path + 3, "\\/") != 1) {
        return false;
    }
    const char *name = path + 4;
    if (_strnicmp(name, drive, sizeof drive - 1) != 0) {
        return *name && !strcmp(name + 1, ":");
    }
    const char *number = name + sizeof drive - 1;
    return *number && !number[strspn(number, "0123456789")];
}

/* A writer shares with no other, which a volume that is in use refuses. Asking for the length takes
 * the right to read. */
static brt_result open_disk(brt_op *op)
{
    const brt_open_args *args = brt_open_args_of(op);
    wchar_t *path;
    DWORD code = brt_widen(args->path, &path);
    if (code) {
        return brt_result_of(code, 0);
    }
    DWORD sharing = FILE_SHARE_READ | (args->flags & BERTH_FILE_WRITE ? 0 : FILE_SHARE_WRITE);
    HANDLE disk = CreateFileW(path, access_for(args->flags | BERTH_FILE_READ), sharing, NULL,
                              OPEN_EXISTING, FILE_FLAG_OVERLAPPED | FILE_FLAG_NO_BUFFERING, NULL);
    code = brt_code_unless(disk != INVALID_HANDLE_VALUE);
    free(path);
    if (code) {
        return brt_result_of(code, 0);
    }
    berth_port *port = brt_op_port(op);
    uint64_t length;
    DISK_GEOMETRY geometry = {0};
    berth_buffer none = {0};
    code = brt_file_control(port, disk, IOCTL_DISK_GET_LENGTH_INFO, none,
                            (berth_buffer){&length, sizeof length});
    if (code) {
        CloseHandle(disk);
        return brt_result_of(code, 0);
    }
    brt_file_control(port, disk, IOCTL_DISK_GET_DRIVE_GEOMETRY, none,
                     (berth_buffer){&geometry, sizeof geometry});
    /* Or a volume's file system would hide its last sectors. */
    brt_file_control(port, disk, FSCTL_ALLOW_EXTENDED_DASD_IO, none, none);
    brt_identity is = {0};
    brt_identity_align(&is, geometry.BytesPerSector);
    brt_result result = brt_open_wrap(op, (berth_native)disk, length, is);
    if (!result.status) {
        brt_device_of(args->opened)->is_disk = true;
        brt_store_relaxed(&brt_device_of(args->opened)->valid_length, length);
    }
    return result;
}

static DWORD open_path(const wchar_t *path, uint64_t flags, uint32_t mode, HANDLE *file)
{
    DWORD disposition = flags & BERTH_FILE_CREATE ? OPEN_ALWAYS : OPEN_EXISTING;
    DWORD options = FILE_FLAG_OVERLAPPED | SECURITY_SQOS_PRESENT | SECURITY_ANONYMOUS |
                    (flags & BERTH_FILE_CREATE ? brt_attributes_for(mode) : 0) |
                    (flags & BERTH_FILE_UNBUFFERED ? FILE_FLAG_NO_BUFFERING : 0) |
                    (flags & BERTH_FILE_DIRECTORY ? FILE_FLAG_BACKUP_SEMANTICS : 0);
    SECURITY_ATTRIBUTES *security = NULL;
    DWORD code = flags & BERTH_FILE_CREATE ? brt_security_for(mode, &security) : 0;
    if (code) {
        return code;
    }
    *file = CreateFileW(path, access_for(flags), BRT_SHARE_ALL, security,
                        flags & BERTH_FILE_EXCLUSIVE ? CREATE_NEW : disposition, options, NULL);
    code = brt_code_unless(*file != INVALID_HANDLE_VALUE);
    if (flags & BERTH_FILE_DIRECTORY) {
        return code;
    }
    code = refine_denial(code, path);
    bool exists = code == ERROR_DIRECTORY_NOT_SUPPORTED && (flags & BERTH_FILE_EXCLUSIVE);
    return exists ? ERROR_FILE_EXISTS : code;
}

static brt_result open_file(brt_op *op)
{
    wchar_t *path;
    HANDLE file;
    const brt_open_args *args = brt_open_args_of(op);
    if ((args->flags & BERTH_FILE_DEVICE) && names_disk(args->path)) {
        return open_disk(op);
    }
    DWORD code = brt_long_path(args->path, &path);
    code = code ? code : open_path(path, args->flags, args->mode, &file);
    free(path);
    return code ? brt_result_of(code, 0) : file_opened(op, file, args->flags);
}

/* Cancelling removes the copy. */
static DWORD CALLBACK copy_goes_on(LARGE_INTEGER size, LARGE_INTEGER done,
                                   LARGE_INTEGER stream_size, LARGE_INTEGER stream_done,
                                   DWORD stream, DWORD reason, HANDLE from, HANDLE to, void *op)
{
    (void)size, (void)done, (void)stream_size, (void)stream_done;
    (void)stream, (void)reason, (void)from, (void)to;
    return brt_op_is_stopping(op) ? PROGRESS_CANCEL : PROGRESS_CONTINUE;
}

static brt_result copy_file(brt_op *op)
{
    wchar_t *from;
    wchar_t *to = NULL;
    WIN32_FILE_ATTRIBUTE_DATA made = {0};
    DWORD code = brt_long_path(brt_path_args_of(op)->path, &from);
    code = code ? code : brt_long_path(brt_path_args_of(op)->second.path, &to);
    if (!code) {
        bool copied = CopyFileExW(from, to, copy_goes_on, op, NULL, COPY_FILE_FAIL_IF_EXISTS);
        code = refine_denial(brt_code_unless(copied), from);
        bool exists = GetFileAttributesExW(to, GetFileExInfoStandard, &made);
        bool refused = code == ERROR_ACCESS_DENIED || code == ERROR_SHARING_VIOLATION;
        code = refused && exists ? ERROR_FILE_EXISTS : code;
    }
    free(from);
    free(to);
    return brt_result_of(code == ERROR_REQUEST_ABORTED ? ERROR_OPERATION_ABORTED : code,
                         code ? 0 : (uint64_t)made.nFileSizeHigh << 32 | made.nFileSizeLow);
}

/* MoveFileEx cannot replace a file that is open. This can, on NTFS from Windows 10 1607. */
static bool replace_open_file(const wchar_t *from, const wchar_t *to)
{
    size_t name_size = wcslen(to) * sizeof *to;
    FILE_RENAME_INFO *request = calloc(1, sizeof *request + name_size);
    if (!request) {
        return false;
    }
    request->ReplaceIfExists = RENAME_REPLACING | RENAME_WHILE_OPEN; /* the low byte of `Flags` */
    request->FileNameLength = (DWORD)name_size;
    memcpy((char *)request + offsetof(FILE_RENAME_INFO, FileName), to, name_size + sizeof *to);
    HANDLE file = CreateFileW(from, DELETE, BRT_SHARE_ALL, NULL, OPEN_EXISTING,
                              FILE_FLAG_OPEN_REPARSE_POINT, NULL);
    bool replaced = false;
    if (file != INVALID_HANDLE_VALUE) {
        replaced = SetFileInformationByHandle(file, RENAME_WITH_FLAGS, request,
                                              (DWORD)(sizeof *request + name_size));
        CloseHandle(file);
    }
    free(request);
    return replaced;
}

/* What opening `path` in order to delete it gives. Rights are checked before sharing is. */
static DWORD try_open_to_delete(const wchar_t *path, DWORD access, DWORD sharing)
{
    HANDLE file = CreateFileW(path, DELETE | access, sharing, NULL, OPEN_EXISTING,
                              FILE_FLAG_OPEN_REPARSE_POINT | FILE_FLAG_BACKUP_SEMANTICS, NULL);
    if (file == INVALID_HANDLE_VALUE) {
        return GetLastError();
    }
    CloseHandle(file);
    return 0;
}

/* The system says "access denied" of a file that cannot go because it is open or mapped, too. A
 * running program's file is not open, and refuses only writers. */
static bool is_in_use(const wchar_t *path)
{
    if (GetFileAttributesW(path) & FILE_ATTRIBUTE_READONLY) {
        return false; /* or it is not there */
    }
    return try_open_to_delete(path, 0, 0) == ERROR_SHARING_VIOLATION ||
           try_open_to_delete(path, FILE_WRITE_DATA, BRT_SHARE_ALL) == ERROR_SHARING_VIOLATION;
}

static brt_result rename_file(brt_op *op)
{
    wchar_t *from;
    wchar_t *to = NULL;
    DWORD code = brt_long_path(brt_path_args_of(op)->path, &from);
    code = code ? code : brt_long_path(brt_path_args_of(op)->second.path, &to);
    if (!code) {
        code = refine_denial(brt_code_unless(MoveFileExW(from, to, MOVEFILE_REPLACE_EXISTING)), to);
        code = code == ERROR_ACCESS_DENIED && replace_open_file(from, to) ? 0 : code;
    }
    if (code == ERROR_ACCESS_DENIED && !try_open_to_delete(from, 0, BRT_SHARE_ALL) &&
        is_in_use(to)) {
        code = ERROR_SHARING_VIOLATION;
    }
    free(from);
    free(to);
    return brt_result_of(code, 0);
}

static brt_result remove_file(brt_op *op)
{
    wchar_t *path;
    DWORD code = brt_long_path(brt_path_args_of(op)->path, &path);
    code = code ? code : refine_denial(brt_code_unless(DeleteFileW(path)), path);
    if (code == ERROR_DIRECTORY_NOT_SUPPORTED && brt_is_link(path)) {
        code = brt_code_unless(RemoveDirectoryW(path));
    }
    if (code == ERROR_ACCESS_DENIED && is_in_use(path)) {
        code = ERROR_SHARING_VIOLATION;
    }
    free(path);
    return brt_result_of(code, 0);
}

const brt_system_op brt_system_open = {.begin = brt_on_file_thread, .perform = open_file};
const brt_system_op brt_system_copy = {.begin = brt_on_file_thread, .perform = copy_file};
const brt_system_op brt_system_rename = {.begin = brt_on_file_thread, .perform = rename_file};
const brt_system_op brt_system_remove = {.begin = brt_on_file_thread, .perform = remove_file};

/* ---- Beneath a directory ----
 * Opening a file beneath a directory. The kernel opens the name relative to the directory's handle,
 * and takes it literally: it knows no "..", drive or device name. Only a link can lead outside, so
 * after following one, the file's real path is compared with the directory's. */

#define NT_INVALID_PARAMETER ((NTSTATUS)0xC000000D)
#define NT_IS_A_DIRECTORY ((NTSTATUS)0xC00000BA)
#define NT_LINK_ENCOUNTERED ((NTSTATUS)0xC000050B)

/* The longest path that the kernel has, with a terminator. */
#define REAL_PATH_MAX 32768

static size_t without_last_name(const wchar_t *path, size_t length)
{
    while (length && path[--length] != L'\\') {
    }
    return length;
}

/* Rewrites `path` as names with one backslash between them. A colon is a drive or a stream. */
static DWORD normalise(wchar_t *path, size_t *length, bool *names_directory)
{
    *length = 0;
    if (wcsspn(path, L"/\\") || wcschr(path, L':')) {
        return ERROR_ACCESS_DENIED;
    }
    for (const wchar_t *name = path, *next; name; name = next) {
        size_t size = wcscspn(name, L"/\\");
        next = name[size] ? name + size + 1 : NULL;
        *names_directory = size <= 2 && wcsspn(name, L".") == size;
        if (size > BRT_COMPONENT_MAX) {
            return ERROR_FILENAME_EXCED_RANGE;
        }
        if (!*names_directory) {
            if (*length) {
                path[(*length)++] = L'\\';
            }
            wmemmove(path + *length, name, size);
            *length += size;
        } else if (size == 2) {
            if (!*length) {
                return ERROR_ACCESS_DENIED;
            }
            *length = without_last_name(path, *length);
        }
    }
    return *length ? 0 : ERROR_DIRECTORY_NOT_SUPPORTED;
}

static NTSTATUS open_relative(HANDLE directory, UNICODE_STRING *name, ULONG flags, HANDLE *file)
{
    SECURITY_QUALITY_OF_SERVICE anonymous = {.Length = sizeof anonymous};
    OBJECT_ATTRIBUTES attributes = {.Length = sizeof attributes,
                                    .RootDirectory = directory,
                                    .ObjectName = name,
                                    .Attributes = OBJ_CASE_INSENSITIVE | flags,
                                    .SecurityQualityOfService = &anonymous};
    IO_STATUS_BLOCK outcome;
    return NtCreateFile(file, FILE_GENERIC_READ, &attributes, &outcome, NULL, 0, BRT_SHARE_ALL,
                        FILE_OPEN, FILE_NON_DIRECTORY_FILE, NULL, 0);
}

static DWORD code_of(NTSTATUS status)
{
    if (NT_SUCCESS(status)) {
        return 0;
    }
    return status == NT_IS_A_DIRECTORY ? ERROR_DIRECTORY_NOT_SUPPORTED
                                       : RtlNtStatusToDosError(status);
}

/* Gives the length, without a closing backslash; or 0. */
static size_t real_path(HANDLE object, wchar_t *path)
{
    DWORD length = GetFinalPathNameByHandleW(object, path, REAL_PATH_MAX, VOLUME_NAME_NT);
    if (length == 0 || length >= REAL_PATH_MAX) {
        return 0;
    }
    return length - (path[length - 1] == L'\\');
}

static DWORD check_beneath(HANDLE directory, HANDLE file)
{
    wchar_t *outer = malloc(sizeof *outer * REAL_PATH_MAX * 2);
    if (!outer) {
        return ERROR_NOT_ENOUGH_MEMORY;
    }
    wchar_t *inner = outer + REAL_PATH_MAX;
    size_t length = real_path(directory, outer);
    bool beneath = length && real_path(file, inner) > length && inner[length] == L'\\' &&
                   !wmemcmp(outer, inner, length);
    free(outer);
    return beneath ? 0 : ERROR_ACCESS_DENIED;
}

static DWORD open_beneath(const berth_handle *directory, UNICODE_STRING *name, HANDLE *file)
{
    HANDLE root = brt_object_of(directory);
    NTSTATUS status = NT_INVALID_PARAMETER; /* what a system that lacks the flag gives */
    if (brt_has_feature(directory, BRT_DONT_REPARSE)) {
        status = open_relative(root, name, OBJ_DONT_REPARSE, file);
    }
    if (status != NT_LINK_ENCOUNTERED && status != NT_INVALID_PARAMETER) {
        return code_of(status);
    }
    DWORD code = code_of(open_relative(root, name, 0, file));
    if (code) {
        /* Beyond a link, the reason could tell what exists outside. */
        return status == NT_LINK_ENCOUNTERED ? ERROR_ACCESS_DENIED : code;
    }
    code = check_beneath(root, *file);
    if (code) {
        CloseHandle(*file);
    }
    return code;
}

static brt_result open_in(brt_op *op)
{
    wchar_t *path;
    size_t length = 0;
    bool names_directory = false;
    HANDLE file;
    DWORD code = brt_widen(brt_open_args_of(op)->path, &path);
    code = code ? code : normalise(path, &length, &names_directory);
    USHORT size = (USHORT)(length * sizeof *path);
    code =
        code ? code : open_beneath(brt_op_handle(op), &(UNICODE_STRING){size, size, path}, &file);
    free(path);
    if (code) {
        return brt_result_of(code, 0);
    }
    /* With a closing slash, a file is not what was asked for. */
    return file_opened(op, file, names_directory ? BERTH_FILE_DIRECTORY : BERTH_FILE_READ);
}

const brt_system_op brt_system_open_in = {.begin = brt_on_file_thread, .perform = open_in};

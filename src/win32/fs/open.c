/* Operations on a path: opening, copying, renaming and removing. All run on a file thread. */
#include "fs/open.h"

#include "fs/attributes.h"
#include "fs/file.h"
#include "fs/object.h"
#include "fs/private.h"
#include "io/file/open.h"
#include "io/file/storage.h"
#include "iocp/step.h"
#include "sys/path.h"

#include <stdlib.h>
#include <string.h>
#include <winioctl.h>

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

brt_result brt_file_opened(brt_op *op, HANDLE file, uint64_t flags)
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
    return code ? brt_result_of(code, 0) : brt_file_opened(op, file, args->flags);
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

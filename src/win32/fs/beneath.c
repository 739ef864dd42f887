/* Opening a file beneath a directory. The kernel opens the name relative to the directory's handle,
 * and takes it literally: it knows no "..", drive or device name. Only a link can lead outside, so
 * after following one, the file's real path is compared with the directory's. */
#include "fs/open.h"
#include "io/file/open.h"
#include "iocp/step.h"
#include "sys/path.h"

#include <stdlib.h>
#include <wchar.h>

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
    return brt_file_opened(op, file, names_directory ? BERTH_FILE_DIRECTORY : BERTH_FILE_READ);
}

const brt_system_op brt_system_open_in = {.begin = brt_on_file_thread, .perform = open_in};

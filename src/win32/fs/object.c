#include "fs/object.h"

#include "sys/errors.h"
#include "sys/path.h"

#include <limits.h>
#include <stdlib.h>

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

/* UTF-8 text and paths, in the forms that the system takes. */
#include "sys/platform.h"

#include "sys/errors.h"

#include <errno.h>
#include <stdlib.h>
#include <wchar.h>

#define VERBATIM L"\\\\?\\"
#define VERBATIM_SHARE VERBATIM L"UNC\\"
#define DEVICE L"\\\\.\\"
#define LENGTH(literal) (ARRAYSIZE(literal) - 1)

DWORD brt_widen(const char *text, wchar_t **wide)
{
    size_t room = strlen(text) + 1; /* no character takes more units than bytes */
    *wide = malloc(room * sizeof(wchar_t));
    if (!*wide) {
        return ERROR_NOT_ENOUGH_MEMORY;
    }
    if (MultiByteToWideChar(CP_UTF8, MB_ERR_INVALID_CHARS, text, -1, *wide, (int)room)) {
        return 0;
    }
    free(*wide);
    *wide = NULL;
    return ERROR_NO_UNICODE_TRANSLATION;
}

/* NTFS calls such a name invalid, which would read as "not found". */
static bool has_long_component(const wchar_t *path)
{
    size_t length = 0;
    for (; *path && length <= BRT_COMPONENT_MAX; path++) {
        length = *path == L'\\' || *path == L'/' ? 0 : length + 1;
    }
    return length > BRT_COMPONENT_MAX;
}

/* Makes `path` absolute and normal, leaving room in front of it for the longest prefix. */
static DWORD make_absolute(const wchar_t *path, wchar_t **memory)
{
    /* Another thread may change the current directory, and so the length, between two calls. */
    for (DWORD room = MAX_PATH;;) {
        *memory = malloc((LENGTH(VERBATIM_SHARE) + room) * sizeof(wchar_t));
        if (!*memory) {
            return ERROR_NOT_ENOUGH_MEMORY;
        }
        DWORD length = GetFullPathNameW(path, room, *memory + LENGTH(VERBATIM_SHARE), NULL);
        if (length > 0 && length < room) {
            return 0;
        }
        free(*memory);
        *memory = NULL;
        if (length == 0) {
            return ERROR_PATH_NOT_FOUND;
        }
        room = length;
    }
}

/* Puts the prefix on what make_absolute wrote. A device, such as NUL or a pipe, is refused here
 * because merely opening one can have an effect. */
static DWORD make_verbatim(wchar_t *memory)
{
    const wchar_t *rest = memory + LENGTH(VERBATIM_SHARE);
    const wchar_t *prefix = VERBATIM;
    if (wcsncmp(rest, VERBATIM, LENGTH(VERBATIM)) == 0) {
        rest += LENGTH(VERBATIM);
    } else if (wcsncmp(rest, DEVICE, LENGTH(DEVICE)) == 0) {
        rest += LENGTH(DEVICE);
        if (!rest[0] || rest[1] != L':' || rest[2] != L'\\') {
            return ERROR_NOT_SUPPORTED;
        }
    } else if (rest[0] == L'\\' && rest[1] == L'\\') {
        rest += 2;
        prefix = VERBATIM_SHARE;
    }
    wmemmove(memory + wcslen(prefix), rest, wcslen(rest) + 1);
    wmemcpy(memory, prefix, wcslen(prefix));
    return 0;
}

DWORD brt_long_path(const char *path, wchar_t **wide)
{
    wchar_t *given;
    *wide = NULL;
    DWORD code = brt_widen(path, &given);
    if (code) {
        return code;
    }
    if (has_long_component(given)) {
        code = ERROR_FILENAME_EXCED_RANGE;
    } else if (wcsncmp(given, VERBATIM, LENGTH(VERBATIM)) == 0) {
        *wide = given;
        return 0;
    } else {
        code = make_absolute(given, wide);
    }
    free(given);
    if (!code) {
        code = make_verbatim(*wide);
    }
    if (code) {
        free(*wide);
        *wide = NULL;
    }
    return code;
}

static berth_status open_from_variable(const char *variable, const wchar_t *mode, FILE **file)
{
    *file = NULL;
    wchar_t *name;
    DWORD code = brt_widen(variable, &name);
    if (code) {
        return brt_checked(code);
    }
    const wchar_t *path = _wgetenv(name);
    free(name);
    if (!path || !*path) {
        return BERTH_OK;
    }
    _doserrno = ERROR_INVALID_PARAMETER; /* stays if the C library refuses by itself */
    *file = _wfopen(path, mode);
    return *file ? BERTH_OK : brt_checked(_doserrno ? _doserrno : ERROR_TOO_MANY_OPEN_FILES);
}

berth_status brt_file_from_variable(const char *variable, FILE **file)
{
    return open_from_variable(variable, L"wbN", file);
}

FILE *brt_file_resume(const char *variable)
{
    FILE *file;
    open_from_variable(variable, L"r+bN", &file);
    return file;
}

/* Windows' paths and names, as a watch needs them. */
#include "fs/fs.h"

#include "sys/errors.h"
#include "sys/platform.h"

#include <stdlib.h>
#include <string.h>
#include <wchar.h>

NTSYSAPI NTSTATUS NTAPI RtlGetLastNtStatus(void);

berth_status brt_path_failure(DWORD code)
{
    bool removed = code == ERROR_ACCESS_DENIED && RtlGetLastNtStatus() == BRT_NT_DELETE_PENDING;
    return brt_checked(removed ? ERROR_DELETE_PENDING : code);
}

static DWORD narrow(const wchar_t *wide, char *text, size_t room)
{
    DWORD code = brt_narrow_path(wide, wcslen(wide), text, room);
    return code == ERROR_INSUFFICIENT_BUFFER ? ERROR_FILENAME_EXCED_RANGE : code;
}

berth_status brt_path_absolute(const char *path, char absolute[BRT_PATH_SIZE])
{
    wchar_t *wide;
    DWORD code = brt_long_path(path, &wide);
    code = code ? code : narrow(wide, absolute, BRT_PATH_SIZE);
    free(wide);
    return brt_checked(code);
}

/* "C:/", "//?/C:/", "//?/Volume{...}/", "//server/share/" or "//?/UNC/server/share/". */
size_t brt_path_root(const char *path)
{
    unsigned slashes = !strncmp(path, "//?/UNC/", 8) ? 6
                       : !strncmp(path, "//", 2)     ? 4
                                                     : *path && path[1] == ':';
    size_t length = 0;
    while (slashes && path[length]) {
        slashes -= path[length++] == '/';
    }
    return length;
}

/* A name that no file can have is an error, and not a file that is yet to come. */
berth_status brt_path_look(const char *path, brt_found *found, char target[BRT_PATH_SIZE])
{
    wchar_t *wide;
    DWORD code = brt_long_path(path, &wide);
    DWORD attributes = code ? 0 : GetFileAttributesW(wide);
    code = code ? code : brt_code_unless(attributes != INVALID_FILE_ATTRIBUTES);
    berth_status status = brt_path_failure(code);
    free(wide);
    if (code == ERROR_INVALID_NAME) {
        return brt_fail(BERTH_INVALID_ARGUMENT, (int32_t)code);
    }
    *found = attributes & FILE_ATTRIBUTE_DIRECTORY ? BRT_FOUND_DIRECTORY : BRT_FOUND_FILE;
    if (!status && (attributes & FILE_ATTRIBUTE_REPARSE_POINT)) {
        code = brt_link_target(path, target, BRT_PATH_SIZE);
        *found = code ? *found : BRT_FOUND_LINK;
        status = code == ERROR_NOT_A_REPARSE_POINT ? BERTH_OK : brt_path_failure(code);
    }
    if (status == BERTH_ACCESS_DENIED || status == BERTH_NOT_FOUND) {
        *found = status == BERTH_NOT_FOUND ? BRT_FOUND_NOTHING : BRT_FOUND_DENIAL;
        return BERTH_OK;
    }
    return status;
}

static size_t count_characters(const char *text, size_t size)
{
    size_t count = 0;
    for (size_t i = 0; i < size; i++) {
        count += (text[i] & 0xC0) != 0x80;
    }
    return count;
}

/* File systems and servers make such names with a tilde inside the part before the dot. */
static bool looks_short(const char *name)
{
    size_t stem = strcspn(name, "./");
    size_t rest = strcspn(name + stem, "/"); /* with its dot */
    return stem > 2 && memchr(name + 1, '~', stem - 2) && count_characters(name, stem) <= 8 &&
           count_characters(name + stem, rest) <= 4;
}

/* The long name of what the first `length` bytes of `relative` name in `directory`. */
static bool find_long_name(const char *directory, const char *relative, size_t length,
                           char name[BRT_KEY_SIZE])
{
    char path[2 * BRT_PATH_SIZE];
    snprintf(path, sizeof path, "%s/%.*s", directory, (int)length, relative);
    wchar_t *wide;
    if (brt_long_path(path, &wide)) {
        return false;
    }
    WIN32_FIND_DATAW found;
    HANDLE search = FindFirstFileW(wide, &found);
    free(wide);
    return search != INVALID_HANDLE_VALUE && FindClose(search) &&
           !narrow(found.cFileName, name, BRT_KEY_SIZE);
}

static bool find_directory(HANDLE directory, char path[BRT_PATH_SIZE])
{
    wchar_t *wide;
    DWORD code = brt_final_path(directory, &wide);
    code = code ? code : narrow(wide, path, BRT_PATH_SIZE);
    free(wide);
    return !code;
}

bool brt_lengthen_names(HANDLE directory, char path[BRT_PATH_SIZE], bool gone)
{
    char place[BRT_PATH_SIZE];
    *place = '\0';
    for (char *name = path; *name; name += strcspn(name, "/"), name += *name == '/') {
        if (!looks_short(name)) {
            continue;
        }
        char *rest = name + strcspn(name, "/");
        char long_name[BRT_KEY_SIZE];
        if ((gone && !*rest) || (!*place && !find_directory(directory, place)) ||
            !find_long_name(place, path, (size_t)(rest - path), long_name)) {
            return false;
        }
        size_t length = strlen(long_name);
        size_t left = strlen(rest) + 1;
        if ((size_t)(name - path) + length + left > BRT_PATH_SIZE) {
            return false;
        }
        memmove(name + length, rest, left);
        memcpy(name, long_name, length); /* NOLINT(bugprone-not-null-terminated-result) */
    }
    return true;
}

/* The long name, in capitals as the file system compares it. */
void brt_name_key(const char *directory, const char *name, char key[BRT_KEY_SIZE])
{
    char long_name[BRT_KEY_SIZE];
    if (directory && looks_short(name) &&
        find_long_name(directory, name, strlen(name), long_name)) {
        name = long_name;
    }
    wchar_t wide[BRT_COMPONENT_MAX + 1];
    wchar_t capitals[BRT_COMPONENT_MAX + 1];
    if (!MultiByteToWideChar(CP_UTF8, 0, name, -1, wide, ARRAYSIZE(wide)) ||
        !LCMapStringEx(LOCALE_NAME_INVARIANT, LCMAP_UPPERCASE, wide, -1, capitals,
                       ARRAYSIZE(capitals), NULL, NULL, 0) ||
        narrow(capitals, key, BRT_KEY_SIZE)) {
        snprintf(key, BRT_KEY_SIZE, "%s", name);
    }
}

/* `link` is a path from the top of the volume. A directory that refuses its mark is passed over. */
static berth_status mark_link(brt_walk *walk, const char *file, const wchar_t *link)
{
    char path[2 * BRT_PATH_SIZE];
    size_t root = brt_path_root(file) - 1;
    memcpy(path, file, root);
    if (narrow(link, path + root, BRT_PATH_SIZE) || !strcmp(path, file)) {
        return BERTH_OK;
    }
    char name[BRT_KEY_SIZE];
    char *slash = strrchr(path, '/');
    snprintf(name, sizeof name, "%s", slash + 1);
    slash[1] = '\0';
    berth_status status = brt_walk_mark(walk, path, BRT_SCOPE_ENTRIES, name);
    return status == BERTH_ACCESS_DENIED || status == BERTH_NOT_FOUND ? BERTH_OK : status;
}

typedef HANDLE WINAPI first_name_call(const wchar_t *path, DWORD flags, DWORD *room, wchar_t *name);
typedef BOOL WINAPI next_name_call(HANDLE search, DWORD *room, wchar_t *name);

static void (*find_call(const char *name))(void)
{
    return (void (*)(void))GetProcAddress(GetModuleHandleW(L"kernel32.dll"), name);
}

/* The system tells of a write only in the directory of the name that was opened. Not every
 * implementation of Win32 has the calls that list the others. */
berth_status brt_walk_mark_other_names(brt_walk *walk, const char *path)
{
    first_name_call *first_name = (first_name_call *)find_call("FindFirstFileNameW");
    next_name_call *next_name = (next_name_call *)find_call("FindNextFileNameW");
    if (!first_name || !next_name) {
        return BERTH_OK;
    }
    wchar_t *wide;
    DWORD code = brt_long_path(path, &wide);
    if (code) {
        return brt_checked(code);
    }
    wchar_t link[BRT_PATH_SIZE];
    HANDLE search = first_name(wide, 0, &(DWORD){ARRAYSIZE(link)}, link);
    code = brt_code_unless(search != INVALID_HANDLE_VALUE);
    free(wide);
    if (code) {
        return brt_checked(code);
    }
    berth_status status;
    do {
        status = mark_link(walk, path, link);
    } while (!status && next_name(search, &(DWORD){ARRAYSIZE(link)}, link));
    FindClose(search);
    return status;
}

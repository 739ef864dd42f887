/* Temporary files and directories. GetTempFileName is not used: its names can be guessed, and there
 * are only 65,535. */
#include "io/directory/temporary.h"
#include "fs/object.h"
#include "fs/private.h"
#include "iocp/step.h"
#include "sys/path.h"

#include <stdlib.h>
#include <string.h>

#define ATTEMPTS 100

/* RtlGenRandom, by the name that advapi32 exports. */
__declspec(dllimport) BOOLEAN NTAPI SystemFunction036(void *bytes, ULONG size);

berth_status brt_temporary_directory(char *path, size_t room)
{
    wchar_t wide[MAX_PATH + 2];
    DWORD length = GetTempPathW(ARRAYSIZE(wide), wide);
    if (!length) {
        return brt_checked(GetLastError());
    }
    return length >= ARRAYSIZE(wide) || brt_narrow_path(wide, length, path, room)
               ? BERTH_NAME_TOO_LONG
               : BERTH_OK;
}

/* In one case only, since names that differ in nothing else are the same. */
static DWORD choose_name(char *pattern)
{
    static const char alphabet[] = "abcdefghijklmnopqrstuvwxyz0123456789";
    uint16_t random[BRT_RANDOM_CHARACTERS];
    if (!SystemFunction036(random, sizeof random)) {
        return ERROR_NO_SYSTEM_RESOURCES;
    }
    char *end = pattern + strlen(pattern) - BRT_RANDOM_CHARACTERS;
    for (size_t i = 0; i < BRT_RANDOM_CHARACTERS; i++) {
        end[i] = alphabet[random[i] % (sizeof alphabet - 1)];
    }
    return 0;
}

static brt_result make_named(brt_op *op, brt_result (*make)(brt_op *, const wchar_t *))
{
    char *pattern = brt_temporary_args_of(op)->pattern;
    brt_result result = brt_outcome(BERTH_EXISTS, 0);
    for (int i = 0; i < ATTEMPTS && result.status == BERTH_EXISTS; i++) {
        wchar_t *path = NULL;
        DWORD code = choose_name(pattern);
        code = code ? code : brt_long_path(pattern, &path);
        result = code ? brt_result_of(code, 0) : make(op, path);
        free(path);
    }
    return result;
}

static brt_result file_at(brt_op *op, const wchar_t *path)
{
    bool vanishes = !brt_temporary_args_of(op)->path;
    DWORD options = FILE_FLAG_OVERLAPPED | SECURITY_SQOS_PRESENT | SECURITY_ANONYMOUS |
                    (vanishes ? FILE_FLAG_DELETE_ON_CLOSE | FILE_ATTRIBUTE_TEMPORARY : 0);
    SECURITY_ATTRIBUTES *security;
    DWORD code = brt_security_for(0600, &security);
    if (code) {
        return brt_result_of(code, 0);
    }
    HANDLE file = CreateFileW(path, GENERIC_READ | GENERIC_WRITE, BRT_SHARE_ALL, security,
                              CREATE_NEW, options, NULL);
    if (file == INVALID_HANDLE_VALUE) {
        return brt_result_of(GetLastError(), 0);
    }
    brt_result result = brt_temporary_wrap(op, (berth_native)file, 0);
    if (result.status && !vanishes) {
        DeleteFileW(path);
    }
    return result;
}

static brt_result directory_at(brt_op *op, const wchar_t *path)
{
    (void)op;
    return brt_result_of(brt_create_directory(path, 0700), 0);
}

static brt_result make_file(brt_op *op)
{
    return make_named(op, file_at);
}

static brt_result make_directory(brt_op *op)
{
    return make_named(op, directory_at);
}

const brt_system_op brt_system_temporary_file = {.begin = brt_on_file_thread, .perform = make_file};
const brt_system_op brt_system_temporary_directory = {.begin = brt_on_file_thread,
                                                      .perform = make_directory};

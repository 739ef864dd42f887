/* What a watch that polls asks of the system. A listing's own sizes and times may lag, so each name
 * is described by itself. */
#include "io/watch/poll.h"

#include "fs/attributes.h"
#include "fs/object.h"
#include "io/directory/list.h"
#include "sys/errors.h"
#include "sys/path.h"
#include "watch/paths.h"

#include <stdlib.h>
#include <wchar.h>

berth_status brt_path_describe(const char *path, bool follows, berth_file_info *info)
{
    return brt_path_failure(brt_describe_path(path, follows, info));
}

static DWORD find_first(const char *path, WIN32_FIND_DATAW *found, HANDLE *search)
{
    char pattern[2 * BRT_PATH_SIZE + 2];
    snprintf(pattern, sizeof pattern, "%s%s*", path, path[strlen(path) - 1] == '/' ? "" : "/");
    wchar_t *wide;
    DWORD code = brt_long_path(pattern, &wide);
    if (!code) {
        *search = FindFirstFileExW(wide, FindExInfoBasic, found, FindExSearchNameMatch, NULL, 0);
        code = brt_code_unless(*search != INVALID_HANDLE_VALUE);
    }
    free(wide);
    return code;
}

berth_status brt_path_list(const char *path, brt_name_visitor *visit, void *context)
{
    WIN32_FIND_DATAW found;
    HANDLE search;
    DWORD code = find_first(path, &found, &search);
    if (code) {
        return brt_path_failure(code);
    }
    berth_status status = BERTH_OK;
    while (!code && !status) {
        char name[BRT_KEY_SIZE];
        code = brt_narrow_path(found.cFileName, wcslen(found.cFileName), name, sizeof name);
        status = code || brt_is_dots(name) ? BERTH_OK : visit(context, name);
        code = code ? code : brt_code_unless(FindNextFileW(search, &found));
    }
    FindClose(search);
    return status || code == ERROR_NO_MORE_FILES ? status : brt_path_failure(code);
}

int64_t brt_file_time_now(void)
{
    FILETIME now;
    GetSystemTimeAsFileTime(&now);
    uint64_t units = (uint64_t)now.dwHighDateTime << 32 | now.dwLowDateTime;
    return brt_info_of((brt_facts){.modified = units}).modified;
}

/* The system reports on a whole tree through its root, but of a directory that is moved in it gives
 * only the name. So one that appears is listed. If the name is gone or another's by then, the
 * notices that made it so are still to come. */
#include "fs/object.h"
#include "io/directory/list.h"
#include "sys/errors.h"
#include "sys/path.h"
#include "watch/paths.h"

#include <stdlib.h>
#include <string.h>
#include <wchar.h>

typedef struct brt_tree {
    size_t root_length;
    /* The root's, and then scratch. */
    char path[2 * BRT_PATH_SIZE + BRT_KEY_SIZE];
} brt_tree;

/* A directory that is yet to be listed. */
typedef struct pending {
    struct pending *next;
    char path[]; /* relative to the root */
} pending;

static berth_status push(pending **stack, const char *path)
{
    size_t size = strlen(path) + 1;
    pending *added = malloc(sizeof *added + size);
    if (!added) {
        return brt_checked(ERROR_NOT_ENOUGH_MEMORY);
    }
    added->next = *stack;
    memcpy(added->path, path, size);
    *stack = added;
    return BERTH_OK;
}

static bool is_plain_directory(const WIN32_FIND_DATAW *entry)
{
    bool is_link = (entry->dwFileAttributes & FILE_ATTRIBUTE_REPARSE_POINT) &&
                   brt_is_link_tag(entry->dwReserved0);
    return (entry->dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY) && !is_link;
}

/* Searches the root for `path` and `suffix`. Gives INVALID_HANDLE_VALUE if that is gone or may not
 * be read, or else with a failure. */
static berth_status search_for(brt_tree *tree, const char *path, const char *suffix,
                               WIN32_FIND_DATAW *first, HANDLE *search)
{
    snprintf(tree->path + tree->root_length, sizeof tree->path - tree->root_length, "%s%s", path,
             suffix);
    wchar_t *wide;
    DWORD code = brt_long_path(tree->path, &wide);
    *search = code ? INVALID_HANDLE_VALUE : FindFirstFileW(wide, first);
    berth_status status =
        brt_checked(code ? code : brt_code_unless(*search != INVALID_HANDLE_VALUE));
    free(wide);
    return status == BERTH_NOT_FOUND || status == BERTH_ACCESS_DENIED ? BERTH_OK : status;
}

static berth_status list(brt_watch *watch, const char *directory, pending **stack)
{
    WIN32_FIND_DATAW entry;
    HANDLE search;
    berth_status status = search_for(watch->tree, directory, "/*", &entry, &search);
    if (search == INVALID_HANDLE_VALUE) {
        return status;
    }
    char *path = watch->tree->path + watch->tree->root_length;
    char *name = path + strlen(directory) + 1;
    do {
        if (brt_narrow_path(entry.cFileName, wcslen(entry.cFileName), name, BRT_KEY_SIZE) ||
            strlen(path) > BERTH_PATH_MAX) {
            brt_changes_lose(&watch->changes);
        } else if (!brt_is_dots(name)) {
            brt_watch_record(watch, BRT_APPEARED, path);
            status = is_plain_directory(&entry) ? push(stack, path) : BERTH_OK;
        }
    } while (!status && FindNextFileW(search, &entry));
    if (!status && GetLastError() != ERROR_NO_MORE_FILES) {
        brt_changes_lose(&watch->changes);
    }
    FindClose(search);
    return status;
}

static berth_status report_contents(brt_watch *watch, const char *path)
{
    WIN32_FIND_DATAW entry;
    HANDLE search;
    berth_status status = search_for(watch->tree, path, "", &entry, &search);
    if (search == INVALID_HANDLE_VALUE) {
        return status;
    }
    FindClose(search);
    pending *stack = NULL;
    status = is_plain_directory(&entry) ? push(&stack, path) : BERTH_OK;
    while (stack) {
        pending *next = stack;
        stack = next->next;
        /* A loss covers the rest. */
        status = status || watch->changes.lost ? status : list(watch, next->path, &stack);
        free(next);
    }
    return status;
}

berth_status brt_tree_notice(brt_watch *watch, const brt_notice *notice)
{
    if (*notice->name || notice->kind == BRT_UNKNOWN_CHANGES) {
        brt_watch_record(watch, notice->kind, notice->name);
    }
    bool lists = watch->whole_tree && notice->kind == BRT_APPEARED && *notice->name;
    return lists ? report_contents(watch, notice->name) : BERTH_OK;
}

/* A volume is mounted with a link, which a tree does not follow. */
berth_status brt_tree_check_mounts(brt_watch *watch, bool *changed)
{
    (void)watch, (void)changed;
    return BERTH_OK;
}

berth_status brt_tree_open(brt_watch *watch, const char *path)
{
    watch->tree = malloc(sizeof *watch->tree);
    if (!watch->tree) {
        return brt_checked(ERROR_NOT_ENOUGH_MEMORY);
    }
    watch->tree->root_length = strlen(path);
    memcpy(watch->tree->path, path, watch->tree->root_length);
    return BERTH_OK;
}

void brt_tree_close(brt_watch *watch)
{
    free(watch->tree);
}

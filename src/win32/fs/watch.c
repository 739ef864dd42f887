/* Watching with ReadDirectoryChangesW. */
#include "io/watch.h"
#include "fs/fs.h"
#include "io/directory.h"
#include "iocp/iocp.h"
#include "sys/errors.h"
#include "sys/platform.h"

#include <stdlib.h>
#include <string.h>
#include <wchar.h>

/* ---- Events ----
 * A source is a directory's handle, on which a ReadDirectoryChangesW is always in flight. From the
 * first such call on, the system keeps the changes that come between two calls.
 *
 * The calls end on a completion port of the listener's own, whether or not a watch is being read.
 * So the handle of a removed directory, which keeps its name in use, is closed at once. */

#define NAME_CHANGES                                                                               \
    (FILE_NOTIFY_CHANGE_FILE_NAME | FILE_NOTIFY_CHANGE_DIR_NAME | FILE_NOTIFY_CHANGE_ATTRIBUTES |  \
     FILE_NOTIFY_CHANGE_SECURITY)
#define ALL_CHANGES (NAME_CHANGES | FILE_NOTIFY_CHANGE_SIZE | FILE_NOTIFY_CHANGE_LAST_WRITE)

/* The most that a file server takes. The first call also fixes the size of the system's buffer. */
#define EVENTS_SIZE 65536

typedef struct brt_listener {
    brt_thread thread;
    HANDLE port;
    size_t calls; /* in flight */
    bool stopping;
} brt_listener;

/* It is freed once it is closed and has no call in flight. */
typedef struct watched {
    brt_source common;
    HANDLE directory; /* null once it has ended or is closed */
    brt_scope scope;
    bool asking, closed;
    OVERLAPPED overlapped;
    DWORD events[EVENTS_SIZE / sizeof(DWORD)];
} watched;

#define WATCHED_OF(pointer) BERTH_CONTAINER_OF(pointer, watched, common)

static DWORD ask_for_changes(brt_notifier *notifier, watched *self)
{
    self->overlapped = (OVERLAPPED){0};
    DWORD filter = self->scope == BRT_SCOPE_NAMES ? NAME_CHANGES : ALL_CHANGES;
    self->asking =
        ReadDirectoryChangesW(self->directory, self->events, sizeof self->events,
                              self->scope == BRT_SCOPE_TREE, filter, NULL, &self->overlapped, NULL);
    notifier->listener->calls += self->asking;
    return brt_code_unless(self->asking);
}

static void close_directory(watched *self)
{
    if (self->asking) {
        CancelIoEx(self->directory, &self->overlapped);
    }
    if (self->directory) {
        CloseHandle(self->directory);
        self->directory = NULL;
    }
}

static brt_notice_kind kind_of(const watched *self, DWORD action)
{
    switch (action) {
    case FILE_ACTION_ADDED:
    case FILE_ACTION_RENAMED_NEW_NAME:
        return BRT_APPEARED;
    case FILE_ACTION_REMOVED:
        return BRT_DELETED;
    case FILE_ACTION_RENAMED_OLD_NAME:
        return BRT_RENAMED_AWAY;
    default:
        return self->scope == BRT_SCOPE_NAMES ? BRT_ATTRIBUTES_SET : BRT_WRITTEN;
    }
}

/* An event has the names that the changing program used, which may be 8.3 names. One that is gone
 * cannot be turned into the long name, and may be another file's by now. */
static void pass_on(brt_notifier *notifier, watched *self, const FILE_NOTIFY_INFORMATION *event)
{
    brt_notice_kind kind = kind_of(self, event->Action);
    char path[BRT_PATH_SIZE];
    size_t length = event->FileNameLength / sizeof(wchar_t);
    bool known =
        !brt_narrow_path(event->FileName, length, path, sizeof path) &&
        brt_lengthen_names(self->directory, path, kind == BRT_DELETED || kind == BRT_RENAMED_AWAY);
    brt_source_notify(notifier, &self->common, known ? kind : BRT_UNKNOWN_CHANGES, false,
                      known ? path : "");
}

/* An overflow is a success with no bytes. After a failure, watches open their paths anew. */
static void call_ended(brt_notifier *notifier, watched *self, DWORD code, DWORD bytes)
{
    bool removed = (NTSTATUS)self->overlapped.Internal == BRT_NT_DELETE_PENDING;
    if (code == ERROR_NOTIFY_ENUM_DIR || (!code && !bytes)) {
        brt_source_notify(notifier, &self->common, BRT_UNKNOWN_CHANGES, false, "");
        code = 0;
    } else if (!code) {
        for (const char *at = (const char *)self->events; at;) {
            const FILE_NOTIFY_INFORMATION *event = (const void *)at;
            pass_on(notifier, self, event);
            at = event->NextEntryOffset ? at + event->NextEntryOffset : NULL;
        }
    }
    if (!code || code == ERROR_OPERATION_ABORTED) {
        removed = brt_path_failure(ask_for_changes(notifier, self)) == BERTH_NOT_FOUND;
    }
    if (!self->asking) {
        close_directory(self);
        brt_source_notify(notifier, &self->common, removed ? BRT_DELETED : BRT_SOURCE_FAILED, true,
                          "");
    }
}

static void listen_main(void *argument)
{
    brt_notifier *notifier = argument;
    brt_listener *listener = notifier->listener;
    for (bool more = true; more;) {
        DWORD bytes = 0;
        ULONG_PTR key;
        OVERLAPPED *call = NULL;
        DWORD code = brt_code_unless(
            GetQueuedCompletionStatus(listener->port, &bytes, &key, &call, INFINITE));
        brt_lock_take(&notifier->lock);
        if (call) {
            watched *self = BERTH_CONTAINER_OF(call, watched, overlapped);
            self->asking = false;
            listener->calls--;
            if (self->closed) {
                free(self);
            } else {
                call_ended(notifier, self, code, bytes);
            }
        } else {
            listener->stopping = true;
        }
        more = !listener->stopping || listener->calls;
        brt_lock_drop(&notifier->lock);
    }
}

static void free_listener(brt_notifier *notifier)
{
    if (notifier->listener->port) {
        CloseHandle(notifier->listener->port);
    }
    free(notifier->listener);
    notifier->listener = NULL;
}

berth_status brt_listener_start(brt_notifier *notifier)
{
    brt_listener *self = notifier->listener = calloc(1, sizeof *self);
    if (!self) {
        return brt_checked(ERROR_NOT_ENOUGH_MEMORY);
    }
    self->port = CreateIoCompletionPort(INVALID_HANDLE_VALUE, NULL, 0, 1);
    berth_status status =
        self->port ? brt_thread_start(&self->thread, "berth-notify", listen_main, notifier)
                   : brt_checked(GetLastError());
    if (status) {
        free_listener(notifier);
    }
    return status;
}

void brt_listener_stop(brt_notifier *notifier)
{
    while (!PostQueuedCompletionStatus(notifier->listener->port, 0, 0, NULL)) {
        brt_nap(BERTH_MILLISECOND);
    }
    brt_thread_join(&notifier->listener->thread);
    free_listener(notifier);
}

/* The path is a part of the identity, since some file systems give all their files one index. */
static DWORD identify(HANDLE directory, const char *path, uint64_t *hash)
{
    BY_HANDLE_FILE_INFORMATION about;
    if (!GetFileInformationByHandle(directory, &about)) {
        return GetLastError();
    }
    uint64_t high = about.nFileIndexHigh ^ about.dwVolumeSerialNumber;
    *hash = brt_hash_text(high << 32 | about.nFileIndexLow, path);
    return about.dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY ? 0 : ERROR_DIRECTORY;
}

static brt_source *find_source(const brt_notifier *notifier, uint64_t hash, brt_scope scope)
{
    for (brt_keyed *at = NULL; (at = brt_table_find(&notifier->sources, hash, at));) {
        watched *known = WATCHED_OF(BERTH_CONTAINER_OF(at, brt_source, keyed));
        if (known->directory && known->scope == scope) {
            return &known->common;
        }
    }
    return NULL;
}

/* The source owns `directory` if this succeeds. */
static DWORD add_source(brt_notifier *notifier, HANDLE directory, uint64_t hash, brt_scope scope,
                        brt_source **added)
{
    watched *self = calloc(1, sizeof *self);
    if (!self || !brt_table_add(&notifier->sources, &self->common.keyed, hash)) {
        free(self);
        return ERROR_NOT_ENOUGH_MEMORY;
    }
    self->directory = directory;
    self->scope = scope;
    DWORD code = brt_code_unless(CreateIoCompletionPort(directory, notifier->listener->port, 0, 0));
    code = code ? code : ask_for_changes(notifier, self);
    if (code) {
        brt_table_remove(&notifier->sources, &self->common.keyed);
        free(self);
        return code;
    }
    *added = &self->common;
    return 0;
}

berth_status brt_source_open(brt_notifier *notifier, const char *path, brt_scope scope,
                             brt_source **source)
{
    HANDLE directory;
    DWORD code = brt_open_object(path, FILE_LIST_DIRECTORY | FILE_READ_ATTRIBUTES,
                                 FILE_FLAG_OVERLAPPED, &directory);
    if (code) {
        return brt_path_failure(code);
    }
    uint64_t hash = 0;
    code = identify(directory, path, &hash);
    *source = code ? NULL : find_source(notifier, hash, scope);
    bool known = *source;
    if (!code && !known) {
        code = add_source(notifier, directory, hash, scope, source);
    }
    berth_status status = brt_path_failure(code);
    if (code || known) {
        CloseHandle(directory);
    }
    return status;
}

void brt_source_close(brt_notifier *notifier, brt_source *source)
{
    watched *self = WATCHED_OF(source);
    brt_table_remove(&notifier->sources, &source->keyed);
    close_directory(self);
    self->closed = true;
    if (!self->asking) {
        free(self);
    }
}

brt_watch *brt_watch_of(berth_handle *handle)
{
    return brt_device_of(handle)->memory;
}

void brt_watch_attach(berth_handle *handle, brt_watch *watch)
{
    brt_device_of(handle)->memory = watch;
}

const brt_system_op brt_system_watch_open = {.begin = brt_on_file_thread,
                                             .perform = brt_watch_perform_open};
const brt_system_op brt_system_watch_read = {.begin = brt_on_file_thread,
                                             .perform = brt_watch_perform_read};

/* ---- Trees ----
 * The system reports on a whole tree through its root, but of a directory that is moved in it gives
 * only the name. So one that appears is listed. If the name is gone or another's by then, the
 * notices that made it so are still to come. */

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

/* ---- Polling ----
 * What a watch that polls asks of the system. A listing's own sizes and times may lag, so each name
 * is described by itself. */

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

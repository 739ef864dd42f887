/* A source is a directory's handle, on which a ReadDirectoryChangesW is always in flight. From the
 * first such call on, the system keeps the changes that come between two calls.
 *
 * The calls end on a completion port of the listener's own, whether or not a watch is being read.
 * So the handle of a removed directory, which keeps its name in use, is closed at once. */
#include "fs/object.h"
#include "io/watch/watch.h"
#include "iocp/step.h"
#include "watch/paths.h"

#include <stdlib.h>
#include <string.h>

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

/* The path is a part of it, since some file systems give all their files one index. */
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

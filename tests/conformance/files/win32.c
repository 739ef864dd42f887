/* The Windows calls that Wine lacks or that need a privilege, with stand-ins for the system. */
#include "../win32/substitute.h"
#include "sandbox.h"

#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <wchar.h>
#include <windows.h>

bool exchange_at_once(const char *first, const char *second)
{
    (void)first, (void)second;
    return false;
}

static const wchar_t *stored_name;
static DWORD stored_tag;

/* A REPARSE_DATA_BUFFER whose print name, one unit long, comes first. */
static BOOL WINAPI give_reparse_data(HANDLE object, DWORD code, void *in, DWORD in_size, void *out,
                                     DWORD room, DWORD *size, OVERLAPPED *overlapped)
{
    (void)object, (void)code, (void)in, (void)in_size, (void)overlapped;
    USHORT length = (USHORT)(wcslen(stored_name) * sizeof(wchar_t));
    DWORD start = (stored_tag == IO_REPARSE_TAG_SYMLINK ? 20 : 16) + 2;
    *size = start + length;
    CHECK_LE(*size, room);
    USHORT fields[] = {(USHORT)(*size - 8), 0, 2, length, 0, 2};
    memset(out, 0, start);
    memcpy(out, &stored_tag, sizeof stored_tag);
    memcpy((char *)out + sizeof stored_tag, fields, sizeof fields);
    memcpy((char *)out + start, stored_name, length);
    return TRUE;
}

static void read_stored_links(berth_port *port)
{
    static const struct {
        DWORD tag;
        const wchar_t *stored;
        const char *target;
    } cases[] = {
        {IO_REPARSE_TAG_SYMLINK, L"..\\a b\\\u00FC", "../a b/\xC3\xBC"},
        {IO_REPARSE_TAG_SYMLINK, L"\\??\\UNC\\server\\share", "//server/share"},
        {IO_REPARSE_TAG_MOUNT_POINT, L"\\??\\C:\\a", "C:/a"},
        {IO_REPARSE_TAG_MOUNT_POINT, L"\\??\\Volume{1}\\", "//?/Volume{1}/"},
    };
    struct op op = {0};
    char target[32];
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        stored_tag = cases[i].tag;
        stored_name = cases[i].stored;
        size_t length = strlen(cases[i].target);
        AWAIT_STATUS(&op, berth_link_read(port, op_ticket(&op), NULL, at(""), target, length),
                     BERTH_NAME_TOO_LONG);
        AWAIT_OK(&op, berth_link_read(port, op_ticket(&op), NULL, at(""), target, length + 1));
        CHECK_EQ(op.result.bytes, length);
        CHECK_STR(target, cases[i].target);
    }
    stored_tag = IO_REPARSE_TAG_DEDUP;
    AWAIT_STATUS(&op, berth_link_read(port, op_ticket(&op), NULL, at(""), target, sizeof target),
                 BERTH_INVALID_ARGUMENT);
}

TEST(win32_files, link_targets_are_given_as_a_program_would_write_them)
{
    void (*original)(void);
    SUBSTITUTE(DeviceIoControl, give_reparse_data, original);
    sandbox_run(read_stored_links);
}

static DWORD link_flags;

/* As before Windows 10 1703, which knows only the flag for a directory. */
static BOOLEAN WINAPI note_link(const wchar_t *path, const wchar_t *target, DWORD flags)
{
    (void)path;
    CHECK(!wcschr(target, L'/'));
    link_flags = flags;
    SetLastError(ERROR_INVALID_PARAMETER);
    return flags <= SYMBOLIC_LINK_FLAG_DIRECTORY;
}

static DWORD flags_for(berth_port *port, const char *target, uint32_t flags)
{
    struct op op = {0};
    AWAIT_OK(&op, berth_link_create(port, op_ticket(&op), NULL, target, at("a/link"), flags));
    return link_flags;
}

static void make_noted_links(berth_port *port)
{
    make_directory("a");
    make_directory("b");
    make_file("b/file", 0);
    CHECK_EQ(flags_for(port, "../b", 0), SYMBOLIC_LINK_FLAG_DIRECTORY);
    CHECK_EQ(flags_for(port, at("b"), 0), SYMBOLIC_LINK_FLAG_DIRECTORY);
    CHECK_EQ(flags_for(port, "../b/file", 0), 0);
    CHECK_EQ(flags_for(port, "b", 0), 0);
    CHECK_EQ(flags_for(port, "b", BERTH_LINK_TO_DIRECTORY), SYMBOLIC_LINK_FLAG_DIRECTORY);
}

TEST(win32_files, link_to_a_directory_is_made_as_one)
{
    void (*original)(void);
    SUBSTITUTE(CreateSymbolicLinkW, note_link, original);
    sandbox_run(make_noted_links);
}

static BOOL(WINAPI *real_query)(HANDLE, FILE_INFO_BY_HANDLE_CLASS, void *, DWORD);

static BOOL WINAPI query_without_ids(HANDLE file, FILE_INFO_BY_HANDLE_CLASS what, void *answer,
                                     DWORD room)
{
    SetLastError(ERROR_INVALID_PARAMETER);
    return what != FileIdBothDirectoryInfo && real_query(file, what, answer, room);
}

static void list_without_ids(berth_port *port)
{
    make_file(ODD_NAME, 123);
    berth_handle *directory = file_open(port, at(""), BERTH_FILE_DIRECTORY);
    struct op op = {0};
    static berth_directory_entry entries[2];
    AWAIT_OK(&op, berth_directory_list(directory, op_ticket(&op), entries, 2, BERTH_LIST_DESCRIBE));
    CHECK_EQ(op.result.bytes, 1);
    CHECK_STR(entries->name, ODD_NAME);
    CHECK_EQ(entries->info.size, 123);
    CHECK(!entries->info.id[0] && !entries->info.id[1]);
    AWAIT_STATUS(&op, berth_directory_list(directory, op_ticket(&op), entries, 2, 0),
                 BERTH_END_OF_STREAM);
    close_and_wait(directory);
}

TEST(win32_files, directory_is_listed_on_a_file_system_without_ids)
{
    SUBSTITUTE(GetFileInformationByHandleEx, query_without_ids, real_query);
    sandbox_run(list_without_ids);
}

static unsigned lock_calls;

/* A read is a request whose packet does come. */
static BOOL WINAPI read_in_place_of_lock(HANDLE file, DWORD flags, DWORD reserved, DWORD low,
                                         DWORD high, OVERLAPPED *overlapped)
{
    static char byte;
    CHECK(flags == LOCKFILE_EXCLUSIVE_LOCK && !reserved && low == 0 && high == 1);
    CHECK_EQ(overlapped->Offset, 3);
    lock_calls++;
    return ReadFile(file, &byte, 1, NULL, overlapped);
}

static void lock_by_packet(berth_port *port)
{
    make_file("file", 8);
    berth_handle *file = file_open(port, at("file"), READ_WRITE);
    struct op op = {0};
    CHECK_EQ(AWAIT_OK(&op, berth_file_lock(file, op_ticket(&op), 3, 4 * GIB, 0)).bytes, 0);
    CHECK_EQ(lock_calls, 1);
}

TEST(win32_files, lock_that_the_system_takes_on_ends_with_its_packet)
{
    void (*original)(void);
    SUBSTITUTE(LockFileEx, read_in_place_of_lock, original);
    sandbox_run(lock_by_packet);
}

/* Stands between a watch and the system, and changes what the next call on a tree gave. */
static BOOL(WINAPI *real_dequeue)(HANDLE, DWORD *, ULONG_PTR *, OVERLAPPED **, DWORD);
static BOOL(WINAPI *real_ask)(HANDLE, void *, DWORD, BOOL, DWORD, DWORD *, OVERLAPPED *, void *);
static BOOL(WINAPI *real_close)(HANDLE);

static struct {
    _Atomic(HANDLE) directory; /* the tree's */
    OVERLAPPED *_Atomic call;
    FILE_NOTIFY_INFORMATION *_Atomic event;
    _Atomic DWORD action, error, status;
    const wchar_t *_Atomic name;
    struct latch closed;
} faked;

static BOOL WINAPI note_ask(HANDLE directory, void *events, DWORD size, BOOL tree, DWORD filter,
                            DWORD *bytes, OVERLAPPED *call, void *routine)
{
    if (tree) {
        faked.directory = directory;
        faked.call = call;
        faked.event = events;
    }
    return real_ask(directory, events, size, tree, filter, bytes, call, routine);
}

static BOOL WINAPI note_close(HANDLE object)
{
    HANDLE expected = object;
    if (atomic_compare_exchange_strong(&faked.directory, &expected, NULL)) {
        latch_raise(&faked.closed);
    }
    return real_close(object);
}

static BOOL WINAPI fake_dequeue(HANDLE port, DWORD *bytes, ULONG_PTR *key, OVERLAPPED **call,
                                DWORD timeout)
{
    BOOL succeeded = real_dequeue(port, bytes, key, call, timeout);
    if (!*call || *call != faked.call) {
        return succeeded;
    }
    DWORD error = atomic_exchange(&faked.error, 0);
    const wchar_t *name = atomic_exchange(&faked.name, NULL);
    if (error) {
        (*call)->Internal = faked.status;
        SetLastError(error);
    } else if (name) {
        DWORD size = (DWORD)(wcslen(name) * sizeof *name);
        *faked.event = (FILE_NOTIFY_INFORMATION){.Action = faked.action, .FileNameLength = size};
        memcpy((char *)faked.event + offsetof(FILE_NOTIFY_INFORMATION, FileName), name, size);
        *bytes = (DWORD)sizeof *faked.event + size;
    }
    return !error && (name || succeeded);
}

static void run_with_faked_events(void (*body)(berth_port *))
{
    SUBSTITUTE(GetQueuedCompletionStatus, fake_dequeue, real_dequeue);
    SUBSTITUTE(ReadDirectoryChangesW, note_ask, real_ask);
    SUBSTITUTE(CloseHandle, note_close, real_close);
    sandbox_run(body);
}

static void fake_event(DWORD action, const wchar_t *name)
{
    static size_t count;
    faked.action = action;
    faked.name = name;
    make_directory(numbered("tree/", count++));
}

/* Gives false if it has none. */
static bool find_short_name(const char *name, wchar_t *short_name)
{
    wchar_t path[BERTH_PATH_MAX];
    WIN32_FIND_DATAW found;
    CHECK(MultiByteToWideChar(CP_UTF8, 0, at(name), -1, path, BERTH_PATH_MAX));
    CHECK(FindClose(FindFirstFileW(path, &found)));
    memcpy(short_name, found.cAlternateFileName, sizeof found.cAlternateFileName);
    return *short_name;
}

static void watch_short_names(berth_port *port)
{
    make_directory("tree");
    make_directory("tree/A long directory");
    make_file("tree/A long directory/A long file.text", 0);
    static wchar_t path[32];
    if (!find_short_name("tree/A long directory", path)) {
        sandbox_skip("the volume makes no 8.3 names");
    }
    size_t length = wcslen(path);
    path[length] = L'\\';
    CHECK(find_short_name("tree/A long directory/A long file.text", path + length + 1));
    berth_handle *watch = watch_open("tree", BERTH_WATCH_TREE);
    fake_event(FILE_ACTION_MODIFIED, path);
    await_change(watch, BERTH_CHANGE_MODIFIED, "A long directory/A long file.text");
    fake_event(FILE_ACTION_REMOVED, path);
    await_change(watch, BERTH_CHANGE_LOST, "");
    fake_event(FILE_ACTION_REMOVED, L"not so short~1.txt");
    await_change(watch, BERTH_CHANGE_REMOVED, "not so short~1.txt");

    char name[64];
    snprintf(name, sizeof name, "tree/%.*ls/new FILE", (int)length, path);
    berth_handle *by_other_spelling = watch_open(name, 0);
    make_file("tree/A long directory/New file", 0);
    await_change(by_other_spelling, BERTH_CHANGE_ADDED, "new FILE");
    file_remove(port, at("tree/A long directory/New file"));
    await_change(by_other_spelling, BERTH_CHANGE_REMOVED, "new FILE");
}

TEST(win32_files, watch_gives_long_names_and_takes_any_spelling)
{
    run_with_faked_events(watch_short_names);
}

static void end_sources(berth_port *port)
{
    static const DWORD endings[][2] = {
        {ERROR_ACCESS_DENIED, 0xC0000056},   /* STATUS_DELETE_PENDING */
        {ERROR_NETNAME_DELETED, 0xC00000C9}, /* a file server has gone */
    };
    make_directory("tree");
    berth_handle *watch = watch_open("tree", BERTH_WATCH_TREE);
    for (size_t i = 0; i < COUNT_OF(endings); i++) {
        faked.status = endings[i][1];
        faked.error = endings[i][0];
        make_directory(numbered("tree/", i));
        LATCH_AWAIT(&faked.closed, i + 1);
        await_addition_after_loss(watch, "tree");
    }
    struct op op = {0};
    AWAIT_STATUS(&op, berth_watch_open(port, op_ticket(&op), NULL, at("what?"), 0),
                 BERTH_INVALID_ARGUMENT);
}

TEST(win32_files, watch_lets_go_of_a_failed_directory_unread_and_opens_it_anew)
{
    run_with_faked_events(end_sources);
}

/* The list of names has only the other one, and ends at once. */
static HANDLE WINAPI give_other_name(const wchar_t *path, DWORD flags, DWORD *room, wchar_t *name)
{
    (void)flags;
    wchar_t other[BERTH_PATH_MAX];
    CHECK(MultiByteToWideChar(CP_UTF8, 0, at("host/real"), -1, other, BERTH_PATH_MAX));
    CHECK_LE(wcslen(other), *room);
    wmemcpy(name, other + 2, wcslen(other) - 1); /* without the drive */
    return FindFirstFileW(path, &(WIN32_FIND_DATAW){0});
}

static BOOL WINAPI give_no_more_names(HANDLE search, const DWORD *room, const wchar_t *name)
{
    (void)search, (void)room, (void)name;
    SetLastError(ERROR_HANDLE_EOF);
    return FALSE;
}

typedef void any_call(void);
static any_call *(WINAPI *real_find)(HMODULE, const char *);

static any_call *WINAPI find_stand_in(HMODULE module, const char *name)
{
    return !strcmp(name, "FindFirstFileNameW")  ? (any_call *)give_other_name
           : !strcmp(name, "FindNextFileNameW") ? (any_call *)give_no_more_names
                                                : real_find(module, name);
}

static void write_through_other_name(berth_port *port)
{
    make_directory("host");
    make_file("host/real", 1);
    make_file("settings", 1);
    berth_handle *watch = watch_open("settings", 0);
    make_file("host/real", 2);
    await_change(watch, BERTH_CHANGE_MODIFIED, "settings");
    file_remove(port, at("settings"));
}

TEST(win32_files, watch_marks_the_other_names_that_the_system_lists)
{
    SUBSTITUTE(GetProcAddress, find_stand_in, real_find);
    sandbox_run(write_through_other_name);
}

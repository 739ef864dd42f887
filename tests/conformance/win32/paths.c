/* Paths, in the forms that only Windows has. */
#include "natives.h"
#include "probes.h"
#include "substitute.h"
#include "win32/native.h"

#include <stdio.h>
#include <string.h>
#include <winioctl.h>

#define WRITE_NEW (BERTH_FILE_WRITE | BERTH_FILE_CREATE)

struct path {
    char text[2048];
};

static struct path inside(const char *folder, const char *name)
{
    struct path path;
    CHECK(snprintf(path.text, sizeof path.text, "%s/%s", folder, name) < (int)sizeof path.text);
    return path;
}

static struct path make_folder(const char *parent, const char *name)
{
    struct path path = inside(parent, name);
    CHECK(CreateDirectoryW(verbatim(path.text), NULL));
    return path;
}

static struct path make_scratch_folder(void)
{
    struct scratch scratch;
    scratch_name(&scratch);
    return make_folder(temporary_folder(), scratch.name);
}

static void remove_folder(const struct path *path)
{
    CHECK(RemoveDirectoryW(verbatim(path->text)));
}

static void make_file(berth_port *port, const char *path)
{
    close_and_wait(file_open(port, path, WRITE_NEW));
}

static void check_open_in(berth_handle *directory, const char *path, berth_status want)
{
    struct op op = {0};
    berth_completion done = AWAIT(&op, berth_file_open_in(directory, op_ticket(&op), path));
    CHECK_MSG(done.status == want, "%s gave %s", path, berth_status_name(done.status));
    if (done.opened)
        close_and_wait(done.opened);
}

TEST(win32_paths, far_beyond_max_path_can_be_opened_renamed_and_removed)
{
    if (lack_of(LONG_REAL_PATHS))
        set_environment("BERTH_DISABLE", NULL); /* so that none is asked for */
    berth_port *port = port_with_workers(1);
    char name[201] = {0};
    memset(name, 'n', sizeof name - 1);
    struct path folders[4] = {make_scratch_folder()};
    for (size_t i = 1; i < COUNT_OF(folders); i++)
        folders[i] = make_folder(folders[i - 1].text, name);
    struct path from = inside(folders[3].text, "gr\xc3\xbc\xc3\x9f \xf0\x9f\x9a\xa2");
    struct path to = inside(folders[3].text, "../renamed");
    make_file(port, from.text);

    struct op op = {0};
    AWAIT_OK(&op, berth_file_rename(port, op_ticket(&op), NULL, from.text, to.text));
    berth_handle *top = file_open(port, folders[0].text, BERTH_FILE_DIRECTORY);
    check_open_in(top, to.text + strlen(folders[0].text) + 1, BERTH_OK);
    close_and_wait(top);
    file_remove(port, to.text);
    for (size_t i = COUNT_OF(folders); i--;)
        remove_folder(&folders[i]);
    CHECK_OK(berth_port_destroy(port));
}

TEST(win32_paths, device_and_bad_text_are_refused)
{
    berth_port *port = port_with_workers(1);
    struct device_name pipe = device_name("pipe");
    CHECK_STATUS(file_try_open(port, "NUL", BERTH_FILE_READ).status, BERTH_NOT_SUPPORTED);
    CHECK_STATUS(file_try_open(port, pipe.text, BERTH_FILE_READ).status, BERTH_NOT_SUPPORTED);
    CHECK_INVALID(file_try_open(port, "not UTF-8 \xff", BERTH_FILE_READ).status);
    CHECK_OK(berth_port_destroy(port));
}

TEST(win32_paths, truncating_open_takes_a_hidden_file_and_leaves_it_hidden)
{
    berth_port *port = port_with_workers(1);
    struct scratch scratch;
    close_and_wait(scratch_create(port, &scratch, 100));
    CHECK(SetFileAttributesW(verbatim(scratch.path), FILE_ATTRIBUTE_HIDDEN));
    DWORD hidden = GetFileAttributesW(verbatim(scratch.path)) & FILE_ATTRIBUTE_HIDDEN;
    berth_handle *file = file_open(port, scratch.path, WRITE_NEW | BERTH_FILE_TRUNCATE);
    CHECK_EQ(file_size(file), 0);
    close_and_wait(file);
    CHECK_EQ(GetFileAttributesW(verbatim(scratch.path)) & FILE_ATTRIBUTE_HIDDEN, hidden);
    scratch_finish(port, &scratch);
}

TEST(win32_paths, rename_replaces_a_file_that_is_open)
{
    need_behaviour(REPLACING_OPEN_FILES);
    berth_port *port = port_with_workers(1);
    struct scratch from, to;
    close_and_wait(scratch_create(port, &from, 10));
    berth_handle *old = scratch_create(port, &to, 20);
    struct op op = {0};
    AWAIT_OK(&op, berth_file_rename(port, op_ticket(&op), NULL, from.path, to.path));
    file_check(old, 20, 0);
    CHECK_EQ(file_size(file_open(port, to.path, BERTH_FILE_READ)), 10);
    scratch_finish(port, &to);
}

TEST(win32_paths, rename_over_a_file_that_another_program_holds_says_it_is_in_use)
{
    berth_port *port = port_with_workers(1);
    struct scratch from, to;
    struct op op = {0};
    close_and_wait(scratch_create(port, &from, 10));
    close_and_wait(scratch_create(port, &to, 20));
    HANDLE held =
        CreateFileW(verbatim(to.path), GENERIC_READ, FILE_SHARE_READ, NULL, OPEN_EXISTING, 0, NULL);
    CHECK(held != INVALID_HANDLE_VALUE);
    AWAIT_STATUS(&op, berth_file_rename(port, op_ticket(&op), NULL, from.path, to.path),
                 BERTH_IN_USE);
    AWAIT_STATUS(&op, berth_file_remove(port, op_ticket(&op), NULL, to.path), BERTH_IN_USE);
    CloseHandle(held);
    AWAIT_OK(&op, berth_file_rename(port, op_ticket(&op), NULL, from.path, to.path));
    scratch_finish(port, &to);
}

static BOOL(WINAPI *real_flush)(HANDLE);
static int flushes;

/* Wine flushes any handle; Windows only one that may write or append. */
static BOOL WINAPI flush_if_writable(HANDLE object)
{
    IO_STATUS_BLOCK outcome;
    ACCESS_MASK access;
    CHECK(!NtQueryInformationFile(object, &outcome, &access, sizeof access, FileAccessInformation));
    if (!(access & (FILE_WRITE_DATA | FILE_APPEND_DATA))) {
        SetLastError(ERROR_ACCESS_DENIED);
        return FALSE;
    }
    flushes++;
    return real_flush(object);
}

TEST(win32_paths, flush_of_a_directory_or_a_file_open_for_reading_reaches_the_system)
{
    SUBSTITUTE(FlushFileBuffers, flush_if_writable, real_flush);
    berth_port *port = port_with_workers(1);
    struct scratch scratch;
    struct op op = {0};
    close_and_wait(scratch_create(port, &scratch, 10));
    AWAIT_OK(&op, berth_file_flush(file_open(port, scratch.path, BERTH_FILE_READ), op_ticket(&op)));
    CHECK_EQ(flushes, 1);
    berth_handle *directory = file_open(port, temporary_folder(), BERTH_FILE_DIRECTORY);
    AWAIT_OK(&op, berth_file_flush(directory, op_ticket(&op)));
    CHECK_EQ(flushes, 2);
    scratch_finish(port, &scratch);
}

/* top/outside, top/root/file and top/root/sub. */
struct tree {
    berth_port *port;
    struct path top, root, sub, outside, file;
    berth_handle *directory;
};

static void plant(struct tree *tree, const char *disabled)
{
    set_environment("BERTH_DISABLE", disabled);
    tree->port = port_with_workers(1);
    tree->top = make_scratch_folder();
    tree->root = make_folder(tree->top.text, "root");
    tree->sub = make_folder(tree->root.text, "sub");
    tree->outside = inside(tree->top.text, "outside");
    tree->file = inside(tree->root.text, "file");
    make_file(tree->port, tree->outside.text);
    make_file(tree->port, tree->file.text);
    tree->directory = file_open(tree->port, tree->root.text, BERTH_FILE_DIRECTORY);
}

static void fell(struct tree *tree)
{
    file_remove(tree->port, tree->file.text);
    file_remove(tree->port, tree->outside.text);
    CHECK_OK(berth_port_destroy(tree->port));
    remove_folder(&tree->sub);
    remove_folder(&tree->root);
    remove_folder(&tree->top);
}

static void open_by_windows_forms(const char *disabled)
{
    struct tree tree;
    plant(&tree, disabled);
    check_open_in(tree.directory, "sub\\..\\file", BERTH_OK);
    check_open_in(tree.directory, ".//sub/./../FILE", BERTH_OK);
    check_open_in(tree.directory, "sub", BERTH_IS_DIRECTORY);
    check_open_in(tree.directory, "sub\\..", BERTH_IS_DIRECTORY);
    check_open_in(tree.directory, "file/", BERTH_NOT_FOUND);
    check_open_in(tree.directory, "NUL", BERTH_NOT_FOUND);
    check_open_in(tree.directory, ".. \\outside", BERTH_NOT_FOUND);
    check_open_in(tree.directory, "fil?", BERTH_NOT_FOUND);
    const char *const leaving[] = {
        "..\\outside", "sub\\..\\..\\outside", "sub/..\\../root/file", "\\file",
        "C:file",      "file::$DATA",          tree.outside.text};
    for (size_t i = 0; i < COUNT_OF(leaving); i++)
        check_open_in(tree.directory, leaving[i], BERTH_ACCESS_DENIED);
    fell(&tree);
}
TEST_CALLING(win32_paths, open_in_takes_no_drive_stream_or_device, open_by_windows_forms(NULL))
TEST_CALLING(win32_paths, open_in_takes_no_drive_stream_or_device__by_real_path,
             open_by_windows_forms("dont_reparse"))

/* Unlike a symbolic link, a junction needs no privilege. */
static struct path make_junction(const char *parent, const char *name, const char *target)
{
    struct {
        DWORD tag;
        WORD size, reserved, target_offset, target_size, label_offset, label_size;
        wchar_t names[1024];
    } data = {.tag = IO_REPARSE_TAG_MOUNT_POINT};
    size_t length = wcslen(verbatim(target));
    CHECK(length + 2 <= COUNT_OF(data.names));
    memcpy(data.names, verbatim(target), length * sizeof(wchar_t));
    data.names[1] = L'?'; /* the kernel's form of the prefix */
    data.target_size = (WORD)(length * sizeof(wchar_t));
    data.label_offset = (WORD)(data.target_size + sizeof(wchar_t));
    data.size = (WORD)(4 * sizeof(WORD) + data.label_offset + sizeof(wchar_t));

    struct path path = make_folder(parent, name);
    HANDLE folder = CreateFileW(verbatim(path.text), GENERIC_WRITE, 0, NULL, OPEN_EXISTING,
                                FILE_FLAG_BACKUP_SEMANTICS | FILE_FLAG_OPEN_REPARSE_POINT, NULL);
    DWORD written;
    CHECK(DeviceIoControl(folder, FSCTL_SET_REPARSE_POINT, &data, 8U + data.size, NULL, 0, &written,
                          NULL));
    CloseHandle(folder);
    return path;
}

static void open_through_junctions(const char *disabled)
{
    need_behaviour(JUNCTIONS);
    struct tree tree;
    plant(&tree, disabled);
    struct path in = make_junction(tree.sub.text, "in", tree.root.text);
    struct path out = make_junction(tree.sub.text, "out", tree.top.text);
    check_open_in(tree.directory, "sub/in/file", BERTH_OK);
    check_open_in(tree.directory, "sub/out/outside", BERTH_ACCESS_DENIED);
    remove_folder(&in);
    remove_folder(&out);
    fell(&tree);
}
TEST_CALLING(win32_paths, open_in_follows_only_a_junction_that_stays_beneath,
             open_through_junctions(NULL))
TEST_CALLING(win32_paths, open_in_follows_only_a_junction_that_stays_beneath__by_real_path,
             open_through_junctions("dont_reparse"))

/* File cases that only Linux's own calls can bring about or observe. */
#include "linux.h"

#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/syscall.h>

static void folder_make(struct scratch *folder)
{
    scratch_name(folder);
    CHECK_CALL(mkdir(folder->path, 0700));
}

TEST(files, full_disk_is_reported_with_the_count_written)
{
    enter_namespace(CLONE_NEWNS);
    struct scratch folder;
    folder_make(&folder);
    if (mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) ||
        mount("small", folder.path, "tmpfs", 0, "size=64k")) {
        CHECK_CALL(rmdir(folder.path));
        SKIP("this process may not mount a file system");
    }
    set_environment("TMPDIR", folder.path);
    berth_port *port = port_with_workers(1);
    berth_handle *file = nameless_file(port, 0);
    struct op op = {0};
    void *data = traffic_make(MIB, 0);
    AWAIT_STATUS(&op, berth_file_write(file, op_ticket(&op), data, MIB, 0), BERTH_DISK_FULL);
    CHECK(op.result.native_error == ENOSPC && op.result.bytes == 65536);
    file_check(file, 65536, 0);
    AWAIT_STATUS(&op, berth_file_append(file, op_ticket(&op), data, 1), BERTH_DISK_FULL);
    CHECK_EQ(op.result.bytes, 0);
    AWAIT_OK(&op, berth_file_truncate(file, op_ticket(&op), 0));
    AWAIT_OK(&op, berth_file_append(file, op_ticket(&op), data, 1));
    CHECK_OK(berth_port_destroy(port));
    CHECK_CALL(umount2(folder.path, MNT_DETACH));
    CHECK_CALL(rmdir(folder.path));
    free(data);
}

/* Pages that the disk does not have yet, by cachestat; or 0 where that cannot tell. */
static uint64_t pages_unwritten(berth_handle *file)
{
    enum { CACHESTAT = 451, DIRTY = 1, BEING_WRITTEN = 2 };
    uint64_t whole[2] = {0}, counts[5] = {0};
    syscall(CACHESTAT, descriptor_of(file), whole, counts, 0);
    return counts[DIRTY] + counts[BEING_WRITTEN];
}

TEST(files, flush_leaves_no_page_unwritten)
{
    berth_port *port = port_with_workers(1);
    berth_handle *file = nameless_file(port, MIB);
    if (!pages_unwritten(file)) {
        CHECK_OK(berth_port_destroy(port));
        SKIP("the kernel, or the temporary folder's file system, shows no dirty pages");
    }
    struct op op = {0};
    AWAIT_OK(&op, berth_file_flush(file, op_ticket(&op)));
    CHECK_EQ(pages_unwritten(file), 0);
    CHECK_OK(berth_port_destroy(port));
}

TEST(files, error_of_a_flush_is_reported)
{
    forbid_call(SYS_fsync, EIO);
    forbid_call(SYS_fdatasync, EIO);
    berth_port *port = port_with_workers(1);
    struct op op = {0};
    AWAIT_STATUS(&op, berth_file_flush(nameless_file(port, 1), op_ticket(&op)), BERTH_IO_ERROR);
    CHECK_EQ(op.result.native_error, EIO);
    berth_handle *folder = file_open(port, temporary_folder(), BERTH_FILE_DIRECTORY);
    AWAIT_STATUS(&op, berth_file_flush(folder, op_ticket(&op)), BERTH_IO_ERROR);
    CHECK_OK(berth_port_destroy(port));
}

/* A real failure takes a file server, so the descriptor is closed behind berth's back. */
TEST(files, error_of_closing_a_written_file_is_reported)
{
    berth_port *port = port_with_workers(1);
    berth_handle *file = nameless_file(port, 1);
    CHECK_CALL(close(descriptor_of(file)));
    struct op op = {0};
    AWAIT_STATUS(&op, berth_close(file, op_ticket(&op)), BERTH_ACCESS_DENIED);
    CHECK_EQ(op.result.native_error, EBADF);
    CHECK_OK(berth_port_destroy(port));
}

TEST(files, data_that_is_not_cached_is_read_and_sent)
{
    berth_port *port = port_with_workers(1);
    struct link link = link_open(port, TCP);
    berth_handle *file = nameless_file(port, 3 * MIB);
    struct op op = {0};
    AWAIT_OK(&op, berth_file_flush(file, op_ticket(&op)));
    CHECK_EQ(posix_fadvise(descriptor_of(file), MIB, 0, POSIX_FADV_DONTNEED), 0);
    file_check(file, 3 * MIB - 5, 5);
    CHECK_EQ(posix_fadvise(descriptor_of(file), 0, 0, POSIX_FADV_DONTNEED), 0);
    CHECK_OK(berth_send_file(link.writer, op_ticket(&op), NULL, 0, file, 0, 3 * MIB));
    receive_traffic(link.reader, 3 * MIB, 0);
    CHECK_OK(op_await(&op).status);
    CHECK_OK(berth_port_destroy(port));
}

/* How many file threads start depends on the disk's speed, so the test sets their limit. Beyond
 * them and the workers there is only the watcher: the kernel adds none. */
TEST_WITH_WORKERS(files, thousands_of_slow_operations_take_few_threads)
{
    enum { COUNT = 3000, FILES = 100, FILE_THREADS = 12 };
    size_t before = process_threads(), most = 0;
    berth_port *port = port_with_workers(workers);
    CHECK_OK(berth_port_set_max_file_threads(port, FILE_THREADS));
    berth_handle *files[FILES];
    static struct op ops[COUNT];
    for (size_t i = 0; i < FILES; i++)
        files[i] = nameless_file(port, 0);
    for (size_t i = 0; i < COUNT; i++) {
        berth_handle *file = files[i % FILES];
        CHECK_OK(i / FILES == 15 ? berth_file_flush(file, op_ticket(&ops[i]))
                                 : berth_file_write(file, op_ticket(&ops[i]), "x", 1, i));
    }
    for (size_t i = 0; i < COUNT; i++) {
        size_t now = i % 20 ? 0 : process_threads();
        most = now > most ? now : most;
        CHECK_OK(op_await(&ops[i]).status);
    }
    CHECK_LE(most, before + workers + FILE_THREADS + 1 + SANITIZED);
    CHECK_OK(berth_port_destroy(port));
}

/* The file is a hole in memory, and the buffer one window mapped again and again. */
TEST(files, single_read_above_4_gib_is_not_cut)
{
    if (SANITIZED || sizeof(size_t) < 8)
        SKIP("this build cannot afford a buffer of 4 GiB");
    const size_t window = 4 * MIB, size = (size_t)(4 * GIB + window);
    int memory = memfd_create("window", 0), source = memfd_create("source", 0);
    CHECK_CALL(ftruncate(memory, (off_t)window));
    CHECK_EQ(pwrite(source, "z", 1, (off_t)size - 1), 1);
    char *data = mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(data != MAP_FAILED);
    for (size_t at = 0; at < size; at += window)
        CHECK(mmap(data + at, window, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED | MAP_POPULATE,
                   memory, 0) != MAP_FAILED);
    berth_port *port = port_with_workers(1);
    berth_handle *file = adopt_descriptor(port, source);
    struct op op = {0};
    CHECK_EQ(AWAIT_OK(&op, berth_file_read(file, op_ticket(&op), data, size, 0)).bytes, size);
    CHECK_EQ(data[size - 1], 'z');
    CHECK_OK(berth_port_destroy(port));
}

TEST(files, links_work_beneath_a_directory_but_do_not_lead_out_and_a_fifo_does_not_hang)
{
    berth_port *port = port_with_workers(1);
    struct scratch outside, folder;
    scratch_create(port, &outside, 1);
    folder_make(&folder);
    char above[600];
    snprintf(above, sizeof above, "../%s", outside.name);
    int at = open(folder.path, O_PATH);
    CHECK_CALL(mknodat(at, "file", S_IFREG | 0600, 0));
    CHECK_CALL(mkfifoat(at, "fifo", 0600));
    CHECK_CALL(symlinkat("file", at, "inner"));
    CHECK_CALL(symlinkat(above, at, "relative"));
    CHECK_CALL(symlinkat(outside.path, at, "absolute"));
    CHECK_CALL(symlinkat("loop", at, "loop"));
    static const struct {
        const char *name;
        berth_status status;
    } cases[] = {{"inner", BERTH_OK},           {"file", BERTH_OK},
                 {"fifo", BERTH_NOT_SUPPORTED}, {"relative", BERTH_ACCESS_DENIED},
                 {"loop", BERTH_NOT_FOUND},     {"absolute", BERTH_ACCESS_DENIED}};
    berth_handle *directory = file_open(port, folder.path, BERTH_FILE_DIRECTORY);
    struct op op = {0};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AWAIT_STATUS(&op, berth_file_open_in(directory, op_ticket(&op), cases[i].name),
                     cases[i].status);
        CHECK_CALL(unlinkat(at, cases[i].name, 0));
    }
    close(at);
    CHECK_CALL(rmdir(folder.path));
    scratch_finish(port, &outside);
}

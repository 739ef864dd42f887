/* What carries a transfer on Linux, and what happens where the system refuses it. */
#include "../linux/linux.h"
#include "blocks.h"

#include <fcntl.h>
#include <linux/aio_abi.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <sys/wait.h>

static void need_fast_paths_and_a_disk(void)
{
    enum { EXT4 = 0xEF53, XFS = 0x58465342 };
    struct statfs system;
    CHECK_CALL(statfs(temporary_folder(), &system));
    if (getenv("BERTH_DISABLE"))
        SKIP("a fast path is switched off");
    if ((system.f_type != EXT4 && system.f_type != XFS) || under_gvisor())
        SKIP("the temporary folder is not on ext4 or XFS");
}

/* A file thread's transfers are made with these. */
static void forbid_blocking_transfers(void)
{
    forbid_call(SYS_preadv, EIO);
    forbid_call(SYS_pwritev, EIO);
}

TEST(disk, unbuffered_transfers_take_no_thread_each)
{
    need_fast_paths_and_a_disk();
    if (syscall(SYS_io_setup, 1, &(aio_context_t){0}))
        SKIP("the system refuses kernel AIO");
    forbid_blocking_transfers();
    berth_port *port = port_with_workers(2);
    struct blocks blocks = blocks_open(port, 4000, BERTH_FILE_UNBUFFERED);
    AWAIT_OK(blocks.ops, berth_file_truncate(blocks.file, op_ticket(blocks.ops), 3000 * BLOCK));
    blocks_check(&blocks);
    CHECK_OK(berth_port_destroy(port));
}

static void read_without_the_cache(struct blocks *blocks)
{
    AWAIT_OK(blocks->ops, berth_file_flush(blocks->file, op_ticket(blocks->ops)));
    CHECK_EQ(posix_fadvise(descriptor_of(blocks->file), 0, 0, POSIX_FADV_DONTNEED), 0);
    CHECK_EQ(posix_fadvise(descriptor_of(blocks->file), 0, 0, POSIX_FADV_RANDOM), 0);
    blocks_read(blocks);
    blocks_await(blocks);
}

TEST(disk, ring_carries_reads_that_miss_the_cache_and_what_aio_is_refused_for)
{
    need_fast_paths_and_a_disk();
    forbid_call(SYS_io_setup, EAGAIN);
    forbid_call(SYS_preadv, EIO);
    size_t threads = process_threads(), descriptors = process_descriptors();
    berth_port *port = port_with_workers(2);
    if (!backend_is(port, "io_uring")) {
        CHECK_OK(berth_port_destroy(port));
        SKIP("only io_uring has a disk ring");
    }
    struct blocks unbuffered = blocks_open(port, 1000, BERTH_FILE_UNBUFFERED);
    blocks_check(&unbuffered);
    struct blocks buffered = blocks_open(port, 1000, 0);
    blocks_write(&buffered);
    blocks_await(&buffered);
    read_without_the_cache(&buffered);
    CHECK_OK(berth_port_destroy(port));
    blocks_free(&buffered);
    CHECK_EQ(process_descriptors(), descriptors);
    EVENTUALLY(process_threads() <= threads + SANITIZED);
}

/* The filter comes after the port has tried io_uring, and before it has any thread for transfers.
 */
static void works_without(long first, long second)
{
    berth_port *port = port_create(2);
    forbid_call(first, EPERM);
    forbid_call(second, ENOSYS);
    CHECK_OK(berth_pool_start(port, NULL));
    struct blocks unbuffered = blocks_open(port, 600, BERTH_FILE_UNBUFFERED);
    blocks_check(&unbuffered);
    struct blocks buffered = blocks_open(port, 600, 0);
    blocks_write(&buffered);
    blocks_await(&buffered);
    read_without_the_cache(&buffered);
    CHECK_OK(berth_port_destroy(port));
    blocks_free(&buffered);
}

TEST_CALLING(disk, works_without_aio, works_without(SYS_io_setup, SYS_io_setup))
TEST_CALLING(disk, works_without_aio_or_a_ring, works_without(SYS_io_setup, SYS_io_uring_setup))
TEST_CALLING(disk, works_where_neither_takes_requests,
             works_without(SYS_io_submit, SYS_io_uring_enter))
TEST_CALLING(disk, works_where_aio_gives_no_results,
             works_without(SYS_io_getevents, SYS_io_getevents))

TEST(disk, write_beyond_the_size_limit_raises_no_signal)
{
    CHECK(signal(SIGXFSZ, SIG_DFL) != SIG_ERR);
    berth_port *port = port_with_workers(1);
    struct blocks blocks = blocks_open(port, 4, BERTH_FILE_UNBUFFERED);
    struct op *op = blocks.ops;
    limit_resource(RLIMIT_FSIZE, 2 * BLOCK);
    AWAIT(op, berth_file_write(blocks.file, op_ticket(op), blocks.data, BLOCK, 3 * BLOCK));
    berth_completion beyond = op->result;
    berth_completion across =
        AWAIT(op, berth_file_write(blocks.file, op_ticket(op), blocks.data, 2 * BLOCK, BLOCK));
    berth_status zeroed =
        AWAIT(op, berth_file_zero(blocks.file, op_ticket(op), 8 * BLOCK, BLOCK)).status;
    limit_resource(RLIMIT_FSIZE, UINT64_MAX);
    CHECK_STATUS(beyond.status, BERTH_TOO_LARGE);
    CHECK(across.status == BERTH_TOO_LARGE && across.bytes == BLOCK);
    CHECK_STATUS(zeroed, BERTH_TOO_LARGE);
    CHECK_OK(berth_port_destroy(port));
    blocks_free(&blocks);
}

static void use_a_port(void)
{
    berth_port *port = port_with_workers(1);
    struct blocks blocks = blocks_open(port, 100, BERTH_FILE_UNBUFFERED);
    blocks_check(&blocks);
    CHECK_OK(berth_port_destroy(port));
}

static size_t aio_contexts(void)
{
    FILE *maps = fopen("/proc/self/maps", "re");
    CHECK(maps);
    size_t count = 0;
    for (char line[512]; fgets(line, sizeof line, maps);)
        count += strstr(line, "[aio]") != NULL;
    fclose(maps);
    return count;
}

TEST(disk, ports_pass_their_aio_contexts_on_but_not_to_a_forked_child)
{
    for (int i = 0; i < 5; i++)
        use_a_port();
    CHECK_LE(aio_contexts(), 1);
    bool used = aio_contexts();
    pid_t child = fork_for_threads();
    if (!child) {
        size_t mapped = aio_contexts();
        use_a_port();
        _exit(aio_contexts() != mapped + used);
    }
    await_success(child);
}

TEST(disk, fork_disturbs_no_transfer_in_flight)
{
    berth_port *port = port_with_workers(2);
    struct blocks blocks = blocks_open(port, 2000, BERTH_FILE_UNBUFFERED);
    blocks_write(&blocks);
    blocks_await(&blocks);
    blocks_read(&blocks);
    pid_t child = fork();
    CHECK_CALL(child);
    if (!child)
        _exit(berth_file_read(blocks.file, &(berth_ticket){0}, blocks.data, BLOCK, 0) !=
              BERTH_FORKED);
    blocks_await(&blocks);
    await_success(child);
    CHECK_OK(berth_port_destroy(port));
    blocks_free(&blocks);
}

TEST(disk, append_keeps_the_locks_of_fcntl_where_its_flag_is_refused)
{
    forbid_call(SYS_pwritev2, EOPNOTSUPP);
    berth_port *port = port_with_workers(1);
    struct scratch scratch;
    berth_handle *file = scratch_create(port, &scratch, 10);
    struct flock lock = {.l_type = F_WRLCK};
    CHECK_CALL(fcntl(descriptor_of(file), F_SETLK, &lock));
    struct op op = {0};
    AWAIT_OK(&op, berth_file_append(file, op_ticket(&op), "x", 1));
    AWAIT_OK(&op, berth_file_append(file, op_ticket(&op), "y", 1));
    CHECK_EQ(file_size(file), 12);
    pid_t child = fork();
    CHECK_CALL(child);
    if (!child)
        _exit(fcntl(descriptor_of(file), F_GETLK, &lock) || lock.l_type != F_WRLCK);
    await_success(child);
    size_t descriptors = process_descriptors();
    close_and_wait(file);
    CHECK_EQ(process_descriptors(), descriptors - 2);
    scratch_finish(port, &scratch);
}

/* The trace shows each attempt. A slower machine only makes fewer. */
TEST(lock, thousands_of_waiters_make_few_attempts_and_all_get_their_ranges)
{
    enum { WAITERS = 3000, MOST_EACH_SECOND = 30000 };
    SKIP_UNDER_GVISOR("there are no locks of an open file description");
    struct scratch trace, scratch;
    scratch_name(&trace);
    set_environment("BERTH_TRACE", trace.path);
    berth_port *port = port_with_workers(1);
    berth_handle *holder = scratch_create(port, &scratch, 0);
    berth_handle *waiter = file_open(port, scratch.path, READ_WRITE);
    static struct op ops[WAITERS], op;
    AWAIT_OK(&op, berth_file_lock(holder, op_ticket(&op), 0, BERTH_LOCK_TO_END, 0));
    berth_time began = berth_now();
    for (size_t i = 0; i < WAITERS; i++)
        CHECK_OK(berth_file_lock(waiter, op_ticket(&ops[i]), i, 1, 0));
    sleep_ms(1000);
    close_and_wait(holder);
    berth_time waited = berth_now() - began;
    for (size_t i = 0; i < WAITERS; i++)
        CHECK_OK(op_await(&ops[i]).status);
    scratch_finish(port, &scratch);
    char *text = file_take(trace.path);
    size_t attempts = 0;
    for (char *line = strtok(text, "\n"); line; line = strtok(NULL, "\n"))
        attempts += strstr(line, "\"file_lock\"") && strstr(line, "\"cat\":\"file\"");
    free(text);
    CHECK_GE(attempts, WAITERS);
    CHECK_LE(attempts, 3 * WAITERS + MOST_EACH_SECOND * waited / BERTH_SECOND);
}

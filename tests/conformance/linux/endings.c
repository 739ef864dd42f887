/* Threads and processes that end with operations in flight, and file work that takes long. */
#include "linux.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>

enum { READS = 16, BLOCK = 64 * 1024 };

struct reader {
    berth_handle *file;
    struct op ops[READS];
    char blocks[READS][BLOCK];
};

static void start_reads(void *argument)
{
    struct reader *reader = argument;
    for (size_t i = 0; i < READS; i++)
        CHECK_OK(berth_file_read(reader->file, op_ticket(&reader->ops[i]), reader->blocks[i], BLOCK,
                                 i * MIB));
}

TEST(endings, reads_from_the_disk_outlive_the_thread_that_started_them)
{
    static struct reader reader;
    berth_port *port = port_with_workers(1);
    reader.file = nameless_file(port, READS * MIB);
    CHECK_CALL(fsync(descriptor_of(reader.file)));
    for (int round = 0; round < 8; round++) {
        posix_fadvise(descriptor_of(reader.file), 0, 0, POSIX_FADV_DONTNEED);
        thread_join(thread_start(start_reads, &reader));
        for (size_t i = 0; i < READS; i++) {
            CHECK_OK(op_await(&reader.ops[i]).status);
            traffic_check(reader.blocks[i], BLOCK, i * MIB);
        }
    }
    CHECK_OK(berth_port_destroy(port));
}

static void serve_until_killed(int report)
{
    static struct op accept, receive;
    berth_address addresses[2] = {[1] = loopback(BERTH_IPV4, 0)};
    berth_port *port = port_with_workers(2);
    berth_handle *udp = NULL;
    CHECK_OK(berth_accept(tcp_listener_open(port, &addresses[0]), op_ticket(&accept)));
    CHECK_OK(berth_udp_open(port, BERTH_IPV4, &udp));
    CHECK_OK(berth_bind(udp, &addresses[1]));
    CHECK_OK(berth_recv(udp, op_ticket(&receive), &(char){0}, 1));
    addresses[1] = local_address(udp);
    settle();
    CHECK_EQ(write(report, addresses, sizeof addresses), sizeof addresses);
    CHECK_EQ(raise(SIGKILL), 0);
}

TEST(endings, addresses_of_a_killed_server_are_free_as_soon_as_it_is_reaped)
{
    for (int round = 0; round < 5; round++) {
        int report[2];
        berth_address addresses[2];
        CHECK_CALL(pipe(report));
        pid_t child = fork_for_threads();
        if (!child)
            serve_until_killed(report[1]);
        close(report[1]);
        berth_port *port = port_create(1);
        berth_handle *listener = NULL, *udp = NULL;
        CHECK_OK(berth_udp_open(port, BERTH_IPV4, &udp));
        CHECK_EQ(read(report[0], addresses, sizeof addresses), sizeof addresses);
        CHECK_EQ(waitpid(child, NULL, 0), child);
        CHECK_OK(berth_tcp_listen(port, &addresses[0], &listener));
        CHECK_OK(berth_bind(udp, &addresses[1]));
        CHECK_OK(berth_port_destroy(port));
        close(report[0]);
    }
}

static uint64_t charged(const char *path, const char *label)
{
    uint64_t figure = read_figure(path, label);
    if (figure == UINT64_MAX)
        SKIP("this kernel does not account for each thread's I/O");
    return figure;
}

/* A file of unwritten pages, on a port that the calling thread serves. */
static berth_handle *removed_file(berth_port *port, size_t size, int access)
{
    struct scratch scratch;
    scratch_name(&scratch);
    int writer = open(scratch.path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    int file = open(scratch.path, access | O_CLOEXEC);
    void *data = zeros(size);
    CHECK_EQ(write(writer, data, size), size);
    CHECK(!close(writer) && !unlink(scratch.path));
    free(data);
    return adopt_descriptor(port, file);
}

TEST(long_file_work, large_cached_read_is_not_made_by_the_worker)
{
    berth_port *port = port_create(1);
    berth_handle *file = removed_file(port, 8 * MIB, O_RDONLY);
    berth_ticket ticket = {0};
    void *data = zeros(8 * MIB);
    uint64_t own = charged("/proc/thread-self/io", "rchar:");
    uint64_t all = charged("/proc/self/io", "rchar:");
    CHECK_OK(berth_file_read(file, &ticket, data, 8 * MIB, 0));
    CHECK_EQ(wait_one(port).bytes, 8 * MIB);
    CHECK_LE(charged("/proc/thread-self/io", "rchar:") - own, MIB);
    CHECK_GE(charged("/proc/self/io", "rchar:") - all, 8 * MIB);
    leave_and_destroy(port);
    free(data);
}

/* The kernel charges the pages that a last close throws away to the thread that made it. */
static void last_close_is_not_made_by_the_worker(int access, bool with_ticket)
{
    const char *label = "cancelled_write_bytes:";
    SKIP_UNDER_GVISOR(
        "its files may be a server's, and it does not count what a close throws away");
    berth_port *port = port_create(1);
    berth_handle *file = removed_file(port, 8 * MIB, access);
    int number = descriptor_of(file);
    berth_ticket ticket = {0};
    uint64_t own = charged("/proc/thread-self/io", label), all = charged("/proc/self/io", label);
    CHECK_OK(berth_close(file, with_ticket ? &ticket : NULL));
    if (with_ticket)
        CHECK_OK(wait_one(port).status);
    CHECK(fcntl(number, F_GETFD) < 0);
    leave_and_destroy(port);
    CHECK_EQ(charged("/proc/thread-self/io", label), own);
    if (charged("/proc/self/io", label) == all)
        SKIP("the temporary folder's file system had no unwritten pages to throw away");
}

TEST_CALLING(long_file_work, removed_file_is_not_freed_by_the_worker,
             last_close_is_not_made_by_the_worker(O_RDONLY, true))
TEST_CALLING(long_file_work, removed_file_is_not_freed_by_a_close_without_a_ticket,
             last_close_is_not_made_by_the_worker(O_RDONLY, false))
TEST_CALLING(long_file_work, removed_written_file_is_not_freed_by_a_close_without_a_ticket,
             last_close_is_not_made_by_the_worker(O_RDWR, false))

/* What berth allocates, seen by standing in front of glibc's allocator. */
#include "../tasks/tasks.h"
#include "linux.h"

#include <malloc.h>
#include <stdlib.h>
#include <sys/resource.h>

static atomic_size_t allocations;

#if defined(__GLIBC__) && !SANITIZED
#define STAND_IN __attribute__((visibility("default")))

/* NOLINTBEGIN(bugprone-reserved-identifier,readability-inconsistent-declaration-parameter-name) */
void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *old, size_t size);
void *__libc_memalign(size_t alignment, size_t size);

STAND_IN void *malloc(size_t size)
{
    allocations++;
    return __libc_malloc(size);
}

STAND_IN void *calloc(size_t count, size_t size)
{
    allocations++;
    return __libc_calloc(count, size);
}

STAND_IN void *realloc(void *old, size_t size)
{
    allocations++;
    return __libc_realloc(old, size);
}

STAND_IN void *aligned_alloc(size_t alignment, size_t size)
{
    allocations++;
    return __libc_memalign(alignment, size);
}
/* NOLINTEND(bugprone-reserved-identifier,readability-inconsistent-declaration-parameter-name) */

static size_t bytes_allocated(void)
{
    struct mallinfo2 info = mallinfo2();
    return info.uordblks + info.hblkhd;
}

static berth_port *watched_port(unsigned workers)
{
    size_t count = allocations, bytes = bytes_allocated();
    berth_port *port = port_with_workers(workers);
    CHECK_MSG(allocations > count && bytes_allocated() > bytes,
              "the test does not see berth's allocations");
    return port;
}
#else
static size_t bytes_allocated(void)
{
    return 0;
}

static berth_port *watched_port(unsigned workers)
{
    (void)workers;
    SKIP("this build has an allocator that the test cannot watch");
}
#endif

struct awaiter {
    berth_task task;
    struct gated child;
};

static BERTH_TASK(await_each_kind, struct awaiter, a)
{
    BERTH_AWAIT(berth_task_spawn(BERTH_SELF, pass_gate(&a->child)));
    BERTH_AWAIT(berth_task_delay(BERTH_SELF, 0));
    open_gate(&a->child, BERTH_OK);
    BERTH_AWAIT(berth_task_all(BERTH_SELF));
    BERTH_AWAIT(berth_task_call(BERTH_SELF, pass_gate(&a->child)));
    BERTH_AWAIT(berth_task_yield(BERTH_SELF));
}
BERTH_END

struct workload {
    berth_port *port;
    struct link links[3];
    berth_handle *file, *udp;
    berth_address address;
    berth_buffer_pool *pool;
};

static void do_everything_once(const struct workload *work)
{
    struct op op = {0}, receive = {0};
    char out[64] = {0}, in[64];
    berth_buffer pieces[] = {{out, 32}, {out + 32, 32}};
    for (const struct link *link = work->links; link < work->links + 3; link++) {
        CHECK_OK(
            berth_recv(link->reader, berth_with_timeout(op_ticket(&receive), AN_HOUR), in, 64));
        AWAIT_OK(&op, berth_sendv(link->writer, op_ticket(&op), pieces, 2));
        CHECK_EQ(op_await(&receive).bytes, 64);
        CHECK_OK(berth_recv_pooled(link->reader, op_ticket(&receive), work->pool));
        AWAIT_OK(&op, berth_send(link->writer, op_ticket(&op), out, 64));
        CHECK_EQ(op_await(&receive).bytes, 64);
        CHECK_OK(berth_buffer_release(work->pool, receive.result.buffer));
    }
    AWAIT_OK(&op, berth_send_to(work->udp, op_ticket(&op), out, 64, &work->address));
    AWAIT_OK(&op, berth_recv(work->udp, op_ticket(&op), in, 64));
    berth_datagram run[8];
    for (size_t i = 0; i < COUNT_OF(run); i++)
        run[i] = (berth_datagram){in + 8 * i, 8, 8, work->address, false};
    AWAIT_OK(&op, berth_send_batch(work->udp, op_ticket(&op), run, COUNT_OF(run)));
    for (size_t left = COUNT_OF(run); left; left -= op.result.bytes)
        AWAIT_OK(&op, berth_recv_batch(work->udp, op_ticket(&op), run, left));
    AWAIT_OK(&op, berth_file_writev(work->file, op_ticket(&op), pieces, 2, 0));
    AWAIT_OK(&op, berth_file_read(work->file, op_ticket(&op), in, 64, 0));
    AWAIT_OK(&op, berth_post(work->port, op_ticket(&op), NULL, 0));
    AWAIT_OK(&op, berth_timer(work->port, op_ticket(&op), NULL, 0));
    struct awaiter awaiter = {0};
    CHECK_OK(run_task(work->port, await_each_kind(&awaiter)));
}

/* A thread or lane that is made late is part of warming up, and there are only so many. */
TEST_WITH_WORKERS(memory, warm_port_allocates_nothing)
{
    enum { WARM_UP_MAX = 20, ROUNDS = 100 };
    struct workload work = {.port = watched_port(workers), .address = loopback(BERTH_IPV4, 0)};
    for (int i = 0; i < 3; i++)
        work.links[i] = link_open(work.port, (enum transport)i);
    work.file = nameless_file(work.port, 64);
    CHECK_OK(berth_udp_open(work.port, BERTH_IPV4, &work.udp));
    CHECK_OK(berth_bind(work.udp, &work.address));
    work.address = local_address(work.udp);
    CHECK_OK(berth_buffer_pool_create(work.port, 64, 256, &work.pool));
    for (int allocating = 0, clean = 0; clean < ROUNDS;) {
        size_t before = allocations;
        do_everything_once(&work);
        clean = allocations == before ? clean + 1 : 0;
        CHECK_LE(allocating += !clean, WARM_UP_MAX);
    }
    CHECK_OK(berth_port_destroy(work.port));
}

TEST(memory, idle_connection_takes_at_most_320_bytes_with_its_ticket)
{
    enum { WARM = 64, MEASURED = 768 };
    limit_resource(RLIMIT_NOFILE, 1024);
    berth_port *port = watched_port(1);
    berth_buffer_pool *pool = NULL;
    CHECK_OK(berth_buffer_pool_create(port, 4096, 4, &pool));
    berth_address address;
    berth_handle *listener = tcp_listener_open(port, &address);
    static berth_ticket tickets[WARM + MEASURED];
    size_t before = 0;
    for (size_t i = 0; i < WARM + MEASURED; i += 2) {
        before = i == WARM ? bytes_allocated() : before;
        CHECK_OK(berth_recv_pooled(tcp_connect(port, &address), &tickets[i], pool));
        CHECK_OK(berth_recv_pooled(accept_one(listener), &tickets[i + 1], pool));
    }
    size_t growth = bytes_allocated() - before;
    CHECK(growth > 0);
    CHECK_LE(growth + MEASURED * sizeof(berth_ticket), MEASURED * 320);
    CHECK_OK(berth_port_destroy(port));
}

/* Each relay is left idle, and a buffer of its own would show. One worker keeps them in turn. */
TEST(memory, idle_relay_holds_no_buffer_and_a_warm_one_allocates_nothing)
{
    enum { RELAYS = 32, SIZE = 40000 };
    berth_port *port = watched_port(1);
    static struct op relays[RELAYS];
    static char data[SIZE];
    struct link links[RELAYS];
    struct op op = {0};
    for (size_t i = 0; i < RELAYS; i++)
        links[i] = link_open(port, TCP);
    for (int warm = 0; warm < 2; warm++) {
        size_t bytes = 0, count = allocations;
        for (size_t i = 0; i < RELAYS; i++) {
            bytes = i == 2 ? bytes_allocated() : bytes;
            CHECK_OK(berth_relay(links[i].reader, op_ticket(&relays[i]), links[i].reader, AN_HOUR));
            for (int piece = 0; piece < 2; piece++) {
                AWAIT_OK(&op, berth_send(links[i].writer, op_ticket(&op), data, SIZE));
                for (size_t got = 0; got < SIZE; got += op.result.bytes)
                    AWAIT_OK(&op, berth_recv(links[i].writer, op_ticket(&op), data, SIZE));
                /* The bytes can arrive before the relay has given their buffer back. */
                EVENTUALLY(port_stats(port).io.idle == 1);
            }
        }
        CHECK_LE(bytes_allocated() - bytes, RELAYS * 1024);
        for (size_t i = 0; i < RELAYS; i++) {
            CHECK_OK(op_cancel(&relays[i]));
            CHECK_STATUS(op_await(&relays[i]).status, BERTH_CANCELLED);
        }
        CHECK(warm ? allocations == count : allocations > count);
    }
    CHECK_OK(berth_port_destroy(port));
}

TEST(memory, blocks_that_a_burst_took_are_given_back)
{
    enum { BURST = 100, PIECE = 50000 };
    static char data[PIECE];
    berth_port *port = watched_port(1);
    struct link link = link_open(port, TCP);
    struct op op = {0};
    size_t before = bytes_allocated();
    CHECK_OK(berth_set_send_limit(link.writer, BURST * MIB));
    while (berth_send_copy(link.writer, data, PIECE) == BERTH_OK) {
    }
    CHECK_GE(bytes_allocated() - before, BURST * MIB);
    CHECK_OK(berth_close_draining(link.reader, NULL, AN_HOUR));
    AWAIT_OK(&op, berth_wait_queued_below(link.writer, op_ticket(&op), 1));
    EVENTUALLY(bytes_allocated() <= before + 25 * MIB);
    CHECK_OK(berth_port_destroy(port));
}

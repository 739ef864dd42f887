/* A busy worker may make its transfers in batches. Nothing that a program sees may depend on it. */
#include "../io/clear_layer.h"
#include "../io/plain_socket.h"
#include "linux.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/time.h>

enum { MEMBERS = 32, WARM_ROUNDS = 24 };

/* Connections whose requests arrive together, for a port that the calling thread serves. */
struct crowd {
    berth_port *port;
    berth_handle *streams[MEMBERS];
    int peers[MEMBERS];
    berth_ticket tickets[MEMBERS];
    char bytes[MEMBERS];
    bool layered; /* TCP beneath a layer, in place of local streams */
    int ends[MEMBERS];
};

static void crowd_connect(struct crowd *crowd)
{
    berth_address address;
    int listener = (int)plain_listener(&address);
    for (size_t i = 0; i < MEMBERS; i++) {
        int pair[2];
        if (crowd->layered) {
            pair[0] = (int)plain_connect(&address);
            CHECK_CALL(pair[1] = accept(listener, NULL, NULL));
            CHECK_CALL(setsockopt(pair[1], IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)));
        } else {
            CHECK_CALL(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair));
        }
        crowd->ends[i] = pair[0];
        crowd->peers[i] = pair[1];
    }
    close(listener);
}

static void crowd_adopt(struct crowd *crowd)
{
    crowd->port = port_create(1);
    for (size_t i = 0; i < MEMBERS; i++) {
        crowd->streams[i] = adopt_descriptor(crowd->port, crowd->ends[i]);
        if (crowd->layered)
            CHECK_OK(clear_layer_open(&crowd->streams[i]));
    }
}

static void crowd_open(struct crowd *crowd)
{
    crowd_connect(crowd);
    crowd_adopt(crowd);
}

/* Leaves the calling thread in the handler of a full batch of requests, after many such. */
static void crowd_press(struct crowd *crowd)
{
    for (int round = 0; round < WARM_ROUNDS; round++) {
        berth_port_leave(crowd->port);
        for (size_t i = 0; i < MEMBERS; i++)
            CHECK_OK(berth_recv(crowd->streams[i], &crowd->tickets[i], &crowd->bytes[i], 1));
        for (size_t i = 0; i < MEMBERS; i++)
            CHECK_EQ(write(crowd->peers[i], &(char){(char)(round + i)}, 1), 1);
        for (size_t left = MEMBERS, count; left; left -= count) {
            berth_completion batch[MEMBERS];
            CHECK_OK(berth_port_wait(crowd->port, batch, left, &count, PATIENCE));
            for (size_t i = 0; i < count; i++)
                CHECK(batch[i].status == BERTH_OK && batch[i].bytes == 1);
        }
        for (size_t i = 0; i < MEMBERS; i++)
            CHECK_EQ(crowd->bytes[i], (char)(round + i));
    }
}

static void crowd_reply(struct crowd *crowd)
{
    for (size_t i = 0; i < MEMBERS; i++)
        CHECK_OK(berth_send(crowd->streams[i], &crowd->tickets[i], "reply", 5));
}

static void expect_text(int peer, const char *text)
{
    char got[32] = "";
    struct timeval patience = {.tv_sec = PATIENCE_MS / 1000};
    CHECK_CALL(setsockopt(peer, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience));
    CHECK_CALL(recv(peer, got, strlen(text), MSG_WAITALL));
    CHECK_STR(got, text);
}

static void expect_replies(const struct crowd *crowd)
{
    for (size_t i = 0; i < MEMBERS; i++)
        expect_text(crowd->peers[i], "reply");
}

static void expect_successes(berth_port *port, size_t count)
{
    while (count--)
        CHECK_OK(wait_one(port).status);
}

enum ending { CLOSE, SHUTDOWN, CANCEL, DEADLINE };

static void sends_that_fit_go_out(enum ending ending)
{
    static berth_ticket seconds[MEMBERS], halves[MEMBERS];
    struct crowd crowd = {0};
    crowd_open(&crowd);
    crowd_press(&crowd);
    for (size_t i = 0; i < MEMBERS; i++) {
        berth_ticket *first = &crowd.tickets[i];
        berth_with_timeout(first, ending == DEADLINE ? 0 : BERTH_FOREVER);
        CHECK_OK(berth_send(crowd.streams[i], first, "reply", 5));
        CHECK_OK(berth_send(crowd.streams[i], &seconds[i], " and more", 9));
        CHECK_OK(berth_half_close(crowd.streams[i], &halves[i]));
        if (ending == CLOSE)
            CHECK_OK(berth_close(crowd.streams[i], NULL));
        if (ending == CANCEL)
            berth_cancel(first, berth_ticket_id(first));
    }
    if (ending == SHUTDOWN)
        berth_port_shutdown(crowd.port);
    expect_successes(crowd.port, (size_t)3 * MEMBERS);
    for (size_t i = 0; i < MEMBERS; i++) {
        expect_text(crowd.peers[i], "reply and more");
        CHECK_EQ(read(crowd.peers[i], &(char){0}, 1), 0);
    }
    leave_and_destroy(crowd.port);
}

TEST_CALLING(batches, sends_that_fit_outrun_a_close, sends_that_fit_go_out(CLOSE))
TEST_CALLING(batches, sends_that_fit_outrun_a_shutdown, sends_that_fit_go_out(SHUTDOWN))
TEST_CALLING(batches, send_that_fits_outruns_a_cancel, sends_that_fit_go_out(CANCEL))
TEST_CALLING(batches, send_that_fits_outruns_its_deadline, sends_that_fit_go_out(DEADLINE))

TEST(batches, close_still_cancels_the_sends_that_do_not_fit)
{
    struct crowd crowd = {0};
    berth_ticket large = {0}, last = {0};
    void *data = zeros(16 * MIB);
    crowd_open(&crowd);
    crowd_press(&crowd);
    CHECK_OK(berth_send(crowd.streams[0], &crowd.tickets[0], "reply", 5));
    CHECK_OK(berth_send(crowd.streams[0], &large, data, 16 * MIB));
    CHECK_OK(berth_send(crowd.streams[0], &last, "never", 5));
    CHECK_OK(berth_close(crowd.streams[0], NULL));
    CHECK_OK(wait_one(crowd.port).status);
    berth_completion cut = wait_one(crowd.port);
    CHECK(cut.ticket == &large && cut.status == BERTH_CANCELLED && cut.bytes > 0);
    CHECK_STATUS(wait_one(crowd.port).status, BERTH_CANCELLED);
    leave_and_destroy(crowd.port);
    free(data);
}

TEST(batches, send_to_a_full_socket_waits_for_room)
{
    struct crowd crowd = {0};
    static char filler[4096];
    size_t filled = 0;
    crowd_open(&crowd);
    for (ssize_t sent = 0; sent >= 0; filled += sent > 0 ? (size_t)sent : 0)
        sent = send(descriptor_of(crowd.streams[0]), filler, sizeof filler, MSG_DONTWAIT);
    crowd_press(&crowd);
    crowd_reply(&crowd);
    expect_successes(crowd.port, MEMBERS - 1);
    check_empty(crowd.port);
    for (; filled; filled -= sizeof filler)
        CHECK_EQ(recv(crowd.peers[0], filler, sizeof filler, MSG_WAITALL), sizeof filler);
    expect_successes(crowd.port, 1);
    expect_replies(&crowd);
    leave_and_destroy(crowd.port);
}

/* Each round's send meets a fuller socket, until one goes only in part or not at all. */
TEST(batches, layered_send_that_does_not_fit_goes_on)
{
    enum { SIZE = 9001 };
    static char got[SIZE];
    struct crowd crowd = {.layered = true};
    berth_ticket large = {0};
    void *data = NULL;
    size_t sent = 0;
    crowd_open(&crowd);
    CHECK_OK(berth_set_option(crowd.streams[0], BERTH_OPTION_SEND_BUFFER, 4096));
    for (; !berth_handle_queued_bytes(crowd.streams[0]); sent += SIZE) {
        free(data);
        data = traffic_make(SIZE, sent);
        if (sent)
            CHECK_OK(wait_one(crowd.port).status);
        crowd_press(&crowd);
        CHECK_OK(berth_send(crowd.streams[0], &large, data, SIZE));
        berth_port_leave(crowd.port);
    }
    CHECK_OK(berth_pool_start(crowd.port, NULL));
    for (size_t at = 0; at < sent; at += SIZE) {
        CHECK_EQ(recv(crowd.peers[0], got, SIZE, MSG_WAITALL), SIZE);
        traffic_check(got, SIZE, at);
    }
    CHECK_OK(berth_port_destroy(crowd.port));
    free(data);
}

/* As at a STARTTLS. The first send is in the same batch, or waits for room that has just come. */
static void layered_send_follows(size_t size)
{
    struct crowd crowd = {0};
    berth_ticket plain = {0}, layered = {0};
    char *data = traffic_make(size + 1, 0), *got = zeros(size + 1);
    crowd_open(&crowd);
    berth_address address;
    int listener = (int)plain_listener(&address);
    berth_handle *stream = adopt_descriptor(crowd.port, (int)plain_connect(&address));
    int peer = accept(listener, NULL, NULL);
    crowd_press(&crowd);
    CHECK_OK(berth_send(stream, &plain, data, size));
    ssize_t early = size > MIB ? recv(peer, got, size, 0) : 0;
    CHECK_OK(clear_layer_open(&stream));
    CHECK_OK(berth_send(stream, &layered, data + size, 1));
    berth_port_leave(crowd.port);
    CHECK_OK(berth_pool_start(crowd.port, NULL));
    CHECK_EQ(early + recv(peer, got + early, size + 1 - (size_t)early, MSG_WAITALL), size + 1);
    traffic_check(got, size + 1, 0);
    CHECK_OK(berth_port_destroy(crowd.port));
    close(peer);
    close(listener);
    free(data);
    free(got);
}

TEST_CALLING(batches, layered_send_follows_a_held_one, layered_send_follows(5))
TEST_CALLING(batches, layered_send_follows_one_that_waits, layered_send_follows(16 * MIB))

TEST(batches, reset_that_a_layered_send_meets_ends_its_receive_too)
{
    struct crowd crowd = {.layered = true};
    crowd_open(&crowd);
    crowd_press(&crowd);
    for (size_t i = 0; i < MEMBERS; i++) {
        struct linger abrupt = {1, 0};
        CHECK_CALL(setsockopt(crowd.peers[i], SOL_SOCKET, SO_LINGER, &abrupt, sizeof abrupt));
        close(crowd.peers[i]);
        CHECK_EQ(poll(&(struct pollfd){.fd = crowd.ends[i]}, 1, PATIENCE_MS), 1);
    }
    crowd_reply(&crowd);
    for (size_t i = 0; i < MEMBERS; i++)
        CHECK_STATUS(wait_one(crowd.port).status, BERTH_RESET);
    for (size_t i = 0; i < MEMBERS; i++) {
        CHECK_OK(berth_recv(crowd.streams[i], &crowd.tickets[i], &crowd.bytes[i], 1));
        CHECK_STATUS(wait_one(crowd.port).status, BERTH_RESET);
    }
    leave_and_destroy(crowd.port);
}

static void replies_go_out_while_the_handler(enum manner manner)
{
    struct crowd crowd = {0};
    crowd_open(&crowd);
    crowd_press(&crowd);
    crowd_reply(&crowd);
    if (manner == HINTED)
        berth_blocking_begin();
    if (manner == PASSING)
        berth_port_leave(crowd.port);
    struct pollfd last = {.fd = crowd.peers[MEMBERS - 1], .events = POLLIN};
    for (berth_time end = berth_now() + PATIENCE; manner == COMPUTING && !poll(&last, 1, 0);)
        CHECK(berth_now() < end);
    expect_replies(&crowd);
    expect_successes(crowd.port, MEMBERS);
    leave_and_destroy(crowd.port);
}

TEST_CALLING(batches, replies_go_out_while_the_handler_blocks,
             replies_go_out_while_the_handler(WAITING))
TEST_CALLING(batches, replies_go_out_while_the_handler_computes,
             replies_go_out_while_the_handler(COMPUTING))
TEST_CALLING(batches, replies_go_out_after_a_hint, replies_go_out_while_the_handler(HINTED))
TEST_CALLING(batches, replies_go_out_when_the_thread_leaves,
             replies_go_out_while_the_handler(PASSING))

static void press_and_reply(void *crowd)
{
    crowd_press(crowd);
    crowd_reply(crowd);
}

TEST(batches, replies_go_out_when_the_thread_exits)
{
    struct crowd crowd = {0};
    crowd_open(&crowd);
    thread_join(thread_start(press_and_reply, &crowd));
    expect_replies(&crowd);
    expect_successes(crowd.port, MEMBERS);
    leave_and_destroy(crowd.port);
}

static void replies_outlast(void (*end)(int), bool busy)
{
    static struct crowd crowd;
    crowd_connect(&crowd);
    pid_t child = fork_for_threads();
    if (!child) {
        crowd_adopt(&crowd);
        CHECK_OK(berth_post(crowd.port, &crowd.tickets[0], NULL, 0));
        wait_one(crowd.port);
        (busy ? press_and_reply(&crowd) : crowd_reply(&crowd));
        end(0);
    }
    for (size_t i = 0; i < MEMBERS; i++)
        close(crowd.ends[i]);
    await_success(child);
    expect_replies(&crowd);
}

TEST_CALLING(batches, replies_of_a_busy_worker_outlast_exit, replies_outlast(exit, true))
TEST_CALLING(batches, replies_of_a_busy_worker_outlast_quick_exit,
             replies_outlast(quick_exit, true))
TEST_CALLING(batches, replies_of_any_other_outlast_an_abrupt_end, replies_outlast(_exit, false))

TEST(batches, work_on_when_rings_are_forbidden_later)
{
    struct crowd crowd = {0};
    crowd_open(&crowd);
    crowd_press(&crowd);
    forbid_call(SYS_io_uring_enter, EPERM);
    press_and_reply(&crowd);
    expect_successes(crowd.port, MEMBERS);
    expect_replies(&crowd);
    leave_and_destroy(crowd.port);
}

/* Gives whether every reply went, with the plain call forbidden. */
static bool ring_sends_every_reply(bool layered)
{
    struct crowd crowd = {.layered = layered};
    size_t sent = 0;
    crowd_open(&crowd);
    crowd_press(&crowd);
    crowd_reply(&crowd);
    for (size_t i = 0; i < MEMBERS; i++) {
        berth_status status = wait_one(crowd.port).status;
        CHECK(status == BERTH_OK || status == BERTH_ACCESS_DENIED);
        sent += status == BERTH_OK;
    }
    leave_and_destroy(crowd.port);
    for (size_t i = 0; i < MEMBERS; i++) {
        if (sent == MEMBERS)
            expect_text(crowd.peers[i], "reply");
        close(crowd.peers[i]);
    }
    return sent == MEMBERS;
}

/* A worker that is kept off the processor in a handler rightly loses its batch to the watcher. */
static void check_ring_sends(bool layered)
{
    set_environment("BERTH_DISABLE", NULL);
    berth_port *port = port_create(1);
    bool has_ring = backend_is(port, "io_uring");
    CHECK_OK(berth_port_destroy(port));
    if (!has_ring)
        SKIP("only io_uring makes batches");
    forbid_call(SYS_sendto, EPERM);
    EVENTUALLY(ring_sends_every_reply(layered));
}

TEST_CALLING(batches, are_what_a_busy_worker_makes_on_io_uring, check_ring_sends(false))
TEST_CALLING(batches, carry_what_layers_write, check_ring_sends(true))

/* It gives EINTR at the slightest disturbance of the thread, and is never restarted. */
static void wait_undisturbed(int milliseconds)
{
    sigset_t unused;
    sigemptyset(&unused);
    sigaddset(&unused, SIGUSR2);
    CHECK_EQ(sigtimedwait(&unused, NULL, &(struct timespec){0, milliseconds * 1000000L}), -1);
    CHECK_EQ(errno, EAGAIN);
}

static void send_requests_soon(void *argument)
{
    const struct crowd *crowd = argument;
    settle();
    for (size_t i = 0; i < MEMBERS; i++)
        CHECK_EQ(write(crowd->peers[i], "x", 1), 1);
}

TEST(batches, never_cut_the_threads_own_calls_short)
{
    struct crowd crowd = {0};
    crowd_open(&crowd);
    wait_undisturbed(100); /* the port has tried a ring out */
    crowd_press(&crowd);
    berth_ticket timer = {0};
    for (size_t i = 0; i < MEMBERS; i++)
        CHECK_OK(berth_recv(crowd.streams[i], &crowd.tickets[i], &crowd.bytes[i], 1));
    CHECK_OK(berth_timer(crowd.port, &timer, NULL, BERTH_MILLISECOND));
    expect_successes(crowd.port, 1);
    struct thread *client = thread_start(send_requests_soon, &crowd);
    wait_undisturbed(100);
    thread_join(client);
    expect_successes(crowd.port, MEMBERS);
    leave_and_destroy(crowd.port);
    wait_undisturbed(300);
}

/* Sending without a ticket, waiting for the queue, and withdrawing a send. */
#include "scratch.h"

#include <stdlib.h>
#include <string.h>

static berth_status copy_traffic(berth_handle *stream, size_t size, uint64_t offset)
{
    void *data = traffic_make(size, offset);
    berth_status status = berth_send_copy(stream, data, size);
    memset(data, 0, size);
    free(data);
    return status;
}

static berth_shared *shared_traffic(size_t size, uint64_t offset)
{
    berth_shared *shared;
    CHECK_OK(berth_shared_create(NULL, size, &shared));
    CHECK_EQ(berth_shared_bytes(shared).size, size);
    traffic_write(berth_shared_bytes(shared).data, size, offset);
    return shared;
}

/* Copies until the system takes no more, and gives how much that was. */
static uint64_t overfill(berth_handle *stream)
{
    uint64_t size = 0;
    berth_set_option(stream, BERTH_OPTION_SEND_BUFFER, 65536);
    for (; berth_handle_queued_bytes(stream) < MIB; size += MIB) {
        CHECK_OK(copy_traffic(stream, MIB, size));
        settle();
    }
    sleep_ms(SEND_REST_MS);
    return size;
}

enum { MIXED = 400 };

struct mixture {
    berth_handle *stream;
    struct op kick, sends[MIXED];
    char *data;
};

static size_t size_of_part(size_t i)
{
    return i % 50 == 49 ? 70000 : i * 7919 % (i % 3 ? 90 : 3000);
}

static void send_mixture(const berth_completion *done)
{
    struct mixture *self = done->key;
    for (size_t i = 0, at = 0; i < MIXED; at += size_of_part(i++)) {
        size_t size = size_of_part(i);
        if (i % 7 == 0) {
            CHECK_OK(berth_send(self->stream, op_ticket(&self->sends[i]), self->data + at, size));
        } else if (i % 7 == 2) {
            berth_shared *shared = shared_traffic(size, at);
            CHECK_OK(berth_send_shared(self->stream, shared));
            berth_shared_release(shared);
        } else if (i % 7 == 4) {
            berth_buffer *pieces = divide(self->data + at, size, 7);
            CHECK_OK(berth_sendv_copy(self->stream, pieces, 7));
            free(pieces);
        } else {
            CHECK_OK(copy_traffic(self->stream, size, at));
        }
    }
}

TEST_WITH_LINKS(copies, keep_their_place_among_other_sends)
{
    static struct mixture self;
    size_t total = 0;
    for (size_t i = 0; i < MIXED; i++)
        total += size_of_part(i);
    self.stream = link.writer;
    self.data = traffic_make(total, 0);
    for (int in_handler = 0; in_handler < 2; in_handler++) {
        berth_ticket_init(&self.kick.ticket, send_mixture);
        if (in_handler)
            CHECK_OK(berth_post(link.port, &self.kick.ticket, &self, 0));
        else
            send_mixture(&(berth_completion){.key = &self});
        receive_traffic(link.reader, total, 0);
        for (size_t i = 0; i < MIXED; i += 7)
            CHECK_EQ(op_await(&self.sends[i]).bytes, size_of_part(i));
    }
    free(self.data);
}

enum { LINES = 5000 };

struct speaker {
    berth_handle *stream;
    const char *word;
};

static void speak(void *argument)
{
    const struct speaker *self = argument;
    for (int i = 0; i < LINES; i++)
        CHECK_OK(berth_sendv_copy(self->stream,
                                  (berth_buffer[]){{(void *)self->word, 3}, {"\n", 1}}, 2));
}

TEST_WITH_LINKS(copies, of_several_threads_stay_whole)
{
    static char got[2 * LINES * 4];
    struct op op = {0};
    struct speaker speakers[] = {{link.writer, "aaa"}, {link.writer, "bbb"}};
    struct thread *threads[] = {thread_start(speak, speakers), thread_start(speak, speakers + 1)};
    for (size_t size = 0; size < sizeof got; size += op.result.bytes)
        AWAIT_OK(&op, berth_recv(link.reader, op_ticket(&op), got + size, sizeof got - size));
    thread_join(threads[0]);
    thread_join(threads[1]);
    for (const char *line = got; line < got + sizeof got; line += 4)
        CHECK(!memcmp(line, "aaa\n", 4) || !memcmp(line, "bbb\n", 4));
}

TEST_WITH_LINKS(copies, beyond_the_limit_are_refused_whole_and_the_stream_goes_on)
{
    struct op wait = {0};
    CHECK_STATUS(copy_traffic(link.writer, BERTH_SEND_LIMIT_DEFAULT + 1, 0), BERTH_TOO_LARGE);
    uint64_t size = overfill(link.writer);
    CHECK_OK(berth_set_send_limit(link.writer, 1000));
    CHECK_STATUS(berth_send_copy(link.writer, "x", 1), BERTH_TOO_LARGE);
    CHECK_OK(berth_wait_queued_below(link.writer, op_ticket(&wait), 1));
    settle();
    CHECK(!op_done(&wait));
    receive_traffic(link.reader, size, 0);
    CHECK_OK(op_await(&wait).status);
    CHECK_EQ(berth_handle_queued_bytes(link.writer), 0);
    CHECK_OK(copy_traffic(link.writer, 1000, size));
    receive_traffic(link.reader, 1000, size);
}

static void copy_beyond_the_limit_in_pieces(const berth_completion *done)
{
    for (uint64_t offset = 0; offset < 1000; offset += 100)
        CHECK_OK(copy_traffic(done->key, 100, offset));
}

TEST(copies, that_are_only_held_do_not_count_against_the_limit)
{
    berth_port *port = port_with_workers(1);
    struct link link = link_open(port, TCP);
    berth_ticket kick;
    if (!berth_port_has(port, BERTH_TRAIT_INLINE_SENDS))
        SKIP("here a send is not over until a worker takes its result");
    berth_ticket_init(&kick, copy_beyond_the_limit_in_pieces);
    CHECK_OK(berth_set_send_limit(link.writer, 250));
    CHECK_OK(berth_post(port, &kick, link.writer, 0));
    receive_traffic(link.reader, 1000, 0);
    CHECK_OK(berth_port_destroy(port));
}

TEST_WITH_LINKS(copies, outlast_a_plain_close)
{
    struct op close = {0};
    uint64_t size = overfill(link.writer);
    CHECK_OK(berth_close(link.writer, op_ticket(&close)));
    CHECK_EQ(traffic_receive_to_end(link.reader, 0), size);
    CHECK_OK(op_await(&close).status);
}

struct gap {
    berth_handle *stream;
    uint64_t size;
    struct op send, close;
};

static void copy_on_both_sides_of_a_gap(const berth_completion *done)
{
    struct gap *self = done->key;
    CHECK_OK(copy_traffic(self->stream, 10, self->size));
    CHECK_OK(berth_send(self->stream, op_ticket(&self->send), "lost", 4));
    CHECK_OK(berth_cancel(&self->send.ticket, berth_ticket_id(&self->send.ticket)));
    CHECK_OK(copy_traffic(self->stream, 10, self->size + 10));
    CHECK_OK(berth_close(self->stream, op_ticket(&self->close)));
}

TEST(copies, do_not_go_out_behind_a_cancelled_send)
{
    berth_port *port = port_with_workers(1);
    struct link link = link_open(port, TCP);
    struct gap self = {.stream = link.writer, .size = overfill(link.writer)};
    berth_ticket kick;
    berth_ticket_init(&kick, copy_on_both_sides_of_a_gap);
    CHECK_OK(berth_post(port, &kick, &self, 0));
    CHECK_STATUS(op_await(&self.send).status, BERTH_CANCELLED);
    receive_traffic(link.reader, self.size + 10, 0);
    struct op end = {0};
    CHECK_OK(berth_recv(link.reader, op_ticket(&end), &(char){0}, 1));
    berth_status ending = op_await(&end).status; /* a layer can tell that it is not whole */
    CHECK(ending == BERTH_END_OF_STREAM || ending == BERTH_STREAM_CUT);
    CHECK_STATUS(op_await(&self.close).status, BERTH_STREAM_BROKEN);
    CHECK_OK(berth_port_destroy(port));
}

static void lose_copies(bool by_shutdown)
{
    berth_port *port = port_with_workers(1);
    struct link link = link_open(port, TCP);
    struct op close = {0};
    overfill(link.writer);
    berth_time start = berth_now();
    if (by_shutdown) {
        berth_port_shutdown(port);
        CHECK_OK(berth_port_join(port));
    }
    CHECK_OK(berth_close(link.writer, op_ticket(&close)));
    if (!by_shutdown)
        EVENTUALLY(op_done(&close));
    CHECK_OK(berth_port_destroy(port));
    CHECK_STATUS(op_await(&close).status, BERTH_TIMED_OUT);
    CHECK_GE(berth_now() - start, 5 * BERTH_SECOND);
}

TEST_CALLING(copies, that_a_stalled_peer_never_takes_fail_the_close, lose_copies(false))
TEST_CALLING(copies, that_a_shutdown_gives_up_on_fail_the_close, lose_copies(true))

static void destroy_port(void *port)
{
    CHECK_OK(berth_port_destroy(port));
}

/* The reader is on a port of its own, and begins only when the shutdown has cancelled the rest. */
static void outlast_a_shutdown(bool closed)
{
    berth_port *port = port_with_workers(1), *other = port_with_workers(1);
    berth_address address;
    berth_handle *listener = tcp_listener_open(other, &address);
    struct link link = {port, tcp_connect(port, &address), accept_one(listener)};
    struct op receive = {0}, close = {0};
    char byte;
#if LINKS_HAVE_TLS
    link_cover(&link);
#endif
    uint64_t size = overfill(link.writer);
    CHECK_OK(berth_recv(link.writer, op_ticket(&receive), &byte, 1));
    if (closed)
        CHECK_OK(berth_close(link.writer, op_ticket(&close)));
    berth_port_shutdown(port);
    CHECK_STATUS(op_await(&receive).status, BERTH_CANCELLED);
    struct thread *thread = thread_start(destroy_port, port);
    CHECK_EQ(traffic_receive_to_end(link.reader, 0), size);
    close_and_wait(link.reader);
    thread_join(thread);
    CHECK(!closed || !op_await(&close).status);
    CHECK_OK(berth_port_destroy(other));
}

TEST_CALLING(copies, outlast_a_shutdown_and_a_destroy, outlast_a_shutdown(false))
TEST_CALLING(copies, outlast_a_shutdown_during_their_close, outlast_a_shutdown(true))

TEST_WITH_WORKERS(copies, failure_shows_in_every_later_call_and_the_close)
{
    berth_port *port = port_with_workers(workers);
    struct link link = link_open(port, TCP);
    struct op op = {0};
    overfill(link.writer);
    CHECK_OK(berth_set_option(link.reader, BERTH_OPTION_RESET_ON_CLOSE, 1));
    close_and_wait(link.reader);
    AWAIT_STATUS(&op, berth_wait_queued_below(link.writer, op_ticket(&op), 1), BERTH_RESET);
    CHECK_STATUS(berth_send_copy(link.writer, "x", 1), BERTH_RESET);
    AWAIT_STATUS(&op, berth_send(link.writer, op_ticket(&op), "x", 1), BERTH_RESET);
    AWAIT_STATUS(&op, berth_half_close(link.writer, op_ticket(&op)), BERTH_RESET);
    AWAIT_STATUS(&op, berth_close(link.writer, op_ticket(&op)), BERTH_RESET);
    CHECK_OK(berth_port_destroy(port));
}

/* One send waits behind the copies. With the only worker held, the last follows a failure that has
 * not been delivered. */
TEST(copies, failure_shows_in_sends_that_follow_closely)
{
    berth_port *port = port_with_workers(1);
    struct link link = link_open(port, TCP);
    struct op behind = {0}, later = {0};
    struct hold hold = {.manner = WAITING};
    overfill(link.writer);
    CHECK_OK(berth_send(link.writer, op_ticket(&behind), "x", 1));
    CHECK_OK(berth_set_option(link.reader, BERTH_OPTION_RESET_ON_CLOSE, 1));
    close_and_wait(link.reader);
    CHECK_STATUS(op_await(&behind).status, BERTH_RESET);
    hold_enter(port, &hold);
    CHECK_OK(berth_send(link.writer, op_ticket(&behind), "x", 1));
    CHECK_OK(berth_send(link.writer, op_ticket(&later), "x", 1));
    hold_release(&hold);
    CHECK_STATUS(op_await(&behind).status, BERTH_RESET);
    CHECK_STATUS(op_await(&later).status, BERTH_RESET);
    CHECK_OK(berth_port_destroy(port));
}

TEST_WITH_WORKERS(copies, shared_buffer_reaches_every_stream_after_its_maker_lets_go)
{
    enum { STREAMS = 6, SIZE = 300000 };
    berth_port *port = port_with_workers(workers);
    struct link links[STREAMS];
    berth_shared *shared = shared_traffic(SIZE, 0);
    for (size_t i = 0; i < STREAMS; i++) {
        links[i] = link_open(port, (enum transport)(i % 3));
        CHECK_OK(berth_send_shared(links[i].writer, shared));
    }
    berth_shared_release(berth_shared_retain(shared));
    berth_shared_release(shared);
    for (size_t i = 0; i < STREAMS; i++)
        receive_traffic(links[i].reader, SIZE, 0);
    CHECK_OK(berth_port_destroy(port));
}

TEST_WITH_LINKS(copies, wait_for_the_queue_ends_like_any_operation)
{
    struct op op = {0};
    AWAIT_OK(&op, berth_wait_queued_below(link.writer, op_ticket(&op), 1));
    uint64_t size = overfill(link.writer);
    AWAIT_OK(&op, berth_wait_queued_below(link.writer, op_ticket(&op), size + 1));
    berth_with_timeout(op_ticket(&op), BERTH_MILLISECOND);
    AWAIT_STATUS(&op, berth_wait_queued_below(link.writer, &op.ticket, 1), BERTH_TIMED_OUT);
    CHECK_OK(berth_wait_queued_below(link.writer, op_ticket(&op), 1));
    CHECK_OK(berth_close(link.writer, NULL));
    CHECK_STATUS(op_await(&op).status, BERTH_CANCELLED);
    CHECK_EQ(traffic_receive_to_end(link.reader, 0), size);
}

static berth_status withdraw(struct op *op)
{
    return berth_send_withdraw(&op->ticket, berth_ticket_id(&op->ticket));
}

TEST_WITH_LINKS(withdraw, leaves_no_hole)
{
    struct op old = {0}, new = {0};
    char state[10];
    uint64_t size = overfill(link.writer);
    traffic_write(state, sizeof state, size);
    CHECK_OK(berth_send(link.writer, op_ticket(&old), "stale", 5));
    CHECK_OK(berth_send(link.writer, op_ticket(&new), state, sizeof state));
    berth_id id = berth_ticket_id(&old.ticket);
    CHECK_OK(withdraw(&old));
    CHECK_OK(copy_traffic(link.writer, 10, size + 10));
    CHECK(op_await(&old).status == BERTH_CANCELLED && !old.result.bytes);
    CHECK_STATUS(berth_send_withdraw(&old.ticket, id), BERTH_NOT_PENDING);
    CHECK_OK(berth_close_draining(link.writer, NULL, AN_HOUR));
    CHECK_EQ(traffic_receive_to_end(link.reader, 0), size + 20);
    CHECK_OK(op_await(&new).status);
}

TEST(withdraw, leaves_alone_a_send_that_has_begun)
{
    berth_port *port = port_with_workers(1);
    struct link link = link_open(port, TCP);
    struct stuck_send send = {0};
    stuck_send_start(link.writer, &send);
    CHECK_STATUS(withdraw(&send.op), BERTH_IN_USE);
    receive_traffic(link.reader, send.offset + STUCK_SEND_SIZE, 0);
    CHECK_OK(op_await(&send.op).status);
    CHECK_OK(berth_port_destroy(port));
    free(send.data);
}

TEST(copies, misuse_is_refused)
{
    berth_port *port = port_with_workers(1);
    struct link link = link_open(port, TCP);
    struct op op = {0};
    berth_shared *shared;
    CHECK_INVALID(berth_send_copy(NULL, "x", 1));
    CHECK_INVALID(berth_send_copy(group_open(port), "x", 1));
    CHECK_INVALID(berth_send_copy(link.writer, NULL, 1));
    CHECK_INVALID(berth_sendv_copy(link.writer, NULL, 2));
    berth_buffer gib = {"x", 1024 * MIB}; /* four of them overflow a size_t of 32 bits */
    CHECK_STATUS(berth_sendv_copy(link.writer, (berth_buffer[]){gib, gib, gib, gib}, 4),
                 BERTH_TOO_LARGE);
    CHECK_INVALID(berth_send_shared(link.writer, NULL));
    CHECK_INVALID(berth_set_send_limit(link.writer, 0));
    CHECK_INVALID(berth_set_send_limit(link.writer, (size_t)BERTH_SEND_LIMIT_MAX + 1));
    CHECK_INVALID(berth_shared_create("x", 1, NULL));
    CHECK_INVALID(berth_shared_create(NULL, (size_t)BERTH_SEND_LIMIT_MAX + 1, &shared));
    CHECK_INVALID(berth_wait_queued_below(link.writer, op_ticket(&op), 0));
    CHECK_INVALID(berth_send_withdraw(NULL, 1));
    CHECK_OK(berth_timer(port, op_ticket(&op), NULL, AN_HOUR));
    CHECK_INVALID(withdraw(&op));
    CHECK_OK(op_cancel(&op));
    op_await(&op);
    CHECK_OK(berth_send_copy(link.writer, NULL, 0));
    AWAIT_OK(&op, berth_half_close(link.writer, op_ticket(&op)));
    CHECK_STATUS(berth_send_copy(link.writer, "x", 1), BERTH_CLOSING);
    check_ended(link.reader);
    berth_port_shutdown(port);
    CHECK_STATUS(berth_send_copy(link.reader, "x", 1), BERTH_SHUT_DOWN);
    CHECK_OK(berth_port_destroy(port));
}

/* Sending and receiving, on every kind of stream. */
#include "links.h"

#include <stdlib.h>
#include <string.h>

TEST_WITH_LINKS(stream, receive_waits_and_gets_only_what_has_come)
{
    struct op op = {0};
    char data[64];
    memset(data, '#', sizeof data);
    CHECK_OK(berth_recv(link.reader, op_ticket(&op), data, sizeof data));
    settle();
    CHECK(!op_done(&op));
    send_traffic(link.writer, 5, 0);
    berth_completion got = op_await(&op);
    CHECK_OK(got.status);
    CHECK(got.bytes == 5 && got.handle == link.reader && !got.opened && !got.buffer);
    CHECK(got.native_error == 0 && data[5] == '#');
    traffic_check(data, 5, 0);
}

TEST_WITH_LINKS(stream, send_larger_than_any_buffer_goes_whole)
{
    struct op op = {0};
    void *data = traffic_make(8 * MIB, 0);
    CHECK_OK(berth_send(link.writer, op_ticket(&op), data, 8 * MIB));
    receive_traffic(link.reader, 8 * MIB, 0);
    CHECK_OK(op_await(&op).status);
    CHECK_EQ(op.result.bytes, 8 * MIB);
    free(data);
}

TEST_WITH_LINKS(stream, queued_receives_are_filled_in_starting_order)
{
    enum { COUNT = 200 };
    static struct op ops[COUNT];
    char data[COUNT];
    for (size_t i = 0; i < COUNT; i++)
        CHECK_OK(berth_recv(link.reader, op_ticket(&ops[i]), &data[i], 1));
    send_traffic(link.writer, COUNT, 0);
    for (size_t i = 0; i < COUNT; i++)
        CHECK_EQ(op_await(&ops[i]).bytes, 1);
    traffic_check(data, COUNT, 0);
}

TEST_WITH_LINKS(stream, queued_sends_go_out_in_starting_order)
{
    enum { COUNT = 200 };
    static struct op ops[COUNT];
    size_t sizes[COUNT], total = 0;
    char *data = traffic_make(4 * MIB, 0);
    for (size_t i = 0; i < COUNT; total += sizes[i++]) {
        sizes[i] = i % 50 == 1 ? MIB / 2 : i % 7 * 100;
        CHECK_OK(berth_send(link.writer, op_ticket(&ops[i]), data + total, sizes[i]));
    }
    receive_traffic(link.reader, total, 0);
    for (size_t i = 0; i < COUNT; i++) {
        CHECK_OK(op_await(&ops[i]).status);
        CHECK_EQ(ops[i].result.bytes, sizes[i]);
    }
    free(data);
}

TEST_WITH_LINKS(stream, empty_send_is_not_an_end_of_stream)
{
    struct op receive = {0}, op = {0};
    char byte;
    CHECK_OK(berth_recv(link.reader, op_ticket(&receive), &byte, 1));
    CHECK_EQ(AWAIT_OK(&op, berth_send(link.writer, op_ticket(&op), NULL, 0)).bytes, 0);
    CHECK_EQ(AWAIT_OK(&op, berth_sendv(link.writer, op_ticket(&op), NULL, 0)).bytes, 0);
    send_traffic(link.writer, 1, 0);
    CHECK_OK(op_await(&receive).status);
    CHECK_EQ(receive.result.bytes, 1);
}

TEST_WITH_LINKS(stream, end_comes_after_the_data_and_stays)
{
    send_traffic(link.writer, 1000, 0);
    close_and_wait(link.writer);
    CHECK_EQ(traffic_receive_to_end(link.reader, 0), 1000);
    check_ended(link.reader);
}

TEST_WITH_LINKS(stream, end_reaches_every_queued_receive)
{
    struct op ops[3] = {0};
    char data[3];
    for (size_t i = 0; i < COUNT_OF(ops); i++)
        CHECK_OK(berth_recv(link.reader, op_ticket(&ops[i]), &data[i], 1));
    close_and_wait(link.writer);
    for (size_t i = 0; i < COUNT_OF(ops); i++)
        CHECK_STATUS(op_await(&ops[i]).status, BERTH_END_OF_STREAM);
}

TEST_WITH_LINKS(stream, vectored_send_takes_any_number_of_pieces)
{
    struct op op = {0};
    void *data = traffic_make(5 * MIB, 0);
    berth_buffer *pieces = divide(data, 5 * MIB, MANY_PIECES);
    berth_buffer *copy = divide(data, 5 * MIB, MANY_PIECES);
    CHECK_OK(berth_sendv(link.writer, op_ticket(&op), pieces, MANY_PIECES));
    receive_traffic(link.reader, 5 * MIB, 0);
    CHECK_OK(op_await(&op).status);
    CHECK_EQ(op.result.bytes, 5 * MIB);
    CHECK(memcmp(pieces, copy, MANY_PIECES * sizeof *pieces) == 0);
    free(copy);
    free(pieces);
    free(data);
}

TEST_WITH_LINKS(stream, vectored_receive_fills_its_pieces_in_order)
{
    enum { SIZE = 20000 };
    struct op op = {0}, send = {0};
    char *data = zeros(SIZE), *sent = traffic_make(SIZE, 0);
    CHECK_OK(berth_send(link.writer, op_ticket(&send), sent, SIZE));
    for (size_t done = 0; done < SIZE; done += op.result.bytes) {
        berth_buffer *pieces = divide(data + done, SIZE - done, MANY_PIECES);
        AWAIT_OK(&op, berth_recvv(link.reader, op_ticket(&op), pieces, MANY_PIECES));
        CHECK_GE(op.result.bytes, 1);
        free(pieces);
    }
    traffic_check(data, SIZE, 0);
    CHECK_OK(op_await(&send).status);
    free(sent);
    free(data);
}

TEST_WITH_LINKS(stream, send_to_a_peer_that_has_closed_is_a_reset)
{
    struct op op = {0};
    close_and_wait(link.reader);
    /* TCP learns of it only from the answer to a send. */
    EVENTUALLY(AWAIT(&op, berth_send(link.writer, op_ticket(&op), "x", 1)).status != BERTH_OK);
    CHECK_STATUS(op.result.status, BERTH_RESET);
    CHECK(op.result.native_error != 0 && op.result.bytes == 0);
}

TEST_WITH_LINKS(stream, peer_closing_under_a_send_fails_it_and_breaks_those_behind)
{
    if (berth_local_address(link.writer, &(berth_address){0}) == BERTH_OK)
        SKIP_FOR_RACE_IN_WINE("a TCP send that meets a reset may never complete");
    enum { COUNT = 16, SIZE = 2 << 20 };
    struct op ops[COUNT] = {0};
    void *data = zeros(SIZE);
    for (size_t i = 0; i < COUNT; i++)
        CHECK_OK(berth_send(link.writer, op_ticket(&ops[i]), data, SIZE));
    receive_traffic(link.reader, 1, 0);
    close_and_wait(link.reader);
    size_t i = 0;
    while (op_await(&ops[i]).status == BERTH_OK)
        CHECK_LE(++i, COUNT - 2);
    CHECK_STATUS(ops[i].result.status, BERTH_RESET);
    CHECK(ops[i].result.bytes < SIZE || ops[i].result.bytes == BERTH_BYTES_UNKNOWN);
    while (++i < COUNT) {
        CHECK_STATUS(op_await(&ops[i]).status, BERTH_STREAM_BROKEN);
        CHECK_EQ(ops[i].result.bytes, 0);
    }
    free(data);
}

/* Whatever the size of the send, since a backend may send large ones without a copy. */
TEST_WITH_LINKS(stream, buffer_may_be_overwritten_as_soon_as_its_send_completes)
{
    for (size_t size = 1024; size <= MIB; size *= 4) {
        struct op op = {0};
        char *data = traffic_make(size, size);
        CHECK_OK(berth_send(link.writer, op_ticket(&op), data, size));
        bool early = latch_wait(&op.completions, 1, 30);
        if (early)
            memset(data, 0, size);
        receive_traffic(link.reader, size, size);
        CHECK_OK(op_await(&op).status);
        free(data);
    }
}

struct sender {
    berth_handle *stream;
    uint8_t letter;
};
enum { SENDERS = 4, MESSAGES_EACH = 2 };

static void send_messages(void *argument)
{
    const struct sender *sender = argument;
    struct op op = {0};
    void *data = memset(zeros(MIB), sender->letter, MIB);
    for (int i = 0; i < MESSAGES_EACH; i++)
        CHECK_EQ(AWAIT_OK(&op, berth_send(sender->stream, op_ticket(&op), data, MIB)).bytes, MIB);
    free(data);
}

TEST_WITH_WORKERS(stream, messages_from_several_threads_are_never_interleaved)
{
    berth_port *port = port_with_workers(workers);
    struct link link = link_open(port, TCP);
    CHECK_OK(berth_set_option(link.writer, BERTH_OPTION_SEND_BUFFER, 65536));
    struct sender senders[SENDERS];
    struct thread *threads[SENDERS];
    for (size_t i = 0; i < SENDERS; i++) {
        senders[i] = (struct sender){link.writer, (uint8_t)i};
        threads[i] = thread_start(send_messages, &senders[i]);
    }
    struct op op = {0};
    uint8_t *data = zeros(MIB);
    int messages[SENDERS] = {0};
    for (int i = 0; i < SENDERS * MESSAGES_EACH; i++) {
        for (size_t done = 0; done < MIB; done += op.result.bytes)
            AWAIT_OK(&op, berth_recv(link.reader, op_ticket(&op), data + done, MIB - done));
        CHECK(data[0] < SENDERS && memcmp(data, data + 1, MIB - 1) == 0);
        CHECK_LE(++messages[data[0]], MESSAGES_EACH);
    }
    for (size_t i = 0; i < SENDERS; i++)
        thread_join(threads[i]);
    CHECK_OK(berth_port_destroy(port));
    free(data);
}

TEST_WITH_WORKERS(stream, half_close_waits_behind_a_send_and_leaves_receiving_open)
{
    berth_port *port = port_with_workers(workers);
    struct link link = link_open(port, TCP);
    struct stuck_send send = {0};
    struct op half_close = {0}, op = {0};
    stuck_send_start(link.writer, &send);
    CHECK_OK(berth_half_close(link.writer, op_ticket(&half_close)));
    CHECK_STATUS(berth_send(link.writer, op_ticket(&op), "x", 1), BERTH_CLOSING);
    check_carries(link.reader, link.writer);
    CHECK(!op_done(&half_close));
    CHECK_EQ(traffic_receive_to_end(link.reader, 0), send.offset + STUCK_SEND_SIZE);
    CHECK_OK(op_await(&send.op).status);
    CHECK_OK(op_await(&half_close).status);
    check_carries(link.reader, link.writer);
    CHECK_OK(berth_port_destroy(port));
    free(send.data);
}

TEST(stream, send_started_before_an_earlier_ones_failure_is_delivered_leaves_no_hole)
{
    berth_port *port = port_with_workers(1);
    struct link link = link_open(port, TCP);
    struct stuck_send ahead = {0};
    struct op failed = {0}, hasty = {0}, retry = {0};
    struct hold hold = {.manner = WAITING};
    stuck_send_start(link.writer, &ahead);
    uint64_t end = ahead.offset + STUCK_SEND_SIZE;
    void *data = traffic_make(10, end);
    hold_enter(port, &hold);
    CHECK_OK(berth_send(link.writer, op_ticket(&failed), data, 10));
    CHECK_OK(op_cancel(&failed));
    CHECK_OK(berth_send(link.writer, op_ticket(&hasty), "hole", 4));
    hold_release(&hold);
    CHECK_STATUS(op_await(&failed).status, BERTH_CANCELLED);
    receive_traffic(link.reader, (size_t)end, 0);
    CHECK_OK(op_await(&ahead.op).status);
    CHECK_STATUS(op_await(&hasty).status, BERTH_STREAM_BROKEN);
    AWAIT_OK(&retry, berth_send(link.writer, op_ticket(&retry), data, 10));
    receive_traffic(link.reader, 10, end);
    CHECK_OK(berth_port_destroy(port));
    free(data);
    free(ahead.data);
}

TEST_WITH_WORKERS(stream, reset_that_a_send_sees_first_is_no_end_of_stream)
{
    SKIP_FOR_RACE_IN_WINE("a send in progress can miss its peer's close");
    berth_port *port = port_with_workers(workers);
    for (int round = 0; round < 10; round++) {
        struct link link = link_open(port, TCP);
        struct stuck_send send = {0};
        struct op receive = {0};
        char byte;
        stuck_send_start(link.writer, &send);
        CHECK_OK(berth_recv(link.writer, op_ticket(&receive), &byte, 1));
        CHECK_OK(berth_set_option(link.reader, BERTH_OPTION_RESET_ON_CLOSE, 1));
        close_and_wait(link.reader);
        CHECK_STATUS(op_await(&send.op).status, BERTH_RESET);
        CHECK_STATUS(op_await(&receive).status, BERTH_RESET);
        free(send.data);
    }
    CHECK_OK(berth_port_destroy(port));
}

TEST(stream, calls_refuse_bad_arguments)
{
    berth_port *port = port_with_workers(1);
    struct link link = link_open(port, TCP);
    berth_address address;
    berth_handle *others[] = {NULL, tcp_listener_open(port, &address), group_open(port)};
    berth_ticket ticket = {0};
    char data[1];
    berth_buffer good = {data, 1}, empty[] = {{data, 0}, {NULL, 0}};
    berth_buffer hole[] = {good, {NULL, 1}}, endless[] = {{data, SIZE_MAX}, {data, SIZE_MAX}};
    for (size_t i = 0; i < COUNT_OF(others); i++) {
        CHECK_INVALID(berth_recv(others[i], &ticket, data, 1));
        CHECK_INVALID(berth_recvv(others[i], &ticket, &good, 1));
        CHECK_INVALID(berth_send(others[i], &ticket, data, 1));
        CHECK_INVALID(berth_sendv(others[i], &ticket, &good, 1));
        CHECK_INVALID(berth_half_close(others[i], &ticket));
    }
    CHECK_INVALID(berth_recv(link.reader, NULL, data, 1));
    CHECK_INVALID(berth_recv(link.reader, &ticket, NULL, 1));
    CHECK_INVALID(berth_recv(link.reader, &ticket, data, 0));
    CHECK_INVALID(berth_recvv(link.reader, &ticket, NULL, 1));
    CHECK_INVALID(berth_recvv(link.reader, &ticket, &good, 0));
    CHECK_INVALID(berth_recvv(link.reader, &ticket, empty, 2));
    CHECK_INVALID(berth_recvv(link.reader, &ticket, hole, 2));
    CHECK_INVALID(berth_send(link.writer, NULL, data, 1));
    CHECK_INVALID(berth_send(link.writer, &ticket, NULL, 1));
    CHECK_INVALID(berth_sendv(link.writer, &ticket, NULL, 1));
    CHECK_INVALID(berth_sendv(link.writer, &ticket, hole, 2));
    CHECK_INVALID(berth_sendv(link.writer, &ticket, endless, 2));
    CHECK_INVALID(berth_half_close(link.writer, NULL));
    check_carries(link.writer, link.reader);
    CHECK_OK(berth_port_destroy(port));
}

static void half_close_is_stopped(bool by_timeout)
{
    berth_port *port = port_with_workers(1);
    struct link link = link_open(port, TCP);
    struct stuck_send send = {0};
    struct op half_close = {0}, later = {0};
    stuck_send_start(link.writer, &send);
    berth_time timeout = by_timeout ? BERTH_MILLISECOND : AN_HOUR;
    CHECK_OK(berth_half_close(link.writer, berth_with_timeout(op_ticket(&half_close), timeout)));
    if (!by_timeout)
        CHECK_OK(op_cancel(&half_close));
    CHECK_STATUS(op_await(&half_close).status, by_timeout ? BERTH_TIMED_OUT : BERTH_CANCELLED);

    uint64_t end = send.offset + STUCK_SEND_SIZE;
    void *data = traffic_make(10, end);
    CHECK_OK(berth_send(link.writer, op_ticket(&later), data, 10));
    CHECK_OK(berth_half_close(link.writer, op_ticket(&half_close)));
    CHECK_EQ(traffic_receive_to_end(link.reader, 0), end + 10);
    CHECK_OK(op_await(&half_close).status);
    CHECK_OK(berth_port_destroy(port));
    free(send.data);
    free(data);
}

TEST_CALLING(stream, half_close_that_timed_out_leaves_it_open, half_close_is_stopped(true))
TEST_CALLING(stream, half_close_that_was_cancelled_leaves_it_open, half_close_is_stopped(false))

/* Cancels and deadlines: rule 11. */
#include "holds.h"
#include "traffic.h"

#include <stdlib.h>

TEST_WITH_WORKERS(cancel, ends_a_receive_and_leaves_the_stream_usable)
{
    berth_port *port = port_with_workers(workers);
    struct tcp_pair pair = tcp_pair_open(port);
    struct op op = {0};
    char byte = 0;
    CHECK_OK(berth_recv(pair.server, op_ticket(&op), &byte, 1));
    settle();
    CHECK_OK(op_cancel(&op));
    CHECK_STATUS(op_await(&op).status, BERTH_CANCELLED);
    CHECK_EQ(op.result.bytes, 0);
    AWAIT_OK(&op, berth_send(pair.client, op_ticket(&op), "x", 1));
    AWAIT_OK(&op, berth_recv(pair.server, op_ticket(&op), &byte, 1));
    CHECK_EQ(byte, 'x');
    CHECK_OK(berth_port_destroy(port));
}

TEST(cancel, of_nothing_is_harmless)
{
    berth_port *port = port_create(1);
    berth_ticket ticket = {0};
    berth_id id;
    CHECK_STATUS(berth_cancel(NULL, 1), BERTH_INVALID_ARGUMENT);
    CHECK_STATUS(berth_cancel(&ticket, 0), BERTH_NOT_PENDING);
    berth_with_id(&ticket, &id);
    CHECK_STATUS(berth_cancel(&ticket, id), BERTH_NOT_PENDING);
    CHECK_OK(berth_post(port, &ticket, NULL, 0));
    CHECK_STATUS(berth_cancel(&ticket, id), BERTH_NOT_PENDING);
    CHECK_OK(wait_one(port).status);
    leave_and_destroy(port);
    CHECK_STATUS(berth_cancel(&ticket, id), BERTH_NOT_PENDING);
}

TEST(cancel, twice_gives_one_completion)
{
    berth_port *port = port_create(1);
    struct tcp_pair pair = tcp_pair_open_unserved(port);
    berth_ticket ticket = {0};
    berth_id id;
    char byte;
    CHECK_OK(berth_recv(pair.server, berth_with_id(&ticket, &id), &byte, 1));
    CHECK_OK(berth_cancel(&ticket, id));
    berth_status again = berth_cancel(&ticket, id);
    CHECK(again == BERTH_OK || again == BERTH_NOT_PENDING);
    CHECK_STATUS(wait_one(port).status, BERTH_CANCELLED);
    settle();
    check_empty(port);
    CHECK_OK(berth_port_destroy(port));
}

static void cancel_one_of_three_receives(unsigned workers, size_t victim)
{
    berth_port *port = port_with_workers(workers);
    struct tcp_pair pair = tcp_pair_open(port);
    struct op ops[3] = {0}, send = {0};
    char bytes[3] = {0};
    for (size_t i = 0; i < 3; i++)
        CHECK_OK(berth_recv(pair.server, op_ticket(&ops[i]), &bytes[i], 1));
    CHECK_OK(op_cancel(&ops[victim]));
    CHECK_STATUS(op_await(&ops[victim]).status, BERTH_CANCELLED);
    AWAIT_OK(&send, berth_send(pair.client, op_ticket(&send), "ab", 2));
    char expected = 'a';
    for (size_t i = 0; i < 3; i++) {
        if (i != victim)
            CHECK_OK(op_await(&ops[i]).status);
        CHECK_EQ(bytes[i], i == victim ? 0 : expected++);
    }
    CHECK_OK(berth_port_destroy(port));
}

TEST_WITH_WORKERS(cancel, of_one_queued_receive_leaves_the_others_untouched)
{
    for (size_t victim = 0; victim < 3; victim++)
        cancel_one_of_three_receives(workers, victim);
}

TEST_WITH_WORKERS(cancel, of_a_receive_leaves_a_send_untouched)
{
    berth_port *port = port_with_workers(workers);
    struct tcp_pair pair = tcp_pair_open(port);
    struct stuck_send send = {0};
    struct op op = {0};
    char byte;
    CHECK_OK(berth_recv(pair.client, op_ticket(&op), &byte, 1));
    stuck_send_start(pair.client, &send);
    CHECK_OK(op_cancel(&op));
    CHECK_STATUS(op_await(&op).status, BERTH_CANCELLED);
    CHECK_OK(berth_half_close(pair.client, op_ticket(&op)));
    CHECK_EQ(traffic_receive_to_end(pair.server, 0), send.offset + STUCK_SEND_SIZE);
    CHECK_OK(op_await(&send.op).status);
    CHECK_OK(berth_port_destroy(port));
    free(send.data);
}

/* The peer has read `already` bytes, and the cut send's handle is closed. */
static void check_peer_reads_what_went(berth_handle *peer, uint64_t already,
                                       const struct stuck_send *send)
{
    uint64_t went = traffic_receive_to_end(peer, already) - send->offset;
    CHECK_LE(went, STUCK_SEND_SIZE - 1);
    if (send->op.result.bytes == BERTH_BYTES_UNKNOWN)
        CHECK(!berth_port_has(berth_handle_port(peer), BERTH_TRAIT_EXACT_CUT_SENDS));
    else
        CHECK_EQ(send->op.result.bytes, went);
}

TEST_WITH_WORKERS(cancel, of_a_large_send_reports_what_went_and_leaves_no_hole)
{
    berth_port *port = port_with_workers(workers);
    struct tcp_pair pair = tcp_pair_open(port);
    struct stuck_send send = {0};
    struct op behind = {0};
    stuck_send_start(pair.client, &send);
    CHECK_OK(berth_send(pair.client, op_ticket(&behind), "hole", 4));
    CHECK_OK(op_cancel(&send.op));
    CHECK_STATUS(op_await(&send.op).status, BERTH_CANCELLED);
    CHECK_STATUS(op_await(&behind).status, BERTH_STREAM_BROKEN);
    CHECK_EQ(behind.result.bytes, 0);
    if (send.op.result.bytes > 0)
        AWAIT_STATUS(&behind, berth_send(pair.client, op_ticket(&behind), "hole", 4),
                     BERTH_STREAM_BROKEN);
    close_and_wait(pair.client);
    check_peer_reads_what_went(pair.server, 0, &send);
    CHECK_OK(berth_port_destroy(port));
    free(send.data);
}

/* Reading first makes the send take further steps, so the cancel lands in or between them. */
TEST_WITH_WORKERS(cancel, holds_across_the_steps_of_a_send)
{
    /* That cancel is lost, and the send goes on until the peer reads or leaves. */
    SKIP_FOR_RACE_IN_WINE("CancelIoEx misses a send just as Wine moves more of it");
    berth_port *port = port_with_workers(workers);
    for (uint64_t wanted = 50000; wanted < 400000; wanted += 110000) {
        struct tcp_pair pair = tcp_pair_open(port);
        struct stuck_send send = {0};
        struct op op = {0};
        char data[16384];
        uint64_t read = 0;
        /* Left to itself, the buffer can grow with the reads until it takes the whole send. */
        CHECK_OK(berth_set_option(pair.server, BERTH_OPTION_RECV_BUFFER, 65536));
        stuck_send_start(pair.client, &send);
        while (read < wanted)
            read += AWAIT_OK(&op, berth_recv(pair.server, op_ticket(&op), data, sizeof data)).bytes;
        CHECK_OK(op_cancel(&send.op));
        CHECK_STATUS(op_await(&send.op).status, BERTH_CANCELLED);
        close_and_wait(pair.client);
        check_peer_reads_what_went(pair.server, read, &send);
        free(send.data);
    }
    CHECK_OK(berth_port_destroy(port));
}

TEST_WITH_WORKERS(cancel, of_a_queued_send_fails_those_behind_it_but_not_the_one_ahead)
{
    berth_port *port = port_with_workers(workers);
    struct tcp_pair pair = tcp_pair_open(port);
    struct stuck_send ahead = {0};
    struct op victim = {0}, behind = {0};
    stuck_send_start(pair.client, &ahead);
    CHECK_OK(berth_send(pair.client, op_ticket(&victim), "gone", 4));
    CHECK_OK(berth_send(pair.client, op_ticket(&behind), "hole", 4));
    CHECK_OK(op_cancel(&victim));
    CHECK_STATUS(op_await(&victim).status, BERTH_CANCELLED);
    CHECK_EQ(victim.result.bytes, 0);
    CHECK_OK(berth_close_draining(pair.client, NULL, PATIENCE));
    CHECK_EQ(traffic_receive_to_end(pair.server, 0), ahead.offset + STUCK_SEND_SIZE);
    CHECK_OK(op_await(&ahead.op).status);
    CHECK_STATUS(op_await(&behind).status, BERTH_STREAM_BROKEN);
    CHECK_OK(berth_port_destroy(port));
    free(ahead.data);
}

TEST_WITH_WORKERS(cancel, of_a_send_that_is_bound_to_fail_does_not_wait_for_the_one_ahead)
{
    berth_port *port = port_with_workers(workers);
    struct tcp_pair pair = tcp_pair_open(port);
    struct stuck_send ahead = {0};
    struct op victim = {0}, behind = {0};
    stuck_send_start(pair.client, &ahead);
    CHECK_OK(berth_send(pair.client, op_ticket(&victim), "gone", 4));
    CHECK_OK(berth_send(pair.client, op_ticket(&behind), "hole", 4));
    CHECK_OK(op_cancel(&victim));
    op_cancel(&behind);
    CHECK_STATUS(op_await(&behind).status, BERTH_STREAM_BROKEN);
    CHECK(!op_done(&ahead.op));
    CHECK_OK(berth_port_destroy(port));
    free(ahead.data);
}

TEST_WITH_WORKERS(deadline, ends_an_operation_and_never_early)
{
    berth_port *port = port_with_workers(workers);
    struct tcp_pair pair = tcp_pair_open(port);
    berth_address address;
    berth_handle *listener = tcp_listener_open(port, &address);
    struct op op = {0};
    berth_ticket *ticket = op_ticket(&op);
    const berth_time timeout = 10 * BERTH_MILLISECOND;
    char byte;
    berth_time start = berth_now();
    AWAIT_STATUS(&op, berth_recv(pair.server, berth_with_timeout(ticket, timeout), &byte, 1),
                 BERTH_TIMED_OUT);
    CHECK_GE(berth_now(), start + timeout);
    berth_time deadline = berth_now() + timeout;
    AWAIT_STATUS(&op, berth_accept(listener, berth_with_deadline(ticket, deadline)),
                 BERTH_TIMED_OUT);
    CHECK_GE(berth_now(), deadline);
    CHECK(!op.result.opened);
    CHECK_OK(berth_port_destroy(port));
}

TEST_WITH_WORKERS(deadline, ends_a_queued_receive_and_not_the_one_ahead)
{
    berth_port *port = port_with_workers(workers);
    struct tcp_pair pair = tcp_pair_open(port);
    struct op ahead = {0}, op = {0};
    char bytes[2];
    CHECK_OK(berth_recv(pair.server, berth_with_timeout(op_ticket(&ahead), BERTH_FOREVER),
                        &bytes[0], 1));
    AWAIT_STATUS(&op, berth_recv(pair.server, berth_with_timeout(op_ticket(&op), 1), &bytes[1], 1),
                 BERTH_TIMED_OUT);
    AWAIT_OK(&op, berth_send(pair.client, op_ticket(&op), "x", 1));
    CHECK_OK(op_await(&ahead).status);
    CHECK_OK(berth_port_destroy(port));
}

TEST_WITH_WORKERS(deadline, cuts_a_send_short_and_reports_what_went)
{
    berth_port *port = port_with_workers(workers);
    struct tcp_pair pair = tcp_pair_open(port);
    struct stuck_send send = {.timeout = (100 + SEND_REST_MS) * BERTH_MILLISECOND};
    stuck_send_start(pair.client, &send);
    CHECK_STATUS(op_await(&send.op).status, BERTH_TIMED_OUT);
    close_and_wait(pair.client);
    check_peer_reads_what_went(pair.server, 0, &send);
    CHECK_OK(berth_port_destroy(port));
    free(send.data);
}

TEST(deadline, of_several_the_earliest_holds)
{
    berth_port *port = port_with_workers(1);
    struct op op = {0};
    berth_ticket *ticket = op_ticket(&op);
    berth_with_timeout(berth_with_timeout(ticket, BERTH_MILLISECOND), AN_HOUR);
    AWAIT_STATUS(&op, berth_pend(port, ticket, NULL), BERTH_TIMED_OUT);
    berth_with_deadline(berth_with_timeout(ticket, AN_HOUR), 0);
    AWAIT_STATUS(&op, berth_pend(port, ticket, NULL), BERTH_TIMED_OUT);
    CHECK_OK(berth_port_destroy(port));
}

TEST_WITH_WORKERS(deadline, does_not_reach_the_tickets_next_operation)
{
    berth_port *port = port_with_workers(workers);
    struct tcp_pair pair = tcp_pair_open(port);
    struct op op = {0};
    berth_ticket *ticket = op_ticket(&op);
    AWAIT(&op, berth_send(pair.client, berth_with_timeout(ticket, 10 * BERTH_MILLISECOND), "x", 1));
    AWAIT_OK(&op, berth_timer(port, ticket, NULL, 30 * BERTH_MILLISECOND));
    CHECK_OK(berth_port_destroy(port));
}

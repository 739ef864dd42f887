/* Sockets that were made elsewhere: adopted ones, and foreign ones. */
#include "plain_socket.h"
#include "probes.h"

#include <stdlib.h>

static berth_handle *adopt(berth_port *port, berth_native native)
{
    berth_handle *handle = NULL;
    CHECK_OK(berth_adopt(port, native, &handle));
    CHECK_EQ(berth_handle_native(handle), native);
    return handle;
}

static void adopted_connection_works(bool blocking)
{
    berth_port *port = port_with_workers(1);
    berth_handle *peer = NULL;
    berth_native native = plain_link(port, &peer);
    if (!blocking)
        plain_stop_blocking(native);
    berth_handle *stream = adopt(port, native);
    struct op receive = {0};
    struct stuck_send send = {0};
    char byte;
    CHECK_OK(berth_recv(stream, op_ticket(&receive), &byte, 1));
    stuck_send_start(stream, &send);
    CHECK(!op_done(&receive));
    send_traffic(peer, 1, 0);
    CHECK_OK(op_await(&receive).status);
    CHECK_OK(berth_close_draining(stream, NULL, AN_HOUR));
    CHECK_EQ(traffic_receive_to_end(peer, 0), send.offset + STUCK_SEND_SIZE);
    CHECK_OK(op_await(&send.op).status);
    CHECK_OK(berth_port_destroy(port));
    free(send.data);
}

TEST_CALLING(adopt, blocking_connection_never_blocks_the_caller, adopted_connection_works(true))
TEST_CALLING(adopt, non_blocking_connection_never_says_would_block, adopted_connection_works(false))

TEST(adopt, listener_accepts_and_udp_socket_takes_datagrams)
{
    berth_port *port = port_with_workers(1);
    berth_address address;
    berth_handle *listener = adopt(port, plain_listener(&address));
    struct op op = {0};
    CHECK_OK(berth_accept(listener, op_ticket(&op)));
    berth_handle *client = tcp_connect(port, &address);
    CHECK_OK(op_await(&op).status);
    check_carries(client, op.result.opened);

    berth_handle *udp = adopt(port, plain_udp(&address));
    CHECK(same_address(local_address(udp), address));
    AWAIT_OK(&op, berth_send_to(udp, op_ticket(&op), "x", 1, &address));
    receive_traffic(udp, 1, 'x');
    CHECK_OK(berth_port_destroy(port));
}

TEST(adopt, refuses_what_a_port_has_already_and_leaves_it_working)
{
    berth_port *ports[] = {port_with_workers(1), port_with_workers(1)};
    struct link link = link_open(ports[0], TCP);
    for (size_t i = 0; i < COUNT_OF(ports); i++) {
        berth_handle *made = link.writer;
        berth_native native = berth_handle_native(link.writer);
        CHECK_STATUS(berth_adopt(ports[i], native, &made), BERTH_IN_USE);
        CHECK(!made);
        CHECK_STATUS(berth_foreign_open(ports[i], native, &made), BERTH_IN_USE);
    }
    CHECK_OK(berth_port_destroy(ports[1]));
    check_carries(link.writer, link.reader);
    CHECK_OK(berth_port_destroy(ports[0]));
}

TEST(adopt, failure_leaves_the_socket_with_the_caller)
{
    berth_port *port = port_with_workers(1);
    berth_address address;
    berth_native native = plain_udp(&address), closed = plain_udp(&address);
    berth_handle *made = NULL;
    plain_close(closed);
    CHECK_INVALID(berth_adopt(port, closed, &made));
    CHECK_INVALID(berth_foreign_open(port, closed, &made));
    CHECK_INVALID(berth_adopt(port, -1, &made));
    CHECK_INVALID(berth_adopt(port, native + ((berth_native)1 << 30), &made));
    CHECK_INVALID(berth_adopt(NULL, native, &made));
    CHECK_INVALID(berth_adopt(port, native, NULL));
    CHECK_INVALID(berth_foreign_open(NULL, native, &made));
    CHECK_INVALID(berth_foreign_open(port, native, NULL));
    CHECK_EQ(berth_handle_native(group_open(port)), -1);
    berth_port_shutdown(port);
    CHECK_STATUS(berth_adopt(port, native, &made), BERTH_SHUT_DOWN);
    CHECK(plain_is_open(native));
    plain_close(native);
    CHECK_OK(berth_port_destroy(port));
}

struct foreign {
    berth_port *port;
    berth_native socket;
    berth_handle *handle, *peer;
};

static struct foreign foreign_open(unsigned workers)
{
    struct foreign foreign = {.port = port_with_workers(workers)};
    foreign.socket = plain_link(foreign.port, &foreign.peer);
    plain_stop_blocking(foreign.socket);
    CHECK_OK(berth_foreign_open(foreign.port, foreign.socket, &foreign.handle));
    return foreign;
}

static void foreign_finish(struct foreign foreign)
{
    close_and_wait(foreign.handle);
    plain_close(foreign.socket);
    CHECK_OK(berth_port_destroy(foreign.port));
}

TEST_WITH_WORKERS(foreign, is_readable_for_as_long_as_data_waits_and_at_its_end)
{
    struct foreign foreign = foreign_open(workers);
    struct op op = {0};
    char byte;
    for (int round = 0; round < 2; round++) {
        CHECK_OK(berth_wait_readable(foreign.handle, op_ticket(&op)));
        settle();
        CHECK(!op_done(&op));
        send_traffic(foreign.peer, 2, 0);
        CHECK_OK(op_await(&op).status);
        CHECK_EQ(plain_recv(foreign.socket, &byte, 1), 1);
        AWAIT_OK(&op, berth_wait_readable(foreign.handle, op_ticket(&op)));
        CHECK_EQ(plain_recv(foreign.socket, &byte, 1), 1);
    }
    CHECK_OK(berth_wait_readable(foreign.handle, op_ticket(&op)));
    close_and_wait(foreign.peer);
    CHECK_OK(op_await(&op).status);
    CHECK_EQ(plain_recv(foreign.socket, &byte, 1), 0);
    foreign_finish(foreign);
}

TEST_WITH_WORKERS(foreign, is_writable_once_there_is_room_whatever_waits_to_read)
{
    struct foreign foreign = foreign_open(workers);
    struct op readable = {0}, op = {0};
    static char data[65536];
    CHECK_OK(berth_wait_readable(foreign.handle, op_ticket(&readable)));
    AWAIT_OK(&op, berth_wait_writable(foreign.handle, op_ticket(&op)));
    size_t sent = 0;
    for (int rounds = 0;; rounds++) {
        CHECK_MSG(rounds < 100, "a full socket keeps being reported as writable");
        for (int bytes; (bytes = plain_send(foreign.socket, data, sizeof data)) > 0;)
            sent += (size_t)bytes;
        CHECK_OK(berth_wait_writable(foreign.handle, op_ticket(&op)));
        settle();
        if (!op_done(&op))
            break;
        CHECK_OK(op_await(&op).status);
    }
    for (struct op receive = {0}; sent; sent -= receive.result.bytes)
        AWAIT_OK(&receive, berth_recv(foreign.peer, op_ticket(&receive), data, sizeof data));
    CHECK_OK(op_await(&op).status);
    CHECK(!op_done(&readable));
    send_traffic(foreign.peer, 1, 0);
    CHECK_OK(op_await(&readable).status);
    foreign_finish(foreign);
}

TEST(foreign, reset_counts_as_ready_and_is_left_for_the_owner_to_read)
{
    struct foreign foreign = foreign_open(1);
    struct op op = {0};
    char byte;
    CHECK_OK(berth_wait_readable(foreign.handle, op_ticket(&op)));
    CHECK_OK(berth_set_option(foreign.peer, BERTH_OPTION_RESET_ON_CLOSE, 1));
    close_and_wait(foreign.peer);
    CHECK_OK(op_await(&op).status);
    AWAIT_OK(&op, berth_wait_writable(foreign.handle, op_ticket(&op)));
    CHECK_LE(plain_recv(foreign.socket, &byte, 1), lack_of(RESET_AFTER_POLL) ? 0 : -1);
    foreign_finish(foreign);
}

TEST_WITH_WORKERS(foreign, close_cancels_its_wait_and_leaves_the_socket_for_another_port)
{
    struct foreign foreign = foreign_open(workers);
    berth_port *other = port_with_workers(1);
    berth_handle *second = NULL;
    struct op op = {0};
    berth_ticket *ticket = berth_with_timeout(op_ticket(&op), BERTH_MILLISECOND);
    AWAIT_STATUS(&op, berth_wait_readable(foreign.handle, ticket), BERTH_TIMED_OUT);
    CHECK_OK(berth_wait_readable(foreign.handle, op_ticket(&op)));
    close_and_wait(foreign.handle);
    CHECK_STATUS(op_await(&op).status, BERTH_CANCELLED);

    CHECK_OK(berth_foreign_open(other, foreign.socket, &second));
    CHECK_OK(berth_wait_readable(second, op_ticket(&op)));
    send_traffic(foreign.peer, 1, 0);
    CHECK_OK(op_await(&op).status);
    CHECK_OK(berth_port_destroy(other));
    CHECK(plain_is_open(foreign.socket));
    plain_close(foreign.socket);
    CHECK_OK(berth_port_destroy(foreign.port));
}

TEST(foreign, waits_and_transfers_do_not_mix)
{
    struct foreign foreign = foreign_open(1);
    berth_ticket ticket = {0};
    char byte = 0;
    CHECK_INVALID(berth_recv(foreign.handle, &ticket, &byte, 1));
    CHECK_INVALID(berth_send(foreign.handle, &ticket, &byte, 1));
    CHECK_INVALID(berth_wait_readable(foreign.peer, &ticket));
    CHECK_INVALID(berth_wait_writable(foreign.peer, &ticket));
    CHECK_INVALID(berth_wait_readable(NULL, &ticket));
    CHECK_INVALID(berth_wait_writable(foreign.handle, NULL));
    foreign_finish(foreign);
}

/* The system gives out the lowest free number, or the one freed last. */
static berth_native udp_with_number(berth_native number)
{
    berth_address address;
    berth_native made = plain_udp(&address);
    if (made != number)
        SKIP("the system did not reuse the socket's number");
    return made;
}

TEST(foreign, handle_that_outlives_its_socket_has_no_say_over_the_number)
{
    berth_port *port = port_with_workers(1);
    berth_address address;
    berth_native number = plain_udp(&address);
    berth_handle *stale[2], *refused = NULL;
    for (size_t i = 0; i < COUNT_OF(stale); i++) {
        CHECK_OK(berth_foreign_open(port, number, &stale[i]));
        plain_close(number);
        udp_with_number(number);
    }
    berth_handle *owner = adopt(port, number);
    close_and_wait(stale[0]);
    CHECK_OK(berth_close(stale[1], NULL));
    CHECK_STATUS(berth_foreign_open(port, number, &refused), BERTH_IN_USE);
    close_and_wait(owner);
    CHECK_OK(berth_close(adopt(port, udp_with_number(number)), NULL));
    adopt(port, udp_with_number(number));
    CHECK_OK(berth_port_destroy(port));
}

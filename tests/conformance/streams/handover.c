#include "../io/plain_socket.h"
#include "probes.h"
#include "shell.h"

#include <stdlib.h>
#include <string.h>

static berth_handle *foreign_open(berth_port *port, berth_native socket)
{
    berth_handle *foreign;
    CHECK_OK(berth_foreign_open(port, socket, &foreign));
    return foreign;
}

static void send_and_close(berth_handle *stream, berth_native socket)
{
    struct op op = {0};
    berth_handle *foreign = foreign_open(berth_handle_port(stream), socket);
    CHECK_EQ(AWAIT_OK(&op, berth_send_socket(stream, op_ticket(&op), foreign)).bytes, 0);
    plain_close(socket);
}

static berth_handle *receive_socket(berth_handle *stream)
{
    struct op op = {0};
    CHECK_EQ(AWAIT_OK(&op, berth_recv_socket(stream, op_ticket(&op))).bytes, 0);
    return op.result.opened;
}

/* A client that came before the move is served after it. */
static void listener_moves(bool own)
{
    berth_port *port = port_with_workers(2);
    char command[200];
    const char *name = local_name();
    berth_handle *door;
    CHECK_OK(berth_local_listen(port, name, &door));
    (void)snprintf(command, sizeof command, "@ serve \"%s\" 2>&1", name);
    FILE *shell = shell_start(command);
    berth_handle *stream = accept_one(door);
    berth_peer peer;
    if (peers_are_known()) {
        CHECK_OK(berth_local_peer(stream, &peer));
        CHECK(peer.same_user && peer.process_id && peer.process_id != process_id());
    }

    berth_address address;
    berth_handle *client;
    struct op op = {0};
    if (own) {
        berth_handle *listener = tcp_listener_open(port, &address);
        client = tcp_connect(port, &address);
        AWAIT_OK(&op, berth_send_socket(stream, op_ticket(&op), listener));
    } else {
        berth_native listener = plain_listener(&address);
        client = tcp_connect(port, &address);
        send_and_close(stream, listener);
    }
    send_traffic(client, 1000, 0);
    AWAIT_OK(&op, berth_half_close(client, op_ticket(&op)));
    CHECK_EQ(traffic_receive_to_end(client, 0), 1000);
    CHECK_EQ(strtoull(shell_finish(shell), NULL, 10), peers_are_known() ? process_id() : 0);
    CHECK_OK(berth_port_destroy(port));
}

TEST_CALLING(handover, foreign_listener_moves_to_another_process, listener_moves(false))

TEST(handover, listener_moves_to_another_process)
{
    need_behaviour(LEAVING_A_PORT);
    listener_moves(true);
}

TEST_WITH_WORKERS(handover, used_connection_moves_with_its_unread_bytes)
{
    need_behaviour(LEAVING_A_PORT);
    struct link link = link_open(port_with_workers(workers), LOCAL);
    struct tcp_pair pair = tcp_pair_open(link.port);
    struct op op = {0}, receive = {0};
    char byte;
    CHECK_OK(berth_recv(pair.server, op_ticket(&receive), &byte, 1));
    CHECK_STATUS(berth_send_socket(link.writer, op_ticket(&op), pair.server), BERTH_IN_USE);
    send_traffic(pair.client, 100, 0);
    CHECK_OK(op_await(&receive).status);

    berth_handle *moved = pair.server;
    for (int i = 0; i < 3; i++) {
        CHECK_OK(berth_recv_socket(link.reader, op_ticket(&receive)));
        AWAIT_OK(&op, berth_send_socket(link.writer, op_ticket(&op), moved));
        CHECK_OK(op_await(&receive).status);
        moved = receive.result.opened;
    }
    receive_traffic(moved, 99, 1);
    check_carries(moved, pair.client);
    close_and_wait(moved);
    check_ended(pair.client);
    CHECK_OK(berth_port_destroy(link.port));
}

TEST_WITH_WORKERS(handover, sockets_keep_their_place_among_bytes)
{
    struct link link = link_open(port_with_workers(workers), LOCAL);
    berth_handle *peer;
    berth_address address;
    berth_native tcp = plain_link(link.port, &peer), udp = plain_udp(&address);
    struct op ops[5] = {0}, op = {0};
    void *data = traffic_make(MIB, 0);
    CHECK_OK(berth_send(link.writer, op_ticket(&ops[0]), data, MIB));
    CHECK_OK(berth_send(link.writer, op_ticket(&ops[1]), data, 3));
    CHECK_OK(berth_send_socket(link.writer, op_ticket(&ops[2]), foreign_open(link.port, tcp)));
    CHECK_OK(berth_send_socket(link.writer, op_ticket(&ops[3]), foreign_open(link.port, udp)));
    CHECK_OK(berth_send(link.writer, op_ticket(&ops[4]), data, 5));

    AWAIT_STATUS(&op, berth_recv_socket(link.reader, op_ticket(&op)), BERTH_INVALID_ARGUMENT);
    receive_traffic(link.reader, MIB, 0);
    receive_traffic(link.reader, 3, 0);
    check_carries(peer, receive_socket(link.reader));
    CHECK(same_address(local_address(receive_socket(link.reader)), address));
    AWAIT_STATUS(&op, berth_recv_socket(link.reader, op_ticket(&op)), BERTH_INVALID_ARGUMENT);
    receive_traffic(link.reader, 5, 0);
    for (size_t i = 0; i < COUNT_OF(ops); i++)
        CHECK_OK(op_await(&ops[i]).status);
    CHECK_OK(berth_port_destroy(link.port));
    plain_close(tcp);
    plain_close(udp);
    free(data);
}

static berth_address send_udp_socket(berth_handle *stream)
{
    berth_address address;
    send_and_close(stream, plain_udp(&address));
    return address;
}

static void send_bytes(berth_handle *stream, const void *data, size_t size)
{
    struct op op = {0};
    AWAIT_OK(&op, berth_send(stream, op_ticket(&op), data, size));
}

/* The sizes cut what carries a socket at its start, in its middle, and not at all. */
TEST(handover, plain_receive_gives_only_bytes_and_sets_sockets_aside)
{
    static const size_t sizes[] = {1, 2, 3, 4, 5, 20, 300, 700, 4000};
    static const char sent[] = "ab\0\0berth-\xF7\0";
    berth_port *port = port_with_workers(2);
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        struct link link = link_open(port, LOCAL);
        berth_address addresses[4];
        send_bytes(link.writer, sent, 3);
        addresses[0] = send_udp_socket(link.writer);
        addresses[1] = send_udp_socket(link.writer);
        send_bytes(link.writer, sent + 3, 8);
        addresses[2] = send_udp_socket(link.writer);
        send_bytes(link.writer, sent + 11, sizeof sent - 11);
        addresses[3] = send_udp_socket(link.writer);
        close_and_wait(link.writer);
        char got[4100];
        size_t size = 0;
        struct op op = {0};
        while (!AWAIT(&op, berth_recv(link.reader, op_ticket(&op), got + size, sizes[i])).status) {
            size += op.result.bytes;
            CHECK(op.result.bytes && size <= sizeof sent);
        }
        CHECK_STATUS(op.result.status, BERTH_END_OF_STREAM);
        CHECK(size == sizeof sent && !memcmp(got, sent, size));
        for (size_t n = 0; n < COUNT_OF(addresses); n++)
            CHECK(same_address(local_address(receive_socket(link.reader)), addresses[n]));
        AWAIT_STATUS(&op, berth_recv_socket(link.reader, op_ticket(&op)), BERTH_END_OF_STREAM);
    }
    CHECK_OK(berth_port_destroy(port));
}

TEST(handover, buffered_reader_reads_the_line_before_each_socket)
{
    struct link link = link_open(port_with_workers(1), LOCAL);
    berth_address addresses[3];
    for (size_t i = 0; i < COUNT_OF(addresses); i++) {
        send_bytes(link.writer, "udp\n", 4);
        addresses[i] = send_udp_socket(link.writer);
    }
    berth_reader reader;
    struct op op = {0};
    CHECK_OK(berth_reader_init(&reader, link.reader, NULL));
    for (size_t i = 0; i < COUNT_OF(addresses); i++) {
        CHECK_STR(AWAIT_OK(&op, berth_reader_read_line(&reader, op_ticket(&op), 10)).buffer, "udp");
        CHECK(same_address(local_address(receive_socket(link.reader)), addresses[i]));
    }
    CHECK_OK(berth_reader_clear(&reader));
    CHECK_OK(berth_port_destroy(link.port));
}

TEST(handover, plain_receive_is_refused_while_the_most_sockets_are_aside)
{
    struct link link = link_open(port_with_workers(1), LOCAL);
    struct op op = {0};
    char byte = 0;
    for (int i = 0; i < BERTH_SOCKETS_ASIDE_MAX; i++)
        send_udp_socket(link.writer);
    send_bytes(link.writer, "x", 1);
    AWAIT_STATUS(&op, berth_recv(link.reader, op_ticket(&op), &byte, 1), BERTH_TOO_MANY_HANDLES);
    receive_socket(link.reader);
    AWAIT_OK(&op, berth_recv(link.reader, op_ticket(&op), &byte, 1));
    CHECK_EQ(byte, 'x');
    CHECK_OK(berth_port_destroy(link.port));
}

TEST(handover, data_that_looks_like_a_socket_stays_data)
{
    struct link link = link_open(port_with_workers(1), LOCAL);
    const char sent[1000] = "\0berth-socket-1";
    char got[sizeof sent];
    struct op op = {0};
    send_bytes(link.writer, sent, sizeof sent);
    CHECK_EQ(AWAIT_OK(&op, berth_recv(link.reader, op_ticket(&op), got, sizeof got)).bytes,
             sizeof got);
    CHECK(!memcmp(got, sent, sizeof sent));
    CHECK_OK(berth_port_destroy(link.port));
}

TEST(handover, receive_times_out_and_then_outlives_the_sender)
{
    struct link link = link_open(port_with_workers(1), LOCAL);
    struct op op = {0};
    berth_ticket *ticket = berth_with_timeout(op_ticket(&op), BERTH_MILLISECOND);
    AWAIT_STATUS(&op, berth_recv_socket(link.reader, ticket), BERTH_TIMED_OUT);
    berth_handle *peer;
    send_and_close(link.writer, plain_link(link.port, &peer));
    close_and_wait(link.writer);
    berth_handle *moved = receive_socket(link.reader);
    AWAIT_STATUS(&op, berth_recv_socket(link.reader, op_ticket(&op)), BERTH_END_OF_STREAM);
    check_carries(moved, peer);
    close_and_wait(moved);
    check_ended(peer);
    CHECK_OK(berth_port_destroy(link.port));
}

TEST(handover, send_that_fails_or_is_cancelled_closes_the_socket)
{
    struct link link = link_open(port_with_workers(1), LOCAL);
    struct tcp_pair first = tcp_pair_open(link.port), second = tcp_pair_open(link.port);
    struct op op = {0}, large = {0};
    void *data = zeros(8 * MIB);
    CHECK_OK(berth_send(link.writer, op_ticket(&large), data, 8 * MIB));
    CHECK_OK(berth_send_socket(link.writer, op_ticket(&op), first.server));
    CHECK_OK(op_cancel(&op));
    CHECK_STATUS(op_await(&op).status, BERTH_CANCELLED);
    check_ended(first.client);

    link = link_open(link.port, LOCAL);
    close_and_wait(link.reader);
    AWAIT_STATUS(&op, berth_send_socket(link.writer, op_ticket(&op), second.server), BERTH_RESET);
    check_ended(second.client);
    CHECK_OK(berth_port_destroy(link.port));
    free(data);
}

TEST(handover, refusal_leaves_the_socket_working)
{
    struct link link = link_open(port_with_workers(1), LOCAL);
    struct link pipe = link_open(link.port, PIPE);
    struct link elsewhere = link_open(port_with_workers(1), LOCAL);
    struct tcp_pair pair = tcp_pair_open(link.port);
    berth_ticket ticket = {0};
    CHECK_INVALID(berth_send_socket(NULL, &ticket, pair.server));
    CHECK_INVALID(berth_send_socket(link.writer, NULL, pair.server));
    CHECK_INVALID(berth_send_socket(link.writer, &ticket, NULL));
    CHECK_INVALID(berth_send_socket(link.writer, &ticket, link.writer));
    CHECK_INVALID(berth_send_socket(link.writer, &ticket, pipe.reader));
    CHECK_INVALID(berth_send_socket(pipe.writer, &ticket, pair.server));
    CHECK_INVALID(berth_send_socket(pair.server, &ticket, pair.server));
    CHECK_INVALID(berth_send_socket(elsewhere.writer, &ticket, pair.server));
    CHECK_INVALID(berth_recv_socket(pair.server, &ticket));
    CHECK_INVALID(berth_recv_socket(NULL, &ticket));
    check_carries(pair.client, pair.server);
    close_and_wait(pair.server);
    CHECK_OK(berth_port_destroy(link.port));
    CHECK_OK(berth_port_destroy(elsewhere.port));
}

TEST(handover, both_ends_know_their_peer)
{
    NEED_KNOWN_PEERS();
    struct link link = link_open(port_with_workers(1), LOCAL);
    berth_peer of_reader, of_writer;
    check_carries(link.writer, link.reader);
    CHECK_OK(berth_local_peer(link.reader, &of_reader));
    CHECK_OK(berth_local_peer(link.writer, &of_writer));
    CHECK(of_reader.process_id == process_id() && of_writer.process_id == process_id());
    CHECK(of_reader.same_user && of_writer.same_user && of_reader.user[0]);
    CHECK_STR(of_reader.user, of_writer.user);

    CHECK_INVALID(berth_local_peer(link.reader, NULL));
    CHECK_INVALID(berth_local_peer(NULL, &of_writer));
    CHECK_INVALID(berth_local_peer(tcp_pair_open(link.port).server, &of_reader));
    CHECK(!of_reader.same_user && !of_reader.user[0]);
    CHECK_OK(berth_port_destroy(link.port));
}

/* The kernel chooses by a hash, so all 64 reach one listener once in 2^63 runs. */
TEST(handover, listeners_that_ask_share_a_port)
{
    berth_port *port = port_with_workers(1);
    berth_handle *listeners[] = {tcp_open(port, BERTH_IPV4), tcp_open(port, BERTH_IPV4)};
    int32_t shares = -1;
    CHECK_OK(berth_get_option(listeners[0], BERTH_OPTION_SHARE_PORT, &shares));
    CHECK_EQ(shares, 0);
    if (on_windows()) {
        CHECK_STATUS(berth_set_option(listeners[0], BERTH_OPTION_SHARE_PORT, 1),
                     BERTH_NOT_SUPPORTED);
        CHECK_OK(berth_port_destroy(port));
        return;
    }
    berth_address address = loopback(BERTH_IPV4, 0);
    for (int i = 0; i < 2; i++) {
        CHECK_OK(berth_set_option(listeners[i], BERTH_OPTION_SHARE_PORT, 1));
        CHECK_OK(berth_bind(listeners[i], &address));
        CHECK_OK(berth_listen(listeners[i], 0));
        address = local_address(listeners[i]);
    }
    berth_handle *intruder;
    CHECK_STATUS(berth_tcp_listen(port, &address, &intruder), BERTH_ADDRESS_IN_USE);
    for (int i = 0; i < 64; i++)
        tcp_connect(port, &address);
    accept_one(listeners[0]);
    accept_one(listeners[1]);
    CHECK_OK(berth_port_destroy(port));
}

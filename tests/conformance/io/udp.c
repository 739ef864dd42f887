#include "datagrams.h"
#include "probes.h"

#include <stdlib.h>
#include <string.h>

/* A datagram of `size` bytes has the traffic at offset `size`. */
static void send_datagram(berth_handle *socket, size_t size, const berth_address *to)
{
    struct op op = {0};
    void *data = traffic_make(size + 1, size);
    CHECK_EQ(AWAIT_OK(&op, berth_send_to(socket, op_ticket(&op), data, size, to)).bytes, size);
    free(data);
}

static berth_address receive_datagram(berth_handle *socket, size_t size)
{
    struct op op = {0};
    berth_address from;
    memset(&from, 0xAA, sizeof from);
    void *data = zeros(65536);
    CHECK_EQ(AWAIT_OK(&op, berth_recv_from(socket, op_ticket(&op), data, 65536, &from)).bytes,
             size);
    traffic_check(data, size, size);
    free(data);
    return from;
}

static void datagrams_arrive(unsigned workers, berth_family family)
{
    static const size_t sizes[] = {1, 0, 1472, 0, 65507};
    struct udp_pair pair = udp_pair_open(workers, family);
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        send_datagram(pair.sender, sizes[i], &pair.destination);
        CHECK(same_address(receive_datagram(pair.receiver, sizes[i]), pair.source));
    }
    CHECK_OK(berth_port_destroy(pair.port));
}

TEST_WITH_WORKERS(udp, datagrams_from_empty_to_largest_arrive_with_their_source_over_ipv4)
{
    datagrams_arrive(workers, BERTH_IPV4);
}

TEST_WITH_WORKERS(udp, datagrams_from_empty_to_largest_arrive_with_their_source_over_ipv6)
{
    datagrams_arrive(workers, BERTH_IPV6);
}

TEST_WITH_WORKERS(udp, queued_operations_keep_their_starting_order)
{
    enum { COUNT = 32 };
    struct udp_pair pair = udp_pair_open(workers, BERTH_IPV4);
    static struct op receives[COUNT], sends[COUNT];
    static char out[COUNT], in[COUNT][COUNT];
    for (size_t i = 0; i < COUNT; i++)
        CHECK_OK(berth_recv_from(pair.receiver, op_ticket(&receives[i]), in[i], COUNT, NULL));
    for (size_t i = 0; i < COUNT; i++) {
        berth_address to = pair.destination;
        CHECK_OK(berth_send_to(pair.sender, op_ticket(&sends[i]), out, i, &to));
        to = (berth_address){0};
    }
    for (size_t i = 0; i < COUNT; i++) {
        CHECK_OK(op_await(&sends[i]).status);
        CHECK_OK(op_await(&receives[i]).status);
        CHECK_EQ(receives[i].result.bytes, i);
    }
    CHECK_OK(berth_port_destroy(pair.port));
}

TEST_WITH_WORKERS(udp, datagram_larger_than_the_buffer_gives_one_truncated_completion)
{
    struct udp_pair pair = udp_pair_open(workers, BERTH_IPV4);
    struct op op = {0};
    for (int waiting = 0; waiting < 2; waiting++) {
        char data[11] = {[10] = '#'};
        berth_address from = {0};
        if (!waiting)
            send_datagram(pair.sender, 11, &pair.destination);
        CHECK_OK(berth_recv_from(pair.receiver, op_ticket(&op), data, 10, &from));
        if (waiting)
            send_datagram(pair.sender, 11, &pair.destination);
        CHECK_STATUS(op_await(&op).status, BERTH_TRUNCATED);
        CHECK(op.result.bytes == 10 && data[10] == '#' && same_address(from, pair.source));
        traffic_check(data, 10, 11);
        send_datagram(pair.sender, 10, &pair.destination);
        CHECK_EQ(AWAIT_OK(&op, berth_recv(pair.receiver, op_ticket(&op), data, 10)).bytes, 10);
    }
    CHECK_OK(berth_port_destroy(pair.port));
    CHECK(!op_done(&op));
}

TEST(udp, datagram_that_is_too_large_to_send_says_so_and_harms_no_other)
{
    struct udp_pair pair = udp_pair_open(1, BERTH_IPV4);
    struct op op = {0};
    void *data = zeros(70000);
    AWAIT_STATUS(&op, berth_send_to(pair.sender, op_ticket(&op), data, 70000, &pair.destination),
                 BERTH_TOO_LARGE);
    CHECK_EQ(op.result.bytes, 0);
    send_datagram(pair.sender, 5, &pair.destination);
    receive_datagram(pair.receiver, 5);
    CHECK_OK(berth_port_destroy(pair.port));
    free(data);
}

/* A socket that is connected elsewhere keeps its port from others, yet is closed to the sender. */
static void close_port_to_others(berth_handle *socket)
{
    struct op op = {0};
    berth_address own = local_address(socket);
    AWAIT_OK(&op, berth_connect(socket, op_ticket(&op), &own));
}

TEST_WITH_WORKERS(udp, unconnected_socket_goes_on_receiving_after_sending_to_a_closed_port)
{
    struct udp_pair pair = udp_pair_open(workers, BERTH_IPV4);
    berth_address closed;
    close_port_to_others(udp_bound(pair.port, BERTH_IPV4, &closed));
    struct op op = {0};
    char data[8];
    CHECK_OK(berth_recv(pair.receiver, op_ticket(&op), data, sizeof data));
    send_datagram(pair.receiver, 1, &closed);
    settle();
    send_datagram(pair.receiver, 1, &closed);
    send_datagram(pair.sender, 5, &pair.destination);
    CHECK_OK(op_await(&op).status);
    CHECK_EQ(op.result.bytes, 5);
    CHECK_OK(berth_port_destroy(pair.port));
}

TEST(udp, connect_to_the_wildcard_is_refused_only_on_windows)
{
    struct udp_pair pair = udp_pair_open(1, BERTH_IPV4);
    berth_address wildcard = {.family = BERTH_IPV4, .port = pair.destination.port};
    struct op op = {0};
    AWAIT_STATUS(&op, berth_connect(pair.sender, op_ticket(&op), &wildcard),
                 on_windows() ? BERTH_ADDRESS_UNAVAILABLE : BERTH_OK);
    CHECK_OK(berth_port_destroy(pair.port));
}

TEST(udp, connected_socket_talks_to_its_peer_alone)
{
    struct udp_pair pair = udp_pair_open(1, BERTH_IPV4);
    struct op op = {0};
    berth_address address;
    CHECK_STATUS(berth_peer_address(pair.sender, &address), BERTH_NOT_CONNECTED);
    if (!lack_of(NOT_CONNECTED_ERROR))
        AWAIT_STATUS(&op, berth_send(pair.sender, op_ticket(&op), "x", 1), BERTH_NOT_CONNECTED);
    AWAIT_OK(&op, berth_connect(pair.sender, op_ticket(&op), &pair.destination));
    CHECK_OK(berth_peer_address(pair.sender, &address));
    CHECK(same_address(address, pair.destination));
    send_traffic(pair.sender, 7, 7);
    receive_datagram(pair.receiver, 7);
    send_datagram(udp_bound(pair.port, BERTH_IPV4, &address), 3, &pair.source);
    send_datagram(pair.receiver, 4, &pair.source);
    receive_datagram(pair.sender, 4);
    CHECK_OK(berth_port_destroy(pair.port));
}

TEST(udp, socket_can_receive_once_it_has_sent)
{
    struct udp_pair pair = udp_pair_open(1, BERTH_IPV4);
    berth_handle *unbound = udp_open(pair.port, BERTH_IPV4);
    send_datagram(unbound, 1, &pair.destination);
    berth_address from = receive_datagram(pair.receiver, 1);
    send_datagram(pair.receiver, 2, &from);
    receive_datagram(unbound, 2);
    CHECK_OK(berth_port_destroy(pair.port));
}

TEST_WITH_WORKERS(udp, cancelled_receive_loses_no_datagram)
{
    struct udp_pair pair = udp_pair_open(workers, BERTH_IPV4);
    struct op op = {0}, send = {0};
    char data[8];
    berth_datagram one = {.data = data, .size = sizeof data};
    for (int i = 0; i < 200; i++) {
        CHECK_OK(i % 2 ? berth_recv_batch(pair.receiver, op_ticket(&op), &one, 1)
                       : berth_recv(pair.receiver, op_ticket(&op), data, sizeof data));
        CHECK_OK(berth_send_to(pair.sender, op_ticket(&send), "\1", 1, &pair.destination));
        op_cancel(&op);
        if (op_await(&op).status == BERTH_CANCELLED)
            receive_datagram(pair.receiver, 1);
        else
            CHECK(op.result.status == BERTH_OK && op.result.bytes == 1);
        CHECK_OK(op_await(&send).status);
    }
    CHECK_OK(berth_port_destroy(pair.port));
}

TEST_WITH_WORKERS(udp, batches_carry_each_datagrams_size_source_and_truncation)
{
    enum { COUNT = 100, ROOM = 90 };
    struct udp_pair pair = udp_pair_open(workers, BERTH_IPV4);
    static char out[COUNT][COUNT], in[BERTH_DATAGRAM_BATCH_MAX][ROOM];
    static berth_datagram sent[COUNT], got[BERTH_DATAGRAM_BATCH_MAX];
    for (size_t i = 0; i < COUNT; i++) {
        traffic_write(out[i], i, i);
        sent[i] = (berth_datagram){.data = out[i], .bytes = i, .address = pair.destination};
    }
    for (size_t i = 0; i < COUNT_OF(got); i++)
        got[i] = (berth_datagram){.data = in[i], .size = ROOM, .bytes = 7, .truncated = true};
    struct op op = {0};
    CHECK_EQ(AWAIT_OK(&op, berth_send_batch(pair.sender, op_ticket(&op), sent, COUNT)).bytes,
             COUNT);
    size_t done = 0, batches = 0;
    for (; done < COUNT; done += op.result.bytes, batches++) {
        size_t room = done ? COUNT_OF(got) - done : 3;
        AWAIT_OK(&op, berth_recv_batch(pair.receiver, op_ticket(&op), got + done, room));
        CHECK(op.result.bytes >= 1 && op.result.bytes <= room);
    }
    CHECK_EQ(done, COUNT);
    CHECK_LE(batches, COUNT - 1);
    for (size_t i = 0; i < COUNT; i++) {
        CHECK_EQ(got[i].bytes, i < ROOM ? i : ROOM);
        CHECK_EQ(got[i].truncated, i > ROOM);
        CHECK(same_address(got[i].address, pair.source));
        traffic_check(in[i], got[i].bytes, i);
    }
    CHECK_OK(berth_port_destroy(pair.port));
}

TEST(udp, batch_is_sent_whole_or_up_to_its_first_error)
{
    struct udp_pair pair = udp_pair_open(1, BERTH_IPV4);
    static berth_datagram batch[BERTH_DATAGRAM_BATCH_MAX];
    void *data = traffic_make(70000, 1);
    for (size_t i = 0; i < COUNT_OF(batch); i++)
        batch[i] = (berth_datagram){.data = data, .bytes = i == 2 ? 70000 : 1};
    struct op op = {0};
    AWAIT_OK(&op, berth_connect(pair.sender, op_ticket(&op), &pair.destination));
    AWAIT_STATUS(&op, berth_send_batch(pair.sender, op_ticket(&op), batch, 4), BERTH_TOO_LARGE);
    CHECK_EQ(op.result.bytes, 2);
    send_traffic(pair.sender, 9, 9);
    receive_datagram(pair.receiver, 1);
    receive_datagram(pair.receiver, 1);
    receive_datagram(pair.receiver, 9);
    batch[2].bytes = 1;
    AWAIT_OK(&op, berth_send_batch(pair.sender, op_ticket(&op), batch, COUNT_OF(batch)));
    CHECK_EQ(op.result.bytes, COUNT_OF(batch));
    CHECK_OK(berth_port_destroy(pair.port));
    free(data);
}

TEST(udp, address_is_shared_only_when_asked)
{
    struct udp_pair pair = udp_pair_open(1, BERTH_IPV4);
    CHECK_STATUS(berth_bind(udp_open(pair.port, BERTH_IPV4), &pair.destination),
                 BERTH_ADDRESS_IN_USE);
    berth_address address = loopback(BERTH_IPV4, 0);
    for (int i = 0; i < 2; i++) {
        berth_handle *socket = udp_open(pair.port, BERTH_IPV4);
        CHECK_OK(berth_set_option(socket, BERTH_OPTION_SHARE_ADDRESS, 1));
        CHECK_OK(berth_bind(socket, &address));
        address = local_address(socket);
    }
    CHECK_OK(berth_port_destroy(pair.port));
}

/* Linux delivers such a datagram to a socket bound to its destination, Windows to one bound to the
 * interface. Stores the port in `destination`. */
static berth_handle *receiver_for(berth_port *port, berth_address *destination)
{
    berth_handle *socket = udp_open(port, BERTH_IPV4);
    bool as_windows = on_windows() && !lack_of(BROADCAST_TO_INTERFACE);
    berth_address address = as_windows ? loopback(BERTH_IPV4, 0) : *destination;
    CHECK_OK(berth_bind(socket, &address));
    destination->port = local_address(socket).port;
    return socket;
}

TEST(udp, broadcast_on_loopback_needs_its_option)
{
    struct udp_pair pair = udp_pair_open(1, BERTH_IPV4);
    berth_address everyone;
    CHECK_OK(berth_address_parse("127.255.255.255", 0, &everyone));
    berth_handle *receiver = receiver_for(pair.port, &everyone);
    struct op op = {0};
    /* Windows checks the option for 255.255.255.255 alone. */
    if (!on_windows())
        AWAIT_STATUS(&op, berth_send_to(pair.sender, op_ticket(&op), "x", 1, &everyone),
                     BERTH_ACCESS_DENIED);
    CHECK_OK(berth_set_option(pair.sender, BERTH_OPTION_BROADCAST, 1));
    send_datagram(pair.sender, 6, &everyone);
    receive_datagram(receiver, 6);
    CHECK_OK(berth_port_destroy(pair.port));
}

TEST(udp, multicast_on_loopback_arrives_between_join_and_leave)
{
    need_behaviour(MULTICAST_BY_INDEX);
    struct udp_pair pair = udp_pair_open(1, BERTH_IPV4);
    berth_address group = {BERTH_IPV4, .bytes = {239, 255, 42, 42}};
    berth_handle *receiver = receiver_for(pair.port, &group);
    CHECK_OK(berth_set_option(pair.sender, BERTH_OPTION_MULTICAST_HOPS, 0));
    CHECK_OK(berth_set_option(pair.sender, BERTH_OPTION_MULTICAST_INTERFACE, LOOPBACK_INTERFACE));
    CHECK_OK(berth_multicast_join(receiver, &group, LOOPBACK_INTERFACE));
    send_datagram(pair.sender, 1, &group);
    receive_datagram(receiver, 1);
    CHECK_OK(berth_multicast_leave(receiver, &group, LOOPBACK_INTERFACE));
    CHECK_STATUS(berth_multicast_leave(receiver, &group, LOOPBACK_INTERFACE),
                 BERTH_ADDRESS_UNAVAILABLE);
    send_datagram(pair.sender, 2, &group);
    settle();
    CHECK_OK(berth_multicast_join(receiver, &group, LOOPBACK_INTERFACE));
    send_datagram(pair.sender, 3, &group);
    receive_datagram(receiver, 3);
    CHECK_OK(berth_port_destroy(pair.port));
}

TEST(udp, socket_hears_no_group_that_only_another_has_joined)
{
    SKIP_UNDER_GVISOR("there is no IP_MULTICAST_ALL");
    need_behaviour(MULTICAST_BY_INDEX);
    struct udp_pair pair = udp_pair_open(1, BERTH_IPV4);
    berth_address group = {BERTH_IPV4, .bytes = {239, 255, 42, 43}};
    berth_handle *stranger = receiver_for(pair.port, &group);
    CHECK_OK(berth_set_option(pair.sender, BERTH_OPTION_MULTICAST_HOPS, 0));
    CHECK_OK(berth_set_option(pair.sender, BERTH_OPTION_MULTICAST_INTERFACE, LOOPBACK_INTERFACE));
    CHECK_OK(berth_multicast_join(pair.receiver, &group, LOOPBACK_INTERFACE));
    send_datagram(pair.sender, 1, &group);
    settle();
    CHECK_OK(berth_multicast_join(stranger, &group, LOOPBACK_INTERFACE));
    send_datagram(pair.sender, 2, &group);
    receive_datagram(stranger, 2);
    CHECK_OK(berth_port_destroy(pair.port));
}

TEST(udp, ipv6_group_can_be_joined_and_left)
{
    struct udp_pair pair = udp_pair_open(1, BERTH_IPV6);
    berth_address group;
    CHECK_OK(berth_address_parse("ff11::4242", 0, &group));
    CHECK_OK(berth_multicast_join(pair.receiver, &group, LOOPBACK_INTERFACE));
    CHECK_OK(berth_multicast_leave(pair.receiver, &group, LOOPBACK_INTERFACE));
    CHECK_STATUS(berth_multicast_leave(pair.receiver, &group, LOOPBACK_INTERFACE),
                 lack_of(NOT_JOINED_ERROR) ? BERTH_INVALID_ARGUMENT : BERTH_ADDRESS_UNAVAILABLE);
    CHECK_OK(berth_port_destroy(pair.port));
}

TEST(udp, calls_refuse_bad_arguments)
{
    struct udp_pair pair = udp_pair_open(1, BERTH_IPV4);
    berth_handle *udp = pair.sender, *others[] = {NULL, tcp_open(pair.port, BERTH_IPV4)};
    berth_address six = loopback(BERTH_IPV6, 0), *to = &pair.destination;
    berth_ticket ticket = {0};
    char data[1] = {0};
    berth_datagram batch[] = {{data, 1, 1, *to, false}, {NULL, 1, 1, *to, false}};
    for (size_t i = 0; i < COUNT_OF(others); i++) {
        CHECK_INVALID(berth_recv_from(others[i], &ticket, data, 1, NULL));
        CHECK_INVALID(berth_send_to(others[i], &ticket, data, 1, to));
        CHECK_INVALID(berth_recv_batch(others[i], &ticket, batch, 1));
        CHECK_INVALID(berth_send_batch(others[i], &ticket, batch, 1));
        CHECK_INVALID(berth_multicast_join(others[i], to, LOOPBACK_INTERFACE));
        CHECK_INVALID(berth_multicast_leave(others[i], to, LOOPBACK_INTERFACE));
    }
    static const size_t counts[] = {0, 2, BERTH_DATAGRAM_BATCH_MAX + 1};
    for (size_t i = 0; i < COUNT_OF(counts); i++) {
        CHECK_INVALID(berth_recv_batch(udp, &ticket, batch, counts[i]));
        CHECK_INVALID(berth_send_batch(udp, &ticket, batch, counts[i]));
    }
    CHECK_INVALID(berth_udp_open(NULL, BERTH_IPV4, &others[0]));
    CHECK_INVALID(berth_udp_open(pair.port, (berth_family)0, &others[0]));
    CHECK_INVALID(berth_udp_open(pair.port, BERTH_IPV4, NULL));
    CHECK_INVALID(berth_recv_from(udp, &ticket, NULL, 1, NULL));
    CHECK_INVALID(berth_recv_from(udp, &ticket, data, 0, NULL));
    CHECK_INVALID(berth_send_to(udp, &ticket, NULL, 1, to));
    CHECK_INVALID(berth_send_to(udp, &ticket, data, 1, NULL));
    CHECK_INVALID(berth_send_to(udp, &ticket, data, 1, &six));
    CHECK_INVALID(berth_recv_batch(udp, &ticket, NULL, 1));
    CHECK_INVALID(berth_send_batch(udp, &ticket, NULL, 1));
    CHECK_INVALID(berth_multicast_join(udp, NULL, LOOPBACK_INTERFACE));
    CHECK_INVALID(berth_multicast_join(udp, &six, LOOPBACK_INTERFACE));
    CHECK_INVALID(berth_multicast_join(udp, to, LOOPBACK_INTERFACE));
    CHECK_INVALID(berth_listen(udp, 0));
    CHECK_INVALID(berth_half_close(udp, &ticket));
    CHECK_OK(berth_port_destroy(pair.port));
}

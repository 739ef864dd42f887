/* Making TCP connections: listen, accept, connect, and their addresses. */
#include "links.h"
#include "probes.h"

#include <stdlib.h>

static berth_address peer_address(berth_handle *socket)
{
    berth_address address;
    CHECK_OK(berth_peer_address(socket, &address));
    return address;
}

static void both_ends_work(berth_family family, unsigned workers)
{
    berth_port *port = port_with_workers(workers);
    need_family(port, family);
    berth_address address = loopback(family, 0);
    berth_handle *listener = NULL;
    struct op accept = {0}, op = {0};
    CHECK_OK(berth_tcp_listen(port, &address, &listener));
    address = local_address(listener);
    CHECK(address.port != 0 && same_address(address, loopback(family, address.port)));
    CHECK_OK(berth_handle_set_key(listener, &accept));
    CHECK_OK(berth_accept(listener, op_ticket(&accept)));

    berth_handle *client = tcp_connect(port, &address);
    berth_completion got = op_await(&accept);
    CHECK_OK(got.status);
    CHECK(got.key == &accept && got.handle == listener && got.bytes == 0);
    berth_handle *server = got.opened;
    CHECK(berth_handle_port(server) == port);
    CHECK(same_address(peer_address(client), address));
    CHECK(same_address(local_address(server), address));
    CHECK(same_address(peer_address(server), local_address(client)));

    AWAIT_OK(&op, berth_half_close(client, op_ticket(&op)));
    CHECK_EQ(traffic_receive_to_end(server, 0), 0);
    check_carries(server, client);
    AWAIT_OK(&op, berth_half_close(server, op_ticket(&op)));
    CHECK_EQ(traffic_receive_to_end(client, 0), 0);
    CHECK_OK(berth_port_destroy(port));
}

TEST_WITH_WORKERS(tcp, both_ends_have_addresses_and_half_close_over_ipv4)
{
    both_ends_work(BERTH_IPV4, workers);
}

TEST_WITH_WORKERS(tcp, both_ends_have_addresses_and_half_close_over_ipv6)
{
    both_ends_work(BERTH_IPV6, workers);
}

TEST(tcp, listener_and_client_can_be_bound_by_hand)
{
    berth_port *port = port_with_workers(1);
    berth_address any_port = loopback(BERTH_IPV4, 0);
    berth_handle *listener = tcp_open(port, BERTH_IPV4), *client = tcp_open(port, BERTH_IPV4);
    struct op op = {0};
    CHECK_OK(berth_bind(listener, &any_port));
    CHECK_OK(berth_listen(listener, UINT32_MAX));
    CHECK_OK(berth_bind(client, &any_port));
    CHECK_STATUS(berth_bind(client, &any_port), BERTH_INVALID_ARGUMENT);
    berth_address address = local_address(listener), bound = local_address(client);
    AWAIT_OK(&op, berth_connect(client, op_ticket(&op), &address));
    CHECK(same_address(peer_address(accept_one(listener)), bound));
    CHECK_OK(berth_port_destroy(port));
}

TEST_WITH_WORKERS(tcp, queued_accepts_each_get_one_client)
{
    enum { CLIENTS = 40 };
    berth_port *port = port_with_workers(workers);
    berth_address address;
    berth_handle *listener = tcp_listener_open(port, &address);
    static struct op accepts[CLIENTS];
    bool seen[CLIENTS] = {0};
    for (size_t i = 0; i < CLIENTS / 2; i++)
        CHECK_OK(berth_accept(listener, op_ticket(&accepts[i])));
    for (size_t i = 0; i < CLIENTS; i++)
        send_traffic(tcp_connect(port, &address), 1, i);
    for (size_t i = CLIENTS / 2; i < CLIENTS; i++)
        CHECK_OK(berth_accept(listener, op_ticket(&accepts[i])));
    for (size_t i = 0; i < CLIENTS; i++) {
        struct op *op = &accepts[i];
        uint8_t number = CLIENTS;
        CHECK_OK(op_await(op).status);
        AWAIT_OK(op, berth_recv(op->result.opened, op_ticket(op), &number, 1));
        CHECK(number < CLIENTS && !seen[number]);
        seen[number] = true;
    }
    CHECK_OK(berth_port_destroy(port));
}

TEST_WITH_WORKERS(tcp, listener_goes_on_after_clients_reset_before_being_accepted)
{
    enum { LEAVERS = 5 };
    berth_port *port = port_with_workers(workers);
    berth_address address;
    berth_handle *listener = tcp_listener_open(port, &address);
    for (int i = 0; i < LEAVERS; i++) {
        berth_handle *client = tcp_connect(port, &address);
        CHECK_OK(berth_set_option(client, BERTH_OPTION_RESET_ON_CLOSE, 1));
        close_and_wait(client);
    }
    send_traffic(tcp_connect(port, &address), 1, 0);
    struct op op = {0};
    char byte;
    for (int dead = 0;; dead++) {
        CHECK_LE(dead, LEAVERS);
        berth_handle *server = accept_one(listener);
        if (AWAIT(&op, berth_recv(server, op_ticket(&op), &byte, 1)).status == BERTH_OK)
            break;
        CHECK(op.result.status == BERTH_RESET || op.result.status == BERTH_END_OF_STREAM);
    }
    CHECK_OK(berth_port_destroy(port));
}

TEST_WITH_WORKERS(tcp, sends_and_a_half_close_queue_behind_the_connect)
{
    berth_port *port = port_with_workers(workers);
    berth_address address;
    berth_handle *listener = tcp_listener_open(port, &address);
    berth_handle *client = tcp_open(port, BERTH_IPV4);
    struct op ops[3] = {0};
    void *data = traffic_make(1000, 0);
    CHECK_OK(berth_connect(client, op_ticket(&ops[0]), &address));
    address = (berth_address){0};
    CHECK_OK(berth_send(client, op_ticket(&ops[1]), data, 1000));
    CHECK_OK(berth_half_close(client, op_ticket(&ops[2])));
    CHECK_EQ(traffic_receive_to_end(accept_one(listener), 0), 1000);
    for (size_t i = 0; i < COUNT_OF(ops); i++)
        CHECK_OK(op_await(&ops[i]).status);
    CHECK_OK(berth_port_destroy(port));
    free(data);
}

TEST_WITH_WORKERS(tcp, connect_to_a_port_without_a_listener_is_refused)
{
    berth_port *port = port_with_workers(workers);
    berth_address address = loopback(BERTH_IPV4, 0);
    berth_handle *holder = tcp_open(port, BERTH_IPV4), *client = tcp_open(port, BERTH_IPV4);
    CHECK_OK(berth_bind(holder, &address));
    address = local_address(holder);
    struct op connect = {0}, send = {0};
    CHECK_OK(berth_connect(client, op_ticket(&connect), &address));
    CHECK_OK(berth_send(client, op_ticket(&send), "x", 1));
    CHECK_STATUS(op_await(&connect).status, BERTH_REFUSED);
    CHECK(connect.result.native_error != 0);
    CHECK(op_await(&send).status != BERTH_OK && send.result.bytes == 0);
    CHECK_OK(berth_port_destroy(port));
}

TEST_WITH_WORKERS(tcp, reset_reaches_a_pending_receive_and_later_sends)
{
    berth_port *port = port_with_workers(workers);
    struct tcp_pair pair = tcp_pair_open(port);
    struct op op = {0};
    char byte;
    CHECK_OK(berth_recv(pair.client, op_ticket(&op), &byte, 1));
    CHECK_OK(berth_set_option(pair.server, BERTH_OPTION_RESET_ON_CLOSE, 1));
    close_and_wait(pair.server);
    CHECK_STATUS(op_await(&op).status, BERTH_RESET);
    CHECK(op.result.native_error != 0 && op.result.bytes == 0);
    AWAIT_STATUS(&op, berth_send(pair.client, op_ticket(&op), "x", 1), BERTH_RESET);
    CHECK_OK(berth_port_destroy(port));
}

TEST(tcp, socket_that_never_connected_says_so)
{
    berth_port *port = port_with_workers(1);
    berth_address address;
    struct op op = {0};
    char byte;
    berth_handle *socket = tcp_open(port, BERTH_IPV4);
    CHECK_STATUS(berth_peer_address(socket, &address), BERTH_NOT_CONNECTED);
    AWAIT_STATUS(&op, berth_recv(socket, op_ticket(&op), &byte, 1), BERTH_NOT_CONNECTED);
    AWAIT_STATUS(&op, berth_send(socket, op_ticket(&op), "x", 1), BERTH_NOT_CONNECTED);
    AWAIT_STATUS(&op, berth_half_close(socket, op_ticket(&op)), BERTH_NOT_CONNECTED);
    CHECK_OK(berth_port_destroy(port));
}

TEST(tcp, second_connect_fails_and_leaves_the_connection_alone)
{
    berth_port *port = port_with_workers(1);
    berth_address address;
    berth_handle *listener = tcp_listener_open(port, &address);
    berth_handle *client = tcp_connect(port, &address), *server = accept_one(listener);
    struct op op = {0};
    AWAIT_STATUS(&op, berth_connect(client, op_ticket(&op), &address), BERTH_ALREADY_CONNECTED);
    AWAIT_STATUS(&op, berth_connect(server, op_ticket(&op), &address), BERTH_ALREADY_CONNECTED);
    check_carries(server, client);
    CHECK_OK(berth_port_destroy(port));
}

TEST(tcp, restarted_server_gets_its_port_and_a_second_live_one_does_not)
{
    berth_port *port = port_with_workers(1);
    berth_address address;
    berth_handle *listener = tcp_listener_open(port, &address), *second = listener;
    CHECK_STATUS(berth_tcp_listen(port, &address, &second), BERTH_ADDRESS_IN_USE);
    CHECK(second == NULL && berth_native_error() != 0);

    /* The end that closes first stays in TIME_WAIT. */
    berth_handle *client = tcp_connect(port, &address);
    close_and_wait(accept_one(listener));
    CHECK_EQ(traffic_receive_to_end(client, 0), 0);
    close_and_wait(client);
    struct op accept = {0};
    CHECK_OK(berth_accept(listener, op_ticket(&accept)));
    close_and_wait(listener);
    CHECK_STATUS(op_await(&accept).status, BERTH_CANCELLED);

    CHECK_OK(berth_tcp_listen(port, &address, &listener));
    client = tcp_connect(port, &address);
    check_carries(client, accept_one(listener));
    CHECK_OK(berth_port_destroy(port));
}

TEST(tcp, calls_refuse_bad_arguments)
{
    berth_port *port = port_with_workers(1);
    berth_address address, none = {0}, six = loopback(BERTH_IPV6, 0);
    berth_handle *listener = tcp_listener_open(port, &address), *group = group_open(port);
    berth_handle *socket = tcp_open(port, BERTH_IPV4), *made = NULL;
    berth_ticket ticket = {0};
    CHECK_INVALID(berth_tcp_listen(NULL, &address, &made));
    CHECK_INVALID(berth_tcp_listen(port, NULL, &made));
    CHECK_INVALID(berth_tcp_listen(port, &none, &made));
    CHECK_INVALID(berth_tcp_listen(port, &address, NULL));
    CHECK_INVALID(berth_tcp_open(NULL, BERTH_IPV4, &made));
    CHECK_INVALID(berth_tcp_open(port, (berth_family)5, &made));
    CHECK_INVALID(berth_tcp_open(port, BERTH_IPV4, NULL));
    CHECK_INVALID(berth_bind(NULL, &address));
    CHECK_INVALID(berth_bind(socket, NULL));
    CHECK_INVALID(berth_bind(socket, &six));
    CHECK_INVALID(berth_bind(group, &none));
    CHECK_INVALID(berth_listen(NULL, 0));
    CHECK_INVALID(berth_listen(group, 0));
    CHECK_INVALID(berth_listen(socket, 0)); /* it is not bound */
    CHECK_INVALID(berth_connect(NULL, &ticket, &address));
    CHECK_INVALID(berth_connect(socket, NULL, &address));
    CHECK_INVALID(berth_connect(socket, &ticket, NULL));
    CHECK_INVALID(berth_connect(socket, &ticket, &six));
    CHECK_INVALID(berth_connect(listener, &ticket, &address));
    CHECK_INVALID(berth_accept(NULL, &ticket));
    CHECK_INVALID(berth_accept(listener, NULL));
    CHECK_INVALID(berth_accept(socket, &ticket));
    CHECK_INVALID(berth_local_address(NULL, &none));
    CHECK_INVALID(berth_local_address(listener, NULL));
    CHECK_INVALID(berth_local_address(group, &none));
    CHECK_INVALID(berth_peer_address(NULL, &none));
    CHECK_INVALID(berth_peer_address(socket, NULL));
    CHECK_EQ(port_stats(port).in_flight, 0);
    CHECK_EQ(port_stats(port).handles, 3);
    CHECK_OK(berth_port_destroy(port));
}

TEST(tcp, calls_refuse_a_closing_socket_and_a_port_that_is_shut_down)
{
    berth_port *port = port_with_workers(1);
    berth_address address = loopback(BERTH_IPV4, 0);
    berth_handle *socket = tcp_open(port, BERTH_IPV4), *made = NULL;
    int32_t value;
    berth_handle_retain(socket);
    CHECK_OK(berth_close(socket, NULL));
    CHECK_STATUS(berth_bind(socket, &address), BERTH_CLOSING);
    CHECK_STATUS(berth_listen(socket, 0), BERTH_CLOSING);
    CHECK_STATUS(berth_local_address(socket, &address), BERTH_CLOSING);
    CHECK_STATUS(berth_set_option(socket, BERTH_OPTION_NO_DELAY, 1), BERTH_CLOSING);
    CHECK_STATUS(berth_get_option(socket, BERTH_OPTION_NO_DELAY, &value), BERTH_CLOSING);
    berth_handle_release(socket);
    berth_port_shutdown(port);
    CHECK_STATUS(berth_tcp_listen(port, &address, &made), BERTH_SHUT_DOWN);
    CHECK_STATUS(berth_tcp_open(port, BERTH_IPV4, &made), BERTH_SHUT_DOWN);
    CHECK_STATUS(berth_udp_open(port, BERTH_IPV4, &made), BERTH_SHUT_DOWN);
    CHECK_STATUS(berth_local_listen(port, local_name(), &made), BERTH_SHUT_DOWN);
    CHECK_STATUS(berth_pipe_open(port, &made, &socket), BERTH_SHUT_DOWN);
    CHECK_OK(berth_port_destroy(port));
}

static void addresses_outlast_a_reset(berth_family family, bool before_accept)
{
    need_behaviour(PEER_AFTER_RESET);
    SKIP_UNDER_GVISOR("a socket forgets its peer at a reset");
    berth_port *port = port_with_workers(1);
    need_family(port, family);
    berth_address address = loopback(family, 0), peer;
    berth_handle *listener;
    CHECK_OK(berth_tcp_listen(port, &address, &listener));
    address = local_address(listener);
    berth_handle *client = tcp_connect(port, &address);
    berth_address client_address = local_address(client);
    berth_handle *server = before_accept ? NULL : accept_one(listener);
    CHECK_OK(berth_set_option(client, BERTH_OPTION_RESET_ON_CLOSE, 1));
    close_and_wait(client);

    /* An accept may skip a client that has left, and then gives the next. */
    berth_handle *next = tcp_connect(port, &address);
    server = server ? server : accept_one(listener);
    CHECK_OK(berth_peer_address(server, &peer));
    struct op op = {0};
    char byte;
    if (!same_address(peer, local_address(next))) {
        CHECK(AWAIT(&op, berth_recv(server, op_ticket(&op), &byte, 1)).status);
        CHECK_OK(berth_peer_address(server, &peer));
        CHECK(same_address(peer, client_address) && same_address(local_address(server), address));
        server = accept_one(listener);
    }

    CHECK_OK(berth_set_option(server, BERTH_OPTION_RESET_ON_CLOSE, 1));
    close_and_wait(server);
    CHECK(AWAIT(&op, berth_recv(next, op_ticket(&op), &byte, 1)).status);
    CHECK_OK(berth_peer_address(next, &peer));
    CHECK(same_address(peer, address));
    CHECK_OK(berth_port_destroy(port));
}
TEST_CALLING(tcp, addresses_outlast_a_reset, addresses_outlast_a_reset(BERTH_IPV4, false))
TEST_CALLING(tcp, addresses_outlast_a_reset_over_ipv6, addresses_outlast_a_reset(BERTH_IPV6, false))
TEST_CALLING(tcp, addresses_outlast_a_reset_before_the_accept,
             addresses_outlast_a_reset(BERTH_IPV4, true))

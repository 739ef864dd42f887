/* Names. None of these reaches a name server. */
#include "links.h"

#include <stdio.h>
#include <string.h>

/* A name with an empty label cannot be put in a query. */
#define NO_SUCH_HOST "no..such..host"

TEST_WITH_WORKERS(resolve, numeric_host_gives_itself)
{
    berth_port *port = port_with_workers(workers);
    berth_address found[2];
    struct op op = {0};
    AWAIT_OK(&op, berth_resolve(port, op_ticket(&op), found, "127.0.0.1", 80, found, 2));
    CHECK(op.result.key == found && op.result.bytes == 1 && !op.result.opened);
    CHECK(same_address(found[0], loopback(BERTH_IPV4, 80)));
    CHECK_EQ(AWAIT_OK(&op, berth_resolve(port, op_ticket(&op), NULL, "[::1]", 7, found, 1)).bytes,
             1);
    CHECK(same_address(found[0], loopback(BERTH_IPV6, 7)));
    CHECK_OK(berth_port_destroy(port));
}

TEST_WITH_WORKERS(resolve, localhost_gives_loopback_addresses_within_the_capacity)
{
    berth_port *port = port_with_workers(workers);
    struct op op = {0};
    for (size_t capacity = 1; capacity <= 8; capacity *= 8) {
        berth_address found[9] = {0};
        char host[] = "localhost";
        CHECK_OK(berth_resolve(port, op_ticket(&op), NULL, host, 80, found, capacity));
        memset(host, 0, sizeof host);
        CHECK_OK(op_await(&op).status);
        CHECK(op.result.bytes >= 1 && op.result.bytes <= capacity && !found[capacity].family);
        for (size_t i = 0; i < op.result.bytes; i++)
            CHECK(same_address(found[i], loopback((berth_family)found[i].family, 80)));
    }
    CHECK_OK(berth_port_destroy(port));
}

TEST_WITH_WORKERS(resolve, loopback_address_gives_a_name_that_fits_or_is_refused)
{
    berth_port *port = port_with_workers(workers);
    berth_address address = loopback(BERTH_IPV4, 80), mapped;
    char name[BERTH_HOST_NAME_MAX + 1], again[BERTH_HOST_NAME_MAX + 1];
    struct op op = {0};
    AWAIT_OK(&op, berth_resolve_address(port, op_ticket(&op), name, &address, name, sizeof name));
    size_t length = strlen(name);
    CHECK(op.result.key == name && op.result.bytes == length && length > 0);
    CHECK_STATUS(berth_address_parse(name, 0, &mapped), BERTH_INVALID_ARGUMENT);

    CHECK_OK(berth_address_parse("::ffff:127.0.0.1", 0, &mapped));
    AWAIT_OK(&op, berth_resolve_address(port, op_ticket(&op), NULL, &mapped, again, length + 1));
    CHECK_STR(again, name);
    AWAIT_STATUS(&op, berth_resolve_address(port, op_ticket(&op), NULL, &address, again, length),
                 BERTH_NAME_TOO_LONG);
    CHECK_STATUS(berth_resolve_address(port, op_ticket(&op), NULL, &address, NULL, 1),
                 BERTH_INVALID_ARGUMENT);
    CHECK_STATUS(berth_resolve_address(port, op_ticket(&op), NULL, &(berth_address){0}, name, 9),
                 BERTH_INVALID_ARGUMENT);
    CHECK_OK(berth_port_destroy(port));
}

TEST(interfaces, are_counted_and_include_the_loopback_one)
{
    berth_port *port = port_with_workers(1);
    struct op op = {0};
    AWAIT_STATUS(&op, berth_interface_list(port, op_ticket(&op), NULL, NULL, 0), BERTH_TOO_LARGE);
    size_t capacity = op.result.bytes + 64; /* others may add some meanwhile */
    berth_interface *all = calloc(capacity, sizeof *all);
    AWAIT_OK(&op, berth_interface_list(port, op_ticket(&op), NULL, all, capacity));
    const berth_interface *own = NULL;
    for (size_t i = 0; i < op.result.bytes; i++) {
        CHECK(all[i].index && all[i].name[0] && !all[i].address.port);
        CHECK_LE(all[i].prefix_length, all[i].address.family == BERTH_IPV4 ? 32 : 128);
        own = same_address(all[i].address, loopback(BERTH_IPV4, 0)) ? &all[i] : own;
    }
    CHECK(own && (own->flags & BERTH_INTERFACE_LOOPBACK) && (own->flags & BERTH_INTERFACE_UP));
    CHECK(own->prefix_length == 8 && !own->hardware_size);
    char scoped[sizeof own->name + 8];
    berth_address parsed;
    snprintf(scoped, sizeof scoped, "fe80::1%%%s", own->name);
    CHECK_OK(berth_address_parse(scoped, 0, &parsed));
    CHECK_EQ(parsed.scope, own->index);

    memset(all, 0, 2 * sizeof *all);
    AWAIT(&op, berth_interface_list(port, op_ticket(&op), NULL, all, 1));
    CHECK_STATUS(op.result.status, op.result.bytes > 1 ? BERTH_TOO_LARGE : BERTH_OK);
    CHECK(all[0].index && !all[1].index);
    CHECK_STATUS(berth_interface_list(port, op_ticket(&op), NULL, NULL, 1), BERTH_INVALID_ARGUMENT);
    free(all);
    CHECK_OK(berth_port_destroy(port));
}

TEST(resolve, unknown_host_is_not_found)
{
    berth_port *port = port_with_workers(1);
    berth_address found;
    struct op op = {0};
    AWAIT_STATUS(&op, berth_resolve(port, op_ticket(&op), NULL, NO_SUCH_HOST, 80, &found, 1),
                 BERTH_HOST_NOT_FOUND);
    CHECK_EQ(op.result.bytes, 0);
    AWAIT_STATUS(&op, berth_connect_host(port, op_ticket(&op), NULL, NO_SUCH_HOST, 80),
                 BERTH_HOST_NOT_FOUND);
    CHECK(!op.result.opened);
    CHECK_OK(berth_port_destroy(port));
}

TEST_WITH_WORKERS(resolve, many_complete_once_while_others_are_cancelled)
{
    enum { COUNT = 100 };
    berth_port *port = port_with_workers(workers);
    static struct op ops[COUNT];
    static berth_address found[COUNT];
    for (size_t i = 0; i < COUNT; i++)
        CHECK_OK(berth_resolve(port, op_ticket(&ops[i]), NULL, "localhost", 1, &found[i], 1));
    for (size_t i = 0; i < COUNT; i += 2)
        op_cancel(&ops[i]);
    for (size_t i = 0; i < COUNT; i++) {
        if (op_await(&ops[i]).status != BERTH_CANCELLED || i % 2)
            CHECK_OK(ops[i].result.status);
    }
    CHECK_OK(berth_port_destroy(port));
    for (size_t i = 0; i < COUNT; i++)
        CHECK_EQ(found[i].port, ops[i].result.status == BERTH_OK);
}

/* Binds one port number on both loopback addresses, so that "localhost" leads to no other program.
 * Gives the IPv4 socket. */
static berth_handle *hold_localhost_port(berth_port *port)
{
    for (;;) {
        berth_handle *four = tcp_open(port, BERTH_IPV4), *six = NULL;
        berth_address address = loopback(BERTH_IPV4, 0);
        CHECK_OK(berth_bind(four, &address));
        address = loopback(BERTH_IPV6, local_address(four).port);
        if (berth_tcp_open(port, BERTH_IPV6, &six) != BERTH_OK ||
            berth_bind(six, &address) != BERTH_ADDRESS_IN_USE)
            return four;
    }
}

TEST_WITH_WORKERS(resolve, connect_by_name_is_refused_until_something_listens)
{
    static const char *const hosts[] = {"localhost", "127.0.0.1"};
    berth_port *port = port_with_workers(workers);
    berth_handle *listener = hold_localhost_port(port);
    uint16_t number = local_address(listener).port;
    uint64_t handles = port_stats(port).handles;
    struct op op = {0};
    AWAIT_STATUS(&op, berth_connect_host(port, op_ticket(&op), NULL, "127.0.0.1", number),
                 BERTH_REFUSED);
    CHECK(!op.result.opened && op.result.native_error != 0);
    EVENTUALLY(port_stats(port).handles == handles);
    CHECK_OK(berth_listen(listener, 0));
    for (size_t i = 0; i < COUNT_OF(hosts); i++) {
        CHECK(AWAIT_OK(&op, berth_connect_host(port, op_ticket(&op), &op, hosts[i], number)).key ==
              &op);
        berth_address peer;
        CHECK_OK(berth_handle_set_key(op.result.opened, &peer));
        CHECK_OK(berth_peer_address(op.result.opened, &peer));
        CHECK(same_address(peer, loopback(BERTH_IPV4, number)));
        check_carries(op.result.opened, accept_one(listener));
    }
    CHECK_OK(berth_port_destroy(port));
}

TEST(resolve, connect_by_name_reaches_an_ipv4_mapped_address)
{
    berth_port *port = port_with_workers(1);
    berth_address address;
    berth_handle *listener = tcp_listener_open(port, &address);
    struct op op = {0};
    AWAIT_OK(&op, berth_connect_host(port, op_ticket(&op), NULL, "::ffff:127.0.0.1", address.port));
    check_carries(op.result.opened, accept_one(listener));
    CHECK_OK(berth_port_destroy(port));
}

TEST_WITH_WORKERS(resolve, cancelled_connect_by_name_hands_over_or_leaves_nothing)
{
    berth_port *port = port_with_workers(workers);
    berth_handle *listener = hold_localhost_port(port);
    CHECK_OK(berth_listen(listener, 0));
    uint16_t number = local_address(listener).port;
    uint64_t handles = port_stats(port).handles;
    struct op op = {0};
    for (uint64_t i = 0; i < 50; i++) {
        berth_ticket *ticket = berth_with_timeout(op_ticket(&op), i * 10 * BERTH_MICROSECOND);
        CHECK_OK(berth_connect_host(port, ticket, NULL, i % 2 ? "localhost" : "127.0.0.1", number));
        if (i % 3 == 0)
            op_cancel(&op);
        berth_status status = op_await(&op).status;
        if (status == BERTH_OK)
            close_and_wait(op.result.opened);
        else
            CHECK(!op.result.opened && (status == BERTH_CANCELLED || status == BERTH_TIMED_OUT));
    }
    EVENTUALLY(port_stats(port).handles == handles);
    CHECK_OK(berth_port_destroy(port));
}

TEST(resolve, calls_refuse_bad_arguments)
{
    berth_port *port = port_with_workers(1);
    berth_ticket ticket = {0};
    berth_address found;
    char endless[257] = {0};
    memset(endless, '.', 256);
    const char *const hosts[] = {NULL, "", endless};
    for (size_t i = 0; i < COUNT_OF(hosts); i++) {
        CHECK_INVALID(berth_resolve(port, &ticket, NULL, hosts[i], 1, &found, 1));
        CHECK_INVALID(berth_connect_host(port, &ticket, NULL, hosts[i], 1));
    }
    CHECK_INVALID(berth_resolve(NULL, &ticket, NULL, "localhost", 1, &found, 1));
    CHECK_INVALID(berth_resolve(port, NULL, NULL, "localhost", 1, &found, 1));
    CHECK_INVALID(berth_resolve(port, &ticket, NULL, "localhost", 1, NULL, 1));
    CHECK_INVALID(berth_resolve(port, &ticket, NULL, "localhost", 1, &found, 0));
    CHECK_INVALID(berth_connect_host(NULL, &ticket, NULL, NO_SUCH_HOST, 1));
    CHECK_INVALID(berth_connect_host(port, NULL, NULL, NO_SUCH_HOST, 1));
    CHECK_OK(berth_port_destroy(port));
}

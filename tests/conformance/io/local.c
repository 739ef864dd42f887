/* What is particular to local streams and pipes. stream.c has the rest. */
#include "links.h"

#include <stdio.h>
#include <string.h>

static berth_handle *listen_on(berth_port *port, const char *name)
{
    berth_handle *listener = NULL;
    CHECK_OK(berth_local_listen(port, name, &listener));
    return listener;
}

static berth_handle *connect_to(berth_port *port, const char *name)
{
    struct op op = {0};
    return AWAIT_OK(&op, berth_local_connect(port, op_ticket(&op), NULL, name)).opened;
}

TEST_WITH_WORKERS(local, pending_accept_gets_each_client_and_both_directions_work)
{
    berth_port *port = port_with_workers(workers);
    const char *name = local_name();
    berth_handle *listener = listen_on(port, name);
    struct op accept = {0}, op = {0};
    for (int i = 0; i < 10; i++) {
        CHECK_OK(berth_accept(listener, op_ticket(&accept)));
        CHECK(AWAIT_OK(&op, berth_local_connect(port, op_ticket(&op), &op, name)).key == &op);
        CHECK_OK(op_await(&accept).status);
        check_carries(op.result.opened, accept.result.opened);
        check_carries(accept.result.opened, op.result.opened);
    }
    CHECK_OK(berth_port_destroy(port));
}

TEST_WITH_WORKERS(local, client_that_came_and_left_before_the_accept_is_accepted_or_skipped)
{
    berth_port *port = port_with_workers(workers);
    const char *name = local_name();
    berth_handle *listener = listen_on(port, name);
    close_and_wait(connect_to(port, name));
    struct op connect = {0}, op = {0};
    CHECK_OK(berth_local_connect(port, op_ticket(&connect), NULL, name));
    berth_handle *server = accept_one(listener);
    if (AWAIT(&op, berth_send(server, op_ticket(&op), "x", 1)).status == BERTH_RESET)
        send_traffic(accept_one(listener), 1, 'x');
    CHECK_OK(op_await(&connect).status);
    receive_traffic(connect.result.opened, 1, 'x');
    CHECK_OK(berth_port_destroy(port));
}

TEST_WITH_WORKERS(local, many_clients_at_once_are_all_served)
{
    enum { CLIENTS = 24 };
    berth_port *port = port_with_workers(workers);
    const char *name = local_name();
    berth_handle *listener = listen_on(port, name);
    static struct op connects[CLIENTS];
    for (size_t i = 0; i < CLIENTS; i++)
        CHECK_OK(berth_local_connect(port, op_ticket(&connects[i]), NULL, name));
    for (size_t i = 0; i < CLIENTS; i++)
        send_traffic(accept_one(listener), 1, 0);
    for (size_t i = 0; i < CLIENTS; i++) {
        CHECK_OK(op_await(&connects[i]).status);
        receive_traffic(connects[i].result.opened, 1, 0);
    }
    CHECK_OK(berth_port_destroy(port));
}

/* Connects and leaves until a connect waits for long enough to time out, twice in a row: once can
 * be a slow machine. */
static void fill_listener(berth_port *port, const char *name)
{
    struct op op = {0};
    for (int clients = 0, waits = 0; waits < 2; clients++) {
        CHECK_MSG(clients < 70000, "the listener never became busy");
        berth_ticket *ticket = berth_with_timeout(op_ticket(&op), 100 * BERTH_MILLISECOND);
        if (AWAIT(&op, berth_local_connect(port, ticket, NULL, name)).status == BERTH_TIMED_OUT) {
            waits++;
        } else {
            CHECK_OK(op.result.status);
            CHECK_OK(berth_close(op.result.opened, NULL));
            waits = 0;
        }
    }
}

TEST(local, connect_to_a_busy_listener_waits_and_can_be_cancelled)
{
    berth_port *port = port_with_workers(1);
    const char *name = local_name();
    berth_handle *listener = listen_on(port, name);
    fill_listener(port, name);
    struct op cancelled = {0}, patient = {0}, accept = {0};
    CHECK_OK(berth_local_connect(port, op_ticket(&cancelled), NULL, name));
    CHECK_OK(berth_local_connect(port, op_ticket(&patient), NULL, name));
    settle();
    CHECK_OK(op_cancel(&cancelled));
    CHECK_STATUS(op_await(&cancelled).status, BERTH_CANCELLED);
    CHECK(!cancelled.result.opened && !op_done(&patient));
    CHECK_OK(berth_accept(listener, op_ticket(&accept)));
    CHECK_OK(op_await(&patient).status);
    CHECK_OK(berth_port_destroy(port));
}

TEST(local, name_has_one_listener_and_is_free_again_after_its_close)
{
    berth_port *port = port_with_workers(1);
    const char *name = local_name();
    struct op op = {0};
    for (int i = 0; i < 2; i++) {
        AWAIT_STATUS(&op, berth_local_connect(port, op_ticket(&op), NULL, name), BERTH_REFUSED);
        CHECK(!op.result.opened);
        berth_handle *listener = listen_on(port, name), *second = listener;
        CHECK_STATUS(berth_local_listen(port, name, &second), BERTH_ADDRESS_IN_USE);
        CHECK(!second);
        CHECK_OK(berth_accept(listener, op_ticket(&op)));
        close_and_wait(listener);
        CHECK_STATUS(op_await(&op).status, BERTH_CANCELLED);
    }
    CHECK_OK(berth_port_destroy(port));
}

TEST(local, every_byte_of_the_longest_name_counts)
{
    berth_port *port = port_with_workers(1);
    char name[BERTH_LOCAL_NAME_MAX + 2] = {0};
    const char *unique = local_name();
    for (size_t i = 0; i < BERTH_LOCAL_NAME_MAX; i++)
        name[i] = (char)(i < strlen(unique) ? unique[i] : 'a');
    listen_on(port, name);
    connect_to(port, name);
    name[BERTH_LOCAL_NAME_MAX - 1] = 'b';
    struct op op = {0};
    AWAIT_STATUS(&op, berth_local_connect(port, op_ticket(&op), NULL, name), BERTH_REFUSED);
    name[BERTH_LOCAL_NAME_MAX] = 'c';
    berth_handle *listener = NULL;
    CHECK_STATUS(berth_local_listen(port, name, &listener), BERTH_NAME_TOO_LONG);
    CHECK_STATUS(berth_local_connect(port, op_ticket(&op), NULL, name), BERTH_NAME_TOO_LONG);
    CHECK_OK(berth_port_destroy(port));
}

TEST(local, half_close_works_or_is_not_supported_as_the_trait_says)
{
    berth_port *port = port_with_workers(1);
    struct link link = link_open(port, LOCAL);
    struct op op = {0};
    bool works = berth_port_has(port, BERTH_TRAIT_LOCAL_HALF_CLOSE);
    AWAIT_STATUS(&op, berth_half_close(link.writer, op_ticket(&op)),
                 works ? BERTH_OK : BERTH_NOT_SUPPORTED);
    if (works) {
        CHECK_EQ(traffic_receive_to_end(link.reader, 0), 0);
        CHECK_STATUS(berth_send(link.writer, op_ticket(&op), "x", 1), BERTH_CLOSING);
    } else {
        check_carries(link.writer, link.reader);
    }
    check_carries(link.reader, link.writer);
    CHECK_OK(berth_port_destroy(port));
}

TEST(local, pipe_goes_one_way_and_has_no_half_close)
{
    berth_port *port = port_with_workers(1);
    struct link link = link_open(port, PIPE);
    struct op op = {0};
    char byte;
    AWAIT_STATUS(&op, berth_half_close(link.writer, op_ticket(&op)), BERTH_NOT_SUPPORTED);
    AWAIT_STATUS(&op, berth_send(link.reader, op_ticket(&op), "x", 1), BERTH_ACCESS_DENIED);
    AWAIT_STATUS(&op, berth_recv(link.writer, op_ticket(&op), &byte, 1), BERTH_ACCESS_DENIED);
    check_carries(link.writer, link.reader);
    CHECK_OK(berth_port_destroy(port));
}

TEST(local, calls_refuse_bad_arguments)
{
    berth_port *port = port_with_workers(1);
    const char *name = local_name();
    berth_handle *made = NULL, *other = NULL;
    berth_ticket ticket = {0};
    CHECK_INVALID(berth_local_listen(NULL, name, &made));
    CHECK_INVALID(berth_local_listen(port, NULL, &made));
    CHECK_INVALID(berth_local_listen(port, "", &made));
    CHECK_INVALID(berth_local_listen(port, "neither\\form", &made));
    CHECK_INVALID(berth_local_listen(port, name, NULL));
    CHECK_INVALID(berth_local_connect(NULL, &ticket, NULL, name));
    CHECK_INVALID(berth_local_connect(port, NULL, NULL, name));
    CHECK_INVALID(berth_local_connect(port, &ticket, NULL, NULL));
    CHECK_INVALID(berth_local_connect(port, &ticket, NULL, ""));
    CHECK_INVALID(berth_pipe_open(NULL, &made, &other));
    CHECK_INVALID(berth_pipe_open(port, NULL, &other));
    CHECK_INVALID(berth_pipe_open(port, &made, NULL));
    CHECK_EQ(port_stats(port).handles, 0);
    CHECK_INVALID(berth_local_address(link_open(port, LOCAL).writer, &(berth_address){0}));
    CHECK_OK(berth_port_destroy(port));
}

/* win32/pipes.c checks a pipe's rights. */
static void check_mode(berth_handle *client, const char *name, uint32_t mode)
{
    if (on_windows())
        return;
    berth_file_info info;
    struct op op = {0};
    AWAIT_OK(&op,
             berth_file_describe(berth_handle_port(client), op_ticket(&op), NULL, name, 0, &info));
    CHECK_EQ(info.mode, mode);
}

TEST(local, listener_with_a_mode_has_it_and_needs_a_name_of_the_systems)
{
    berth_port *port = port_with_workers(1);
    berth_handle *listener;
    CHECK_STATUS(berth_local_listen_with_mode(port, local_name(), 0666, &listener),
                 BERTH_INVALID_ARGUMENT);
    CHECK_STATUS(berth_local_listen_with_mode(port, BERTH_LOCAL_ABSTRACT "a", 0666, &listener),
                 BERTH_INVALID_ARGUMENT);
    char name[BERTH_LOCAL_NAME_MAX];
    snprintf(name, sizeof name, "%s%s", on_windows() ? "\\\\.\\pipe\\" : "/tmp/", local_name());
    CHECK_STATUS(berth_local_listen_with_mode(port, name, UINT32_MAX, &listener),
                 BERTH_INVALID_ARGUMENT);
    static const uint32_t modes[] = {0600, 0660, 0666};
    for (size_t i = 0; i < COUNT_OF(modes); i++) {
        CHECK_OK(berth_local_listen_with_mode(port, name, modes[i], &listener));
        struct op op = {0};
        berth_handle *client =
            AWAIT_OK(&op, berth_local_connect(port, op_ticket(&op), NULL, name)).opened;
        berth_handle *server = accept_one(listener);
        check_carries(client, server);
        check_mode(client, name, modes[i]);
        close_and_wait(client);
        close_and_wait(server);
        close_and_wait(listener);
    }
    CHECK_OK(berth_port_destroy(port));
}

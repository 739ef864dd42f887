/* Socket cases that only Linux's own calls can bring about. */
#include "linux.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>

/* A listener whose backlog is full answers nobody. */
static berth_address silent_listener(berth_port *port)
{
    berth_address address;
    berth_handle *listener = tcp_listener_open(port, &address);
    CHECK_CALL(listen(descriptor_of(listener), 0));
    tcp_connect(port, &address);
    struct pollfd waiting = {.fd = descriptor_of(listener), .events = POLLIN};
    CHECK_EQ(poll(&waiting, 1, PATIENCE_MS), 1);
    return address;
}

TEST(sockets, connect_that_was_given_up_leaves_no_peer_address)
{
    SKIP_UNDER_GVISOR("TCP_USER_TIMEOUT does not apply to a connect");
    berth_port *port = port_with_workers(1);
    berth_address address = silent_listener(port), peer;
    berth_handle *socket = tcp_open(port, BERTH_IPV4);
    struct op op = {0};
    CHECK_CALL(
        setsockopt(descriptor_of(socket), IPPROTO_TCP, TCP_USER_TIMEOUT, &(int){200}, sizeof(int)));
    CHECK(
        AWAIT(&op, berth_connect(socket, berth_with_timeout(op_ticket(&op), 0), &address)).status);
    CHECK_STATUS(berth_peer_address(socket, &peer), BERTH_NOT_CONNECTED);
    CHECK_EQ(poll(&(struct pollfd){.fd = descriptor_of(socket)}, 1, PATIENCE_MS), 1);
    CHECK_STATUS(berth_peer_address(socket, &peer), BERTH_NOT_CONNECTED);
    CHECK_OK(berth_port_destroy(port));
}

TEST(sockets, connect_that_the_system_gives_up_on_is_timed_out)
{
    SKIP_UNDER_GVISOR("TCP_USER_TIMEOUT does not apply to a connect");
    berth_port *port = port_with_workers(1);
    berth_address address = silent_listener(port);
    berth_handle *client = tcp_open(port, BERTH_IPV4);
    CHECK_CALL(
        setsockopt(descriptor_of(client), IPPROTO_TCP, TCP_USER_TIMEOUT, &(int){50}, sizeof(int)));
    struct op op = {0};
    AWAIT_STATUS(&op, berth_connect(client, op_ticket(&op), &address), BERTH_TIMED_OUT);
    CHECK_EQ(op.result.native_error, ETIMEDOUT);
    CHECK_OK(berth_port_destroy(port));
}

TEST_WITH_WORKERS(sockets, unanswered_connect_can_be_stopped_and_takes_its_sends_with_it)
{
    berth_port *port = port_with_workers(workers);
    berth_address address = silent_listener(port);
    berth_handle *client = tcp_open(port, BERTH_IPV4);
    struct op op = {0}, send = {0};
    CHECK_OK(berth_connect(client, op_ticket(&op), &address));
    CHECK_OK(berth_send(client, op_ticket(&send), "x", 1));
    settle();
    CHECK_OK(op_cancel(&op));
    CHECK_STATUS(op_await(&op).status, BERTH_CANCELLED);
    CHECK_STATUS(op_await(&send).status, BERTH_STREAM_BROKEN);

    uint64_t handles = port_stats(port).handles;
    berth_ticket *ticket = berth_with_timeout(op_ticket(&op), 20 * BERTH_MILLISECOND);
    AWAIT_STATUS(&op, berth_connect_host(port, ticket, NULL, "127.0.0.1", address.port),
                 BERTH_TIMED_OUT);
    EVENTUALLY(port_stats(port).handles == handles);
    CHECK_OK(berth_port_destroy(port));
}

static void leave_dead_socket(const char *path)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    memcpy(address.sun_path, path, strlen(path));
    int dead = socket(AF_UNIX, SOCK_STREAM, 0);
    CHECK_CALL(bind(dead, (struct sockaddr *)&address, sizeof address));
    close(dead);
}

TEST(sockets, local_path_replaces_only_a_dead_socket_and_is_removed_at_close)
{
    berth_port *port = port_with_workers(1);
    char path[BERTH_LOCAL_NAME_MAX];
    snprintf(path, sizeof path, "./%s", unique_name());
    CHECK_CALL(chdir(temporary_folder()));
    berth_handle *listener = NULL, *second = NULL;
    struct op op = {0};
    AWAIT_STATUS(&op, berth_local_connect(port, op_ticket(&op), NULL, path), BERTH_REFUSED);
    close(open(path, O_WRONLY | O_CREAT | O_EXCL, 0600));
    CHECK_STATUS(berth_local_listen(port, path, &listener), BERTH_ADDRESS_IN_USE);
    CHECK_CALL(unlink(path));

    leave_dead_socket(path);
    AWAIT_STATUS(&op, berth_local_connect(port, op_ticket(&op), NULL, path), BERTH_REFUSED);
    CHECK_OK(berth_local_listen(port, path, &listener));
    CHECK_STATUS(berth_local_listen(port, path, &second), BERTH_ADDRESS_IN_USE);
    if (under_gvisor()) /* where only a real connect finds the listener alive */
        check_ended(accept_one(listener));
    AWAIT_OK(&op, berth_local_connect(port, op_ticket(&op), NULL, path));
    check_carries(op.result.opened, accept_one(listener));

    int folder = open(".", O_PATH);
    CHECK_CALL(chdir("/"));
    close_and_wait(listener);
    CHECK(faccessat(folder, path, F_OK, 0) == -1 && errno == ENOENT);
    close(folder);
    CHECK_OK(berth_port_destroy(port));
}

TEST(sockets, closing_a_local_listener_leaves_its_successors_file)
{
    berth_port *port = port_with_workers(1);
    char path[BERTH_LOCAL_NAME_MAX], next[BERTH_LOCAL_NAME_MAX];
    snprintf(path, sizeof path, "./%s", unique_name());
    snprintf(next, sizeof next, "./%s", unique_name());
    CHECK_CALL(chdir(temporary_folder()));
    berth_handle *old = NULL, *successor = NULL, *again = NULL;
    CHECK_OK(berth_local_listen(port, path, &old));
    CHECK_OK(berth_local_listen(port, next, &successor));
    CHECK_STATUS(berth_adopt(port, descriptor_of(old), &again), BERTH_IN_USE);
    CHECK_CALL(rename(next, path));
    close_and_wait(old);
    struct op op = {0};
    AWAIT_OK(&op, berth_local_connect(port, op_ticket(&op), NULL, path));
    check_carries(op.result.opened, accept_one(successor));
    CHECK_CALL(unlink(path));
    CHECK_OK(berth_port_destroy(port));
}

TEST(sockets, lasting_error_in_accept_does_not_keep_the_thread)
{
    forbid_call(SYS_accept4, EPROTO);
    berth_port *port = port_with_workers(1);
    berth_address address;
    berth_handle *listener = tcp_listener_open(port, &address);
    tcp_connect(port, &address);
    struct op op = {0};
    berth_ticket *ticket = berth_with_timeout(op_ticket(&op), 30 * BERTH_MILLISECOND);
    AWAIT_STATUS(&op, berth_accept(listener, ticket), BERTH_TIMED_OUT);

    if (!under_gvisor()) /* where a listener that is shut down is never ready */
        CHECK_CALL(shutdown(descriptor_of(listener), SHUT_RD));
    forbid_call(SYS_accept4, EINVAL);
    berth_time began = berth_now();
    AWAIT_STATUS(&op, berth_accept(listener, op_ticket(&op)), BERTH_INVALID_ARGUMENT);
    CHECK_GE(berth_now() - began, 50 * BERTH_MILLISECOND);
    CHECK_OK(berth_port_destroy(port));
}

TEST(sockets, adopted_listener_with_a_plain_name_still_admits_only_the_same_user)
{
    NEED_KNOWN_PEERS();
    if (geteuid() != 0)
        SKIP("only root can act as another user");
    berth_port *port = port_with_workers(1);
    berth_handle *first = NULL;
    CHECK_OK(berth_local_listen(port, local_name(), &first));
    berth_handle *listener = adopt_descriptor(port, dup(descriptor_of(first)));
    struct sockaddr_un name;
    socklen_t length = sizeof name;
    CHECK_CALL(getsockname(descriptor_of(listener), (struct sockaddr *)&name, &length));
    int clients[] = {socket(AF_UNIX, SOCK_STREAM, 0), socket(AF_UNIX, SOCK_STREAM, 0)};
    for (size_t i = 0; i < COUNT_OF(clients); i++) {
        if (seteuid(i ? 0 : 65534))
            SKIP("there is no other user");
        CHECK_CALL(connect(clients[i], (struct sockaddr *)&name, length));
        CHECK_EQ(write(clients[i], i ? "r" : "n", 1), 1);
    }
    receive_traffic(accept_one(listener), 1, 'r');
    CHECK_OK(berth_port_destroy(port));
}

TEST(sockets, draining_close_gives_longer_to_a_peer_that_has_yet_to_take_the_reply)
{
    berth_port *port = port_with_workers(1);
    struct link link = link_open(port, TCP);
    static char data[4096];
    uint64_t sent = 0;
    for (ssize_t count = 0; count >= 0;) {
        sent += (uint64_t)count;
        traffic_write(data, sizeof data, sent);
        count = send(descriptor_of(link.writer), data, sizeof data, MSG_DONTWAIT);
    }
    struct op op = {0};
    berth_time began = berth_now();
    CHECK_OK(berth_close_draining(link.writer, NULL, AN_HOUR));
    sleep_ms(400); /* more than the short silence */
    send_traffic(link.reader, 1, 0);
    if (berth_now() - began > BERTH_SECOND) {
        CHECK_OK(berth_port_destroy(port));
        SKIP("this machine was too busy to send within the long silence");
    }
    AWAIT_OK(&op, berth_half_close(link.reader, op_ticket(&op)));
    CHECK_EQ(traffic_receive_to_end(link.reader, 0), sent);
    CHECK_OK(berth_port_destroy(port));
}

/* With programs that do not use berth. */
#include "../io/plain_socket.h"
#include "../linux/linux.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/un.h>

static void send_descriptors(int stream, const int *descriptors, size_t count)
{
    union {
        struct cmsghdr header;
        char room[CMSG_SPACE(20 * sizeof(int))];
    } control = {.room = {0}};
    control.header.cmsg_len = CMSG_LEN(count * sizeof(int));
    control.header.cmsg_level = SOL_SOCKET;
    control.header.cmsg_type = SCM_RIGHTS;
    memcpy(CMSG_DATA(&control.header), descriptors, count * sizeof(int));
    struct msghdr message = {.msg_iov = &(struct iovec){"x", 1},
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = CMSG_SPACE(count * sizeof(int))};
    CHECK_EQ(sendmsg(stream, &message, 0), 1);
}

TEST(handover, unwanted_descriptors_are_closed)
{
    berth_port *port = port_with_workers(1);
    int ends[2], many[20];
    berth_address address;
    CHECK_CALL(socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
    berth_handle *stream = adopt_descriptor(port, ends[0]);
    int null = open("/dev/null", O_RDONLY);
    for (size_t i = 0; i < COUNT_OF(many); i++)
        many[i] = i ? null : (int)plain_udp(&address);
    size_t descriptors = process_descriptors();
    send_descriptors(ends[1], &null, 1);
    send_descriptors(ends[1], many, COUNT_OF(many));
    struct op op = {0};
    AWAIT_STATUS(&op, berth_recv_socket(stream, op_ticket(&op)), BERTH_NOT_SUPPORTED);
    berth_handle *socket = AWAIT_OK(&op, berth_recv_socket(stream, op_ticket(&op))).opened;
    CHECK(same_address(local_address(socket), address));
    CHECK_EQ(fcntl(descriptor_of(socket), F_GETFD), FD_CLOEXEC);
    CHECK_EQ(process_descriptors(), descriptors + 1);
    CHECK_OK(berth_port_destroy(port));
}

TEST(handover, another_programs_bytes_stay_and_each_of_its_sockets_is_kept_until_the_close)
{
    berth_port *port = port_with_workers(1);
    int ends[2];
    berth_address addresses[2];
    CHECK_CALL(socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
    berth_handle *stream = adopt_descriptor(port, ends[0]);
    int sent[] = {(int)plain_udp(&addresses[0]), ends[1], (int)plain_udp(&addresses[1])};
    size_t descriptors = process_descriptors();
    for (int i = 0; i < 3; i++)
        send_descriptors(ends[1], sent, COUNT_OF(sent));
    struct op op = {0};
    char text[4] = "";
    for (size_t i = 0; i < 4; i++) {
        if (i == 2)
            AWAIT_OK(&op, berth_recvv(stream, op_ticket(&op),
                                      (berth_buffer[]){{text, 0}, {text, 3}}, 2));
        berth_handle *socket = AWAIT_OK(&op, berth_recv_socket(stream, op_ticket(&op))).opened;
        CHECK(same_address(local_address(socket), addresses[i % 2]));
        CHECK_EQ(fcntl(descriptor_of(socket), F_GETFD), FD_CLOEXEC);
        close_and_wait(socket);
    }
    AWAIT_OK(&op, berth_recv(stream, op_ticket(&op), text + 1, 2));
    CHECK_STR(text, "xx");
    close_and_wait(stream);
    CHECK_EQ(process_descriptors(), descriptors - 1);
    CHECK_OK(berth_port_destroy(port));
}

TEST(handover, socket_that_a_plain_receive_had_no_descriptor_for_is_reported)
{
    SKIP_UNDER_GVISOR("it drops a descriptor without saying so");
    struct link link = link_open(port_with_workers(1), LOCAL);
    struct op op = {0};
    AWAIT_OK(&op, berth_send_socket(link.writer, op_ticket(&op), tcp_pair_open(link.port).server));
    limit_resource(RLIMIT_NOFILE, 1);
    check_carries(link.writer, link.reader);
    limit_resource(RLIMIT_NOFILE, 1024);
    AWAIT_STATUS(&op, berth_recv_socket(link.reader, op_ticket(&op)), BERTH_TOO_MANY_HANDLES);
    CHECK_OK(berth_port_destroy(link.port));
}

TEST(handover, socket_waits_while_no_descriptor_is_free)
{
    struct link link = link_open(port_with_workers(1), LOCAL);
    struct tcp_pair pair = tcp_pair_open(link.port);
    struct op op = {0};
    AWAIT_OK(&op, berth_send_socket(link.writer, op_ticket(&op), pair.server));
    limit_resource(RLIMIT_NOFILE, 1);
    AWAIT_STATUS(&op, berth_recv_socket(link.reader, op_ticket(&op)), BERTH_TOO_MANY_HANDLES);
    limit_resource(RLIMIT_NOFILE, 1024);
    check_carries(pair.client,
                  AWAIT_OK(&op, berth_recv_socket(link.reader, op_ticket(&op))).opened);
    CHECK_OK(berth_port_destroy(link.port));
}

/* The kernel takes a socket out of a set only at its last close, which is now the receiver's. */
TEST(handover, sent_socket_leaves_the_senders_epoll_set)
{
    struct link link = link_open(port_with_workers(1), LOCAL);
    struct tcp_pair pair = tcp_pair_open(link.port);
    struct op op = {0};
    berth_ticket *ticket = berth_with_timeout(op_ticket(&op), BERTH_MILLISECOND);
    AWAIT_STATUS(&op, berth_recv(pair.server, ticket, &(char){0}, 1), BERTH_TIMED_OUT);
    int number = descriptor_of(pair.server);
    AWAIT_OK(&op, berth_send_socket(link.writer, op_ticket(&op), pair.server));
    EVENTUALLY(fcntl(number, F_GETFD) < 0);
    /* Back at its old number, a socket that was still in the set could not be added to it. */
    berth_handle *moved = AWAIT_OK(&op, berth_recv_socket(link.reader, op_ticket(&op))).opened;
    if (descriptor_of(moved) != number)
        moved = adopt_descriptor(link.port, dup2(descriptor_of(moved), number));
    ticket = berth_with_timeout(op_ticket(&op), BERTH_MILLISECOND);
    AWAIT_STATUS(&op, berth_recv(moved, ticket, &(char){0}, 1), BERTH_TIMED_OUT);
    CHECK_OK(berth_port_destroy(link.port));
}

static socklen_t abstract_name(struct sockaddr_un *address, char *name, size_t size)
{
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    int length = snprintf(address->sun_path + 1, 60, "/test/berth-%d", getpid());
    (void)snprintf(name, size, BERTH_LOCAL_ABSTRACT "%.60s", address->sun_path + 1);
    return (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + (size_t)length);
}

TEST(handover, abstract_names_are_those_of_other_programs)
{
    berth_port *port = port_with_workers(1);
    struct sockaddr_un address;
    char name[80];
    socklen_t length = abstract_name(&address, name, sizeof name);
    struct op op = {0};
    berth_handle *listener;
    AWAIT_STATUS(&op, berth_local_connect(port, op_ticket(&op), NULL, name), BERTH_REFUSED);
    int other = socket(AF_UNIX, SOCK_STREAM, 0);
    CHECK_CALL(bind(other, (struct sockaddr *)&address, length));
    CHECK_CALL(listen(other, 1));
    CHECK_STATUS(berth_local_listen(port, name, &listener), BERTH_ADDRESS_IN_USE);
    AWAIT_OK(&op, berth_local_connect(port, op_ticket(&op), NULL, name));
    check_carries(op.result.opened, adopt_descriptor(port, accept(other, NULL, NULL)));
    CHECK_OK(berth_port_destroy(port));
    CHECK_CALL(close(other));

    port = port_with_workers(1);
    CHECK_INVALID(berth_local_listen(port, BERTH_LOCAL_ABSTRACT, &listener));
    CHECK_OK(berth_local_listen(port, name, &listener));
    other = socket(AF_UNIX, SOCK_STREAM, 0);
    CHECK_CALL(connect(other, (struct sockaddr *)&address, length));
    check_carries(accept_one(listener), adopt_descriptor(port, other));
    CHECK_OK(berth_port_destroy(port));
}

TEST(handover, peer_of_another_user_is_told_apart)
{
    NEED_KNOWN_PEERS();
    berth_port *port = port_with_workers(1);
    struct sockaddr_un address;
    char name[80];
    socklen_t length = abstract_name(&address, name, sizeof name);
    berth_handle *listener;
    berth_peer peer;
    CHECK_OK(berth_local_listen(port, name, &listener));
    CHECK_STATUS(berth_local_peer(adopt_descriptor(port, socket(AF_UNIX, SOCK_STREAM, 0)), &peer),
                 BERTH_NOT_CONNECTED);
    if (geteuid() != 0 || setegid(65533) || seteuid(65534))
        SKIP("only root can be another user");
    int other = socket(AF_UNIX, SOCK_STREAM, 0);
    CHECK_CALL(connect(other, (struct sockaddr *)&address, length));
    CHECK(!seteuid(0) && !setegid(0));
    CHECK_OK(berth_local_peer(accept_one(listener), &peer));
    CHECK(!peer.same_user);
    CHECK_STR(peer.user, "65534");
    CHECK_STR(peer.group, "65533");
    CHECK_OK(berth_port_destroy(port));
}

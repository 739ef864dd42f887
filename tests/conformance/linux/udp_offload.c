/* When berth uses GSO and GRO, seen from sockets that it does not read. */
#include "../io/datagrams.h"
#include "../io/plain_socket.h"
#include "linux.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/udp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>

enum { COUNT = 10, SIZE = 100 };

static void set_int(int socket, int level, int name, int value)
{
    CHECK_CALL(setsockopt(socket, level, name, &value, sizeof value));
}

static struct udp_pair pair_without(const char *features, berth_family family)
{
    int probe = socket(AF_INET, SOCK_DGRAM, 0);
    bool offered =
        !setsockopt(probe, IPPROTO_UDP, UDP_GRO, &(int){1}, sizeof(int)) &&
        !getsockopt(probe, IPPROTO_UDP, UDP_SEGMENT, &(int){0}, &(socklen_t){sizeof(int)});
    close(probe);
    if (!offered)
        SKIP("the kernel has no UDP offload");
    set_environment("BERTH_DISABLE", features);
    return udp_pair_open(1, family);
}

static int joining_socket(berth_address *address)
{
    int socket = (int)plain_udp(address);
    set_int(socket, IPPROTO_UDP, UDP_GRO, 1);
    return socket;
}

/* Receives a run on a plain socket, and gives how many messages it came in. */
static int messages_of_run(int socket, size_t bytes)
{
    static char data[65536];
    int messages = 0;
    for (size_t done = 0; done < bytes; messages++) {
        int got = plain_recv(socket, data, sizeof data);
        CHECK_CALL(got);
        traffic_check(data, (size_t)got, done);
        done += (size_t)got;
    }
    return messages;
}

static void run_leaves_as(const char *disabled, int messages)
{
    struct udp_pair pair = pair_without(disabled, BERTH_IPV4);
    int plain = joining_socket(&pair.destination);
    send_run(pair.sender, 48, 1200, pair.destination);
    CHECK_EQ(messages_of_run(plain, (size_t)48 * 1200), messages);
    close(plain);
    CHECK_OK(berth_port_destroy(pair.port));
}
TEST_CALLING(linux_udp, run_leaves_as_one_message, run_leaves_as(NULL, 1))
TEST_CALLING(linux_udp, run_leaves_apart_when_switched_off, run_leaves_as("udp_send_offload", 48))

TEST(linux_udp, option_stops_and_resumes_runs)
{
    struct udp_pair pair = pair_without(NULL, BERTH_IPV4);
    int plain = joining_socket(&pair.destination);
    for (int on = 0; on < 2; on++) {
        CHECK_EQ(udp_option(pair.sender, BERTH_OPTION_SEND_OFFLOAD), !on);
        CHECK_OK(berth_set_option(pair.sender, BERTH_OPTION_SEND_OFFLOAD, on));
        send_run(pair.sender, 8, 100, pair.destination);
        CHECK_EQ(messages_of_run(plain, 800), on ? 1 : 8);
    }
    close(plain);
    CHECK_OK(berth_port_destroy(pair.port));
}

/* The kernel segments only what has a checksum. */
TEST(linux_udp, refused_run_goes_plain_and_runs_are_tried_again_later)
{
    struct udp_pair pair = pair_without(NULL, BERTH_IPV4);
    int plain = joining_socket(&pair.destination);
    set_int(descriptor_of(pair.sender), SOL_SOCKET, SO_NO_CHECK, 1);
    send_run(pair.sender, COUNT, SIZE, pair.destination);
    CHECK_EQ(messages_of_run(plain, (size_t)COUNT * SIZE), COUNT);
    set_int(descriptor_of(pair.sender), SOL_SOCKET, SO_NO_CHECK, 0);
    int batches = 0;
    do {
        CHECK_LE(++batches, 64);
        send_run(pair.sender, COUNT, SIZE, pair.destination);
    } while (messages_of_run(plain, (size_t)COUNT * SIZE) > 1);
    CHECK_GE(batches, 2);
    close(plain);
    CHECK_OK(berth_port_destroy(pair.port));
}

TEST(linux_udp, run_above_the_mtu_is_fragmented_unless_that_is_forbidden)
{
    struct udp_pair pair = pair_without(NULL, BERTH_IPV6);
    set_int(descriptor_of(pair.sender), IPPROTO_IPV6, IPV6_MTU, 1280);
    send_run(pair.sender, COUNT, 2000, pair.destination);
    receive_run(pair.receiver, 0, COUNT, 2000);
    CHECK_OK(berth_set_option(pair.sender, BERTH_OPTION_DONT_FRAGMENT, 1));
    struct op op = {0};
    berth_datagram *run = run_make(COUNT, 2000, pair.destination);
    AWAIT_STATUS(&op, berth_send_batch(pair.sender, op_ticket(&op), run, COUNT), BERTH_TOO_LARGE);
    CHECK_EQ(op.result.bytes, 0);
    CHECK_OK(berth_port_destroy(pair.port));
    free(run);
}

/* The first attempt of a send, and the setting of an option, are on this thread. */
TEST(linux_udp, kernel_without_offload_gets_no_runs)
{
    struct udp_pair pair = pair_without(NULL, BERTH_IPV4);
    berth_address address;
    int plain = joining_socket(&address);
    forbid_call(SYS_getsockopt, ENOPROTOOPT);
    forbid_call(SYS_setsockopt, ENOPROTOOPT);
    send_run(pair.sender, COUNT, SIZE, address);
    CHECK_EQ(messages_of_run(plain, (size_t)COUNT * SIZE), COUNT);
    CHECK_OK(berth_set_option(pair.receiver, BERTH_OPTION_RECV_OFFLOAD, 1));
    CHECK_EQ(udp_option(pair.receiver, BERTH_OPTION_RECV_OFFLOAD), 0);
    close(plain);
    CHECK_OK(berth_port_destroy(pair.port));
}

TEST(linux_udp, sends_that_wait_count_as_queued_bytes)
{
    forbid_call(SYS_sendmmsg, EAGAIN);
    forbid_call(SYS_sendmsg, EAGAIN); /* of which musl makes its sendmmsg */
    struct udp_pair pair = udp_pair_open(1, BERTH_IPV4);
    struct op batch = {0}, one = {0};
    berth_datagram *run = run_make(COUNT, SIZE, pair.destination);
    CHECK_OK(berth_send_batch(pair.sender, op_ticket(&batch), run, COUNT));
    CHECK_OK(berth_send_to(pair.sender, op_ticket(&one), "abc", 3, &pair.destination));
    CHECK_EQ(berth_handle_queued_bytes(pair.sender), COUNT * SIZE + 3);
    op_cancel(&batch);
    CHECK_STATUS(op_await(&batch).status, BERTH_CANCELLED);
    CHECK_EQ(berth_handle_queued_bytes(pair.sender), 3);
    op_cancel(&one);
    CHECK_STATUS(op_await(&one).status, BERTH_CANCELLED);
    CHECK_EQ(berth_handle_queued_bytes(pair.sender), 0);
    CHECK_OK(berth_port_destroy(pair.port));
    free(run);
}

static void receive_two_runs(struct udp_pair pair)
{
    for (int i = 0; i < 2; i++) {
        send_run(pair.sender, COUNT, SIZE, pair.destination);
        receive_run(pair.receiver, 0, COUNT, SIZE);
    }
}

static void gro_is(const char *disabled, bool asked, bool on)
{
    struct udp_pair pair = pair_without(disabled, BERTH_IPV4);
    if (asked)
        CHECK_OK(berth_set_option(pair.receiver, BERTH_OPTION_RECV_OFFLOAD, 1));
    receive_two_runs(pair);
    CHECK_EQ(udp_option(pair.receiver, BERTH_OPTION_RECV_OFFLOAD), on);
    send_run(pair.sender, COUNT, SIZE, pair.destination);
    CHECK_EQ(messages_of_run(descriptor_of(pair.receiver), (size_t)COUNT * SIZE), on ? 1 : COUNT);
    CHECK_OK(berth_port_destroy(pair.port));
}
TEST_CALLING(linux_udp, gro_is_on_when_asked_for, gro_is(NULL, true, true))
TEST_CALLING(linux_udp, gro_never_turns_itself_on, gro_is(NULL, false, false))
TEST_CALLING(linux_udp, gro_can_be_switched_off, gro_is("udp_recv_offload", true, false))

/* The receiver has had the first datagram of a run, and berth holds the others. */
static struct udp_pair pair_in_mid_run(void)
{
    struct udp_pair pair = pair_without(NULL, BERTH_IPV4);
    CHECK_OK(berth_set_option(pair.receiver, BERTH_OPTION_RECV_OFFLOAD, 1));
    send_run(pair.sender, COUNT, SIZE, pair.destination);
    receive_run(pair.receiver, 0, 1, SIZE);
    return pair;
}

/* The watcher may have a thread's state open, but only for a moment. */
static uint64_t lowest_free_descriptor(void)
{
    for (unsigned number = 0;; number++) {
        char path[32], target[32] = "";
        snprintf(path, sizeof path, "/proc/self/fd/%u", number);
        if (readlink(path, target, sizeof target - 1) < 0 || strstr(target, "/task/"))
            return number;
    }
}

TEST(linux_udp, hand_over_that_lacks_a_resource_at_either_end_loses_nothing)
{
    struct udp_pair pair = pair_in_mid_run();
    struct link link = link_open(pair.port, LOCAL);
    struct op op = {0};
    struct rlimit files, sizes;
    CHECK_CALL(getrlimit(RLIMIT_NOFILE, &files));
    CHECK_CALL(getrlimit(RLIMIT_FSIZE, &sizes));
    limit_resource(RLIMIT_FSIZE, SIZE);
    berth_status status = berth_send_socket(link.writer, op_ticket(&op), pair.receiver);
    limit_resource(RLIMIT_FSIZE, sizes.rlim_cur);
    CHECK_STATUS(status, BERTH_TOO_LARGE);
    receive_run(pair.receiver, 1, 2, SIZE);

    limit_resource(RLIMIT_NOFILE, lowest_free_descriptor());
    CHECK_STATUS(berth_send_socket(link.writer, op_ticket(&op), pair.receiver),
                 BERTH_TOO_MANY_HANDLES);
    limit_resource(RLIMIT_NOFILE, files.rlim_cur);
    berth_handle_retain(pair.receiver); /* so that its descriptors do not come free */
    AWAIT_OK(&op, berth_send_socket(link.writer, op_ticket(&op), pair.receiver));

    limit_resource(RLIMIT_NOFILE, lowest_free_descriptor() + 1); /* for the socket alone */
    AWAIT_STATUS(&op, berth_recv_socket(link.reader, op_ticket(&op)), BERTH_TOO_MANY_HANDLES);
    limit_resource(RLIMIT_NOFILE, files.rlim_cur);
    berth_handle_release(pair.receiver);
    receive_run(AWAIT_OK(&op, berth_recv_socket(link.reader, op_ticket(&op))).opened, 2, COUNT,
                SIZE);
    CHECK_OK(berth_port_destroy(pair.port));
}

/* Sends or receives one byte with two descriptors. */
static void pass_two(berth_handle *stream, bool sends, char *byte, int descriptors[2])
{
    union {
        struct cmsghdr header;
        char room[CMSG_SPACE(2 * sizeof(int))];
    } control = {.room = {0}};
    control.header.cmsg_len = CMSG_LEN(2 * sizeof(int));
    control.header.cmsg_level = SOL_SOCKET;
    control.header.cmsg_type = SCM_RIGHTS;
    memcpy(CMSG_DATA(&control.header), descriptors, 2 * sizeof(int));
    struct msghdr message = {.msg_iov = &(struct iovec){byte, 1},
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = sizeof control};
    int socket = descriptor_of(stream);
    CHECK_EQ(sends ? sendmsg(socket, &message, 0) : recvmsg(socket, &message, 0), 1);
    memcpy(descriptors, CMSG_DATA(&control.header), 2 * sizeof(int));
}

/* What berth has sent with a socket is cut short and scrambled, and then given back to it. */
TEST(linux_udp, damaged_datagrams_of_a_hand_over_leave_the_socket_working)
{
    struct udp_pair pair = pair_in_mid_run();
    struct link link = link_open(pair.port, LOCAL);
    struct op op = {0};
    AWAIT_OK(&op, berth_send_socket(link.writer, op_ticket(&op), pair.receiver));
    char byte = 0, whole[4096], damaged[sizeof whole], data[2 * SIZE];
    int original[2] = {0};
    pass_two(link.reader, false, &byte, original);
    ssize_t size = pread(original[1], whole, sizeof whole, 0);
    CHECK_GE(size, (COUNT - 1) * SIZE);
    for (unsigned seed = 0; seed < 300; seed++) {
        unsigned random = seed;
        memcpy(damaged, whole, (size_t)size);
        for (unsigned i = 0; i < seed % 60; i++)
            damaged[rand_r(&random) % size] = (char)rand_r(&random);
        int sent[2] = {original[0], memfd_create("damaged", MFD_ALLOW_SEALING)};
        CHECK_CALL(write(sent[1], damaged, (size_t)(seed % 2 ? rand_r(&random) % size : size)));
        CHECK_CALL(fcntl(sent[1], F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_WRITE));
        pass_two(link.writer, true, &byte, sent);
        close(sent[1]);
        berth_handle *socket = AWAIT_OK(&op, berth_recv_socket(link.reader, op_ticket(&op))).opened;
        AWAIT_OK(&op, berth_send_to(pair.sender, op_ticket(&op), "last", 4, &pair.destination));
        size_t received = 0;
        do {
            CHECK_LE(++received, COUNT);
            AWAIT(&op, berth_recv(socket, op_ticket(&op), data, sizeof data));
        } while (op.result.bytes != 4 || memcmp(data, "last", 4) != 0);
        CHECK(seed || received == COUNT);
        close_and_wait(socket);
    }
    close(original[0]);
    close(original[1]);
    CHECK_OK(berth_port_destroy(pair.port));
}

/* A duplicate is what another process would have. berth also takes no more than it is asked for. */
static void other_reader_gets_single_datagrams(bool adopted)
{
    struct udp_pair pair = pair_without(NULL, BERTH_IPV4);
    int other = adopted ? (int)plain_udp(&pair.destination) : dup(descriptor_of(pair.receiver));
    if (adopted)
        pair.receiver = adopt_descriptor(pair.port, dup(other));
    receive_two_runs(pair);
    send_run(pair.sender, COUNT, SIZE, pair.destination);
    receive_run(pair.receiver, 0, 5, SIZE);
    char data[2 * SIZE];
    CHECK_EQ(plain_recv(other, data, sizeof data), SIZE);
    traffic_check(data, SIZE, (size_t)5 * SIZE);
    receive_run(pair.receiver, 6, COUNT, SIZE);
    close(other);
    CHECK_OK(berth_port_destroy(pair.port));
}
TEST_CALLING(linux_udp, adopted_socket_can_be_shared, other_reader_gets_single_datagrams(true))
TEST_CALLING(linux_udp, socket_given_out_can_be_shared, other_reader_gets_single_datagrams(false))

TEST(linux_udp, adopted_socket_splits_runs_that_another_has_asked_for)
{
    struct udp_pair pair = pair_without("all", BERTH_IPV4);
    int other = (int)plain_udp(&pair.destination);
    pair.receiver = adopt_descriptor(pair.port, dup(other));
    receive_two_runs(pair);
    set_int(other, IPPROTO_UDP, UDP_GRO, 1);
    set_int(other, SOL_SOCKET, SO_TIMESTAMPNS, 1);
    struct udp_pair offloading = pair_without(NULL, BERTH_IPV4);
    send_run(offloading.sender, COUNT, SIZE, pair.destination);
    receive_run(pair.receiver, 0, 1, SIZE);
    receive_run(pair.receiver, 1, COUNT, SIZE);
    close(other);
    CHECK_OK(berth_port_destroy(offloading.port));
    CHECK_OK(berth_port_destroy(pair.port));
}

/* The kernel reports an error once, and here a batch meets it after the rest of a run. */
TEST(linux_udp, refusal_met_in_the_middle_of_a_batch_goes_to_the_next_receive)
{
    struct udp_pair pair = pair_without(NULL, BERTH_IPV4);
    struct op op = {0};
    CHECK_OK(berth_set_option(pair.receiver, BERTH_OPTION_RECV_OFFLOAD, 1));
    AWAIT_OK(&op, berth_connect(pair.receiver, op_ticket(&op), &pair.source));
    send_run(pair.sender, COUNT, SIZE, pair.destination);
    receive_run(pair.receiver, 0, 1, SIZE);
    AWAIT_OK(&op, berth_connect(pair.sender, op_ticket(&op), &pair.source));
    send_run(pair.receiver, 1, SIZE, pair.source);
    berth_datagram *got = run_make(COUNT, SIZE, pair.source);
    AWAIT_OK(&op, berth_recv_batch(pair.receiver, op_ticket(&op), got, COUNT));
    CHECK_EQ(op.result.bytes, COUNT - 1);
    AWAIT_STATUS(&op, berth_recv_batch(pair.receiver, op_ticket(&op), got, COUNT), BERTH_REFUSED);
    CHECK_OK(berth_port_destroy(pair.port));
    free(got);
}

TEST(linux_udp, mark_leaves_the_sockets_dscp_and_congestion_is_reported)
{
    enum { EXPEDITED = 46 << 2 };
    SKIP_UNDER_GVISOR("a send ignores its ECN mark");
    struct udp_pair pair = udp_pair_open(1, BERTH_IPV4);
    berth_address address;
    int plain = (int)plain_udp(&address);
    set_int(plain, IPPROTO_IP, IP_RECVTOS, 1);
    set_int(descriptor_of(pair.sender), IPPROTO_IP, IP_TOS, EXPEDITED | BERTH_ECN_CE);
    struct op op = {0};
    berth_datagram *one = run_make(1, SIZE, address);
    berth_datagram_info info = {.send_ecn = BERTH_ECN_ECT0};
    AWAIT_OK(&op, berth_send_batch_info(pair.sender, op_ticket(&op), one, &info, 1));
    _Alignas(struct cmsghdr) char control[64];
    struct msghdr message = {.msg_control = control, .msg_controllen = sizeof control};
    CHECK_CALL(recvmsg(plain, &message, 0));
    CHECK_EQ(*CMSG_DATA((struct cmsghdr *)(void *)control), EXPEDITED | BERTH_ECN_ECT0);

    CHECK_OK(berth_set_option(pair.receiver, BERTH_OPTION_DATAGRAM_INFO, 1));
    send_run(pair.sender, 1, SIZE, pair.destination);
    AWAIT_OK(&op, berth_recv_batch_info(pair.receiver, op_ticket(&op), one, &info, 1));
    CHECK_EQ(info.received_ecn, BERTH_ECN_CE);
    close(plain);
    CHECK_OK(berth_port_destroy(pair.port));
    free(one);
}

/* The socket's range of ports is one that another socket has. */
TEST(linux_udp, send_or_connect_that_finds_no_free_port_fails_and_can_be_tried_again)
{
    enum { LOCAL_PORT_RANGE = 51 };
    struct udp_pair pair = udp_pair_open(1, BERTH_IPV4);
    berth_handle *socket = udp_open(pair.port, BERTH_IPV4);
    uint32_t range = (uint32_t)pair.source.port << 16 | pair.source.port;
    if (setsockopt(descriptor_of(socket), IPPROTO_IP, LOCAL_PORT_RANGE, &range, sizeof range) ||
        getsockopt(descriptor_of(socket), IPPROTO_IP, LOCAL_PORT_RANGE, &range,
                   &(socklen_t){sizeof range}))
        SKIP("a socket has no range of ports of its own before Linux 6.3");
    struct op op = {0};
    berth_datagram *run = run_make(COUNT, SIZE, pair.destination);
    AWAIT_STATUS(&op, berth_send_to(socket, op_ticket(&op), "x", 1, &pair.destination),
                 BERTH_ADDRESS_UNAVAILABLE);
    AWAIT_STATUS(&op, berth_send_batch(socket, op_ticket(&op), run, COUNT),
                 BERTH_ADDRESS_UNAVAILABLE);
    AWAIT_STATUS(&op, berth_connect(socket, op_ticket(&op), &pair.destination),
                 BERTH_ADDRESS_UNAVAILABLE);
    set_int(descriptor_of(socket), IPPROTO_IP, LOCAL_PORT_RANGE, 0);
    send_run(socket, COUNT, SIZE, pair.destination);
    receive_run(pair.receiver, 0, COUNT, SIZE);
    CHECK_OK(berth_port_destroy(pair.port));
    free(run);
}

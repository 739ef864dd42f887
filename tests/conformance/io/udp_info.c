/* This machine's end of a datagram: the address that it came to or leaves from, and its marks. */
#include "datagrams.h"
#include "probes.h"

#include <stdlib.h>
#include <string.h>

static void need_send_control(void)
{
    need_behaviour(SEND_CONTROL);
    SKIP_UNDER_GVISOR("a send ignores its source address and ECN mark");
}

static berth_address address_of(const char *host, uint16_t port)
{
    berth_address address;
    CHECK_OK(berth_address_parse(host, port, &address));
    return address;
}

/* The receiver is bound to the wildcard, and an IPv6 one takes IPv4 too. */
static struct udp_pair server_open(berth_family family, const char *asked_at)
{
    struct udp_pair pair = {.port = port_with_workers(1), .destination = address_of(asked_at, 0)};
    need_family(pair.port, family);
    pair.sender = udp_bound(pair.port, pair.destination.family, &pair.source);
    pair.receiver = udp_open(pair.port, family);
    CHECK_OK(berth_set_option(pair.receiver, BERTH_OPTION_DATAGRAM_INFO, 1));
    if (family == BERTH_IPV6)
        CHECK_OK(berth_set_option(pair.receiver, BERTH_OPTION_IPV6_ONLY, 0));
    CHECK_OK(berth_bind(pair.receiver, &(berth_address){.family = family}));
    pair.destination.port = local_address(pair.receiver).port;
    return pair;
}

static void receive_with_info(berth_handle *socket, berth_datagram *got, berth_datagram_info *infos,
                              size_t count)
{
    struct op op = {0};
    memset(infos, 0xAA, count * sizeof *infos);
    for (size_t done = 0; done < count; done += op.result.bytes)
        AWAIT_OK(&op, berth_recv_batch_info(socket, op_ticket(&op), got + done, infos + done,
                                            count - done));
}

static berth_address source_of_next(berth_handle *socket)
{
    struct op op = {0};
    berth_address from;
    char data[100];
    AWAIT_OK(&op, berth_recv_from(socket, op_ticket(&op), data, sizeof data, &from));
    return from;
}

static void ask(berth_family family, const char *asked_at, const char *seen_as, bool answers)
{
    enum { COUNT = 5 };
    if (answers)
        need_send_control();
    struct udp_pair pair = server_open(family, asked_at);
    berth_datagram *got = run_make(COUNT, 10, pair.source);
    berth_datagram_info infos[COUNT];
    send_run(pair.sender, COUNT, 10, pair.destination);
    receive_with_info(pair.receiver, got, infos, COUNT);
    for (size_t i = 0; i < COUNT; i++) {
        CHECK(same_address(infos[i].local, address_of(seen_as, 0)));
        CHECK_EQ(infos[i].interface_index, LOOPBACK_INTERFACE);
        CHECK(!infos[i].to_group && !infos[i].received_ecn && !infos[i].send_ecn);
    }
    struct op op = {0};
    if (answers)
        AWAIT_OK(&op, berth_send_batch_info(pair.receiver, op_ticket(&op), got, infos, COUNT));
    for (size_t i = 0; answers && i < COUNT; i++)
        CHECK(same_address(source_of_next(pair.sender), pair.destination));
    CHECK_OK(berth_port_destroy(pair.port));
    free(got);
}
TEST_CALLING(udp_info, server_sees_the_ipv4_address_asked,
             ask(BERTH_IPV4, "127.0.0.2", "127.0.0.2", false))
TEST_CALLING(udp_info, server_sees_the_ipv6_address_asked, ask(BERTH_IPV6, "::1", "::1", false))
TEST_CALLING(udp_info, server_sees_the_mapped_address_asked,
             ask(BERTH_IPV6, "127.0.0.2", "::ffff:127.0.0.2", false))
TEST_CALLING(udp_info, server_answers_from_the_ipv4_address_asked,
             ask(BERTH_IPV4, "127.0.0.2", "127.0.0.2", true))
TEST_CALLING(udp_info, server_answers_from_the_ipv6_address_asked,
             ask(BERTH_IPV6, "::1", "::1", true))
TEST_CALLING(udp_info, server_answers_from_the_mapped_address_asked,
             ask(BERTH_IPV6, "127.0.0.2", "::ffff:127.0.0.2", true))

/* There are more of them than one step takes. */
TEST(udp_info, each_datagram_of_a_batch_leaves_from_its_own_address)
{
    enum { COUNT = 150 };
    need_send_control();
    struct udp_pair pair = server_open(BERTH_IPV4, "127.0.0.1");
    berth_datagram *run = run_make(COUNT, 10, pair.source);
    static berth_datagram_info infos[COUNT];
    for (size_t i = 0; i < COUNT; i++) {
        infos[i].local = pair.destination;
        infos[i].local.bytes[3] = (uint8_t)(1 + i / 2);
    }
    struct op op = {0};
    AWAIT_OK(&op, berth_send_batch_info(pair.receiver, op_ticket(&op), run, infos, COUNT));
    for (size_t i = 0; i < COUNT; i++)
        CHECK(same_address(source_of_next(pair.sender), infos[i].local));
    CHECK_OK(berth_port_destroy(pair.port));
    free(run);
}

TEST(udp_info, batch_stops_at_a_source_that_this_machine_does_not_have)
{
    need_send_control();
    struct udp_pair pair = udp_pair_open(1, BERTH_IPV4);
    berth_datagram *run = run_make(4, 10, pair.destination);
    berth_datagram_info infos[4] = {0};
    infos[2].local = infos[3].local = address_of("192.0.2.99", 0); /* reserved for examples */
    struct op op = {0};
    AWAIT(&op, berth_send_batch_info(pair.sender, op_ticket(&op), run, infos, 4));
    CHECK(op.result.status != BERTH_OK && op.result.bytes == 2);
    receive_run(pair.receiver, 0, 2, 10);
    CHECK_OK(berth_port_destroy(pair.port));
    free(run);
}

TEST(udp_info, broadcast_is_answered_from_an_address_of_the_interface)
{
    SKIP_UNDER_GVISOR("IP_PKTINFO does not show a broadcast");
    need_behaviour(BROADCAST_FLAG);
    struct udp_pair pair = server_open(BERTH_IPV4, "127.255.255.255");
    CHECK_OK(berth_set_option(pair.sender, BERTH_OPTION_BROADCAST, 1));
    berth_datagram *got = run_make(3, 10, pair.source);
    berth_datagram_info infos[3];
    send_run(pair.sender, 3, 10, pair.destination);
    receive_with_info(pair.receiver, got, infos, 3);
    CHECK(infos[2].to_group && same_address(infos[2].local, address_of("127.255.255.255", 0)));
    struct op op = {0};
    AWAIT_OK(&op, berth_send_batch_info(pair.receiver, op_ticket(&op), got, infos, 3));
    CHECK(same_address(source_of_next(pair.sender), loopback(BERTH_IPV4, pair.destination.port)));
    CHECK_OK(berth_port_destroy(pair.port));
    free(got);
}

/* The sender is connected, so that only its peer says which IP carries the datagrams. */
static void marks_arrive(berth_family family, const char *to)
{
    static const uint8_t marks[] = {BERTH_ECN_ECT0, BERTH_ECN_ECT0, BERTH_ECN_NONE,
                                    BERTH_ECN_ECT1, BERTH_ECN_ECT1, BERTH_ECN_ECT0};
    need_send_control();
    struct udp_pair pair = server_open(family, to);
    struct op op = {0};
    berth_handle *sender = udp_open(pair.port, family);
    if (family == BERTH_IPV6)
        CHECK_OK(berth_set_option(sender, BERTH_OPTION_IPV6_ONLY, 0));
    AWAIT_OK(&op, berth_connect(sender, op_ticket(&op), &pair.destination));
    berth_datagram *run = run_make(sizeof marks, 10, (berth_address){0});
    berth_datagram_info infos[sizeof marks] = {0};
    for (size_t i = 0; i < sizeof marks; i++)
        infos[i].send_ecn = marks[i];
    AWAIT_OK(&op, berth_send_batch_info(sender, op_ticket(&op), run, infos, sizeof marks));
    receive_with_info(pair.receiver, run, infos, sizeof marks);
    for (size_t i = 0; i < sizeof marks; i++) {
        CHECK_EQ(infos[i].received_ecn, marks[i]);
        CHECK_EQ(infos[i].send_ecn, BERTH_ECN_NONE);
    }
    CHECK_OK(berth_port_destroy(pair.port));
    free(run);
}
TEST_CALLING(udp_info, marks_arrive_over_ipv4, marks_arrive(BERTH_IPV4, "127.0.0.1"))
TEST_CALLING(udp_info, marks_arrive_over_ipv6, marks_arrive(BERTH_IPV6, "::1"))
TEST_CALLING(udp_info, marks_arrive_over_mapped_ipv4, marks_arrive(BERTH_IPV6, "::ffff:127.0.0.1"))

/* Only over IPv6 can a datagram exceed the 65,536 bytes of Linux's loopback interface. */
TEST(udp_info, datagram_that_must_not_be_fragmented_is_too_large_for_its_interface)
{
    enum { SIZE = 65520 };
    SKIP_UNDER_GVISOR("fragmenting cannot be forbidden");
    if (on_windows() && !lack_of(LOOPBACK_WITHOUT_LIMIT))
        SKIP("Windows' loopback interface has no limit");
    struct udp_pair pair = udp_pair_open(1, BERTH_IPV6);
    berth_datagram *one = run_make(1, SIZE, pair.destination);
    struct op op = {0};
    CHECK_OK(berth_set_option(pair.sender, BERTH_OPTION_DONT_FRAGMENT, 1));
    AWAIT_STATUS(&op, berth_send_batch(pair.sender, op_ticket(&op), one, 1), BERTH_TOO_LARGE);
    CHECK_OK(berth_set_option(pair.sender, BERTH_OPTION_DONT_FRAGMENT, 0));
    AWAIT_OK(&op, berth_send_batch(pair.sender, op_ticket(&op), one, 1));
    receive_run(pair.receiver, 0, 1, SIZE);
    CHECK_OK(berth_port_destroy(pair.port));
    free(one);
}

TEST(udp_info, calls_refuse_bad_arguments)
{
    struct udp_pair pair = server_open(BERTH_IPV6, "::1");
    berth_datagram *one = run_make(1, 10, pair.source);
    berth_ticket ticket = {0};
    berth_datagram_info good = {0};
    const berth_datagram_info bad[] = {{.send_ecn = BERTH_ECN_CE},
                                       {.send_ecn = 4},
                                       {.local = loopback(BERTH_IPV4, 0)},
                                       {.local = address_of("::ffff:127.0.0.1", 0)},
                                       {.reserved = {[16] = 1}}};
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        CHECK_INVALID(berth_send_batch_info(pair.receiver, &ticket, one, &bad[i], 1));
    CHECK_INVALID(berth_send_batch_info(pair.receiver, &ticket, one, NULL, 1));
    CHECK_INVALID(berth_send_batch_info(NULL, &ticket, one, &good, 1));
    CHECK_INVALID(berth_recv_batch_info(pair.receiver, &ticket, one, NULL, 1));
    CHECK_INVALID(berth_recv_batch_info(pair.receiver, &ticket, one, &good, 0));
    CHECK_INVALID(berth_recv_batch_info(pair.sender, &ticket, one, &good, 1));
    CHECK_INVALID(berth_recv_batch_info(NULL, &ticket, one, &good, 1));
    CHECK_OK(berth_port_destroy(pair.port));
    free(one);
}

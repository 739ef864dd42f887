/* Socket options. */
#include "links.h"

static int32_t option_of(berth_handle *socket, berth_option option)
{
    int32_t value = -1;
    CHECK_OK(berth_get_option(socket, option, &value));
    return value;
}

struct range {
    berth_option option;
    int32_t least, most;
};

static void check_ranges(berth_handle *socket, const struct range *ranges, size_t count)
{
    for (const struct range *range = ranges; range < ranges + count; range++) {
        CHECK_OK(berth_set_option(socket, range->option, range->most));
        CHECK_INVALID(berth_set_option(socket, range->option, range->most + 1));
        CHECK_INVALID(berth_set_option(socket, range->option, range->least - 1));
        CHECK_EQ(option_of(socket, range->option), range->most);
        CHECK_OK(berth_set_option(socket, range->option, range->least));
        CHECK_EQ(option_of(socket, range->option), range->least);
    }
}

static void options_hold(berth_family family)
{
    static const struct range tcp[] = {{BERTH_OPTION_NO_DELAY, 0, 1},
                                       {BERTH_OPTION_KEEP_ALIVE, 0, 32767},
                                       {BERTH_OPTION_RESET_ON_CLOSE, 0, 1},
                                       {BERTH_OPTION_HOP_LIMIT, 1, 255}};
    static const struct range udp[] = {{BERTH_OPTION_HOP_LIMIT, 1, 255},
                                       {BERTH_OPTION_BROADCAST, 0, 1},
                                       {BERTH_OPTION_DATAGRAM_INFO, 0, 1},
                                       {BERTH_OPTION_SHARE_ADDRESS, 0, 1}};
    static const struct range multicast[] = {{BERTH_OPTION_MULTICAST_LOOP, 0, 1},
                                             {BERTH_OPTION_MULTICAST_HOPS, 0, 255}};
    berth_port *port = port_with_workers(1);
    need_family(port, family);
    check_ranges(tcp_open(port, family), tcp, COUNT_OF(tcp));
    berth_handle *socket = NULL;
    CHECK_OK(berth_udp_open(port, family, &socket));
    check_ranges(socket, udp, COUNT_OF(udp));
    if (!under_gvisor()) /* where it is refused */
        check_ranges(socket, &(struct range){BERTH_OPTION_DONT_FRAGMENT, 0, 1}, 1);
    if (under_gvisor() && family == BERTH_IPV6) {
        for (int option = BERTH_OPTION_MULTICAST_LOOP; option <= BERTH_OPTION_MULTICAST_INTERFACE;
             option++)
            CHECK_STATUS(berth_set_option(socket, option, 1), BERTH_NOT_SUPPORTED);
    } else {
        check_ranges(socket, multicast, COUNT_OF(multicast));
        CHECK_OK(berth_set_option(socket, BERTH_OPTION_MULTICAST_INTERFACE, 0));
    }
    CHECK_OK(berth_port_destroy(port));
}

TEST_CALLING(option, reads_back_over_its_whole_range__ipv4, options_hold(BERTH_IPV4))
TEST_CALLING(option, reads_back_over_its_whole_range__ipv6, options_hold(BERTH_IPV6))

TEST(option, buffer_sizes_follow_what_is_asked)
{
    berth_port *port = port_with_workers(1);
    berth_handle *socket = tcp_open(port, BERTH_IPV4);
    for (int option = BERTH_OPTION_SEND_BUFFER; option <= BERTH_OPTION_RECV_BUFFER; option++) {
        for (int32_t size = 8192; size <= 65536; size *= 8) {
            CHECK_OK(berth_set_option(socket, option, size));
            CHECK(option_of(socket, option) >= size && option_of(socket, option) <= 2 * size);
        }
        CHECK_INVALID(berth_set_option(socket, option, 0));
    }
    CHECK_OK(berth_port_destroy(port));
}

TEST(option, accepted_connection_inherits_from_its_listener)
{
    static const int32_t values[] = {1, 77, 24576, 40960, 1};
    berth_port *port = port_with_workers(1);
    berth_address address;
    berth_handle *listener = tcp_listener_open(port, &address);
    for (int option = 0; option < (int)COUNT_OF(values); option++)
        CHECK_OK(berth_set_option(listener, option, values[option]));
    for (int client = 0; client < 2; client++) {
        tcp_connect(port, &address);
        berth_handle *server = accept_one(listener);
        for (int option = 0; option < (int)COUNT_OF(values); option++)
            CHECK_MSG(option_of(server, option) == option_of(listener, option),
                      "option %d is %d, not %d", option, (int)option_of(server, option),
                      (int)option_of(listener, option));
    }
    CHECK_OK(berth_port_destroy(port));
}

TEST(option, ipv6_only_starts_on_and_can_be_turned_off_to_serve_ipv4)
{
    berth_port *port = port_with_workers(1);
    need_family(port, BERTH_IPV6);
    berth_handle *udp = NULL, *listener = tcp_open(port, BERTH_IPV6);
    CHECK_OK(berth_udp_open(port, BERTH_IPV6, &udp));
    CHECK_EQ(option_of(udp, BERTH_OPTION_IPV6_ONLY), 1);
    CHECK_EQ(option_of(listener, BERTH_OPTION_IPV6_ONLY), 1);
    CHECK_OK(berth_set_option(listener, BERTH_OPTION_IPV6_ONLY, 0));
    berth_address address;
    CHECK_OK(berth_address_parse("::ffff:127.0.0.1", 0, &address));
    CHECK_OK(berth_bind(listener, &address));
    CHECK_OK(berth_listen(listener, 0));
    address = loopback(BERTH_IPV4, local_address(listener).port);
    berth_handle *client = tcp_connect(port, &address);
    check_carries(client, accept_one(listener));
    CHECK_OK(berth_port_destroy(port));
}

TEST(option, is_refused_where_it_does_not_apply)
{
    berth_port *port = port_with_workers(1);
    berth_handle *udp = NULL, *tcp = tcp_open(port, BERTH_IPV4);
    CHECK_OK(berth_udp_open(port, BERTH_IPV4, &udp));
    int32_t value;
    CHECK_INVALID(berth_set_option(NULL, BERTH_OPTION_NO_DELAY, 1));
    CHECK_INVALID(berth_set_option(udp, BERTH_OPTION_NO_DELAY, 1));
    CHECK_INVALID(berth_set_option(tcp, BERTH_OPTION_BROADCAST, 1));
    CHECK_INVALID(berth_set_option(tcp, BERTH_OPTION_IPV6_ONLY, 1));
    CHECK_INVALID(berth_set_option(tcp, (berth_option)17, 0));
    CHECK_INVALID(berth_set_option(tcp, (berth_option)-1, 0));
    CHECK_INVALID(berth_set_option(link_open(port, PIPE).writer, BERTH_OPTION_SEND_BUFFER, 4096));
    CHECK_INVALID(berth_get_option(NULL, BERTH_OPTION_NO_DELAY, &value));
    CHECK_INVALID(berth_get_option(tcp, BERTH_OPTION_NO_DELAY, NULL));
    CHECK_INVALID(berth_get_option(tcp, (berth_option)17, &value));
    CHECK_INVALID(berth_get_option(udp, BERTH_OPTION_MULTICAST_INTERFACE, &value));
    CHECK_OK(berth_port_destroy(port));
}

#include "links.h"
#include "probes.h"

#include <string.h>

TEST(address, is_formatted_in_its_shortest_form)
{
    static const struct {
        const char *host;
        uint16_t port;
        const char *text;
    } cases[] = {
        {"127.0.0.1", 80, "127.0.0.1:80"},
        {"0.0.0.0", 0, "0.0.0.0:0"},
        {"255.255.255.255", 65535, "255.255.255.255:65535"},
        {"::1", 80, "[::1]:80"},
        {"[::1]", 80, "[::1]:80"},
        {"::", 1, "[::]:1"},
        {"2001:0DB8:0:0:0:0:0:00aB", 443, "[2001:db8::ab]:443"},
        {"::ffff:192.0.2.1", 7, "[::ffff:192.0.2.1]:7"},
        {"fe80::1%2", 9, "[fe80::1%2]:9"},
        {"[ffff:ffff:ffff:ffff:ffff:ffff:ffff:ffff%4294967295]", 65535,
         "[ffff:ffff:ffff:ffff:ffff:ffff:ffff:ffff%4294967295]:65535"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        berth_address address;
        char text[BERTH_ADDRESS_TEXT_MAX];
        CHECK_OK(berth_address_parse(cases[i].host, cases[i].port, &address));
        CHECK_OK(berth_address_format(&address, text, sizeof text));
        CHECK_STR(text, cases[i].text);
    }
}

TEST(address, fields_are_as_documented_and_the_rest_is_zero)
{
    berth_address address;
    memset(&address, 0xAA, sizeof address);
    CHECK_OK(berth_address_parse("192.0.2.7", 258, &address));
    CHECK(same_address(address, (berth_address){BERTH_IPV4, 258, 0, {192, 0, 2, 7}}));
    CHECK_OK(berth_address_parse("fe80::102%3", 1, &address));
    CHECK(same_address(address, (berth_address){BERTH_IPV6, 1, 3, {0xFE, 0x80, [14] = 1, 2}}));
}

TEST(address, scope_may_be_the_name_of_an_interface)
{
    bool as_windows = on_windows() && !lack_of(WINDOWS_INTERFACE_NAMES);
    const char *host = as_windows ? "fe80::1%loopback_0" : "[fe80::1%lo]";
    berth_address address;
    CHECK_OK(berth_address_parse(host, 1, &address));
    CHECK(same_address(address, (berth_address){BERTH_IPV6, 1, 1, {0xFE, 0x80, [15] = 1}}));
}

TEST(address, parse_refuses_all_but_a_numeric_host)
{
    static const char *const hosts[] = {"",
                                        "localhost",
                                        "1.2.3",
                                        "1",
                                        "1.2.3.4.5",
                                        "256.0.0.1",
                                        "1.2.3.4 ",
                                        " 1.2.3.4",
                                        "0x7f.0.0.1",
                                        "1.2.3.4:80",
                                        "[1.2.3.4]",
                                        "1.2.3.4%1",
                                        "[::1",
                                        "::1]",
                                        "[::1]:80",
                                        "[",
                                        "[]",
                                        "[[::1]]",
                                        ":",
                                        ":::",
                                        "1::2::3",
                                        "12345::",
                                        "::g",
                                        "fe80::1%",
                                        "%1",
                                        "fe80::1%eth",
                                        "fe80::1%-1",
                                        "\xC3\xA9",
                                        "1:2:3:4:5:6:7",
                                        "010.0.0.1",
                                        "fe80::1%4294967296"};
    berth_address address = loopback(BERTH_IPV4, 5);
    for (size_t i = 0; i < COUNT_OF(hosts); i++)
        CHECK_MSG(berth_address_parse(hosts[i], 1, &address) == BERTH_INVALID_ARGUMENT,
                  "\"%s\" was taken", hosts[i]);
    char endless[4096] = {0};
    memset(endless, ':', sizeof endless - 1);
    CHECK_INVALID(berth_address_parse(endless, 1, &address));
    CHECK_INVALID(berth_address_parse(NULL, 1, &address));
    CHECK_INVALID(berth_address_parse("::1", 1, NULL));
    CHECK(same_address(address, loopback(BERTH_IPV4, 5)));
}

TEST(address, format_never_cuts_or_overruns)
{
    berth_address address = loopback(BERTH_IPV4, 80);
    char text[BERTH_ADDRESS_TEXT_MAX];
    for (size_t size = 1; size < sizeof "127.0.0.1:80"; size++) {
        memset(text, '#', sizeof text);
        CHECK_INVALID(berth_address_format(&address, text, size));
        CHECK(text[0] == '\0' && text[size] == '#');
    }
    CHECK_OK(berth_address_format(&address, text, sizeof "127.0.0.1:80"));
    CHECK_INVALID(berth_address_format(&address, text, 0));
    CHECK_STR(text, "127.0.0.1:80");
    CHECK_STATUS(berth_address_format(&(berth_address){0}, text, sizeof text),
                 BERTH_INVALID_ARGUMENT);
    CHECK_STR(text, "");
    CHECK_INVALID(berth_address_format(NULL, text, sizeof text));
    CHECK_INVALID(berth_address_format(&address, NULL, sizeof text));
}

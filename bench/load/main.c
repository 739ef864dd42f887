/* berth-load: drives a server, verifies every byte of its replies, and prints the rate. */
#include "load.h"

#include <string.h>

enum { REQUEST_MAX = 16 << 20 };

static const struct {
    const char *name;
    load_mode *prepare;
    const char *unit;
} modes[] = {
    {"echo", load_echo, "verified echoes"},
    {"paced", load_paced, "verified echoes"},
    {"fan-out", load_fan_out, "verified messages"},
    {"idle", load_idle, "requests"},
    {"trickle", load_trickle, "verified echoes"},
    {"http", load_http, "verified responses"},
    {"stall", load_stall, "probes"},
    {"redis", load_redis, "verified commands"},
    {"publish", load_publish, "verified deliveries"},
    {"handshake", load_handshake, "full handshakes"},
#ifndef _WIN32
    {"connect", load_connect, "connections"},
    {"nbd-reads", load_nbd_reads, "verified reads"},
    {"nbd-writes", load_nbd_writes, "writes"},
    {"udp", load_udp, "verified datagrams"},
#endif
};

int main(int argc, char **argv)
{
    load_settings load = {.connections = 64,
                          .size = 64,
                          .pipeline = 1,
                          .rate = 10000,
                          .line = "sleep 100",
                          .file = "",
                          .ca_file = ""};
    const char *host = "127.0.0.1";
    const char *mode = "echo";
    uint32_t port = 0;
    const example_option options[] = {
        {"--host ADDR", "the server's address (default 127.0.0.1)", .text = &host},
        {"--port N", "the server's port; required", &port, 1, UINT16_MAX, NULL},
        {"--connections N", "how many at once (default 64)", &load.connections, 1, 1000000, NULL},
        {"--size N", "bytes in a message (default 64)", &load.size, 1, REQUEST_MAX, NULL},
        {"--pipeline N", "messages sent together (default 1)", &load.pipeline, 1, 1024, NULL},
        BENCH_SECONDS_OPTION,
        {"--mode NAME",
         "echo (default), paced, fan-out, idle, trickle, http, stall, redis, publish, handshake; "
         "on Linux also connect, nbd-reads, nbd-writes, udp",
         .text = &mode},
        {"--rate N", "paced: requests a second (default 10000)", &load.rate, 1, 10000000, NULL},
        {"--idle N", "stall: silent connections beside (default 0)", &load.idle, 0, 1000000, NULL},
        {"--line TEXT", "stall: the request that blocks (default 'sleep 100')", .text = &load.line},
        {"--file PATH", "http: a file in the server's root; stall: one to overwrite each time",
         .text = &load.file},
        {"--ca FILE", "use TLS, with a server that FILE vouches for", .text = &load.ca_file},
        {0}};
    bench_parse("berth-load",
                "Drives a server and verifies its replies. Any mismatch or error exits with 1.",
                options, argc, argv);
    if (!port)
        example_usage_error("missing --port N");
    if (berth_address_parse(host, (uint16_t)port, &load.server) != BERTH_OK)
        example_usage_error("--host must be a numeric address, not '%s'", host);
    if ((uint64_t)load.size * load.pipeline > REQUEST_MAX)
        example_usage_error("--size times --pipeline must be at most %d", REQUEST_MAX);

    for (size_t i = 0; i < sizeof modes / sizeof *modes; i++) {
        if (strcmp(mode, modes[i].name) == 0) {
            bench_take_turns(modes[i].prepare(&load), modes[i].unit);
            return 0;
        }
    }
    example_usage_error("unknown mode '%s'", mode);
}

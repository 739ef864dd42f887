/* berth-kv's peer: becomes redis-server, with no persistence, on a free loopback port. */
#include "bench.h"
#include "reserved_port.h"

#include <stdio.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    const char *server = "redis-server";
    const example_option options[] = {
        {"--server PATH", "another program that takes its options", .text = &server}, {0}};
    bench_parse("redis-kv", "Runs redis-server in memory.", options, argc, argv);
    char port[8];
    (void)snprintf(port, sizeof port, "%d", reserved_port());

    /* Debian's redis-server is a link to this program of redis-tools, which acts by the name that
     * it is given. Unlike the server's package, that one starts no service. */
    char *arguments[] = {"redis-server", "--bind", "127.0.0.1", "--port",    port,
                         "--save",       "",       "--logfile", "/dev/null", NULL};
    execvp(server, arguments);
    if (argc > 1)
        bench_system(-1, "cannot run the server");
    return (int)bench_system(execvp("redis-check-rdb", arguments), "cannot run redis-server");
}

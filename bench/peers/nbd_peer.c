/* berth-nbd's peers: becomes qemu-nbd or nbdkit, on a free port. */
#include "bench.h"
#include "reserved_port.h"

#include <stdio.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    const char *program = NULL;
    const example_option options[] = {
        {"-- COMMAND...", "the server and its arguments, but for --port", .text = &program}, {0}};
    bench_parse("nbd-peer", "Runs an NBD server.", options, argc, argv);

    char port[16];
    (void)snprintf(port, sizeof port, "--port=%d", reserved_port());
    const char **arguments = bench_allocate((size_t)argc + 1, sizeof *arguments);
    arguments[0] = program;
    arguments[1] = port;
    for (size_t i = 1; example_command[i]; i++)
        arguments[i + 1] = example_command[i];
    /* qemu-nbd reports each client that leaves abruptly, as the probe and the load both do. */
    if (!freopen("/dev/null", "w", stderr))
        return 1;
    return (int)bench_system(execvp(program, (char **)arguments), "cannot run the server");
}

/* berth-nbd: serves a file or a block device to NBD clients. docs/examples.md describes it. */
#include "client.h"
#include "example.h"

static int run_server(int argc, char **argv)
{
    static disk d;
    static disk_job flush = {.disk = &d, .request = {.command = NBD_FLUSH}};
    uint32_t host_port = 0;
    berth_port_options settings = {.size = sizeof settings};
    const example_option options[] = {
        EXAMPLE_PORT_OPTION(&host_port),
        EXAMPLE_THREADS_OPTION(&settings.concurrency),
        {"--unbuffered", "bypass the system's cache", .number = &d.unbuffered},
        {"FILE", "an existing file or block device, which keeps its size", .text = &d.path},
        {0},
    };
    example_parse("berth-nbd", "Serves a file as a disk on 127.0.0.1, over the NBD protocol.",
                  options, argc, argv);

    berth_port *port;
    example_check(berth_port_create(&settings, &port), "cannot create the port");
    example_check(berth_pool_start(port, NULL), "cannot start the pool");
    example_check(example_run_task(port, disk_open(&d)), "cannot open %s", d.path);
    example_serve_tasks(example_listen(port, "127.0.0.1", host_port), client_spawn, &d);
    example_check(example_run_task(port, disk_run(&flush)), "cannot flush %s", d.path);
    example_check(berth_port_destroy(port), "cannot destroy the port");
    return 0;
}

int main(int argc, char **argv)
{
    return berth_service_main(argc, argv, run_server);
}

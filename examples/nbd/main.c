/* berth-nbd: serves a file or a block device to NBD clients. docs/examples.md describes it.
 *
 * Every client is a child of the server's task, so when that ends they are all cancelled and waited
 * for. The last flush comes after them, and before the port is shut down. */
#include "client.h"
#include "example.h"

typedef struct server {
    berth_task task;
    berth_handle *listener;
    disk disk;
    disk_job flush;
    berth_branch on_stop, on_client;
} server;

static BERTH_TASK(open_disk, server, s)
{
    do
        BERTH_AWAIT(disk_open(&s->disk, BERTH_PORT, BERTH_TICKET));
    while (disk_opened(&s->disk, &BERTH_RESULT));
}
BERTH_END

static BERTH_TASK(accept_clients, server, s)
{
    do {
        BERTH_TRY(BERTH_FIRST_OF(
            BERTH_BRANCH(&s->on_stop, berth_stop_requested(BERTH_PORT, BERTH_TICKET, NULL)),
            BERTH_BRANCH(&s->on_client, berth_accept(s->listener, BERTH_TICKET))));
        if (s->on_client.result.opened)
            client_spawn(BERTH_SELF, &s->disk, s->on_client.result.opened);
        else if (s->on_client.won)
            example_warn(s->on_client.result.status, "cannot accept");
    } while (s->on_stop.result.status == BERTH_CANCELLED);
    return s->on_stop.result.status;
}
BERTH_END

static berth_status result_of(berth_task *task)
{
    example_check(berth_task_wait(task, BERTH_FOREVER), "cannot wait for a task");
    return berth_task_status(task);
}

int main(int argc, char **argv)
{
    static server s = {.flush = {.disk = &s.disk, .request = {.command = NBD_FLUSH}}};
    uint32_t host_port = 0;
    berth_port_options settings = {.size = sizeof settings};
    const example_option options[] = {
        {"--port N", "the TCP port on 127.0.0.1 (default: 0, a free one)", .number = &host_port,
         .max = 65535},
        {"--threads N", "handlers that run at once (default: 0, one for each CPU)",
         .number = &settings.concurrency, .max = BERTH_CONCURRENCY_MAX},
        {"--unbuffered", "bypass the system's cache", .number = &s.disk.unbuffered},
        {"FILE", "an existing file or block device, which keeps its size", .text = &s.disk.path},
        {0},
    };
    example_parse("berth-nbd", "Serves a file as a disk, over the NBD protocol.", options, argc,
                  argv);

    berth_port *port;
    example_check(berth_port_create(&settings, &port), "cannot create the port");
    example_check(berth_pool_start(port, NULL), "cannot start the pool");
    example_check(berth_task_start(port, open_disk(&s)), "cannot start a task");
    example_check(result_of(&s.task), "cannot open %s", s.disk.path);

    s.listener = example_listen(port, "127.0.0.1", host_port);
    example_check(berth_task_start(port, accept_clients(&s)), "cannot start a task");
    example_announce(s.listener);
    example_check(result_of(&s.task), "cannot watch for Ctrl-C");

    example_check(berth_task_start(port, disk_run(&s.flush)), "cannot start a task");
    example_check(result_of(&s.flush.task), "cannot flush %s", s.disk.path);
    example_check(berth_port_destroy(port), "cannot destroy the port");
    return 0;
}

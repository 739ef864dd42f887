/* berth-echo-await: berth-echo, with a task for each connection. */
#include "echo_buffers.h"
#include "example.h"

#include <stdlib.h>

typedef struct connection {
    berth_task task;
    berth_handle *socket;
    echo_data data;
} connection;

static BERTH_TASK(echo, connection, c)
{
    for (;;) {
        BERTH_AWAIT(berth_recv_pooled(c->socket, BERTH_TICKET, echo_data_pool(&c->data)));
        BERTH_AWAIT(echo_data_hold(&c->data, BERTH_RESULT.buffer, BERTH_RESULT.bytes));
        BERTH_AWAIT(berth_send(c->socket, BERTH_TICKET, c->data.bytes, c->data.size));
        echo_data_drop(&c->data);
    }
}
BERTH_FINALLY
{
    echo_data_drop(&c->data);
    berth_close(c->socket, NULL);
}
BERTH_END

/* A client may leave at any time and in any manner, and a shutdown cancels every task. */
static void report(const berth_task *task, berth_status status)
{
    (void)task;
    if (status == BERTH_NO_MEMORY)
        example_warn(status, "dropped a connection");
}

static void welcome(berth_handle *socket)
{
    connection *c = calloc(1, sizeof *c);
    if (!c) {
        berth_close(socket, NULL);
        return;
    }
    c->socket = socket;
    example_check(
        berth_task_start(berth_handle_port(socket), berth_task_detached(echo(c), free, report)),
        "cannot start a task");
}

static int run_server(int argc, char **argv)
{
    const char *host = "127.0.0.1";
    uint32_t host_port = 0;
    berth_port_options settings = {.size = sizeof settings};
    const example_option options[] = {
        EXAMPLE_HOST_OPTION(&host),
        EXAMPLE_PORT_OPTION(&host_port),
        EXAMPLE_THREADS_OPTION(&settings.concurrency),
        {0},
    };
    example_parse("berth-echo-await", "Sends back whatever a TCP client sends.", options, argc,
                  argv);

    berth_port *port;
    example_check(berth_port_create(&settings, &port), "cannot create the port");
    echo_buffers_create(port);
    berth_handle *listener = example_listen(port, host, host_port);
    example_accept(listener, welcome);
    return example_serve(listener, NULL);
}

int main(int argc, char **argv)
{
    return berth_service_main(argc, argv, run_server);
}

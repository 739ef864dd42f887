/* berth-echo: a TCP echo server on the pool.
 *
 * A connection has one operation at a time: it receives, sends that back, and receives again. So it
 * needs no lock, and a client that reads slowly is made to send slowly. */
#include "echo_buffers.h"
#include "example.h"

#include <stdlib.h>

typedef struct connection {
    berth_ticket ticket;
    berth_handle *socket;
    echo_data data;
} connection;

static berth_callback on_received;

/* Nothing else is in flight, so there is no close completion to wait for. */
static void hang_up(connection *c)
{
    echo_data_drop(&c->data);
    berth_close(c->socket, NULL);
    free(c);
}

static void receive(connection *c)
{
    berth_ticket *ticket = berth_with_callback(&c->ticket, on_received);
    if (berth_recv_pooled(c->socket, ticket, echo_data_pool(&c->data)) != BERTH_OK)
        hang_up(c);
}

static void on_sent(const berth_completion *done)
{
    connection *c = done->key;
    echo_data_drop(&c->data);
    if (done->status == BERTH_OK)
        receive(c);
    else
        hang_up(c);
}

static void on_received(const berth_completion *done)
{
    connection *c = done->key;
    if (done->status != BERTH_OK ||
        echo_data_hold(&c->data, done->buffer, done->bytes) != BERTH_OK) {
        hang_up(c);
        return;
    }
    berth_completion sent;
    berth_ticket *ticket = berth_with_inline(berth_with_callback(&c->ticket, on_sent), &sent);
    berth_status status = berth_send(c->socket, ticket, c->data.bytes, c->data.size);
    if (status == BERTH_DONE)
        on_sent(&sent);
    else if (status != BERTH_OK)
        hang_up(c);
}

static void welcome(berth_handle *socket)
{
    connection *c = calloc(1, sizeof *c);
    if (!c) {
        berth_close(socket, NULL);
        return;
    }
    c->socket = socket;
    berth_handle_set_key(socket, c);
    receive(c);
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
    example_parse("berth-echo", "Sends back whatever a TCP client sends.", options, argc, argv);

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

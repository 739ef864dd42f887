/* How every example server starts listening, says so, and stops. */
#include "internal.h"

#include <stdio.h>

#define TIME_TO_CLEAN_UP (30 * BERTH_SECOND)

berth_handle *example_listen(berth_port *port, const char *host, uint32_t host_port)
{
    berth_address address;
    if (berth_address_parse(host, (uint16_t)host_port, &address) != BERTH_OK)
        example_usage_error("'%s' is not a numeric IPv4 or IPv6 address", host);

    berth_handle *listener = NULL;
    berth_status passed = berth_service_socket(port, NULL, &listener);
    if (passed == BERTH_NOT_FOUND)
        example_check(berth_tcp_listen(port, &address, &listener), "cannot listen on %s, port %u",
                      host, (unsigned)host_port);
    else
        example_check(passed, "cannot take the service manager's listener");
    example_check(berth_set_option(listener, BERTH_OPTION_NO_DELAY, 1), "cannot set TCP_NODELAY");
    return listener;
}

typedef struct acceptor {
    berth_ticket ticket;
    void (*welcome)(berth_handle *socket);
} acceptor;

/* berth pauses before it reports a lack of descriptors, so accepting again at once is safe. */
static void on_accepted(const berth_completion *done)
{
    if (done->status == BERTH_OK)
        BERTH_CONTAINER_OF(done->ticket, acceptor, ticket)->welcome(done->opened);
    else if (done->status != BERTH_CANCELLED)
        example_warn(done->status, "cannot accept");

    berth_status status = berth_accept(done->handle, done->ticket);
    if (status != BERTH_SHUT_DOWN)
        example_check(status, "cannot accept");
}

void example_accept(berth_handle *listener, void (*welcome)(berth_handle *socket))
{
    static acceptor accepting;
    accepting.welcome = welcome;
    berth_ticket_init(&accepting.ticket, on_accepted);
    example_check(berth_accept(listener, &accepting.ticket), "cannot accept");
}

void example_announce(berth_handle *listener)
{
    berth_address address;
    char text[BERTH_ADDRESS_TEXT_MAX];
    example_check(berth_local_address(listener, &address), "cannot read the listener's address");
    example_check(berth_address_format(&address, text, sizeof text), "cannot format the address");

    const berth_port *port = berth_handle_port(listener);
    printf("listening on %s\nbackend: %s (%s)\n", text, berth_port_backend(port),
           berth_port_backend_reason(port));
    (void)fflush(stdout);
    example_warn(berth_service_ready(), "cannot tell the service manager");
}

void example_stopping(berth_time grace)
{
    example_warn(berth_service_stopping(grace + TIME_TO_CLEAN_UP),
                 "cannot tell the service manager");
}

/* The shutdown cancels every operation, so each connection's own handler closes it. */
static void on_stop_requested(const berth_completion *done)
{
    example_stopping(0);
    berth_port_shutdown(done->key);
}

int example_serve(berth_handle *listener, const berth_pool_options *pool)
{
    berth_port *port = berth_handle_port(listener);
    berth_ticket stop;
    berth_ticket_init(&stop, on_stop_requested);
    example_check(berth_stop_requested(port, &stop, port), "cannot watch for Ctrl-C");
    example_check(berth_pool_start(port, pool), "cannot start the pool");
    example_announce(listener);

    example_check(berth_port_join(port), "cannot wait for the port");
    example_check(berth_port_destroy(port), "cannot destroy the port");
    return 0;
}

void example_report_client(const berth_task *task, berth_status status)
{
    (void)task;
    if (status == BERTH_NO_MEMORY)
        example_warn(status, "dropped a client");
}

typedef struct task_server {
    berth_task task;
    berth_handle *listener;
    example_spawner *spawn;
    void *key;
    berth_branch on_stop, on_client;
} task_server;

static void spawn_client(task_server *s, berth_handle *socket)
{
    if (example_warn(s->spawn(&s->task, s->key, socket), "dropped a client"))
        berth_close(socket, NULL);
}

static BERTH_TASK(accept_clients, task_server, s)
{
    do {
        BERTH_TRY(BERTH_FIRST_OF(
            BERTH_BRANCH(&s->on_stop, berth_stop_requested(BERTH_PORT, BERTH_TICKET, NULL)),
            BERTH_BRANCH(&s->on_client, berth_accept(s->listener, BERTH_TICKET))));
        if (s->on_client.result.opened)
            spawn_client(s, s->on_client.result.opened);
        else if (s->on_client.won)
            example_warn(s->on_client.result.status, "cannot accept");
    } while (s->on_stop.result.status == BERTH_CANCELLED);
    example_stopping(0);
    return s->on_stop.result.status;
}
BERTH_END

static berth_status status_at_end(berth_task *task)
{
    example_check(berth_task_wait(task, BERTH_FOREVER), "cannot wait for a task");
    return berth_task_status(task);
}

void example_serve_tasks(berth_handle *listener, example_spawner *spawn, void *key)
{
    task_server s = {.listener = listener, .spawn = spawn, .key = key};
    example_check(berth_task_start(berth_handle_port(listener), accept_clients(&s)),
                  "cannot start a task");
    example_announce(listener);
    example_check(status_at_end(&s.task), "cannot watch for Ctrl-C");
}

berth_status example_run_task(berth_port *port, berth_task *task)
{
    example_check(berth_task_start(port, task), "cannot start a task");
    return status_at_end(task);
}

/* berth-proxy: a TCP proxy, written as tasks.
 *
 * A session has a child for each direction, which relays until the end and passes that on. When one
 * fails, the other is cancelled before the session closes. */
#include "example.h"

#include <stdlib.h>
#include <string.h>

enum { HOST_MAX = 255 };

static struct {
    const char *text;
    char host[HOST_MAX + 1];
    uint32_t port;
} target;
static uint32_t connect_ms = 10000;
static uint32_t idle_ms = 300000;

typedef struct direction {
    berth_task task;
    berth_handle *from;
    berth_handle *to;
} direction;

typedef struct session {
    berth_task task;
    berth_handle *client;
    berth_handle *server;
    direction up;
    direction down;
} session;

/* Opposite relays share their idle time, so a long download does not end a silent client. */
static BERTH_TASK(forward, direction, d)
{
    BERTH_AWAIT(berth_relay(d->from, BERTH_TICKET, d->to, idle_ms * BERTH_MILLISECOND));
    BERTH_AWAIT(berth_half_close(d->to, BERTH_TICKET));
}
BERTH_END

/* After a failure the peer gets a reset, so that it cannot take a cut stream for a whole one. */
static void hang_up(berth_handle *socket, berth_status outcome)
{
    if (!socket)
        return;
    if (outcome != BERTH_OK)
        berth_set_option(socket, BERTH_OPTION_RESET_ON_CLOSE, 1);
    berth_close(socket, NULL);
}

static BERTH_TASK(serve, session, s)
{
    BERTH_AWAIT(berth_connect_host(BERTH_PORT,
                                   berth_with_timeout(BERTH_TICKET, connect_ms * BERTH_MILLISECOND),
                                   NULL, target.host, (uint16_t)target.port));
    s->server = BERTH_RESULT.opened;
    BERTH_AWAIT(berth_set_option(s->server, BERTH_OPTION_NO_DELAY, 1));

    s->up = (direction){.from = s->client, .to = s->server};
    s->down = (direction){.from = s->server, .to = s->client};
    berth_task_spawn(BERTH_SELF, forward(&s->up));
    berth_task_spawn(BERTH_SELF, forward(&s->down));

    /* One at a time, so that a failure ends the session at once. */
    BERTH_AWAIT(berth_task_first(BERTH_SELF));
    BERTH_AWAIT(berth_task_first(BERTH_SELF));
}
BERTH_FINALLY
{
    hang_up(s->client, BERTH_RESULT.status);
    hang_up(s->server, BERTH_RESULT.status);
}
BERTH_END

/* Once connected, a reset or a timeout is the peers' affair, and they have been told. */
static void report(const berth_task *task, berth_status status)
{
    const session *s = berth_task_frame(task);
    if (!s->server && status != BERTH_CANCELLED && status != BERTH_SHUT_DOWN)
        example_warn(status, "cannot connect to %s", target.text);
}

static void welcome(berth_handle *client)
{
    session *s = calloc(1, sizeof *s);
    if (!s) {
        hang_up(client, BERTH_NO_MEMORY);
        return;
    }
    s->client = client;
    berth_task_start(berth_handle_port(client), berth_task_detached(serve(s), free, report));
}

static bool split_target(void)
{
    const char *host = target.text;
    const char *colon = strrchr(host, ':');
    if (!colon || !example_number(colon + 1, 1, UINT16_MAX, &target.port))
        return false;
    size_t length = (size_t)(colon - host);
    bool bracketed = length > 2 && host[0] == '[' && colon[-1] == ']';
    if (length == 0 || length > HOST_MAX || (!bracketed && strcspn(host, ":[]") < length))
        return false;
    memcpy(target.host, bracketed ? host + 1 : host, bracketed ? length - 2 : length);
    return true;
}

static int run_server(int argc, char **argv)
{
    uint32_t host_port = 0;
    const example_option options[] = {
        EXAMPLE_PORT_OPTION(&host_port),
        {"--to HOST:PORT", "the server: a name, an IPv4 address or [an IPv6 one], and its port",
         .text = &target.text},
        {"--connect-ms N", "how long a connect may take (default: 10000)", .number = &connect_ms,
         .min = 1, .max = UINT32_MAX},
        {"--idle-ms N", "how long both directions may stand still (default: 300000)",
         .number = &idle_ms, .min = 1, .max = UINT32_MAX},
        {0},
    };
    example_parse("berth-proxy", "Passes each TCP connection to 127.0.0.1 on to a server.", options,
                  argc, argv);
    if (!split_target())
        example_usage_error("--to must be HOST:PORT, with a port from 1 to 65535, not '%s'",
                            target.text);

    berth_port *port;
    example_check(berth_port_create(NULL, &port), "cannot create the port");
    berth_handle *listener = example_listen(port, "127.0.0.1", host_port);
    example_accept(listener, welcome);
    return example_serve(listener, NULL);
}

int main(int argc, char **argv)
{
    return berth_service_main(argc, argv, run_server);
}

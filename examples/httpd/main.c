/* berth-httpd: a static file server, written with tasks.
 *
 * Every connection is a child of the task that accepts. Closing the listener ends that task's body,
 * which cancels its children: idle connections close, and responses in progress go on. */
#include "connection.h"
#include "example.h"
#include "https.h"

#define A_DAY_MS (24 * 3600 * 1000)

typedef struct server {
    berth_task task;
    berth_handle *listener;
    https *https; /* or null */
    http_site site;
} server;

static void welcome(server *s, berth_handle *socket)
{
    berth_status status = s->https ? https_accept(s->https, &socket) : BERTH_OK;
    if (example_warn(status, "cannot start TLS"))
        berth_close(socket, NULL);
    else
        http_spawn_connection(&s->task, &s->site, socket);
}

static BERTH_TASK(accept_clients, server, s)
{
    for (;;) {
        BERTH_TRY(berth_accept(s->listener, BERTH_TICKET));
        if (BERTH_RESULT.status == BERTH_CANCELLED || BERTH_RESULT.status == BERTH_CLOSING)
            return BERTH_OK;
        if (!example_warn(BERTH_RESULT.status, "cannot accept"))
            welcome(s, BERTH_RESULT.opened);
    }
}
BERTH_END

typedef struct root_opening {
    berth_task task;
    const char *path;
    berth_handle *root;
} root_opening;

static BERTH_TASK(open_directory, root_opening, o)
{
    BERTH_AWAIT(berth_file_open(BERTH_PORT, BERTH_TICKET, NULL, o->path, BERTH_FILE_DIRECTORY));
    o->root = BERTH_RESULT.opened;
}
BERTH_END

typedef struct stop_watch {
    berth_task task;
} stop_watch;

static BERTH_TASK(await_stop, stop_watch, w)
{
    BERTH_AWAIT(berth_stop_requested(BERTH_PORT, BERTH_TICKET, NULL));
}
BERTH_END

static berth_status result_of(berth_task *task)
{
    berth_status status = berth_task_wait(task, BERTH_FOREVER);
    return status == BERTH_OK ? berth_task_status(task) : status;
}

static berth_handle *open_root(berth_port *port, const char *path)
{
    root_opening opening = {.path = path};
    example_check(berth_task_start(port, open_directory(&opening)), "cannot start a task");
    example_check(result_of(&opening.task), "cannot open the folder %s", path);
    return opening.root;
}

static int serve(berth_port *port, server *s, berth_time grace)
{
    stop_watch stop = {0};
    example_check(berth_task_start(port, await_stop(&stop)), "cannot start a task");
    example_check(berth_task_start(port, accept_clients(s)), "cannot start a task");
    example_announce(s->listener);
    example_check(result_of(&stop.task), "cannot watch for Ctrl-C");

    example_stopping(grace);
    berth_close(s->listener, NULL);
    example_warn(berth_task_wait(&s->task, grace), "cutting responses short");
    example_check(berth_port_destroy(port), "cannot destroy the port");
    https_close(s->https);
    return 0;
}

static int run_server(int argc, char **argv)
{
    const char *host = "127.0.0.1";
    const char *root = NULL;
    const char *chain_file = "";
    const char *key_file = "";
    uint32_t host_port = 0;
    uint32_t idle_ms = 60000;
    uint32_t header_ms = 10000;
    uint32_t grace_ms = 10000;
    berth_port_options settings = {.size = sizeof settings};
    const example_option options[] = {
        EXAMPLE_HOST_OPTION(&host),
        EXAMPLE_PORT_OPTION(&host_port),
        EXAMPLE_THREADS_OPTION(&settings.concurrency),
        {"--idle-ms N", "time to begin a request, or take a MiB of a response (default: 60000)",
         .number = &idle_ms, .min = 1, .max = A_DAY_MS},
        {"--header-ms N", "time to finish a request or a TLS handshake (default: 10000)",
         .number = &header_ms, .min = 1, .max = A_DAY_MS},
        {"--grace-ms N", "time for responses to finish after Ctrl-C (default: 10000)",
         .number = &grace_ms, .max = A_DAY_MS},
        {"--cert FILE", "serve HTTPS with this PEM chain; SIGHUP reloads it", .text = &chain_file},
        {"--key FILE", "the certificate's PEM key", .text = &key_file},
        {"--root DIR", "the folder to serve", .text = &root},
        {0},
    };
    example_parse("berth-httpd", "Serves a folder's files over HTTP/1.1.", options, argc, argv);
    if (!*chain_file != !*key_file)
        example_usage_error("--cert and --key go together");

    berth_port *port;
    example_check(berth_port_create(&settings, &port), "cannot create the port");
    example_check(berth_pool_start(port, NULL), "cannot start the pool");
    server s = {.site.idle_timeout = idle_ms * BERTH_MILLISECOND,
                .site.header_timeout = header_ms * BERTH_MILLISECOND};
    s.site.root = open_root(port, root);
    if (*chain_file)
        s.https = https_open(port, chain_file, key_file, s.site.header_timeout);
    s.listener = example_listen(port, host, host_port);
    return serve(port, &s, grace_ms * BERTH_MILLISECOND);
}

int main(int argc, char **argv)
{
    return berth_service_main(argc, argv, run_server);
}

/* berth-kv: a key-value server that speaks the Redis protocol. docs/examples.md describes it. */
#include "client.h"
#include "example.h"

static int run_server(int argc, char **argv)
{
    static store db;
    static change_log log = {.path = "", .store = &db};
    uint32_t host_port = 0;
    berth_port_options settings = {.size = sizeof settings};
    const example_option options[] = {
        EXAMPLE_PORT_OPTION(&host_port),
        EXAMPLE_THREADS_OPTION(&settings.concurrency),
        {"--log FILE", "keep the data in this file (default: only in memory)", .text = &log.path},
        {0},
    };
    const char *no_log = log.path;
    example_parse("berth-kv",
                  "Serves keys, lists and channels on 127.0.0.1, over the Redis protocol.", options,
                  argc, argv);

    berth_port *port;
    example_check(berth_port_create(&settings, &port), "cannot create the port");
    example_check(berth_pool_start(port, NULL), "cannot start the pool");
    if (log.path != no_log)
        log_open(&log, port);
    example_serve_tasks(example_listen(port, "127.0.0.1", host_port), client_spawn, &log);
    example_check(berth_port_destroy(port), "cannot destroy the port");
    store_clear(&db);
    return 0;
}

int main(int argc, char **argv)
{
    return berth_service_main(argc, argv, run_server);
}

/* What the examples share: the command line, messages, and the few system calls that C lacks.
 * An example exits with 0 on success, 1 on a failure and 2 on a bad command line. */
#ifndef EXAMPLE_H
#define EXAMPLE_H

#include <berth.h>

/* One row of an option table, which ends with {0}. Set `number` or `text`: it holds the default.
 * An option whose usage names no value, such as "--quiet", sets its `number` to 1. */
typedef struct example_option {
    const char *usage; /* "--port N", or "SRC" for an argument that is known by its position */
    const char *help;
    uint32_t *number;
    uint32_t min;
    uint32_t max;
    const char **text; /* UTF-8 on every system; required if it starts as null */
} example_option;

/* The rows that servers share. Each takes the address of its variable. */
#define EXAMPLE_HOST_OPTION(host)                                                                  \
    {                                                                                              \
        "--host ADDR", "the address to listen on (default: 127.0.0.1)", NULL, 0, 0, host           \
    }
#define EXAMPLE_PORT_OPTION(port)                                                                  \
    {                                                                                              \
        "--port N", "the TCP port (default: 0, a free one)", port, 0, UINT16_MAX, NULL             \
    }
#define EXAMPLE_THREADS_OPTION(count)                                                              \
    {                                                                                              \
        "--threads N", "handlers that run at once (default: 0, one for each CPU)", count, 0,       \
            BERTH_CONCURRENCY_MAX, NULL                                                            \
    }

/* Reads the command line, and exits after --help or a mistake. Call it first: it gives the messages
 * below their `program` name. Returns argv[0] in UTF-8. */
const char *example_parse(const char *program, const char *summary, const example_option *options,
                          int argc, char **argv);

/* For a table with a text row whose usage begins with "-- ": every argument after "--", up to a
 * null pointer. */
extern const char *const *example_command;

/* Reads a decimal number from `min` to `max` that fills the whole of `text`. */
bool example_number(const char *text, uint32_t min, uint32_t max, uint32_t *number);

/* Print one line, "program: what: status message", on the standard error; any thread. `what` is a
 * printf format. example_warn says nothing for BERTH_OK, and returns whether it spoke.
 * example_check then exits with 1. */
bool example_warn(berth_status status, const char *what, ...);
void example_check(berth_status status, const char *what, ...);

/* Prints "program: problem (try --help)" and exits with 2. `problem` is a printf format. */
_Noreturn void example_usage_error(const char *problem, ...);

/* Takes the TCP listener that a service manager passed, or else makes one; or exits with a message.
 * Its connections have Nagle's algorithm off. */
berth_handle *example_listen(berth_port *port, const char *host, uint32_t host_port);

/* Accepts on `listener` until the port is shut down, and gives each connection to `welcome`, which
 * owns it from then on. For one listener in a program. */
void example_accept(berth_handle *listener, void (*welcome)(berth_handle *socket));

/* Prints and flushes "listening on ADDRESS", then the backend, and reports a service as ready.
 * Whoever learns that may connect or send a signal at once, so call it after berth_stop_requested.
 */
void example_announce(berth_handle *listener);

/* Reports a service as stopping, after its clients have had up to `grace`. */
void example_stopping(berth_time grace);

/* The rest of a server's main: starts the pool (`pool` may be null), announces the listener, shuts
 * the port down on Ctrl-C or SIGTERM, and destroys it. Returns the exit code. */
int example_serve(berth_handle *listener, const berth_pool_options *pool);

/* Spawns the task that serves `socket` and closes it, as a child of `parent`; or gives the reason
 * why not, and leaves the socket open. */
typedef berth_status example_spawner(berth_task *parent, void *key, berth_handle *socket);

/* For a server made of tasks, whose pool has been started: announces the listener and accepts on
 * it until Ctrl-C or SIGTERM, and then cancels the clients' tasks and waits for them. The port is
 * not shut down, so that they, and then the caller, can still start operations to clean up. */
void example_serve_tasks(berth_handle *listener, example_spawner *spawn, void *key);

/* For berth_task_detached. A client may leave at any time and in any manner, so this reports only a
 * lack of memory. */
void example_report_client(const berth_task *task, berth_status status);

/* Runs a task from the main thread to its end, and gives its status. */
berth_status example_run_task(berth_port *port, berth_task *task);

/* The operating system's own sleep, which tells berth nothing. */
void example_sleep(uint32_t milliseconds);

bool example_stderr_is_terminal(void);

#endif

/* The port: a queue of completions, and the scheduler of the threads that take them.
 *
 * A handler is a callback, or whatever a thread does with the result of berth_port_wait until it
 * next waits on that port, calls berth_port_leave or exits.
 *
 * In a forked child, calls on an inherited port or its handles give BERTH_FORKED, or do nothing if
 * they have no status. berth_handle_native still works, and so does a new port. */
#ifndef BERTH_PORT_H
#define BERTH_PORT_H

#include "handle.h"
#include "stats.h"
#include "ticket.h"

/* The largest concurrency value, the most threads in a tier, and the most completions of a wait. */
#define BERTH_CONCURRENCY_MAX 1024
#define BERTH_THREADS_MAX 4096
#define BERTH_BATCH_MAX 64

/* In every options struct `size` is sizeof the struct, and a zero field means the default:
 *
 *     berth_port_options options = {.size = sizeof options, .concurrency = 2}; */
typedef struct berth_port_options {
    size_t size;
    /* "iocp", "io_uring" or "epoll". Default: the BERTH_BACKEND variable, else the best usable. */
    const char *backend;
    /* How many threads run handlers at once. Default: the CPUs that this process may use, within
     * its CPU quota. */
    uint32_t concurrency;
    /* The work threads, which run jobs. Defaults: 0, and 64 or the CPUs if there are more. */
    uint32_t min_work_threads;
    uint32_t max_work_threads;
    /* How long a thread above its tier's minimum stays unneeded before it retires. Default: 10 s.
     */
    berth_time idle_timeout;
    /* Called once each time a tier has had work waiting, and begun none, for `starvation_time`
     * (default: 500 ms). It runs on berth's watcher thread, so it must not block or wait. */
    berth_starvation_callback *on_starvation;
    void *starvation_key;
    berth_time starvation_time;
} berth_port_options;

/* Makes a port. `options` may be null. The threads on which berth runs the program's code take the
 * caller's signal mask. Gives BERTH_INVALID_ARGUMENT (a value out of range, an unknown backend or
 * feature name), BERTH_NOT_SUPPORTED (the backend asked for cannot be used here), or the error that
 * stopped it: memory, threads, descriptors or the BERTH_TRACE file. */
BERTH_API berth_status berth_port_create(const berth_port_options *options, berth_port **port);

/* Waits for up to `capacity` completions (at most BERTH_BATCH_MAX are returned), without calling
 * their callbacks. It first ends the handler of this thread's previous wait. `count` may be null
 * when `capacity` is 1. Any thread, also inside a callback. The completions of tasks and of other
 * private tickets are not returned: it runs those, and goes on waiting.
 * Gives BERTH_OK (at least one), BERTH_TIMED_OUT, BERTH_SHUT_DOWN (shut down, and nothing is owed),
 * BERTH_WOULD_DEADLOCK (shut down, and all that is owed is the caller's own callback),
 * BERTH_INVALID_ARGUMENT or BERTH_NO_MEMORY. Each completion has a status of its own. */
BERTH_API berth_status berth_port_wait(berth_port *port, berth_completion *completions,
                                       size_t capacity, size_t *count, berth_time timeout);

/* The worker loop: waits and calls each ticket's callback, if it has one, until the port is shut
 * down and nothing is owed. Any number of threads may run it.
 * Gives BERTH_OK, BERTH_IN_HANDLER (inside one of this port's callbacks) or BERTH_NO_MEMORY. */
BERTH_API berth_status berth_port_run(berth_port *port);

/* One turn of that loop, for a program that has a loop of its own. Waits up to `timeout` for work,
 * which may be 0, runs the callbacks and tasks that are ready, and leaves the port. What those make
 * ready may be left for the next call. Any thread.
 * Gives BERTH_OK (at least one ran), BERTH_TIMED_OUT, BERTH_SHUT_DOWN (shut down, and nothing is
 * owed), BERTH_IN_HANDLER (inside one of this port's callbacks) or BERTH_NO_MEMORY. */
BERTH_API berth_status berth_port_run_for(berth_port *port, berth_time timeout);

/* Gives a descriptor that is readable, or on Windows a handle that is signalled, for as long as
 * berth_port_run_for has work, and for good once that gives BERTH_SHUT_DOWN. Now and then it is
 * ready for work of berth's own. While another thread serves the port, work may be left to that
 * thread. Every call gives the same one. Only wait on it, level-triggered, and stop before
 * berth_port_destroy closes it. Any thread.
 * Gives BERTH_INVALID_ARGUMENT, or the error that stopped it: memory, threads or descriptors. */
BERTH_API berth_status berth_port_pollable(berth_port *port, berth_native *native);

/* Ends the handler of this thread's last wait, and stops it counting against the concurrency
 * value. A thread that exits leaves by itself. */
BERTH_API void berth_port_leave(berth_port *port);

/* Cancels every operation, and refuses new ones other than closes and berth_resume. Running jobs
 * finish, and so does what was queued without a ticket, as in berth_close. When every completion
 * has been delivered and every handler has ended, all waits return. Returns at once. Any thread,
 * any number of times. */
BERTH_API void berth_port_shutdown(berth_port *port);

/* Blocks, running no handler, until the port is shut down and nothing is owed. A close that is
 * started after that moment is delivered by the next wait, or by berth_port_destroy.
 * Gives BERTH_OK, or BERTH_IN_HANDLER inside one of the port's handlers or jobs. */
BERTH_API berth_status berth_port_join(berth_port *port);

/* Shuts the port down, calls the callbacks still owed (on this thread if it is needed), joins
 * berth's threads, closes the handles still open and frees everything. Threads inside a wait or
 * berth_port_run are released first; no thread may begin a new call on the port meanwhile, except
 * from a handler or job. A null port is ignored.
 * Gives BERTH_OK, or BERTH_IN_HANDLER inside one of the port's handlers or jobs: a thread that has
 * taken completions with berth_port_wait calls berth_port_leave first. */
BERTH_API berth_status berth_port_destroy(berth_port *port);

/* Queues a completion with BERTH_OK that carries `key` and `bytes`. A starting call. */
BERTH_API berth_status berth_post(berth_port *port, berth_ticket *ticket, void *key,
                                  uint64_t bytes);

/* Starts an operation that does nothing until berth_complete, a cancel or its deadline ends it:
 * the way to bring another source of events to a port. A starting call. */
BERTH_API berth_status berth_pend(berth_port *port, berth_ticket *ticket, void *key);

/* Completes berth_pend operation `id`. Threads, ticket memory and statuses are as for berth_cancel.
 */
BERTH_API berth_status berth_complete(berth_ticket *ticket, berth_id id, berth_status status,
                                      uint64_t bytes);

/* Completes when the process is asked to stop: Ctrl-C or SIGTERM; on Windows also Ctrl-Break, the
 * closing of the console, a sign-out, a shutdown or a service's stop. A Ctrl-C that is ignored at
 * the port's first call, as in a script's background job, stays so. That call installs the
 * handlers, which stay until the last port that asked is destroyed; a forked child gets the earlier
 * ones back. A request that finds no operation is kept for the port's next one. A starting call,
 * which can also give BERTH_NO_RESOURCES. */
BERTH_API berth_status berth_stop_requested(berth_port *port, berth_ticket *ticket, void *key);

/* The next three are for code that builds tasks or contexts of its own. */

/* Says that the program owes the port some work, such as a continuation queued elsewhere, so that
 * a shutdown waits for the matching release. Any thread. Retaining gives BERTH_SHUT_DOWN after a
 * shutdown, except inside one of the port's handlers. */
BERTH_API berth_status berth_port_retain(berth_port *port);
BERTH_API void berth_port_release(berth_port *port);

/* berth_post for work that must go on: neither a shutdown nor the closing of its owner refuses it.
 * The caller is in a handler or has retained the port, and likewise for the owner. */
BERTH_API berth_status berth_resume(berth_port *port, berth_ticket *ticket, void *key,
                                    uint64_t bytes);

/* Hints that this handler or job is about to block, so that another thread takes its place at once
 * instead of when berth notices. Pairs may nest. On other threads they do nothing. */
BERTH_API void berth_blocking_begin(void);
BERTH_API void berth_blocking_end(void);

/* The backend's name, and a sentence on why it was chosen. Valid as long as the port. */
BERTH_API const char *berth_port_backend(const berth_port *port);
BERTH_API const char *berth_port_backend_reason(const berth_port *port);

/* The concurrency value in force. */
BERTH_API uint32_t berth_port_concurrency(const berth_port *port);

/* What differs between backends; docs/backends.md describes each. */
typedef enum berth_trait {
    BERTH_TRAIT_INLINE_SENDS = 0,     /* a send or receive on a stream can complete inline */
    BERTH_TRAIT_EXACT_CUT_SENDS = 1,  /* a send cut short never reports BERTH_BYTES_UNKNOWN */
    BERTH_TRAIT_LOCAL_HALF_CLOSE = 2, /* berth_half_close works on a local stream */
    BERTH_TRAIT_EXACT_STATS = 3       /* blocked threads and queue depth are not estimates */
} berth_trait;

/* Whether the port's backend has that trait. */
BERTH_API bool berth_port_has(const berth_port *port, berth_trait trait);

#endif

/* Contexts decide where a task resumes. An await captures its thread's current context and resumes
 * there; with none, it resumes on the thread that completed it. See docs/tasks.md. */
#ifndef BERTH_CONTEXT_H
#define BERTH_CONTEXT_H

#include "status.h"

/* Opaque: a place where tasks resume. */
typedef struct berth_context berth_context;

/* The calling thread's current context, or null. */
BERTH_API berth_context *berth_context_current(void);

/* Gives a context up. It lasts while a task waits to resume in it. A null context is ignored.
 *
 * A pumped context is pumped until no task does, so cancel its tasks or shut their port down first.
 * Destroy it before the port: berth_port_destroy does not pump.
 * Gives BERTH_OK; for a pumped context, BERTH_INVALID_ARGUMENT on another thread than its own and
 * BERTH_IN_HANDLER inside a task. */
BERTH_API berth_status berth_context_destroy(berth_context *context);

/* Pumped contexts: one thread, such as a user interface's, runs the continuations. */

/* Asks a foreign event loop to call berth_context_pump soon. It is called on any thread, with no
 * lock held, once for all that is queued between two pumps. It must not block. */
typedef void berth_wake_callback(void *key);

/* Makes a context that the calling thread pumps, and makes it that thread's current one until it is
 * destroyed. `wake` may be null. Gives BERTH_IN_USE if the thread has a context, BERTH_IN_HANDLER
 * inside a task, BERTH_INVALID_ARGUMENT or BERTH_NO_MEMORY. */
BERTH_API berth_status berth_context_create_pumped(berth_wake_callback *wake, void *key,
                                                   berth_context **context);

/* Waits up to `timeout` for a continuation, and then runs as many as are queued, oldest first.
 * Gives BERTH_OK (at least one ran), BERTH_TIMED_OUT, or BERTH_INVALID_ARGUMENT if this is not the
 * calling thread's pumped context. */
BERTH_API berth_status berth_context_pump(berth_context *context, berth_time timeout);

/* Serial contexts: the port's workers run the continuations, and the handlers of the handles in
 * the context, one at a time. */

/* Gives the serial context of the handle `with` (berth_handle_serialize), or a new one if `with` is
 * null, to keep until berth_context_destroy. The port's tasks enter it with berth_task_switch, or
 * by starting in it; those of other ports neither enter nor capture it. Any thread. Gives
 * BERTH_INVALID_ARGUMENT, BERTH_SHUT_DOWN or BERTH_NO_MEMORY. */
BERTH_API berth_status berth_context_create_serial(berth_port *port, berth_handle *with,
                                                   berth_context **context);

/* Contexts of the program's own. */

/* A task that is ready to go on. `next` is free for the context's queue until it is run. */
typedef struct berth_continuation {
    struct berth_continuation *next;
} berth_continuation;

/* Has berth_continuation_run called exactly once, outside this call. It is called on any thread,
 * with no lock held, and cannot fail. */
typedef void berth_schedule_callback(void *key, berth_continuation *continuation);

/* For a context of the program's own. `size` is sizeof the struct. */
typedef struct berth_context_options {
    size_t size;
    berth_schedule_callback *schedule; /* required */
    void *key;                         /* valid while a task waits to resume in the context */
    /* No continuation runs while a thread is in the context, so berth_task_wait can tell that
     * waiting there for one would never end. */
    bool exclusive;
} berth_context_options;

/* Any thread. Gives BERTH_INVALID_ARGUMENT or BERTH_NO_MEMORY. */
BERTH_API berth_status berth_context_create(const berth_context_options *options,
                                            berth_context **context);

/* Resumes the task, with its context as the current one. Until this returns, the completion that it
 * resumes from counts as a handler of its handle, so a close or a shutdown waits for it. */
BERTH_API void berth_continuation_run(berth_continuation *continuation);

/* Makes `context`, or none, the calling thread's current one, and returns the one before. For code
 * that runs in a context without being a continuation, and starts tasks there. Restore the one
 * before by the time the context is destroyed. */
BERTH_API berth_context *berth_context_set_current(berth_context *context);

#endif

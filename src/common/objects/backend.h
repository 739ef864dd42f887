/* The seam between the common layer and a backend. A backend moves bytes and threads, reports raw
 * results, and decides no policy: ordering, retries, deadlines, closing and shutdown are common.
 * io/system.h has its other half, the steps of operations.
 *
 * Locks are taken in this order:
 *
 *   the registry -> the port's workers, or a cancel gate -> a home -> a wheel, blocking pool, wait
 *   queue, serial context or the handle table -> the locks that a backend takes
 *
 * Only one home is locked at a time, except that a parent locks those of its inner operations,
 * and a flush of held steps may try many.
 * So a backend calls brt_op_report, brt_timers_expire and brt_port_drained with none of those held.
 */
#ifndef BRT_OBJECTS_BACKEND_H
#define BRT_OBJECTS_BACKEND_H

#include "objects/handle.h"
#include "objects/worker.h"

/* The calls that need no completion. Those that take a handle run under its lock. Each failure goes
 * through brt_fail. Arguments are already checked against the public headers' rules. */
typedef struct brt_sync_calls {
    berth_status (*socket)(berth_port *port, brt_identity is, berth_native *native);
    berth_status (*bind)(berth_handle *handle, const berth_address *address);
    berth_status (*listen)(berth_handle *handle, uint32_t backlog);
    berth_status (*address)(berth_handle *handle, bool peer, berth_address *address);
    berth_status (*set_option)(berth_handle *handle, berth_option option, int32_t value);
    berth_status (*get_option)(berth_handle *handle, berth_option option, int32_t *value);
    berth_status (*membership)(berth_handle *handle, const berth_address *group,
                               uint32_t interface_index, bool join);
    berth_status (*pipe)(berth_port *port, berth_native ends[2]);
    /* Says what a native value is, for berth_adopt and berth_foreign_open, changing nothing. A
     * socket that berth cannot do I/O on is BRT_HANDLE_FOREIGN. */
    berth_status (*identify)(berth_native native, brt_identity *is);
    /* See brt_stream_undelivered. For a TCP connection. */
    uint64_t (*undelivered)(berth_handle *handle);
    /* Whether a connection has input that no receive has taken. Null where a receive takes what is
     * there as it starts. */
    bool (*has_input)(berth_handle *handle);
    /* Closes a native value that was never attached. */
    void (*discard)(berth_native native, brt_identity is);
    /* Blocks, on a resolver thread. `bytes` is the count, at least 1 with BERTH_OK. */
    brt_result (*resolve)(const char *host, berth_address *addresses, size_t capacity);
} brt_sync_calls;

typedef struct brt_backend {
    const char *name;
    const brt_sync_calls *sync_calls;
    const struct brt_splicer *splicer; /* see io/relay.h; may be null */
    size_t worker_size;

    /* `open` gives BERTH_NOT_SUPPORTED, with `*why` a static phrase, to let the next backend try.
     * At `close` every handle is released and every thread has left. */
    berth_status (*open)(berth_port *port, const char **why);
    void (*close)(berth_port *port);

    /* `attach` prepares a new handle, other than a group, and on failure leaves its native open.
     * `release` undoes it and closes the native, unless it is foreign; nothing is in flight. */
    berth_status (*attach)(berth_handle *handle);
    void (*release)(berth_handle *handle);

    /* For a port that `batches`, with the homes locked. The first says whether a held step can be
     * made together with others. The second makes such steps, and none of them waits. */
    bool (*joins_batch)(brt_op *op);
    void (*make_batch)(brt_op **ops, brt_result *results, size_t count);

    /* brt_enqueue for a thread that is no worker, and an inner operation that only leads to
     * completions. If no idle worker could run, the one that has `wheel` takes it next. Null where
     * all workers share one queue. */
    void (*enqueue_for)(berth_port *port, uint32_t wheel, brt_op *op);

    /* Makes every brt_fetch in progress ask brt_port_drained again. */
    void (*wake_all)(berth_port *port);
    /* The calling thread stops counting against the concurrency value, until its next brt_fetch.
     * `returning` says that it is about to block, or to wait on another port, inside a handler. */
    void (*leave)(brt_worker *worker, bool returning);
    /* The calling thread, after `leave(worker, true)`, goes on with its handler. */
    void (*rejoin)(brt_worker *worker);
    /* From the watcher: the worker has stayed in the handler of `turn`, blocked or computing. One
     * that computes counts against the concurrency value, even if it had blocked before. */
    void (*stalled)(brt_worker *worker, uint64_t turn, bool blocked);
    /* How many completions wait for a thread. */
    size_t (*depth)(berth_port *port);
    /* Queues, without waiting, what the system has finished and the timers that are due. */
    void (*gather)(brt_worker *worker);
    /* See berth_port_pollable. After `wake_all` it stays ready. */
    berth_status (*pollable)(berth_port *port, berth_native *native);

    /* The watcher's sleep. It may return early, and must by `deadline` or after an `alert`, even
     * one that came first. Meanwhile it serves the timers and kernel queues that no worker does.
     * It also returns when the alarm rings, calling brt_alarm_again if that may have been early. */
    void (*watch)(berth_port *port, berth_time deadline);
    /* Moves the alarm, without waking the watcher. 0 is never. Calls do not overlap. */
    void (*alarm)(berth_port *port, berth_time when);
    void (*alert)(berth_port *port);
    /* A timer on `wheel` is due before what brt_timers_next last said. Any thread. */
    void (*timers_changed)(berth_port *port, uint32_t wheel);
} brt_backend;

/* The system's backends, best first, ending with null. */
extern const brt_backend *const brt_backends[];

/* Every completion passes through the next two, so they are called directly. A system's backends
 * share them. */

/* Queues a FINISHED operation for brt_fetch, first in first out. Any thread; cannot fail.
 * `worker` is the calling thread's record if it is serving this port, else null. */
void brt_enqueue(berth_port *port, brt_worker *worker, brt_op *op);

/* Waits until this thread may run and has 1 to `capacity` FINISHED operations. It may return 0
 * at any time, and must by `deadline` or when brt_port_drained. It brackets each sleep with
 * brt_worker_sleeps and brt_worker_wakes, and asks brt_port_drained once `wake_all` would
 * reach it, before sleeping. It calls brt_held_flush before it polls or sleeps, and when
 * brt_held_overdue. */
size_t brt_fetch(brt_worker *worker, brt_op **ops, size_t capacity, berth_time deadline);

#endif

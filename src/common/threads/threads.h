/* A port's threads: workers, the pool, the threads for blocking work, and the watcher. */
#ifndef BRT_THREADS_THREADS_H
#define BRT_THREADS_THREADS_H

#include "base/sys.h"
#include "objects/backend.h"
#include "objects/port.h"
#include "objects/worker.h"
#include "process/trace_buffer.h"

#include <berth.h>

/* ---- Sets of threads ----
 * A set of berth's own threads, which come and go. Each that ends joins the one that ended before
 * it, so that at most one is left to join. */

typedef struct brt_thread_set {
    brt_lock lock;
    uint32_t count;
    struct brt_spawned *last_ended;
} brt_thread_set;

/* With the lock held, starts a thread. `body` returns with the lock held, having decided under it
 * to end; the count falls before the lock is dropped. */
berth_status brt_thread_set_spawn(brt_thread_set *set, const char *name, void (*body)(void *),
                                  void *argument);

uint32_t brt_thread_set_count(brt_thread_set *set);

/* Waits for every thread, each of which has been told to end. */
void brt_thread_set_join(brt_thread_set *set);

/* ---- A port's threads ----
 * The state of a port's own threads, which the modules of this folder share. */

/* The pool's I/O workers. The set's lock guards it. */
typedef struct brt_pool {
    brt_thread_set set;
    uint32_t min, max; /* 0 until the pool is started */
    bool dismissed;    /* the port has drained */
    atomic_bool above_min;
} brt_pool;

/* Threads for what has to block: see blocking_pool.c. */
typedef struct brt_blocking_pool {
    /* Read for each piece of work, and seldom written while the threads are busy. */
    berth_port *port;
    berth_tier tier;
    uint32_t min, max;
    uint32_t limit; /* how many may work at once, not counting those that are blocked */
    uint32_t queue_count;
    struct brt_work_queue *queues;
    atomic_bool may_call; /* new work would get a thread */
    atomic_bool crowded;  /* more than `limit` are working */

    brt_thread_set set; /* its lock guards the rest, `max` and changes to the two flags */
    brt_list workers;   /* of brt_worker */
    brt_list idle;      /* the most recent first */
    uint32_t working;
    uint32_t called; /* woken or started, and yet to look at the queue */
    bool stopping;
} brt_blocking_pool;

typedef struct brt_threads {
    berth_port_options options;
    brt_signal_mask signal_mask; /* of the port's maker, for threads that run the program's code */
    _Atomic uint32_t workers_made;
    brt_pool pool;
    brt_blocking_pool jobs, files; /* apart, so that neither can use up the other's threads */
    struct {
        brt_thread thread;
        bool started;
        atomic_bool stopping, wanted;
    } watcher;
    struct {
        _Atomic uint64_t replacements, starvations;
    } tiers[BRT_TIERS];
} brt_threads;

/* Asks for a look soon, though not at once: a thread that could not be made is tried again then. */
static inline void brt_watcher_wake(berth_port *port)
{
    if (!atomic_exchange(&port->threads->watcher.wanted, true)) {
        port->backend->alert(port);
    }
}

/* ---- Hooks ---- */

/* On the thread itself, with no lock held. Only the first `begin` that finds hooks does anything,
 * and `end` only after that one. */
void brt_hooks_begin(berth_port *port, berth_tier tier);

/* ---- Workers ----
 * Workers' records, their turns, and which port a thread counts against. */

/* Makes the calling thread present on `port`, and has it count there alone. */
berth_status brt_worker_arrive(berth_port *port, bool pooled, brt_worker **worker);
void brt_worker_focus(brt_worker *worker);

/* Undoes that, for a worker with no handler. The port may be gone when it returns. */
void brt_worker_depart(brt_worker *worker);

/* Frees the calling thread's records, as it exits. */
void brt_workers_forget_thread(void);

bool brt_workers_all_away(berth_port *port);
void brt_workers_free(berth_port *port);

/* The calling thread stops, and starts again, to count as running on its port. */
void brt_worker_step_aside(brt_worker *worker);

static inline void brt_worker_describe(brt_worker *worker, const brt_provider *provider,
                                       void (*function)(void), void *key)
{
    brt_store_relaxed(&worker->name, NULL);
    brt_store_relaxed(&worker->provider, provider);
    brt_store_relaxed(&worker->function, function);
    brt_store_relaxed(&worker->key, key);
}

/* A handler or job begins, once it is described, and ends. */
static inline void brt_worker_begin(brt_worker *worker)
{
    BRT_ASSERT(!brt_worker_busy(worker));
    berth_port *port = worker->port;
    worker->hints = 0;
    if (brt_load_relaxed(&worker->turn) >= brt_load_relaxed(&worker->pulse.check_turn)) {
        brt_pulse_check(worker);
    }
    brt_count_up(&worker->turn);
    if (port->tracing) {
        worker->began = berth_now();
    }
}

void brt_worker_trace_turn(const brt_worker *worker);

static inline void brt_worker_end(brt_worker *worker)
{
    BRT_ASSERT(brt_worker_busy(worker));
    if (worker->port->tracing) {
        brt_worker_trace_turn(worker);
    }
    brt_count_up(&worker->turn);
}

/* ---- The worker loop ----
 * The worker loop and the wait: delivering completions, and ending their handlers. */

/* Calls one callback. Gives BERTH_OK, BERTH_TIMED_OUT or BERTH_SHUT_DOWN; or BERTH_FORKED in a
 * child that the callback forked, which must then leave the record alone. */
berth_status brt_worker_run_one(brt_worker *worker, berth_time deadline);

/* Calls callbacks until the port has drained, and departs. Gives BERTH_OK or BERTH_FORKED. */
berth_status brt_worker_run(brt_worker *worker);

/* ---- The pool ----
 * The pool's I/O workers: it keeps `min` of them that are not blocked, up to `max` in all. */

/* Adds workers for those that are blocked. If that fails, the watcher tries again. */
void brt_pool_replenish(berth_port *port, uint32_t blocked);
uint32_t brt_pool_blocked(berth_port *port);

/* ---- Blocking work ----
 * The blocking pools: work threads for jobs, and file threads for system calls that may wait. */

typedef struct brt_work {
    union {
        struct {
            brt_link link;
            /* Runs with no lock held. `worker` is the thread's record. */
            void (*perform)(struct brt_work *work, brt_worker *worker);
        };
        struct { /* once it is handed back */
            struct brt_work *next;
            int status;
            int32_t native_error;
            uint64_t bytes;
        } result;
    };
    uint32_t tick; /* when it was queued */
    uint16_t queue;
    bool queued;
    bool of_op; /* it is in an operation's `backend` */
} brt_work;

_Static_assert(sizeof(brt_work) <= sizeof((brt_op *)0)->backend, "work must fit a ticket");

static inline brt_op *brt_op_of_work(brt_work *work)
{
    return BERTH_CONTAINER_OF(work, brt_op, backend);
}

berth_status brt_blocking_pools_start(berth_port *port);
void brt_blocking_pools_stop(berth_port *port);

/* With the operation's home locked. `perform` ends with brt_op_report or brt_blocking_hand_back. If
 * no thread can be made, the operation waits until one can. Withdrawing gives false if it has begun
 * and must go on. */
brt_next brt_blocking_submit(brt_blocking_pool *pool, brt_op *op,
                             void (*perform)(brt_work *, brt_worker *));
bool brt_blocking_withdraw(brt_blocking_pool *pool, brt_op *op);

/* In place of brt_op_report, for a result that ends the operation: a worker may report it, together
 * with the others that have come by then. `opened` is not passed on. */
void brt_blocking_hand_back(brt_work *work, brt_worker *worker, brt_result result);

/* For work that is no operation, which is done by the time that the port is freed. Gives false if
 * the pool has no thread for it. */
bool brt_blocking_try(brt_blocking_pool *pool, brt_work *work);

/* With the pool's lock held: calls the threads that the queues need and the limit allows, and
 * unlocks. */
void brt_blocking_settle(brt_blocking_pool *pool);

/* How much work waits, as of a moment ago. */
uint64_t brt_blocking_queued(const brt_blocking_pool *pool);

/* ---- The watcher ----
 * The watcher: one thread for each port, which sleeps while handlers and jobs make progress (see
 * objects/pulse.h). A thread whose pulse is late is asked whether it is blocked, its work is freed
 * for others, and it is looked at again until it moves on. */

berth_status brt_watcher_start(berth_port *port);
void brt_watcher_stop(berth_port *port);

#endif

/* A worker's record, and the counts of operations that it keeps for shutdown. */
#ifndef BRT_OBJECTS_WORKER_H
#define BRT_OBJECTS_WORKER_H

#include "objects/op.h"
#include "objects/port.h"

/* ---- Workers ----
 * The record of a thread that runs the program's code: an I/O worker in handlers, or a work thread
 * in jobs. It is written by its own thread, but for the watcher's part.
 *
 * An I/O worker's record is made by its first wait on a port, and lasts until the thread exits or
 * the port is destroyed. It is present from the start of a wait until it has no handler left:
 *
 *     AWAY <-> AWAKE <-> ASLEEP
 *
 * berth_port_destroy waits until every worker is AWAY. */

#define BRT_CACHE_LINE ((size_t)64)

typedef enum brt_presence { BRT_AWAY, BRT_AWAKE, BRT_ASLEEP } brt_presence;

/* What a delivered completion keeps until its handler ends. */
typedef struct brt_hold {
    berth_handle *handle;
    bool serial;
    bool closes;
} brt_hold;

typedef struct brt_worker {
    berth_port *port;
    void *backend;          /* the backend's `worker_size` bytes, zero at first */
    _Atomic uint64_t turn;  /* rises as each handler or job begins and as it ends: odd inside one */
    _Atomic uint32_t wheel; /* where its timers go: the backend's choice, 0 at first */
    uint32_t group;         /* which of the port's groups it uses */
    brt_link link;          /* in the port's workers, or in a blocking pool */
    uint64_t thread;
    brt_probe probe;
    berth_tier tier;
    bool pooled;

    /* The handler or job, for reports. */
    _Atomic(const char *) name;
    _Atomic(void (*)(void)) function;
    _Atomic(void *) key;
    _Atomic(const brt_provider *) provider;
    _Atomic uint64_t hinted_turn; /* it is between the blocking hints, if this is its turn */
    uint32_t hints;
    berth_time began; /* only when tracing */

    brt_pulse pulse;
    _Atomic uint8_t presence;

    /* The watcher's. */
    _Atomic uint64_t blocked_turn;
    uint64_t seen_turn;
    berth_time seen_since;
    bool seen_running; /* it is marked as blocked, and was last seen running */

    /* An I/O worker's only. */
    atomic_bool nested; /* in a wait inside a callback */
    atomic_bool in_callback;
    _Atomic uint64_t started, ended;
    struct brt_worker *outer; /* the thread's record for another port where it is present */
    _Atomic(struct brt_submitter *) held_submitter;
    bool flushing;
    bool backlog;          /* the backend's word that it had more completions in hand */
    berth_time held_until; /* see core/held.h */
    _Atomic(berth_handle *) newest_held;
    brt_hold callback_hold;
    _Atomic size_t held;
    brt_hold holds[BERTH_BATCH_MAX];
} brt_worker;

#define BRT_WORKER_OF(pointer) BERTH_CONTAINER_OF(pointer, brt_worker, link)

/* What berth keeps for each thread. */
typedef struct brt_local {
    brt_worker *serving; /* for the one port that it counts against; the head of `outer` */
    brt_worker *job;
    brt_op **keep;         /* see brt_op_report_keep */
    uint64_t known_serial; /* of the last port waited on, whose record is `known` */
    brt_worker *known;
} brt_local;

BRT_THREAD_LOCAL_DECLARE(brt_local, brt_here)

/* The calling thread's record, if it is serving `port`; else null. */
static inline brt_worker *brt_serving(const berth_port *port)
{
    brt_worker *worker = brt_here()->serving;
    return worker && worker->port == port ? worker : NULL;
}

/* State that each operation writes is split into shards, so that busy workers share none of it. */
static inline uint32_t brt_shard_count(const berth_port *port)
{
    return port->concurrency > 1 ? brt_group_count(port->concurrency) / 2 : 1;
}

/* The calling thread's shard. `count` is the above, or 1. */
static inline uint32_t brt_own_shard(const berth_port *port, uint32_t count)
{
    const brt_worker *worker = count > 1 ? brt_serving(port) : NULL;
    return worker ? worker->group / 2 : 0;
}

/* The calling thread's record if it is present on `port`, even while it counts elsewhere. */
brt_worker *brt_worker_present(const berth_port *port);

/* Whether the calling thread is in one of the port's handlers or jobs. */
bool brt_inside(const berth_port *port);

/* For a counter with one writer. The release pairs with the reads in brt_outstanding and in the
 * watcher. */
static inline void brt_count_up(_Atomic uint64_t *counter)
{
    atomic_store_explicit(counter, brt_load_relaxed(counter) + 1, memory_order_release);
}

static inline bool brt_worker_busy(const brt_worker *worker)
{
    return brt_load_relaxed(&worker->turn) & 1;
}

static inline bool brt_worker_blocked(const brt_worker *worker)
{
    uint64_t turn = brt_load_relaxed(&worker->turn);
    return (turn & 1) && (brt_load_relaxed(&worker->blocked_turn) == turn ||
                          brt_load_relaxed(&worker->hinted_turn) == turn);
}

/* A backend brackets each sleep of a worker with these two. */
static inline void brt_worker_sleeps(brt_worker *worker)
{
    BRT_ASSERT(brt_load_relaxed(&worker->presence) == BRT_AWAKE && !brt_worker_busy(worker));
    brt_pulse_rest(worker);
    brt_store_relaxed(&worker->presence, BRT_ASLEEP);
}

/* Sequentially consistent, so that a watcher which finds the pulse late either sees this thread
 * awake, or its next handler sees that pulse. */
static inline void brt_worker_wakes(brt_worker *worker)
{
    BRT_ASSERT(brt_load_relaxed(&worker->presence) == BRT_ASLEEP);
    atomic_store(&worker->presence, BRT_AWAKE);
    brt_pulse_resume(worker);
}

/* ---- Outstanding operations ----
 * What keeps a port from draining, and from being freed.
 *
 * The outstanding count has each operation from its start until its handler ends, and each
 * berth_port_retain. Workers count in their own records, so that the busy path writes no shared
 * memory; other threads count in the port. Every counter only rises. The ends are summed before the
 * starts, so the difference can be too high for a moment, and never too low. A worker that may have
 * ended the last one finds out when it next has nothing to do, or leaves. */

/* A call that may finish an operation holds a reference, which keeps the port from being freed
 * under it. A thread that serves the port needs none, and is given its record. */
static inline brt_worker *brt_port_ref(berth_port *port)
{
    brt_worker *worker = brt_serving(port);
    if (!worker) {
        atomic_fetch_add(&port->references, 1);
    }
    return worker;
}

static inline void brt_port_unref(berth_port *port, const brt_worker *worker)
{
    if (!worker) {
        BRT_ASSERT(atomic_load(&port->references) > 0);
        atomic_fetch_sub(&port->references, 1);
    }
}

/* `worker` is what brt_port_ref gave. */
static inline void brt_outstanding_add(berth_port *port, brt_worker *worker)
{
    if (worker) {
        brt_count_up(&worker->started);
    } else {
        atomic_fetch_add(&port->started, 1);
    }
}

void brt_outstanding_remove(berth_port *port, brt_worker *worker);

/* With the workers' lock held. */
uint64_t brt_outstanding(berth_port *port);

/* Whether the port is shut down with nothing outstanding, but for the callback that `worker` is in.
 */
bool brt_port_drained(brt_worker *worker);

/* Releases every waiting thread if the port has drained, and says whether so. */
bool brt_release_if_drained(berth_port *port);

/* Gives true if the port has ever drained, or false at `deadline`. */
bool brt_await_drain(berth_port *port, berth_time deadline);

#endif

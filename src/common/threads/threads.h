/* The state of a port's own threads, which the modules of this folder share. */
#ifndef BRT_THREADS_THREADS_H
#define BRT_THREADS_THREADS_H

#include "objects/backend.h"
#include "threads/thread_set.h"

/* The pool's I/O workers. The set's lock guards it. */
typedef struct brt_pool {
    brt_thread_set set;
    uint32_t min, max; /* 0 until the pool is started */
    bool dismissed;    /* the port has drained */
    atomic_bool above_min;
} brt_pool;

/* Threads for what has to block. The set's lock guards it. */
typedef struct brt_blocking_pool {
    brt_thread_set set;
    berth_port *port;
    berth_tier tier;
    uint32_t min, max;
    uint32_t limit; /* how many may work at once, not counting those that are blocked */
    brt_list queue;
    uint64_t queued;
    brt_list workers; /* of brt_worker */
    brt_list idle;    /* the most recent first */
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

#endif

/* Workers' records, their turns, and which port a thread counts against. */
#ifndef BRT_THREADS_WORKERS_H
#define BRT_THREADS_WORKERS_H

#include "process/trace_buffer.h"
#include "threads/threads.h"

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
void brt_worker_step_back(brt_worker *worker);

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

#endif

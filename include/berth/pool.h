/* The managed pool: I/O workers that run the port, and work threads that run jobs. */
#ifndef BERTH_POOL_H
#define BERTH_POOL_H

#include "stats.h"
#include "ticket.h"

/* For berth_pool_start. `size` is sizeof the struct, and a zero field means the default. */
typedef struct berth_pool_options {
    size_t size;
    /* How many I/O workers the pool keeps that are not blocked. Default: the concurrency value and
     * two spares, or `max_threads` if that is less. */
    uint32_t min_threads;
    /* Default: 256 more than the minimum. At most BERTH_THREADS_MAX. */
    uint32_t max_threads;
} berth_pool_options;

/* Starts I/O workers that run the port's callbacks. The pool adds a thread for each that blocks,
 * never for one that computes, and retires those it no longer needs. berth_port_destroy joins them.
 * `options` may be null. Any thread. Gives BERTH_IN_USE if the port has a pool, BERTH_SHUT_DOWN,
 * BERTH_INVALID_ARGUMENT, or BERTH_NO_RESOURCES if not even one thread could be made. */
BERTH_API berth_status berth_pool_start(berth_port *port, const berth_pool_options *options);

/* Called on a pool thread. `tier` is BERTH_TIER_IO or BERTH_TIER_WORK. */
typedef void berth_thread_callback(void *key, berth_tier tier);

/* Has each I/O worker of the pool, and each work thread, call `on_start` before its first handler
 * or job from now on, and then `on_end` as it retires or the port is destroyed. Either may be null.
 * They run on several threads at once, and `on_end` must not use the port. Any thread.
 * Gives BERTH_IN_USE if the port has hooks or a pool already, or BERTH_NO_MEMORY. */
BERTH_API berth_status berth_port_set_thread_hooks(berth_port *port,
                                                   berth_thread_callback *on_start,
                                                   berth_thread_callback *on_end, void *key);

/* A job's result becomes its completion's `status`; what it stores in `*bytes`, its `bytes`. */
typedef berth_status berth_job_function(void *key, uint64_t *bytes);

/* Runs `function(key)` on a work thread, and completes through the port. As many run at once as
 * there are CPUs, and one more for each that blocks, up to the port's `max_work_threads`. They
 * begin in starting order, except that those which different threads start within a millisecond may
 * change places if the concurrency value and `max_work_threads` are both above 1. A job can be
 * cancelled until it begins. If no thread can be made, it waits until one can. Works with or
 * without berth_pool_start. A starting call. */
BERTH_API berth_status berth_job(berth_port *port, berth_ticket *ticket, void *key,
                                 berth_job_function *function);

/* Sets the most file threads that the port makes from now on: 1 to BERTH_THREADS_MAX, and 64 until
 * this is called. Up to 8 of them run at once, and one more for each that is blocked. Any thread.
 * Gives BERTH_OK or BERTH_INVALID_ARGUMENT. */
BERTH_API berth_status berth_port_set_max_file_threads(berth_port *port, uint32_t count);

#endif

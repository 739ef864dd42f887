/* The blocking pools: work threads for jobs, and file threads for system calls that may wait. */
#ifndef BRT_THREADS_BLOCKING_POOL_H
#define BRT_THREADS_BLOCKING_POOL_H

#include "threads/threads.h"

typedef struct brt_work {
    brt_link link;
    /* Runs with no lock held. `worker` is the thread's record. */
    void (*perform)(struct brt_work *work, brt_worker *worker);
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

/* With the operation's home locked. `perform` ends with brt_op_report. If no thread can be made,
 * the operation waits until one can. Withdrawing gives false if it has begun and must go on. */
brt_next brt_blocking_submit(brt_blocking_pool *pool, brt_op *op,
                             void (*perform)(brt_work *, brt_worker *));
bool brt_blocking_withdraw(brt_blocking_pool *pool, brt_op *op);

/* For work that is no operation, which is done by the time that the port is freed. Gives false if
 * the pool has no thread for it. */
bool brt_blocking_try(brt_blocking_pool *pool, brt_work *work);

/* With the pool's lock held: calls as many threads as the queue needs and the limit allows. */
void brt_blocking_dispatch(brt_blocking_pool *pool);

#endif

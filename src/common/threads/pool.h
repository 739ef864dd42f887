/* The pool's I/O workers: it keeps `min` of them that are not blocked, up to `max` in all. */
#ifndef BRT_THREADS_POOL_H
#define BRT_THREADS_POOL_H

#include <berth.h>

/* Adds workers for those that are blocked. If that fails, the watcher tries again. */
void brt_pool_replenish(berth_port *port, uint32_t blocked);
uint32_t brt_pool_blocked(berth_port *port);

#endif

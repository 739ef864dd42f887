/* The entries of brt_backend that schedule workers. */
#ifndef BRT_BACKEND_FETCH_H
#define BRT_BACKEND_FETCH_H

#include "iocp/state.h"
#include "objects/worker.h"

/* A worker's `backend`. */
typedef struct brt_iocp_worker {
    bool present; /* counted in the port's `present` */
} brt_iocp_worker;

void brt_iocp_wake_all(berth_port *port);
void brt_iocp_leave(brt_worker *worker, bool returning);
void brt_iocp_rejoin(brt_worker *worker);
size_t brt_iocp_depth(berth_port *port);
void brt_iocp_gather(brt_worker *worker);

/* For the lookout: waits for a packet or an APC, and says whether a worker now has work. */
bool brt_iocp_peek(brt_iocp *iocp);

#endif

/* The parts of the backend's table. */
#ifndef BRT_WIN32_BACKEND_BACKEND_H
#define BRT_WIN32_BACKEND_BACKEND_H

#include "iocp/iocp.h"
#include "objects/handle.h"
#include "objects/worker.h"

/* ---- Fetching ---- */

/* A worker's `backend`. */
typedef struct brt_iocp_worker {
    bool present; /* counted in the port's `present` */
} brt_iocp_worker;

void brt_iocp_wake_all(berth_port *port);
void brt_iocp_leave(brt_worker *worker, bool returning);
void brt_iocp_rejoin(brt_worker *worker);
size_t brt_iocp_depth(berth_port *port);
void brt_iocp_gather(brt_worker *worker);

/* ---- The pollable ----
 * What berth_port_pollable gives on Windows: an event. Waiting on a completion port's own handle is
 * not documented, so while no worker is present a thread of the pollable's waits for a packet. It
 * puts that back, and sets the event. */

berth_status brt_pollable_open(berth_port *port, berth_native *native);

/* After `ending` is set. */
void brt_pollable_free(brt_iocp *iocp);

/* ---- Handles ----
 * Native values: what one is, putting it on the port, and closing it. */

berth_status brt_iocp_attach(berth_handle *handle);
void brt_iocp_release(berth_handle *handle);
berth_status brt_iocp_identify(berth_native native, brt_identity *is);
void brt_iocp_discard(berth_native native, brt_identity is);

/* ---- The watcher's part ---- */

DWORD brt_watch_open(brt_iocp *iocp);
void brt_iocp_watch(berth_port *port, berth_time deadline);
void brt_iocp_alarm(berth_port *port, berth_time when);
void brt_iocp_timers_changed(berth_port *port, uint32_t wheel);

#endif

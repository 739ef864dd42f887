/* What berth_port_pollable gives on Windows: an event. Waiting on a completion port's own handle is
 * not documented, so while no worker is present a thread, the lookout, waits for a packet. It puts
 * that back, and sets the event. */
#ifndef BRT_BACKEND_LOOKOUT_H
#define BRT_BACKEND_LOOKOUT_H

#include "iocp/state.h"

berth_status brt_lookout_open(berth_port *port, berth_native *native);

/* A worker comes, before it asks for a packet, and goes. */
void brt_lookout_relieve(brt_iocp *iocp);
void brt_lookout_resume(brt_iocp *iocp);

/* Both come after `ending` is set. The first does not wait. */
void brt_lookout_end(brt_iocp *iocp);
void brt_lookout_free(brt_iocp *iocp);

#endif

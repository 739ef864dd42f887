/* The watcher's sleep. */
#ifndef BRT_BACKEND_WATCH_H
#define BRT_BACKEND_WATCH_H

#include "iocp/state.h"

DWORD brt_watch_open(brt_iocp *iocp);
void brt_iocp_watch(berth_port *port, berth_time deadline);
void brt_iocp_alarm(berth_port *port, berth_time when);
void brt_iocp_timers_changed(berth_port *port, uint32_t wheel);

#endif

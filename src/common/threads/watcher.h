/* The watcher: one thread for each port, which sleeps while handlers and jobs make progress (see
 * objects/pulse.h). A thread whose pulse is late is asked whether it is blocked, its work is freed
 * for others, and it is looked at again until it moves on. */
#ifndef BRT_THREADS_WATCHER_H
#define BRT_THREADS_WATCHER_H

#include <berth.h>

berth_status brt_watcher_start(berth_port *port);
void brt_watcher_stop(berth_port *port);

#endif

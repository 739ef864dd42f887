/* The watcher's side of the scheduler: lanes whose owner is stuck, and lanes that have none. */
#ifndef BRT_LINUX_SCHEDULER_WATCH_H
#define BRT_LINUX_SCHEDULER_WATCH_H

#include "lanes/lanes.h"

void brt_sched_stalled(brt_worker *worker, uint64_t turn, bool blocked);
void brt_sched_watch(berth_port *port, berth_time deadline);
void brt_sched_alarm(berth_port *port, berth_time when);
void brt_sched_timers_changed(berth_port *port, uint32_t wheel);
void brt_sched_poll_free_lanes(brt_sched *sched);

#endif

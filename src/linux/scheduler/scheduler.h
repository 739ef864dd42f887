/* What the Windows kernel does for a completion port: which thread runs, and which waits. */
#ifndef BRT_LINUX_SCHEDULER_SCHEDULER_H
#define BRT_LINUX_SCHEDULER_SCHEDULER_H

#include "scheduler/lanes.h"

/* ---- Idle threads ----
 * The idle thread's side of the scheduler: stealing, and else listening or parking. */

/* Waits as an idle thread, until there is work, `deadline` comes or the port drains. */
typedef enum brt_idle_end { BRT_IDLE_CALLED, BRT_IDLE_LISTENED, BRT_IDLE_OVER } brt_idle_end;

/* ---- The watcher's part ----
 * The watcher's side of the scheduler: lanes whose owner is stuck, and lanes that have none. */

void brt_sched_stalled(brt_worker *worker, uint64_t turn, bool blocked);
void brt_sched_watch(berth_port *port, berth_time deadline);
void brt_sched_alarm(berth_port *port, berth_time when);
void brt_sched_timers_changed(berth_port *port, uint32_t wheel);

/* ---- Fetching ----
 * The running thread's side of the scheduler: taking completions, and leaving. */

void brt_sched_gather(brt_worker *worker);
void brt_sched_leave(brt_worker *worker, bool returning);
void brt_sched_rejoin(brt_worker *worker);

/* ---- The scheduler as a whole ----
 * A scheduler as a whole: making and freeing it, and what concerns all of its threads. */

/* `features` has a bit for each brt_feature. The rest are entries of a brt_backend. */
berth_status brt_sched_open(berth_port *port, unsigned features);
void brt_sched_close(berth_port *port);
size_t brt_sched_depth(berth_port *port);
void brt_sched_wake_all(berth_port *port);

#endif

/* The running thread's side of the scheduler: taking completions, and leaving. */
#ifndef BRT_LINUX_SCHEDULER_FETCH_H
#define BRT_LINUX_SCHEDULER_FETCH_H

#include "lanes/lanes.h"

void brt_sched_gather(brt_worker *worker);
void brt_sched_leave(brt_worker *worker, bool returning);
void brt_sched_rejoin(brt_worker *worker);

#endif

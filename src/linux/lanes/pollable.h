/* What berth_port_pollable gives on Linux: an epoll set, made on first use, that holds
 *
 *   - an eventfd, set while the inbox has work and a lane is to be had, and for good at the end;
 *   - each lane's set, and a timer for the earliest wheel, while no thread is present. Otherwise
 *     the lanes' holders and the watcher listen, and what they cannot run comes to the inbox.
 *
 * The scheduler's lock guards it. */
#ifndef BRT_LINUX_LANES_POLLABLE_H
#define BRT_LINUX_LANES_POLLABLE_H

#include "lanes/lanes.h"

typedef struct brt_pollable brt_pollable;

berth_status brt_pollable_open(berth_port *port, berth_native *native);
void brt_pollable_free(brt_pollable *pollable);

/* Takes the lock, if there is a pollable and it keeps the time. */
void brt_pollable_timers_changed(brt_sched *sched);

/* The rest need the lock. `add` gives an error number. */
int brt_pollable_add(const brt_pollable *pollable, const brt_lane *lane);
void brt_pollable_update(const brt_sched *sched, brt_pollable *pollable);
void brt_pollable_end(const brt_sched *sched, brt_pollable *pollable);

#endif

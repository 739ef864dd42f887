/* What a fork and an exit do to ports. */
#ifndef BRT_PORT_LIFETIME_H
#define BRT_PORT_LIFETIME_H

#include <berth.h>

/* The system's. Has brt_forked called in each child that is forked from now on. */
berth_status brt_forks_watch(void);

/* In a forked child: forgets the parent's process-wide state. */
void brt_forked(void);

/* Takes any slot, locked: whether closing it now could lose what a layer has sent on it. */
typedef bool brt_delivery_check(berth_handle *handle);

/* For the handlers that brt_exit_hook installs. `check` may be null. */
void brt_exiting(brt_delivery_check *check);

#endif

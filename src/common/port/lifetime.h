/* What a fork does to ports. */
#ifndef BRT_PORT_LIFETIME_H
#define BRT_PORT_LIFETIME_H

#include <berth.h>

/* The system's. Has brt_forked called in each child that is forked from now on. */
berth_status brt_forks_watch(void);

/* In a forked child: forgets the parent's process-wide state. */
void brt_forked(void);

#endif

/* The program's calls at the start and the end of a pool thread. */
#ifndef BRT_THREADS_HOOKS_H
#define BRT_THREADS_HOOKS_H

#include "objects/port.h"

/* On the thread itself, with no lock held. Only the first `begin` that finds hooks does anything,
 * and `end` only after that one. */
void brt_hooks_begin(berth_port *port, berth_tier tier);
void brt_hooks_end(void);

#endif

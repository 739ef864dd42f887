/* berth's signal handlers. */
#ifndef BRT_LINUX_SIGNAL_HANDLERS_H
#define BRT_LINUX_SIGNAL_HANDLERS_H

#include "io/signal/signal.h"

/* In a forked child: puts the program's own handlers back. */
void brt_handlers_forked(void);

#endif

/* Waiting until a foreign socket is ready. The operation's queue says in which direction. */
#ifndef BRT_IO_NET_READINESS_H
#define BRT_IO_NET_READINESS_H

#include "io/system.h"

extern const brt_system_op brt_system_readiness;

/* The system's: whether a wait that succeeds may use the object's readiness up. */
bool brt_wait_takes_signal(berth_handle *foreign);

#endif

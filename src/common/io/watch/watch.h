/* Opening and reading a watch. Its handle has no native value, and every step is made on a file
 * thread. route.h and marks.h say how it works. */
#ifndef BRT_IO_WATCH_WATCH_H
#define BRT_IO_WATCH_WATCH_H

#include "io/system.h"
#include "io/watch/route.h"

brt_result brt_watch_perform_open(brt_op *op);
brt_result brt_watch_perform_read(brt_op *op);

/* These are the system's. It frees a handle's watch as it closes the handle. */
extern const brt_system_op brt_system_watch_open, brt_system_watch_read;
brt_watch *brt_watch_of(berth_handle *handle);
void brt_watch_attach(berth_handle *handle, brt_watch *watch);

#endif

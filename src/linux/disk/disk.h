/* The disk path: file transfers that take no thread each.
 *
 * - Kernel AIO takes unbuffered files. The starting thread submits with RWF_NOWAIT, and a file
 *   thread submits again those that would have waited to begin.
 * - The disk ring, on io_uring, takes reads that miss the cache, and what AIO is refused for.
 * - A run is small buffered transfers of one file, which one file thread makes: writes, which the
 *   kernel would make take turns anyway, and reads that the ring cannot have.
 *
 * A lane has a brt_disk for each device that it uses, with an eventfd in its set. Results come
 * there, so whoever serves the lane reports them. What a way refuses is left to a blocking call. */
#ifndef BRT_LINUX_DISK_DISK_H
#define BRT_LINUX_DISK_DISK_H

#include "disk/request.h"

/* The bits of an operation's `progress` that the disk path uses. */
#define BRT_DISK_PROGRESS 3

/* The end of an entry's `attempt`: gives BRT_SUBMITTED_STEP, or BRT_BLOCKING if no way suits the
 * transfer. A worker with more to do submits it later, with others. */
brt_result brt_disk_start(brt_op *op, bool writes);

/* An entry's `cancel`. Only a step that is not yet under way can be withdrawn. */
bool brt_disk_cancel(brt_op *op);

#endif

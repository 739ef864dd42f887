/* Locks on ranges of a file. A step that cannot have the range, and cannot wait for it without a
 * thread, gives BERTH_IN_USE. A lock that is to wait then tries again after a pause. */
#ifndef BRT_IO_FILE_LOCK_H
#define BRT_IO_FILE_LOCK_H

#include "io/system.h"

typedef struct brt_range_args {
    uint64_t offset, size;     /* the size is not 0, and their sum is at most INT64_MAX */
    struct brt_ranges *ranges; /* the handle's, once this one is among them */
    uint32_t flags;
    uint32_t pause; /* before the next attempt */
    uint32_t cost;  /* its part of the port's `round_cost` */
    uint32_t took;  /* a step that gives BERTH_IN_USE may say how long its attempt took */
} brt_range_args;

BRT_ARGS(brt_range_args, brt_range_args_of);

extern const brt_system_op brt_system_lock, brt_system_unlock;

/* For the backend, as it closes a file. Gives whether the handle held any lock, and calls `unlock`
 * for each unless that is null. */
typedef void brt_range_unlock(const berth_handle *file, uint64_t offset, uint64_t size);
bool brt_locks_forget(const berth_handle *file, brt_range_unlock *unlock);

#endif

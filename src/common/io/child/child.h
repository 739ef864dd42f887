/* A child process, behind a BRT_HANDLE_PROCESS. The handle's lock guards it. */
#ifndef BRT_IO_CHILD_CHILD_H
#define BRT_IO_CHILD_CHILD_H

#include "io/child/command.h"
#include "io/system.h"

/* The start of the system's own record. */
typedef struct brt_child {
    bool has_group;
    bool piped[BRT_STDIO_COUNT];
    berth_native pipes[BRT_STDIO_COUNT]; /* this side's ends; -1 if there is none, or it is taken */
    berth_time quiet_since;              /* its start, or the last signal that it was sent */
} brt_child;

/* A wait's `bytes`, for a child that a signal has ended. */
static inline uint64_t brt_exit_by_signal(int number)
{
    return (uint64_t)number << 32 | (uint64_t)(128 + number);
}

/* A failure to start. */
static inline brt_result brt_blame(brt_result failure, berth_spawn_part part)
{
    failure.bytes = failure.status ? part : 0;
    return failure;
}

void brt_child_init(brt_child *child, const brt_command *command);

/* Closes the pipes that nobody took. */
void brt_child_close_pipes(brt_child *child, berth_port *port);

/* The rest is the system's. */

/* Runs on a file thread, and gives the process id. `handle` is new, and null for a detached child.
 * Releasing it undoes whatever this has done, also after a failure. */
brt_result brt_child_start(const brt_command *command, berth_handle *handle);

brt_child *brt_child_of(berth_handle *handle);

/* With the handle locked. */
berth_status brt_child_signal(berth_handle *handle, bool descendants, int number);
berth_status brt_child_usage(berth_handle *handle, berth_usage *usage);

/* A step gives the wait's `bytes`; or BRT_LATER, where the system cannot announce an exit. */
extern const brt_system_op brt_system_child_wait;

#endif

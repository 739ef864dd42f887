/* A child's standard handles, and those that it is passed. */
#ifndef BRT_CHILD_STREAMS_H
#define BRT_CHILD_STREAMS_H

#include "io/child/child.h"
#include "sys/platform.h"

/* All that a child inherits. Each is a different handle. */
typedef struct brt_inherited {
    HANDLE handles[BERTH_PASSED_MAX]; /* the standard ones come first */
    size_t count;
    bool for_cygwin;
    /* What a C library reads from the start-up information: a count of descriptors, a byte of flags
     * for each, and a handle for each. */
    BYTE table[sizeof(int) + BERTH_PASSED_MAX * (1 + sizeof(HANDLE))];
    WORD table_size; /* 0 if there are only the standard ones */
} brt_inherited;

/* Fills `theirs`, which is all zero but for `for_cygwin`, and `ours` with this side of each pipe.
 * Also after a failure, the caller closes those, and calls the next. */
brt_result brt_child_streams_open(const brt_command *command, brt_inherited *theirs,
                                  berth_native ours[BRT_STDIO_COUNT]);
void brt_child_streams_close(const brt_command *command, const brt_inherited *theirs);

#endif

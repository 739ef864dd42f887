/* Child processes. */
#ifndef BRT_IO_CHILD_H
#define BRT_IO_CHILD_H

#include "io/system.h"
#include "objects/handle.h"

/* ---- Passed handles ----
 * What a child is passed. The starting call makes a copy of each object, which the command owns. */

typedef struct brt_passed {
    uint32_t number;
    berth_native copy;
    berth_handle *handle; /* while this entry has it reserved; else null */
    brt_identity is;      /* of its handle; all zero for a native value */
} brt_passed;

typedef struct brt_passing {
    brt_passed *each; /* from malloc, or null */
    size_t count;
    uint32_t highest; /* of the child's descriptors, with its standard streams */
} brt_passing;

/* The entry for that descriptor, or null. */
const brt_passed *brt_passing_find(const brt_passing *self, uint32_t number);

/* The rest is the system's. */

/* Sets `passed->copy`, and changes nothing in the object. Failures go through brt_fail. */
berth_status brt_passed_copy(brt_passed *passed, berth_native native, uint32_t highest);
void brt_passed_close(const brt_passed *passed);

/* What the object is to the child. */
berth_native brt_passed_value(const brt_passed *passed);

/* ---- Commands ---- */

#define BRT_STDIO_COUNT 3

typedef struct brt_command {
    char **arguments, **changes; /* each ends with a null pointer */
    size_t change_count;
    char *program;
    char *directory; /* or null */
    struct {
        berth_stdio kind;
        char *path;
    } stdio[BRT_STDIO_COUNT];
    uint32_t flags;
    char *user, *id_variable; /* or null */
    brt_passing passing;
    void *environment; /* this process's, from brt_environment_copy */
} brt_command;

/* What a starting call was given, once it is checked. */
typedef struct brt_spawn_request {
    berth_process_options options;
    berth_process_extras extras;
} brt_spawn_request;

static inline berth_spawn_part brt_part_of_descriptor(size_t number)
{
    return number < BRT_STDIO_COUNT ? (berth_spawn_part)(BERTH_SPAWN_INPUT + number)
                                    : BERTH_SPAWN_PASSED;
}

/* The system's: this process's variables in the system's own characters, each with its terminator,
 * and then one more. From malloc, or null. */
void *brt_environment_copy(void);

/* ---- A running child ----
 * A child process, behind a BRT_HANDLE_PROCESS. The handle's lock guards it. */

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

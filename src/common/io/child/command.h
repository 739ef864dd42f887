/* What a child is to be: the program's options, checked and copied. */
#ifndef BRT_IO_CHILD_COMMAND_H
#define BRT_IO_CHILD_COMMAND_H

#include "io/child/passed.h"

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
typedef struct brt_request {
    berth_process_options options;
    berth_process_extras extras;
} brt_request;

berth_status brt_request_read(const berth_process_options *options,
                              const berth_process_extras *extras, brt_request *request);

/* It takes over `passing`, unless it gives null for lack of memory. A null command may be freed. */
brt_command *brt_command_make(const brt_request *request, brt_passing *passing);
void brt_command_free(brt_command *command);

static inline berth_spawn_part brt_part_of_descriptor(size_t number)
{
    return number < BRT_STDIO_COUNT ? (berth_spawn_part)(BERTH_SPAWN_INPUT + number)
                                    : BERTH_SPAWN_PASSED;
}

/* The system's: this process's variables in the system's own characters, each with its terminator,
 * and then one more. From malloc, or null. */
void *brt_environment_copy(void);

#endif

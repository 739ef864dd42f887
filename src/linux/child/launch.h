/* Making a process and running a program in it. */
#ifndef BRT_LINUX_CHILD_LAUNCH_H
#define BRT_LINUX_CHILD_LAUNCH_H

#include "child/user.h"
#include "io/child/command.h"

#include <sys/types.h>

typedef struct brt_launch {
    const brt_command *command;
    char **environment;
    const char *search_path;
    char *id_digits; /* in `environment`, for the child to write its id to; or null */
    /* Each is above all of the child's descriptors, or -1 to leave that stream as it is. */
    int stdio[BRT_STDIO_COUNT];
    brt_user user; /* if the command has one */
    bool wants_pidfd;

    /* The results. After a failure no process or descriptor is left. */
    pid_t pid;
    int pidfd; /* or -1 */
    int error;
    berth_spawn_part fault;
} brt_launch;

/* Returns once the program has been loaded, or cannot be. */
void brt_launch_run(brt_launch *launch);

#endif

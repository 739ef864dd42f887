/* A child's environment. */
#ifndef BRT_LINUX_CHILD_ENVIRONMENT_H
#define BRT_LINUX_CHILD_ENVIRONMENT_H

#include "io/child/command.h"

/* An array for execve, from malloc, which points into itself and the command; or null. If the
 * command has an `id_variable`, `*id_digits` is the room for its value. */
char **brt_environment_of(const brt_command *command, char **id_digits);

/* The directories to look for the program in. `environment` is the child's. */
const char *brt_search_path(const brt_command *command, char *const *environment);

#endif

/* A child's environment. */
#ifndef BRT_CHILD_ENVIRONMENT_H
#define BRT_CHILD_ENVIRONMENT_H

#include "io/child/command.h"
#include "sys/platform.h"

/* A block for CreateProcessW, to free. `directory` is the child's full path, or null for this
 * process's. */
DWORD brt_environment_of(const brt_command *command, const wchar_t *directory, wchar_t **block);

/* A variable's value in a block, or null. */
const wchar_t *brt_environment_find(const wchar_t *block, const wchar_t *name);

#endif

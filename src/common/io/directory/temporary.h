/* Making a file or a directory under a new name. */
#ifndef BRT_IO_DIRECTORY_TEMPORARY_H
#define BRT_IO_DIRECTORY_TEMPORARY_H

#include "io/system.h"

/* How many characters at the end of `pattern` a step replaces. They start as 'X'. */
#define BRT_RANDOM_CHARACTERS 6

/* A step leaves the name in `pattern`. For a file it calls brt_temporary_wrap, and removes the file
 * if that fails. */
typedef struct brt_temporary_args {
    char *pattern;
    char *path; /* the program's, with room for the pattern; null for a file that is to vanish */
    berth_handle *opened;
} brt_temporary_args;

BRT_KEYED_ARGS(brt_temporary_args, brt_temporary_args_of);

extern const brt_system_op brt_system_temporary_file, brt_system_temporary_directory;

/* `store` is the file's BRT_FILE_STORE. */
static inline brt_result brt_temporary_wrap(brt_op *op, berth_native file, unsigned store)
{
    brt_identity is = {.kind = BRT_HANDLE_FILE,
                       .file_flags = (uint8_t)(BERTH_FILE_READ | BERTH_FILE_WRITE | store)};
    return brt_step_wrap(op, (brt_result){.opened = file}, is, &brt_temporary_args_of(op)->opened);
}

/* The system's: writes its directory for temporary files, with a closing '/'. It reads the
 * environment, so it runs in the starting call. */
berth_status brt_temporary_directory(char *path, size_t room);

#endif

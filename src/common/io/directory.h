/* Directories, and the entries in them. */
#ifndef BRT_IO_DIRECTORY_H
#define BRT_IO_DIRECTORY_H

#include "io/file.h"
#include "io/system.h"
#include "objects/op.h"

#include <string.h>

/* ---- Entries ----
 * Making and removing directories, and making and reading links. Reading gives the length. */

extern const brt_system_op brt_system_directory_create, brt_system_directory_remove;
extern const brt_system_op brt_system_link_create, brt_system_link_read;

/* ---- Listing ----
 * Listing a directory. A step fills at least one entry and gives their number, or gives
 * BERTH_END_OF_STREAM. Steps on one handle never overlap. */

typedef struct brt_list_args {
    berth_directory_entry *entries;
    size_t capacity;
    bool describes;
} brt_list_args;

BRT_ARGS(brt_list_args, brt_list_args_of);

extern const brt_system_op brt_system_list;

/* Zeroes all but the name. */
static inline void brt_entry_clear(berth_directory_entry *entry)
{
    memset(entry, 0, offsetof(berth_directory_entry, name));
}

static inline bool brt_is_dots(const char *name)
{
    return name[0] == '.' && (!name[1] || (name[1] == '.' && !name[2]));
}

/* ---- Spreading ---- */

typedef void brt_spread_function(const brt_op *op, size_t index);

/* For a step on a file thread: calls `function` for each index below `count`, and returns when all
 * have ended. It never waits for a thread to become free. */
void brt_spread(const brt_op *op, size_t count, brt_spread_function *function);

/* ---- Temporary names ---- */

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

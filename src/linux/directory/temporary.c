/* Temporary files and directories. */
#include "io/directory/temporary.h"
#include "fs/store.h"
#include "step/step.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

berth_status brt_temporary_directory(char *path, size_t room)
{
    const char *chosen = secure_getenv("TMPDIR");
    chosen = chosen && *chosen ? chosen : "/tmp";
    int length = snprintf(path, room, "%s%s", chosen, chosen[strlen(chosen) - 1] == '/' ? "" : "/");
    return (size_t)length < room ? BERTH_OK : BERTH_NAME_TOO_LONG;
}

/* A failed call may have overwritten the end of the pattern, and may be made again. */
static char *fresh_pattern(const brt_op *op)
{
    char *pattern = brt_temporary_args_of(op)->pattern;
    memset(pattern + strlen(pattern) - BRT_RANDOM_CHARACTERS, 'X', BRT_RANDOM_CHARACTERS);
    return pattern;
}

static brt_result make_file(brt_op *op)
{
    char *pattern = fresh_pattern(op);
    int file = mkostemp(pattern, O_CLOEXEC);
    if (file < 0) {
        return brt_failure(errno);
    }
    struct statx about;
    unsigned store = brt_file_attributes(file, &about) ? 0 : brt_store_ask(file, &about);
    brt_result result = brt_temporary_wrap(op, file, store);
    if (result.status || !brt_temporary_args_of(op)->path) {
        unlink(pattern);
    }
    return result;
}

static brt_result make_directory(brt_op *op)
{
    return mkdtemp(fresh_pattern(op)) ? brt_outcome(BERTH_OK, 0) : brt_failure(errno);
}

const brt_system_op brt_system_temporary_file = {.perform = make_file};
const brt_system_op brt_system_temporary_directory = {.perform = make_directory};

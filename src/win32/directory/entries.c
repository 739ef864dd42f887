/* Making and removing directories. */
#include "io/directory/entries.h"
#include "fs/object.h"
#include "fs/private.h"
#include "iocp/step.h"
#include "sys/path.h"

#include <stdlib.h>

/* The root of a drive gives "access denied". */
static brt_result create_directory(brt_op *op)
{
    wchar_t *path;
    DWORD code = brt_long_path(brt_path_args_of(op)->path, &path);
    code = code ? code : brt_create_directory(path, brt_path_args_of(op)->mode);
    if (code == ERROR_ACCESS_DENIED && GetFileAttributesW(path) != INVALID_FILE_ATTRIBUTES) {
        code = ERROR_ALREADY_EXISTS;
    }
    free(path);
    return brt_result_of(code, 0);
}

/* RemoveDirectory would also remove a link to one. */
static brt_result remove_directory(brt_op *op)
{
    wchar_t *path;
    DWORD code = brt_long_path(brt_path_args_of(op)->path, &path);
    if (!code) {
        code = brt_is_link(path) ? ERROR_DIRECTORY : brt_code_unless(RemoveDirectoryW(path));
    }
    free(path);
    return brt_result_of(code, 0);
}

const brt_system_op brt_system_directory_create = {.begin = brt_on_file_thread,
                                                   .perform = create_directory};
const brt_system_op brt_system_directory_remove = {.begin = brt_on_file_thread,
                                                   .perform = remove_directory};

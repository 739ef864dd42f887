/* What a watch that polls asks of the system. */
#include "io/watch/poll.h"

#include "fs/attributes.h"
#include "io/directory/list.h"

#include <dirent.h>
#include <fcntl.h>
#include <time.h>

/* A file server says ESTALE of what another machine has just removed. */
static berth_status failure(int error)
{
    bool absent = error == ESTALE || error == ELOOP || error == ENOTDIR;
    return brt_fail(absent ? BERTH_NOT_FOUND : brt_status_of(error), error);
}

berth_status brt_path_describe(const char *path, bool follows, berth_file_info *info)
{
    int error = brt_describe_at(AT_FDCWD, path, follows, info);
    return error ? failure(error) : BERTH_OK;
}

berth_status brt_path_list(const char *path, brt_name_visitor *visit, void *context)
{
    DIR *directory = opendir(path);
    if (!directory) {
        return failure(errno);
    }
    berth_status status = BERTH_OK;
    while (!status) {
        errno = 0;
        const struct dirent *found = readdir(directory);
        if (!found) {
            status = errno ? failure(errno) : BERTH_OK;
            break;
        }
        status = brt_is_dots(found->d_name) ? BERTH_OK : visit(context, found->d_name);
    }
    closedir(directory);
    return status;
}

int64_t brt_file_time_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return now.tv_sec * (int64_t)BERTH_SECOND + now.tv_nsec;
}

/* Flushing a file or a directory. */
#include "io/file/flush.h"
#include "kernel/features.h"
#include "step/step.h"

#include <fcntl.h>
#include <sys/stat.h>

/* fsync refuses a directory that may not be read. A nameless file in it leads to its file system,
 * which is flushed whole. */
static brt_result flush_unreadable(int directory)
{
    int inside = openat(directory, ".", O_TMPFILE | O_WRONLY | O_CLOEXEC, S_IWUSR);
    if (inside < 0) {
        return brt_failure(errno == EISDIR ? EOPNOTSUPP : errno); /* O_TMPFILE is unknown */
    }
    brt_result result = brt_sent(brt_or_error(syncfs(inside)));
    close(inside);
    return result;
}

static brt_result flush(brt_op *op)
{
    if (brt_port_uses(brt_op_port(op), BRT_GATHER)) {
        brt_flush_gather(op);
    }
    ssize_t result = brt_or_error((brt_flush_is_of_data(op) ? fdatasync : fsync)(brt_op_fd(op)));
    bool unreadable = result == -EBADF && brt_op_handle(op)->is.kind == BRT_HANDLE_DIRECTORY;
    return unreadable ? flush_unreadable(brt_op_fd(op)) : brt_sent(result);
}

const brt_system_op brt_system_flush = {.perform = flush};

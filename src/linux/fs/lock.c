/* Locks of the open file description, which belong to a handle as they do on Windows. The kernel's
 * only wait for one takes a thread, and a signal to interrupt, so a step only tries. It does so on
 * a file thread, since it may ask a file server. */
#include "io/file/lock.h"
#include "step/step.h"

#include <fcntl.h>

static brt_result set_lock(brt_op *op, int type)
{
    brt_range_args *args = brt_range_args_of(op);
    berth_time began = berth_now();
    struct flock range = {.l_type = (short)type,
                          .l_whence = SEEK_SET,
                          .l_start = (off_t)args->offset,
                          .l_len = (off_t)args->size};
    if (!fcntl(brt_op_fd(op), F_OFD_SETLK, &range)) {
        return brt_outcome(BERTH_OK, 0);
    }
    args->took = (uint32_t)(berth_now() - began);
    if (errno == EINVAL) { /* the range is valid, so the system has no such locks */
        return (brt_result){.status = BERTH_NOT_SUPPORTED, .native_error = errno};
    }
    return errno == EAGAIN || errno == EACCES
               ? (brt_result){.status = BERTH_IN_USE, .native_error = errno}
               : brt_failure(errno);
}

static brt_result lock(brt_op *op)
{
    return set_lock(op, brt_range_args_of(op)->flags & BERTH_LOCK_SHARED ? F_RDLCK : F_WRLCK);
}

static brt_result unlock(brt_op *op)
{
    return set_lock(op, F_UNLCK);
}

const brt_system_op brt_system_lock = {.perform = lock};
const brt_system_op brt_system_unlock = {.perform = unlock};

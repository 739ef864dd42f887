/* From error numbers to statuses. */
#include "sys/errors.h"

static const uint8_t statuses[] = {
    [ECANCELED] = BERTH_CANCELLED,
    [ETIMEDOUT] = BERTH_TIMED_OUT,
    [EINVAL] = BERTH_INVALID_ARGUMENT,
    [EFAULT] = BERTH_INVALID_ARGUMENT,
    [EBUSY] = BERTH_IN_USE,
    [ETXTBSY] = BERTH_IN_USE,
    [EALREADY] = BERTH_IN_USE,
    [ENOSYS] = BERTH_NOT_SUPPORTED,
    [EOPNOTSUPP] = BERTH_NOT_SUPPORTED,
    [EAFNOSUPPORT] = BERTH_NOT_SUPPORTED,
    [EPROTONOSUPPORT] = BERTH_NOT_SUPPORTED,
    [ENOPROTOOPT] = BERTH_NOT_SUPPORTED,
    [ENOTSOCK] = BERTH_NOT_SUPPORTED,
    [ENXIO] = BERTH_NOT_SUPPORTED,
    [EXDEV] = BERTH_NOT_SUPPORTED,
    [ENOMEM] = BERTH_NO_MEMORY,
    [ENOBUFS] = BERTH_NO_RESOURCES,
    [EAGAIN] = BERTH_NO_RESOURCES,
    [EMFILE] = BERTH_TOO_MANY_HANDLES,
    [ENFILE] = BERTH_TOO_MANY_HANDLES,
    [EMSGSIZE] = BERTH_TOO_LARGE,
    [EFBIG] = BERTH_TOO_LARGE,
    [EOVERFLOW] = BERTH_TOO_LARGE,
    [ECONNREFUSED] = BERTH_REFUSED,
    [ECONNRESET] = BERTH_RESET,
    [ECONNABORTED] = BERTH_RESET,
    [ENETRESET] = BERTH_RESET,
    [EPIPE] = BERTH_RESET,
    [ENETUNREACH] = BERTH_UNREACHABLE,
    [EHOSTUNREACH] = BERTH_UNREACHABLE,
    [ENETDOWN] = BERTH_UNREACHABLE,
    [EHOSTDOWN] = BERTH_UNREACHABLE,
    [ENOTCONN] = BERTH_NOT_CONNECTED,
    [EDESTADDRREQ] = BERTH_NOT_CONNECTED,
    [EISCONN] = BERTH_ALREADY_CONNECTED,
    [EADDRINUSE] = BERTH_ADDRESS_IN_USE,
    [EADDRNOTAVAIL] = BERTH_ADDRESS_UNAVAILABLE,
    [ENODEV] = BERTH_ADDRESS_UNAVAILABLE,
    [ENOENT] = BERTH_NOT_FOUND,
    [ENOTDIR] = BERTH_NOT_FOUND,
    [ELOOP] = BERTH_NOT_FOUND,
    [EEXIST] = BERTH_EXISTS,
    [ENOTEMPTY] = BERTH_NOT_EMPTY,
    [ENOLCK] = BERTH_NO_RESOURCES,
    [EACCES] = BERTH_ACCESS_DENIED,
    [EPERM] = BERTH_ACCESS_DENIED,
    [EROFS] = BERTH_ACCESS_DENIED,
    [EBADF] = BERTH_ACCESS_DENIED, /* berth's descriptors are valid, so it is the wrong direction */
    [EISDIR] = BERTH_IS_DIRECTORY,
    [ENAMETOOLONG] = BERTH_NAME_TOO_LONG,
    [ENOSPC] = BERTH_DISK_FULL,
    [EDQUOT] = BERTH_DISK_FULL,
    [EIO] = BERTH_IO_ERROR,
};

berth_status brt_status_of(int error)
{
    bool known = (size_t)error < sizeof statuses && statuses[error];
    return known ? (berth_status)statuses[error] : BERTH_SYSTEM_ERROR;
}

berth_status brt_fail_errno(void)
{
    return brt_fail(brt_status_of(errno), errno);
}

berth_status brt_checked(int returned)
{
    return returned < 0 ? brt_fail_errno() : BERTH_OK;
}

brt_result brt_failure(int error)
{
    if (error == EAGAIN || error == EINTR) {
        return brt_outcome(error == EAGAIN ? BRT_WOULD_BLOCK : BRT_AGAIN, 0);
    }
    return (brt_result){.status = brt_status_of(error), .native_error = error};
}

/* Making system calls, and reading their errors. */
#ifndef BRT_LINUX_SYS_ERRORS_H
#define BRT_LINUX_SYS_ERRORS_H

#include "io/system.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/types.h>
#include <sys/uio.h>
#include <unistd.h>

/* ---- Errors ---- */

/* From an attempt: wait until the descriptor is ready, and attempt again. */
#define BRT_WOULD_BLOCK BRT_SUBMITTED_STEP

berth_status brt_status_of(int error);
berth_status brt_fail_errno(void);
berth_status brt_checked(int returned);

/* A step's failure. EAGAIN gives BRT_WOULD_BLOCK, and EINTR BRT_AGAIN. */
brt_result brt_failure(int error);

/* A step's result from a count or a negated error number. Reading nothing is the end. */
static inline brt_result brt_sent(ssize_t count)
{
    return count < 0 ? brt_failure((int)-count) : brt_outcome(BERTH_OK, (uint64_t)count);
}

static inline brt_result brt_received(ssize_t count)
{
    return count ? brt_sent(count) : brt_outcome(BERTH_END_OF_STREAM, 0);
}

static inline ssize_t brt_or_error(ssize_t returned)
{
    return returned < 0 ? -errno : returned;
}

/* ---- Calls that a C library may lack ----
 * System calls that musl has functions for only from 1.2.5. */

#ifdef BRT_LACKS_STATX
#include <linux/stat.h>

static inline int statx(int directory, const char *path, int flags, unsigned mask,
                        struct statx *about)
{
    return (int)syscall(SYS_statx, directory, path, flags, mask, about);
}
#endif

#ifdef BRT_LACKS_PREADV2
#define RWF_NOWAIT 0x08
#define RWF_APPEND 0x10

/* The kernel takes the offset as two longs, and ignores the second where one holds it all. */
static inline ssize_t preadv2(int file, const struct iovec *into, int count, off_t at, int flags)
{
    return syscall(SYS_preadv2, file, into, count, (long)at, (long)(at >> 32), flags);
}

static inline ssize_t pwritev2(int file, const struct iovec *from, int count, off_t at, int flags)
{
    return syscall(SYS_pwritev2, file, from, count, (long)at, (long)(at >> 32), flags);
}
#endif

#endif

/* A file's attributes. */
#ifndef BRT_LINUX_FS_ATTRIBUTES_H
#define BRT_LINUX_FS_ATTRIBUTES_H

#include "sys/newer_calls.h"

#include "sys/errors.h"

/* STATX_DIOALIGN and STATX_MNT_ID_UNIQUE, which older headers lack. */
#define BRT_STATX_ALIGNMENTS 0x2000U
#define BRT_STATX_UNIQUE_MOUNT 0x4000U

/* Those that the kernel already has: it asks no file server. A block device has its real size.
 * Returns as statx does. */
int brt_file_attributes(int file, struct statx *about);

/* A berth_file_type. */
uint16_t brt_file_type_of(unsigned mode);

/* Describes `path`, relative to `directory`, or gives an error number. It may wait. */
int brt_describe_at(int directory, const char *path, bool follows, berth_file_info *info);

/* brt_failure for a call that blocks, on a descriptor that no poll would help. */
static inline brt_result brt_blocking_failure(int error)
{
    return brt_failure(error == EAGAIN ? EINTR : error);
}

static inline brt_result brt_blocking_result(ssize_t returned)
{
    return returned < 0 ? brt_blocking_failure(errno) : brt_outcome(BERTH_OK, (uint64_t)returned);
}

#endif

/* Files on Linux. */
#ifndef BRT_LINUX_FS_FS_H
#define BRT_LINUX_FS_FS_H

#include "objects/handle.h"
#include "sys/errors.h"

/* ---- Attributes ---- */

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

/* ---- File systems ----
 * What stores a file. Only a file on a local disk or in memory may be opened or closed on a worker:
 * for any other, the kernel may wait for a server. Asking for the type of a file system can wait
 * too, so file threads ask, and the process remembers the answer for each mount. */

/* Both give a BRT_FILE_STORE, which is 0 if it is unknown. `about` is from brt_file_attributes. The
 * first may wait. */
unsigned brt_store_ask(int file, const struct statx *about);

static inline unsigned brt_store_of(const berth_handle *file)
{
    return file->is.file_flags & BRT_FILE_STORE;
}

static inline bool brt_store_is_local(unsigned store)
{
    return store == BRT_FILE_ON_DISK || store == BRT_FILE_IN_MEMORY;
}

/* The store of a file that is being adopted, without asking another machine. */
unsigned brt_store_of_adopted(int file, const struct statx *about);

/* The alignment of a descriptor in unbuffered mode, or 0 if the kernel does not say. */
uint32_t brt_unbuffered_alignment(int file, const struct statx *about);

#endif

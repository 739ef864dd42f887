/* What stores a file. Only a file on a local disk or in memory may be opened or closed on a worker:
 * for any other, the kernel may wait for a server. Asking for the type of a file system can wait
 * too, so file threads ask, and the process remembers the answer for each mount. */
#ifndef BRT_LINUX_FS_STORE_H
#define BRT_LINUX_FS_STORE_H

#include "fs/attributes.h"
#include "objects/handle.h"

/* Both give a BRT_FILE_STORE, which is 0 if it is unknown. `about` is from brt_file_attributes. The
 * first may wait. */
unsigned brt_store_ask(int file, const struct statx *about);
unsigned brt_store_recall(const struct statx *about);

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

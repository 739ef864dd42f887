/* What a storage engine needs beyond <berth/file.h>: a file's space on the disk, copies, and memory
 * for unbuffered transfers. Those with a ticket are starting calls.
 *
 * A range ends at INT64_MAX at most, and keeps to the file's berth_file_alignment. The file that
 * changes needs BERTH_FILE_WRITE, or the operation completes with BERTH_ACCESS_DENIED. A change is
 * durable after a flush, as a write is. */
#ifndef BERTH_STORAGE_H
#define BERTH_STORAGE_H

#include "file.h"

/* The size of a file system and the room in it, in bytes. */
typedef struct berth_space_info {
    uint64_t total;
    uint64_t free;
    uint64_t available; /* the part of `free` that this process may use */
} berth_space_info;

/* Gives a range its space on the disk, so that a full disk shows now and not when it is written.
 * A shorter file grows to the range's end, with zeros, and no data changes. Completes with
 * BERTH_DISK_FULL, or BERTH_NOT_SUPPORTED if the file system cannot promise space. */
BERTH_API berth_status berth_file_reserve(berth_handle *file, berth_ticket *ticket, uint64_t offset,
                                          uint64_t size);

/* Makes a range read as zeros, and frees its whole blocks. The file keeps its size. Completes with
 * BERTH_NOT_SUPPORTED, and nothing changed, if the file system or device has no holes. */
BERTH_API berth_status berth_file_punch_hole(berth_handle *file, berth_ticket *ticket,
                                             uint64_t offset, uint64_t size);

/* Has the effect of writing `size` zeros, on any file system, and moves no data where the system
 * has a quicker way. Completes with the count in `bytes`. */
BERTH_API berth_status berth_file_zero(berth_handle *file, berth_ticket *ticket, uint64_t offset,
                                       uint64_t size);

/* Has the effect of reading `size` bytes of `from`, or up to its end, and writing them to `to`.
 * Where the file system can, the two share their blocks. It is an operation of `to`, and a close of
 * `from`, which belongs to the same port, waits until it is over. Both offsets and the size keep to
 * the alignments of both files. Completes with the count in `bytes`; with BERTH_END_OF_STREAM if
 * `from_offset` is at or past the end; or with BERTH_INVALID_ARGUMENT, and nothing copied, if
 * ranges of one file overlap or the end of `from` leaves a size that does not suit `to`. */
BERTH_API berth_status berth_file_copy_range(berth_handle *to, berth_ticket *ticket,
                                             uint64_t to_offset, berth_handle *from,
                                             uint64_t from_offset, uint64_t size);

/* Copies the contents and mode of the regular file `from` to a new file `to`, and completes with
 * its size in `bytes`. Completes with BERTH_EXISTS if `to` is there: to replace a file, copy to a
 * new name and rename that. A copy that fails or is cancelled leaves no file. The copy is not yet
 * durable. */
BERTH_API berth_status berth_file_copy(berth_port *port, berth_ticket *ticket, void *key,
                                       const char *from, const char *to);

/* Fills `info`, which belongs to berth until the completion, for the file system that has the file
 * or directory `path`. Completes with `available` in `bytes`. */
BERTH_API berth_status berth_file_space(berth_port *port, berth_ticket *ticket, void *key,
                                        const char *path, berth_space_info *info);

/* Gives `size` bytes, not cleared, at a multiple of `alignment`; or null if there is no memory or
 * `alignment` is not a power of two. Only berth_aligned_free frees them, and it ignores null. Any
 * thread. */
BERTH_API void *berth_aligned_alloc(size_t alignment, size_t size);
BERTH_API void berth_aligned_free(void *memory);

#endif

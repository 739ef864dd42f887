/* A file's size and its space on the disk, and copies. */
#ifndef BRT_IO_FILE_STORAGE_H
#define BRT_IO_FILE_STORAGE_H

#include "io/file/path.h"

/* The most that one step zeroes or copies, so that a cancel is soon noticed. */
#define BRT_STORAGE_STEP_MAX ((uint64_t)64 << 20)

/* The system's. A copy makes the path's `second`, and gives its size; the other gives the space
 * that is available. */
extern const brt_system_op brt_system_copy, brt_system_space;

/* For a long step on a file thread: whether its operation has been asked to stop. */
bool brt_op_is_stopping(const brt_op *op);

/* The rest are the system's too, and block. A range is not empty, and the file may be written. */

brt_result brt_file_describe_now(berth_handle *file, berth_file_info *info);
brt_result brt_file_read_now(berth_handle *file, berth_buffer into, uint64_t offset);
brt_result brt_file_write_now(berth_handle *file, berth_buffer from, uint64_t offset);
brt_result brt_file_truncate_now(berth_handle *file, uint64_t size);

/* These do all of the range or fail. */
brt_result brt_file_reserve_now(berth_handle *file, uint64_t offset, uint64_t size);
brt_result brt_file_punch_now(berth_handle *file, uint64_t offset, uint64_t size);

/* These give how much they did, which is 0 where the system has no quicker way than writing. */
uint64_t brt_file_zero_quickly(berth_handle *file, uint64_t offset, uint64_t size);
brt_result brt_file_copy_quickly(berth_handle *to, uint64_t to_offset, berth_handle *from,
                                 uint64_t from_offset, uint64_t size);

#endif

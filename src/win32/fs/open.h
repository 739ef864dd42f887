/* What both ways of opening a file share. */
#ifndef BRT_FS_OPEN_H
#define BRT_FS_OPEN_H

#include "objects/provider.h"
#include "sys/platform.h"

/* The result of opening `file` with BERTH_FILE_* `flags`. It closes one that is unfit. */
brt_result brt_file_opened(struct brt_op *op, HANDLE file, uint64_t flags);

#endif

/* Reading and setting attributes. A step that describes a path or an open file gives the size. */
#ifndef BRT_IO_FILE_ATTRIBUTES_H
#define BRT_IO_FILE_ATTRIBUTES_H

#include "io/file/path.h"

typedef struct brt_size_args {
    berth_file_info *info; /* may be null */
} brt_size_args;

BRT_ARGS(brt_size_args, brt_size_args_of);

extern const brt_system_op brt_system_size, brt_system_describe, brt_system_set_mode,
    brt_system_set_times;

#endif

/* Sending a head and then a part of a file. A step may send only a part of what is left of them. */
#ifndef BRT_IO_STREAM_SEND_FILE_H
#define BRT_IO_STREAM_SEND_FILE_H

#include "io/system.h"

typedef struct brt_send_file_args {
    berth_buffer head;
    berth_handle *file; /* with a reference, until the completion is delivered */
    uint64_t offset, length;
} brt_send_file_args;

BRT_ARGS(brt_send_file_args, brt_send_file_args_of);

extern const brt_system_op brt_system_send_file;

#endif

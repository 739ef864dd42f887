/* Local streams and anonymous pipes. A step of a connect gives `opened`, or BRT_LATER. */
#ifndef BRT_IO_NET_LOCAL_H
#define BRT_IO_NET_LOCAL_H

#include "io/system.h"

typedef struct brt_local_connect_args {
    char *name;
    berth_handle *opened;
} brt_local_connect_args;

BRT_KEYED_ARGS(brt_local_connect_args, brt_local_connect_args_of);

/* For a listener that is given no mode. */
#define BRT_NO_MODE UINT32_MAX

/* The system's, for a locked handle that was attached with native -1. It may store a native value.
 */
berth_status brt_local_listen_with_mode(berth_handle *handle, const char *text, uint32_t mode);

extern const brt_system_op brt_system_local_connect;

#endif

/* Accepting a connection. A step gives `opened`, or BRT_AGAIN to skip a client that has left. */
#ifndef BRT_IO_NET_ACCEPT_H
#define BRT_IO_NET_ACCEPT_H

#include "io/system.h"

/* Set by a system on which a TCP listener's accepts all make their steps at once. Elsewhere they
 * take turns. */
#ifndef BRT_ACCEPTS_OVERLAP
#define BRT_ACCEPTS_OVERLAP 0
#endif

typedef struct brt_accept_args {
    berth_handle *opened;
    void *step; /* the system's */
} brt_accept_args;

BRT_ARGS(brt_accept_args, brt_accept_args_of);

extern const brt_system_op brt_system_accept;

#endif

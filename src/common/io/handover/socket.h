/* Passing a socket over a local stream. A step of a receive gives `opened`, of any kind. A
 * step of a send also passes on the brt_unread of a UDP socket. */
#ifndef BRT_IO_HANDOVER_SOCKET_H
#define BRT_IO_HANDOVER_SOCKET_H

#include "io/net/offload.h"
#include "io/system.h"

typedef struct brt_handover_args {
    berth_handle *socket; /* the one to send, which has no operation; or the one received */
    void *message;        /* the system's: from malloc, or null */
    brt_unread unread;    /* what a step of a receive has found with the socket */
} brt_handover_args;

BRT_ARGS(brt_handover_args, brt_handover_args_of);

extern const brt_system_op brt_system_send_socket;
extern const brt_system_op brt_system_recv_socket;

#endif

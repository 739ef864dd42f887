/* Operations on sockets and local streams: their arguments, and the entries that each system
 * defines. */
#ifndef BRT_IO_SOCKET_H
#define BRT_IO_SOCKET_H

#include "io/datagram.h"
#include "io/system.h"
#include "objects/handle.h"

#include <string.h>

/* ---- Accepting ----
 * Accepting a connection. A step gives `opened`, or BRT_AGAIN to skip a client that has left. */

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

/* ---- Connecting ---- */

typedef struct brt_connect_args {
    berth_address address;
} brt_connect_args;

BRT_ARGS(brt_connect_args, brt_connect_args_of);

extern const brt_system_op brt_system_connect;

/* ---- Network interfaces ----
 * Listing the machine's addresses. A step gives how many there are, and fills in those that fit. */

typedef struct brt_interfaces_args {
    berth_interface *entries;
    size_t capacity;
} brt_interfaces_args;

BRT_KEYED_ARGS(brt_interfaces_args, brt_interfaces_args_of);

extern const brt_system_op brt_system_interfaces;

/* Leaves out an address that is too long. */
static inline void brt_interface_set_hardware(berth_interface *entry, const void *bytes,
                                              size_t size)
{
    entry->hardware_size = size <= sizeof entry->hardware ? (uint8_t)size : 0;
    memcpy(entry->hardware, bytes, entry->hardware_size);
}

/* ---- Local streams ----
 * Local streams and anonymous pipes. A step of a connect gives `opened`, or BRT_LATER. */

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

/* ---- A local stream's peer ---- */

/* The system's. It runs under the stream's lock, and `*peer` is all zero. */
berth_status brt_local_peer(berth_handle *stream, berth_peer *peer);

/* ---- Passing a socket ----
 * Passing a socket over a local stream. A step of a receive gives `opened`, of any kind. A
 * step of a send also passes on the brt_unread of a UDP socket. */

typedef struct brt_handover_args {
    berth_handle *socket; /* the one to send, which has no operation; or the one received */
    void *message;        /* the system's: from malloc, or null */
    brt_unread unread;    /* what a step of a receive has found with the socket */
} brt_handover_args;

BRT_ARGS(brt_handover_args, brt_handover_args_of);

extern const brt_system_op brt_system_send_socket;
extern const brt_system_op brt_system_recv_socket;

#endif

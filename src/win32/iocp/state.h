/* The backend's part of a port. */
#ifndef BRT_IOCP_STATE_H
#define BRT_IOCP_STATE_H

#include "objects/op.h"
#include "objects/port.h"
#include "sys/platform.h"

/* What BERTH_DISABLE, or the system, can switch off. */
enum {
    BRT_SKIP_ON_SUCCESS = 1,
    BRT_TRANSMIT_FILE = 2,
    BRT_PRECISE_TIMER = 4,
    BRT_DONT_REPARSE = 8,
    BRT_FAST_REFUSAL = 16,
    BRT_GATHER = 32,
    BRT_UDP_SEND_OFFLOAD = 64,
    BRT_UDP_RECV_OFFLOAD = 128
};

/* More than the file threads that usually run at once. */
#define BRT_SPARE_EVENTS 16

typedef struct brt_poller brt_poller;

typedef struct brt_iocp {
    HANDLE port;
    HANDLE empty_port; /* a thread leaves `port` by asking this one for a packet */
    unsigned features;

    /* iocp/queue.c */
    atomic_bool overflowing;

    /* backend/fetch.c */
    _Atomic uint32_t sleepers;
    atomic_bool ending;
    _Atomic uint32_t members; /* threads that have joined the port, asleep or not */
    _Atomic size_t stashed;   /* changes under `lock` */
    atomic_bool announced;    /* a BRT_PACKET_STASHED is on its way */

    /* backend/lookout.c */
    _Atomic uint32_t present; /* workers, from their first fetch until they depart */
    _Atomic(struct brt_lookout *) lookout;

    /* stream/helper_thread.c */
    atomic_bool any_helper_stopping;

    /* backend/watch.c */
    HANDLE alert, timer, alarm;
    _Atomic berth_time watching_until;

    brt_lock lock; /* guards the rest; nothing is taken under it */
    brt_ready stash;
    brt_ready overflow;
    size_t overflow_count;
    brt_list stopping_helpers;
    brt_poller *poller; /* set once, before the first foreign handle is made */
    HANDLE events[BRT_SPARE_EVENTS];
    size_t event_count;
} brt_iocp;

static inline brt_iocp *brt_iocp_of(berth_port *port)
{
    return port->backend_state;
}

#endif

/* What a UDP socket keeps between steps, under its handle's lock. */
#ifndef BRT_LINUX_NET_UDP_H
#define BRT_LINUX_NET_UDP_H

#include "io/net/offload.h"
#include "step/slot.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/udp.h>

#ifndef UDP_SEGMENT
#define UDP_SEGMENT 103
#endif
#ifndef UDP_GRO
#define UDP_GRO 104
#endif

typedef struct brt_udp {
    brt_segmenting segmenting;
    /* GRO is on. That is for good: the kernel would give the runs that are in the socket's queue
     * already with no word of where to split them. */
    bool gro;
    bool gives_info;
    int kept_error;          /* what cut the last batch short, for the next receive */
    struct brt_inbox *inbox; /* from malloc, or null: see udp_recv.c */
    brt_unread unread;
    int parcel; /* a file with `unread` as it was last packed, or -1 if that was empty */
} brt_udp;

static inline brt_udp *brt_udp_of(berth_handle *handle)
{
    return brt_slot_of(handle)->udp;
}

/* With the status that a TCP connect has for the same cause. */
static inline brt_result brt_no_free_port(void)
{
    return (brt_result){.status = BERTH_ADDRESS_UNAVAILABLE, .native_error = EAGAIN};
}

berth_status brt_udp_attach(berth_handle *handle);
void brt_udp_release(berth_handle *handle);

/* Moves what is left in the inbox to `unread`. */
berth_status brt_udp_empty_inbox(brt_udp *udp);

/* For the options of brt_is_datagram_option. */
berth_status brt_udp_set_option(berth_handle *handle, berth_option option, int32_t value);
berth_status brt_udp_get_option(berth_handle *handle, berth_option option, int32_t *value);

#endif

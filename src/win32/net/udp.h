/* Datagram sockets. Winsock has no call for a batch: one message waits by an overlapped call, and
 * the others go by plain calls for as long as those would not block. */
#ifndef BRT_NET_UDP_H
#define BRT_NET_UDP_H

#include "io/net/offload.h"
#include "iocp/step.h"

#ifndef UDP_SEND_MSG_SIZE
#define UDP_SEND_MSG_SIZE 2
#define UDP_RECV_MAX_COALESCED_SIZE 3
#define UDP_COALESCED_INFO 3
#endif

/* A message for WSASendMsg, with all that it points to. */
typedef struct brt_outgoing {
    WSAMSG header;
    SOCKADDR_INET destination;
    WSABUF vectors[BRT_RUN_MAX];
    WSACMSGHDR control[6];
} brt_outgoing;

/* What a UDP socket keeps between steps. The options are guarded by the handle's lock. */
typedef struct brt_udp {
    bool gives_info, coalesces, dont_fragment;

    /* The receiving step's. */
    DWORD kept_error; /* what cut the last batch short, for the next receive */
    SOCKADDR_INET source;
    INT source_size;
    struct brt_inbox *inbox; /* from malloc, or null: see udp_recv.c */
    brt_unread unread;

    /* The sending step's. */
    brt_segmenting segmenting;
    LPFN_WSASENDMSG send_message; /* null until it is needed */
    brt_outgoing *waiting;        /* from malloc, or null: for an overlapped WSASendMsg */
} brt_udp;

static inline brt_udp *brt_udp_of(berth_handle *handle)
{
    return brt_device_of(handle)->memory;
}

/* Makes the handle's brt_udp, and frees it. */
berth_status brt_udp_attach(berth_handle *handle);
void brt_udp_release(berth_handle *handle);

/* Says whether the socket has a peer, and so whether it hears of datagrams refused. */
void brt_udp_set_peer(berth_handle *handle, bool has_peer);

/* Whether an error is about some earlier send, and of no concern to a receive. */
bool brt_udp_is_stray(berth_handle *handle, DWORD code);

brt_result brt_udp_result(DWORD code, uint64_t count);

/* More than any datagram is offered, so that a huge size is refused rather than cut to 32 bits. */
static inline WSABUF brt_udp_vector(void *data, size_t size)
{
    return (WSABUF){brt_at_most(size, 2 * BRT_MESSAGE_ROOM), data};
}

/* For the options of brt_is_datagram_option. */
berth_status brt_udp_set_option(berth_handle *handle, berth_option option, int32_t value);
berth_status brt_udp_get_option(berth_handle *handle, berth_option option, int32_t *value);

/* An IPv6 socket takes the options of IPv4 only once it may carry that. This sets them then. */
DWORD brt_udp_now_carries_ipv4(berth_handle *handle);

#endif

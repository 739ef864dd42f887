/* Putting packets on the completion port. backend/fetch.c takes them off. */
#ifndef BRT_IOCP_QUEUE_H
#define BRT_IOCP_QUEUE_H

#include "iocp/state.h"

/* A packet's completion key. */
enum {
    BRT_PACKET_STEP,     /* an operation's overlapped call has ended */
    BRT_PACKET_POLL,     /* a poll of net/readiness.c has ended */
    BRT_PACKET_FINISHED, /* from brt_enqueue */
    BRT_PACKET_STASHED,  /* it stands for a stashed operation */
    BRT_PACKET_WAKE
};

/* Has the port receive the packets of `object`, with `key`. */
DWORD brt_associate(berth_port *port, HANDLE object, ULONG_PTR key);

/* Undoes that, for another process: all duplicates of an object share one completion port. */
DWORD brt_dissociate(HANDLE object);

/* Posts a packet with no operation, and waits for as long as the system refuses it. */
void brt_post_packet(const brt_iocp *iocp, ULONG_PTR key);

/* Posts what the system refused before, and gives false if it still refuses some. */
bool brt_overflow_retry(brt_iocp *iocp);

/* Wakes the watcher. */
void brt_iocp_alert(berth_port *port);

#endif

/* What other calls need to know of relays; and a backend's way to move a relay's bytes without
 * copying them. Such a piece is received by one operation and sent by another, and stays with the
 * system in between. */
#ifndef BRT_IO_RELAY_H
#define BRT_IO_RELAY_H

#include "objects/handle.h"

/* Whether a locked stream is at either end of a relay. */
bool brt_is_relayed(const berth_handle *stream);

typedef struct brt_splicer {
    bool (*suits)(const berth_handle *from, const berth_handle *to);
    /* It has no arguments, and its `buffer` stands for the piece. It completes with
     * BERTH_NOT_SUPPORTED, and has taken nothing, whenever an ordinary receive is to be made
     * instead. That includes the end of the stream. */
    const brt_provider *receive;
    /* berth_send, for the whole of such a piece. */
    berth_status (*send)(berth_handle *to, berth_ticket *ticket, const void *piece, size_t size);
    void (*release)(berth_port *port, void *piece, bool sent);
} brt_splicer;

#endif

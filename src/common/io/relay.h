/* What other calls need to know of relays; and a backend's way to move a relay's bytes without
 * copying them. Such a piece is received by one operation and sent by another, and stays with the
 * system in between. */
#ifndef BRT_IO_RELAY_H
#define BRT_IO_RELAY_H

#include "objects/handle.h"

/* Whether a locked stream is at either end of a relay. */
bool brt_is_relayed(const berth_handle *stream);

typedef struct brt_spliced {
    void *holder;  /* the backend's; null unless it has bytes that are yet to be sent */
    uint64_t size; /* how many */
} brt_spliced;

typedef struct brt_splicer {
    bool (*suits)(const berth_handle *from, const berth_handle *to);
    /* A starting call. It completes with BERTH_NOT_SUPPORTED, and has taken nothing, whenever an
     * ordinary receive is to be made instead. That includes the end of the stream. */
    berth_status (*receive)(berth_handle *from, berth_ticket *ticket, brt_spliced *piece);
    /* A starting call, with the rules of berth_send. */
    berth_status (*send)(berth_handle *to, berth_ticket *ticket, brt_spliced *piece);
    /* Empties a piece that has a holder, whether or not it was sent. */
    void (*release)(berth_port *port, brt_spliced *piece);
} brt_splicer;

#endif

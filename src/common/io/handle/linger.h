/* What a stream's close waits for. Every function needs the handle locked. */
#ifndef BRT_IO_HANDLE_LINGER_H
#define BRT_IO_HANDLE_LINGER_H

#include "io/stream/stream.h"

/* Unless the program has given a timeout, a close waits this long at most, and gives up on a peer
 * that has taken nothing for BRT_CLOSE_PATIENCE. */
#define BRT_CLOSE_TIME_MAX (60 * BERTH_SECOND)
#define BRT_CLOSE_PATIENCE (5 * BERTH_SECOND)

/* How long to wait for the system to deliver what it has taken. */
typedef enum brt_delivery {
    BRT_NOT_AT_ALL,
    BRT_WHILE_READING,  /* until the peer pauses */
    BRT_UNTIL_DELIVERED /* and giving up is a failure */
} brt_delivery;

typedef struct brt_close_plan {
    berth_time deadline;
    uint8_t spared;   /* the operations with one of these traits have until then */
    uint8_t delivery; /* a brt_delivery */
    bool drains;      /* it is the program's draining close */
    bool layered;     /* it is a layer's close of the stream beneath, and outlasts a shutdown */
    bool listens;     /* the peer may have more to say, so it has to end or fall silent */
} brt_close_plan;

typedef struct brt_linger brt_linger;

/* Before the close begins. Gives null if it has nothing to wait for, or cannot wait, and then takes
 * out of the plan what would have no bound. */
brt_linger *brt_linger_make(berth_handle *handle, brt_close_plan *plan);

/* An inner ticket for a close that has none. */
berth_ticket *brt_linger_ticket(brt_linger *self);

/* As the close begins; and each time that the handle's last reference has gone. The second gives
 * true if it has taken references again. */
void brt_linger_for_sends(brt_linger *self);
bool brt_linger_for_peer(brt_linger *self);

/* As the close finishes. `self` may be null. */
void brt_linger_end(brt_linger *self);

#endif

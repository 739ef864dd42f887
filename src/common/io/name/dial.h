/* The race between a host's addresses. Each function needs the operation's home locked. */
#ifndef BRT_IO_NAME_DIAL_H
#define BRT_IO_NAME_DIAL_H

#include "core/inner.h"

#define BRT_ATTEMPTS_MAX 16

typedef struct brt_dial_attempt {
    berth_ticket ticket;
    berth_address address;
} brt_dial_attempt;

/* All-zero before it begins. */
typedef struct brt_dial {
    brt_parent parent;
    brt_op *op;
    brt_dial_attempt attempts[BRT_ATTEMPTS_MAX];
    size_t count, next;
    berth_time next_at;
    berth_ticket delay;
    berth_handle *winner;
    berth_status failure; /* the most telling so far */
    int32_t native_error;
} brt_dial;

/* `count` is at least 1. Gives true if the operation is over. It has succeeded if `winner` is set.
 */
bool brt_dial_begin(brt_dial *dial, brt_op *op, const berth_address *found, size_t count,
                    uint16_t port);

/* Cancels its inner operations. The last of them to be delivered ends the operation. */
void brt_dial_cancel(brt_dial *dial);

#endif

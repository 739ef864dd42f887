/* Datagrams, one at a time or in batches. */
#ifndef BRT_IO_NET_DATAGRAM_H
#define BRT_IO_NET_DATAGRAM_H

#include "io/system.h"

typedef struct brt_recv_from_args {
    berth_buffer into;
    berth_address *from; /* may be null */
} brt_recv_from_args;

typedef struct brt_send_to_args {
    berth_buffer from;
    berth_address to; /* of family 0 for the connected peer */
} brt_send_to_args;

/* A step's `bytes` counts datagrams. One of a send may take only the first few that are left. */
typedef struct brt_batch_args {
    berth_datagram *datagrams;
    berth_datagram_info *infos; /* may be null */
    size_t count;
} brt_batch_args;

BRT_ARGS(brt_recv_from_args, brt_recv_from_args_of);
BRT_ARGS(brt_send_to_args, brt_send_to_args_of);
BRT_ARGS(brt_batch_args, brt_batch_args_of);

/* The options that a system keeps with its UDP state. */
static inline bool brt_is_datagram_option(berth_option option)
{
    return option == BERTH_OPTION_DONT_FRAGMENT || option == BERTH_OPTION_DATAGRAM_INFO ||
           option == BERTH_OPTION_RECV_OFFLOAD || option == BERTH_OPTION_SEND_OFFLOAD;
}

/* A single receive as a batch of one: its datagram, and its result from that of the batch. */
static inline berth_datagram brt_recv_from_datagram(const brt_op *op)
{
    berth_buffer into = brt_recv_from_args_of(op)->into;
    return (berth_datagram){.data = into.data, .size = into.size};
}

static inline brt_result brt_recv_from_result(const brt_op *op, const berth_datagram *got,
                                              brt_result result)
{
    if (result.status) {
        return result;
    }
    berth_address *from = brt_recv_from_args_of(op)->from;
    if (from) {
        *from = got->address;
    }
    return brt_outcome(got->truncated ? BERTH_TRUNCATED : BERTH_OK, got->bytes);
}

extern const brt_system_op brt_system_recv_from, brt_system_send_to;
extern const brt_system_op brt_system_recv_batch, brt_system_send_batch;

#endif

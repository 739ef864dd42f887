/* Streams on Linux. */
#ifndef BRT_LINUX_STREAM_STREAM_H
#define BRT_LINUX_STREAM_STREAM_H

#include "io/relay.h"
#include "io/stream.h"
#include "step/step.h"

/* ---- Pipes and devices ----
 * Receives and sends on an adopted pipe, terminal, device or file, and on a standard stream. */

static inline bool brt_is_device(const berth_handle *handle)
{
    return handle->is.adopted && brt_handle_is(handle, BRT_ON(PIPE) | BRT_ON(FILE));
}

void brt_device_open(berth_handle *handle);
void brt_device_close(berth_handle *handle);

/* One transfer of a step, which calls brt_device_receive or is brt_device_send. */
typedef brt_result brt_device_transfer(brt_op *op);

brt_result brt_device_receive(brt_op *op, brt_remainder into);
brt_result brt_device_send(brt_op *op);

/* An entry's `attempt` and `perform`. */
brt_result brt_device_attempt(brt_op *op, brt_device_transfer *transfer);
brt_result brt_device_perform(brt_op *op, brt_device_transfer *transfer);

/* ---- Relays ----
 * A relay's fast path: splice, by way of a pipe. */

extern const brt_splicer brt_pipe_splicer;

#endif

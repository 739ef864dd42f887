/* Batches: what the io_uring backend adds to the epoll one. A system call can cost a tenth of a
 * small transfer, so a worker makes many transfers in one, through its ring: the receives that one
 * poll has found ready, and the steps that it has held (see core/held.h). */
#ifndef BRT_LINUX_URING_BATCH_H
#define BRT_LINUX_URING_BATCH_H

#include "core/held.h"
#include "step/step.h"
#include "uring/ring.h"

_Static_assert(sizeof(brt_transfer) <= sizeof((brt_op *)0)->backend, "a step must fit its ticket");
_Static_assert(BRT_BATCH_STEPS <= BRT_RING_ENTRIES, "a batch must fit a ring");

/* An operation's `backend`, while its step is in a batch. */
static inline brt_transfer *brt_transfer_of(brt_op *op)
{
    return (brt_transfer *)(void *)op->backend;
}

/* For an entry's `prepare`. `offset` is 0 on a socket. */
static inline void brt_batch_describe(brt_op *op, brt_transfer_kind kind, berth_buffer buffer,
                                      uint64_t offset)
{
    size_t size = buffer.size < BRT_TRANSFER_MAX ? buffer.size : BRT_TRANSFER_MAX;
    *brt_transfer_of(op) = (brt_transfer){.kind = kind,
                                          .descriptor = brt_op_fd(op),
                                          .data = buffer.data,
                                          .offset = offset,
                                          .size = (uint32_t)size};
}

/* The backend's `joins_batch` and `make_batch`. A receive's direction has been marked as not ready.
 */
static inline bool brt_batch_joins(brt_op *op)
{
    return brt_entry_of(op)->prepare && brt_entry_of(op)->prepare(op);
}

void brt_batch_make(brt_op **ops, brt_result *results, size_t count);

#endif

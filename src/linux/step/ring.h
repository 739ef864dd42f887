/* Making a batch of transfers in one call, through a thread's ring. */
#ifndef BRT_LINUX_STEP_RING_H
#define BRT_LINUX_STEP_RING_H

#include "core/held.h"
#include "step/step.h"

#include <stddef.h>
#include <stdint.h>

/* ---- Rings ---- */

#define BRT_RING_ENTRIES 256

typedef enum brt_transfer_kind {
    BRT_TRANSFER_RECV,
    BRT_TRANSFER_SEND,
    BRT_TRANSFER_READ
} brt_transfer_kind;

/* A call that gives EAGAIN where it would have to wait, for a peer or for a disk. */
typedef struct brt_transfer {
    brt_transfer_kind kind;
    int descriptor;
    void *data;
    uint64_t offset; /* of a read */
    uint32_t size;
    int32_t result; /* a count, or a negated error number */
} brt_transfer;

/* Makes a ring that only the calling thread may use, or gives an error number; and closes one. */
struct io_uring;
int brt_ring_open(struct io_uring *made, unsigned entries);
void brt_ring_close(struct io_uring *made);

/* Gives 0 if threads can have rings here; else an error number, and in `*why` a static phrase. That
 * is null if the process is only short of threads or descriptors. */
int brt_ring_probe(const char **why);

/* Makes up to BRT_RING_ENTRIES transfers, and gives how many: the rest are the caller's to make.
 * Only for a thread that brt_thread_watch_exit has been called on. */
size_t brt_ring_transfer(brt_transfer *const *transfers, size_t count);

/* In a forked child, which does not inherit the ring. */
void brt_ring_forked(void);

/* ---- Batches ----
 * Batches: what the io_uring backend adds to the epoll one. A system call can cost a tenth of a
 * small transfer, so a worker makes many transfers in one, through its ring: the receives that one
 * poll has found ready, and the steps that it has held (see core/held.h). */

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

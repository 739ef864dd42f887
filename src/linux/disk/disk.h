/* File transfers that the kernel completes. */
#ifndef BRT_LINUX_DISK_DISK_H
#define BRT_LINUX_DISK_DISK_H

#include "io/file.h"
#include "step/step.h"

/* ---- Requests ----
 * A file transfer, in the form that AIO, the disk ring and file threads all take. */

/* The most that one lane has under way on one device. That fills a disk's own queue. */
#define BRT_DISK_DEPTH 256

/* An operation's `backend`. */
typedef struct brt_request {
    brt_link link;
    struct brt_disk *disk;
    int32_t result; /* a count, or a negated error number */
    bool writes;
    bool queued; /* in its disk's queue, and guarded by that lock */
} brt_request;

_Static_assert(sizeof(brt_request) <= sizeof((brt_op *)0)->backend, "a request must fit a ticket");

static inline brt_request *brt_request_of(const brt_op *op)
{
    return (brt_request *)(void *)op->backend;
}

/* Notes its result, and adds it to a list. */
static inline void brt_request_end(brt_op *op, ssize_t result, brt_list *ended)
{
    brt_request_of(op)->result = (int32_t)result;
    brt_list_append(ended, &brt_request_of(op)->link);
}

static inline brt_op *brt_op_of_request(brt_link *link)
{
    return BERTH_CONTAINER_OF(link, brt_op, backend);
}

/* The arguments of the kernel's call. */
typedef struct brt_disk_call {
    bool writes, vectored;
    int descriptor;
    const void *data; /* or the array */
    uint32_t size;    /* or its length */
    uint64_t offset;
} brt_disk_call;

static inline brt_disk_call brt_disk_call_of(const brt_op *op)
{
    const brt_transfer_args *args = brt_transfer_args_of(op);
    brt_remainder left = brt_cursor_remainder(&args->buffers);
    bool vectored = left.count > 1;
    size_t size = vectored ? left.count : left.first.size;
    size_t most = vectored ? BRT_VECTORS_MAX : BRT_TRANSFER_MAX;
    return (brt_disk_call){
        .writes = brt_request_of(op)->writes,
        .vectored = vectored,
        .descriptor = brt_op_fd(op),
        .data = vectored ? (const void *)left.all : left.first.data,
        .size = (uint32_t)(size < most ? size : most),
        .offset = args->offset,
    };
}

/* ---- Kernel AIO ----
 * The kernel's older asynchronous I/O, which serves only unbuffered files. Any thread may submit to
 * a context or reap from it, and a request belongs to no thread. */

typedef unsigned long brt_aio;

/* Gives a context for BRT_DISK_DEPTH requests, or 0 if the system refuses one. It is given back
 * with none in it. */
brt_aio brt_aio_take(void);
void brt_aio_give_back(brt_aio context);

/* Submits up to BRT_DISK_DEPTH requests, and gives those that were refused, with their errors. The
 * end of each other is signalled on the eventfd `signal`. Unless it `may_wait`, one that would has
 * the result EAGAIN, now or then. Only a thread that takes no signals may wait. */
brt_list brt_aio_submit(brt_aio context, int signal, brt_list requests, bool may_wait);

/* Adds all that have ended to `ended`, without waiting. */
void brt_aio_reap(brt_aio context, brt_list *ended);

/* In a forked child, which does not inherit the contexts. */
void brt_aio_forked(void);

/* ---- The disk ring ----
 * A port's disk ring: an io_uring in which file transfers wait.
 *
 * It belongs to a thread that runs no handler and outlives every request. So the kernel interrupts
 * none of the program's threads to finish one, and no handler that blocks can hold one up. Requests
 * and results cross in lists, with at most one wake-up each way for a list. */

typedef struct brt_disk_ring brt_disk_ring;

/* Runs on the ring's thread, and takes a list of requests with their results. Those that the ring
 * could not carry have EAGAIN. */
typedef void brt_disk_answer(brt_list ended);

/* Gives null if there is no memory, descriptor or thread for it. */
brt_disk_ring *brt_disk_ring_open(brt_disk_answer *answer);

/* Any thread. */
void brt_disk_ring_submit(brt_disk_ring *self, brt_list requests);

/* With no request in it. */
void brt_disk_ring_close(brt_disk_ring *self);

/* ---- The queue ----
 * The disk path: file transfers that take no thread each.
 *
 * - Kernel AIO takes unbuffered files. The starting thread submits with RWF_NOWAIT, and a file
 *   thread submits again those that would have waited to begin.
 * - The disk ring, on io_uring, takes reads that miss the cache, and what AIO is refused for.
 * - A run is small buffered transfers of one file, which one file thread makes: writes, which the
 *   kernel would make take turns anyway, and reads that the ring cannot have.
 *
 * A lane has a brt_disk for each device that it uses, with an eventfd in its set. Results come
 * there, so whoever serves the lane reports them. What a way refuses is left to a blocking call. */

/* The bits of an operation's `progress` that the disk path uses. */
#define BRT_DISK_PROGRESS 3

/* The end of an entry's `attempt`: gives BRT_SUBMITTED_STEP, or BRT_BLOCKING if no way suits the
 * transfer. A worker with more to do submits it later, with others. */
brt_result brt_disk_start(brt_op *op, bool writes);

/* An entry's `cancel`. Only a step that is not yet under way can be withdrawn. */
bool brt_disk_cancel(brt_op *op);

#endif

/* A file transfer on its way through the kernel, as each of the ways to it takes it. */
#ifndef BRT_LINUX_DISK_REQUEST_H
#define BRT_LINUX_DISK_REQUEST_H

#include "io/file/transfer.h"
#include "step/step.h"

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

#endif

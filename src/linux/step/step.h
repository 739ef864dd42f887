/* How a kind of operation is done on Linux: its entry, and what entries share. */
#ifndef BRT_LINUX_STEP_STEP_H
#define BRT_LINUX_STEP_STEP_H

#include "io/cursor.h"
#include "step/slot.h"
#include "sys/errors.h"
#include "sys/newer_calls.h"

#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

struct brt_system_op {
    /* Tries a step without waiting, under the home's lock. If null, every step is `perform`'s. */
    brt_result (*attempt)(brt_op *op);
    /* Makes a step for which `attempt` gave BRT_BLOCKING, on a file thread. */
    brt_result (*perform)(brt_op *op);
    /* After BRT_WOULD_BLOCK it waits for its handle's descriptor, in its queue's direction. */
    bool waits;
    /* For an `attempt` that gives BRT_SUBMITTED_STEP and waits in a way of its own. */
    bool (*cancel)(brt_op *op);

    /* For steps that can be made in a batch: see uring/batch.h. `prepare` describes one that has
     * waited or was held, or gives false. `batch_failed` gives the result of one that moved
     * nothing. */
    bool (*prepare)(brt_op *op);
    brt_result (*batch_failed)(brt_op *op, ssize_t result);
};

static inline const brt_system_op *brt_entry_of(const brt_op *op)
{
    return brt_op_provider(op)->system;
}

/* The most that the kernel moves in one call, and the most buffers that it takes. */
#define BRT_TRANSFER_MAX ((size_t)0x7ffff000)
#define BRT_VECTORS_MAX ((size_t)1024)

/* In `progress`, whose other bits are the entry's own: the step has left nothing to receive. */
#define BRT_STEP_EMPTIED 0x8000

static inline int brt_op_fd(const brt_op *op)
{
    return brt_handle_fd(brt_op_handle(op));
}

/* Which way a step on a socket or pipe waits. */
static inline bool brt_op_writes(const brt_op *op)
{
    return op->queue != BRT_INBOUND;
}

/* recv and send, which give a count or a negated error number. The C library's own are cancellation
 * points, which costs each call two atomic instructions. */
static inline ssize_t brt_recv_now(int socket, void *data, size_t size)
{
    return brt_or_error(syscall(SYS_recvfrom, socket, data, size, MSG_DONTWAIT, NULL, NULL));
}

static inline ssize_t brt_send_now(int socket, const void *data, size_t size)
{
    int flags = MSG_DONTWAIT | MSG_NOSIGNAL;
    return brt_or_error(syscall(SYS_sendto, socket, data, size, flags, NULL, 0));
}

/* Asks the descriptor itself. */
bool brt_ready_now(const brt_op *op);

/* Whether an adopted socket is in blocking mode. Others may share its mode, so berth leaves it. */
bool brt_socket_blocks(const brt_op *op);

/* Opens a descriptor's file anew through /proc, with a mode and position of its own; or gives -1.
 */
int brt_reopen(int descriptor, int flags);

_Static_assert(sizeof(berth_buffer) == sizeof(struct iovec) &&
                   offsetof(berth_buffer, size) == offsetof(struct iovec, iov_len),
               "an array of buffers goes to the kernel as it is");

/* The message points into `left`. */
static inline struct msghdr brt_remainder_message(const brt_remainder *left)
{
    return (struct msghdr){
        .msg_iov = (void *)(left->count == 1 ? &left->first : left->all),
        .msg_iovlen = left->count < BRT_VECTORS_MAX ? left->count : BRT_VECTORS_MAX,
    };
}

#endif

/* How a step is made on Linux. */
#ifndef BRT_LINUX_STEP_STEP_H
#define BRT_LINUX_STEP_STEP_H

#include "io/cursor.h"
#include "objects/handle.h"
#include "sys/errors.h"

#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

/* ---- A handle's slot ----
 * A handle's `backend`.
 *
 * Each direction has one word of readiness, which events change with no lock held:
 *
 *     READY (worth attempting) <-> NOT_READY <-> the waiting operation -> READY
 *
 * A late event for a slot's former descriptor only causes an attempt that finds nothing. */

#define BRT_NOT_READY ((uintptr_t)0)
#define BRT_READY ((uintptr_t)1)

typedef struct brt_slot {
    _Atomic uintptr_t readiness[2]; /* for receiving, and for sending */
    uint16_t lane;                  /* one more than the number of the lane in whose set it is */
    uint8_t directions;             /* a bit for each that the set reports */
    atomic_bool irregular; /* it has had an end, an error or urgent data, or would not say so */

    uint8_t disk;          /* a file's device, as disk/disk.c numbers them; or 0 */
    bool same_user_only;   /* a local listener's */
    atomic_uchar unproven; /* a bit for each option set, until a connection has inherited it */
    union {
        struct brt_socket_file *socket_file; /* a local listener's, or null */
        struct brt_arrivals *arrivals;       /* a local stream's, or null */
        struct brt_watch *watch;
        struct brt_linux_child *child; /* a process's, or null */
        struct brt_udp *udp;
        struct {          /* a file's, or an adopted pipe's or device's: see stream/device.c */
            int reopened; /* a file's is for appends, or -1 */
            uint8_t type, way;
            bool had_input;
            atomic_bool refuses_nowait; /* a file that has no RWF_NOWAIT */
        } device;
    };
} brt_slot;

_Static_assert(sizeof(brt_slot) <= sizeof((berth_handle *)0)->backend, "a slot must fit a handle");

static inline brt_slot *brt_slot_of(berth_handle *handle)
{
    return (brt_slot *)(void *)handle->backend;
}

static inline int brt_handle_fd(const berth_handle *handle)
{
    return (int)brt_load_relaxed(&handle->native);
}

/* A short read has emptied a TCP socket, so the next need not be attempted before an event; unless
 * it stopped at the end of the stream or at urgent data, whose event is spent, or at the kernel's
 * own limit. */
static inline bool brt_read_emptied(berth_handle *handle, size_t bytes, size_t room)
{
    return handle->is.kind == BRT_HANDLE_TCP && bytes < room && bytes < INT32_MAX / 2 &&
           !atomic_load(&brt_slot_of(handle)->irregular);
}

/* ---- Steps ----
 * How a kind of operation is done on Linux: its entry, and what entries share. */

struct brt_system_op {
    /* Tries a step without waiting, under the home's lock. If null, every step is `perform`'s. */
    brt_result (*attempt)(brt_op *op);
    /* Makes a step for which `attempt` gave BRT_BLOCKING, on a file thread. */
    brt_result (*perform)(brt_op *op);
    /* After BRT_WOULD_BLOCK it waits for its handle's descriptor, in its queue's direction. */
    bool waits;
    /* For an `attempt` that gives BRT_SUBMITTED_STEP and waits in a way of its own. */
    bool (*cancel)(brt_op *op);

    /* For steps that can be made in a batch: see step/ring.h. `prepare` describes one that has
     * waited or was held, or gives false. `batch_failed` gives the result of a receive or
     * read that moved nothing. */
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

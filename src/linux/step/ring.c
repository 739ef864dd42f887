/* No request ever waits in a ring: each is over when the call that submitted it returns. So the
 * kernel never has to interrupt a thread to finish one, and a ring holds no socket or buffer,
 * whatever its thread does next.
 *
 * When a ring is closed, the kernel does interrupt every live thread that has used it, some time
 * later. So a ring lasts as long as its thread, and serves all of that thread's ports. It is
 * registered with the thread, and takes no descriptor. */
#include "step/ring.h"

#include "sys/platform.h"

#include <errno.h>
#include <liburing.h>
#include <unistd.h>

typedef enum ring_state { UNMADE, USABLE, RETIRED, REFUSED } ring_state;

static _Thread_local struct io_uring ring;
static _Thread_local ring_state state;

/* A new ring may be mapped where another thread's was. liburing bypasses the C library for that, so
 * ThreadSanitizer would see a race; passing through this on either side shows it the order. */
static atomic_uint mappings;

/* A kernel that knows these flags, Linux 6.1 or later, does no work for the ring outside a call. A
 * sandbox may allow a ring to be made, and not to be used. */
int brt_ring_open(struct io_uring *made, unsigned entries)
{
    struct io_uring_params parameters = {
        .flags = IORING_SETUP_SINGLE_ISSUER | IORING_SETUP_DEFER_TASKRUN | IORING_SETUP_SUBMIT_ALL};
    int error = -io_uring_queue_init_params(entries, made, &parameters);
    if (error) {
        return error;
    }
    atomic_fetch_add(&mappings, 1);
    error = -io_uring_get_events(made);
    error = error ? error : -io_uring_ring_dontfork(made);
    if (error) {
        brt_ring_close(made);
    }
    return error;
}

void brt_ring_close(struct io_uring *made)
{
    atomic_fetch_add(&mappings, 1);
    io_uring_queue_exit(made);
}

static void close_ring(void)
{
    if (state == USABLE || state == RETIRED) {
        brt_ring_close(&ring);
    }
    state = REFUSED;
}

static int open_ring(void)
{
    int error = brt_ring_open(&ring, BRT_RING_ENTRIES);
    if (error) {
        /* A shortage of descriptors passes, and asking again costs little. */
        state = error == EMFILE || error == ENFILE ? UNMADE : REFUSED;
        return error;
    }
    brt_thread_at_exit(close_ring);
    int registered = io_uring_register_ring_fd(&ring);
    if (registered > 0) {
        close(ring.ring_fd);
        ring.ring_fd = -1;
    }
    error = registered > 0 ? 0 : -registered;
    state = error ? RETIRED : USABLE;
    return error;
}

void brt_ring_forked(void)
{
    state = UNMADE;
}

static const char *why_unusable(int error)
{
    switch (error) {
    case EMFILE:
    case ENFILE:
        return NULL;
    case ENOSYS:
        return "the kernel lacks it, or a seccomp filter hides it";
    case EPERM:
    case EACCES:
        return "it is forbidden, by a seccomp filter or kernel.io_uring_disabled";
    case ENOMEM:
        return "there is no locked memory for a ring";
    default:
        return "the kernel's is older than that of Linux 6.1";
    }
}

static void try_ring(void *outcome)
{
    *(int *)outcome = open_ring();
    close_ring();
}

/* On a thread of its own, since closing the ring would interrupt the caller's. */
int brt_ring_probe(const char **why)
{
    brt_thread thread;
    int error = 0;
    *why = NULL;
    if (brt_thread_start(&thread, "berth-probe", try_ring, &error)) {
        return EAGAIN;
    }
    brt_thread_join(&thread);
    *why = why_unusable(error);
    return error;
}

static void describe(struct io_uring_sqe *entry, const brt_transfer *transfer, size_t number)
{
    static const struct {
        uint8_t opcode;
        uint32_t flags;
    } forms[] = {
        [BRT_TRANSFER_RECV] = {IORING_OP_RECV, MSG_DONTWAIT},
        [BRT_TRANSFER_SEND] = {IORING_OP_SEND, MSG_DONTWAIT | MSG_NOSIGNAL},
        [BRT_TRANSFER_READ] = {IORING_OP_READ, RWF_NOWAIT},
    };
    *entry = (struct io_uring_sqe){
        .opcode = forms[transfer->kind].opcode,
        .fd = transfer->descriptor,
        .off = transfer->offset,
        .addr = (uintptr_t)transfer->data,
        .len = transfer->size,
        .msg_flags = forms[transfer->kind].flags, /* the same field as rw_flags */
        .user_data = number,
    };
}

static void collect(brt_transfer *const *transfers, size_t count)
{
    while (count) {
        struct io_uring_cqe *done;
        unsigned head;
        unsigned seen = 0;
        io_uring_for_each_cqe(&ring, head, done)
        {
            transfers[done->user_data]->result = done->res;
            seen++;
        }
        io_uring_cq_advance(&ring, seen);
        count -= seen;
        if (count) {
            io_uring_wait_cqe(&ring, &done); /* a file system that ignores RWF_NOWAIT */
        }
    }
}

size_t brt_ring_transfer(brt_transfer *const *transfers, size_t count)
{
    if (state != USABLE && (state != UNMADE || open_ring())) {
        return 0;
    }
    for (size_t i = 0; i < count; i++) {
        describe(io_uring_get_sqe(&ring), transfers[i], i);
    }
    int returned = io_uring_submit(&ring);
    size_t taken = returned > 0 ? (size_t)returned : 0;
    if (taken < count) {
        state = RETIRED; /* so that the entries which are left in it never run */
    }
    collect(transfers, taken);
    return taken;
}

/* A thread's io_uring, which makes many transfers in one system call. */
#ifndef BRT_LINUX_URING_RING_H
#define BRT_LINUX_URING_RING_H

#include <stddef.h>
#include <stdint.h>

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

#endif

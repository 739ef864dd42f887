/* The bare ring that the liburing peers run on. */
#ifndef PEER_RING_H
#define PEER_RING_H

#include "peer.h"

#include <liburing.h>

/* Makes the ring, with SINGLE_ISSUER and DEFER_TASKRUN. Each wait lasts up to `patience_us` for a
 * fuller batch, which takes Linux 6.12 unless it is 0. */
void ring_open(uint32_t patience_us);

/* Makes buffer group 0, which starts empty. `count` is a power of two. */
struct io_uring_buf_ring *ring_open_buffers(unsigned count);

/* Makes `file` the ring's fixed file 0, and `buffer` its fixed buffer 0. */
void ring_register(int file, struct iovec buffer);

/* The next entry to fill. Completions with a `user` of 0 are not reported. */
struct io_uring_sqe *ring_submission(uint64_t user);

/* Says that the last entry should complete as it is submitted, which is no reason to stop waiting.
 * If it does not, other completions are held up by at most 10 ms. */
void ring_expect_prompt(void);

/* Makes the next wait end at any completion, prompt or not. */
void ring_hurry(void);

/* One system call submits and waits; then `handle` gets every completion that is ready. */
void ring_run_batch(void (*handle)(const struct io_uring_cqe *done));

#endif

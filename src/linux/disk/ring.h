/* A port's disk ring: an io_uring in which file transfers wait.
 *
 * It belongs to a thread that runs no handler and outlives every request. So the kernel interrupts
 * none of the program's threads to finish one, and no handler that blocks can hold one up. Requests
 * and results cross in lists, with at most one wake-up each way for a list. */
#ifndef BRT_LINUX_DISK_RING_H
#define BRT_LINUX_DISK_RING_H

#include "disk/request.h"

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

#endif

/* The kernel's older asynchronous I/O, which serves only unbuffered files. Any thread may submit to
 * a context or reap from it, and a request belongs to no thread. */
#ifndef BRT_LINUX_DISK_AIO_H
#define BRT_LINUX_DISK_AIO_H

#include "disk/request.h"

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

#endif

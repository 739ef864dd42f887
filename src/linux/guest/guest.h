/* Living in another program's process. */
#ifndef BRT_LINUX_GUEST_GUEST_H
#define BRT_LINUX_GUEST_GUEST_H

#include "io/signal.h"
#include "step/step.h"

#include <stdbool.h>

/* ---- Handlers ---- */

/* In a forked child: puts the program's own handlers back. */
void brt_handlers_forked(void);

/* ---- SIGPIPE ---- */

/* Makes the call, and gives its count or negated error. A count of `whole` means that it wrote all
 * it was to. */
ssize_t brt_without_sigpipe(ssize_t (*call)(const void *), const void *argument, size_t whole);

/* Writes to a pipe with one of pwritev2's `flags` or none, and gives the count or negated error. */
ssize_t brt_write_pipe(const brt_op *op, int pipe, brt_remainder left, int flags);

#endif

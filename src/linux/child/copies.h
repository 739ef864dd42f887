/* A starting child has a copy of every descriptor, until it closes them a moment later. What this
 * process closes meanwhile keeps its address, its locks and its right to write until then.
 *
 * It also shares this process's memory. If it changes its user, the kernel marks that memory as not
 * dumpable, which keeps the user out of it. The mark is undone once no such child is left. */
#ifndef BRT_LINUX_CHILD_COPIES_H
#define BRT_LINUX_CHILD_COPIES_H

#include "base/list.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

/* Marks what runs in the child, in this process's memory. See launch.c. */
#define BRT_IN_CHILD __attribute__((no_sanitize("address", "thread")))

/* One child's copies. */
typedef struct brt_copies {
    brt_link link;
    _Atomic uint32_t state;
    bool changes_user;
} brt_copies;

/* The parent calls the first before it makes the child, and the last once that has run its program
 * or ended. The child calls the second. */
void brt_copies_begin(brt_copies *copies, bool changes_user);
BRT_IN_CHILD void brt_copies_closed(brt_copies *copies);
void brt_copies_end(brt_copies *copies);

/* After a close: whether a child may still have the descriptor, and a wait until none does. */
bool brt_copies_exist(void);
void brt_copies_await(void);

void brt_copies_forked(void);

#endif

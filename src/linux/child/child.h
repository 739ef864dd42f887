/* Child processes on Linux. */
#ifndef BRT_LINUX_CHILD_CHILD_H
#define BRT_LINUX_CHILD_CHILD_H

#include "base/list.h"
#include "io/child.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* ---- Another user ---- */

typedef struct brt_user {
    uid_t id;
    gid_t group;
    gid_t *groups; /* from malloc, or null; the caller frees it, also after a failure */
    int group_count;
} brt_user;

/* ---- A starting child's descriptors ----
 * A starting child has a copy of every descriptor, until it closes them a moment later. What this
 * process closes meanwhile keeps its address, its locks and its right to write until then.
 *
 * It also shares this process's memory. If it changes its user, the kernel marks that memory as not
 * dumpable, which keeps the user out of it. The mark is undone once no such child is left. */

/* Marks what runs in the child, in this process's memory. See launch.c. */
#define BRT_IN_CHILD __attribute__((no_sanitize("address", "thread")))

/* One child's copies. */
typedef struct brt_copies {
    brt_link link;
    _Atomic uint32_t state;
    bool changes_user;
} brt_copies;

/* After a close: whether a child may still have the descriptor, and a wait until none does. */
bool brt_copies_exist(void);
void brt_copies_await(void);

void brt_copies_forked(void);

/* ---- Launching ---- */

typedef struct brt_launch {
    const brt_command *command;
    char **environment;
    const char *search_path;
    char *id_digits; /* in `environment`, for the child to write its id to; or null */
    /* Each is above all of the child's descriptors, or -1 to leave that stream as it is. */
    int stdio[BRT_STDIO_COUNT];
    brt_user user; /* if the command has one */
    bool wants_pidfd;

    /* The results. After a failure no process or descriptor is left. */
    pid_t pid;
    int pidfd; /* or -1 */
    int error;
    berth_spawn_part fault;
} brt_launch;

/* Returns once the program has been loaded, or cannot be. */
void brt_launch_run(brt_launch *launch);

/* ---- A running child ----
 * A child on Linux. Its handle's descriptor is a pidfd, or -1 where there is none. */

/*     UNBORN -> RUNNING -> ZOMBIE -> GONE
 *                  `-------------------^
 *
 * RUNNING is as far as berth knows. A ZOMBIE is kept so that its group's number stays taken. */
typedef enum brt_child_state {
    BRT_UNBORN,
    BRT_CHILD_RUNNING,
    BRT_ZOMBIE,
    BRT_GONE
} brt_child_state;

typedef struct brt_linux_child {
    brt_child common;
    brt_child_state state;
    pid_t pid;
    uint64_t exit;  /* from ZOMBIE on */
    bool has_usage; /* false if the program or the kernel has reaped it */
    berth_usage usage;
    long parents_peak; /* in KiB, at its start */
} brt_linux_child;

/* Gives a new handle its child, which has just started. `pidfd` may be -1. */
void brt_child_born(berth_handle *handle, pid_t pid, int pidfd);

/* Whether releasing a handle, of any kind, may wait for a child to die. */
bool brt_child_may_linger(berth_handle *handle);

/* Ends the child and frees its record, before the handle's descriptor is closed. */
void brt_child_release(berth_handle *handle);

#endif

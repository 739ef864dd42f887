/* Lanes, and the threads that hold them. */
#ifndef BRT_LINUX_SCHEDULER_LANES_H
#define BRT_LINUX_SCHEDULER_LANES_H

#include "objects/backend.h"

#include <sys/epoll.h>
#include <sys/eventfd.h>

/* ---- Lanes ----
 * The scheduler that a Windows completion port has in the kernel, for both Linux backends.
 *
 * A port has up to `concurrency` lanes. A lane is an epoll set, a ready queue and a timer wheel.
 * Only a thread that holds a lane may begin a handler, and that is the concurrency limit. A thread
 * is
 *
 *     RUNNING    holds a lane, and is in a handler or between two
 *     LISTENING  idle; holds a lane, and waits in its set
 *     PARKED     idle; holds none, and waits on its event
 *     BLOCKED    holds none: it has blocked in a handler
 *     WOKEN      holds none, and runs again in that handler: it is over the limit
 *
 * Idle threads form a stack, and work always goes to its top, with a lane if that has none. These
 * hold whenever the scheduler's lock is free:
 *
 *   - No lane is free while a thread is parked. The watcher listens to the lanes that are.
 *   - While a thread is WOKEN, no lane is free and nobody listens. It gets the lane of the next
 *     thread to end a handler, so that no new handler begins over the limit.
 *   - The inbox is empty while an idle thread could run (`wakeable`).
 *
 * Locks, in order: a lane's poll_lock -> those of the common layer -> the scheduler's -> a lane's.
 * The watcher only ever tries a poll_lock. tests/model checks this protocol. */

/* The most that one poll takes. */
#define BRT_LANE_EVENTS 256

typedef struct brt_sched brt_sched;
typedef struct brt_sched_thread brt_sched_thread;

typedef struct brt_lane {
    atomic_bool locked; /* guards `ready`: see brt_lane_lock */
    brt_ready ready;
    _Atomic size_t depth;
    _Atomic(brt_sched_thread *) owner; /* changes under this lock and the scheduler's */

    brt_lock poll_lock;  /* held while waiting in the set, or emptying it */
    atomic_bool asleep;  /* whoever clears this for the listener kicks the lane */
    atomic_bool watched; /* it is free, and the watcher knows */
    brt_sched *sched;
    uint32_t number;
    int fd, kick_fd;
    uint32_t event_count;
    struct epoll_event events[BRT_LANE_EVENTS];
} brt_lane;

/* A worker's `backend`. Only its own thread uses the last four. */
struct brt_sched_thread {
    _Atomic(brt_lane *) lane;
    brt_worker *worker;
    brt_link link; /* in the stack of idle threads, or among the woken */
    brt_event event;
    atomic_bool idle;      /* on the stack; cleared to call it */
    atomic_bool must_look; /* it must look again before it sleeps */
    bool present, woken;
    bool hinted; /* it has said that it blocks, which outweighs what the watcher saw */

    bool reaping;
    size_t until_poll;
    berth_time quiet_until, poll_by;
};

struct brt_sched {
    /* Read often, and seldom written. */
    unsigned features; /* first: see brt_port_uses */
    berth_port *port;
    brt_lane **lanes;
    _Atomic uint32_t lane_count;
    _Atomic(brt_lane *) favourite; /* for steps that a thread with no lane starts */
    atomic_bool wakeable, any_woken;
    _Atomic size_t inbox_depth;
    _Atomic(struct brt_pollable *) pollable; /* set once, under the lock */
    int alert_fd;
    int alarm_fds[2];
    bool alarm_in_use;        /* which of those */
    struct pollfd *watch_fds; /* the watcher's */
    brt_lane **watch_lanes;

    _Alignas(BRT_CACHE_LINE) brt_lock lock;
    brt_ready inbox;
    brt_list idle, woken;
    uint32_t listening, free_lanes;
    uint32_t lane_limit; /* below `concurrency` for a while after a lane could not be made */
    uint32_t present;    /* threads between their first fetch and their leaving */
};

static inline brt_sched *brt_sched_of(berth_port *port)
{
    return port->backend_state;
}

static inline brt_sched_thread *brt_sched_thread_of(const brt_worker *worker)
{
    return worker->backend;
}

void brt_lane_await_lock(brt_lane *lane);

/* Every completion takes this lock twice, and nearly always on the lane's own thread. Nobody makes
 * a system call under it, so a waiter needs no wake-up, and unlocking is a plain store where a
 * brt_lock's is a second atomic exchange. The acquire pairs with that store's release. */
static inline void brt_lane_lock(brt_lane *lane)
{
    if (__builtin_expect(atomic_exchange_explicit(&lane->locked, true, memory_order_acquire), 0)) {
        brt_lane_await_lock(lane);
    }
}

static inline void brt_lane_unlock(brt_lane *lane)
{
    atomic_store_explicit(&lane->locked, false, memory_order_release);
}

/* Locks the thread's lane, if it has one: the watcher can take it away at any time. */
static inline brt_lane *brt_thread_lock_lane(brt_sched_thread *thread)
{
    /* The acquire pairs with the store that gave the lane, which may be new. */
    brt_lane *lane = atomic_load_explicit(&thread->lane, memory_order_acquire);
    if (!lane) {
        return NULL;
    }
    brt_lane_lock(lane);
    if (brt_load_relaxed(&lane->owner) != thread) {
        brt_lane_unlock(lane);
        return NULL;
    }
    return lane;
}

/* Completions on their way from one queue to another. */
typedef struct brt_backlog {
    brt_ready ops;
    size_t count;
} brt_backlog;

/* Who holds which lane, and where work goes. All need the scheduler's lock. */

brt_lane *brt_lane_make(brt_sched *sched, int *error);
void brt_lane_free(brt_lane *lane);

/* Gives the thread a free lane or, if `may_make`, a new one. */
brt_lane *brt_thread_acquire(brt_sched *sched, brt_sched_thread *thread, bool may_make);

/* With the lane locked too, which it unlocks. Its backlog goes to the inbox. */
void brt_thread_release(brt_sched *sched, brt_sched_thread *thread, brt_lane *lane);

/* The thread runs in a handler. If it has no lane, settling gives it one as soon as can be. */
void brt_woken_add(brt_sched *sched, brt_sched_thread *thread);
void brt_woken_remove(brt_sched *sched, brt_sched_thread *thread);

void brt_idle_push(brt_sched *sched, brt_sched_thread *thread);
void brt_idle_remove(brt_sched *sched, brt_sched_thread *thread);

/* With the lane locked: removes its first `count` completions. */
brt_backlog brt_lane_unload(brt_lane *lane, size_t count);

void brt_inbox_add(brt_sched *sched, brt_backlog load, bool in_front);
void brt_inbox_move_to(brt_sched *sched, brt_lane *lane);

/* Passes the inbox to the top idle thread, if that can run, and restores the invariants. If it has
 * no lane, it gets that of `giver` (which may be null) before any other. Then unlocks. */
void brt_sched_settle(brt_sched *sched, brt_sched_thread *giver);

/* The next two need no lock. */

void brt_sched_alert(berth_port *port);

static inline void brt_lane_wake(brt_lane *lane)
{
    if (atomic_load(&lane->asleep) && atomic_exchange(&lane->asleep, false)) {
        eventfd_write(lane->kick_fd, 1);
    }
}

/* ---- Enqueueing ---- */

/* Passes half of the thread's backlog to an idle thread. */
void brt_share_backlog(brt_sched *sched, brt_sched_thread *thread);

void brt_sched_enqueue_for(berth_port *port, uint32_t wheel, brt_op *op);

/* ---- The pollable ----
 * What berth_port_pollable gives on Linux: an epoll set, made on first use, that holds
 *
 *   - an eventfd, set while the inbox has work and a lane is to be had, and for good at the end;
 *   - each lane's set, and a timer for the earliest wheel, while no thread is present. Otherwise
 *     the lanes' holders and the watcher listen, and what they cannot run comes to the inbox.
 *
 * The scheduler's lock guards it. */

typedef struct brt_pollable brt_pollable;

berth_status brt_pollable_open(berth_port *port, berth_native *native);
void brt_pollable_free(brt_pollable *pollable);

/* Takes the lock, if there is a pollable and it keeps the time. */
void brt_pollable_timers_changed(brt_sched *sched);

/* The rest need the lock. `add` gives an error number. */
int brt_pollable_add(const brt_pollable *pollable, const brt_lane *lane);
void brt_pollable_update(const brt_sched *sched, brt_pollable *pollable);
void brt_pollable_end(const brt_sched *sched, brt_pollable *pollable);

#endif

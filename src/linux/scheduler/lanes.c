/* Lanes, and the threads that hold them. */
#include "scheduler/lanes.h"

#include "objects/trace.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* ---- Lanes ---- */

#define THREAD_OF(pointer) BERTH_CONTAINER_OF(pointer, brt_sched_thread, link)

/* A holder that takes longer than this many looks has been preempted. */
#define LOOKS_AT_LOCK 2000

/* It naps and does not yield, since the holder may have a lower priority. */
void brt_lane_await_lock(brt_lane *lane)
{
    for (unsigned looks = 1;
         brt_load_relaxed(&lane->locked) || atomic_exchange(&lane->locked, true); looks++) {
        if (looks % LOOKS_AT_LOCK == 0) {
            brt_nap(BERTH_MICROSECOND);
        }
    }
}

static void close_set(brt_lane *lane)
{
    close(lane->kick_fd);
    close(lane->fd);
}

/* The kick's counter is never read: edge-triggered, each write is an event. */
static int open_set(brt_lane *lane)
{
    lane->fd = epoll_create1(EPOLL_CLOEXEC);
    if (lane->fd < 0) {
        return errno;
    }
    lane->kick_fd = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
    struct epoll_event kicks = {.events = EPOLLIN | EPOLLET};
    bool opened = lane->kick_fd >= 0 && !epoll_ctl(lane->fd, EPOLL_CTL_ADD, lane->kick_fd, &kicks);
    int error = opened ? 0 : errno;
    const brt_pollable *pollable = brt_load_relaxed(&lane->sched->pollable);
    if (opened && pollable) {
        error = brt_pollable_add(pollable, lane);
    }
    if (error) {
        close_set(lane);
    }
    return error;
}

void brt_lane_free(brt_lane *lane)
{
    BRT_ASSERT(!brt_load_relaxed(&lane->depth));
    close_set(lane);
    free(lane);
}

void brt_sched_alert(berth_port *port)
{
    eventfd_write(brt_sched_of(port)->alert_fd, 1);
}

brt_lane *brt_lane_make(brt_sched *sched, int *error)
{
    uint32_t count = brt_load_relaxed(&sched->lane_count);
    size_t size = (sizeof(brt_lane) / BRT_CACHE_LINE + 1) * BRT_CACHE_LINE;
    brt_lane *lane = aligned_alloc(BRT_CACHE_LINE, size);
    *error = ENOMEM;
    if (lane) {
        memset(lane, 0, size);
        lane->sched = sched;
        lane->number = count;
        *error = open_set(lane);
    }
    if (!lane || *error) {
        free(lane);
        sched->lane_limit = count;
        return NULL;
    }
    sched->lanes[count] = lane;
    sched->free_lanes++;
    atomic_store(&sched->lane_count, count + 1);
    return lane;
}

static void append(brt_ready *to, brt_ready ops)
{
    if (ops.first) {
        *(to->first ? &to->last->next_ready : &to->first) = ops.first;
        to->last = ops.last;
    }
}

brt_backlog brt_lane_unload(brt_lane *lane, size_t count)
{
    size_t depth = brt_load_relaxed(&lane->depth);
    brt_backlog load = {.count = count};
    if (count == depth) {
        load.ops = lane->ready;
        lane->ready.first = NULL;
    } else {
        while (count--) {
            brt_ready_push(&load.ops, brt_ready_shift(&lane->ready));
        }
    }
    brt_store_relaxed(&lane->depth, depth - load.count);
    return load;
}

static void lane_load(brt_lane *lane, brt_backlog load)
{
    brt_lane_lock(lane);
    append(&lane->ready, load.ops);
    brt_store_relaxed(&lane->depth, brt_load_relaxed(&lane->depth) + load.count);
    brt_lane_unlock(lane);
}

void brt_inbox_add(brt_sched *sched, brt_backlog load, bool in_front)
{
    if (in_front) {
        append(&load.ops, sched->inbox);
        sched->inbox = load.ops;
    } else {
        append(&sched->inbox, load.ops);
    }
    brt_store_relaxed(&sched->inbox_depth, brt_load_relaxed(&sched->inbox_depth) + load.count);
}

void brt_inbox_move_to(brt_sched *sched, brt_lane *lane)
{
    if (sched->inbox.first) {
        lane_load(lane, (brt_backlog){sched->inbox, brt_load_relaxed(&sched->inbox_depth)});
        sched->inbox.first = NULL;
        brt_store_relaxed(&sched->inbox_depth, 0);
    }
}

static void give(brt_sched *sched, brt_lane *lane, brt_sched_thread *thread)
{
    brt_lane_lock(lane);
    BRT_ASSERT(!brt_load_relaxed(&lane->owner) && !brt_load_relaxed(&thread->lane));
    atomic_store(&lane->owner, thread);
    brt_store_relaxed(&thread->worker->wheel, lane->number);
    atomic_store(&thread->lane, lane);
    brt_lane_unlock(lane);
    atomic_store(&lane->watched, false);
    sched->free_lanes--;
    sched->listening += brt_load_relaxed(&thread->idle);
    if (!brt_load_relaxed(&brt_load_relaxed(&sched->favourite)->owner)) {
        atomic_store(&sched->favourite, lane);
    }
}

void brt_thread_release(brt_sched *sched, brt_sched_thread *thread, brt_lane *lane)
{
    BRT_ASSERT(brt_load_relaxed(&lane->owner) == thread && brt_load_relaxed(&thread->lane) == lane);
    atomic_store(&lane->owner, NULL);
    atomic_store(&thread->lane, NULL);
    brt_backlog backlog = brt_lane_unload(lane, brt_load_relaxed(&lane->depth));
    brt_lane_unlock(lane);
    brt_inbox_add(sched, backlog, true);
    sched->free_lanes++;
    sched->listening -= brt_load_relaxed(&thread->idle);
}

/* Prefers the lane that the thread had last, since its timers and connections are there. */
static brt_lane *free_lane_for(const brt_sched *sched, const brt_sched_thread *thread)
{
    uint32_t count = brt_load_relaxed(&sched->lane_count);
    uint32_t number = brt_load_relaxed(&thread->worker->wheel);
    while (brt_load_relaxed(&sched->lanes[number]->owner)) {
        number = (number + 1) % count;
    }
    return sched->lanes[number];
}

static bool can_make_lane(const brt_sched *sched)
{
    return brt_load_relaxed(&sched->lane_count) < sched->lane_limit;
}

brt_lane *brt_thread_acquire(brt_sched *sched, brt_sched_thread *thread, bool may_make)
{
    int error;
    if (!sched->free_lanes && !(may_make && can_make_lane(sched) && brt_lane_make(sched, &error))) {
        return NULL;
    }
    brt_lane *lane = free_lane_for(sched, thread);
    give(sched, lane, thread);
    return lane;
}

void brt_idle_push(brt_sched *sched, brt_sched_thread *thread)
{
    brt_lane *lane = brt_load_relaxed(&thread->lane);
    BRT_ASSERT(!brt_load_relaxed(&thread->idle) && !thread->woken);
    brt_list_prepend(&sched->idle, &thread->link);
    brt_store_relaxed(&thread->idle, true);
    sched->listening += lane != NULL;
    if (lane && brt_load_relaxed(&sched->favourite) != lane) {
        atomic_store(&sched->favourite, lane);
    }
}

void brt_idle_remove(brt_sched *sched, brt_sched_thread *thread)
{
    BRT_ASSERT(brt_load_relaxed(&thread->idle));
    brt_list_remove(&sched->idle, &thread->link);
    sched->listening -= brt_load_relaxed(&thread->lane) != NULL;
    atomic_store(&thread->idle, false);
}

void brt_woken_add(brt_sched *sched, brt_sched_thread *thread)
{
    if (!thread->woken && !brt_load_relaxed(&thread->lane)) {
        BRT_ASSERT(!brt_load_relaxed(&thread->idle));
        thread->woken = true;
        brt_list_append(&sched->woken, &thread->link);
    }
}

void brt_woken_remove(brt_sched *sched, brt_sched_thread *thread)
{
    if (thread->woken) {
        thread->woken = false;
        brt_list_remove(&sched->woken, &thread->link);
    }
}

/* The highest idle thread that has a lane, or that has none. */
static brt_sched_thread *highest_idle(const brt_sched *sched, bool listening)
{
    BRT_LIST_EACH (link, &sched->idle) {
        if ((brt_load_relaxed(&THREAD_OF(link)->lane) != NULL) == listening) {
            return THREAD_OF(link);
        }
    }
    return NULL;
}

/* A listening thread's lane is the last choice, since only the watcher would then poll its
 * connections. */
static void place_woken(brt_sched *sched)
{
    while (sched->woken.first) {
        brt_sched_thread *thread = THREAD_OF(sched->woken.first);
        if (!brt_thread_acquire(sched, thread, true)) {
            brt_sched_thread *listener = highest_idle(sched, true);
            if (!listener) {
                return;
            }
            brt_thread_release(sched, listener, brt_thread_lock_lane(listener));
            brt_lane_wake(brt_thread_acquire(sched, thread, false));
        }
        brt_woken_remove(sched, thread);
    }
}

/* Gives the top idle thread the inbox, and returns the lane that it will run on. */
static brt_lane *call_top(brt_sched *sched, brt_sched_thread *giver)
{
    brt_sched_thread *top = THREAD_OF(sched->idle.first);
    bool parked = !brt_load_relaxed(&top->lane);
    if (parked && !sched->free_lanes && sched->listening) {
        brt_sched_thread *listener = giver ? giver : highest_idle(sched, true);
        brt_thread_release(sched, listener, brt_thread_lock_lane(listener));
    }
    brt_lane *lane = parked ? brt_thread_acquire(sched, top, true) : brt_load_relaxed(&top->lane);
    if (lane) {
        brt_inbox_move_to(sched, lane);
        brt_idle_remove(sched, top);
    }
    if (lane && parked) {
        brt_trace_note(sched->port, "hand-over");
        brt_event_set(&top->event);
    }
    return lane;
}

static void place_free_lanes(brt_sched *sched)
{
    for (brt_sched_thread *parked; sched->free_lanes && (parked = highest_idle(sched, false));) {
        brt_thread_acquire(sched, parked, false);
        brt_trace_note(sched->port, "hand-over");
        brt_event_set(&parked->event);
    }
}

static bool any_lane_unheard(const brt_sched *sched)
{
    for (uint32_t i = 0;
         sched->free_lanes && sched->present && i < brt_load_relaxed(&sched->lane_count); i++) {
        if (!brt_load_relaxed(&sched->lanes[i]->owner) &&
            !brt_load_relaxed(&sched->lanes[i]->watched)) {
            return true;
        }
    }
    return false;
}

void brt_sched_settle(brt_sched *sched, brt_sched_thread *giver)
{
    place_woken(sched);
    if ((sched->woken.first != NULL) != brt_load_relaxed(&sched->any_woken)) {
        brt_store_relaxed(&sched->any_woken, sched->woken.first != NULL);
    }
    brt_lane *called = sched->inbox.first && sched->idle.first ? call_top(sched, giver) : NULL;
    place_free_lanes(sched);
    bool wakeable = sched->idle.first && (sched->listening || can_make_lane(sched));
    if (wakeable != brt_load_relaxed(&sched->wakeable)) {
        brt_store_relaxed(&sched->wakeable, wakeable);
    }
    BRT_ASSERT(!sched->woken.first || (!sched->free_lanes && !sched->listening));
    BRT_ASSERT(!sched->inbox.first || !wakeable);
    brt_pollable *pollable = brt_load_relaxed(&sched->pollable);
    if (pollable) {
        brt_pollable_update(sched, pollable);
    }
    bool alerts = any_lane_unheard(sched);
    brt_lock_drop(&sched->lock);
    if (called) {
        brt_lane_wake(called);
    }
    if (alerts) {
        brt_sched_alert(sched->port);
    }
}

/* ---- Enqueueing ---- */

__attribute__((noinline)) void brt_share_backlog(brt_sched *sched, brt_sched_thread *thread)
{
    brt_lock_take(&sched->lock);
    brt_lane *lane = brt_load_relaxed(&sched->wakeable) ? brt_thread_lock_lane(thread) : NULL;
    if (lane) {
        brt_backlog half = brt_lane_unload(lane, (brt_load_relaxed(&lane->depth) + 1) / 2);
        brt_lane_unlock(lane);
        brt_inbox_add(sched, half, true);
    }
    brt_sched_settle(sched, NULL);
}

__attribute__((noinline)) static void enqueue_shared(brt_sched *sched, brt_sched_thread *thread,
                                                     brt_op *op)
{
    op->next_ready = NULL;
    brt_lock_take(&sched->lock);
    brt_inbox_add(sched, (brt_backlog){{op, op}, 1}, false);
    brt_lane *lane = thread ? brt_load_relaxed(&thread->lane) : NULL;
    if (lane) {
        brt_inbox_move_to(sched, lane);
    }
    brt_sched_settle(sched, NULL);
}

/* Gives false unless the lane has a busy thread. One that becomes idle passes through its lane's
 * lock before it looks for work. */
static bool put_first(brt_lane *lane, brt_op *op)
{
    brt_lane_lock(lane);
    const brt_sched_thread *owner = brt_load_relaxed(&lane->owner);
    bool taken = owner && !brt_load_relaxed(&owner->idle);
    if (taken) {
        brt_ready ready = {0};
        brt_ready_push(&ready, op);
        append(&ready, lane->ready);
        lane->ready = ready;
        brt_store_relaxed(&lane->depth, brt_load_relaxed(&lane->depth) + 1);
    }
    brt_lane_unlock(lane);
    return taken;
}

void brt_sched_enqueue_for(berth_port *port, uint32_t wheel, brt_op *op)
{
    brt_sched *sched = brt_sched_of(port);
    if (brt_load_relaxed(&sched->wakeable) || wheel >= atomic_load(&sched->lane_count) ||
        !put_first(sched->lanes[wheel], op)) {
        enqueue_shared(sched, NULL, op);
    }
}

/* What is in the inbox is older, and goes first. A handler's one completion is left for its own
 * thread, which is warm and probably about to fetch; if it is not, the watcher moves it. */
void brt_enqueue(berth_port *port, brt_worker *worker, brt_op *op)
{
    brt_sched *sched = brt_sched_of(port);
    brt_sched_thread *thread = worker ? brt_sched_thread_of(worker) : NULL;
    brt_lane *lane = thread ? brt_thread_lock_lane(thread) : NULL;
    /* Read under the lane's lock, since the watcher may have just moved the backlog there. */
    if (lane && brt_load_relaxed(&sched->inbox_depth)) {
        brt_lane_unlock(lane);
        lane = NULL;
    }
    if (!lane) {
        enqueue_shared(sched, thread, op);
        return;
    }
    size_t depth = brt_load_relaxed(&lane->depth) + 1;
    brt_ready_push(&lane->ready, op);
    brt_store_relaxed(&lane->depth, depth);
    brt_lane_unlock(lane);
    if (brt_load_relaxed(&sched->wakeable) && depth > 1 && !thread->reaping) {
        brt_share_backlog(sched, thread);
    }
}

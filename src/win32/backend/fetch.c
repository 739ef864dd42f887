/* Taking packets from the completion port. */
#include "backend/backend.h"
#include "core/core.h"
#include "core/held.h"
#include "iocp/iocp.h"
#include "net/net.h"
#include "objects/worker.h"
#include "sys/errors.h"
#include "sys/platform.h"

#include <stdlib.h>

/* ---- Fetching ----
 * Taking packets off the completion port. The kernel queues the packets and schedules the threads.
 *
 * A thread takes a batch of packets in one call. The operations that its caller has no room for go
 * to the port's stash, which every thread takes from, oldest first. So that none waits behind a
 * handler, one packet announces the stash whenever a thread sleeps on the port: the kernel then
 * wakes that thread if the concurrency value allows. A thread adds to `stashed` and then reads
 * `sleepers`, or the other way round, so one of them announces it.
 *
 * A packet cannot be addressed to a thread, so waking them all is a chain. The first wake_all sets
 * `ending` and posts one packet, and each woken thread posts another while there are `sleepers`.
 * Other threads do not wait on the port meanwhile: the kernel wakes the most recent waiter, so they
 * would take that packet every time. A thread that still has to wait afterwards polls. */

#define ENDING_POLL (10 * BERTH_MILLISECOND)

/* The port that the kernel counts this thread against, if it is one of berth's. Only compared. */
BRT_THREAD_LOCAL(const void *, joined)

static void join(brt_iocp *iocp)
{
    const void **port = joined();
    if (*port != iocp) {
        *port = iocp;
        atomic_fetch_add(&iocp->members, 1);
    }
}

/* Whether the kernel would let this thread begin a handler. It counts no more than are awake. */
static bool may_go_on(berth_port *port)
{
    brt_iocp *iocp = brt_iocp_of(port);
    return *joined() == iocp &&
           atomic_load(&iocp->members) <= atomic_load(&iocp->sleepers) + port->concurrency;
}

static void announce_stash(brt_iocp *iocp)
{
    if (atomic_load(&iocp->stashed) && !atomic_exchange(&iocp->announced, true)) {
        brt_post_packet(iocp, BRT_PACKET_STASHED);
    }
}

static void wake_a_sleeper(brt_iocp *iocp)
{
    if (atomic_load(&iocp->sleepers)) {
        brt_post_packet(iocp, BRT_PACKET_WAKE);
    }
}

static void pollable_pause(brt_iocp *iocp);
static void pollable_resume(brt_iocp *iocp);
static void pollable_end(brt_iocp *iocp);

void brt_iocp_wake_all(berth_port *port)
{
    brt_iocp *iocp = brt_iocp_of(port);
    if (!atomic_exchange(&iocp->ending, true)) {
        wake_a_sleeper(iocp);
        pollable_end(iocp);
    }
}

static void stop_counting(const brt_iocp *iocp)
{
    OVERLAPPED_ENTRY none;
    ULONG count;
    GetQueuedCompletionStatusEx(iocp->empty_port, &none, 1, &count, 0, FALSE);
}

static void arrive(const brt_worker *worker)
{
    brt_iocp_worker *own = worker->backend;
    if (!own->present) {
        own->present = true;
        pollable_pause(brt_iocp_of(worker->port));
    }
}

void brt_iocp_leave(brt_worker *worker, bool returning)
{
    brt_iocp *iocp = brt_iocp_of(worker->port);
    brt_iocp_worker *own = worker->backend;
    const void **port = joined();
    if (*port && *port == iocp) {
        stop_counting(iocp);
        *port = NULL;
        atomic_fetch_sub(&iocp->members, 1);
    }
    if (own->present && !returning) {
        own->present = false;
        announce_stash(iocp);
        pollable_resume(iocp);
    }
}

/* The watcher serves the timers, but may not have run since one fell due. */
void brt_iocp_gather(brt_worker *worker)
{
    arrive(worker);
    if (brt_timers_next(worker->port, 0) <= berth_now()) {
        brt_timers_expire(worker->port, 0);
    }
}

static ULONG dequeue(brt_worker *worker, OVERLAPPED_ENTRY *packets, ULONG room, berth_time deadline)
{
    brt_iocp *iocp = brt_iocp_of(worker->port);
    ULONG count = 0;
    join(iocp);
    announce_stash(iocp);
    brt_worker_sleeps(worker);
    BOOL got = GetQueuedCompletionStatusEx(iocp->port, packets, room, &count,
                                           brt_milliseconds_until(deadline), FALSE);
    brt_worker_wakes(worker);
    return got ? count : 0;
}

static ULONG dequeue_while_ending(brt_worker *worker, OVERLAPPED_ENTRY *packets, ULONG room,
                                  berth_time deadline)
{
    if (brt_port_drained(worker)) {
        return 0;
    }
    while (atomic_load(&brt_iocp_of(worker->port)->sleepers)) {
        brt_iocp_leave(worker, true);
        brt_nap(BERTH_MILLISECOND);
    }
    berth_time soon = berth_now() + ENDING_POLL;
    return dequeue(worker, packets, room, deadline < soon ? deadline : soon);
}

static ULONG await_packets(brt_worker *worker, OVERLAPPED_ENTRY *packets, ULONG room,
                           berth_time deadline)
{
    brt_iocp *iocp = brt_iocp_of(worker->port);
    if (atomic_load(&iocp->ending)) {
        return dequeue_while_ending(worker, packets, room, deadline);
    }
    atomic_fetch_add(&iocp->sleepers, 1);
    bool ends = brt_port_drained(worker) || atomic_load(&iocp->ending);
    ULONG count = ends ? 0 : dequeue(worker, packets, room, deadline);
    atomic_fetch_sub(&iocp->sleepers, 1);
    return count;
}

/* The finished operation that a packet brings, if any. */
static brt_op *unpack(brt_iocp *iocp, const OVERLAPPED_ENTRY *packet)
{
    if (packet->lpCompletionKey == BRT_PACKET_WAKE) {
        wake_a_sleeper(iocp);
        return NULL;
    }
    if (packet->lpCompletionKey == BRT_PACKET_STASHED) {
        atomic_store(&iocp->announced, false);
        return NULL;
    }
    if (packet->lpCompletionKey == BRT_PACKET_POLL) {
        return brt_readiness_polled(iocp->poller, packet->lpOverlapped);
    }
    brt_op *op = BERTH_CONTAINER_OF(packet->lpOverlapped, brt_op, backend);
    if (packet->lpCompletionKey == BRT_PACKET_FINISHED) {
        BRT_ASSERT(brt_op_state_of(op) == BRT_FINISHED);
        return op;
    }
    BRT_ASSERT(packet->lpCompletionKey == BRT_PACKET_STEP);
    return brt_op_report_keep(op, brt_step_ended(op, packet->dwNumberOfBytesTransferred));
}

/* Puts `count` operations behind those in the stash, and takes up to `room` of the oldest into the
 * same array. Gives how many it took. */
static size_t pass_through_stash(brt_iocp *iocp, brt_op **ops, size_t count, size_t room)
{
    if (count <= room && !atomic_load(&iocp->stashed)) {
        return count;
    }
    size_t taken = 0;
    brt_lock_take(&iocp->lock);
    for (size_t i = 0; i < count; i++) {
        brt_ready_push(&iocp->stash, ops[i]);
    }
    while (taken < room && iocp->stash.first) {
        ops[taken++] = brt_ready_shift(&iocp->stash);
    }
    atomic_fetch_add(&iocp->stashed, count - taken);
    brt_lock_drop(&iocp->lock);
    if (atomic_load(&iocp->sleepers)) {
        announce_stash(iocp);
    }
    return taken;
}

/* For a packet that this thread cannot handle. Gives whether any operation is stashed. */
static bool put_back(brt_iocp *iocp, const OVERLAPPED_ENTRY *packet)
{
    brt_op *op = unpack(iocp, packet);
    pass_through_stash(iocp, &op, op != NULL, 0);
    announce_stash(iocp);
    return op || atomic_load(&iocp->stashed);
}

/* A thread joins a port only by asking it for a packet, and may get one. */
void brt_iocp_rejoin(brt_worker *worker)
{
    brt_iocp *iocp = brt_iocp_of(worker->port);
    if (*joined() == iocp || atomic_load(&iocp->ending)) {
        return;
    }
    join(iocp);
    OVERLAPPED_ENTRY packet;
    ULONG count;
    if (GetQueuedCompletionStatusEx(iocp->port, &packet, 1, &count, 0, FALSE)) {
        put_back(iocp, &packet);
    }
}

/* For the pollable's thread: waits for a packet or an APC, and says whether there is work. */
static bool iocp_peek(brt_iocp *iocp)
{
    OVERLAPPED_ENTRY packet;
    ULONG count = 0;
    bool found = GetQueuedCompletionStatusEx(iocp->port, &packet, 1, &count, INFINITE, TRUE) &&
                 count && put_back(iocp, &packet);
    stop_counting(iocp);
    return found;
}

/* It goes on after packets that finish nothing, or a wait with a timeout of 0 could miss the
 * completions behind them. */
size_t brt_fetch(brt_worker *worker, brt_op **ops, size_t capacity, berth_time deadline)
{
    brt_iocp *iocp = brt_iocp_of(worker->port);
    arrive(worker);
    brt_held_flush(worker);
    size_t fetched = may_go_on(worker->port) ? pass_through_stash(iocp, ops, 0, capacity) : 0;
    for (ULONG count = 1; count && !fetched;) {
        OVERLAPPED_ENTRY packets[BERTH_BATCH_MAX];
        brt_op *finished[BERTH_BATCH_MAX];
        ULONG room = brt_at_most(capacity, BERTH_BATCH_MAX);
        count = await_packets(worker, packets, atomic_load(&iocp->stashed) ? room : BERTH_BATCH_MAX,
                              deadline);
        for (ULONG i = 0; i < count; i++) {
            finished[fetched] = unpack(iocp, &packets[i]);
            fetched += finished[fetched] != NULL;
        }
        fetched = count ? pass_through_stash(iocp, finished, fetched, room) : 0;
        for (size_t i = 0; i < fetched; i++) {
            ops[i] = finished[i];
        }
    }
    return fetched;
}

/* It also counts the packets of steps that will not finish their operation. */
size_t brt_iocp_depth(berth_port *port)
{
    brt_iocp *iocp = brt_iocp_of(port);
    LONG packets = 0;
    NtQueryIoCompletion(iocp->port, 0, &packets, sizeof packets, NULL);
    brt_lock_take(&iocp->lock);
    size_t depth = (size_t)packets + iocp->overflow_count + atomic_load(&iocp->stashed);
    depth -= packets && atomic_load(&iocp->announced);
    brt_lock_drop(&iocp->lock);
    return depth;
}

/* ---- The pollable ----
 * A packet that the pollable's thread has in hand could be overtaken, so it is never on the port
 * beside a worker. It holds `waiting` there. A worker counts itself in `present`, interrupts that
 * thread's wait with an APC, and passes through that lock. The event changes only under it. */

typedef struct brt_pollable {
    brt_iocp *iocp;
    HANDLE ready;
    brt_thread thread;
    brt_event resumed;
    brt_lock waiting;
} brt_pollable;

static void pollable_main(void *argument)
{
    brt_pollable *self = argument;
    brt_iocp *iocp = self->iocp;
    for (bool ending = false; !ending;) {
        brt_event_wait(&self->resumed, BERTH_FOREVER);
        brt_lock_take(&self->waiting);
        bool found = false;
        while (!found && !atomic_load(&iocp->present) && !atomic_load(&iocp->ending)) {
            found = iocp_peek(iocp);
        }
        ending = atomic_load(&iocp->ending);
        if (found || ending) {
            SetEvent(self->ready);
        }
        brt_lock_drop(&self->waiting);
    }
}

static void CALLBACK do_nothing(ULONG_PTR unused)
{
    (void)unused;
}

static void interrupt(const brt_pollable *pollable)
{
    while (!QueueUserAPC(do_nothing, pollable->thread.handle, 0) &&
           WaitForSingleObject(pollable->thread.handle, 1) == WAIT_TIMEOUT) {
    }
}

/* A worker has come, and is about to ask for a packet. */
static void pollable_pause(brt_iocp *iocp)
{
    atomic_fetch_add(&iocp->present, 1);
    brt_pollable *pollable = atomic_load(&iocp->pollable);
    if (!pollable) {
        return;
    }
    if (!brt_lock_try(&pollable->waiting)) {
        interrupt(pollable);
        brt_lock_take(&pollable->waiting);
    }
    if (!atomic_load(&iocp->ending)) {
        ResetEvent(pollable->ready);
    }
    brt_lock_drop(&pollable->waiting);
}

/* A worker has left. */
static void pollable_resume(brt_iocp *iocp)
{
    bool last = atomic_fetch_sub(&iocp->present, 1) == 1;
    brt_pollable *pollable = atomic_load(&iocp->pollable);
    if (last && pollable) {
        brt_event_set(&pollable->resumed);
    }
}

/* After `ending` is set. It does not wait. */
static void pollable_end(brt_iocp *iocp)
{
    brt_pollable *pollable = atomic_load(&iocp->pollable);
    if (pollable) {
        interrupt(pollable);
        brt_event_set(&pollable->resumed);
    }
}

void brt_pollable_free(brt_iocp *iocp)
{
    brt_pollable *pollable = atomic_load(&iocp->pollable);
    if (pollable) {
        BRT_ASSERT(atomic_load(&iocp->ending));
        brt_thread_join(&pollable->thread);
        CloseHandle(pollable->ready);
        free(pollable);
    }
}

static berth_status make(brt_iocp *iocp)
{
    brt_pollable *made = calloc(1, sizeof *made);
    if (!made) {
        return BERTH_NO_MEMORY;
    }
    made->iocp = iocp;
    made->ready = CreateEventW(NULL, TRUE, FALSE, NULL);
    berth_status status =
        made->ready ? brt_thread_start(&made->thread, "berth-pollable", pollable_main, made)
                    : brt_checked(GetLastError());
    if (status) {
        if (made->ready) {
            CloseHandle(made->ready);
        }
        free(made);
        return status;
    }
    atomic_store(&iocp->pollable, made);
    brt_event_set(&made->resumed);
    return BERTH_OK;
}

berth_status brt_pollable_open(berth_port *port, berth_native *native)
{
    brt_iocp *iocp = brt_iocp_of(port);
    brt_lock_take(&iocp->lock);
    berth_status status = atomic_load(&iocp->pollable) ? BERTH_OK : make(iocp);
    brt_lock_drop(&iocp->lock);
    if (!status) {
        *native = (berth_native)atomic_load(&iocp->pollable)->ready;
    }
    return status;
}

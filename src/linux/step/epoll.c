/* Steps that wait in epoll. */
#include "step/epoll.h"

#include "io/handle.h"
#include "scheduler/lanes.h"
#include "step/ring.h"
#include "step/step.h"
#include "sys/platform.h"

#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <unistd.h>

/* ---- Foreign descriptors ----
 * A library closes its socket without notice, and the number may then be anybody's. So nothing is
 * remembered about a foreign socket between waits, and nothing is undone at the handle's close:
 *
 *   - Foreign sockets have an epoll set of their own, within the first lane's, so a stale number
 *     cannot reach the entry of a socket of berth's.
 *   - Each wait registers the number anew, for one event, on behalf of all that wait on it.
 *   - An event names only the number. Those that wait on it then ask the socket itself. */

#define EVENTS_MAX 64

#define OP_OF(pointer) BERTH_CONTAINER_OF(pointer, brt_op, wait_link)

/* A port's part. The lock comes after a home's. */
typedef struct waits_table {
    brt_part part;
    brt_lock lock;
    bool has_set;
    int set;
    brt_list *waits; /* by descriptor number */
    size_t numbers;
} waits_table;

static void close_part(brt_part *part)
{
    waits_table *foreign = (waits_table *)(void *)part;
    if (foreign->has_set) {
        close(foreign->set);
    }
    free(foreign->waits);
}

static const brt_part_type part_type = {sizeof(waits_table), close_part};

/* Message queues and some of the kernel's own files can be polled. One on a disk cannot. */
berth_status brt_foreign_check(const berth_handle *foreign)
{
    if (!(foreign->is.file_flags & BRT_FILE_POSITIONED)) {
        return BERTH_OK;
    }
    int set = epoll_create1(EPOLL_CLOEXEC);
    if (set < 0) {
        return brt_fail_errno();
    }
    int error =
        epoll_ctl(set, EPOLL_CTL_ADD, brt_handle_fd(foreign), &(struct epoll_event){0}) ? errno : 0;
    close(set);
    return !error ? BERTH_OK
                  : brt_fail(error == EPERM ? BERTH_NOT_SUPPORTED : brt_status_of(error), error);
}

/* These three give an error number. */

static int open_set(waits_table *foreign, const brt_lane *lane)
{
    int set = epoll_create1(EPOLL_CLOEXEC);
    if (set < 0) {
        return errno;
    }
    if (epoll_ctl(lane->fd, EPOLL_CTL_ADD, set,
                  &(struct epoll_event){.events = EPOLLIN, .data.ptr = lane->sched->port})) {
        int error = errno;
        close(set);
        return error;
    }
    foreign->set = set;
    foreign->has_set = true;
    return 0;
}

static int make_room(waits_table *foreign, size_t number)
{
    size_t numbers = 2 * number + 1;
    brt_list *waits = calloc(numbers, sizeof *waits);
    if (!waits) {
        return ENOMEM;
    }
    if (foreign->waits) {
        memcpy(waits, foreign->waits, foreign->numbers * sizeof *waits);
    }
    free(foreign->waits);
    foreign->waits = waits;
    foreign->numbers = numbers;
    return 0;
}

static uint32_t event_for(const brt_op *op)
{
    return brt_op_writes(op) ? EPOLLOUT : EPOLLIN;
}

static int add_wait(waits_table *foreign, brt_op *op)
{
    int number = brt_op_fd(op);
    int error = !foreign->has_set ? open_set(foreign, brt_sched_of(brt_op_port(op))->lanes[0]) : 0;
    if (!error && (size_t)number >= foreign->numbers) {
        error = make_room(foreign, (size_t)number);
    }
    if (error) {
        return error;
    }
    struct epoll_event wanted = {.events = EPOLLONESHOT | event_for(op), .data.fd = number};
    BRT_LIST_EACH (link, &foreign->waits[number]) {
        wanted.events |= event_for(OP_OF(link));
    }
    if (epoll_ctl(foreign->set, EPOLL_CTL_MOD, number, &wanted) &&
        epoll_ctl(foreign->set, EPOLL_CTL_ADD, number, &wanted)) {
        return errno;
    }
    op->in_wait_list = true;
    brt_list_append(&foreign->waits[number], &op->wait_link);
    return 0;
}

static brt_result attempt(brt_op *op)
{
    if (brt_ready_now(op)) {
        return brt_outcome(BERTH_OK, 0);
    }
    waits_table *foreign = brt_part_need(brt_op_port(op), &part_type);
    if (!foreign) {
        return brt_failure(ENOMEM);
    }
    brt_lock_take(&foreign->lock);
    int error = add_wait(foreign, op);
    brt_lock_drop(&foreign->lock);
    if (error == EBADF) {
        return brt_outcome(BERTH_OK, 0); /* it has just been closed, so no call on it would block */
    }
    return error ? brt_failure(error == ENOSPC ? ENOBUFS : error)
                 : brt_outcome(BRT_SUBMITTED_STEP, 0);
}

static bool cancel(brt_op *op)
{
    waits_table *foreign = brt_part_find(brt_op_port(op), &part_type);
    brt_lock_take(&foreign->lock);
    bool withdrawn = op->in_wait_list;
    if (withdrawn) {
        brt_list_remove(&foreign->waits[brt_op_fd(op)], &op->wait_link);
    }
    brt_lock_drop(&foreign->lock);
    return withdrawn;
}

const brt_system_op brt_system_readiness = {.attempt = attempt, .cancel = cancel};

/* With no lock held, when the first lane's set has an event that is tagged with the port: reports
 * the waits whose sockets have had one. */
static void foreign_reap(berth_port *port)
{
    waits_table *foreign = brt_part_find(port, &part_type);
    struct epoll_event events[EVENTS_MAX];
    brt_list woken = {0};
    brt_lock_take(&foreign->lock);
    int count = epoll_wait(foreign->set, events, EVENTS_MAX, 0);
    for (int i = 0; i < count; i++) {
        for (brt_link *link; (link = brt_list_shift(&foreign->waits[events[i].data.fd]));) {
            OP_OF(link)->in_wait_list = false;
            brt_list_append(&woken, link);
        }
    }
    brt_lock_drop(&foreign->lock);
    while (woken.first) {
        brt_op_report(OP_OF(brt_list_shift(&woken)), brt_outcome(BRT_AGAIN, 0));
    }
}

bool brt_wait_takes_signal(berth_handle *foreign)
{
    (void)foreign;
    return false;
}

/* ---- Waiting ----
 * A step is attempted first, and waits only if it would block. A descriptor is in one lane's set,
 * edge-triggered, and moves to the lane of the thread that next waits on it. A set belongs to no
 * thread and holds no reference to a socket, so whoever has the lane can serve it. */

#define READ_EVENTS (EPOLLIN | EPOLLPRI | EPOLLRDHUP)
#define ENDING_EVENTS (EPOLLERR | EPOLLHUP)

_Static_assert(BRT_LANE_EVENTS <= BRT_RING_ENTRIES, "one look's receives must fit a batch");

/* epoll_wait counts in milliseconds, so a shorter wait is made on the set's own descriptor. */
void brt_epoll_wait(brt_lane *lane, berth_time deadline)
{
    struct timespec left;
    int milliseconds = -1;
    if (brt_time_left(deadline, &left)) {
        milliseconds = left.tv_sec < INT32_MAX / 1000 - 1
                           ? (int)(left.tv_sec * 1000 + left.tv_nsec / 1000000)
                           : INT32_MAX;
    }
    if (!milliseconds && left.tv_nsec) {
        ppoll(&(struct pollfd){.fd = lane->fd, .events = POLLIN}, 1, &left, NULL);
    }
    int count = epoll_wait(lane->fd, lane->events, BRT_LANE_EVENTS, milliseconds);
    lane->event_count = count > 0 ? (uint32_t)count : 0;
}

/* An attempt follows, and the kernel's own locks order this before the event that it may miss. */
static void mark_not_ready(_Atomic uintptr_t *readiness)
{
    brt_store_relaxed(readiness, BRT_NOT_READY);
}

/* The receives that one look has found, which are made together. */
typedef struct batch {
    size_t count;
    brt_op *ops[BRT_LANE_EVENTS];
} batch;

/* `receives` takes the operation that waited, if it is not null and can. */
static void mark_ready(_Atomic uintptr_t *readiness, batch *receives)
{
    uintptr_t waiting = atomic_exchange(readiness, BRT_READY);
    if (waiting <= BRT_READY) {
        return;
    }
    brt_op *op = (brt_op *)waiting;
    if (receives && brt_batch_joins(op)) {
        mark_not_ready(readiness);
        receives->ops[receives->count++] = op;
    } else {
        brt_op_report(op, brt_outcome(BRT_AGAIN, 0));
    }
}

static void serve(brt_slot *slot, uint32_t events, batch *receives)
{
    if (events & (EPOLLPRI | EPOLLRDHUP | ENDING_EVENTS)) {
        atomic_store(&slot->irregular, true);
    }
    if (events & (READ_EVENTS | ENDING_EVENTS)) {
        mark_ready(&slot->readiness[0], receives);
    }
    if (events & (EPOLLOUT | ENDING_EVENTS)) {
        mark_ready(&slot->readiness[1], NULL);
    }
}

static void make_and_report(batch *receives)
{
    brt_result results[BRT_LANE_EVENTS];
    brt_batch_make(receives->ops, results, receives->count);
    for (size_t i = 0; i < receives->count; i++) {
        brt_op_report(receives->ops[i], results[i]);
    }
}

void brt_epoll_reap(brt_lane *lane)
{
    brt_sched *sched = lane->sched;
    bool batches = lane->event_count > 1 && sched->port->batches;
    batch receives;
    receives.count = 0;
    for (uint32_t i = 0; batches && i < lane->event_count; i++) {
        __builtin_prefetch(lane->events[i].data.ptr, 1);
    }
    for (uint32_t i = 0; i < lane->event_count; i++) {
        void *source = lane->events[i].data.ptr;
        if (source == sched->port) {
            foreign_reap(sched->port);
        } else if ((uintptr_t)source & BRT_SOURCE_BIT) {
            brt_lane_source *other = (brt_lane_source *)((uintptr_t)source - BRT_SOURCE_BIT);
            other->reap(other);
        } else if (source) {
            serve(source, lane->events[i].events, batches ? &receives : NULL);
        }
    }
    if (receives.count) {
        make_and_report(&receives);
    }
    lane->event_count = 0;
}

/* Where the end of a stream is not reported, one that comes with the last bytes shows only to
 * another read. */
void brt_epoll_attach(berth_handle *handle)
{
    brt_slot *slot = brt_slot_of(handle);
    slot->lane = 0;
    slot->directions = 0;
    brt_store_relaxed(&slot->irregular,
                      handle->is.kind == BRT_HANDLE_TCP && !brt_ends_are_reported());
    brt_store_relaxed(&slot->readiness[0], BRT_READY);
    brt_store_relaxed(&slot->readiness[1], BRT_READY);
}

/* Null if the handle is in no set. */
static brt_lane *lane_of(berth_handle *handle)
{
    unsigned number = brt_slot_of(handle)->lane;
    return number ? brt_sched_of(handle->home.port)->lanes[number - 1] : NULL;
}

/* Closing a descriptor takes it out of the set, unless there is another for the same file: the
 * program's, or a child's that was passed a pipe or local stream. */
void brt_epoll_detach(berth_handle *handle)
{
    if (lane_of(handle) &&
        (handle->is.adopted || brt_handle_is(handle, BRT_ON(PIPE) | BRT_ON(LOCAL)))) {
        epoll_ctl(lane_of(handle)->fd, EPOLL_CTL_DEL, brt_handle_fd(handle), NULL);
    }
}

/* Adding a descriptor, or changing its events, reports what is ready already. Gives an error. */
static int enrol(berth_handle *handle, bool writes)
{
    brt_slot *slot = brt_slot_of(handle);
    const brt_worker *worker = brt_serving(handle->home.port);
    const brt_lane *lane = worker ? atomic_load(&brt_sched_thread_of(worker)->lane) : NULL;
    const brt_lane *old = lane_of(handle);
    if (!lane) {
        lane = old ? old : atomic_load(&brt_sched_of(handle->home.port)->favourite);
    }
    BRT_ASSERT(lane);
    unsigned directions = slot->directions | 1U << writes;
    if (lane == old && directions == slot->directions) {
        return 0;
    }
    int descriptor = brt_handle_fd(handle);
    uint32_t events =
        EPOLLET | (directions & 1 ? READ_EVENTS : 0) | (directions & 2 ? EPOLLOUT : 0);
    if (epoll_ctl(lane->fd, lane == old ? EPOLL_CTL_MOD : EPOLL_CTL_ADD, descriptor,
                  &(struct epoll_event){.events = events, .data.ptr = slot})) {
        return errno == ENOSPC ? ENOBUFS : errno;
    }
    if (old && lane != old) {
        epoll_ctl(old->fd, EPOLL_CTL_DEL, descriptor, NULL);
    }
    slot->lane = (uint16_t)(lane->number + 1);
    slot->directions = (uint8_t)directions;
    return 0;
}

/* For a step whose entry `waits`. */
static brt_result epoll_start(brt_op *op)
{
    berth_handle *handle = brt_op_handle(op);
    bool writes = brt_op_writes(op);
    _Atomic uintptr_t *readiness = &brt_slot_of(handle)->readiness[writes];
    BRT_ASSERT(brt_load_relaxed(readiness) <= BRT_READY);
    for (;;) {
        if (brt_load_relaxed(readiness) == BRT_READY) {
            mark_not_ready(readiness);
            brt_result result = brt_entry_of(op)->attempt(op);
            if (result.status != BRT_WOULD_BLOCK) {
                if (!(op->progress & BRT_STEP_EMPTIED)) {
                    brt_store_relaxed(readiness, BRT_READY);
                }
                return result;
            }
        }
        int error = enrol(handle, writes);
        if (error) {
            brt_store_relaxed(readiness, BRT_READY);
            return brt_failure(error);
        }
        uintptr_t expected = BRT_NOT_READY;
        if (atomic_compare_exchange_strong(readiness, &expected, (uintptr_t)op)) {
            return brt_outcome(BRT_SUBMITTED_STEP, 0);
        }
    }
}

/* The next step is attempted at once, since it may be of another kind. */
static bool epoll_cancel(brt_op *op)
{
    uintptr_t expected = (uintptr_t)op;
    brt_slot *slot = brt_slot_of(brt_op_handle(op));
    return atomic_compare_exchange_strong(&slot->readiness[brt_op_writes(op)], &expected,
                                          BRT_READY);
}

/* ---- Dispatch ----
 * From an operation to its entry. */

brt_result brt_system_start(brt_op *op)
{
    const brt_system_op *entry = brt_entry_of(op);
    if (entry->waits) {
        return epoll_start(op);
    }
    return entry->attempt ? entry->attempt(op) : brt_outcome(BRT_BLOCKING, 0);
}

bool brt_system_cancel(brt_op *op)
{
    const brt_system_op *entry = brt_entry_of(op);
    return entry->waits ? epoll_cancel(op) : entry->cancel(op);
}

brt_result brt_system_perform(brt_op *op)
{
    brt_result result = brt_entry_of(op)->perform(op);
    BRT_ASSERT(result.status != BRT_BLOCKING);
    return result.status == BRT_WOULD_BLOCK ? brt_outcome(BRT_AGAIN, 0) : result;
}

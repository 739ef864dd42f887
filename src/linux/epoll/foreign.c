/* A library closes its socket without notice, and the number may then be anybody's. So nothing is
 * remembered about a foreign socket between waits, and nothing is undone at the handle's close:
 *
 *   - Foreign sockets have an epoll set of their own, within the first lane's, so a stale number
 *     cannot reach the entry of a socket of berth's.
 *   - Each wait registers the number anew, for one event, on behalf of all that wait on it.
 *   - An event names only the number. Those that wait on it then ask the socket itself. */
#include "epoll/foreign.h"

#include "io/net/readiness.h"
#include "lanes/lanes.h"
#include "step/step.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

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

void brt_foreign_reap(berth_port *port)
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

/*     queued -> under way -> ended -> reported
 *                   ^--------'  (AIO would have waited)
 *
 * A disk's lock guards its lists and its count. It comes after a home's, and nothing is taken under
 * it. */
#include "disk/disk.h"

#include "core/held.h"
#include "fs/fs.h"
#include "step/epoll.h"
#include "sys/platform.h"
#include "threads/threads.h"

#include <stdlib.h>

/* To submit more than this, a worker would spend too long pinning its pages. */
#define QUICK_MAX ((uint64_t)1 << 20)

/* A larger buffered transfer is mostly copying, which file threads do side by side. */
#define BUFFERED_MAX ((uint64_t)256 * 1024)

/* With this many under way, the device has work while a worker holds the next back. */
#define BUSY_DEPTH 2

/* So that a worker has results to handle while a long run goes on. */
#define RESULTS_PER_ANSWER 16

/* overlayfs cannot say whether a read is cached. Small ones are made in runs until one takes this
 * long. The rest of that run, and the next LONE_READS, then have a thread each. */
#define RUN_READ_MAX ((uint64_t)64 * 1024)
#define SLOW_READ (50 * BERTH_MICROSECOND)
#define LONE_READS 64

/* So that a slow device fills only a queue of its own. Further ones share these. */
#define DEVICES 8

/* In `progress`. */
enum { WOULD_WAIT = 1, REFUSED = 2 };
_Static_assert(BRT_DISK_PROGRESS == (WOULD_WAIT | REFUSED), "the entry has the other bits");

typedef enum way { NO_WAY, BY_AIO, BY_RING, BY_THREAD } way;

/* Reads or writes of one file, for a file thread. */
typedef struct run {
    brt_work work;
    brt_list requests;
    struct run *next_unused;
} run;

typedef struct brt_disk {
    brt_lane_source source;
    brt_submitter submitter;
    struct disks *all;
    int event_fd;
    _Atomic brt_aio aio; /* or 0; set once, under the lock of `all` */
    atomic_bool aio_asked;
    atomic_uint lone_reads; /* a hint */

    brt_lock lock;
    size_t under_way;
    brt_list queue; /* held back, or waiting for room */
    brt_list ended; /* but for those that AIO has yet to give */
    run *unused_runs;
    run runs[BRT_DISK_DEPTH];
} brt_disk;

typedef struct disks {
    brt_part part;
    brt_lock lock; /* for making the rest; it comes after a home's */
    _Atomic(brt_disk_ring *) ring;
    uint64_t devices[DEVICES];
    size_t device_count, lane_count;
    _Atomic(brt_disk *) of_lane[BERTH_CONCURRENCY_MAX][DEVICES];
} disks;

static void free_disk(brt_disk *disk)
{
    BRT_ASSERT(!disk->under_way && !disk->queue.first);
    if (disk->aio) {
        brt_aio_give_back(disk->aio);
    }
    if (disk->event_fd >= 0) {
        close(disk->event_fd);
    }
    free(disk);
}

static void close_disks(brt_part *part)
{
    disks *all = (disks *)part;
    if (all->ring) {
        brt_disk_ring_close(all->ring);
    }
    for (size_t i = 0; i < all->lane_count * DEVICES; i++) {
        brt_disk *disk = all->of_lane[i / DEVICES][i % DEVICES];
        if (disk) {
            free_disk(disk);
        }
    }
}

static const brt_part_type disks_type = {sizeof(disks), close_disks};

/* Any thread: passes requests that have their results to whoever serves their lanes. */
static void answer(brt_list ended)
{
    while (ended.first) {
        brt_disk *disk = brt_request_of(brt_op_of_request(ended.first))->disk;
        brt_lock_take(&disk->lock);
        bool signals = !disk->ended.first;
        while (ended.first && brt_request_of(brt_op_of_request(ended.first))->disk == disk) {
            brt_list_append(&disk->ended, brt_list_shift(&ended));
        }
        brt_lock_drop(&disk->lock);
        if (signals) {
            eventfd_write(disk->event_fd, 1);
        }
    }
}

static void refuse(brt_list requests)
{
    BRT_LIST_EACH (link, &requests) {
        brt_request_of(brt_op_of_request(link))->result = -ENOSYS;
    }
    answer(requests);
}

static bool is_unbuffered(const brt_op *op)
{
    return brt_op_handle(op)->is.file_flags & BERTH_FILE_UNBUFFERED;
}

static atomic_bool *refuses_nowait(const brt_op *op)
{
    return &brt_slot_of(brt_op_handle(op))->device.refuses_nowait;
}

static bool is_blind_read(const brt_op *op)
{
    return !brt_store_of(brt_op_handle(op)) && !is_unbuffered(op) && !brt_request_of(op)->writes &&
           brt_load_relaxed(refuses_nowait(op));
}

/* Neither a worker nor the ring's thread may wait for a file server. */
static way way_of(const brt_op *op, bool has_aio)
{
    const berth_port *port = brt_op_port(op);
    unsigned store = brt_store_of(brt_op_handle(op));
    uint64_t size = brt_transfer_args_of(op)->left;
    if ((op->progress & REFUSED) || (!is_unbuffered(op) && size > BUFFERED_MAX)) {
        return NO_WAY;
    }
    if (is_unbuffered(op) && has_aio && brt_port_uses(port, BRT_AIO)) {
        bool waits = (op->progress & WOULD_WAIT) || size > QUICK_MAX ||
                     store == BRT_FILE_ON_SERVER || brt_load_relaxed(refuses_nowait(op));
        return waits ? BY_THREAD : BY_AIO;
    }
    if (!is_unbuffered(op) && brt_request_of(op)->writes) {
        return store != BRT_FILE_ON_SERVER && brt_port_uses(port, BRT_GATHER) ? BY_THREAD : NO_WAY;
    }
    if (is_blind_read(op)) {
        return size <= RUN_READ_MAX && brt_port_uses(port, BRT_GATHER) ? BY_THREAD : NO_WAY;
    }
    if (store != BRT_FILE_ON_DISK) {
        return NO_WAY;
    }
    bool joins_run = !is_unbuffered(op) && brt_port_uses(port, BRT_GATHER);
    return brt_port_uses(port, BRT_DISK_RING) ? BY_RING : joins_run ? BY_THREAD : NO_WAY;
}

static ssize_t transfer_now(const brt_op *op, int flags)
{
    brt_disk_call call = brt_disk_call_of(op);
    struct iovec one = {(void *)call.data, call.size};
    const struct iovec *pieces = call.vectored ? call.data : &one;
    int count = call.vectored ? (int)call.size : 1;
    off_t offset = (off_t)call.offset;
    return brt_or_error(
        flags ? preadv2(call.descriptor, pieces, count, offset, flags)
              : (call.writes ? pwritev : preadv)(call.descriptor, pieces, count, offset));
}

/* The disk is asked for all of them first, so that they wait side by side. No result is kept back
 * while the thread waits. */
static void read_ahead_and_collect(brt_list requests)
{
    for (brt_link *link = requests.first; (link = brt_list_next(&requests, link));) {
        const brt_op *op = brt_op_of_request(link);
        const brt_transfer_args *args = brt_transfer_args_of(op);
        posix_fadvise(brt_op_fd(op), (off_t)args->offset, (off_t)args->left, POSIX_FADV_WILLNEED);
    }
    brt_list ended = {0};
    for (brt_link *link; (link = brt_list_shift(&requests));) {
        brt_op *op = brt_op_of_request(link);
        ssize_t count = ended.first ? transfer_now(op, RWF_NOWAIT) : 0;
        if (count <= 0) {
            answer(ended);
            ended = (brt_list){0};
            count = transfer_now(op, 0);
        }
        brt_request_end(op, count, &ended);
    }
    answer(ended);
}

/* Gives false if the transfer was slow, so that the rest of the run should get a thread each. */
static bool make_next(brt_list *requests, brt_list *ended)
{
    brt_op *op = brt_op_of_request(brt_list_shift(requests));
    bool reads = !brt_request_of(op)->writes;
    berth_time began = reads ? berth_now() : 0;
    brt_request_end(op, transfer_now(op, 0), ended);
    return !reads || berth_now() - began < SLOW_READ;
}

static void make_in_a_row(brt_disk *disk, brt_list requests)
{
    bool quick = true;
    while (quick && requests.first) {
        brt_list ended = {0};
        for (size_t i = 0; quick && i < RESULTS_PER_ANSWER && requests.first; i++) {
            quick = make_next(&requests, &ended);
        }
        answer(ended);
    }
    if (!quick) {
        brt_store_relaxed(&disk->lone_reads, LONE_READS);
        refuse(requests);
    }
}

static void give_back(brt_disk *disk, run *unused)
{
    brt_lock_take(&disk->lock);
    unused->next_unused = disk->unused_runs;
    disk->unused_runs = unused;
    brt_lock_drop(&disk->lock);
}

static void perform_run(brt_work *work, brt_worker *worker)
{
    run *self = BERTH_CONTAINER_OF(work, run, work);
    brt_list requests = self->requests;
    brt_op *first = brt_op_of_request(requests.first);
    brt_disk *disk = brt_request_of(first)->disk;
    give_back(disk, self);
    brt_store_relaxed(&worker->name, brt_op_provider(first)->name);
    if (is_unbuffered(first)) {
        answer(brt_aio_submit(atomic_load(&disk->aio), disk->event_fd, requests, true));
    } else if (brt_request_of(first)->writes || is_blind_read(first)) {
        make_in_a_row(disk, requests);
    } else {
        read_ahead_and_collect(requests);
    }
}

static bool are_alike(const brt_op *one, const brt_op *other)
{
    return brt_op_handle(one) == brt_op_handle(other) &&
           brt_request_of(one)->writes == brt_request_of(other)->writes;
}

/* Neighbours in the list that are alike make a run. There is one for each that is under way. */
static void give_to_threads(brt_disk *disk, brt_list requests)
{
    while (requests.first) {
        const brt_op *first = brt_op_of_request(requests.first);
        brt_list taken = {0};
        while (requests.first && are_alike(first, brt_op_of_request(requests.first))) {
            brt_op_of_request(requests.first)->progress |= WOULD_WAIT;
            brt_list_append(&taken, brt_list_shift(&requests));
        }
        brt_lock_take(&disk->lock);
        run *next = disk->unused_runs;
        disk->unused_runs = next->next_unused;
        brt_lock_drop(&disk->lock);
        *next = (run){.work.perform = perform_run, .requests = taken};
        if (!brt_blocking_try(&brt_op_port(first)->threads->files, &next->work)) {
            give_back(disk, next);
            refuse(taken);
        }
    }
}

static void give_to_ring(disks *all, brt_list requests)
{
    if (!atomic_load(&all->ring)) {
        brt_lock_take(&all->lock);
        if (!atomic_load(&all->ring)) {
            atomic_store(&all->ring, brt_disk_ring_open(answer));
        }
        brt_lock_drop(&all->lock);
    }
    brt_disk_ring *ring = atomic_load(&all->ring);
    if (ring) {
        brt_disk_ring_submit(ring, requests);
    } else {
        refuse(requests);
    }
}

/* Sends off requests that are counted as under way. Each may be over before this returns. */
static void send_off(brt_disk *disk, brt_list requests)
{
    brt_aio context = atomic_load(&disk->aio);
    brt_list by[BY_THREAD + 1] = {0};
    for (brt_link *link; (link = brt_list_shift(&requests));) {
        brt_list_append(&by[way_of(brt_op_of_request(link), context)], link);
    }
    refuse(by[NO_WAY]);
    give_to_threads(disk, by[BY_THREAD]);
    if (by[BY_RING].first) {
        give_to_ring(disk->all, by[BY_RING]);
    }
    if (by[BY_AIO].first) {
        answer(brt_aio_submit(context, disk->event_fd, by[BY_AIO], false));
    }
}

/* Sends off `requests`, and as much of the queue as there is room for once `over` have left. */
static void refill(brt_disk *disk, brt_list requests, size_t over)
{
    brt_lock_take(&disk->lock);
    disk->under_way -= over;
    for (; disk->queue.first && disk->under_way < BRT_DISK_DEPTH; disk->under_way++) {
        brt_request_of(brt_op_of_request(disk->queue.first))->queued = false;
        brt_list_append(&requests, brt_list_shift(&disk->queue));
    }
    brt_lock_drop(&disk->lock);
    send_off(disk, requests);
}

static void submit_queue(brt_submitter *submitter)
{
    refill(BERTH_CONTAINER_OF(submitter, brt_disk, submitter), (brt_list){0}, 0);
}

/* Gives true for a request that AIO would take from a thread that may wait. */
static bool would_have_waited(brt_op *op)
{
    int32_t result = brt_request_of(op)->result;
    if ((result != -EAGAIN && result != -EOPNOTSUPP) || !is_unbuffered(op) ||
        (op->progress & WOULD_WAIT)) {
        return false;
    }
    if (result == -EOPNOTSUPP) {
        brt_store_relaxed(refuses_nowait(op), true);
    }
    op->progress |= WOULD_WAIT;
    return true;
}

/* An error that may come from AIO or the ring, and not from the file, is retried as a blocking
 * call. */
static brt_result result_of(brt_op *op)
{
    int32_t result = brt_request_of(op)->result;
    if (result >= 0 || result == -EIO || result == -ENOSPC || result == -EDQUOT) {
        return brt_request_of(op)->writes ? brt_sent(result) : brt_received(result);
    }
    op->progress |= REFUSED;
    return brt_outcome(BRT_BLOCKING, 0);
}

static void reap(brt_lane_source *source)
{
    brt_disk *disk = BERTH_CONTAINER_OF(source, brt_disk, source);
    brt_lock_take(&disk->lock);
    brt_list ended = disk->ended;
    disk->ended = (brt_list){0};
    brt_lock_drop(&disk->lock);
    brt_aio context = atomic_load(&disk->aio);
    if (context) {
        brt_aio_reap(context, &ended);
    }
    brt_list again = {0};
    brt_list over = {0};
    size_t count = 0;
    for (brt_link *link; (link = brt_list_shift(&ended));) {
        bool goes_again = would_have_waited(brt_op_of_request(link));
        brt_list_append(goes_again ? &again : &over, link);
        count += !goes_again;
    }
    refill(disk, again, count);
    for (brt_link *link; (link = brt_list_shift(&over));) {
        brt_op_report(brt_op_of_request(link), result_of(brt_op_of_request(link)));
    }
}

/* The counter is never read: edge-triggered, each signal is an event. */
static brt_disk *make_disk(disks *all, const brt_lane *lane)
{
    brt_disk *disk = calloc(1, sizeof *disk);
    if (!disk) {
        return NULL;
    }
    disk->source.reap = reap;
    disk->submitter.submit = submit_queue;
    disk->all = all;
    for (size_t i = 0; i < BRT_DISK_DEPTH; i++) {
        give_back(disk, &disk->runs[i]);
    }
    disk->event_fd = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
    struct epoll_event event = {EPOLLIN | EPOLLET,
                                {.u64 = (uintptr_t)&disk->source | BRT_SOURCE_BIT}};
    if (disk->event_fd < 0 || epoll_ctl(lane->fd, EPOLL_CTL_ADD, disk->event_fd, &event)) {
        free_disk(disk);
        return NULL;
    }
    all->lane_count = lane->number < all->lane_count ? all->lane_count : lane->number + 1;
    return disk;
}

/* From 1 to DEVICES. */
static uint8_t number_device(disks *all, int file)
{
    struct statx about = {0};
    brt_file_attributes(file, &about);
    uint64_t device = S_ISBLK(about.stx_mode)
                          ? (uint64_t)about.stx_rdev_major << 32 | about.stx_rdev_minor
                          : (uint64_t)about.stx_dev_major << 32 | about.stx_dev_minor;
    brt_lock_take(&all->lock);
    size_t i = 0;
    while (i < DEVICES && all->devices[i] != device) {
        i++;
    }
    if (i == DEVICES) {
        i = all->device_count++ % DEVICES;
        all->devices[i] = device;
    }
    brt_lock_drop(&all->lock);
    return (uint8_t)(i + 1);
}

/* The disk of the calling thread's lane, or else of a lane that is likely to be polled; or null. */
static brt_disk *disk_for(const brt_op *op, const brt_worker *worker)
{
    berth_port *port = brt_op_port(op);
    disks *all = brt_part_need(port, &disks_type);
    if (!all) {
        return NULL;
    }
    const brt_lane *lane = worker ? atomic_load(&brt_sched_thread_of(worker)->lane) : NULL;
    lane = lane ? lane : atomic_load(&brt_sched_of(port)->favourite);
    brt_slot *slot = brt_slot_of(brt_op_handle(op));
    slot->disk = slot->disk ? slot->disk : number_device(all, brt_op_fd(op));
    _Atomic(brt_disk *) *place = &all->of_lane[lane->number][slot->disk - 1];
    brt_disk *disk = atomic_load(place);
    bool needs_aio = is_unbuffered(op) && brt_port_uses(port, BRT_AIO);
    if (disk && (!needs_aio || atomic_load(&disk->aio_asked))) {
        return disk;
    }
    brt_lock_take(&all->lock);
    disk = atomic_load(place);
    disk = disk ? disk : make_disk(all, lane);
    atomic_store(place, disk);
    if (disk && needs_aio && !atomic_load(&disk->aio_asked)) {
        atomic_store(&disk->aio, brt_aio_take());
        atomic_store(&disk->aio_asked, true);
    }
    brt_lock_drop(&all->lock);
    return disk;
}

brt_result brt_disk_start(brt_op *op, bool writes)
{
    brt_request *request = brt_request_of(op);
    request->writes = writes;
    brt_worker *worker = brt_serving(brt_op_port(op));
    brt_disk *disk = way_of(op, true) ? disk_for(op, worker) : NULL;
    if (!disk || !way_of(op, atomic_load(&disk->aio))) {
        return brt_outcome(BRT_BLOCKING, 0);
    }
    unsigned lone = is_blind_read(op) ? brt_load_relaxed(&disk->lone_reads) : 0;
    if (lone) {
        brt_store_relaxed(&disk->lone_reads, lone - 1);
        return brt_outcome(BRT_BLOCKING, 0);
    }
    request->disk = disk;
    brt_list now = {0};
    brt_lock_take(&disk->lock);
    request->queued =
        disk->under_way == BRT_DISK_DEPTH ||
        (worker && brt_hold_submission(worker, &disk->submitter, disk->under_way >= BUSY_DEPTH));
    brt_list_append(request->queued ? &disk->queue : &now, &request->link);
    disk->under_way += !request->queued;
    brt_lock_drop(&disk->lock);
    if (now.first) {
        send_off(disk, now);
    }
    return brt_outcome(BRT_SUBMITTED_STEP, 0);
}

bool brt_disk_cancel(brt_op *op)
{
    brt_request *request = brt_request_of(op);
    brt_lock_take(&request->disk->lock);
    bool withdrawn = request->queued;
    if (withdrawn) {
        brt_list_remove(&request->disk->queue, &request->link);
    }
    brt_lock_drop(&request->disk->lock);
    return withdrawn;
}

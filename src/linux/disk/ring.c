/* A port's disk ring, and its thread. */
#include "disk/disk.h"

#include "step/ring.h"

#include <liburing.h>
#include <stdlib.h>
#include <sys/eventfd.h>

/* The kernel keeps results that do not fit. */
#define ENTRIES BRT_DISK_DEPTH

/* It starts threads of its own for what has no asynchronous form, by default only four for each
 * processor. A few slow files would take them all. */
#define KERNEL_THREADS_MAX 64

struct brt_disk_ring {
    brt_lock lock; /* guards the next three; nothing is taken under it */
    brt_list asked;
    bool asleep; /* whoever clears this writes to `wake_fd` */
    bool stopping;

    int wake_fd;
    brt_disk_answer *answer;
    brt_thread thread;

    /* The thread's own. */
    struct io_uring ring;
    bool listening; /* a read of `wake_fd` is in the ring */
    eventfd_t wakes;
};

/* Gives false when the thread is to end. It sleeps next if there are no requests. */
static bool take_requests(brt_disk_ring *self, brt_list *requests)
{
    brt_lock_take(&self->lock);
    *requests = self->asked;
    self->asked = (brt_list){0};
    self->asleep = true;
    bool stopping = self->stopping;
    brt_lock_drop(&self->lock);
    return !stopping;
}

/* A submission fails only for lack of memory, and takes nothing then. */
static void enter(brt_disk_ring *self, unsigned awaited)
{
    int result = io_uring_submit_and_wait(&self->ring, awaited);
    if (result < 0 && result != -EINTR) {
        brt_nap(BERTH_MILLISECOND);
    }
}

static struct io_uring_sqe *next_entry(brt_disk_ring *self)
{
    struct io_uring_sqe *entry;
    while (!(entry = io_uring_get_sqe(&self->ring))) {
        enter(self, 0);
    }
    return entry;
}

static void describe(brt_disk_ring *self, brt_link *request)
{
    static const uint8_t opcodes[2][2] = {{IORING_OP_READ, IORING_OP_READV},
                                          {IORING_OP_WRITE, IORING_OP_WRITEV}};
    brt_disk_call call = brt_disk_call_of(brt_op_of_request(request));
    *next_entry(self) = (struct io_uring_sqe){
        .opcode = opcodes[call.writes][call.vectored],
        .fd = call.descriptor,
        .off = call.offset,
        .addr = (uintptr_t)call.data,
        .len = call.size,
        .user_data = (uintptr_t)request,
    };
}

static void collect(brt_disk_ring *self)
{
    brt_list ended = {0};
    struct io_uring_cqe *done;
    unsigned head;
    unsigned seen = 0;
    io_uring_for_each_cqe(&self->ring, head, done)
    {
        brt_link *request = (brt_link *)(uintptr_t)done->user_data;
        if (request) {
            brt_request_end(brt_op_of_request(request), done->res, &ended);
        } else {
            self->listening = false;
        }
        seen++;
    }
    io_uring_cq_advance(&self->ring, seen);
    self->answer(ended);
}

/* The thread ends only after its read of `wake_fd` has completed, so the ring is then empty. */
static void serve(brt_disk_ring *self)
{
    for (brt_list requests; take_requests(self, &requests) || self->listening;) {
        if (!self->listening) {
            struct io_uring_sqe *entry = next_entry(self);
            io_uring_prep_read(entry, self->wake_fd, &self->wakes, sizeof self->wakes, 0);
            io_uring_sqe_set_data(entry, NULL);
            self->listening = true;
        }
        for (brt_link *request; (request = brt_list_shift(&requests));) {
            describe(self, request);
        }
        enter(self, 1);
        brt_lock_take(&self->lock);
        self->asleep = false;
        brt_lock_drop(&self->lock);
        collect(self);
    }
}

/* Until a ring can be made, each request goes back. */
static bool open_ring(brt_disk_ring *self)
{
    for (brt_list requests; brt_ring_open(&self->ring, ENTRIES);) {
        if (!take_requests(self, &requests)) {
            return false;
        }
        BRT_LIST_EACH (link, &requests) {
            brt_request_of(brt_op_of_request(link))->result = -EAGAIN;
        }
        self->answer(requests);
        eventfd_read(self->wake_fd, &self->wakes);
    }
    return true;
}

static void thread_main(void *argument)
{
    brt_disk_ring *self = argument;
    if (open_ring(self)) {
        io_uring_register_iowq_max_workers(&self->ring, (unsigned[]){KERNEL_THREADS_MAX, 0});
        serve(self);
        brt_ring_close(&self->ring);
    }
}

brt_disk_ring *brt_disk_ring_open(brt_disk_answer *answer)
{
    brt_disk_ring *self = calloc(1, sizeof *self);
    if (!self) {
        return NULL;
    }
    self->answer = answer;
    self->wake_fd = eventfd(0, EFD_CLOEXEC);
    if (self->wake_fd >= 0 && !brt_thread_start(&self->thread, "berth-disk", thread_main, self)) {
        return self;
    }
    if (self->wake_fd >= 0) {
        close(self->wake_fd);
    }
    free(self);
    return NULL;
}

void brt_disk_ring_submit(brt_disk_ring *self, brt_list requests)
{
    brt_lock_take(&self->lock);
    for (brt_link *request; (request = brt_list_shift(&requests));) {
        brt_list_append(&self->asked, request);
    }
    bool wakes = self->asleep;
    self->asleep = false;
    brt_lock_drop(&self->lock);
    if (wakes) {
        eventfd_write(self->wake_fd, 1);
    }
}

void brt_disk_ring_close(brt_disk_ring *self)
{
    brt_lock_take(&self->lock);
    self->stopping = true;
    brt_lock_drop(&self->lock);
    eventfd_write(self->wake_fd, 1);
    brt_thread_join(&self->thread);
    close(self->wake_fd);
    free(self);
}

/* The bare ring that the liburing peers run on. */
#include "ring.h"

#include <errno.h>
#include <sys/mman.h>

enum { SUBMISSIONS = 1024, COMPLETIONS = 32768, FULL_BATCH = 32, FEATURE_MIN_TIMEOUT = 1 << 15 };
#define ALARM UINT64_MAX

/* Linux 6.12's io_uring_getevents_arg. Older headers have padding for `min_wait_us`. */
typedef struct wait_argument {
    uint64_t signal_mask;
    uint32_t signal_mask_size;
    uint32_t min_wait_us;
    uint64_t timeout;
} wait_argument;

static struct io_uring ring;
static uint32_t patience;
static unsigned prompt; /* among the entries not yet submitted */
static bool hurried, alarm_set;

void ring_open(uint32_t patience_us)
{
    struct io_uring_params parameters = {.cq_entries = COMPLETIONS,
                                         .flags = IORING_SETUP_SINGLE_ISSUER |
                                                  IORING_SETUP_DEFER_TASKRUN |
                                                  IORING_SETUP_SUBMIT_ALL | IORING_SETUP_CQSIZE};
    peer_check(io_uring_queue_init_params(SUBMISSIONS, &ring, &parameters), "cannot make a ring");
    if (patience_us && !(parameters.features & FEATURE_MIN_TIMEOUT))
        bench_fail("waiting for a fuller batch takes Linux 6.12");
    patience = patience_us;
}

struct io_uring_buf_ring *ring_open_buffers(unsigned count)
{
    void *entries = mmap(NULL, count * sizeof(struct io_uring_buf), PROT_READ | PROT_WRITE,
                         MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (entries == MAP_FAILED)
        bench_fail("out of memory");
    struct io_uring_buf_reg registration = {.ring_addr = (uintptr_t)entries, .ring_entries = count};
    peer_check(io_uring_register_buf_ring(&ring, &registration, 0), "cannot register buffers");
    return entries;
}

void ring_register(int file, struct iovec buffer)
{
    peer_check(io_uring_register_files(&ring, &file, 1), "cannot register a file");
    peer_check(io_uring_register_buffers(&ring, &buffer, 1), "cannot register a buffer");
}

struct io_uring_sqe *ring_submission(uint64_t user)
{
    if (!io_uring_sq_space_left(&ring)) {
        peer_check(io_uring_submit(&ring), "cannot submit");
        prompt = 0;
    }
    struct io_uring_sqe *sqe = io_uring_get_sqe(&ring);
    /* Needs liburing 2.2 or later, whose io_uring_prep calls leave user_data alone. */
    sqe->user_data = user;
    return sqe;
}

void ring_expect_prompt(void)
{
    prompt++;
}

void ring_hurry(void)
{
    hurried = true;
}

/* A timeout's completion ends a wait for any number of completions. One that stays in the ring is
 * cheaper than a time limit on each wait. */
static void set_alarm(void)
{
    static struct __kernel_timespec delay = {.tv_nsec = 10 * BERTH_MILLISECOND};
    io_uring_prep_timeout(ring_submission(ALARM), &delay, 0, 0);
    alarm_set = true;
}

/* liburing 2.3 has no call for this, so the entries are published by hand. */
static int submit_and_wait_for_batch(void)
{
    static const struct __kernel_timespec limit = {.tv_sec = 3600};
    wait_argument argument = {.min_wait_us = patience, .timeout = (uintptr_t)&limit};
    ring.sq.sqe_head = ring.sq.sqe_tail;
    io_uring_smp_store_release(ring.sq.ktail, ring.sq.sqe_tail);
    return io_uring_enter2((unsigned)ring.ring_fd, io_uring_sq_ready(&ring), prompt + FULL_BATCH,
                           IORING_ENTER_GETEVENTS | IORING_ENTER_EXT_ARG, (void *)&argument,
                           sizeof argument);
}

static int submit_and_wait(void)
{
    if (hurried)
        return io_uring_submit_and_wait(&ring, 1);
    if (patience)
        return submit_and_wait_for_batch();
    if (prompt && !alarm_set)
        set_alarm();
    return io_uring_submit_and_wait(&ring, prompt + 1);
}

void ring_run_batch(void (*handle)(const struct io_uring_cqe *done))
{
    int result = submit_and_wait();
    if (result != -EINTR && result != -ETIME)
        peer_check(result, "cannot wait");
    prompt = 0;
    hurried = false;

    struct io_uring_cqe *cqe = NULL;
    unsigned head = 0;
    unsigned count = 0;
    io_uring_for_each_cqe(&ring, head, cqe)
    {
        if (cqe->user_data == ALARM)
            alarm_set = false;
        else if (cqe->user_data)
            handle(cqe);
        count++;
    }
    io_uring_cq_advance(&ring, count);
}

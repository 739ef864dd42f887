/* Kernel AIO. Destroying a context waits for tens of milliseconds. So the process keeps those that
 * its ports have done with, for the next port. */
#include "disk/disk.h"

#include <linux/aio_abi.h>
#include <sys/resource.h>

static _Atomic brt_aio spares[BERTH_CONCURRENCY_MAX];

/* Requests pass through the kernel, which ThreadSanitizer cannot see; passing through one of these
 * on either side shows it the order. */
#ifdef __SANITIZE_THREAD__
static atomic_uint passages;
#define PASS_THROUGH_KERNEL() atomic_fetch_add(&passages, 1)
#else
#define PASS_THROUGH_KERNEL() (void)0
#endif

#define SPARES (sizeof spares / sizeof *spares)

brt_aio brt_aio_take(void)
{
    brt_aio context = 0;
    for (size_t i = 0; i < SPARES && !context; i++) {
        context = brt_load_relaxed(&spares[i]) ? atomic_exchange(&spares[i], 0) : 0;
    }
    if (!context && syscall(SYS_io_setup, BRT_DISK_DEPTH, &context)) {
        return 0;
    }
    /* A sandbox may allow a context to be made, and not to be read. */
    if (syscall(SYS_io_getevents, context, 0L, 0L, NULL, &(struct timespec){0})) {
        brt_aio_give_back(context);
        return 0;
    }
    return context;
}

void brt_aio_give_back(brt_aio context)
{
    for (size_t i = 0; i < SPARES; i++) {
        if (atomic_compare_exchange_strong(&spares[i], &(brt_aio){0}, context)) {
            return;
        }
    }
    syscall(SYS_io_destroy, context);
}

void brt_aio_forked(void)
{
    for (size_t i = 0; i < SPARES; i++) {
        if (brt_load_relaxed(&spares[i])) {
            brt_store_relaxed(&spares[i], 0);
        }
    }
}

/* A write that begins at the limit or beyond it raises SIGXFSZ on the thread that submits it. */
static uint64_t size_limit(void)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_FSIZE, &limit);
    return limit.rlim_cur;
}

static struct iocb describe(brt_op *op, brt_disk_call call, int signal, bool may_wait)
{
    static const uint16_t commands[2][2] = {{IOCB_CMD_PREAD, IOCB_CMD_PREADV},
                                            {IOCB_CMD_PWRITE, IOCB_CMD_PWRITEV}};
    return (struct iocb){
        .aio_data = (uintptr_t)op,
        .aio_rw_flags = may_wait ? 0 : RWF_NOWAIT,
        .aio_lio_opcode = commands[call.writes][call.vectored],
        .aio_fildes = (uint32_t)call.descriptor,
        .aio_buf = (uintptr_t)call.data,
        .aio_nbytes = call.size,
        .aio_offset = (int64_t)call.offset,
        .aio_flags = IOCB_FLAG_RESFD,
        .aio_resfd = (uint32_t)signal,
    };
}

brt_list brt_aio_submit(brt_aio context, int signal, brt_list requests, bool may_wait)
{
    struct iocb calls[BRT_DISK_DEPTH];
    struct iocb *list[BRT_DISK_DEPTH];
    long count = 0;
    brt_list refused = {0};
    uint64_t limit = may_wait ? UINT64_MAX : 0;
    for (brt_link *link; (link = brt_list_shift(&requests));) {
        brt_op *op = brt_op_of_request(link);
        brt_disk_call call = brt_disk_call_of(op);
        limit = call.writes && !limit ? size_limit() : limit;
        if (call.writes && call.offset >= limit) {
            brt_request_end(op, -EAGAIN, &refused);
            continue;
        }
        calls[count] = describe(op, call, signal, may_wait);
        list[count] = &calls[count];
        count++;
    }
    PASS_THROUGH_KERNEL();
    /* The kernel stops at a request that it refuses, and gives the error only if that is first. */
    for (long next = 0; next < count;) {
        long taken = syscall(SYS_io_submit, context, count - next, list + next);
        if (taken <= 0) {
            brt_request_end((brt_op *)(uintptr_t)calls[next].aio_data, taken ? -errno : -EAGAIN,
                            &refused);
        }
        next += taken > 0 ? taken : 1;
    }
    return refused;
}

void brt_aio_reap(brt_aio context, brt_list *ended)
{
    struct io_event events[BRT_DISK_DEPTH];
    long count =
        syscall(SYS_io_getevents, context, 0L, (long)BRT_DISK_DEPTH, events, &(struct timespec){0});
    PASS_THROUGH_KERNEL();
    for (long i = 0; i < count; i++) {
        brt_request_end((brt_op *)(uintptr_t)events[i].data, events[i].res, ended);
    }
}

/* Sending from a file. sendfile waits for the disk whatever the socket's mode, so a worker calls it
 * only for pages that are known to be cached; a file thread does the rest. Where sendfile is
 * refused, or would wait for the peer, the bytes go through a buffer. */
#include "io/stream/send_file.h"
#include "fs/store.h"
#include "guest/sigpipe.h"
#include "kernel/features.h"

#include <sys/sendfile.h>
#include <unistd.h>

#define CHUNK ((uint64_t)2 * 1024 * 1024)

#define COPY_SIZE (32 * 1024)

/* Up to here one copy that takes the head along is cheaper than sendfile's calls. */
#define SMALL_MAX ((uint64_t)16 * 1024)

/* Up to here a worker's copy from the cache is cheaper than the trip to a file thread. */
#define CACHED_COPY_MAX ((uint64_t)128 * 1024)

/* cachestat, of Linux 6.5, which older C libraries do not declare. */
#define CACHESTAT_CALL 451

enum { COPIES = 1 }; /* in `progress`: sendfile has been refused */

static uint64_t chunk_of(const brt_op *op)
{
    const brt_send_file_args *args = brt_send_file_args_of(op);
    return args->length < CHUNK ? args->length : CHUNK;
}

/* The kernel answers only for a file that the process owns or may write. A file server is
 * asked even about pages that are cached. */
static bool is_cached(const brt_op *op)
{
    const brt_send_file_args *args = brt_send_file_args_of(op);
    uint64_t range[2] = {args->offset, chunk_of(op)};
    uint64_t counts[5]; /* the first is of cached pages */
    uint64_t page = (uint64_t)getpagesize();
    return brt_port_uses(brt_op_port(op), BRT_CACHESTAT) &&
           brt_store_is_local(brt_store_of(args->file)) &&
           !syscall(CACHESTAT_CALL, brt_handle_fd(args->file), range, counts, 0) &&
           counts[0] > (range[0] + range[1] - 1) / page - range[0] / page;
}

static ssize_t call_sendfile(const void *op)
{
    const brt_send_file_args *args = brt_send_file_args_of(op);
    off_t offset = (off_t)args->offset;
    return sendfile(brt_op_fd(op), brt_handle_fd(args->file), &offset, (size_t)chunk_of(op));
}

/* Sends what is left of the head too. What the socket does not take is read again by the next step.
 * With `cached_only`, whatever is not data is left for a call that may wait. */
static brt_result copy_piece(const brt_op *op, bool cached_only)
{
    const brt_send_file_args *args = brt_send_file_args_of(op);
    char data[COPY_SIZE];
    struct iovec into = {data, args->length < sizeof data ? (size_t)args->length : sizeof data};
    int file = brt_handle_fd(args->file);
    ssize_t count =
        brt_or_error(cached_only ? preadv2(file, &into, 1, (off_t)args->offset, RWF_NOWAIT)
                                 : preadv(file, &into, 1, (off_t)args->offset));
    if (count <= 0) {
        return cached_only ? brt_outcome(BRT_BLOCKING, 0) : brt_received(count);
    }
    int flags = MSG_NOSIGNAL | MSG_DONTWAIT | ((uint64_t)count < args->length ? MSG_MORE : 0);
    struct iovec parts[] = {{args->head.data, args->head.size}, {data, (size_t)count}};
    struct msghdr message = {.msg_iov = parts, .msg_iovlen = 2};
    return brt_sent(brt_or_error(sendmsg(brt_op_fd(op), &message, flags)));
}

static bool must_copy(const brt_op *op)
{
    return (op->progress & COPIES) || brt_socket_blocks(op);
}

static brt_result send_directly(brt_op *op)
{
    ssize_t count = brt_without_sigpipe(call_sendfile, op, (size_t)chunk_of(op));
    if (count == -EINVAL || count == -ENOSYS || count == -EOPNOTSUPP || count == -EPERM) {
        op->progress |= COPIES;
        return brt_outcome(BRT_AGAIN, 0);
    }
    return brt_received(count);
}

static brt_result perform(brt_op *op)
{
    return must_copy(op) ? copy_piece(op, false) : send_directly(op);
}

static brt_result attempt(brt_op *op)
{
    const brt_send_file_args *args = brt_send_file_args_of(op);
    bool reads_cache = brt_port_uses(brt_op_port(op), BRT_CACHED_READ);
    bool small = args->length && args->length <= SMALL_MAX;
    if (small && reads_cache) {
        brt_result result = copy_piece(op, true);
        if (result.status != BRT_BLOCKING) {
            return result;
        }
    }
    if (args->head.size) {
        int flags = MSG_NOSIGNAL | MSG_DONTWAIT | (args->length ? MSG_MORE : 0);
        return brt_sent(brt_or_error(send(brt_op_fd(op), args->head.data, args->head.size, flags)));
    }
    bool copies = must_copy(op);
    if (!copies && is_cached(op)) {
        return send_directly(op);
    }
    if (reads_cache && !small && (copies || args->length <= CACHED_COPY_MAX)) {
        brt_result result = copy_piece(op, true);
        if (result.status != BRT_BLOCKING) {
            return result;
        }
    }
    return brt_outcome(brt_ready_now(op) ? BRT_BLOCKING : BRT_WOULD_BLOCK, 0);
}

const brt_system_op brt_system_send_file = {.attempt = attempt, .perform = perform, .waits = true};

/* Moving bytes inside the kernel. */
#include "fs/fs.h"
#include "guest/guest.h"
#include "io/stream.h"
#include "stream/stream.h"
#include "sys/platform.h"

#include <fcntl.h>
#include <sys/sendfile.h>
#include <unistd.h>

/* ---- Sending a file ----
 * Sending from a file. sendfile waits for the disk whatever the socket's mode, so a worker calls it
 * only for pages that are known to be cached; a file thread does the rest. Where sendfile is
 * refused, or would wait for the peer, the bytes go through a buffer. */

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
    uint64_t length = brt_left_of_file(brt_send_file_args_of(op));
    return length < CHUNK ? length : CHUNK;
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
    uint64_t length = brt_left_of_file(args);
    struct iovec into = {data, length < sizeof data ? (size_t)length : sizeof data};
    int file = brt_handle_fd(args->file);
    ssize_t count =
        brt_or_error(cached_only ? preadv2(file, &into, 1, (off_t)args->offset, RWF_NOWAIT)
                                 : preadv(file, &into, 1, (off_t)args->offset));
    if (count <= 0) {
        return cached_only ? brt_outcome(BRT_BLOCKING, 0) : brt_received(count);
    }
    int flags = MSG_NOSIGNAL | MSG_DONTWAIT | ((uint64_t)count < length ? MSG_MORE : 0);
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
    uint64_t length = brt_left_of_file(args);
    bool small = length && length <= SMALL_MAX;
    if (small && reads_cache) {
        brt_result result = copy_piece(op, true);
        if (result.status != BRT_BLOCKING) {
            return result;
        }
    }
    if (args->head.size) {
        int flags = MSG_NOSIGNAL | MSG_DONTWAIT | (length ? MSG_MORE : 0);
        return brt_sent(brt_or_error(send(brt_op_fd(op), args->head.data, args->head.size, flags)));
    }
    bool copies = must_copy(op);
    if (!copies && is_cached(op)) {
        return send_directly(op);
    }
    if (reads_cache && !small && (copies || length <= CACHED_COPY_MAX)) {
        brt_result result = copy_piece(op, true);
        if (result.status != BRT_BLOCKING) {
            return result;
        }
    }
    return brt_outcome(brt_ready_now(op) ? BRT_BLOCKING : BRT_WOULD_BLOCK, 0);
}

const brt_system_op brt_system_send_file = {.attempt = attempt, .perform = perform, .waits = true};

/* ---- Relays ----
 * A piece holds a pipe only while it has bytes in it. A port has few pipes, since they cost
 * descriptors, and pages of an allowance that all of a user's processes share. Without one, a relay
 * copies. */

#define PIPES_MAX 32
#define PIPE_SIZE (256 * 1024)

/* A pipe is limited in slots, and each can refer to more than a page. */
#define PIECE_MAX ((size_t)1024 * 1024)

#define SPLICE_FLAGS (SPLICE_F_MOVE | SPLICE_F_NONBLOCK)

typedef struct spare_pipe {
    int ends[2];
    bool open;
} spare_pipe;

/* A port's part. Its lock guards the stack and `used`; whoever has taken a pipe owns it. */
typedef struct pipes {
    brt_part part;
    brt_lock lock;
    spare_pipe all[PIPES_MAX];
    spare_pipe *stack[PIPES_MAX];
    size_t stacked, used;
    atomic_bool refused; /* the kernel does not allow splice */
} pipes;

static void close_pipe(spare_pipe *pipe)
{
    if (pipe->open) {
        close(pipe->ends[0]);
        close(pipe->ends[1]);
    }
    pipe->open = false;
}

static void close_part(brt_part *part)
{
    pipes *self = BERTH_CONTAINER_OF(part, pipes, part);
    for (size_t i = 0; i < self->used; i++) {
        close_pipe(&self->all[i]);
    }
}

static const brt_part_type part_type = {sizeof(pipes), close_part};

static void give_back(pipes *self, spare_pipe *pipe)
{
    brt_lock_take(&self->lock);
    self->stack[self->stacked++] = pipe;
    brt_lock_drop(&self->lock);
}

/* Gives an empty pipe, or null. One that may not be enlarged still works. A system that does not
 * report ends gets none: every idle splice would be in doubt there, and gVisor's, which is such a
 * system, sends the first 64 KiB of a pipe again in place of the rest. */
static spare_pipe *take(pipes *self)
{
    brt_lock_take(&self->lock);
    spare_pipe *pipe = self->stacked            ? self->stack[--self->stacked]
                       : self->used < PIPES_MAX ? &self->all[self->used++]
                                                : NULL;
    brt_lock_drop(&self->lock);
    if (!pipe || pipe->open) {
        return pipe;
    }
    if (!brt_ends_are_reported() || pipe2(pipe->ends, O_NONBLOCK | O_CLOEXEC)) {
        give_back(self, pipe);
        return NULL;
    }
    pipe->open = true;
    fcntl(pipe->ends[1], F_SETPIPE_SZ, PIPE_SIZE);
    return pipe;
}

static void release(berth_port *port, void *pipe, bool sent)
{
    if (!sent) {
        close_pipe(pipe); /* or another connection would get these bytes */
    }
    give_back(brt_part_find(port, &part_type), pipe);
}

/* splice waits if a socket is in blocking mode, as an adopted one may be at any time. */
static bool is_own_connection(const berth_handle *handle)
{
    return handle->is.kind == BRT_HANDLE_TCP && !handle->is.adopted;
}

static bool suits(const berth_handle *from, const berth_handle *to)
{
    return brt_port_uses(from->home.port, BRT_SPLICE) && is_own_connection(from) &&
           is_own_connection(to);
}

typedef struct splice_args {
    uint64_t left;
    spare_pipe *pipe;
} splice_args;

BRT_ARGS(splice_args, args_of);

static bool is_refusal(ssize_t count)
{
    return count == -EINVAL || count == -ENOSYS || count == -EOPNOTSUPP || count == -EPERM ||
           count == -EACCES;
}

/* splice does not get past urgent data: it reports no data there, or the end of the stream if that
 * has arrived behind it. Only an ordinary receive can tell. */
static bool is_doubtful(const brt_op *op, ssize_t count)
{
    return !count || (count == -EAGAIN && atomic_load(&brt_slot_of(brt_op_handle(op))->irregular));
}

static brt_result attempt_receive(brt_op *op)
{
    pipes *self = brt_part_need(brt_op_port(op), &part_type);
    spare_pipe *pipe = self && !brt_load_relaxed(&self->refused) ? take(self) : NULL;
    if (!pipe) {
        return brt_outcome(BERTH_NOT_SUPPORTED, 0);
    }
    ssize_t count =
        brt_or_error(splice(brt_op_fd(op), NULL, pipe->ends[1], NULL, PIECE_MAX, SPLICE_FLAGS));
    if (count > 0) {
        args_of(op)->pipe = pipe;
        return brt_received(count);
    }
    give_back(self, pipe);
    if (is_refusal(count)) {
        brt_store_relaxed(&self->refused, true);
    }
    return is_refusal(count) || is_doubtful(op, count) ? brt_outcome(BERTH_NOT_SUPPORTED, 0)
                                                       : brt_received(count);
}

static void describe(const brt_op *op, berth_completion *completion)
{
    completion->buffer = args_of(op)->pipe;
}

static const brt_system_op receive_entry = {.attempt = attempt_receive, .waits = true};

static const brt_provider receive_provider = {
    .name = "splice_in",
    .handles = BRT_ON(TCP),
    .queue = BRT_INBOUND,
    BRT_SYSTEM_STEPS(receive_entry),
    .start = brt_step_start,
    .advance = brt_stream_advance,
    .describe = describe,
};

static ssize_t splice_out(const void *op)
{
    const splice_args *args = args_of(op);
    return splice(args->pipe->ends[0], NULL, brt_op_fd(op), NULL, (size_t)args->left, SPLICE_FLAGS);
}

static brt_result attempt_send(brt_op *op)
{
    return brt_sent(brt_without_sigpipe(splice_out, op, (size_t)args_of(op)->left));
}

static const brt_system_op send_entry = {.attempt = attempt_send, .waits = true};

static const brt_provider send_provider = {
    .name = "splice_out",
    .handles = BRT_ON(TCP),
    .traits = BRT_OUTPUT_TRAITS,
    BRT_OUTPUT_STEPS(send_entry),
    .admitted = brt_output_admitted,
    .advance = brt_output_advance,
    .clean_up = brt_output_clean_up,
};

static berth_status send_piece(berth_handle *to, berth_ticket *ticket, const void *pipe,
                               size_t size)
{
    *args_of(brt_op_of(ticket)) = (splice_args){size, (void *)pipe};
    return brt_start_plain(to, ticket, &send_provider);
}

const brt_splicer brt_pipe_splicer = {suits, &receive_provider, send_piece, release};

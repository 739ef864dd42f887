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

static void release(berth_port *port, brt_spliced *piece)
{
    if (piece->size) {
        close_pipe(piece->holder); /* or another connection would get these bytes */
    }
    give_back(brt_part_find(port, &part_type), piece->holder);
    *piece = (brt_spliced){0};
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
    brt_spliced *piece;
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
        *args_of(op)->piece = (brt_spliced){pipe, (uint64_t)count};
        return brt_received(count);
    }
    give_back(self, pipe);
    if (is_refusal(count)) {
        brt_store_relaxed(&self->refused, true);
    }
    return is_refusal(count) || is_doubtful(op, count) ? brt_outcome(BERTH_NOT_SUPPORTED, 0)
                                                       : brt_received(count);
}

static const brt_system_op receive_entry = {.attempt = attempt_receive, .waits = true};

static const brt_provider receive_provider = {
    .name = "splice_in",
    .handles = BRT_ON(TCP),
    .queue = BRT_INBOUND,
    BRT_SYSTEM_STEPS(receive_entry),
    .start = brt_step_start,
    .advance = brt_stream_advance,
};

static ssize_t splice_out(const void *op)
{
    const brt_spliced *piece = args_of(op)->piece;
    const spare_pipe *pipe = piece->holder;
    return splice(pipe->ends[0], NULL, brt_op_fd(op), NULL, (size_t)piece->size, SPLICE_FLAGS);
}

static brt_result attempt_send(brt_op *op)
{
    return brt_sent(brt_without_sigpipe(splice_out, op, (size_t)args_of(op)->piece->size));
}

static void admit_send(brt_op *op)
{
    brt_op_handle(op)->backlog += args_of(op)->piece->size;
}

static void clean_up_send(brt_op *op)
{
    if (op->status) {
        brt_output_failed(op, args_of(op)->piece->size);
    }
}

static brt_next start_send(brt_op *op)
{
    berth_status breakage = brt_stream_breakage(brt_op_handle(op));
    return breakage ? brt_op_end(op, breakage, 0) : brt_step_start(op);
}

static brt_next advance_send(brt_op *op, brt_result result)
{
    const splice_args *args = args_of(op);
    args->piece->size -= brt_step_count(op, result.bytes);
    brt_stream_dequeue(brt_op_handle(op), result.bytes);
    return brt_stream_classify(op, result, args->piece->size);
}

static const brt_system_op send_entry = {.attempt = attempt_send, .waits = true};

static const brt_provider send_provider = {
    .name = "splice_out",
    .handles = BRT_ON(TCP),
    .queue = BRT_OUTBOUND,
    .traits = BRT_DRAINS | BRT_NEEDS_OUTPUT | BRT_LEAVES_HOLE,
    BRT_SYSTEM_STEPS(send_entry),
    .admitted = admit_send,
    .start = start_send,
    .advance = advance_send,
    .clean_up = clean_up_send,
};

static berth_status start_on(berth_handle *stream, berth_ticket *ticket,
                             const brt_provider *provider, brt_spliced *piece)
{
    berth_status status = brt_op_claim(ticket, provider);
    if (status) {
        return status;
    }
    args_of(brt_op_of(ticket))->piece = piece;
    return brt_start_on_handle(stream, brt_op_of(ticket), BERTH_OK);
}

static berth_status receive_piece(berth_handle *from, berth_ticket *ticket, brt_spliced *piece)
{
    return start_on(from, ticket, &receive_provider, piece);
}

static berth_status send_piece(berth_handle *to, berth_ticket *ticket, brt_spliced *piece)
{
    return start_on(to, ticket, &send_provider, piece);
}

const brt_splicer brt_pipe_splicer = {suits, receive_piece, send_piece, release};

/* A device is whatever can be a program's standard input or
 * output. O_NONBLOCK would reach everyone who shares it, so a handle finds
 * another way not to wait, at its first step:
 *
 *     BY_FLAG (a pipe) -> UNDECIDED (a terminal) -> REOPENED
 *                              `------------------> PLAIN (anything else)
 *
 * A socket stays BY_FLAG. Readiness is always that of the adopted descriptor. The handle's lock
 * guards `way` and `reopened`; `had_input` belongs to the one receive that is under way. */
#include "stream/stream.h"

#include "guest/guest.h"
#include "sys/platform.h"

#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

enum { REGULAR, FIFO, TERMINAL, SOCKET, OTHER };

enum {
    BY_FLAG, /* RWF_NOWAIT, which anonymous pipes take since Linux 6.4; or MSG_DONTWAIT */
    UNDECIDED,
    REOPENED, /* a non-blocking description of berth's own */
    PLAIN     /* once it is ready, a blocking call on a file thread */
};

/* What a terminal that is ready takes without waiting. */
#define TERMINAL_ROOM ((size_t)256)

/* The most pieces in one step, so that a cancel is noticed. */
#define PIECES_MAX 64

static brt_slot *slot_for(const brt_op *op)
{
    return brt_slot_of(brt_op_handle(op));
}

void brt_device_open(berth_handle *handle)
{
    int descriptor = brt_handle_fd(handle);
    struct stat about = {0};
    if (handle->is.kind != BRT_HANDLE_FILE) { /* which could ask its server */
        fstat(descriptor, &about);
    }
    uint8_t type = handle->is.kind == BRT_HANDLE_FILE ? REGULAR
                   : S_ISFIFO(about.st_mode)          ? FIFO
                   : S_ISSOCK(about.st_mode)          ? SOCKET
                   : isatty(descriptor)               ? TERMINAL
                                                      : OTHER;
    brt_slot *slot = brt_slot_of(handle);
    slot->device.type = type;
    slot->device.way = type == SOCKET || (type == FIFO && brt_pipes_heed_flags()) ? BY_FLAG
                       : type == FIFO || type == TERMINAL                         ? UNDECIDED
                                                                                  : PLAIN;
    slot->device.had_input = false;
}

void brt_device_close(berth_handle *handle)
{
    const brt_slot *slot = brt_slot_of(handle);
    if (slot->device.way == REOPENED) {
        close(slot->device.reopened);
    }
}

/* /dev/tty and /dev/console need not lead to the same terminal twice. */
static bool is_same(int first, int second, bool terminal)
{
    struct stat about[2];
    unsigned numbers[2] = {0};
    return !fstat(first, &about[0]) && !fstat(second, &about[1]) &&
           about[0].st_dev == about[1].st_dev && about[0].st_ino == about[1].st_ino &&
           (!terminal || (!ioctl(first, TIOCGDEV, &numbers[0]) &&
                          !ioctl(second, TIOCGDEV, &numbers[1]) && numbers[0] == numbers[1]));
}

/* Gives -1 if it cannot. A pseudoterminal's master would open as a new one, and no open gives a
 * pipe's packet mode. */
static int reopen(int adopted, bool terminal)
{
    int flags = fcntl(adopted, F_GETFL);
    if ((flags & (O_DIRECT | O_PATH)) || (terminal && !ioctl(adopted, TIOCGPTN, &(unsigned){0}))) {
        return -1;
    }
    int made = brt_reopen(adopted, (flags & O_ACCMODE) | O_NONBLOCK);
    if (made >= 0 && !is_same(adopted, made, terminal)) {
        close(made);
        return -1;
    }
    return made;
}

static short events_now(const brt_op *op)
{
    struct pollfd wanted = {.fd = brt_op_fd(op), .events = POLLIN};
    return (short)(poll(&wanted, 1, 0) > 0 ? wanted.revents : 0);
}

/* A terminal that has hung up gives EIO to some calls, as it does to a job in the background. */
static bool hung_up(const brt_op *op, ssize_t count)
{
    return count == -EIO && slot_for(op)->device.type != REGULAR && (events_now(op) & POLLHUP);
}

/* The descriptor for a transfer. */
static int end_of(const brt_op *op)
{
    const brt_slot *slot = slot_for(op);
    return slot->device.way == REOPENED ? slot->device.reopened : brt_op_fd(op);
}

brt_result brt_device_receive(brt_op *op, brt_remainder into)
{
    brt_slot *slot = slot_for(op);
    struct msghdr message = brt_remainder_message(&into);
    int pieces = (int)message.msg_iovlen;
    ssize_t count = brt_or_error(
        slot->device.type == SOCKET   ? recvmsg(end_of(op), &message, MSG_DONTWAIT)
        : slot->device.way == BY_FLAG ? preadv2(end_of(op), message.msg_iov, pieces, -1, RWF_NOWAIT)
                                      : readv(end_of(op), message.msg_iov, pieces));
    /* A FIFO also reads as empty before its first writer, but does not show a hang-up then. */
    if (!count && slot->device.type == FIFO && !slot->device.had_input) {
        short events = events_now(op);
        count = events & POLLIN ? -EINTR : events ? 0 : -EAGAIN;
    }
    slot->device.had_input |= count > 0;
    return brt_received(hung_up(op, count) ? 0 : count);
}

/* Only a pipe raises SIGPIPE. */
static ssize_t write_remainder(const brt_op *op)
{
    const brt_slot *slot = slot_for(op);
    brt_remainder left = brt_cursor_remainder(&brt_send_args_of(op)->from);
    if (slot->device.type == FIFO) {
        return brt_write_pipe(op, end_of(op), left, slot->device.way == BY_FLAG ? RWF_NOWAIT : 0);
    }
    struct msghdr message = brt_remainder_message(&left);
    return brt_or_error(slot->device.type == SOCKET
                            ? sendmsg(end_of(op), &message, MSG_DONTWAIT | MSG_NOSIGNAL)
                            : writev(end_of(op), message.msg_iov, (int)message.msg_iovlen));
}

static brt_result sent(const brt_op *op, ssize_t count)
{
    return hung_up(op, count) ? (brt_result){.status = BERTH_RESET, .native_error = EIO}
                              : brt_sent(count);
}

brt_result brt_device_send(brt_op *op)
{
    return sent(op, write_remainder(op));
}

static brt_result attempt_plain(brt_op *op, brt_device_transfer *transfer)
{
    uint8_t type = slot_for(op)->device.type;
    if (type == REGULAR) {
        return brt_outcome(BRT_BLOCKING, 0);
    }
    int flags = fcntl(brt_op_fd(op), F_GETFL);
    if ((flags & O_ACCMODE) == (brt_op_writes(op) ? O_RDONLY : O_WRONLY)) {
        return brt_failure(EBADF); /* it might never be ready */
    }
    if (!brt_ready_now(op)) {
        return brt_outcome(BRT_WOULD_BLOCK, 0);
    }
    return flags & O_NONBLOCK && type != OTHER ? transfer(op) : brt_outcome(BRT_BLOCKING, 0);
}

brt_result brt_device_attempt(brt_op *op, brt_device_transfer *transfer)
{
    brt_slot *slot = slot_for(op);
    if (slot->device.way == BY_FLAG) {
        brt_result result = transfer(op);
        bool refused = result.status == BERTH_NOT_SUPPORTED || result.native_error == EPERM;
        if (!refused || slot->device.type == SOCKET) {
            return result;
        }
        slot->device.way = UNDECIDED;
    }
    if (slot->device.way == UNDECIDED) {
        slot->device.reopened = reopen(brt_op_fd(op), slot->device.type == TERMINAL);
        slot->device.way = slot->device.reopened >= 0 ? REOPENED : PLAIN;
    }
    return slot->device.way == REOPENED ? transfer(op) : attempt_plain(op, transfer);
}

static bool is_translated(char byte)
{
    return byte == '\n' || byte == '\r' || byte == '\t';
}

/* How much a pipe or terminal that is ready takes without waiting. A terminal asks for room anew at
 * each character that it translates. */
static size_t piece_size(const char *data, size_t size, bool terminal)
{
    if (!terminal) {
        return size < PIPE_BUF ? size : PIPE_BUF;
    }
    size_t run = 0;
    while (run < size && run < TERMINAL_ROOM && !is_translated(data[run])) {
        run++;
    }
    return run ? run : 1;
}

/* File threads block SIGPIPE. */
static brt_result send_pieces(const brt_op *op, bool terminal)
{
    berth_buffer first = brt_cursor_remainder(&brt_send_args_of(op)->from).first;
    size_t done = 0;
    for (int i = 0; i < PIECES_MAX && done < first.size && brt_ready_now(op); i++) {
        const char *data = (const char *)first.data + done;
        ssize_t count =
            brt_or_error(write(brt_op_fd(op), data, piece_size(data, first.size - done, terminal)));
        if (count < 0) {
            return done ? brt_outcome(BERTH_OK, done) : sent(op, count);
        }
        done += (size_t)count;
    }
    return brt_outcome(done ? BERTH_OK : BRT_AGAIN, done);
}

/* Another device may carry messages, which must not be divided. */
brt_result brt_device_perform(brt_op *op, brt_device_transfer *transfer)
{
    uint8_t type = slot_for(op)->device.type;
    if (brt_op_writes(op) && (type == FIFO || type == TERMINAL)) {
        return send_pieces(op, type == TERMINAL);
    }
    brt_result result =
        type == REGULAR || brt_ready_now(op) ? transfer(op) : brt_outcome(BRT_AGAIN, 0);
    /* A device that cannot be polled always seems ready. */
    return result.status == BRT_WOULD_BLOCK ? brt_outcome(BRT_LATER, 0) : result;
}

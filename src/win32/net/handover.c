/* A socket travels as what WSADuplicateSocket makes for the peer's process, after a mark. If
 * berth holds unread datagrams of its, the mark is another, and they follow in the same write.
 * A plain receive sets a message aside unopened, since it names a handle in this process. */
#include "net/net.h"

#include "io/socket.h"
#include "iocp/iocp.h"

#include <stdlib.h>
#include <string.h>

#define MARK "\0berth-socket-1"
#define MARK_WITH_UNREAD "\0berth-socket-2"
#define BOTH_MARKS (sizeof MARK - 2) /* how many bytes they share */

typedef struct message {
    char mark[sizeof MARK];
    WSAPROTOCOL_INFOW socket;
    /* Only after MARK_WITH_UNREAD. */
    uint32_t unread_size;
    char unread[];
} message;

/* A stream's memory: the messages that are set aside, oldest first and end to end. */
typedef struct arrivals {
    size_t count, size;
    char bytes[];
} arrivals;

/* Data may contain a mark. So a message also has the time at which its receiver began, which
 * another machine does not know, in the unused end of the protocol's name. */
#define SEAL_AT (offsetof(message, unread_size) - sizeof(FILETIME))

/* In `progress`, for a receive. */
enum { AWAITING_DATA, HAS_DATA };

static size_t size_with(size_t unread_size)
{
    return unread_size ? offsetof(message, unread) + unread_size : offsetof(message, unread_size);
}

/* Allocates the operation's `message`. */
static message *make_message(brt_op *op, size_t unread_size)
{
    brt_handover_args *args = brt_handover_args_of(op);
    free(args->message);
    message *made = args->message = calloc(1, sizeof *made + unread_size);
    if (made) {
        made->unread_size = (uint32_t)unread_size;
    }
    return made;
}

static FILETIME seal_of(HANDLE process)
{
    FILETIME times[4] = {0};
    GetProcessTimes(process, &times[0], &times[1], &times[2], &times[3]);
    return times[0];
}

static DWORD find_seal(DWORD receiver, FILETIME *seal)
{
    HANDLE process;
    DWORD code = brt_pipe_peer_open(receiver, &process);
    if (code) {
        return code;
    }
    *seal = seal_of(process);
    CloseHandle(process);
    return 0;
}

static bool is_sealed(const message *in)
{
    FILETIME began = seal_of(GetCurrentProcess());
    return !memcmp((const char *)in + SEAL_AT, &began, sizeof began);
}

/* The duplicate stays in the peer's process even if it never reads the message. So it is made last,
 * and not for a peer that has closed its end. */
static brt_result send_begin(brt_op *op)
{
    berth_handle *stream = brt_op_handle(op);
    berth_handle *socket = brt_handover_args_of(op)->socket;
    const brt_unread *unread = socket->is.kind == BRT_HANDLE_UDP ? brt_unread_of(socket) : NULL;
    size_t unread_size = unread ? unread->end - unread->at : 0;
    message *out = make_message(op, unread_size);
    if (!out) {
        return brt_outcome(BERTH_NO_MEMORY, 0);
    }
    memcpy(out->mark, unread_size ? MARK_WITH_UNREAD : MARK, sizeof MARK);
    if (unread_size) {
        memcpy(out->unread, unread->bytes + unread->at, unread_size);
    }
    ULONG peer = 0;
    DWORD code = brt_pipe_peer_process(stream, &(bool){0}, &peer);
    if (!code && !PeekNamedPipe(brt_object_of(stream), NULL, 0, NULL, NULL, NULL)) {
        code = GetLastError() == ERROR_ACCESS_DENIED ? 0 : GetLastError(); /* it may be one-way */
    }
    FILETIME seal = {0};
    code = code ? code : find_seal(peer, &seal);
    code = code || socket->is.kind == BRT_HANDLE_FOREIGN ? code
                                                         : brt_dissociate(brt_object_of(socket));
    code = code ? code
                : brt_code_unless(!WSADuplicateSocketW(brt_socket_of(socket), peer, &out->socket));
    if (code) {
        return brt_result_of(code, 0);
    }
    memcpy((char *)out + SEAL_AT, &seal, sizeof seal);
    return brt_step_called(op, WriteFile(brt_object_of(stream), out, (DWORD)size_with(unread_size),
                                         NULL, brt_overlapped_at(op, 0)));
}

static brt_result send_end(brt_op *op, DWORD code, uint64_t bytes)
{
    (void)op;
    return brt_result_of(code, code ? bytes : 0);
}

static brt_result recv_failure(DWORD code)
{
    return code == ERROR_BROKEN_PIPE || code == ERROR_PIPE_NOT_CONNECTED
               ? brt_outcome(BERTH_END_OF_STREAM, 0)
               : brt_result_of(code, 0);
}

/* The size of the message that `head` begins, of which `available` bytes are there; or 0. */
static size_t whole_size(const message *head, size_t available)
{
    bool plain = !memcmp(head->mark, MARK, sizeof MARK);
    bool with_unread = !memcmp(head->mark, MARK_WITH_UNREAD, sizeof MARK) && head->unread_size &&
                       head->unread_size <= BRT_UNREAD_MAX;
    size_t size = size_with(with_unread ? head->unread_size : 0);
    return (plain || with_unread) && size <= available ? size : 0;
}

static bool carries_sockets(berth_handle *stream)
{
    const brt_device *device = brt_device_of(stream);
    return stream->is.kind == BRT_HANDLE_LOCAL && !device->socket && !device->messages;
}

static size_t count_arrivals(berth_handle *stream)
{
    const arrivals *all = carries_sockets(stream) ? brt_device_of(stream)->memory : NULL;
    return all ? all->count : 0;
}

bool brt_arrivals_are_full(berth_handle *stream)
{
    return count_arrivals(stream) >= BERTH_SOCKETS_ASIDE_MAX;
}

/* The bytes have been seen, so it does not wait. The lowest bit of the event keeps the packet off
 * the port. */
static DWORD read_seen(HANDLE pipe, char *data, DWORD size)
{
    HANDLE event = CreateEventW(NULL, TRUE, FALSE, NULL);
    if (!event) {
        return GetLastError();
    }
    OVERLAPPED overlapped = {.hEvent = (HANDLE)((uintptr_t)event | 1)};
    DWORD code = brt_code_unless(ReadFile(pipe, data, size, NULL, &overlapped));
    if (code == ERROR_IO_PENDING) {
        code = brt_code_unless(GetOverlappedResult(pipe, &overlapped, &(DWORD){0}, TRUE));
    }
    CloseHandle(event);
    return code || overlapped.InternalHigh == size ? code : ERROR_READ_FAULT;
}

/* Of the message's `size` bytes, `here` are at `start`, and the rest are next in the pipe. */
static DWORD set_aside(berth_handle *stream, const char *start, size_t here, size_t size)
{
    arrivals *before = brt_device_of(stream)->memory;
    size_t kept = before ? before->size : 0;
    arrivals *all = malloc(sizeof *all + kept + size);
    if (!all) {
        return ERROR_NOT_ENOUGH_MEMORY;
    }
    memcpy(all->bytes + kept, start, here);
    DWORD code = here < size ? read_seen(brt_object_of(stream), all->bytes + kept + here,
                                         (DWORD)(size - here))
                             : 0;
    if (code) {
        free(all);
        return code;
    }
    if (before) {
        memcpy(all->bytes, before->bytes, kept);
    }
    all->count = count_arrivals(stream) + 1;
    all->size = kept + size;
    brt_device_of(stream)->memory = all;
    free(before);
    return 0;
}

/* Gives the first place that begins like a mark, as far as it goes; or `end`. Bytes of zero are
 * common, so it looks for the second byte. */
static char *find_mark(char *at, char *end)
{
    for (char *second; end - at > 1 && (second = memchr(at + 1, MARK[1], (size_t)(end - at - 1)));
         at = second) {
        if (!memcmp(second - 1, MARK, brt_at_most((uint64_t)(end - second + 1), BOTH_MARKS))) {
            return second - 1;
        }
    }
    return at < end && !end[-1] ? end - 1 : end;
}

/* The size of the message that the last `here` bytes of a receive begin, or 0 if they are data. A
 * message is one write, so whatever the receive has left of it is in the pipe. */
static size_t size_at(HANDLE pipe, const char *start, size_t here)
{
    message head = {.unread_size = 0};
    DWORD copied = brt_at_most(here, sizeof head);
    DWORD available = 0;
    memcpy(&head, start, copied);
    if (!PeekNamedPipe(pipe, (char *)&head + copied, (DWORD)sizeof head - copied, NULL, &available,
                       NULL)) {
        available = 0;
    }
    size_t size = whole_size(&head, here + available);
    return size && is_sealed(&head) ? size : 0;
}

brt_result brt_arrivals_sift(berth_handle *stream, char *data, size_t size)
{
    if (!carries_sockets(stream)) {
        return brt_outcome(BERTH_OK, size);
    }
    char *end = data + size;
    for (char *at = data; (at = find_mark(at, end)) < end;) {
        size_t whole = size_at(brt_object_of(stream), at, (size_t)(end - at));
        size_t here = brt_at_most(whole, (DWORD)(end - at));
        if (!whole) {
            at++;
            continue;
        }
        DWORD code = set_aside(stream, at, here, whole);
        if (code) {
            return brt_result_of(code, 0);
        }
        end -= here;
        memmove(at, at + here, (size_t)(end - at));
    }
    return brt_outcome(end > data ? BERTH_OK : BRT_AGAIN, (uint64_t)(end - data));
}

/* The operation's `message` is complete. */
static brt_result open_message(brt_op *op)
{
    brt_handover_args *args = brt_handover_args_of(op);
    message *in = args->message;
    if (in->unread_size) {
        args->unread =
            (brt_unread){args->message, offsetof(message, unread), size_with(in->unread_size)};
        args->message = NULL;
    }
    memset((char *)in + SEAL_AT, 0, sizeof(FILETIME));
    SOCKET made = WSASocketW(FROM_PROTOCOL_INFO, FROM_PROTOCOL_INFO, FROM_PROTOCOL_INFO,
                             &in->socket, 0, WSA_FLAG_OVERLAPPED | WSA_FLAG_NO_HANDLE_INHERIT);
    return made == INVALID_SOCKET ? brt_result_of(GetLastError(), 0)
                                  : brt_opened((berth_native)made, 0);
}

static brt_result take_arrival(brt_op *op, arrivals *all)
{
    message head = {.unread_size = 0};
    memcpy(&head, all->bytes, brt_at_most(all->size, sizeof head));
    size_t size = whole_size(&head, all->size);
    message *in = make_message(op, size > size_with(0) ? head.unread_size : 0);
    if (!in) {
        return brt_outcome(BERTH_NO_MEMORY, 0);
    }
    memcpy(in, all->bytes, size);
    all->count--;
    all->size -= size;
    memmove(all->bytes, all->bytes + size, all->size);
    return open_message(op);
}

/* A read of no bytes waits for data and leaves it there. A message is one write, so it can then be
 * seen whole, and anything else stays in the stream. */
static brt_result recv_begin(brt_op *op)
{
    if (brt_device_of(brt_op_handle(op))->socket) {
        return brt_outcome(BERTH_NOT_SUPPORTED, 0);
    }
    if (count_arrivals(brt_op_handle(op))) {
        return take_arrival(op, brt_device_of(brt_op_handle(op))->memory);
    }
    HANDLE pipe = brt_object_of(brt_op_handle(op));
    message head = {.unread_size = 0};
    DWORD available = 0;
    if (!PeekNamedPipe(pipe, &head, sizeof head, NULL, &available, NULL)) {
        return recv_failure(GetLastError());
    }
    size_t size = whole_size(&head, available);
    if (available && !size) {
        return brt_outcome(BERTH_INVALID_ARGUMENT, 0);
    }
    message *in = make_message(op, size > size_with(0) ? head.unread_size : 0);
    if (!in) {
        return brt_outcome(BERTH_NO_MEMORY, 0);
    }
    op->progress = size ? HAS_DATA : AWAITING_DATA;
    return brt_step_called(op, ReadFile(pipe, in, (DWORD)size, NULL, brt_overlapped_at(op, 0)));
}

static brt_result recv_end(brt_op *op, DWORD code, uint64_t bytes)
{
    if (code && code != ERROR_MORE_DATA && !bytes) {
        return recv_failure(code);
    }
    if (op->progress == AWAITING_DATA) {
        return brt_outcome(BRT_AGAIN, 0);
    }
    const message *in = brt_handover_args_of(op)->message;
    return bytes == size_with(in->unread_size) ? open_message(op) : brt_outcome(BERTH_IO_ERROR, 0);
}

const brt_system_op brt_system_send_socket = {.begin = send_begin,
                                              .end = send_end,
                                              .cancel = brt_overlapped_cancel,
                                              .loses_count_on_error = true};
const brt_system_op brt_system_recv_socket = {
    .begin = recv_begin, .end = recv_end, .cancel = brt_overlapped_cancel};

/* A socket travels as what WSADuplicateSocket makes for the peer's process, after a mark. If
 * berth holds unread datagrams of its, the mark is another, and they follow in the same write. */
#include "io/handover/socket.h"
#include "pipe/pipe.h"

#include <stdlib.h>
#include <string.h>

#define FILE_REPLACE_COMPLETION ((FILE_INFORMATION_CLASS)61)
#define MARK "\0berth-socket-1"
#define MARK_WITH_UNREAD "\0berth-socket-2"

typedef struct message {
    char mark[sizeof MARK];
    WSAPROTOCOL_INFOW socket;
    /* Only after MARK_WITH_UNREAD. */
    uint32_t unread_size;
    char unread[];
} message;

/* In `progress`, for a receive. */
enum { AWAITING_DATA, HAS_DATA };

static size_t size_with(size_t unread_size)
{
    return unread_size ? offsetof(message, unread) + unread_size : offsetof(message, unread_size);
}

/* Gives the operation a new one. */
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

/* Duplicates share one completion port, and the receiver needs the socket on its own. */
static DWORD leave_port(const berth_handle *socket)
{
    void *port_and_key[2] = {NULL, NULL};
    IO_STATUS_BLOCK outcome;
    NTSTATUS status = NtSetInformationFile(brt_object_of(socket), &outcome, port_and_key,
                                           sizeof port_and_key, FILE_REPLACE_COMPLETION);
    return NT_SUCCESS(status) ? 0 : RtlNtStatusToDosError(status);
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
    code = code || socket->is.kind == BRT_HANDLE_FOREIGN ? code : leave_port(socket);
    code = code ? code
                : brt_code_unless(!WSADuplicateSocketW(brt_socket_of(socket), peer, &out->socket));
    if (code) {
        return brt_result_of(code, 0);
    }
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

/* A read of no bytes waits for data and leaves it there. A message is one write, so it can then be
 * seen whole, and anything else stays in the stream. */
static brt_result recv_begin(brt_op *op)
{
    if (brt_device_of(brt_op_handle(op))->socket) {
        return brt_outcome(BERTH_NOT_SUPPORTED, 0);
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
    brt_handover_args *args = brt_handover_args_of(op);
    message *in = args->message;
    if (bytes != size_with(in->unread_size)) {
        return brt_outcome(BERTH_IO_ERROR, 0);
    }
    if (in->unread_size) {
        args->unread = (brt_unread){args->message, offsetof(message, unread), (size_t)bytes};
        args->message = NULL;
    }
    SOCKET made = WSASocketW(FROM_PROTOCOL_INFO, FROM_PROTOCOL_INFO, FROM_PROTOCOL_INFO,
                             &in->socket, 0, WSA_FLAG_OVERLAPPED | WSA_FLAG_NO_HANDLE_INHERIT);
    return made == INVALID_SOCKET ? brt_result_of(GetLastError(), 0)
                                  : brt_opened((berth_native)made, 0);
}

const brt_system_op brt_system_send_socket = {.begin = send_begin,
                                              .end = send_end,
                                              .cancel = brt_overlapped_cancel,
                                              .loses_count_on_error = true};
const brt_system_op brt_system_recv_socket = {
    .begin = recv_begin, .end = recv_end, .cancel = brt_overlapped_cancel};

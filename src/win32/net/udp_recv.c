/* Receiving datagrams. A single one is a batch of one.
 *
 * Plain ones go straight into the program's buffers. A message that may be a run, or that has info,
 * goes whole into the socket's inbox, and is handed out from there to this receive and the next
 * ones. */
#include "net/address.h"
#include "net/socket.h"
#include "net/udp.h"

#include <stdlib.h>
#include <string.h>

enum { BY_INBOX = 1 }; /* in `progress`, since an option may change during the step */

typedef struct brt_inbox {
    LPFN_WSARECVMSG receive;
    brt_message message;
    WSAMSG header;
    WSABUF vector;
    WSACMSGHDR control[32]; /* enough for what else the program may have turned on, too */
    char data[BRT_MESSAGE_ROOM];
} brt_inbox;

static DWORD make_inbox(berth_handle *handle)
{
    LPFN_WSARECVMSG receive;
    DWORD code = brt_socket_extension(brt_socket_of(handle), (GUID)WSAID_WSARECVMSG, &receive);
    brt_inbox *inbox = code ? NULL : malloc(sizeof *inbox);
    if (!inbox) {
        return code ? code : ERROR_NOT_ENOUGH_MEMORY;
    }
    inbox->receive = receive;
    inbox->message.next = NULL;
    brt_udp_of(handle)->inbox = inbox;
    return 0;
}

brt_unread *brt_unread_of(berth_handle *socket)
{
    return &brt_udp_of(socket)->unread;
}

berth_status brt_unread_pack(berth_handle *socket)
{
    brt_udp *udp = brt_udp_of(socket);
    return udp->inbox ? brt_unread_add(&udp->unread, &udp->inbox->message) : BERTH_OK;
}

/* Asks for one message. Either `bytes` or `overlapped` is null. */
static bool call(const brt_op *op, const berth_datagram *into, DWORD *bytes, OVERLAPPED *overlapped)
{
    SOCKET socket = brt_socket_of(brt_op_handle(op));
    brt_udp *udp = brt_udp_of(brt_op_handle(op));
    if (!(op->progress & BY_INBOX)) {
        WSABUF vector = brt_udp_vector(into->data, into->size);
        DWORD flags = 0;
        udp->source_size = sizeof udp->source;
        return !WSARecvFrom(socket, &vector, 1, bytes, &flags, (SOCKADDR *)&udp->source,
                            &udp->source_size, overlapped, NULL);
    }
    brt_inbox *inbox = udp->inbox;
    inbox->vector = (WSABUF){sizeof inbox->data, inbox->data};
    inbox->header = (WSAMSG){.name = (SOCKADDR *)&udp->source,
                             .namelen = sizeof udp->source,
                             .lpBuffers = &inbox->vector,
                             .dwBufferCount = 1,
                             .Control = {sizeof inbox->control, (char *)inbox->control}};
    memset(inbox->control, 0, sizeof inbox->control);
    return !inbox->receive(socket, &inbox->header, bytes, overlapped, NULL);
}

static void read_control(brt_message *message, const WSACMSGHDR *control, bool broadcast)
{
    const unsigned char *data = WSA_CMSG_DATA(control);
    int level = control->cmsg_level;
    int type = control->cmsg_type;
    if (level == IPPROTO_UDP && type == UDP_COALESCED_INFO) {
        DWORD segment;
        memcpy(&segment, data, sizeof segment);
        message->segment = segment;
    } else if ((level == IPPROTO_IP && (type == IP_ECN || type == IP_TOS)) ||
               (level == IPPROTO_IPV6 && (type == IPV6_ECN || type == IPV6_TCLASS))) {
        message->info.received_ecn = *data & BERTH_ECN_CE; /* the low byte of an INT */
    } else if (level == IPPROTO_IP && type == IP_PKTINFO) {
        IN_PKTINFO to;
        memcpy(&to, data, sizeof to);
        brt_message_came_to(message, BERTH_IPV4, &to.ipi_addr, to.ipi_ifindex, broadcast);
    } else if (level == IPPROTO_IPV6 && type == IPV6_PKTINFO) {
        IN6_PKTINFO to;
        memcpy(&to, data, sizeof to);
        brt_message_came_to(message, BERTH_IPV6, &to.ipi6_addr, to.ipi6_ifindex, broadcast);
    }
}

/* Puts the message that a call has got into the batch, and gives the new `done`. */
static size_t accept_message(const brt_op *op, const brt_batch_args *batch, size_t done, DWORD code,
                             size_t bytes)
{
    const brt_udp *udp = brt_udp_of(brt_op_handle(op));
    berth_address source = brt_address_from_native(&udp->source);
    if (!(op->progress & BY_INBOX)) {
        berth_datagram *into = &batch->datagrams[done];
        into->truncated = code == WSAEMSGSIZE;
        into->bytes = into->truncated ? into->size : bytes;
        into->address = source;
        return done + 1;
    }
    brt_inbox *inbox = udp->inbox;
    const WSAMSG *header = &inbox->header;
    inbox->message = (brt_message){.next = inbox->data, .left = bytes, .source = source};
    for (size_t at = 0; at + sizeof(WSACMSGHDR) <= header->Control.len;) {
        const WSACMSGHDR *control = (const void *)(header->Control.buf + at);
        if (control->cmsg_len < sizeof *control || at + control->cmsg_len > header->Control.len) {
            break;
        }
        read_control(&inbox->message, control, header->dwFlags & MSG_BCAST);
        at += WSA_CMSGHDR_ALIGN(control->cmsg_len);
    }
    return brt_message_take(&inbox->message, batch, done);
}

/* Adds what is ready to a batch that has something. */
static brt_result fill(const brt_op *op, const brt_batch_args *batch, size_t done)
{
    berth_handle *handle = brt_op_handle(op);
    while (done < batch->count) {
        DWORD bytes = 0;
        DWORD code = brt_code_unless(call(op, &batch->datagrams[done], &bytes, NULL));
        if (code && code != WSAEMSGSIZE) {
            bool matters = code != WSAEWOULDBLOCK && !brt_udp_is_stray(handle, code);
            brt_udp_of(handle)->kept_error = matters ? code : 0;
            break;
        }
        done = accept_message(op, batch, done, code, bytes);
    }
    return brt_outcome(BERTH_OK, done);
}

/* Gives true, with a result, if the step needs no overlapped call. */
static bool ends_at_once(brt_op *op, const brt_batch_args *batch, brt_result *result)
{
    berth_handle *handle = brt_op_handle(op);
    brt_udp *udp = brt_udp_of(handle);
    op->progress = udp->coalesces || udp->gives_info || batch->infos ? BY_INBOX : 0;
    size_t done = brt_unread_take(&udp->unread, batch);
    done = udp->inbox ? brt_message_take(&udp->inbox->message, batch, done) : done;
    if (done) {
        bool has_room = udp->inbox || !op->progress;
        *result = has_room ? fill(op, batch, done) : brt_outcome(BERTH_OK, done);
        return true;
    }
    DWORD code = udp->kept_error;
    udp->kept_error = 0;
    if (!code && op->progress && !udp->inbox) {
        code = make_inbox(handle);
    }
    *result = brt_udp_result(code, 0);
    return code;
}

static brt_result wait_for_message(brt_op *op, const berth_datagram *into)
{
    return brt_step_called(op, call(op, into, NULL, brt_overlapped_at(op, 0)));
}

static brt_result end(brt_op *op, const brt_batch_args *batch, DWORD code, uint64_t bytes)
{
    if (!code || code == WSAEMSGSIZE) {
        return fill(op, batch, accept_message(op, batch, 0, code, (size_t)bytes));
    }
    return brt_udp_is_stray(brt_op_handle(op), code) ? brt_outcome(BRT_AGAIN, 0)
                                                     : brt_udp_result(code, 0);
}

static brt_result one_begin(brt_op *op)
{
    berth_datagram one = brt_recv_from_datagram(op);
    brt_result result;
    return ends_at_once(op, &(brt_batch_args){&one, NULL, 1}, &result)
               ? brt_recv_from_result(op, &one, result)
               : wait_for_message(op, &one);
}

static brt_result one_end(brt_op *op, DWORD code, uint64_t bytes)
{
    berth_datagram one = brt_recv_from_datagram(op);
    return brt_recv_from_result(op, &one, end(op, &(brt_batch_args){&one, NULL, 1}, code, bytes));
}

static brt_result batch_begin(brt_op *op)
{
    const brt_batch_args *batch = brt_batch_args_of(op);
    brt_result result;
    return ends_at_once(op, batch, &result) ? result : wait_for_message(op, batch->datagrams);
}

static brt_result batch_end(brt_op *op, DWORD code, uint64_t bytes)
{
    return end(op, brt_batch_args_of(op), code, bytes);
}

const brt_system_op brt_system_recv_from = {
    .begin = one_begin, .end = one_end, .cancel = brt_overlapped_cancel};
const brt_system_op brt_system_recv_batch = {
    .begin = batch_begin, .end = batch_end, .cancel = brt_overlapped_cancel};

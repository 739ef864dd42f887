/* Datagrams. */
#include "net/net.h"

#include <stdlib.h>
#include <string.h>

/* ---- A socket's state ---- */

#ifndef SIO_UDP_NETRESET
#define SIO_UDP_NETRESET _WSAIOW(IOC_VENDOR, 15)
#endif
#ifndef IP_RECVECN
#define IP_RECVECN 50
#define IPV6_RECVECN 50
#endif

/* The largest payload of one UDP packet. */
#define COALESCED_MAX (65535 - 8)

static DWORD put(const berth_handle *handle, int level, int name, DWORD value)
{
    return brt_code_unless(
        !setsockopt(brt_socket_of(handle), level, name, (const char *)&value, sizeof value));
}

/* Gives 0 for an option that the system does not have. */
static DWORD get(const berth_handle *handle, int level, int name)
{
    DWORD value = 0;
    int size = sizeof value;
    return getsockopt(brt_socket_of(handle), level, name, (char *)&value, &size) ? 0 : value;
}

berth_status brt_udp_attach(berth_handle *handle)
{
    brt_udp *udp = calloc(1, sizeof *udp);
    if (!udp) {
        return BERTH_NO_MEMORY;
    }
    udp->coalesces = handle->is.adopted && get(handle, IPPROTO_UDP, UDP_RECV_MAX_COALESCED_SIZE);
    brt_device_of(handle)->memory = udp;
    return BERTH_OK;
}

void brt_udp_release(berth_handle *handle)
{
    brt_udp *udp = brt_udp_of(handle);
    brt_device_of(handle)->memory = NULL;
    if (udp) {
        free(udp->unread.bytes);
        free(udp->inbox);
        free(udp->waiting);
        free(udp);
    }
}

/* By default an ICMP reply to any send fails the next receive. Should a system refuse to turn that
 * off, udp_is_stray filters those errors out. */
void brt_udp_set_peer(berth_handle *handle, bool has_peer)
{
    SOCKET socket = brt_socket_of(handle);
    atomic_store(&brt_device_of(handle)->has_peer, has_peer);
    brt_socket_control(socket, SIO_UDP_CONNRESET, &(BOOL){has_peer}, sizeof(BOOL), NULL, 0);
    brt_socket_control(socket, SIO_UDP_NETRESET, &(BOOL){FALSE}, sizeof(BOOL), NULL, 0);
}

static bool is_refusal(DWORD code)
{
    return code == WSAECONNRESET || brt_status_of(code) == BERTH_REFUSED;
}

/* Whether an error is about some earlier send, and of no concern to a receive. */
static bool udp_is_stray(berth_handle *handle, DWORD code)
{
    return code == WSAENETRESET ||
           (is_refusal(code) && !atomic_load(&brt_device_of(handle)->has_peer));
}

static brt_result udp_result(DWORD code, uint64_t count)
{
    brt_result result = brt_result_of(code, count);
    result.status = is_refusal(code) ? BERTH_REFUSED : result.status;
    return result;
}

/* The options of IPv6 have the numbers of their IPv4 counterparts. */
_Static_assert(IPV6_PKTINFO == IP_PKTINFO && IPV6_RECVECN == IP_RECVECN &&
                   IPV6_RECVTCLASS == IP_RECVTOS && IPV6_DONTFRAG == IP_DONTFRAGMENT,
               "one name serves both levels");

/* A system without IP_RECVECN may give the whole byte that the mark is in. With neither, every
 * datagram counts as unmarked, as on a path that clears the marks. */
static DWORD set_at(const berth_handle *handle, int level, berth_option option, bool on)
{
    if (option == BERTH_OPTION_DONT_FRAGMENT) {
        return put(handle, level, IP_DONTFRAGMENT, on);
    }
    if (put(handle, level, IP_RECVECN, on)) {
        put(handle, level, IP_RECVTOS, on);
    }
    return put(handle, level, IP_PKTINFO, on);
}

DWORD brt_udp_now_carries_ipv4(berth_handle *handle)
{
    const brt_udp *udp = brt_udp_of(handle);
    DWORD code = udp->gives_info ? set_at(handle, IPPROTO_IP, BERTH_OPTION_DATAGRAM_INFO, true) : 0;
    return code || !udp->dont_fragment
               ? code
               : set_at(handle, IPPROTO_IP, BERTH_OPTION_DONT_FRAGMENT, true);
}

/* berth never does this unasked. Some drivers join datagrams and then leave out UDP_COALESCED_INFO,
 * and nothing tells such a message from one large datagram. */
static berth_status set_recv_offload(berth_handle *handle, bool on)
{
    brt_udp *udp = brt_udp_of(handle);
    if (udp->coalesces) {
        return on ? BERTH_OK : BERTH_IN_USE;
    }
    udp->coalesces = on && brt_has_feature(handle, BRT_UDP_RECV_OFFLOAD) &&
                     !put(handle, IPPROTO_UDP, UDP_RECV_MAX_COALESCED_SIZE, COALESCED_MAX);
    return BERTH_OK;
}

berth_status brt_udp_set_option(berth_handle *handle, berth_option option, int32_t value)
{
    /* It starts off: some drivers drop a run, and report nothing. */
    if (option == BERTH_OPTION_SEND_OFFLOAD) {
        brt_udp_of(handle)->segmenting.wanted = value;
        return BERTH_OK;
    }
    if (option == BERTH_OPTION_RECV_OFFLOAD) {
        return set_recv_offload(handle, value);
    }
    bool v6 = handle->is.family == BERTH_IPV6;
    DWORD code = v6 ? set_at(handle, IPPROTO_IPV6, option, value) : 0;
    if (!code && (!v6 || !get(handle, IPPROTO_IPV6, IPV6_V6ONLY))) {
        code = set_at(handle, IPPROTO_IP, option, value);
    }
    brt_udp *udp = brt_udp_of(handle);
    *(option == BERTH_OPTION_DONT_FRAGMENT ? &udp->dont_fragment : &udp->gives_info) =
        value && !code;
    return brt_checked(code);
}

berth_status brt_udp_get_option(berth_handle *handle, berth_option option, int32_t *value)
{
    const brt_udp *udp = brt_udp_of(handle);
    if (option == BERTH_OPTION_DONT_FRAGMENT) {
        int level = handle->is.family == BERTH_IPV6 ? IPPROTO_IPV6 : IPPROTO_IP;
        *value = handle->is.adopted ? get(handle, level, IP_DONTFRAGMENT) != 0 : udp->dont_fragment;
    } else if (option == BERTH_OPTION_SEND_OFFLOAD) {
        *value = udp->segmenting.wanted;
    } else {
        *value = option == BERTH_OPTION_DATAGRAM_INFO ? udp->gives_info : udp->coalesces;
    }
    return BERTH_OK;
}

/* ---- Receiving ----
 * Receiving datagrams. A single one is a batch of one.
 *
 * Plain ones go straight into the program's buffers. A message that may be a run, or that has info,
 * goes whole into the socket's inbox, and is handed out from there to this receive and the next
 * ones. */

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
            bool matters = code != WSAEWOULDBLOCK && !udp_is_stray(handle, code);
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
    *result = udp_result(code, 0);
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
    return udp_is_stray(brt_op_handle(op), code) ? brt_outcome(BRT_AGAIN, 0) : udp_result(code, 0);
}

static brt_result recv_one_begin(brt_op *op)
{
    berth_datagram one = brt_recv_from_datagram(op);
    brt_result result;
    return ends_at_once(op, &(brt_batch_args){&one, NULL, 1}, &result)
               ? brt_recv_from_result(op, &one, result)
               : wait_for_message(op, &one);
}

static brt_result recv_one_end(brt_op *op, DWORD code, uint64_t bytes)
{
    berth_datagram one = brt_recv_from_datagram(op);
    return brt_recv_from_result(op, &one, end(op, &(brt_batch_args){&one, NULL, 1}, code, bytes));
}

static brt_result recv_batch_begin(brt_op *op)
{
    const brt_batch_args *batch = brt_batch_args_of(op);
    brt_result result;
    return ends_at_once(op, batch, &result) ? result : wait_for_message(op, batch->datagrams);
}

static brt_result recv_batch_end(brt_op *op, DWORD code, uint64_t bytes)
{
    return end(op, brt_batch_args_of(op), code, bytes);
}

const brt_system_op brt_system_recv_from = {
    .begin = recv_one_begin, .end = recv_one_end, .cancel = brt_overlapped_cancel};
const brt_system_op brt_system_recv_batch = {
    .begin = recv_batch_begin, .end = recv_batch_end, .cancel = brt_overlapped_cancel};

/* ---- Sending ----
 * Sending datagrams. A run, or a datagram with info, goes by WSASendMsg. */

_Static_assert(IPV6_ECN == IP_ECN, "one name serves both levels");
_Static_assert(sizeof((brt_outgoing *)0)->control >= 3 * sizeof(WSACMSGHDR) + 24 + 8 + 8,
               "room for a source, a mark and a segment size");

static bool send_plain(berth_handle *handle, WSABUF vector, const berth_address *to,
                       OVERLAPPED *overlapped)
{
    SOCKET socket = brt_socket_of(handle);
    DWORD sent;
    DWORD *count = overlapped ? NULL : &sent;
    if (!to->family) {
        return !WSASend(socket, &vector, 1, count, 0, overlapped, NULL);
    }
    SOCKADDR_INET native;
    int size = brt_address_to_native(to, &native);
    return !WSASendTo(socket, &vector, 1, count, 0, (SOCKADDR *)&native, size, overlapped, NULL);
}

static void add_control(WSAMSG *header, int level, int type, const void *data, size_t size)
{
    WSACMSGHDR *control = (void *)(header->Control.buf + header->Control.len);
    memset(control, 0, WSA_CMSG_SPACE(size));
    *control = (WSACMSGHDR){WSA_CMSG_LEN(size), level, type};
    memcpy(WSA_CMSG_DATA(control), data, size);
    header->Control.len += (ULONG)WSA_CMSG_SPACE(size);
}

static void add_source(WSAMSG *header, brt_departure way)
{
    if (way.ipv4) {
        IN_PKTINFO from = {.ipi_ifindex = way.interface_index};
        memcpy(&from.ipi_addr, way.source, sizeof from.ipi_addr);
        add_control(header, IPPROTO_IP, IP_PKTINFO, &from, sizeof from);
    } else {
        IN6_PKTINFO from = {.ipi6_ifindex = way.interface_index};
        memcpy(&from.ipi6_addr, way.source, sizeof from.ipi6_addr);
        add_control(header, IPPROTO_IPV6, IPV6_PKTINFO, &from, sizeof from);
    }
}

static void describe(brt_outgoing *out, const berth_datagram *run, size_t length, brt_departure way)
{
    WSAMSG *header = &out->header;
    *header = (WSAMSG){.lpBuffers = out->vectors,
                       .dwBufferCount = (DWORD)length,
                       .Control = {0, (char *)out->control}};
    for (size_t i = 0; i < length; i++) {
        out->vectors[i] = brt_udp_vector(run[i].data, run[i].bytes);
    }
    if (run->address.family) {
        header->name = (SOCKADDR *)&out->destination;
        header->namelen = brt_address_to_native(&run->address, &out->destination);
    }
    if (way.steered) {
        add_source(header, way);
    }
    if (way.ecn) {
        add_control(header, way.ipv4 ? IPPROTO_IP : IPPROTO_IPV6, IP_ECN, &(INT){way.ecn},
                    sizeof(INT));
    }
    if (length > 1) {
        add_control(header, IPPROTO_UDP, UDP_SEND_MSG_SIZE, &(DWORD){(DWORD)run->bytes},
                    sizeof(DWORD));
    }
}

/* WSASendMsg, unlike WSASendTo, does not bind a socket. That bind fails if it is bound already. */
static DWORD prepare_messages(berth_handle *handle)
{
    brt_udp *udp = brt_udp_of(handle);
    if (udp->send_message) {
        return 0;
    }
    SOCKADDR_INET any;
    int size = brt_address_to_native(&(berth_address){.family = handle->is.family}, &any);
    (void)bind(brt_socket_of(handle), (SOCKADDR *)&any, size);
    return brt_socket_extension(brt_socket_of(handle), (GUID)WSAID_WSASENDMSG,
                                (void *)&udp->send_message);
}

static bool needs_message(size_t length, brt_departure way)
{
    return length > 1 || way.steered || way.ecn;
}

static DWORD send_now(berth_handle *handle, const brt_batch_args *batch, size_t at, size_t length)
{
    const berth_datagram *run = &batch->datagrams[at];
    brt_departure way = brt_departure_of(handle, batch, at);
    if (!needs_message(length, way)) {
        return brt_code_unless(
            send_plain(handle, brt_udp_vector(run->data, run->bytes), &run->address, NULL));
    }
    DWORD code = prepare_messages(handle);
    if (code) {
        return code;
    }
    brt_outgoing out;
    DWORD sent;
    describe(&out, run, length, way);
    return brt_code_unless(!brt_udp_of(handle)->send_message(brt_socket_of(handle), &out.header, 0,
                                                             &sent, NULL, NULL));
}

/* Sends the first datagram that is left, which send_now has tried. */
static brt_result send_overlapped(brt_op *op)
{
    berth_handle *handle = brt_op_handle(op);
    const berth_datagram *first = brt_batch_args_of(op)->datagrams;
    brt_departure way = brt_departure_of(handle, brt_batch_args_of(op), 0);
    if (!needs_message(1, way)) {
        return brt_step_called(op, send_plain(handle, brt_udp_vector(first->data, first->bytes),
                                              &first->address, brt_overlapped_at(op, 0)));
    }
    brt_udp *udp = brt_udp_of(handle);
    udp->waiting = udp->waiting ? udp->waiting : malloc(sizeof *udp->waiting);
    if (!udp->waiting) {
        return brt_outcome(BRT_LATER, 0);
    }
    describe(udp->waiting, first, 1, way);
    return brt_step_called(op, !udp->send_message(brt_socket_of(handle), &udp->waiting->header, 0,
                                                  NULL, brt_overlapped_at(op, 0), NULL));
}

/* A program that has set a segment size on the socket splits its sends by itself. */
static bool offers_segmenting(berth_handle *handle)
{
    DWORD segment = 0;
    int size = sizeof segment;
    return brt_has_feature(handle, BRT_UDP_SEND_OFFLOAD) &&
           !getsockopt(brt_socket_of(handle), IPPROTO_UDP, UDP_SEND_MSG_SIZE, (char *)&segment,
                       &size) &&
           !segment;
}

/* What a run can meet that its datagrams alone might not, such as a size above the route's MTU. */
static bool refuses_run(DWORD code)
{
    return code == WSAEINVAL || code == WSAEMSGSIZE || code == WSAEOPNOTSUPP || code == WSAENOBUFS;
}

static brt_result send_batch_begin(brt_op *op)
{
    berth_handle *handle = brt_op_handle(op);
    const brt_batch_args *batch = brt_batch_args_of(op);
    brt_segmenting *segmenting = &brt_udp_of(handle)->segmenting;
    bool runs = brt_segmenting_begin(segmenting, op, offers_segmenting);
    size_t done = 0;
    DWORD code = 0;
    while (!code && done < batch->count) {
        size_t length = runs ? brt_run_length(batch, done) : 1;
        code = send_now(handle, batch, done, length);
        if (!code) {
            done += length;
        } else if (length > 1 && refuses_run(code)) {
            brt_segmenting_refused(segmenting);
            runs = false;
            code = 0;
        }
    }
    if (code != WSAEWOULDBLOCK) {
        return udp_result(code, done);
    }
    return done ? brt_outcome(BERTH_OK, done) : send_overlapped(op);
}

static brt_result send_one_begin(brt_op *op)
{
    const brt_send_to_args *args = brt_send_to_args_of(op);
    WSABUF vector = brt_udp_vector(args->from.data, args->from.size);
    return brt_step_called(
        op, send_plain(brt_op_handle(op), vector, &args->to, brt_overlapped_at(op, 0)));
}

static brt_result send_one_end(brt_op *op, DWORD code, uint64_t bytes)
{
    (void)op;
    return udp_result(code, code ? 0 : bytes);
}

/* The overlapped call of a batch sends one datagram. */
static brt_result send_batch_end(brt_op *op, DWORD code, uint64_t bytes)
{
    (void)bytes;
    return send_one_end(op, code, 1);
}

const brt_system_op brt_system_send_to = {
    .begin = send_one_begin, .end = send_one_end, .cancel = brt_overlapped_cancel};
const brt_system_op brt_system_send_batch = {
    .begin = send_batch_begin, .end = send_batch_end, .cancel = brt_overlapped_cancel};

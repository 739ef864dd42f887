/* Datagrams. */
#include "net/net.h"
#include "step/step.h"
#include "sys/errors.h"
#include "sys/platform.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* ---- A socket's state ---- */

berth_status brt_udp_attach(berth_handle *handle)
{
    brt_udp *udp = calloc(1, sizeof *udp);
    if (!udp) {
        return BERTH_NO_MEMORY;
    }
    int gro = 0;
    if (handle->is.adopted) {
        getsockopt(brt_handle_fd(handle), IPPROTO_UDP, UDP_GRO, &gro, &(socklen_t){sizeof gro});
    }
    udp->gro = gro;
    udp->segmenting.wanted = true;
    udp->unread_file = -1;
    brt_slot_of(handle)->udp = udp;
    return BERTH_OK;
}

brt_unread *brt_unread_of(berth_handle *socket)
{
    return &brt_udp_of(socket)->unread;
}

void brt_udp_release(berth_handle *handle)
{
    brt_udp *udp = brt_udp_of(handle);
    brt_slot_of(handle)->udp = NULL;
    if (udp) {
        if (udp->unread_file >= 0) {
            close(udp->unread_file);
        }
        free(udp->unread.bytes);
        free(udp->inbox);
        free(udp);
    }
}

static berth_status put(const berth_handle *handle, int level, int name, int value)
{
    return brt_checked(setsockopt(brt_handle_fd(handle), level, name, &value, sizeof value));
}

/* berth never does this unasked: whoever else reads the socket would take a run for one datagram.
 */
static berth_status set_recv_offload(berth_handle *handle, bool on)
{
    brt_udp *udp = brt_udp_of(handle);
    if (udp->gro) {
        return on ? BERTH_OK : BERTH_IN_USE;
    }
    udp->gro = on && brt_port_uses(handle->home.port, BRT_UDP_RECV_OFFLOAD) &&
               !setsockopt(brt_handle_fd(handle), IPPROTO_UDP, UDP_GRO, &(int){1}, sizeof(int));
    return BERTH_OK;
}

/* In the next two, an IPv6 socket needs the options of IPv4 as well, since it may carry that. */

static berth_status set_info(berth_handle *handle, bool on)
{
    berth_status status = put(handle, IPPROTO_IP, IP_PKTINFO, on);
    status = status ? status : put(handle, IPPROTO_IP, IP_RECVTOS, on);
    if (!status && handle->is.family == BERTH_IPV6) {
        status = put(handle, IPPROTO_IPV6, IPV6_RECVPKTINFO, on);
        status = status ? status : put(handle, IPPROTO_IPV6, IPV6_RECVTCLASS, on);
    }
    brt_udp_of(handle)->gives_info = on && !status;
    return status;
}

/* PROBE, unlike DO, lets a program try sizes above the kernel's guess at the path's limit. */
static berth_status set_dont_fragment(const berth_handle *handle, bool on)
{
    berth_status status =
        put(handle, IPPROTO_IP, IP_MTU_DISCOVER, on ? IP_PMTUDISC_PROBE : IP_PMTUDISC_WANT);
    if (status || handle->is.family != BERTH_IPV6) {
        return status;
    }
    status =
        put(handle, IPPROTO_IPV6, IPV6_MTU_DISCOVER, on ? IPV6_PMTUDISC_PROBE : IPV6_PMTUDISC_WANT);
    return status ? status : put(handle, IPPROTO_IPV6, IPV6_DONTFRAG, on);
}

berth_status brt_udp_set_option(berth_handle *handle, berth_option option, int32_t value)
{
    if (option == BERTH_OPTION_SEND_OFFLOAD) {
        brt_udp_of(handle)->segmenting.wanted = value;
        return BERTH_OK;
    }
    if (option == BERTH_OPTION_DONT_FRAGMENT) {
        /* A sandbox may take an option that it does not have, but cannot read it back. */
        berth_status status = set_dont_fragment(handle, value);
        return status || !value ? status : brt_udp_get_option(handle, option, &value);
    }
    return (option == BERTH_OPTION_DATAGRAM_INFO ? set_info : set_recv_offload)(handle, value);
}

berth_status brt_udp_get_option(berth_handle *handle, berth_option option, int32_t *value)
{
    if (option != BERTH_OPTION_DONT_FRAGMENT) {
        const brt_udp *udp = brt_udp_of(handle);
        *value = option == BERTH_OPTION_DATAGRAM_INFO  ? udp->gives_info
                 : option == BERTH_OPTION_SEND_OFFLOAD ? udp->segmenting.wanted
                                                       : udp->gro;
        return BERTH_OK;
    }
    bool v6 = handle->is.family == BERTH_IPV6;
    int set = 0;
    int result = getsockopt(brt_handle_fd(handle), v6 ? IPPROTO_IPV6 : IPPROTO_IP,
                            v6 ? IPV6_DONTFRAG : IP_MTU_DISCOVER, &set, &(socklen_t){sizeof set});
    *value = v6 ? set : set == IP_PMTUDISC_PROBE || set == IP_PMTUDISC_DO;
    return brt_checked(result);
}

/* ---- Receiving ----
 * Receiving datagrams, by recvmmsg. A single one is a batch of one.
 *
 * Plain ones go straight into the program's buffers. A message that may be a run, or that has info,
 * goes whole into the socket's inbox, and is handed out from there to this receive and the next
 * ones. A step that leaves some behind has succeeded, so the next is attempted with no event. */

#define CHUNK 64
#define INBOX_MESSAGES 16

/* Enough for time stamps and the like too, which the program may have turned on. */
#define RECV_CONTROL_ROOM 512

typedef struct inbox_place {
    brt_message message;
    brt_sockaddr source;
    _Alignas(struct cmsghdr) char control[RECV_CONTROL_ROOM];
    char data[BRT_MESSAGE_ROOM];
} inbox_place;

typedef struct brt_inbox {
    unsigned capacity, first, end;
    inbox_place places[];
} brt_inbox;

/* Each of the two ways to receive adds to `done`, and gives an error: EAGAIN once it has found the
 * socket empty. */

static int receive_directly(int socket, const brt_batch_args *batch, size_t *done)
{
    struct mmsghdr messages[CHUNK];
    struct iovec vectors[CHUNK];
    brt_sockaddr sources[CHUNK];
    berth_datagram *into = batch->datagrams + *done;
    int wanted = batch->count - *done < CHUNK ? (int)(batch->count - *done) : CHUNK;
    for (int i = 0; i < wanted; i++) {
        vectors[i] = (struct iovec){into[i].data, into[i].size};
        messages[i].msg_hdr = (struct msghdr){.msg_name = &sources[i],
                                              .msg_namelen = sizeof sources[i],
                                              .msg_iov = &vectors[i],
                                              .msg_iovlen = 1};
    }
    int got = recvmmsg(socket, messages, (unsigned)wanted, MSG_DONTWAIT, NULL);
    for (int i = 0; i < got; i++, ++*done) {
        into[i].bytes = messages[i].msg_len;
        into[i].truncated = messages[i].msg_hdr.msg_flags & MSG_TRUNC;
        into[i].address = brt_sockaddr_read(&sources[i].any);
    }
    return got < 0 ? errno : got < wanted ? EAGAIN : 0;
}

static void read_control(brt_message *message, const struct cmsghdr *control)
{
    const unsigned char *data = CMSG_DATA(control);
    int level = control->cmsg_level;
    int type = control->cmsg_type;
    int number;
    if (level == IPPROTO_UDP && type == UDP_GRO) {
        memcpy(&number, data, sizeof number);
        message->segment = (size_t)number;
    } else if (level == IPPROTO_IP && type == IP_TOS) {
        message->info.received_ecn = *data & BERTH_ECN_CE;
    } else if (level == IPPROTO_IPV6 && type == IPV6_TCLASS) {
        memcpy(&number, data, sizeof number);
        message->info.received_ecn = number & BERTH_ECN_CE;
    } else if (level == IPPROTO_IP && type == IP_PKTINFO) {
        struct in_pktinfo to;
        memcpy(&to, data, sizeof to);
        /* ipi_spec_dst is the address to answer from, or 0 if it came before the option was set. */
        bool broadcast = to.ipi_spec_dst.s_addr && to.ipi_spec_dst.s_addr != to.ipi_addr.s_addr;
        brt_message_came_to(message, BERTH_IPV4, &to.ipi_addr, (uint32_t)to.ipi_ifindex, broadcast);
    } else if (level == IPPROTO_IPV6 && type == IPV6_PKTINFO) {
        struct in6_pktinfo to;
        memcpy(&to, data, sizeof to);
        brt_message_came_to(message, BERTH_IPV6, &to.ipi6_addr, to.ipi6_ifindex, false);
    }
}

static void read_message(inbox_place *place, const struct mmsghdr *got)
{
    place->message = (brt_message){
        .next = place->data, .left = got->msg_len, .source = brt_sockaddr_read(&place->source.any)};
    for (size_t at = 0; at + sizeof(struct cmsghdr) <= got->msg_hdr.msg_controllen;) {
        const struct cmsghdr *control = (const void *)(place->control + at);
        at += CMSG_ALIGN(control->cmsg_len);
        if (at < RECV_CONTROL_ROOM) { /* one that reaches the end may have been cut short */
            read_control(&place->message, control);
        }
    }
}

static size_t hand_out(brt_inbox *inbox, const brt_batch_args *batch, size_t done)
{
    while (inbox && inbox->first < inbox->end && done < batch->count) {
        brt_message *message = &inbox->places[inbox->first].message;
        done = brt_message_take(message, batch, done);
        inbox->first += !message->next;
    }
    return done;
}

berth_status brt_udp_empty_inbox(brt_udp *udp)
{
    for (brt_inbox *inbox = udp->inbox; inbox && inbox->first < inbox->end; inbox->first++) {
        berth_status status = brt_unread_add(&udp->unread, &inbox->places[inbox->first].message);
        if (status) {
            return status;
        }
    }
    return BERTH_OK;
}

/* Makes an empty inbox large enough for batches of `count`, if memory allows. Only the pages that
 * messages reach are ever touched. */
static bool make_room(brt_udp *udp, size_t count)
{
    unsigned capacity = count > 1 ? INBOX_MESSAGES : 1;
    if (udp->inbox && udp->inbox->capacity >= capacity) {
        return true;
    }
    brt_inbox *inbox = malloc(sizeof *inbox + capacity * sizeof(inbox_place));
    if (inbox) {
        inbox->capacity = capacity;
        inbox->first = inbox->end = 0;
        free(udp->inbox);
        udp->inbox = inbox;
    }
    return udp->inbox;
}

/* It takes no more messages than the batch has room for, so only runs are ever left in the inbox.
 */
static int receive_by_inbox(int socket, brt_udp *udp, const brt_batch_args *batch, size_t *done)
{
    if (!make_room(udp, batch->count)) {
        return *done ? EAGAIN : ENOMEM;
    }
    brt_inbox *inbox = udp->inbox;
    BRT_ASSERT(inbox->first == inbox->end);
    struct mmsghdr messages[INBOX_MESSAGES];
    struct iovec vectors[INBOX_MESSAGES];
    size_t room = batch->count - *done;
    int wanted = (int)(room < inbox->capacity ? room : inbox->capacity);
    for (int i = 0; i < wanted; i++) {
        inbox_place *place = &inbox->places[i];
        vectors[i] = (struct iovec){place->data, sizeof place->data};
        messages[i].msg_hdr = (struct msghdr){.msg_name = &place->source,
                                              .msg_namelen = sizeof place->source,
                                              .msg_iov = &vectors[i],
                                              .msg_iovlen = 1,
                                              .msg_control = place->control,
                                              .msg_controllen = sizeof place->control};
    }
    int got = recvmmsg(socket, messages, (unsigned)wanted, MSG_DONTWAIT, NULL);
    if (got < 0) {
        return errno;
    }
    for (int i = 0; i < got; i++) {
        read_message(&inbox->places[i], &messages[i]);
    }
    inbox->first = 0;
    inbox->end = (unsigned)got;
    *done = hand_out(inbox, batch, *done);
    return got < wanted ? EAGAIN : 0;
}

static brt_result receive(brt_op *op, const brt_batch_args *batch)
{
    berth_handle *handle = brt_op_handle(op);
    brt_udp *udp = brt_udp_of(handle);
    /* Whoever shares an adopted socket may turn GRO on at any time. */
    bool by_inbox = udp->gro || batch->infos || handle->is.adopted;
    size_t done = hand_out(udp->inbox, batch, brt_unread_take(&udp->unread, batch));
    int error = udp->kept_error;
    while (!error && done < batch->count) {
        error = by_inbox ? receive_by_inbox(brt_op_fd(op), udp, batch, &done)
                         : receive_directly(brt_op_fd(op), batch, &done);
    }
    udp->kept_error = done && error != EAGAIN ? error : 0;
    return done ? brt_outcome(BERTH_OK, done) : brt_failure(error);
}

static brt_result receive_one(brt_op *op)
{
    berth_datagram one = brt_recv_from_datagram(op);
    return brt_recv_from_result(op, &one, receive(op, &(brt_batch_args){&one, NULL, 1}));
}

static brt_result receive_batch(brt_op *op)
{
    return receive(op, brt_batch_args_of(op));
}

const brt_system_op brt_system_recv_from = {.attempt = receive_one, .waits = true};
const brt_system_op brt_system_recv_batch = {.attempt = receive_batch, .waits = true};

/* ---- Sending ----
 * Sending datagrams, by sendmmsg. A single one is a batch of one, and a run is one message. */

#define MESSAGES 64
#define VECTORS 256
#define SEND_CONTROL_ROOM (CMSG_SPACE(sizeof(struct in6_pktinfo)) + 2 * CMSG_SPACE(sizeof(int)))

typedef struct chunk {
    berth_handle *handle;
    int classes[2]; /* the socket's own traffic class for IPv6 and IPv4, or -1 until it is needed */
    struct mmsghdr messages[MESSAGES];
    uint8_t lengths[MESSAGES]; /* in datagrams */
    brt_sockaddr addresses[MESSAGES];
    _Alignas(struct cmsghdr) char controls[MESSAGES][SEND_CONTROL_ROOM];
    struct iovec vectors[VECTORS];
} chunk;

static void add_control(struct msghdr *message, int level, int type, const void *data, size_t size)
{
    struct cmsghdr *control = (void *)((char *)message->msg_control + message->msg_controllen);
    memset(control, 0, CMSG_SPACE(size));
    *control = (struct cmsghdr){.cmsg_len = CMSG_LEN(size), .cmsg_level = level, .cmsg_type = type};
    memcpy(CMSG_DATA(control), data, size);
    message->msg_controllen += CMSG_SPACE(size);
}

/* The mark shares a byte with the DSCP, which must stay as the program has set it. */
static void add_ecn(chunk *into, struct msghdr *message, brt_departure way)
{
    int level = way.ipv4 ? IPPROTO_IP : IPPROTO_IPV6;
    int name = way.ipv4 ? IP_TOS : IPV6_TCLASS;
    int *own = &into->classes[way.ipv4];
    if (*own < 0) {
        *own = 0;
        getsockopt(brt_handle_fd(into->handle), level, name, own, &(socklen_t){sizeof *own});
    }
    add_control(message, level, name, &(int){(*own & 0xfc) | way.ecn}, sizeof(int));
}

static void add_source(struct msghdr *message, brt_departure way)
{
    if (way.ipv4) {
        struct in_pktinfo from = {.ipi_ifindex = (int)way.interface_index};
        memcpy(&from.ipi_spec_dst, way.source, sizeof from.ipi_spec_dst);
        add_control(message, IPPROTO_IP, IP_PKTINFO, &from, sizeof from);
    } else {
        struct in6_pktinfo from = {.ipi6_ifindex = way.interface_index};
        memcpy(&from.ipi6_addr, way.source, sizeof from.ipi6_addr);
        add_control(message, IPPROTO_IPV6, IPV6_PKTINFO, &from, sizeof from);
    }
}

/* Datagrams that adjoin in memory share a vector, which the kernel copies faster. */
static size_t gather(struct iovec *vectors, const berth_datagram *run, size_t length)
{
    struct iovec *last = vectors;
    *last = (struct iovec){run->data, run->bytes};
    for (size_t i = 1; i < length; i++) {
        if ((char *)last->iov_base + last->iov_len == run[i].data) {
            last->iov_len += run[i].bytes;
        } else {
            *++last = (struct iovec){run[i].data, run[i].bytes};
        }
    }
    return (size_t)(last - vectors) + 1;
}

/* Describes as much of the batch as fits, and gives the number of messages. */
static unsigned describe(chunk *into, const brt_batch_args *batch, bool runs)
{
    unsigned count = 0;
    size_t vectors = 0;
    for (size_t at = 0; at < batch->count && count < MESSAGES && vectors + BRT_RUN_MAX <= VECTORS;
         at += into->lengths[count++]) {
        const berth_datagram *first = &batch->datagrams[at];
        size_t length = runs ? brt_run_length(batch, at) : 1;
        socklen_t named = brt_sockaddr_from(&first->address, &into->addresses[count]);
        struct msghdr *message = &into->messages[count].msg_hdr;
        *message = (struct msghdr){.msg_name = named ? &into->addresses[count] : NULL,
                                   .msg_namelen = named,
                                   .msg_iov = &into->vectors[vectors],
                                   .msg_control = into->controls[count]};
        message->msg_iovlen = gather(message->msg_iov, first, length);
        vectors += message->msg_iovlen;
        into->lengths[count] = (uint8_t)length;
        if (length > 1) {
            uint16_t segment = (uint16_t)first->bytes;
            add_control(message, IPPROTO_UDP, UDP_SEGMENT, &segment, sizeof segment);
        }
        brt_departure way = brt_departure_of(into->handle, batch, at);
        if (way.steered) {
            add_source(message, way);
        }
        if (way.ecn) {
            add_ecn(into, message, way);
        }
    }
    return count;
}

/* What a run can meet that its datagrams alone might not: a size above the route's MTU, a device or
 * tunnel that cannot segment, no memory for so large a packet. */
static bool refuses_run(int error)
{
    return error == EINVAL || error == EMSGSIZE || error == EIO || error == EOPNOTSUPP ||
           error == ENOBUFS || error == ENOMEM;
}

/* EAGAIN is also the answer when no port is free to bind the socket to, and no event follows that.
 */
static brt_result failure(berth_handle *handle, int error)
{
    berth_address own;
    bool unbound = error == EAGAIN && !brt_socket_address(handle, false, &own) && !own.port;
    return unbound ? brt_no_free_port() : brt_failure(error);
}

/* An error after the first message ends the step early, and the next step meets it again. */
static brt_result send_some(berth_handle *handle, const brt_batch_args *batch, bool runs)
{
    chunk out;
    out.handle = handle;
    out.classes[0] = out.classes[1] = -1;
    out.lengths[0] = 0;
    unsigned count = describe(&out, batch, runs);
    int sent = sendmmsg(brt_handle_fd(handle), out.messages, count, MSG_DONTWAIT | MSG_NOSIGNAL);
    if (sent < 0 && out.lengths[0] > 1 && refuses_run(errno)) {
        brt_segmenting_refused(&brt_udp_of(handle)->segmenting);
        return brt_outcome(BRT_AGAIN, 0);
    }
    if (sent < 0) {
        return failure(handle, errno);
    }
    size_t datagrams = 0;
    for (unsigned i = 0; i < count && (int)i < sent; i++) {
        datagrams += out.lengths[i];
    }
    return brt_outcome(BERTH_OK, datagrams);
}

static brt_result send_one(brt_op *op)
{
    const brt_send_to_args *args = brt_send_to_args_of(op);
    berth_datagram one = {.data = args->from.data, .bytes = args->from.size, .address = args->to};
    brt_result result = send_some(brt_op_handle(op), &(brt_batch_args){&one, NULL, 1}, false);
    return result.status ? result : brt_outcome(BERTH_OK, one.bytes);
}

/* A program that has set a segment size on the socket splits its sends by itself. */
static bool offers_segmenting(berth_handle *handle)
{
    int size = 0;
    return brt_port_uses(handle->home.port, BRT_UDP_SEND_OFFLOAD) &&
           !getsockopt(brt_handle_fd(handle), IPPROTO_UDP, UDP_SEGMENT, &size,
                       &(socklen_t){sizeof size}) &&
           !size;
}

static brt_result send_batch(brt_op *op)
{
    berth_handle *handle = brt_op_handle(op);
    bool runs = brt_segmenting_begin(&brt_udp_of(handle)->segmenting, op, offers_segmenting);
    return send_some(handle, brt_batch_args_of(op), runs);
}

const brt_system_op brt_system_send_to = {.attempt = send_one, .waits = true};
const brt_system_op brt_system_send_batch = {.attempt = send_batch, .waits = true};

/* Sending datagrams, by sendmmsg. A single one is a batch of one, and a run is one message. */
#include "kernel/features.h"
#include "net/address.h"
#include "net/socket.h"
#include "net/udp.h"
#include "step/step.h"

#include <string.h>

#define MESSAGES 64
#define VECTORS 256
#define CONTROL_ROOM (CMSG_SPACE(sizeof(struct in6_pktinfo)) + 2 * CMSG_SPACE(sizeof(int)))

typedef struct chunk {
    berth_handle *handle;
    int classes[2]; /* the socket's own traffic class for IPv6 and IPv4, or -1 until it is needed */
    struct mmsghdr messages[MESSAGES];
    uint8_t lengths[MESSAGES]; /* in datagrams */
    brt_sockaddr addresses[MESSAGES];
    _Alignas(struct cmsghdr) char controls[MESSAGES][CONTROL_ROOM];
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

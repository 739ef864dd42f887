/* Receiving datagrams, by recvmmsg. A single one is a batch of one.
 *
 * Plain ones go straight into the program's buffers. A message that may be a run, or that has info,
 * goes whole into the socket's inbox, and is handed out from there to this receive and the next
 * ones. A step that leaves some behind has succeeded, so the next is attempted with no event. */
#include "net/address.h"
#include "net/udp.h"
#include "step/step.h"

#include <stdlib.h>
#include <string.h>

#define CHUNK 64
#define INBOX_MESSAGES 16

/* Enough for time stamps and the like too, which the program may have turned on. */
#define CONTROL_ROOM 512

typedef struct inbox_place {
    brt_message message;
    brt_sockaddr source;
    _Alignas(struct cmsghdr) char control[CONTROL_ROOM];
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
        if (at < CONTROL_ROOM) { /* one that reaches the end may have been cut short */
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

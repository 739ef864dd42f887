#include "handover/arrivals.h"

#include "handle/descriptor.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

/* Oldest first. A receive that begins below the limit may bring a whole message's more. */
typedef struct brt_arrivals {
    size_t count;
    brt_arrival all[BERTH_SOCKETS_ASIDE_MAX + BRT_RIGHTS_MAX];
} brt_arrivals;

size_t brt_rights_list(struct msghdr *message, int found[BRT_RIGHTS_MAX])
{
    size_t count = 0;
    for (struct cmsghdr *part = CMSG_FIRSTHDR(message); part; part = CMSG_NXTHDR(message, part)) {
        if (part->cmsg_level == SOL_SOCKET && part->cmsg_type == SCM_RIGHTS) {
            count = (part->cmsg_len - CMSG_LEN(0)) / sizeof *found;
            memcpy(found, CMSG_DATA(part), count * sizeof *found);
        }
    }
    return count;
}

void brt_close_all(const int *descriptors, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (descriptors[i] >= 0) {
            close(descriptors[i]);
        }
    }
}

static bool is_ip_socket(int descriptor)
{
    brt_identity is = {0};
    return !brt_descriptor_identify(descriptor, &is) &&
           (BRT_ON(TCP) | BRT_ON(TCP_LISTENER) | BRT_ON(UDP)) >> is.kind & 1;
}

static bool add(berth_handle *stream, brt_arrival arrival)
{
    brt_slot *slot = brt_slot_of(stream);
    bool wanted = arrival.socket < 0 || is_ip_socket(arrival.socket);
    if (wanted && !slot->arrivals) {
        slot->arrivals = calloc(1, sizeof *slot->arrivals);
    }
    if (!wanted || !slot->arrivals) {
        brt_close_all((int[]){arrival.socket, arrival.parcel}, 2);
        return !wanted;
    }
    slot->arrivals->all[slot->arrivals->count++] = arrival;
    return true;
}

bool brt_arrivals_add(berth_handle *stream, const int *descriptors, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (!add(stream, (brt_arrival){descriptors[i], -1})) {
            brt_close_all(descriptors + i + 1, count - i - 1);
            return false;
        }
    }
    return true;
}

const brt_arrival *brt_arrivals_first(berth_handle *stream)
{
    const brt_arrivals *self = brt_slot_of(stream)->arrivals;
    return self && self->count ? self->all : NULL;
}

void brt_arrivals_remove_first(berth_handle *stream)
{
    brt_arrivals *self = brt_slot_of(stream)->arrivals;
    memmove(self->all, self->all + 1, --self->count * sizeof *self->all);
}

void brt_arrivals_close(berth_handle *stream)
{
    brt_arrivals *self = brt_slot_of(stream)->arrivals;
    for (size_t i = 0; self && i < self->count; i++) {
        brt_close_all((int[]){self->all[i].socket, self->all[i].parcel}, 2);
    }
    free(self);
}

static unsigned char byte_at(const struct iovec *buffers, size_t offset)
{
    for (; offset >= buffers->iov_len; buffers++) {
        offset -= buffers->iov_len;
    }
    return ((const unsigned char *)buffers->iov_base)[offset];
}

/* The kernel ends a receive with the bytes that carry descriptors. */
brt_result brt_local_receive(berth_handle *stream, brt_remainder into)
{
    const brt_arrivals *self = brt_slot_of(stream)->arrivals;
    if (self && self->count >= BERTH_SOCKETS_ASIDE_MAX) {
        return brt_outcome(BERTH_TOO_MANY_HANDLES, 0);
    }
    brt_rights control;
    struct msghdr message = brt_remainder_message(&into);
    message.msg_control = &control;
    message.msg_controllen = sizeof control;
    ssize_t size =
        brt_or_error(recvmsg(brt_handle_fd(stream), &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC));
    if (size <= 0) {
        return brt_received(size);
    }
    int found[BRT_RIGHTS_MAX];
    size_t count = brt_rights_list(&message, found);
    bool dropped = message.msg_flags & MSG_CTRUNC;
    if (!count && dropped) {
        found[count++] = -1;
    }
    unsigned char last = count ? byte_at(message.msg_iov, (size_t)size - 1) : 0;
    bool has_parcel =
        last == BRT_CARRIER_WITH_PARCEL && count == 2 && fcntl(found[1], F_GET_SEALS) > 0;
    if (!(has_parcel ? add(stream, (brt_arrival){found[0], found[1]})
                     : brt_arrivals_add(stream, found, count))) {
        return brt_outcome(BERTH_NO_MEMORY, 0);
    }
    size -= last == BRT_CARRIER || has_parcel || (last == BRT_CARRIER_WITH_PARCEL && dropped);
    return size ? brt_received(size) : brt_outcome(BRT_AGAIN, 0);
}

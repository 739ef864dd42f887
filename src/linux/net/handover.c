/* Passing a socket through a local stream. */
#include "backend/handle.h"
#include "io/socket.h"
#include "net/net.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>

/* ---- Arrivals ---- */

/* Oldest first. A receive that begins below the limit may bring a whole message's more. */
typedef struct brt_arrivals {
    size_t count;
    brt_arrival all[BERTH_SOCKETS_ASIDE_MAX + BRT_RIGHTS_MAX];
} brt_arrivals;

/* Gives how many descriptors the message has brought. */
static size_t rights_list(struct msghdr *message, int found[BRT_RIGHTS_MAX])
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

static void close_all(const int *descriptors, size_t count)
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
        close_all((int[]){arrival.socket, arrival.unread_file}, 2);
        return !wanted;
    }
    slot->arrivals->all[slot->arrivals->count++] = arrival;
    return true;
}

/* Sets the IP sockets aside and closes the rest. With no memory it closes all, and gives false. */
static bool arrivals_add(berth_handle *stream, const int *descriptors, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (!add(stream, (brt_arrival){descriptors[i], -1})) {
            close_all(descriptors + i + 1, count - i - 1);
            return false;
        }
    }
    return true;
}

/* The oldest, or null. */
static const brt_arrival *arrivals_first(berth_handle *stream)
{
    const brt_arrivals *self = brt_slot_of(stream)->arrivals;
    return self && self->count ? self->all : NULL;
}

/* Its descriptors are then the caller's. */
static void arrivals_remove_first(berth_handle *stream)
{
    brt_arrivals *self = brt_slot_of(stream)->arrivals;
    memmove(self->all, self->all + 1, --self->count * sizeof *self->all);
}

void brt_arrivals_close(berth_handle *stream)
{
    brt_arrivals *self = brt_slot_of(stream)->arrivals;
    for (size_t i = 0; self && i < self->count; i++) {
        close_all((int[]){self->all[i].socket, self->all[i].unread_file}, 2);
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
    size_t count = rights_list(&message, found);
    bool dropped = message.msg_flags & MSG_CTRUNC;
    if (!count && dropped) {
        found[count++] = -1;
    }
    unsigned char last = count ? byte_at(message.msg_iov, (size_t)size - 1) : 0;
    bool has_unread =
        last == BRT_CARRIER_WITH_UNREAD && count == 2 && fcntl(found[1], F_GET_SEALS) > 0;
    if (!(has_unread ? add(stream, (brt_arrival){found[0], found[1]})
                     : arrivals_add(stream, found, count))) {
        return brt_outcome(BERTH_NO_MEMORY, 0);
    }
    size -= last == BRT_CARRIER || has_unread || (last == BRT_CARRIER_WITH_UNREAD && dropped);
    return size ? brt_received(size) : brt_outcome(BRT_AGAIN, 0);
}

/* ---- Sending and receiving ----
 * A socket travels as SCM_RIGHTS on one byte, as other programs send it. If berth holds unread
 * datagrams of its, they go in a sealed file in memory, as a second descriptor. */

#define SEALS (F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_WRITE)

enum { SOCKET, UNREAD_FILE, DESCRIPTORS };

/* A write beyond the limit on files would raise a signal. */
static berth_status write_unread(const brt_unread *unread, int *unread_file)
{
    size_t size = unread->end - unread->at;
    struct rlimit limit;
    if (!getrlimit(RLIMIT_FSIZE, &limit) && limit.rlim_cur < size) {
        return brt_fail(BERTH_TOO_LARGE, EFBIG);
    }
    int file = memfd_create("berth-datagrams", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (file < 0) {
        return brt_fail_errno();
    }
    berth_status status = write(file, unread->bytes + unread->at, size) == (ssize_t)size
                              ? brt_checked(fcntl(file, F_ADD_SEALS, SEALS))
                              : BERTH_NO_MEMORY;
    if (status) {
        close(file);
    } else {
        *unread_file = file;
    }
    return status;
}

berth_status brt_unread_pack(berth_handle *socket)
{
    brt_udp *udp = brt_udp_of(socket);
    if (udp->unread_file >= 0) {
        close(udp->unread_file);
        udp->unread_file = -1;
    }
    berth_status status = brt_udp_empty_inbox(udp);
    return status || udp->unread.at == udp->unread.end
               ? status
               : write_unread(&udp->unread, &udp->unread_file);
}

/* Only a file in memory has seals, so the read cannot block. Any other is refused. */
static berth_status read_unread(int unread_file, brt_unread *unread)
{
    struct stat about;
    if (fcntl(unread_file, F_GET_SEALS) != SEALS || fstat(unread_file, &about) || !about.st_size ||
        (uint64_t)about.st_size > BRT_UNREAD_MAX) {
        return BERTH_OK;
    }
    free(unread->bytes);
    *unread = (brt_unread){.bytes = malloc((size_t)about.st_size)};
    if (!unread->bytes) {
        return BERTH_NO_MEMORY;
    }
    ssize_t size = pread(unread_file, unread->bytes, (size_t)about.st_size, 0);
    unread->end = size < 0 ? 0 : (size_t)size;
    return BERTH_OK;
}

static brt_result attempt_send(brt_op *op)
{
    berth_handle *socket = brt_handover_args_of(op)->socket;
    int unread_file = socket->is.kind == BRT_HANDLE_UDP ? brt_udp_of(socket)->unread_file : -1;
    int descriptors[DESCRIPTORS] = {[SOCKET] = brt_handle_fd(socket), [UNREAD_FILE] = unread_file};
    size_t size = unread_file < 0 ? sizeof(int) : sizeof descriptors;
    unsigned char byte = unread_file < 0 ? BRT_CARRIER : BRT_CARRIER_WITH_UNREAD;
    brt_rights control = {.room = {0}};
    control.header.cmsg_len = CMSG_LEN(size);
    control.header.cmsg_level = SOL_SOCKET;
    control.header.cmsg_type = SCM_RIGHTS;
    memcpy(CMSG_DATA(&control.header), descriptors, size);
    struct msghdr message = {.msg_iov = &(struct iovec){&byte, 1},
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = CMSG_SPACE(size)};
    if (sendmsg(brt_op_fd(op), &message, MSG_DONTWAIT | MSG_NOSIGNAL) >= 0) {
        return brt_outcome(BERTH_OK, 0);
    }
    return errno == ETOOMANYREFS
               ? (brt_result){.status = BERTH_TOO_MANY_HANDLES, .native_error = ETOOMANYREFS}
               : brt_failure(errno);
}

/* Some sandboxes leave a descriptor out without setting MSG_CTRUNC. */
static bool none_is_free(const brt_op *op)
{
    int spare = fcntl(brt_op_fd(op), F_DUPFD_CLOEXEC, 0);
    if (spare >= 0) {
        close(spare);
    }
    return spare < 0;
}

static brt_result take_arrival(brt_op *op, brt_arrival arrival)
{
    if (arrival.unread_file >= 0) {
        berth_status status = read_unread(arrival.unread_file, &brt_handover_args_of(op)->unread);
        if (status) {
            return brt_outcome((int)status, 0);
        }
        close(arrival.unread_file);
    }
    arrivals_remove_first(brt_op_handle(op));
    return arrival.socket < 0 ? brt_failure(EMFILE) : (brt_result){.opened = arrival.socket};
}

/* A peek makes the descriptor too. So plain bytes stay in the stream, and so does a socket for
 * which no descriptor is free, which a real receive would destroy. */
static brt_result attempt_recv(brt_op *op)
{
    const brt_arrival *arrival = arrivals_first(brt_op_handle(op));
    if (arrival) {
        return take_arrival(op, *arrival);
    }
    unsigned char byte;
    brt_rights control;
    struct msghdr message = {.msg_iov = &(struct iovec){&byte, 1},
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = sizeof control};
    int flags = MSG_PEEK | MSG_DONTWAIT | MSG_CMSG_CLOEXEC;
    ssize_t count = brt_or_error(recvmsg(brt_op_fd(op), &message, flags));
    if (count <= 0) {
        return brt_received(count);
    }
    int got[BRT_RIGHTS_MAX];
    size_t all = rights_list(&message, got);
    size_t expected = byte == BRT_CARRIER_WITH_UNREAD ? DESCRIPTORS : 1;
    size_t kept = all < expected ? all : expected;
    brt_result result = brt_outcome(kept ? BERTH_OK : BERTH_INVALID_ARGUMENT, 0);
    if (kept < expected && ((message.msg_flags & MSG_CTRUNC) || none_is_free(op))) {
        result = brt_failure(EMFILE);
    }
    if (kept > UNREAD_FILE) {
        result.status = read_unread(got[UNREAD_FILE], &brt_handover_args_of(op)->unread);
        close(got[UNREAD_FILE]);
    }
    if (!result.status) {
        count = brt_recv_now(brt_op_fd(op), &byte, 1);
        result = count > 0 ? (brt_result){.opened = got[SOCKET]} : brt_received(count);
    }
    if (result.status) {
        close_all(got + kept, all - kept);
    } else if (!arrivals_add(brt_op_handle(op), got + kept, all - kept)) {
        result = brt_outcome(BERTH_NO_MEMORY, 0);
    }
    if (result.status && kept) {
        close(got[SOCKET]);
    }
    return result;
}

const brt_system_op brt_system_send_socket = {.attempt = attempt_send, .waits = true};
const brt_system_op brt_system_recv_socket = {.attempt = attempt_recv, .waits = true};

/* Sending and receiving datagrams. */
#include "io/datagram.h"

#include "io/system.h"
#include "process/await_stack.h"

#include <stdlib.h>
#include <string.h>

/* ---- Datagrams ---- */

#define RECEIVING .handles = BRT_ON(UDP), .queue = BRT_INBOUND, .traits = BRT_MAY_INLINE
#define SENDING .handles = BRT_ON(UDP), .queue = BRT_OUTBOUND, .traits = BRT_MAY_INLINE | BRT_DRAINS

static void one_admitted(brt_op *op)
{
    brt_backlog_add(op, brt_send_to_args_of(op)->from.size);
}

static void one_clean_up(brt_op *op)
{
    brt_backlog_remove(op, brt_send_to_args_of(op)->from.size);
}

static uint64_t bytes_of_first(const brt_op *op, size_t count)
{
    uint64_t bytes = 0;
    for (size_t i = 0; i < count; i++) {
        bytes += brt_batch_args_of(op)->datagrams[i].bytes;
    }
    return bytes;
}

static void batch_admitted(brt_op *op)
{
    brt_backlog_add(op, bytes_of_first(op, brt_batch_args_of(op)->count));
}

/* The array of a batch that was refused may not be there to read. */
static void batch_clean_up(brt_op *op)
{
    if (op->flags & BRT_ON_HANDLE) {
        brt_backlog_remove(op, bytes_of_first(op, brt_batch_args_of(op)->count));
    }
}

static brt_next advance_send_batch(brt_op *op, brt_result result)
{
    brt_batch_args *args = brt_batch_args_of(op);
    size_t sent = (size_t)brt_step_count(op, result.bytes);
    BRT_ASSERT(sent <= args->count);
    brt_backlog_remove(op, bytes_of_first(op, sent));
    *args = (brt_batch_args){args->datagrams + sent, args->infos ? args->infos + sent : NULL,
                             args->count - sent};
    return brt_step_classify(op, result, args->count);
}

static berth_status keep_batch_in_place(void *args)
{
    brt_batch_args *batch = args;
    bool refused = brt_keep_in_place(&batch->datagrams) || brt_keep_in_place(&batch->infos);
    for (size_t i = 0; !refused && i < batch->count; i++) {
        refused = brt_keep_in_place(&batch->datagrams[i].data);
    }
    return brt_unless(!refused);
}

static const brt_provider recv_from_provider = {
    .name = "recv_from",
    RECEIVING,
    BRT_SYSTEM_STEPS(brt_system_recv_from),
    .start = brt_step_start,
    .advance = brt_step_advance,
    .memory = {BRT_IN_PLACE(brt_recv_from_args, into.data), BRT_IN_PLACE(brt_recv_from_args, from)},
};

static const brt_provider send_to_provider = {
    .name = "send_to",
    SENDING,
    BRT_SYSTEM_STEPS(brt_system_send_to),
    .admitted = one_admitted,
    .clean_up = one_clean_up,
    .start = brt_step_start,
    .advance = brt_step_advance,
    .memory = {BRT_COPIED(brt_send_to_args, from)},
};

static const brt_provider recv_batch_provider = {
    .name = "recv_batch",
    RECEIVING,
    BRT_SYSTEM_STEPS(brt_system_recv_batch),
    .start = brt_step_start,
    .advance = brt_step_advance,
    .memory = {{keep_batch_in_place, 0}},
};

static const brt_provider send_batch_provider = {
    .name = "send_batch",
    SENDING,
    BRT_SYSTEM_STEPS(brt_system_send_batch),
    .admitted = batch_admitted,
    .clean_up = batch_clean_up,
    .start = brt_step_start,
    .advance = advance_send_batch,
    .memory = {{keep_batch_in_place, 0}},
};

static bool can_reach(const berth_handle *socket, const berth_address *to)
{
    return socket && to && (!to->family || to->family == socket->is.family);
}

berth_status berth_recv_from(berth_handle *socket, berth_ticket *ticket, void *data, size_t size,
                             berth_address *from)
{
    berth_status status = brt_op_claim(ticket, &recv_from_provider);
    if (status) {
        return status;
    }
    brt_op *op = brt_op_of(ticket);
    *brt_recv_from_args_of(op) = (brt_recv_from_args){{data, size}, from};
    return brt_start_on_handle(socket, op, brt_unless(data && size));
}

berth_status berth_send_to(berth_handle *socket, berth_ticket *ticket, const void *data,
                           size_t size, const berth_address *to)
{
    berth_status status = brt_op_claim(ticket, &send_to_provider);
    if (status) {
        return status;
    }
    brt_op *op = brt_op_of(ticket);
    if (!can_reach(socket, to) || (size && !data)) {
        return brt_op_refuse(op, BERTH_INVALID_ARGUMENT);
    }
    *brt_send_to_args_of(op) = (brt_send_to_args){{(void *)data, size}, *to};
    return brt_start_on_handle(socket, op, BERTH_OK);
}

static const uint8_t mapped_prefix[12] = {[10] = 0xff, [11] = 0xff};

static bool is_mapped(const berth_address *address)
{
    return address->family == BERTH_IPV6 &&
           !memcmp(address->bytes, mapped_prefix, sizeof mapped_prefix);
}

/* For two addresses of one family: an IPv6 one may stand for an IPv4 one. */
static bool same_ip_version(const berth_address *a, const berth_address *b)
{
    return is_mapped(a) == is_mapped(b);
}

static bool can_send_with(const berth_handle *socket, const berth_datagram_info *info,
                          const berth_address *to)
{
    static const uint8_t zeros[sizeof info->reserved] = {0};
    return can_reach(socket, &info->local) && info->send_ecn < BERTH_ECN_CE &&
           (!info->local.family || !to->family || same_ip_version(&info->local, to)) &&
           !memcmp(info->reserved, zeros, sizeof zeros);
}

/* `refusal` is the error that the caller found in the arguments, or BERTH_OK. */
static berth_status start_batch(berth_handle *socket, berth_ticket *ticket,
                                const brt_provider *provider, brt_batch_args batch,
                                berth_status refusal)
{
    berth_status status = brt_op_claim(ticket, provider);
    if (status) {
        return status;
    }
    bool valid = batch.datagrams && batch.count && batch.count <= BERTH_DATAGRAM_BATCH_MAX;
    for (size_t i = 0; valid && i < batch.count; i++) {
        const berth_datagram *one = &batch.datagrams[i];
        valid = provider == &recv_batch_provider
                    ? one->data && one->size
                    : (one->data || !one->bytes) && can_reach(socket, &one->address) &&
                          (!batch.infos || can_send_with(socket, &batch.infos[i], &one->address));
    }
    brt_op *op = brt_op_of(ticket);
    *brt_batch_args_of(op) = batch;
    return brt_start_on_handle(socket, op, refusal ? refusal : brt_unless(valid));
}

berth_status berth_recv_batch(berth_handle *socket, berth_ticket *ticket, berth_datagram *datagrams,
                              size_t count)
{
    brt_batch_args batch = {datagrams, NULL, count};
    return start_batch(socket, ticket, &recv_batch_provider, batch, BERTH_OK);
}

berth_status berth_send_batch(berth_handle *socket, berth_ticket *ticket,
                              const berth_datagram *datagrams, size_t count)
{
    brt_batch_args batch = {(berth_datagram *)datagrams, NULL, count};
    return start_batch(socket, ticket, &send_batch_provider, batch, BERTH_OK);
}

berth_status berth_recv_batch_info(berth_handle *socket, berth_ticket *ticket,
                                   berth_datagram *datagrams, berth_datagram_info *infos,
                                   size_t count)
{
    int32_t recorded = 0;
    berth_status status = brt_handle_lock(socket, BRT_ON(UDP));
    if (!status) {
        const brt_sync_calls *calls = socket->home.port->backend->sync_calls;
        status = brt_handle_unlock_with(
            socket, calls->get_option(socket, BERTH_OPTION_DATAGRAM_INFO, &recorded));
    }
    brt_batch_args batch = {datagrams, infos, count};
    return start_batch(socket, ticket, &recv_batch_provider, batch,
                       status ? status : brt_unless(infos && recorded));
}

berth_status berth_send_batch_info(berth_handle *socket, berth_ticket *ticket,
                                   const berth_datagram *datagrams,
                                   const berth_datagram_info *infos, size_t count)
{
    brt_batch_args batch = {(berth_datagram *)datagrams, (berth_datagram_info *)infos, count};
    return start_batch(socket, ticket, &send_batch_provider, batch, brt_unless(infos));
}

/* ---- Offload ---- */

/* A run must fit one IP packet, with room for options and extension headers. */
#define RUN_BYTES_MAX 65000

#define PLAIN_STEPS 64

/* Null for an address that is not IPv4 in either form. */
static const uint8_t *ipv4_bytes(const berth_address *address)
{
    if (is_mapped(address)) {
        return address->bytes + sizeof mapped_prefix;
    }
    return address->family == BERTH_IPV4 ? address->bytes : NULL;
}

static bool is_multicast(const berth_address *address)
{
    const uint8_t *ipv4 = ipv4_bytes(address);
    return ipv4 ? ipv4[0] >> 4 == 14 : address->family && address->bytes[0] == 0xff;
}

/* A program need not have set the bytes that an address does not use. */
static bool same_address(const berth_address *a, const berth_address *b)
{
    if (a->family != b->family || !a->family) {
        return a->family == b->family;
    }
    return a->port == b->port &&
           (a->family == BERTH_IPV4 ? !memcmp(a->bytes, b->bytes, 4)
                                    : a->scope == b->scope && !memcmp(a->bytes, b->bytes, 16));
}

static bool leave_alike(const berth_datagram_info *a, const berth_datagram_info *b)
{
    return same_address(&a->local, &b->local) && a->interface_index == b->interface_index &&
           a->to_group == b->to_group && a->send_ecn == b->send_ecn;
}

size_t brt_run_length(const brt_batch_args *batch, size_t first)
{
    const berth_datagram *run = batch->datagrams + first;
    size_t most = batch->count - first < BRT_RUN_MAX ? batch->count - first : BRT_RUN_MAX;
    size_t total = run->bytes;
    size_t length = 1;
    if (total > RUN_BYTES_MAX) {
        return length;
    }
    for (; length < most && run[length - 1].bytes == run->bytes; length++) {
        const berth_datagram *next = &run[length];
        total += next->bytes;
        if (!next->bytes || next->bytes > run->bytes || total > RUN_BYTES_MAX ||
            !same_address(&next->address, &run->address) ||
            (batch->infos && !leave_alike(&batch->infos[first + length], &batch->infos[first]))) {
            break;
        }
    }
    return length;
}

bool brt_segmenting_begin(brt_segmenting *state, const brt_op *op,
                          bool (*offers)(berth_handle *handle))
{
    if (!state->wanted || brt_batch_args_of(op)->count < 2) {
        return false;
    }
    if (!state->asked) {
        state->asked = true;
        state->offered = offers(brt_op_handle(op));
    }
    if (state->plain_steps) {
        state->plain_steps--;
        return false;
    }
    return state->offered;
}

void brt_segmenting_refused(brt_segmenting *state)
{
    state->plain_steps = PLAIN_STEPS;
}

size_t brt_message_take(brt_message *message, const brt_batch_args *batch, size_t done)
{
    for (; message->next && done < batch->count; done++) {
        berth_datagram *into = &batch->datagrams[done];
        bool is_last = !message->segment || message->left <= message->segment;
        size_t size = is_last ? message->left : message->segment;
        into->truncated = size > into->size;
        into->bytes = into->truncated ? into->size : size;
        into->address = message->source;
        memcpy(into->data, message->next, into->bytes);
        if (batch->infos) {
            batch->infos[done] = message->info;
        }
        message->left -= size;
        message->next = is_last ? NULL : message->next + size;
    }
    return done;
}

/* Comes before the bytes of each datagram in a brt_unread. Programs of every width agree on it. */
typedef struct unread_header {
    uint32_t size;
    berth_address source;
    berth_datagram_info info;
} unread_header;

berth_status brt_unread_add(brt_unread *unread, brt_message *message)
{
    if (!message->next) {
        return BERTH_OK;
    }
    size_t most = message->segment ? message->left / message->segment + 1 : 1;
    size_t kept = unread->end - unread->at;
    char *bytes = calloc(1, kept + most * sizeof(unread_header) + message->left);
    if (!bytes) {
        return BERTH_NO_MEMORY;
    }
    if (kept) {
        memcpy(bytes, unread->bytes + unread->at, kept);
    }
    free(unread->bytes);
    *unread = (brt_unread){bytes, 0, kept};
    while (message->next) {
        berth_datagram one = {.data = bytes + unread->end + sizeof(unread_header),
                              .size = message->left};
        brt_message_take(message, &(brt_batch_args){&one, NULL, 1}, 0);
        unread_header header = {(uint32_t)one.bytes, message->source, message->info};
        memcpy(bytes + unread->end, &header, sizeof header);
        unread->end += sizeof header + one.bytes;
    }
    return BERTH_OK;
}

size_t brt_unread_take(brt_unread *unread, const brt_batch_args *batch)
{
    size_t done = 0;
    while (unread->bytes && done < batch->count) {
        unread_header header;
        size_t left = unread->end - unread->at;
        if (left >= sizeof header) {
            memcpy(&header, unread->bytes + unread->at, sizeof header);
        }
        if (left < sizeof header || header.size > left - sizeof header ||
            !brt_family_valid(header.source.family)) {
            free(unread->bytes);
            *unread = (brt_unread){0};
            break;
        }
        brt_message message = {unread->bytes + unread->at + sizeof header, header.size, 0,
                               header.source, header.info};
        done = brt_message_take(&message, batch, done);
        unread->at += sizeof header + header.size;
    }
    return done;
}

void brt_message_came_to(brt_message *message, unsigned family, const void *bytes,
                         uint32_t interface_index, bool broadcast)
{
    berth_address local = {.family = message->source.family};
    if (family == BERTH_IPV6) {
        memcpy(local.bytes, bytes, sizeof local.bytes);
        bool link_local = local.bytes[0] == 0xfe && (local.bytes[1] & 0xc0) == 0x80;
        local.scope = link_local ? interface_index : 0;
    } else if (local.family == BERTH_IPV6) {
        memcpy(local.bytes, mapped_prefix, sizeof mapped_prefix);
        memcpy(local.bytes + sizeof mapped_prefix, bytes, 4);
    } else {
        memcpy(local.bytes, bytes, 4);
    }
    message->info.local = local;
    message->info.interface_index = interface_index;
    message->info.to_group |= broadcast || is_multicast(&local);
}

static bool goes_by_ipv4(berth_handle *handle, const berth_address *to)
{
    berth_address peer = {0};
    if (handle->is.family == BERTH_IPV6 && !to->family) {
        handle->home.port->backend->sync_calls->address(handle, true, &peer);
    }
    return handle->is.family == BERTH_IPV4 || is_mapped(to) || is_mapped(&peer);
}

/* The interface is left out when a source address is given. It would override the routes, and a
 * reply may have to leave by another interface than its request came in on. */
brt_departure brt_departure_of(berth_handle *handle, const brt_batch_args *batch, size_t index)
{
    const berth_datagram_info *info = batch->infos ? &batch->infos[index] : NULL;
    if (!info || !(info->local.family || info->interface_index || info->send_ecn)) {
        return (brt_departure){0};
    }
    brt_departure way = {.ecn = info->send_ecn};
    if (!info->local.family || info->to_group) {
        way.ipv4 = goes_by_ipv4(handle, &batch->datagrams[index].address);
        way.steered = info->interface_index;
        way.interface_index = info->interface_index;
        return way;
    }
    const uint8_t *ipv4 = ipv4_bytes(&info->local);
    way.ipv4 = ipv4;
    way.steered = true;
    way.interface_index = ipv4 ? 0 : info->local.scope;
    memcpy(way.source, ipv4 ? ipv4 : info->local.bytes, ipv4 ? 4 : sizeof way.source);
    return way;
}

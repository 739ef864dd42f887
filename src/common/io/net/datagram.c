#include "io/net/datagram.h"

#include "io/backlog.h"
#include "io/net/offload.h"
#include "process/await_stack.h"

#include <string.h>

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

static bool can_send_with(const berth_handle *socket, const berth_datagram_info *info,
                          const berth_address *to)
{
    static const uint8_t zeros[sizeof info->reserved] = {0};
    return can_reach(socket, &info->local) && info->send_ecn < BERTH_ECN_CE &&
           (!info->local.family || !to->family || brt_same_ip_version(&info->local, to)) &&
           !memcmp(info->reserved, zeros, sizeof zeros);
}

/* `objection` is what the caller has found wrong, if anything. */
static berth_status start_batch(berth_handle *socket, berth_ticket *ticket,
                                const brt_provider *provider, brt_batch_args batch,
                                berth_status objection)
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
    return brt_start_on_handle(socket, op, objection ? objection : brt_unless(valid));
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

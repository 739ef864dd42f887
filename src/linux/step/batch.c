/* Making the steps of many handles in one call. */
#include "io/stream.h"
#include "step/ring.h"

static ssize_t transfer_alone(const brt_transfer *one)
{
    if (one->kind == BRT_TRANSFER_READ) {
        struct iovec into = {one->data, one->size};
        return brt_or_error(preadv2(one->descriptor, &into, 1, (off_t)one->offset, RWF_NOWAIT));
    }
    return one->kind == BRT_TRANSFER_SEND ? brt_send_now(one->descriptor, one->data, one->size)
                                          : brt_recv_now(one->descriptor, one->data, one->size);
}

/* A step that found its socket not ready is started again, and then waits. */
static brt_result result_of(brt_op *op, const brt_transfer *made)
{
    brt_result result = made->result > 0 ? brt_outcome(BERTH_OK, (uint64_t)made->result)
                        : made->kind == BRT_TRANSFER_SEND
                            ? brt_sent(made->result)
                            : brt_entry_of(op)->batch_failed(op, made->result);
    berth_handle *handle = brt_op_handle(op);
    bool blocked = result.status == BRT_WOULD_BLOCK;
    result = blocked ? brt_outcome(BRT_AGAIN, 0) : result;
    if (made->kind == BRT_TRANSFER_RECV && !blocked &&
        (result.status || !brt_read_emptied(handle, result.bytes, made->size))) {
        brt_store_relaxed(&brt_slot_of(handle)->readiness[0], BRT_READY);
    }
    const brt_overlay *overlay = brt_overlay_of(handle);
    return overlay ? overlay->transport->sent(op, result) : result;
}

void brt_batch_make(brt_op **ops, brt_result *results, size_t count)
{
    BRT_ASSERT(count && count <= BRT_RING_ENTRIES);
    brt_transfer *transfers[BRT_RING_ENTRIES];
    for (size_t i = 0; i < count; i++) {
        transfers[i] = brt_transfer_of(ops[i]);
    }
    bool has_ring = count > 1 && brt_serving(brt_op_port(ops[0]));
    for (size_t i = has_ring ? brt_ring_transfer(transfers, count) : 0; i < count; i++) {
        transfers[i]->result = (int32_t)transfer_alone(transfers[i]);
    }
    for (size_t i = 0; i < count; i++) {
        results[i] = result_of(ops[i], transfers[i]);
    }
}

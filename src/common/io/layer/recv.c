/* Receiving from a layered stream. The layer decodes straight into the program's buffers, and only
 * while an operation has them, so one that is stopped has taken nothing. */
#include "io/stream/recv.h"
#include "io/layer/wire.h"
#include "io/stream/recv_pooled.h"

/* Gives 0 if the layer needs more input, or has ended. */
static size_t read_some(berth_wire *wire, char *data, size_t size)
{
    if (wire->has_peeked) {
        wire->has_peeked = false;
        *data = wire->peeked;
        return 1;
    }
    if (wire->shaking || wire->read_end.status) {
        return 0;
    }
    size_t count = 0;
    berth_status status = wire->layer->read(wire->state, wire, data, size, &count);
    wire->read_end.status = count > size ? BERTH_INVALID_ARGUMENT : brt_layer_status(status);
    return wire->read_end.status ? 0 : count;
}

static uint64_t fill(berth_wire *wire, brt_cursor *into)
{
    uint64_t total = 0;
    for (size_t count = 1; count && !brt_cursor_at_end(into); total += count) {
        berth_buffer room = brt_cursor_remainder(into).first;
        count = read_some(wire, room.data, room.size);
        brt_cursor_advance(into, count);
    }
    return total;
}

/* An error that came after some bytes is left for the next receive. */
static brt_next conclude_or_wait(berth_wire *wire, brt_op *op)
{
    if (wire->shaking) {
        return brt_layer_park(op);
    }
    brt_wire_flush(wire);
    if (!op->done && !wire->read_end.status) {
        wire->read_end = brt_wire_await_input(wire);
    }
    if (!op->done && !wire->read_end.status) {
        return brt_layer_park(op);
    }
    wire->has_read = true;
    return op->done ? BRT_OVER : brt_layer_end(op, wire->read_end);
}

static brt_next start(brt_op *op)
{
    berth_wire *wire = brt_op_wire(op);
    op->done = fill(wire, &brt_recv_args_of(op)->into);
    return conclude_or_wait(wire, op);
}

/* With the pool dry, one byte is read ahead, to learn whether there is any to wait with. */
static brt_next start_pooled(brt_op *op)
{
    berth_wire *wire = brt_op_wire(op);
    brt_recv_pooled_args *args = brt_recv_pooled_args_of(op);
    void *buffer = brt_buffer_take(args->pool);
    if (buffer) {
        brt_cursor into = brt_cursor_over(buffer, brt_buffer_size(args->pool));
        op->done = fill(wire, &into);
        args->buffer = op->done ? buffer : NULL;
        berth_buffer_release(args->pool, op->done ? NULL : buffer);
        return conclude_or_wait(wire, op);
    }
    wire->has_peeked = wire->has_peeked || read_some(wire, &wire->peeked, 1);
    if (!wire->has_peeked) {
        return conclude_or_wait(wire, op);
    }
    brt_wire_flush(wire);
    if (!brt_buffer_await(args->pool, op)) {
        return BRT_GO_ON;
    }
    op->progress = BRT_AWAITS_BUFFER;
    return BRT_UNDER_WAY;
}

static bool withdraw(brt_op *op)
{
    if (op->progress == BRT_AWAITS_BUFFER) {
        brt_buffer_give_up(brt_recv_pooled_args_of(op)->pool, op);
    }
    return true;
}

static void describe(const brt_op *op, berth_completion *completion)
{
    completion->buffer = brt_recv_pooled_args_of(op)->buffer;
}

const brt_provider brt_layer_recv = {
    .name = "recv",
    .handles = BRT_ON(LAYER),
    .queue = BRT_INBOUND,
    .traits = BRT_MAY_INLINE,
    .start = start,
    .advance = brt_layer_retry,
    .withdraw = withdraw,
    .memory = {BRT_DESTINATIONS(brt_recv_args, into)},
};

const brt_provider brt_layer_recv_pooled = {
    .name = "recv_pooled",
    .handles = BRT_ON(LAYER),
    .queue = BRT_INBOUND,
    .traits = BRT_MAY_INLINE,
    .start = start_pooled,
    .advance = brt_layer_retry,
    .withdraw = withdraw,
    .describe = describe,
};

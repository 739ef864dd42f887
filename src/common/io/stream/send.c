#include "io/stream/send.h"

#include "io/backlog.h"
#include "io/gather.h"
#include "io/layer/layer.h"
#include "io/stream/connection.h"

size_t brt_send_gather(const brt_op *op, berth_buffer buffers[BRT_GATHER_MAX], size_t size_max)
{
    size_t count = 0;
    uint64_t total = 0;
    for (size_t sends = 0; op && sends < BRT_GATHER_MAX; op = brt_op_to_gather(op), sends++) {
        brt_send_args args = *brt_send_args_of(op);
        total += args.left;
        if (sends && total > size_max) {
            break;
        }
        while (!brt_cursor_at_end(&args.from)) {
            if (count == BRT_GATHER_MAX) {
                return count;
            }
            buffers[count] = brt_cursor_remainder(&args.from).first;
            brt_cursor_advance(&args.from, buffers[count++].size);
        }
    }
    return count;
}

static void admitted(brt_op *op)
{
    brt_backlog_add(op, brt_send_args_of(op)->left);
}

static brt_next start(brt_op *op)
{
    if (brt_op_handle(op)->flags & BRT_HANDLE_BROKEN) {
        return brt_op_end(op, BERTH_STREAM_BROKEN, 0);
    }
    return brt_cursor_at_end(&brt_send_args_of(op)->from) ? BRT_OVER : brt_step_start(op);
}

/* Gives what is left of `bytes`. */
static inline uint64_t take_share(brt_op *op, uint64_t bytes)
{
    brt_send_args *args = brt_send_args_of(op);
    uint64_t share = bytes < args->left ? bytes : args->left;
    brt_cursor_advance(&args->from, share);
    args->left -= share;
    op->done += share;
    brt_backlog_remove(op, share);
    return bytes - share;
}

static brt_next advance(brt_op *op, brt_result result)
{
    if (result.bytes == BERTH_BYTES_UNKNOWN) {
        op->done = BERTH_BYTES_UNKNOWN;
    } else {
        brt_op *next = op;
        for (uint64_t bytes = result.bytes; (bytes = take_share(next, bytes));) {
            next = brt_op_to_gather(next);
            BRT_ASSERT(next && !result.status);
        }
    }
    return brt_stream_classify(op, result, brt_send_args_of(op)->left);
}

static void clean_up(brt_op *op)
{
    brt_backlog_remove(op, brt_send_args_of(op)->left);
}

static const brt_provider provider = {
    .name = "send",
    .handles = BRT_ON_STREAMS,
    .queue = BRT_OUTBOUND,
    .traits = BRT_MAY_INLINE | BRT_DRAINS | BRT_NEEDS_OUTPUT | BRT_LEAVES_HOLE,
    BRT_SYSTEM_STEPS(brt_system_send),
    .admitted = admitted,
    .start = start,
    .advance = advance,
    .clean_up = clean_up,
    .memory = {BRT_SOURCES(brt_send_args, from)},
};

static inline berth_status send_buffers(berth_handle *stream, berth_ticket *ticket,
                                        const berth_buffer *buffers, size_t count)
{
    berth_status status =
        brt_op_claim(ticket, brt_is_layered(stream) ? &brt_layer_send : &provider);
    if (status) {
        return status;
    }
    brt_op *op = brt_op_of(ticket);
    brt_send_args *args = brt_send_args_of(op);
    status = brt_cursor_set(&args->from, buffers, count, &args->left);
    return brt_start_on_handle(stream, op, status);
}

berth_status berth_send(berth_handle *stream, berth_ticket *ticket, const void *data, size_t size)
{
    return stream && stream->is.kind == BRT_HANDLE_UDP
               ? berth_send_to(stream, ticket, data, size, &(berth_address){0})
               : send_buffers(stream, ticket, &(berth_buffer){(void *)data, size}, 1);
}

berth_status berth_sendv(berth_handle *stream, berth_ticket *ticket, const berth_buffer *buffers,
                         size_t count)
{
    return send_buffers(stream, ticket, buffers, count);
}

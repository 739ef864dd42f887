/* Layered streams, such as TLS. */
#include "core/core.h"
#include "io/buffers.h"
#include "io/handle.h"
#include "io/relay.h"
#include "io/stream.h"
#include "threads/threads.h"

#include <stdlib.h>
#include <string.h>

/* ---- State ----
 * A layered stream's record: the transport that makes its steps out of the stream beneath.
 *
 * It is a parent, guarded by the layered handle's lock. That comes before the lock of the stream
 * beneath, and that of a file being sent. The inner operations are the wire's, and no part of any
 * of the program's, so stopping one of those loses nothing. The handle's close ends only after that
 * of the stream beneath, and so after all of them.
 *
 * A step that has to wait is made again whenever an inner operation has completed. */

/*     SHAKING -> OPEN -> FINISHED (the layer has written its last) -> ENDED (and so has the wire)
 *
 * From any of them, CLOSED: only the close of the stream beneath is left. */
typedef enum brt_wire_state {
    BRT_WIRE_SHAKING,
    BRT_WIRE_OPEN,
    BRT_WIRE_FINISHED,
    BRT_WIRE_ENDED,
    BRT_WIRE_CLOSED
} brt_wire_state;

typedef struct brt_ending {
    berth_status status; /* BERTH_OK until it has come */
    int32_t native_error;
} brt_ending;

struct berth_wire {
    brt_overlay base;
    berth_handle *handle;
    const berth_layer *layer;
    void *layer_state;
    brt_wire_state state;
    berth_time deadline; /* for the handshake; afterwards, for what the close has to wait for */
    brt_ending handshake;
    berth_status (*blocking_call)(void *state); /* from when it is asked for until it is over */

    brt_block *input;     /* that the layer has yet to consume, or null */
    brt_ending input_end; /* of the stream beneath */
    brt_ending read_end;  /* of what the layer gives */
    bool has_read;        /* the program has had a byte, or the end */

    bool has_written;
    brt_block *output;  /* written, and not yet being sent */
    brt_block *sending; /* with the stream beneath */
    brt_block *staged;  /* a head, and the part of a file that is being read */
    uint64_t buffered;  /* how many of the program's bytes are in the first two */
    brt_ending write_end;

    berth_ticket receive, send; /* the second also half-closes */
    berth_ticket other; /* the blocking call; a file's read; the close of the stream beneath */
};

static inline berth_wire *wire_of(const berth_handle *handle)
{
    return BERTH_CONTAINER_OF(brt_overlay_of(handle), berth_wire, base);
}

/* ---- Steps ---- */

#define RECORD ((size_t)BERTH_LAYER_WRITE_MAX)

/* The most of the program's bytes that go into one send on the stream beneath. */
#define BATCH (2 * BRT_PIECE)

/* Stop reading while more than this is unsent: a peer could make the layer reply, and never read
 * the replies. */
#define ANSWERS_MAX ((size_t)64 * 1024)

/* How often a close tries again to have the layer finish. */
#define FINISH_PAUSE (10 * BERTH_MILLISECOND)

static const brt_result waits = {.status = BRT_SUBMITTED_STEP};

static berth_wire *wire_for(const brt_op *op)
{
    return wire_of(brt_op_handle(op));
}

static berth_port *port_of(const berth_wire *wire)
{
    return wire->handle->home.port;
}

static brt_result result_of(brt_ending ending)
{
    int status = ending.status == BERTH_CANCELLED ? BRT_CANCELLED_FOR_GOOD : (int)ending.status;
    return (brt_result){.status = status, .native_error = ending.native_error};
}

/* What a layer's function gave, as a status that a completion can carry. */
static berth_status checked(berth_status status)
{
    return status == BERTH_DONE || (unsigned)status > UINT8_MAX ? BERTH_INVALID_ARGUMENT : status;
}

static size_t least(uint64_t a, size_t b)
{
    return a < b ? (size_t)a : b;
}

/* What the layer sees of the stream beneath. */

berth_buffer berth_wire_input(const berth_wire *wire)
{
    return brt_block_contents(wire ? wire->input : NULL);
}

static void consume(brt_block **block, size_t size)
{
    if (size >= brt_block_contents(*block).size) {
        brt_block_release(block);
    } else {
        (*block)->start += size;
    }
}

berth_status berth_wire_consume(berth_wire *wire, size_t size)
{
    if (!wire || size > berth_wire_input(wire).size) {
        return BERTH_INVALID_ARGUMENT;
    }
    consume(&wire->input, size);
    return BERTH_OK;
}

berth_status berth_wire_write(berth_wire *wire, const void *data, size_t size)
{
    if (!wire || (size && !data)) {
        return BERTH_INVALID_ARGUMENT;
    }
    return brt_block_append(port_of(wire), &wire->output, data, size) ? BERTH_OK : BERTH_NO_MEMORY;
}

berth_status berth_wire_call_blocking(berth_wire *wire, berth_status (*function)(void *state))
{
    if (!wire || !function || wire->state != BRT_WIRE_SHAKING || wire->blocking_call) {
        return BERTH_INVALID_ARGUMENT;
    }
    wire->blocking_call = function;
    return BERTH_OK;
}

/* Traffic with the stream beneath. */

/* A layer that marks its own end has no need of a half-close. */
static void note_sent(berth_wire *wire, const berth_completion *done)
{
    if (done->status && (wire->sending || !wire->layer->finish) && !wire->write_end.status) {
        wire->write_end = (brt_ending){done->status, done->native_error};
    }
    brt_block_release(&wire->sending);
}

/* Sends the output and then the end, unless a send is under way. Gives false if it is known that
 * none of the output has gone or will. */
static bool flush(berth_wire *wire)
{
    bool went = !wire->write_end.status;
    while (!brt_inner_busy(&wire->send) && !wire->write_end.status &&
           (wire->output || wire->state == BRT_WIRE_FINISHED)) {
        berth_completion done = {0};
        berth_ticket *ticket = berth_with_inline(brt_inner(&wire->send, &wire->base.parent), &done);
        brt_block *block = wire->sending = wire->output;
        wire->output = NULL;
        wire->state = block ? wire->state : BRT_WIRE_ENDED;
        berth_buffer bytes = brt_block_contents(block);
        berth_status status = block ? berth_send(wire->base.beneath, ticket, bytes.data, bytes.size)
                                    : berth_half_close(wire->base.beneath, ticket);
        if (status) {
            done.status = status == BERTH_DONE ? done.status : status;
            went = done.bytes || !done.status || (block && block->start);
            note_sent(wire, &done);
        }
    }
    if (wire->write_end.status) {
        brt_block_release(&wire->output);
    }
    return went;
}

/* The layer needs more input. Gives BERTH_OK if that may come, or else how the stream has ended. */
static brt_ending await_input(berth_wire *wire)
{
    bool shaking = wire->state == BRT_WIRE_SHAKING;
    if (berth_wire_input(wire).size > BERTH_WIRE_INPUT_MAX) {
        return (brt_ending){BERTH_TOO_LARGE, 0};
    }
    if (!brt_inner_busy(&wire->receive) && !wire->input_end.status &&
        (shaking || !wire->output || wire->output->size <= ANSWERS_MAX)) {
        berth_ticket *ticket = brt_inner(&wire->receive, &wire->base.parent);
        berth_with_deadline(ticket, shaking ? wire->deadline : BERTH_FOREVER);
        wire->input_end.status = brt_recv_piece(wire->base.beneath, ticket);
    }
    bool cut = wire->input_end.status == BERTH_END_OF_STREAM &&
               (shaking || wire->layer->finish || wire->input);
    return cut ? (brt_ending){BERTH_STREAM_CUT, 0} : wire->input_end;
}

/* Receiving. The layer decodes straight into the program's buffers, and only while an operation has
 * them, so one that is stopped has taken nothing. */

/* Gives 0 if the layer needs more input, or has ended. */
static size_t read_some(berth_wire *wire, berth_buffer room)
{
    size_t count = 0;
    berth_status status = wire->layer->read(wire->layer_state, wire, room.data, room.size, &count);
    wire->read_end.status = count > room.size ? BERTH_INVALID_ARGUMENT : checked(status);
    return wire->read_end.status ? 0 : count;
}

/* An error that came after some bytes is left for the next receive. */
static brt_result read_into(berth_wire *wire, brt_cursor into)
{
    uint64_t total = 0;
    for (size_t count = !wire->read_end.status; count && !brt_cursor_at_end(&into);
         total += count) {
        count = read_some(wire, brt_cursor_remainder(&into).first);
        brt_cursor_advance(&into, count);
    }
    flush(wire);
    if (!total && !wire->read_end.status) {
        wire->read_end = await_input(wire);
    }
    wire->has_read |= total || wire->read_end.status;
    return total                   ? brt_outcome(BERTH_OK, total)
           : wire->read_end.status ? result_of(wire->read_end)
                                   : waits;
}

/* Only the layer knows whether it has bytes to give, so it is not asked until there is a buffer. */
static brt_result recv_step(brt_op *op)
{
    berth_wire *wire = wire_for(op);
    if (wire->state == BRT_WIRE_SHAKING) {
        return waits;
    }
    if (!brt_recv_room(op).first.data && !wire->read_end.status) {
        return brt_outcome(BRT_NO_BUFFERS, 0);
    }
    return brt_recv_step_ends(op, read_into(wire, brt_recv_args_of(op)->into));
}

/* Sending. The layer cannot give bytes back, so they count as sent once it has them. But while the
 * stream beneath has yet to take them, the handle is BUFFERED, and their sends are not over. */

/* Notes what a layer's `write` or `finish` gave, and says whether it has done its work. */
static bool wrote(berth_wire *wire, berth_status status)
{
    wire->write_end =
        status == BERTH_TRY_AGAIN ? await_input(wire) : (brt_ending){checked(status), 0};
    return !status;
}

/* Gives how many bytes the layer has taken. Small buffers are joined into whole records. */
static uint64_t encode(berth_wire *wire, const berth_buffer *buffers, size_t count)
{
    char record[RECORD];
    brt_cursor from;
    uint64_t left, taken = 0;
    brt_cursor_set_array(&from, buffers, count, &left);
    left = wire->write_end.status ? 0 : least(left, BATCH);
    if (left > 2 * RECORD) {
        /* Only to save copies as it grows: a failure shows when the layer writes. */
        brt_block_reserve(port_of(wire), &wire->output, (size_t)left);
    }
    for (size_t size; (size = least(left - taken, RECORD)); taken += size) {
        berth_buffer piece = brt_cursor_remainder(&from).first;
        const void *data = piece.size < size ? record : piece.data;
        for (size_t at = 0, part; at < size; at += part) {
            piece = brt_cursor_remainder(&from).first;
            part = least(piece.size, size - at);
            if (data == record) {
                memcpy(record + at, piece.data, part);
            }
            brt_cursor_advance(&from, part);
        }
        if (!wrote(wire, wire->layer->write(wire->layer_state, wire, data, size))) {
            break;
        }
    }
    if (wire->output && !wire->output->size) {
        brt_block_release(&wire->output);
    }
    return taken;
}

/* Ends the step in which the layer has taken that many bytes. */
static brt_result pass_on(berth_wire *wire, uint64_t taken)
{
    if (!flush(wire) || !taken) {
        return wire->write_end.status ? result_of(wire->write_end) : waits;
    }
    wire->has_written = true;
    if (brt_inner_busy(&wire->send)) {
        wire->buffered += taken;
        wire->handle->backlog += taken;
    }
    if (wire->buffered || wire->write_end.status) {
        wire->handle->flags |= BRT_HANDLE_BUFFERED;
    }
    return brt_outcome(BERTH_OK, taken);
}

/* BERTH_OK if the layer may be given more now. */
static brt_result output_turn(const berth_wire *wire)
{
    brt_ending ending = wire->handshake.status ? wire->handshake : wire->write_end;
    bool busy = wire->state == BRT_WIRE_SHAKING || brt_inner_busy(&wire->send) || wire->buffered;
    return busy && !ending.status ? waits : result_of(ending);
}

static brt_result send_file_step(berth_wire *wire, const brt_send_file_args *args)
{
    if (!brt_left_of_file(args) || args->head.size >= BATCH) {
        return pass_on(wire, encode(wire, &args->head, 1));
    }
    size_t size = least(args->left, BATCH);
    if (!brt_block_reserve(port_of(wire), &wire->staged, size)) {
        return brt_outcome(BERTH_NO_MEMORY, 0);
    }
    brt_block_add(wire->staged, &args->head, 1);
    berth_file_read(args->file, brt_inner(&wire->other, &wire->base.parent),
                    wire->staged->bytes + args->head.size, size - args->head.size, args->offset);
    return waits;
}

static brt_result send_step(brt_op *op)
{
    berth_wire *wire = wire_for(op);
    brt_result result = output_turn(wire);
    berth_buffer buffers[BRT_GATHER_MAX];
    return result.status ? result
           : brt_op_provider(op)->system == &brt_system_send_file
               ? send_file_step(wire, brt_send_file_args_of(op))
               : pass_on(wire, encode(wire, buffers, brt_send_gather(op, buffers, BATCH)));
}

/* Once that is so, it lasts while the wire is locked. The lock is only tried, since the same batch
 * may have a send that was started before the layer. */
static bool is_idle_connection(berth_handle *beneath)
{
    if (beneath->is.kind != BRT_HANDLE_TCP || !brt_lock_try(&beneath->home.lock)) {
        return false;
    }
    unsigned unfit =
        BRT_HANDLE_UNCONNECTED | BRT_HANDLE_HALF_CLOSED | BRT_HANDLE_BROKEN | BRT_HANDLE_GAP;
    bool idle = !beneath->queues[BRT_OUTBOUND].first && !(beneath->flags & unfit);
    brt_lock_drop(&beneath->home.lock);
    return idle;
}

static berth_handle *encode_for_batch(const brt_op *op, berth_buffer *bytes)
{
    berth_wire *wire = wire_for(op);
    bool joins = bytes->size <= RECORD && !brt_op_next(op) && !output_turn(wire).status &&
                 !brt_stream_breakage(wire->handle) && is_idle_connection(wire->base.beneath) &&
                 encode(wire, bytes, 1);
    *bytes = brt_block_contents(wire->output);
    return joins ? wire->base.beneath : NULL;
}

static brt_result sent_in_batch(const brt_op *op, brt_result result)
{
    berth_wire *wire = wire_for(op);
    if (brt_step_failed(result)) {
        wire->write_end = (brt_ending){(berth_status)result.status, result.native_error};
    }
    consume(&wire->output, (size_t)result.bytes);
    return pass_on(wire, *brt_left_of(op));
}

/* The file's close cancels the read but waits for the send, so that step is made again. A failure
 * behind a head is met again once the head has gone. */
static void on_file_read(berth_wire *wire, const berth_completion *done)
{
    brt_op *op = BRT_OP_OF(wire->handle->queues[BRT_OUTBOUND].first);
    berth_buffer staged = {wire->staged->bytes, wire->staged->size + (size_t)done->bytes};
    brt_result result = op->status    ? brt_outcome(BRT_AGAIN, 0)
                        : staged.size ? pass_on(wire, encode(wire, &staged, 1))
                                      : (brt_result){done->status, done->native_error, 0, 0};
    brt_block_release(&wire->staged);
    if (result.status != BRT_SUBMITTED_STEP) {
        brt_op_report_locked(op, result);
    }
}

static berth_status finish(berth_wire *wire)
{
    return wire->layer->finish ? wire->layer->finish(wire->layer_state, wire) : BERTH_OK;
}

/* A stream that cannot be half-closed stays as it was. */
static brt_result half_close_step(brt_op *op)
{
    berth_wire *wire = wire_for(op);
    if (!output_turn(wire).status && wire->state == BRT_WIRE_OPEN) {
        wire->state = wrote(wire, finish(wire)) ? BRT_WIRE_FINISHED : BRT_WIRE_OPEN;
        flush(wire);
    }
    brt_result result = output_turn(wire);
    if (result.status == BERTH_NOT_SUPPORTED && wire->state == BRT_WIRE_ENDED) {
        wire->state = BRT_WIRE_OPEN;
        wire->write_end = (brt_ending){0};
    }
    return result.status || wire->state != BRT_WIRE_OPEN ? result : waits;
}

/* Once the layer has written its end mark, the stream is half-closed even if the operation is
 * cancelled. */
static bool withdraw(brt_op *op)
{
    berth_wire *wire = wire_for(op);
    if (op->queue != BRT_OUTBOUND) {
        return true;
    }
    if (wire->state >= BRT_WIRE_FINISHED && !(wire->handle->flags & BRT_HANDLE_CLOSING) &&
        !brt_port_refuses(port_of(wire))) {
        op->status = BERTH_OK;
    }
    if (!wire->staged) {
        return true;
    }
    brt_cancel_inner(&wire->other);
    return !brt_inner_busy(&wire->other);
}

/* Closing: the layer marks the end if the stream is whole, and the stream beneath is closed. */

/* The peer must not take a stream for whole if a send is missing, or the program wants a reset. But
 * a half-close after a failed send has already said that the stream is whole. */
static bool is_whole(const berth_wire *wire)
{
    bool has_hole = wire->handle->flags & (BRT_HANDLE_BROKEN | BRT_HANDLE_GAP);
    return wire->state != BRT_WIRE_SHAKING && !wire->handshake.status && !wire->write_end.status &&
           (!has_hole || wire->state >= BRT_WIRE_FINISHED) && !brt_stream_resets(wire->handle);
}

/* Gives true if the layer needs more input before it can write its end mark, and that input may yet
 * come. */
static bool must_finish_later(berth_wire *wire, const brt_close_plan *plan)
{
    berth_status status = wire->state == BRT_WIRE_OPEN ? finish(wire) : BERTH_OK;
    if (status == BERTH_NO_MEMORY) {
        brt_handle_fail(wire->handle, status);
    }
    if (status != BERTH_TRY_AGAIN || await_input(wire).status) {
        return false;
    }
    berth_time now = berth_now();
    wire->deadline = wire->deadline ? wire->deadline : now + BRT_CLOSE_PATIENCE;
    bool in_time = now < wire->deadline && now < plan->deadline;
    brt_handle_fail(wire->handle, in_time ? BERTH_OK : BERTH_TIMED_OUT);
    return in_time;
}

/* The peer's layer can send bytes at any time that neither program knows of, such as a session
 * ticket or an end mark. They would reset a closed socket, so that stays open until what the
 * program sent is delivered. If the program has never read, the last bytes of the handshake may be
 * unread too. */
static brt_close_plan plan_beneath(berth_wire *wire, brt_close_plan plan, bool whole)
{
    if (wire->has_written && brt_stream_undelivered(wire->handle)) {
        uint8_t delivery = whole ? BRT_UNTIL_DELIVERED : BRT_WHILE_READING;
        plan.delivery = plan.delivery > delivery ? plan.delivery : delivery;
    }
    plan.layered = true;
    plan.peer_may_still_send |= wire->layer->handshake && wire->has_written && !wire->has_read;
    plan.spared = plan.drains || whole || !wire->has_written ? BRT_DRAINS : 0;
    return plan;
}

static brt_next close_step(brt_op *op)
{
    berth_wire *wire = wire_for(op);
    const brt_close_plan *plan = &brt_close_args_of(op)->plan;
    bool whole = is_whole(wire);
    if (whole && must_finish_later(wire, plan)) {
        return brt_op_pause(op, FINISH_PAUSE, BERTH_OK);
    }
    brt_close_plan beneath = plan_beneath(wire, *plan, whole);
    if (wire->output && !wire->write_end.status && beneath.spared &&
        brt_send_unlimited_copy(wire->base.beneath, brt_block_contents(wire->output)) ==
            BERTH_NO_MEMORY) {
        brt_handle_fail(wire->handle, BERTH_NO_MEMORY);
    }
    wire->state = BRT_WIRE_CLOSED;
    brt_close(wire->base.beneath, brt_inner(&wire->other, &wire->base.parent), &beneath);
    op->phase = BRT_PARKED;
    return BRT_UNDER_WAY;
}

/* A close does not fail because the peer has gone, whether or not the stream is layered. */
static void on_closed_beneath(berth_wire *wire, const berth_completion *done)
{
    brt_op *op = wire->handle->close_op;
    bool gone = done->status == BERTH_RESET || wire->write_end.status == BERTH_RESET;
    if (!gone && !wire->handle->failure) {
        brt_op_end(op, done->status, done->native_error);
    }
    brt_block_release(&wire->input);
    brt_block_release(&wire->output);
    if (wire->layer->release) {
        wire->layer->release(wire->layer_state);
    }
    wire->handle->backlog = 0;
    if (op != brt_op_of(&wire->base.own_close)) {
        free(wire);
    }
    brt_op_conclude(op);
}

static const brt_transport wire_transport = {
    .recv = recv_step,
    .send = send_step,
    .half_close = half_close_step,
    .withdraw = withdraw,
    .close = close_step,
    .encode = encode_for_batch,
    .sent = sent_in_batch,
};

/* The handshake, and making steps again. */

static brt_next start_handshake_wait(brt_op *op)
{
    const berth_wire *wire = wire_for(op);
    return wire->state == BRT_WIRE_SHAKING
               ? BRT_UNDER_WAY
               : brt_op_end(op, wire->handshake.status, wire->handshake.native_error);
}

static const brt_provider handshake_provider = {
    .name = "wait_handshake", .handles = BRT_ON(LAYER), .start = start_handshake_wait};

static void perform_call(brt_work *work, brt_worker *worker)
{
    (void)worker;
    brt_op *op = brt_op_of_work(work);
    const berth_wire *wire = wire_for(op);
    brt_op_report(op, brt_outcome((int)checked(wire->blocking_call(wire->layer_state)), 0));
}

static brt_next start_call(brt_op *op)
{
    return brt_blocking_submit(&brt_op_port(op)->threads->files, op, perform_call);
}

static brt_next end_call(brt_op *op, brt_result result)
{
    return brt_op_end(op, result.status, 0);
}

/* It is an operation on the layered handle, so that the close waits for it. */
static const brt_provider call_provider = {
    .name = "layer_call", .start = start_call, .advance = end_call, .withdraw = brt_step_withdraw};

/* A receive that finds data does not time out, so the deadline is also checked here, for a peer
 * that never stops sending. During a blocking call only the time counts: the input that has come
 * may be all that the layer needs. */
static brt_ending await_more_of_handshake(berth_wire *wire)
{
    flush(wire);
    if (wire->blocking_call && !brt_inner_busy(&wire->other)) {
        if (wire->handle->flags & BRT_HANDLE_CLOSING) {
            return (brt_ending){BERTH_CANCELLED, 0}; /* the close may have stopped waiting */
        }
        brt_start_plain(wire->handle, brt_inner(&wire->other, &wire->base.parent), &call_provider);
    }
    brt_ending ending =
        berth_now() < wire->deadline ? await_input(wire) : (brt_ending){BERTH_TIMED_OUT, 0};
    return wire->blocking_call && ending.status != BERTH_TIMED_OUT ? (brt_ending){0} : ending;
}

static bool shake(berth_wire *wire)
{
    bool done = false;
    brt_ending ending = wire->handshake;
    if (!ending.status && !wire->blocking_call) {
        ending.status = checked(wire->layer->handshake(wire->layer_state, wire, &done));
    }
    if (!ending.status && !done) {
        ending = await_more_of_handshake(wire);
    }
    wire->handshake = wire->read_end = ending;
    return ending.status || done;
}

static void retry(const berth_wire *wire, unsigned queue)
{
    brt_link *first = wire->handle->queues[queue].first;
    if (first && BRT_OP_OF(first)->phase == BRT_SUBMITTED &&
        !(queue == BRT_OUTBOUND && wire->staged)) {
        brt_op_report_locked(BRT_OP_OF(first), brt_outcome(BRT_AGAIN, 0));
    }
}

/* After a failure the handle stays BUFFERED, so that the waiting sends get the error. They are
 * failed first, so that a wait for the backlog reports the same error. */
static void settle(berth_wire *wire)
{
    uint64_t buffered = wire->buffered;
    wire->buffered = 0;
    if (!wire->write_end.status) {
        wire->handle->flags &= ~BRT_HANDLE_BUFFERED;
    } else if (buffered) {
        wire->handle->flags |= BRT_HANDLE_BROKEN;
        retry(wire, BRT_OUTBOUND);
    }
    brt_stream_dequeue(wire->handle, buffered);
}

/* Goes on with the handshake, if there is one, and with the steps that wait. Output comes first, so
 * that the first send goes with the end of the handshake. It comes last too, since a write may have
 * waited for what is read. */
static void wire_advance(berth_wire *wire)
{
    if (wire->state == BRT_WIRE_SHAKING) {
        if (wire->layer->handshake && !shake(wire)) {
            return;
        }
        wire->state = BRT_WIRE_OPEN;
        wire->deadline = 0;
        brt_handle_retry(wire->handle, &handshake_provider);
        retry(wire, BRT_OUTBOUND);
    }
    flush(wire);
    if (!brt_inner_busy(&wire->send)) {
        settle(wire);
    }
    retry(wire, BRT_INBOUND);
    retry(wire, BRT_OUTBOUND);
}

static void on_called(berth_wire *wire, const berth_completion *done)
{
    wire->blocking_call = NULL;
    if (wire->state == BRT_WIRE_SHAKING) {
        wire->handshake.status = done->status;
        wire_advance(wire);
    }
}

/* A piece is a block, so the first becomes the input as it is. The system reports a reset once, and
 * if that was to a batch, the stream beneath does not know of it. */
static void on_received(berth_wire *wire, const berth_completion *done)
{
    bool reset = done->status == BERTH_END_OF_STREAM && wire->write_end.status == BERTH_RESET &&
                 wire->base.beneath->is.kind == BRT_HANDLE_TCP;
    wire->input_end = reset ? wire->write_end : (brt_ending){done->status, done->native_error};
    if (!done->status && !wire->input) {
        wire->input = brt_block_of(done->buffer);
        wire->input->size = (size_t)done->bytes;
        return;
    }
    if (!brt_block_append(port_of(wire), &wire->input, done->buffer, (size_t)done->bytes)) {
        wire->input_end.status = BERTH_NO_MEMORY;
    }
    brt_piece_release(done->buffer);
}

static void wire_resume(brt_parent *parent, const berth_completion *done)
{
    berth_wire *wire = BERTH_CONTAINER_OF(parent, berth_wire, base.parent);
    bool closed = wire->state == BRT_WIRE_CLOSED;
    if (done->ticket == &wire->base.own_close) {
        free(wire);
        return;
    }
    if (done->ticket == &wire->other) {
        (closed ? on_closed_beneath : wire->staged ? on_file_read : on_called)(wire, done);
        return;
    }
    (done->ticket == &wire->send ? note_sent : on_received)(wire, done);
    if (!closed) {
        wire_advance(wire);
    }
    brt_block_trim(port_of(wire), &wire->input);
}

/* ---- Opening ---- */

#define DEFAULT_HANDSHAKE_TIMEOUT (10 * BERTH_SECOND)

static berth_status cover(berth_handle *stream, berth_handle *layered)
{
    berth_context *context = berth_handle_context(stream);
    berth_status status = context ? berth_handle_move(layered, context) : BERTH_OK;
    status = status ? status : brt_handle_lock(stream, BRT_ON_STREAMS);
    if (status) {
        return status;
    }
    if ((stream->flags & BRT_HANDLE_COVERED) || stream->queues[BRT_INBOUND].first ||
        brt_is_relayed(stream)) {
        return brt_handle_unlock_with(stream, BERTH_IN_USE);
    }
    stream->flags |= BRT_HANDLE_COVERED;
    layered->key = stream->key;
    return brt_handle_unlock_with(stream, BERTH_OK);
}

static berth_status attach(berth_wire *wire, berth_handle *stream,
                           const berth_layer_options *options)
{
    berth_port *port = stream->home.port;
    if (!brt_block_append(port, &wire->input, options->received, options->received_size)) {
        return BERTH_NO_MEMORY;
    }
    brt_identity is = {.kind = BRT_HANDLE_LAYER, .family = stream->is.family};
    berth_status status = brt_handle_attach(port, is, (berth_native)&wire->base, &wire->handle);
    status = status ? status : cover(stream, wire->handle);
    if (status && wire->handle) {
        brt_handle_note_closed(wire->handle);
        brt_handle_free(wire->handle);
    }
    if (status) {
        brt_block_release(&wire->input);
    }
    return status;
}

berth_status berth_layer_open(berth_handle *stream, const berth_layer *layer, void *state,
                              const berth_layer_options *options, berth_handle **layered)
{
    /* The newest exit handler runs first, and copies need the layer's library, such as OpenSSL. */
    static atomic_bool exit_hooked;
    berth_layer_options settled;
    berth_layer known;
    berth_status status = brt_may_open(berth_handle_port(stream), layered);
    status = status ? status : brt_options_read(options, &settled, sizeof settled);
    status = status ? status : brt_options_read(layer, &known, sizeof known);
    status = status ? status
                    : brt_unless(layer && layer->size >= sizeof known && known.read &&
                                 known.write && (settled.received || !settled.received_size));
    status = status ? status : brt_exit_hook_once(&exit_hooked);
    berth_wire *wire = status ? NULL : calloc(1, sizeof *wire);
    status = status ? status : wire ? attach(wire, stream, &settled) : BERTH_NO_MEMORY;
    if (status) {
        free(wire);
        return status;
    }
    berth_handle *handle = wire->handle;
    berth_port *port = handle->home.port;
    brt_worker *worker = brt_port_ref(port);
    brt_lock_take(&handle->home.lock);
    wire->base = (brt_overlay){.transport = &wire_transport,
                               .beneath = stream,
                               .parent = {.homes = {&handle->home}, .resume = wire_resume}};
    wire->layer = layer;
    wire->layer_state = state;
    wire->deadline = brt_deadline_after(settled.handshake_timeout ? settled.handshake_timeout
                                                                  : DEFAULT_HANDSHAKE_TIMEOUT);
    *layered = handle;
    wire_advance(wire);
    brt_lock_drop(&handle->home.lock);
    brt_port_unref(port, worker);
    return BERTH_OK;
}

berth_status berth_layer_visit(berth_handle *layered, const berth_layer *layer,
                               void (*visit)(void *state, void *key), void *key)
{
    berth_status status = visit ? brt_handle_lock(layered, BRT_ON(LAYER)) : BERTH_INVALID_ARGUMENT;
    if (status) {
        return status;
    }
    berth_wire *wire = wire_of(layered);
    if (wire->layer == layer) {
        visit(wire->layer_state, key);
    }
    return brt_handle_unlock_with(layered, brt_unless(wire->layer == layer));
}

berth_status berth_wait_handshake(berth_handle *layered, berth_ticket *ticket)
{
    return brt_start_plain(layered, ticket, &handshake_provider);
}

/* The port is being destroyed, so a reference that the program still holds is dropped. */
static void close_if_topmost(berth_handle *handle)
{
    brt_lock_take(&handle->home.lock);
    bool topmost = !(handle->flags & (BRT_HANDLE_CLOSING | BRT_HANDLE_COVERED)) &&
                   handle->is.kind == BRT_HANDLE_LAYER;
    if (topmost) {
        handle->taken = -atomic_load(&handle->balance);
    }
    brt_lock_drop(&handle->home.lock);
    if (topmost) {
        berth_close(handle, NULL);
    }
}

void brt_layers_close(berth_port *port)
{
    brt_handles_each(port, close_if_topmost);
}

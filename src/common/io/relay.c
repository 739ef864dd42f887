/* Relays. A relay is an operation of `from` that only waits. Its record is the parent of three that
 * do the work: a transfer, which is a receive and a send by turns; a watch, which waits on `to` to
 * be cancelled by its close; and a timer. The relay ends when none of them is busy.
 *
 * The locks of both streams guard the record. A stop arrives with only one of them held, and so
 * reaches the record by cancelling the timer. */
#include "io/relay.h"

#include "core/core.h"
#include "io/handle.h"
#include "io/stream.h"

/* A smaller piece is cheaper to copy than to splice. A bulk transfer has a few of them too. */
#define SPLICE_SIZE_MIN ((uint64_t)16 * 1024)
#define SPLICE_CREDIT 4

/* No event tells that a peer has taken bytes out of the system's buffer, so a relay looks this many
 * times in an idle timeout. */
#define LOOKS 4

/* How long the last piece has after a stop. Even a stream that has room may need a thread for it.
 */
#define LAST_PIECE_TIME (250 * BERTH_MILLISECOND)

typedef struct relay {
    brt_parent parent;
    brt_op *op;
    berth_port *port;
    const brt_splicer *splicer; /* may be null */
    berth_handle *from, *to;
    berth_ticket transfer, watch, timer;
    berth_time timer_at;

    berth_time idle_timeout, moved_at;
    uint64_t unsent; /* at the last look; it changes as a peer reads */

    bool sending; /* what `transfer` does */
    void *piece;  /* from the pool, unless it is spliced or the file's */
    bool spliced;
    brt_file_source file;
    unsigned splice_credit; /* how many more small pieces are spliced */

    uint64_t sent;
    berth_time ending_since; /* or 0 */
    bool dropped;            /* bytes were received and not sent */
    berth_status outcome;    /* once it is ending */
    int32_t native_error;
} relay;

typedef struct relay_args {
    relay *relay;
    berth_handle *to; /* once it holds a reference */
} relay_args;

BRT_ARGS(relay_args, args_of);

static brt_next start(brt_op *op);

static bool withdraw(brt_op *op)
{
    brt_cancel_inner(&args_of(op)->relay->timer);
    return false;
}

static void delivered(brt_op *op)
{
    if (args_of(op)->to) {
        brt_handle_drop(args_of(op)->to);
    }
}

static const brt_provider provider = {
    .name = "relay",
    .handles = BRT_ON_STREAMS | BRT_ON(FILE),
    .start = start,
    .withdraw = withdraw,
    .delivered = delivered,
};

static const brt_provider watch_provider = {
    .name = "relay_target",
    .handles = BRT_ON_STREAMS,
    .traits = BRT_NEEDS_OUTPUT,
};

static brt_op *find(const berth_handle *handle, const brt_provider *kind)
{
    BRT_LIST_EACH (link, &handle->queues[BRT_UNORDERED]) {
        if (brt_op_provider(BRT_OP_OF(link)) == kind) {
            return BRT_OP_OF(link);
        }
    }
    return NULL;
}

bool brt_is_relayed(const berth_handle *stream)
{
    return find(stream, &provider) || find(stream, &watch_provider);
}

/* The same two locks guard it. */
static relay *opposite_of(const relay *self)
{
    const brt_op *op = find(self->to, &provider);
    return op && args_of(op)->relay->to == self->from ? args_of(op)->relay : NULL;
}

/* The first reason is kept, except that the end or failure of a stream replaces a cancel or
 * timeout. */
static void end_with(relay *self, berth_status status, int32_t native_error)
{
    if (!self->ending_since || (brt_is_stop(self->outcome) && !brt_is_stop(status))) {
        self->outcome = status;
        self->native_error = native_error;
    }
    self->ending_since = self->ending_since ? self->ending_since : berth_now();
}

/* Takes what an inner starting call gave. */
static void check_started(relay *self, berth_status status)
{
    if (status) {
        bool stopped = status == BERTH_CLOSING || status == BERTH_SHUT_DOWN;
        end_with(self, stopped ? BERTH_CANCELLED : status, 0);
    }
}

static void receive(relay *self)
{
    berth_ticket *ticket = brt_inner(&self->transfer, &self->parent);
    self->spliced = self->splice_credit;
    check_started(
        self, brt_is_file_source(self->from) ? brt_file_source_read(&self->file, self->from, ticket)
              : self->spliced ? brt_start_plain(self->from, ticket, self->splicer->receive)
                              : brt_recv_piece(self->from, ticket));
}

static void on_sent(relay *self, const berth_completion *done)
{
    self->sending = false;
    self->sent = done->bytes == BERTH_BYTES_UNKNOWN ? done->bytes : self->sent + done->bytes;
    if (self->spliced) {
        self->splicer->release(self->port, self->piece, !done->status);
    } else if (self->file.block) {
        brt_block_release(&self->file.block);
    } else {
        brt_piece_release(self->piece);
    }
    if (done->status) {
        self->dropped = true;
        end_with(self, done->status, done->native_error);
    }
}

static void send_piece(relay *self, size_t size)
{
    berth_completion done = {0};
    berth_ticket *ticket = berth_with_inline(brt_inner(&self->transfer, &self->parent), &done);
    self->sending = true;
    berth_status status =
        (self->spliced ? self->splicer->send : berth_send)(self->to, ticket, self->piece, size);
    if (status) {
        done.status = status == BERTH_DONE ? done.status : BERTH_CANCELLED;
        on_sent(self, &done);
    }
}

static void choose_next_way(relay *self, uint64_t size)
{
    if (size < SPLICE_SIZE_MIN) {
        self->splice_credit -= self->splice_credit > 0;
    } else if (self->splicer && self->splicer->suits(self->from, self->to)) {
        self->splice_credit = SPLICE_CREDIT;
    }
}

/* A piece that was received just as the relay was stopped is still sent. */
static void on_received(relay *self, berth_completion done)
{
    done = self->file.block ? brt_file_source_take(&self->file, done) : done;
    if (!done.status) {
        choose_next_way(self, done.bytes);
        self->piece = done.buffer;
        send_piece(self, (size_t)done.bytes);
    } else if (done.status == BERTH_NOT_SUPPORTED && self->spliced) {
        self->splice_credit = 0;
    } else if (done.status == BERTH_END_OF_STREAM) {
        end_with(self, BERTH_OK, 0);
    } else {
        end_with(self, done.status, done.native_error);
    }
}

/* Traffic in the opposite relay keeps this one from being idle too. */
static void note_movement(relay *self)
{
    relay *opposite = opposite_of(self);
    self->moved_at = berth_now();
    if (opposite) {
        opposite->moved_at = self->moved_at;
    }
}

static void look_for_idleness(relay *self)
{
    uint64_t unsent =
        brt_stream_unsent(self->to) + (opposite_of(self) ? brt_stream_unsent(self->from) : 0);
    if (unsent != self->unsent) {
        note_movement(self);
    } else if (berth_now() - self->moved_at >= self->idle_timeout) {
        end_with(self, BERTH_TIMED_OUT, 0);
    }
    self->unsent = unsent;
}

static void set_timer(relay *self, berth_time when)
{
    if (!brt_inner_busy(&self->timer)) {
        self->timer_at = when;
        berth_ticket *ticket = brt_inner(&self->timer, &self->parent);
        check_started(self, when == BERTH_FOREVER ? berth_pend(self->port, ticket, NULL)
                                                  : berth_timer_at(self->port, ticket, NULL, when));
    } else if (when < self->timer_at) {
        brt_cancel_inner(&self->timer);
    }
}

/* If `to` is draining, its close decides how long the piece has, unless the relay was stopped for a
 * reason of its own. */
static void await_last_piece(relay *self)
{
    const brt_close_plan *plan = brt_draining_plan(self->to);
    bool drains = plan && self->outcome != BERTH_TIMED_OUT &&
                  (!self->op->status || (self->from->flags & BRT_HANDLE_CLOSING));
    berth_time end = drains ? plan->deadline : self->ending_since + LAST_PIECE_TIME;
    if (berth_now() < end) {
        set_timer(self, end);
        return;
    }
    if (drains && brt_op_state_of(brt_op_of(&self->transfer)) == BRT_PENDING) {
        brt_handle_fail(self->to, BERTH_TIMED_OUT);
    }
    brt_cancel_inner(&self->transfer);
}

/* Gives true once the relay is over. */
static bool advance(relay *self)
{
    if (self->op->status || (self->to->flags & BRT_HANDLE_CLOSING)) {
        end_with(self, BERTH_CANCELLED, 0);
    }
    if (!self->ending_since && !brt_inner_busy(&self->timer)) {
        bool idles = self->idle_timeout != BERTH_FOREVER;
        set_timer(self, brt_deadline_after(idles ? self->idle_timeout / LOOKS + 1 : BERTH_FOREVER));
    }
    if (!self->ending_since && !brt_inner_busy(&self->transfer)) {
        receive(self);
    }
    if (!self->ending_since) {
        return false;
    }
    brt_cancel_inner(&self->watch);
    if (self->sending) {
        await_last_piece(self);
    } else {
        brt_cancel_inner(&self->transfer);
        brt_cancel_inner(&self->timer);
    }
    return !brt_inner_busy(&self->transfer) && !brt_inner_busy(&self->watch) &&
           !brt_inner_busy(&self->timer);
}

/* The operation's own status says why it was stopped, if it was. */
static void conclude(relay *self)
{
    brt_op *op = self->op;
    berth_status status = self->outcome;
    if (brt_is_stop(status) && self->dropped) {
        status = BERTH_STREAM_BROKEN;
    } else if (brt_is_stop(status) && op->status) {
        status = (berth_status)op->status;
    }
    self->to->flags |= self->dropped ? BRT_HANDLE_BROKEN : 0;
    op->done = self->sent;
    brt_op_end(op, status, self->native_error);
    brt_piece_release(self);
    brt_op_conclude(op);
}

static void resume(brt_parent *parent, const berth_completion *done)
{
    relay *self = BERTH_CONTAINER_OF(parent, relay, parent);
    if (done->ticket == &self->transfer) {
        note_movement(self);
        self->sending ? on_sent(self, done) : on_received(self, *done);
    } else if (done->status) {
        end_with(self, BERTH_CANCELLED, 0);
    } else if (!self->ending_since) {
        look_for_idleness(self);
    }
    if (advance(self)) {
        conclude(self);
    }
}

/* The watch is busy from here, so the relay is not over before it is resumed. */
static brt_next start(brt_op *op)
{
    relay *self = args_of(op)->relay;
    if (find(self->from, &provider)) {
        brt_piece_release(self);
        return brt_op_end(op, BERTH_IN_USE, 0);
    }
    args_of(op)->to = self->to;
    brt_handle_take(self->to);
    brt_start_plain(self->to, brt_inner(&self->watch, &self->parent), &watch_provider);
    self->moved_at = berth_now();
    advance(self);
    op->phase = BRT_PARKED;
    return BRT_UNDER_WAY;
}

/* A layered stream's lock comes before that of the stream beneath, and that of a file which it
 * sends. */
static bool is_locked_first(berth_handle *one, berth_handle *other)
{
    int ranks[2] = {0, 0};
    for (size_t i = 0; i < 2; i++) {
        berth_handle *handle = i ? other : one;
        for (; brt_overlay_of(handle); handle = brt_overlay_of(handle)->beneath) {
            ranks[i]++;
        }
        ranks[i] -= handle->is.kind == BRT_HANDLE_FILE;
    }
    return ranks[0] == ranks[1] ? (uintptr_t)one < (uintptr_t)other : ranks[0] > ranks[1];
}

static berth_status begin(relay *self)
{
    berth_port *port = self->port;
    berth_handle *first = is_locked_first(self->from, self->to) ? self->from : self->to;
    berth_handle *second = first == self->from ? self->to : self->from;
    brt_parent parent = {{&first->home, second == first ? NULL : &second->home}, resume, false};
    self->parent = parent;
    brt_worker *worker = brt_port_ref(port);
    brt_parent_lock(parent);
    berth_status status = brt_handle_admits(self->to, &watch_provider);
    status = status ? status : brt_handle_admits(self->from, &provider);
    status = status ? status : brt_op_begin(self->from, self->op, worker);
    brt_parent_unlock(parent);
    brt_port_unref(port, worker);
    return status;
}

berth_status berth_relay(berth_handle *from, berth_ticket *ticket, berth_handle *to,
                         berth_time idle_timeout)
{
    berth_status status = brt_op_claim(ticket, &provider);
    if (status) {
        return status;
    }
    brt_op *op = brt_op_of(ticket);
    status = brt_unless(from && to && from->home.port == to->home.port && idle_timeout);
    status = status ? status : brt_handle_check(from);
    brt_block *block = status ? NULL : brt_block_take(from->home.port, sizeof(relay));
    if (!block) {
        return brt_op_refuse(op, status ? status : BERTH_NO_MEMORY);
    }
    relay *self = (relay *)(void *)block->bytes;
    *self = (relay){.op = op,
                    .port = from->home.port,
                    .splicer = from->home.port->backend->splicer,
                    .from = from,
                    .to = to,
                    .idle_timeout = idle_timeout};
    *args_of(op) = (relay_args){.relay = self};
    status = begin(self);
    if (status) {
        brt_block_release(&block);
    }
    return status ? brt_op_refuse(op, status) : BERTH_OK;
}

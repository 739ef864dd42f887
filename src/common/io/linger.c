/* The lingering close. The system resets a connection that is closed with input unread, or that
 * gets more afterwards, and drops what it has yet to deliver. So a close that lingers discards
 * input, in two stages:
 *
 *     SENDING (until the output queue is empty) -> SENT -> AWAITING_PEER -> OVER
 *
 * AWAITING_PEER begins when the handle's last reference has gone. It ends berth's side of the
 * connection, and lasts until the peer ends its own, or has what the plan asks for and is silent.
 *
 * A shutdown makes a record of its own for a stream that has copies, which ends at SENT.
 *
 * A parent, guarded by the handle's lock. */
#include "io/handle.h"

#include "core/core.h"
#include "io/stream.h"
#include "objects/backend.h"

#include <stdlib.h>

/* How long a peer must send nothing before the close ends. A draining close waits longer, to cover
 * a retransmission, for a peer that has sent something or has yet to take some of the reply. */
#define SILENCE (250 * BERTH_MILLISECOND)
#define LONG_SILENCE BERTH_SECOND

typedef enum stage { SENDING, SENT, AWAITING_PEER, OVER } stage;

struct brt_linger {
    brt_parent parent;
    berth_handle *handle;
    brt_close_plan plan;
    stage stage;
    bool for_shutdown, input_ended;
    brt_patience output; /* in this stage */
    berth_time heard_at; /* likewise; 0 for never */
    berth_ticket input, next_look, half_close, own_close;
};

static bool discards_input(const berth_handle *handle, const brt_close_plan *plan)
{
    return (plan->drains || plan->layered) && brt_can_half_close(handle) &&
           !(handle->flags & (BRT_HANDLE_UNCONNECTED | BRT_HANDLE_WAS_RESET));
}

bool brt_patience_lasts(brt_patience *self, berth_handle *stream, berth_time now)
{
    uint64_t unsent = brt_stream_unsent(stream);
    self->moved_at = self->unsent && unsent != self->unsent ? now : self->moved_at;
    self->unsent = unsent;
    return now - self->moved_at < BRT_CLOSE_PATIENCE && now - self->began < BRT_CLOSE_TIME_MAX;
}

/* The sends that were pending as the close began have its deadline themselves. */
static bool waits_for_sends(brt_linger *self, berth_time now, bool patient)
{
    berth_handle *handle = self->handle;
    if (!handle->queues[BRT_OUTBOUND].first || !handle->backlog || now >= self->plan.deadline) {
        return false;
    }
    if (!patient) {
        brt_handle_fail(handle, BERTH_TIMED_OUT);
        brt_handle_stop_ops(handle, 0);
    }
    return patient;
}

static bool has_input(berth_handle *handle)
{
    const brt_sync_calls *calls = handle->home.port->backend->sync_calls;
    return calls->has_input && calls->has_input(handle);
}

static bool waits_for_peer(brt_linger *self, berth_time now, bool patient)
{
    const brt_close_plan *plan = &self->plan;
    brt_patience output = self->output;
    if (self->input_ended || (!plan->layered && brt_port_refuses(self->handle->home.port))) {
        return false;
    }
    bool undelivered = output.unsent && plan->delivery == BRT_UNTIL_DELIVERED;
    bool reads = output.unsent && plan->delivery == BRT_WHILE_READING &&
                 now - output.moved_at < (plan->drains ? LONG_SILENCE : SILENCE);
    bool is_sending = plan->drains && self->heard_at && now - self->heard_at < LONG_SILENCE;
    bool may_send = is_sending || (plan->peer_may_still_send && now - output.began < SILENCE) ||
                    (now - output.began < LONG_SILENCE && has_input(self->handle));
    if (patient && now < plan->deadline && (undelivered || reads || may_send)) {
        return true;
    }
    /* A peer that was silent for half of the time is no longer sending. */
    if (undelivered || (is_sending && self->heard_at - output.began > now - self->heard_at)) {
        brt_handle_fail(self->handle, BERTH_TIMED_OUT);
    }
    return false;
}

/* The polls slow down, from one in a millisecond to four in a second. */
static void await_next_look(brt_linger *self, berth_time now)
{
    berth_time pause =
        self->stage == SENDING ? SILENCE : now - self->output.began + BERTH_MILLISECOND;
    berth_ticket *ticket = brt_inner(&self->next_look, &self->parent);
    berth_with_deadline(ticket, now + (pause < SILENCE ? pause : SILENCE));
    berth_with_deadline(ticket, self->plan.deadline);
    if (self->stage == SENDING) {
        berth_wait_queued_below(self->handle, ticket, 1);
    } else {
        berth_pend(self->handle->home.port, berth_with_owner(ticket, self->handle), NULL);
    }
}

/* The receive comes first, to take what has arrived in any case. A timeout of the program's holds
 * only until a shutdown. */
static void look(brt_linger *self)
{
    if (!self->input_ended && !brt_inner_busy(&self->input)) {
        brt_recv_piece(self->handle, brt_inner(&self->input, &self->parent));
    }
    berth_time now = berth_now();
    bool patient = brt_patience_lasts(&self->output, self->handle, now) ||
                   (self->plan.drains && !brt_port_refuses(self->handle->home.port));
    if (!(self->stage == SENDING ? waits_for_sends : waits_for_peer)(self, now, patient)) {
        self->stage = self->stage == SENDING ? SENT : OVER;
        brt_cancel_inner(&self->input);
        brt_cancel_inner(&self->next_look);
        brt_cancel_inner(&self->half_close);
    } else if (!brt_inner_busy(&self->next_look)) {
        await_next_look(self, now);
    }
}

/* A layer's copies need the transfers of every stream beneath it. */
static void spare_beneath(berth_handle *stream, bool spared)
{
    for (const brt_overlay *overlay; (overlay = brt_overlay_of(stream));) {
        stream = overlay->beneath;
        brt_lock_take(&stream->home.lock);
        stream->flags = (stream->flags & ~BRT_HANDLE_SPARED) | (spared ? BRT_HANDLE_SPARED : 0);
        if (!spared) {
            brt_handle_stop_ops(stream, BRT_OUTLASTS_CLOSE);
        }
        brt_lock_drop(&stream->home.lock);
    }
}

static void resume(brt_parent *parent, const berth_completion *done)
{
    brt_linger *self = BERTH_CONTAINER_OF(parent, brt_linger, parent);
    if (done->ticket == &self->own_close) {
        free(self);
        return;
    }
    if (done->ticket == &self->input) {
        brt_piece_release(done->buffer);
        self->heard_at = done->status ? self->heard_at : berth_now();
        self->input_ended = done->status && done->status != BERTH_CANCELLED;
    }
    if (done->status == BERTH_NO_MEMORY) {
        brt_handle_fail(self->handle, BERTH_NO_MEMORY);
    }
    if (self->stage == SENDING || self->stage == AWAITING_PEER) {
        look(self);
    }
    if (self->for_shutdown && !brt_inner_busy(&self->next_look)) {
        spare_beneath(self->handle, false);
        free(self);
    }
}

static bool has_copies(const berth_handle *handle)
{
    return handle->queues[BRT_OUTBOUND].first &&
           (handle->copied || (handle->flags & BRT_HANDLE_BUFFERED));
}

brt_linger *brt_linger_make(berth_handle *handle, brt_close_plan *plan)
{
    bool discards = discards_input(handle, plan);
    if (!discards && !has_copies(handle) &&
        !(plan->drains && brt_handle_is(handle, BRT_ON_STREAMS))) {
        return NULL;
    }
    bool resets = brt_stream_resets(handle);
    brt_linger *self = resets ? NULL : calloc(1, sizeof *self);
    if (!self) {
        brt_handle_fail(handle, resets ? BERTH_OK : BERTH_NO_MEMORY);
        plan->spared = plan->drains && !brt_port_refuses(handle->home.port) ? plan->spared : 0;
        return NULL;
    }
    self->parent = (brt_parent){{&handle->home}, resume, .outlasts_shutdown = true};
    self->handle = handle;
    self->plan = *plan;
    self->input_ended = !discards;
    return self;
}

berth_ticket *brt_linger_ticket(brt_linger *self)
{
    return brt_inner(&self->own_close, &self->parent);
}

static void begin_stage(brt_linger *self, stage next)
{
    self->stage = next;
    self->output.began = self->output.moved_at = berth_now();
    self->heard_at = self->heard_at ? self->output.began : 0;
}

void brt_linger_for_sends(brt_linger *self)
{
    begin_stage(self, SENDING);
    if (self->handle->queues[BRT_OUTBOUND].first) {
        look(self);
    } else {
        self->stage = SENT;
    }
}

/* A layered stream lingers on the stream beneath instead. An adopted socket is not half-closed,
 * since that would end it for everyone who shares it. */
bool brt_linger_for_peer(brt_linger *self)
{
    berth_handle *handle = self->handle;
    if (self->stage == OVER || brt_overlay_of(handle) || !discards_input(handle, &self->plan)) {
        return false;
    }
    begin_stage(self, AWAITING_PEER);
    if (!handle->is.adopted) {
        berth_completion done;
        berth_half_close(handle,
                         berth_with_inline(brt_inner(&self->half_close, &self->parent), &done));
    }
    look(self);
    return brt_inner_busy(&self->input) || brt_inner_busy(&self->next_look) ||
           brt_inner_busy(&self->half_close);
}

/* A layer in the middle of a stack does not wait for its own buffered bytes: the top layer waits
 * for them. */
void brt_linger_for_shutdown(berth_handle *handle)
{
    brt_handle_flush(handle);
    if (!has_copies(handle) ||
        (!handle->copied &&
         (handle->flags & (BRT_HANDLE_COVERED | BRT_HANDLE_CLOSING)) == BRT_HANDLE_COVERED)) {
        return;
    }
    brt_linger *self = brt_linger_make(handle, &(brt_close_plan){.deadline = BERTH_FOREVER});
    if (!self) {
        brt_handle_stop_ops(handle, 0);
        return;
    }
    self->for_shutdown = true;
    spare_beneath(handle, true);
    begin_stage(self, SENDING);
    await_next_look(self, self->output.began);
}

void brt_linger_end(brt_linger *self)
{
    if (self && !brt_inner_busy(&self->own_close)) {
        free(self);
    }
}

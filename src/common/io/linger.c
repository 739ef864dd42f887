/* The system resets a connection that is closed with input unread, or that gets more afterwards,
 * and drops what it has yet to deliver. So a close that lingers discards input, in two stages:
 *
 *     SENDING (until the output queue is empty) -> SENT -> PARTING -> PARTED
 *
 * PARTING begins when the handle's last reference has gone. It ends berth's side of the connection,
 * and lasts until the peer ends its own, or has what the plan asks for and is silent.
 *
 * A parent, guarded by the handle's lock. No event tells of delivery, so it looks now and then. */
#include "io/handle.h"

#include "core/core.h"
#include "io/stream.h"
#include "objects/backend.h"

#include <stdlib.h>

/* How long a peer is to be silent. In a draining close, one that was heard, or has yet to take some
 * of the reply, has longer, so as to cover a retransmission. */
#define SILENCE (250 * BERTH_MILLISECOND)
#define LONG_SILENCE BERTH_SECOND

typedef enum stage { SENDING, SENT, PARTING, PARTED } stage;

struct brt_linger {
    brt_parent parent;
    berth_handle *handle;
    brt_close_plan plan;
    stage stage;
    bool input_ended;
    uint64_t unsent;                      /* at the last look; it changes as the peer reads */
    berth_time began, moved_at, heard_at; /* in this stage; the last is 0 for never */
    berth_ticket input, next_look, half_close, own_close;
};

static bool discards_input(const berth_handle *handle, const brt_close_plan *plan)
{
    return (plan->drains || plan->layered) && brt_can_half_close(handle) &&
           !(handle->flags & (BRT_HANDLE_UNCONNECTED | BRT_HANDLE_WAS_RESET));
}

/* A timeout of the program's holds only until a shutdown. */
static bool has_timeout(const brt_linger *self)
{
    return self->plan.drains && !brt_port_refuses(self->handle->home.port);
}

static bool is_late(const brt_linger *self, berth_time now)
{
    return now >= self->plan.deadline ||
           (!has_timeout(self) && now - self->began >= BRT_CLOSE_TIME_MAX);
}

static bool is_stalled(const brt_linger *self, berth_time now)
{
    return !has_timeout(self) && now - self->moved_at >= BRT_CLOSE_PATIENCE;
}

/* The sends that were pending as the close began have its deadline themselves. */
static bool waits_for_sends(brt_linger *self, berth_time now)
{
    berth_handle *handle = self->handle;
    if (!handle->queues[BRT_OUTBOUND].first || !handle->backlog || now >= self->plan.deadline) {
        return false;
    }
    if (is_late(self, now) || is_stalled(self, now)) {
        brt_handle_fail(handle, BERTH_TIMED_OUT);
        brt_handle_stop_ops(handle, 0);
        return false;
    }
    return true;
}

static bool has_input(berth_handle *handle)
{
    const brt_sync_calls *calls = handle->home.port->backend->sync_calls;
    return calls->has_input && calls->has_input(handle);
}

static bool waits_for_peer(brt_linger *self, berth_time now)
{
    const brt_close_plan *plan = &self->plan;
    if (self->input_ended || (!plan->layered && brt_port_refuses(self->handle->home.port))) {
        return false;
    }
    bool owed = self->unsent && plan->delivery == BRT_UNTIL_DELIVERED;
    bool reads = self->unsent && plan->delivery == BRT_WHILE_READING &&
                 now - self->moved_at < (plan->drains ? LONG_SILENCE : SILENCE);
    bool speaks = plan->drains && self->heard_at && now - self->heard_at < LONG_SILENCE;
    bool may_speak = speaks || (plan->listens && now - self->began < SILENCE) ||
                     (now - self->began < LONG_SILENCE && has_input(self->handle));
    if (!is_late(self, now) && ((owed && !is_stalled(self, now)) || reads || may_speak)) {
        return true;
    }
    /* A peer that was silent for half of the time is no longer sending. */
    if (owed || (speaks && self->heard_at - self->began > now - self->heard_at)) {
        brt_handle_fail(self->handle, BERTH_TIMED_OUT);
    }
    return false;
}

static void listen(brt_linger *self)
{
    if (!self->input_ended && !brt_inner_busy(&self->input)) {
        brt_recv_piece(self->handle, brt_inner(&self->input, &self->parent));
    }
}

/* The looks thin out, from one in a millisecond to four in a second. */
static void await_next_look(brt_linger *self, berth_time now)
{
    berth_time pause = self->stage == SENDING ? SILENCE : now - self->began + BERTH_MILLISECOND;
    berth_ticket *ticket = brt_inner(&self->next_look, &self->parent);
    berth_with_deadline(ticket, now + (pause < SILENCE ? pause : SILENCE));
    berth_with_deadline(ticket, self->plan.deadline);
    if (self->stage == SENDING) {
        berth_wait_queued_below(self->handle, ticket, 1);
    } else {
        berth_pend(self->handle->home.port, berth_with_owner(ticket, self->handle), NULL);
    }
}

static void look(brt_linger *self)
{
    berth_time now = berth_now();
    uint64_t unsent = self->handle->backlog + brt_stream_undelivered(self->handle);
    self->moved_at = unsent == self->unsent ? self->moved_at : now;
    self->unsent = unsent;
    if (!(self->stage == SENDING ? waits_for_sends : waits_for_peer)(self, now)) {
        self->stage = self->stage == SENDING ? SENT : PARTED;
        brt_cancel_inner(&self->input);
        brt_cancel_inner(&self->next_look);
        brt_cancel_inner(&self->half_close);
        return;
    }
    listen(self);
    if (!brt_inner_busy(&self->next_look)) {
        await_next_look(self, now);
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
    if (self->stage == SENDING || self->stage == PARTING) {
        look(self);
    }
}

brt_linger *brt_linger_make(berth_handle *handle, brt_close_plan *plan)
{
    bool discards = discards_input(handle, plan);
    bool has_copies = handle->queues[BRT_OUTBOUND].first &&
                      (handle->copied || (handle->flags & BRT_HANDLE_BUFFERED));
    if (!discards && !has_copies && !(plan->drains && brt_handle_is(handle, BRT_ON_STREAMS))) {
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
    self->began = self->moved_at = berth_now();
    self->heard_at = self->heard_at ? self->began : 0;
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

/* A layer parts from the peer on the stream beneath. A half-close would end an adopted socket for
 * everyone who shares it. The receive comes first, to take what has arrived in any case. */
bool brt_linger_for_peer(brt_linger *self)
{
    berth_handle *handle = self->handle;
    if (self->stage == PARTED || brt_overlay_of(handle) || !discards_input(handle, &self->plan)) {
        return false;
    }
    begin_stage(self, PARTING);
    if (!handle->is.adopted) {
        berth_completion done;
        berth_half_close(handle,
                         berth_with_inline(brt_inner(&self->half_close, &self->parent), &done));
    }
    listen(self);
    look(self);
    return brt_inner_busy(&self->input) || brt_inner_busy(&self->next_look) ||
           brt_inner_busy(&self->half_close);
}

void brt_linger_end(brt_linger *self)
{
    if (self && !brt_inner_busy(&self->own_close)) {
        free(self);
    }
}

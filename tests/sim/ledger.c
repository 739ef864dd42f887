/* The life of each operation, checked against rules 8, 9, 12, 14 and 15. */
#include "kernel.h"
#include "lookups.h"

sim_ledger ledger;

void sim_ledger_begin(void)
{
    ledger.shutdown_called = ledger.shutdown_returned = false;
    ledger.swept_at = BERTH_FOREVER;
    ledger.record_count = ledger.subject_count = ledger.owed = 0;
}

struct sim_direction *sim_direction_of(sim_subject *subject, sim_kind kind)
{
    switch (kind) {
    case SIM_ACCEPT:
    case SIM_RECV:
    case SIM_RECV_POOLED:
        return &subject->input;
    case SIM_CONNECT:
    case SIM_SEND:
    case SIM_SEND_FILE:
    case SIM_HALF_CLOSE:
        return &subject->output;
    case SIM_APPEND: /* a durable one makes way for the next before it is flushed */
        return subject->writes_through ? NULL : &subject->output;
    default:
        return NULL;
    }
}

sim_record *sim_record_open(sim_kind kind, sim_subject *subject, sim_ticket *ticket)
{
    SIM_CHECK(ledger.record_count < SIM_RECORDS, "the ledger is full");
    sim_record *record = &ledger.records[ledger.record_count++];
    *record = (sim_record){
        .number = ledger.record_count,
        .kind = kind,
        .ticket = ticket ? ticket : sim_new(sizeof *ticket),
        .subject = subject,
        .deadline = BERTH_FOREVER,
        .opened = -1,
        .late_for_close = subject && subject->close_accepted,
        .late_for_shutdown = ledger.shutdown_returned,
    };
    record->ticket->record = record;
    record->ticket->holders++;
    ledger.owed++;
    if (subject && kind != SIM_CLOSE) {
        subject->owed++;
        subject->starts++;
    }
    sim_note("starts", sim_kind_name(kind), record->number,
             subject ? (uint64_t)(subject - ledger.subjects) : UINT64_MAX);
    return record;
}

sim_record *sim_record_of(const void *ticket)
{
    for (sim_record *record = ledger.records + ledger.record_count; record-- > ledger.records;) {
        if (record->ticket == ticket) {
            return record;
        }
    }
    return NULL;
}

void sim_ticket_drop(sim_ticket *ticket)
{
    if (--ticket->holders) {
        return;
    }
    for (sim_record *record = ticket->record; record >= ledger.records; record--) {
        record->ticket = record->ticket == ticket ? NULL : record->ticket;
    }
    sim_free(ticket);
}

static void give_back_buffers(sim_record *record)
{
    sim_free(record->data);
    record->data = NULL;
}

static void settle(sim_record *record)
{
    record->stage = SIM_OVER;
    ledger.owed--;
    if (record->subject && record->kind != SIM_CLOSE) {
        record->subject->owed--;
    }
}

static bool may_refuse(const sim_record *record, berth_status status)
{
    const sim_subject *subject = record->subject;
    switch (status) {
    case BERTH_CLOSING:
        return (subject && !record->resumes && (subject->close_called || subject->half_closed)) ||
               (record->file && record->file->close_called);
    case BERTH_SHUT_DOWN:
        return ledger.shutdown_called && !record->resumes && record->kind != SIM_CLOSE;
    case BERTH_NO_MEMORY:
    case BERTH_NO_RESOURCES:
        return sim.shortage && record->kind != SIM_CLOSE;
    default:
        return false;
    }
}

void sim_record_started(sim_record *record, berth_status status)
{
    sim_note("started", berth_status_name(status), record->number, 0);
    if (status == BERTH_OK || status == BERTH_DONE) {
        SIM_EXPECT(!record->late_for_close || record->resumes, record,
                   "rule 14: it starts after its handle's close");
        SIM_EXPECT(!record->late_for_shutdown || record->resumes || record->kind == SIM_CLOSE,
                   record, "rule 15: it starts after a shutdown");
        return;
    }
    SIM_EXPECT(may_refuse(record, status), record, "rule 8: it is refused with no reason");
    SIM_EXPECT(record->stage == SIM_STARTED, record, "rule 8: it is refused, and completes");
    SIM_EXPECT(!sim_kernel_has(record), record, "rule 8: it is refused, and the kernel has it");
    give_back_buffers(record);
    settle(record);
    sim_ticket_drop(record->ticket);
}

void sim_completed_inline(sim_record *record, const berth_completion *completion)
{
    SIM_EXPECT(record->wants_inline && record->stage == SIM_STARTED, record,
               "rule 9: it completes inline unasked, or twice");
    for (const sim_record *earlier = ledger.records; earlier < record; earlier++) {
        SIM_EXPECT(earlier->stage != SIM_STARTED || earlier->subject != record->subject ||
                       sim_direction_of(record->subject, earlier->kind) !=
                           sim_direction_of(record->subject, record->kind),
                   record, "rule 9: it completes inline ahead of an earlier one");
    }
    sim_check_outcome(record, completion);
    give_back_buffers(record);
    settle(record);
    sim_ticket_drop(record->ticket);
}

static void check_close(const sim_record *record)
{
    const sim_subject *subject = record->subject;
    SIM_EXPECT(!subject->owed, record, "rule 14: a handler of its handle has not ended");
    SIM_EXPECT(!subject->references, record, "rule 14: its handle is still referenced");
    SIM_EXPECT(subject->native == -1 || !sim_native_is_open(subject->native), record,
               "rule 14: the native handle is still open");
}

static void enter_serial_context(const sim_record *record)
{
    sim_subject *subject = record->subject;
    SIM_EXPECT(!subject->serial->in_serial_handler, record,
               "rule 12: two handlers run in one serial context");
    subject->serial->in_serial_handler = true;
    struct sim_direction *direction = sim_direction_of(subject, record->kind);
    bool singled_out =
        record->cancel_called || record->deadline <= sim.now || subject->drain_deadline <= sim.now;
    if (direction && !singled_out) {
        SIM_EXPECT(direction->last_handled < record->number, record,
                   "rule 12: it is handled after a later one");
        direction->last_handled = record->number;
    }
}

sim_record *sim_handler_begins(const berth_completion *completion)
{
    sim_record *record = sim_record_of(completion->ticket);
    SIM_CHECK(record, "rule 8: a completion for a ticket that was given back");
    sim_note("handles", berth_status_name(completion->status), record->number, completion->bytes);
    SIM_EXPECT(record->stage < SIM_HANDLING, record, "rule 8: it completes twice");
    SIM_CHECK(!sim_self->locks_held, "a handler runs with one of berth's locks held");
    record->stage = SIM_HANDLING;
    sim_lookup_settle(record, completion);
    sim_check_outcome(record, completion);
    give_back_buffers(record);
    if (record->kind == SIM_CLOSE) {
        check_close(record);
    } else if (record->subject) {
        record->subject->had_timeout |= completion->status == BERTH_TIMED_OUT;
    }
    if (record->subject && record->subject->serial) {
        enter_serial_context(record);
    }
    return record;
}

void sim_handler_ends(sim_record *record)
{
    sim_note("has handled", sim_kind_name(record->kind), record->number, 0);
    if (record->subject && record->subject->serial) {
        sim_subject *subject = record->subject;
        subject->serial->in_serial_handler = false;
        subject->serial = subject->moving_to ? subject->moving_to : subject->serial;
        subject->moving_to = NULL;
    }
    settle(record);
}

/* Whether it is, or is queued behind, a step whose peer is silent. */
static bool waits_for_peer(const sim_record *record)
{
    const void *direction = sim_direction_of(record->subject, record->kind);
    for (const sim_record *other = ledger.records; other < ledger.records + ledger.record_count;
         other++) {
        bool ahead =
            other == record || (direction && other->subject == record->subject &&
                                (other->kind == SIM_CONNECT ||
                                 sim_direction_of(other->subject, other->kind) == direction));
        if (ahead && other->stage == SIM_STARTED && sim_kernel_has(other)) {
            return true;
        }
    }
    return false;
}

/* A file's close waits for the sends of it. One that came after the workers were released is left
 * for the destroy. */
static bool close_may_wait(const sim_record *close)
{
    for (const sim_record *other = ledger.records; other < ledger.records + ledger.record_count;
         other++) {
        if (other->file == close->subject && other->stage != SIM_OVER) {
            return true;
        }
    }
    return ledger.shutdown_called;
}

void sim_ledger_check_quiet(void)
{
    for (const sim_record *record = ledger.records; record < ledger.records + ledger.record_count;
         record++) {
        if (record->stage == SIM_OVER || (record->kind == SIM_CLOSE && close_may_wait(record))) {
            continue;
        }
        SIM_EXPECT(!ledger.shutdown_called, record, "rule 15: it outlasts a shutdown");
        SIM_EXPECT(!record->cancel_accepted, record, "rule 11: it outlasts its cancel");
        SIM_EXPECT(record->deadline == BERTH_FOREVER, record, "rule 11: it outlasts its deadline");
        SIM_EXPECT(!record->subject || !record->subject->close_called, record,
                   "rule 14: it outlasts its handle's close");
        SIM_EXPECT((record->kind == SIM_PEND && !record->complete_accepted) ||
                       record->kind == SIM_STOP || waits_for_peer(record),
                   record, "rule 8: it never completes");
    }
}

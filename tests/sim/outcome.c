/* Whether a completion says what happened: rules 1, 8, 10, 11 and 13. */
#include "kernel.h"

static bool is_sending(const sim_record *record)
{
    return record->kind == SIM_SEND || record->kind == SIM_SEND_FILE || record->kind == SIM_CONNECT;
}

static bool follows_failed_send(const sim_record *record)
{
    for (const sim_record *earlier = ledger.records; earlier < record; earlier++) {
        if (earlier->subject == record->subject && is_sending(earlier) &&
            (!earlier->succeeded || earlier->count_unknown)) {
            return true;
        }
    }
    return false;
}

/* Whether its file has lost a write, which fails whatever would confirm it. */
static bool follows_loss(const sim_record *record, berth_status status)
{
    const sim_subject *file = record->subject;
    return (record->durable || record->kind == SIM_CLOSE) &&
           ((status == BERTH_IO_ERROR && (file->write_failed || file->flush_failed)) ||
            (status == BERTH_TIMED_OUT && record->durable && file->drain_deadline <= sim.now));
}

static bool has_reason(const sim_record *record, berth_status status)
{
    const sim_subject *subject = record->subject;
    bool drained =
        subject && subject->drain_deadline != BERTH_FOREVER &&
        (is_sending(record) || record->kind == SIM_HALF_CLOSE || record->kind == SIM_WRITE ||
         record->kind == SIM_APPEND || record->kind == SIM_FLUSH);
    switch (status) {
    case BERTH_CANCELLED:
        return record->kind != SIM_CLOSE && record->kind != SIM_POST &&
               (record->cancel_called || ledger.shutdown_called ||
                (subject && subject->close_called && !drained));
    case BERTH_TIMED_OUT:
        if (record->kind == SIM_CLOSE) {
            return subject->drain_deadline <= sim.now &&
                   (subject->had_timeout || subject->kind == BRT_HANDLE_TCP);
        }
        return record->deadline <= sim.now || (drained && subject->drain_deadline <= sim.now);
    case BERTH_STREAM_BROKEN:
        return is_sending(record) && follows_failed_send(record);
    case BERTH_NO_MEMORY:
        return sim.shortage || record->error == status;
    default:
        return record->error == status || follows_loss(record, status);
    }
}

static void check_success(const sim_record *record, const berth_completion *completion)
{
    switch (record->kind) {
    case SIM_TIMER:
        SIM_EXPECT(sim.now >= record->due, record, "rule 13: it fires early");
        SIM_EXPECT(record->due <= ledger.swept_at, record, "rule 15: it outlasts a shutdown");
        return;
    case SIM_CLOSE:
        SIM_EXPECT(!record->subject->flush_failed, record, "it hides a failed flush");
        return;
    case SIM_POST:
    case SIM_STOP:
    case SIM_RESOLVE:
        return;
    case SIM_PEND:
        SIM_EXPECT(record->complete_called, record, "it succeeds with no berth_complete");
        return;
    case SIM_RECV:
    case SIM_RECV_POOLED:
    case SIM_READ: {
        const uint8_t *data = completion->buffer ? completion->buffer : record->data;
        SIM_EXPECT(completion->bytes, record, "it succeeds with no bytes");
        for (uint64_t i = 0; i < completion->bytes; i++) {
            SIM_EXPECT(data[i] == sim_byte(record, i), record, "it delivers the wrong bytes");
        }
        SIM_EXPECT(record->succeeded || record->error == BERTH_END_OF_STREAM, record,
                   "it stops short of the end of the file");
        return;
    }
    default:
        SIM_EXPECT(record->succeeded, record, "rule 12: it succeeds, and the kernel is not done");
    }
}

/* Whether the operation ahead of it in its stream succeeded with no wait. A held step counts as
 * none, so this one is owed a step before a close or a shutdown stops it. */
static bool is_owed_a_step(const sim_record *record)
{
    for (const sim_record *earlier = record; earlier-- > ledger.records;) {
        if (earlier->subject == record->subject &&
            sim_direction_of(earlier->subject, earlier->kind) == &earlier->subject->output) {
            return earlier->succeeded && !earlier->waited;
        }
    }
    return false;
}

static void check_failure(const sim_record *record, berth_status status)
{
    SIM_EXPECT(has_reason(record, status), record, "rules 10 and 11: it fails with no reason");
    bool swept = status == BERTH_CANCELLED && !record->cancel_called && !record->stepped;
    SIM_EXPECT(!(swept && is_sending(record) && is_owed_a_step(record)), record,
               "it is lost behind a held send");
    bool unattached = record->opened != -1 && sim.shortage;
    SIM_EXPECT(!record->succeeded || unattached || follows_loss(record, status), record,
               "rule 11: its own result is lost");
    SIM_EXPECT(!record->complete_accepted, record, "berth_complete's result is lost");
    SIM_EXPECT(record->opened == -1 || !sim_native_is_open(record->opened), record,
               "rule 11: the handle that it opened is lost");
    bool may_be_replaced = record->kind == SIM_DIAL || record->error == BERTH_TOO_MANY_HANDLES;
    SIM_EXPECT(!record->error || record->error == status || may_be_replaced, record,
               "rule 8: the system's error is lost");
}

static uint64_t expected_bytes(const sim_record *record, berth_status status)
{
    switch (record->kind) {
    case SIM_POST:
    case SIM_PEND:
        return status ? 0 : record->number;
    case SIM_RESOLVE:
        return status ? 0 : record->size;
    default:
        return record->count_unknown ? BERTH_BYTES_UNKNOWN : record->moved;
    }
}

void sim_check_outcome(const sim_record *record, const berth_completion *completion)
{
    const sim_subject *subject = record->subject;
    SIM_EXPECT(!sim_kernel_has(record), record, "rule 8: it completes while the kernel has it");
    SIM_EXPECT(completion->key == record || (subject && completion->key == subject), record,
               "rule 1: it has the wrong key");
    bool named = subject && record->kind != SIM_CLOSE;
    SIM_EXPECT(completion->handle == (named ? subject->handle : NULL), record,
               "it names the wrong handle");
    SIM_EXPECT(completion->bytes == expected_bytes(record, completion->status), record,
               "rule 11: it reports the wrong count");
    SIM_EXPECT(completion->buffer == record->buffer, record, "it has the wrong pooled buffer");
    berth_native opened = completion->opened ? brt_load_relaxed(&completion->opened->native) : -1;
    SIM_EXPECT(opened == (completion->status ? -1 : record->opened), record,
               "it hands over the wrong handle");
    if (completion->status) {
        check_failure(record, completion->status);
    } else {
        check_success(record, completion);
    }
}

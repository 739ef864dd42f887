/* What each kind of step does: short transfers, errors and retries, entered in the ledger. */
#include "kernel.h"
#include "lines.h"

#include "io/file.h"
#include "io/socket.h"
#include "io/stream.h"
#include "io/system.h"

static struct effects {
    uint32_t error_odds, short_odds;
} effects;

void sim_effects_begin(void)
{
    effects.error_odds = sim_one_in(2) ? 0 : 12;
    effects.short_odds = 1 + sim_below(4);
}

static brt_result fail_with(sim_record *record, berth_status status)
{
    record->error = status;
    if (record->subject && (record->kind == SIM_WRITE || record->kind == SIM_APPEND)) {
        record->subject->write_failed = true;
    }
    return (brt_result){.status = (int)status, .native_error = 1};
}

static uint64_t some_of(uint64_t size)
{
    return sim_one_in(effects.short_odds) ? 1 + sim_below((uint32_t)size) : size;
}

/* The buffers that the step is to move. */
static brt_remainder span_of(const brt_op *op)
{
    switch (sim_kind_of(op)) {
    case SIM_RECV:
        return brt_cursor_remainder(&brt_recv_args_of(op)->into);
    case SIM_SEND:
        return brt_cursor_remainder(&brt_send_args_of(op)->from);
    case SIM_SEND_FILE:
        return (brt_remainder){brt_send_file_args_of(op)->head, NULL, 1};
    case SIM_APPEND:
        return (brt_remainder){brt_append_args_of(op)->left, NULL, 1};
    default:
        return brt_cursor_remainder(&brt_transfer_args_of(op)->buffers);
    }
}

static uint64_t span_size(brt_remainder span)
{
    uint64_t size = span.first.size;
    SIM_CHECK(size, "a step's first buffer is empty");
    for (size_t i = 1; i < span.count; i++) {
        sim_touch(&span.all[i]);
        size += span.all[i].size;
    }
    return size;
}

/* Fills, or checks, the next `count` bytes of the operation's data. */
static void move_bytes(sim_record *record, brt_remainder span, uint64_t count, bool fills)
{
    berth_buffer piece = span.first;
    for (size_t next = 1, at = 0; count; count--, at++) {
        for (; at == piece.size; at = 0) {
            SIM_CHECK(span.all && next < span.count, "a step has fewer bytes than it says");
            piece = span.all[next++];
        }
        uint8_t *byte = (uint8_t *)piece.data + at;
        sim_touch(byte);
        *byte = fills ? sim_byte(record, record->moved) : *byte;
        SIM_EXPECT(*byte == sim_byte(record, record->moved), record, "rule 12: wrong bytes go out");
        record->moved++;
    }
}

static brt_result receive(sim_record *record, brt_remainder span)
{
    uint64_t count = some_of(span_size(span));
    move_bytes(record, span, count, true);
    record->succeeded = record->kind != SIM_READ || record->moved == record->size;
    return brt_outcome(BERTH_OK, count);
}

static brt_result receive_pooled(sim_record *record, brt_op *op)
{
    brt_remainder room = brt_recv_room(op);
    if (!room.first.data) {
        return brt_outcome(BRT_NO_BUFFERS, 0);
    }
    if (sim_one_in(8)) {
        return brt_recv_step_ends(op, brt_outcome(BRT_AGAIN, 0));
    }
    record->buffer = room.first.data;
    return receive(record, room);
}

static void check_no_hole(sim_record *record)
{
    if (!record->subject || record->subject->kind == BRT_HANDLE_FILE) {
        return;
    }
    sim_record **last = &record->subject->output.last_sent;
    SIM_EXPECT(!*last || *last == record || (*last)->succeeded, record,
               "rule 12: it goes out after a send that was cut short");
    *last = record;
}

static brt_result transmit(sim_record *record, const brt_op *op)
{
    uint64_t count;
    check_no_hole(record);
    if (sim_kind_of(op) == SIM_SEND_FILE && !span_of(op).first.size) {
        const brt_send_file_args *args = brt_send_file_args_of(op);
        sim_native_use(brt_load_relaxed(&args->file->native), 0);
        SIM_EXPECT(args->offset == record->moved &&
                       brt_left_of_file(args) == record->size - record->moved,
                   record, "rule 12: the wrong part of the file goes out");
        count = some_of(brt_left_of_file(args));
        record->moved += count;
    } else {
        count = some_of(span_size(span_of(op)));
        move_bytes(record, span_of(op), count, false);
    }
    record->succeeded = record->moved == record->size && !record->durable;
    return brt_outcome(BERTH_OK, count);
}

/* Sends a part of `buffers`, which must be the bytes of `op` and of those behind it, in order. */
static brt_result transmit_gathered(const brt_op *op, const berth_buffer *buffers, size_t count)
{
    uint64_t sent = some_of(span_size((brt_remainder){buffers[0], buffers, count}));
    brt_cursor from;
    brt_cursor_set_array(&from, buffers, count, &(uint64_t){0});
    for (uint64_t left = sent; left; op = brt_op_behind(op)) {
        SIM_CHECK(op, "a step has more bytes than its operations");
        sim_record *record = sim_record_of(op);
        uint64_t share = record->size - record->moved < left ? record->size - record->moved : left;
        if (share) {
            check_no_hole(record);
            record->stepped = true;
        }
        for (uint64_t i = 0; i < share; i++) {
            move_bytes(record, brt_cursor_remainder(&from), 1, false);
            brt_cursor_advance(&from, 1);
        }
        record->succeeded = share && record->moved == record->size && !record->durable;
        left -= share;
    }
    return brt_outcome(BERTH_OK, sent);
}

/* One call serves the flushes and durable writes that it has gathered. */
static brt_result flush(brt_op *op)
{
    sim_subject *file = sim_record_of(op)->subject;
    SIM_CHECK(!file->flush_failed, "a flush follows one that failed, and would hide the loss");
    if (!sim_one_in(4)) {
        brt_flush_gather(op);
    }
    file->flush_failed = sim_one_in(effects.error_odds);
    brt_result result = brt_outcome(BERTH_OK, 0);
    do {
        sim_record *record = sim_record_of(op);
        SIM_EXPECT(record->durable && record->moved == record->size, record,
                   "it is flushed before it is written");
        record->succeeded = !file->flush_failed;
        result = file->flush_failed ? fail_with(record, BERTH_IO_ERROR) : result;
    } while ((op = brt_op_behind(op)) && op->phase == BRT_PARKED);
    return result;
}

static brt_result open_native(sim_record *record)
{
    record->succeeded = true;
    record->opened = sim_native_open();
    return (brt_result){.opened = record->opened};
}

static brt_result setback(sim_record *record, sim_kind kind)
{
    switch (kind) {
    case SIM_ACCEPT:
        return sim_one_in(2) ? brt_outcome(BRT_AGAIN, 0)
                             : fail_with(record, BERTH_TOO_MANY_HANDLES);
    case SIM_LOCAL_CONNECT:
        return sim_one_in(4) ? fail_with(record, BERTH_REFUSED) : brt_outcome(BRT_LATER, 0);
    case SIM_RECV:
    case SIM_RECV_POOLED:
    case SIM_READ:
        return fail_with(record, sim_one_in(2) ? BERTH_END_OF_STREAM : BERTH_IO_ERROR);
    default:
        return fail_with(record, BERTH_IO_ERROR);
    }
}

static brt_result transmit_on_line(sim_line *line, const berth_buffer *buffers, size_t count)
{
    uint64_t sent = some_of(span_size((brt_remainder){buffers[0], buffers, count}));
    uint64_t left = sent;
    for (size_t i = 0; i < count && left; i++) {
        uint64_t share = buffers[i].size < left ? buffers[i].size : left;
        sim_line_takes(line, buffers[i].data, share);
        left -= share;
    }
    return brt_outcome(BERTH_OK, sent);
}

static brt_result receive_on_line(sim_line *line, const brt_op *op)
{
    berth_buffer room = brt_recv_room(op).first;
    if (!room.data) {
        return brt_outcome(BRT_NO_BUFFERS, 0);
    }
    size_t count = sim_line_gives(line, room.data, some_of(room.size < 32 ? room.size : 32));
    return brt_recv_step_ends(op, brt_outcome(count ? BERTH_OK : BERTH_END_OF_STREAM, count));
}

static brt_result fail_line(sim_line *line)
{
    sim_line_fails(line);
    return (brt_result){.status = BERTH_IO_ERROR, .native_error = 1};
}

brt_result sim_send_happens(const berth_handle *line, berth_buffer bytes)
{
    berth_native native = brt_load_relaxed(&line->native);
    sim_native_use(native, 0);
    return sim_one_in(4 * effects.error_odds) ? fail_line(sim_line_on(native))
                                              : transmit_on_line(sim_line_on(native), &bytes, 1);
}

static brt_result step_on_line(sim_line *line, brt_op *op)
{
    if (sim_one_in(4 * effects.error_odds)) {
        return fail_line(line);
    }
    switch (sim_kind_of(op)) {
    case SIM_SEND:
        return transmit_on_line(line, (berth_buffer[]){span_of(op).first}, 1);
    case SIM_RECV:
    case SIM_RECV_POOLED:
        return receive_on_line(line, op);
    default:
        return brt_outcome(BERTH_OK, 0);
    }
}

/* Tasks' operations have no record. They only receive, so any will do. */
static sim_record *record_for(const brt_op *op, sim_record *spare)
{
    sim_record *record = sim_record_of(op);
    *spare = (sim_record){.kind = sim_kind_of(op)};
    return record ? record : spare;
}

brt_result sim_step_happens(brt_op *op)
{
    sim_record spare, *record = record_for(op, &spare);
    if (sim_line_of(op)) {
        return step_on_line(sim_line_of(op), op);
    }
    if (sim_kind_of(op) == SIM_FLUSH) {
        return flush(op);
    }
    if (sim_kind_of(op) != SIM_CLOSE && sim_one_in(effects.error_odds)) {
        return setback(record, sim_kind_of(op));
    }
    /* The input that a draining close discards. It ends, or a close with no timeout would not. */
    if (sim_kind_of(op) == SIM_RECV_POOLED && (op->flags & BRT_INNER) && sim_one_in(3)) {
        return brt_outcome(BERTH_END_OF_STREAM, 0);
    }
    if (sim_kind_of(op) == SIM_READ || sim_kind_of(op) == SIM_WRITE) {
        SIM_EXPECT(brt_transfer_args_of(op)->offset == record->moved, record,
                   "a step has the wrong offset");
    }
    switch (sim_kind_of(op)) {
    case SIM_RECV:
    case SIM_READ:
        return receive(record, span_of(op));
    case SIM_RECV_POOLED:
        return receive_pooled(record, op);
    case SIM_SEND:
    case SIM_SEND_FILE:
    case SIM_WRITE:
    case SIM_APPEND:
        return transmit(record, op);
    case SIM_OPEN:
        sim_touch(brt_open_args_of(op)->path);
        return brt_open_wrap(op, open_native(record).opened, 0, (brt_identity){0});
    case SIM_LOCAL_CONNECT:
        sim_touch(brt_local_connect_args_of(op)->name);
        return open_native(record);
    case SIM_ACCEPT:
        return open_native(record);
    case SIM_CLOSE:
        sim_native_close(sim_native_of(op));
        return brt_outcome(BERTH_OK, 0);
    default:
        break;
    }
    record->succeeded = true;
    return brt_outcome(BERTH_OK, 0);
}

brt_result sim_gathered_step_happens(brt_op *op)
{
    brt_append_room room;
    berth_buffer buffers[BRT_GATHER_MAX];
    size_t count = 1;
    if (sim_kind_of(op) == SIM_APPEND) {
        buffers[0] = brt_append_gather(op, &room);
    } else {
        count = brt_send_gather(op, buffers, sim_one_in(4) ? sim_below(64) : SIZE_MAX);
    }
    if (sim_line_of(op)) {
        return transmit_on_line(sim_line_of(op), buffers, count);
    }
    return sim_one_in(effects.error_odds) ? setback(sim_record_of(op), sim_kind_of(op))
                                          : transmit_gathered(op, buffers, count);
}

brt_result sim_step_is_cut(brt_op *op)
{
    sim_record spare, *record = record_for(op, &spare);
    bool sends = sim_kind_of(op) == SIM_SEND || sim_kind_of(op) == SIM_SEND_FILE;
    sim_line *line = sim_line_of(op);
    uint64_t count = 0;
    if (sends && sim_one_in(2)) {
        count = line ? transmit_on_line(line, (berth_buffer[]){span_of(op).first}, 1).bytes
                     : transmit(record, op).bytes;
    }
    if (sends && sim.windows && !sim_one_in(4)) {
        check_no_hole(record);
        record->count_unknown = true;
        record->succeeded = false;
        count = BERTH_BYTES_UNKNOWN;
    }
    return brt_outcome(BERTH_CANCELLED, count);
}

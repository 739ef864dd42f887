/* The program's starting calls. */
#include "program.h"

#define PIECES 4

/* An operation's memory. */
typedef struct buffers {
    uint8_t bytes[SIM_DATA_MAX];
    berth_buffer pieces[PIECES];
} buffers;

sim_record *sim_prepare(sim_place *place, sim_kind kind, sim_subject *subject)
{
    sim_ticket *reused = place->ticket;
    place->ticket = NULL;
    sim_record *record = sim_record_open(kind, subject, reused);
    berth_ticket *ticket = &record->ticket->ticket;
    if (reused) {
        sim_ticket_drop(reused);
    } else {
        berth_ticket_init(ticket, sim_callback);
    }
    if (!sim_one_in(4)) {
        berth_with_id(ticket, &record->id);
    }
    if (kind != SIM_CLOSE && kind != SIM_POST && sim_one_in(4)) {
        record->deadline = sim.now + sim_duration();
        berth_with_deadline(ticket, record->deadline);
    }
    return record;
}

/* Makes `size` bytes, cut into pieces of which some may be empty. */
static buffers *make_buffers(sim_record *record, bool filled)
{
    buffers *made = sim_new(sizeof *made);
    record->data = made->bytes;
    record->size = 1 + sim_below(SIM_DATA_MAX);
    for (size_t i = 0; filled && i < record->size; i++) {
        made->bytes[i] = sim_byte(record, i);
    }
    for (size_t i = 0, at = 0; i < PIECES; at += made->pieces[i++].size) {
        size_t left = record->size - at;
        size_t size = i == PIECES - 1 ? left : sim_below((uint32_t)left + 1);
        made->pieces[i] = (berth_buffer){made->bytes + at, size};
    }
    return made;
}

static berth_status call_on_port(sim_record *record, berth_ticket *ticket)
{
    berth_port *port = program.port;
    switch (record->kind) {
    case SIM_POST:
        return (record->resumes ? berth_resume : berth_post)(port, ticket, record, record->number);
    case SIM_TIMER:
        record->due = sim.now + sim_duration() * (sim_one_in(16) ? 100 : 1);
        return berth_timer_at(port, ticket, record, record->due);
    case SIM_PEND:
        return berth_pend(port, ticket, record);
    case SIM_JOB:
        return berth_job(port, ticket, record, sim_job);
    case SIM_STOP:
        return berth_stop_requested(port, ticket, record);
    case SIM_RESOLVE:
        record->size = 1 + sim_below(2);
        record->data = sim_new(record->size * sizeof(berth_address));
        return berth_resolve(port, ticket, record, sim_one_in(2) ? "host" : "host2", 1,
                             (void *)record->data, record->size);
    case SIM_DIAL:
        return berth_connect_host(port, ticket, record, sim_one_in(3) ? "0" : "host",
                                  (uint16_t)record->number); /* see lookups.h */
    case SIM_LOCAL_CONNECT:
        return berth_local_connect(port, ticket, record, "name");
    default:
        return berth_file_open(port, ticket, record, "path",
                               BERTH_FILE_READ | BERTH_FILE_WRITE |
                                   (sim_one_in(3) ? BERTH_FILE_WRITE_THROUGH : 0));
    }
}

static berth_status call_to_transfer(sim_record *record, berth_ticket *ticket)
{
    berth_handle *handle = record->subject->handle;
    buffers *with = make_buffers(record, record->kind != SIM_RECV && record->kind != SIM_READ);
    bool plain = sim_one_in(2);
    switch (record->kind) {
    case SIM_RECV:
        return plain ? berth_recv(handle, ticket, with->bytes, record->size)
                     : berth_recvv(handle, ticket, with->pieces, PIECES);
    case SIM_SEND:
        return plain ? berth_send(handle, ticket, with->bytes, record->size)
                     : berth_sendv(handle, ticket, with->pieces, PIECES);
    case SIM_READ:
        return plain ? berth_file_read(handle, ticket, with->bytes, record->size, 0)
                     : berth_file_readv(handle, ticket, with->pieces, PIECES, 0);
    case SIM_WRITE:
        record->durable = record->subject->writes_through;
        if (sim_one_in(3)) {
            record->durable = true;
            return berth_file_writev_durable(handle, ticket, with->pieces, PIECES, 0);
        }
        return plain ? berth_file_write(handle, ticket, with->bytes, record->size, 0)
                     : berth_file_writev(handle, ticket, with->pieces, PIECES, 0);
    case SIM_APPEND:
        record->durable = record->subject->writes_through;
        return berth_file_append(handle, ticket, with->bytes, record->size);
    default: {
        size_t head = with->pieces[0].size;
        return berth_send_file(handle, ticket, with->bytes, head, record->file->handle, head,
                               record->size - head);
    }
    }
}

static berth_status call_on_handle(sim_record *record, berth_ticket *ticket)
{
    berth_handle *handle = record->subject->handle;
    switch (record->kind) {
    case SIM_FLUSH:
        record->durable = true;
        return (sim_one_in(2) ? berth_file_flush : berth_file_flush_data)(handle, ticket);
    case SIM_ACCEPT:
        return berth_accept(handle, ticket);
    case SIM_CONNECT:
        return berth_connect(handle, ticket, &(berth_address){.family = BERTH_IPV4});
    case SIM_RECV_POOLED:
        return berth_recv_pooled(handle, ticket, program.buffers);
    case SIM_HALF_CLOSE:
        record->subject->half_closed = true;
        return berth_half_close(handle, ticket);
    default:
        return call_to_transfer(record, ticket);
    }
}

static berth_status call(sim_record *record, berth_status (*how)(sim_record *, berth_ticket *))
{
    uint32_t allocations = sim_self->allocations;
    program.starting[(uint8_t)sim_self->id] = true;
    berth_status status = how(record, &record->ticket->ticket);
    program.starting[(uint8_t)sim_self->id] = false;
    /* With one wheel, and no thread to make for a file, the port is warm from the start. */
    bool warm = sim.windows && (record->kind == SIM_SEND || record->kind == SIM_RECV ||
                                record->kind == SIM_POST || record->kind == SIM_TIMER);
    SIM_EXPECT(!warm || sim_self->allocations == allocations, record, "rule 7: it allocates");
    sim_record_started(record, status);
    return status;
}

static void start_with_owner(sim_place *place, sim_kind kind, sim_subject *owner, bool resumes)
{
    sim_record *record = sim_prepare(place, kind, owner);
    record->resumes = resumes;
    berth_with_owner(&record->ticket->ticket, owner ? owner->handle : NULL);
    call(record, call_on_port);
}

void sim_start_on_port(sim_place *place)
{
    static const sim_kind kinds[] = {SIM_POST,  SIM_POST, SIM_POST,          SIM_TIMER,
                                     SIM_TIMER, SIM_PEND, SIM_TIMER,         SIM_PEND,
                                     SIM_JOB,   SIM_JOB,  SIM_STOP,          SIM_RESOLVE,
                                     SIM_DIAL,  SIM_OPEN, SIM_LOCAL_CONNECT, SIM_OPEN};
    sim_loan owner = sim_one_in(2) ? sim_borrow(place, BRT_HANDLE_UNUSED) : (sim_loan){0};
    start_with_owner(place, kinds[sim_below(sizeof kinds / sizeof *kinds)], owner.subject, false);
    sim_give_back(owner);
}

void sim_resume(sim_place *place)
{
    bool late = ledger.shutdown_returned;
    berth_status status = berth_port_retain(program.port);
    SIM_CHECK(status ? ledger.shutdown_called && !place->in_handler : !late || place->in_handler,
              "rule 15: retaining the port gives %s", berth_status_name(status));
    if (status) {
        return;
    }
    ledger.owed++;
    sim_compute(sim_duration());
    start_with_owner(place, SIM_POST, place->own, true);
    ledger.owed--;
    berth_port_release(program.port);
}

/* Gives true if it completed inline. */
static bool start_once(sim_place *place, sim_kind kind, sim_subject *subject, sim_subject *file,
                       bool wants_inline)
{
    struct sim_direction unordered = {0}, *direction = sim_direction_of(subject, kind);
    direction = direction ? direction : &unordered;
    if (direction->starting || subject->connecting) {
        return false;
    }
    direction->starting = true;
    subject->connecting = kind == SIM_CONNECT;
    sim_record *record = sim_prepare(place, kind, subject);
    berth_completion result;
    record->file = file;
    record->wants_inline = wants_inline;
    berth_with_inline(&record->ticket->ticket, wants_inline ? &result : NULL);
    bool done = call(record, call_on_handle) == BERTH_DONE;
    if (done) {
        sim_completed_inline(record, &result);
    }
    direction->starting = subject->connecting = false;
    if (done) {
        sim_take_results(record, &result);
    }
    return done;
}

/* Sends for as long as that completes inline. */
static void send_in_a_row(sim_place *place, sim_subject *subject)
{
    bool alone = !subject->owed;
    uint32_t before = subject->starts, run = 0;
    while (run <= BERTH_INLINE_BUDGET && ledger.record_count < SIM_RECORDS / 4 &&
           start_once(place, SIM_SEND, subject, NULL, true)) {
        run++;
    }
    SIM_CHECK(run <= BERTH_INLINE_BUDGET || !alone || subject->starts != before + run,
              "rule 9: the inline budget is exceeded");
}

static sim_kind kind_for(const sim_subject *subject)
{
    static const sim_kind for_files[] = {SIM_READ, SIM_WRITE, SIM_APPEND, SIM_FLUSH};
    static const sim_kind for_streams[] = {SIM_RECV, SIM_RECV_POOLED, SIM_SEND};
    if (subject->kind == BRT_HANDLE_TCP_LISTENER) {
        return SIM_ACCEPT;
    }
    if (subject->kind == BRT_HANDLE_FILE) {
        return for_files[sim_below(4)];
    }
    if (subject->kind == BRT_HANDLE_TCP && !subject->starts && sim_one_in(2)) {
        return SIM_CONNECT;
    }
    if (subject->kind == BRT_HANDLE_TCP && sim_one_in(6)) {
        return sim_one_in(6) ? SIM_HALF_CLOSE : SIM_SEND_FILE;
    }
    return for_streams[sim_below(3)];
}

void sim_start_on_handle(sim_place *place)
{
    sim_loan loan = sim_borrow(place, BRT_HANDLE_UNUSED);
    if (loan.subject && loan.subject->kind != BRT_HANDLE_GROUP) {
        sim_kind kind = kind_for(loan.subject);
        sim_loan file = {0};
        if (kind == SIM_SEND_FILE) {
            file = sim_borrow(place, BRT_HANDLE_FILE);
            kind = file.subject ? kind : SIM_SEND;
        }
        if (kind == SIM_SEND && sim_one_in(12)) {
            send_in_a_row(place, loan.subject);
        } else {
            start_once(place, kind, loan.subject, file.subject, sim_one_in(3));
        }
        sim_give_back(file);
    }
    sim_give_back(loan);
}

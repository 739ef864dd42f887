/* The program's handles: opening, borrowing and closing them. */
#include "program.h"

static sim_subject *any_subject(void)
{
    return ledger.subject_count ? &ledger.subjects[sim_below(ledger.subject_count)] : NULL;
}

/* One that has moved is left out: the ledger and berth change its context at different moments. */
static bool can_be_joined(const sim_subject *subject)
{
    return subject && subject->serial && !subject->close_called && !subject->has_moved;
}

void sim_move_own(sim_place *place)
{
    sim_subject *own = place->own, *with = any_subject();
    if (!own || !own->serial || own->users || with == own || !can_be_joined(with)) {
        return;
    }
    own->has_moved = true;
    with->users++;
    berth_status status = berth_handle_move(own->handle, berth_handle_context(with->handle));
    with->users--;
    SIM_CHECK(!status || (status == BERTH_CLOSING && own->close_called) ||
                  (status == BERTH_NO_MEMORY && sim.shortage),
              "a move gives %s", berth_status_name(status));
    own->moving_to = status ? own->moving_to : with->serial;
}

static sim_subject *serialize(sim_subject *subject)
{
    sim_subject *with = any_subject();
    if (!can_be_joined(with)) {
        berth_status status = berth_handle_serialize(subject->handle, NULL);
        SIM_CHECK(!status || sim.shortage, "no serial context can be made");
        return status ? NULL : subject;
    }
    with->users++;
    SIM_CHECK(!berth_handle_serialize(subject->handle, with->handle), "a context is not shared");
    with->users--;
    return with->serial;
}

/* A handle beyond the ledger's room is left for berth_port_destroy. */
void sim_subject_add(berth_handle *handle, brt_handle_kind kind)
{
    if (ledger.subject_count == SIM_SUBJECTS) {
        return;
    }
    sim_subject *subject = &ledger.subjects[ledger.subject_count++];
    /* It looks closed to the other threads until it is ready. */
    *subject = (sim_subject){
        .handle = handle, .kind = kind, .close_called = true, .drain_deadline = BERTH_FOREVER};
    subject->writes_through = handle->is.file_flags & BRT_FILE_WRITE_THROUGH;
    subject->native = berth_handle_native(handle);
    SIM_CHECK(!berth_handle_set_key(handle, subject), "a new handle takes no key");
    subject->serial = sim_one_in(3) ? serialize(subject) : NULL;
    subject->close_called = false;
}

void sim_subject_open(void)
{
    berth_handle *handle;
    berth_status status;
    brt_handle_kind kind = BRT_HANDLE_TCP;
    switch (sim_below(6)) {
    case 0:
        kind = BRT_HANDLE_GROUP;
        status = berth_group_open(program.port, &handle);
        break;
    case 1:
        kind = BRT_HANDLE_TCP_LISTENER;
        status = berth_tcp_listen(program.port, &(berth_address){.family = BERTH_IPV4}, &handle);
        break;
    default:
        status = berth_tcp_open(program.port, BERTH_IPV4, &handle);
    }
    SIM_CHECK(!status || status == BERTH_ADDRESS_IN_USE ||
                  (status == BERTH_SHUT_DOWN && ledger.shutdown_called) ||
                  (status == BERTH_NO_MEMORY && sim.shortage),
              "opening a handle gives %s", berth_status_name(status));
    if (!status) {
        sim_subject_add(handle, kind);
    }
}

static bool fits(const sim_subject *subject, brt_handle_kind kind)
{
    return subject && (!kind || subject->kind == kind);
}

sim_loan sim_borrow(const sim_place *place, brt_handle_kind kind)
{
    if (fits(place->own, kind) && !sim_one_in(4)) {
        return (sim_loan){.subject = place->own};
    }
    sim_subject *subject = any_subject();
    for (int tries = 0; subject && (!fits(subject, kind) || subject->close_called); tries++) {
        subject = tries < 6 ? any_subject() : NULL;
    }
    if (!subject) {
        return (sim_loan){0};
    }
    subject->users++;
    if (sim_one_in(2)) {
        return (sim_loan){.subject = subject, .pinned = true};
    }
    berth_handle_retain(subject->handle);
    subject->references++;
    subject->users--;
    if (sim_one_in(4)) {
        sim_compute(sim_duration());
    }
    return (sim_loan){.subject = subject, .retained = true};
}

void sim_give_back(sim_loan loan)
{
    if (!loan.subject) {
        return;
    }
    if (loan.pinned) {
        loan.subject->users--;
    } else if (loan.retained) {
        loan.subject->references--;
        berth_handle_release(loan.subject->handle);
    }
}

static void close_subject(sim_place *place, sim_subject *subject)
{
    bool first = !subject->close_called;
    bool drains = first && sim_one_in(3);
    berth_time timeout = sim_duration();
    program.closed_late |= ledger.shutdown_called;
    subject->close_called = true;
    subject->drain_deadline = drains ? sim.now + timeout : subject->drain_deadline;
    sim_record *record = sim_one_in(5) ? NULL : sim_prepare(place, SIM_CLOSE, subject);
    berth_ticket *ticket = record ? &record->ticket->ticket : NULL;
    sim_note("closes", drains ? "draining" : "", (uint64_t)(subject - ledger.subjects), 0);
    berth_status status = drains ? berth_close_draining(subject->handle, ticket, timeout)
                                 : berth_close(subject->handle, ticket);
    SIM_CHECK(status == (first ? BERTH_OK : BERTH_CLOSING), "rule 14: a %s close gives %s",
              first ? "first" : "second", berth_status_name(status));
    subject->close_accepted = true;
    program.closed_late |= ledger.shutdown_called;
    if (record) {
        sim_record_started(record, status);
    }
}

void sim_close_one(sim_place *place)
{
    sim_loan loan = sim_borrow(place, BRT_HANDLE_UNUSED);
    sim_subject *subject = loan.subject;
    if (subject && loan.pinned) {
        subject->users--;
        loan.pinned = false;
    }
    if (subject && !subject->users && subject->close_called == subject->close_accepted) {
        close_subject(place, subject);
    }
    sim_give_back(loan);
}

/* The things that a thread, handler or job of the program may do next. */
#include "lines.h"
#include "program.h"

/* A recent operation whose ticket still exists, though it may be serving another by now. */
static sim_record *hold_recent(void)
{
    for (int tries = 0; tries < 4 && ledger.record_count; tries++) {
        uint32_t reach = ledger.record_count < 12 ? ledger.record_count : 12;
        sim_record *record = &ledger.records[ledger.record_count - 1 - sim_below(reach)];
        if (record->ticket && record->id) {
            record->ticket->holders++;
            return record;
        }
    }
    return NULL;
}

static void cancel(sim_record *record)
{
    bool stale = record->stage != SIM_STARTED;
    record->cancel_called = true;
    sim_note("cancels", sim_kind_name(record->kind), record->number, stale);
    berth_status status = berth_cancel(&record->ticket->ticket, record->id);
    SIM_EXPECT(status == BERTH_NOT_PENDING || (!status && !stale), record,
               "rule 11: a stale cancel is accepted");
    record->cancel_accepted |= !status;
}

static void complete(sim_record *record)
{
    record->complete_called = true;
    sim_note("completes", sim_kind_name(record->kind), record->number, 0);
    if (!berth_complete(&record->ticket->ticket, record->id, BERTH_OK, record->number)) {
        SIM_EXPECT(!record->complete_accepted, record, "it is completed twice");
        record->complete_accepted = true;
    }
}

/* By way of never, now and then, so that a move which wakes nobody leaves the timer pending. While
 * it is being moved, it may fire at either time. */
static void move(sim_record *record)
{
    berth_ticket *ticket = &record->ticket->ticket;
    berth_time before = record->due, after = sim.now + sim_duration();
    record->moving = true;
    record->due = before < after ? before : after;
    sim_note("moves", "timer", record->number, after);
    if (sim_one_in(3)) {
        berth_timer_move_to(ticket, record->id, BERTH_FOREVER);
    }
    berth_status status = berth_timer_move_to(ticket, record->id, after);
    SIM_EXPECT(!status || status == BERTH_NOT_PENDING, record, "it cannot be moved");
    record->due = status ? before : after;
    record->moving = false;
}

static void stop_one(sim_place *place)
{
    (void)place;
    sim_record *record = hold_recent();
    if (record) {
        sim_ticket *ticket = record->ticket;
        if (record->kind == SIM_TIMER && !record->moving && sim_one_in(2)) {
            move(record);
        } else {
            (record->kind == SIM_PEND && !sim_one_in(3) ? complete : cancel)(record);
        }
        sim_ticket_drop(ticket);
    }
}

static void open_one(sim_place *place)
{
    (void)place;
    sim_subject_open();
}

static void use_lines(sim_place *place)
{
    (void)place;
    for (uint32_t count = 1 + sim_below(6); count; count--) {
        sim_line_act();
    }
}

static void dawdle(sim_place *place)
{
    bool hints = sim_one_in(3);
    if (hints) {
        berth_blocking_begin();
    }
    (sim_one_in(3) ? sim_compute : sim_sleep)(sim_duration());
    if (hints) {
        berth_blocking_end();
    } else if (place->in_handler && sim_one_in(12)) {
        /* Long enough for the watcher to see it block, and then wake. */
        sim_sleep(6 * BERTH_MILLISECOND);
        sim_compute(5 * BERTH_MILLISECOND);
    }
}

static void wait_nested(sim_place *place)
{
    if (place->in_callback && !program.has_tasks) {
        berth_status status = sim_wait_and_handle(sim_duration());
        berth_port_leave(program.port);
        SIM_CHECK(status != BERTH_SHUT_DOWN, "rule 15: a wait inside a callback finds none owed");
    }
}

static void housekeep(sim_place *place)
{
    berth_stats stats = {.size = sizeof stats};
    sim_release_buffer();
    SIM_CHECK(!berth_port_stats(program.port, &stats), "there are no statistics");
    if (!place->in_handler) {
        sim_request_stop();
    }
}

static void shut_down(sim_place *place)
{
    (void)place;
    if (program.actions_left < 24) {
        sim_shut_down();
    }
}

static const struct action {
    void (*act)(sim_place *place);
    uint32_t weight;
} actions[] = {
    {sim_start_on_handle, 20},
    {sim_start_on_port, 12},
    {stop_one, 8},
    {sim_close_one, 4},
    {open_one, 3},
    {dawdle, 3},
    {sim_resume, 1},
    {wait_nested, 1},
    {housekeep, 2},
    {sim_task_act, 6},
    {shut_down, 1},
    {sim_move_own, 6},
    {use_lines, 8},
};
#define ACTIONS (sizeof actions / sizeof *actions)

static size_t choose_action(void)
{
    uint32_t total = 0;
    for (size_t i = 0; i < ACTIONS; i++) {
        total += actions[i].weight;
    }
    size_t chosen = 0;
    for (uint32_t left = sim_below(total); left >= actions[chosen].weight; chosen++) {
        left -= actions[chosen].weight;
    }
    return chosen;
}

void sim_act(sim_place *place, uint32_t most)
{
    for (uint32_t count = sim_below(most + 1); count && program.actions_left; count--) {
        size_t chosen = choose_action();
        program.actions_left--;
        if (!(program.disabled >> chosen & 1)) {
            actions[chosen].act(place);
        }
    }
}

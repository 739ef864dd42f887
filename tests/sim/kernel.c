/* When steps happen: inside their starting call, on the kernel's thread at once or later, or, if
 * the peer is silent, not until they are cancelled. A held one is attempted when it is made. */
#include "kernel.h"
#include "lines.h"
#include "lookups.h"

#include "core/held.h"
#include "io/stream.h"

typedef struct step {
    brt_op *op;
    const sim_record *record;
    berth_native native; /* or -1 */
    berth_time due;
    uint16_t starter;
    bool cancelled, happening;
} step;

static struct kernel {
    sim_thread *thread;
    bool stopping;
    uint32_t later_odds, silence_odds;
    size_t count;
    step steps[SIM_RECORDS];
} kernel;

static step *step_of(const brt_op *op)
{
    for (size_t i = 0; i < kernel.count; i++) {
        if (kernel.steps[i].op == op) {
            return &kernel.steps[i];
        }
    }
    return NULL;
}

bool sim_kernel_has(const sim_record *record)
{
    for (size_t i = 0; i < kernel.count; i++) {
        if (kernel.steps[i].record == record || sim_dial_of(kernel.steps[i].op) == record) {
            return true;
        }
    }
    return false;
}

static void remove_step(step *gone)
{
    if (gone->native != -1) {
        sim_native_use(gone->native, -1);
    }
    *gone = kernel.steps[--kernel.count];
}

static brt_result noted(const brt_op *op, brt_result result)
{
    const sim_record *record = sim_record_of(op);
    sim_attempt_note(op, result);
    sim_note("step of", sim_kind_name(sim_kind_of(op)), record ? record->number : 0,
             (uint64_t)result.status);
    return result;
}

static bool gathers(const brt_op *op, sim_kind kind)
{
    return sim_kind_of(op) == kind && (sim_record_of(op) || sim_line_of(op)) && !sim_one_in(4);
}

static void finish_step(step *due)
{
    brt_op *op = due->op;
    sim_touch(op);
    due->happening = true;
    bool cut = due->cancelled && !sim_one_in(4);
    brt_result result = noted(op, cut ? sim_step_is_cut(op) : sim_step_happens(op));
    remove_step(step_of(op));
    sim_backend_report(op, result);
}

static void kernel_main(void *unused)
{
    (void)unused;
    while (!kernel.stopping) {
        step *first = NULL;
        for (step *other = kernel.steps; other < kernel.steps + kernel.count; other++) {
            first = !first || other->due < first->due ? other : first;
        }
        if (first && first->due <= sim.now) {
            finish_step(first);
        } else {
            sim_block("a step", &kernel, first ? first->due : BERTH_FOREVER);
        }
    }
}

void sim_kernel_begin(void)
{
    static const uint32_t later_odds[] = {1, 2, 2, 40};
    kernel.stopping = false;
    kernel.later_odds = later_odds[sim_below(4)];
    kernel.silence_odds = 2 + sim_below(10);
    sim_effects_begin();
    kernel.thread = sim_spawn("kernel", kernel_main, NULL);
}

void sim_kernel_end(void)
{
    SIM_CHECK(!kernel.count, "rule 15: the kernel still has a step");
    kernel.stopping = true;
    sim_wake(&kernel);
    sim_join(kernel.thread);
}

static bool has_target(const brt_op *op)
{
    return sim_kind_of(op) != SIM_OPEN && sim_kind_of(op) != SIM_LOCAL_CONNECT;
}

static bool is_for_file(const brt_op *op)
{
    return sim_kind_of(op) == SIM_OPEN || brt_op_handle(op)->is.kind == BRT_HANDLE_FILE;
}

static void check_order(const sim_record *record)
{
    struct sim_direction *direction = sim_direction_of(record->subject, record->kind);
    if (!direction) {
        return;
    }
    SIM_EXPECT(direction->last_stepped <= record->number, record,
               "rule 12: it reaches the kernel after a later one");
    direction->last_stepped = record->number;
    for (const step *other = kernel.steps; other < kernel.steps + kernel.count; other++) {
        const sim_record *ahead = other->record;
        if (ahead && ahead->subject == record->subject) {
            SIM_EXPECT(sim_direction_of(ahead->subject, ahead->kind) != direction &&
                           ahead->kind != SIM_CONNECT,
                       record, "rule 12: it reaches the kernel beside another");
        }
    }
}

static void submit(brt_op *op, const sim_record *record, bool may_stay_silent)
{
    berth_native native = has_target(op) && sim_kind_of(op) != SIM_CLOSE ? sim_native_of(op) : -1;
    if (native != -1) {
        sim_native_use(native, 1);
    }
    bool silent = may_stay_silent && sim_one_in(kernel.silence_odds);
    kernel.steps[kernel.count++] = (step){
        .op = op,
        .record = record,
        .native = native,
        .due = silent ? BERTH_FOREVER : sim.now + sim_duration(),
        .starter = sim_self->id,
    };
    sim_wake(&kernel);
    sim_point();
}

static sim_record *step_begins(const brt_op *op)
{
    sim_record *record = sim_record_of(op);
    SIM_CHECK(brt_op_home_is_locked(op), "a step starts with no lock");
    SIM_CHECK(!step_of(op), "an operation has two steps in flight");
    if (record) {
        SIM_EXPECT(record->stage == SIM_STARTED && !record->succeeded && !record->count_unknown,
                   record, "rule 8: a step follows its end");
        check_order(record);
        record->stepped = true;
        record->waited = false;
    }
    if (has_target(op)) {
        sim_native_use(sim_native_of(op), 0);
    }
    return record;
}

/* An operation's `backend`, while its layer's output is in a batch. */
typedef struct encoded_step {
    berth_handle *beneath;
    berth_buffer bytes;
} encoded_step;

bool sim_kernel_joins_batch(brt_op *op)
{
    bool joins = !sim_one_in(4);
    if (!joins || !brt_overlay_of(brt_op_handle(op))) {
        return joins;
    }
    encoded_step *own = (encoded_step *)(void *)op->backend;
    own->bytes = brt_cursor_remainder(&brt_send_args_of(op)->from).first;
    own->beneath = brt_overlay_of(brt_op_handle(op))->transport->encode(op, &own->bytes);
    return own->beneath;
}

void sim_kernel_make_batch(brt_op **ops, brt_result *results, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const encoded_step *own = (encoded_step *)(void *)ops[i]->backend;
        brt_result again = brt_outcome(BRT_AGAIN, 0);
        const brt_overlay *overlay = brt_overlay_of(brt_op_handle(ops[i]));
        if (overlay) {
            results[i] = overlay->transport->sent(
                ops[i], sim_one_in(4) ? again : sim_send_happens(own->beneath, own->bytes));
        } else {
            step_begins(ops[i]);
            results[i] = noted(ops[i], sim_one_in(4) ? again : sim_step_happens(ops[i]));
        }
    }
    sim_point();
}

/* As on Linux, where a cached read may be held for a batch. */
static bool holds_read(const brt_op *op)
{
    brt_worker *worker = brt_op_port(op)->batches ? brt_holder_of(op) : NULL;
    return worker && sim_kind_of(op) == SIM_READ && brt_has_backlog(worker) &&
           brt_hold_step(worker, op);
}

brt_result brt_system_start(brt_op *op)
{
    if (holds_read(op)) {
        return brt_outcome(BRT_HELD_STEP, 0);
    }
    sim_record *record = step_begins(op);
    bool file = is_for_file(op);
    if (file && sim_one_in(2)) {
        return brt_outcome(BRT_BLOCKING, 0);
    }
    if (!sim_one_in(kernel.later_odds)) {
        return noted(op,
                     (gathers(op, SIM_SEND) ? sim_gathered_step_happens : sim_step_happens)(op));
    }
    if (record) {
        record->waited = true;
    }
    submit(op, record, !file && sim_kind_of(op) != SIM_CLOSE);
    return brt_outcome(BRT_SUBMITTED_STEP, 0);
}

brt_result brt_system_perform(brt_op *op)
{
    SIM_CHECK(!sim_self->locks_held, "a step blocks with a lock held");
    sim_sleep(sim_duration());
    sim_touch(op);
    return noted(op, (gathers(op, SIM_APPEND) ? sim_gathered_step_happens : sim_step_happens)(op));
}

static void cut(step *victim)
{
    berth_time soon = sim.now + sim_duration();
    victim->cancelled = true;
    victim->due = victim->due < soon ? victim->due : soon;
    sim_wake(&kernel);
}

bool brt_system_cancel(brt_op *op)
{
    SIM_CHECK(brt_op_home_is_locked(op), "a cancel comes with no lock");
    SIM_CHECK(sim_kind_of(op) != SIM_CLOSE, "rule 14: a close is cancelled");
    step *victim = step_of(op);
    if (!victim || victim->happening) {
        return false;
    }
    if (!sim.windows && sim_one_in(2)) {
        remove_step(victim);
        return true;
    }
    cut(victim);
    return false;
}

void sim_kernel_thread_exits(void)
{
    for (step *orphan = kernel.steps; orphan < kernel.steps + kernel.count; orphan++) {
        if (!sim.windows && orphan->starter == sim_self->id &&
            sim_kind_of(orphan->op) != SIM_CLOSE) {
            cut(orphan);
        }
    }
}

/* One seed's program: a port, its threads, and one of the ways to end. */
#include "program.h"
#include "lines.h"

#define OUTSIDERS 2
#define WORKERS 3

sim_program program;

void sim_shut_down(void)
{
    ledger.shutdown_called = true;
    sim_note("shuts down", "", 0, 0);
    program.shutdowns++;
    berth_port_shutdown(program.port);
    ledger.shutdown_returned = true;
    if (!--program.shutdowns && ledger.swept_at == BERTH_FOREVER) {
        ledger.swept_at = sim.now;
    }
}

static void outsider_main(void *unused)
{
    (void)unused;
    for (uint32_t rounds = 2 + sim_below(8); rounds; rounds--) {
        sim_act(&(sim_place){0}, 10);
        sim_sleep(sim_duration() / 4);
    }
}

/* A start that is about to be refused is in the ledger too, but its thread is no handler. */
static void check_nothing_owed(void)
{
    SIM_CHECK(ledger.shutdown_called, "rule 15: a thread is released with no shutdown");
    for (const sim_record *record = ledger.records; record < ledger.records + ledger.record_count;
         record++) {
        SIM_EXPECT(record->stage == SIM_OVER || record->stage == SIM_STARTED || program.closed_late,
                   record, "rule 15: a thread is released before its handler has ended");
    }
}

static void runner_main(void *actor)
{
    berth_status status;
    /* It is no actor yet, since a destroy would not wait for it between these calls. */
    for (uint32_t turns = sim_one_in(3) ? sim_below(40) : 0; turns; turns--) {
        berth_port_run_for(program.port, sim_duration());
    }
    sim_self->actor = actor;
    while ((status = berth_port_run(program.port)) == BERTH_NO_MEMORY && sim.shortage) {
    }
    SIM_CHECK(!status, "berth_port_run gives %s", berth_status_name(status));
    check_nothing_owed();
}

/* It may exit with its last handlers open, or leave first. */
static void waiter_main(void *actor)
{
    bool may_exit = ((sim_actor *)actor)->may_exit;
    while (!(may_exit && sim_one_in(8))) {
        berth_time timeout = program.ending || sim_one_in(2) ? BERTH_FOREVER : sim_duration();
        if (sim_wait_and_handle(timeout) == BERTH_SHUT_DOWN) {
            check_nothing_owed();
            return;
        }
        if (sim_one_in(6)) {
            berth_port_leave(program.port);
            sim_act(&(sim_place){0}, 1);
        }
    }
}

static void on_starvation(void *key, const berth_starvation *report)
{
    (void)key;
    SIM_CHECK(report->name && report->queued, "a starvation report is incomplete");
}

static bool create_port(void)
{
    berth_port_options options = {
        .size = sizeof options,
        .backend = "simulated",
        .idle_timeout = 3 * BERTH_MILLISECOND,
        .on_starvation = on_starvation,
        .starvation_time = BERTH_MILLISECOND,
    };
    options.concurrency = sim_below(4);
    options.min_work_threads = sim_one_in(4);
    options.max_work_threads = 1 + sim_below(3);
    berth_status status = berth_port_create(&options, &program.port);
    if (!status) {
        size_t count = 1 + sim_below(SIM_POOLED_BUFFERS);
        status = berth_buffer_pool_create(program.port, 16, count, &program.buffers);
        if (status) {
            berth_port_destroy(program.port);
        }
    }
    SIM_CHECK(!status || sim.shortage, "making a port gives %s", berth_status_name(status));
    return !status;
}

static bool start_pool(void)
{
    berth_pool_options options = {.size = sizeof options, .min_threads = 1 + sim_below(3)};
    options.max_threads = options.min_threads + sim_below(3);
    berth_status status = berth_pool_start(program.port, &options);
    SIM_CHECK(!status || sim.shortage, "starting the pool gives %s", berth_status_name(status));
    return !status;
}

static void start_worker(sim_actor *actor, bool may_exit)
{
    bool runs = program.has_tasks || sim_one_in(2);
    *actor = (sim_actor){.may_exit = may_exit};
    actor->thread = sim_spawn(runs ? "runner" : "waiter", runs ? runner_main : waiter_main, actor);
}

/* A shutdown would end what has been lost too, so most seeds first let everything else happen. */
static void settle(void)
{
    while (program.held_count) {
        sim_release_buffer();
    }
    sim_await_quiet();
    sim_ledger_check_quiet();
    sim_tasks_check_quiet();
    sim_lines_check_quiet();
}

/* Only a thread that is known to be inside berth_port_run may be left there for the destroy. */
static void end_port(sim_actor *workers, size_t count, bool served)
{
    for (sim_actor *worker = workers; worker < workers + count; worker++) {
        if (!worker->inside_run || sim_one_in(4)) {
            sim_shut_down();
            sim_join(worker->thread);
            worker->thread = NULL;
        }
    }
    if (served && ledger.shutdown_called && sim_one_in(2)) {
        SIM_CHECK(!berth_port_join(program.port), "berth_port_join fails");
        check_nothing_owed();
    }
    ledger.shutdown_called = true;
    sim_note("destroys", "", 0, 0);
    program.shutdowns++; /* a handler's may return while this one is still cancelling */
    SIM_CHECK(!berth_port_destroy(program.port), "berth_port_destroy fails");
    program.shutdowns--;
    for (const sim_record *record = ledger.records; record < ledger.records + ledger.record_count;
         record++) {
        SIM_EXPECT(record->stage == SIM_OVER, record, "rule 15: it outlasts its port");
    }
    for (sim_actor *worker = workers; worker < workers + count; worker++) {
        if (worker->thread) {
            sim_join(worker->thread);
        }
    }
}

void sim_program_main(void *unused)
{
    (void)unused;
    program = (sim_program){.actions_left = 10 + sim_below(110)};
    program.has_tasks = sim_one_in(3);
    program.disabled = sim_below(UINT16_MAX);
    program.disabled &= sim_below(UINT16_MAX);
    sim_ledger_begin();
    sim_lines_begin();
    if (!create_port()) {
        return;
    }
    for (uint32_t count = 1 + sim_below(3); count; count--) {
        sim_subject_open();
    }
    bool pooled = sim_one_in(2) && start_pool();
    bool settles = !sim_one_in(3);
    sim_tasks_begin();
    sim_contexts_begin(program.has_tasks && (pooled || settles) && sim_one_in(2));
    sim_actor workers[WORKERS];
    size_t worker_count = sim_below(pooled ? 2 : WORKERS) + (settles && !pooled);
    for (size_t i = 0; i < worker_count; i++) {
        start_worker(&workers[i], (i || pooled || !settles) && sim_one_in(2));
    }
    sim_thread *outsiders[OUTSIDERS];
    size_t outsider_count = sim_below(OUTSIDERS + 1);
    for (size_t i = 0; i < outsider_count; i++) {
        outsiders[i] = sim_spawn("outsider", outsider_main, NULL);
    }
    outsider_main(NULL);
    for (size_t i = 0; i < outsider_count; i++) {
        sim_join(outsiders[i]);
    }
    program.ending = true;
    if (settles) {
        settle();
    }
    sim_contexts_end();
    end_port(workers, worker_count, pooled);
    sim_tasks_end();
    sim_lines_end();
}

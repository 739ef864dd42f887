/* The contexts that tasks switch to: a serial one, and one that a foreign event loop pumps. */
#include "program.h"
#include "straggler.h"

static struct contexts {
    berth_context *serial, *pumped;
    sim_thread *loop;
    uint32_t borrowers;
    bool lends, woken, stopping, in_serial;
} contexts;

static void wake_loop(void *unused)
{
    (void)unused;
    SIM_CHECK(!sim_self->locks_held, "a context is woken with one of berth's locks held");
    contexts.woken = true;
    sim_wake(&contexts);
}

static void loop_main(void *unused)
{
    berth_context *pumped;
    if (berth_context_create_pumped(wake_loop, unused, &pumped)) {
        SIM_CHECK(sim.shortage, "no pumped context can be made");
        return;
    }
    contexts.pumped = pumped;
    while (!contexts.stopping) {
        if (contexts.woken) {
            contexts.woken = false;
            berth_context_pump(pumped, 0);
        } else {
            sim_block("its wake callback", &contexts, BERTH_FOREVER);
        }
    }
    SIM_CHECK(!berth_context_destroy(pumped), "a pumped context cannot be destroyed");
}

void sim_contexts_begin(bool wanted)
{
    contexts = (struct contexts){.lends = wanted};
    if (wanted) {
        berth_status status = berth_context_create_serial(program.port, NULL, &contexts.serial);
        SIM_CHECK(!status || sim.shortage, "no serial context can be made");
        contexts.loop = sim_spawn("event loop", loop_main, NULL);
    }
}

berth_context *sim_context_borrow(void)
{
    berth_context *choices[] = {contexts.serial, contexts.pumped, NULL};
    berth_context *lent = contexts.lends ? choices[sim_below(3)] : NULL;
    contexts.borrowers += lent != NULL;
    return lent;
}

void sim_context_give_back(void)
{
    contexts.borrowers--;
}

void sim_context_visit(void)
{
    const berth_context *current = berth_context_current();
    if (current && current == contexts.serial) {
        SIM_CHECK(!contexts.in_serial, "rule 12: two tasks run in one serial context");
        contexts.in_serial = true;
        sim_compute(sim_duration() / 16);
        contexts.in_serial = false;
    } else if (current && current == contexts.pumped) {
        SIM_CHECK(sim_self == contexts.loop, "a pumped context runs on another thread");
    }
}

void sim_contexts_end(void)
{
    sim_stragglers_begin();
    if (!contexts.loop) {
        return;
    }
    contexts.lends = false;
    sim_shut_down();
    while (contexts.borrowers) {
        sim_sleep(BERTH_MILLISECOND);
    }
    SIM_CHECK(!berth_context_destroy(contexts.serial), "a serial context cannot be destroyed");
    contexts.stopping = true;
    sim_wake(&contexts);
    sim_join(contexts.loop);
}

/* Threads as coroutines, and the virtual clock. makecontext puts each on its stack, once; after
 * that they switch by _longjmp, which makes no system call. */
#include "machine.h"

#include "base/sys.h"

#include <string.h>
#include <ucontext.h>

#define THREADS 136
#define STACK_SIZE (128 * 1024)
#define POINT_TIME 40                   /* nanoseconds */
#define TIME_LIMIT (300 * BERTH_SECOND) /* a close may wait for a silent peer */
#define SWITCH_LIMIT 2000000

sim_thread *sim_self;

static sim_thread threads[THREADS];
static jmp_buf entries[THREADS], outside;
static size_t prepared; /* threads that have an entry */

static struct schedule {
    size_t used;
    uint16_t ids;
    uint32_t slice, access_slice; /* the most points between two switches */
    uint32_t points_left, accesses_left;
    uint32_t stall_odds; /* of a preempted thread staying off the processor for long */
    uint32_t switches;
    berth_time limit;
    sim_thread *awaits_quiet;
} schedule;

static bool waits(const sim_thread *thread)
{
    return thread->state == SIM_BLOCKED || thread->state == SIM_PREEMPTED;
}

static sim_thread *choose(void)
{
    for (;;) {
        sim_thread *ready[THREADS];
        uint32_t count = 0;
        berth_time earliest = BERTH_FOREVER;
        for (sim_thread *thread = threads; thread < threads + schedule.used; thread++) {
            if (thread->state == SIM_READY || (waits(thread) && thread->deadline <= sim.now)) {
                ready[count++] = thread;
            } else if (waits(thread) && thread->deadline < earliest) {
                earliest = thread->deadline;
            }
        }
        if (count) {
            return ready[sim_below(count)];
        }
        /* A timer that was moved to BERTH_FOREVER can leave a wake-up that is centuries off. */
        if (earliest > BERTH_FOREVER / 2) {
            SIM_CHECK(schedule.awaits_quiet, "deadlock");
            return schedule.awaits_quiet;
        }
        sim.now = earliest;
    }
}

static void switch_threads(void)
{
    SIM_CHECK(sim.now < schedule.limit && ++schedule.switches < SWITCH_LIMIT,
              "threads keep running, and the program never ends");
    sim_thread *next = choose();
    next->state = SIM_READY;
    schedule.points_left = 1 + sim_below(schedule.slice);
    if (next != sim_self && !_setjmp(sim_self->place)) {
        sim_self = next;
        _longjmp(next->place, 1);
    }
}

static void wait_as(sim_state state, const char *what, const void *object, berth_time deadline)
{
    sim_self->state = state;
    sim_self->waits_for = what;
    sim_self->object = object;
    sim_self->deadline = deadline;
    switch_threads();
}

void sim_compute(berth_time duration)
{
    wait_as(SIM_PREEMPTED, "a processor", NULL, sim.now + duration);
}

static void preempt(void)
{
    if (sim_one_in(schedule.stall_odds)) {
        sim_compute(sim_duration());
    } else {
        switch_threads();
    }
}

void sim_point(void)
{
    sim.now += sim.steady ? 1 : POINT_TIME;
    if (!--schedule.points_left) {
        preempt();
    }
}

void sim_access_point(void)
{
    if (!--schedule.accesses_left) {
        schedule.accesses_left = 1 + sim_below(schedule.access_slice);
        preempt();
    }
}

void sim_block(const char *what, const void *object, berth_time deadline)
{
    sim_backend_thread_blocks(true);
    wait_as(SIM_BLOCKED, what, object, deadline);
    sim_backend_thread_blocks(false);
}

void sim_wake(const void *object)
{
    for (sim_thread *thread = threads; thread < threads + schedule.used; thread++) {
        if (thread->state == SIM_BLOCKED && thread->object == object) {
            thread->state = SIM_READY;
        }
    }
}

void sim_sleep(berth_time duration)
{
    sim_block("the end of a sleep", NULL, sim.now + duration);
}

void sim_await_quiet(void)
{
    schedule.awaits_quiet = sim_self;
    sim_block("quiet", NULL, BERTH_FOREVER);
    schedule.awaits_quiet = NULL;
}

void sim_exit(void)
{
    if (sim_self->watches_exit) {
        brt_thread_exited();
    }
    SIM_CHECK(!sim_self->locks_held, "a thread exits with a lock held");
    SIM_CHECK(!sim_self->seat, "a thread exits while it counts against the concurrency value");
    sim_kernel_thread_exits();
    sim_self->state = SIM_ENDED;
    if (sim_self == threads) {
        _longjmp(outside, 1);
    }
    sim_wake(sim_self);
    switch_threads();
    sim_fail("a thread ran after its end");
}

/* Every thread that uses this stack starts from the _setjmp. */
static void mark_entry(void)
{
    if (!_setjmp(entries[prepared])) {
        _longjmp(outside, 1);
    }
    sim_self->body(sim_self->argument);
    sim_exit();
}

sim_thread *sim_spawn(const char *name, void (*body)(void *), void *argument)
{
    size_t slot = 0;
    while (slot < schedule.used && threads[slot].state != SIM_UNUSED) {
        slot++;
    }
    SIM_CHECK(slot < THREADS, "more than %d threads", THREADS);
    schedule.used += slot == schedule.used;
    sim_thread *thread = &threads[slot];
    *thread = (sim_thread){
        .state = SIM_READY, .id = ++schedule.ids, .name = name, .body = body, .argument = argument};
    memcpy(thread->place, entries[slot], sizeof thread->place);
    return thread;
}

void sim_join(sim_thread *thread)
{
    SIM_CHECK(thread != sim_self && thread->state != SIM_UNUSED, "a join of no other thread");
    while (thread->state != SIM_ENDED) {
        sim_block("a thread's end", thread, BERTH_FOREVER);
    }
    thread->state = SIM_UNUSED;
}

void *sim_thread_local(size_t *place, size_t size)
{
    static size_t taken;
    if (!*place) {
        taken += (size + 15) / 16 * 16;
        SIM_CHECK(taken <= sizeof sim_self->locals, "too many thread-local variables");
        *place = taken;
    }
    return sim_self->locals + sizeof sim_self->locals - *place;
}

static void prepare_stack(void)
{
    static _Alignas(16) char stacks[THREADS][STACK_SIZE];
    ucontext_t context;
    getcontext(&context);
    context.uc_stack = (stack_t){.ss_sp = stacks[prepared], .ss_size = STACK_SIZE};
    makecontext(&context, mark_entry, 0);
    if (!_setjmp(outside)) {
        setcontext(&context);
    }
}

void sim_threads_run(void (*body)(void *))
{
    static const uint32_t slices[] = {4, 16, 16, 64, 64, 256, 256, 2000};
    for (; prepared < THREADS; prepared++) {
        prepare_stack();
    }
    schedule = (struct schedule){.limit = sim.now + TIME_LIMIT, .points_left = 1};
    schedule.slice = slices[sim_below(8)];
    schedule.accesses_left = schedule.access_slice = sim_one_in(4) ? 64 : 4000;
    schedule.stall_odds = sim.steady || sim_one_in(4) ? 0 : 2 + 600 / schedule.slice;
    sim_self = sim_spawn("main", body, NULL);
    if (!_setjmp(outside)) {
        _longjmp(sim_self->place, 1);
    }
    for (size_t i = 1; i < schedule.used; i++) {
        SIM_CHECK(threads[i].state == SIM_UNUSED, "rule 15: thread %s is left", threads[i].name);
    }
}

void sim_threads_print(void)
{
    for (const sim_thread *thread = threads; thread < threads + schedule.used; thread++) {
        if (waits(thread)) {
            printf("  %s %u waits for %s\n", thread->name, thread->id, thread->waits_for);
        } else if (thread->state == SIM_READY) {
            printf("  %s %u %s\n", thread->name, thread->id,
                   thread == sim_self ? "runs" : "is ready");
        }
    }
}

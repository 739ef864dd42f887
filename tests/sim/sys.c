/* "base/sys.h" on the simulated machine. */
#include "base/sys.h"
#include "machine.h"

#include "base/assert.h"
#include "io/signal.h"
#include "port/lifetime.h"

static bool stop_hooked;
static uint32_t probes;

/* It takes the place of the library's, whose file is then never linked. */
void brt_assertion_failed(const char *file, int line, const char *text)
{
    sim_fail("%s:%d: assertion failed: %s", file, line, text);
}

berth_time berth_now(void)
{
    sim_point();
    return sim.now;
}

uint64_t berth_thread_id(void)
{
    return sim_self->id;
}

uint32_t brt_cpu_count(void)
{
    return sim.cpus;
}

bool brt_lock_try(brt_lock *lock)
{
    sim_point();
    sim_touch(lock);
    if (lock->owner) {
        return false;
    }
    sim_written(lock);
    lock->owner = sim_self->id;
    sim_self->locks_held++;
    return true;
}

bool brt_lock_is_held(const brt_lock *lock)
{
    return lock->owner == sim_self->id;
}

void brt_lock_take(brt_lock *lock)
{
    while (!brt_lock_try(lock)) {
        SIM_CHECK(lock->owner != sim_self->id, "a thread takes a lock that it holds");
        lock->contended = true;
        sim_block("a lock", lock, BERTH_FOREVER);
    }
}

void brt_lock_drop(brt_lock *lock)
{
    sim_touch(lock);
    SIM_CHECK(lock->owner == sim_self->id, "a thread drops a lock that it does not hold");
    if (lock->contended) {
        sim_wake(lock);
    }
    *lock = (brt_lock){0};
    sim_self->locks_held--;
    sim_point();
}

void brt_event_set(brt_event *event)
{
    sim_touch(event);
    sim_written(event);
    event->set = 1;
    sim_wake(event);
    sim_point();
}

bool brt_event_wait(brt_event *event, berth_time deadline)
{
    sim_point();
    while (sim_touch(event), !event->set && sim.now < deadline) {
        sim_block("an event", event, deadline);
    }
    bool set = event->set;
    event->set = 0;
    return set;
}

void brt_nap(berth_time duration)
{
    sim_sleep(duration);
}

berth_status brt_thread_start(brt_thread *thread, const char *name, void (*body)(void *),
                              void *argument)
{
    if (sim_short_of_resources()) {
        return BERTH_NO_RESOURCES;
    }
    thread->thread = sim_spawn(name, body, argument);
    sim_point();
    return BERTH_OK;
}

void brt_thread_join(brt_thread *thread)
{
    sim_touch(thread);
    sim_join(thread->thread);
}

void brt_thread_detach(brt_thread *thread)
{
    (void)thread;
    sim_fail("a thread outlasts its port, though no simulated call is stuck");
}

berth_status brt_thread_watch_exit(void)
{
    if (sim_short_of_resources()) {
        return BERTH_NO_MEMORY;
    }
    sim_self->watches_exit = true;
    return BERTH_OK;
}

void brt_thread_exit(void)
{
    sim_fail("a thread takes itself for a forked child");
}

berth_status brt_forks_watch(void)
{
    return BERTH_OK; /* there are none */
}

bool brt_exit_hook(void)
{
    return true; /* it does not exit */
}

void brt_signal_mask_get(brt_signal_mask *mask)
{
    *mask = false;
}

void brt_signal_mask_set(const brt_signal_mask *mask)
{
    (void)mask;
}

berth_status brt_probe_open(brt_probe *probe)
{
    if (sim_short_of_resources()) {
        return BERTH_NO_MEMORY;
    }
    probe->thread = sim_self;
    probes++;
    return BERTH_OK;
}

bool brt_probe_blocked(brt_probe *probe)
{
    sim_touch(probe);
    SIM_CHECK(probe->thread, "a closed probe is asked");
    bool blocked = probe->thread->state == SIM_BLOCKED && !sim_one_in(16); /* it may be unsure */
    sim_backend_thread_probed(probe->thread, blocked);
    sim_point();
    return blocked;
}

void brt_probe_close(brt_probe *probe)
{
    SIM_CHECK(probe->thread, "a probe is closed twice");
    probe->thread = NULL;
    probes--;
}

const brt_signal_set brt_stop_signals = BRT_SIGNAL_BIT(BERTH_SIGTERM);

bool brt_program_ignores(int number)
{
    (void)number;
    return false;
}

berth_status brt_signal_hook(int number)
{
    SIM_CHECK(number == BERTH_SIGTERM && !stop_hooked, "stop requests are hooked twice");
    stop_hooked = !sim_short_of_resources();
    return stop_hooked ? BERTH_OK : BERTH_NO_RESOURCES;
}

void brt_signal_unhook(int number)
{
    SIM_CHECK(number == BERTH_SIGTERM && stop_hooked, "stop requests are unhooked twice");
    stop_hooked = false;
}

void sim_request_stop(void)
{
    if (stop_hooked) {
        brt_signal_raised(BERTH_SIGTERM);
    }
}

void sim_sys_end(void)
{
    SIM_CHECK(!stop_hooked && !probes, "rule 15: the stop hook or a probe is left");
}

/* The simulated network has one numeric host, "0". */
bool brt_ip_parse(const char *text, berth_address *address)
{
    return address->family == BERTH_IPV4 && text[0] == '0' && !text[1];
}

bool brt_ip_format(const berth_address *address, char *text, size_t size)
{
    return snprintf(text, size, "%u", address->bytes[0]) < (int)size;
}

void brt_function_name(void (*function)(void), char *text, size_t size)
{
    (void)function;
    snprintf(text, size, "a function");
}

berth_status brt_file_from_variable(const char *variable, FILE **file)
{
    (void)variable;
    *file = NULL;
    return BERTH_OK;
}

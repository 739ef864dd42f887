#include "sys/thread.h"

#include "sys/cpu_quota.h"

#include <sched.h>
#include <signal.h>
#include <unistd.h>

#define CPUS_MAX 8192

static _Thread_local bool ours;

uint64_t berth_thread_id(void)
{
    return (uint64_t)gettid();
}

uint32_t brt_cpu_count(void)
{
    cpu_set_t allowed[CPUS_MAX / CPU_SETSIZE];
    if (sched_getaffinity(0, sizeof allowed, allowed)) {
        return 1;
    }
    uint32_t count = (uint32_t)CPU_COUNT_S(sizeof allowed, allowed);
    uint32_t quota = brt_cpu_quota();
    return quota && quota < count ? quota : count;
}

bool brt_thread_is_ours(void)
{
    return ours;
}

static void *thread_main(void *argument)
{
    const brt_thread *thread = argument;
    ours = true;
    pthread_setname_np(pthread_self(), thread->name);
    thread->body(thread->argument);
    return NULL;
}

berth_status brt_thread_start(brt_thread *thread, const char *name, void (*body)(void *),
                              void *argument)
{
    /* Faults, and the signal of profilers. */
    static const int left_open[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS, SIGPROF};
    sigset_t blocked;
    sigset_t before;
    sigfillset(&blocked);
    for (size_t i = 0; i < sizeof left_open / sizeof *left_open; i++) {
        sigdelset(&blocked, left_open[i]);
    }
    *thread = (brt_thread){.name = name, .body = body, .argument = argument};
    pthread_sigmask(SIG_SETMASK, &blocked, &before);
    int error = pthread_create(&thread->id, NULL, thread_main, thread);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return error ? brt_fail(BERTH_NO_RESOURCES, error) : BERTH_OK;
}

void brt_signal_mask_get(brt_signal_mask *mask)
{
    pthread_sigmask(SIG_SETMASK, NULL, mask);
}

void brt_signal_mask_set(const brt_signal_mask *mask)
{
    ours = false;
    pthread_sigmask(SIG_SETMASK, mask, NULL);
}

void brt_thread_join(brt_thread *thread)
{
    pthread_join(thread->id, NULL);
}

void brt_thread_detach(brt_thread *thread)
{
    pthread_detach(thread->id);
}

void brt_thread_exit(void)
{
    pthread_exit(NULL);
}

static _Thread_local void (*at_exit)(void);

void brt_thread_at_exit(void (*function)(void))
{
    at_exit = function;
}

void brt_thread_run_at_exit(void)
{
    if (at_exit) {
        at_exit();
    }
}

/* Threads and locks. */
#include "base/sys.h"
#include "sys/platform.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

/* ---- Locks ---- */

/* A waiter looks at a lock after this many pauses, and then twice as many each time. Every look
 * takes the cache line from the holder. */
#define FIRST_PAUSES 16
#define LAST_PAUSES 64

berth_time berth_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (berth_time)now.tv_sec * BERTH_SECOND + (berth_time)now.tv_nsec;
}

static struct timespec timespec_of(berth_time duration)
{
    berth_time seconds = duration / BERTH_SECOND;
    return (struct timespec){seconds < INT32_MAX ? (time_t)seconds : INT32_MAX,
                             (long)(duration % BERTH_SECOND)};
}

struct timespec *brt_time_left(berth_time deadline, struct timespec *left)
{
    if (deadline == BERTH_FOREVER) {
        return NULL;
    }
    berth_time now = deadline ? berth_now() : 0;
    *left = timespec_of(deadline > now ? deadline - now : 0);
    return left;
}

void brt_nap(berth_time duration)
{
    struct timespec length = timespec_of(duration);
    nanosleep(&length, NULL);
}

/* It keeps errno, since a lock may be taken between a failed call and the reading of its error. */
static void futex(_Atomic uint32_t *word, int operation, uint32_t value,
                  const struct timespec *timeout)
{
    int error = errno;
    /* This call's time is narrower than the C library's on a 32-bit system. */
    __kernel_long_t length[2] = {0};
    if (timeout) {
        length[0] = (__kernel_long_t)timeout->tv_sec;
        length[1] = timeout->tv_nsec;
    }
    syscall(SYS_futex, word, operation, value, timeout ? length : NULL, NULL, 0);
    errno = error;
}

static void relax(void)
{
#if defined(__x86_64__) || defined(__i386__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}

void brt_lock_wait(brt_lock *lock)
{
    for (int pauses = FIRST_PAUSES; pauses <= LAST_PAUSES; pauses *= 2) {
        for (int i = 0; i < pauses; i++) {
            relax();
        }
        if (brt_load_relaxed(&lock->state) == BRT_UNLOCKED && brt_lock_try(lock)) {
            return;
        }
    }
    /* It takes the lock as contended, since others may still sleep. */
    while (atomic_exchange(&lock->state, BRT_CONTENDED) != BRT_UNLOCKED) {
        futex(&lock->state, FUTEX_WAIT_PRIVATE, BRT_CONTENDED, NULL);
    }
}

/* The kernel uses only the address, so the lock may have been freed by now. */
void brt_lock_wake(brt_lock *lock)
{
    futex(&lock->state, FUTEX_WAKE_PRIVATE, 1, NULL);
}

/* An event's states. Setting it makes a system call only if its waiter may be asleep. */
enum { UNSET, SET, AWAITED };

void brt_event_set(brt_event *event)
{
    if (atomic_exchange(&event->set, SET) == AWAITED) {
        futex(&event->set, FUTEX_WAKE_PRIVATE, 1, NULL);
    }
}

bool brt_event_wait(brt_event *event, berth_time deadline)
{
    while (atomic_exchange(&event->set, UNSET) != SET) {
        /* Always with a timeout, so that a signal ends the call: ThreadSanitizer holds a program's
         * signal handlers back until then. */
        struct timespec left = timespec_of(BERTH_FOREVER);
        brt_time_left(deadline, &left);
        if (!left.tv_sec && !left.tv_nsec) {
            return false;
        }
        uint32_t unset = UNSET;
        if (atomic_compare_exchange_strong(&event->set, &unset, AWAITED)) {
            futex(&event->set, FUTEX_WAIT_PRIVATE, AWAITED, &left);
        }
    }
    return true;
}

/* ---- Threads ---- */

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

/* ---- A thread's state ----
 * Whether a thread is blocked. Its state in /proc tells; its CPU clock alone cannot, since that
 * also stands still while it is preempted. */

/* Longer than a runnable thread is likely to wait for a processor. */
#define STILL_MEANS_BLOCKED (50 * BERTH_MILLISECOND)

berth_status brt_probe_open(brt_probe *probe)
{
    *probe = (brt_probe){.thread = gettid()};
    pthread_getcpuclockid(pthread_self(), &probe->clock);
    return BERTH_OK;
}

void brt_probe_close(brt_probe *probe)
{
    (void)probe;
}

/* The file is opened for each question, so that a thread costs no descriptor. */
static bool sleeps(const brt_probe *probe)
{
    char text[64];
    snprintf(text, sizeof text, "/proc/self/task/%d/stat", probe->thread);
    int file = open(text, O_RDONLY | O_CLOEXEC);
    if (file < 0) {
        /* The process has run out of descriptors, or has no /proc. */
        return berth_now() - probe->still_since >= STILL_MEANS_BLOCKED;
    }
    ssize_t length = read(file, text, sizeof text - 1);
    close(file);
    text[length > 0 ? length : 0] = '\0';
    const char *name_end = strrchr(text, ')');
    return name_end && (!strncmp(name_end, ") S", 3) || !strncmp(name_end, ") D", 3));
}

/* A thread that was blocked and has not run since need not be asked about again. */
bool brt_probe_blocked(brt_probe *probe)
{
    struct timespec reading = {0};
    clock_gettime(probe->clock, &reading);
    berth_time used = (berth_time)reading.tv_sec * BERTH_SECOND + (berth_time)reading.tv_nsec;
    if (used != probe->used || !probe->still_since) {
        probe->used = used;
        probe->still_since = berth_now();
        probe->blocked = false;
    }
    probe->blocked = probe->blocked || sleeps(probe);
    return probe->blocked;
}

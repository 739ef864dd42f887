/* system.h on Linux. */
#include "test.h"

#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <limits.h>
#include <netinet/in.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/utsname.h>
#include <time.h>
#include <unistd.h>

struct thread {
    pthread_t id;
    void (*function)(void *);
    void *argument;
};

static void *thread_main(void *argument)
{
    struct thread *thread = argument;
    thread->function(thread->argument);
    return NULL;
}

struct thread *thread_start(void (*function)(void *), void *argument)
{
    struct thread *thread = malloc(sizeof *thread);
    CHECK(thread);
    *thread = (struct thread){.function = function, .argument = argument};
    CHECK_EQ(pthread_create(&thread->id, NULL, thread_main, thread), 0);
    return thread;
}

void thread_join(struct thread *thread)
{
    CHECK_EQ(pthread_join(thread->id, NULL), 0);
    free(thread);
}

/* The static initializers of both are all zero in glibc and musl. */
struct latch_system {
    pthread_mutex_t lock;
    pthread_cond_t raised;
};
_Static_assert(sizeof(struct latch_system) <= sizeof((struct latch){0}.system), "latch too small");

static struct latch_system *lock_latch(struct latch *latch)
{
    struct latch_system *system = (struct latch_system *)latch->system;
    pthread_mutex_lock(&system->lock);
    return system;
}

uint64_t latch_raise(struct latch *latch)
{
    struct latch_system *system = lock_latch(latch);
    uint64_t count = ++latch->count;
    pthread_cond_broadcast(&system->raised);
    pthread_mutex_unlock(&system->lock);
    return count;
}

uint64_t latch_count(struct latch *latch)
{
    struct latch_system *system = lock_latch(latch);
    uint64_t count = latch->count;
    pthread_mutex_unlock(&system->lock);
    return count;
}

void latch_lock(struct latch *latch)
{
    lock_latch(latch);
}

void latch_unlock(struct latch *latch)
{
    struct latch_system *system = (struct latch_system *)latch->system;
    pthread_mutex_unlock(&system->lock);
}

static struct timespec from_now(clockid_t clock, unsigned milliseconds)
{
    struct timespec time;
    clock_gettime(clock, &time);
    int64_t nanoseconds = time.tv_nsec + (int64_t)milliseconds * 1000000;
    time.tv_sec += nanoseconds / 1000000000;
    time.tv_nsec = nanoseconds % 1000000000;
    return time;
}

bool latch_wait(struct latch *latch, uint64_t count, unsigned timeout_ms)
{
    /* A zeroed condition variable has this clock, and musl can wait on no other. */
    struct timespec deadline = from_now(CLOCK_REALTIME, timeout_ms);
    struct latch_system *system = lock_latch(latch);
    int error = 0;
    while (latch->count < count && !error)
        error = pthread_cond_timedwait(&system->raised, &system->lock, &deadline);
    bool reached = latch->count >= count;
    pthread_mutex_unlock(&system->lock);
    return reached;
}

void sleep_ms(unsigned milliseconds)
{
    struct timespec deadline = from_now(CLOCK_MONOTONIC, milliseconds);
    while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &deadline, NULL) == EINTR) {
    }
}

static char *read_text(const char *path)
{
    FILE *file = fopen(path, "re");
    CHECK_MSG(file, "cannot open %s", path);
    char *text = NULL;
    size_t size = 0;
    CHECK_MSG(getdelim(&text, &size, '\0', file) > 0, "%s is empty", path);
    fclose(file);
    return text;
}

char *file_take(const char *path)
{
    char *text = read_text(path);
    CHECK_EQ(unlink(path), 0);
    return text;
}

#define AWAKE UINT64_MAX

static uint64_t sleeps_of(uint64_t id)
{
    static const char field[] = "\nvoluntary_ctxt_switches:";
    char path[64];
    snprintf(path, sizeof path, "/proc/self/task/%" PRIu64 "/status", id);
    char *text = read_text(path);
    const char *count = strstr(text, field);
    CHECK(count || under_gvisor());
    uint64_t sleeps = count ? strtoull(count + strlen(field), NULL, 10) : 0;
    bool asleep = strstr(text, "State:\tS");
    free(text);
    return asleep ? sleeps : AWAKE;
}

/* Seeing the same sleep twice passes over a short wait for a lock. */
uint64_t thread_await_sleep(uint64_t id)
{
    uint64_t before, now = AWAKE;
    EVENTUALLY((before = now, now = sleeps_of(id), now != AWAKE && now == before));
    return now;
}

void receive_synchronously(uint16_t port)
{
    struct sockaddr_in address = {
        .sin_family = AF_INET, .sin_port = htons(port), .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    int peer = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    char byte;
    CHECK_EQ(connect(peer, (struct sockaddr *)&address, sizeof address), 0);
    CHECK_EQ(recv(peer, &byte, 1, 0), 1);
    close(peer);
}

bool on_windows(void)
{
    return false;
}

bool under_wine(void)
{
    return false;
}

/* It has always given this as its kernel's version. */
bool under_gvisor(void)
{
    struct utsname system;
    CHECK_EQ(uname(&system), 0);
    return strcmp(system.version, "#1 SMP Sun Jan 10 15:06:54 PST 2016") == 0;
}

/* gVisor names the caller, even for a socket that has no peer. */
bool peers_are_known(void)
{
    if (!under_gvisor())
        return true;
    struct ucred peer = {0};
    int probe = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    getsockopt(probe, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer});
    close(probe);
    return peer.uid == (uid_t)-1;
}

unsigned usable_processors(void)
{
    cpu_set_t set;
    CHECK_EQ(sched_getaffinity(0, sizeof set, &set), 0);
    return (unsigned)CPU_COUNT(&set);
}

void use_one_processor(void)
{
    cpu_set_t set;
    CPU_ZERO(&set);
    CPU_SET(sched_getcpu(), &set);
    CHECK_EQ(sched_setaffinity(0, sizeof set, &set), 0);
}

bool allow_descriptors(size_t count)
{
    struct rlimit limit;
    CHECK_EQ(getrlimit(RLIMIT_NOFILE, &limit), 0);
    limit.rlim_cur = count;
    return setrlimit(RLIMIT_NOFILE, &limit) == 0;
}

void set_environment(const char *name, const char *value)
{
    CHECK_EQ(value ? setenv(name, value, 1) : unsetenv(name), 0);
}

static size_t count_entries(const char *path)
{
    DIR *folder = opendir(path);
    CHECK(folder);
    size_t count = 0;
    for (struct dirent *entry = readdir(folder); entry; entry = readdir(folder))
        count += entry->d_name[0] != '.';
    closedir(folder);
    return count;
}

size_t process_threads(void)
{
    return count_entries("/proc/self/task");
}

/* Gives false if the watcher had a thread's state open, as it may at any time, for a moment. */
static bool count_descriptors(size_t *count)
{
    DIR *folder = opendir("/proc/self/fd");
    CHECK(folder);
    bool settled = true;
    *count = 0;
    for (struct dirent *entry = readdir(folder); entry; entry = readdir(folder)) {
        char target[PATH_MAX] = "";
        if (readlinkat(dirfd(folder), entry->d_name, target, sizeof target - 1) > 0)
            ++*count;
        settled &= fnmatch("/proc/*/task/*/stat", target, 0) != 0;
    }
    closedir(folder);
    --*count; /* the one that read the list */
    return settled;
}

size_t process_descriptors(void)
{
    size_t count;
    EVENTUALLY(count_descriptors(&count));
    return count;
}

uint64_t process_id(void)
{
    return (uint64_t)getpid();
}

const char *temporary_folder(void)
{
    const char *folder = getenv("TMPDIR");
    return folder && *folder ? folder : "/tmp";
}

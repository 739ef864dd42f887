/* The simulated machine: threads, a clock and memory, all decided by one seed.
 *
 * Threads are coroutines on one real thread. Only the library is instrumented, so the code in this
 * folder runs without interruption between its calls into the library, sim_point and the waits. */
#ifndef SIM_MACHINE_H
#define SIM_MACHINE_H

#include <berth.h>
#include <setjmp.h>

/* world.c: the seed and what it decides. */

typedef struct sim_world {
    uint64_t seed;
    uint64_t fingerprint; /* of every event so far */
    berth_time now;
    const char *command; /* that this program was run as */
    bool logs;
    bool windows;      /* else the backend behaves as on Linux */
    uint32_t cpus;     /* what brt_cpu_count gives */
    uint32_t shortage; /* one request for a resource in this many fails; 0 for none */
    bool steady;       /* the library's own code takes almost no time, and no thread stalls */
    void (*on_write)(const volatile void *address); /* told of the library's writes; or null */
} sim_world;

extern sim_world sim;

void sim_world_begin(uint64_t seed);
uint32_t sim_below(uint32_t bound);
bool sim_one_in(uint32_t odds);
bool sim_short_of_resources(void);

/* Mostly microseconds, and now and then a few milliseconds. */
berth_time sim_duration(void);

/* Adds an event to the fingerprint, and to the log if that is on. */
void sim_note(const char *event, const char *about, uint64_t number, uint64_t value);

/* Prints the seed and what went wrong, and ends the process. */
_Noreturn void sim_fail(const char *format, ...) __attribute__((format(printf, 1, 2)));
#define SIM_CHECK(condition, ...) ((condition) ? (void)0 : sim_fail(__VA_ARGS__))

/* threads.c */

typedef enum sim_state { SIM_UNUSED, SIM_READY, SIM_PREEMPTED, SIM_BLOCKED, SIM_ENDED } sim_state;

typedef struct sim_thread {
    sim_state state;
    uint16_t id;
    const char *name;
    const char *waits_for;
    const void *object;
    berth_time deadline;
    void (*body)(void *);
    void *argument;
    bool watches_exit;
    uint32_t locks_held, allocations;
    struct sim_seat *seat;      /* the backend's, while this thread counts as running */
    struct sim_seat *lost_seat; /* likewise, while the watcher has replaced it */
    struct sim_actor *actor;    /* the program's */
    jmp_buf place;
    _Alignas(16) char locals[512];
} sim_thread;

extern sim_thread *sim_self;

/* Runs `body` as the first thread. All others must have been joined when it returns. */
void sim_threads_run(void (*body)(void *));
void sim_threads_print(void);

sim_thread *sim_spawn(const char *name, void (*body)(void *), void *argument);
void sim_join(sim_thread *thread);
_Noreturn void sim_exit(void);

/* Another thread may run here: at a lock, event or atomic; or at any other access to the heap. */
void sim_point(void);
void sim_access_point(void);

/* Waits until sim_wake(object) or `deadline`. */
void sim_block(const char *what, const void *object, berth_time deadline);
void sim_wake(const void *object);

/* Lets time pass: blocked, or as a thread that computes. */
void sim_sleep(berth_time duration);
void sim_compute(berth_time duration);

/* Returns when every other thread waits with no deadline. */
void sim_await_quiet(void);

/* What the backend is told of the running thread. */
void sim_backend_thread_blocks(bool blocks);
void sim_kernel_thread_exits(void);

/* The watcher is about to be told whether `thread` is blocked. */
void sim_backend_thread_probed(const sim_thread *thread, bool blocked);

/* memory.c: a heap that never reuses a block within a seed. The library's malloc, calloc and free
 * are compiled as sim_malloc, sim_calloc and sim_free; unlike those, sim_new never fails. */

void *sim_malloc(size_t size);
void *sim_calloc(size_t count, size_t size);
void *sim_new(size_t size);
void sim_free(void *block);

/* Fails the seed if `address` is in the heap and in no live block. Says if it is in the heap. */
bool sim_touch(const volatile void *address);

/* Tells `on_write`. Taking a lock and setting an event are writes too. */
static inline void sim_written(const volatile void *address)
{
    if (sim.on_write) {
        sim.on_write(address);
    }
}

/* Fails the seed if a block is left. */
void sim_memory_end(void);

/* sys.c */

void sim_request_stop(void);
void sim_sys_end(void);

#endif

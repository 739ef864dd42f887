/* Threads, latches and sleep for tests, independent of berth's own. Each system has one file. */
#ifndef TEST_SYSTEM_H
#define TEST_SYSTEM_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

/* How long a test waits for something that must happen. Only a hang takes this long. To debug
 * one, build with a smaller value. */
#ifndef PATIENCE_MS
#define PATIENCE_MS 60000
#endif

struct thread;
struct thread *thread_start(void (*function)(void *), void *argument);
void thread_join(struct thread *thread);

/* A count that only rises, and that threads can wait for. All zero is ready for use. A waiter may
 * free it as soon as the last rise has woken it. */
struct latch {
    uint64_t count;
    uint64_t system[12];
};

/* Adds one, and returns the new count. */
uint64_t latch_raise(struct latch *latch);
uint64_t latch_count(struct latch *latch);

/* Blocks until the count is at least `count`; false if `timeout_ms` passed first. */
bool latch_wait(struct latch *latch, uint64_t count, unsigned timeout_ms);

/* latch_wait that fails the test when patience runs out. */
#define LATCH_AWAIT(latch, count)                                                                  \
    CHECK_MSG(latch_wait(latch, count, PATIENCE_MS), "%s never reached %s", #latch, #count)

/* Takes and drops the latch's own mutex, so that a thread which uses the latch blocks on that. */
void latch_lock(struct latch *latch);
void latch_unlock(struct latch *latch);

/* Returns once the thread with this berth_thread_id sleeps in the system, and gives how many times
 * it has gone to sleep. Where the system does not count, it gives 0; on Windows it only pauses. */
uint64_t thread_await_sleep(uint64_t id);

/* Connects to an IPv4 loopback port and receives one byte, with the system's blocking calls. */
void receive_synchronously(uint16_t port);

/* The system's plain sleep, with no hint to berth. */
void sleep_ms(unsigned milliseconds);

bool on_windows(void); /* also under Wine */
bool under_wine(void);
bool under_gvisor(void);

/* Whether a test should make fewer rounds. An emulated machine sets TEST_EMULATED. */
static inline bool calls_are_slow(void)
{
    return under_wine() || under_gvisor() || getenv("TEST_EMULATED");
}

/* Whether the system says truly who is at the other end of a local stream. */
bool peers_are_known(void);

/* How many processors this process may use. use_one_processor comes before any thread is made. */
unsigned usable_processors(void);
void use_one_processor(void);

/* Raises this process's limit on descriptors; false if the system does not allow that many. */
bool allow_descriptors(size_t count);

/* Sets a variable for this test's process, or removes it if `value` is null. */
void set_environment(const char *name, const char *value);

/* What this process has now. The count of descriptors is of handles on Windows.
 * Threads that the kernel runs for io_uring are included. */
size_t process_threads(void);
size_t process_descriptors(void);
uint64_t process_id(void);

/* The system's folder for temporary files, in UTF-8, without a closing separator. */
const char *temporary_folder(void);

/* Reads a whole file and removes it. `path` is UTF-8. The caller frees the terminated text. */
char *file_take(const char *path);

#endif

/* What the benchmark programs share, on top of what the examples share. */
#ifndef BENCH_H
#define BENCH_H

#include "example.h"

/* The most that a server, berth's or a peer's, asks for in one read. */
#define BENCH_READ_SIZE 65536

/* example_parse, which also gives the messages below their `program` name. */
void bench_parse(const char *program, const char *summary, const example_option *options, int argc,
                 char **argv);

/* Prints "program: problem" and exits with 1. `problem` is a printf format. */
_Noreturn void bench_fail(const char *problem, ...);

/* Returns the `result` of a system call, or fails with errno's message if it is negative. */
long bench_system(long result, const char *what);

/* example_check for a measured loop: success costs no call. */
static inline void bench_check(berth_status status, const char *what)
{
    if (status != BERTH_OK)
        example_check(status, "%s", what);
}

/* calloc and realloc that fail the program instead of returning null. */
void *bench_allocate(size_t count, size_t size);
void *bench_resize(void *memory, size_t count, size_t size);

/* A server's handler: turns the `size` bytes of a request into the reply, in place, and returns the
 * reply's size. There is room for at least BENCH_MESSAGE_SIZE bytes. */
typedef size_t bench_responder(char *data, size_t size);
#define BENCH_MESSAGE_SIZE 64

/* Writes the line that berth-stall answers with, and returns its size. */
static inline size_t bench_answer_ok(char *data)
{
    data[0] = 'o';
    data[1] = 'k';
    data[2] = '\n';
    return 3;
}

/* The same pseudo-random sequence in every program: a number below `limit`. `*state` starts as 0.
 */
static inline uint32_t bench_random(uint64_t *state, uint32_t limit)
{
    *state = *state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return (uint32_t)(((*state >> 32) * limit) >> 32);
}

/* Works until the berth_now reading `end`, finishes what it began, and returns how many operations
 * that made. */
typedef uint64_t bench_turn(berth_time end);

/* The option that every program with turns has. */
#define BENCH_SECONDS_OPTION                                                                       \
    {                                                                                              \
        "--seconds N", "how long to run (default 2); 0 takes turns from berth-interleave",         \
            &bench_seconds, 0, 3600, NULL                                                          \
    }
extern uint32_t bench_seconds;

/* Runs one turn and prints its rate in `unit`s. With --seconds 0 it prints "ready" instead, and
 * answers each line of input, a length in nanoseconds, with a turn and a line of "name=value". */
void bench_take_turns(bench_turn *turn, const char *unit);

/* Ends the timed part of the current turn before the turn returns. */
void bench_stop_clock(void);

/* Gives the current turn's length, where another program has timed the work. */
void bench_set_clock(berth_time elapsed);

/* Adds a figure to the current turn's report. `name` is a literal. */
void bench_note(const char *name, double value);

#endif

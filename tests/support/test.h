/* What every test includes. One set of sources runs on every backend, one process per test.
 *
 *     TEST_WITH_WORKERS(stream, receive_gets_what_was_sent)   // two tests: 1 worker, and several
 *     {
 *         berth_port *port = port_with_workers(workers);
 *         struct tcp_pair pair = tcp_pair_open(port);
 *         struct op op = {0};
 *         char data[8];
 *         CHECK_EQ(AWAIT_OK(&op, berth_send(pair.client, op_ticket(&op), "hi", 2)).bytes, 2);
 *         CHECK_EQ(AWAIT_OK(&op, berth_recv(pair.server, op_ticket(&op), data, 8)).bytes, 2);
 *         CHECK_OK(berth_port_destroy(port));
 *     }
 *
 * TEST(suite, name) is a single test. The checks below work on any thread, and end the process at
 * the first failure. SKIP gives its reason, on the test's own thread. system.h has threads, latches
 * and sleep; fixtures.h has ports, connections and operations to wait for.
 *
 * Where a test cites "rule N", it means that rule of docs/contract.md.
 *
 * List a new file in its folder's meson.build. A file that needs the system's own calls goes
 * in tests/conformance/linux or win32. To run some tests, on Linux or Windows:
 *
 *     build/tests/conformance/berth-conformance --filter 'timer*' --jobs 2
 *
 * Linux uses Criterion. Windows and the thread sanitizer have a small stand-in, in runner/. */
#ifndef TEST_H
#define TEST_H

#include "system.h"

#include <criterion/criterion.h>

#define SEVERAL_WORKERS 4

/* The same for every test, since Criterion 2.4 loses timeouts when they differ. */
#define TEST_TIMEOUT_SECONDS 180

#define TEST(suite, name)                                                                          \
    static void suite##_##name##_body(void);                                                       \
    TEST_CALLING(suite, name, suite##_##name##_body())                                             \
    static void suite##_##name##_body(void)

/* The body sees `workers`, which is 1 in one test and SEVERAL_WORKERS in the other. */
#define TEST_WITH_WORKERS(suite, name)                                                             \
    static void suite##_##name##_body(unsigned workers);                                           \
    TEST_CALLING(suite, name##__one_worker, suite##_##name##_body(1))                              \
    TEST_CALLING(suite, name##__several_workers, suite##_##name##_body(SEVERAL_WORKERS))           \
    static void suite##_##name##_body(unsigned workers)

/* A test that evaluates `call`: the way to run one function with several arguments. */
#define TEST_CALLING(suite, name, call)                                                            \
    Test(suite, name, .timeout = TEST_TIMEOUT_SECONDS)                                             \
    {                                                                                              \
        call;                                                                                      \
        check_no_leaks();                                                                          \
    }

#define SKIP(reason) test_skip(reason)
/* Only for a fault that comes now and then, so that no probe can show it to be gone. For any other,
 * see probes.h. */
#define SKIP_FOR_RACE_IN_WINE(reason)                                                              \
    (under_wine() ? test_skip("a race in Wine: " reason) : (void)0)
#define SKIP_UNDER_GVISOR(reason) (under_gvisor() ? test_skip("under gVisor: " reason) : (void)0)

#define FAIL(...) test_fail(__FILE__, __LINE__, __VA_ARGS__)
#define CHECK(condition) ((condition) ? (void)0 : FAIL("%s", #condition))
#define CHECK_MSG(condition, ...) ((condition) ? (void)0 : FAIL(__VA_ARGS__))

/* Integers, compared as int64_t. A failure shows both values. */
#define CHECK_EQ(a, b) CHECK_RELATION(a, ==, b, RELATION_EQ)
#define CHECK_LE(a, b) CHECK_RELATION(a, <=, b, RELATION_LE)
#define CHECK_GE(a, b) CHECK_RELATION(a, >=, b, RELATION_GE)
#define CHECK_STR(a, b) check_strings(__FILE__, __LINE__, #a, a, b)

/* Polls until `condition` holds: for state that has no event to wait on, such as a statistic. */
#define EVENTUALLY(condition)                                                                      \
    for (unsigned polls_ = 0; !(condition); polls_++)                                              \
    poll_again(__FILE__, __LINE__, #condition, polls_)

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* What the macros are made of. */
enum relation { RELATION_EQ, RELATION_LE, RELATION_GE };
#define CHECK_RELATION(a, sign, b, relation)                                                       \
    check_relation(__FILE__, __LINE__, #a " " #sign " " #b, (int64_t)(a), relation, (int64_t)(b))
void check_relation(const char *file, int line, const char *text, int64_t a, enum relation relation,
                    int64_t b);
void check_strings(const char *file, int line, const char *text, const char *got, const char *want);
void check_no_leaks(void);
void poll_again(const char *file, int line, const char *text, unsigned polls);
_Noreturn void test_skip(const char *reason);
_Noreturn void test_fail(const char *file, int line, const char *format, ...);

#endif

/* A test's own directory and port. Names are relative to that directory, whose path has a space and
 * letters beyond ASCII in it. A test is a process, so it has one sandbox. */
#ifndef TEST_SANDBOX_H
#define TEST_SANDBOX_H

#include "../io/scratch.h"
#include "probes.h"

#define ODD_NAME "gr\xC3\xBC\xC3\x9F \xE6\x97\xA5\xF0\x9F\x9A\xA2"

/* The body sees `port`. Afterwards the directory is removed, and the port destroyed. */
#define TEST_IN_SANDBOX(suite, name)                                                               \
    static void suite##_##name##_body(berth_port *port);                                           \
    TEST_CALLING(suite, name, sandbox_run(suite##_##name##_body))                                  \
    static void suite##_##name##_body(berth_port *port)

void sandbox_run(void (*body)(berth_port *));

/* Removes the directory, and skips the test. */
_Noreturn void sandbox_skip(const char *reason);
void sandbox_need(enum behaviour behaviour);

/* The whole path, and a name from a number. Each lasts for a few more calls. */
const char *at(const char *name);
const char *numbered(const char *prefix, size_t number);

/* Each waits, and fails the test if it fails. */
void make_file(const char *name, size_t size);
void make_directory(const char *name);
void make_link(const char *target, const char *name); /* skips where there are none */
void move(const char *from, const char *to);
void remove_tree(const char *name);
berth_file_info info_at(const char *name, uint32_t flags);
berth_handle *watch_open(const char *name, uint32_t flags);

/* Each system's file has it. Takes whole paths, and gives false if the system refuses. */
bool exchange_at_once(const char *first, const char *second);

/* Reads changes until that one. A loss fails the test, unless it is what is awaited. */
void await_change(berth_handle *watch, berth_change_kind kind, const char *path);

/* Awaits a loss, and then checks that the watch hears of a new file in `directory`. */
void await_addition_after_loss(berth_handle *watch, const char *directory);

#endif

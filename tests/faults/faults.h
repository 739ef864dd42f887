/* Fault injection on the real backends. Each run is one scenario in a process of its own. */
#ifndef FAULTS_H
#define FAULTS_H

#include <berth.h>

/* count.c, for each system's wrap.c: the linker sends the library's requests for memory, threads
 * and descriptors there. */

/* Lets `passing` requests through, and then fails `failing` in a row. */
void faults_arm(unsigned passing, unsigned failing);
unsigned faults_injected(void);

/* Counts a request, and says whether it is to fail. */
bool faults_strike(const char *function);

/* The function that failed first, or "nothing". */
const char *faults_first(void);

/* Blocks, mappings and threads that were made and not given back. */
long faults_outstanding(void);
void faults_account(long change);

/* NOLINTBEGIN(bugprone-reserved-identifier, bugprone-macro-parentheses): the linker's names. */
#define WRAPPER(type, name, parameters)                                                            \
    type __real_##name parameters;                                                                 \
    type __wrap_##name parameters;                                                                 \
    type __wrap_##name parameters
/* NOLINTEND(bugprone-reserved-identifier, bugprone-macro-parentheses) */

/* scenarios.c */

typedef struct scenario {
    const char *name;
    /* Gives the first failure. It is then run again on the same port. */
    berth_status (*run)(void);
    bool needs_pool;
    uint32_t spare_workers; /* in the pool, beyond one */
    bool needs_descriptors; /* it cannot run at the limit on open files */
    bool traces;
} scenario;

extern const scenario scenarios[];

/* files.c */

berth_status scenario_directories(void);
berth_status scenario_storage(void);
berth_status scenario_watches(void);

/* children.c */

berth_status child_process(void);
berth_status missing_program(void);
berth_status signal_waits(void);

/* run.c */

typedef struct plan {
    const scenario *scenario;
    const char *backend; /* null for berth's own choice */
    bool pooled;
    unsigned passing, failing;
    int spare_descriptors; /* under the limit on open files; or -1 */
} plan;

/* None is 0, which Wine can give for a crash. */
enum { RUN_FAILED = 1, RUN_SURVIVED = 10, RUN_MET_NO_FAULT = 11 };

/* Gives one of the above. The working directory is the run's to write in. */
int run_plan(const plan *given);

_Noreturn void run_fails(const char *what, const char *detail);

extern berth_port *port;
extern berth_ticket ticket;
extern berth_completion result;

/* Takes what a starting call on `ticket` gave, waits for `result`, and gives its status. */
berth_status finish(berth_status started);

#define TRY(call)                                                                                  \
    do {                                                                                           \
        berth_status tried = (call);                                                               \
        if (tried) {                                                                               \
            return tried;                                                                          \
        }                                                                                          \
    } while (0)
#define AWAIT(call) TRY(finish(call))

/* Each system's foreign.c. */

berth_status sendable_socket(berth_handle **socket_handle);

/* Calls `use` with an object that can be waited on, is no socket, and never becomes ready. */
berth_status with_idle_object(berth_status (*use)(berth_native object));

/* Each system's process.c. */

#define PATIENCE 30 /* seconds for a run, which takes milliseconds */

/* run_plan in a process of its own. Where that is this program again, run_if_child does it. */
int run_apart(const plan *given);
void run_if_child(int argc, char **argv);

/* This program's file, for a child to run. */
const char *own_path(void);

bool is_unsupported(const char *backend);

/* Makes a temporary folder the working directory; and removes it, with its files. */
bool folder_enter(void);
void folder_remove(void);

/* Prepares a run's process. The gates are semaphores, which start at 0. */
void process_prepare(bool traces);
typedef enum gate { COMPLETED, BLOCKING, FREED, GATES } gate;
void gate_open(gate which);
void gate_pass(gate which);
bool gate_try(gate which);

/* Leaves `spare` descriptors, or with -1 the usual number. Windows has no such limit, and its
 * handles are counted with faults_account. */
extern const bool can_limit_descriptors;
void limit_descriptors(int spare);
int count_descriptors(void);

/* A name for a local stream that no other attempt or run has. */
void make_local_name(char *name, size_t size, int attempt);

#endif

/* Running berth-puppet, whose actions are in puppet/main.c. */
#ifndef TEST_CHILDREN_H
#define TEST_CHILDREN_H

#include "../io/scratch.h"

/* Options, from `arguments` on. PUPPET gives those with the puppet's action and its arguments. */
#define OPTIONS(...)                                                                               \
    ((berth_process_options){.size = sizeof(berth_process_options), .arguments = __VA_ARGS__})
#define TEXTS(...) ((const char *const[]){__VA_ARGS__, NULL})
#define PUPPET(...) TEXTS(puppet_path(), __VA_ARGS__)

/* Extras that pass the berth_passed values that are listed. */
#define PASSING(...)                                                                               \
    ((berth_process_extras){.size = sizeof(berth_process_extras),                                  \
                            .passed = (berth_passed[]){__VA_ARGS__},                               \
                            .passed_count = COUNT_OF(((berth_passed[]){__VA_ARGS__}))})

#define KILLED ((uint64_t)BERTH_SIGKILL << 32 | 137)
#define STOPPED ((uint64_t)BERTH_SIGTERM << 32 | 143)

/* Each system's. */
const char *puppet_folder(void);
bool process_exists(uint64_t id); /* a zombie does */
void end_stranger(uint64_t id); /* kills a process, and checks that it is not this one's to reap */
void native_pipe_open(berth_native ends[2]); /* the reader and the writer, which block */
void native_close(berth_native object);

const char *puppet_path(void);

struct child {
    berth_handle *process;
    berth_handle *output; /* if that is a pipe */
    uint64_t id;
};

berth_completion try_spawn(berth_port *port, berth_process_options options);
struct child spawn(berth_port *port, berth_process_options options);
berth_completion try_spawn_with(berth_port *port, berth_process_options options,
                                berth_process_extras extras);
struct child spawn_with(berth_port *port, berth_process_options options,
                        berth_process_extras extras);

/* With its output piped, and once it has printed "ready" so many times. */
struct child spawn_ready(berth_port *port, berth_process_options options, unsigned times);

void check_spawn_fails(berth_port *port, berth_process_options options, berth_status status,
                       berth_spawn_part part);

berth_handle *take_pipe(berth_handle *process, berth_standard stream);
uint64_t exit_of(berth_handle *process);

/* The text is valid until the next call of either. `output_of` checks that the child succeeds. */
const char *text_to_end(berth_handle *stream);
const char *output_of(berth_port *port, berth_process_options options);

/* Makes a scratch file, whose name ends with `ending`. */
void scratch_with_text(berth_port *port, struct scratch *scratch, const char *ending,
                       const char *text);

#endif

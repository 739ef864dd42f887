/* Child processes. Any thread may call these.
 *
 *     const char *arguments[] = {"git", "status", NULL};
 *     berth_process_options options = {
 *         .size = sizeof options, .arguments = arguments, .output = BERTH_STDIO_PIPE};
 *     berth_process_spawn(port, &ticket, NULL, &options);
 *
 * A child is a handle. berth_close, like the port's destruction, kills a child that still runs and
 * whatever is left of its group, and is over once the child is gone. */
#ifndef BERTH_PROCESS_H
#define BERTH_PROCESS_H

#include "handle.h"
#include "standard.h"
#include "ticket.h"

/* What one of a child's standard streams is. */
typedef enum berth_stdio {
    BERTH_STDIO_INHERIT, /* this process's own; discarded if that is closed */
    BERTH_STDIO_DISCARD, /* the null device */
    BERTH_STDIO_PIPE,    /* see berth_process_take_pipe; the child's end blocks, as usual */
    BERTH_STDIO_FILE,    /* the stream's path; for writing, it is made or emptied */
    BERTH_STDIO_APPEND,  /* not for input: the stream's path, made if it is missing */
    BERTH_STDIO_MERGE    /* for `error` alone: wherever `output` goes */
} berth_stdio;

enum {
    /* The child and its descendants form a group that can be stopped together: a process group on
     * Linux, which Ctrl-C does not reach and which cannot read the terminal; a job on Windows. */
    BERTH_PROCESS_GROUP = 1,
    /* `environment` starts from nothing, except that Windows programs keep SystemRoot. */
    BERTH_PROCESS_EMPTY_ENVIRONMENT = 2,
    /* The child is on its own: it has no handle, terminal or pipes, and outlives this process. */
    BERTH_PROCESS_DETACHED = 4
};

/* All text is UTF-8. Everything is copied, as is this process's environment. */
typedef struct berth_process_options {
    size_t size; /* sizeof(berth_process_options) */
    /* The child's arguments, exactly as it gets them, from its own name up to a null pointer. */
    const char *const *arguments;
    /* What to run, if that is not `arguments[0]`. A name with no slash is looked for in the child's
     * PATH, or in this process's if the child has none; never in the current directory. Any other
     * relative path starts at `directory`. Windows also tries .com, .exe, .bat and .cmd. */
    const char *program;
    /* Changes to this process's environment, up to a null pointer: "NAME=value" sets a variable,
     * and "NAME" removes it. The last for a name holds. An inherited PWD is made to name the
     * child's directory. */
    const char *const *environment;
    const char *directory; /* the child's current directory; by default this process's */
    /* For BERTH_STDIO_FILE and BERTH_STDIO_APPEND alone. They do not start at `directory`. */
    const char *input_path, *output_path, *error_path;
    berth_stdio input, output, error;
    uint32_t flags;
} berth_process_options;

/* What a start has failed on. */
typedef enum berth_spawn_part {
    BERTH_SPAWN_INPUT = 1,
    BERTH_SPAWN_OUTPUT,
    BERTH_SPAWN_ERROR,
    BERTH_SPAWN_PROGRAM,
    BERTH_SPAWN_ARGUMENTS, /* or the environment */
    BERTH_SPAWN_DIRECTORY,
    BERTH_SPAWN_PASSED, /* other than as a standard stream */
    BERTH_SPAWN_USER
} berth_spawn_part;

/* Starts a program, with no shell. It gets its three standard streams and no other descriptor or
 * handle. On Linux it blocks and ignores no signal, except that an ignored SIGHUP stays so, as do
 * SIGINT and SIGQUIT unless it is a group or detached.
 *
 * Completes with the child in `opened`, unless it is detached, and its process id in `bytes`. After
 * a failure `bytes` is the berth_spawn_part at fault, or 0. The usual ones are BERTH_NOT_FOUND,
 * BERTH_ACCESS_DENIED, BERTH_NOT_SUPPORTED for a file that is no program, BERTH_TOO_LARGE for the
 * arguments, and on Windows BERTH_INVALID_ARGUMENT for a batch file with an argument that cmd.exe
 * could take for more than text. A starting call, which can also give BERTH_NAME_TOO_LONG. */
BERTH_API berth_status berth_process_spawn(berth_port *port, berth_ticket *ticket, void *key,
                                           const berth_process_options *options);

/* A passed object's number is below this. */
#define BERTH_PASSED_MAX 256

/* A pipe, socket, file or other object that a child is given. */
typedef struct berth_passed {
    /* The child's descriptor for it, which on Windows is its C library's. 0, 1 and 2 are its
     * standard streams, whose options must be left as BERTH_STDIO_INHERIT. */
    uint32_t number;
    /* A pipe, file, socket or TCP listener of this port, with no operation pending. It moves: with
     * BERTH_OK the call has closed it, whatever the completion then says, and after a refusal it is
     * unchanged. In the child it is in blocking mode, unless it was adopted. It may be in several
     * entries.
     */
    berth_handle *handle;
    /* If `handle` is null: an object that stays the program's, and is shared as it is. It need only
     * be open during the call. On Windows it cannot be one that berth owns. */
    berth_native native;
    /* Unless null: a variable that gives the child its berth_native, in decimal. */
    const char *variable;
} berth_passed;

/* For berth_process_spawn_with. Everything is copied, and a zero field means the default. */
typedef struct berth_process_extras {
    size_t size; /* sizeof(berth_process_extras) */
    const berth_passed *passed;
    size_t passed_count;
    /* Linux: "USER" or "USER:GROUP", by name or number. The child has that user's groups, or only
     * GROUP, before it enters its directory. Its environment is not changed. */
    const char *user;
    /* Linux: a variable that gives the child its own process id, such as "LISTEN_PID". */
    const char *id_variable;
} berth_process_extras;

/* berth_process_spawn, with `extras`, which may be null. A starting call, which can also give
 * BERTH_IN_USE for a handle that is busy, BERTH_CLOSING, BERTH_TOO_MANY_HANDLES, and
 * BERTH_NOT_SUPPORTED for a layered stream, an unbuffered file or, on Windows, a socket's handle as
 * a standard stream. On Windows, `user` and `id_variable` complete with BERTH_NOT_SUPPORTED. */
BERTH_API berth_status berth_process_spawn_with(berth_port *port, berth_ticket *ticket, void *key,
                                                const berth_process_options *options,
                                                const berth_process_extras *extras);

/* Gives this side of a BERTH_STDIO_PIPE, for <berth/stream.h>. It is then the program's to close,
 * which is how the child's input ends. One that is never taken is closed with the child.
 * Gives BERTH_INVALID_ARGUMENT if that stream is no pipe, BERTH_IN_USE if it has been taken,
 * BERTH_CLOSING, BERTH_SHUT_DOWN or BERTH_NO_MEMORY. */
BERTH_API berth_status berth_process_take_pipe(berth_handle *process, berth_standard stream,
                                               berth_handle **pipe);

/* Completes when the child has ended, at once if it has already. `bytes` is 0 for success, and the
 * macros below take it apart. A cancel or deadline ends the wait, not the child. A starting call.
 */
BERTH_API berth_status berth_process_wait(berth_handle *process, berth_ticket *ticket);

/* The exit code, which is 128 plus the signal if one ended the child; and that signal, or 0. */
#define BERTH_EXIT_CODE(bytes) ((uint32_t)((bytes)&UINT32_MAX))
#define BERTH_EXIT_SIGNAL(bytes) ((int)((uint64_t)(bytes) >> 32 & 0xff))

/* In `bytes`, if the program ignores SIGCHLD or has reaped the child itself, and the system keeps
 * no record of the exit: before Linux 6.15, or without pidfd. Its code is UINT32_MAX, its signal 0.
 */
#define BERTH_EXIT_UNKNOWN UINT64_C(0x80000000ffffffff)

/* What a child has used. On Linux that includes the descendants that it has waited for, and on
 * Windows those of a BERTH_PROCESS_GROUP, but for their memory. */
typedef struct berth_usage {
    berth_time user_time, system_time; /* on all processors together */
    uint64_t peak_memory;              /* the most bytes that one process had resident */
    /* Linux counts a new process as having had its parent's peak. If the child's own stayed below
     * that, this is set, and `peak_memory` is only an upper bound. */
    bool peak_is_bound;
    uint8_t reserved[39];
} berth_usage;

/* For a child that has ended. `*usage` is all zero after a failure. Gives BERTH_IN_USE while it
 * runs, BERTH_NOT_FOUND if the program has reaped it or ignores SIGCHLD, BERTH_INVALID_ARGUMENT or
 * BERTH_CLOSING. */
BERTH_API berth_status berth_process_usage(berth_handle *process, berth_usage *usage);

/* Which processes a request reaches. */
typedef enum berth_process_scope {
    BERTH_PROCESS_ALONE,
    BERTH_PROCESS_WITH_DESCENDANTS /* for BERTH_PROCESS_GROUP; even after the child has ended */
} berth_process_scope;

/* `stop` asks the child to end, as berth_stop_requested hears it: by SIGTERM; on Windows by
 * Ctrl-Break, which always reaches descendants too. `kill` ends it, with BERTH_SIGKILL. `signal`
 * sends any of <berth/signal.h>; Windows has only BERTH_SIGTERM and BERTH_SIGKILL, as above.
 *
 * None waits, and all give BERTH_OK if nobody is left. They can give BERTH_INVALID_ARGUMENT,
 * BERTH_CLOSING, BERTH_ACCESS_DENIED, or on Windows BERTH_NOT_SUPPORTED for another signal, or for
 * asking a child that does not share this process's console. */
BERTH_API berth_status berth_process_stop(berth_handle *process, berth_process_scope scope);
BERTH_API berth_status berth_process_kill(berth_handle *process, berth_process_scope scope);
BERTH_API berth_status berth_process_signal(berth_handle *process, berth_process_scope scope,
                                            int number);

#endif

/* Child processes on Windows. */
#ifndef BRT_WIN32_CHILD_CHILD_H
#define BRT_WIN32_CHILD_CHILD_H

#include "io/child.h"
#include "sys/platform.h"

/* ---- The command line ----
 * A child gets one line of text, and takes it apart itself. */

/* The system's limit, with the terminator. */
#define BRT_COMMAND_LINE_MAX 32767

/* Both write to `line`, and give ERROR_INSUFFICIENT_BUFFER if it is too long, or
 * ERROR_INVALID_PARAMETER for an argument that would not arrive as it is. */

/* For the rules of the C library and of CommandLineToArgvW. */
DWORD brt_command_line(char *const *arguments, wchar_t *line);

/* For cmd.exe to run `script`, which takes the place of the first argument. */
DWORD brt_batch_command_line(const wchar_t *script, char *const *arguments, wchar_t *line);

/* ---- Finding the program ----
 * Finding a program. CreateProcessW's own search would try the current directory first. */

/* Room for any path that is found, with its terminator. */
#define BRT_PROGRAM_MAX 4352

/* Writes an absolute, normal path to `found`. `directory` and `search_path` may be null. */
DWORD brt_program_find(const char *program, const wchar_t *directory, const wchar_t *search_path,
                       wchar_t *found);

bool brt_is_batch_file(const wchar_t *found);

/* Whether it is a program of Cygwin, MSYS2 or Git Bash, to judge by what is installed with it. */
bool brt_is_cygwin_program(const wchar_t *found);

/* ---- The environment ---- */

/* A block for CreateProcessW, to free. `directory` is the child's full path, or null for this
 * process's. */
DWORD brt_environment_of(const brt_command *command, const wchar_t *directory, wchar_t **block);

/* A variable's value in a block, or null. */
const wchar_t *brt_environment_find(const wchar_t *block, const wchar_t *name);

/* ---- Standard streams ---- */

/* All that a child inherits. Each is a different handle. */
typedef struct brt_inherited {
    HANDLE handles[BERTH_PASSED_MAX]; /* the standard ones come first */
    size_t count;
    bool for_cygwin;
    /* What a C library reads from the start-up information: a count of descriptors, a byte of flags
     * for each, and a handle for each. */
    BYTE table[sizeof(int) + BERTH_PASSED_MAX * (1 + sizeof(HANDLE))];
    WORD table_size; /* 0 if there are only the standard ones */
} brt_inherited;

/* Fills `theirs`, which is all zero but for `for_cygwin`, and `ours` with this side of each pipe.
 * Also after a failure, the caller closes those, and calls the next. */
brt_result brt_child_streams_open(const brt_command *command, brt_inherited *theirs,
                                  berth_native ours[BRT_STDIO_COUNT]);
void brt_child_streams_close(const brt_command *command, const brt_inherited *theirs);

/* ---- A running child ----
 * A child on Windows. Its handle's native value is the process. */

/* Gives a new handle everything but its process, and the job that the process is to start in. */
DWORD brt_child_prepare(berth_handle *handle, const brt_command *command, HANDLE *job);

/* Ends the child, before the handle's native value and memory are freed. It may wait. */
void brt_child_release(berth_handle *handle);

#endif

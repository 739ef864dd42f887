/* Streams on Windows. */
#ifndef BRT_WIN32_STREAM_STREAM_H
#define BRT_WIN32_STREAM_STREAM_H

#include "io/system.h"
#include "iocp/iocp.h"
#include "sys/platform.h"

/* ---- Consoles ----
 * A console as a stream of UTF-8. Its code pages are shared with other programs, so this uses the
 * wide calls. They block, and are made by helper threads. */

/* Before Windows Terminal 1.19, a console takes no longer a line than its read has room for. */
#define BRT_CONSOLE_UNITS 8192

/* Each direction's state belongs to that direction's thread. The output's starts all zero. */
typedef struct brt_console_input {
    struct brt_console_input *next;   /* among those that closed handles have left */
    char text[3 * BRT_CONSOLE_UNITS]; /* from `start` to `end`: read, and not yet received */
    DWORD start, end;
    wchar_t half; /* the first of a surrogate pair, or 0 */
    bool in_line; /* the console holds the rest of a line */
    bool ended;   /* Ctrl-Z was read, and not yet received */
} brt_console_input;

typedef struct brt_console_output {
    char begun[3]; /* the start of a character whose end has not been sent yet */
    DWORD count;
} brt_console_output;

/* What a handle has read and not given out is kept at its close, for the process's next one that
 * receives. The first gives null if memory is short, and the second takes that. */
brt_console_input *brt_console_input_open(void);
void brt_console_input_close(brt_console_input *input);

/* Waits until `input` has something for brt_console_take. Gives ERROR_OPERATION_ABORTED if the
 * event `stop` is set while nothing is being typed, and after Ctrl-C or CancelSynchronousIo. */
DWORD brt_console_fill(brt_console_input *input, HANDLE console, HANDLE stop);

/* Gives at least one byte, or ERROR_HANDLE_EOF. */
DWORD brt_console_take(brt_console_input *input, berth_buffer into, DWORD *bytes);

/* Takes at least one byte, unless it fails. */
DWORD brt_console_write(brt_console_output *output, HANDLE console, berth_buffer from,
                        DWORD *bytes);

/* ---- Helper threads ----
 * Helper threads, which make the calls on a stream that the port cannot serve. */

/* What a helper needs to know of its object. */
typedef struct brt_stream_traits {
    bool synchronous, two_way, pipe, serial, socket;
} brt_stream_traits;

DWORD brt_helpers_open(berth_handle *stream, brt_stream_traits traits);
void brt_helpers_close(brt_helpers *helpers);

/* Makes a console give and take UTF-8. It must not have had a step. */
void brt_helpers_use_utf8(berth_handle *console);

/* A receive's or a send's `begin`, for a buffer of 1 to MAXDWORD bytes; and its cancel, which
 * gives true if no report will follow. */
brt_result brt_helper_begin(brt_op *op, berth_buffer buffer);
bool brt_helper_cancel(brt_op *op);

/* Repeats the cancels that have not taken effect, and gives false if there were any. */
bool brt_helpers_retry(brt_iocp *iocp);

#endif

/* A console as a stream of UTF-8. Its code pages are shared with other programs, so this uses the
 * wide calls. They block, and are made by helper threads. */
#ifndef BRT_STREAM_CONSOLE_H
#define BRT_STREAM_CONSOLE_H

#include "sys/platform.h"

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

#endif

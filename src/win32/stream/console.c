/* A console as a stream of UTF-8. */
#include "stream/stream.h"

#include "sys/errors.h"

#include <stdlib.h>
#include <string.h>

#define CTRL_Z 0x1A
#define WRITE_MAX 4096

static SRWLOCK left_lock;
static brt_console_input *left;

brt_console_input *brt_console_input_open(void)
{
    AcquireSRWLockExclusive(&left_lock);
    brt_console_input *input = left;
    left = input ? input->next : NULL;
    ReleaseSRWLockExclusive(&left_lock);
    return input ? input : calloc(1, sizeof *input);
}

void brt_console_input_close(brt_console_input *input)
{
    if (!input || (input->start == input->end && !input->ended && !input->in_line)) {
        free(input);
        return;
    }
    AcquireSRWLockExclusive(&left_lock);
    input->next = left;
    left = input;
    ReleaseSRWLockExclusive(&left_lock);
}

static bool is_modifier(WORD key)
{
    return key == VK_SHIFT || key == VK_CONTROL || key == VK_MENU || key == VK_LWIN ||
           key == VK_RWIN || key == VK_CAPITAL || key == VK_NUMLOCK || key == VK_SCROLL;
}

/* A character entered with Alt and its number comes with the release of Alt. Keys such as the
 * arrows have no character, but do edit a line. */
static bool is_typing(const INPUT_RECORD *record, bool lines)
{
    const KEY_EVENT_RECORD *key = &record->Event.KeyEvent;
    if (record->EventType != KEY_EVENT) {
        return false;
    }
    return key->uChar.UnicodeChar ? key->bKeyDown || key->wVirtualKeyCode == VK_MENU
                                  : lines && key->bKeyDown && !is_modifier(key->wVirtualKeyCode);
}

/* The console goes on with a read that was cancelled, and throws away the line that ends it. So
 * none begins until something is typed. The other events are those that a read would discard. */
static DWORD await_typing(HANDLE console, HANDLE stop, bool lines)
{
    for (;;) {
        INPUT_RECORD record;
        DWORD count;
        if (!PeekConsoleInputW(console, &record, 1, &count)) {
            return GetLastError();
        }
        if (count && is_typing(&record, lines)) {
            return WaitForSingleObject(stop, 0) == WAIT_OBJECT_0 ? ERROR_OPERATION_ABORTED : 0;
        }
        if (count) {
            ReadConsoleInputW(console, &record, 1, &count);
            continue;
        }
        DWORD woken = WaitForMultipleObjects(2, (HANDLE[]){stop, console}, FALSE, INFINITE);
        if (woken != WAIT_OBJECT_0 + 1) {
            return woken == WAIT_OBJECT_0 ? ERROR_OPERATION_ABORTED : GetLastError();
        }
    }
}

/* A read that Ctrl-C or a cancel ends succeeds, with nothing read. */
static DWORD read_units(HANDLE console, wchar_t *units, DWORD room, DWORD *count)
{
    *count = 0;
    DWORD code = brt_code_unless(ReadConsoleW(console, units, room, count, NULL));
    return code || *count ? code : ERROR_OPERATION_ABORTED;
}

/* Ctrl-Z at the start of a line is the end of input, and the rest of that line is dropped. After a
 * failure the console still holds the rest of a line, if it did before. */
static DWORD refill(brt_console_input *input, HANDLE console, HANDLE stop)
{
    DWORD mode;
    if (!GetConsoleMode(console, &mode)) {
        return GetLastError();
    }
    bool lines = mode & ENABLE_LINE_INPUT;
    wchar_t line_end = mode & ENABLE_PROCESSED_INPUT ? L'\n' : L'\r';
    wchar_t units[BRT_CONSOLE_UNITS] = {input->half};
    DWORD kept = input->half ? 1 : 0;
    DWORD count;
    bool fresh = !input->in_line;
    DWORD code = fresh ? await_typing(console, stop, lines) : 0;
    code = code ? code : read_units(console, units + kept, BRT_CONSOLE_UNITS - kept, &count);
    if (code) {
        return code;
    }
    count += kept;
    if (lines && fresh && units[0] == CTRL_Z) {
        while (!code && count == BRT_CONSOLE_UNITS && units[count - 1] != line_end) {
            code = read_units(console, units, BRT_CONSOLE_UNITS, &count);
        }
        input->ended = true;
        return 0;
    }
    input->in_line = lines && count == BRT_CONSOLE_UNITS && units[count - 1] != line_end;
    input->half = IS_HIGH_SURROGATE(units[count - 1]) ? units[--count] : 0;
    input->start = 0;
    input->end = (DWORD)WideCharToMultiByte(CP_UTF8, 0, units, (int)count, input->text,
                                            sizeof input->text, NULL, NULL);
    return 0;
}

DWORD brt_console_fill(brt_console_input *input, HANDLE console, HANDLE stop)
{
    DWORD code = 0;
    while (!code && input->start == input->end && !input->ended) {
        code = refill(input, console, stop);
    }
    return code;
}

DWORD brt_console_take(brt_console_input *input, berth_buffer into, DWORD *bytes)
{
    if (input->ended) {
        input->ended = false;
        return ERROR_HANDLE_EOF;
    }
    *bytes = brt_at_most(into.size, input->end - input->start);
    memcpy(into.data, input->text + input->start, *bytes);
    input->start += *bytes;
    return 0;
}

/* How many of the last bytes begin a character that has more. */
static DWORD unfinished(const char *text, DWORD size)
{
    for (DWORD back = 1; back <= 3 && back <= size; back++) {
        unsigned char byte = (unsigned char)text[size - back];
        if ((byte & 0xC0) != 0x80) {
            DWORD length = byte > 0xF4 || byte < 0xC2 ? 1 : byte >= 0xF0 ? 4 : byte >= 0xE0 ? 3 : 2;
            return length > back ? back : 0;
        }
    }
    return 0;
}

/* Bytes that are not UTF-8 become U+FFFD. */
DWORD brt_console_write(brt_console_output *output, HANDLE console, berth_buffer from, DWORD *bytes)
{
    char text[WRITE_MAX];
    wchar_t units[WRITE_MAX];
    DWORD taken = brt_at_most(from.size, WRITE_MAX - output->count);
    DWORD size = output->count + taken;
    memcpy(text, output->begun, output->count);
    memcpy(text + output->count, from.data, taken);
    output->count = unfinished(text, size);
    size -= output->count;
    memcpy(output->begun, text + size, output->count);

    DWORD count = (DWORD)MultiByteToWideChar(CP_UTF8, 0, text, (int)size, units, WRITE_MAX);
    for (DWORD done = 0, written = 0; done < count; done += written) {
        written = 0;
        DWORD code =
            brt_code_unless(WriteConsoleW(console, units + done, count - done, &written, NULL));
        if (code || !written) {
            return code ? code : ERROR_OPERATION_ABORTED;
        }
    }
    *bytes = taken;
    return 0;
}

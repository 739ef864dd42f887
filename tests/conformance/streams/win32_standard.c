#include "../win32/natives.h"
#include "../win32/substitute.h"
#include "shell.h"

#include <string.h>
#include <wchar.h>

/* Of two, three and four bytes in UTF-8. */
#define LETTERS "\xD0\xB6\xE2\x82\xAC\xF0\x9F\x98\x80"
#define WIDE_LETTERS L"\x0436\x20AC\xD83D\xDE00"

void own_path(char *path, size_t size)
{
    CHECK(GetModuleFileNameA(NULL, path, (DWORD)size));
}

berth_native standard_replace(berth_standard which, berth_native native)
{
    DWORD name = STD_INPUT_HANDLE - (DWORD)which;
    HANDLE former = GetStdHandle(name);
    CHECK(SetStdHandle(name, native == -1 ? NULL : (HANDLE)native));
    return (berth_native)former;
}

/* AllocConsole would need a desktop. So this joins the windowless console of an idle child. */
static void enter_new_console(void)
{
    HANDLE reader, writer;
    CHECK(CreatePipe(&reader, &writer, NULL, 0));
    CHECK(SetHandleInformation(reader, HANDLE_FLAG_INHERIT, HANDLE_FLAG_INHERIT));
    STARTUPINFOW startup = {
        .cb = sizeof startup, .dwFlags = STARTF_USESTDHANDLES, .hStdInput = reader};
    wchar_t program[1024], command[1100];
    CHECK(GetModuleFileNameW(NULL, program, COUNT_OF(program)));
    *wcsrchr(program, L'\\') = 0;
    CHECK(_snwprintf(command, COUNT_OF(command), L"\"%ls\\streams\\berth-other\" idle", program) >
          0);
    PROCESS_INFORMATION child;
    CHECK(CreateProcessW(NULL, command, NULL, NULL, TRUE, CREATE_NO_WINDOW, NULL, NULL, &startup,
                         &child));
    FreeConsole();
    EVENTUALLY(AttachConsole(child.dwProcessId));
    CHECK(CloseHandle(writer));
    CHECK_EQ(WaitForSingleObject(child.hProcess, PATIENCE_MS), WAIT_OBJECT_0);
}

/* The test's report goes on through the C library's own handles. */
static berth_handle *console_open(berth_port *port, berth_standard which, HANDLE *console)
{
    enter_new_console();
    *console = open_shared(which == BERTH_STANDARD_INPUT ? L"CONIN$" : L"CONOUT$",
                           GENERIC_READ | GENERIC_WRITE, 0);
    standard_replace(which, (berth_native)*console);
    berth_handle *stream;
    CHECK_OK(berth_standard_open(port, which, &stream));
    CHECK(berth_is_terminal(stream));
    return stream;
}

static void type(HANDLE console, const wchar_t *text)
{
    for (; *text; text++) {
        INPUT_RECORD key = {.EventType = KEY_EVENT};
        key.Event.KeyEvent = (KEY_EVENT_RECORD){.bKeyDown = TRUE,
                                                .wRepeatCount = 1,
                                                .wVirtualKeyCode = *text == L'\r' ? VK_RETURN : 0,
                                                .uChar.UnicodeChar = *text};
        CHECK(WriteConsoleInputW(console, &key, 1, &(DWORD){0}));
    }
}

static void receive_bytewise(berth_handle *stream, const char *text)
{
    for (; *text; text++)
        receive_text(stream, 1, (char[]){*text, 0});
}

TEST(standard, console_takes_utf8_in_any_pieces)
{
    berth_port *port = port_with_workers(1);
    HANDLE console;
    berth_handle *output = console_open(port, BERTH_STANDARD_OUTPUT, &console);
    UINT code_page = GetConsoleOutputCP();
    struct op op = {0};
    for (const char *byte = "\xD0\xB6\xE2\x82\xAC"; *byte; byte++)
        CHECK_EQ(AWAIT_OK(&op, berth_send(output, op_ticket(&op), byte, 1)).bytes, 1);
    AWAIT_OK(&op, berth_send(output, op_ticket(&op), "\xFF\xD0\xB6!", 4));
    wchar_t shown[6] = L"";
    CHECK(ReadConsoleOutputCharacterW(console, shown, 5, (COORD){0}, &(DWORD){0}));
    CHECK(!wcscmp(shown, L"\x0436\x20AC\xFFFD\x0436!"));
    CHECK_EQ(GetConsoleOutputCP(), code_page);

    CONSOLE_SCREEN_BUFFER_INFO screen;
    uint32_t columns, rows;
    CHECK(GetConsoleScreenBufferInfo(console, &screen));
    CHECK_OK(berth_terminal_size(output, &columns, &rows));
    CHECK(columns == screen.srWindow.Right + 1U && rows == screen.srWindow.Bottom + 1U);
    CHECK_OK(berth_port_destroy(port));
}

TEST(standard, console_gives_utf8_and_loses_no_line_to_a_timeout)
{
    berth_port *port = port_with_workers(1);
    HANDLE console;
    berth_handle *input = console_open(port, BERTH_STANDARD_INPUT, &console);
    uint32_t columns;
    CHECK_OK(berth_terminal_size(input, &columns, NULL));
    CHECK(columns);
    struct op op = {0};
    char byte;
    CHECK(WriteConsoleInputW(console, &(INPUT_RECORD){.EventType = FOCUS_EVENT}, 1, &(DWORD){0}));
    berth_ticket *ticket = berth_with_timeout(op_ticket(&op), 20 * BERTH_MILLISECOND);
    AWAIT_STATUS(&op, berth_recv(input, ticket, &byte, 1), BERTH_TIMED_OUT);
    type(console, WIDE_LETTERS L"\r");
    receive_bytewise(input, LETTERS "\r\n");

    CHECK_OK(berth_recv(input, op_ticket(&op), &byte, 1));
    CHECK_OK(berth_port_destroy(port));
    CHECK_STATUS(op_await(&op).status, BERTH_CANCELLED);
}

TEST(standard, console_receive_is_cancelled_at_any_moment)
{
    berth_port *port = port_with_workers(1);
    HANDLE console;
    berth_handle *input = console_open(port, BERTH_STANDARD_INPUT, &console);
    struct op op = {0};
    char byte;
    for (unsigned round = 0; round < 200; round++) {
        CHECK_OK(berth_recv(input, op_ticket(&op), &byte, 1));
        for (unsigned calls = 0; calls < round % 5; calls++)
            CHECK(GetConsoleMode(console, &(DWORD){0}));
        AWAIT_STATUS(&op, op_cancel(&op), BERTH_CANCELLED);
    }
    type(console, L"a\r");
    receive_bytewise(input, "a\r\n");
    CHECK_OK(berth_port_destroy(port));
}

static void type_and_let_be_read(HANDLE console, const wchar_t *text)
{
    DWORD unread;
    type(console, text);
    EVENTUALLY(GetNumberOfConsoleInputEvents(console, &unread) && !unread);
}

TEST(standard, console_keeps_a_line_that_is_being_typed_through_a_cancel)
{
    berth_port *port = port_with_workers(1);
    HANDLE console;
    berth_handle *input = console_open(port, BERTH_STANDARD_INPUT, &console);
    berth_buffer_pool *pool;
    struct op op = {0};
    CHECK_OK(berth_buffer_pool_create(port, 64, 1, &pool));
    for (int i = 0; i < 2; i++) {
        CHECK_OK(berth_recv_pooled(input, op_ticket(&op), pool));
        type_and_let_be_read(console, L"ab");
        AWAIT_STATUS(&op, op_cancel(&op), BERTH_CANCELLED);
    }
    type_and_let_be_read(console, L"c\r");
    berth_completion line = AWAIT_OK(&op, berth_recv_pooled(input, op_ticket(&op), pool));
    CHECK(line.bytes == 7 && !memcmp(line.buffer, "ababc\r\n", 7));
    CHECK_OK(berth_buffer_release(pool, line.buffer));

    CHECK_OK(berth_recv_pooled(input, op_ticket(&op), pool));
    type_and_let_be_read(console, L"unfinished");
    CHECK_OK(berth_port_destroy(port));
    CHECK_STATUS(op_await(&op).status, BERTH_CANCELLED);
}

TEST(standard, console_keeps_the_rest_of_a_line_for_the_next_handle)
{
    berth_port *port = port_with_workers(1);
    HANDLE console;
    berth_handle *input = console_open(port, BERTH_STANDARD_INPUT, &console);
    type(console, L"abc\r");
    receive_bytewise(input, "a");
    CHECK_OK(berth_port_destroy(port));
    port = port_with_workers(1);
    CHECK_OK(berth_standard_open(port, BERTH_STANDARD_INPUT, &input));
    type(console, L"d\r");
    receive_bytewise(input, "bc\r\nd\r\n");
    CHECK_OK(berth_port_destroy(port));
}

static BOOL(WINAPI *real_console_read)(HANDLE, void *, DWORD, DWORD *, void *);
static BOOL(WINAPI *real_console_write)(HANDLE, const void *, DWORD, DWORD *, void *);
static atomic_bool next_call_stalls;
static struct latch stalls;

/* A call that is cancelled before the console has seen it, and blames something else. */
static bool stalled(void)
{
    if (!atomic_exchange(&next_call_stalls, false))
        return false;
    HANDLE reader, writer;
    char byte;
    CHECK(CreatePipe(&reader, &writer, NULL, 0));
    latch_raise(&stalls);
    CHECK(!ReadFile(reader, &byte, 1, &(DWORD){0}, NULL));
    CHECK(CloseHandle(reader) && CloseHandle(writer));
    SetLastError(ERROR_INVALID_HANDLE);
    return true;
}

static BOOL WINAPI write_or_stall(HANDLE console, const void *units, DWORD size, DWORD *count,
                                  void *more)
{
    return !stalled() && real_console_write(console, units, size, count, more);
}

enum { LONG_LINE = 8190 };
static bool drops_keys;
static atomic_ulong padding;

/* The first line begins with many x's. An old console drops the keys that its read has no room for.
 * A new one keeps them for the next read: here, all but the first three that were typed. */
static BOOL WINAPI read_long_line(HANDLE console, wchar_t *units, DWORD room, DWORD *count,
                                  void *more)
{
    DWORD fits = room - 2 < LONG_LINE ? room - 2 : LONG_LINE;
    DWORD added = padding ? 0 : drops_keys ? fits : room - 3;
    wmemset(units, L'x', added);
    BOOL read = real_console_read(console, units + added, room - added, count, more);
    *count += added;
    padding += added;
    return read;
}

static void long_line_arrives(bool old_console, const wchar_t *typed, const char *end)
{
    drops_keys = old_console;
    SUBSTITUTE(ReadConsoleW, read_long_line, real_console_read);
    berth_port *port = port_with_workers(1);
    HANDLE console;
    berth_handle *input = console_open(port, BERTH_STANDARD_INPUT, &console);
    type(console, typed);
    receive_bytewise(input, "x");
    static char start[2 * LONG_LINE];
    size_t size = old_console ? LONG_LINE - 1 : padding - 1;
    memset(start, 'x', size);
    struct op op = {0};
    static char got[sizeof start];
    CHECK_EQ(AWAIT_OK(&op, berth_recv(input, op_ticket(&op), got, size)).bytes, size);
    CHECK(!memcmp(got, start, size));
    receive_bytewise(input, end);
    CHECK_OK(berth_port_destroy(port));
}
TEST_CALLING(standard, old_console_gives_a_long_line_whole, long_line_arrives(true, L"\r", "\r\n"))
TEST_CALLING(standard, console_joins_a_character_that_straddles_two_reads,
             long_line_arrives(false, WIDE_LETTERS L"\r", LETTERS "\r\n"))

TEST(standard, console_send_that_is_held_up_is_cancelled)
{
    SUBSTITUTE(WriteConsoleW, write_or_stall, real_console_write);
    berth_port *port = port_with_workers(1);
    HANDLE console;
    berth_handle *output = console_open(port, BERTH_STANDARD_OUTPUT, &console);
    struct op op = {0};
    next_call_stalls = true;
    CHECK_OK(berth_send(output, op_ticket(&op), "x", 1));
    LATCH_AWAIT(&stalls, 1);
    CHECK(AWAIT_STATUS(&op, op_cancel(&op), BERTH_CANCELLED).bytes == BERTH_BYTES_UNKNOWN);
    CHECK_OK(berth_port_destroy(port));
}

TEST(standard, console_input_ends_at_ctrl_z)
{
    berth_port *port = port_with_workers(1);
    HANDLE console;
    berth_handle *input = console_open(port, BERTH_STANDARD_INPUT, &console);
    type(console, L"\x1A\rmore\r");
    check_ended(input);
    receive_bytewise(input, "more\r\n");
    CHECK_OK(berth_port_destroy(port));
}

TEST(waits, console_input_is_signalled_by_a_key)
{
    berth_port *port = port_with_workers(1);
    HANDLE console;
    console_open(port, BERTH_STANDARD_INPUT, &console);
    berth_handle *foreign;
    struct op op = {0};
    CHECK_OK(berth_foreign_open(port, (berth_native)console, &foreign));
    CHECK_OK(berth_wait_readable(foreign, op_ticket(&op)));
    type(console, L"x");
    CHECK_OK(op_await(&op).status);
    CHECK_OK(berth_port_destroy(port));
}

TEST(standard, null_device_is_no_terminal)
{
    berth_port *port = port_with_workers(1);
    HANDLE null = open_shared(L"NUL", GENERIC_WRITE, 0);
    berth_native former = standard_replace(BERTH_STANDARD_INPUT, (berth_native)null);
    berth_handle *stream;
    CHECK_OK(berth_standard_open(port, BERTH_STANDARD_INPUT, &stream));
    CHECK(!berth_is_terminal(stream));
    standard_replace(BERTH_STANDARD_INPUT, former);
    CHECK_OK(berth_port_destroy(port));
    CHECK(CloseHandle(null));
}

static SRWLOCK file_object;
static struct latch reading;

/* Windows holds a lock for the whole of a call on a handle that is not overlapped. */
static BOOL WINAPI read_with_lock(HANDLE pipe, void *data, DWORD size, DWORD *count,
                                  OVERLAPPED *overlapped)
{
    AcquireSRWLockExclusive(&file_object);
    latch_raise(&reading);
    BOOL done = real_read(pipe, data, size, count, overlapped);
    ReleaseSRWLockExclusive(&file_object);
    return done;
}

static DWORD WINAPI query_pipe(void *unused)
{
    (void)unused;
    AcquireSRWLockExclusive(&file_object);
    ReleaseSRWLockExclusive(&file_object);
    return 0;
}

TEST(standard, pending_receive_on_a_pipe_lets_others_use_it)
{
    SUBSTITUTE(ReadFile, read_with_lock, real_read);
    berth_port *port = port_with_workers(1);
    HANDLE reader, writer;
    CHECK(CreatePipe(&reader, &writer, NULL, 0));
    berth_native former = standard_replace(BERTH_STANDARD_INPUT, (berth_native)reader);
    berth_handle *input;
    CHECK_OK(berth_standard_open(port, BERTH_STANDARD_INPUT, &input));
    struct op op = {0};
    char byte = 0;
    CHECK_OK(berth_recv(input, op_ticket(&op), &byte, 1));
    LATCH_AWAIT(&reading, 1);
    HANDLE other = CreateThread(NULL, 0, query_pipe, NULL, 0, NULL);
    CHECK_EQ(WaitForSingleObject(other, PATIENCE_MS), WAIT_OBJECT_0);
    write_text(writer, "x");
    CHECK_OK(op_await(&op).status);
    CHECK_EQ(byte, 'x');
    standard_replace(BERTH_STANDARD_INPUT, former);
    CHECK_OK(berth_port_destroy(port));
    CHECK(CloseHandle(other) && CloseHandle(reader) && CloseHandle(writer));
}

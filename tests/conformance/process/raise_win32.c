/* A real event would reach every process on the console. So this calls berth's handler as the
 * system does, on a new thread. */
#include "raise.h"

#include "../win32/substitute.h"
#include "fixtures.h"

#include <stdatomic.h>
#include <windows.h>

static PHANDLER_ROUTINE handler;
static BOOL(WINAPI *original)(PHANDLER_ROUTINE, BOOL);
static atomic_bool ignored;

static BOOL WINAPI note_handler(PHANDLER_ROUTINE routine, BOOL add)
{
    if (!routine) {
        ignored = add;
        return original(NULL, add);
    }
    CHECK(add && !handler);
    handler = routine;
    return TRUE;
}

void signals_prepare(void)
{
    SUBSTITUTE(SetConsoleCtrlHandler, note_handler, original);
    CHECK(note_handler(NULL, FALSE));
}

void ctrl_c_ignore(void)
{
    CHECK(note_handler(NULL, TRUE));
}

bool ctrl_c_is_ignored(void)
{
    return ignored;
}

static DWORD WINAPI deliver(void *event)
{
    CHECK(handler((DWORD)(uintptr_t)event));
    return 0;
}

void signal_raise(int number)
{
    uintptr_t event = number == BERTH_SIGINT    ? CTRL_C_EVENT
                      : number == BERTH_SIGQUIT ? CTRL_BREAK_EVENT
                      : number == BERTH_SIGHUP  ? CTRL_CLOSE_EVENT
                                                : CTRL_SHUTDOWN_EVENT;
    HANDLE thread = CreateThread(NULL, 0, deliver, (void *)event, 0, NULL);
    CHECK(thread && CloseHandle(thread));
}

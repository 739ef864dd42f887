/* Stop requests that come from the end of a user's session. */
#include "holds.h"
#include "natives.h"
#include "substitute.h"

#include <string.h>

static FARPROC(WINAPI *real_find)(HMODULE, const char *);

static _Atomic(HWND) made;

static HWND WINAPI create_window(DWORD extended, const wchar_t *class, const wchar_t *title,
                                 DWORD style, int x, int y, int width, int height, HWND asked,
                                 HMENU menu, HINSTANCE module, void *argument)
{
    bool hidden_at_the_top = !asked && !(style & (WS_CHILD | WS_VISIBLE));
    CHECK(hidden_at_the_top);
    HWND window = CreateWindowExW(extended, class, title, style, x, y, width, height, asked, menu,
                                  module, argument);
    /* Wine without a display has only windows for messages, which a shutdown would pass over. */
    if (!window && under_wine())
        window = CreateWindowExW(extended, class, title, style, x, y, width, height, HWND_MESSAGE,
                                 menu, module, argument);
    CHECK_MSG(window, "cannot make a window: error %lu", GetLastError());
    made = window;
    return window;
}

static FARPROC WINAPI find(HMODULE library, const char *name)
{
    return strcmp(name, "CreateWindowExW") ? real_find(library, name)
                                           : (FARPROC)(void (*)(void))create_window;
}

static HWND own_window(void)
{
    HWND window = made;
    DWORD process;
    bool exists = window && GetWindowThreadProcessId(window, &process);
    return exists && process == GetCurrentProcessId() ? window : NULL;
}

static DWORD session;

static BOOL WINAPI in_session(DWORD process, DWORD *found)
{
    (void)process;
    *found = session;
    return TRUE;
}

static HMODULE(WINAPI *real_module)(const wchar_t *);
static atomic_bool has_user32;
static struct latch denials;

/* This program imports user32.dll, which a plain server does not. */
static HMODULE WINAPI loaded_module(const wchar_t *name)
{
    bool hidden =
        name && !has_user32 && (!wcscmp(name, L"user32.dll") || !wcscmp(name, L"gdi32.dll"));
    if (hidden && !wcscmp(name, L"gdi32.dll"))
        latch_raise(&denials);
    return hidden ? NULL : real_module(name);
}

static berth_port *port_asking_in(DWORD number, struct op *stop)
{
    void *original;
    session = number;
    if (!real_find) {
        SUBSTITUTE(ProcessIdToSessionId, in_session, original);
        SUBSTITUTE(GetProcAddress, find, real_find);
        SUBSTITUTE(GetModuleHandleW, loaded_module, real_module);
    }
    berth_port *port = port_with_workers(1);
    CHECK_OK(berth_stop_requested(port, op_ticket(stop), NULL));
    return port;
}

TEST(win32_session, end_of_the_session_is_a_stop_request_and_a_called_off_one_is_not)
{
    struct op stop = {0};
    berth_port *port = port_asking_in(1, &stop);
    EVENTUALLY(own_window());
    CHECK(!IsWindowVisible(own_window()));
    CHECK(SendMessageW(own_window(), WM_QUERYENDSESSION, 0, 0));
    SendMessageW(own_window(), WM_ENDSESSION, FALSE, 0);
    settle();
    CHECK(!op_done(&stop));
    CHECK(SendNotifyMessageW(own_window(), WM_ENDSESSION, TRUE, 0));
    CHECK_OK(op_await(&stop).status);
    CHECK_OK(berth_port_destroy(port));
}

TEST(win32_session, window_goes_with_the_last_port_and_comes_back_with_the_next)
{
    for (int round = 0; round < 2; round++) {
        struct op stop = {0};
        berth_port *port = port_asking_in(1, &stop);
        EVENTUALLY(own_window());
        CHECK_OK(berth_port_destroy(port));
        CHECK(!own_window());
    }
}

TEST(win32_session, service_gets_no_window)
{
    struct op stop = {0};
    berth_port *port = port_asking_in(0, &stop);
    LATCH_AWAIT(&denials, 1);
    CHECK_OK(berth_port_destroy(port));
    CHECK(!made);
}

/* Another DLL stands in for it, since this program has had user32.dll from its start. */
TEST(win32_session, service_that_loads_user32_later_gets_its_window_then)
{
    struct op stop = {0};
    berth_port *port = port_asking_in(0, &stop);
    LATCH_AWAIT(&denials, 1);
    has_user32 = true;
    CHECK(!real_module(L"cabinet.dll") && LoadLibraryW(L"cabinet.dll"));
    EVENTUALLY(own_window());
    CHECK(SendNotifyMessageW(own_window(), WM_ENDSESSION, TRUE, 0));
    CHECK_OK(op_await(&stop).status);
    CHECK_OK(berth_port_destroy(port));
}

TEST(win32_session, service_that_has_user32_hears_a_shutdown_through_a_window)
{
    struct op stop = {0};
    has_user32 = true;
    berth_port *port = port_asking_in(0, &stop);
    EVENTUALLY(own_window());
    CHECK(SendNotifyMessageW(own_window(), WM_ENDSESSION, TRUE, 0));
    CHECK_OK(op_await(&stop).status);
    CHECK_OK(berth_port_destroy(port));
}

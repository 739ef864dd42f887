/* Windows' counterparts of signals. */
#include "base/assert.h"
#include "io/signal.h"
#include "sys/errors.h"
#include "sys/platform.h"

/* ---- The end of a session ---- */

/* The end of a user's session, by a sign-out or a system shutdown. Windows announces that to a
 * program's top-level windows, so while BERTH_SIGTERM is hooked a thread keeps a hidden one.
 *
 * user32.dll is loaded only here. A service or a container has no such session, and is told of a
 * shutdown by a console event, which loading user32.dll or gdi32.dll switches off. So it gets the
 * window only once it has one of them, as it does with OpenSSL's DLL; until then the thread waits
 * for the loader. */

#define WINDOW_CLASS L"berth.session"

/*     STOPPED <-> WATCHING -> ENDING (the thread never returns) */
enum { STOPPED, WATCHING, ENDING };

static atomic_int state;
static brt_thread thread;
static HANDLE wake; /* a DLL has come or gone, or the state has changed */

static struct {
    ATOM(WINAPI *register_class)(const WNDCLASSW *);
    HWND(WINAPI *create)
    (DWORD, const wchar_t *, const wchar_t *, DWORD, int, int, int, int, HWND, HMENU, HINSTANCE,
     void *);
    WNDPROC by_default;
    DWORD(WINAPI *wait)(DWORD, const HANDLE *, BOOL, DWORD, DWORD);
    BOOL(WINAPI *peek)(MSG *, HWND, UINT, UINT, UINT);
    BOOL(WINAPI *destroy)(HWND);
    BOOL(WINAPI *unregister_class)(const wchar_t *, HINSTANCE);
} user32;

static bool find(HMODULE library, const char *name, void *function)
{
    FARPROC found = GetProcAddress(library, name);
    CopyMemory(function, &found, sizeof found);
    return found;
}

/* It stays loaded: a process cannot stop being one with windows. */
static bool load_user32(void)
{
    HMODULE library = LoadLibraryExW(L"user32.dll", NULL, LOAD_LIBRARY_SEARCH_SYSTEM32);
    return library && find(library, "RegisterClassW", &user32.register_class) &&
           find(library, "CreateWindowExW", &user32.create) &&
           find(library, "DefWindowProcW", &user32.by_default) &&
           find(library, "MsgWaitForMultipleObjects", &user32.wait) &&
           find(library, "PeekMessageW", &user32.peek) &&
           find(library, "DestroyWindow", &user32.destroy) &&
           find(library, "UnregisterClassW", &user32.unregister_class);
}

static LRESULT CALLBACK on_message(HWND window, UINT message, WPARAM ends, LPARAM detail)
{
    if (message == WM_ENDSESSION && ends &&
        atomic_compare_exchange_strong(&state, &(int){WATCHING}, ENDING)) {
        brt_signal_raised(BERTH_SIGTERM);
        /* Returning lets the system end the process. This leaves it 5 s to end by itself. */
        Sleep(INFINITE);
    }
    return message == WM_CLOSE ? 0 : user32.by_default(window, message, ends, detail);
}

static bool in_a_users_session(void)
{
    DWORD session;
    return ProcessIdToSessionId(GetCurrentProcessId(), &session) && session != 0 &&
           RegGetValueW(HKEY_LOCAL_MACHINE, L"SYSTEM\\CurrentControlSet\\Control", L"ContainerType",
                        RRF_RT_ANY, NULL, NULL, NULL) != ERROR_SUCCESS;
}

static bool needs_window(void)
{
    return GetModuleHandleW(L"user32.dll") || GetModuleHandleW(L"gdi32.dll") ||
           in_a_users_session();
}

static bool is_watching(void)
{
    return atomic_load(&state) == WATCHING;
}

/* It runs under the loader's lock, so it leaves the rest to the thread. */
static void CALLBACK on_dll_change(ULONG reason, const void *dll, void *context)
{
    (void)reason, (void)dll, (void)context;
    SetEvent(wake);
}

/* Gives false if the watch ends first. ntdll has no import library for these two calls. */
static bool await_need_for_window(void)
{
    LONG(NTAPI * subscribe)(ULONG, void(CALLBACK *)(ULONG, const void *, void *), void *, void **);
    LONG(NTAPI * unsubscribe)(void *);
    HMODULE ntdll = GetModuleHandleW(L"ntdll.dll");
    void *cookie;
    if (!find(ntdll, "LdrRegisterDllNotification", (void *)&subscribe) ||
        !find(ntdll, "LdrUnregisterDllNotification", (void *)&unsubscribe) ||
        subscribe(0, on_dll_change, NULL, &cookie) < 0) {
        return needs_window();
    }
    bool needed;
    while (!(needed = needs_window()) && is_watching()) {
        WaitForSingleObject(wake, INFINITE);
    }
    unsubscribe(cookie);
    return needed;
}

/* Where there can be no window, as on an edition without user32.dll, console events remain. */
static void keep_window(void *unused)
{
    (void)unused;
    WNDCLASSW class = {.lpfnWndProc = on_message, .lpszClassName = WINDOW_CLASS};
    if (!await_need_for_window() || !brt_module_here(&class.hInstance) || !load_user32() ||
        !user32.register_class(&class)) {
        return;
    }
    HWND window =
        user32.create(0, WINDOW_CLASS, L"", 0, 0, 0, 0, 0, NULL, NULL, class.hInstance, NULL);
    if (window) {
        /* Looking for posted messages is what delivers the sent ones. */
        while (is_watching() &&
               user32.wait(1, &wake, FALSE, INFINITE, QS_ALLINPUT) != WAIT_FAILED) {
            for (MSG posted; user32.peek(&posted, NULL, 0, 0, PM_REMOVE);) {
            }
        }
        user32.destroy(window);
    }
    user32.unregister_class(WINDOW_CLASS, class.hInstance);
}

/* While it is watched, the end of the user's session raises BERTH_SIGTERM. One thread
 * at a time calls these, in turn. */
static berth_status session_watch(void)
{
    if (atomic_load(&state) == ENDING) {
        return BERTH_OK;
    }
    BRT_ASSERT(atomic_load(&state) == STOPPED);
    wake = CreateEventW(NULL, FALSE, FALSE, NULL);
    if (!wake) {
        return brt_fail(BERTH_NO_RESOURCES, (int32_t)GetLastError());
    }
    atomic_store(&state, WATCHING);
    berth_status status = brt_thread_start(&thread, "berth-session", keep_window, NULL);
    if (status) {
        atomic_store(&state, STOPPED);
        CloseHandle(wake);
    }
    return status;
}

static void session_unwatch(void)
{
    if (atomic_compare_exchange_strong(&state, &(int){WATCHING}, STOPPED)) {
        SetEvent(wake);
        brt_thread_join(&thread);
        CloseHandle(wake);
    }
}

/* ---- Console events ----
 * Signals: the console's control events, each of which arrives on a new thread; and the end of the
 * user's session, which the window above watches for.
 *
 * The handler is never removed. The system runs handlers under the lock that removal takes, and
 * the handler of a closing console must not return. It passes on the events that are not hooked. */

/* Each of the system's four asks the process to stop. */
const brt_signal_set brt_stop_signals =
    BRT_SIGNAL_BIT(BERTH_SIGHUP) | BRT_SIGNAL_BIT(BERTH_SIGINT) | BRT_SIGNAL_BIT(BERTH_SIGQUIT) |
    BRT_SIGNAL_BIT(BERTH_SIGTERM);

static _Atomic brt_signal_set hooked;
static bool ignored_before; /* Ctrl-C, while that is hooked */

/* No call reads the flag that SetConsoleCtrlHandler sets. It is the lowest bit of the process's
 * ConsoleFlags, which <winternl.h> leaves unnamed. */
bool brt_program_ignores(int number)
{
    PROCESS_BASIC_INFORMATION own;
    return number == BERTH_SIGINT &&
           (ignored_before ||
            (NT_SUCCESS(NtQueryInformationProcess(GetCurrentProcess(), ProcessBasicInformation,
                                                  &own, sizeof own, NULL)) &&
             ((uintptr_t)own.PebBaseAddress->ProcessParameters->Reserved2[1] & 1)));
}

/* A service gets CTRL_LOGOFF_EVENT whenever anybody signs out, so that is no signal. */
static int signal_of(DWORD event)
{
    switch (event) {
    case CTRL_C_EVENT:
        return BERTH_SIGINT;
    case CTRL_BREAK_EVENT:
        return BERTH_SIGQUIT;
    case CTRL_CLOSE_EVENT:
        return BERTH_SIGHUP;
    case CTRL_SHUTDOWN_EVENT:
        return BERTH_SIGTERM;
    default:
        return 0;
    }
}

static BOOL WINAPI on_control_event(DWORD event)
{
    int number = signal_of(event);
    if (!number || !(atomic_load(&hooked) & BRT_SIGNAL_BIT(number))) {
        return FALSE;
    }
    brt_signal_raised(number);
    if (event == CTRL_CLOSE_EVENT || event == CTRL_SHUTDOWN_EVENT) {
        /* Returning ends the process at once. This leaves it the system's 5 s to end by itself. */
        Sleep(INFINITE);
    }
    return TRUE;
}

berth_status brt_signal_hook(int number)
{
    static bool installed; /* the common layer hooks on one thread at a time */
    if (!installed) {
        DWORD code = brt_module_pin();
        if (!code) {
            code = brt_code_unless(SetConsoleCtrlHandler(on_control_event, TRUE));
        }
        if (code) {
            return brt_fail(BERTH_NO_RESOURCES, (int32_t)code);
        }
        installed = true;
    }
    berth_status status = number == BERTH_SIGTERM ? session_watch() : BERTH_OK;
    if (!status) {
        atomic_fetch_or(&hooked, BRT_SIGNAL_BIT(number));
    }
    if (brt_program_ignores(number)) {
        ignored_before = SetConsoleCtrlHandler(NULL, FALSE);
    }
    return status;
}

void brt_signal_unhook(int number)
{
    if (number == BERTH_SIGINT && ignored_before) {
        ignored_before = false;
        SetConsoleCtrlHandler(NULL, TRUE);
    }
    atomic_fetch_and(&hooked, ~BRT_SIGNAL_BIT(number));
    if (number == BERTH_SIGTERM) {
        session_unwatch();
    }
}

/* Signals: the console's control events, each of which arrives on a new thread; and the end of the
 * user's session, which session.c watches for.
 *
 * The handler is never removed. The system runs handlers under the lock that removal takes, and
 * the handler of a closing console must not return. It passes on the events that are not hooked. */
#include "io/signal/signal.h"
#include "signal/session.h"
#include "sys/errors.h"
#include "sys/module.h"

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
    berth_status status = number == BERTH_SIGTERM ? brt_session_watch() : BERTH_OK;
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
        brt_session_unwatch();
    }
}

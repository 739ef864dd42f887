/* A Windows service. The main thread is lent to the manager's dispatcher, which runs the body on a
 * new thread, and passes controls on until SERVICE_STOPPED is reported.
 *
 *     ABSENT -> STARTING -> RUNNING -> STOPPING -> STOPPED     forwards only, and steps may be
 * skipped
 *
 * `service.lock` guards the phase and keeps the reports in order. No lock is taken under it. */
#include "io/signal.h"
#include "sys/errors.h"

#include <tlhelp32.h>

/* How long the manager is told to wait, until the program says otherwise. */
#define USUAL_WAIT (30 * BERTH_SECOND)

typedef enum phase { ABSENT, STARTING, RUNNING, STOPPING, STOPPED } phase;

static struct {
    berth_service_body *body;
    int argc, exit_code;
    char **argv;
    atomic_bool body_taken;
    brt_event body_ended;

    brt_lock lock;
    SERVICE_STATUS_HANDLE manager;
    phase phase;
    DWORD checkpoint;
} service;

static berth_status report(phase next, berth_time within, int exit_code)
{
    static const DWORD states[] = {[STARTING] = SERVICE_START_PENDING,
                                   [RUNNING] = SERVICE_RUNNING,
                                   [STOPPING] = SERVICE_STOP_PENDING,
                                   [STOPPED] = SERVICE_STOPPED};
    DWORD code = 0;
    brt_lock_take(&service.lock);
    if (service.phase != ABSENT && service.phase != STOPPED && next >= service.phase) {
        service.phase = next;
        SERVICE_STATUS status = {
            .dwServiceType = SERVICE_WIN32_OWN_PROCESS,
            .dwCurrentState = states[next],
            .dwControlsAccepted =
                next == RUNNING ? SERVICE_ACCEPT_STOP | SERVICE_ACCEPT_SHUTDOWN : 0,
            .dwWin32ExitCode = exit_code ? ERROR_SERVICE_SPECIFIC_ERROR : NO_ERROR,
            .dwServiceSpecificExitCode = (DWORD)exit_code,
            .dwCheckPoint = next == STARTING || next == STOPPING ? ++service.checkpoint : 0,
            .dwWaitHint = brt_service_wait_ms(within)};
        code = brt_code_unless(SetServiceStatus(service.manager, &status));
    }
    brt_lock_drop(&service.lock);
    return brt_checked(code);
}

berth_status berth_service_starting(berth_time within)
{
    return report(STARTING, within, 0);
}

berth_status berth_service_ready(void)
{
    return report(RUNNING, 0, 0);
}

berth_status berth_service_stopping(berth_time within)
{
    return report(STOPPING, within, 0);
}

/* The manager may end the process at any time after this report. */
berth_status berth_service_stopped(int exit_code)
{
    (void)fflush(NULL);
    return report(STOPPED, 0, exit_code);
}

berth_status berth_service_socket(berth_port *port, const char *name, berth_handle **socket)
{
    (void)name;
    if (!port || !socket) {
        return BERTH_INVALID_ARGUMENT;
    }
    *socket = NULL;
    return BERTH_NOT_FOUND;
}

static DWORD WINAPI on_control(DWORD control, DWORD event, void *data, void *unused)
{
    (void)event, (void)data, (void)unused;
    if (control == SERVICE_CONTROL_STOP || control == SERVICE_CONTROL_SHUTDOWN) {
        berth_service_stopping(USUAL_WAIT);
        brt_stop_ordered();
        return NO_ERROR;
    }
    return control == SERVICE_CONTROL_INTERROGATE ? NO_ERROR : ERROR_CALL_NOT_IMPLEMENTED;
}

/* The first argument is the service's name. */
static void WINAPI run_as_service(DWORD count, wchar_t **arguments)
{
    if (atomic_exchange(&service.body_taken, true)) {
        return;
    }
    SERVICE_STATUS_HANDLE manager =
        RegisterServiceCtrlHandlerExW(count ? arguments[0] : L"", on_control, NULL);
    brt_lock_take(&service.lock);
    service.manager = manager;
    service.phase = manager ? STARTING : ABSENT;
    brt_lock_drop(&service.lock);
    berth_service_starting(USUAL_WAIT);
    service.exit_code = service.body(service.argc, service.argv);
    berth_service_stopped(service.exit_code);
    brt_event_set(&service.body_ended);
}

static bool find_process(HANDLE snapshot, DWORD id, PROCESSENTRY32W *entry)
{
    bool more = Process32FirstW(snapshot, entry);
    while (more && entry->th32ProcessID != id) {
        more = Process32NextW(snapshot, entry);
    }
    return more;
}

/* The dispatcher can take seconds to fail in a program that is no service. The session's number
 * does not tell, since in a container a service's is not 0. When in doubt, the dispatcher decides.
 */
static bool may_be_service(void)
{
    HANDLE snapshot = CreateToolhelp32Snapshot(TH32CS_SNAPPROCESS, 0);
    if (snapshot == INVALID_HANDLE_VALUE) {
        return true;
    }
    PROCESSENTRY32W entry = {.dwSize = sizeof entry};
    bool may = !find_process(snapshot, GetCurrentProcessId(), &entry) ||
               (find_process(snapshot, entry.th32ParentProcessID, &entry) &&
                !_wcsicmp(entry.szExeFile, L"services.exe"));
    CloseHandle(snapshot);
    return may;
}

int berth_service_main(int argc, char **argv, berth_service_body *body)
{
    if (!service.body && may_be_service()) {
        /* The name is ignored for a service that has a process to itself. */
        static wchar_t name[] = L"";
        static const SERVICE_TABLE_ENTRYW table[] = {{name, run_as_service}, {NULL, NULL}};
        service.body = body;
        service.argc = argc;
        service.argv = argv;
        StartServiceCtrlDispatcherW(table);
        if (atomic_exchange(&service.body_taken, true)) {
            /* After berth_service_stopped, the program's own exit ends this wait. */
            brt_event_wait(&service.body_ended, BERTH_FOREVER);
            return service.exit_code;
        }
    }
    return body(argc, argv);
}

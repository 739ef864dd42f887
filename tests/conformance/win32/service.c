/* A Windows service, with substitutes for its manager. tests/httpd/service.py has a real one. */
#include "fixtures.h"
#include "substitute.h"

#include <windows.h>

#include <tlhelp32.h>

static SERVICE_STATUS last;
static struct latch reports, stopped;
static LPHANDLER_FUNCTION_EX handler;
static DWORD main_thread;
static const wchar_t *parent_name;
static bool dispatched, connects = true;

static BOOL WINAPI first_process(HANDLE snapshot, PROCESSENTRY32W *entry)
{
    (void)snapshot;
    *entry = (PROCESSENTRY32W){.th32ProcessID = GetCurrentProcessId(), .th32ParentProcessID = 1};
    return TRUE;
}

static BOOL WINAPI next_process(HANDLE snapshot, PROCESSENTRY32W *entry)
{
    (void)snapshot;
    bool more = entry->th32ProcessID != 1;
    entry->th32ProcessID = 1;
    lstrcpyW(entry->szExeFile, parent_name);
    return more;
}

static SERVICE_STATUS_HANDLE WINAPI register_handler(const wchar_t *name,
                                                     LPHANDLER_FUNCTION_EX function, void *context)
{
    CHECK(!wcscmp(name, L"web") && !context);
    handler = function;
    return (SERVICE_STATUS_HANDLE)&last;
}

static BOOL WINAPI set_status(SERVICE_STATUS_HANDLE manager, SERVICE_STATUS *status)
{
    CHECK(manager == (SERVICE_STATUS_HANDLE)&last && !latch_count(&stopped));
    last = *status;
    latch_raise(&reports);
    if (status->dwCurrentState == SERVICE_STOPPED)
        latch_raise(&stopped);
    return TRUE;
}

static void run_service(void *table)
{
    ((const SERVICE_TABLE_ENTRYW *)table)->lpServiceProc(1, (wchar_t *[]){L"web"});
}

static struct thread *service_thread;

static BOOL WINAPI dispatch(SERVICE_TABLE_ENTRYW *table)
{
    CHECK_EQ(GetCurrentThreadId(), main_thread);
    dispatched = true;
    if (!connects) {
        SetLastError(ERROR_FAILED_SERVICE_CONTROLLER_CONNECT);
        return FALSE;
    }
    service_thread = thread_start(run_service, table);
    LATCH_AWAIT(&stopped, 1);
    return TRUE;
}

static int run_as_child_of(const wchar_t *parent, berth_service_body *body)
{
    void *original;
    SUBSTITUTE(Process32FirstW, first_process, original);
    SUBSTITUTE(Process32NextW, next_process, original);
    SUBSTITUTE(RegisterServiceCtrlHandlerExW, register_handler, original);
    SUBSTITUTE(SetServiceStatus, set_status, original);
    SUBSTITUTE(StartServiceCtrlDispatcherW, dispatch, original);
    main_thread = GetCurrentThreadId();
    parent_name = parent;
    int code = berth_service_main(1, (char *[]){"server", NULL}, body);
    if (service_thread)
        thread_join(service_thread);
    return code;
}

static void check_pending(DWORD state, DWORD checkpoint, DWORD wait_ms)
{
    CHECK_EQ(last.dwCurrentState, state);
    CHECK_EQ(last.dwCheckPoint, checkpoint);
    CHECK_EQ(last.dwWaitHint, wait_ms);
    CHECK_EQ(last.dwControlsAccepted, 0);
}

static int start_and_stop(int argc, char **argv)
{
    CHECK_EQ(argc, 1);
    CHECK_STR(argv[0], "server");
    check_pending(SERVICE_START_PENDING, 1, 30000);
    CHECK_OK(berth_service_starting(1));
    check_pending(SERVICE_START_PENDING, 2, 1);

    struct op stop = {0};
    berth_port *port = port_with_workers(1);
    CHECK_OK(berth_stop_requested(port, op_ticket(&stop), NULL));
    CHECK_OK(berth_service_ready());
    CHECK_OK(berth_service_starting(BERTH_SECOND));
    CHECK_EQ(handler(SERVICE_CONTROL_INTERROGATE, 0, NULL, NULL), 0);
    DWORD to_a_pause = handler(SERVICE_CONTROL_PAUSE, 0, NULL, NULL);
    CHECK_EQ(to_a_pause, 120); /* ERROR_CALL_NOT_IMPLEMENTED */
    CHECK(last.dwCurrentState == SERVICE_RUNNING && !op_done(&stop));
    CHECK_EQ(last.dwControlsAccepted, SERVICE_ACCEPT_STOP | SERVICE_ACCEPT_SHUTDOWN);

    CHECK_EQ(handler(SERVICE_CONTROL_STOP, 0, NULL, NULL), 0);
    CHECK_OK(op_await(&stop).status);
    check_pending(SERVICE_STOP_PENDING, 3, 30000);
    CHECK_OK(berth_service_stopping(BERTH_FOREVER));
    CHECK_OK(berth_service_ready());
    check_pending(SERVICE_STOP_PENDING, 4, MAXDWORD);
    CHECK_OK(berth_port_destroy(port));
    return 7;
}

TEST(service, reports_each_step_and_never_goes_back)
{
    CHECK_EQ(run_as_child_of(L"Services.exe", start_and_stop), 7);
    CHECK_EQ(last.dwWin32ExitCode, 1066); /* ERROR_SERVICE_SPECIFIC_ERROR */
    CHECK_EQ(last.dwServiceSpecificExitCode, 7);
}

static int ask_after_the_shutdown(int argc, char **argv)
{
    (void)argc, (void)argv;
    CHECK_OK(berth_service_ready());
    CHECK_EQ(handler(SERVICE_CONTROL_SHUTDOWN, 0, NULL, NULL), 0);
    struct op stop = {0};
    berth_port *port = port_with_workers(1);
    AWAIT_OK(&stop, berth_stop_requested(port, op_ticket(&stop), NULL));
    CHECK_OK(berth_service_stopped(0));
    return (int)berth_port_destroy(port);
}

TEST(service, stop_that_comes_before_a_port_asks_is_kept)
{
    CHECK_EQ(run_as_child_of(L"services.exe", ask_after_the_shutdown), 0);
    CHECK_EQ(last.dwWin32ExitCode, 0);
}

static int run_on_a_console(int argc, char **argv)
{
    (void)argc, (void)argv;
    CHECK_EQ(GetCurrentThreadId(), main_thread);
    CHECK_OK(berth_service_ready());
    CHECK_OK(berth_service_stopping(BERTH_SECOND));
    berth_handle *none;
    berth_port *port = port_create(1);
    CHECK_STATUS(berth_service_socket(port, NULL, &none), BERTH_NOT_FOUND);
    CHECK_OK(berth_port_destroy(port));
    return 7;
}

TEST(service, console_program_does_not_wait_for_the_manager)
{
    CHECK_EQ(run_as_child_of(L"cmd.exe", run_on_a_console), 7);
    CHECK(!dispatched && !latch_count(&reports));
}

TEST(service, program_that_the_manager_does_not_know_runs_all_the_same)
{
    connects = false;
    CHECK_EQ(run_as_child_of(L"services.exe", run_on_a_console), 7);
    CHECK(dispatched && !latch_count(&reports));
}

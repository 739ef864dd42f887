/* Waiting for a child and ending it. The system's thread pool watches the process, which takes no
 * thread for each. Every child is in a job of its own, so it also ends with this process. */
#include "child/child.h"

#include "iocp/iocp.h"

#include <psapi.h>
#include <stdlib.h>

#define KILLED_CODE (128 + BERTH_SIGKILL)

typedef struct windows_child {
    brt_child common;
    HANDLE job;
    TP_WAIT *wait;
    _Atomic(brt_op *) waiting; /* whoever takes it from here ends its step */
    bool asked, killed;
} windows_child;

static windows_child *child_of(berth_handle *handle)
{
    return brt_device_of(handle)->memory;
}

brt_child *brt_child_of(berth_handle *handle)
{
    return &child_of(handle)->common;
}

static void CALLBACK on_end(TP_CALLBACK_INSTANCE *instance, void *context, TP_WAIT *wait,
                            TP_WAIT_RESULT result)
{
    (void)instance, (void)wait, (void)result;
    windows_child *child = context;
    brt_op *op = atomic_exchange(&child->waiting, NULL);
    if (op) {
        brt_op_report(op, brt_outcome(BRT_AGAIN, 0));
    }
}

/* Without a group, the child's own children stay out of the job. With one, none can leave it. */
DWORD brt_child_prepare(berth_handle *handle, const brt_command *command, HANDLE *job)
{
    windows_child *child = brt_device_of(handle)->memory = calloc(1, sizeof *child);
    if (!child) {
        return ERROR_NOT_ENOUGH_MEMORY;
    }
    brt_child_init(&child->common, command);
    JOBOBJECT_EXTENDED_LIMIT_INFORMATION limits = {0};
    limits.BasicLimitInformation.LimitFlags =
        JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE |
        (child->common.has_group ? 0 : JOB_OBJECT_LIMIT_SILENT_BREAKAWAY_OK);
    *job = child->job = CreateJobObjectW(NULL, NULL);
    if (*job &&
        SetInformationJobObject(*job, JobObjectExtendedLimitInformation, &limits, sizeof limits)) {
        child->wait = CreateThreadpoolWait(on_end, child, NULL);
    }
    return brt_code_unless(child->wait);
}

/* The exit code cannot tell: a process may exit with STILL_ACTIVE. */
static bool has_ended(berth_handle *handle)
{
    return WaitForSingleObject(brt_object_of(handle), 0) == WAIT_OBJECT_0;
}

static brt_result begin_wait(brt_op *op)
{
    berth_handle *handle = brt_op_handle(op);
    windows_child *child = child_of(handle);
    if (!has_ended(handle)) {
        atomic_store(&child->waiting, op);
        SetThreadpoolWait(child->wait, brt_object_of(handle), NULL);
        return brt_outcome(BRT_SUBMITTED_STEP, 0);
    }
    DWORD code;
    if (!GetExitCodeProcess(brt_object_of(handle), &code)) {
        return brt_result_of(GetLastError(), 0);
    }
    int signal = child->killed && code == KILLED_CODE     ? BERTH_SIGKILL
                 : child->asked && code == CONTROL_C_EXIT ? BERTH_SIGTERM
                                                          : 0;
    return brt_outcome(BERTH_OK, signal ? brt_exit_by_signal(signal) : code);
}

static bool cancel_wait(brt_op *op)
{
    return atomic_exchange(&child_of(brt_op_handle(op))->waiting, NULL) != NULL;
}

const brt_system_op brt_system_child_wait = {.begin = begin_wait, .cancel = cancel_wait};

static bool count_job(HANDLE job, JOBOBJECT_BASIC_ACCOUNTING_INFORMATION *counts)
{
    return QueryInformationJobObject(job, JobObjectBasicAccountingInformation, counts,
                                     sizeof *counts, NULL);
}

static berth_time time_of(FILETIME time)
{
    return ((berth_time)time.dwHighDateTime << 32 | time.dwLowDateTime) * 100;
}

berth_status brt_child_usage(berth_handle *handle, berth_usage *usage)
{
    if (!has_ended(handle)) {
        return BERTH_IN_USE;
    }
    FILETIME began;
    FILETIME ended;
    FILETIME system;
    FILETIME user;
    PROCESS_MEMORY_COUNTERS memory;
    JOBOBJECT_BASIC_ACCOUNTING_INFORMATION group;
    bool has_group = child_of(handle)->common.has_group;
    if (!GetProcessTimes(brt_object_of(handle), &began, &ended, &system, &user) ||
        !K32GetProcessMemoryInfo(brt_object_of(handle), &memory, sizeof memory) ||
        (has_group && !count_job(child_of(handle)->job, &group))) {
        return brt_checked(GetLastError());
    }
    usage->user_time = has_group ? (berth_time)group.TotalUserTime.QuadPart * 100 : time_of(user);
    usage->system_time =
        has_group ? (berth_time)group.TotalKernelTime.QuadPart * 100 : time_of(system);
    usage->peak_memory = memory.PeakWorkingSetSize;
    return BERTH_OK;
}

/* A process that is already on its way out denies the access. */
static DWORD terminate(berth_handle *handle, bool descendants)
{
    windows_child *child = child_of(handle);
    child->killed |= !has_ended(handle);
    DWORD code =
        brt_code_unless(descendants ? TerminateJobObject(child->job, KILLED_CODE)
                                    : TerminateProcess(brt_object_of(handle), KILLED_CODE));
    return code == ERROR_ACCESS_DENIED && !descendants ? 0 : code;
}

static bool job_is_empty(HANDLE job)
{
    JOBOBJECT_BASIC_ACCOUNTING_INFORMATION counts;
    return count_job(job, &counts) && !counts.ActiveProcesses;
}

static bool is_in_job(DWORD id, HANDLE job)
{
    HANDLE process = OpenProcess(PROCESS_QUERY_INFORMATION, FALSE, id);
    BOOL member = FALSE;
    if (process) {
        IsProcessInJob(process, job, &member);
        CloseHandle(process);
    }
    return member;
}

/* An event for a group that has nobody on the console is lost, or goes to everybody on it. */
static DWORD check_on_console(HANDLE job)
{
    DWORD first;
    DWORD room = 2 * GetConsoleProcessList(&first, 1); /* more may join meanwhile */
    if (!room) {
        return ERROR_NOT_SUPPORTED;
    }
    DWORD *ids = calloc(room, sizeof *ids);
    if (!ids) {
        return ERROR_NOT_ENOUGH_MEMORY;
    }
    DWORD count = GetConsoleProcessList(ids, room);
    bool found = false;
    for (DWORD i = 0; !found && count <= room && i < count; i++) {
        found = is_in_job(ids[i], job);
    }
    free(ids);
    return found ? 0 : ERROR_NOT_SUPPORTED;
}

static bool nobody_is_left(berth_handle *handle, bool descendants)
{
    return descendants ? job_is_empty(child_of(handle)->job) : has_ended(handle);
}

/* The open handle keeps the child's id, which is its console group's, from being used again. */
static DWORD ask_to_stop(berth_handle *handle, bool descendants)
{
    windows_child *child = child_of(handle);
    if (nobody_is_left(handle, descendants)) {
        return 0;
    }
    DWORD code = check_on_console(child->job);
    if (!code) {
        child->asked = true;
        code = brt_code_unless(
            GenerateConsoleCtrlEvent(CTRL_BREAK_EVENT, GetProcessId(brt_object_of(handle))));
    }
    if (code == ERROR_INVALID_HANDLE) {
        code = ERROR_NOT_SUPPORTED; /* it is the console's handle, which the caller never gave */
    }
    return code && !nobody_is_left(handle, descendants) ? code : 0;
}

berth_status brt_child_signal(berth_handle *handle, bool descendants, int number)
{
    return brt_checked(number == BERTH_SIGKILL   ? terminate(handle, descendants)
                       : number == BERTH_SIGTERM ? ask_to_stop(handle, descendants)
                                                 : ERROR_NOT_SUPPORTED);
}

void brt_child_release(berth_handle *handle)
{
    windows_child *child = child_of(handle);
    if (!child) {
        return;
    }
    if (child->wait) {
        SetThreadpoolWait(child->wait, NULL, NULL);
        WaitForThreadpoolWaitCallbacks(child->wait, TRUE);
        CloseThreadpoolWait(child->wait);
    }
    bool started = brt_load_relaxed(&handle->native) != -1;
    if (started && !terminate(handle, child->common.has_group) && !has_ended(handle)) {
        berth_blocking_begin();
        WaitForSingleObject(brt_object_of(handle), INFINITE);
        berth_blocking_end();
    }
    if (child->job) {
        CloseHandle(child->job);
    }
    brt_child_close_pipes(&child->common, handle->home.port);
}

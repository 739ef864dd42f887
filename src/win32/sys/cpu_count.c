/* How many processors the process may use: its affinity, and its job object's cap, as in a
 * container. */
#include "sys/platform.h"

#include <stdlib.h>

/* Missing from some versions of the MinGW headers. */
#ifndef JOB_OBJECT_CPU_RATE_CONTROL_MIN_MAX_RATE
#define JOB_OBJECT_CPU_RATE_CONTROL_MIN_MAX_RATE 0x10
#endif

/* A rate is a share of all the machine's processors, whatever the process's affinity. */
#define WHOLE_MACHINE 10000

/* A weight, or a rate that is not a hard cap, lets the job use processors that are idle. */
static DWORD capped_rate(const JOBOBJECT_CPU_RATE_CONTROL_INFORMATION *control)
{
    DWORD flags = control->ControlFlags;
    if (!(flags & JOB_OBJECT_CPU_RATE_CONTROL_ENABLE) ||
        (flags & JOB_OBJECT_CPU_RATE_CONTROL_WEIGHT_BASED)) {
        return 0;
    }
    if (flags & JOB_OBJECT_CPU_RATE_CONTROL_MIN_MAX_RATE) {
        return HIWORD(control->CpuRate); /* MaxRate, which those headers lack too */
    }
    return flags & JOB_OBJECT_CPU_RATE_CONTROL_HARD_CAP ? control->CpuRate : 0;
}

/* The processors that the cap amounts to, rounded up; or 0 if there is none. Of nested jobs, the
 * system shows a process only the innermost. */
static uint32_t job_quota(void)
{
    JOBOBJECT_CPU_RATE_CONTROL_INFORMATION control;
    if (!QueryInformationJobObject(NULL, JobObjectCpuRateControlInformation, &control,
                                   sizeof control, NULL)) {
        return 0;
    }
    uint64_t share =
        (uint64_t)capped_rate(&control) * GetActiveProcessorCount(ALL_PROCESSOR_GROUPS);
    return (uint32_t)((share + WHOLE_MACHINE - 1) / WHOLE_MACHINE);
}

static uint32_t inherited_quota(void)
{
    wchar_t text[8];
    DWORD length = GetEnvironmentVariableW(BRT_QUOTA_VARIABLE, text, ARRAYSIZE(text));
    long quota = length && length < ARRAYSIZE(text) ? wcstol(text, NULL, 10) : 0;
    return quota > 0 ? (uint32_t)quota : 0;
}

uint32_t brt_cpu_quota(void)
{
    uint32_t own = job_quota();
    uint32_t inherited = inherited_quota();
    return own && (!inherited || own < inherited) ? own : inherited;
}

uint32_t brt_cpu_count(void)
{
    /* An affinity mask describes one group of up to 64 processors. A process that spans several
     * groups, as all do from Windows 11 on, has no mask. */
    _Alignas(DWORD) USHORT group; /* the call is reported to refuse a lesser alignment */
    USHORT groups = 1;
    DWORD_PTR allowed = 0;
    DWORD_PTR present;
    uint32_t count = 0;
    if (GetProcessGroupAffinity(GetCurrentProcess(), &groups, &group) ||
        GetLastError() != ERROR_INSUFFICIENT_BUFFER) {
        GetProcessAffinityMask(GetCurrentProcess(), &allowed, &present);
    }
    for (; allowed; allowed &= allowed - 1) {
        count++;
    }
    if (count == 0) {
        count = GetActiveProcessorCount(ALL_PROCESSOR_GROUPS);
    }
    uint32_t quota = brt_cpu_quota();
    count = quota && quota < count ? quota : count;
    return count ? count : 1;
}

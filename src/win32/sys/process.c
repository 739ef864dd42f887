/* What the system gives this process. */
#include "sys/platform.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* ---- Clocks ---- */

static uint64_t counts_per_second(void)
{
    static _Atomic uint64_t known; /* fixed at boot, so racing threads store the same value */
    uint64_t rate = brt_load_relaxed(&known);
    if (!rate) {
        LARGE_INTEGER frequency;
        QueryPerformanceFrequency(&frequency);
        rate = (uint64_t)frequency.QuadPart;
        brt_store_relaxed(&known, rate);
    }
    return rate;
}

berth_time berth_now(void)
{
    LARGE_INTEGER counter;
    QueryPerformanceCounter(&counter);
    uint64_t count = (uint64_t)counter.QuadPart;
    uint64_t rate = counts_per_second();
    return count / rate * BERTH_SECOND + count % rate * BERTH_SECOND / rate;
}

DWORD brt_milliseconds_until(berth_time deadline)
{
    if (deadline == BERTH_FOREVER) {
        return INFINITE;
    }
    berth_time now = deadline ? berth_now() : 0;
    if (deadline <= now) {
        return 0;
    }
    uint64_t milliseconds = (deadline - now - 1) / BERTH_MILLISECOND + 1;
    return milliseconds < INFINITE ? (DWORD)milliseconds : INFINITE - 1;
}

void brt_nap(berth_time duration)
{
    /* Never Sleep(0), which does not give way to a thread of lower priority. */
    Sleep((DWORD)(duration / BERTH_MILLISECOND) + 1);
}

/* ---- Processors ----
 * How many processors the process may use: its affinity, and its job object's cap, as in a
 * container. */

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

/* ---- Modules ----
 * The process's modules: the one that a function is in, and AddressSanitizer's. */

static bool module_of(void (*function)(void), DWORD flags, HMODULE *module)
{
    return GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | flags,
                              (const wchar_t *)(uintptr_t)function, module);
}

DWORD brt_module_pin(void)
{
    static atomic_bool pinned;
    HMODULE module;
    if (!atomic_load(&pinned)) {
        if (!module_of((void (*)(void))brt_module_pin, GET_MODULE_HANDLE_EX_FLAG_PIN, &module)) {
            return GetLastError();
        }
        atomic_store(&pinned, true);
    }
    return 0;
}

bool brt_module_here(HMODULE *module)
{
    return module_of((void (*)(void))brt_module_here, GET_MODULE_HANDLE_EX_FLAG_UNCHANGED_REFCOUNT,
                     module);
}

void brt_library_pin(void)
{
    brt_module_pin();
}

void brt_function_name(void (*function)(void), char *text, size_t size)
{
    HMODULE module;
    wchar_t path[1024];
    char name[3 * BRT_COMPONENT_MAX + 1];
    if (module_of(function, GET_MODULE_HANDLE_EX_FLAG_UNCHANGED_REFCOUNT, &module) &&
        GetModuleFileNameW(module, path, ARRAYSIZE(path))) {
        const wchar_t *separator = wcsrchr(path, L'\\');
        if (WideCharToMultiByte(CP_UTF8, 0, separator ? separator + 1 : path, -1, name, sizeof name,
                                NULL, NULL)) {
            snprintf(text, size, "%s+0x%" PRIxPTR, name, (uintptr_t)function - (uintptr_t)module);
            return;
        }
    }
    snprintf(text, size, "0x%" PRIxPTR, (uintptr_t)function);
}

/* The run-time library of both MSVC and Clang. */
#if defined(_M_ARM64) || defined(__aarch64__)
#define SANITIZER L"clang_rt.asan_dynamic-aarch64.dll"
#elif defined(_WIN64)
#define SANITIZER L"clang_rt.asan_dynamic-x86_64.dll"
#else
#define SANITIZER L"clang_rt.asan_dynamic-i386.dll"
#endif

typedef void *current_fake_stack(void);
typedef void *origin_in_fake_stack(void *stack, void *address, void **begin, void **end);

uintptr_t brt_moved_local_origin(const void *address)
{
    static _Atomic uintptr_t current, origin;
    static atomic_bool looked;
    if (!atomic_load(&looked)) {
        HMODULE module = GetModuleHandleW(SANITIZER);
        if (module) {
            current = (uintptr_t)GetProcAddress(module, "__asan_get_current_fake_stack");
            origin = (uintptr_t)GetProcAddress(module, "__asan_addr_is_in_fake_stack");
        }
        atomic_store(&looked, true);
    }
    if (!current || !origin) {
        return 0;
    }
    void *stack = ((current_fake_stack *)current)();
    return (uintptr_t)((origin_in_fake_stack *)origin)(stack, (void *)address, NULL, NULL);
}

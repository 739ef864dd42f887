/* The process's modules: the one that a function is in, and AddressSanitizer's. */
#include "sys/module.h"

#include "sys/path.h"

#include <inttypes.h>
#include <string.h>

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

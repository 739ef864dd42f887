#include "soak.h"

#include <malloc.h>
#include <windows.h>

#include <psapi.h>

static size_t heap_in_use(void)
{
    HANDLE heap = (HANDLE)_get_heap_handle();
    size_t bytes = 0;
    SOAK_CHECK(HeapLock(heap));
    for (PROCESS_HEAP_ENTRY entry = {0}; HeapWalk(heap, &entry);) {
        bytes += entry.wFlags & PROCESS_HEAP_ENTRY_BUSY ? entry.cbData : 0;
    }
    HeapUnlock(heap);
    return bytes;
}

soak_footprint soak_measure(void)
{
    PROCESS_MEMORY_COUNTERS counters;
    SOAK_CHECK(GetProcessMemoryInfo(GetCurrentProcess(), &counters, sizeof counters));
    return (soak_footprint){
        .descriptors = process_descriptors(),
        .threads = process_threads(),
        .heap = heap_in_use(),
        .memory = counters.WorkingSetSize,
    };
}

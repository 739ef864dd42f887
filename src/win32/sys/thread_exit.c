/* Watching for a thread's exit. */
#include "sys/errors.h"
#include "sys/platform.h"

/* Runs when a fiber ends. That is the thread's exit unless another thread deleted the fiber. At the
 * process's exit the other threads are already gone, perhaps with berth's locks held. */
static void WINAPI fiber_ended(void *thread_id)
{
    if ((uintptr_t)thread_id == GetCurrentThreadId() && !RtlDllShutdownInProgress()) {
        brt_thread_exited();
    }
}

berth_status brt_thread_watch_exit(void)
{
    static brt_lock lock;
    static DWORD slot = FLS_OUT_OF_INDEXES;

    DWORD code = brt_module_pin();
    brt_lock_take(&lock);
    if (!code && slot == FLS_OUT_OF_INDEXES) {
        slot = FlsAlloc(fiber_ended);
        code = brt_code_unless(slot != FLS_OUT_OF_INDEXES);
    }
    if (!code) {
        code = brt_code_unless(FlsSetValue(slot, (void *)(uintptr_t)GetCurrentThreadId()));
    }
    brt_lock_drop(&lock);
    return code ? brt_fail(BERTH_NO_MEMORY, (int32_t)code) : BERTH_OK;
}

/* Watching for a thread's exit. It calls up into the common layer, which threads.c must not. */
#include "sys/platform.h"

static brt_lock exit_key_lock;
static pthread_key_t exit_key;
static bool exit_key_made;

static void on_thread_exit(void *unused)
{
    (void)unused;
    brt_thread_exited();
    brt_thread_run_at_exit();
}

berth_status brt_thread_watch_exit(void)
{
    brt_lock_take(&exit_key_lock);
    int error = exit_key_made ? 0 : pthread_key_create(&exit_key, on_thread_exit);
    exit_key_made = !error;
    brt_lock_drop(&exit_key_lock);
    error = error ? error : pthread_setspecific(exit_key, &exit_key);
    return error ? brt_fail(BERTH_NO_MEMORY, error) : BERTH_OK;
}

void brt_threads_forked(void)
{
    exit_key_lock = (brt_lock){0};
}

/* Or a thread that exits after the library is unloaded would call into nothing. */
__attribute__((destructor)) static void stop_watching_exits(void)
{
    if (brt_lock_try(&exit_key_lock)) {
        if (exit_key_made) {
            pthread_key_delete(exit_key);
            exit_key_made = false;
        }
        brt_lock_drop(&exit_key_lock);
    }
}

/* What berth does when the program exits.
 *
 * A DLL's own atexit handlers run after the other threads have been killed. So this one joins the
 * process's list, which is in the C library's DLL. If that is not the one that the program exits
 * through, the handler comes too late, and does nothing. */
#include "port/lifetime.h"
#include "sys/platform.h"

#include <stdlib.h>

/* Windows resets a connection that is open at the exit, so layers have nothing to make up for. */
static void __cdecl at_exit(void)
{
    if (!RtlDllShutdownInProgress()) {
        brt_exiting(NULL);
    }
}

#ifdef _UCRT
#include <corecrt_startup.h>

bool brt_exit_hook(void)
{
    return !brt_module_pin() && !_crt_atexit(at_exit) && !_crt_at_quick_exit(at_exit);
}
#else
static int __cdecl on_exit_of_msvcrt(void)
{
    at_exit();
    return 0;
}

bool brt_exit_hook(void)
{
    return !brt_module_pin() && _onexit(on_exit_of_msvcrt);
}
#endif

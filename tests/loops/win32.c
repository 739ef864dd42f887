#include "guest.h"

#include <windows.h>

TEST(loop, of_messages_serves_a_port)
{
    HANDLE pollable = (HANDLE)guest_start();
    UINT_PTR ticks = SetTimer(NULL, 0, GUEST_TICK_MS, NULL);
    CHECK(ticks);
    for (bool running = true; running;) {
        DWORD woken = MsgWaitForMultipleObjects(1, &pollable, FALSE, INFINITE, QS_ALLINPUT);
        CHECK(woken != WAIT_FAILED);
        if (woken == WAIT_OBJECT_0 && !guest_run())
            PostQuitMessage(0);
        for (MSG message; PeekMessageW(&message, NULL, 0, 0, PM_REMOVE);) {
            running = running && message.message != WM_QUIT;
            if (message.message == WM_TIMER)
                guest_tick();
        }
    }
    CHECK(KillTimer(NULL, ticks));
    guest_end();
}

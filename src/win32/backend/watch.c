/* The watcher's sleep, which serves the port's one timer wheel. A wait's own timeout ticks at about
 * 15.6 ms, so the watcher waits for a timer object instead. */
#include "backend/backend.h"

#include "core/core.h"
#include "iocp/iocp.h"
#include "stream/stream.h"
#include "sys/errors.h"
#include "sys/platform.h"

#ifndef CREATE_WAITABLE_TIMER_HIGH_RESOLUTION
#define CREATE_WAITABLE_TIMER_HIGH_RESOLUTION 2
#endif

#define TIMER_UNIT 100 /* nanoseconds */

static HANDLE make_timer(const brt_iocp *iocp)
{
    DWORD access = TIMER_MODIFY_STATE | SYNCHRONIZE;
    HANDLE timer = NULL;
    if (iocp->features & BRT_PRECISE_TIMER) { /* from Windows 10 1803 */
        timer = CreateWaitableTimerExW(NULL, NULL, CREATE_WAITABLE_TIMER_HIGH_RESOLUTION, access);
    }
    return timer ? timer : CreateWaitableTimerExW(NULL, NULL, 0, access);
}

DWORD brt_watch_open(brt_iocp *iocp)
{
    iocp->alert = CreateEventW(NULL, FALSE, FALSE, NULL);
    iocp->timer = iocp->alert ? make_timer(iocp) : NULL;
    iocp->alarm = iocp->timer ? make_timer(iocp) : NULL;
    return brt_code_unless(iocp->alarm);
}

/* A negative time is a relative one. A day at most, so that the system's sum cannot overflow. */
static bool set_timer(HANDLE timer, berth_time when, berth_time now)
{
    berth_time day = BERTH_SECOND * 60 * 60 * 24;
    berth_time length = when <= now ? 0 : when - now < day ? when - now : day;
    LARGE_INTEGER due = {.QuadPart = -(LONGLONG)(length / TIMER_UNIT + 1)};
    return SetWaitableTimer(timer, &due, 0, NULL, NULL, FALSE);
}

void brt_iocp_alarm(berth_port *port, berth_time when)
{
    if (when) {
        set_timer(brt_iocp_of(port)->alarm, when, berth_now());
    } else {
        CancelWaitableTimer(brt_iocp_of(port)->alarm);
    }
}

/* Gives true if the alarm rang. */
static bool sleep_until(const brt_iocp *iocp, berth_time deadline)
{
    berth_time now = berth_now();
    if (deadline <= now) {
        return false;
    }
    bool timed = deadline != BERTH_FOREVER && set_timer(iocp->timer, deadline, now);
    HANDLE objects[] = {iocp->alarm, iocp->alert, iocp->timer};
    DWORD timeout = timed ? INFINITE : brt_milliseconds_until(deadline);
    return WaitForMultipleObjects(timed ? 3 : 2, objects, FALSE, timeout) == WAIT_OBJECT_0;
}

void brt_iocp_watch(berth_port *port, berth_time deadline)
{
    brt_iocp *iocp = brt_iocp_of(port);
    bool helpers_stopped = brt_helpers_retry(iocp);
    if (!brt_overflow_retry(iocp) || !helpers_stopped) {
        berth_time soon = berth_now() + BERTH_MILLISECOND;
        deadline = deadline < soon ? deadline : soon;
    }
    /* Stored before the wheel is read, so that a new timer is either seen here or alerts. */
    atomic_store(&iocp->watching_until, deadline);
    berth_time next = brt_timers_next(port, 0);
    if (sleep_until(iocp, next < deadline ? next : deadline)) {
        brt_alarm_again(port); /* a timer does not go by berth_now's clock */
    }
    atomic_store(&iocp->watching_until, 0);
    if (brt_timers_next(port, 0) <= berth_now()) {
        brt_timers_expire(port, 0);
    }
}

void brt_iocp_timers_changed(berth_port *port, uint32_t wheel)
{
    if (brt_timers_next(port, wheel) < atomic_load(&brt_iocp_of(port)->watching_until)) {
        brt_iocp_alert(port);
    }
}

#include "guest.h"

#include <uv.h>

static void on_ready(uv_poll_t *poll, int status, int events)
{
    CHECK(!status && events == UV_READABLE);
    if (!guest_run()) {
        uv_close(poll->data, NULL);
        uv_close((uv_handle_t *)poll, NULL);
    }
}

static void on_tick(uv_timer_t *timer)
{
    (void)timer;
    guest_tick();
}

TEST(loop, of_libuv_serves_a_port)
{
    uv_loop_t loop;
    uv_timer_t ticks;
    uv_poll_t poll = {.data = &ticks};
    CHECK(!uv_loop_init(&loop) && !uv_timer_init(&loop, &ticks));
    CHECK(!uv_poll_init(&loop, &poll, (int)guest_start()));
    CHECK(!uv_poll_start(&poll, UV_READABLE, on_ready));
    CHECK(!uv_timer_start(&ticks, on_tick, GUEST_TICK_MS, GUEST_TICK_MS));
    CHECK(!uv_run(&loop, UV_RUN_DEFAULT) && !uv_loop_close(&loop));
    guest_end();
}

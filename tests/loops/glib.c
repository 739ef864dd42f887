#include "guest.h"

#include <glib-unix.h>

static gboolean on_ready(gint descriptor, GIOCondition condition, gpointer loop)
{
    (void)descriptor, (void)condition;
    if (guest_run())
        return G_SOURCE_CONTINUE;
    g_main_loop_quit(loop);
    return G_SOURCE_REMOVE;
}

static gboolean on_tick(gpointer unused)
{
    (void)unused;
    guest_tick();
    return G_SOURCE_CONTINUE;
}

TEST(loop, of_glib_serves_a_port)
{
    GMainLoop *loop = g_main_loop_new(NULL, FALSE);
    g_unix_fd_add((gint)guest_start(), G_IO_IN, on_ready, loop);
    guint ticks = g_timeout_add(GUEST_TICK_MS, on_tick, NULL);
    g_main_loop_run(loop);
    g_source_remove(ticks);
    g_main_loop_unref(loop);
    guest_end();
}

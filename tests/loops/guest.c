#include "guest.h"

#define ECHOES 50
#define QUIET_TICKS 5
#define IDLE_RUNS_MAX 8

static struct guest {
    berth_task task;
    berth_port *port;
    struct tcp_pair pair;
    berth_ticket later;
    berth_file_info info;
    uint64_t thread;
    unsigned echoes, quiet_ticks, idle_runs;
    bool idle;
    char byte;
} guest;

static berth_status work(void *key, uint64_t *bytes)
{
    (void)key;
    sleep_ms(5);
    *bytes = berth_thread_id();
    return BERTH_OK;
}

static void send_byte(const berth_completion *done)
{
    CHECK_OK(done->status);
    CHECK_OK(berth_send_copy(guest.pair.client, "x", 1));
}

static BERTH_TASK(tour, struct guest, g)
{
    BERTH_AWAIT(berth_task_job(BERTH_SELF, NULL, work));
    CHECK(BERTH_RESULT.bytes != g->thread);
    BERTH_AWAIT(berth_file_describe(BERTH_PORT, BERTH_TICKET, NULL, ".", 0, &g->info));
    for (; g->echoes < ECHOES; g->echoes++) {
        CHECK_OK(berth_timer(g->port, &g->later, NULL, BERTH_MILLISECOND));
        BERTH_AWAIT(berth_recv(g->pair.server, BERTH_TICKET, &g->byte, 1));
        BERTH_AWAIT(berth_task_yield(BERTH_SELF));
        CHECK_EQ(berth_thread_id(), g->thread);
    }
    g->idle = true;
    BERTH_AWAIT(berth_recv(g->pair.server, BERTH_TICKET, &g->byte, 1));
}
BERTH_END

berth_native guest_start(void)
{
    berth_native pollable;
    guest.port = port_create(0);
    guest.thread = berth_thread_id();
    berth_ticket_init(&guest.later, send_byte);
    CHECK_OK(berth_port_pollable(guest.port, &pollable));
    guest.pair = tcp_pair_open_unserved(guest.port);
    CHECK_OK(berth_task_start(guest.port, tour(&guest)));
    return pollable;
}

bool guest_run(void)
{
    guest.quiet_ticks = 0;
    guest.idle_runs += guest.idle;
    CHECK_LE(guest.idle_runs, IDLE_RUNS_MAX);
    return berth_port_run_for(guest.port, 0) != BERTH_SHUT_DOWN;
}

void guest_tick(void)
{
    CHECK_LE(++guest.quiet_ticks, PATIENCE_MS / GUEST_TICK_MS);
    if (guest.idle && guest.quiet_ticks == QUIET_TICKS)
        berth_port_shutdown(guest.port);
}

void guest_end(void)
{
    CHECK_EQ(guest.echoes, ECHOES);
    CHECK_STATUS(berth_task_status(&guest.task), BERTH_CANCELLED);
    CHECK_OK(berth_port_destroy(guest.port));
}

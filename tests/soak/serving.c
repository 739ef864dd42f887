/* The ways in which a round's port is served. */
#include "soak.h"

#define THREADS_MAX 12

static struct server {
    struct thread *thread;
    soak_random random;
    bool released;
} servers[THREADS_MAX];

static void run_loop(void *server)
{
    (void)server;
    SOAK_CHECK(berth_port_run(soak_load(&soak.port)) == BERTH_OK);
}

static void wait_once(struct server *self)
{
    berth_port *port = soak_load(&soak.port);
    berth_completion batch[BERTH_BATCH_MAX];
    size_t capacity = soak_size(&self->random, BERTH_BATCH_MAX), count = 0;
    berth_time timeout = soak_one_in(&self->random, 8) ? soak_delay(&self->random) : BERTH_FOREVER;
    berth_status status = berth_port_wait(port, batch, capacity, &count, timeout);
    self->released = status == BERTH_SHUT_DOWN && soak_load(&soak.stopping);
    SOAK_CHECK(self->released || (status == BERTH_TIMED_OUT && timeout != BERTH_FOREVER) ||
               (status == BERTH_OK && count >= 1 && count <= capacity));
    for (size_t i = 0; status == BERTH_OK && i < count; i++) {
        soak_dispatch(&batch[i]);
    }
    if (soak_one_in(&self->random, 50)) {
        berth_port_leave(port);
    }
}

static void wait_loop(void *server)
{
    while (!((struct server *)server)->released) {
        wait_once(server);
    }
}

static void wait_a_while(void *server)
{
    struct server *self = server;
    for (size_t left = soak_size(&self->random, 1000); left && !self->released; left--) {
        wait_once(self);
    }
}

static void replace_threads(void *server)
{
    if (!soak_threads_may_exit()) {
        wait_loop(server);
    }
    while (!((struct server *)server)->released) {
        thread_join(thread_start(wait_a_while, server));
        soak_add(&soak_total.exited_threads, 1);
    }
}

/* The port runs only when its pollable says so, so a wake-up that is lost stalls the round. Another
 * port is the loop. */
static void guest_loop(void *server)
{
    (void)server;
    berth_port *port = soak_load(&soak.port), *host;
    berth_native pollable;
    berth_handle *watched;
    SOAK_CHECK(berth_port_pollable(port, &pollable) == BERTH_OK);
    SOAK_CHECK(berth_port_create(NULL, &host) == BERTH_OK);
    SOAK_CHECK(berth_foreign_open(host, pollable, &watched) == BERTH_OK);
    berth_status status;
    do {
        berth_ticket ticket = {0};
        berth_completion ready;
        SOAK_CHECK(berth_wait_readable(watched, &ticket) == BERTH_OK);
        SOAK_CHECK(berth_port_wait(host, &ready, 1, NULL, BERTH_FOREVER) == BERTH_OK);
        SOAK_CHECK(ready.status == BERTH_OK);
        berth_port_leave(host);
        status = berth_port_run_for(port, 0);
    } while (status == BERTH_OK || status == BERTH_TIMED_OUT);
    SOAK_CHECK(status == BERTH_SHUT_DOWN && soak_load(&soak.stopping));
    SOAK_CHECK(berth_port_destroy(host) == BERTH_OK);
}

bool soak_serve(soak_random *random)
{
    static void (*const loops[])(void *) = {run_loop, wait_loop, replace_threads, guest_loop};
    static const char *const names[] = {"berth_port_run",           "loops of berth_port_wait",
                                        "threads that come and go", "a loop on the pollable",
                                        "a mix of threads",         "the pool"};
    enum { GUEST = 3, MIXED, POOL };
    uint64_t way = soak_one_in(random, 3) ? POOL : soak_below(random, POOL);
    size_t count = way == GUEST ? 1 : 1 + (size_t)soak_below(random, THREADS_MAX);
    soak.serving = names[way];
    if (way == POOL) {
        berth_pool_options options = {.size = sizeof options,
                                      .max_threads = 2 * (uint32_t)count - 1};
        SOAK_CHECK(berth_pool_start(soak_load(&soak.port), &options) == BERTH_OK);
        return true;
    }
    for (struct server *server = servers; server < servers + count; server++) {
        *server = (struct server){.random = soak_split(random)};
        server->thread =
            thread_start(loops[way == MIXED ? soak_below(random, GUEST) : way], server);
    }
    return false;
}

void soak_join_servers(void)
{
    for (struct server *server = servers; server < servers + THREADS_MAX; server++) {
        if (server->thread) {
            thread_join(server->thread);
            server->thread = NULL;
        }
    }
}

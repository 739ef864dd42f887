/* The pool's I/O workers: how many there are, and when that changes. */
#include "holds.h"
#include "probes.h"

static berth_status start_pool(berth_port *port, uint32_t min, uint32_t max)
{
    berth_pool_options options = {.size = sizeof options, .min_threads = min, .max_threads = max};
    return berth_pool_start(port, &options);
}

static void check_threads(berth_port *port, uint32_t idle, uint32_t available)
{
    EVENTUALLY(port_stats(port).io.idle == idle && port_stats(port).io.available == available);
}

static void check_defaults(uint32_t min, uint32_t max, uint32_t idle, uint32_t available)
{
    berth_port *port = port_create(3);
    CHECK_OK(start_pool(port, min, max));
    check_threads(port, idle, available);
    CHECK_OK(berth_port_destroy(port));
}

TEST(pool, keeps_two_spares_by_default_within_its_maximum)
{
    check_defaults(0, 0, 5, 256);
    check_defaults(0, 2, 2, 0);
    check_defaults(1, 0, 1, 256);
    check_defaults(0, BERTH_THREADS_MAX, 5, BERTH_THREADS_MAX - 5);
}

TEST(pool, refuses_bad_options_and_a_second_start)
{
    berth_port *port = port_create(1);
    CHECK_STATUS(berth_pool_start(NULL, NULL), BERTH_INVALID_ARGUMENT);
    CHECK_STATUS(berth_pool_start(port, &(berth_pool_options){.min_threads = 1}),
                 BERTH_INVALID_ARGUMENT);
    CHECK_STATUS(start_pool(port, 3, 2), BERTH_INVALID_ARGUMENT);
    CHECK_STATUS(start_pool(port, 1, BERTH_THREADS_MAX + 1), BERTH_INVALID_ARGUMENT);
    CHECK_STATUS(start_pool(port, BERTH_THREADS_MAX + 1, 0), BERTH_INVALID_ARGUMENT);
    CHECK_STATUS(start_pool(port, UINT32_MAX, UINT32_MAX), BERTH_INVALID_ARGUMENT);
    CHECK_OK(berth_pool_start(port, NULL));
    CHECK_STATUS(start_pool(port, 1, 1), BERTH_IN_USE);
    check_threads(port, 3, 256);
    CHECK_OK(berth_port_destroy(port));
}

static void grows_to_its_maximum(enum manner manner)
{
    enum { MAX = 10, COUNT = MAX + 2 };
    berth_port *port = port_create(1);
    struct hold holds[COUNT];
    holds_prepare(holds, COUNT, manner);
    CHECK_OK(start_pool(port, 1, MAX));
    for (size_t i = 0; i < COUNT; i++)
        hold_post(port, &holds[i]);
    EVENTUALLY(holds_entered(holds, COUNT) >= MAX);
    settle();
    CHECK_EQ(holds_entered(holds, COUNT), MAX);
    check_threads(port, 0, 0);
    holds_release(holds, COUNT);
    CHECK_OK(berth_port_destroy(port));
    CHECK_EQ(holds_entered(holds, COUNT), COUNT);
}

TEST_CALLING(pool, grows_to_its_maximum_for_handlers_that_sleep, grows_to_its_maximum(SLEEPING))
TEST_CALLING(pool, grows_to_its_maximum_for_handlers_that_wait, grows_to_its_maximum(WAITING))
TEST_CALLING(pool, grows_to_its_maximum_for_handlers_that_hint, grows_to_its_maximum(HINTED))

TEST(pool, never_grows_for_handlers_that_compute)
{
    enum { COUNT = 6 };
    use_one_processor();
    berth_port *port = port_create(2);
    struct hold holds[COUNT];
    holds_prepare(holds, COUNT, COMPUTING);
    CHECK_OK(start_pool(port, 2, 50));
    check_threads(port, 2, 48);
    for (size_t i = 0; i < COUNT; i++)
        hold_post(port, &holds[i]);
    EVENTUALLY(holds_entered(holds, COUNT) >= 2);
    for (int i = 0; i < 4; i++)
        settle();
    CHECK_EQ(holds_entered(holds, COUNT), 2);
    CHECK_EQ(port_stats(port).io.available, 48);
    holds_release(holds, COUNT);
    CHECK_OK(berth_port_destroy(port));
}

struct receiver {
    struct hold hold;
    struct tcp_pair pair;
    struct op receive;
    char byte;
};

static void start_receive(struct hold *hold)
{
    struct receiver *self = BERTH_CONTAINER_OF(hold, struct receiver, hold);
    CHECK_OK(berth_recv(self->pair.server, op_ticket(&self->receive), &self->byte, 1));
}

TEST_WITH_WORKERS(pool, retires_idle_threads_and_loses_nothing_that_they_started)
{
    enum { COUNT = 6, MAX = 20 };
    berth_port *port = port_with_options(
        (berth_port_options){.concurrency = workers, .idle_timeout = 20 * BERTH_MILLISECOND}, 0);
    struct receiver receivers[COUNT];
    struct op send = {0};
    CHECK_OK(start_pool(port, 2, MAX));
    for (int round = 0; round < 2; round++) {
        for (struct receiver *r = receivers; r < receivers + COUNT; r++) {
            *r = (struct receiver){.hold = {.manner = HINTED, .first = start_receive},
                                   .pair = tcp_pair_open(port)};
            hold_enter(port, &r->hold);
        }
        check_threads(port, 2, MAX - 2 - COUNT);
        for (size_t i = 0; i < COUNT; i++)
            hold_release(&receivers[i].hold);
        check_threads(port, 2, MAX - 2);
        settle();
        check_threads(port, 2, MAX - 2);
        for (struct receiver *r = receivers; r < receivers + COUNT; r++) {
            AWAIT_OK(&send, berth_send(r->pair.client, op_ticket(&send), "x", 1));
            CHECK_OK(op_await(&r->receive).status);
        }
    }
    CHECK_OK(berth_port_destroy(port));
}

static void trickle(const berth_completion *completion)
{
    if (completion->status == BERTH_OK)
        berth_timer(completion->key, completion->ticket, completion->key, BERTH_MILLISECOND);
}

TEST(pool, retires_idle_threads_under_light_load)
{
    need_behaviour(LAST_IN_FIRST_OUT);
    enum { COUNT = 6, MAX = 20 };
    berth_port *port = port_with_options(
        (berth_port_options){.concurrency = 2, .idle_timeout = 50 * BERTH_MILLISECOND}, 0);
    struct hold holds[COUNT];
    berth_ticket ticket;
    holds_prepare(holds, COUNT, HINTED);
    CHECK_OK(start_pool(port, 2, MAX));
    berth_ticket_init(&ticket, trickle);
    CHECK_OK(berth_post(port, &ticket, port, 0));
    for (size_t i = 0; i < COUNT; i++)
        hold_enter(port, &holds[i]);
    holds_release(holds, COUNT);
    EVENTUALLY(port_stats(port).io.available == MAX - 2);
    CHECK_OK(berth_port_destroy(port));
}

struct closer {
    struct hold hold;
    berth_handle *group;
    struct op close;
};

static void close_and_await(struct hold *hold)
{
    struct closer *closer = BERTH_CONTAINER_OF(hold, struct closer, hold);
    AWAIT_OK(&closer->close, berth_close(closer->group, op_ticket(&closer->close)));
}

TEST(pool, still_replaces_a_blocked_handler_during_a_destroy)
{
    berth_port *port = port_create(1);
    struct closer closer = {.hold = {.manner = PASSING, .first = close_and_await},
                            .group = group_open(port)};
    CHECK_OK(start_pool(port, 1, 2));
    CHECK_OK(berth_pend(port, hold_ticket(&closer.hold), NULL));
    CHECK_OK(berth_port_destroy(port));
    CHECK(closer.hold.ended);
}

TEST(pool, delivers_a_close_that_comes_after_it_has_drained)
{
    berth_port *port = port_with_workers(2);
    berth_handle *group = group_open(port);
    struct op close = {0};
    berth_port_shutdown(port);
    CHECK_OK(berth_port_join(port));
    settle();
    CHECK_OK(berth_close(group, op_ticket(&close)));
    CHECK_OK(berth_port_destroy(port));
    CHECK(op_done(&close));
}

struct hooked {
    struct latch starts[2], ends[2];
    _Atomic uint64_t threads[2];
};

static void on_thread_start(void *key, berth_tier tier)
{
    struct hooked *hooked = key;
    hooked->threads[tier] = berth_thread_id();
    latch_raise(&hooked->starts[tier]);
}

static void on_thread_end(void *key, berth_tier tier)
{
    struct hooked *hooked = key;
    CHECK_EQ(hooked->threads[tier], berth_thread_id());
    settle();
    latch_raise(&hooked->ends[tier]);
}

static berth_status check_hooked(void *key, uint64_t *bytes)
{
    struct hooked *hooked = key;
    CHECK_EQ(hooked->threads[BERTH_TIER_WORK], berth_thread_id());
    *bytes = latch_count(&hooked->starts[BERTH_TIER_WORK]);
    return BERTH_OK;
}

TEST(pool, hooks_run_once_on_each_thread_around_its_work)
{
    struct hooked hooked = {0};
    struct op op = {0};
    berth_port *port =
        port_with_options((berth_port_options){.min_work_threads = 1, .max_work_threads = 1}, 0);
    CHECK_OK(berth_port_set_thread_hooks(port, on_thread_start, on_thread_end, &hooked));
    CHECK_STATUS(berth_port_set_thread_hooks(port, NULL, NULL, NULL), BERTH_IN_USE);
    berth_pool_options one = {.size = sizeof one, .max_threads = 1};
    CHECK_OK(berth_pool_start(port, &one));
    for (int i = 0; i < 2; i++) {
        CHECK_EQ(AWAIT_OK(&op, berth_job(port, op_ticket(&op), &hooked, check_hooked)).bytes, 1);
        CHECK_EQ(op.thread, hooked.threads[BERTH_TIER_IO]);
    }
    CHECK_OK(berth_port_destroy(port));
    for (size_t tier = 0; tier < COUNT_OF(hooked.ends); tier++)
        CHECK(latch_count(&hooked.starts[tier]) == 1 && latch_count(&hooked.ends[tier]) == 1);
}

TEST(pool, end_hook_runs_as_a_thread_retires)
{
    struct hooked hooked = {0};
    struct op op = {0};
    berth_port *port =
        port_with_options((berth_port_options){.idle_timeout = BERTH_MILLISECOND}, 0);
    CHECK_OK(berth_port_set_thread_hooks(port, on_thread_start, on_thread_end, &hooked));
    CHECK_OK(berth_job(port, op_ticket(&op), &hooked, check_hooked));
    LATCH_AWAIT(&hooked.ends[BERTH_TIER_WORK], 1);
    CHECK_OK(berth_port_destroy(port));

    port = port_with_workers(1);
    CHECK_STATUS(berth_port_set_thread_hooks(port, NULL, NULL, NULL), BERTH_IN_USE);
    CHECK_STATUS(berth_port_set_thread_hooks(NULL, NULL, NULL, NULL), BERTH_INVALID_ARGUMENT);
    CHECK_OK(berth_port_destroy(port));
}

/* The concurrency value and the order of waking: rules 4 and 5. */
#include "../win32/substitute.h"
#include "probes.h"
#include "servers.h"

static void need_concurrency_limit(void)
{
#ifdef _WIN32
    if (lack_of(CONCURRENCY_LIMIT))
        model_concurrency_limit();
#endif
}

static void check_entered(struct hold *holds, size_t count, size_t expected)
{
    EVENTUALLY(holds_entered(holds, count) >= expected);
    settle();
    CHECK_EQ(holds_entered(holds, count), expected);
}

static void fill_to_the_limit(enum loop loop, unsigned concurrency)
{
    need_concurrency_limit();
    enum { COUNT = 5 };
    struct servers servers = {.port = port_create(concurrency), .loop = loop};
    struct hold holds[COUNT];
    holds_prepare(holds, COUNT, COMPUTING);
    servers_add(&servers, COUNT);
    for (size_t i = 0; i < concurrency; i++)
        hold_enter(servers.port, &holds[i]);
    for (size_t i = concurrency; i < COUNT; i++)
        hold_post(servers.port, &holds[i]);
    check_entered(holds, COUNT, concurrency);
    hold_release(&holds[0]);
    check_entered(holds, COUNT, concurrency + 1);
    CHECK_EQ(port_stats(servers.port).io.replacements, 0);
    holds_release(holds, COUNT);
    servers_finish(&servers);
}

TEST_WITH_LOOPS(limit, of_one_runs_one_computing_handler)
{
    fill_to_the_limit(loop, 1);
}

TEST_WITH_LOOPS(limit, does_not_take_a_preempted_handler_for_a_blocked_one)
{
    use_one_processor();
    fill_to_the_limit(loop, 3);
}

TEST_WITH_LOOPS(limit, is_reached_by_completions_that_arrive_together)
{
    enum { COUNT = 3 };
    struct servers servers = {.port = port_create(COUNT), .loop = loop};
    struct hold holds[COUNT];
    holds_prepare(holds, COUNT, COMPUTING);
    servers_add(&servers, COUNT);
    berth_time when = berth_now() + 5 * BERTH_MILLISECOND;
    for (size_t i = 0; i < COUNT; i++)
        CHECK_OK(berth_timer_at(servers.port, hold_ticket(&holds[i]), &holds[i], when));
    EVENTUALLY(holds_entered(holds, COUNT) == COUNT);
    holds_release(holds, COUNT);
    servers_finish(&servers);
}

TEST_WITH_LOOPS(limit, holds_again_when_a_replaced_handler_has_ended)
{
    need_concurrency_limit();
    struct servers servers = {.port = port_create(1), .loop = loop};
    struct hold holds[3] = {{.manner = WAITING}, {.manner = COMPUTING}, {.manner = PASSING}};
    servers_add(&servers, 3);
    hold_enter(servers.port, &holds[0]);
    hold_enter(servers.port, &holds[1]);
    hold_post(servers.port, &holds[2]);
    hold_release(&holds[0]);
    EVENTUALLY(holds[0].ended);
    check_entered(holds, 3, 2);
    hold_release(&holds[1]);
    EVENTUALLY(holds[2].entered);
    servers_finish(&servers);
}

/* Three completions that are all queued before any is taken, so that one thread takes a batch. */
struct batch {
    struct hold poster, holds[3];
    berth_port *port;
};

static void post_three(struct hold *poster)
{
    struct batch *batch = BERTH_CONTAINER_OF(poster, struct batch, poster);
    for (size_t i = 0; i < COUNT_OF(batch->holds); i++)
        hold_post(batch->port, &batch->holds[i]);
}

/* The second begins when the first has ended or blocked. The third waits for the second, though the
 * thread that took it is free. */
static void batch_waits_its_turn(enum loop loop, enum manner first)
{
    need_concurrency_limit();
    struct servers servers = {.port = port_create(1), .loop = loop};
    struct batch batch = {{.manner = PASSING, .first = post_three},
                          {{.manner = first}, {.manner = COMPUTING}, {.manner = PASSING}},
                          servers.port};
    servers_add(&servers, 3);
    hold_post(servers.port, &batch.poster);
    check_entered(batch.holds, 3, first == COMPUTING ? 1 : 2);
    hold_release(&batch.holds[0]);
    EVENTUALLY(batch.holds[0].ended);
    check_entered(batch.holds, 3, 2);
    hold_release(&batch.holds[1]);
    EVENTUALLY(batch.holds[2].entered);
    servers_finish(&servers);
}

TEST_WITH_LOOPS(limit, holds_for_a_batch_behind_a_computing_handler)
{
    batch_waits_its_turn(loop, COMPUTING);
}

TEST_WITH_LOOPS(limit, holds_for_a_batch_behind_a_blocked_handler)
{
    batch_waits_its_turn(loop, WAITING);
}

TEST_WITH_LOOPS(limit, holds_for_a_batch_behind_a_hint)
{
    batch_waits_its_turn(loop, HINTED);
}

struct sleeper {
    struct hold computing, blocking;
};

static void block_first(struct hold *hold)
{
    hold_here(&BERTH_CONTAINER_OF(hold, struct sleeper, computing)->blocking);
}

/* With `replaced`, another handler has its place when it wakes, and ends afterwards. */
static void counts_again_once_woken(enum manner manner, bool replaced)
{
    need_concurrency_limit();
    struct servers servers = {.port = port_create(1)};
    struct sleeper sleeper = {{.manner = COMPUTING, .first = block_first}, {.manner = manner}};
    struct hold substitute = {.manner = replaced ? COMPUTING : PASSING}, next = {.manner = PASSING};
    servers_add(&servers, 3);
    hold_post(servers.port, &sleeper.computing);
    EVENTUALLY(sleeper.blocking.entered);
    hold_enter(servers.port, &substitute);
    hold_release(&sleeper.blocking);
    EVENTUALLY(sleeper.computing.entered && !port_stats(servers.port).io.blocked);
    hold_post(servers.port, &next);
    hold_release(&substitute);
    EVENTUALLY(substitute.ended);
    check_entered(&next, 1, 0);
    hold_release(&sleeper.computing);
    EVENTUALLY(next.entered);
    servers_finish(&servers);
}

TEST_CALLING(limit, counts_a_woken_handler_again, counts_again_once_woken(WAITING, false))
TEST_CALLING(limit, counts_a_woken_handler_beside_its_substitute,
             counts_again_once_woken(WAITING, true))
TEST_CALLING(limit, counts_a_handler_after_its_hint, counts_again_once_woken(HINTED, false))
TEST_CALLING(limit, counts_a_handler_after_its_hint_beside_its_substitute,
             counts_again_once_woken(HINTED, true))

static void hint_twice_and_end_once(struct hold *hold)
{
    (void)hold;
    berth_blocking_begin();
    berth_blocking_begin();
    berth_blocking_end();
}

/* The handler computes, so nothing but the hint can have freed its place. */
TEST_WITH_LOOPS(limit, hint_frees_a_place_until_the_outermost_end_or_the_handlers)
{
    need_concurrency_limit();
    struct servers servers = {.port = port_create(1), .loop = loop};
    struct hold hinted = {.manner = COMPUTING, .first = hint_twice_and_end_once};
    struct hold passing = {.manner = PASSING}, holds[2];
    servers_add(&servers, 2);
    hold_enter(servers.port, &hinted);
    hold_enter(servers.port, &passing);
    hold_release(&hinted);
    servers_await_sleep(&servers);
    holds_prepare(holds, 2, COMPUTING);
    hold_enter(servers.port, &holds[0]);
    hold_post(servers.port, &holds[1]);
    check_entered(holds, 2, 1);
    holds_release(holds, 2);
    servers_finish(&servers);
}

static void hint_and_end(struct hold *hold)
{
    (void)hold;
    berth_blocking_end(); /* without a beginning, it does nothing */
    berth_blocking_begin();
    berth_blocking_end();
}

TEST_WITH_LOOPS(limit, handler_runs_again_after_its_hint_ends_and_can_block_again)
{
    struct servers servers = {.port = port_create(1), .loop = loop};
    struct hold hold = {.manner = COMPUTING, .first = hint_and_end};
    struct hold again = {.manner = WAITING, .first = hint_and_end}, next = {.manner = PASSING};
    servers_add(&servers, 2);
    hold_enter(servers.port, &hold);
    berth_tier_stats stats = port_stats(servers.port).io;
    CHECK(stats.running == 1 && stats.blocked == 0);
    hold_release(&hold);
    hold_enter(servers.port, &again);
    hold_enter(servers.port, &next);
    hold_release(&again);
    servers_finish(&servers);
}

struct taker {
    berth_port *port;
    struct hold after; /* where it computes, having left */
};

static void take_one_and_leave(void *argument)
{
    struct taker *taker = argument;
    wait_one(taker->port);
    berth_port_leave(taker->port);
    hold_here(&taker->after);
}

TEST(limit, does_not_count_a_thread_that_has_left)
{
    struct taker taker = {.port = port_create(1), .after.manner = COMPUTING};
    berth_ticket ticket = {0};
    CHECK_OK(berth_post(taker.port, &ticket, NULL, 0));
    struct thread *thread = thread_start(take_one_and_leave, &taker);
    EVENTUALLY(taker.after.entered);
    CHECK_OK(berth_post(taker.port, &ticket, NULL, 0));
    wait_one(taker.port);
    leave_and_destroy(taker.port);
    hold_release(&taker.after);
    thread_join(thread);
}

TEST(limit, lets_a_wait_time_out_though_completions_are_queued)
{
    need_concurrency_limit();
    berth_port *port = port_with_workers(1);
    struct hold hold = {.manner = COMPUTING};
    struct op op = {0};
    berth_completion none;
    hold_enter(port, &hold);
    CHECK_OK(berth_post(port, op_ticket(&op), NULL, 0));
    CHECK_STATUS(berth_port_wait(port, &none, 1, NULL, 0), BERTH_TIMED_OUT);
    CHECK_STATUS(berth_port_wait(port, &none, 1, NULL, 20 * BERTH_MILLISECOND), BERTH_TIMED_OUT);
    hold_release(&hold);
    CHECK_OK(op_await(&op).status);
    CHECK_OK(berth_port_destroy(port));
}

TEST_WITH_LOOPS(wake_order, is_last_in_first_out)
{
    need_behaviour(LAST_IN_FIRST_OUT);
    enum { COUNT = 4 };
    const size_t returning[COUNT] = {2, 0, 3, 1};
    struct servers servers = {.port = port_create(COUNT), .loop = loop};
    struct hold first[COUNT], second[COUNT];
    holds_prepare(first, COUNT, WAITING);
    holds_prepare(second, COUNT, WAITING);
    servers_add(&servers, COUNT);
    for (size_t i = 0; i < COUNT; i++) {
        hold_enter(servers.port, &first[i]);
        CHECK_EQ(first[i].thread, servers.ids[COUNT - 1 - i]);
    }
    for (size_t i = 0; i < COUNT; i++) {
        hold_release(&first[returning[i]]);
        EVENTUALLY(port_stats(servers.port).io.idle == i + 1);
        thread_await_sleep(first[returning[i]].thread);
    }
    for (size_t i = 0; i < COUNT; i++) {
        hold_enter(servers.port, &second[i]);
        CHECK_EQ(second[i].thread, first[returning[COUNT - 1 - i]].thread);
    }
    holds_release(second, COUNT);
    servers_finish(&servers);
}

TEST_WITH_LOOPS(wake_order, keeps_light_load_on_one_thread)
{
    need_behaviour(LAST_IN_FIRST_OUT);
    enum { COUNT = 4, ROUNDS = 9 };
    struct servers servers = {.port = port_create(COUNT), .loop = loop};
    struct tcp_pair pair = tcp_pair_open_unserved(servers.port);
    struct hold hold = {.manner = PASSING};
    CHECK_OK(berth_handle_set_key(pair.server, &hold));
    servers_add(&servers, COUNT);
    for (int round = 0; round < ROUNDS; round++) {
        hold.ended = false;
        berth_ticket *ticket = hold_ticket(&hold);
        CHECK_OK(round % 3 == 0   ? berth_post(servers.port, ticket, &hold, 0)
                 : round % 3 == 1 ? berth_timer(servers.port, ticket, &hold, BERTH_MILLISECOND)
                                  : berth_send(pair.server, ticket, "x", 1));
        EVENTUALLY(hold.ended);
        CHECK_MSG(hold.thread == servers.ids[COUNT - 1], "round %d ran on another thread", round);
        servers_await_sleep(&servers);
    }
    servers_finish(&servers);
}

TEST_WITH_LOOPS(wake_order, one_completion_wakes_one_of_eight_threads)
{
    if (on_windows())
        SKIP("Windows does not count a thread's sleeps");
    SKIP_UNDER_GVISOR("a thread's sleeps are not counted");
    enum { COUNT = 8 };
    struct servers servers = {.port = port_create(COUNT), .loop = loop};
    struct hold first = {.manner = PASSING}, hold = {.manner = PASSING};
    uint64_t sleeps[COUNT];
    servers_add(&servers, COUNT);
    /* The first completion also moves the wait in the kernel, from the oldest thread to the newest.
     */
    hold_enter(servers.port, &first);
    servers_await_sleep(&servers);
    for (size_t i = 0; i < COUNT; i++)
        sleeps[i] = thread_await_sleep(servers.ids[i]);
    hold_enter(servers.port, &hold);
    servers_await_sleep(&servers);
    for (size_t i = 0; i < COUNT; i++)
        CHECK_EQ(thread_await_sleep(servers.ids[i]) > sleeps[i], servers.ids[i] == hold.thread);
    servers_finish(&servers);
}

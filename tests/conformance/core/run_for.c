/* Serving a port from another loop: rule 20. tests/loops has real ones. */
#include "holds.h"

/* berth's own work, such as a far timer's move to a finer wheel, may wake a loop for nothing. */
#define IDLE_WAKES_MAX 8

static berth_native pollable_of(berth_port *port)
{
    berth_native native, again;
    CHECK_OK(berth_port_pollable(port, &native));
    CHECK_OK(berth_port_pollable(port, &again));
    CHECK_EQ(again, native);
    return native;
}

/* Another port does the waiting, which takes no call that differs between systems. */
static bool native_ready(berth_native native, unsigned timeout_ms)
{
    berth_port *outer = port_create(1);
    berth_handle *foreign;
    berth_ticket ticket = {0};
    CHECK_OK(berth_foreign_open(outer, native, &foreign));
    berth_with_timeout(&ticket, timeout_ms * BERTH_MILLISECOND);
    CHECK_OK(berth_wait_readable(foreign, &ticket));
    berth_completion done;
    CHECK_OK(berth_port_wait(outer, &done, 1, NULL, BERTH_FOREVER));
    CHECK(done.status == BERTH_OK || done.status == BERTH_TIMED_OUT);
    leave_and_destroy(outer);
    return done.status == BERTH_OK;
}

/* Runs the port only when it says so. */
static berth_completion loop_until(berth_port *port, struct op *op)
{
    for (unsigned idle_wakes = 0; !op_done(op);) {
        CHECK(native_ready(pollable_of(port), PATIENCE_MS));
        idle_wakes += berth_port_run_for(port, 0) == BERTH_TIMED_OUT;
        CHECK_LE(idle_wakes, IDLE_WAKES_MAX);
    }
    berth_completion done = op_await(op);
    CHECK_EQ(op->thread, berth_thread_id());
    CHECK_OK(done.status);
    return done;
}

static void check_asleep(berth_port *port)
{
    for (unsigned idle_wakes = 0; native_ready(pollable_of(port), 30); idle_wakes++) {
        CHECK_STATUS(berth_port_run_for(port, 0), BERTH_TIMED_OUT);
        CHECK_LE(idle_wakes, IDLE_WAKES_MAX);
    }
}

static void post_again(const berth_completion *done)
{
    berth_post(done->key, done->ticket, done->key, 0);
}

TEST(run_for, runs_all_that_is_ready_and_returns_though_more_keeps_coming)
{
    static struct op ops[200];
    berth_port *port = port_create(1);
    berth_ticket endless = {0};
    CHECK_STATUS(berth_port_run_for(port, 0), BERTH_TIMED_OUT);
    CHECK_OK(berth_post(port, berth_with_callback(&endless, post_again), port, 0));
    for (size_t i = 0; i < COUNT_OF(ops); i++)
        CHECK_OK(berth_post(port, op_ticket(&ops[i]), NULL, 0));
    CHECK_OK(berth_port_run_for(port, BERTH_FOREVER));
    for (size_t i = 0; i < COUNT_OF(ops); i++)
        CHECK(op_done(&ops[i]));
    CHECK_OK(berth_port_destroy(port));
}

TEST(run_for, empties_a_room_in_one_call)
{
    static struct op ops[100];
    berth_port *port = port_create(1);
    berth_handle *room = group_open(port);
    CHECK_OK(berth_handle_serialize(room, NULL));
    for (size_t i = 0; i < COUNT_OF(ops); i++)
        CHECK_OK(berth_post(port, berth_with_owner(op_ticket(&ops[i]), room), NULL, 0));
    CHECK_OK(berth_port_run_for(port, 0));
    CHECK(op_done(&ops[COUNT_OF(ops) - 1]));
    CHECK_OK(berth_port_destroy(port));
}

TEST(run_for, frame_that_has_a_post_also_gets_its_due_timers)
{
    berth_port *port = port_create(2);
    struct op post = {0}, timer = {0};
    for (int frame = 0; frame < 10; frame++) {
        CHECK_OK(berth_post(port, op_ticket(&post), NULL, 0));
        CHECK_OK(berth_timer(port, op_ticket(&timer), NULL, BERTH_MILLISECOND));
        for (berth_time end = berth_now() + 5 * BERTH_MILLISECOND; berth_now() < end;)
            sleep_ms(1);
        CHECK_OK(berth_port_run_for(port, 0));
        /* On Windows another thread may be half way through queueing it. */
        if (on_windows() && !op_done(&timer))
            CHECK_OK(berth_port_run_for(port, PATIENCE));
        CHECK(op_done(&post) && op_done(&timer));
        op_await(&post);
        op_await(&timer);
    }
    CHECK_OK(berth_port_destroy(port));
}

static void run_inside(const berth_completion *done)
{
    CHECK_STATUS(berth_port_run_for(done->key, 0), BERTH_IN_HANDLER);
    berth_port_shutdown(done->key);
}

TEST(run_for, waits_its_timeout_and_tells_of_the_end)
{
    berth_port *port = port_create(1);
    berth_ticket ticket = {0};
    berth_native native;
    berth_time began = berth_now();
    CHECK_STATUS(berth_port_run_for(port, 20 * BERTH_MILLISECOND), BERTH_TIMED_OUT);
    CHECK_GE(berth_now() - began, 20 * BERTH_MILLISECOND);
    CHECK_OK(berth_timer(port, berth_with_callback(&ticket, run_inside), port, BERTH_MILLISECOND));
    CHECK_OK(berth_port_run_for(port, PATIENCE));
    CHECK_STATUS(berth_port_run_for(port, PATIENCE), BERTH_SHUT_DOWN);
    CHECK(native_ready(pollable_of(port), PATIENCE_MS));
    CHECK_STATUS(berth_port_run_for(NULL, 0), BERTH_INVALID_ARGUMENT);
    CHECK_STATUS(berth_port_pollable(NULL, &native), BERTH_INVALID_ARGUMENT);
    CHECK_STATUS(berth_port_pollable(port, NULL), BERTH_INVALID_ARGUMENT);
    CHECK_OK(berth_port_destroy(port));
}

static berth_status slow_job(void *key, uint64_t *bytes)
{
    (void)key;
    sleep_ms(10);
    *bytes = 7;
    return BERTH_OK;
}

TEST(pollable, is_ready_for_each_kind_of_work_and_asleep_in_between)
{
    berth_port *port = port_create(2);
    struct tcp_pair pair = tcp_pair_open_unserved(port);
    struct op op = {0}, received = {0}, far = {0};
    berth_ticket sent = {0};
    char byte;
    CHECK_OK(berth_timer(port, op_ticket(&far), NULL, AN_HOUR));
    CHECK_OK(berth_recv(pair.server, op_ticket(&received), &byte, 1));
    check_asleep(port);
    CHECK_OK(berth_post(port, op_ticket(&op), NULL, 0));
    loop_until(port, &op);
    CHECK_OK(berth_timer(port, op_ticket(&op), NULL, 20 * BERTH_MILLISECOND));
    loop_until(port, &op);
    CHECK_OK(berth_job(port, op_ticket(&op), NULL, slow_job));
    CHECK_EQ(loop_until(port, &op).bytes, 7);
    check_asleep(port);
    CHECK_OK(berth_send(pair.client, &sent, "x", 1));
    CHECK_EQ(loop_until(port, &received).bytes, 1);
    CHECK_OK(berth_file_open(port, op_ticket(&op), NULL, temporary_folder(), BERTH_FILE_DIRECTORY));
    berth_handle *folder = loop_until(port, &op).opened;
    CHECK_OK(berth_close(folder, op_ticket(&op)));
    loop_until(port, &op);
    check_asleep(port);

    berth_port_shutdown(port);
    do
        CHECK(native_ready(pollable_of(port), PATIENCE_MS));
    while (berth_port_run_for(port, 0) != BERTH_SHUT_DOWN);
    CHECK(native_ready(pollable_of(port), PATIENCE_MS));
    CHECK_OK(berth_port_destroy(port));
}

enum { POSTS = 2000 };

struct feed {
    berth_port *port;
    uint64_t arrived;
    berth_ticket posts[POSTS];
    struct op last;
};

static void arrive_in_order(const berth_completion *done)
{
    struct feed *feed = done->key;
    CHECK_EQ(done->bytes, feed->arrived++);
}

static void feed_main(void *argument)
{
    struct feed *feed = argument;
    for (size_t i = 0; i < POSTS; i++) {
        berth_ticket_init(&feed->posts[i], arrive_in_order);
        CHECK_OK(berth_post(feed->port, &feed->posts[i], feed, i));
        if (i % 100 == 0)
            sleep_ms(1);
    }
    CHECK_OK(berth_timer(feed->port, op_ticket(&feed->last), NULL, BERTH_MILLISECOND));
}

static void feed_loop(bool only_when_ready)
{
    static struct feed feed;
    feed.port = port_create(2);
    berth_native native = pollable_of(feed.port);
    struct thread *thread = thread_start(feed_main, &feed);
    while (feed.arrived < POSTS || !op_done(&feed.last)) {
        CHECK(!only_when_ready || native_ready(native, PATIENCE_MS));
        berth_port_run_for(feed.port, 0);
    }
    thread_join(thread);
    check_asleep(feed.port);
    CHECK_OK(berth_port_destroy(feed.port));
}

TEST_CALLING(pollable, loses_no_wake_up_from_another_thread, feed_loop(true))
TEST_CALLING(pollable, keeps_the_order_of_posts_when_run_unasked, feed_loop(false))

static void run_once(void *port)
{
    CHECK_OK(berth_port_run_for(port, PATIENCE));
}

TEST(pollable, sleeps_while_the_concurrency_value_holds_its_work_back)
{
    berth_port *port = port_create(1);
    struct hold hold = {.manner = COMPUTING};
    struct op op = {0};
    berth_native native = pollable_of(port);
    hold_post(port, &hold);
    struct thread *thread = thread_start(run_once, port);
    EVENTUALLY(hold.entered);
    CHECK_OK(berth_post(port, op_ticket(&op), NULL, 0));
    CHECK(!native_ready(native, 30));
    hold_release(&hold);
    thread_join(thread);
    loop_until(port, &op);
    CHECK_OK(berth_port_destroy(port));
}

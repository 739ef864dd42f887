/* Jobs, and the work threads that run them. */
#include "holds.h"

static berth_status return_key(void *status, uint64_t *bytes)
{
    *bytes = berth_thread_id();
    return *(const berth_status *)status;
}

TEST_WITH_WORKERS(job, runs_on_a_work_thread_and_completes_with_its_result)
{
    berth_status statuses[] = {BERTH_OK, BERTH_NOT_FOUND, BERTH_CANCELLED, BERTH_FIRST_USER_STATUS};
    berth_port *port = port_with_workers(workers);
    struct op op = {0};
    for (size_t i = 0; i < COUNT_OF(statuses); i++) {
        berth_completion got = AWAIT_STATUS(
            &op, berth_job(port, op_ticket(&op), &statuses[i], return_key), statuses[i]);
        CHECK(got.key == &statuses[i]);
        CHECK(got.bytes && got.bytes != op.thread && got.bytes != berth_thread_id());
    }
    statuses[0] = (berth_status)256;
    AWAIT_STATUS(&op, berth_job(port, op_ticket(&op), statuses, return_key),
                 BERTH_INVALID_ARGUMENT);
    CHECK_OK(berth_port_destroy(port));
}

static berth_status take_number(void *latch, uint64_t *bytes)
{
    *bytes = latch_raise(latch);
    return BERTH_OK;
}

TEST(job, begins_in_starting_order_with_nobody_waiting_and_no_pool)
{
    enum { COUNT = 200 };
    static berth_ticket tickets[COUNT];
    berth_port *port = port_with_options((berth_port_options){.max_work_threads = 1}, 0);
    struct latch numbers = {0};
    for (size_t i = 0; i < COUNT; i++)
        CHECK_OK(berth_job(port, &tickets[i], &numbers, take_number));
    LATCH_AWAIT(&numbers, COUNT);
    for (size_t i = 0; i < COUNT; i++) {
        berth_completion got = wait_one(port);
        CHECK_EQ(got.bytes, got.ticket - tickets + 1);
    }
    leave_and_destroy(port);
}

struct outside_job {
    berth_port *port;
    berth_ticket ticket;
    struct latch *numbers;
};

static void start_outside(void *argument)
{
    struct outside_job *job = argument;
    CHECK_OK(berth_job(job->port, &job->ticket, job->numbers, take_number));
}

/* This thread is a worker, and the one work thread that comes free has just run a job of its. */
TEST(job, is_not_passed_by_those_that_another_thread_starts_much_later)
{
    enum { COUNT = 20 };
    berth_port *port =
        port_with_options((berth_port_options){.concurrency = 2, .max_work_threads = 2}, 0);
    struct latch numbers = {0};
    struct outside_job first = {.port = port, .numbers = &numbers};
    struct hold holds[2];
    berth_ticket later[COUNT] = {0};
    holds_prepare(holds, 2, WAITING);
    CHECK_OK(berth_post(port, later, NULL, 0));
    wait_one(port);
    for (size_t i = 0; i < 2; i++)
        CHECK_OK(berth_job(port, &holds[i].ticket, &holds[i], hold_job));
    EVENTUALLY(holds_entered(holds, 2) == 2);
    thread_join(thread_start(start_outside, &first));
    for (berth_time end = berth_now() + 2 * BERTH_MILLISECOND; berth_now() < end;)
        sleep_ms(1);
    for (size_t i = 0; i < COUNT; i++)
        CHECK_OK(berth_job(port, &later[i], &numbers, take_number));
    hold_release(&holds[0]);
    for (size_t i = 0; i < COUNT + 2; i++) {
        berth_completion got = wait_one(port);
        if (got.key == &numbers)
            CHECK_EQ(got.bytes, got.ticket == &first.ticket ? 1 : got.ticket - later + 2);
    }
    hold_release(&holds[1]);
    leave_and_destroy(port);
}

TEST(job, completes_while_the_next_on_its_thread_goes_on)
{
    berth_port *port = port_with_options((berth_port_options){.max_work_threads = 1}, 1);
    struct hold holds[3] = {{.manner = WAITING}, {.manner = PASSING}, {.manner = COMPUTING}};
    struct op jobs[3] = {0};
    for (size_t i = 0; i < 3; i++)
        CHECK_OK(berth_job(port, op_ticket(&jobs[i]), &holds[i], hold_job));
    hold_release(&holds[0]);
    CHECK_OK(op_await(&jobs[0]).status);
    CHECK_OK(op_await(&jobs[1]).status);
    hold_release(&holds[2]);
    CHECK_OK(berth_port_destroy(port));
}

TEST(job, begins_while_the_handler_that_started_it_waits_with_a_backlog)
{
    berth_port *port = port_create(1);
    struct latch numbers = {0};
    berth_ticket tickets[4] = {0};
    for (size_t i = 0; i < COUNT_OF(tickets); i++)
        CHECK_OK(berth_post(port, &tickets[i], NULL, 0));
    CHECK_OK(berth_job(port, wait_one(port).ticket, &numbers, take_number));
    LATCH_AWAIT(&numbers, 1);
    leave_and_destroy(port);
}

TEST_WITH_WORKERS(job, can_be_stopped_until_it_begins_and_then_runs_to_its_end)
{
    berth_port *port = port_with_options((berth_port_options){.max_work_threads = 1}, workers);
    struct hold holds[4] = {
        {.manner = WAITING}, {.manner = PASSING}, {.manner = PASSING}, {.manner = PASSING}};
    struct op jobs[4] = {0};
    for (size_t i = 0; i < 4; i++) {
        berth_ticket *ticket = berth_with_timeout(op_ticket(&jobs[i]), i == 2 ? 1000 : AN_HOUR);
        CHECK_OK(berth_job(port, ticket, &holds[i], hold_job));
    }
    EVENTUALLY(holds[0].entered);
    CHECK_OK(op_cancel(&jobs[0]));
    CHECK_OK(op_cancel(&jobs[1]));
    CHECK_STATUS(op_await(&jobs[1]).status, BERTH_CANCELLED);
    CHECK_STATUS(op_await(&jobs[2]).status, BERTH_TIMED_OUT);
    CHECK(!op_done(&jobs[0]));
    hold_release(&holds[0]);
    CHECK_OK(op_await(&jobs[0]).status);
    CHECK_OK(op_await(&jobs[3]).status);
    CHECK_OK(berth_port_destroy(port));
    CHECK(!holds[1].entered && !holds[2].entered);
}

static berth_status wait_for_cancel(void *hold, uint64_t *bytes)
{
    hold_job(hold, bytes);
    return BERTH_NOT_FOUND;
}

TEST(job, that_fails_keeps_its_own_status_after_a_late_cancel)
{
    berth_port *port = port_with_workers(1);
    struct hold hold = {.manner = WAITING};
    struct op op = {0};
    CHECK_OK(berth_job(port, op_ticket(&op), &hold, wait_for_cancel));
    EVENTUALLY(hold.entered);
    CHECK_OK(op_cancel(&op));
    hold_release(&hold);
    CHECK_STATUS(op_await(&op).status, BERTH_NOT_FOUND);
    CHECK_OK(berth_port_destroy(port));
}

TEST_WITH_WORKERS(job, that_races_a_cancel_runs_exactly_when_it_says_so)
{
    berth_port *port = port_with_workers(workers);
    struct latch numbers = {0};
    struct op op = {0};
    uint64_t ran = 0;
    for (berth_time round = 0; round < 300; round++) {
        CHECK_OK(berth_job(port, op_ticket(&op), &numbers, take_number));
        for (berth_time end = berth_now() + round * 200; berth_now() < end;) {
        }
        op_cancel(&op);
        berth_status status = op_await(&op).status;
        CHECK(status == BERTH_OK || status == BERTH_CANCELLED);
        ran += status == BERTH_OK;
        CHECK_EQ(latch_count(&numbers), ran);
    }
    CHECK_OK(berth_port_destroy(port));
}

/* On one processor, so that one job may compute at a time. */
static void jobs_that_begin(enum manner manner, size_t expected)
{
    enum { MAX = 6, COUNT = MAX + 2 };
    use_one_processor();
    berth_port *port = port_with_options((berth_port_options){.max_work_threads = MAX}, 1);
    struct tcp_pair pair = tcp_pair_open(port);
    struct hold holds[COUNT];
    struct op jobs[COUNT] = {0}, op = {0};
    char byte;
    holds_prepare(holds, COUNT, manner);
    for (size_t i = 0; i < COUNT; i++)
        CHECK_OK(berth_job(port, op_ticket(&jobs[i]), &holds[i], hold_job));
    EVENTUALLY(holds_entered(holds, expected) == expected);
    settle();
    CHECK_EQ(holds_entered(holds, COUNT), expected);
    CHECK_EQ(port_stats(port).work.available, MAX - expected);
    AWAIT_OK(&op, berth_send(pair.client, op_ticket(&op), "x", 1));
    AWAIT_OK(&op, berth_recv(pair.server, op_ticket(&op), &byte, 1));
    holds_release(holds, COUNT);
    for (size_t i = 0; i < COUNT; i++)
        CHECK_OK(op_await(&jobs[i]).status);
    CHECK_OK(berth_port_destroy(port));
}

TEST_CALLING(job, that_computes_gets_no_more_threads_and_starves_no_io,
             jobs_that_begin(COMPUTING, 1))
TEST_CALLING(job, that_sleeps_holds_up_no_other_below_the_maximum, jobs_that_begin(SLEEPING, 6))
TEST_CALLING(job, that_waits_holds_up_no_other_below_the_maximum, jobs_that_begin(WAITING, 6))
TEST_CALLING(job, that_hints_holds_up_no_other_below_the_maximum, jobs_that_begin(HINTED, 6))

struct late_job {
    struct hold blocking, computing;
};

static berth_status block_and_then_compute(void *key, uint64_t *bytes)
{
    struct late_job *job = key;
    hold_here(&job->blocking);
    return hold_job(&job->computing, bytes);
}

TEST(job, that_has_woken_counts_again)
{
    use_one_processor();
    berth_port *port = port_with_workers(1);
    struct late_job late = {{.manner = WAITING}, {.manner = COMPUTING}};
    struct hold next = {.manner = PASSING};
    struct op ops[2] = {0};
    CHECK_OK(berth_job(port, op_ticket(&ops[0]), &late, block_and_then_compute));
    EVENTUALLY(late.blocking.entered && port_stats(port).work.blocked);
    hold_release(&late.blocking);
    EVENTUALLY(late.computing.entered && !port_stats(port).work.blocked);
    CHECK_OK(berth_job(port, op_ticket(&ops[1]), &next, hold_job));
    settle();
    CHECK(!next.entered);
    hold_release(&late.computing);
    CHECK_OK(op_await(&ops[1]).status);
    CHECK_OK(berth_port_destroy(port));
}

TEST(job, threads_retire_down_to_the_minimum)
{
    enum { COUNT = 5 };
    berth_port *port = port_with_options(
        (berth_port_options){.min_work_threads = 2, .idle_timeout = 10 * BERTH_MILLISECOND}, 1);
    struct hold holds[COUNT];
    struct op jobs[COUNT] = {0};
    CHECK_EQ(port_stats(port).work.idle, 2);
    for (int round = 0; round < 2; round++) {
        holds_prepare(holds, COUNT, HINTED);
        for (size_t i = 0; i < COUNT; i++)
            CHECK_OK(berth_job(port, op_ticket(&jobs[i]), &holds[i], hold_job));
        EVENTUALLY(holds_entered(holds, COUNT) == COUNT);
        holds_release(holds, COUNT);
        for (size_t i = 0; i < COUNT; i++)
            op_await(&jobs[i]);
        EVENTUALLY(port_stats(port).work.idle == 2);
        settle();
        CHECK_EQ(port_stats(port).work.idle, 2);
    }
    CHECK_OK(berth_port_destroy(port));
}

static berth_status misuse_port(void *port, uint64_t *bytes)
{
    CHECK_STATUS(berth_port_join(port), BERTH_IN_HANDLER);
    CHECK_STATUS(berth_port_destroy(port), BERTH_IN_HANDLER);
    berth_port_shutdown(port);
    *bytes = 1;
    return BERTH_OK;
}

TEST(job, may_shut_its_port_down_but_not_join_or_destroy_it)
{
    berth_port *port = port_with_workers(1);
    struct op op = {0};
    CHECK_OK(berth_job(port, op_ticket(&op), port, misuse_port));
    CHECK_OK(berth_port_join(port));
    CHECK_EQ(op_await(&op).bytes, 1);
    CHECK_OK(berth_port_destroy(port));
}

static berth_status take_from_other_port(void *other, uint64_t *bytes)
{
    *bytes = wait_one(other).bytes;
    return BERTH_OK;
}

TEST(job, that_waited_on_a_port_leaves_it_when_it_ends)
{
    berth_port *port = port_with_workers(1);
    berth_port *other = port_create(1);
    berth_ticket ticket = {0};
    struct op op = {0};
    CHECK_OK(berth_post(other, &ticket, NULL, 7));
    CHECK_EQ(AWAIT_OK(&op, berth_job(port, op_ticket(&op), other, take_from_other_port)).bytes, 7);
    CHECK_OK(berth_port_destroy(other));
    CHECK_OK(berth_port_destroy(port));
}

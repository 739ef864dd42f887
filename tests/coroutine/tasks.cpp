// task<T>: values, failures, exceptions, the stack, memory, and waiting from ordinary code.
#include "support.hpp"

TEST_WITH_WORKERS(task, gives_its_value_through_nested_awaits)
{
    berth::port port(port_with_workers(workers));
    auto sum = []() -> task<std::unique_ptr<int>> {
        int first = co_await ready_value(2);
        int second = co_await later_value(3);
        co_return std::make_unique<int>(first + second);
    };
    CHECK_EQ(**berth::wait(port, sum()), 5);
}

TEST(task, that_is_never_started_runs_nothing_and_frees_its_arguments)
{
    std::atomic<int> alive = 0;
    int64_t before = live_allocations();
    task<> unused = hold_for_ever(token(alive));
    CHECK_EQ(alive, 1);
    unused = task<>();
    CHECK_EQ(alive, 0);
    CHECK_EQ(live_allocations(), before);
}

TEST_WITH_WORKERS(task, failure_ends_each_caller_until_one_attempts)
{
    berth::port port(port_with_workers(workers));
    std::atomic<int> alive = 0;
    auto middle = [&]() -> task<int> {
        token local(alive);
        co_await later_failure(USER_STATUS);
        FAIL("went on after a failure");
    };
    auto outer = [&]() -> task<> {
        berth::result<int> got = co_await middle().attempt();
        CHECK(!got);
        CHECK_STATUS(got.status(), USER_STATUS);
        CHECK_EQ(got.error().native_error, 7);
        CHECK_EQ(alive, 0);
        co_await berth::check(BERTH_OK);
        co_await berth::check(BERTH_EXISTS);
        FAIL("went on after a failed check");
    };
    CHECK_STATUS(berth::wait(port, outer()).status(), BERTH_EXISTS);
}

TEST(task, misuse_is_an_invalid_argument)
{
    berth::port port(port_with_workers(1));
    CHECK_STATUS(berth::wait(port, task<int>()).status(), BERTH_INVALID_ARGUMENT);
    CHECK_STATUS(berth::wait(port, later_failure(BERTH_OK)).status(), BERTH_INVALID_ARGUMENT);
    CHECK_STATUS(berth::wait(nullptr, ready_value(1)).status(), BERTH_INVALID_ARGUMENT);
}

TEST(task, started_gives_its_result_once)
{
    berth::port port(port_with_workers(1));
    berth_promise promise{};
    berth::running<uint64_t> running = berth::start(port, berth::promised(&promise));
    CHECK_STATUS(running.wait(BERTH_MILLISECOND), BERTH_TIMED_OUT);
    CHECK(!running.ended());
    CHECK_OK(berth_promise_complete(&promise, BERTH_OK, 9));
    CHECK_EQ(*running.get(), 9);
    CHECK(running.ended());
    CHECK_STATUS(running.get().status(), BERTH_NOT_PENDING);
}

TEST_WITH_WORKERS(task, started_is_cancelled_and_waited_for_when_dropped)
{
    berth::port port(port_with_workers(workers));
    std::atomic<int> alive = 0;
    berth::running<> running = berth::start(port, hold_for_ever(token(alive)));
    CHECK_EQ(alive, 1);
    running = berth::running<>();
    CHECK_EQ(alive, 0);
}

TEST(task, detached_reports_only_failures_and_refusals)
{
    berth::port port(port_with_workers(1));
    reports seen;
    int64_t before = live_allocations();
    berth::detach(port, later_value(1), seen.taker());
    berth::detach(port, later_failure(USER_STATUS), seen.taker());
    LATCH_AWAIT(&seen.count, 1);
    CHECK_STATUS(seen.status, USER_STATUS);
    berth_port_shutdown(port);
    berth::detach(port, ready_value(1), seen.taker());
    CHECK_STATUS(seen.status, BERTH_SHUT_DOWN);
    port.reset();
    CHECK_EQ(latch_count(&seen.count), 2);
    CHECK_EQ(live_allocations(), before);
}

TEST(task, is_named_and_knows_its_port)
{
    berth::port port(port_with_workers(1));
    auto look = [&]() -> task<> {
        berth_task *self = co_await berth::this_task();
        CHECK(berth_task_port(self) == port.get());
        CHECK_STR(berth_task_name(self), "look");
    };
    CHECK_OK(berth::wait(port, look().named("look")).status());
}

// The stack.

constexpr int MILLION = 1000000;

// Each use is a frame's address in a call that the compiler cannot see into.
static uintptr_t (*volatile stack_position)() = [] {
    return reinterpret_cast<uintptr_t>(__builtin_frame_address(0));
};

static void check_stack_is_near(uintptr_t start)
{
    CHECK_LE(std::abs(static_cast<intptr_t>(stack_position() - start)), 8192);
}

TEST(stack, does_not_grow_over_a_million_ready_awaits)
{
    berth::port port(port_with_workers(1));
    auto loop = []() -> task<int> {
        uintptr_t start = stack_position();
        int sum = 0;
        for (int i = 0; i < MILLION; i++) {
            co_await berth::operation([](berth_ticket *) { return BERTH_OK; });
            int one = co_await ready_value(1);
            sum += one;
        }
        check_stack_is_near(start);
        co_return sum;
    };
    CHECK_EQ(*berth::wait(port, loop()), MILLION);
}

static task<int> descend(int depth, uintptr_t start, berth_status bottom)
{
    check_stack_is_near(start);
    if (depth == 0) {
        co_await berth::check(bottom);
        co_return 0;
    }
    int below = co_await descend(depth - 1, start, bottom);
    check_stack_is_near(start);
    co_return below + 1;
}

// A level takes about a kilobyte, and several times that under a sanitizer.
TEST(stack, does_not_grow_with_the_depth_of_calls_or_failures)
{
    constexpr int DEPTH = 50000;
    berth::port port(port_with_workers(1));
    CHECK_EQ(*berth::wait(port, descend(DEPTH, stack_position(), BERTH_OK)), DEPTH);
    CHECK_STATUS(berth::wait(port, descend(DEPTH, stack_position(), USER_STATUS)).status(),
                 USER_STATUS);
}

// Memory.

TEST(memory, an_await_allocates_nothing)
{
    berth::port port(port_with_workers(1));
    tcp_pair pair = tcp_pair_open(port);
    auto work = [&]() -> task<> {
        char byte = 'x';
        uint64_t before = allocations();
        task<int> child = later_value(1);
        CHECK_EQ(allocations(), before + 1);
        co_await std::move(child);
        co_await berth::all(berth::recv(pair.server, &byte, 1), berth::send(pair.client, "y", 1));
        co_await berth::first(berth::delay(AN_HOUR), berth::yield());
        co_await berth::finally(berth::job([] {}), berth::delay(1).timeout(AN_HOUR));
        CHECK_EQ(allocations(), before + 1);
    };
    CHECK_OK(berth::wait(port, work()).status());
}

static task<> allocate_in_every_way(token held, std::atomic<int> &alive, reports &seen)
{
    co_await later_value(1);
    co_await berth::all(ready_value(1), later_value(2));
    task<int> members[] = {later_value(1), later_value(2)};
    co_await berth::all_of(members);
    co_await berth::spawn(hold_for_ever(std::move(held)), seen.taker());
    berth_task *self = co_await berth::this_task();
    berth::detach(berth_task_port(self), hold_for_ever(token(alive)), seen.taker());
}

TEST(memory, each_allocation_that_fails_is_told_and_leaks_nothing)
{
    uint64_t count = 0;
    for (bool failed = true; failed; count++) {
        berth::port port(port_with_workers(1));
        std::atomic<int> alive = 0;
        reports seen;
        int64_t before = live_allocations();
        fail_allocation_after(count);
        berth_status status =
            berth::wait(port, allocate_in_every_way(token(alive), alive, seen)).status();
        failed = allocation_failed();
        port.reset();
        CHECK_EQ((status == BERTH_NO_MEMORY) + seen.out_of_memory, failed);
        CHECK(status == BERTH_OK || status == BERTH_NO_MEMORY);
        CHECK_EQ(alive, 0);
        CHECK_EQ(live_allocations(), before);
    }
    CHECK_GE(count, 13);
}

#ifdef __cpp_exceptions

static task<int> later_throw(int thrown)
{
    co_await berth::yield().shielded();
    throw thrown;
}

template <class A> static task<int> catch_from(A what)
{
    try {
        (void)co_await std::move(what).attempt();
    } catch (int thrown) {
        co_return thrown;
    }
    co_return 0;
}

TEST_WITH_WORKERS(exception, reaches_whoever_awaits)
{
    berth::port port(port_with_workers(workers));
    auto caught = [&](auto what) { return *berth::wait(port, catch_from(std::move(what))); };
    CHECK_EQ(caught(later_throw(1)), 1);
    CHECK_EQ(caught(berth::job([] { throw 2; })), 2);
    CHECK_EQ(caught(berth::all(berth::delay(AN_HOUR), later_throw(3))), 3);
    CHECK_EQ(caught(berth::first(ready_value(0), later_throw(4))), 4);
    CHECK_EQ(caught(berth::finally(later_failure(USER_STATUS), later_throw(5))), 5);
}

TEST(exception, is_not_lost_in_a_task_that_was_stopped)
{
    berth::port port(port_with_workers(1));
    auto stopped_twice = []() -> task<int> {
        (void)co_await berth::yield().attempt();
        try {
            co_await later_throw(6);
        } catch (int) {
            FAIL("a stopped task has gone on twice");
        }
        co_return 0;
    };
    try {
        (void)berth::wait(port, stopped_twice().timeout(0));
        FAIL("nothing was thrown");
    } catch (int thrown) {
        CHECK_EQ(thrown, 6);
    }
}

TEST(exception, of_a_detached_task_is_reported)
{
    reports seen;
    berth::port port(port_with_workers(1));
    berth::detach(port, later_throw(1), seen.taker());
    LATCH_AWAIT(&seen.count, 1);
    CHECK_STATUS(seen.status, BERTH_TASK_FAILED);
    CHECK(seen.thrown);
}

#endif

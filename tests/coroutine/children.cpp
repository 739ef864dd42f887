// The handles of spawned tasks.
#include "support.hpp"

TEST_WITH_WORKERS(child, join_gives_the_value_or_the_failure_once)
{
    berth::port port(port_with_workers(workers));
    auto parent = []() -> task<> {
        berth::child<int> ready = co_await berth::spawn(ready_value(1));
        berth::child<int> later = co_await berth::spawn(later_value(2));
        berth::child<int> failing = co_await berth::spawn(later_failure(USER_STATUS));
        berth::child<> plain = co_await berth::spawn(berth::yield());
        CHECK(ready.ended());
        auto [one, two] = co_await berth::all(ready.join(), later.join());
        CHECK(one == 1 && two == 2 && later.ended());
        co_await plain.join();
        berth::result<int> got = co_await failing.join().attempt();
        CHECK_STATUS(got.status(), USER_STATUS);
        got = co_await later.join().attempt();
        CHECK_STATUS(got.status(), BERTH_NOT_PENDING);
    };
    CHECK_OK(berth::wait(port, parent()).status());
}

TEST_WITH_WORKERS(child, cancel_ends_it_alone_and_a_join_that_times_out_does_not)
{
    berth::port port(port_with_workers(workers));
    std::atomic<int> alive{0};
    auto parent = [&]() -> task<> {
        task<> held = hold_for_ever(token(alive));
        berth::child<> first = co_await berth::spawn(std::move(held));
        berth::child<> second = co_await berth::spawn(berth::delay(AN_HOUR));
        berth::result<> got = co_await first.join().timeout(BERTH_MILLISECOND).attempt();
        CHECK(got.status() == BERTH_TIMED_OUT && !first.ended() && alive == 1);
        first.cancel();
        got = co_await first.join().attempt();
        CHECK(got.status() == BERTH_CANCELLED && alive == 0 && !second.ended());
        second = berth::child<>();
        co_await berth::spawned();
    };
    CHECK_OK(berth::wait(port, parent()).status());
}

TEST_WITH_WORKERS(child, handle_may_go_before_or_after_the_task_and_its_parent)
{
    int64_t before = live_allocations();
    {
        berth::port port(port_with_workers(workers));
        auto parent = []() -> task<berth::child<>> {
            for (int i = 0; i < 200; i++) {
                berth::child<int> dropped = co_await berth::spawn(later_value(i));
                if (i % 2)
                    co_await berth::yield();
            }
            co_return co_await berth::spawn(berth::delay(AN_HOUR));
        };
        berth::child<> kept = *berth::wait(port, parent());
        CHECK(kept.ended());
        CHECK_STATUS(berth::wait(port, kept.join()).status(), BERTH_CANCELLED);
    }
    CHECK_EQ(live_allocations(), before);
}

TEST(child, that_has_no_memory_says_so_when_joined)
{
    berth::port port(port_with_workers(1));
    auto parent = []() -> task<> {
        fail_allocation_after(0);
        berth::child<> none = co_await berth::spawn(berth::yield());
        CHECK(allocation_failed() && none.ended());
        co_await none.join();
    };
    CHECK_STATUS(berth::wait(port, parent()).status(), BERTH_NO_MEMORY);
}

#ifdef __cpp_exceptions
TEST(child, exception_is_rethrown_by_the_join)
{
    berth::port port(port_with_workers(1));
    auto thrower = []() -> task<> {
        co_await berth::yield();
        throw 7;
    };
    auto parent = [&]() -> task<int> {
        berth::child<> throwing = co_await berth::spawn(thrower());
        try {
            co_await throwing.join();
        } catch (int thrown) {
            co_return thrown;
        }
        co_return 0;
    };
    CHECK_EQ(*berth::wait(port, parent()), 7);
}
#endif

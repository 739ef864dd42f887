/* Waiting for signals, as it is on every system. */
#include "holds.h"
#include "raise.h"

static void start_wait(berth_port *port, struct op *op, int number)
{
    CHECK_OK(berth_signal_wait(port, op_ticket(op), op, number));
}

static void check_got(struct op *op, int number)
{
    CHECK_OK(op_await(op).status);
    CHECK(op->result.key == op);
    CHECK_EQ(op->result.bytes, number);
}

TEST_WITH_WORKERS(signal, reaches_its_own_waits_on_every_port_and_no_others)
{
    static const int numbers[] = {BERTH_SIGHUP, BERTH_SIGINT, BERTH_SIGQUIT, BERTH_SIGTERM};
    signals_prepare();
    berth_port *ports[] = {port_with_workers(workers), port_with_workers(workers)};
    struct op ops[COUNT_OF(numbers)][4] = {0};
    for (size_t n = 0; n < COUNT_OF(numbers); n++) {
        for (size_t i = 0; i < 4; i++)
            start_wait(ports[i % 2], &ops[n][i], numbers[n]);
    }
    for (size_t n = 0; n < COUNT_OF(numbers); n++) {
        for (size_t i = 0; i < 4; i++)
            CHECK(!op_done(&ops[n][i]));
        signal_raise(numbers[n]);
        for (size_t i = 0; i < 4; i++)
            check_got(&ops[n][i], numbers[n]);
    }
    CHECK_OK(berth_port_destroy(ports[0]));
    CHECK_OK(berth_port_destroy(ports[1]));
}

/* Ports are told in the order of their making, so once `witness` has a signal, `port` has too. */
TEST(signal, one_that_finds_no_wait_is_kept_for_one_until_it_is_released)
{
    signals_prepare();
    berth_port *port = port_with_workers(1), *witness = port_with_workers(1);
    struct op op = {0}, seen = {0};
    for (int releases = 0; releases < 2; releases++) {
        start_wait(port, &op, BERTH_SIGINT);
        CHECK_OK(op_cancel(&op));
        CHECK_STATUS(op_await(&op).status, BERTH_CANCELLED);
        start_wait(witness, &seen, BERTH_SIGINT);
        signal_raise(BERTH_SIGINT);
        check_got(&seen, BERTH_SIGINT);
        if (releases) {
            CHECK_OK(berth_signal_release(port, BERTH_SIGINT));
        } else {
            start_wait(port, &op, BERTH_SIGINT);
            check_got(&op, BERTH_SIGINT);
        }
        berth_ticket *ticket = berth_with_timeout(op_ticket(&op), BERTH_MILLISECOND);
        AWAIT_STATUS(&op, berth_signal_wait(port, ticket, NULL, BERTH_SIGINT), BERTH_TIMED_OUT);
    }
    CHECK_OK(berth_port_destroy(port));
    CHECK_OK(berth_port_destroy(witness));
}

TEST(signal, release_cancels_its_waits_and_leaves_stop_requests)
{
    signals_prepare();
    berth_port *port = port_with_workers(1);
    struct op op = {0}, stop = {0};
    CHECK_OK(berth_signal_release(port, BERTH_SIGINT));
    CHECK_OK(berth_stop_requested(port, op_ticket(&stop), NULL));
    start_wait(port, &op, BERTH_SIGINT);
    CHECK_OK(berth_signal_release(port, BERTH_SIGINT));
    CHECK_STATUS(op_await(&op).status, BERTH_CANCELLED);
    signal_raise(BERTH_SIGINT);
    CHECK_OK(op_await(&stop).status);
    CHECK_OK(berth_port_destroy(port));
}

TEST_WITH_WORKERS(signal, wait_ends_with_its_owner_and_with_the_port)
{
    berth_port *port = port_with_workers(workers);
    berth_handle *owner = group_open(port);
    struct op owned = {0}, other = {0};
    berth_ticket *ticket = berth_with_owner(op_ticket(&owned), owner);
    CHECK_OK(berth_signal_wait(port, ticket, NULL, BERTH_SIGUSR2));
    start_wait(port, &other, BERTH_SIGUSR2);
    close_and_wait(owner);
    CHECK_STATUS(op_await(&owned).status, BERTH_CANCELLED);
    CHECK(!op_done(&other));
    CHECK_OK(berth_port_destroy(port));
    CHECK_STATUS(op_await(&other).status, BERTH_CANCELLED);
}

TEST(signal, one_that_cannot_be_caught_is_refused)
{
    static const int numbers[] = {-1, 0, BERTH_SIGKILL, 19, BERTH_SIGNAL_MAX + 1};
    berth_port *port = port_create(1);
    berth_ticket ticket = {0};
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        CHECK_STATUS(berth_signal_wait(port, &ticket, NULL, numbers[i]), BERTH_INVALID_ARGUMENT);
        CHECK_STATUS(berth_signal_release(port, numbers[i]), BERTH_INVALID_ARGUMENT);
    }
    CHECK_STATUS(berth_signal_wait(NULL, &ticket, NULL, BERTH_SIGHUP), BERTH_INVALID_ARGUMENT);
    CHECK_STATUS(berth_signal_wait(port, NULL, NULL, BERTH_SIGHUP), BERTH_INVALID_ARGUMENT);
    CHECK_STATUS(berth_signal_release(NULL, BERTH_SIGHUP), BERTH_INVALID_ARGUMENT);
    berth_port_shutdown(port);
    CHECK_STATUS(berth_signal_wait(port, &ticket, NULL, BERTH_SIGHUP), BERTH_SHUT_DOWN);
    CHECK_OK(berth_port_destroy(port));
}

/* Ports are told in the order of their making, so once `witness` has a signal, `port` has too. */
TEST(signal, ignored_ctrl_c_is_heard_by_a_wait_and_is_no_request_to_stop)
{
    signals_prepare();
    ctrl_c_ignore();
    berth_port *port = port_with_workers(1), *witness = port_with_workers(1);
    struct op op = {0}, stop = {0}, later_stop = {0};
    CHECK_OK(berth_stop_requested(port, op_ticket(&stop), NULL));
    CHECK(ctrl_c_is_ignored());
    start_wait(witness, &op, BERTH_SIGINT);
    CHECK(!ctrl_c_is_ignored());
    CHECK_OK(berth_stop_requested(witness, op_ticket(&later_stop), NULL));
    signal_raise(BERTH_SIGINT);
    check_got(&op, BERTH_SIGINT);
    CHECK_OK(berth_signal_release(witness, BERTH_SIGINT));
    CHECK(ctrl_c_is_ignored());
    CHECK_OK(berth_port_destroy(witness));
    CHECK_STATUS(op_await(&later_stop).status, BERTH_CANCELLED);
    CHECK_OK(op_cancel(&stop));
    CHECK_STATUS(op_await(&stop).status, BERTH_CANCELLED);
    CHECK_OK(berth_stop_requested(port, op_ticket(&stop), NULL));
    signal_raise(BERTH_SIGTERM);
    CHECK_OK(op_await(&stop).status);
    CHECK_OK(berth_port_destroy(port));
}

/* Ending a child. The end of its output shows that every process that shared it has gone. */
#include "children.h"
#include "probes.h"

static void check_still_open(berth_handle *output)
{
    struct op op = {0};
    char letter;
    berth_ticket *ticket = berth_with_timeout(op_ticket(&op), 50 * BERTH_MILLISECOND);
    AWAIT_STATUS(&op, berth_recv(output, ticket, &letter, 1), BERTH_TIMED_OUT);
}

static void stop_or_skip(berth_port *port, berth_handle *process, berth_process_scope scope)
{
    berth_status status = berth_process_stop(process, scope);
    if (on_windows() && status == BERTH_NOT_SUPPORTED) {
        CHECK_OK(berth_port_destroy(port));
        SKIP("the tests have no console that carries Ctrl-Break");
    }
    CHECK_OK(status);
}

TEST_WITH_WORKERS(child, cancel_and_deadline_end_the_wait_and_a_kill_the_child)
{
    berth_port *port = port_with_workers(workers);
    struct child child = spawn_ready(port, OPTIONS(PUPPET("sleep")), 1);
    struct op op = {0};
    berth_ticket *ticket = berth_with_timeout(op_ticket(&op), 5 * BERTH_MILLISECOND);
    AWAIT_STATUS(&op, berth_process_wait(child.process, ticket), BERTH_TIMED_OUT);
    CHECK_OK(berth_process_wait(child.process, op_ticket(&op)));
    CHECK_OK(op_cancel(&op));
    CHECK_STATUS(op_await(&op).status, BERTH_CANCELLED);
    CHECK_OK(berth_process_wait(child.process, op_ticket(&op)));
    CHECK_INVALID(berth_process_kill(child.process, BERTH_PROCESS_WITH_DESCENDANTS));
    CHECK_INVALID(berth_process_signal(child.process, BERTH_PROCESS_ALONE, 0));
    CHECK(process_exists(child.id));
    CHECK_OK(berth_process_kill(child.process, BERTH_PROCESS_ALONE));
    CHECK_OK(op_await(&op).status);
    CHECK(BERTH_EXIT_SIGNAL(op.result.bytes) == 9 && BERTH_EXIT_CODE(op.result.bytes) == 137);
    CHECK_OK(berth_process_kill(child.process, BERTH_PROCESS_ALONE));
    CHECK_OK(berth_process_stop(child.process, BERTH_PROCESS_ALONE));
    CHECK_EQ(exit_of(child.process), KILLED);
    CHECK_OK(berth_port_destroy(port));
}

TEST(child, that_is_asked_to_stop_ends_in_its_own_way)
{
    need_behaviour(CTRL_BREAK);
    berth_port *port = port_with_workers(1);
    struct child child = spawn_ready(port, OPTIONS(PUPPET("polite")), 1);
    stop_or_skip(port, child.process, BERTH_PROCESS_ALONE);
    CHECK_EQ(exit_of(child.process), 7);
    CHECK_OK(berth_port_destroy(port));
}

TEST(child, is_asked_to_stop_with_its_descendants)
{
    need_behaviour(CTRL_BREAK);
    berth_port *port = port_with_workers(1);
    struct child child =
        spawn_ready(port, OPTIONS(PUPPET("parent"), .flags = BERTH_PROCESS_GROUP), 2);
    stop_or_skip(port, child.process, BERTH_PROCESS_WITH_DESCENDANTS);
    CHECK_EQ(exit_of(child.process), STOPPED);
    check_ended(child.output);
    CHECK_OK(berth_port_destroy(port));
}

TEST(child, is_killed_alone_and_its_descendants_afterwards)
{
    berth_port *port = port_with_workers(1);
    struct child child =
        spawn_ready(port, OPTIONS(PUPPET("parent"), .flags = BERTH_PROCESS_GROUP), 2);
    CHECK_OK(berth_process_kill(child.process, BERTH_PROCESS_ALONE));
    CHECK_EQ(exit_of(child.process), KILLED);
    check_still_open(child.output);
    CHECK_OK(berth_process_kill(child.process, BERTH_PROCESS_WITH_DESCENDANTS));
    check_ended(child.output);
    CHECK_OK(berth_process_kill(child.process, BERTH_PROCESS_WITH_DESCENDANTS));
    CHECK_OK(berth_port_destroy(port));
    CHECK(!process_exists(child.id));
}

TEST_WITH_WORKERS(child, close_cancels_the_wait_and_completes_once_the_child_is_gone)
{
    berth_port *port = port_with_workers(workers);
    struct child child = spawn_ready(port, OPTIONS(PUPPET("sleep"), .input = BERTH_STDIO_PIPE), 1);
    struct op op = {0};
    CHECK_OK(berth_process_wait(child.process, op_ticket(&op)));
    close_and_wait(child.process);
    CHECK(!process_exists(child.id));
    CHECK_STATUS(op_await(&op).status, BERTH_CANCELLED);
    CHECK_OK(berth_port_destroy(port));
}

TEST(child, close_ends_what_is_left_of_the_group)
{
    berth_port *port = port_with_workers(1);
    struct child child =
        spawn_ready(port, OPTIONS(PUPPET("abandon"), .flags = BERTH_PROCESS_GROUP), 1);
    CHECK_EQ(exit_of(child.process), 0);
    check_still_open(child.output);
    CHECK_OK(berth_close(child.process, NULL));
    check_ended(child.output);
    EVENTUALLY(!process_exists(child.id));
    CHECK_OK(berth_port_destroy(port));
}

TEST_WITH_WORKERS(child, destroy_leaves_none_even_of_those_that_are_starting)
{
    SKIP_FOR_RACE_IN_WINE("the console host of a child that is killed as it starts never exits");
    berth_port *port = port_with_workers(workers);
    struct child running = spawn_ready(port, OPTIONS(PUPPET("sleep")), 1);
    struct op ops[12] = {0};
    for (size_t i = 0; i < COUNT_OF(ops); i++)
        CHECK_OK(berth_process_spawn(port, op_ticket(&ops[i]), NULL,
                                     &OPTIONS(PUPPET("sleep"), .output = BERTH_STDIO_PIPE)));
    CHECK_OK(berth_port_destroy(port));
    CHECK(!process_exists(running.id));
    for (size_t i = 0; i < COUNT_OF(ops); i++) {
        berth_completion done = op_await(&ops[i]);
        CHECK(done.status ? done.status == BERTH_CANCELLED : !process_exists(done.bytes));
    }
}

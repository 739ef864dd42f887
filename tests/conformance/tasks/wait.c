/* Ordinary code that waits for a task. */
#include "tasks.h"

#include <stdlib.h>

static void expect_my_failure(void *task)
{
    CHECK_STATUS(result_of(task), MY_FAILURE);
}

TEST_WITH_WORKERS(task_wait, times_out_and_then_gives_every_waiter_the_result)
{
    berth_port *port = port_with_workers(workers);
    struct gated gated = {0};
    CHECK_STATUS(berth_task_wait(NULL, 0), BERTH_INVALID_ARGUMENT);
    CHECK_STATUS(berth_task_wait(pass_gate(&gated), 0), BERTH_INVALID_ARGUMENT);
    CHECK_OK(berth_task_start(port, &gated.task));
    struct thread *waiters[] = {thread_start(expect_my_failure, &gated.task),
                                thread_start(expect_my_failure, &gated.task)};
    CHECK_STATUS(berth_task_wait(&gated.task, 0), BERTH_TIMED_OUT);
    berth_time began = berth_now();
    CHECK_STATUS(berth_task_wait(&gated.task, 20 * BERTH_MILLISECOND), BERTH_TIMED_OUT);
    CHECK_GE(berth_now() - began, 20 * BERTH_MILLISECOND);

    open_gate(&gated, MY_FAILURE);
    thread_join(waiters[0]);
    thread_join(waiters[1]);
    CHECK_OK(berth_task_wait(&gated.task, 0));
    CHECK_OK(berth_port_destroy(port));
}

TEST_WITH_WORKERS(task_wait, frame_may_be_freed_as_soon_as_the_end_is_known)
{
    berth_port *port = port_with_workers(workers);
    for (unsigned i = 0; i < 400; i++) {
        struct gated *gated = calloc(1, sizeof *gated);
        CHECK_OK(berth_task_start(port, pass_gate(gated)));
        open_gate(gated, BERTH_OK);
        for (unsigned polls = i % 2 * 1000; polls && berth_task_status(&gated->task); polls--) {
        }
        CHECK_OK(berth_task_status(&gated->task) ? result_of(&gated->task) : BERTH_OK);
        free(gated);
    }
    CHECK_OK(berth_port_destroy(port));
}

struct waiter {
    berth_task task;
    struct waiter *parent, *child;
    struct gated other;
    berth_context *context;
    uint64_t thread;
};

static BERTH_TASK(block_a_worker, struct waiter, w)
{
    BERTH_AWAIT(berth_task_yield(BERTH_SELF));
    w->thread = berth_thread_id();
    return run_task(BERTH_PORT, pass_gate(&w->other));
}
BERTH_END

TEST(task_wait, on_a_worker_counts_as_blocking)
{
    berth_port *port = port_create(1);
    berth_pool_options one_thread = {.size = sizeof one_thread, .min_threads = 1};
    CHECK_OK(berth_pool_start(port, &one_thread));
    struct waiter w = {0};
    CHECK_OK(berth_task_start(port, block_a_worker(&w)));
    EVENTUALLY(berth_task_status(&w.other.task) == BERTH_IN_USE && port_stats(port).io.blocked);
    open_gate(&w.other, BERTH_OK);
    CHECK_OK(result_of(&w.task));
    CHECK(w.other.ended_on != w.thread);
    CHECK_GE(port_stats(port).io.replacements, 1);
    CHECK_OK(berth_port_destroy(port));
}

static BERTH_TASK(wait_for_own_family, struct waiter, w)
{
    if (w->child) {
        CHECK_STATUS(berth_task_wait(BERTH_SELF, PATIENCE), BERTH_WOULD_DEADLOCK);
        BERTH_AWAIT(berth_task_call(BERTH_SELF, wait_for_own_family(w->child)));
    } else {
        BERTH_AWAIT(berth_task_yield(BERTH_SELF));
        return berth_task_wait(&w->parent->task, PATIENCE);
    }
}
BERTH_END

TEST_WITH_WORKERS(task_wait, inside_the_task_or_its_child_would_deadlock)
{
    berth_port *port = port_with_workers(workers);
    struct waiter parent = {0}, child = {.parent = &parent};
    parent.child = &child;
    CHECK_STATUS(run_task(port, wait_for_own_family(&parent)), BERTH_WOULD_DEADLOCK);
    CHECK_OK(berth_port_destroy(port));
}

TEST(task_wait, in_a_pumped_context_would_deadlock_unless_the_task_declines_to_capture)
{
    berth_port *port = port_with_workers(1);
    berth_context *ui = pumped_context();
    struct gated captures = {0}, declines = {.options = BERTH_AWAIT_NO_CAPTURE};
    CHECK_OK(berth_task_start(port, pass_gate(&captures)));
    CHECK_OK(berth_task_start(port, pass_gate(&declines)));
    CHECK_STATUS(berth_task_wait(&captures.task, PATIENCE), BERTH_WOULD_DEADLOCK);
    open_gate(&declines, BERTH_OK);
    CHECK_OK(result_of(&declines.task));
    open_gate(&captures, BERTH_OK);
    CHECK_OK(pump_until_ended(ui, &captures.task));
    CHECK_OK(berth_context_destroy(ui));
    CHECK_OK(berth_port_destroy(port));
}

static BERTH_TASK(come_back_later, struct waiter, w)
{
    if (w->child) {
        BERTH_AWAIT_WITH(BERTH_AWAIT_NO_CAPTURE,
                         berth_task_call(BERTH_SELF, come_back_later(w->child)));
    } else {
        BERTH_AWAIT_WITH(BERTH_AWAIT_NO_CAPTURE,
                         berth_task_delay(BERTH_SELF, 30 * BERTH_MILLISECOND));
        BERTH_AWAIT(berth_task_switch(BERTH_SELF, w->context));
    }
}
BERTH_END

TEST(task_wait, ends_with_an_error_when_a_child_comes_to_need_the_waiters_context)
{
    berth_port *port = port_with_workers(1);
    struct waiter child = {.context = pumped_context()}, parent = {.child = &child};
    CHECK_OK(berth_task_start(port, come_back_later(&parent)));
    CHECK_STATUS(berth_task_wait(&parent.task, PATIENCE), BERTH_WOULD_DEADLOCK);
    CHECK_OK(pump_until_ended(child.context, &parent.task));
    CHECK_OK(berth_context_destroy(child.context));
    CHECK_OK(berth_port_destroy(port));
}

static BERTH_TASK(wait_in_context, struct waiter, w)
{
    BERTH_AWAIT(berth_task_switch(BERTH_SELF, w->context));
    BERTH_AWAIT(berth_task_start(BERTH_PORT, pass_gate(&w->other)));
    return berth_task_wait(&w->other.task, PATIENCE);
}
BERTH_END

TEST_WITH_WORKERS(task_wait, in_a_serial_context_would_deadlock_but_not_outside_it)
{
    berth_port *port = port_with_workers(workers);
    struct waiter w = {0};
    CHECK_OK(berth_context_create_serial(port, NULL, &w.context));
    CHECK_STATUS(run_task(port, wait_in_context(&w)), BERTH_WOULD_DEADLOCK);
    open_gate(&w.other, BERTH_OK);
    CHECK_OK(result_of(&w.other.task));
    CHECK_OK(berth_context_destroy(w.context));
    CHECK_OK(berth_port_destroy(port));
}

struct restless {
    berth_task task;
    berth_branch soon, never;
    unsigned rounds;
};

static BERTH_TASK(never_rest, struct restless, r)
{
    for (;; r->rounds++) {
        BERTH_AWAIT(berth_task_yield(BERTH_SELF));
        BERTH_AWAIT(BERTH_FIRST_OF(BERTH_BRANCH(&r->soon, berth_task_yield(BERTH_SELF)),
                                   BERTH_BRANCH(&r->never, berth_task_delay(BERTH_SELF, AN_HOUR))));
    }
}
BERTH_END

TEST(task_wait, port_wait_runs_tasks_and_returns_only_the_programs_completions)
{
    berth_port *port = port_create(1);
    struct restless restless = {0};
    berth_ticket ticket = {0};
    berth_completion batch[4];
    size_t count;
    CHECK_OK(berth_task_start(port, never_rest(&restless)));
    for (size_t capacity = 1; capacity <= COUNT_OF(batch); capacity++) {
        unsigned before = restless.rounds;
        CHECK_STATUS(berth_port_wait(port, batch, capacity, &count, 0), BERTH_TIMED_OUT);
        CHECK_GE(restless.rounds, before + 1);
        CHECK_OK(berth_post(port, &ticket, NULL, 0));
        CHECK_OK(berth_port_wait(port, batch, capacity, &count, PATIENCE));
        CHECK(count == 1 && batch[0].ticket == &ticket);
    }
    berth_port_shutdown(port);
    CHECK_STATUS(berth_port_wait(port, batch, 1, NULL, PATIENCE), BERTH_SHUT_DOWN);
    CHECK(berth_task_ended(&restless.task, NULL));
    CHECK_OK(berth_port_destroy(port));
}

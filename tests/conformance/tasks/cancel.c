/* Cancels, deadlines and shutdown reach whatever a task awaits. */
#include "tasks.h"

enum awaited { RECEIVE, DELAY, PROMISE, YIELDS, CALL, JOIN, FIRST, ALL, AWAITED_KINDS };

/* Awaits something that never comes, and tries again after each failure that it can catch. */
struct stubborn {
    berth_task task;
    enum awaited awaited;
    berth_handle *socket;
    char byte;
    struct gated child;
    unsigned caught, cleanups;
};

static berth_status with_child(berth_task *self, struct stubborn *s)
{
    if (s->awaited == CALL) {
        return berth_task_call(self, pass_gate(&s->child));
    }
    CHECK_OK(berth_task_spawn(self, pass_gate(&s->child)));
    if (s->awaited == JOIN) {
        return berth_task_join(self, &s->child.task);
    }
    return s->awaited == FIRST ? berth_task_first(self) : berth_task_all(self);
}

static BERTH_TASK(persist, struct stubborn, s)
{
    for (;; s->caught += BERTH_RESULT.status != BERTH_OK) {
        if (s->awaited == RECEIVE) {
            BERTH_TRY(berth_recv(s->socket, BERTH_TICKET, &s->byte, 1));
        } else if (s->awaited == DELAY) {
            BERTH_TRY(berth_task_delay(BERTH_SELF, AN_HOUR));
        } else if (s->awaited == PROMISE) {
            BERTH_TRY(berth_promise_await(BERTH_SELF, &s->child.gate, BERTH_FOREVER));
        } else if (s->awaited == YIELDS) {
            BERTH_TRY(berth_task_yield(BERTH_SELF));
        } else {
            BERTH_TRY(with_child(BERTH_SELF, s));
        }
    }
}
BERTH_FINALLY
{
    s->cleanups++;
}
BERTH_END

static void start_each_kind(berth_port *port, struct stubborn *tasks, berth_time timeout)
{
    berth_handle *socket = tcp_pair_open(port).server;
    for (enum awaited kind = 0; kind < AWAITED_KINDS; kind++) {
        tasks[kind] = (struct stubborn){.awaited = kind, .socket = socket};
        CHECK_OK(berth_task_start(port, berth_task_with_timeout(persist(&tasks[kind]), timeout)));
    }
}

static void check_each_kind(struct stubborn *tasks, berth_status status)
{
    for (struct stubborn *s = tasks; s < tasks + AWAITED_KINDS; s++) {
        CHECK_STATUS(result_of(&s->task), status);
        CHECK_LE(s->caught, 1);
        CHECK_EQ(s->cleanups, 1);
        CHECK_EQ(s->child.cleanups, s->awaited >= CALL ? s->caught + 1 : 0);
    }
}

TEST_WITH_WORKERS(task, cancel_reaches_whatever_is_awaited)
{
    berth_port *port = port_with_workers(workers);
    struct stubborn tasks[AWAITED_KINDS];
    start_each_kind(port, tasks, BERTH_FOREVER);
    for (size_t i = 0; i < AWAITED_KINDS; i++) {
        CHECK_OK(berth_task_cancel(&tasks[i].task));
    }
    check_each_kind(tasks, BERTH_CANCELLED);
    CHECK_EQ(tasks[RECEIVE].caught, 1);
    CHECK_STATUS(berth_task_cancel(&tasks->task), BERTH_NOT_PENDING);
    CHECK_OK(berth_port_destroy(port));
}

TEST_WITH_WORKERS(task, deadline_reaches_whatever_is_awaited)
{
    berth_port *port = port_with_workers(workers);
    struct stubborn tasks[AWAITED_KINDS];
    berth_time began = berth_now();
    start_each_kind(port, tasks, 20 * BERTH_MILLISECOND);
    check_each_kind(tasks, BERTH_TIMED_OUT);
    CHECK_GE(berth_now() - began, 20 * BERTH_MILLISECOND);
    CHECK_OK(berth_port_destroy(port));
}

TEST_WITH_WORKERS(task, shutdown_unwinds_every_task)
{
    berth_port *port = port_with_workers(workers);
    struct stubborn tasks[AWAITED_KINDS];
    start_each_kind(port, tasks, BERTH_FOREVER);
    berth_port_shutdown(port);
    CHECK_OK(berth_port_join(port));
    for (size_t i = 0; i < AWAITED_KINDS; i++) {
        CHECK_EQ(tasks[i].cleanups, 1);
    }
    check_each_kind(tasks, BERTH_SHUT_DOWN);

    struct gated late = {0};
    CHECK_STATUS(berth_task_start(port, pass_gate(&late)), BERTH_SHUT_DOWN);
    CHECK_EQ(late.cleanups, 0);
    CHECK_OK(berth_port_destroy(port));
}

struct careful {
    berth_task task;
    berth_handle *handle;
    struct gated child;
    berth_promise first;
    struct hold hold;
    atomic_uint steps;
};

static BERTH_TASK(close_at_the_end, struct careful, c)
{
    BERTH_AWAIT(berth_task_delay(BERTH_SELF, AN_HOUR));
}
BERTH_FINALLY
{
    BERTH_AWAIT(berth_close(c->handle, BERTH_TICKET));
    c->steps += BERTH_RESULT.status == BERTH_OK;
    BERTH_AWAIT(berth_task_switch(BERTH_SELF, NULL));
    c->steps += BERTH_RESULT.status == BERTH_OK;
    c->steps += berth_task_start(BERTH_PORT, pass_gate(&c->child)) == BERTH_OK;
}
BERTH_END

TEST(task, destroy_unwinds_on_its_caller_and_refuses_no_close_or_resumption)
{
    berth_port *port = port_create(1);
    struct careful c = {.handle = group_open(port)};
    CHECK_OK(berth_task_start(port, close_at_the_end(&c)));
    CHECK_OK(berth_port_destroy(port));
    CHECK_STATUS(berth_task_status(&c.task), BERTH_CANCELLED);
    CHECK_EQ(c.steps, 3);
    CHECK_STATUS(c.child.saw, BERTH_SHUT_DOWN);
    CHECK_EQ(c.child.ended_on, berth_thread_id());
}

static BERTH_TASK(finish_regardless, struct careful, c)
{
    BERTH_AWAIT_WITH(BERTH_AWAIT_SHIELDED,
                     berth_promise_await(BERTH_SELF, &c->first, BERTH_FOREVER));
    c->steps++;
    BERTH_AWAIT_WITH(BERTH_AWAIT_SHIELDED, berth_task_call(BERTH_SELF, pass_gate(&c->child)));
    c->steps++;
    BERTH_AWAIT(berth_task_yield(BERTH_SELF));
    c->steps++;
}
BERTH_FINALLY
{
    BERTH_AWAIT(berth_task_delay(BERTH_SELF, BERTH_MILLISECOND));
    CHECK_OK(BERTH_RESULT.status);
}
BERTH_END

enum stop { CANCEL_IN_OPERATION, CANCEL_IN_CALL, PAST_DEADLINE };

static void check_shield(berth_port *port, enum stop stop)
{
    struct careful c = {0};
    berth_time deadline = stop == PAST_DEADLINE ? 0 : BERTH_FOREVER;
    CHECK_OK(berth_task_start(port, berth_task_with_deadline(finish_regardless(&c), deadline)));
    if (stop == CANCEL_IN_OPERATION) {
        CHECK_OK(berth_task_cancel(&c.task));
    }
    settle();
    CHECK_OK(berth_promise_complete(&c.first, BERTH_OK, 0));
    EVENTUALLY(berth_task_status(&c.child.task) == BERTH_IN_USE);
    if (stop == CANCEL_IN_CALL) {
        CHECK_OK(berth_task_cancel(&c.task));
    }
    settle();
    open_gate(&c.child, BERTH_OK);
    CHECK_STATUS(result_of(&c.task), stop == PAST_DEADLINE ? BERTH_TIMED_OUT : BERTH_CANCELLED);
    CHECK_EQ(c.steps, 2);
}

TEST_WITH_WORKERS(task, shielded_awaits_and_the_cleanup_outlast_a_cancel_or_deadline)
{
    berth_port *port = port_with_workers(workers);
    check_shield(port, CANCEL_IN_OPERATION);
    check_shield(port, CANCEL_IN_CALL);
    check_shield(port, PAST_DEADLINE);
    CHECK_OK(berth_port_destroy(port));
}

static BERTH_TASK(call_with_timeout, struct careful, c)
{
    BERTH_TRY(berth_task_call(BERTH_SELF,
                              berth_task_with_timeout(pass_gate(&c->child), BERTH_MILLISECOND)));
    CHECK_STATUS(BERTH_RESULT.status, BERTH_TIMED_OUT);
    BERTH_AWAIT(berth_task_spawn(BERTH_SELF, pass_gate(&c->child)));
    CHECK_OK(berth_task_cancel(&c->child.task));
    BERTH_TRY(berth_task_first(BERTH_SELF));
    CHECK_STATUS(BERTH_RESULT.status, BERTH_CANCELLED);
    BERTH_AWAIT(berth_task_yield(BERTH_SELF));
}
BERTH_END

TEST_WITH_WORKERS(task, deadline_or_cancel_of_a_child_leaves_its_parent_running)
{
    berth_port *port = port_with_workers(workers);
    struct careful c = {0};
    CHECK_OK(run_task(port, berth_task_with_timeout(call_with_timeout(&c), AN_HOUR)));
    CHECK_OK(berth_port_destroy(port));
}

static berth_status compute_until_stopped(void *key, uint64_t *bytes)
{
    struct careful *c = key;
    c->steps++;
    EVENTUALLY(berth_task_check(&c->task) == BERTH_CANCELLED);
    *bytes = 9;
    return BERTH_OK;
}

static BERTH_TASK(await_long_job, struct careful, c)
{
    BERTH_AWAIT(berth_task_job(BERTH_SELF, c, compute_until_stopped));
    CHECK_EQ(BERTH_RESULT.bytes, 9);
    c->steps++;
    BERTH_AWAIT(berth_task_job(BERTH_SELF, c, compute_until_stopped));
}
BERTH_END

TEST_WITH_WORKERS(task, running_job_sees_the_cancel_and_its_own_result_wins)
{
    berth_port *port = port_with_workers(workers);
    struct careful c = {0};
    CHECK_OK(berth_task_start(port, await_long_job(&c)));
    EVENTUALLY(c.steps == 1);
    CHECK_OK(berth_task_cancel(&c.task));
    CHECK_STATUS(result_of(&c.task), BERTH_CANCELLED);
    CHECK_EQ(c.steps, 2);
    CHECK_OK(berth_port_destroy(port));
}

static berth_status cancel_while_starting(berth_task *self, berth_ticket *ticket, bool before)
{
    if (before) {
        CHECK_OK(berth_task_cancel(self));
    }
    berth_status status = berth_pend(berth_task_port(self), ticket, NULL);
    CHECK_OK(berth_task_cancel(self));
    return status;
}

static BERTH_TASK(race_a_cancel, struct careful, c)
{
    BERTH_AWAIT(cancel_while_starting(BERTH_SELF, BERTH_TICKET, c->steps));
}
BERTH_END

TEST_WITH_WORKERS(task, cancel_that_lands_inside_the_starting_call_is_not_lost)
{
    berth_port *port = port_with_workers(workers);
    struct careful c = {0};
    for (; c.steps < 2; c.steps++) {
        CHECK_STATUS(run_task(port, race_a_cancel(&c)), BERTH_CANCELLED);
    }
    CHECK_OK(berth_port_destroy(port));
}

static BERTH_TASK(close_when_stopped, struct careful, c)
{
    BERTH_AWAIT(berth_task_check(BERTH_SELF) ? BERTH_OK : berth_task_cancel(BERTH_SELF));
    BERTH_AWAIT(c->steps++ ? berth_close_draining(c->handle, BERTH_TICKET, AN_HOUR)
                           : berth_close(c->handle, BERTH_TICKET));
    c->handle = NULL;
    BERTH_AWAIT(berth_task_yield(BERTH_SELF));
    FAIL("a stopped task has gone on");
}
BERTH_END

TEST_WITH_WORKERS(task, that_is_stopped_waits_for_its_close)
{
    berth_port *port = port_with_workers(workers);
    struct careful c = {0};
    for (unsigned round = 0; round < 2; round++) {
        berth_handle *group = c.handle = group_open(port);
        berth_handle_retain(group);
        berth_time deadline = round ? 0 : BERTH_FOREVER;
        CHECK_OK(
            berth_task_start(port, berth_task_with_deadline(close_when_stopped(&c), deadline)));
        CHECK(!berth_task_ended(&c.task, NULL));
        berth_handle_release(group);
        CHECK_STATUS(result_of(&c.task), round ? BERTH_TIMED_OUT : BERTH_CANCELLED);
        CHECK(!c.handle);
    }
    CHECK_OK(berth_port_destroy(port));
}

struct retrier {
    berth_task task;
    bool cancels_itself;
    unsigned caught;
};

static BERTH_TASK(retry_for_ever, struct retrier, r)
{
    if (r->cancels_itself) {
        CHECK_OK(berth_task_cancel(BERTH_SELF));
    }
    for (r->caught = 0;; r->caught++) {
        BERTH_TRY(berth_task_delay(BERTH_SELF, AN_HOUR));
    }
}
BERTH_END

TEST_WITH_WORKERS(task, try_catches_a_stop_once_whether_it_comes_before_or_during_the_await)
{
    berth_port *port = port_with_workers(workers);
    struct retrier r = {0};
    for (unsigned round = 0; round < 4; round++) {
        bool before = round % 2, cancelled = round < 2;
        berth_time timeout = cancelled ? BERTH_FOREVER : before ? 0 : 20 * BERTH_MILLISECOND;
        r.cancels_itself = cancelled && before;
        CHECK_OK(berth_task_start(port, berth_task_with_timeout(retry_for_ever(&r), timeout)));
        if (cancelled && !before) {
            CHECK_OK(berth_task_cancel(&r.task));
        }
        CHECK_STATUS(result_of(&r.task), cancelled ? BERTH_CANCELLED : BERTH_TIMED_OUT);
        CHECK_EQ(r.caught, 1);
    }
    CHECK_OK(berth_port_destroy(port));
}

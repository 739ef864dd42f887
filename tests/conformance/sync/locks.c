/* Events, mutexes and semaphores. */
#include "../io/links.h"
#include "../tasks/tasks.h"

#include <stdlib.h>

TEST_WITH_WORKERS(event, wakes_every_waiter_on_any_port_and_stays_set)
{
    berth_port *ports[] = {port_with_workers(workers), port_with_workers(1)};
    berth_event event = {0};
    struct op ops[6] = {0};
    for (size_t i = 0; i < COUNT_OF(ops); i++)
        CHECK_OK(berth_event_wait(ports[i % 2], op_ticket(&ops[i]), &ops[i], &event));
    CHECK(!berth_event_is_set(&event));
    CHECK_OK(berth_event_set(&event));
    CHECK_OK(berth_event_reset(&event));
    for (size_t i = 0; i < COUNT_OF(ops); i++) {
        berth_completion done = op_await(&ops[i]);
        CHECK(done.status == BERTH_OK && done.key == &ops[i]);
    }
    berth_ticket *hasty = berth_with_timeout(op_ticket(ops), BERTH_MILLISECOND);
    AWAIT_STATUS(ops, berth_event_wait(ports[0], hasty, NULL, &event), BERTH_TIMED_OUT);
    CHECK_OK(berth_event_set(&event));
    AWAIT_OK(ops, berth_event_wait(ports[0], op_ticket(ops), NULL, &event));
    CHECK(berth_event_is_set(&event));
    CHECK_OK(berth_port_destroy(ports[0]));
    CHECK_OK(berth_port_destroy(ports[1]));
}

static struct latch freed;

static void free_event(const berth_completion *done)
{
    free(done->key);
    latch_raise(&freed);
}

TEST(event, waiter_may_free_it_before_the_set_returns)
{
    berth_port *port = port_with_workers(2);
    berth_ticket ticket;
    for (uint64_t round = 1; round <= 200; round++) {
        berth_event *event = zeros(sizeof *event);
        berth_ticket_init(&ticket, free_event);
        CHECK_OK(berth_event_wait(port, &ticket, event, event));
        CHECK_OK(berth_event_set(event));
        LATCH_AWAIT(&freed, round);
    }
    CHECK_OK(berth_port_destroy(port));
}

TEST(event, completes_inline_within_the_budget)
{
    berth_port *port = port_with_workers(1);
    berth_event event = {0};
    struct op op = {0};
    CHECK_OK(berth_event_set(&event));
    for (int i = 0; i < 2 * (BERTH_INLINE_BUDGET + 1); i++) {
        berth_completion result = {0};
        berth_ticket *ticket = berth_with_inline(op_ticket(&op), &result);
        berth_status status = berth_event_wait(port, ticket, &event, &event);
        bool queued = i % (BERTH_INLINE_BUDGET + 1) == BERTH_INLINE_BUDGET;
        CHECK_STATUS(status, queued ? BERTH_OK : BERTH_DONE);
        result = queued ? op_await(&op) : result;
        CHECK(result.ticket == &op.ticket && result.key == &event && !result.status);
    }
    CHECK_OK(berth_port_destroy(port));
}

TEST(mutex, passes_to_its_waiters_in_order_and_over_those_that_gave_up)
{
    berth_port *port = port_with_workers(1);
    berth_handle *owner = group_open(port);
    berth_mutex mutex = {0};
    struct op ops[5] = {0};
    CHECK_INVALID(berth_mutex_unlock(&mutex));
    CHECK_OK(berth_mutex_try_lock(&mutex));
    for (size_t i = 0; i < COUNT_OF(ops); i++)
        op_ticket(&ops[i]);
    berth_with_owner(&ops[2].ticket, owner);
    berth_with_timeout(&ops[3].ticket, BERTH_MILLISECOND);
    for (size_t i = 0; i < COUNT_OF(ops); i++)
        CHECK_OK(berth_mutex_lock(port, &ops[i].ticket, NULL, &mutex));
    CHECK_OK(op_cancel(&ops[0]));
    close_and_wait(owner);
    CHECK_STATUS(op_await(&ops[0]).status, BERTH_CANCELLED);
    CHECK_STATUS(op_await(&ops[2]).status, BERTH_CANCELLED);
    CHECK_STATUS(op_await(&ops[3]).status, BERTH_TIMED_OUT);

    CHECK_OK(berth_mutex_unlock(&mutex));
    CHECK_STATUS(berth_mutex_try_lock(&mutex), BERTH_TIMED_OUT);
    CHECK_OK(op_await(&ops[1]).status);
    CHECK(berth_ticket_id(&ops[4].ticket));
    CHECK_OK(berth_mutex_unlock(&mutex));
    CHECK_OK(op_await(&ops[4]).status);
    CHECK_OK(berth_mutex_unlock(&mutex));
    CHECK_OK(berth_mutex_try_lock(&mutex));
    CHECK_OK(berth_port_destroy(port));
}

TEST(mutex, is_not_taken_by_a_refused_call_or_after_a_shutdown)
{
    berth_port *port = port_with_workers(1);
    berth_handle *owner = group_open(port);
    berth_mutex mutex = {0};
    berth_completion result;
    struct op op = {0};
    CHECK_INVALID(berth_mutex_lock(port, op_ticket(&op), NULL, NULL));
    CHECK_INVALID(berth_mutex_lock(NULL, berth_with_inline(op_ticket(&op), &result), NULL, &mutex));
    CHECK_INVALID(berth_mutex_lock(port, NULL, NULL, &mutex));
    berth_handle_retain(owner);
    CHECK_OK(berth_close(owner, NULL));
    berth_ticket *owned = berth_with_inline(berth_with_owner(op_ticket(&op), owner), &result);
    CHECK_STATUS(berth_mutex_lock(port, owned, NULL, &mutex), BERTH_CLOSING);
    berth_handle_release(owner);

    CHECK_OK(berth_mutex_try_lock(&mutex));
    CHECK_OK(berth_mutex_lock(port, op_ticket(&op), NULL, &mutex));
    CHECK_OK(berth_port_retain(port));
    berth_port_shutdown(port);
    CHECK_STATUS(op_await(&op).status, BERTH_CANCELLED);
    CHECK_OK(berth_mutex_unlock(&mutex));
    CHECK_STATUS(berth_mutex_lock(port, berth_with_inline(op_ticket(&op), &result), NULL, &mutex),
                 BERTH_SHUT_DOWN);
    CHECK_OK(berth_mutex_try_lock(&mutex));
    berth_port_release(port);
    CHECK_OK(berth_port_destroy(port));
}

struct adder {
    berth_task task;
    berth_mutex *mutex;
    unsigned *sum, seen, left;
    berth_context *context;
};

static BERTH_TASK(add_slowly, struct adder, a)
{
    for (; a->left; a->left--) {
        BERTH_AWAIT(berth_mutex_lock(BERTH_PORT, BERTH_TICKET, NULL, a->mutex));
        CHECK(!a->context || berth_context_current() == a->context);
        a->seen = *a->sum;
        BERTH_AWAIT(berth_task_yield(BERTH_SELF));
        *a->sum = a->seen + 1;
        CHECK_OK(berth_mutex_unlock(a->mutex));
    }
}
BERTH_END

TEST_WITH_WORKERS(mutex, excludes_tasks_across_awaits_ports_and_contexts)
{
    berth_port *ports[] = {port_with_workers(workers), port_with_workers(1)};
    berth_mutex mutex = {0};
    unsigned sum = 0;
    struct adder adders[7];
    berth_context *context = NULL;
    for (size_t i = COUNT_OF(adders); i--;) {
        context = i ? NULL : pumped_context();
        adders[i] = (struct adder){.mutex = &mutex, .sum = &sum, .left = 100, .context = context};
        CHECK_OK(berth_task_start(ports[i % 2], add_slowly(&adders[i])));
    }
    CHECK_OK(pump_until_ended(context, &adders[0].task));
    for (size_t i = 1; i < COUNT_OF(adders); i++)
        CHECK_OK(result_of(&adders[i].task));
    CHECK_EQ(sum, 700);
    CHECK_OK(berth_context_destroy(context));
    CHECK_OK(berth_port_destroy(ports[0]));
    CHECK_OK(berth_port_destroy(ports[1]));
}

TEST(semaphore, gives_permits_in_order_and_keeps_the_rest)
{
    berth_port *port = port_create(1);
    berth_semaphore semaphore = {0};
    berth_ticket tickets[3] = {0};
    for (size_t i = 0; i < COUNT_OF(tickets); i++)
        CHECK_OK(berth_semaphore_acquire(port, &tickets[i], NULL, &semaphore));
    CHECK_OK(berth_semaphore_release(&semaphore, 2));
    CHECK_STATUS(berth_semaphore_try_acquire(&semaphore), BERTH_TIMED_OUT);
    CHECK(wait_one(port).ticket == &tickets[0]);
    CHECK(wait_one(port).ticket == &tickets[1]);
    check_empty(port);
    CHECK_OK(berth_semaphore_release(&semaphore, 2));
    CHECK(wait_one(port).ticket == &tickets[2]);
    CHECK_STATUS(berth_semaphore_release(&semaphore, UINT32_MAX), BERTH_TOO_LARGE);
    CHECK_OK(berth_semaphore_try_acquire(&semaphore));
    CHECK_STATUS(berth_semaphore_try_acquire(&semaphore), BERTH_TIMED_OUT);
    CHECK_INVALID(berth_semaphore_release(NULL, 1));
    leave_and_destroy(port);
}

static void cancel_op(void *op)
{
    op_cancel(op);
}

TEST_WITH_WORKERS(semaphore, cancel_that_races_with_a_release_loses_no_permit)
{
    berth_port *port = port_with_workers(workers);
    berth_semaphore semaphore = {0};
    struct op op = {0};
    for (int round = 0; round < 200; round++) {
        berth_with_timeout(op_ticket(&op), round % 2 ? 20 * BERTH_MICROSECOND : BERTH_FOREVER);
        CHECK_OK(berth_semaphore_acquire(port, &op.ticket, NULL, &semaphore));
        struct thread *canceller = thread_start(cancel_op, &op);
        CHECK_OK(berth_semaphore_release(&semaphore, 1));
        bool taken = op_await(&op).status == BERTH_OK;
        CHECK_STATUS(berth_semaphore_try_acquire(&semaphore), taken ? BERTH_TIMED_OUT : BERTH_OK);
        thread_join(canceller);
    }
    CHECK_OK(berth_port_destroy(port));
}

struct tally {
    berth_lock lock;
    volatile unsigned count;
};

static void count_under_lock(void *argument)
{
    struct tally *tally = argument;
    for (unsigned i = 0; i < 10000; i++) {
        berth_lock_acquire(&tally->lock);
        unsigned before = tally->count;
        if (i % 2000 == 0)
            sleep_ms(1);
        tally->count = before + 1;
        berth_lock_release(&tally->lock);
    }
}

TEST(plain_lock, admits_one_thread_at_a_time)
{
    struct tally tally = {0};
    struct thread *threads[4];
    CHECK_OK(berth_lock_try_acquire(&tally.lock));
    CHECK_STATUS(berth_lock_try_acquire(&tally.lock), BERTH_TIMED_OUT);
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        threads[i] = thread_start(count_under_lock, &tally);
    berth_lock_release(&tally.lock);
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        thread_join(threads[i]);
    CHECK_EQ(tally.count, COUNT_OF(threads) * 10000);
}

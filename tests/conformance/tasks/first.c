/* Awaiting the first of several operations. */
#include "../io/links.h"
#include "tasks.h"

struct chooser {
    berth_task task;
    berth_handle *stream;
    berth_event event;
    berth_time delay;
    uint32_t options;
    berth_branch input, news, timer;
    berth_completion result;
    berth_context *resumed_in;
    struct hold *hold;
    char byte;
};

static BERTH_TASK(choose, struct chooser, c)
{
    BERTH_AWAIT_WITH(
        c->options | BERTH_AWAIT_CATCH,
        BERTH_FIRST_OF(
            BERTH_BRANCH(&c->input, berth_recv(c->stream, BERTH_TICKET, &c->byte, 1)),
            BERTH_BRANCH(&c->news, berth_event_wait(BERTH_PORT, BERTH_TICKET, NULL, &c->event)),
            BERTH_BRANCH(&c->timer, berth_task_delay(BERTH_SELF, c->delay))));
    c->result = BERTH_RESULT;
    c->resumed_in = berth_context_current();
    if (c->hold)
        hold_here(c->hold);
    return c->result.status;
}
BERTH_END

static void check_branches(const struct chooser *c, const berth_branch *winner)
{
    const berth_branch *branches[] = {&c->input, &c->news, &c->timer};
    for (size_t i = 0; i < COUNT_OF(branches); i++) {
        CHECK_EQ(branches[i]->won, branches[i] == winner);
        CHECK_STATUS(branches[i]->result.status,
                     branches[i] == winner ? c->result.status : BERTH_CANCELLED);
    }
}

TEST_WITH_LINKS(first_of, any_branch_wins_and_the_others_are_cancelled)
{
    struct chooser c = {.stream = link.reader, .delay = BERTH_MILLISECOND};
    CHECK_OK(run_task(link.port, choose(&c)));
    check_branches(&c, &c.timer);

    c.delay = AN_HOUR;
    CHECK_OK(berth_task_start(link.port, choose(&c)));
    send_traffic(link.writer, 1, 0);
    CHECK_OK(result_of(&c.task));
    check_branches(&c, &c.input);
    CHECK(c.result.bytes == 1 && c.result.handle == link.reader);

    CHECK_OK(berth_task_start(link.port, choose(&c)));
    CHECK_OK(berth_event_set(&c.event));
    CHECK_OK(result_of(&c.task));
    check_branches(&c, &c.news);

    c.delay = 0; /* the event is set, so the timer never starts */
    CHECK_OK(run_task(link.port, choose(&c)));
    check_branches(&c, &c.news);

    c.stream = NULL;
    CHECK_INVALID(run_task(link.port, choose(&c)));
    check_branches(&c, &c.input);
}

TEST_WITH_LINKS(first_of, task_resumes_as_a_handler_of_the_winners_handle)
{
    static struct hold hold;
    struct chooser c = {.stream = link.reader, .delay = AN_HOUR, .hold = &hold};
    struct op send = {0}, close = {0};
    CHECK_OK(berth_task_start(link.port, choose(&c)));
    CHECK_OK(berth_send(link.writer, op_ticket(&send), "x", 1));
    EVENTUALLY(hold.entered);
    CHECK_OK(berth_close(link.reader, op_ticket(&close)));
    settle();
    CHECK(!op_done(&close));
    hold_release(&hold);
    CHECK_OK(op_await(&close).status);
    CHECK_OK(op_await(&send).status);
    CHECK_OK(result_of(&c.task));
}

TEST_WITH_LINKS(first_of, obeys_the_tasks_cancel_deadline_shield_and_context)
{
    struct chooser c = {.stream = link.reader, .delay = AN_HOUR};
    CHECK_OK(berth_task_start(link.port, choose(&c)));
    CHECK_OK(berth_task_cancel(&c.task));
    CHECK_STATUS(result_of(&c.task), BERTH_CANCELLED);
    CHECK_STATUS(run_task(link.port, berth_task_with_timeout(choose(&c), 5 * BERTH_MILLISECOND)),
                 BERTH_TIMED_OUT);
    CHECK_STATUS(run_task(link.port, berth_task_with_timeout(choose(&c), 0)), BERTH_TIMED_OUT);
    check_branches(&c, &c.input);

    berth_context *context = pumped_context();
    c.options = BERTH_AWAIT_SHIELDED;
    CHECK_OK(berth_task_start(link.port, choose(&c)));
    CHECK_OK(berth_task_cancel(&c.task));
    send_traffic(link.writer, 1, 0);
    CHECK_OK(pump_until_ended(context, &c.task));
    CHECK(c.input.won && c.resumed_in == context);
    CHECK_OK(berth_context_destroy(context));
}

struct taker {
    berth_task task;
    berth_channel *channels[2];
    berth_branch branches[2], *second;
    char items[2];
};

static BERTH_TASK(take_either, struct taker, t)
{
    BERTH_AWAIT(BERTH_FIRST_OF(
        BERTH_BRANCH(&t->branches[0], berth_channel_recv(BERTH_PORT, BERTH_TICKET, NULL,
                                                         t->channels[0], &t->items[0])),
        BERTH_BRANCH(t->second, berth_channel_recv(BERTH_PORT, BERTH_TICKET, NULL, t->channels[1],
                                                   &t->items[1]))));
}
BERTH_END

/* Nobody serves the port until both branches are over. */
static void end_both_branches(struct taker *t, bool first_gets_one)
{
    berth_port *port = port_create(1);
    t->second = &t->branches[1];
    for (size_t i = 0; i < 2; i++)
        CHECK_OK(berth_channel_create(1, 1, &t->channels[i]));
    CHECK_OK(berth_task_start(port, take_either(t)));
    if (first_gets_one)
        CHECK_OK(berth_channel_try_send(t->channels[0], "a"));
    CHECK_OK(berth_channel_try_send(t->channels[1], "b"));
    CHECK_OK(berth_task_cancel(&t->task));
    CHECK_OK(berth_port_destroy(port));
    for (size_t i = 0; i < 2; i++)
        CHECK_OK(berth_channel_destroy(t->channels[i]));
    CHECK_OK(berth_task_status(&t->task));
}

TEST(first_of, loser_keeps_what_it_got)
{
    struct taker t = {0};
    end_both_branches(&t, true);
    CHECK(t.branches[0].won && !t.branches[1].won);
    CHECK_OK(t.branches[1].result.status);
    CHECK(t.items[0] == 'a' && t.items[1] == 'b');
}

TEST(first_of, result_wins_over_the_tasks_cancel)
{
    struct taker t = {0};
    end_both_branches(&t, false);
    CHECK(t.branches[1].won && t.items[1] == 'b');
}

struct late {
    berth_task task;
    berth_event soon;
    berth_branch hasty, patient;
};

static berth_status give_up_and_set(struct late *l, berth_ticket *ticket)
{
    CHECK_OK(berth_pend(berth_task_port(&l->task), ticket, NULL));
    CHECK_OK(berth_cancel(ticket, berth_ticket_id(ticket)));
    return berth_event_set(&l->soon);
}

static BERTH_TASK(wait_twice, struct late, l)
{
    BERTH_AWAIT(BERTH_FIRST_OF(
        BERTH_BRANCH(&l->patient, berth_event_wait(BERTH_PORT, BERTH_TICKET, NULL, &l->soon)),
        BERTH_BRANCH(&l->hasty, give_up_and_set(l, BERTH_TICKET))));
}
BERTH_END

TEST(first_of, cancelled_branch_gives_way_to_one_that_succeeded)
{
    berth_port *port = port_create(1);
    struct late l = {0};
    CHECK_OK(berth_task_start(port, wait_twice(&l)));
    CHECK_OK(berth_port_destroy(port));
    CHECK_OK(berth_task_status(&l.task));
    CHECK(l.patient.won && l.hasty.result.status == BERTH_CANCELLED);
}

TEST(first_of, null_or_repeated_branch_is_refused)
{
    berth_port *port = port_with_workers(1);
    struct taker t = {0};
    CHECK_OK(berth_channel_create(1, 1, &t.channels[0]));
    CHECK_INVALID(run_task(port, take_either(&t)));
    t.second = &t.branches[0];
    CHECK_INVALID(run_task(port, take_either(&t)));
    CHECK_OK(berth_channel_destroy(t.channels[0]));
    CHECK_OK(berth_port_destroy(port));
}

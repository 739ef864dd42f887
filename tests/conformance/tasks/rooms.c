/* Serial contexts as rooms, which tasks stay in and connections move between: rule 12. */
#include "tasks.h"

/* Plain variables, so the thread sanitizer checks the hand-over between handlers. */
struct room {
    berth_handle *group;
    berth_context *context;
    atomic_bool occupied;
    unsigned visits;
};

static void room_open(berth_port *port, struct room *room)
{
    room->group = group_open(port);
    CHECK(!berth_handle_context(room->group));
    CHECK_OK(berth_handle_serialize(room->group, NULL));
    room->context = berth_handle_context(room->group);
}

static void visit(struct room *room)
{
    CHECK(room->context && berth_context_current() == room->context);
    CHECK(!atomic_exchange_explicit(&room->occupied, true, memory_order_relaxed));
    if (++room->visits % 200 == 0)
        sleep_ms(1);
    atomic_store_explicit(&room->occupied, false, memory_order_relaxed);
}

static void post_to(berth_handle *owner, berth_ticket *ticket, void *key, uint64_t bytes)
{
    CHECK_OK(berth_post(berth_handle_port(owner), berth_with_owner(ticket, owner), key, bytes));
}

struct guest {
    berth_task task;
    berth_ticket ticket;
    struct room *room, *next_room;
    berth_handle *socket;
    struct latch moved;
    unsigned turns;
    char byte;
};

static berth_status do_nothing(void *key, uint64_t *bytes)
{
    (void)key;
    *bytes = 0;
    return BERTH_OK;
}

static BERTH_TASK(linger, struct guest, g)
{
    for (; g->turns < 40; g->turns++) {
        BERTH_AWAIT(berth_task_delay(BERTH_SELF, BERTH_MICROSECOND));
        visit(g->room);
        BERTH_AWAIT(berth_task_job(BERTH_SELF, NULL, do_nothing));
        visit(g->room);
        BERTH_AWAIT(berth_task_yield(BERTH_SELF));
        visit(g->room);
    }
}
BERTH_END

static void admit(const berth_completion *done)
{
    struct guest *guest = done->key;
    visit(guest->room);
    CHECK_OK(berth_task_start(berth_handle_port(done->handle), linger(guest)));
    CHECK_STATUS(berth_task_wait(&guest->task, PATIENCE), BERTH_WOULD_DEADLOCK);
}

TEST_WITH_WORKERS(room, tasks_stay_where_they_started_even_after_its_last_handle_closes)
{
    berth_port *port = port_with_workers(workers);
    struct room room = {0};
    struct guest guests[6] = {0};
    room_open(port, &room);
    for (size_t i = 0; i < COUNT_OF(guests); i++) {
        guests[i].room = &room;
        post_to(room.group, berth_with_callback(&guests[i].ticket, admit), &guests[i], 0);
    }
    close_and_wait(room.group);
    for (size_t i = 0; i < COUNT_OF(guests); i++)
        CHECK_OK(result_of(&guests[i].task));
    CHECK_EQ(room.visits, COUNT_OF(guests) * (1 + 3 * 40));
    CHECK_OK(berth_port_destroy(port));
}

TEST(room, handler_of_a_wait_for_one_completion_is_in_it_until_it_ends)
{
    berth_port *port = port_create(1);
    struct room room = {0};
    struct gated gated = {0};
    berth_ticket ticket = {0};
    berth_context *kept;
    room_open(port, &room);
    CHECK_OK(berth_context_create_serial(port, room.group, &kept));
    CHECK(kept == room.context);
    post_to(room.group, &ticket, NULL, 0);
    wait_one(port);
    visit(&room);
    CHECK_OK(berth_task_start(port, pass_gate(&gated)));
    berth_port_leave(port);
    CHECK(!berth_context_current());
    CHECK_OK(berth_port_destroy(port));
    CHECK(gated.ended_in == kept);
    CHECK_OK(berth_context_destroy(kept));
}

static void wait_inside(const berth_completion *done)
{
    berth_port *port = berth_handle_port(done->handle);
    struct gated *inside = done->key, *outside = inside + 1;
    berth_context *room = berth_context_current();
    CHECK_OK(berth_task_start(port, pass_gate(inside)));
    open_gate(inside, BERTH_OK);
    open_gate(outside, BERTH_OK);
    berth_completion none;
    EVENTUALLY(berth_port_wait(port, &none, 1, NULL, 0) == BERTH_TIMED_OUT && outside->cleanups);
    CHECK_EQ(inside->cleanups, 0);
    CHECK(berth_context_current() == room && !outside->ended_in);
}

TEST(room, wait_inside_a_handler_runs_other_tasks_but_none_of_the_rooms)
{
    berth_port *port = port_with_workers(1);
    struct room room = {0};
    struct gated tasks[2] = {0};
    berth_ticket ticket = {0};
    room_open(port, &room);
    CHECK_OK(berth_task_start(port, pass_gate(&tasks[1])));
    post_to(room.group, berth_with_callback(&ticket, wait_inside), tasks, 0);
    CHECK_OK(result_of(&tasks[1].task));
    CHECK_OK(result_of(&tasks[0].task));
    CHECK(tasks[0].ended_in == room.context);
    CHECK_OK(berth_port_destroy(port));
}

enum { ROOMS = 3, PLAYERS = 4, MESSAGES = 600 };

static struct room rooms[ROOMS];

struct player {
    berth_handle *handle;
    struct room *room;
    uint64_t next;
    struct latch closed;
    berth_ticket messages[MESSAGES + 1];
};

static void on_message(const berth_completion *done)
{
    struct player *player = done->key;
    visit(player->room);
    CHECK(done->ticket == &player->messages[player->next]);
    if (player->next % 3 == 0 && player->next < MESSAGES) {
        struct room *to = &rooms[player->next / 3 % ROOMS];
        berth_status status = berth_handle_move(player->handle, rooms[0].context);
        if (status != BERTH_CLOSING) {
            CHECK_OK(status);
            player->room = berth_handle_move(player->handle, to->context) ? &rooms[0] : to;
            CHECK(berth_handle_context(player->handle) == player->room->context);
        }
    }
    if (player->next++ == MESSAGES)
        latch_raise(&player->closed);
}

static void play(void *argument)
{
    struct player *player = argument;
    for (size_t i = 0; i < MESSAGES; i++)
        post_to(player->handle, berth_with_callback(&player->messages[i], on_message), player, 0);
}

TEST_WITH_WORKERS(room, moving_handle_keeps_its_order_and_is_in_one_room_at_a_time)
{
    static struct player players[PLAYERS];
    berth_port *port = port_with_workers(workers);
    struct thread *threads[PLAYERS];
    for (size_t i = 0; i < ROOMS; i++)
        room_open(port, &rooms[i]);
    for (size_t i = 0; i < PLAYERS; i++) {
        players[i].handle = group_open(port);
        players[i].room = &rooms[i % ROOMS];
        CHECK_OK(berth_handle_set_key(players[i].handle, &players[i]));
        CHECK_OK(berth_handle_move(players[i].handle, players[i].room->context));
        threads[i] = thread_start(play, &players[i]);
    }
    for (size_t i = 0; i < PLAYERS; i++) {
        thread_join(threads[i]);
        berth_ticket *last = berth_with_callback(&players[i].messages[MESSAGES], on_message);
        CHECK_OK(berth_close(players[i].handle, last));
        LATCH_AWAIT(&players[i].closed, 1);
    }
    CHECK_EQ(rooms[0].visits + rooms[1].visits + rooms[2].visits, PLAYERS * (MESSAGES + 1));
    CHECK_OK(berth_port_destroy(port));
}

TEST(room, pending_and_waiting_completions_follow_a_move_once_the_handler_ends)
{
    berth_port *port = port_with_workers(3);
    struct tcp_pair pair = tcp_pair_open(port);
    struct room lobby = {0}, game = {0};
    struct hold first = {.manner = WAITING}, second = {.manner = WAITING};
    struct op posted = {0}, received = {0}, op = {0};
    char byte;
    room_open(port, &lobby);
    room_open(port, &game);
    CHECK_OK(berth_handle_serialize(pair.server, lobby.group));
    CHECK_OK(berth_recv(pair.server, op_ticket(&received), &byte, 1));
    post_to(pair.server, hold_ticket(&first), NULL, 0);
    post_to(lobby.group, hold_ticket(&second), NULL, 0);
    post_to(pair.server, op_ticket(&posted), NULL, 0);
    CHECK_OK(berth_handle_move(pair.server, game.context));
    settle();
    CHECK(!op_done(&posted));

    /* The lobby stays held. */
    hold_release(&first);
    CHECK_OK(op_await(&posted).status);
    AWAIT_OK(&op, berth_send(pair.client, op_ticket(&op), "x", 1));
    CHECK_EQ(op_await(&received).bytes, 1);
    hold_release(&second);
    CHECK_OK(berth_port_destroy(port));
}

static BERTH_TASK(change_rooms, struct guest, g)
{
    BERTH_AWAIT(berth_task_switch(BERTH_SELF, g->room->context));
    BERTH_AWAIT(berth_recv(g->socket, BERTH_TICKET, &g->byte, 1));
    visit(g->room);
    BERTH_AWAIT(berth_handle_move(g->socket, g->next_room->context));
    BERTH_AWAIT(berth_task_switch(BERTH_SELF, g->next_room->context));
    latch_raise(&g->moved);
    BERTH_AWAIT(berth_recv(g->socket, BERTH_TICKET, &g->byte, 1));
    visit(g->next_room);
}
BERTH_END

TEST(room, task_takes_its_connection_along)
{
    berth_port *port = port_with_workers(2);
    struct tcp_pair pair = tcp_pair_open(port);
    struct room lobby = {0}, game = {0};
    struct guest guest = {.room = &lobby, .next_room = &game, .socket = pair.server};
    struct hold hold = {.manner = WAITING};
    struct op op = {0};
    room_open(port, &lobby);
    room_open(port, &game);
    CHECK_OK(berth_handle_move(pair.server, lobby.context));
    CHECK_OK(berth_task_start(port, change_rooms(&guest)));
    AWAIT_OK(&op, berth_send(pair.client, op_ticket(&op), "a", 1));
    LATCH_AWAIT(&guest.moved, 1);
    post_to(lobby.group, hold_ticket(&hold), NULL, 0);
    EVENTUALLY(hold.entered);
    AWAIT_OK(&op, berth_send(pair.client, op_ticket(&op), "b", 1));
    CHECK_OK(result_of(&guest.task));
    CHECK_EQ(guest.byte, 'b');
    hold_release(&hold);
    CHECK_OK(berth_port_destroy(port));
}

static void count_in_order(const berth_completion *done)
{
    CHECK_EQ(done->bytes, (*(uint64_t *)done->key)++);
}

TEST_WITH_WORKERS(room, one_threads_posts_arrive_in_order_through_any_of_its_handles)
{
    static berth_ticket posts[MESSAGES];
    berth_port *port = port_with_workers(workers);
    berth_handle *doors[] = {group_open(port), group_open(port), group_open(port)};
    uint64_t arrived = 0;
    for (size_t i = 0; i < COUNT_OF(doors); i++)
        CHECK_OK(berth_handle_serialize(doors[i], i ? doors[0] : NULL));
    for (size_t i = 0; i < MESSAGES; i++)
        post_to(doors[i % 3], berth_with_callback(&posts[i], count_in_order), &arrived, i);
    CHECK_OK(berth_port_destroy(port));
    CHECK_EQ(arrived, MESSAGES);
}

TEST(room, move_refuses_what_it_cannot_keep_in_order)
{
    berth_port *port = port_with_workers(1), *other = port_create(1);
    struct room room = {0}, abroad = {0};
    room_open(port, &room);
    room_open(other, &abroad);
    berth_context *pumped = pumped_context();
    berth_handle *connected = tcp_pair_open(port).client;
    CHECK_STATUS(berth_handle_move(connected, room.context), BERTH_IN_USE);
    CHECK_STATUS(berth_handle_move(NULL, room.context), BERTH_INVALID_ARGUMENT);
    CHECK_STATUS(berth_handle_move(room.group, NULL), BERTH_INVALID_ARGUMENT);
    CHECK_STATUS(berth_handle_move(room.group, pumped), BERTH_INVALID_ARGUMENT);
    CHECK_STATUS(berth_handle_move(room.group, abroad.context), BERTH_INVALID_ARGUMENT);
    CHECK(!berth_handle_context(NULL));
    CHECK_OK(berth_context_destroy(pumped));
    CHECK_OK(berth_port_destroy(port));
    CHECK_OK(berth_port_destroy(other));
}

/* Watches that poll. A look is taken only for a read, so each read sees all that came before it. */
#include "sandbox.h"

#include <stdio.h>
#include <string.h>

#define LONG_AGO (1000000000 * (int64_t)BERTH_SECOND)

static berth_handle *poll_open(berth_port *port, const char *name, uint32_t flags,
                               berth_time interval)
{
    struct op op = {0};
    return AWAIT_OK(&op,
                    berth_watch_open_polling(port, op_ticket(&op), NULL, at(name), flags, interval))
        .opened;
}

static void set_time(berth_port *port, const char *name, int64_t modified)
{
    struct op op = {0};
    AWAIT_OK(&op,
             berth_file_set_times(port, op_ticket(&op), NULL, at(name), BERTH_TIME_KEEP, modified));
}

/* An old file is never reported a second time. */
static void make_old_file(berth_port *port, const char *name, size_t size)
{
    make_file(name, size);
    set_time(port, name, LONG_AGO);
}

/* The changes of one look, in order, such as "+added -removed ~modified ! ". */
static const char *next_look(berth_handle *watch)
{
    static berth_change changes[16];
    static char text[512];
    struct op op = {0};
    AWAIT_OK(&op, berth_watch_read(watch, op_ticket(&op), changes, COUNT_OF(changes)));
    for (size_t i = 0, size = 0; i < op.result.bytes; i++)
        size += (size_t)snprintf(text + size, sizeof text - size, "%c%.30s ",
                                 "?+-~!"[changes[i].kind], changes[i].path);
    return text;
}

TEST_IN_SANDBOX(watch_polling, reports_each_kind_of_change_in_a_directory_and_nothing_beneath)
{
    make_directory("inner");
    make_old_file(port, "untouched", 1);
    berth_handle *watch = poll_open(port, "", 0, BERTH_MILLISECOND);
    make_file("inner/hidden", 1);
    make_old_file(port, ODD_NAME, 1);
    CHECK_STR(next_look(watch), "+" ODD_NAME " ");
    make_old_file(port, ODD_NAME, 2);
    CHECK_STR(next_look(watch), "~" ODD_NAME " ");
    set_time(port, ODD_NAME, LONG_AGO / 2);
    CHECK_STR(next_look(watch), "~" ODD_NAME " ");
    move(ODD_NAME, "b");
    CHECK_STR(next_look(watch), "-" ODD_NAME " +b ");
    make_old_file(port, "twin", 1);
    move("twin", "untouched");
    CHECK_STR(next_look(watch), "+untouched ");
}

TEST_IN_SANDBOX(watch_polling, tree_gives_parents_first_and_one_removal_for_a_directory)
{
    make_directory("root");
    make_directory("spare");
    make_old_file(port, "spare/other", 1);
    berth_handle *watch = poll_open(port, "root", BERTH_WATCH_TREE, BERTH_MILLISECOND);
    make_directory("root/a");
    make_directory("root/a/b");
    make_old_file(port, "root/a/b/c", 1);
    CHECK_STR(next_look(watch), "+a +a/b +a/b/c ");
    make_old_file(port, "root/a/b/c", 2);
    CHECK_STR(next_look(watch), "~a/b/c ");
    move("root/a", "away");
    move("spare", "root/a");
    CHECK_STR(next_look(watch), "-a +a +a/other ");
    remove_tree("root/a");
    CHECK_STR(next_look(watch), "-a ");
}

TEST_IN_SANDBOX(watch_polling, follows_its_path_as_other_watches_do)
{
    berth_handle *watch = poll_open(port, "a/name", 0, BERTH_MILLISECOND);
    make_directory("a");
    make_old_file(port, "a/name", 1);
    CHECK_STR(next_look(watch), "+name ");
    make_old_file(port, "a/name", 2);
    CHECK_STR(next_look(watch), "~name ");
    file_remove(port, at("a/name"));
    CHECK_STR(next_look(watch), "-name ");
    make_directory("a/name");
    CHECK_STR(next_look(watch), "! ");
    make_old_file(port, "a/name/in", 1);
    CHECK_STR(next_look(watch), "+in ");
    remove_tree("a");
    CHECK_STR(next_look(watch), "- ");
}

/* As on a file system that keeps whole seconds. The time stays the same, like the size. */
TEST_IN_SANDBOX(watch_polling, does_not_miss_a_write_within_the_tick_of_the_last)
{
    make_file("file", 1);
    int64_t second = (int64_t)BERTH_SECOND;
    int64_t tick = info_at("file", 0).modified / second * second + second;
    set_time(port, "file", tick);
    berth_handle *watch = poll_open(port, "file", 0, 50 * BERTH_MILLISECOND);
    make_file("clock", 1);
    if (info_at("clock", 0).modified >= tick + second)
        sandbox_skip("the machine was held up for the whole tick");
    make_file("file", 1);
    set_time(port, "file", tick);
    CHECK_STR(next_look(watch), "~file ");
}

TEST_IN_SANDBOX(watch_polling, read_between_looks_ends_by_deadline_cancel_or_close)
{
    struct op op = {0};
    CHECK_STATUS(berth_watch_open_polling(port, op_ticket(&op), NULL, at(""), 0, 0),
                 BERTH_INVALID_ARGUMENT);
    berth_handle *watch = poll_open(port, "", 0, AN_HOUR);
    make_file("too soon", 0);
    static berth_change change;
    AWAIT_STATUS(&op,
                 berth_watch_read(watch, berth_with_timeout(op_ticket(&op), 20 * BERTH_MILLISECOND),
                                  &change, 1),
                 BERTH_TIMED_OUT);
    CHECK_OK(berth_watch_read(watch, op_ticket(&op), &change, 1));
    CHECK_OK(op_cancel(&op));
    CHECK_STATUS(op_await(&op).status, BERTH_CANCELLED);
    CHECK_OK(berth_watch_read(watch, op_ticket(&op), &change, 1));
    close_and_wait(watch);
    CHECK_STATUS(op_await(&op).status, BERTH_CANCELLED);
}

TEST_IN_SANDBOX(watch_polling, read_that_waits_sees_a_later_change)
{
    berth_handle *watch = poll_open(port, "", BERTH_WATCH_TREE, BERTH_MILLISECOND);
    struct op op = {0};
    static berth_change change;
    AWAIT_STATUS(&op,
                 berth_watch_read(watch, berth_with_timeout(op_ticket(&op), 20 * BERTH_MILLISECOND),
                                  &change, 1),
                 BERTH_TIMED_OUT);
    CHECK_OK(berth_watch_read(watch, op_ticket(&op), &change, 1));
    make_directory("later");
    CHECK_OK(op_await(&op).status);
    CHECK(change.kind == BERTH_CHANGE_ADDED && !strcmp(change.path, "later"));
    close_and_wait(watch);
}

/* Watching files, directories and trees. */
#include "sandbox.h"

#include <stdlib.h>
#include <string.h>

TEST_IN_SANDBOX(watch, reports_each_kind_of_change_made_before_the_first_read)
{
    berth_handle *watch = watch_open("", 0);
    make_file(ODD_NAME, 0);
    make_file(ODD_NAME, 10);
    move(ODD_NAME, "b c");
    file_remove(port, at("b c"));
    await_change(watch, BERTH_CHANGE_ADDED, ODD_NAME);
    await_change(watch, BERTH_CHANGE_MODIFIED, ODD_NAME);
    await_change(watch, BERTH_CHANGE_REMOVED, ODD_NAME);
    await_change(watch, BERTH_CHANGE_ADDED, "b c");
    await_change(watch, BERTH_CHANGE_REMOVED, "b c");
}

TEST_IN_SANDBOX(watch, reads_wait_and_complete_in_order_with_the_key)
{
    berth_handle *watch = watch_open("", 0);
    CHECK_OK(berth_handle_set_key(watch, port));
    struct op first = {0};
    struct op second = {0};
    static berth_change changes[2];
    CHECK_OK(berth_watch_read(watch, op_ticket(&first), &changes[0], 1));
    CHECK_OK(berth_watch_read(watch, op_ticket(&second), &changes[1], 1));
    make_directory("one");
    make_directory("two");
    CHECK_OK(op_await(&first).status);
    CHECK_OK(op_await(&second).status);
    CHECK(first.result.key == port && first.result.handle == watch);
    CHECK_STR(changes[0].path, "one");
    CHECK_STR(changes[1].path, "two");
}

TEST_IN_SANDBOX(watch, without_the_flag_nothing_beneath_is_reported)
{
    make_directory("inner");
    berth_handle *watch = watch_open("", 0);
    make_file("inner/hidden", 1);
    make_file("last", 0);
    struct op op = {0};
    berth_change change;
    do {
        AWAIT_OK(&op, berth_watch_read(watch, op_ticket(&op), &change, 1));
        CHECK(!strchr(change.path, '/'));
    } while (strcmp(change.path, "last") != 0);
    file_remove(port, at("last"));
}

TEST_IN_SANDBOX(watch, tree_covers_the_directories_that_were_there)
{
    sandbox_need(WATCH_OF_OLD_FOLDERS);
    make_directory("a");
    make_directory("a/" ODD_NAME);
    berth_handle *watch = watch_open("", BERTH_WATCH_TREE);
    make_file("a/" ODD_NAME "/file", 1);
    await_change(watch, BERTH_CHANGE_ADDED, "a/" ODD_NAME "/file");
    file_remove(port, at("a/" ODD_NAME "/file"));
    await_change(watch, BERTH_CHANGE_REMOVED, "a/" ODD_NAME "/file");
}

TEST_IN_SANDBOX(watch, tree_covers_a_new_directory)
{
    berth_handle *watch = watch_open("", BERTH_WATCH_TREE);
    make_directory(ODD_NAME);
    await_change(watch, BERTH_CHANGE_ADDED, ODD_NAME);
    make_file(ODD_NAME "/file", 1);
    await_change(watch, BERTH_CHANGE_ADDED, ODD_NAME "/file");
    file_remove(port, at(ODD_NAME "/file"));
    await_change(watch, BERTH_CHANGE_REMOVED, ODD_NAME "/file");
}

TEST_IN_SANDBOX(watch, nothing_is_missed_in_a_directory_that_fills_before_it_is_seen)
{
    sandbox_need(WATCH_OF_OLD_FOLDERS);
    berth_handle *watch = watch_open("", BERTH_WATCH_TREE);
    make_directory("a");
    make_directory("a/b");
    make_file("a/b/early", 1);
    await_change(watch, BERTH_CHANGE_ADDED, "a");
    await_change(watch, BERTH_CHANGE_ADDED, "a/b");
    await_change(watch, BERTH_CHANGE_ADDED, "a/b/early");
    file_remove(port, at("a/b/early"));
    await_change(watch, BERTH_CHANGE_REMOVED, "a/b/early");
}

TEST_IN_SANDBOX(watch, tree_follows_directories_that_move_in_about_and_out)
{
    sandbox_need(WATCH_OF_MOVED_FOLDERS);
    make_directory("tree");
    make_directory("outside");
    make_directory("outside/deep");
    berth_handle *watch = watch_open("tree", BERTH_WATCH_TREE);
    move("outside", "tree/a");
    await_change(watch, BERTH_CHANGE_ADDED, "a");
    make_directory("tree/new");
    move("tree/a", "tree/new/b");
    await_change(watch, BERTH_CHANGE_REMOVED, "a");
    make_file("tree/new/b/deep/file", 0);
    await_change(watch, BERTH_CHANGE_ADDED, "new/b/deep/file");
    move("tree/new/b", "outside");
    await_change(watch, BERTH_CHANGE_REMOVED, "new/b");
    file_remove(port, at("outside/deep/file"));
    make_file("tree/last", 0);
    struct op op = {0};
    berth_change change;
    do {
        AWAIT_OK(&op, berth_watch_read(watch, op_ticket(&op), &change, 1));
        CHECK(!strstr(change.path, "deep"));
    } while (strcmp(change.path, "last") != 0);
}

TEST_IN_SANDBOX(watch, file_stays_watched_when_it_is_replaced_or_made_again)
{
    make_file(ODD_NAME, 1);
    berth_handle *watch = watch_open(ODD_NAME, BERTH_WATCH_TREE);
    make_file("neighbour", 1);
    struct op op = {0};
    berth_change change;
    for (int i = 0; i < 3; i++) {
        make_file("draft", 2);
        move("draft", ODD_NAME);
        do {
            AWAIT_OK(&op, berth_watch_read(watch, op_ticket(&op), &change, 1));
            CHECK_STR(change.path, ODD_NAME);
        } while (change.kind != BERTH_CHANGE_ADDED);
        make_file(ODD_NAME, 3);
        await_change(watch, BERTH_CHANGE_MODIFIED, ODD_NAME);
    }
    file_remove(port, at(ODD_NAME));
    await_change(watch, BERTH_CHANGE_REMOVED, ODD_NAME);
    make_file(ODD_NAME, 0);
    await_change(watch, BERTH_CHANGE_ADDED, ODD_NAME);
}

TEST_IN_SANDBOX(watch, flood_is_reported_in_full_or_as_a_loss)
{
    enum { FILES = 300, BATCH = 16 };
    char prefix[201] = {0};
    memset(prefix, 'n', sizeof prefix - 1);
    berth_handle *watch = watch_open("", 0);
    for (size_t i = 0; i < FILES; i++) {
        make_directory(numbered(prefix, i));
    }
    berth_change *changes = zeros(BATCH * sizeof *changes);
    struct op op = {0};
    bool lost = false;
    for (size_t added = 0; added < FILES && !lost;) {
        AWAIT_OK(&op, berth_watch_read(watch, op_ticket(&op), changes, BATCH));
        for (size_t i = 0; i < op.result.bytes && !lost; i++) {
            lost = changes[i].kind == BERTH_CHANGE_LOST;
            CHECK_STR(changes[i].path, lost ? "" : numbered(prefix, added++));
        }
    }
    free(changes);
    make_file("after", 0);
    await_change(watch, BERTH_CHANGE_ADDED, "after");
    file_remove(port, at("after"));
}

TEST_IN_SANDBOX(watch, cancelled_read_loses_nothing)
{
    berth_handle *watch = watch_open("", 0);
    struct op op = {0};
    berth_change change;
    AWAIT_STATUS(&op, berth_watch_read(watch, berth_with_timeout(op_ticket(&op), 1), &change, 1),
                 BERTH_TIMED_OUT);
    for (size_t i = 0; i < 50; i++) {
        CHECK_OK(berth_watch_read(watch, op_ticket(&op), &change, 1));
        struct op making = {0};
        CHECK_OK(berth_directory_create(port, op_ticket(&making), NULL, at(numbered("", i)), 0777));
        if (i % 2) {
            op_await(&making);
        }
        op_cancel(&op);
        if (op_await(&op).status) {
            CHECK_STATUS(op.result.status, BERTH_CANCELLED);
            AWAIT_OK(&op, berth_watch_read(watch, op_ticket(&op), &change, 1));
        }
        CHECK_STR(change.path, numbered("", i));
        if (i % 2 == 0) {
            op_await(&making);
        }
    }
}

TEST_IN_SANDBOX(watch, close_and_shutdown_cancel_a_read)
{
    berth_handle *closed = watch_open("", BERTH_WATCH_TREE);
    berth_handle *other = watch_open("", BERTH_WATCH_TREE);
    struct op op = {0};
    berth_change change;
    CHECK_OK(berth_watch_read(closed, op_ticket(&op), &change, 1));
    close_and_wait(closed);
    CHECK_STATUS(op_await(&op).status, BERTH_CANCELLED);
    CHECK_OK(berth_watch_read(other, op_ticket(&op), &change, 1));
    berth_port_shutdown(port);
    CHECK_STATUS(op_await(&op).status, BERTH_CANCELLED);
}

TEST_IN_SANDBOX(watch, directory_that_is_moved_in_is_reported_with_its_contents)
{
    make_directory("tree");
    make_directory("outside");
    make_directory("outside/deep");
    make_file("outside/deep/" ODD_NAME, 1);
    berth_handle *watch = watch_open("tree", BERTH_WATCH_TREE);
    move("outside", "tree/a");
    await_change(watch, BERTH_CHANGE_ADDED, "a");
    await_change(watch, BERTH_CHANGE_ADDED, "a/deep");
    await_change(watch, BERTH_CHANGE_ADDED, "a/deep/" ODD_NAME);
    file_remove(port, at("tree/a/deep/" ODD_NAME));
}

/* The name is free again although no read is in flight. */
TEST_IN_SANDBOX(watch, directory_stays_watched_when_it_is_removed_and_made_again)
{
    sandbox_need(WATCH_OF_REMOVAL);
    make_directory("tree");
    berth_handle *watch = watch_open("tree", BERTH_WATCH_TREE);
    struct op op = {0};
    AWAIT_OK(&op, berth_directory_remove(port, op_ticket(&op), NULL, at("tree")));
    EVENTUALLY(
        !AWAIT(&op, berth_directory_create(port, op_ticket(&op), NULL, at("tree"), 0777)).status);
    await_addition_after_loss(watch, "tree");
    remove_tree("tree");
    await_change(watch, BERTH_CHANGE_REMOVED, "");
}

TEST_IN_SANDBOX(watch, directory_is_whichever_has_the_path)
{
    make_directory("tree");
    make_directory("next");
    berth_handle *watch = watch_open("tree", 0);
    move("tree", "old");
    await_change(watch, BERTH_CHANGE_REMOVED, "");
    make_file("old/unseen", 0);
    move("next", "tree");
    await_addition_after_loss(watch, "tree");
    file_remove(port, at("old/unseen"));
}

TEST_IN_SANDBOX(watch, file_need_not_exist_yet_nor_its_directories)
{
    berth_handle *near = watch_open(ODD_NAME, 0);
    berth_handle *far = watch_open("a/./b/../b/file", 0);
    make_file(ODD_NAME, 0);
    await_change(near, BERTH_CHANGE_ADDED, ODD_NAME);
    make_file(ODD_NAME, 1);
    await_change(near, BERTH_CHANGE_MODIFIED, ODD_NAME);
    make_directory("a");
    make_directory("a/b");
    make_file("a/b/file", 0);
    await_change(far, BERTH_CHANGE_ADDED, "file");
    file_remove(port, at("a/b/file"));
    await_change(far, BERTH_CHANGE_REMOVED, "file");
}

TEST_IN_SANDBOX(watch, file_is_followed_when_its_directory_is_replaced)
{
    make_directory("etc");
    make_file("etc/settings", 1);
    make_directory("next");
    make_file("next/settings", 2);
    berth_handle *watch = watch_open("etc/settings", 0);
    move("etc", "old");
    await_change(watch, BERTH_CHANGE_REMOVED, "settings");
    move("next", "etc");
    await_change(watch, BERTH_CHANGE_ADDED, "settings");
    file_remove(port, at("etc/settings"));
    await_change(watch, BERTH_CHANGE_REMOVED, "settings");
}

/* As Kubernetes updates a mounted setting. */
TEST_IN_SANDBOX(watch, follows_links_that_are_swapped)
{
    make_directory("v0");
    make_file("v0/real", 1);
    make_link("v0", "current");
    make_link("current/real", "settings");
    berth_handle *file = watch_open("settings", 0);
    berth_handle *directory = watch_open("current", 0);
    for (size_t version = 1; version <= 2; version++) {
        make_directory(numbered("v", version));
        make_file(version == 1 ? "v1/real" : "v2/real", 1);
        make_link(numbered("v", version), "next");
        if (on_windows()) {
            file_remove(port, at("current")); /* no rename replaces a link to a directory */
        }
        move("next", "current");
        remove_tree(numbered("v", version - 1));
        await_change(file, BERTH_CHANGE_ADDED, "settings");
        await_addition_after_loss(directory, "current");
        make_file("current/real", 2);
        await_change(file, BERTH_CHANGE_MODIFIED, "settings");
    }
}

TEST_IN_SANDBOX(watch, loop_of_links_is_a_file_that_is_not_there)
{
    make_link("b", "a");
    make_link("a", "b");
    berth_handle *watch = watch_open("a", 0);
    file_remove(port, at("b"));
    make_file("b", 0);
    await_change(watch, BERTH_CHANGE_ADDED, "a");
}

TEST_IN_SANDBOX(watch, file_is_heard_through_its_other_names)
{
    SKIP_UNDER_GVISOR("it does not tell of a write through another name");
    sandbox_need(FILE_NAME_LISTS);
    make_directory("host");
    make_file("host/real", 1);
    struct op op = {0};
    AWAIT_OK(&op, berth_link_create(port, op_ticket(&op), NULL, at("host/real"), at("settings"),
                                    BERTH_LINK_HARD));
    berth_handle *watch = watch_open("settings", 0);
    make_file("host/real", 2);
    await_change(watch, BERTH_CHANGE_MODIFIED, "settings");
}

/* More than a user has inotify instances by default. */
TEST_IN_SANDBOX(watch, many_share_what_they_need_and_each_hears_its_own)
{
    enum { FILES = 200 };
    berth_handle *watches[FILES];
    size_t descriptors = 0;
    for (size_t i = 0; i < FILES; i++) {
        watches[i] = watch_open(numbered("file", i), 0);
        descriptors = i ? descriptors : process_descriptors();
    }
    CHECK_LE(process_descriptors(), descriptors + FILES / 4);
    for (size_t i = 0; i < FILES; i += 2) {
        close_and_wait(watches[i]);
    }
    for (size_t i = 0; i < FILES; i++) {
        make_file(numbered("file", i), 0);
    }
    struct op op = {0};
    berth_change change;
    for (size_t i = 1; i < FILES; i += 2) {
        AWAIT_OK(&op, berth_watch_read(watches[i], op_ticket(&op), &change, 1));
        CHECK_STR(change.path, numbered("file", i));
        file_remove(port, at(change.path));
    }
}

TEST_IN_SANDBOX(watch, bad_arguments_are_refused)
{
    struct op op = {0};
    berth_change change;
    CHECK_INVALID(berth_watch_open(port, op_ticket(&op), NULL, NULL, 0));
    CHECK_INVALID(berth_watch_open(port, op_ticket(&op), NULL, "", 0));
    CHECK_INVALID(berth_watch_open(port, op_ticket(&op), NULL, at(""), 2));
    CHECK_INVALID(berth_watch_open(NULL, op_ticket(&op), NULL, at(""), 0));
    char name[300] = {0};
    memset(name, 'n', sizeof name - 1);
    AWAIT_STATUS(&op, berth_watch_open(port, op_ticket(&op), NULL, at(name), 0),
                 BERTH_NAME_TOO_LONG);
    CHECK(!op.result.opened);
    berth_handle *watch = watch_open("", 0);
    CHECK_INVALID(berth_watch_read(watch, op_ticket(&op), NULL, 1));
    CHECK_INVALID(berth_watch_read(watch, op_ticket(&op), &change, 0));
    CHECK_INVALID(berth_watch_read(group_open(port), op_ticket(&op), &change, 1));
    CHECK_INVALID(berth_recv(watch, op_ticket(&op), &change, sizeof change));
}

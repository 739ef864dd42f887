/* What only Linux has, or can be made to do quickly. */
#include "sandbox.h"

#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

bool exchange_at_once(const char *first, const char *second)
{
    enum { EXCHANGE = 2 }; /* musl has neither the call nor its flag */
    return !syscall(SYS_renameat2, AT_FDCWD, first, AT_FDCWD, second, EXCHANGE);
}

/* More events than berth keeps for a watch, and than the kernel does by default. */
#define FLOOD (320000 / sizeof(void *))

/* With `stops`, a child makes the flood while this process is stopped, so the kernel's queue fills.
 */
static void flood(bool stops)
{
    const char *files[] = {at("tree/0"), at("tree/1")};
    pid_t parent = getpid();
    pid_t child = stops ? fork() : 0;
    if (child) {
        int status = 1;
        CHECK(waitpid(child, &status, 0) == child && !status);
        return;
    }
    int failed = stops && kill(parent, SIGSTOP);
    for (size_t i = 0; i < FLOOD; i++) {
        failed |= chmod(files[i % 2], 0600);
    }
    if (stops) {
        _exit(kill(parent, SIGCONT) || failed);
    }
    CHECK(!failed);
}

static void overflow(berth_port *port, bool in_the_kernel)
{
    make_directory("tree");
    make_directory("tree/renamed");
    make_directory("tree/leaving");
    make_file("tree/0", 0);
    make_file("tree/1", 0);
    berth_handle *watch = watch_open("tree", BERTH_WATCH_TREE);
    flood(in_the_kernel);
    make_directory("tree/new");
    move("tree/renamed", "tree/new/moved");
    move("tree/leaving", "left");
    await_change(watch, BERTH_CHANGE_LOST, "");
    make_file("left/unseen", 0);
    make_file("tree/new/moved/file", 0);
    struct op op = {0};
    berth_change change;
    AWAIT_OK(&op, berth_watch_read(watch, op_ticket(&op), &change, 1));
    CHECK_STR(change.path, "new/moved/file");
    file_remove(port, at("left/unseen"));
}

TEST_IN_SANDBOX(watch, after_an_overflow_the_tree_is_watched_as_it_now_is)
{
    overflow(port, false);
}

TEST_IN_SANDBOX(watch, overflow_in_the_kernel_is_a_loss_too)
{
    overflow(port, true);
}

TEST_IN_SANDBOX(watch, flood_for_a_watch_that_is_not_read_costs_another_nothing)
{
    make_directory("tree");
    make_file("tree/0", 0);
    make_file("tree/1", 0);
    berth_handle *unread = watch_open("tree", 0);
    berth_handle *other = watch_open("tree/last", 0);
    for (size_t i = 0; i < FLOOD; i++) {
        CHECK(!chmod(at(numbered("tree/", i % 2)), 0600));
        if (i % 1000 == 0) { /* so that the kernel's queue does not fill */
            make_file("tree/last", 0);
            await_change(other, BERTH_CHANGE_ADDED, "last");
            file_remove(port, at("tree/last"));
            await_change(other, BERTH_CHANGE_REMOVED, "last");
        }
    }
    await_change(unread, BERTH_CHANGE_LOST, "");
}

TEST_IN_SANDBOX(watch, more_changes_than_berth_keeps_end_in_a_loss)
{
    char name[400] = "big/";
    memset(name + strlen(name), 'n', 240);
    make_directory("tree");
    make_directory("big");
    make_file("big/first", 0);
    struct op op = {0};
    for (size_t i = 0; i < 4500; i++) {
        AWAIT_OK(&op, berth_link_create(port, op_ticket(&op), NULL, at("big/first"),
                                        at(numbered(name, i)), BERTH_LINK_HARD));
    }
    berth_handle *watch = watch_open("tree", BERTH_WATCH_TREE);
    move("big", "tree/big");
    await_change(watch, BERTH_CHANGE_LOST, "");
    file_remove(port, at("tree/big/first"));
    await_change(watch, BERTH_CHANGE_REMOVED, "big/first");
}

TEST_IN_SANDBOX(watch, tree_follows_no_link)
{
    make_directory("tree");
    make_directory("outside");
    make_link("../outside", "tree/link");
    berth_handle *watch = watch_open("tree", BERTH_WATCH_TREE);
    make_file("outside/unseen", 0);
    make_file("tree/last", 0);
    struct op op = {0};
    berth_change change;
    AWAIT_OK(&op, berth_watch_read(watch, op_ticket(&op), &change, 1));
    CHECK_STR(change.path, "last");
    file_remove(port, at("tree/link"));
}

TEST_IN_SANDBOX(watch, follows_its_path_when_a_directory_above_is_renamed)
{
    make_directory("above");
    make_directory("above/tree");
    make_file("above/tree/file", 0);
    berth_handle *watch = watch_open("above/tree", BERTH_WATCH_TREE);
    move("above", "elsewhere");
    await_change(watch, BERTH_CHANGE_REMOVED, "");
    move("elsewhere", "above");
    await_addition_after_loss(watch, "above/tree");
    /* What was looked for while the tree was away cannot be trusted, though it is the same again.
     */
    move("above", "elsewhere");
    move("elsewhere", "above");
    await_addition_after_loss(watch, "above/tree");
    file_remove(port, at("above/tree/file"));
    await_change(watch, BERTH_CHANGE_REMOVED, "file");
}

TEST_IN_SANDBOX(watch, tree_covers_both_directories_after_an_exchange)
{
    make_directory("live");
    berth_handle *watch = watch_open("", BERTH_WATCH_TREE);
    make_directory("new");
    if (!exchange_at_once(at("new"), at("live"))) {
        sandbox_skip("the file system cannot exchange names");
    }
    make_file("exchanged", 0);
    await_change(watch, BERTH_CHANGE_ADDED, "exchanged");
    make_file("live/a", 0);
    await_change(watch, BERTH_CHANGE_ADDED, "live/a");
    make_file("new/b", 0);
    await_change(watch, BERTH_CHANGE_ADDED, "new/b");
    file_remove(port, at("new/b"));
}

TEST_IN_SANDBOX(watch, outlasts_a_time_with_no_descriptor_free)
{
    make_directory("tree");
    berth_handle *watch = watch_open("tree", BERTH_WATCH_TREE);
    make_directory("tree/new");
    struct rlimit usual;
    CHECK(!getrlimit(RLIMIT_NOFILE, &usual));
    CHECK(!setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, usual.rlim_max}));
    await_change(watch, BERTH_CHANGE_LOST, "");
    CHECK(!setrlimit(RLIMIT_NOFILE, &usual));
    await_addition_after_loss(watch, "tree");
    make_file("tree/new/file", 0);
    await_change(watch, BERTH_CHANGE_ADDED, "new/file");
    file_remove(port, at("tree/new/file"));
}

TEST_IN_SANDBOX(watch, fails_only_while_the_tree_is_too_deep_to_cover)
{
    char name[256] = {0};
    memset(name, 'n', sizeof name - 1);
    make_directory("tree");
    make_directory("deep");
    for (size_t length = 0; length < BERTH_PATH_MAX; length += sizeof name) {
        make_directory("around");
        char inside[sizeof name + 8];
        snprintf(inside, sizeof inside, "around/%s", name);
        move("deep", inside);
        move("around", "deep");
    }
    berth_handle *watch = watch_open("tree", BERTH_WATCH_TREE);
    move("deep", "tree/deep");
    struct op op = {0};
    berth_change change;
    while (!AWAIT(&op, berth_watch_read(watch, op_ticket(&op), &change, 1)).status) {
    }
    CHECK_STATUS(op.result.status, BERTH_NAME_TOO_LONG);
    AWAIT_STATUS(&op, berth_watch_read(watch, op_ticket(&op), &change, 1), BERTH_NAME_TOO_LONG);
    move("tree/deep", "deep");
    await_addition_after_loss(watch, "tree");
    char inside[sizeof name + 8];
    snprintf(inside, sizeof inside, "deep/%s", name);
    while (!rename(at(inside), at("around"))) {
        AWAIT_OK(&op, berth_directory_remove(port, op_ticket(&op), NULL, at("deep")));
        move("around", "deep");
    }
}

static void become_readable(berth_port *port)
{
    make_directory("tree");
    make_directory("tree/shut");
    make_directory("tree/shut/inner");
    make_file("tree/shut/file", 0);
    berth_handle *file = watch_open("tree/shut/file", 0);
    CHECK(!chmod(at("tree/shut"), 0));
    await_change(file, BERTH_CHANGE_LOST, "");
    struct op op = {0};
    AWAIT_STATUS(&op, berth_watch_open(port, op_ticket(&op), NULL, at("tree/shut"), 0),
                 BERTH_ACCESS_DENIED);
    berth_handle *tree = watch_open("tree", BERTH_WATCH_TREE);
    CHECK(!chmod(at("tree/shut"), 0600));
    await_change(tree, BERTH_CHANGE_ADDED, "shut/inner");
    CHECK(!chmod(at("tree/shut"), 0700));
    await_change(file, BERTH_CHANGE_LOST, "");
    make_file("tree/shut/inner/new", 0);
    await_change(tree, BERTH_CHANGE_ADDED, "shut/inner/new");
    file_remove(port, at("tree/shut/file"));
    await_change(file, BERTH_CHANGE_REMOVED, "file");
}

TEST(watch, covers_a_directory_once_it_may_be_read)
{
    enum { NOBODY = 65534 };
    SKIP_UNDER_GVISOR("it watches a directory that may not be read");
    bool was_root = !geteuid();
    if (was_root &&
        (seteuid(NOBODY) || faccessat(AT_FDCWD, temporary_folder(), W_OK, AT_EACCESS))) {
        SKIP("root may read everything, and cannot work as another user here");
    }
    sandbox_run(become_readable);
    CHECK(!was_root || !seteuid(0));
}

static void bind_mount(const char *from, const char *to)
{
    CHECK(!mount(at(from), at(to), NULL, MS_BIND, NULL));
}

static void watch_mounts(berth_port *port)
{
    make_directory("tree");
    make_directory("tree/volume");
    make_file("tree/settings", 0);
    make_directory("host");
    make_file("real", 0);
    berth_handle *tree = watch_open("tree", BERTH_WATCH_TREE);
    berth_handle *file = watch_open("tree/settings", 0);
    bind_mount("real", "tree/settings");
    await_change(file, BERTH_CHANGE_ADDED, "settings");
    await_change(tree, BERTH_CHANGE_LOST, "");
    make_file("real", 1);
    await_change(file, BERTH_CHANGE_MODIFIED, "settings");
    await_change(tree, BERTH_CHANGE_MODIFIED, "settings");
    bind_mount("host", "tree/volume");
    await_change(tree, BERTH_CHANGE_LOST, "");
    make_file("host/new", 0);
    await_change(tree, BERTH_CHANGE_ADDED, "volume/new");
    close_and_wait(tree);
    CHECK(!umount2(at("tree/volume"), MNT_DETACH) && !umount2(at("tree/settings"), MNT_DETACH));
    await_change(file, BERTH_CHANGE_ADDED, "settings");
    file_remove(port, at("real"));
}

TEST(watch, sees_later_mounts_and_writes_to_a_file_that_is_mounted_singly)
{
    SKIP_UNDER_GVISOR("it does not tell of new mounts");
    if (unshare(CLONE_NEWNS) || mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL)) {
        SKIP("this user may not have mounts of its own");
    }
    sandbox_run(watch_mounts);
}

TEST_IN_SANDBOX(attributes, pipes_early_times_and_private_files)
{
    CHECK(!mkfifo(at("fifo"), 0600));
    CHECK_EQ(info_at("fifo", 0).type, BERTH_FILE_TYPE_OTHER);
    struct op op = {0};
    AWAIT_OK(&op, berth_file_set_times(port, op_ticket(&op), NULL, at("fifo"), 0, -1));
    CHECK_EQ(info_at("fifo", 0).modified, -1);
    char path[600];
    AWAIT_OK(&op,
             berth_file_open_temporary(port, op_ticket(&op), NULL, at("a"), path, sizeof path));
    CHECK_EQ(info_at(strrchr(path, '/') + 1, 0).mode, 0600);
    CHECK_EQ(info_at("", 0).mode & 0777, 0700);
}

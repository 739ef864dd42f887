#include "sandbox.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define BATCH 64

static berth_port *port;
static char root[512];
static struct op op;

void sandbox_run(void (*body)(berth_port *))
{
    port = port_with_workers(SEVERAL_WORKERS);
    char prefix[sizeof root];
    snprintf(prefix, sizeof prefix, "%s/berth %s ", temporary_folder(), ODD_NAME);
    AWAIT_OK(&op, berth_directory_create_temporary(port, op_ticket(&op), NULL, prefix, root,
                                                   sizeof root));
    body(port);
    /* Windows cannot remove what the test has left open. */
    CHECK_OK(berth_port_destroy(port));
    port = port_with_workers(1);
    remove_tree("");
    CHECK_OK(berth_port_destroy(port));
}

void sandbox_skip(const char *reason)
{
    remove_tree("");
    CHECK_OK(berth_port_destroy(port));
    SKIP(reason);
}

void sandbox_need(enum behaviour behaviour)
{
    const char *lack = lack_of(behaviour);
    if (lack) {
        sandbox_skip(lack);
    }
}

static char *next_text(void)
{
    static char texts[8][BERTH_PATH_MAX + 1];
    static size_t count;
    return texts[count++ % COUNT_OF(texts)];
}

const char *at(const char *name)
{
    char path[BERTH_PATH_MAX + 1];
    int length = snprintf(path, sizeof path, "%s%s%s", root, *name ? "/" : "", name);
    CHECK_LE(length, BERTH_PATH_MAX);
    return memcpy(next_text(), path, (size_t)length + 1);
}

const char *numbered(const char *prefix, size_t number)
{
    char name[512];
    int length = snprintf(name, sizeof name, "%s%lu", prefix, (unsigned long)number);
    CHECK_LE(length, sizeof name - 1);
    return memcpy(next_text(), name, (size_t)length + 1);
}

void make_file(const char *name, size_t size)
{
    berth_handle *file = file_open(port, at(name), BERTH_FILE_WRITE | BERTH_FILE_CREATE);
    if (size) {
        void *data = zeros(size);
        AWAIT_OK(&op, berth_file_write(file, op_ticket(&op), data, size, 0));
        free(data);
    }
    close_and_wait(file);
}

void make_directory(const char *name)
{
    AWAIT_OK(&op, berth_directory_create(port, op_ticket(&op), NULL, at(name), 0777));
}

void make_link(const char *target, const char *name)
{
    sandbox_need(SYMBOLIC_LINKS);
    AWAIT(&op, berth_link_create(port, op_ticket(&op), NULL, target, at(name), 0));
    if (on_windows() && op.result.status == BERTH_ACCESS_DENIED) {
        sandbox_skip("this user may not make symbolic links");
    }
    CHECK_OK(op.result.status);
}

void move(const char *from, const char *to)
{
    AWAIT_OK(&op, berth_file_rename(port, op_ticket(&op), NULL, at(from), at(to)));
}

/* NOLINTNEXTLINE(misc-no-recursion): a test's trees are shallow. */
void remove_tree(const char *name)
{
    berth_handle *directory = file_open(port, at(name), BERTH_FILE_DIRECTORY);
    berth_directory_entry *entries = zeros(BATCH * sizeof *entries);
    while (!AWAIT(&op, berth_directory_list(directory, op_ticket(&op), entries, BATCH, 0)).status) {
        for (size_t i = 0, count = op.result.bytes; i < count; i++) {
            char inner[BERTH_PATH_MAX + 1];
            snprintf(inner, sizeof inner, "%s%s%s", name, *name ? "/" : "", entries[i].name);
            if (entries[i].info.type == BERTH_FILE_TYPE_DIRECTORY) {
                remove_tree(inner);
            } else {
                file_remove(port, at(inner));
            }
        }
    }
    CHECK_STATUS(op.result.status, BERTH_END_OF_STREAM);
    free(entries);
    close_and_wait(directory);
    AWAIT_OK(&op, berth_directory_remove(port, op_ticket(&op), NULL, at(name)));
}

berth_file_info info_at(const char *name, uint32_t flags)
{
    berth_file_info info;
    AWAIT_OK(&op, berth_file_describe(port, op_ticket(&op), NULL, at(name), flags, &info));
    CHECK_EQ(op.result.bytes, info.size);
    return info;
}

berth_handle *watch_open(const char *name, uint32_t flags)
{
    return AWAIT_OK(&op, berth_watch_open(port, op_ticket(&op), NULL, at(name), flags)).opened;
}

/* Gives false for a loss that is not what is awaited. */
static bool read_until(berth_handle *watch, berth_change_kind kind, const char *path)
{
    berth_change change;
    do {
        CHECK_EQ(AWAIT_OK(&op, berth_watch_read(watch, op_ticket(&op), &change, 1)).bytes, 1);
        if (change.kind == kind && !strcmp(change.path, path)) {
            return true;
        }
    } while (change.kind != BERTH_CHANGE_LOST);
    return false;
}

void await_change(berth_handle *watch, berth_change_kind kind, const char *path)
{
    CHECK_MSG(read_until(watch, kind, path), "changes were lost before '%s'", path);
}

/* One replacement of a directory can be several losses, and each covers what was made before it. */
void await_addition_after_loss(berth_handle *watch, const char *directory)
{
    static size_t files;
    await_change(watch, BERTH_CHANGE_LOST, "");
    char path[64];
    do {
        snprintf(path, sizeof path, "%s/%s", directory, numbered("after loss ", files++));
        make_file(path, 0);
    } while (!read_until(watch, BERTH_CHANGE_ADDED, strrchr(path, '/') + 1));
}

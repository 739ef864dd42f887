/* Seeded series of changes to a tree, read at seeded moments. A copy that is kept up from the
 * changes alone must then equal the real tree. It learns of names only from the changes, looks only
 * at the size of a file that is named, and lists the tree only after a loss. */
#include "sandbox.h"

#include <stdio.h>
#include <string.h>

#define NAME_SIZE 160
#define ENTRIES_MAX 1024
#define CHANGES_MAX 8
#define HELD_MAX 4

typedef struct listing {
    size_t count;
    struct entry {
        char path[NAME_SIZE];
        int64_t size; /* -1 for a directory, and -2 for what is not there */
    } entries[ENTRIES_MAX];
} listing;

static berth_port *model_port;
static berth_handle *watch;
static uint32_t watch_flags;
static uint64_t seed, random_state;
static listing copy, real;
static berth_handle *held[HELD_MAX];
static struct op op, reading;
static bool read_started;
static berth_change changes[CHANGES_MAX];

static unsigned random_below(unsigned limit)
{
    random_state = random_state * 6364136223846793005U + 1442695040888963407U;
    return (unsigned)(random_state >> 33) % limit;
}

static const char *in_tree(const char *path)
{
    char name[NAME_SIZE + 8];
    snprintf(name, sizeof name, "tree/%s", path);
    return at(name);
}

static struct entry *find(listing *list, const char *path)
{
    for (size_t i = 0; i < list->count; i++) {
        if (!strcmp(list->entries[i].path, path)) {
            return &list->entries[i];
        }
    }
    return NULL;
}

static int64_t size_of(const char *path)
{
    berth_file_info info;
    if (AWAIT(&op, berth_file_describe(model_port, op_ticket(&op), NULL, in_tree(path), 0, &info))
            .status) {
        return -2;
    }
    return info.type == BERTH_FILE_TYPE_DIRECTORY ? -1 : (int64_t)info.size;
}

static void add(listing *list, const char *path)
{
    struct entry *entry = find(list, path);
    if (!entry) {
        CHECK(list->count < ENTRIES_MAX && strlen(path) < NAME_SIZE);
        entry = &list->entries[list->count++];
        memcpy(entry->path, path, strlen(path) + 1);
    }
    entry->size = size_of(path);
}

static void remove_with_contents(listing *list, const char *path)
{
    size_t length = strlen(path);
    for (size_t i = list->count; i--;) {
        const char *other = list->entries[i].path;
        if (!length ||
            (!strncmp(other, path, length) && (!other[length] || other[length] == '/'))) {
            list->entries[i] = list->entries[--list->count];
        }
    }
}

static void add_contents(listing *list, const char *directory)
{
    AWAIT(&op, berth_file_open(model_port, op_ticket(&op), NULL, in_tree(directory),
                               BERTH_FILE_DIRECTORY));
    berth_handle *listed = op.result.opened;
    berth_directory_entry entry;
    while (listed &&
           !AWAIT(&op, berth_directory_list(listed, op_ticket(&op), &entry, 1, 0)).status) {
        char path[NAME_SIZE + sizeof entry.name];
        snprintf(path, sizeof path, "%s%s%s", directory, *directory ? "/" : "", entry.name);
        add(list, path);
    }
    if (listed) {
        close_and_wait(listed);
    }
}

static void list_tree(listing *list)
{
    list->count = 0;
    add_contents(list, "");
    for (size_t i = 0; watch_flags && i < list->count; i++) {
        if (list->entries[i].size == -1) {
            add_contents(list, list->entries[i].path);
        }
    }
}

static void start_read(void)
{
    if (!read_started) {
        size_t capacity = 1 + random_below(CHANGES_MAX);
        CHECK_OK(berth_watch_read(watch, op_ticket(&reading), changes, capacity));
        read_started = true;
    }
}

enum outcome { MORE, LOSS, ARRIVAL };

/* Applies what the read gives, and says how that ended: with a loss, or with `awaited` added. */
static enum outcome finish_read(const char *awaited)
{
    read_started = false;
    if (op_await(&reading).status) {
        CHECK_STATUS(reading.result.status, BERTH_CANCELLED);
        return MORE;
    }
    enum outcome outcome = MORE;
    for (const berth_change *change = changes; change < changes + reading.result.bytes; change++) {
        if (change->kind == BERTH_CHANGE_LOST) {
            list_tree(&copy);
            outcome = LOSS;
        } else if (change->kind == BERTH_CHANGE_REMOVED) {
            remove_with_contents(&copy, change->path);
        } else if (change->kind == BERTH_CHANGE_ADDED || find(&copy, change->path)) {
            add(&copy, change->path);
            outcome = strcmp(change->path, awaited) ? outcome : ARRIVAL;
        }
    }
    return outcome;
}

static void read_or_cancel(void)
{
    if (!read_started) {
        start_read();
        return;
    }
    if (!op_done(&reading)) {
        if (random_below(2)) {
            return;
        }
        op_cancel(&reading);
    }
    finish_read("");
}

/* Few names, so that they meet. One path in five is outside the tree. */
static const char *random_path(void)
{
    char name[NAME_SIZE];
    int length = snprintf(name, sizeof name, "%s", random_below(5) ? "tree" : "outside");
    do {
        name[length++] = '/';
        name[length++] = (char)('a' + random_below(3));
    } while (length < 12 && random_below(2));
    name[length] = '\0';
    return at(name);
}

static berth_status try_move(const char *from, const char *to)
{
    return AWAIT(&op, berth_file_rename(model_port, op_ticket(&op), NULL, from, to)).status;
}

/* In one call if the system has it, and otherwise by way of a third name. */
static void exchange(const char *first, const char *second)
{
    if (random_below(4) && exchange_at_once(first, second)) {
        return;
    }
    const char *aside = at("aside");
    if (!try_move(first, aside)) {
        CHECK_OK(try_move(aside, try_move(second, first) ? first : second));
    }
}

static void write_to(const char *path)
{
    static const char data[64];
    uint32_t flags = BERTH_FILE_WRITE | BERTH_FILE_CREATE | BERTH_FILE_TRUNCATE;
    berth_handle *file =
        AWAIT(&op, berth_file_open(model_port, op_ticket(&op), NULL, path, flags)).opened;
    if (file) {
        AWAIT_OK(&op, berth_file_write(file, op_ticket(&op), data, 1 + random_below(64), 0));
        close_and_wait(file);
    }
}

static void hold(berth_handle **place, const char *path)
{
    if (*place) {
        close_and_wait(*place);
    }
    *place = path ? AWAIT(&op, berth_file_open(model_port, op_ticket(&op), NULL, path,
                                               BERTH_FILE_DIRECTORY))
                        .opened
                  : NULL;
}

static void release_held(void)
{
    for (size_t i = 0; i < HELD_MAX; i++) {
        hold(&held[i], NULL);
    }
}

/* Many of these fail, which changes nothing. */
static void change_something(void)
{
    const char *path = random_path();
    unsigned choice = random_below(100);
    if (choice < 28) {
        AWAIT(&op, berth_directory_create(model_port, op_ticket(&op), NULL, path, 0777));
    } else if (choice < 40) {
        write_to(path);
    } else if (choice < 58) {
        try_move(path, random_path());
    } else if (choice < 74) {
        exchange(path, random_path());
    } else if (choice < 84) {
        AWAIT(&op, berth_file_remove(model_port, op_ticket(&op), NULL, path));
    } else if (choice < 94) {
        AWAIT(&op, berth_directory_remove(model_port, op_ticket(&op), NULL, path));
    } else if (choice < 99 || random_below(2)) {
        hold(&held[random_below(HELD_MAX)], path);
    } else {
        exchange(at("tree"), at("outside"));
    }
}

/* Changes come in order, so once a new file has been reported, so has everything before it. */
static void catch_up(void)
{
    static size_t markers;
    for (enum outcome outcome = LOSS; outcome == LOSS;) {
        char marker[32];
        snprintf(marker, sizeof marker, "%s", numbered("marker ", markers++));
        AWAIT_OK(&op,
                 berth_directory_create(model_port, op_ticket(&op), NULL, in_tree(marker), 0777));
        do {
            start_read();
            outcome = finish_read(marker);
        } while (outcome == MORE);
        if (outcome == ARRIVAL) {
            list_tree(&real);
        }
        AWAIT_OK(&op, berth_directory_remove(model_port, op_ticket(&op), NULL, in_tree(marker)));
    }
}

static void check_same(listing *some, listing *others, const char *fault)
{
    for (const struct entry *entry = some->entries; entry < some->entries + some->count; entry++) {
        const struct entry *other = find(others, entry->path);
        CHECK_MSG(other && other->size == entry->size, "seed %lu: the copy %s '%s'",
                  (unsigned long)seed, other ? "is out of date for" : fault, entry->path);
    }
}

static void run_seed(void)
{
    random_state = seed;
    make_directory("tree");
    make_directory("outside");
    watch = watch_open("tree", watch_flags);
    copy.count = 0;
    unsigned reads_in_ten = random_below(3) * random_below(5);
    for (int round = 0; round < 5; round++) {
        for (unsigned left = 1 + random_below(60); left; left--) {
            change_something();
            if (random_below(10) < reads_in_ten) {
                read_or_cancel();
            }
        }
        if (on_windows()) {
            release_held(); /* a removed directory may be listed until then */
        }
        catch_up();
        check_same(&real, &copy, "lacks");
        check_same(&copy, &real, "still has");
    }
    release_held();
    close_and_wait(watch);
    remove_tree("tree");
    remove_tree("outside");
}

static void run_seeds(berth_port *port, uint32_t flags)
{
    model_port = port;
    watch_flags = flags;
    const char *asked = getenv("TEST_WATCH_SEEDS");
    uint64_t seeds = asked ? strtoull(asked, NULL, 10) : calls_are_slow() ? 8 : 100;
    for (seed = 0; seed < seeds; seed++) {
        run_seed();
    }
}

TEST_IN_SANDBOX(watch_model, copy_of_a_tree_stays_equal_to_it)
{
    sandbox_need(WATCH_OF_MOVED_FOLDERS);
    run_seeds(port, BERTH_WATCH_TREE);
}

TEST_IN_SANDBOX(watch_model, copy_of_a_directory_stays_equal_to_it)
{
    run_seeds(port, 0);
}

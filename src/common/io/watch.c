/* Watching a path for changes. */
#include "io/watch.h"

#include <stdlib.h>
#include <string.h>

/* ---- Changes ---- */

#define FIRST_ROOM ((size_t)8192)
#define ROOM_MAX ((size_t)1 << 20)

_Static_assert(FIRST_ROOM >= BERTH_PATH_MAX + 2, "growing once must make room for any record");

static bool make_room(brt_changes *changes, size_t size)
{
    if (size <= changes->room - changes->used) {
        return true;
    }
    size_t room = changes->room ? 2 * changes->room : FIRST_ROOM;
    char *records = room <= ROOM_MAX ? malloc(room) : NULL;
    if (!records) {
        return false;
    }
    if (changes->used) {
        memcpy(records, changes->records, changes->used);
    }
    free(changes->records);
    changes->records = records;
    changes->room = room;
    return true;
}

static bool repeats_newest(const brt_changes *changes, berth_change_kind kind, const char *path)
{
    return changes->used && changes->records[changes->newest] == (char)kind &&
           !strcmp(changes->records + changes->newest + 1, path);
}

/* Once a BERTH_CHANGE_LOST is waiting to be read, later changes need no record. */
void brt_changes_add(brt_changes *changes, berth_change_kind kind, const char *path)
{
    if (changes->lost || repeats_newest(changes, kind, path)) {
        return;
    }
    size_t length = strlen(path);
    if (length > BERTH_PATH_MAX || !make_room(changes, length + 2)) {
        brt_changes_lose(changes);
        return;
    }
    changes->newest = changes->used;
    changes->records[changes->used] = (char)kind;
    memcpy(changes->records + changes->used + 1, path, length + 1);
    changes->used += length + 2;
}

/* Gives the size of the path, with its terminator. */
static size_t fill(berth_change *change, berth_change_kind kind, const char *path)
{
    size_t size = strlen(path) + 1;
    change->kind = kind;
    memset(change->reserved, 0, sizeof change->reserved);
    memcpy(change->path, path, size);
    return size;
}

/* Moves the oldest into `into`, and gives their number. */
static size_t changes_take(brt_changes *changes, berth_change *into, size_t capacity)
{
    size_t count = 0;
    while (count < capacity && changes->next < changes->used) {
        const char *record = changes->records + changes->next;
        changes->next += 1 + fill(&into[count++], (berth_change_kind)record[0], record + 1);
    }
    if (changes->next == changes->used) {
        changes->next = changes->used = 0;
    }
    if (count < capacity && changes->lost) {
        changes->lost = false;
        fill(&into[count++], BERTH_CHANGE_LOST, "");
    }
    return count;
}

static void changes_free(brt_changes *changes)
{
    free(changes->records);
}

/* ---- Routing ---- */

/* As many as Windows follows. Linux stops at 40. */
#define LINKS_MAX 63

/* One resolution of a watch's path. It keeps the marks of the old route for as long as they are the
 * same, and with them their notices. */
struct brt_walk {
    brt_watch *watch;
    brt_list old; /* the rest of the old route */
    bool differs;
    unsigned links;
    char *rest; /* the names to come, in `names` */
    char names[2 * BRT_PATH_SIZE];
    char place[BRT_PATH_SIZE]; /* the directory so far, with no link in it and a closing slash */
    char entry[BRT_PATH_SIZE];
    char target[BRT_PATH_SIZE];
};

static void remove_marks(brt_list *marks)
{
    for (brt_link *link; (link = brt_list_shift(marks));) {
        brt_mark_remove(BRT_MARK_OF(link));
    }
}

berth_status brt_walk_mark(brt_walk *walk, const char *path, brt_scope scope, const char *name)
{
    brt_mark *old = walk->old.first && !walk->differs ? BRT_MARK_OF(walk->old.first) : NULL;
    brt_mark *mark = old;
    berth_status status = brt_mark_add(&walk->watch->inbox, path, scope, name, &mark);
    if (status) {
        return status;
    }
    if (old && mark == old) {
        brt_list_shift(&walk->old);
    } else {
        walk->differs = true;
    }
    brt_list_append(&walk->watch->route, &mark->link);
    return BERTH_OK;
}

static brt_mark *newest_mark(const brt_watch *watch)
{
    return BRT_MARK_OF(watch->route.first->previous);
}

/* Whether a mark has failed because of the one directory or file, and not for lack of something. */
static bool is_refusal(berth_status status)
{
    return status && status != BERTH_NO_MEMORY && status != BERTH_NO_RESOURCES &&
           status != BERTH_TOO_MANY_HANDLES;
}

/* Has the walk go on with `path`, and then with what was left. */
static berth_status turn_to(brt_walk *walk, const char *path)
{
    size_t root = brt_path_root(path);
    size_t length = strlen(path + root);
    size_t left = strlen(walk->rest) + 1;
    if (length + 1 + left > sizeof walk->names || root + 2 > sizeof walk->place) {
        return brt_fail(BERTH_NAME_TOO_LONG, 0);
    }
    if (root) {
        memcpy(walk->place, path, root);
        memcpy(walk->place + root - (path[root - 1] == '/'), "/", 2);
    } else if (*path == '/') {
        walk->place[brt_path_root(walk->place)] = '\0'; /* the top of the same drive */
    }
    memmove(walk->names + length + 1, walk->rest, left);
    memcpy(walk->names, path + root, length);
    walk->names[length] = '/';
    walk->rest = walk->names;
    return BERTH_OK;
}

static void go_up(brt_walk *walk)
{
    size_t length = strlen(walk->place);
    if (length > brt_path_root(walk->place)) {
        walk->place[length - 1] = '\0';
        strrchr(walk->place, '/')[1] = '\0';
    }
}

/* The next name to look up, or null. */
static const char *next_name(brt_walk *walk)
{
    for (;;) {
        char *name = walk->rest + strspn(walk->rest, "/");
        if (!*name) {
            return NULL;
        }
        char *end = name + strcspn(name, "/");
        walk->rest = end + strspn(end, "/");
        *end = '\0';
        if (!strcmp(name, "..")) {
            go_up(walk);
        } else if (strcmp(name, ".") != 0) {
            return name;
        }
    }
}

static berth_status mark_other_names(brt_walk *walk)
{
    berth_status status = brt_walk_mark_other_names(walk, walk->entry);
    return is_refusal(status) ? BERTH_OK : status;
}

/* A directory that may be passed through but not read takes no mark. A directory or link in it
 * tells of its own removal, but nothing would tell of a file's arrival. */
static berth_status look_up(brt_walk *walk, const char *name, brt_found *found)
{
    int length = snprintf(walk->entry, sizeof walk->entry, "%s%s", walk->place, name);
    if ((size_t)length + 2 > sizeof walk->entry || strlen(name) >= BRT_KEY_SIZE) {
        return brt_fail(BERTH_NAME_TOO_LONG, 0);
    }
    berth_status unmarked = brt_walk_mark(walk, walk->place, BRT_SCOPE_NAMES, name);
    int32_t native_error = berth_native_error();
    if (unmarked && (!is_refusal(unmarked) || unmarked == BERTH_NOT_FOUND)) {
        return unmarked;
    }
    berth_status status = brt_path_look(walk->entry, found, walk->target);
    if (status) {
        return status;
    }
    if (!unmarked) {
        brt_mark *mark = newest_mark(walk->watch);
        mark->holds_link = *found == BRT_FOUND_LINK;
        walk->watch->last_name = *walk->rest || mark->holds_link ? NULL : mark;
        return BERTH_OK;
    }
    if (*found == BRT_FOUND_NOTHING || *found == BRT_FOUND_FILE) {
        return brt_fail(unmarked, native_error);
    }
    return *found == BRT_FOUND_LINK ? mark_other_names(walk) : BERTH_OK;
}

static berth_status mark_directory(brt_walk *walk, brt_found *found)
{
    brt_watch *watch = walk->watch;
    brt_scope scope = watch->whole_tree ? BRT_SCOPE_TREE : BRT_SCOPE_ENTRIES;
    berth_status status = brt_walk_mark(walk, walk->place, scope, "");
    watch->root = status ? NULL : newest_mark(watch);
    *found = status == BERTH_ACCESS_DENIED ? BRT_FOUND_DENIAL : BRT_FOUND_DIRECTORY;
    return status == BERTH_ACCESS_DENIED ? BERTH_OK : status;
}

static berth_status walk_names(brt_walk *walk, brt_found *found)
{
    berth_status status = turn_to(walk, walk->watch->path);
    for (const char *name; !status && (name = next_name(walk));) {
        status = look_up(walk, name, found);
        if (status) {
            break;
        }
        if (*found == BRT_FOUND_DIRECTORY) {
            size_t length = strlen(walk->entry);
            memcpy(walk->place, walk->entry, length);
            memcpy(walk->place + length, "/", 2);
        } else if (*found == BRT_FOUND_LINK && walk->links++ < LINKS_MAX) {
            status = turn_to(walk, walk->target);
        } else if (*found == BRT_FOUND_FILE && !*walk->rest) {
            status = brt_walk_mark(walk, walk->place, BRT_SCOPE_ENTRIES, name);
            return status ? status : mark_other_names(walk);
        } else {
            *found = *found == BRT_FOUND_DENIAL ? *found : BRT_FOUND_NOTHING;
            return BERTH_OK;
        }
    }
    return status ? status : mark_directory(walk, found);
}

static void close_tree(brt_watch *watch)
{
    if (watch->tree) {
        brt_tree_close(watch);
        watch->tree = NULL;
    }
}

/* Brings the route and the tree up to date. `*anew` says that the path has led elsewhere. */
static berth_status resolve(brt_watch *watch, brt_found *found, bool *anew)
{
    brt_walk walk = {.watch = watch, .old = watch->route};
    walk.rest = walk.names;
    watch->route = (brt_list){0};
    watch->last_name = watch->root = NULL;
    berth_status status = walk_names(&walk, found);
    /* The directory was removed after its name was marked, so a notice will follow. */
    if (status == BERTH_NOT_FOUND && watch->route.first) {
        *found = BRT_FOUND_NOTHING;
        status = BERTH_OK;
    }
    *anew = walk.differs || walk.old.first || watch->interrupted;
    watch->in_doubt = watch->interrupted = false;
    if (status || *anew) {
        close_tree(watch);
    }
    remove_marks(&walk.old);
    return !status && watch->root && !watch->tree ? brt_tree_open(watch, walk.place) : status;
}

static void record_own(brt_watch *watch, berth_change_kind kind)
{
    brt_changes_add(&watch->changes, kind, strrchr(watch->path, '/') + 1);
}

static void settle_on(brt_watch *watch, brt_found found)
{
    watch->found = found;
    if (found == BRT_FOUND_FILE || found == BRT_FOUND_DIRECTORY) {
        watch->was_directory = found == BRT_FOUND_DIRECTORY;
    }
}

/* Resolves the path again if it is in doubt, and records what has become of it. */
static berth_status follow(brt_watch *watch)
{
    brt_found found = BRT_FOUND_NOTHING;
    bool anew = false;
    if (!watch->in_doubt && !watch->interrupted) {
        return BERTH_OK;
    }
    berth_status status = resolve(watch, &found, &anew);
    if (status || (!anew && found == watch->found)) {
        return status;
    }
    if (found == BRT_FOUND_DIRECTORY || found == BRT_FOUND_DENIAL ||
        watch->found == BRT_FOUND_DENIAL) {
        brt_changes_lose(&watch->changes);
    } else if (watch->found == BRT_FOUND_DIRECTORY) {
        brt_changes_add(&watch->changes, BERTH_CHANGE_REMOVED, "");
    } else if (watch->found == BRT_FOUND_FILE && found == BRT_FOUND_NOTHING) {
        record_own(watch, BERTH_CHANGE_REMOVED);
    }
    if (found == BRT_FOUND_FILE) {
        record_own(watch, BERTH_CHANGE_ADDED);
    }
    settle_on(watch, found);
    return BERTH_OK;
}

static bool is_departure(brt_notice_kind kind)
{
    return kind == BRT_DELETED || kind == BRT_RENAMED_AWAY;
}

void brt_watch_record(brt_watch *watch, brt_notice_kind kind, const char *path)
{
    if (kind == BRT_UNKNOWN_CHANGES) {
        brt_changes_lose(&watch->changes);
        return;
    }
    berth_change_kind change = kind == BRT_APPEARED ? BERTH_CHANGE_ADDED
                               : is_departure(kind) ? BERTH_CHANGE_REMOVED
                                                    : BERTH_CHANGE_MODIFIED;
    brt_changes_add(&watch->changes, change, path);
}

/* The watched file's creation or removal is recorded at once, since it may be undone before the
 * next look. A directory that has newly appeared changes the route, but a file or link that
 * replaces another need not. */
static void doubt_route(brt_watch *watch, const brt_notice *notice)
{
    bool appeared = notice->kind == BRT_APPEARED;
    bool departed = is_departure(notice->kind);
    bool own = notice->mark == watch->last_name && !watch->was_directory && !notice->is_directory;
    if (own && *notice->name && (appeared || departed)) {
        record_own(watch, appeared ? BERTH_CHANGE_ADDED : BERTH_CHANGE_REMOVED);
        watch->found = appeared ? BRT_FOUND_FILE : BRT_FOUND_NOTHING;
    }
    watch->in_doubt = true;
    watch->interrupted |= departed || (appeared && notice->mark->holds_link) ||
                          (own && notice->kind == BRT_UNKNOWN_CHANGES);
}

static berth_status handle_notice(brt_watch *watch, const brt_notice *notice)
{
    const brt_mark *mark = notice->mark;
    if (!mark->source) {
        return BERTH_OK;
    }
    if (notice->kind == BRT_SOURCE_FAILED) {
        return brt_fail(BERTH_TRY_AGAIN, 0);
    }
    bool in_tree = mark->data || mark == watch->root;
    bool ends = is_departure(notice->kind) && !*notice->name && (!in_tree || mark == watch->root);
    if (mark->scope == BRT_SCOPE_NAMES || ends) {
        doubt_route(watch, notice);
        return BERTH_OK;
    }
    /* A file's attributes include its count of links, and who may watch it. */
    watch->in_doubt |= !in_tree && notice->kind != BRT_WRITTEN;
    berth_status status = follow(watch);
    if (status || !mark->source) {
        return status;
    }
    if (in_tree) {
        return brt_tree_notice(watch, notice);
    }
    bool about_file = *notice->name || mark->scope == BRT_SCOPE_OBJECT;
    bool changed = notice->kind == BRT_WRITTEN || notice->kind == BRT_ATTRIBUTES_SET;
    if (watch->found == BRT_FOUND_FILE &&
        ((about_file && changed) || notice->kind == BRT_UNKNOWN_CHANGES)) {
        record_own(watch, BERTH_CHANGE_MODIFIED);
    }
    return BERTH_OK;
}

static berth_status handle_mail(brt_watch *watch, const brt_mail *mail)
{
    BRT_LIST_EACH (link, &mail->notices) {
        berth_status status = handle_notice(watch, BRT_NOTICE_OF(link));
        if (status) {
            return status;
        }
    }
    berth_status status = BERTH_OK;
    if (mail->news & BRT_NEWS_MOUNTS) {
        watch->in_doubt = true;
        status = watch->tree ? brt_tree_check_mounts(watch, &watch->interrupted) : BERTH_OK;
    }
    return status ? status : follow(watch);
}

/* The program gets BERTH_CHANGE_LOST only after the new marks are in place, so its rescan misses
 * nothing. While a shortage lasts, it gets one for each attempt. */
static berth_status start_afresh(brt_watch *watch)
{
    brt_found found = BRT_FOUND_NOTHING;
    bool anew;
    close_tree(watch);
    remove_marks(&watch->route); /* and with them the notices that the loss covers */
    berth_status status = resolve(watch, &found, &anew);
    if (!status) {
        settle_on(watch, found);
    }
    if (!status || brt_is_shortage(status)) {
        brt_changes_lose(&watch->changes);
    }
    return status;
}

/* Turns the notices in the watch's inbox into changes. */
static berth_status watch_update(brt_watch *watch)
{
    brt_mail mail = brt_inbox_take(&watch->inbox);
    berth_status status = watch->behind ? BERTH_OK : handle_mail(watch, &mail);
    if (!status && (watch->behind || (mail.news & BRT_NEWS_OVERFLOW))) {
        status = start_afresh(watch);
    }
    int32_t native_error = berth_native_error();
    watch->behind = status != BERTH_OK;
    if (status) {
        close_tree(watch); /* others may need what it holds */
    }
    brt_mail_free(&mail);
    return status ? brt_fail(status, native_error) : BERTH_OK;
}

static berth_status begin_route(brt_watch *watch, berth_port *port)
{
    brt_found found = BRT_FOUND_NOTHING;
    bool anew;
    berth_status status = brt_inbox_open(&watch->inbox, port);
    status = status ? status : resolve(watch, &found, &anew);
    settle_on(watch, found);
    return !status && found == BRT_FOUND_DENIAL ? BERTH_ACCESS_DENIED : status;
}

/* It may wait for the disk. Its failures go through brt_fail. */
static berth_status watch_make(berth_port *port, const char *path, bool whole_tree,
                               berth_time interval, brt_watch **made)
{
    char absolute[BRT_PATH_SIZE];
    berth_status status = brt_path_absolute(path, absolute);
    if (status) {
        return status;
    }
    size_t length = strlen(absolute);
    while (length > brt_path_root(absolute) && absolute[length - 1] == '/') {
        absolute[--length] = '\0';
    }
    brt_watch *watch = calloc(1, sizeof *watch + length + 1);
    if (!watch) {
        return brt_fail(BERTH_NO_MEMORY, 0);
    }
    memcpy(watch->path, absolute, length + 1);
    watch->whole_tree = watch->was_directory = whole_tree;
    watch->interval = interval;
    status = interval ? brt_poll_update(watch) : begin_route(watch, port);
    if (status) {
        int32_t native_error = berth_native_error();
        brt_watch_free(watch);
        return brt_fail(status, native_error);
    }
    *made = watch;
    return BERTH_OK;
}

void brt_watch_free(brt_watch *watch)
{
    close_tree(watch);
    remove_marks(&watch->route);
    brt_inbox_close(&watch->inbox);
    brt_poll_free(watch);
    changes_free(&watch->changes);
    free(watch);
}

/* ---- Operations ---- */

/* Long, since each attempt after a shortage makes the program scan everything again. */
#define SHORTAGE_PAUSE (250 * BERTH_MILLISECOND)

typedef struct open_args {
    char *path;
    uint32_t flags;
    berth_time interval;
    berth_handle *opened;
} open_args;

BRT_KEYED_ARGS(open_args, open_args_of);

typedef struct read_args {
    berth_change *changes;
    size_t capacity;
} read_args;

BRT_ARGS(read_args, read_args_of);

static brt_result result_of(berth_status status)
{
    return (brt_result){.status = (int)status, .native_error = status ? berth_native_error() : 0};
}

/* It makes the handle too, since a watch cannot be freed under a home's lock. */
brt_result brt_watch_perform_open(brt_op *op)
{
    open_args *args = open_args_of(op);
    berth_port *port = brt_op_port(op);
    brt_watch *watch = NULL;
    berth_status status =
        watch_make(port, args->path, args->flags & BERTH_WATCH_TREE, args->interval, &watch);
    if (!watch) {
        return result_of(status);
    }
    status = brt_handle_attach(port, (brt_identity){.kind = BRT_HANDLE_WATCH}, -1, &args->opened);
    if (status) {
        brt_watch_free(watch);
    } else {
        brt_watch_attach(args->opened, watch);
    }
    return brt_outcome((int)status, 0);
}

static void clean_up_open(brt_op *op)
{
    free(open_args_of(op)->path);
}

static void describe_open(const brt_op *op, berth_completion *completion)
{
    completion->opened = open_args_of(op)->opened;
}

brt_result brt_watch_perform_read(brt_op *op)
{
    brt_watch *watch = brt_watch_of(brt_op_handle(op));
    return result_of(watch->interval ? brt_poll_update(watch) : watch_update(watch));
}

static brt_next start_read(brt_op *op)
{
    brt_watch *watch = brt_watch_of(brt_op_handle(op));
    if (brt_changes_any(&watch->changes)) {
        const read_args *args = read_args_of(op);
        op->done = changes_take(&watch->changes, args->changes, args->capacity);
        return brt_op_end(op, BERTH_OK, 0);
    }
    berth_status failure = watch->failure;
    if (failure) {
        watch->failure = BERTH_OK;
        return brt_is_shortage(failure) ? brt_op_pause(op, SHORTAGE_PAUSE, BERTH_OK)
                                        : brt_op_end(op, failure, watch->native_error);
    }
    if (watch->interval) {
        berth_time now = berth_now();
        return now < watch->next_look ? brt_op_pause(op, watch->next_look - now, BERTH_OK)
                                      : brt_step_start(op);
    }
    return !watch->behind && brt_inbox_await(&watch->inbox, op) ? BRT_UNDER_WAY
                                                                : brt_step_start(op);
}

static bool withdraw_read(brt_op *op)
{
    if (op->phase != BRT_PARKED) {
        return brt_step_withdraw(op);
    }
    brt_wait_queue_remove(&brt_watch_of(brt_op_handle(op))->inbox.reader, op);
    return true;
}

/* If the read has been stopped, what its step found is kept for the next one. */
static brt_next advance_read(brt_op *op, brt_result result)
{
    if (brt_step_failed(result)) {
        brt_watch *watch = brt_watch_of(brt_op_handle(op));
        watch->failure = (berth_status)result.status;
        watch->native_error = result.native_error;
        result = brt_outcome(BERTH_OK, 0);
    }
    return brt_step_classify(op, result, true);
}

static const brt_provider open_provider = {
    .name = "watch_open",
    BRT_SYSTEM_STEPS(brt_system_watch_open),
    .start = brt_step_start,
    .advance = brt_step_advance,
    .clean_up = clean_up_open,
    .describe = describe_open,
};

static const brt_provider read_provider = {
    .name = "watch_read",
    .handles = BRT_ON(WATCH),
    .queue = BRT_INBOUND,
    .system = &brt_system_watch_read,
    .start = start_read,
    .advance = advance_read,
    .withdraw = withdraw_read,
    .memory = {BRT_IN_PLACE(read_args, changes)},
};

static berth_status start_open(berth_port *port, berth_ticket *ticket, void *key, const char *path,
                               open_args given, bool valid)
{
    berth_status status = brt_op_claim(ticket, &open_provider);
    if (status) {
        return status;
    }
    brt_op *op = brt_op_of(ticket);
    open_args *args = open_args_of(op);
    *args = given;
    status = brt_text_copy(path, BERTH_PATH_MAX, &args->path);
    return brt_start_on_port(
        port, op, key, status ? status : brt_unless(valid && given.flags <= BERTH_WATCH_TREE));
}

berth_status berth_watch_open(berth_port *port, berth_ticket *ticket, void *key, const char *path,
                              uint32_t flags)
{
    return start_open(port, ticket, key, path, (open_args){.flags = flags}, true);
}

berth_status berth_watch_open_polling(berth_port *port, berth_ticket *ticket, void *key,
                                      const char *path, uint32_t flags, berth_time interval)
{
    open_args given = {.flags = flags, .interval = interval};
    return start_open(port, ticket, key, path, given, interval > 0);
}

berth_status berth_watch_read(berth_handle *watch, berth_ticket *ticket, berth_change *changes,
                              size_t capacity)
{
    berth_status status = brt_op_claim(ticket, &read_provider);
    if (status) {
        return status;
    }
    brt_op *op = brt_op_of(ticket);
    *read_args_of(op) = (read_args){changes, capacity};
    return brt_start_on_handle(watch, op, brt_unless(changes && capacity));
}

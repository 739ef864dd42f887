#include "io/watch/route.h"

#include "io/watch/poll.h"

#include <stdlib.h>
#include <string.h>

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
    /* A directory has gone since its name was marked, so a notice is to come. */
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

/* A file's own coming and going is recorded at once, since the next look may be too late for it. A
 * directory that has newly appeared changes the route, but a file or link that replaces another
 * need not. */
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

/* The program reads of the loss after this, so its own look misses nothing. While a shortage lasts,
 * a loss for each attempt is all that it can be told. */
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

berth_status brt_watch_update(brt_watch *watch)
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

berth_status brt_watch_make(berth_port *port, const char *path, bool whole_tree,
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
    brt_changes_free(&watch->changes);
    free(watch);
}

/* inotify reports on single directories, so a tree has a node and a mark for each. A new directory
 * is first marked and then scanned: whatever appears in it is found by one or the other.
 *
 * Notices are behind the disk, so a name in one may be gone, or be another directory's by now. The
 * notices that made it so are still to come. Each of them drops what was beneath the name, and the
 * last one scans what is really there. */
#include "io/directory/list.h"
#include "io/watch/route.h"
#include "sys/errors.h"

#include <dirent.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

typedef struct node {
    brt_keyed keyed; /* by parent and name */
    brt_link link;   /* among its parent's */
    brt_list children;
    struct node *parent, *next_to_scan;
    brt_mark *mark;
    bool queued;  /* for a scan */
    bool partial; /* something in or beneath it could not be read */
    char name[];
} node;

#define NODE_OF(pointer) BERTH_CONTAINER_OF(pointer, node, link)

typedef struct brt_tree {
    brt_watch *watch;
    node *root;         /* its name is its whole path, without the closing slash */
    size_t root_length; /* with that slash */
    brt_table nodes;
    node *to_scan;
    uint64_t mounts;                         /* a hash of what is mounted in it */
    brt_list mounted_files;                  /* their marks, whose `data` is the relative path */
    char path[BRT_PATH_SIZE + NAME_MAX + 1]; /* scratch */
} brt_tree;

/* Writes the path of `name`, which may be empty, in `directory`. */
static berth_status find_path(brt_tree *tree, const node *directory, const char *name)
{
    size_t at = 0;
    for (const node *above = directory; above; above = above->parent) {
        at += strlen(above->name) + 1;
    }
    size_t size = strlen(name) + 1;
    if (at + size > sizeof tree->path) {
        return brt_fail(BERTH_NAME_TOO_LONG, ENAMETOOLONG);
    }
    memcpy(tree->path + at, name, size);
    for (; directory; directory = directory->parent) {
        size_t length = strlen(directory->name);
        tree->path[--at] = '/';
        at -= length;
        memcpy(tree->path + at, directory->name, length);
    }
    return BERTH_OK;
}

static void record(brt_tree *tree, brt_notice_kind kind, const node *directory, const char *name)
{
    bool fits = !find_path(tree, directory, name);
    brt_watch_record(tree->watch, fits ? kind : BRT_UNKNOWN_CHANGES,
                     tree->path + tree->root_length);
}

static node *find_child(const brt_tree *tree, const node *parent, const char *name)
{
    uint64_t hash = brt_hash_text((uintptr_t)parent, name);
    for (brt_keyed *at = NULL; (at = brt_table_find(&tree->nodes, hash, at));) {
        node *child = BERTH_CONTAINER_OF(at, node, keyed);
        if (child->parent == parent && !strcmp(child->name, name)) {
            return child;
        }
    }
    return NULL;
}

static node *new_node(brt_tree *tree, node *parent, const char *name, size_t length)
{
    node *made = calloc(1, sizeof *made + length + 1);
    if (!made) {
        return NULL;
    }
    memcpy(made->name, name, length);
    if (!brt_table_add(&tree->nodes, &made->keyed, brt_hash_text((uintptr_t)parent, made->name))) {
        free(made);
        return NULL;
    }
    made->parent = parent;
    if (parent) {
        brt_list_append(&parent->children, &made->link);
    }
    return made;
}

/* Frees `top` and everything beneath it. The root's mark is the route's. */
static void drop(brt_tree *tree, node *top)
{
    for (node *at = top; at;) {
        if (at->children.first) {
            at = NODE_OF(at->children.first);
            continue;
        }
        node *next = at == top ? NULL : at->parent;
        if (at->parent) {
            brt_list_remove(&at->parent->children, &at->link);
            brt_mark_remove(at->mark);
        }
        brt_table_remove(&tree->nodes, &at->keyed);
        free(at);
        at = next;
    }
}

/* A directory that is gone has a notice to come, and so has one that becomes readable. */
static berth_status unless_passing(node *directory, berth_status status)
{
    for (; directory && status == BERTH_ACCESS_DENIED; directory = directory->parent) {
        directory->partial = true;
    }
    return status == BERTH_NOT_FOUND || status == BERTH_ACCESS_DENIED ? BERTH_OK : status;
}

static void queue_scan(brt_tree *tree, node *directory)
{
    if (!directory->queued) {
        directory->queued = true;
        directory->next_to_scan = tree->to_scan;
        tree->to_scan = directory;
    }
}

/* Records an entry's arrival if `reports`. If it may be a directory of the tree, marks it and
 * queues its scan. A listing can give a name twice; the second time has a notice to come. */
static berth_status add_entry(brt_tree *tree, node *parent, const char *name, bool may_be_directory,
                              bool reports)
{
    node *child = find_child(tree, parent, name);
    if (child && child->queued) {
        return BERTH_OK;
    }
    brt_mark *old = child ? child->mark : NULL;
    brt_mark *mark = old;
    berth_status status = BERTH_OK;
    if (may_be_directory && tree->watch->whole_tree) {
        status = find_path(tree, parent, name);
        status = status ? status
                        : brt_mark_add(&tree->watch->inbox, tree->path, BRT_SCOPE_TREE, "", &mark);
    }
    if (child && mark != old) {
        drop(tree, child);
        record(tree, BRT_DELETED, parent, name);
    }
    if (reports) {
        record(tree, BRT_APPEARED, parent, name);
    }
    if (status || mark == old) {
        if (!status && child && child->partial) {
            queue_scan(tree, child);
        }
        return unless_passing(parent, status);
    }
    child = new_node(tree, parent, name, strlen(name));
    if (!child) {
        brt_mark_remove(mark);
        return brt_fail(BERTH_NO_MEMORY, ENOMEM);
    }
    child->mark = mark;
    mark->data = child;
    queue_scan(tree, child);
    return BERTH_OK;
}

static berth_status scan_entries(brt_tree *tree, node *directory, DIR *listing, bool reports)
{
    berth_status status = BERTH_OK;
    while (!status) {
        errno = 0;
        const struct dirent *entry = readdir(listing); /* NOLINT(concurrency-mt-unsafe) */
        if (!entry) {
            return errno ? unless_passing(directory, brt_fail_errno()) : BERTH_OK;
        }
        if (!brt_is_dots(entry->d_name)) {
            bool may_be_directory = entry->d_type == DT_DIR || entry->d_type == DT_UNKNOWN;
            status = add_entry(tree, directory, entry->d_name, may_be_directory, reports);
        }
    }
    return status;
}

static berth_status scan_queued(brt_tree *tree, bool reports)
{
    berth_status status = BERTH_OK;
    while (!status && tree->to_scan) {
        node *directory = tree->to_scan;
        tree->to_scan = directory->next_to_scan;
        directory->queued = directory->partial = false;
        status = find_path(tree, directory, "");
        DIR *listing = status ? NULL : opendir(tree->path);
        if (listing) {
            status = scan_entries(tree, directory, listing, reports);
            closedir(listing);
        } else if (!status) {
            status = unless_passing(directory, brt_fail_errno());
        }
    }
    return status;
}

static berth_status report_entry(brt_tree *tree, node *parent, const char *name, bool is_directory)
{
    berth_status status = add_entry(tree, parent, name, is_directory, true);
    return status ? status : scan_queued(tree, true);
}

/* An exchange of two names is told as two renames, which end with one of them renamed away. */
static berth_status remove_entry(brt_tree *tree, node *parent, const brt_notice *notice)
{
    node *child = find_child(tree, parent, notice->name);
    if (child) {
        drop(tree, child);
    }
    record(tree, notice->kind, parent, notice->name);
    if (notice->kind != BRT_RENAMED_AWAY || find_path(tree, parent, notice->name)) {
        return BERTH_OK;
    }
    struct stat about;
    return lstat(tree->path, &about)
               ? unless_passing(parent, brt_fail_errno())
               : report_entry(tree, parent, notice->name, S_ISDIR(about.st_mode));
}

berth_status brt_tree_notice(brt_watch *watch, const brt_notice *notice)
{
    brt_tree *tree = watch->tree;
    const char *name = notice->name;
    if (notice->mark->scope == BRT_SCOPE_OBJECT) {
        brt_watch_record(watch, BRT_WRITTEN, notice->mark->data);
        return BERTH_OK;
    }
    node *directory = notice->mark == watch->root ? tree->root : notice->mark->data;
    if (notice->kind == BRT_UNKNOWN_CHANGES) {
        watch->interrupted = true; /* it has been unmounted */
        return BERTH_OK;
    }
    if (!*name) {
        if (notice->kind == BRT_ATTRIBUTES_SET && directory->partial) {
            queue_scan(tree, directory);
        }
        return scan_queued(tree, true);
    }
    if (notice->kind == BRT_DELETED || notice->kind == BRT_RENAMED_AWAY) {
        return remove_entry(tree, directory, notice);
    }
    if (notice->kind == BRT_APPEARED) {
        return report_entry(tree, directory, name, notice->is_directory);
    }
    record(tree, notice->kind, directory, name);
    if (!notice->is_directory || !directory->partial) {
        return BERTH_OK;
    }
    berth_status status = add_entry(tree, directory, name, true, false);
    return status ? status : scan_queued(tree, true);
}

/* No directory of the tree hears of a write to a file that is mounted in it singly. */
static berth_status mark_mounted_file(brt_tree *tree, const char *path)
{
    size_t size = strlen(path + tree->root_length) + 1;
    char *relative = malloc(size);
    if (!relative) {
        return brt_fail(BERTH_NO_MEMORY, ENOMEM);
    }
    brt_mark *mark = NULL;
    berth_status status = brt_mark_add(&tree->watch->inbox, path, BRT_SCOPE_OBJECT, "", &mark);
    if (status) {
        free(relative);
        return unless_passing(NULL, status);
    }
    mark->data = memcpy(relative, path + tree->root_length, size);
    brt_list_append(&tree->mounted_files, &mark->link);
    return BERTH_OK;
}

static bool covers(const brt_tree *tree, const char *path)
{
    size_t length = tree->root_length;
    return !strncmp(path, tree->root->name, length - 1) && path[length - 1] == '/' &&
           (tree->watch->whole_tree || !strchr(path + length, '/'));
}

/* The second field of a line of /proc/self/mounts, in place. The kernel writes spaces and the like
 * as a backslash and three octal digits, which musl's getmntent does not undo. */
static const char *mount_point_in(char *line)
{
    char *to = line;
    const char *from = line + strcspn(line, " ");
    for (from += *from != '\0'; *from && *from != ' '; from++) {
        bool escaped = *from == '\\' && strspn(from + 1, "01234567") >= 3;
        *to++ =
            (char)(escaped ? (from[1] - '0') << 6 | (from[2] - '0') << 3 | (from[3] - '0') : *from);
        from += escaped ? 3 : 0;
    }
    *to = '\0';
    return line;
}

/* Gives a hash of what is mounted in the tree, and if `marks`, marks the files among that. */
static berth_status survey_mounts(brt_tree *tree, bool marks, uint64_t *hash)
{
    *hash = 0;
    FILE *table = fopen("/proc/self/mounts", "re");
    if (!table) {
        return unless_passing(NULL, brt_fail_errno());
    }
    berth_status status = BERTH_OK;
    char line[4 * BRT_PATH_SIZE];
    while (!status && fgets(line, sizeof line, table)) {
        const char *point = mount_point_in(line);
        struct stat about;
        if (covers(tree, point) && !lstat(point, &about)) {
            *hash += brt_hash_text(about.st_dev << 32 ^ about.st_ino, point);
            bool is_file = S_ISREG(about.st_mode);
            status = marks && is_file ? mark_mounted_file(tree, point) : BERTH_OK;
        }
    }
    fclose(table);
    return status;
}

berth_status brt_tree_check_mounts(brt_watch *watch, bool *changed)
{
    uint64_t mounts;
    berth_status status = survey_mounts(watch->tree, false, &mounts);
    *changed |= mounts != watch->tree->mounts;
    return status;
}

berth_status brt_tree_open(brt_watch *watch, const char *path)
{
    brt_tree *tree = watch->tree = calloc(1, sizeof *tree);
    if (tree) {
        tree->watch = watch;
        tree->root_length = strlen(path);
        tree->root = new_node(tree, NULL, path, tree->root_length - 1);
    }
    if (!tree || !tree->root) {
        return brt_fail(BERTH_NO_MEMORY, ENOMEM);
    }
    if (watch->whole_tree) {
        queue_scan(tree, tree->root);
    }
    berth_status status = survey_mounts(tree, true, &tree->mounts);
    return status ? status : scan_queued(tree, false);
}

void brt_tree_close(brt_watch *watch)
{
    brt_tree *tree = watch->tree;
    for (brt_link *link; (link = brt_list_shift(&tree->mounted_files));) {
        free(BRT_MARK_OF(link)->data);
        brt_mark_remove(BRT_MARK_OF(link));
    }
    drop(tree, tree->root);
    brt_table_free(&tree->nodes);
    free(tree);
}

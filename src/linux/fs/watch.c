/* Watching with inotify. */
#include "io/watch.h"
#include "fs/fs.h"
#include "io/directory.h"
#include "step/step.h"
#include "sys/errors.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/inotify.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <time.h>

/* ---- Events ----
 * A port's watches share one inotify instance, of which a user has few. A source is one of its
 * watch descriptors. The kernel does not use a number twice, so it also tells files apart. */

#define OWN_EVENTS (IN_ATTRIB | IN_MOVE_SELF | IN_DONT_FOLLOW | IN_MASK_ADD)
#define NAME_EVENTS (OWN_EVENTS | IN_CREATE | IN_DELETE | IN_MOVE | IN_ONLYDIR | IN_EXCL_UNLINK)

#define EVENTS_SIZE 16384

typedef struct brt_listener {
    brt_thread thread;
    int inotify;
    int stop;   /* an eventfd */
    int mounts; /* has priority data after each mount or unmount; -1 if there is no /proc */
    _Alignas(struct inotify_event) char events[EVENTS_SIZE];
} brt_listener;

static brt_source *find_source(const brt_notifier *notifier, int descriptor)
{
    brt_keyed *found = brt_table_find(&notifier->sources, (uint64_t)descriptor, NULL);
    return found ? BERTH_CONTAINER_OF(found, brt_source, keyed) : NULL;
}

static brt_notice_kind kind_of(uint32_t mask)
{
    return mask & (IN_CREATE | IN_MOVED_TO)        ? BRT_APPEARED
           : mask & (IN_DELETE | IN_IGNORED)       ? BRT_DELETED
           : mask & (IN_MOVED_FROM | IN_MOVE_SELF) ? BRT_RENAMED_AWAY
           : mask & IN_MODIFY                      ? BRT_WRITTEN
           : mask & IN_ATTRIB                      ? BRT_ATTRIBUTES_SET
                                                   : BRT_UNKNOWN_CHANGES;
}

static void pass_on(brt_notifier *notifier, const struct inotify_event *event)
{
    if (event->mask & IN_Q_OVERFLOW) {
        brt_notifier_announce(notifier, BRT_NEWS_OVERFLOW);
        return;
    }
    brt_source *source = find_source(notifier, event->wd);
    if (source) {
        brt_source_notify(notifier, source, kind_of(event->mask), event->mask & IN_ISDIR,
                          event->len ? event->name : "");
    }
}

/* Passes on the events that have come by now. */
static void drain(brt_notifier *notifier)
{
    brt_listener *self = notifier->listener;
    int left = 0;
    ioctl(self->inotify, FIONREAD, &left);
    for (ssize_t size; left > 0 && (size = read(self->inotify, self->events, EVENTS_SIZE)) > 0;) {
        left -= (int)size;
        for (size_t at = 0; at < (size_t)size;) {
            const struct inotify_event *event = (const void *)(self->events + at);
            pass_on(notifier, event);
            at += sizeof *event + event->len;
        }
    }
}

static void listen_main(void *argument)
{
    brt_notifier *notifier = argument;
    const brt_listener *self = notifier->listener;
    for (;;) {
        struct pollfd wanted[] = {
            {.fd = self->stop, .events = POLLIN},
            {.fd = self->mounts, .events = POLLPRI},
            {.fd = self->inotify, .events = POLLIN},
        };
        /* poll refuses more descriptors than the limit on open files, which can be lowered. */
        if (poll(wanted, 3, -1) < 0) {
            brt_nap(10 * BERTH_MILLISECOND);
            wanted[0].revents = eventfd_read(self->stop, &(eventfd_t){0}) ? 0 : POLLIN;
        }
        if (wanted[0].revents) {
            return;
        }
        brt_lock_take(&notifier->lock);
        drain(notifier);
        if (wanted[1].revents) {
            brt_notifier_announce(notifier, BRT_NEWS_MOUNTS);
        }
        brt_lock_drop(&notifier->lock);
    }
}

static void free_listener(brt_notifier *notifier)
{
    brt_listener *self = notifier->listener;
    const int descriptors[] = {self->inotify, self->stop, self->mounts};
    for (size_t i = 0; i < 3; i++) {
        if (descriptors[i] >= 0) {
            close(descriptors[i]);
        }
    }
    free(self);
    notifier->listener = NULL;
}

static berth_status open_descriptors(brt_listener *self)
{
    self->stop = self->mounts = -1;
    self->inotify = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
    if (self->inotify < 0) {
        return brt_fail_errno();
    }
    self->stop = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
    if (self->stop < 0) {
        return brt_fail_errno();
    }
    self->mounts = open("/proc/self/mounts", O_RDONLY | O_CLOEXEC);
    return self->mounts < 0 && brt_is_shortage(brt_status_of(errno)) ? brt_fail_errno() : BERTH_OK;
}

berth_status brt_listener_start(brt_notifier *notifier)
{
    brt_listener *self = malloc(sizeof *self);
    if (!self) {
        return brt_fail(BERTH_NO_MEMORY, ENOMEM);
    }
    notifier->listener = self;
    berth_status status = open_descriptors(self);
    status =
        status ? status : brt_thread_start(&self->thread, "berth-notify", listen_main, notifier);
    if (status) {
        free_listener(notifier);
    }
    return status;
}

void brt_listener_stop(brt_notifier *notifier)
{
    eventfd_write(notifier->listener->stop, 1);
    brt_thread_join(&notifier->listener->thread);
    free_listener(notifier);
}

berth_status brt_source_open(brt_notifier *notifier, const char *path, brt_scope scope,
                             brt_source **source)
{
    uint32_t mask = scope == BRT_SCOPE_NAMES    ? NAME_EVENTS
                    : scope == BRT_SCOPE_OBJECT ? OWN_EVENTS | IN_MODIFY
                                                : NAME_EVENTS | IN_MODIFY;
    int descriptor = inotify_add_watch(notifier->listener->inotify, path, mask);
    if (descriptor < 0) {
        /* ENOSPC is the user's limit on watch descriptors. */
        return errno == ENOSPC ? brt_fail(BERTH_NO_RESOURCES, errno) : brt_fail_errno();
    }
    *source = find_source(notifier, descriptor);
    if (*source) {
        drain(notifier); /* so that the new mark hears of nothing earlier */
        return BERTH_OK;
    }
    *source = calloc(1, sizeof **source);
    if (*source && brt_table_add(&notifier->sources, &(*source)->keyed, (uint64_t)descriptor)) {
        return BERTH_OK;
    }
    free(*source);
    inotify_rm_watch(notifier->listener->inotify, descriptor);
    return brt_fail(BERTH_NO_MEMORY, ENOMEM);
}

void brt_source_close(brt_notifier *notifier, brt_source *source)
{
    inotify_rm_watch(notifier->listener->inotify, (int)source->keyed.hash);
    brt_table_remove(&notifier->sources, &source->keyed);
    free(source);
}

void brt_name_key(const char *directory, const char *name, char key[BRT_KEY_SIZE])
{
    (void)directory;
    snprintf(key, BRT_KEY_SIZE, "%s", name);
}

berth_status brt_path_absolute(const char *path, char absolute[BRT_PATH_SIZE])
{
    *absolute = '\0';
    if (*path != '/' && !getcwd(absolute, BRT_PATH_SIZE)) {
        return errno == ERANGE ? brt_fail(BERTH_NAME_TOO_LONG, errno) : brt_fail_errno();
    }
    size_t length = strlen(absolute);
    size_t room = BRT_PATH_SIZE - length;
    bool fits = (size_t)snprintf(absolute + length, room, "%s%s", length ? "/" : "", path) < room;
    return fits ? BERTH_OK : brt_fail(BERTH_NAME_TOO_LONG, ENAMETOOLONG);
}

size_t brt_path_root(const char *path)
{
    return *path == '/';
}

/* If the link is replaced between the two calls, a notice will follow. */
berth_status brt_path_look(const char *path, brt_found *found, char target[BRT_PATH_SIZE])
{
    struct stat about;
    if (lstat(path, &about)) {
        berth_status status = brt_fail_errno();
        *found = status == BERTH_ACCESS_DENIED ? BRT_FOUND_DENIAL : BRT_FOUND_NOTHING;
        return status == BERTH_ACCESS_DENIED || status == BERTH_NOT_FOUND ? BERTH_OK : status;
    }
    *found = S_ISDIR(about.st_mode) ? BRT_FOUND_DIRECTORY : BRT_FOUND_FILE;
    if (S_ISLNK(about.st_mode)) {
        ssize_t length = readlink(path, target, BERTH_PATH_MAX);
        if (length < 0 && errno != ENOENT && errno != EINVAL && errno != ENOTDIR) {
            return brt_fail_errno();
        }
        *found = length < 0 ? BRT_FOUND_NOTHING : BRT_FOUND_LINK;
        target[length < 0 ? 0 : length] = '\0';
    }
    return BERTH_OK;
}

berth_status brt_walk_mark_other_names(brt_walk *walk, const char *path)
{
    return brt_walk_mark(walk, path, BRT_SCOPE_OBJECT, "");
}

brt_watch *brt_watch_of(berth_handle *handle)
{
    return brt_slot_of(handle)->watch;
}

void brt_watch_attach(berth_handle *handle, brt_watch *watch)
{
    brt_slot_of(handle)->watch = watch;
}

const brt_system_op brt_system_watch_open = {.perform = brt_watch_perform_open};
const brt_system_op brt_system_watch_read = {.perform = brt_watch_perform_read};

/* ---- Trees ----
 * inotify reports on single directories, so a tree has a node and a mark for each. A new directory
 * is first marked and then scanned: whatever appears in it is found by one or the other.
 *
 * Notices arrive late, so a name in one may be gone by now, or belong to another directory. The
 * notices of those changes will follow. Each of them drops what was beneath the name, and the last
 * one scans what is really there. */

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

/* Neither error matters: a notice will follow for a directory that is gone, or that becomes
 * readable. */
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
 * queues its scan. A listing can give a name twice; a notice will follow for the second. */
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

/* ---- Polling ----
 * What a watch that polls asks of the system. */

/* A file server says ESTALE of what another machine has just removed. */
static berth_status failure(int error)
{
    bool absent = error == ESTALE || error == ELOOP || error == ENOTDIR;
    return brt_fail(absent ? BERTH_NOT_FOUND : brt_status_of(error), error);
}

berth_status brt_path_describe(const char *path, bool follows, berth_file_info *info)
{
    int error = brt_describe_at(AT_FDCWD, path, follows, info);
    return error ? failure(error) : BERTH_OK;
}

berth_status brt_path_list(const char *path, brt_name_visitor *visit, void *context)
{
    DIR *directory = opendir(path);
    if (!directory) {
        return failure(errno);
    }
    berth_status status = BERTH_OK;
    while (!status) {
        errno = 0;
        const struct dirent *found = readdir(directory);
        if (!found) {
            status = errno ? failure(errno) : BERTH_OK;
            break;
        }
        status = brt_is_dots(found->d_name) ? BERTH_OK : visit(context, found->d_name);
    }
    closedir(directory);
    return status;
}

int64_t brt_file_time_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return now.tv_sec * (int64_t)BERTH_SECOND + now.tv_nsec;
}

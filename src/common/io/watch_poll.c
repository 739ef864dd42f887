/* A watch that polls. */
#include "io/watch.h"

#include "base/arguments.h"

#include <stdlib.h>
#include <string.h>

/* File times come in ticks: of 2 s on the coarsest file systems, and otherwise of the system's
 * timer. A second write within a tick need not change what a look sees. */
#define COARSE_TICK (2 * (int64_t)BERTH_SECOND)
#define FINE_TICK (20 * (int64_t)BERTH_MILLISECOND)

typedef struct entry {
    brt_keyed keyed;
    brt_link link;
    struct entry *parent; /* null for what the path leads to */
    berth_file_info info; /* of type BERTH_FILE_TYPE_UNKNOWN if there is nothing, or a denial */
    bool denied;          /* it cannot be described, or a directory cannot be listed */
    bool unsettled;       /* a file whose tick was not over */
    bool gone;            /* from the next look, with all beneath it */
    char path[];          /* relative to the watch's */
} entry;

typedef struct brt_look {
    brt_table by_path;
    brt_list entries; /* each comes after its parent */
} brt_look;

/* A look that is being taken. */
typedef struct scan {
    brt_look *look;
    int64_t began;
    entry *parent;      /* that is being listed */
    size_t root_length; /* of the watch's path and a slash, which `path` begins with */
    char path[2 * BRT_PATH_SIZE];
} scan;

#define ENTRY_OF(pointer) BERTH_CONTAINER_OF(pointer, entry, link)

static void free_look(brt_look *look)
{
    if (!look) {
        return;
    }
    for (brt_link *link; (link = brt_list_shift(&look->entries));) {
        free(ENTRY_OF(link));
    }
    brt_table_free(&look->by_path);
    free(look);
}

static bool is_directory(const entry *one)
{
    return one->info.type == BERTH_FILE_TYPE_DIRECTORY;
}

static bool is_unsettled(const berth_file_info *info, int64_t now)
{
    int64_t tick = info->modified % (int64_t)BERTH_SECOND ? FINE_TICK : COARSE_TICK;
    return info->type == BERTH_FILE_TYPE_FILE && info->modified > now - tick &&
           info->modified < now + COARSE_TICK;
}

/* Describes `whole`, which is `relative` to the watch, and adds it unless it has gone. */
static berth_status add(scan *self, const char *whole, const char *relative)
{
    berth_file_info info = {0};
    berth_status status = brt_path_describe(whole, !self->parent, &info);
    if (status == BERTH_NOT_FOUND && self->parent) {
        return BERTH_OK;
    }
    if (status && status != BERTH_NOT_FOUND && status != BERTH_ACCESS_DENIED) {
        return status;
    }
    size_t size = strlen(relative) + 1;
    entry *made = malloc(sizeof *made + size);
    if (!made) {
        return brt_fail(BERTH_NO_MEMORY, 0);
    }
    *made = (entry){.parent = self->parent,
                    .info = info,
                    .denied = status == BERTH_ACCESS_DENIED,
                    .unsettled = is_unsettled(&info, self->began)};
    memcpy(made->path, relative, size);
    brt_list_append(&self->look->entries, &made->link);
    bool added = brt_table_add(&self->look->by_path, &made->keyed, brt_hash_text(0, relative));
    return added ? BERTH_OK : brt_fail(BERTH_NO_MEMORY, 0);
}

static berth_status add_name(void *context, const char *name)
{
    scan *self = context;
    char *relative = self->path + self->root_length;
    const char *above = self->parent->path;
    int length = snprintf(relative, BRT_PATH_SIZE, "%s%s%s", above, *above ? "/" : "", name);
    return length < BRT_PATH_SIZE ? add(self, self->path, relative)
                                  : brt_fail(BERTH_NAME_TOO_LONG, 0);
}

/* The list of entries is also the queue of directories to list. */
static berth_status take_look(const brt_watch *watch, brt_look *look)
{
    scan self = {.look = look, .began = brt_file_time_now()};
    size_t length = strlen(watch->path);
    self.root_length = length + (watch->path[length - 1] != '/');
    memcpy(self.path, watch->path, length);
    self.path[length] = '/';
    berth_status status = add(&self, watch->path, "");
    for (brt_link *link = look->entries.first; !status && link;
         link = brt_list_next(&look->entries, link)) {
        entry *one = self.parent = ENTRY_OF(link);
        if (is_directory(one) && (!one->parent || watch->whole_tree)) {
            memcpy(self.path + self.root_length, one->path, strlen(one->path) + 1);
            status = brt_path_list(self.path, add_name, &self);
            one->denied = status == BERTH_ACCESS_DENIED;
            status = one->denied || status == BERTH_NOT_FOUND ? BERTH_OK : status;
        }
    }
    return status;
}

static entry *find(const brt_look *look, const char *path)
{
    uint64_t hash = brt_hash_text(0, path);
    for (brt_keyed *at = NULL; (at = brt_table_find(&look->by_path, hash, at));) {
        entry *one = BERTH_CONTAINER_OF(at, entry, keyed);
        if (!strcmp(one->path, path)) {
            return one;
        }
    }
    return NULL;
}

static bool is_same(const entry *was, const entry *is)
{
    return was->info.type == is->info.type &&
           !memcmp(was->info.id, is->info.id, sizeof is->info.id);
}

/* A directory's time changes with its entries, which are reported separately. */
static bool is_modified(const entry *was, const entry *is)
{
    return was->info.mode != is->info.mode ||
           (!is_directory(is) &&
            (was->info.size != is->info.size || was->info.modified != is->info.modified ||
             (was->unsettled && !is->unsettled)));
}

/* A file that takes the place of another is only an addition. */
static void record_removals(brt_watch *watch, const brt_look *now)
{
    BRT_LIST_EACH (link, &watch->look->entries) {
        entry *was = ENTRY_OF(link);
        if (!was->parent) {
            continue;
        }
        const entry *is = find(now, was->path);
        was->gone = was->parent->gone || !is || (is_directory(was) && !is_same(was, is));
        if (!was->gone || was->parent->gone) {
            continue;
        }
        if (find(now, was->parent->path)->denied) {
            brt_changes_lose(&watch->changes);
        } else {
            brt_changes_add(&watch->changes, BERTH_CHANGE_REMOVED, was->path);
        }
    }
}

static void record_others(brt_watch *watch, const brt_look *now)
{
    BRT_LIST_EACH (link, &now->entries) {
        const entry *is = ENTRY_OF(link);
        const entry *was = find(watch->look, is->path);
        const char *path = is->parent ? is->path : strrchr(watch->path, '/') + 1;
        if (!is->parent && (is_directory(is) || !is->info.type)) {
            continue;
        }
        if (!was || was->gone || !is_same(was, is)) {
            brt_changes_add(&watch->changes, BERTH_CHANGE_ADDED, path);
        } else if (is_modified(was, is)) {
            brt_changes_add(&watch->changes, BERTH_CHANGE_MODIFIED, path);
        }
    }
}

static void record_differences(brt_watch *watch, const brt_look *now)
{
    const entry *was = ENTRY_OF(watch->look->entries.first);
    const entry *is = ENTRY_OF(now->entries.first);
    if (was->denied != is->denied || (is_directory(is) && !is_same(was, is))) {
        brt_changes_lose(&watch->changes);
        return;
    }
    if (is_directory(is)) {
        record_removals(watch, now);
    } else if (is_directory(was)) {
        brt_changes_add(&watch->changes, BERTH_CHANGE_REMOVED, "");
    } else if (was->info.type && !is->info.type) {
        brt_changes_add(&watch->changes, BERTH_CHANGE_REMOVED, strrchr(watch->path, '/') + 1);
    }
    record_others(watch, now);
}

/* A look that fails loses nothing, since the next is compared with the last that succeeded. The
 * loss that follows is only what berth_watch_read promises after a failure. */
berth_status brt_poll_update(brt_watch *watch)
{
    brt_look *now = calloc(1, sizeof *now);
    berth_status status = now ? take_look(watch, now) : brt_fail(BERTH_NO_MEMORY, 0);
    BRT_ASSERT(status || (now && now->entries.first));
    if (!status && !watch->look && ENTRY_OF(now->entries.first)->denied) {
        status = brt_fail(BERTH_ACCESS_DENIED, berth_native_error());
    }
    if (!status && watch->behind) {
        brt_changes_lose(&watch->changes);
    } else if (!status && watch->look) {
        record_differences(watch, now);
    }
    watch->behind = status && (watch->behind || !brt_is_shortage(status));
    free_look(status ? now : watch->look);
    watch->look = status ? watch->look : now;
    watch->next_look = brt_deadline_after(watch->interval);
    return status;
}

void brt_poll_free(brt_watch *watch)
{
    free_look(watch->look);
}

/* Watching a path for changes. */
#ifndef BRT_IO_WATCH_H
#define BRT_IO_WATCH_H

#include "base/list.h"
#include "core/core.h"
#include "io/system.h"
#include "objects/port.h"

#include <berth.h>
#include <stdbool.h>
#include <stdint.h>

/* ---- Hash tables ----
 * An intrusive hash table. Entries may share a key, and any one is removed in constant time.
 * All-zero is empty. */

typedef struct brt_keyed {
    brt_link link;
    uint64_t hash;
} brt_keyed;

typedef struct brt_table {
    brt_list *buckets;
    size_t bucket_count, count;
} brt_table;

uint64_t brt_hash_text(uint64_t seed, const char *text);

/* Gives false if memory is short. */
bool brt_table_add(brt_table *table, brt_keyed *entry, uint64_t hash);
void brt_table_remove(brt_table *table, brt_keyed *entry);

/* The first entry with that hash, or the next one `after` another; or null. */
brt_keyed *brt_table_find(const brt_table *table, uint64_t hash, const brt_keyed *after);

void brt_table_free(brt_table *table);

/* ---- Changes ----
 * The changes that a watch has recorded and the program has yet to read. Its memory is bounded:
 * what does not fit becomes one BERTH_CHANGE_LOST, after the rest. All-zero is empty. */

typedef struct brt_changes {
    char *records; /* each is a byte for the kind, and a terminated path */
    size_t room, used;
    size_t next, newest; /* where those records begin */
    bool lost;
} brt_changes;

static inline bool brt_changes_any(const brt_changes *changes)
{
    return changes->used || changes->lost;
}

static inline void brt_changes_lose(brt_changes *changes)
{
    changes->lost = true;
}

void brt_changes_add(brt_changes *changes, berth_change_kind kind, const char *path);

/* ---- Marks ----
 * How a port's watches share the system's notifications.
 *
 * A *source* is a directory or file that the system reports on. A *mark* is one watch's interest in
 * a source, or in one name in it. The port's *notifier* has a thread that copies each of the
 * system's events, as a *notice*, to the *inbox* of every watch that has a mark for it. That takes
 * no look at the disk, so a watch that is slow, or is not read, holds up no other.
 *
 * The notifier's lock guards its sources, marks and inboxes. It comes before any home's. */

/* Holds the longest name in UTF-8, and its terminator. */
#define BRT_KEY_SIZE 768

typedef enum brt_scope {
    BRT_SCOPE_NAMES,   /* a directory: what its names stand for, and who may use them */
    BRT_SCOPE_ENTRIES, /* also writes to its files */
    BRT_SCOPE_TREE,    /* also, on Windows, everything beneath it */
    BRT_SCOPE_OBJECT   /* on Linux, a file or link under any of its names */
} brt_scope;

typedef enum brt_notice_kind {
    BRT_APPEARED,
    BRT_DELETED,
    BRT_RENAMED_AWAY,
    BRT_WRITTEN,
    BRT_ATTRIBUTES_SET,
    BRT_UNKNOWN_CHANGES,
    BRT_SOURCE_FAILED /* it reports no more events, though it may still exist */
} brt_notice_kind;

/* What concerns a whole inbox. */
enum { BRT_NEWS_OVERFLOW = 1, BRT_NEWS_MOUNTS = 2 };

typedef struct brt_notifier {
    brt_part part;
    brt_lock lock;
    brt_table sources;
    brt_table named_marks; /* by source and key */
    brt_list inboxes;
    struct brt_listener *listener; /* the system's state and thread, from the first watch on */
} brt_notifier;

/* The head of the system's record. */
typedef struct brt_source {
    brt_keyed keyed; /* the system chooses the hash */
    brt_list named, unnamed;
} brt_source;

typedef struct brt_inbox {
    brt_notifier *notifier;
    brt_link link;
    brt_list notices;
    size_t size; /* of the notices */
    unsigned news;

    brt_wait_queue reader; /* its lock, too, guards `filled` against writes */
    bool filled;

    /* The watch's own. Notices may still point to marks that were removed since the last take. */
    brt_list removed;
} brt_inbox;

typedef struct brt_mark {
    brt_keyed keyed;
    brt_link source_link;
    brt_link link;      /* its watch's to use, until the mark is removed */
    brt_source *source; /* null once it is removed */
    brt_inbox *inbox;
    brt_scope scope;
    bool holds_link; /* this and `data` are its watch's too */
    void *data;
    char key[]; /* empty for all names */
} brt_mark;

#define BRT_MARK_OF(pointer) BERTH_CONTAINER_OF(pointer, brt_mark, link)

typedef struct brt_notice {
    brt_link link;
    brt_mark *mark;
    brt_notice_kind kind;
    bool is_directory; /* as far as the system tells */
    char name[];       /* empty for the source itself */
} brt_notice;

#define BRT_NOTICE_OF(pointer) BERTH_CONTAINER_OF(pointer, brt_notice, link)

/* What has been taken out of an inbox. */
typedef struct brt_mail {
    brt_list notices, removed;
    unsigned news;
} brt_mail;

/* For a watch, on one thread at a time and with no lock held. Failures go through brt_fail. */

berth_status brt_inbox_open(brt_inbox *inbox, berth_port *port);
/* Its marks have all been removed. It need not have been opened. */
void brt_inbox_close(brt_inbox *inbox);

brt_mail brt_inbox_take(brt_inbox *inbox);
void brt_mail_free(brt_mail *mail);

/* Marks `name`, or with "" all names, in what `path` now stands for. `*mark` is null, or a mark,
 * which is left there if it is the same as the new one would be. */
berth_status brt_mark_add(brt_inbox *inbox, const char *path, brt_scope scope, const char *name,
                          brt_mark **mark);
void brt_mark_remove(brt_mark *mark);

/* With its home locked: has a read wait for mail, and gives true; unless there is some. */
bool brt_inbox_await(brt_inbox *inbox, brt_op *read);

/* For the system, with the notifier's lock held. */

void brt_source_notify(brt_notifier *notifier, brt_source *source, brt_notice_kind kind,
                       bool is_directory, const char *name);
void brt_notifier_announce(brt_notifier *notifier, unsigned news);

/* The system's. All but the last two run with the notifier's lock held. */

berth_status brt_listener_start(brt_notifier *notifier);
/* Finds the source for `path` among the notifier's, or adds one. */
berth_status brt_source_open(brt_notifier *notifier, const char *path, brt_scope scope,
                             brt_source **source);
/* It has no marks. */
void brt_source_close(brt_notifier *notifier, brt_source *source);
void brt_listener_stop(brt_notifier *notifier);

/* Writes what all spellings of `name` have in common. `directory` holds it, or is null for a name
 * that is given to brt_source_notify. */
void brt_name_key(const char *directory, const char *name, char key[BRT_KEY_SIZE]);

/* ---- Routing ----
 * A watch follows its path. Its *route* is a mark for each name that resolving the path looks up,
 * those in links included, and then marks on what the path leads to. A notice for one of those
 * names has the path resolved again.
 *
 * A name is marked before it is looked at, so a change is found either by the look or by a notice.
 * Notices arrive late, so they are only reasons to look again, and never say what is there now. */

#define BRT_PATH_SIZE (BERTH_PATH_MAX + 1)

typedef enum brt_found {
    BRT_FOUND_NOTHING,
    BRT_FOUND_FILE, /* or anything else that is not listed here */
    BRT_FOUND_DIRECTORY,
    BRT_FOUND_LINK,  /* only on the way */
    BRT_FOUND_DENIAL /* the process may not look */
} brt_found;

/* Reads run one at a time, so all of this but the inbox belongs to the first of them, also while
 * its step is under way with no lock held. */
typedef struct brt_watch {
    brt_changes changes;
    brt_inbox inbox;
    bool whole_tree;
    bool behind;          /* a step has failed, so the next one starts afresh */
    berth_status failure; /* that step's, until a read has acted on it */
    int32_t native_error;

    berth_time interval; /* 0 unless it polls */
    berth_time next_look;
    struct brt_look *look; /* the last one */

    brt_list route;
    brt_mark *last_name; /* of the route, if it gets that far */
    brt_mark *root;      /* on the directory that the path leads to, or null */
    struct brt_tree *tree;
    brt_found found;    /* as the program has been told */
    bool was_directory; /* what the path last led to */
    bool in_doubt;      /* the route is to be checked */
    bool interrupted;   /* even if it is the same, the path has led elsewhere meanwhile */
    char path[];        /* absolute, with '/' between names and none at the end of the last */
} brt_watch;

/* Whether a failure is likely to pass by itself. */
static inline bool brt_is_shortage(berth_status status)
{
    return status == BERTH_TOO_MANY_HANDLES || status == BERTH_NO_MEMORY ||
           status == BERTH_IN_USE || status == BERTH_TRY_AGAIN;
}

void brt_watch_free(brt_watch *watch);

/* Records that the entry at `path` has had a notice of that kind. */
void brt_watch_record(brt_watch *watch, brt_notice_kind kind, const char *path);

typedef struct brt_walk brt_walk;

/* Adds the next mark to the route. */
berth_status brt_walk_mark(brt_walk *walk, const char *path, brt_scope scope, const char *name);

/* The rest are the system's. */

berth_status brt_path_absolute(const char *path, char absolute[BRT_PATH_SIZE]);
/* The length of the part that names a root, such as "/" or "C:/"; 0 if there is none. */
size_t brt_path_root(const char *path);
/* Follows no link at the end, but gives its target. */
berth_status brt_path_look(const char *path, brt_found *found, char target[BRT_PATH_SIZE]);
/* Marks whatever tells of a write to that file through another name. */
berth_status brt_walk_mark_other_names(brt_walk *walk, const char *path);

/* A *tree* reports on what is in the watch's `root`, whose `path` ends with a slash. It gets the
 * notices of that mark, and of marks that have `data`. After a failure it is only closed. */
berth_status brt_tree_open(brt_watch *watch, const char *path);
berth_status brt_tree_notice(brt_watch *watch, const brt_notice *notice);
/* After BRT_NEWS_MOUNTS: sets `*changed` if it is to be opened anew. */
berth_status brt_tree_check_mounts(brt_watch *watch, bool *changed);
void brt_tree_close(brt_watch *watch);

/* ---- Polling ----
 * A watch that polls has no route or inbox. Each *look* describes all that the watch covers, and
 * the differences from the one before are its changes. */

/* These may wait for the disk. Failures, here and below, go through brt_fail. */

/* Takes the first look, or another. After a failure the last one still stands. */
berth_status brt_poll_update(brt_watch *watch);
void brt_poll_free(brt_watch *watch);

/* The rest are the system's. */

berth_status brt_path_describe(const char *path, bool follows, berth_file_info *info);

/* Calls `visit` with each name in a directory, but for "." and "..", until it fails. */
typedef berth_status brt_name_visitor(void *context, const char *name);
berth_status brt_path_list(const char *path, brt_name_visitor *visit, void *context);

/* As in berth_file_info. */
int64_t brt_file_time_now(void);

/* ---- Operations ----
 * Opening and reading a watch. Its handle has no native value, and every step is made on a file
 * thread. "Routing" and "Marks" above say how it works. */

brt_result brt_watch_perform_open(brt_op *op);
brt_result brt_watch_perform_read(brt_op *op);

/* These are the system's. It frees a handle's watch as it closes the handle. */
extern const brt_system_op brt_system_watch_open, brt_system_watch_read;
brt_watch *brt_watch_of(berth_handle *handle);
void brt_watch_attach(berth_handle *handle, brt_watch *watch);

#endif

/* A watch follows its path. Its *route* is a mark for each name that resolving the path looks up,
 * those in links included, and then marks on what the path leads to. A notice for one of those
 * names has the path resolved again.
 *
 * A name is marked before it is looked at, so a change is found either by the look or by a notice.
 * Notices are behind the disk, so they are reasons to look again, and never say what is there. */
#ifndef BRT_IO_WATCH_ROUTE_H
#define BRT_IO_WATCH_ROUTE_H

#include "io/watch/changes.h"
#include "io/watch/marks.h"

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

    berth_time interval; /* 0 unless it polls: see poll.h */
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

/* These may wait for the disk. Their failures, and those below, go through brt_fail. */
berth_status brt_watch_make(berth_port *port, const char *path, bool whole_tree,
                            berth_time interval, brt_watch **made);
/* Turns the watch's mail into changes. */
berth_status brt_watch_update(brt_watch *watch);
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

#endif

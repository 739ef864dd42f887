/* Watching a file, a directory or a whole tree for changes. All calls are starting calls. A watch
 * is a handle, and berth_close ends it. */
#ifndef BERTH_WATCH_H
#define BERTH_WATCH_H

#include "file.h"

enum {
    BERTH_WATCH_TREE = 1 /* also every directory beneath, present or future, but through no link */
};

/* A rename is the removal of one name and the addition of another. */
typedef enum berth_change_kind {
    BERTH_CHANGE_ADDED = 1, /* created, or renamed to this name, perhaps over another file */
    BERTH_CHANGE_REMOVED,   /* with everything beneath it */
    BERTH_CHANGE_MODIFIED,  /* its contents or attributes */
    BERTH_CHANGE_LOST       /* some changes are unknown: look at everything again */
} berth_change_kind;

/* What happened, and to which name. */
typedef struct berth_change {
    berth_change_kind kind;
    uint32_t reserved[3];
    /* Relative to the watched directory, with '/' between names. For a watched file, the last name
     * of the path that was given. Empty with BERTH_CHANGE_LOST, and with the BERTH_CHANGE_REMOVED
     * of the watched directory itself. */
    char path[BERTH_PATH_MAX + 1];
} berth_change;

/* Completes with a watch in `opened`, which records every change from then on, whether or not a
 * read is in flight. It watches whichever file or directory `path` leads to at each moment, through
 * any links, and nothing need be there yet. Another file at the path is BERTH_CHANGE_ADDED, and
 * another directory is BERTH_CHANGE_LOST. A relative path starts at the present working directory.
 * Completes with BERTH_ACCESS_DENIED, BERTH_NAME_TOO_LONG, BERTH_NOT_FOUND for a drive or server
 * that is not there, or at the system's limits with BERTH_TOO_MANY_HANDLES or BERTH_NO_RESOURCES.
 */
BERTH_API berth_status berth_watch_open(berth_port *port, berth_ticket *ticket, void *key,
                                        const char *path, uint32_t flags);

/* berth_watch_open, for a file system that sends no events, such as one that other machines write
 * to. While a read waits, the watch describes everything that it covers, pauses for `interval`,
 * which must not be 0, and looks again. It reports the differences in names, identities, sizes,
 * modes and times of modification, so it misses what is undone between two looks. */
BERTH_API berth_status berth_watch_open_polling(berth_port *port, berth_ticket *ticket, void *key,
                                                const char *path, uint32_t flags,
                                                berth_time interval);

/* Waits for changes, and completes with 1 to `capacity` of them, oldest first, and their number in
 * `bytes`. `changes` belongs to berth until then. Reads complete in starting order, and one that is
 * cancelled loses nothing. A change may be reported more than once. The watch goes on after
 * BERTH_CHANGE_LOST, which is also how it reports a passing lack of memory or descriptors.
 *
 * If it cannot cover its path or tree, a read completes with the reason once the recorded changes
 * have been read: one of berth_watch_open's, such as BERTH_NO_RESOURCES at the limit on watched
 * directories. Each further read tries again, and the first to succeed gives BERTH_CHANGE_LOST. */
BERTH_API berth_status berth_watch_read(berth_handle *watch, berth_ticket *ticket,
                                        berth_change *changes, size_t capacity);

#endif

/* How a port's watches share the system's notifications.
 *
 * A *source* is a directory or file that the system reports on. A *mark* is one watch's interest in
 * a source, or in one name in it. The port's *notifier* has a thread that copies each of the
 * system's events, as a *notice*, to the *inbox* of every watch that has a mark for it. That takes
 * no look at the disk, so a watch that is slow, or is not read, holds up no other.
 *
 * The notifier's lock guards its sources, marks and inboxes. It comes before any home's. */
#ifndef BRT_IO_WATCH_MARKS_H
#define BRT_IO_WATCH_MARKS_H

#include "core/wait_queue.h"
#include "io/watch/table.h"
#include "objects/port.h"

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
    BRT_SOURCE_FAILED /* it tells no more, though it may still be there */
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

#endif

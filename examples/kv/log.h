/* The log: every change is appended to a file and flushed before any client hears of it. */
#ifndef KV_LOG_H
#define KV_LOG_H

#include "commands.h"
#include "record.h"

typedef struct change_log {
    const char *path;
    store *store;
    berth_mutex writing; /* guards the rest, and comes before the store's */
    berth_handle *file;
    uint64_t size;
    uint64_t durable; /* the store's version that the file has */
} change_log;

/* Opens or creates the file, locks it, replays it into the store, and cuts off a torn last record.
 * Exits with a message if that fails. Workers must be serving the port. */
void log_open(change_log *log, berth_port *port);

typedef struct commit {
    berth_task task;
    change_log *log;
    uint64_t version;
    char head[RECORD_HEAD_SIZE];
    bytes body;
} commit;

/* A task that ends when the store's `version` is durable. Call it shielded. If the file cannot be
 * written the program exits, since what the store holds could then be lost. */
berth_task *make_durable(commit *c);

#endif

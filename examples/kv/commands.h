/* What the commands do. Whoever calls these holds the store's mutex. */
#ifndef KV_COMMANDS_H
#define KV_COMMANDS_H

#include "encode.h"
#include "table.h"

/* The most channels that a client subscribes to, and the most keys of a BLPOP. */
enum { WATCHES_MAX = 1024 };

/* A subscriber that falls this far behind is dropped. */
enum { OUTPUT_MAX = 32 << 20 };

typedef struct store {
    berth_mutex mutex; /* guards the rest, and the sessions */
    table keys;
    table channels, awaited; /* their entries have watchers */
    bool logs;
    bytes changes;    /* the requests that changed a key, and are not yet on their way to the log */
    uint64_t version; /* rises with each of them */
} store;

/* What the commands know of a client. */
typedef struct session {
    store *store;
    berth_task *task;
    berth_handle *socket;
    bytes output;     /* replies that wait for the log, and the messages behind them */
    bool dropped;     /* it has missed a message, so it gets no later one */
    berth_event news; /* another client has given it an item */
    enum { ORDINARY, SUBSCRIBED, BLOCKED } mode;
    struct watch *watches;
    size_t watch_count;
    berth_time deadline; /* of its BLPOP */
    item *popped;
    const entry *popped_from;
} session;

void run_command(session *s, words request_words);

/* Answers the BLPOP of a BLOCKED session, with its item if one has come. */
void finish_blpop(session *s);

/* After this, no other client knows of the session. */
void session_end(session *s);

void store_clear(store *db);

#endif

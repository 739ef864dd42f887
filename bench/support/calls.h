/* Small calls, in chains: each chain starts its next call from the completion of the last. */
#ifndef CALLS_H
#define CALLS_H

#include "bench.h"

#include <stdalign.h>

typedef enum call_kind {
    CALL_JOB,
    CALL_DESCRIBE,
    CALL_OPEN, /* and close, by turns */
    CALL_SIZE,
    CALL_RENAME,    /* there and back, by turns */
    CALL_DIRECTORY, /* create and remove, by turns */
    CALL_LINK,
    CALL_RESOLVE,
    CALL_READ,
    CALL_WRITE,
    CALL_FLUSH,     /* of a file with nothing to write */
    CALL_TIMER,     /* of 1 ms */
    CALL_COPY,      /* and remove the copy, by turns */
    CALL_FILE_LOCK, /* and unlock, by turns */
    CALL_WATCH,     /* change a file, and read the change */
    CALL_SIGNAL,    /* send the chain's signal, and wait for it */
    CALL_DATAGRAM,  /* a socket sends to itself and receives, which counts as one call */
    CALL_LIST,      /* open, list to the end and close, likewise */
    CALL_SPAWN,     /* spawn, wait and close, likewise */
    CALL_POST,
    CALL_LOCK, /* a post, after LOCKS_PER_POST short sections under one lock */
    CALL_MUTEX,
    CALL_SEMAPHORE,
    CALL_EVENT,
    CALL_CHANNEL, /* send and receive, by turns */
    CALL_KINDS
} call_kind;

typedef enum call_style { CALL_BACKS, CALL_TASKS, CALL_COROUTINES } call_style;

enum { CALL_PATH_SIZE = 4096, CALL_ADDRESSES = 4, CALL_LISTED = 16 };

#define CALL_HOST "localhost"
#define CALL_LOOPBACK "127.0.0.1"
#define CALL_PROGRAM "/bin/true"

/* A chain's own names: a file of `size` bytes, a link to it, and one that is free. */
typedef struct call_paths {
    char file[CALL_PATH_SIZE], link[CALL_PATH_SIZE], unused[CALL_PATH_SIZE];
    int changer; /* for a watch: a descriptor of the file */
    int signal;
} call_paths;

typedef struct call_settings {
    call_kind kind;
    uint32_t depth, threads, work, style, size, rooms;
    uint64_t per_look; /* calls between readings of the clock: a power of 2, and at least 2 */
    berth_time turn_end;
    call_paths *paths;           /* for each chain */
    char listed[CALL_PATH_SIZE]; /* a directory with CALL_LISTED names */
} call_settings;

extern call_settings calls;

/* Reads the command line into `calls`, and makes the files. */
void calls_prepare(const char *program, int argc, char **argv);

/* Counts a call, and gives false when its chain is to end, which it does as it began. */
static inline bool calls_count(uint64_t *count)
{
    return (++*count & (calls.per_look - 1)) || berth_now() < calls.turn_end;
}

/* What a job does. */
void calls_work(void);

/* Changes the chain's file for a watch, or else sends its signal. */
void calls_cause(const call_paths *paths);

/* The rest is berth-calls' own. */

typedef struct call_chain {
    alignas(128) berth_task task;
    berth_ticket ticket;
    uint64_t count;
    uint32_t step; /* among several calls that count as one */
    const call_paths *paths;
    berth_handle *file; /* or the watch, socket, directory or child */
    berth_handle *room;
    berth_channel *channel;
    berth_mutex *mutex; /* one for all the chains, like the next two */
    berth_semaphore *semaphore;
    berth_event *event;
    char *data;
    berth_file_info info;
    berth_address addresses[CALL_ADDRESSES];
    char target[CALL_PATH_SIZE];
    berth_change change;
    berth_directory_entry *entries; /* CALL_LISTED of them */
} call_chain;

extern const berth_process_options calls_child;

/* What follows each call, in every style. Gives false when the chain is to end. */
bool calls_go_on(call_chain *chain);

/* Starts the chain as a C++ coroutine; and waits for all that have been started. */
void calls_start_coroutine(berth_port *port, call_chain *chain);
void calls_await_coroutines(void);

#endif

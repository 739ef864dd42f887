/* Small calls, in chains: each chain starts its next call from the completion of the last. */
#ifndef CALLS_H
#define CALLS_H

#include "bench.h"

typedef enum call_kind {
    CALL_JOB,
    CALL_DESCRIBE,
    CALL_OPEN, /* and close, by turns */
    CALL_SIZE,
    CALL_RENAME,    /* there and back, by turns */
    CALL_DIRECTORY, /* create and remove, by turns */
    CALL_LINK,
    CALL_RESOLVE,
    CALL_KINDS
} call_kind;

/* A chain reads the clock after this many calls, which is even, so that it ends as it began. */
enum { CALLS_PER_LOOK = 16, CALL_PATH_SIZE = 4096 };

#define CALL_HOST "localhost"

/* A chain's own names: an empty file, a link to it, and one that is free. */
typedef struct call_paths {
    char file[CALL_PATH_SIZE], link[CALL_PATH_SIZE], unused[CALL_PATH_SIZE];
} call_paths;

typedef struct call_settings {
    call_kind kind;
    uint32_t depth, threads, work, tasks;
    call_paths *paths; /* for each chain */
} call_settings;

extern call_settings calls;

/* Reads the command line into `calls`, and makes the files. */
void calls_prepare(const char *program, int argc, char **argv);

/* What a job does. */
void calls_work(void);

#endif

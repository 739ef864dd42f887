/* Diagnosis: statistics and starvation reports. For timelines, set BERTH_TRACE=file.json. */
#ifndef BERTH_STATS_H
#define BERTH_STATS_H

#include "status.h"

/* A port's kinds of thread: I/O workers run handlers, work threads run jobs, and file threads make
 * the system's calls that may wait, such as an open, a flush or a spawn. */
typedef enum berth_tier { BERTH_TIER_IO = 0, BERTH_TIER_WORK = 1, BERTH_TIER_FILE = 2 } berth_tier;

/* The threads and the queue of one tier. A file thread's call counts as a job. */
typedef struct berth_tier_stats {
    uint32_t running;      /* threads in a handler or job, and not known to be blocked */
    uint32_t blocked;      /* threads in a handler or job, and last seen blocked */
    uint32_t idle;         /* threads waiting for work */
    uint32_t available;    /* threads that the pool may still make */
    uint64_t queued;       /* completions, or jobs, waiting for a thread */
    uint64_t replacements; /* times that a blocked thread's place was freed for another */
    uint64_t starvations;
    uint64_t reserved[2];
} berth_tier_stats;

/* What berth_port_stats fills in. */
typedef struct berth_stats {
    size_t size;         /* set this to sizeof(berth_stats) */
    berth_tier_stats io; /* the pool's I/O workers, and the program's own waiting threads */
    berth_tier_stats work;
    uint64_t in_flight; /* operations started and not yet delivered, and port references */
    uint64_t handles;   /* open or closing */
} berth_stats;

/* Reads the counters, which move as it does, at a cost in proportion to the threads. Any thread.
 * Gives BERTH_OK or BERTH_INVALID_ARGUMENT. */
BERTH_API berth_status berth_port_stats(berth_port *port, berth_stats *stats);

/* The same for one tier, which may also be BERTH_TIER_FILE. */
BERTH_API berth_status berth_port_tier_stats(berth_port *port, berth_tier tier,
                                             berth_tier_stats *stats);

/* The handler or job that has held a thread longest in a starved tier. */
typedef struct berth_starvation {
    berth_tier tier;
    bool blocked; /* else it computes */
    /* Its berth_name_handler name; else its function's symbol, or module and offset; else, when the
     * program waits by itself and on a file thread, the operation's name. */
    const char *name;
    void (*function)(void); /* the callback or job function, or null */
    void *key;              /* its completion's key, to compare only: it may have been freed */
    uint64_t thread;        /* as berth_thread_id */
    berth_time stuck_for;
    uint64_t queued; /* what waits behind it */
} berth_starvation;

/* `report` and its name are valid until the callback returns. */
typedef void berth_starvation_callback(void *key, const berth_starvation *report);

/* Names the handler or job that this thread is in, for starvation reports and traces. `name` must
 * outlive the port: use a literal. It costs two stores, and does nothing on other threads. */
BERTH_API void berth_name_handler(const char *name);

#endif

/* The threads that look names up. A function that takes a query needs its operation's home locked.
 */
#ifndef BRT_IO_LOOKUP_H
#define BRT_IO_LOOKUP_H

#include "objects/op.h"
#include "objects/provider.h"

#define BRT_ADDRESSES_MAX 64

/* It asks for the name of `address` if that has a family, and else for the addresses of `host`.
 * Unused bytes are zero, so equal questions compare equal. */
typedef struct brt_question {
    char host[BERTH_HOST_NAME_MAX + 1];
    berth_address address;
} brt_question;

typedef union brt_answer {
    berth_address addresses[BRT_ADDRESSES_MAX];
    char name[BERTH_HOST_NAME_MAX + 1];
} brt_answer;

typedef struct brt_query {
    brt_op *op;
    /* Runs with the home locked, and gives true if the operation is over. */
    bool (*answered)(brt_op *op, brt_result result, const brt_answer *found);
    brt_question question;

    /* lookup.c's, under its lock. */
    struct brt_resolver *resolver;
    struct brt_lookup_thread *thread; /* null while it is queued */
    brt_link link;                    /* in the queue, or in that thread's list */
} brt_query;

/* After BERTH_OK, `answered` is called once, unless the query is withdrawn first. */
berth_status brt_query_submit(brt_query *query);
void brt_query_withdraw(brt_query *query);

/* For a port with nothing outstanding, before it is freed: ends its look-up threads, but for those
 * that are stuck in the system's call, which it disowns. */
void brt_lookups_release(berth_port *port);

/* The system's reverse look-up, which blocks. It gives the name's length. */
brt_result brt_name_of_address(const berth_address *address, char name[BERTH_HOST_NAME_MAX + 1]);

/* In a forked child, which has none of the threads. */
void brt_lookups_forked(void);

#endif

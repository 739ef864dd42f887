/* The threads that look names up. The system's call blocks and cannot be interrupted, so each name
 * that is being looked up has a thread, and every query for that name waits for the thread's one
 * answer. A thread that takes a name starts another if more are queued. So threads are added only
 * as fast as they block.
 *
 * A thread works on a copy of the name, and goes on when its queries are withdrawn. If it is still
 * stuck when its port is destroyed, it becomes an orphan, which knows no port. A thread ends when
 * it has nothing to do. A port's joins the one that ended before it, and nobody waits for an
 * orphan.
 *
 * One lock guards everything here. It comes after a home's. */
#include "io/lookup.h"

#include "core/core.h"
#include "objects/backend.h"

#include <stdlib.h>
#include <string.h>

#define THREADS_MAX 128 /* for a port */
#define ORPHANS_MAX 256 /* with so many, no look-up begins */

/* A destroy waits for a call that is younger, so that a quick one leaves no thread behind. */
#define STUCK_AFTER (250 * BERTH_MILLISECOND)
#define RELEASE_POLL (100 * BERTH_MICROSECOND)

typedef struct brt_lookup_thread {
    brt_thread thread;
    brt_link link;
    struct brt_resolver *resolver; /* null in an orphan */
    brt_list queries;              /* that wait for its answer */
    berth_time stuck_at;           /* BERTH_FOREVER outside the system's call */
    brt_question question;
} lookup_thread;

/* A port's look-ups. */
typedef struct brt_resolver {
    brt_link link;
    berth_port *port;
    brt_list queue, threads;
    uint32_t thread_count;
    bool starting; /* one of the threads has yet to look at the queue */
    lookup_thread *last_ended;
} resolver;

static struct lookups {
    brt_lock lock;
    brt_list resolvers;
    uint32_t orphans;
} lookups;

#define QUERY_OF(pointer) BERTH_CONTAINER_OF(pointer, brt_query, link)

static void join(lookup_thread *ended)
{
    if (ended) {
        brt_thread_join(&ended->thread);
        free(ended);
    }
}

static void remove_thread(resolver *owner, lookup_thread *thread)
{
    brt_list_remove(&owner->threads, &thread->link);
    owner->thread_count--;
}

static void wait_for(lookup_thread *thread, brt_query *query)
{
    query->thread = thread;
    brt_list_append(&thread->queries, &query->link);
}

/* Gives false if no thread is asking the system for the query's name. */
static bool share_answer(resolver *owner, brt_query *query)
{
    BRT_LIST_EACH (link, &owner->threads) {
        lookup_thread *thread = BERTH_CONTAINER_OF(link, lookup_thread, link);
        if (thread->stuck_at != BERTH_FOREVER &&
            !memcmp(&thread->question, &query->question, sizeof query->question)) {
            wait_for(thread, query);
            return true;
        }
    }
    return false;
}

static void answer_all(lookup_thread *self, brt_result result, const brt_answer *found)
{
    while (self->queries.first) {
        brt_query *query = QUERY_OF(self->queries.first);
        brt_op *op = query->op;
        if (!brt_lock_home_under(op, &lookups.lock)) {
            continue;
        }
        brt_list_remove(&self->queries, &query->link);
        brt_lock_drop(&lookups.lock);
        brt_home *home = brt_load_relaxed(&op->home);
        if (query->answered(op, result, found)) {
            brt_op_conclude(op);
        }
        brt_lock_drop(&home->lock);
        brt_lock_take(&lookups.lock);
    }
}

static berth_status add_thread_if_needed(resolver *owner);

/* Asks the system, and answers the queries that are still wanted. It drops the lock meanwhile. */
static void look_up(lookup_thread *self, brt_query *query)
{
    resolver *owner = self->resolver;
    const brt_sync_calls *calls = owner->port->backend->sync_calls;
    self->question = query->question;
    wait_for(self, query);
    self->stuck_at = brt_deadline_after(STUCK_AFTER);
    /* A shutdown is about to withdraw the queue. */
    if (!brt_port_refuses(owner->port)) {
        add_thread_if_needed(owner);
    }
    brt_lock_drop(&lookups.lock);

    const brt_question *asked = &self->question;
    brt_answer found;
    brt_result result = asked->address.family
                            ? brt_name_of_address(&asked->address, found.name)
                            : calls->resolve(asked->host, found.addresses, BRT_ADDRESSES_MAX);

    brt_lock_take(&lookups.lock);
    self->stuck_at = BERTH_FOREVER;
    answer_all(self, result, &found);
}

static void thread_main(void *argument)
{
    lookup_thread *self = argument;
    brt_lock_take(&lookups.lock);
    resolver *owner = self->resolver;
    owner->starting = false;
    for (; owner && owner->queue.first; owner = self->resolver) {
        brt_query *query = QUERY_OF(brt_list_shift(&owner->queue));
        if (!share_answer(owner, query)) {
            look_up(self, query);
        }
    }
    if (!owner) {
        lookups.orphans--;
        brt_lock_drop(&lookups.lock);
        brt_thread_detach(&self->thread);
        free(self);
        return;
    }
    remove_thread(owner, self);
    lookup_thread *previous = owner->last_ended;
    owner->last_ended = self;
    brt_lock_drop(&lookups.lock);
    join(previous);
}

static berth_status add_thread_if_needed(resolver *owner)
{
    if (!owner->queue.first || owner->starting || owner->thread_count == THREADS_MAX) {
        return BERTH_OK;
    }
    lookup_thread *added = malloc(sizeof *added);
    if (!added) {
        return BERTH_NO_MEMORY;
    }
    *added = (lookup_thread){.resolver = owner, .stuck_at = BERTH_FOREVER};
    berth_status status = brt_thread_start(&added->thread, "berth-lookup", thread_main, added);
    if (status) {
        free(added);
        return status;
    }
    brt_list_append(&owner->threads, &added->link);
    owner->thread_count++;
    owner->starting = true;
    return BERTH_OK;
}

static resolver *find_resolver(const berth_port *port)
{
    BRT_LIST_EACH (link, &lookups.resolvers) {
        resolver *candidate = BERTH_CONTAINER_OF(link, resolver, link);
        if (candidate->port == port) {
            return candidate;
        }
    }
    return NULL;
}

static resolver *resolver_for(berth_port *port)
{
    resolver *found = find_resolver(port);
    if (found) {
        return found;
    }
    resolver *made = calloc(1, sizeof *made);
    if (made) {
        made->port = port;
        brt_list_append(&lookups.resolvers, &made->link);
    }
    return made;
}

static berth_status enqueue(brt_query *query)
{
    resolver *owner = query->resolver = resolver_for(brt_op_port(query->op));
    if (!owner) {
        return BERTH_NO_MEMORY;
    }
    if (share_answer(owner, query)) {
        return BERTH_OK;
    }
    query->thread = NULL;
    brt_list_append(&owner->queue, &query->link);
    berth_status status = add_thread_if_needed(owner);
    if (owner->thread_count) {
        return BERTH_OK; /* each looks at the queue before it ends */
    }
    brt_list_remove(&owner->queue, &query->link);
    return status;
}

berth_status brt_query_submit(brt_query *query)
{
    brt_lock_take(&lookups.lock);
    berth_status status = lookups.orphans < ORPHANS_MAX ? enqueue(query) : BERTH_TRY_AGAIN;
    brt_lock_drop(&lookups.lock);
    return status;
}

void brt_query_withdraw(brt_query *query)
{
    brt_lock_take(&lookups.lock);
    brt_list_remove(query->thread ? &query->thread->queries : &query->resolver->queue,
                    &query->link);
    brt_lock_drop(&lookups.lock);
}

static void disown_stuck_threads(resolver *owner)
{
    berth_time now = berth_now();
    for (brt_link *link = owner->threads.first, *next; link; link = next) {
        next = brt_list_next(&owner->threads, link);
        lookup_thread *thread = BERTH_CONTAINER_OF(link, lookup_thread, link);
        if (thread->stuck_at <= now) {
            remove_thread(owner, thread);
            thread->resolver = NULL;
            lookups.orphans++;
        }
    }
}

void brt_lookups_release(berth_port *port)
{
    brt_lock_take(&lookups.lock);
    resolver *owner = find_resolver(port);
    if (owner) {
        brt_list_remove(&lookups.resolvers, &owner->link);
        for (disown_stuck_threads(owner); owner->thread_count; disown_stuck_threads(owner)) {
            brt_lock_drop(&lookups.lock);
            brt_nap(RELEASE_POLL);
            brt_lock_take(&lookups.lock);
        }
    }
    brt_lock_drop(&lookups.lock);
    if (owner) {
        join(owner->last_ended);
        free(owner);
    }
}

void brt_lookups_forked(void)
{
    lookups = (struct lookups){0};
}

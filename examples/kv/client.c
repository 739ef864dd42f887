#include "client.h"

#include "example.h"

#include <stdlib.h>

enum {
    OUTPUT_MAX = 32 << 20,  /* a subscriber that falls this far behind is dropped */
    FLUSH_AFTER = 64 << 10, /* no further request is run until so many bytes have been sent */
};

typedef struct courier {
    berth_task task;
    session *session;
    berth_mutex flushing; /* a subscriber's two tasks take turns to flush */
    bool started;
} courier;

typedef struct client {
    berth_task task;
    berth_handle *socket;
    berth_reader input;
    request request;
    session session;
    berth_branch on_input, on_news;
    commit commit;
    courier courier;
} client;

/* Runs the requests that have arrived whole, with the store's mutex held. */
static void run_requests(client *c)
{
    session *s = &c->session;
    berth_buffer arrived = berth_reader_peek(&c->input);
    text rest = {arrived.data, arrived.size};
    words found;
    while (request_parse(&c->request, rest, &found) == REQUEST_WHOLE) {
        run_command(s, found);
        rest = (text){rest.data + found.whole.size, rest.size - found.whole.size};
        if (s->mode == BLOCKED || (rest.size && berth_writer_size(&s->output) >= FLUSH_AFTER))
            break;
    }
    berth_reader_consume(&c->input, arrived.size - rest.size);
    if (c->request.error)
        reply_error(&s->output, "ERR Protocol error: ", c->request.error);
}

static berth_status more_input(client *c, berth_ticket *ticket, size_t needed)
{
    return berth_reader_fill(&c->input, ticket, needed);
}

static berth_status news(client *c, berth_ticket *ticket, berth_time deadline)
{
    return berth_event_wait(berth_handle_port(c->socket), berth_with_deadline(ticket, deadline),
                            NULL, &c->session.news);
}

/* Sends a subscriber its messages. As a task of its own it leaves the client's read in place, which
 * a BERTH_FIRST_OF would cancel and start again for each. A failure stays in the writer. */
static BERTH_TASK(deliver, courier, c)
{
    for (;;) {
        BERTH_AWAIT(berth_event_wait(BERTH_PORT, BERTH_TICKET, NULL, &c->session->news));
        berth_event_reset(&c->session->news);
        BERTH_AWAIT(berth_mutex_lock(BERTH_PORT, BERTH_TICKET, NULL, &c->flushing));
        BERTH_TRY(berth_writer_flush(&c->session->output, BERTH_TICKET));
        berth_mutex_unlock(&c->flushing);
    }
}
BERTH_END

static BERTH_TASK(serve, client, c)
{
    BERTH_AWAIT(berth_reader_init(&c->input, c->socket, NULL));
    BERTH_AWAIT(berth_writer_init(&c->session.output, c->socket, OUTPUT_MAX));
    while (!c->request.error) {
        /* Wait for something to do. */
        if (c->session.mode != BLOCKED) {
            BERTH_AWAIT(more_input(c, BERTH_TICKET, c->request.needed));
        } else {
            /* A BLPOP ends with an item or its timeout, unless the client leaves or floods us. */
            BERTH_TRY(BERTH_FIRST_OF(
                BERTH_BRANCH(&c->on_news, news(c, BERTH_TICKET, c->session.deadline)),
                BERTH_BRANCH(&c->on_input, more_input(c, BERTH_TICKET, REQUEST_MAX + 1))));
            if (c->on_input.won)
                return BERTH_OK;
        }

        /* Do it. */
        BERTH_AWAIT(berth_mutex_lock(BERTH_PORT, BERTH_TICKET, NULL, &c->session.store->mutex));
        if (c->session.mode == BLOCKED) {
            berth_event_reset(&c->session.news);
            finish_blpop(&c->session);
        }
        run_requests(c);
        c->commit.version = c->session.store->version;
        berth_mutex_unlock(&c->session.store->mutex);

        /* Answer, once everything that the answers could reveal is durable. */
        if (c->session.store->logs)
            BERTH_AWAIT_WITH(BERTH_AWAIT_SHIELDED,
                             berth_task_call(BERTH_SELF, make_durable(&c->commit)));
        if (c->courier.started)
            BERTH_AWAIT(berth_mutex_lock(BERTH_PORT, BERTH_TICKET, NULL, &c->courier.flushing));
        BERTH_AWAIT(berth_writer_flush(&c->session.output, BERTH_TICKET));
        if (c->courier.started) {
            berth_mutex_unlock(&c->courier.flushing);
        } else if (c->session.mode == SUBSCRIBED) {
            c->courier.started = true;
            BERTH_AWAIT(berth_task_spawn(BERTH_SELF, deliver(&c->courier)));
        }
    }
}
BERTH_FINALLY
{
    BERTH_AWAIT(berth_mutex_lock(BERTH_PORT, BERTH_TICKET, NULL, &c->session.store->mutex));
    session_end(&c->session);
    berth_mutex_unlock(&c->session.store->mutex);

    berth_reader_clear(&c->input);
    berth_writer_clear(&c->session.output);
    if (c->request.error) /* the unread input would make a reset that could destroy the error */
        berth_close_draining(c->socket, NULL, BERTH_SECOND);
    else
        berth_close(c->socket, NULL);
}
BERTH_END

berth_status client_spawn(berth_task *parent, void *key, berth_handle *socket)
{
    change_log *log = key;
    client *c = calloc(1, sizeof *c);
    if (!c)
        return BERTH_NO_MEMORY;
    c->socket = socket;
    c->session.store = log->store;
    c->session.task = &c->task;
    c->commit.log = log;
    c->courier.session = &c->session;
    return berth_task_spawn(parent, berth_task_detached(serve(c), free, example_report_client));
}

#include "client.h"

#include "example.h"

#include <stdlib.h>

/* No further request is run while so many bytes of replies wait to be sent. */
enum { REPLIES_MAX = 64 << 10 };

typedef struct client {
    berth_task task;
    berth_reader input;
    request request;
    session session;
    berth_branch on_input, on_news;
    commit commit;
    berth_status answered;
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
        if (s->mode == BLOCKED || s->output.size >= REPLIES_MAX)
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
    return berth_event_wait(berth_handle_port(c->session.socket),
                            berth_with_deadline(ticket, deadline), NULL, &c->session.news);
}

static berth_status answer(session *s)
{
    berth_status status = berth_send_copy(s->socket, s->output.data, s->output.size);
    s->dropped |= status == BERTH_TOO_LARGE;
    bytes_clear(&s->output);
    return status;
}

static BERTH_TASK(serve, client, c)
{
    BERTH_AWAIT(berth_reader_init(&c->input, c->session.socket, NULL));
    BERTH_AWAIT(berth_set_send_limit(c->session.socket, OUTPUT_MAX));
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
        if (c->session.mode == SUBSCRIBED) { /* publishers look at its output */
            BERTH_AWAIT(berth_mutex_lock(BERTH_PORT, BERTH_TICKET, NULL, &c->session.store->mutex));
            c->answered = answer(&c->session);
            berth_mutex_unlock(&c->session.store->mutex);
        } else {
            c->answered = answer(&c->session);
        }
        BERTH_AWAIT(c->answered);
        BERTH_AWAIT(berth_wait_queued_below(c->session.socket, BERTH_TICKET, REPLIES_MAX));
    }
}
BERTH_FINALLY
{
    BERTH_AWAIT(berth_mutex_lock(BERTH_PORT, BERTH_TICKET, NULL, &c->session.store->mutex));
    session_end(&c->session);
    berth_mutex_unlock(&c->session.store->mutex);

    berth_reader_clear(&c->input);
    bytes_clear(&c->session.output);
    if (c->session.dropped) /* or the close would go on sending what is queued */
        berth_set_option(c->session.socket, BERTH_OPTION_RESET_ON_CLOSE, 1);
    if (c->request.error) /* the unread input would make a reset that could destroy the error */
        berth_close_draining(c->session.socket, NULL, BERTH_SECOND);
    else
        berth_close(c->session.socket, NULL);
}
BERTH_END

berth_status client_spawn(berth_task *parent, void *key, berth_handle *socket)
{
    change_log *log = key;
    client *c = calloc(1, sizeof *c);
    if (!c)
        return BERTH_NO_MEMORY;
    c->session.socket = socket;
    c->session.store = log->store;
    c->session.task = &c->task;
    c->commit.log = log;
    return berth_task_spawn(parent, berth_task_detached(serve(c), free, example_report_client));
}

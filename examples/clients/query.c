/* berth-query: runs SQL on PostgreSQL from a task, and prints the rows.
 *
 * pq.c is the adapter. Whatever may block runs as a job, so no worker does. */
#include "example.h"
#include "hosts.h"
#include "pq.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CANCEL_INTERVAL (500 * BERTH_MILLISECOND)
#define CANCEL_PATIENCE (5 * BERTH_SECOND)

typedef struct results {
    berth_task task;
    pq *db;
    bool failed; /* the server has reported an error */
} results;

typedef struct query {
    berth_task task;
    const char *conninfo;
    const char *doing; /* for the message, if it fails */
    bool sent;
    pq db;
    results results;
} query;

static berth_ticket stop;

/* In the text format of COPY, so that every value can be told from every other, and from NULL. */
static void print_value(const PGresult *result, int row, int column)
{
    static const char special[] = "\\\t\n\r";
    if (PQgetisnull(result, row, column))
        (void)fputs("\\N", stdout);
    for (const char *c = PQgetvalue(result, row, column); *c; c++) {
        const char *found = strchr(special, *c);
        if (found)
            putchar('\\');
        putchar(found ? "\\tnr"[found - special] : *c);
    }
}

/* NOLINTBEGIN(readability-non-const-parameter): these three are jobs. */
static berth_status print_rows(void *result, uint64_t *bytes)
{
    (void)bytes;
    for (int row = 0; row < PQntuples(result); row++) {
        for (int column = 0; column < PQnfields(result); column++) {
            if (column > 0)
                putchar('\t');
            print_value(result, row, column);
        }
        putchar('\n');
    }
    return fflush(stdout) != 0 || ferror(stdout) ? BERTH_IO_ERROR : BERTH_OK;
}

static berth_status start_connection(void *key, uint64_t *bytes)
{
    (void)bytes;
    query *q = key;
    const char *keywords[] = {"fallback_application_name", "dbname", NULL};
    const char *values[] = {"berth-query", q->conninfo, NULL};
    q->db.connection = PQconnectStartParams(keywords, values, 1);
    return q->db.connection ? BERTH_OK : BERTH_NO_MEMORY;
}

static berth_status skip_silent_host(void *key, uint64_t *bytes)
{
    (void)bytes;
    PGconn **connection = key;
    example_warn(BERTH_TIMED_OUT, "no answer from %s, port %s", PQhost(*connection),
                 PQport(*connection));
    return hosts_skip_current(connection);
}
/* NOLINTEND(readability-non-const-parameter) */

static BERTH_TASK(print_results, results, r)
{
    for (;;) {
        BERTH_AWAIT(berth_task_call(BERTH_SELF, pq_next_result(r->db)));
        if (!r->db->result)
            return r->failed ? PQ_FAILED : BERTH_OK;
        switch (PQresultStatus(r->db->result)) {
        case PGRES_COPY_IN:
        case PGRES_COPY_OUT:
        case PGRES_COPY_BOTH:
            return BERTH_NOT_SUPPORTED;
        case PGRES_BAD_RESPONSE:
        case PGRES_FATAL_ERROR:
            r->failed = true;
            break;
        default:
            break;
        }
        BERTH_AWAIT_WITH(BERTH_AWAIT_SHIELDED,
                         berth_task_job(BERTH_SELF, r->db->result, print_rows));
        PQclear(r->db->result);
        r->db->result = NULL;
    }
}
BERTH_FINALLY
{
    PQclear(r->db->result);
    r->db->result = NULL;
}
BERTH_END

static bool is_running(const query *q)
{
    return q->sent && PQtransactionStatus(q->db.connection) == PQTRANS_ACTIVE;
}

static BERTH_TASK(run_query, query, q)
{
    q->doing = "cannot connect";
    BERTH_AWAIT(berth_task_job(BERTH_SELF, q, start_connection));
    q->doing = "cannot use connect_timeout";
    BERTH_AWAIT(hosts_timeout(q->db.connection, &q->db.timeout));
    q->doing = "cannot connect";
    for (;;) {
        BERTH_TRY(berth_task_call(BERTH_SELF, pq_connect(&q->db)));
        if (BERTH_RESULT.status != BERTH_TIMED_OUT)
            break;
        BERTH_AWAIT(berth_task_job(BERTH_SELF, &q->db.connection, skip_silent_host));
    }
    if (BERTH_RESULT.status != BERTH_OK)
        return BERTH_RESULT.status;

    q->doing = "cannot finish the query";
    BERTH_AWAIT(berth_task_check(BERTH_SELF));
    BERTH_AWAIT(berth_task_call(BERTH_SELF, pq_send(&q->db)));
    q->sent = true;
    q->results.db = &q->db;
    BERTH_AWAIT(berth_task_call(BERTH_SELF, print_results(&q->results)));
}
BERTH_FINALLY
{
    /* Closing the connection would leave the query running. The server ignores a request that
     * comes before the query has begun, so ask until the results end. */
    while (is_running(q)) {
        BERTH_TRY(berth_task_job(BERTH_SELF, &q->db, pq_cancel));
        berth_task_with_timeout(print_results(&q->results), CANCEL_INTERVAL);
        BERTH_TRY(berth_task_call(BERTH_SELF, &q->results.task));
        if (BERTH_RESULT.status != BERTH_TIMED_OUT)
            break;
    }
}
BERTH_END

static void on_patience_over(const berth_completion *done)
{
    if (done->status != BERTH_OK)
        return;
    example_warn(BERTH_TIMED_OUT, "cannot cancel, so the query may still be running");
    _Exit(1); /* nothing interrupts pq_cancel, and berth_port_destroy would wait for it */
}

static void on_stop(const berth_completion *done)
{
    if (done->status != BERTH_OK)
        return;
    berth_task_cancel(done->key);
    berth_with_callback(&stop, on_patience_over);
    berth_status status = berth_timer(berth_task_port(done->key), &stop, NULL, CANCEL_PATIENCE);
    if (status != BERTH_SHUT_DOWN)
        example_check(status, "cannot cancel");
}

int main(int argc, char **argv)
{
    static query q;
    const example_option options[] = {
        {"CONNINFO", "a libpq connection string or URI", .text = &q.conninfo},
        {"SQL", "one or more statements", .text = &q.db.sql},
        {0},
    };
    example_parse("berth-query", "Runs SQL, and prints each row with tabs between its values.",
                  options, argc, argv);

    berth_port *port;
    example_check(berth_port_create(NULL, &port), "cannot create the port");
    example_check(berth_stop_requested(port, berth_with_callback(&stop, on_stop), &q.task),
                  "cannot watch for Ctrl-C");
    example_check(berth_task_start(port, run_query(&q)), "cannot start the task");
    /* Last, so that on_stop cannot run before there is a task to cancel. */
    example_check(berth_pool_start(port, NULL), "cannot start the pool");
    example_check(berth_task_wait(&q.task, BERTH_FOREVER), "cannot wait");
    example_check(berth_port_destroy(port), "cannot destroy the port");

    berth_status status = berth_task_status(&q.task);
    if (status == PQ_FAILED || q.results.failed)
        (void)fprintf(stderr, "berth-query: %s", PQerrorMessage(q.db.connection));
    if (status != PQ_FAILED)
        example_warn(status, "%s", q.doing);
    PQfinish(q.db.connection);
    return status == BERTH_OK ? 0 : 1;
}

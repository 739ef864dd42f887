#include "pq.h"

static BERTH_TASK(wait_one_way, pq_direction, d)
{
    BERTH_AWAIT((d->writing ? berth_wait_writable : berth_wait_readable)(d->socket, BERTH_TICKET));
}
BERTH_END

/* Any call of libpq's may replace its socket, so each wait has a handle of its own. */
static BERTH_TASK(wait_either_way, pq_wait_frame, w)
{
    w->in = (pq_direction){.writing = false};
    BERTH_AWAIT(berth_foreign_open(BERTH_PORT, PQsocket(w->connection), &w->in.socket));
    w->out = (pq_direction){.socket = w->in.socket, .writing = true};
    if (w->reading)
        berth_task_spawn(BERTH_SELF, wait_one_way(&w->in));
    if (w->writing)
        berth_task_spawn(BERTH_SELF, wait_one_way(&w->out));
    BERTH_AWAIT(berth_task_first(BERTH_SELF));
}
BERTH_FINALLY
{
    if (w->in.socket)
        berth_close(w->in.socket, NULL);
}
BERTH_END

static berth_task *ready(pq *db, bool reading, bool writing)
{
    db->wait =
        (pq_wait_frame){.connection = db->connection, .reading = reading, .writing = writing};
    return wait_either_way(&db->wait);
}

/* A job, since it blocks to look up the next host's name, and to read certificates. */
static berth_status poll_connection(void *key, uint64_t *state)
{
    *state = PQconnectPoll(key);
    return *state == PGRES_POLLING_FAILED ? PQ_FAILED : BERTH_OK;
}

BERTH_TASK(pq_connect, pq, db)
{
    if (PQstatus(db->connection) == CONNECTION_BAD)
        return PQ_FAILED;
    for (db->state = PGRES_POLLING_WRITING; db->state != PGRES_POLLING_OK;) {
        ready(db, db->state == PGRES_POLLING_READING, db->state == PGRES_POLLING_WRITING);
        berth_task_with_timeout(&db->wait.task, db->timeout);
        BERTH_AWAIT(berth_task_call(BERTH_SELF, &db->wait.task));
        BERTH_AWAIT(berth_task_job(BERTH_SELF, db->connection, poll_connection));
        db->state = (int)BERTH_RESULT.bytes;
    }
    return PQsetnonblocking(db->connection, 1) == 0 ? BERTH_OK : PQ_FAILED;
}
BERTH_END

BERTH_TASK(pq_send, pq, db)
{
    if (!PQsendQuery(db->connection, db->sql))
        return PQ_FAILED;
    /* The server may read no more until what it has sent is read. */
    while ((db->state = PQflush(db->connection)) == 1) {
        BERTH_AWAIT(berth_task_call(BERTH_SELF, ready(db, true, true)));
        if (!PQconsumeInput(db->connection))
            return PQ_FAILED;
    }
    return db->state == 0 ? BERTH_OK : PQ_FAILED;
}
BERTH_END

BERTH_TASK(pq_next_result, pq, db)
{
    db->result = NULL;
    while (PQisBusy(db->connection)) {
        BERTH_AWAIT(berth_task_call(BERTH_SELF, ready(db, true, false)));
        if (!PQconsumeInput(db->connection))
            return PQ_FAILED;
    }
    db->result = PQgetResult(db->connection);
}
BERTH_END

/* NOLINTNEXTLINE(readability-non-const-parameter): the type is a job's. */
berth_status pq_cancel(void *key, uint64_t *bytes)
{
    (void)bytes;
    PGconn *connection = ((pq *)key)->connection;
#ifdef LIBPQ_HAS_ASYNC_CANCEL
    PGcancelConn *request = PQcancelCreate(connection);
    bool sent = request && PQcancelBlocking(request);
    PQcancelFinish(request);
#else
    /* Before version 17, libpq sends the request and its secret key without encryption. */
    char error[256];
    PGcancel *request = PQgetCancel(connection);
    bool sent = request && PQcancel(request, error, sizeof error);
    PQfreeCancel(request);
#endif
    return sent ? BERTH_OK : BERTH_UNREACHABLE;
}

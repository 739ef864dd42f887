#include "commands.h"

#include "example.h"

#include <stdlib.h>
#include <string.h>

#define WRONG_TYPE TEXT("-WRONGTYPE Operation against a key holding the wrong kind of value\r\n")
#define TOO_MANY_WATCHES TEXT("-ERR too many channels or keys\r\n")

/* A session's interest in a channel, or in a list that is empty. */
typedef struct watch {
    session *session;
    entry *entry;
    struct watch *older, *newer; /* the ring of the entry's watchers */
    struct watch *next;          /* of the session's */
} watch;

static table *watched_by(const session *s)
{
    return s->mode == SUBSCRIBED ? &s->store->channels : &s->store->awaited;
}

static const watch *next_watcher(const watch *w)
{
    return w->newer == w->entry->watchers ? NULL : w->newer;
}

/* Gives false if the session has too many. */
static bool start_watching(session *s, text name)
{
    entry *e = table_find(watched_by(s), name);
    for (const watch *known = s->watches; e && known; known = known->next)
        if (known->entry == e)
            return true;
    if (s->watch_count == WATCHES_MAX)
        return false;
    watch *w = reallocate(NULL, sizeof *w);
    *w = (watch){s, table_need(watched_by(s), name), w, w, s->watches};
    watch *oldest = w->entry->watchers;
    if (oldest) {
        w->older = oldest->older;
        w->newer = oldest;
        w->older->newer = w->newer->older = w;
    } else {
        w->entry->watchers = w;
    }
    s->watches = w;
    s->watch_count++;
    return true;
}

void session_end(session *s)
{
    for (watch *w; (w = s->watches); free(w)) {
        s->watches = w->next;
        w->older->newer = w->newer;
        w->newer->older = w->older;
        if (w->newer == w)
            table_remove(watched_by(s), w->entry);
        else if (w->entry->watchers == w)
            w->entry->watchers = w->newer;
    }
    free(s->popped);
    s->popped = NULL;
    s->watch_count = 0;
    s->mode = ORDINARY;
}

static void note_change(store *db, const words *request_words)
{
    if (db->logs) {
        bytes_add(&db->changes, request_words->whole);
        db->version++;
    }
}

static void set_string(entry *e, text value)
{
    if (e->first && !e->length && e->first->size == value.size) {
        memcpy(e->first->data, value.data, value.size);
    } else {
        entry_empty(e);
        e->first = item_new(value);
    }
}

/* It goes to the log as a BLPOP that does not have to wait. A list ends with its last item. */
static item *pop(store *db, entry *list)
{
    if (db->logs) {
        bytes_add_array(&db->changes, (text[]){TEXT("BLPOP"), entry_name(list), TEXT("0")}, 3);
        db->version++;
    }
    item *first = list->first;
    list->first = first->next;
    if (!--list->length)
        table_remove(&db->keys, list);
    return first;
}

/* PING [message] */
static void ping(session *s, words *w)
{
    if (s->mode == SUBSCRIBED) {
        bytes_add(&s->output, TEXT("*2\r\n$4\r\npong\r\n"));
        reply_string(&s->output, w->left ? next_word(w) : TEXT(""));
    } else if (w->left) {
        reply_string(&s->output, next_word(w));
    } else {
        bytes_add(&s->output, TEXT("+PONG\r\n"));
    }
}

/* GET key */
static void get(session *s, words *w)
{
    const entry *e = table_find(&s->store->keys, next_word(w));
    if (e && !e->length)
        reply_string(&s->output, item_text(e->first));
    else
        bytes_add(&s->output, e ? WRONG_TYPE : TEXT("$-1\r\n"));
}

/* SET key value */
static void set(session *s, words *w)
{
    entry *e = table_need(&s->store->keys, next_word(w));
    set_string(e, next_word(w));
    note_change(s->store, w);
    bytes_add(&s->output, TEXT("+OK\r\n"));
}

/* DEL key... */
static void del(session *s, words *w)
{
    int64_t removed = 0;
    while (w->left) {
        entry *e = table_find(&s->store->keys, next_word(w));
        if (e) {
            table_remove(&s->store->keys, e);
            removed++;
        }
    }
    if (removed)
        note_change(s->store, w);
    reply_integer(&s->output, removed);
}

/* INCR key */
static void incr(session *s, words *w)
{
    entry *e = table_need(&s->store->keys, next_word(w));
    int64_t value = 0;
    char room[DIGITS_ROOM];
    if (e->length) {
        bytes_add(&s->output, WRONG_TYPE);
    } else if (e->first && !parse_integer(item_text(e->first), &value)) {
        bytes_add(&s->output, TEXT("-ERR value is not an integer or out of range\r\n"));
    } else if (value == INT64_MAX) {
        bytes_add(&s->output, TEXT("-ERR increment or decrement would overflow\r\n"));
    } else {
        set_string(e, format_integer(room, value + 1));
        note_change(s->store, w);
        reply_integer(&s->output, value + 1);
    }
}

/* The oldest BLPOP gets the first item. Its own task answers, once the pop is durable. */
static void serve_blocked(store *db, entry *list)
{
    const entry *awaited = table_find(&db->awaited, entry_name(list));
    size_t left = list->length;
    for (const watch *w = awaited ? awaited->watchers : NULL; w && left; w = next_watcher(w)) {
        if (!w->session->popped) {
            w->session->popped = pop(db, list);
            w->session->popped_from = awaited;
            berth_event_set(&w->session->news);
            left--;
        }
    }
}

/* RPUSH key item... */
static void rpush(session *s, words *w)
{
    entry *list = table_need(&s->store->keys, next_word(w));
    if (list->first && !list->length) {
        bytes_add(&s->output, WRONG_TYPE);
        return;
    }
    while (w->left) {
        item **end = list->length++ ? &list->last->next : &list->first;
        list->last = *end = item_new(next_word(w));
    }
    note_change(s->store, w);
    reply_integer(&s->output, (int64_t)list->length);
    serve_blocked(s->store, list);
}

/* Seconds, perhaps with a fraction. 0 means for ever. */
static bool parse_deadline(text word, berth_time *deadline)
{
    char digits[32] = "";
    char *end;
    if (!word.size || word.size >= sizeof digits)
        return false;
    double seconds = strtod(memcpy(digits, word.data, word.size), &end);
    if (end != digits + word.size || !(seconds >= 0 && seconds <= 1e9))
        return false;
    *deadline = seconds > 0 ? berth_now() + (berth_time)(seconds * BERTH_SECOND) : BERTH_FOREVER;
    return true;
}

static void reply_popped(session *s, text key, const item *popped)
{
    bytes_add(&s->output, TEXT("*2\r\n"));
    reply_string(&s->output, key);
    reply_string(&s->output, item_text(popped));
}

/* BLPOP key... timeout */
static void blpop(session *s, words *w)
{
    words keys = *w;
    entry *list = NULL;
    text key = {0};
    while (w->left > 1) {
        text candidate = next_word(w);
        if (!list && (list = table_find(&s->store->keys, candidate)))
            key = candidate;
    }
    if (!parse_deadline(next_word(w), &s->deadline)) {
        bytes_add(&s->output, TEXT("-ERR timeout is not a float or out of range\r\n"));
    } else if (keys.left - 1 > WATCHES_MAX) {
        bytes_add(&s->output, TOO_MANY_WATCHES);
    } else if (!list) {
        s->mode = BLOCKED;
        while (keys.left > 1)
            start_watching(s, next_word(&keys));
    } else if (!list->length) {
        bytes_add(&s->output, WRONG_TYPE);
    } else {
        item *popped = pop(s->store, list);
        reply_popped(s, key, popped);
        free(popped);
    }
}

void finish_blpop(session *s)
{
    if (s->popped)
        reply_popped(s, entry_name(s->popped_from), s->popped);
    else
        bytes_add(&s->output, TEXT("*-1\r\n"));
    session_end(s);
}

/* SUBSCRIBE channel... */
static void subscribe(session *s, words *w)
{
    s->mode = SUBSCRIBED;
    while (w->left) {
        text channel = next_word(w);
        if (!start_watching(s, channel)) {
            bytes_add(&s->output, TOO_MANY_WATCHES);
            return;
        }
        bytes_add(&s->output, TEXT("*3\r\n$9\r\nsubscribe\r\n"));
        reply_string(&s->output, channel);
        reply_integer(&s->output, (int64_t)s->watch_count);
    }
}

/* A message goes straight to the socket, unless it has to keep its place behind a reply. */
static bool deliver(session *to, bytes message, berth_shared *shared)
{
    if (!to->output.size)
        return berth_send_shared(to->socket, shared) == BERTH_OK;
    if (to->output.size + message.size > OUTPUT_MAX)
        return false;
    bytes_add(&to->output, (text){message.data, message.size});
    return true;
}

/* PUBLISH channel message */
static void publish(session *s, words *w)
{
    text channel = next_word(w);
    const entry *e = table_find(&s->store->channels, channel);
    int64_t reached = 0;
    bytes message = {0};
    berth_shared *shared = NULL;
    if (e) {
        bytes_add_array(&message, (text[]){TEXT("message"), channel, next_word(w)}, 3);
        example_check(berth_shared_create(message.data, message.size, &shared), "cannot publish");
    }
    for (const watch *to = e ? e->watchers : NULL; to; to = next_watcher(to)) {
        if (!to->session->dropped && deliver(to->session, message, shared)) {
            reached++;
        } else {
            to->session->dropped = true;
            berth_task_cancel(to->session->task);
        }
    }
    berth_shared_release(shared);
    bytes_clear(&message);
    reply_integer(&s->output, reached);
}

/* `least` and `most` count the arguments. */
static const struct command {
    const char *name;
    void (*run)(session *s, words *arguments);
    size_t least, most;
    bool for_subscribers;
} commands[] = {
    {"get", get, 1, 1, false},
    {"set", set, 2, 2, false},
    {"del", del, 1, SIZE_MAX, false},
    {"incr", incr, 1, 1, false},
    {"rpush", rpush, 2, SIZE_MAX, false},
    {"blpop", blpop, 2, SIZE_MAX, false},
    {"publish", publish, 2, 2, false},
    {"subscribe", subscribe, 1, SIZE_MAX, true},
    {"ping", ping, 0, 1, true},
    {0},
};

static bool is_named(const struct command *command, text word)
{
    size_t same = 0;
    while (same < word.size && command->name[same] == (word.data[same] | ('a' - 'A')))
        same++;
    return same == word.size && !command->name[same];
}

void run_command(session *s, words request_words)
{
    if (!request_words.left)
        return;
    text name = next_word(&request_words);
    const struct command *command = commands;
    while (command->name && !is_named(command, name))
        command++;
    if (!command->name)
        bytes_add(&s->output, TEXT("-ERR unknown command\r\n"));
    else if (request_words.left < command->least || request_words.left > command->most)
        reply_error(&s->output, "ERR wrong number of arguments for ", command->name);
    else if (s->mode == SUBSCRIBED && !command->for_subscribers)
        reply_error(&s->output, "ERR a subscriber cannot use ", command->name);
    else
        command->run(s, &request_words);
}

void store_clear(store *db)
{
    table_clear(&db->keys);
    table_clear(&db->channels);
    table_clear(&db->awaited);
    bytes_clear(&db->changes);
}

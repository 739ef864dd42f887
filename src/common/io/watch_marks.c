/* What a port has asked the system to watch, which its watches share. */
#include "core/core.h"
#include "io/system.h"
#include "io/watch.h"

#include <berth.h>
#include <stdlib.h>
#include <string.h>

/* ---- Hash tables ---- */

#define FIRST_BUCKETS 16

#define KEYED_OF(pointer) BERTH_CONTAINER_OF(pointer, brt_keyed, link)

/* FNV-1a. Its low bits choose the bucket, so the better high ones are folded in. */
uint64_t brt_hash_text(uint64_t seed, const char *text)
{
    uint64_t hash = seed ^ UINT64_C(0xcbf29ce484222325);
    for (; *text; text++) {
        hash = (hash ^ (uint8_t)*text) * UINT64_C(0x100000001b3);
    }
    return hash ^ hash >> 32;
}

static brt_list *bucket_of(const brt_table *table, uint64_t hash)
{
    return &table->buckets[hash & (table->bucket_count - 1)];
}

static bool grow(brt_table *table)
{
    brt_table grown = *table;
    grown.bucket_count = table->bucket_count ? 2 * table->bucket_count : FIRST_BUCKETS;
    grown.buckets = calloc(grown.bucket_count, sizeof(brt_list));
    if (!grown.buckets) {
        return false;
    }
    for (size_t i = 0; i < table->bucket_count; i++) {
        for (brt_link *link; (link = brt_list_shift(&table->buckets[i]));) {
            brt_list_append(bucket_of(&grown, KEYED_OF(link)->hash), link);
        }
    }
    free(table->buckets);
    *table = grown;
    return true;
}

bool brt_table_add(brt_table *table, brt_keyed *entry, uint64_t hash)
{
    if (table->count == table->bucket_count && !grow(table)) {
        return false;
    }
    entry->hash = hash;
    brt_list_append(bucket_of(table, hash), &entry->link);
    table->count++;
    return true;
}

void brt_table_remove(brt_table *table, brt_keyed *entry)
{
    brt_list_remove(bucket_of(table, entry->hash), &entry->link);
    table->count--;
}

brt_keyed *brt_table_find(const brt_table *table, uint64_t hash, const brt_keyed *after)
{
    if (!table->count) {
        return NULL;
    }
    const brt_list *bucket = bucket_of(table, hash);
    brt_link *link = after ? brt_list_next(bucket, &after->link) : bucket->first;
    while (link && KEYED_OF(link)->hash != hash) {
        link = brt_list_next(bucket, link);
    }
    return link ? KEYED_OF(link) : NULL;
}

void brt_table_free(brt_table *table)
{
    free(table->buckets);
}

/* ---- Marks ---- */

#define INBOX_SIZE_MAX ((size_t)1 << 20)

#define SOURCE_MARK_OF(pointer) BERTH_CONTAINER_OF(pointer, brt_mark, source_link)

static void close_part(brt_part *part)
{
    brt_notifier *notifier = BERTH_CONTAINER_OF(part, brt_notifier, part);
    BRT_ASSERT(!notifier->inboxes.first && !notifier->sources.count);
    if (notifier->listener) {
        brt_listener_stop(notifier);
    }
    brt_table_free(&notifier->sources);
    brt_table_free(&notifier->named_marks);
}

static const brt_part_type part_type = {sizeof(brt_notifier), close_part};

berth_status brt_inbox_open(brt_inbox *inbox, berth_port *port)
{
    brt_notifier *notifier = brt_part_need(port, &part_type);
    if (!notifier) {
        return brt_fail(BERTH_NO_MEMORY, 0);
    }
    brt_lock_take(&notifier->lock);
    berth_status status = notifier->listener ? BERTH_OK : brt_listener_start(notifier);
    if (!status) {
        inbox->notifier = notifier;
        brt_list_append(&notifier->inboxes, &inbox->link);
    }
    brt_lock_drop(&notifier->lock);
    return status;
}

void brt_inbox_close(brt_inbox *inbox)
{
    if (!inbox->notifier) {
        return;
    }
    brt_lock_take(&inbox->notifier->lock);
    brt_list_remove(&inbox->notifier->inboxes, &inbox->link);
    brt_lock_drop(&inbox->notifier->lock);
    brt_mail_free(&(brt_mail){.notices = inbox->notices, .removed = inbox->removed});
}

brt_mail brt_inbox_take(brt_inbox *inbox)
{
    brt_lock_take(&inbox->notifier->lock);
    brt_mail mail = {inbox->notices, inbox->removed, inbox->news};
    inbox->notices = inbox->removed = (brt_list){0};
    inbox->size = inbox->news = 0;
    brt_lock_take(&inbox->reader.lock);
    inbox->filled = false;
    brt_lock_drop(&inbox->reader.lock);
    brt_lock_drop(&inbox->notifier->lock);
    return mail;
}

void brt_mail_free(brt_mail *mail)
{
    for (brt_link *link; (link = brt_list_shift(&mail->notices));) {
        free(BRT_NOTICE_OF(link));
    }
    for (brt_link *link; (link = brt_list_shift(&mail->removed));) {
        free(BRT_MARK_OF(link));
    }
}

bool brt_inbox_await(brt_inbox *inbox, brt_op *read)
{
    brt_lock_take(&inbox->reader.lock);
    bool waits = !inbox->filled;
    if (waits) {
        brt_wait_queue_add(&inbox->reader, read);
    }
    brt_lock_drop(&inbox->reader.lock);
    return waits;
}

static void wake_reader(brt_inbox *inbox)
{
    if (inbox->filled) {
        return;
    }
    brt_lock_take(&inbox->reader.lock);
    inbox->filled = true;
    brt_op *read = brt_wait_queue_shift(&inbox->reader);
    brt_lock_drop(&inbox->reader.lock);
    if (read) {
        brt_home *home = brt_load_relaxed(&read->home);
        brt_op_report_locked(read, brt_outcome(BRT_AGAIN, 0));
        brt_lock_drop(&home->lock);
    }
}

static uint64_t hash_of(const brt_source *source, const char *key)
{
    return brt_hash_text((uintptr_t)source, key);
}

static brt_list *list_of(brt_source *source, const brt_mark *mark)
{
    return *mark->key ? &source->named : &source->unnamed;
}

static void close_if_unused(brt_notifier *notifier, brt_source *source)
{
    if (!source->named.first && !source->unnamed.first) {
        brt_source_close(notifier, source);
    }
}

static brt_mark *new_mark(brt_inbox *inbox, brt_source *source, brt_scope scope, const char *key)
{
    size_t size = strlen(key) + 1;
    brt_mark *mark = malloc(sizeof *mark + size);
    if (!mark) {
        return NULL;
    }
    *mark = (brt_mark){.source = source, .inbox = inbox, .scope = scope};
    memcpy(mark->key, key, size);
    if (*key && !brt_table_add(&inbox->notifier->named_marks, &mark->keyed, hash_of(source, key))) {
        free(mark);
        return NULL;
    }
    brt_list_append(list_of(source, mark), &mark->source_link);
    return mark;
}

berth_status brt_mark_add(brt_inbox *inbox, const char *path, brt_scope scope, const char *name,
                          brt_mark **mark)
{
    char key[BRT_KEY_SIZE];
    brt_name_key(path, name, key);
    brt_notifier *notifier = inbox->notifier;
    const brt_mark *old = *mark;
    brt_source *source;
    brt_lock_take(&notifier->lock);
    berth_status status = brt_source_open(notifier, path, scope, &source);
    if (!status &&
        !(old && old->source == source && old->scope == scope && !strcmp(old->key, key))) {
        brt_mark *made = new_mark(inbox, source, scope, key);
        if (made) {
            *mark = made;
        } else {
            close_if_unused(notifier, source);
            status = brt_fail(BERTH_NO_MEMORY, 0);
        }
    }
    brt_lock_drop(&notifier->lock);
    return status;
}

void brt_mark_remove(brt_mark *mark)
{
    brt_notifier *notifier = mark->inbox->notifier;
    brt_lock_take(&notifier->lock);
    if (*mark->key) {
        brt_table_remove(&notifier->named_marks, &mark->keyed);
    }
    brt_list_remove(list_of(mark->source, mark), &mark->source_link);
    close_if_unused(notifier, mark->source);
    brt_lock_drop(&notifier->lock);
    mark->source = NULL;
    brt_list_append(&mark->inbox->removed, &mark->link);
}

typedef struct event {
    brt_notice_kind kind;
    bool is_directory;
    const char *name;
} event;

static bool repeats_newest(const brt_mark *mark, event seen)
{
    const brt_link *first = mark->inbox->notices.first;
    const brt_notice *newest = first ? BRT_NOTICE_OF(first->previous) : NULL;
    return newest && newest->mark == mark && newest->kind == seen.kind &&
           newest->is_directory == seen.is_directory && !strcmp(newest->name, seen.name);
}

static void post(brt_mark *mark, event seen)
{
    brt_inbox *inbox = mark->inbox;
    if ((seen.kind == BRT_WRITTEN && mark->scope == BRT_SCOPE_NAMES) ||
        (inbox->news & BRT_NEWS_OVERFLOW) || repeats_newest(mark, seen)) {
        return;
    }
    size_t name_size = strlen(seen.name) + 1;
    size_t size = sizeof(brt_notice) + name_size;
    inbox->size += size;
    brt_notice *notice = inbox->size <= INBOX_SIZE_MAX ? malloc(size) : NULL;
    if (notice) {
        *notice = (brt_notice){.mark = mark, .kind = seen.kind, .is_directory = seen.is_directory};
        memcpy(notice->name, seen.name, name_size);
        brt_list_append(&inbox->notices, &notice->link);
    } else {
        inbox->news |= BRT_NEWS_OVERFLOW;
    }
    wake_reader(inbox);
}

static void post_to_each(const brt_list *marks, event seen)
{
    BRT_LIST_EACH (link, marks) {
        post(SOURCE_MARK_OF(link), seen);
    }
}

void brt_source_notify(brt_notifier *notifier, brt_source *source, brt_notice_kind kind,
                       bool is_directory, const char *name)
{
    event seen = {kind, is_directory, name};
    post_to_each(&source->unnamed, seen);
    if (!*name || !source->named.first) {
        post_to_each(&source->named, seen);
        return;
    }
    char key[BRT_KEY_SIZE];
    brt_name_key(NULL, name, key);
    uint64_t hash = hash_of(source, key);
    for (brt_keyed *at = NULL; (at = brt_table_find(&notifier->named_marks, hash, at));) {
        brt_mark *mark = BERTH_CONTAINER_OF(at, brt_mark, keyed);
        if (mark->source == source && !strcmp(mark->key, key)) {
            post(mark, seen);
        }
    }
}

void brt_notifier_announce(brt_notifier *notifier, unsigned news)
{
    BRT_LIST_EACH (link, &notifier->inboxes) {
        brt_inbox *inbox = BERTH_CONTAINER_OF(link, brt_inbox, link);
        inbox->news |= news;
        wake_reader(inbox);
    }
}

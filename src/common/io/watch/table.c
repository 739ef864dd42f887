#include "io/watch/table.h"

#include <berth.h>
#include <stdlib.h>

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

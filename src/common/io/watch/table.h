/* An intrusive hash table. Entries may share a key, and any one is removed in constant time.
 * All-zero is empty. */
#ifndef BRT_IO_WATCH_TABLE_H
#define BRT_IO_WATCH_TABLE_H

#include "base/list.h"

#include <stdbool.h>
#include <stdint.h>

typedef struct brt_keyed {
    brt_link link;
    uint64_t hash;
} brt_keyed;

typedef struct brt_table {
    brt_list *buckets;
    size_t bucket_count, count;
} brt_table;

uint64_t brt_hash_text(uint64_t seed, const char *text);

/* Gives false if memory is short. */
bool brt_table_add(brt_table *table, brt_keyed *entry, uint64_t hash);
void brt_table_remove(brt_table *table, brt_keyed *entry);

/* The first entry with that hash, or the next one `after` another; or null. */
brt_keyed *brt_table_find(const brt_table *table, uint64_t hash, const brt_keyed *after);

void brt_table_free(brt_table *table);

#endif

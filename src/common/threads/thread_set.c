#include "threads/thread_set.h"

#include "threads/hooks.h"

#include <stdlib.h>

typedef struct brt_spawned {
    brt_thread thread;
    brt_thread_set *set;
    void (*body)(void *);
    void *argument;
} brt_spawned;

static void join(brt_spawned *spawned)
{
    if (spawned) {
        brt_thread_join(&spawned->thread);
        free(spawned);
    }
}

static void thread_main(void *argument)
{
    brt_spawned *self = argument;
    brt_thread_set *set = self->set;
    self->body(self->argument);
    brt_spawned *previous = set->last_ended;
    set->last_ended = self;
    set->count--;
    brt_lock_drop(&set->lock);
    brt_hooks_end();
    join(previous);
}

berth_status brt_thread_set_spawn(brt_thread_set *set, const char *name, void (*body)(void *),
                                  void *argument)
{
    brt_spawned *spawned = malloc(sizeof *spawned);
    if (!spawned) {
        return BERTH_NO_MEMORY;
    }
    *spawned = (brt_spawned){.set = set, .body = body, .argument = argument};
    berth_status status = brt_thread_start(&spawned->thread, name, thread_main, spawned);
    if (status) {
        free(spawned);
        return status;
    }
    set->count++;
    return BERTH_OK;
}

uint32_t brt_thread_set_count(brt_thread_set *set)
{
    brt_lock_take(&set->lock);
    uint32_t count = set->count;
    brt_lock_drop(&set->lock);
    return count;
}

void brt_thread_set_join(brt_thread_set *set)
{
    while (brt_thread_set_count(set)) {
        brt_nap(100 * BERTH_MICROSECOND);
    }
    join(set->last_ended);
    set->last_ended = NULL;
}

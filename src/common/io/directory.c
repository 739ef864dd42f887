/* Directories, and the entries in them. */
#include "io/directory.h"

#include "threads/threads.h"

#include <stdlib.h>
#include <string.h>

/* ---- Entries ---- */

berth_status berth_directory_create(berth_port *port, berth_ticket *ticket, void *key,
                                    const char *path, uint32_t mode)
{
    static const brt_provider provider =
        BRT_PATH_PROVIDER("directory_create", brt_system_directory_create);
    brt_path_call call = {&provider, path, .args.mode = mode, .invalid = mode > BRT_MODE_MAX};
    return brt_start_on_path(port, ticket, key, call);
}

berth_status berth_directory_remove(berth_port *port, berth_ticket *ticket, void *key,
                                    const char *path)
{
    static const brt_provider provider =
        BRT_PATH_PROVIDER("directory_remove", brt_system_directory_remove);
    return brt_start_on_path(port, ticket, key, (brt_path_call){&provider, .path = path});
}

berth_status berth_link_create(berth_port *port, berth_ticket *ticket, void *key,
                               const char *target, const char *path, uint32_t flags)
{
    static const brt_provider provider = BRT_PATHS_PROVIDER("link_create", brt_system_link_create);
    brt_path_call call = {&provider, path, target, .args.second.flags = flags,
                          .invalid = flags > BERTH_LINK_TO_DIRECTORY};
    return brt_start_on_path(port, ticket, key, call);
}

berth_status berth_link_read(berth_port *port, berth_ticket *ticket, void *key, const char *path,
                             char *target, size_t size)
{
    static const brt_provider provider =
        BRT_PATH_READER("link_read", brt_system_link_read, target.text);
    brt_path_call call = {&provider, path, .args.target.size = size, .invalid = !target || !size};
    call.args.target.text = target;
    return brt_start_on_path(port, ticket, key, call);
}

/* ---- Listing ---- */

static const brt_provider list_provider = {
    .name = "directory_list",
    .handles = BRT_ON(DIRECTORY),
    .queue = BRT_OUTBOUND, /* flushes use the other list */
    BRT_SYSTEM_STEPS(brt_system_list),
    .start = brt_step_start,
    .advance = brt_step_advance,
    .memory = {BRT_IN_PLACE(brt_list_args, entries)},
};

berth_status berth_directory_list(berth_handle *directory, berth_ticket *ticket,
                                  berth_directory_entry *entries, size_t capacity, uint32_t flags)
{
    berth_status status = brt_op_claim(ticket, &list_provider);
    if (status) {
        return status;
    }
    brt_op *op = brt_op_of(ticket);
    *brt_list_args_of(op) = (brt_list_args){entries, capacity, flags & BERTH_LIST_DESCRIBE};
    bool valid = entries && capacity && flags <= BERTH_LIST_DESCRIBE;
    return brt_start_on_handle(directory, op, brt_unless(valid));
}

/* ---- Spreading ----
 * The step's own thread and its helpers take runs of indices from one counter. A helper that begins
 * after the last run has been taken touches only the shared record, which the last to leave frees.
 */

#define RUN 8
#define HELPERS_MAX 3
#define WORTH_A_THREAD 32

typedef struct helper {
    brt_work work;
    struct spread *spread;
} helper;

typedef struct spread {
    const brt_op *op;
    brt_spread_function *function;
    size_t count;
    atomic_size_t taken, ended, references;
    brt_event all_ended;
    helper helpers[HELPERS_MAX];
} spread;

static void take_runs(spread *self)
{
    for (size_t first; (first = atomic_fetch_add(&self->taken, RUN)) < self->count;) {
        size_t size = self->count - first < RUN ? self->count - first : RUN;
        for (size_t i = first; i < first + size; i++) {
            self->function(self->op, i);
        }
        if (atomic_fetch_add(&self->ended, size) + size == self->count) {
            brt_event_set(&self->all_ended);
        }
    }
}

static void leave(spread *self, size_t references)
{
    if (atomic_fetch_sub(&self->references, references) == references) {
        free(self);
    }
}

static void help(brt_work *work, brt_worker *worker)
{
    (void)worker;
    spread *self = BERTH_CONTAINER_OF(work, helper, work)->spread;
    take_runs(self);
    leave(self, 1);
}

/* The jobs' limit is the number of processors. */
static size_t helpers_for(const brt_threads *threads, size_t count)
{
    size_t busy = count / WORTH_A_THREAD;
    busy = busy < threads->jobs.limit ? busy : threads->jobs.limit;
    return busy > HELPERS_MAX ? HELPERS_MAX : busy ? busy - 1 : 0;
}

void brt_spread(const brt_op *op, size_t count, brt_spread_function *function)
{
    brt_threads *threads = brt_op_port(op)->threads;
    size_t wanted = helpers_for(threads, count);
    spread *self = wanted ? malloc(sizeof *self) : NULL;
    if (!self) {
        for (size_t i = 0; i < count; i++) {
            function(op, i);
        }
        return;
    }
    *self = (spread){.op = op, .function = function, .count = count, .references = 1 + wanted};
    size_t refused = 0;
    for (size_t i = 0; i < wanted; i++) {
        self->helpers[i] = (helper){.work.perform = help, .spread = self};
        refused += !brt_blocking_try(&threads->files, &self->helpers[i].work);
    }
    take_runs(self);
    brt_event_wait(&self->all_ended, BERTH_FOREVER);
    leave(self, 1 + refused);
}

/* ---- Temporary names ---- */

static brt_next advance(brt_op *op, brt_result result)
{
    const brt_temporary_args *args = brt_temporary_args_of(op);
    if (!result.status && args->path) {
        memcpy(args->path, args->pattern, strlen(args->pattern) + 1);
    }
    return brt_step_advance(op, result);
}

static void clean_up(brt_op *op)
{
    free(brt_temporary_args_of(op)->pattern);
}

static void describe(const brt_op *op, berth_completion *completion)
{
    completion->opened = brt_temporary_args_of(op)->opened;
}

#define MAKING                                                                                     \
    .start = brt_step_start, .advance = advance, .clean_up = clean_up, .describe = describe,       \
    .memory = {BRT_IN_PLACE(brt_temporary_args, path)}

static const brt_provider file_provider = {
    .name = "file_open_temporary",
    BRT_SYSTEM_STEPS(brt_system_temporary_file),
    MAKING,
};

static const brt_provider directory_provider = {
    .name = "directory_create_temporary",
    BRT_SYSTEM_STEPS(brt_system_temporary_directory),
    MAKING,
};

static berth_status make_pattern(const char *prefix, size_t limit, char **copy)
{
    char pattern[BERTH_PATH_MAX + BRT_RANDOM_CHARACTERS + 1];
    berth_status status = prefix ? brt_text_check(prefix, BERTH_PATH_MAX)
                                 : brt_temporary_directory(pattern, BERTH_PATH_MAX + 1);
    if (status) {
        return status;
    }
    size_t length = strlen(prefix ? prefix : pattern);
    if (prefix) {
        memcpy(pattern, prefix, length);
    }
    memset(pattern + length, 'X', BRT_RANDOM_CHARACTERS);
    pattern[length + BRT_RANDOM_CHARACTERS] = '\0';
    return brt_text_copy(pattern, limit, copy);
}

static berth_status start(berth_port *port, berth_ticket *ticket, void *key,
                          const brt_provider *provider, const char *prefix, berth_buffer path)
{
    berth_status status = brt_op_claim(ticket, provider);
    if (status) {
        return status;
    }
    brt_op *op = brt_op_of(ticket);
    brt_temporary_args *args = brt_temporary_args_of(op);
    *args = (brt_temporary_args){.path = path.data};
    size_t limit = path.data && path.size <= BERTH_PATH_MAX ? path.size - 1 : BERTH_PATH_MAX;
    status = brt_unless(path.data ? path.size != 0 : provider == &file_provider);
    return brt_start_on_port(port, op, key,
                             status ? status : make_pattern(prefix, limit, &args->pattern));
}

berth_status berth_file_open_temporary(berth_port *port, berth_ticket *ticket, void *key,
                                       const char *prefix, char *path, size_t size)
{
    return start(port, ticket, key, &file_provider, prefix, (berth_buffer){path, size});
}

berth_status berth_directory_create_temporary(berth_port *port, berth_ticket *ticket, void *key,
                                              const char *prefix, char *path, size_t size)
{
    return start(port, ticket, key, &directory_provider, prefix, (berth_buffer){path, size});
}

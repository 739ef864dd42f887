#include "io/directory/temporary.h"

#include <stdlib.h>
#include <string.h>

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

#include "io/watch/watch.h"

#include <stdlib.h>

typedef struct read_args {
    berth_change *changes;
    size_t capacity;
} read_args;

BRT_ARGS(read_args, read_args_of);

static brt_next advance_open(brt_op *op, brt_result result)
{
    brt_watch_open_args *args = brt_watch_open_args_of(op);
    result = brt_step_wrap(op, result, (brt_identity){.kind = BRT_HANDLE_WATCH}, &args->opened);
    if (!result.status) {
        brt_watch_attach(args->opened, args->watch);
    } else if (args->watch) {
        brt_watch_free(args->watch);
    }
    args->watch = NULL;
    return brt_step_advance(op, result);
}

static void clean_up_open(brt_op *op)
{
    free(brt_watch_open_args_of(op)->path);
}

static void describe_open(const brt_op *op, berth_completion *completion)
{
    completion->opened = brt_watch_open_args_of(op)->opened;
}

static brt_next start_read(brt_op *op)
{
    brt_watch *watch = brt_watch_of(brt_op_handle(op));
    if (brt_changes_any(&watch->changes)) {
        const read_args *args = read_args_of(op);
        op->done = brt_changes_take(&watch->changes, args->changes, args->capacity);
        return brt_op_end(op, BERTH_OK, 0);
    }
    return watch->failure ? brt_op_end(op, watch->failure, watch->native_error)
                          : brt_step_start(op);
}

/* If the read has been stopped, what its step found is kept for the next one. */
static brt_next advance_read(brt_op *op, brt_result result)
{
    if (brt_step_failed(result)) {
        brt_watch *watch = brt_watch_of(brt_op_handle(op));
        watch->failure = (berth_status)result.status;
        watch->native_error = result.native_error;
        result = brt_outcome(BERTH_OK, 0);
    }
    return brt_step_classify(op, result, true);
}

static const brt_provider open_provider = {
    .name = "watch_open",
    BRT_SYSTEM_STEPS(brt_system_watch_open),
    .start = brt_step_start,
    .advance = advance_open,
    .clean_up = clean_up_open,
    .describe = describe_open,
};

static const brt_provider read_provider = {
    .name = "watch_read",
    .handles = BRT_ON(WATCH),
    .queue = BRT_INBOUND,
    BRT_SYSTEM_STEPS(brt_system_watch_read),
    .start = start_read,
    .advance = advance_read,
    .memory = {BRT_IN_PLACE(read_args, changes)},
};

berth_status berth_watch_open(berth_port *port, berth_ticket *ticket, void *key, const char *path,
                              uint32_t flags)
{
    berth_status status = brt_op_claim(ticket, &open_provider);
    if (status) {
        return status;
    }
    brt_op *op = brt_op_of(ticket);
    brt_watch_open_args *args = brt_watch_open_args_of(op);
    *args = (brt_watch_open_args){.flags = flags};
    status = brt_text_copy(path, BERTH_PATH_MAX, &args->path);
    return brt_start_on_port(port, op, key,
                             status ? status : brt_unless(flags <= BERTH_WATCH_TREE));
}

berth_status berth_watch_read(berth_handle *watch, berth_ticket *ticket, berth_change *changes,
                              size_t capacity)
{
    berth_status status = brt_op_claim(ticket, &read_provider);
    if (status) {
        return status;
    }
    brt_op *op = brt_op_of(ticket);
    *read_args_of(op) = (read_args){changes, capacity};
    return brt_start_on_handle(watch, op, brt_unless(changes && capacity));
}

#include "io/watch/watch.h"

#include "io/watch/poll.h"

#include <stdlib.h>

/* Each attempt after a shortage is a loss, for which the program looks at everything. */
#define SHORTAGE_PAUSE (250 * BERTH_MILLISECOND)

typedef struct open_args {
    char *path;
    uint32_t flags;
    berth_time interval;
    berth_handle *opened;
} open_args;

BRT_KEYED_ARGS(open_args, open_args_of);

typedef struct read_args {
    berth_change *changes;
    size_t capacity;
} read_args;

BRT_ARGS(read_args, read_args_of);

static brt_result result_of(berth_status status)
{
    return (brt_result){.status = (int)status, .native_error = status ? berth_native_error() : 0};
}

/* It makes the handle too, since a watch cannot be freed under a home's lock. */
brt_result brt_watch_perform_open(brt_op *op)
{
    open_args *args = open_args_of(op);
    berth_port *port = brt_op_port(op);
    brt_watch *watch;
    berth_status status =
        brt_watch_make(port, args->path, args->flags & BERTH_WATCH_TREE, args->interval, &watch);
    if (status) {
        return result_of(status);
    }
    status = brt_handle_attach(port, (brt_identity){.kind = BRT_HANDLE_WATCH}, -1, &args->opened);
    if (status) {
        brt_watch_free(watch);
    } else {
        brt_watch_attach(args->opened, watch);
    }
    return brt_outcome((int)status, 0);
}

static void clean_up_open(brt_op *op)
{
    free(open_args_of(op)->path);
}

static void describe_open(const brt_op *op, berth_completion *completion)
{
    completion->opened = open_args_of(op)->opened;
}

brt_result brt_watch_perform_read(brt_op *op)
{
    brt_watch *watch = brt_watch_of(brt_op_handle(op));
    return result_of(watch->interval ? brt_poll_update(watch) : brt_watch_update(watch));
}

static brt_next start_read(brt_op *op)
{
    brt_watch *watch = brt_watch_of(brt_op_handle(op));
    if (brt_changes_any(&watch->changes)) {
        const read_args *args = read_args_of(op);
        op->done = brt_changes_take(&watch->changes, args->changes, args->capacity);
        return brt_op_end(op, BERTH_OK, 0);
    }
    berth_status failure = watch->failure;
    if (failure) {
        watch->failure = BERTH_OK;
        return brt_is_shortage(failure) ? brt_op_pause(op, SHORTAGE_PAUSE, BERTH_OK)
                                        : brt_op_end(op, failure, watch->native_error);
    }
    if (watch->interval) {
        berth_time now = berth_now();
        return now < watch->next_look ? brt_op_pause(op, watch->next_look - now, BERTH_OK)
                                      : brt_step_start(op);
    }
    return !watch->behind && brt_inbox_await(&watch->inbox, op) ? BRT_UNDER_WAY
                                                                : brt_step_start(op);
}

static bool withdraw_read(brt_op *op)
{
    if (op->phase != BRT_PARKED) {
        return brt_step_withdraw(op);
    }
    brt_wait_queue_remove(&brt_watch_of(brt_op_handle(op))->inbox.reader, op);
    return true;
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
    .advance = brt_step_advance,
    .clean_up = clean_up_open,
    .describe = describe_open,
};

static const brt_provider read_provider = {
    .name = "watch_read",
    .handles = BRT_ON(WATCH),
    .queue = BRT_INBOUND,
    .system = &brt_system_watch_read,
    .start = start_read,
    .advance = advance_read,
    .withdraw = withdraw_read,
    .memory = {BRT_IN_PLACE(read_args, changes)},
};

static berth_status start_open(berth_port *port, berth_ticket *ticket, void *key, const char *path,
                               open_args given, bool valid)
{
    berth_status status = brt_op_claim(ticket, &open_provider);
    if (status) {
        return status;
    }
    brt_op *op = brt_op_of(ticket);
    open_args *args = open_args_of(op);
    *args = given;
    status = brt_text_copy(path, BERTH_PATH_MAX, &args->path);
    return brt_start_on_port(
        port, op, key, status ? status : brt_unless(valid && given.flags <= BERTH_WATCH_TREE));
}

berth_status berth_watch_open(berth_port *port, berth_ticket *ticket, void *key, const char *path,
                              uint32_t flags)
{
    return start_open(port, ticket, key, path, (open_args){.flags = flags}, true);
}

berth_status berth_watch_open_polling(berth_port *port, berth_ticket *ticket, void *key,
                                      const char *path, uint32_t flags, berth_time interval)
{
    open_args given = {.flags = flags, .interval = interval};
    return start_open(port, ticket, key, path, given, interval > 0);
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

/* Starting a child. Loading a program can wait for a disk, so a file thread does it. */
#include "core/close.h"
#include "io/child/child.h"
#include "threads/blocking_pool.h"

typedef struct spawn_args {
    brt_command *command;
    berth_handle *opened;
} spawn_args;

BRT_KEYED_ARGS(spawn_args, args_of);

/* The handle comes first, so that nothing can fail once the child runs. */
static brt_result start_child(berth_port *port, spawn_args *args)
{
    if (!(args->command->flags & BERTH_PROCESS_DETACHED)) {
        brt_identity is = {.kind = BRT_HANDLE_PROCESS};
        berth_status status = brt_handle_attach(port, is, -1, &args->opened);
        if (status) {
            return brt_outcome((int)status, 0);
        }
    }
    brt_result result = brt_child_start(args->command, args->opened);
    if (result.status && args->opened) {
        brt_handle_discard(args->opened);
    }
    return result;
}

static void perform(brt_work *work, brt_worker *worker)
{
    brt_op *op = brt_op_of_work(work);
    brt_result result = start_child(worker->port, args_of(op));
    brt_passing_free(&args_of(op)->command->passing); /* here, since a close may wait */
    brt_op_report(op, result);
}

static brt_next start(brt_op *op)
{
    return brt_blocking_submit(&brt_op_port(op)->threads->files, op, perform);
}

/* A child that has started is handed over, even after a late cancel. */
static brt_next advance(brt_op *op, brt_result result)
{
    op->done = result.bytes;
    return brt_op_end(op, result.status, result.native_error);
}

static void clean_up(brt_op *op)
{
    brt_command_free(args_of(op)->command);
}

static void describe(const brt_op *op, berth_completion *completion)
{
    completion->opened = args_of(op)->opened;
}

static const brt_provider provider = {
    .name = "process_spawn",
    .start = start,
    .advance = advance,
    .withdraw = brt_step_withdraw,
    .clean_up = clean_up,
    .describe = describe,
};

static berth_status start_request(berth_port *port, brt_op *op, void *key,
                                  const brt_request *request)
{
    brt_passing passing = {0};
    berth_handle *handles[BERTH_PASSED_MAX];
    berth_status status =
        brt_passing_begin(&passing, port, request->extras.passed, request->extras.passed_count);
    size_t count = brt_passing_take_handles(&passing, handles);
    if (!status && !(args_of(op)->command = brt_command_make(request, &passing))) {
        status = BERTH_NO_MEMORY;
    }
    brt_passing_free(&passing);
    brt_worker *worker = brt_port_ref(port);
    status = brt_start_on_port(port, op, key, status);
    brt_passing_conclude(handles, count, !status);
    brt_port_unref(port, worker);
    return status;
}

berth_status berth_process_spawn_with(berth_port *port, berth_ticket *ticket, void *key,
                                      const berth_process_options *options,
                                      const berth_process_extras *extras)
{
    berth_status status = brt_op_claim(ticket, &provider);
    if (status) {
        return status;
    }
    brt_op *op = brt_op_of(ticket);
    *args_of(op) = (spawn_args){0};
    brt_request request;
    status = brt_port_check(port);
    status = status ? status : brt_request_read(options, extras, &request);
    return status ? brt_op_refuse(op, status) : start_request(port, op, key, &request);
}

berth_status berth_process_spawn(berth_port *port, berth_ticket *ticket, void *key,
                                 const berth_process_options *options)
{
    return berth_process_spawn_with(port, ticket, key, options, NULL);
}

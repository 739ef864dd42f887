/* What can be done with a child that has started. */
#include "io/child/child.h"

/* Where an exit has to be looked for, the pause grows with the time since anything happened. */
#define PAUSE_SHARE 8
#define PAUSE_MIN (200 * BERTH_MICROSECOND)
#define PAUSE_MAX (100 * BERTH_MILLISECOND)

static const brt_identity pipe_identity = {.kind = BRT_HANDLE_PIPE};

void brt_child_init(brt_child *child, const brt_command *command)
{
    child->has_group = command->flags & BERTH_PROCESS_GROUP;
    child->quiet_since = berth_now();
    for (size_t i = 0; i < BRT_STDIO_COUNT; i++) {
        child->piped[i] = command->stdio[i].kind == BERTH_STDIO_PIPE;
        child->pipes[i] = -1;
    }
}

void brt_child_close_pipes(brt_child *child, berth_port *port)
{
    for (size_t i = 0; i < BRT_STDIO_COUNT; i++) {
        if (child->pipes[i] != -1) {
            port->backend->sync_calls->discard(child->pipes[i], pipe_identity);
        }
    }
}

static berth_status take_pipe(berth_handle *process, size_t index, berth_handle **pipe)
{
    brt_child *child = brt_child_of(process);
    if (index >= BRT_STDIO_COUNT || !child->piped[index]) {
        return BERTH_INVALID_ARGUMENT;
    }
    if (child->pipes[index] == -1) {
        return BERTH_IN_USE;
    }
    berth_status status =
        brt_handle_attach(process->home.port, pipe_identity, child->pipes[index], pipe);
    if (!status) {
        child->pipes[index] = -1;
    }
    return status;
}

berth_status berth_process_take_pipe(berth_handle *process, berth_standard stream,
                                     berth_handle **pipe)
{
    berth_status status = brt_may_open(berth_handle_port(process), pipe);
    status = status ? status : brt_handle_lock(process, BRT_ON(PROCESS));
    if (status) {
        return status;
    }
    status = take_pipe(process, (size_t)stream, pipe);
    return brt_handle_unlock_with(process, status);
}

static brt_next advance(brt_op *op, brt_result result)
{
    if (result.status != BRT_LATER) {
        return brt_step_advance(op, result);
    }
    berth_time pause = (berth_now() - brt_child_of(brt_op_handle(op))->quiet_since) / PAUSE_SHARE;
    pause = pause < PAUSE_MIN ? PAUSE_MIN : pause;
    return brt_op_pause(op, pause < PAUSE_MAX ? pause : PAUSE_MAX, BERTH_OK);
}

static const brt_provider wait_provider = {
    .name = "process_wait",
    .handles = BRT_ON(PROCESS),
    .queue = BRT_INBOUND,
    BRT_SYSTEM_STEPS(brt_system_child_wait),
    .start = brt_step_start,
    .advance = advance,
};

berth_status berth_process_wait(berth_handle *process, berth_ticket *ticket)
{
    return brt_start_plain(process, ticket, &wait_provider);
}

berth_status berth_process_usage(berth_handle *process, berth_usage *usage)
{
    if (!usage) {
        return BERTH_INVALID_ARGUMENT;
    }
    *usage = (berth_usage){0};
    berth_status status = brt_handle_lock(process, BRT_ON(PROCESS));
    return status ? status : brt_handle_unlock_with(process, brt_child_usage(process, usage));
}

berth_status berth_process_signal(berth_handle *process, berth_process_scope scope, int number)
{
    berth_status status = brt_handle_lock(process, BRT_ON(PROCESS));
    if (status) {
        return status;
    }
    brt_child *child = brt_child_of(process);
    bool descendants = scope == BERTH_PROCESS_WITH_DESCENDANTS && child->has_group;
    status = brt_unless((descendants || scope == BERTH_PROCESS_ALONE) && number >= 1 &&
                        number <= BERTH_SIGNAL_MAX);
    if (!status) {
        child->quiet_since = berth_now();
        status = brt_child_signal(process, descendants, number);
    }
    return brt_handle_unlock_with(process, status);
}

berth_status berth_process_stop(berth_handle *process, berth_process_scope scope)
{
    return berth_process_signal(process, scope, BERTH_SIGTERM);
}

berth_status berth_process_kill(berth_handle *process, berth_process_scope scope)
{
    return berth_process_signal(process, scope, BERTH_SIGKILL);
}

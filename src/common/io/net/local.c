#include "io/net/local.h"

#include "core/close.h"

#include <stdlib.h>

static berth_status listen_on(berth_port *port, const char *name, uint32_t mode,
                              berth_status refusal, berth_handle **listener)
{
    brt_identity is = {.kind = BRT_HANDLE_LOCAL_LISTENER};
    berth_status status = brt_may_open(port, listener);
    status = status ? status : refusal;
    status = status ? status : brt_text_check(name, BERTH_LOCAL_NAME_MAX);
    status = status ? status : brt_handle_attach(port, is, -1, listener);
    if (status) {
        return status;
    }
    brt_lock_take(&(*listener)->home.lock);
    status = brt_local_listen_with_mode(*listener, name, mode);
    brt_lock_drop(&(*listener)->home.lock);
    if (status) {
        brt_handle_discard(*listener);
        *listener = NULL;
    }
    return status;
}

berth_status berth_local_listen(berth_port *port, const char *name, berth_handle **listener)
{
    return listen_on(port, name, BRT_NO_MODE, BERTH_OK, listener);
}

berth_status berth_local_listen_with_mode(berth_port *port, const char *name, uint32_t mode,
                                          berth_handle **listener)
{
    return listen_on(port, name, mode, brt_unless(mode <= 0777), listener);
}

static brt_next advance(brt_op *op, brt_result result)
{
    brt_identity is = {.kind = BRT_HANDLE_LOCAL};
    return brt_step_advance(op,
                            brt_step_wrap(op, result, is, &brt_local_connect_args_of(op)->opened));
}

static void clean_up(brt_op *op)
{
    free(brt_local_connect_args_of(op)->name);
}

static void describe(const brt_op *op, berth_completion *completion)
{
    completion->opened = brt_local_connect_args_of(op)->opened;
}

static const brt_provider provider = {
    .name = "local_connect",
    BRT_SYSTEM_STEPS(brt_system_local_connect),
    .start = brt_step_start,
    .advance = advance,
    .clean_up = clean_up,
    .describe = describe,
};

berth_status berth_local_connect(berth_port *port, berth_ticket *ticket, void *key,
                                 const char *name)
{
    berth_status status = brt_op_claim(ticket, &provider);
    if (status) {
        return status;
    }
    brt_op *op = brt_op_of(ticket);
    status = brt_text_copy(name, BERTH_LOCAL_NAME_MAX, &brt_local_connect_args_of(op)->name);
    return brt_start_on_port(port, op, key, status);
}

berth_status berth_pipe_open(berth_port *port, berth_handle **reader, berth_handle **writer)
{
    brt_identity is = {.kind = BRT_HANDLE_PIPE};
    berth_native ends[2];
    berth_status status = brt_may_open(port, writer);
    berth_status of_reader = brt_may_open(port, reader);
    status = status ? status : of_reader;
    status = status ? status : port->backend->sync_calls->pipe(port, ends);
    if (status) {
        return status;
    }
    status = brt_handle_wrap(port, is, ends[0], reader);
    if (status) {
        port->backend->sync_calls->discard(ends[1], is);
        return status;
    }
    status = brt_handle_wrap(port, is, ends[1], writer);
    if (status) {
        brt_handle_discard(*reader);
        *reader = NULL;
    }
    return status;
}

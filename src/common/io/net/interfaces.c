#include "io/net/interfaces.h"

static brt_next advance(brt_op *op, brt_result result)
{
    if (!result.status && result.bytes > brt_interfaces_args_of(op)->capacity) {
        op->done = result.bytes;
        return brt_op_end(op, BERTH_TOO_LARGE, 0);
    }
    return brt_step_advance(op, result);
}

static const brt_provider provider = {
    .name = "interface_list",
    BRT_SYSTEM_STEPS(brt_system_interfaces),
    .start = brt_step_start,
    .advance = advance,
    .memory = {BRT_IN_PLACE(brt_interfaces_args, entries)},
};

berth_status berth_interface_list(berth_port *port, berth_ticket *ticket, void *key,
                                  berth_interface *entries, size_t capacity)
{
    berth_status status = brt_op_claim(ticket, &provider);
    if (status) {
        return status;
    }
    brt_op *op = brt_op_of(ticket);
    *brt_interfaces_args_of(op) = (brt_interfaces_args){entries, capacity};
    return brt_start_on_port(port, op, key, brt_unless(entries || !capacity));
}

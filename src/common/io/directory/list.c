#include "io/directory/list.h"

static const brt_provider provider = {
    .name = "directory_list",
    .handles = BRT_ON(DIRECTORY),
    .queue = BRT_OUTBOUND, /* flushes have the other one */
    BRT_SYSTEM_STEPS(brt_system_list),
    .start = brt_step_start,
    .advance = brt_step_advance,
    .memory = {BRT_IN_PLACE(brt_list_args, entries)},
};

berth_status berth_directory_list(berth_handle *directory, berth_ticket *ticket,
                                  berth_directory_entry *entries, size_t capacity, uint32_t flags)
{
    berth_status status = brt_op_claim(ticket, &provider);
    if (status) {
        return status;
    }
    brt_op *op = brt_op_of(ticket);
    *brt_list_args_of(op) = (brt_list_args){entries, capacity, flags & BERTH_LIST_DESCRIBE};
    bool valid = entries && capacity && flags <= BERTH_LIST_DESCRIBE;
    return brt_start_on_handle(directory, op, brt_unless(valid));
}

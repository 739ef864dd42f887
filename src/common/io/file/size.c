#include "io/file/size.h"

static const brt_provider size_provider = {
    .name = "file_size",
    .handles = BRT_ON(FILE),
    BRT_SYSTEM_STEPS(brt_system_size),
    .start = brt_step_start,
    .advance = brt_step_advance,
    .memory = {BRT_IN_PLACE(brt_size_args, info)},
};

static const brt_provider truncate_provider = {
    .name = "file_truncate",
    .handles = BRT_ON(FILE),
    .traits = BRT_DRAINS,
    BRT_SYSTEM_STEPS(brt_system_truncate),
    .start = brt_step_start,
    .advance = brt_step_advance,
};

berth_status berth_file_size(berth_handle *file, berth_ticket *ticket, berth_file_info *info)
{
    berth_status status = brt_op_claim(ticket, &size_provider);
    if (status) {
        return status;
    }
    brt_size_args_of(brt_op_of(ticket))->info = info;
    return brt_start_on_handle(file, brt_op_of(ticket), BERTH_OK);
}

berth_status berth_file_truncate(berth_handle *file, berth_ticket *ticket, uint64_t size)
{
    berth_status status = brt_op_claim(ticket, &truncate_provider);
    if (status) {
        return status;
    }
    brt_truncate_args_of(brt_op_of(ticket))->size = size;
    return brt_start_on_handle(file, brt_op_of(ticket), brt_unless(size <= INT64_MAX));
}

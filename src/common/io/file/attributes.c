#include "io/file/attributes.h"

berth_status berth_file_size(berth_handle *file, berth_ticket *ticket, berth_file_info *info)
{
    static const brt_provider provider = {
        .name = "file_size",
        .handles = BRT_ON(FILE),
        BRT_SYSTEM_STEPS(brt_system_size),
        .start = brt_step_start,
        .advance = brt_step_advance,
        .memory = {BRT_IN_PLACE(brt_size_args, info)},
    };
    berth_status status = brt_op_claim(ticket, &provider);
    if (status) {
        return status;
    }
    brt_size_args_of(brt_op_of(ticket))->info = info;
    return brt_start_on_handle(file, brt_op_of(ticket), BERTH_OK);
}

berth_status berth_file_describe(berth_port *port, berth_ticket *ticket, void *key,
                                 const char *path, uint32_t flags, berth_file_info *info)
{
    static const brt_provider provider =
        BRT_PATH_READER("file_describe", brt_system_describe, describe.info);
    brt_path_call call = {&provider, path, .args.describe = {info, .follows = !flags},
                          .invalid = !info || (flags && flags != BERTH_FILE_NO_FOLLOW)};
    return brt_start_on_path(port, ticket, key, call);
}

berth_status berth_file_set_mode(berth_port *port, berth_ticket *ticket, void *key,
                                 const char *path, uint32_t mode)
{
    static const brt_provider provider = BRT_PATH_PROVIDER("file_set_mode", brt_system_set_mode);
    brt_path_call call = {&provider, path, .args.mode = mode, .invalid = mode > BRT_MODE_MAX};
    return brt_start_on_path(port, ticket, key, call);
}

berth_status berth_file_set_times(berth_port *port, berth_ticket *ticket, void *key,
                                  const char *path, int64_t accessed, int64_t modified)
{
    static const brt_provider provider = BRT_PATH_PROVIDER("file_set_times", brt_system_set_times);
    brt_path_call call = {&provider, path, .args.times = {accessed, modified},
                          .invalid = accessed == BERTH_TIME_KEEP && modified == BERTH_TIME_KEEP};
    return brt_start_on_path(port, ticket, key, call);
}

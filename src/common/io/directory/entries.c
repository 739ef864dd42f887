#include "io/directory/entries.h"

berth_status berth_directory_create(berth_port *port, berth_ticket *ticket, void *key,
                                    const char *path, uint32_t mode)
{
    static const brt_provider provider =
        BRT_PATH_PROVIDER("directory_create", brt_system_directory_create);
    brt_path_call call = {&provider, path, .args.mode = mode, .invalid = mode > BRT_MODE_MAX};
    return brt_start_on_path(port, ticket, key, call);
}

berth_status berth_directory_remove(berth_port *port, berth_ticket *ticket, void *key,
                                    const char *path)
{
    static const brt_provider provider =
        BRT_PATH_PROVIDER("directory_remove", brt_system_directory_remove);
    return brt_start_on_path(port, ticket, key, (brt_path_call){&provider, .path = path});
}

berth_status berth_link_create(berth_port *port, berth_ticket *ticket, void *key,
                               const char *target, const char *path, uint32_t flags)
{
    static const brt_provider provider = BRT_PATHS_PROVIDER("link_create", brt_system_link_create);
    brt_path_call call = {&provider, path, target, .args.second.flags = flags,
                          .invalid = flags > BERTH_LINK_TO_DIRECTORY};
    return brt_start_on_path(port, ticket, key, call);
}

berth_status berth_link_read(berth_port *port, berth_ticket *ticket, void *key, const char *path,
                             char *target, size_t size)
{
    static const brt_provider provider =
        BRT_PATH_READER("link_read", brt_system_link_read, target.text);
    brt_path_call call = {&provider, path, .args.target.size = size, .invalid = !target || !size};
    call.args.target.text = target;
    return brt_start_on_path(port, ticket, key, call);
}

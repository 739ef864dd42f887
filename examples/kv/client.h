/* One client's connection, from its first request to its close. */
#ifndef KV_CLIENT_H
#define KV_CLIENT_H

#include "log.h"

/* An example_spawner, whose `key` is the change_log. */
berth_status client_spawn(berth_task *parent, void *key, berth_handle *socket);

#endif

/* One client's connection. */
#ifndef NBD_CLIENT_H
#define NBD_CLIENT_H

#include "disk.h"

/* An example_spawner, whose `key` is the disk. */
berth_status client_spawn(berth_task *parent, void *key, berth_handle *socket);

#endif

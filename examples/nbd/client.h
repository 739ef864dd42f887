/* One client's connection. */
#ifndef NBD_CLIENT_H
#define NBD_CLIENT_H

#include "disk.h"

/* Serves `socket`, and closes it, in a child of the running task `self`. */
void client_spawn(berth_task *self, disk *d, berth_handle *socket);

#endif

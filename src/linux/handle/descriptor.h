/* Identifying, preparing and closing descriptors. */
#ifndef BRT_LINUX_HANDLE_DESCRIPTOR_H
#define BRT_LINUX_HANDLE_DESCRIPTOR_H

#include "objects/handle.h"

/* Entries of brt_sync_calls. */
berth_status brt_descriptor_identify(berth_native native, brt_identity *is);
berth_status brt_pipe_make(berth_port *port, berth_native ends[2]);
void brt_descriptor_discard(berth_native native, brt_identity is);

/* A backend's `attach`. */
berth_status brt_descriptor_attach(berth_handle *handle);

/* Undoes that. Gives the descriptor to close, or -1 if there is none or it is foreign. */
int brt_descriptor_detach(berth_handle *handle);

#endif

/* Attaching descriptors to handles, and closing them. */
#ifndef BRT_LINUX_BACKEND_HANDLE_H
#define BRT_LINUX_BACKEND_HANDLE_H

#include "objects/handle.h"

#include <berth.h>

/* ---- Attaching ---- */

/* Entries of brt_sync_calls. */
berth_status brt_descriptor_identify(berth_native native, brt_identity *is);
berth_status brt_pipe_make(berth_port *port, berth_native ends[2]);
void brt_descriptor_discard(berth_native native, brt_identity is);

/* A backend's `attach`. */
berth_status brt_descriptor_attach(berth_handle *handle);

/* ---- Closing ---- */

/* A backend's `release`: a close that has no ticket. */
void brt_release(berth_handle *handle);

#endif

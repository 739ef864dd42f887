/* Sockets that a plain receive has met in a local stream. */
#ifndef BRT_PIPE_HANDOVER_H
#define BRT_PIPE_HANDOVER_H

#include "iocp/step.h"

/* Before a receive on any stream: whether it has set as many aside as it may. */
bool brt_arrivals_are_full(berth_handle *stream);

/* After one, of `size` bytes: sets the sockets among them aside, and gives the step's result. */
brt_result brt_arrivals_sift(berth_handle *stream, char *data, size_t size);

#endif

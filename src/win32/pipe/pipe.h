/* Local streams and anonymous pipes. */
#ifndef BRT_PIPE_PIPE_H
#define BRT_PIPE_PIPE_H

#include "iocp/step.h"

berth_status brt_iocp_pipe(berth_port *port, berth_native ends[2]);
void brt_pipe_listener_release(berth_handle *listener);

/* False only for a pipe that is known to carry bytes. */
bool brt_may_carry_messages(HANDLE object);

/* The process at the other end of a local stream, and whether this end is the server's. */
DWORD brt_pipe_peer_process(berth_handle *stream, bool *serves, ULONG *id);

/* Opens that process for queries. Gives ERROR_BROKEN_PIPE if it has gone. */
DWORD brt_pipe_peer_open(DWORD id, HANDLE *process);

/* The steps of an accept on a local listener. */
brt_result brt_pipe_accept_begin(brt_op *op);
brt_result brt_pipe_accept_end(brt_op *op, DWORD code, uint64_t bytes);

#endif

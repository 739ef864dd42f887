/* Making, binding and naming sockets. */
#ifndef BRT_NET_SOCKET_H
#define BRT_NET_SOCKET_H

#include "objects/handle.h"
#include "sys/platform.h"

DWORD brt_socket_make(unsigned family, int type, SOCKET *made);
DWORD brt_socket_control(SOCKET socket, DWORD control, const void *in, DWORD in_size, void *out,
                         DWORD out_size);

/* Stores the provider's function for `name`, such as WSAID_ACCEPTEX, in the pointer at `function`.
 */
DWORD brt_socket_extension(SOCKET socket, GUID name, void *function);

berth_status brt_iocp_socket(berth_port *port, brt_identity is, berth_native *native);
berth_status brt_iocp_bind(berth_handle *handle, const berth_address *address);
berth_status brt_iocp_listen(berth_handle *handle, uint32_t backlog);
berth_status brt_iocp_address(berth_handle *handle, bool peer, berth_address *address);
uint64_t brt_iocp_undelivered(berth_handle *handle);
bool brt_iocp_has_input(berth_handle *handle);

#endif

#define NTDDI_VERSION NTDDI_WIN10_RS2 /* for SIO_TCP_INFO, which earlier systems refuse */

#include "net/socket.h"

#include "iocp/device.h"
#include "net/address.h"
#include "sys/errors.h"

#include <stdlib.h>

DWORD brt_socket_make(unsigned family, int type, SOCKET *made)
{
    *made = WSASocketW(brt_native_family(family), type, 0, NULL, 0,
                       WSA_FLAG_OVERLAPPED | WSA_FLAG_NO_HANDLE_INHERIT);
    return brt_code_unless(*made != INVALID_SOCKET);
}

DWORD brt_socket_control(SOCKET socket, DWORD control, const void *in, DWORD in_size, void *out,
                         DWORD out_size)
{
    DWORD written;
    return brt_code_unless(
        !WSAIoctl(socket, control, (void *)in, in_size, out, out_size, &written, NULL, NULL));
}

DWORD brt_socket_extension(SOCKET socket, GUID name, void *function)
{
    return brt_socket_control(socket, SIO_GET_EXTENSION_FUNCTION_POINTER, &name, sizeof name,
                              function, sizeof(FARPROC));
}

/* An IPv6 socket starts with IPV6_V6ONLY on. */
berth_status brt_iocp_socket(berth_port *port, brt_identity is, berth_native *native)
{
    (void)port;
    SOCKET made;
    DWORD code =
        brt_socket_make(is.family, is.kind == BRT_HANDLE_UDP ? SOCK_DGRAM : SOCK_STREAM, &made);
    *native = (berth_native)made;
    return brt_checked(code);
}

/* With no option set, a port that has only old connections can be bound, and a live listener's
 * cannot. SO_REUSEADDR would allow both, and SO_EXCLUSIVEADDRUSE neither. */
berth_status brt_iocp_bind(berth_handle *handle, const berth_address *address)
{
    SOCKADDR_INET native;
    int size = brt_address_to_native(address, &native);
    DWORD code = brt_code_unless(!bind(brt_socket_of(handle), (SOCKADDR *)&native, size));
    /* No port is privileged here: this means that another socket, or the system, has it. */
    return code == WSAEACCES ? brt_fail(BERTH_ADDRESS_IN_USE, WSAEACCES) : brt_checked(code);
}

/* A plain number is cut to 200, and SOMAXCONN is "reasonable" rather than the longest. A negative
 * one, which is what SOMAXCONN_HINT makes, may be up to 65535. */
berth_status brt_iocp_listen(berth_handle *handle, uint32_t backlog)
{
    int length = (int)(backlog ? brt_at_most(backlog, UINT16_MAX) : UINT16_MAX);
    brt_device *device = brt_device_of(handle);
    DWORD code = brt_code_unless(!listen(brt_socket_of(handle), length > 200 ? -length : length));
    if (!code) {
        free(device->memory); /* left by a berth_send_file before it listened */
        device->memory = NULL;
    }
    return brt_checked(code);
}

berth_status brt_iocp_address(berth_handle *handle, bool peer, berth_address *address)
{
    SOCKADDR_INET native = {0};
    int size = sizeof native;
    DWORD code = brt_code_unless(
        !(peer ? getpeername : getsockname)(brt_socket_of(handle), (SOCKADDR *)&native, &size));
    if (code == WSAEINVAL && !peer) {
        *address = (berth_address){.family = handle->is.family}; /* it is not bound yet */
        return BERTH_OK;
    }
    if (!code) {
        *address = brt_address_from_native(&native);
    }
    return brt_checked(code);
}

/* Windows does not tell how much it has yet to send. Something may be left while bytes are in
 * flight or the peer's window is shut. Whole segments count as progress, so that window probes do
 * not. */
uint64_t brt_iocp_undelivered(berth_handle *handle)
{
    TCP_INFO_v0 info;
    DWORD version = 0;
    if (brt_socket_control(brt_socket_of(handle), SIO_TCP_INFO, &version, sizeof version, &info,
                           sizeof info) ||
        !info.Mss || (!info.BytesInFlight && info.SndWnd >= info.Mss)) {
        return 0;
    }
    return 1 + (info.BytesOut - info.BytesRetrans) / info.Mss;
}

bool brt_iocp_has_input(berth_handle *handle)
{
    u_long count = 0;
    return !ioctlsocket(brt_socket_of(handle), FIONREAD, &count) && count;
}

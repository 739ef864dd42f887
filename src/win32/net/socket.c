/* Sockets, and their addresses. */
#define NTDDI_VERSION NTDDI_WIN10_RS2 /* for SIO_TCP_INFO, which earlier systems refuse */

#include "io/socket.h"
#include "io/lookup.h"
#include "iocp/iocp.h"
#include "net/net.h"
#include "sys/errors.h"
#include "sys/platform.h"

#include <iphlpapi.h>
#include <stdlib.h>
#include <string.h>

/* ---- Addresses ----
 * IP addresses: their native form, their text, and looking them up. */

int brt_address_to_native(const berth_address *address, SOCKADDR_INET *native)
{
    memset(native, 0, sizeof *native);
    native->si_family = brt_native_family(address->family);
    if (address->family == BERTH_IPV6) {
        native->Ipv6.sin6_port = htons(address->port);
        native->Ipv6.sin6_scope_id = address->scope;
        memcpy(&native->Ipv6.sin6_addr, address->bytes, sizeof native->Ipv6.sin6_addr);
        return sizeof native->Ipv6;
    }
    native->Ipv4.sin_port = htons(address->port);
    memcpy(&native->Ipv4.sin_addr, address->bytes, sizeof native->Ipv4.sin_addr);
    return sizeof native->Ipv4;
}

berth_address brt_address_from_native(const SOCKADDR_INET *native)
{
    berth_address address = {0};
    if (native->si_family == AF_INET6) {
        address.family = BERTH_IPV6;
        address.port = ntohs(native->Ipv6.sin6_port);
        address.scope = native->Ipv6.sin6_scope_id;
        memcpy(address.bytes, &native->Ipv6.sin6_addr, sizeof native->Ipv6.sin6_addr);
    } else if (native->si_family == AF_INET) {
        address.family = BERTH_IPV4;
        address.port = ntohs(native->Ipv4.sin_port);
        memcpy(address.bytes, &native->Ipv4.sin_addr, sizeof native->Ipv4.sin_addr);
    }
    return address;
}

/* These two, unlike the rest of Winsock, work before WSAStartup. */

bool brt_ip_parse(const char *text, berth_address *address)
{
    return inet_pton(brt_native_family(address->family), text, address->bytes) == 1;
}

bool brt_ip_format(const berth_address *address, char *text, size_t size)
{
    return inet_ntop(brt_native_family(address->family), address->bytes, text, size) != NULL;
}

/* A name is the system's, such as "ethernet_32768", or the one that users see, such as "Wi-Fi". */
uint32_t brt_interface_index(const char *name)
{
    wchar_t *wide;
    NET_LUID found;
    NET_IFINDEX index;
    bool known = !brt_widen(name, &wide) &&
                 (!ConvertInterfaceNameToLuidW(wide, &found) ||
                  !ConvertInterfaceAliasToLuid(wide, &found)) &&
                 !ConvertInterfaceLuidToIndex(&found, &index);
    free(wide);
    return known ? index : 0;
}

brt_result brt_resolve_host(const char *host, berth_address *addresses, size_t capacity)
{
    /* To the system, these two are names for every address of this machine. */
    if (!*host || _stricmp(host, "..localmachine") == 0) {
        return brt_result_of(WSAHOST_NOT_FOUND, 0);
    }
    wchar_t *wide;
    DWORD code = brt_widen(host, &wide);
    if (code) {
        return brt_result_of(code, 0);
    }
    const ADDRINFOW hints = {.ai_family = AF_UNSPEC, .ai_socktype = SOCK_STREAM};
    ADDRINFOW *list;
    code = (DWORD)GetAddrInfoW(wide, NULL, &hints, &list);
    free(wide);
    if (code) {
        return brt_result_of(code, 0);
    }
    size_t count = 0;
    for (const ADDRINFOW *entry = list; entry && count < capacity; entry = entry->ai_next) {
        if (entry->ai_family == AF_INET || entry->ai_family == AF_INET6) {
            addresses[count++] = brt_address_from_native((const SOCKADDR_INET *)entry->ai_addr);
        }
    }
    FreeAddrInfoW(list);
    return brt_result_of(count ? 0 : WSANO_DATA, count);
}

brt_result brt_name_of_address(const berth_address *address, char name[BERTH_HOST_NAME_MAX + 1])
{
    SOCKADDR_INET native;
    int length = brt_address_to_native(address, &native);
    wchar_t wide[NI_MAXHOST];
    DWORD code = (DWORD)GetNameInfoW((const SOCKADDR *)&native, length, wide, ARRAYSIZE(wide), NULL,
                                     0, NI_NAMEREQD);
    if (code) {
        return brt_result_of(code, 0);
    }
    int size = WideCharToMultiByte(CP_UTF8, 0, wide, -1, name, BERTH_HOST_NAME_MAX + 1, NULL, NULL);
    return size ? brt_outcome(BERTH_OK, (uint64_t)size - 1)
                : brt_failure(BERTH_NAME_TOO_LONG, GetLastError());
}

/* ---- Sockets ---- */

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

/* ---- Network interfaces ----
 * The system's list has an entry for each adapter, with a list of its addresses. */

/* What Microsoft advises to begin with, since each call is slow. */
#define FIRST_SIZE 15000

/* The caller frees the list, also after a failure. It is null if there is no adapter. */
static DWORD fetch_adapters(IP_ADAPTER_ADDRESSES **all)
{
    ULONG flags = GAA_FLAG_SKIP_ANYCAST | GAA_FLAG_SKIP_MULTICAST | GAA_FLAG_SKIP_DNS_SERVER;
    ULONG size = FIRST_SIZE;
    for (;;) {
        *all = malloc(size);
        DWORD code = *all ? GetAdaptersAddresses(AF_UNSPEC, flags, NULL, *all, &size)
                          : ERROR_NOT_ENOUGH_MEMORY;
        if (code != ERROR_BUFFER_OVERFLOW && code != ERROR_NO_DATA) {
            return code;
        }
        free(*all);
        *all = NULL;
        if (code == ERROR_NO_DATA) {
            return 0;
        }
    }
}

/* A name has at most 255 units, so it fits. */
static void fill(berth_interface *entry, const IP_ADAPTER_ADDRESSES *adapter,
                 const IP_ADAPTER_UNICAST_ADDRESS *one)
{
    berth_address address = brt_address_from_native((const SOCKADDR_INET *)one->Address.lpSockaddr);
    bool is_loopback = adapter->IfType == IF_TYPE_SOFTWARE_LOOPBACK;
    *entry = (berth_interface){
        .address = address,
        .index = adapter->IfIndex ? adapter->IfIndex : adapter->Ipv6IfIndex,
        .prefix_length = one->OnLinkPrefixLength,
        .flags = (adapter->OperStatus == IfOperStatusUp ? BERTH_INTERFACE_UP : 0) |
                 (is_loopback ? BERTH_INTERFACE_LOOPBACK : 0) |
                 (adapter->Flags & IP_ADAPTER_NO_MULTICAST ? 0 : BERTH_INTERFACE_MULTICAST),
    };
    brt_interface_set_hardware(entry, adapter->PhysicalAddress,
                               is_loopback ? 0 : adapter->PhysicalAddressLength);
    WideCharToMultiByte(CP_UTF8, 0, adapter->FriendlyName, -1, entry->name, sizeof entry->name - 1,
                        NULL, NULL);
}

static brt_result list(brt_op *op)
{
    const brt_interfaces_args *args = brt_interfaces_args_of(op);
    IP_ADAPTER_ADDRESSES *all;
    DWORD code = fetch_adapters(&all);
    size_t count = 0;
    for (const IP_ADAPTER_ADDRESSES *adapter = all; !code && adapter; adapter = adapter->Next) {
        const IP_ADAPTER_UNICAST_ADDRESS *one = adapter->FirstUnicastAddress;
        for (; one; one = one->Next, count++) {
            if (count < args->capacity) {
                fill(&args->entries[count], adapter, one);
            }
        }
    }
    free(all);
    return brt_result_of(code, count);
}

const brt_system_op brt_system_interfaces = {.begin = brt_on_file_thread, .perform = list};

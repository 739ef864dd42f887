/* Socket options, and multicast groups. */
#include "net/net.h"

#include "iocp/iocp.h"
#include "sys/errors.h"

#include <string.h>

#ifndef TCP_KEEPIDLE
#define TCP_KEEPIDLE 3
#endif

/* The system's own settings for keep-alive. */
#define DEFAULT_IDLE_SECONDS 7200
#define PROBE_INTERVAL_MS 1000

#define INHERITED_OPTIONS (BERTH_OPTION_RESET_ON_CLOSE + 1)

typedef struct native_option {
    int level, name;
} native_option;

/* For IPv4, and for IPv6 where that differs. */
static const native_option native_options[][2] = {
    [BERTH_OPTION_NO_DELAY] = {{IPPROTO_TCP, TCP_NODELAY}},
    [BERTH_OPTION_KEEP_ALIVE] = {{SOL_SOCKET, SO_KEEPALIVE}},
    [BERTH_OPTION_SEND_BUFFER] = {{SOL_SOCKET, SO_SNDBUF}},
    [BERTH_OPTION_RECV_BUFFER] = {{SOL_SOCKET, SO_RCVBUF}},
    [BERTH_OPTION_RESET_ON_CLOSE] = {{SOL_SOCKET, SO_LINGER}},
    [BERTH_OPTION_IPV6_ONLY] = {{IPPROTO_IPV6, IPV6_V6ONLY}},
    [BERTH_OPTION_HOP_LIMIT] = {{IPPROTO_IP, IP_TTL}, {IPPROTO_IPV6, IPV6_UNICAST_HOPS}},
    [BERTH_OPTION_BROADCAST] = {{SOL_SOCKET, SO_BROADCAST}},
    [BERTH_OPTION_SHARE_ADDRESS] = {{SOL_SOCKET, SO_REUSEADDR}},
    [BERTH_OPTION_MULTICAST_LOOP] = {{IPPROTO_IP, IP_MULTICAST_LOOP},
                                     {IPPROTO_IPV6, IPV6_MULTICAST_LOOP}},
    [BERTH_OPTION_MULTICAST_HOPS] = {{IPPROTO_IP, IP_MULTICAST_TTL},
                                     {IPPROTO_IPV6, IPV6_MULTICAST_HOPS}},
    [BERTH_OPTION_MULTICAST_INTERFACE] = {{IPPROTO_IP, IP_MULTICAST_IF},
                                          {IPPROTO_IPV6, IPV6_MULTICAST_IF}},
};

static native_option native_of(berth_option option, unsigned family)
{
    const native_option *both = native_options[option];
    return both[family == BERTH_IPV6 && both[1].name];
}

static DWORD set_native(SOCKET socket, native_option option, const void *value, int size)
{
    return brt_code_unless(!setsockopt(socket, option.level, option.name, value, size));
}

/* Some options write only one byte of the value. */
static DWORD get_native(SOCKET socket, native_option option, void *value, int size)
{
    memset(value, 0, (size_t)size);
    return brt_code_unless(!getsockopt(socket, option.level, option.name, value, &size));
}

/* IPv4 takes an interface's index in place of its address, as an address in 0.0.0.0/8. */
static DWORD index_as_address(uint32_t index, IN_ADDR *address)
{
    address->s_addr = htonl(index);
    return index >> 24 ? WSAEADDRNOTAVAIL : 0;
}

static DWORD set_option(SOCKET socket, unsigned family, berth_option option, int32_t value)
{
    native_option native = native_of(option, family);
    if (option == BERTH_OPTION_RESET_ON_CLOSE) {
        return set_native(socket, native, &(LINGER){.l_onoff = (u_short)value}, sizeof(LINGER));
    }
    if (option == BERTH_OPTION_KEEP_ALIVE && value) {
        const struct tcp_keepalive times = {1, (ULONG)value * 1000, PROBE_INTERVAL_MS};
        DWORD code = set_native(socket, native, &(BOOL){TRUE}, sizeof(BOOL));
        return code ? code
                    : brt_socket_control(socket, SIO_KEEPALIVE_VALS, &times, sizeof times, NULL, 0);
    }
    if (option == BERTH_OPTION_MULTICAST_INTERFACE && family == BERTH_IPV4) {
        IN_ADDR address;
        DWORD code = index_as_address((uint32_t)value, &address);
        return code ? code : set_native(socket, native, &address, sizeof address);
    }
    return set_native(socket, native, &value, sizeof value);
}

static int32_t idle_seconds(berth_handle *handle)
{
    int32_t seconds = brt_device_of(handle)->keep_alive;
    if (!seconds) {
        /* It was adopted with keep-alive on. The system can tell from Windows 10 1709. */
        get_native(brt_socket_of(handle), (native_option){IPPROTO_TCP, TCP_KEEPIDLE}, &seconds,
                   sizeof seconds);
    }
    return seconds ? seconds : DEFAULT_IDLE_SECONDS;
}

static DWORD get_option(berth_handle *handle, berth_option option, int32_t *value)
{
    native_option native = native_of(option, handle->is.family);
    if (option == BERTH_OPTION_RESET_ON_CLOSE) {
        LINGER linger;
        DWORD code = get_native(brt_socket_of(handle), native, &linger, sizeof linger);
        *value = linger.l_onoff && !linger.l_linger;
        return code;
    }
    DWORD code = get_native(brt_socket_of(handle), native, value, sizeof *value);
    if (option == BERTH_OPTION_KEEP_ALIVE && *value) {
        *value = idle_seconds(handle);
    }
    return code;
}

berth_status brt_iocp_set_option(berth_handle *handle, berth_option option, int32_t value)
{
    /* SO_REUSEADDR lets any user in, and gives all connections to one of the sockets. */
    if (option == BERTH_OPTION_SHARE_PORT) {
        return brt_checked(value ? WSAENOPROTOOPT : 0);
    }
    if (brt_is_datagram_option(option)) {
        return brt_udp_set_option(handle, option, value);
    }
    brt_device *device = brt_device_of(handle);
    DWORD code = set_option(brt_socket_of(handle), handle->is.family, option, value);
    if (!code && option == BERTH_OPTION_IPV6_ONLY && !value && handle->is.kind == BRT_HANDLE_UDP) {
        code = brt_udp_now_carries_ipv4(handle);
    }
    if (!code && option < INHERITED_OPTIONS) {
        device->options_set |= 1U << option;
    }
    if (!code && option == BERTH_OPTION_KEEP_ALIVE) {
        device->keep_alive = (uint16_t)value;
    }
    return brt_checked(code);
}

berth_status brt_iocp_get_option(berth_handle *handle, berth_option option, int32_t *value)
{
    if (option == BERTH_OPTION_SHARE_PORT) {
        *value = 0;
        return BERTH_OK;
    }
    return brt_is_datagram_option(option) ? brt_udp_get_option(handle, option, value)
                                          : brt_checked(get_option(handle, option, value));
}

/* Carries the keep-alive time from the end of an accept to the new handle, which is the next one
 * that this thread attaches. */
BRT_THREAD_LOCAL(uint16_t, accepted_keep_alive)

/* SO_UPDATE_ACCEPT_CONTEXT promises the listener's "properties", without naming them. Setting again
 * those that the program chose costs nothing when it chose none. */
DWORD brt_options_copy(berth_handle *listener, SOCKET accepted)
{
    const brt_device *device = brt_device_of(listener);
    DWORD code = 0;
    for (berth_option option = 0; !code && option < INHERITED_OPTIONS; option++) {
        int32_t value;
        if (device->options_set >> option & 1) {
            code = get_option(listener, option, &value);
            code = code ? code : set_option(accepted, listener->is.family, option, value);
        }
    }
    *accepted_keep_alive() = code ? 0 : device->keep_alive;
    return code;
}

void brt_options_attach(berth_handle *handle)
{
    uint16_t *seconds = accepted_keep_alive();
    brt_device_of(handle)->keep_alive = handle->is.adopted ? 0 : *seconds;
    *seconds = 0;
}

berth_status brt_iocp_membership(berth_handle *handle, const berth_address *group,
                                 uint32_t interface_index, bool join)
{
    SOCKADDR_INET native;
    brt_address_to_native(group, &native);
    SOCKET socket = brt_socket_of(handle);
    if (group->family == BERTH_IPV6) {
        const IPV6_MREQ request = {native.Ipv6.sin6_addr, interface_index};
        native_option option = {IPPROTO_IPV6, join ? IPV6_ADD_MEMBERSHIP : IPV6_DROP_MEMBERSHIP};
        return brt_checked(set_native(socket, option, &request, sizeof request));
    }
    IP_MREQ request = {.imr_multiaddr = native.Ipv4.sin_addr};
    native_option option = {IPPROTO_IP, join ? IP_ADD_MEMBERSHIP : IP_DROP_MEMBERSHIP};
    DWORD code = index_as_address(interface_index, &request.imr_interface);
    return brt_checked(code ? code : set_native(socket, option, &request, sizeof request));
}

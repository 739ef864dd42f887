/* Socket options, and multicast groups. */
#include "net/net.h"

#include "step/step.h"

#include <netinet/tcp.h>
#include <string.h>

#ifndef IPV6_MULTICAST_ALL
#define IPV6_MULTICAST_ALL 29
#endif

typedef struct place {
    int level, name;
} place;

#define EITHER(level, name)                                                                        \
    {                                                                                              \
        {level, name},                                                                             \
        {                                                                                          \
            level, name                                                                            \
        }                                                                                          \
    }

/* For IPv4, and for IPv6. */
static const place places[][2] = {
    [BERTH_OPTION_NO_DELAY] = EITHER(IPPROTO_TCP, TCP_NODELAY),
    [BERTH_OPTION_KEEP_ALIVE] = EITHER(SOL_SOCKET, SO_KEEPALIVE),
    [BERTH_OPTION_SEND_BUFFER] = EITHER(SOL_SOCKET, SO_SNDBUF),
    [BERTH_OPTION_RECV_BUFFER] = EITHER(SOL_SOCKET, SO_RCVBUF),
    [BERTH_OPTION_RESET_ON_CLOSE] = EITHER(SOL_SOCKET, SO_LINGER),
    [BERTH_OPTION_IPV6_ONLY] = EITHER(IPPROTO_IPV6, IPV6_V6ONLY),
    [BERTH_OPTION_HOP_LIMIT] = {{IPPROTO_IP, IP_TTL}, {IPPROTO_IPV6, IPV6_UNICAST_HOPS}},
    [BERTH_OPTION_BROADCAST] = EITHER(SOL_SOCKET, SO_BROADCAST),
    [BERTH_OPTION_SHARE_ADDRESS] = EITHER(SOL_SOCKET, SO_REUSEADDR),
    [BERTH_OPTION_SHARE_PORT] = EITHER(SOL_SOCKET, SO_REUSEPORT),
    [BERTH_OPTION_MULTICAST_LOOP] = {{IPPROTO_IP, IP_MULTICAST_LOOP},
                                     {IPPROTO_IPV6, IPV6_MULTICAST_LOOP}},
    [BERTH_OPTION_MULTICAST_HOPS] = {{IPPROTO_IP, IP_MULTICAST_TTL},
                                     {IPPROTO_IPV6, IPV6_MULTICAST_HOPS}},
    [BERTH_OPTION_MULTICAST_INTERFACE] = {{IPPROTO_IP, IP_MULTICAST_IF},
                                          {IPPROTO_IPV6, IPV6_MULTICAST_IF}},
};

#define LAST_INHERITED BERTH_OPTION_RESET_ON_CLOSE

static const place keep_idle = {IPPROTO_TCP, TCP_KEEPIDLE};

static bool is_v6(const berth_handle *handle)
{
    return handle->is.family == BERTH_IPV6;
}

static bool is_multicast(berth_option option)
{
    return option >= BERTH_OPTION_MULTICAST_LOOP && option <= BERTH_OPTION_MULTICAST_INTERFACE;
}

static berth_status put(const berth_handle *handle, place where, const void *value, socklen_t size)
{
    return brt_checked(setsockopt(brt_handle_fd(handle), where.level, where.name, value, size));
}

static berth_status get(const berth_handle *handle, place where, void *value, socklen_t size)
{
    return brt_checked(getsockopt(brt_handle_fd(handle), where.level, where.name, value, &size));
}

berth_status brt_option_set(berth_handle *handle, berth_option option, int32_t value)
{
    if (brt_is_datagram_option(option)) {
        return brt_udp_set_option(handle, option, value);
    }
    if (option <= LAST_INHERITED) {
        atomic_fetch_or(&brt_slot_of(handle)->unproven, 1U << option);
    }
    place where = places[option][is_v6(handle)];
    if (option == BERTH_OPTION_RESET_ON_CLOSE) {
        return put(handle, where, &(struct linger){.l_onoff = value}, sizeof(struct linger));
    }
    if (option == BERTH_OPTION_MULTICAST_INTERFACE && !is_v6(handle)) {
        return put(handle, where, &(struct ip_mreqn){.imr_ifindex = value},
                   sizeof(struct ip_mreqn));
    }
    berth_status status = option == BERTH_OPTION_KEEP_ALIVE && value
                              ? put(handle, keep_idle, &value, sizeof value)
                              : BERTH_OK;
    status = status ? status : put(handle, where, &value, sizeof value);
    /* A sandbox may take a multicast option that it does not have, but cannot read it back. */
    return status || !is_multicast(option) ? status : get(handle, where, &value, sizeof value);
}

berth_status brt_option_get(berth_handle *handle, berth_option option, int32_t *value)
{
    if (brt_is_datagram_option(option)) {
        return brt_udp_get_option(handle, option, value);
    }
    place where = places[option][is_v6(handle)];
    if (option == BERTH_OPTION_RESET_ON_CLOSE) {
        struct linger linger = {0};
        berth_status status = get(handle, where, &linger, sizeof linger);
        *value = linger.l_onoff && !linger.l_linger;
        return status;
    }
    berth_status status = get(handle, where, value, sizeof *value);
    bool probes = !status && option == BERTH_OPTION_KEEP_ALIVE && *value;
    return probes ? get(handle, keep_idle, value, sizeof *value) : status;
}

/* Gives whether the connection's value was different. A buffer's size reads back doubled. */
static bool copy_value(const berth_handle *listener, int connection, place where)
{
    int wanted[2] = {0}, found[2] = {0}; /* the largest is a struct linger */
    socklen_t size = sizeof found;
    if (getsockopt(connection, where.level, where.name, found, &size) ||
        get(listener, where, wanted, size) || !memcmp(wanted, found, size)) {
        return false;
    }
    if (where.level == SOL_SOCKET && (where.name == SO_SNDBUF || where.name == SO_RCVBUF)) {
        wanted[0] /= 2;
    }
    setsockopt(connection, where.level, where.name, wanted, size);
    return true;
}

void brt_options_hand_down(berth_handle *listener, int connection)
{
    atomic_uchar *unproven = &brt_slot_of(listener)->unproven;
    for (unsigned option = 0; option <= LAST_INHERITED; option++) {
        if (!(atomic_fetch_and(unproven, ~(1U << option)) >> option & 1)) {
            continue;
        }
        bool copied =
            option == BERTH_OPTION_KEEP_ALIVE && copy_value(listener, connection, keep_idle);
        if (copy_value(listener, connection, places[option][0]) || copied) {
            atomic_fetch_or(unproven, 1U << option);
        }
    }
}

/* Not MCAST_JOIN_GROUP, which a sandbox may accept and ignore. */
berth_status brt_membership(berth_handle *handle, const berth_address *group,
                            uint32_t interface_index, bool join)
{
    if (is_v6(handle)) {
        struct ipv6_mreq request = {.ipv6mr_interface = interface_index};
        memcpy(&request.ipv6mr_multiaddr, group->bytes, sizeof request.ipv6mr_multiaddr);
        place where = {IPPROTO_IPV6, join ? IPV6_JOIN_GROUP : IPV6_LEAVE_GROUP};
        return put(handle, where, &request, sizeof request);
    }
    struct ip_mreqn request = {.imr_ifindex = (int)interface_index};
    memcpy(&request.imr_multiaddr, group->bytes, sizeof request.imr_multiaddr);
    place where = {IPPROTO_IP, join ? IP_ADD_MEMBERSHIP : IP_DROP_MEMBERSHIP};
    return put(handle, where, &request, sizeof request);
}

/* Linux has had the IPv6 option since 4.20, and a sandbox may have neither. */
static berth_status turn_off_if_known(int socket, int level, int name)
{
    int result = setsockopt(socket, level, name, &(int){0}, sizeof(int));
    return result && errno == ENOPROTOOPT ? BERTH_OK : brt_checked(result);
}

/* An IPv6 socket needs both, since it may come to receive IPv4 too. */
berth_status brt_hear_own_groups_only(int socket, bool v6)
{
    berth_status status = turn_off_if_known(socket, IPPROTO_IP, IP_MULTICAST_ALL);
    return status || !v6 ? status : turn_off_if_known(socket, IPPROTO_IPV6, IPV6_MULTICAST_ALL);
}

/* The system's list has an entry for each interface, and one for each address. */
#include "io/net/interfaces.h"

#include "net/address.h"
#include "step/step.h"

#include <ifaddrs.h>
#include <net/if.h>
#include <netpacket/packet.h>

static int family_of(const struct ifaddrs *entry)
{
    return entry->ifa_addr ? entry->ifa_addr->sa_family : AF_UNSPEC;
}

static uint8_t bits_in(const struct sockaddr *mask)
{
    berth_address address = mask ? brt_sockaddr_read(mask) : (berth_address){0};
    int count = 0;
    for (size_t i = 0; i < sizeof address.bytes; i++) {
        count += __builtin_popcount(address.bytes[i]);
    }
    return (uint8_t)count;
}

/* An interface with no hardware address may have no entry that gives its index. */
static void add_link(berth_interface *entry, const struct ifaddrs *all)
{
    for (; all; all = all->ifa_next) {
        if (family_of(all) == AF_PACKET && !strcmp(all->ifa_name, entry->name)) {
            const struct sockaddr_ll *link = (const void *)all->ifa_addr;
            entry->index = (uint32_t)link->sll_ifindex;
            bool has_hardware = !(entry->flags & BERTH_INTERFACE_LOOPBACK);
            brt_interface_set_hardware(entry, link->sll_addr, has_hardware ? link->sll_halen : 0);
            return;
        }
    }
    entry->index = if_nametoindex(entry->name);
}

/* An address may have a label, such as "eth0:1", in place of its interface's name. */
static void fill(berth_interface *entry, const struct ifaddrs *one, const struct ifaddrs *all)
{
    unsigned flags = one->ifa_flags;
    *entry = (berth_interface){
        .address = brt_sockaddr_read(one->ifa_addr),
        .prefix_length = bits_in(one->ifa_netmask),
        .flags = ((flags & IFF_UP) && (flags & IFF_RUNNING) ? BERTH_INTERFACE_UP : 0) |
                 (flags & IFF_LOOPBACK ? BERTH_INTERFACE_LOOPBACK : 0) |
                 (flags & IFF_MULTICAST ? BERTH_INTERFACE_MULTICAST : 0),
    };
    snprintf(entry->name, sizeof entry->name, "%.*s", (int)strcspn(one->ifa_name, ":"),
             one->ifa_name);
    add_link(entry, all);
}

static brt_result list(brt_op *op)
{
    const brt_interfaces_args *args = brt_interfaces_args_of(op);
    struct ifaddrs *all;
    if (getifaddrs(&all)) {
        return brt_failure(errno == EAGAIN ? EINTR : errno);
    }
    size_t count = 0;
    for (const struct ifaddrs *one = all; one; one = one->ifa_next) {
        if ((family_of(one) == AF_INET || family_of(one) == AF_INET6) && count++ < args->capacity) {
            fill(&args->entries[count - 1], one, all);
        }
    }
    freeifaddrs(all);
    return brt_outcome(BERTH_OK, count);
}

const brt_system_op brt_system_interfaces = {.perform = list};

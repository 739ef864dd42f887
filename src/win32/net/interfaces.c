/* The system's list has an entry for each adapter, with a list of its addresses. */
#include "io/net/interfaces.h"

#include "iocp/step.h"
#include "net/address.h"

#include <iphlpapi.h>
#include <stdlib.h>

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

/* IP addresses: their native form, their text, and looking them up. */
#include "net/address.h"

#include "io/name/lookup.h"
#include "sys/errors.h"
#include "sys/path.h"

#include <iphlpapi.h>
#include <stdlib.h>
#include <string.h>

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

brt_result brt_name_of_address(const berth_address *address, char name[BRT_HOST_MAX + 1])
{
    SOCKADDR_INET native;
    int length = brt_address_to_native(address, &native);
    wchar_t wide[NI_MAXHOST];
    DWORD code = (DWORD)GetNameInfoW((const SOCKADDR *)&native, length, wide, ARRAYSIZE(wide), NULL,
                                     0, NI_NAMEREQD);
    if (code) {
        return brt_result_of(code, 0);
    }
    int size = WideCharToMultiByte(CP_UTF8, 0, wide, -1, name, BRT_HOST_MAX + 1, NULL, NULL);
    return size ? brt_outcome(BERTH_OK, (uint64_t)size - 1)
                : brt_failure(BERTH_NAME_TOO_LONG, GetLastError());
}

#include "net/address.h"

#include "io/name/lookup.h"
#include "sys/errors.h"

#include <arpa/inet.h>
#include <dlfcn.h>
#include <net/if.h>
#include <netdb.h>
#include <string.h>
#include <sys/auxv.h>

static int family_of(const berth_address *address)
{
    return address->family == BERTH_IPV6 ? AF_INET6 : AF_INET;
}

bool brt_ip_parse(const char *text, berth_address *address)
{
    return inet_pton(family_of(address), text, address->bytes) == 1;
}

bool brt_ip_format(const berth_address *address, char *text, size_t size)
{
    return inet_ntop(family_of(address), address->bytes, text, (socklen_t)size);
}

uint32_t brt_interface_index(const char *name)
{
    return if_nametoindex(name);
}

socklen_t brt_sockaddr_from(const berth_address *address, brt_sockaddr *native)
{
    if (address->family == BERTH_IPV6) {
        native->v6 = (struct sockaddr_in6){.sin6_family = AF_INET6,
                                           .sin6_port = htons(address->port),
                                           .sin6_scope_id = address->scope};
        memcpy(&native->v6.sin6_addr, address->bytes, sizeof native->v6.sin6_addr);
        return sizeof native->v6;
    }
    native->v4 = (struct sockaddr_in){.sin_family = AF_INET, .sin_port = htons(address->port)};
    memcpy(&native->v4.sin_addr, address->bytes, sizeof native->v4.sin_addr);
    return address->family ? sizeof native->v4 : 0;
}

berth_address brt_sockaddr_read(const struct sockaddr *native)
{
    berth_address address = {0};
    if (native->sa_family == AF_INET6) {
        const struct sockaddr_in6 *v6 = (const void *)native;
        address = (berth_address){BERTH_IPV6, ntohs(v6->sin6_port), v6->sin6_scope_id, {0}};
        memcpy(address.bytes, &v6->sin6_addr, sizeof v6->sin6_addr);
    } else if (native->sa_family == AF_INET) {
        const struct sockaddr_in *v4 = (const void *)native;
        address = (berth_address){BERTH_IPV4, ntohs(v4->sin_port), 0, {0}};
        memcpy(address.bytes, &v4->sin_addr, sizeof v4->sin_addr);
    }
    return address;
}

/* A program is never unloaded, and dlopen does not know it by its name. */
void brt_library_pin(void)
{
    static atomic_bool pinned;
    Dl_info own;
    Dl_info program;
    if (atomic_load(&pinned)) {
        return;
    }
    bool is_library = dladdr(&pinned, &own) && dladdr((void *)getauxval(AT_PHDR), &program) &&
                      own.dli_fbase != program.dli_fbase;
    if (!is_library || dlopen(own.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE)) {
        atomic_store(&pinned, true);
    }
}

static brt_result failed_lookup(int error)
{
    if (error == EAI_SYSTEM) {
        return (brt_result){.status = brt_status_of(errno), .native_error = errno};
    }
    berth_status status = error == EAI_MEMORY     ? BERTH_NO_MEMORY
                          : error == EAI_AGAIN    ? BERTH_TRY_AGAIN
                          : error == EAI_OVERFLOW ? BERTH_NAME_TOO_LONG
                                                  : BERTH_HOST_NOT_FOUND;
    return (brt_result){.status = status, .native_error = error};
}

brt_result brt_name_of_address(const berth_address *address, char name[BRT_HOST_MAX + 1])
{
    brt_sockaddr native;
    socklen_t length = brt_sockaddr_from(address, &native);
    int error = getnameinfo(&native.any, length, name, BRT_HOST_MAX + 1, NULL, 0, NI_NAMEREQD);
    return error ? failed_lookup(error) : brt_outcome(BERTH_OK, strlen(name));
}

brt_result brt_resolve(const char *host, berth_address *addresses, size_t capacity)
{
    struct addrinfo *list;
    int error = getaddrinfo(host, NULL, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &list);
    if (error) {
        return failed_lookup(error);
    }
    size_t count = 0;
    for (const struct addrinfo *one = list; one && count < capacity; one = one->ai_next) {
        addresses[count] = brt_sockaddr_read(one->ai_addr);
        count += addresses[count].family != 0;
    }
    freeaddrinfo(list);
    return brt_outcome(count ? BERTH_OK : BERTH_HOST_NOT_FOUND, count);
}

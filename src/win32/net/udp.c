#include "net/udp.h"

#include "net/socket.h"

#include <stdlib.h>

#ifndef SIO_UDP_NETRESET
#define SIO_UDP_NETRESET _WSAIOW(IOC_VENDOR, 15)
#endif
#ifndef IP_RECVECN
#define IP_RECVECN 50
#define IPV6_RECVECN 50
#endif

/* The largest payload of one UDP packet. */
#define COALESCED_MAX (65535 - 8)

static DWORD put(const berth_handle *handle, int level, int name, DWORD value)
{
    return brt_code_unless(
        !setsockopt(brt_socket_of(handle), level, name, (const char *)&value, sizeof value));
}

/* Gives 0 for an option that the system does not have. */
static DWORD get(const berth_handle *handle, int level, int name)
{
    DWORD value = 0;
    int size = sizeof value;
    return getsockopt(brt_socket_of(handle), level, name, (char *)&value, &size) ? 0 : value;
}

berth_status brt_udp_attach(berth_handle *handle)
{
    brt_udp *udp = calloc(1, sizeof *udp);
    if (!udp) {
        return BERTH_NO_MEMORY;
    }
    udp->coalesces = handle->is.adopted && get(handle, IPPROTO_UDP, UDP_RECV_MAX_COALESCED_SIZE);
    brt_device_of(handle)->memory = udp;
    return BERTH_OK;
}

void brt_udp_release(berth_handle *handle)
{
    brt_udp *udp = brt_udp_of(handle);
    brt_device_of(handle)->memory = NULL;
    if (udp) {
        free(udp->unread.bytes);
        free(udp->inbox);
        free(udp->waiting);
        free(udp);
    }
}

/* By default an ICMP reply to any send fails the next receive. Should a system refuse to turn that
 * off, brt_udp_is_stray filters those errors out. */
void brt_udp_set_peer(berth_handle *handle, bool has_peer)
{
    SOCKET socket = brt_socket_of(handle);
    atomic_store(&brt_device_of(handle)->has_peer, has_peer);
    brt_socket_control(socket, SIO_UDP_CONNRESET, &(BOOL){has_peer}, sizeof(BOOL), NULL, 0);
    brt_socket_control(socket, SIO_UDP_NETRESET, &(BOOL){FALSE}, sizeof(BOOL), NULL, 0);
}

static bool is_refusal(DWORD code)
{
    return code == WSAECONNRESET || brt_status_of(code) == BERTH_REFUSED;
}

bool brt_udp_is_stray(berth_handle *handle, DWORD code)
{
    return code == WSAENETRESET ||
           (is_refusal(code) && !atomic_load(&brt_device_of(handle)->has_peer));
}

brt_result brt_udp_result(DWORD code, uint64_t count)
{
    brt_result result = brt_result_of(code, count);
    result.status = is_refusal(code) ? BERTH_REFUSED : result.status;
    return result;
}

/* The options of IPv6 have the numbers of their IPv4 counterparts. */
_Static_assert(IPV6_PKTINFO == IP_PKTINFO && IPV6_RECVECN == IP_RECVECN &&
                   IPV6_RECVTCLASS == IP_RECVTOS && IPV6_DONTFRAG == IP_DONTFRAGMENT,
               "one name serves both levels");

/* A system without IP_RECVECN may give the whole byte that the mark is in. With neither, every
 * datagram counts as unmarked, as on a path that clears the marks. */
static DWORD set_at(const berth_handle *handle, int level, berth_option option, bool on)
{
    if (option == BERTH_OPTION_DONT_FRAGMENT) {
        return put(handle, level, IP_DONTFRAGMENT, on);
    }
    if (put(handle, level, IP_RECVECN, on)) {
        put(handle, level, IP_RECVTOS, on);
    }
    return put(handle, level, IP_PKTINFO, on);
}

DWORD brt_udp_now_carries_ipv4(berth_handle *handle)
{
    const brt_udp *udp = brt_udp_of(handle);
    DWORD code = udp->gives_info ? set_at(handle, IPPROTO_IP, BERTH_OPTION_DATAGRAM_INFO, true) : 0;
    return code || !udp->dont_fragment
               ? code
               : set_at(handle, IPPROTO_IP, BERTH_OPTION_DONT_FRAGMENT, true);
}

/* berth never does this unasked. Some drivers join datagrams and then leave out UDP_COALESCED_INFO,
 * and nothing tells such a message from one large datagram. */
static berth_status set_recv_offload(berth_handle *handle, bool on)
{
    brt_udp *udp = brt_udp_of(handle);
    if (udp->coalesces) {
        return on ? BERTH_OK : BERTH_IN_USE;
    }
    udp->coalesces = on && brt_has_feature(handle, BRT_UDP_RECV_OFFLOAD) &&
                     !put(handle, IPPROTO_UDP, UDP_RECV_MAX_COALESCED_SIZE, COALESCED_MAX);
    return BERTH_OK;
}

berth_status brt_udp_set_option(berth_handle *handle, berth_option option, int32_t value)
{
    /* It starts off: some drivers drop a run, and report nothing. */
    if (option == BERTH_OPTION_SEND_OFFLOAD) {
        brt_udp_of(handle)->segmenting.wanted = value;
        return BERTH_OK;
    }
    if (option == BERTH_OPTION_RECV_OFFLOAD) {
        return set_recv_offload(handle, value);
    }
    bool v6 = handle->is.family == BERTH_IPV6;
    DWORD code = v6 ? set_at(handle, IPPROTO_IPV6, option, value) : 0;
    if (!code && (!v6 || !get(handle, IPPROTO_IPV6, IPV6_V6ONLY))) {
        code = set_at(handle, IPPROTO_IP, option, value);
    }
    brt_udp *udp = brt_udp_of(handle);
    *(option == BERTH_OPTION_DONT_FRAGMENT ? &udp->dont_fragment : &udp->gives_info) =
        value && !code;
    return brt_checked(code);
}

berth_status brt_udp_get_option(berth_handle *handle, berth_option option, int32_t *value)
{
    const brt_udp *udp = brt_udp_of(handle);
    if (option == BERTH_OPTION_DONT_FRAGMENT) {
        int level = handle->is.family == BERTH_IPV6 ? IPPROTO_IPV6 : IPPROTO_IP;
        *value = handle->is.adopted ? get(handle, level, IP_DONTFRAGMENT) != 0 : udp->dont_fragment;
    } else if (option == BERTH_OPTION_SEND_OFFLOAD) {
        *value = udp->segmenting.wanted;
    } else {
        *value = option == BERTH_OPTION_DATAGRAM_INFO ? udp->gives_info : udp->coalesces;
    }
    return BERTH_OK;
}

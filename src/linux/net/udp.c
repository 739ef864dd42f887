#include "net/udp.h"

#include "kernel/features.h"
#include "sys/errors.h"

#include <stdlib.h>
#include <unistd.h>

berth_status brt_udp_attach(berth_handle *handle)
{
    brt_udp *udp = calloc(1, sizeof *udp);
    if (!udp) {
        return BERTH_NO_MEMORY;
    }
    int gro = 0;
    if (handle->is.adopted) {
        getsockopt(brt_handle_fd(handle), IPPROTO_UDP, UDP_GRO, &gro, &(socklen_t){sizeof gro});
    }
    udp->gro = gro;
    udp->segmenting.wanted = true;
    udp->parcel = -1;
    brt_slot_of(handle)->udp = udp;
    return BERTH_OK;
}

brt_unread *brt_unread_of(berth_handle *socket)
{
    return &brt_udp_of(socket)->unread;
}

void brt_udp_release(berth_handle *handle)
{
    brt_udp *udp = brt_udp_of(handle);
    brt_slot_of(handle)->udp = NULL;
    if (udp) {
        if (udp->parcel >= 0) {
            close(udp->parcel);
        }
        free(udp->unread.bytes);
        free(udp->inbox);
        free(udp);
    }
}

static berth_status put(const berth_handle *handle, int level, int name, int value)
{
    return brt_checked(setsockopt(brt_handle_fd(handle), level, name, &value, sizeof value));
}

/* berth never does this unasked: whoever else reads the socket would take a run for one datagram.
 */
static berth_status set_recv_offload(berth_handle *handle, bool on)
{
    brt_udp *udp = brt_udp_of(handle);
    if (udp->gro) {
        return on ? BERTH_OK : BERTH_IN_USE;
    }
    udp->gro = on && brt_port_uses(handle->home.port, BRT_UDP_RECV_OFFLOAD) &&
               !setsockopt(brt_handle_fd(handle), IPPROTO_UDP, UDP_GRO, &(int){1}, sizeof(int));
    return BERTH_OK;
}

/* In the next two, an IPv6 socket needs the options of IPv4 as well, since it may carry that. */

static berth_status set_info(berth_handle *handle, bool on)
{
    berth_status status = put(handle, IPPROTO_IP, IP_PKTINFO, on);
    status = status ? status : put(handle, IPPROTO_IP, IP_RECVTOS, on);
    if (!status && handle->is.family == BERTH_IPV6) {
        status = put(handle, IPPROTO_IPV6, IPV6_RECVPKTINFO, on);
        status = status ? status : put(handle, IPPROTO_IPV6, IPV6_RECVTCLASS, on);
    }
    brt_udp_of(handle)->gives_info = on && !status;
    return status;
}

/* PROBE, unlike DO, lets a program try sizes above the kernel's guess at the path's limit. */
static berth_status set_dont_fragment(const berth_handle *handle, bool on)
{
    berth_status status =
        put(handle, IPPROTO_IP, IP_MTU_DISCOVER, on ? IP_PMTUDISC_PROBE : IP_PMTUDISC_WANT);
    if (status || handle->is.family != BERTH_IPV6) {
        return status;
    }
    status =
        put(handle, IPPROTO_IPV6, IPV6_MTU_DISCOVER, on ? IPV6_PMTUDISC_PROBE : IPV6_PMTUDISC_WANT);
    return status ? status : put(handle, IPPROTO_IPV6, IPV6_DONTFRAG, on);
}

berth_status brt_udp_set_option(berth_handle *handle, berth_option option, int32_t value)
{
    if (option == BERTH_OPTION_SEND_OFFLOAD) {
        brt_udp_of(handle)->segmenting.wanted = value;
        return BERTH_OK;
    }
    if (option == BERTH_OPTION_DONT_FRAGMENT) {
        /* A sandbox may take an option that it does not have, but cannot read it back. */
        berth_status status = set_dont_fragment(handle, value);
        return status || !value ? status : brt_udp_get_option(handle, option, &value);
    }
    return (option == BERTH_OPTION_DATAGRAM_INFO ? set_info : set_recv_offload)(handle, value);
}

berth_status brt_udp_get_option(berth_handle *handle, berth_option option, int32_t *value)
{
    if (option != BERTH_OPTION_DONT_FRAGMENT) {
        const brt_udp *udp = brt_udp_of(handle);
        *value = option == BERTH_OPTION_DATAGRAM_INFO  ? udp->gives_info
                 : option == BERTH_OPTION_SEND_OFFLOAD ? udp->segmenting.wanted
                                                       : udp->gro;
        return BERTH_OK;
    }
    bool v6 = handle->is.family == BERTH_IPV6;
    int set = 0;
    int result = getsockopt(brt_handle_fd(handle), v6 ? IPPROTO_IPV6 : IPPROTO_IP,
                            v6 ? IPV6_DONTFRAG : IP_MTU_DISCOVER, &set, &(socklen_t){sizeof set});
    *value = v6 ? set : set == IP_PMTUDISC_PROBE || set == IP_PMTUDISC_DO;
    return brt_checked(result);
}

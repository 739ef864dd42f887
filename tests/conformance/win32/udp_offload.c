/* The calls that datagrams take, against a stand-in for a system that has USO and URO. It carries a
 * run as one real datagram, and tells the receiver the segment size that the sender gave. */
#include "../io/datagrams.h"
#include "natives.h"
#include "substitute.h"

#include <mswsock.h>
#include <stdlib.h>
#include <string.h>
#include <ws2tcpip.h>

enum { SEND_MSG_SIZE = 2, RECV_MAX_COALESCED_SIZE = 3, COALESCED_INFO = 3 };
enum { COUNT = 48, LENGTH = 1200 };

static struct {
    bool has_offload;
    int refusal; /* for each WSASendMsg that is not overlapped */
    DWORD coalesced_max, segment;
    int plain_sends, message_sends, overlapped_sends, plain_receives, message_receives;
    IN_PKTINFO source;
    INT mark;
} stand_in;

static int(WINAPI *real_get)(SOCKET, int, int, char *, int *);
static int(WINAPI *real_set)(SOCKET, int, int, const char *, int);
static int(WINAPI *real_control)(SOCKET, DWORD, void *, DWORD, void *, DWORD, DWORD *, void *,
                                 void *);
static int(WINAPI *real_send_to)(SOCKET, WSABUF *, DWORD, DWORD *, DWORD, const SOCKADDR *, int,
                                 OVERLAPPED *, void *);
static int(WINAPI *real_receive_from)(SOCKET, WSABUF *, DWORD, DWORD *, DWORD *, SOCKADDR *, int *,
                                      OVERLAPPED *, void *);
static LPFN_WSARECVMSG real_receive_message;

static int fail_with(int code)
{
    WSASetLastError(code);
    return SOCKET_ERROR;
}

static int WINAPI get_option(SOCKET socket, int level, int name, char *value, int *size)
{
    if (level != IPPROTO_UDP)
        return real_get(socket, level, name, value, size);
    memcpy(value, name == SEND_MSG_SIZE ? &(DWORD){0} : &stand_in.coalesced_max, sizeof(DWORD));
    return stand_in.has_offload ? 0 : fail_with(WSAEINVAL);
}

static int WINAPI set_option(SOCKET socket, int level, int name, const char *value, int size)
{
    if (level != IPPROTO_UDP)
        return real_set(socket, level, name, value, size);
    CHECK(name == RECV_MAX_COALESCED_SIZE && size == sizeof(DWORD));
    if (!stand_in.has_offload)
        return fail_with(WSAEINVAL);
    memcpy(&stand_in.coalesced_max, value, sizeof(DWORD));
    return 0;
}

static int WINAPI send_to(SOCKET socket, WSABUF *vectors, DWORD count, DWORD *bytes, DWORD flags,
                          const SOCKADDR *to, int size, OVERLAPPED *overlapped, void *routine)
{
    stand_in.plain_sends++;
    return real_send_to(socket, vectors, count, bytes, flags, to, size, overlapped, routine);
}

static int WINAPI receive_from(SOCKET socket, WSABUF *vectors, DWORD count, DWORD *bytes,
                               DWORD *flags, SOCKADDR *from, int *size, OVERLAPPED *overlapped,
                               void *routine)
{
    stand_in.plain_receives++;
    return real_receive_from(socket, vectors, count, bytes, flags, from, size, overlapped, routine);
}

static void note_control(WSAMSG *message, int level, int type, void *value, size_t size)
{
    memset(value, 0, size);
    for (WSACMSGHDR *at = WSA_CMSG_FIRSTHDR(message); at; at = WSA_CMSG_NXTHDR(message, at)) {
        if (at->cmsg_level == level && at->cmsg_type == type) {
            CHECK_EQ(at->cmsg_len, WSA_CMSG_LEN(size));
            memcpy(value, WSA_CMSG_DATA(at), size);
        }
    }
}

static int WINAPI send_message(SOCKET socket, WSAMSG *message, DWORD flags, DWORD *bytes,
                               OVERLAPPED *overlapped, void *routine)
{
    stand_in.message_sends++;
    stand_in.overlapped_sends += overlapped != NULL;
    SOCKADDR_INET own;
    CHECK_MSG(!getsockname(socket, (SOCKADDR *)&own, &(int){sizeof own}), "it must be bound");
    if (stand_in.refusal && !overlapped)
        return fail_with(stand_in.refusal);
    note_control(message, IPPROTO_UDP, SEND_MSG_SIZE, &stand_in.segment, sizeof(DWORD));
    note_control(message, IPPROTO_IP, IP_PKTINFO, &stand_in.source, sizeof(IN_PKTINFO));
    note_control(message, IPPROTO_IP, IP_ECN, &stand_in.mark, sizeof(INT));
    return real_send_to(socket, message->lpBuffers, message->dwBufferCount, bytes, flags,
                        message->name, message->namelen, overlapped, routine);
}

static void add_control(WSAMSG *message, int level, int type, DWORD value)
{
    ULONG used = (ULONG)WSA_CMSGHDR_ALIGN(message->Control.len);
    WSACMSGHDR *at = (void *)(message->Control.buf + used);
    *at = (WSACMSGHDR){WSA_CMSG_LEN(sizeof value), level, type};
    memcpy(WSA_CMSG_DATA(at), &value, sizeof value);
    message->Control.len = used + (ULONG)WSA_CMSG_SPACE(sizeof value);
}

/* An overlapped call is made only once it can end at once, so that its message can be added to. */
static int WINAPI receive_message(SOCKET socket, WSAMSG *message, DWORD *bytes,
                                  OVERLAPPED *overlapped,
                                  LPWSAOVERLAPPED_COMPLETION_ROUTINE routine)
{
    stand_in.message_receives++;
    if (overlapped)
        CHECK_EQ(WSAPoll(&(WSAPOLLFD){socket, POLLRDNORM, 0}, 1, PATIENCE_MS), 1);
    int result = real_receive_message(socket, message, bytes, overlapped, routine);
    CHECK(!result || !overlapped);
    if (!result && stand_in.segment)
        add_control(message, IPPROTO_UDP, COALESCED_INFO, stand_in.segment);
    if (!result && stand_in.mark)
        add_control(message, IPPROTO_IP, IP_ECN, (DWORD)stand_in.mark);
    return result;
}

static int WINAPI control(SOCKET socket, DWORD code, void *in, DWORD in_size, void *out,
                          DWORD out_size, DWORD *written, void *overlapped, void *routine)
{
    int result =
        real_control(socket, code, in, in_size, out, out_size, written, overlapped, routine);
    if (code != SIO_GET_EXTENSION_FUNCTION_POINTER)
        return result;
    if (IsEqualGUID((GUID *)in, &(GUID)WSAID_WSARECVMSG)) {
        real_receive_message = *(LPFN_WSARECVMSG *)out;
        *(LPFN_WSARECVMSG *)out = receive_message;
    } else if (IsEqualGUID((GUID *)in, &(GUID)WSAID_WSASENDMSG)) {
        *(void (**)(void))out = (void (*)(void))send_message;
    }
    return result;
}

/* This thread serves the port, so that no packet is taken before the stand-in has returned. The
 * sender is not bound. */
static struct udp_pair pair_on_stand_in(bool has_offload, const char *disabled)
{
    stand_in.has_offload = has_offload;
    set_environment("BERTH_DISABLE", disabled);
    SUBSTITUTE(getsockopt, get_option, real_get);
    SUBSTITUTE(setsockopt, set_option, real_set);
    SUBSTITUTE(WSAIoctl, control, real_control);
    SUBSTITUTE(WSASendTo, send_to, real_send_to);
    SUBSTITUTE(WSARecvFrom, receive_from, real_receive_from);
    struct udp_pair pair = {.port = port_create(1)};
    pair.sender = udp_open(pair.port, BERTH_IPV4);
    pair.receiver = udp_bound(pair.port, BERTH_IPV4, &pair.destination);
    CHECK_OK(berth_set_option(pair.receiver, BERTH_OPTION_RECV_BUFFER, 1 << 20));
    CHECK_OK(berth_set_option(pair.sender, BERTH_OPTION_SEND_OFFLOAD, 1));
    return pair;
}

static size_t finish(struct udp_pair pair, berth_status started)
{
    CHECK_OK(started);
    berth_completion done = wait_one(pair.port);
    CHECK_OK(done.status);
    return done.bytes;
}

static void move_run(struct udp_pair pair, size_t at_a_time)
{
    berth_ticket ticket = {0};
    berth_datagram *run = run_make(COUNT, LENGTH, pair.destination);
    CHECK_EQ(finish(pair, berth_send_batch(pair.sender, &ticket, run, COUNT)), COUNT);
    memset(run->data, 0, (size_t)COUNT * LENGTH);
    for (size_t done = 0; done < COUNT;) {
        size_t room = COUNT - done < at_a_time ? COUNT - done : at_a_time;
        if (room > 1)
            done += finish(pair, berth_recv_batch(pair.receiver, &ticket, run + done, room));
        else
            CHECK_EQ(finish(pair, berth_recv(pair.receiver, &ticket, run[done++].data, LENGTH)),
                     LENGTH);
    }
    traffic_check(run->data, (size_t)COUNT * LENGTH, 0);
    free(run);
}

static void run_takes_one_call_each_way(size_t at_a_time)
{
    struct udp_pair pair = pair_on_stand_in(true, NULL);
    CHECK_OK(berth_set_option(pair.receiver, BERTH_OPTION_RECV_OFFLOAD, 1));
    CHECK_EQ(stand_in.coalesced_max, 65527);
    move_run(pair, at_a_time);
    CHECK_EQ(stand_in.segment, LENGTH);
    CHECK_EQ(stand_in.message_sends, 1);
    CHECK_EQ(stand_in.message_receives, 1);
    CHECK_EQ(stand_in.plain_sends + stand_in.plain_receives, 0);
    leave_and_destroy(pair.port);
}
TEST_CALLING(win32_udp, run_takes_one_call_each_way, run_takes_one_call_each_way(COUNT))
TEST_CALLING(win32_udp, run_serves_small_batches, run_takes_one_call_each_way(5))
TEST_CALLING(win32_udp, run_serves_single_receives, run_takes_one_call_each_way(1))

static void each_datagram_takes_a_call(bool has_offload, const char *disabled)
{
    struct udp_pair pair = pair_on_stand_in(has_offload, disabled);
    CHECK_OK(berth_set_option(pair.receiver, BERTH_OPTION_RECV_OFFLOAD, 1));
    CHECK_EQ(udp_option(pair.receiver, BERTH_OPTION_RECV_OFFLOAD), 0);
    move_run(pair, 1);
    CHECK_EQ(stand_in.plain_sends, COUNT);
    CHECK_EQ(stand_in.plain_receives, COUNT);
    CHECK_EQ(stand_in.message_sends + stand_in.message_receives, 0);
    leave_and_destroy(pair.port);
}
TEST_CALLING(win32_udp, system_without_offload_gets_no_runs,
             each_datagram_takes_a_call(false, NULL))
TEST_CALLING(win32_udp, offload_can_be_switched_off,
             each_datagram_takes_a_call(true, "udp_send_offload,udp_recv_offload"))

TEST(win32_udp, runs_are_never_sent_unasked)
{
    struct udp_pair pair = pair_on_stand_in(true, NULL);
    CHECK_EQ(udp_option(pair.sender, BERTH_OPTION_SEND_OFFLOAD), 1);
    pair.sender = udp_open(pair.port, BERTH_IPV4);
    CHECK_EQ(udp_option(pair.sender, BERTH_OPTION_SEND_OFFLOAD), 0);
    move_run(pair, COUNT);
    CHECK_EQ(stand_in.message_sends, 0);
    CHECK_EQ(stand_in.plain_sends, COUNT);
    leave_and_destroy(pair.port);
}

TEST(win32_udp, refused_run_goes_plain_and_receives_are_never_joined_unasked)
{
    struct udp_pair pair = pair_on_stand_in(true, NULL);
    stand_in.refusal = WSAEINVAL;
    move_run(pair, COUNT);
    move_run(pair, COUNT);
    CHECK_EQ(stand_in.message_sends, 1);
    CHECK_EQ(stand_in.plain_sends, 2 * COUNT);
    CHECK_EQ(stand_in.coalesced_max, 0);
    leave_and_destroy(pair.port);
}

TEST(win32_udp, adopted_socket_splits_runs_that_its_maker_has_asked_for)
{
    struct udp_pair pair = pair_on_stand_in(true, NULL);
    stand_in.coalesced_max = 65527;
    CHECK_OK(berth_adopt(pair.port, plain_udp(&pair.destination), &pair.receiver));
    move_run(pair, COUNT);
    CHECK_EQ(stand_in.message_receives, 1);
    leave_and_destroy(pair.port);
}

static HANDLE(WINAPI *real_associate)(HANDLE, HANDLE, ULONG_PTR, DWORD);
static LONG(WINAPI *real_set_information)(HANDLE, void *, void *, ULONG, int);

/* These two leave a socket on its port, which it cannot leave under Wine. */

static LONG WINAPI set_information(HANDLE object, void *outcome, void *data, ULONG size, int kind)
{
    enum { REPLACE_COMPLETION = 61 };
    return kind == REPLACE_COMPLETION ? 0 : real_set_information(object, outcome, data, size, kind);
}

static HANDLE WINAPI associate(HANDLE object, HANDLE port, ULONG_PTR key, DWORD concurrency)
{
    HANDLE result = real_associate(object, port, key, concurrency);
    return result ? result : port;
}

/* Waits for two operations, and gives the handle that each has opened. */
static void finish_both(struct udp_pair pair, berth_ticket tickets[2], berth_handle *opened[2])
{
    for (int i = 0; i < 2; i++) {
        berth_completion done = wait_one(pair.port);
        CHECK_OK(done.status);
        opened[done.ticket - tickets] = done.opened;
    }
}

TEST(win32_udp, rest_of_a_run_goes_with_a_socket_that_is_handed_over)
{
    SUBSTITUTE(NtSetInformationFile, set_information, real_set_information);
    SUBSTITUTE(CreateIoCompletionPort, associate, real_associate);
    struct udp_pair pair = pair_on_stand_in(true, NULL);
    berth_ticket tickets[2] = {0};
    berth_handle *listener, *ends[2] = {0}, *opened[2] = {0};
    const char *name = local_name();
    CHECK_OK(berth_local_listen(pair.port, name, &listener));
    CHECK_OK(berth_accept(listener, &tickets[0]));
    CHECK_OK(berth_local_connect(pair.port, &tickets[1], NULL, name));
    finish_both(pair, tickets, ends);

    CHECK_OK(berth_set_option(pair.receiver, BERTH_OPTION_RECV_OFFLOAD, 1));
    berth_datagram *run = run_make(COUNT, LENGTH, pair.destination);
    CHECK_EQ(finish(pair, berth_send_batch(pair.sender, tickets, run, COUNT)), COUNT);
    memset(run->data, 0, (size_t)COUNT * LENGTH);
    for (size_t done = 0; done < COUNT;) {
        size_t room = done < 4 ? 2 : COUNT - done;
        done += finish(pair, berth_recv_batch(pair.receiver, tickets, run + done, room));
        CHECK_OK(berth_send_socket(ends[0], &tickets[0], pair.receiver));
        if (done == 4) { /* a plain receive sets it aside */
            char byte = 0;
            CHECK_OK(berth_recv(ends[1], &tickets[1], &byte, 1));
            CHECK_OK(wait_one(pair.port).status);
            CHECK_OK(berth_send(ends[0], &tickets[0], "x", 1));
            finish_both(pair, tickets, opened);
            CHECK_EQ(byte, 'x');
            CHECK_OK(berth_post(pair.port, &tickets[0], NULL, 0));
        }
        CHECK_OK(berth_recv_socket(ends[1], &tickets[1]));
        finish_both(pair, tickets, opened);
        pair.receiver = opened[1];
    }
    traffic_check(run->data, (size_t)COUNT * LENGTH, 0);
    CHECK_EQ(stand_in.message_receives, 1);
    leave_and_destroy(pair.port);
    free(run);
}

static void source_and_mark_reach_the_system(int refusal)
{
    struct udp_pair pair = pair_on_stand_in(true, NULL);
    CHECK_OK(berth_set_option(pair.receiver, BERTH_OPTION_DATAGRAM_INFO, 1));
    stand_in.refusal = refusal;
    berth_ticket ticket = {0};
    berth_datagram *run = run_make(2, 10, pair.destination);
    berth_datagram_info infos[2] = {
        {{BERTH_IPV4, .bytes = {127, 0, 0, 2}}, LOOPBACK_INTERFACE, .send_ecn = BERTH_ECN_ECT1}};
    infos[1] = infos[0];
    CHECK_EQ(finish(pair, berth_send_batch_info(pair.sender, &ticket, run, infos, 2)), 2);
    CHECK_EQ(stand_in.overlapped_sends, refusal ? 2 : 0);
    CHECK_EQ(ntohl(stand_in.source.ipi_addr.s_addr), 0x7f000002);
    CHECK_EQ(stand_in.source.ipi_ifindex, 0);
    for (size_t i = 0; i < 2; i++) {
        CHECK_EQ(finish(pair, berth_recv_batch_info(pair.receiver, &ticket, run, infos, 1)), 1);
        traffic_check(run->data, 10, 10 * i);
        CHECK_EQ(infos->received_ecn, BERTH_ECN_ECT1);
    }
    leave_and_destroy(pair.port);
    free(run);
}
TEST_CALLING(win32_udp, source_and_mark_reach_the_system, source_and_mark_reach_the_system(0))
TEST_CALLING(win32_udp, source_and_mark_reach_the_system_after_a_wait,
             source_and_mark_reach_the_system(WSAEWOULDBLOCK))

/* mmsg-datagrams: berth-datagrams on bare sendmmsg and recvmmsg, with no event loop. With
 * --offload, a burst is one message each way, by GSO and GRO. */
#include "workloads.h"

#include <netinet/in.h>
#include <netinet/udp.h>
#include <sys/socket.h>

static uint32_t offload;
static int sender, receiver;
static struct sockaddr_in address, sources[DATAGRAM_BURST];
static struct iovec out_vectors[DATAGRAM_BURST], in_vectors[DATAGRAM_BURST];
static struct mmsghdr out[DATAGRAM_BURST], in[DATAGRAM_BURST];

static void move(size_t sizes[DATAGRAM_BURST])
{
    for (unsigned done = 0; done < DATAGRAM_BURST;)
        done += (unsigned)bench_system(sendmmsg(sender, out + done, DATAGRAM_BURST - done, 0),
                                       "cannot send");
    for (unsigned done = 0; done < DATAGRAM_BURST;)
        done += (unsigned)bench_system(
            recvmmsg(receiver, in + done, DATAGRAM_BURST - done, MSG_WAITFORONE, NULL),
            "cannot receive");
    for (size_t i = 0; i < DATAGRAM_BURST; i++)
        sizes[i] = in[i].msg_len;
}

static struct msghdr message_of(struct sockaddr_in *name, struct iovec *vectors, size_t count)
{
    return (struct msghdr){
        .msg_name = name, .msg_namelen = sizeof *name, .msg_iov = vectors, .msg_iovlen = count};
}

/* It knows the datagrams' size, so the kernel can put each straight into its buffer. */
static void move_with_offload(size_t sizes[DATAGRAM_BURST])
{
    struct msghdr message = message_of(&address, out_vectors, DATAGRAM_BURST);
    bench_system(sendmsg(sender, &message, 0), "cannot send");
    for (size_t done = 0; done < DATAGRAM_BURST;) {
        message = message_of(&sources[done], in_vectors + done, DATAGRAM_BURST - done);
        size_t left = (size_t)bench_system(recvmsg(receiver, &message, 0), "cannot receive");
        for (; left; left -= sizes[done++])
            sizes[done] = left < DATAGRAM_SIZE ? left : DATAGRAM_SIZE;
    }
}

static uint64_t turn(berth_time end)
{
    return datagrams_turn(end, offload ? move_with_offload : move);
}

int main(int argc, char **argv)
{
    const example_option options[] = {
        {"--offload", "use GSO and GRO", &offload, 0, 1, NULL}, BENCH_SECONDS_OPTION, {0}};
    bench_parse("mmsg-datagrams", "Sends and receives datagrams over loopback.", options, argc,
                argv);
    address.sin_family = AF_INET;
    address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    sender = (int)bench_system(socket(AF_INET, SOCK_DGRAM, 0), "cannot make a socket");
    receiver = (int)bench_system(socket(AF_INET, SOCK_DGRAM, 0), "cannot make a socket");
    bench_system(setsockopt(receiver, SOL_SOCKET, SO_RCVBUF, &(int){1 << 20}, sizeof(int)),
                 "cannot set up");
    bench_system(bind(receiver, (struct sockaddr *)&address, sizeof address), "cannot bind");
    bench_system(getsockname(receiver, (struct sockaddr *)&address, &(socklen_t){sizeof address}),
                 "cannot read the address");
    if (offload) {
        bench_system(setsockopt(sender, SOL_UDP, UDP_SEGMENT, &(int){DATAGRAM_SIZE}, sizeof(int)),
                     "cannot turn GSO on");
        bench_system(setsockopt(receiver, SOL_UDP, UDP_GRO, &(int){1}, sizeof(int)),
                     "cannot turn GRO on");
    }
    for (size_t i = 0; i < DATAGRAM_BURST; i++) {
        out_vectors[i] = (struct iovec){datagrams_out[i], DATAGRAM_SIZE};
        in_vectors[i] = (struct iovec){datagrams_in[i], offload ? DATAGRAM_SIZE : DATAGRAM_ROOM};
        out[i].msg_hdr = message_of(&address, &out_vectors[i], 1);
        in[i].msg_hdr = message_of(&sources[i], &in_vectors[i], 1);
    }
    bench_take_turns(turn, "datagrams");
    return 0;
}

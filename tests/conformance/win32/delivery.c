/* The close of a layered stream waits for what SIO_TCP_INFO says is undelivered. Wine refuses that
 * control, so a substitute gives the figures. */
#define NTDDI_VERSION NTDDI_WIN10_RS2 /* for its declaration */
#include "../io/clear_layer.h"
#include "natives.h"
#include "substitute.h"

#include <mstcpip.h>

enum { SEGMENT = 1460 };
enum connection { DELIVERED, IN_FLIGHT, WINDOW_SHUT, MOVING, RESENDING };

static _Atomic enum connection connection;
static struct latch looks;
static int(WINAPI *real_control)(SOCKET, DWORD, void *, DWORD, void *, DWORD, DWORD *, void *,
                                 void *);

static int WINAPI control(SOCKET socket, DWORD code, void *in, DWORD in_size, void *out,
                          DWORD out_size, DWORD *written, void *overlapped, void *routine)
{
    if (code != SIO_TCP_INFO)
        return real_control(socket, code, in, in_size, out, out_size, written, overlapped, routine);
    CHECK(in_size == sizeof(DWORD) && *(DWORD *)in == 0 && out_size >= sizeof(TCP_INFO_v0));
    enum connection now = connection;
    ULONG look = (ULONG)latch_raise(&looks);
    *(TCP_INFO_v0 *)out = (TCP_INFO_v0){
        .Mss = SEGMENT,
        .BytesInFlight = now == DELIVERED || now == WINDOW_SHUT ? 0 : SEGMENT,
        .SndWnd = now == WINDOW_SHUT ? 0 : 65535,
        .BytesOut = now == MOVING || now == RESENDING ? look * SEGMENT : 0,
        .BytesRetrans = now == RESENDING ? look * SEGMENT : 0,
    };
    *written = sizeof(TCP_INFO_v0);
    return 0;
}

/* The close looks four times a second at least, and gives up after 5 s without progress. The
 * figures say that all is delivered after `lasting_looks` of those. */
static void close_while(enum connection state, uint64_t lasting_looks, berth_status expected)
{
    SUBSTITUTE(WSAIoctl, control, real_control);
    berth_port *port = port_with_workers(1);
    struct tcp_pair pair = tcp_pair_open(port);
    struct op close = {0};
    CHECK_OK(clear_layer_open(&pair.client));
    send_traffic(pair.client, 100, 0);
    connection = state;
    uint64_t before = latch_count(&looks);
    CHECK_OK(berth_close(pair.client, op_ticket(&close)));
    EVENTUALLY(op_done(&close) || latch_count(&looks) - before > lasting_looks);
    CHECK(expected || !op_done(&close));
    connection = DELIVERED;
    CHECK_STATUS(op_await(&close).status, expected);
    CHECK_OK(berth_port_destroy(port));
}

TEST_CALLING(win32_delivery, close_waits_for_bytes_in_flight, close_while(IN_FLIGHT, 12, BERTH_OK))
TEST_CALLING(win32_delivery, close_waits_for_a_shut_window, close_while(WINDOW_SHUT, 12, BERTH_OK))
TEST_CALLING(win32_delivery, close_waits_on_while_segments_move, close_while(MOVING, 40, BERTH_OK))
TEST_CALLING(win32_delivery, close_takes_no_resending_for_progress,
             close_while(RESENDING, 60, BERTH_TIMED_OUT))

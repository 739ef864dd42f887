/* What libuv's echo server needs of peer.h on Windows, where listeners cannot share a port. */
#include "peer.h"

#include <stdio.h>
#include <winsock2.h>

void peer_listen_shared(int type, int *listeners, size_t count)
{
    if (count != 1)
        bench_fail("on Windows there is one loop");
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    int size = sizeof address, on = 1;
    SOCKET listener =
        WSAStartup(MAKEWORD(2, 2), &(WSADATA){0}) ? INVALID_SOCKET : socket(AF_INET, type, 0);
    if (listener == INVALID_SOCKET || bind(listener, (struct sockaddr *)&address, size) ||
        setsockopt(listener, IPPROTO_TCP, TCP_NODELAY, (const char *)&on, sizeof on) ||
        listen(listener, SOMAXCONN) || getsockname(listener, (struct sockaddr *)&address, &size))
        bench_fail("cannot listen: error %d", WSAGetLastError());
    listeners[0] = (int)listener;
    printf("listening on 127.0.0.1:%d\n", ntohs(address.sin_port));
    (void)fflush(stdout);
}

int peer_check(int result, const char *what)
{
    if (result < 0)
        bench_fail("%s: libuv's error %d", what, result);
    return result;
}

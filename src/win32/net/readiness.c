/* Waiting for a foreign socket. No documented overlapped call does that, and the socket must not be
 * tied to the port. So this asks the socket driver what select asks it, in a poll.
 *
 * The driver mixes up two polls of one socket, so all of a port's waits on a socket share one,
 * whichever handles they come from. A wait that joins cancels the poll, and only the next one can
 * answer it: the socket's owner may have closed it meanwhile, and its value may name another.
 *
 * A poll in flight always has a wait, which keeps the port alive until its packet is fetched. The
 * poller's lock guards everything here. It is taken under a home's, and nothing is taken under it.
 */
#include "net/net.h"

#include "io/handle.h"
#include "iocp/iocp.h"

#include <stdlib.h>

#define DRIVER L"\\Device\\Afd\\berth"
#define IOCTL_AFD_POLL 0x00012024

/* A cancel costs about the square of the polls on its handle to the driver. */
#define POLLS_PER_DRIVER 256

#define BUCKETS 1024

/* More layered providers than any real socket has. */
#define LAYERS_MAX 16

enum {
    CAN_RECEIVE = 0x001,
    CAN_SEND = 0x004,
    PEER_ENDED = 0x008,
    ABORTED = 0x010,
    CLOSED = 0x020,
    CAN_ACCEPT = 0x080,
    CONNECT_FAILED = 0x100,
    ANY_ERROR = ABORTED | CLOSED | CONNECT_FAILED
};

/* The driver's layout, for one socket. It writes its result over the request. */
typedef struct poll_request {
    LONGLONG timeout;
    ULONG sockets;
    ULONG exclusive;
    SOCKET socket;
    ULONG events;
    NTSTATUS status;
} poll_request;

typedef struct socket_poll {
    OVERLAPPED overlapped;
    poll_request request;
    HANDLE driver;
    SOCKET socket;
    brt_list waits;
    struct socket_poll *next; /* in its bucket, or among the unused */
} socket_poll;

typedef struct poll_group {
    struct poll_group *next;
    HANDLE driver;
    socket_poll polls[POLLS_PER_DRIVER];
} poll_group;

struct brt_poller {
    brt_lock lock;
    poll_group *groups;
    socket_poll *unused;
    socket_poll *buckets[BUCKETS];
};

/* The backend's part of a submitted operation. */
typedef struct socket_wait {
    brt_link link;
    socket_poll *poll; /* null once it is about to be reported */
    DWORD code;        /* then, its result */
    bool asked;        /* the poll in flight was made for it */
    bool cancelled;
} socket_wait;

_Static_assert(sizeof(socket_wait) <= sizeof(((brt_op *)0)->backend), "a wait must fit");

static socket_wait *wait_of(brt_link *link)
{
    return BERTH_CONTAINER_OF(link, socket_wait, link);
}

static brt_op *op_of(socket_wait *wait)
{
    return BERTH_CONTAINER_OF(wait, brt_op, backend);
}

static ULONG events_of(socket_wait *wait)
{
    bool writes = op_of(wait)->queue == BRT_OUTBOUND;
    return ANY_ERROR | (writes ? CAN_SEND : CAN_RECEIVE | CAN_ACCEPT | PEER_ENDED);
}

static DWORD open_driver(berth_port *port, HANDLE *driver)
{
    UNICODE_STRING name = {sizeof DRIVER - sizeof(wchar_t), sizeof DRIVER, DRIVER};
    OBJECT_ATTRIBUTES attributes = {.Length = sizeof attributes, .ObjectName = &name};
    IO_STATUS_BLOCK outcome;
    NTSTATUS status = NtCreateFile(driver, SYNCHRONIZE, &attributes, &outcome, NULL, 0,
                                   FILE_SHARE_READ | FILE_SHARE_WRITE, FILE_OPEN, 0, NULL, 0);
    if (!NT_SUCCESS(status)) {
        return RtlNtStatusToDosError(status);
    }
    DWORD code = brt_associate(port, *driver, BRT_PACKET_POLL);
    if (code) {
        CloseHandle(*driver);
    }
    return code;
}

static DWORD add_group(berth_port *port, brt_poller *poller)
{
    poll_group *group = calloc(1, sizeof *group);
    DWORD code = group ? open_driver(port, &group->driver) : ERROR_NOT_ENOUGH_MEMORY;
    if (code) {
        free(group);
        return code;
    }
    for (size_t i = 0; i < POLLS_PER_DRIVER; i++) {
        group->polls[i].driver = group->driver;
        group->polls[i].next = poller->unused;
        poller->unused = &group->polls[i];
    }
    group->next = poller->groups;
    poller->groups = group;
    return 0;
}

static DWORD open_poller(berth_port *port)
{
    brt_poller *poller = calloc(1, sizeof *poller);
    DWORD code = poller ? add_group(port, poller) : ERROR_NOT_ENOUGH_MEMORY;
    if (code) {
        free(poller);
        return code;
    }
    brt_iocp_of(port)->poller = poller;
    return 0;
}

void brt_poller_free(brt_poller *poller)
{
    for (poll_group *group = poller ? poller->groups : NULL, *next; group; group = next) {
        next = group->next;
        CloseHandle(group->driver);
        free(group);
    }
    free(poller);
}

/* The driver's socket, beneath any layered provider's. Some providers refuse to name it, but do
 * name the socket one layer down. */
static DWORD find_base(SOCKET socket, SOCKET *base)
{
    DWORD code = 0;
    for (int layer = 0; layer < LAYERS_MAX; layer++) {
        code = brt_socket_control(socket, SIO_BASE_HANDLE, NULL, 0, base, sizeof *base);
        if (!code || brt_socket_control(socket, SIO_BSP_HANDLE_POLL, NULL, 0, base, sizeof *base) ||
            *base == socket) {
            break;
        }
        socket = *base;
    }
    return code;
}

DWORD brt_readiness_attach(berth_handle *foreign)
{
    brt_device_of(foreign)->socket = brt_is_socket(brt_object_of(foreign));
    if (!brt_device_of(foreign)->socket) {
        return brt_waitable_check(brt_object_of(foreign));
    }
    brt_iocp *iocp = brt_iocp_of(foreign->home.port);
    brt_lock_take(&iocp->lock);
    DWORD code = iocp->poller ? 0 : open_poller(foreign->home.port);
    brt_lock_drop(&iocp->lock);
    SOCKET base;
    return code ? code : find_base(brt_socket_of(foreign), &base);
}

/* Where the socket's poll is linked, or would be. Handles are multiples of four. */
static socket_poll **place_of(brt_poller *poller, SOCKET socket)
{
    socket_poll **place = &poller->buckets[socket / 4 % BUCKETS];
    while (*place && (*place)->socket != socket) {
        place = &(*place)->next;
    }
    return place;
}

static void retire(brt_poller *poller, socket_poll *poll)
{
    BRT_ASSERT(brt_lock_is_held(&poller->lock) && *place_of(poller, poll->socket) == poll);
    *place_of(poller, poll->socket) = poll->next;
    poll->next = poller->unused;
    poller->unused = poll;
}

/* Asks the driver, for every wait. Unless that fails, a packet follows. */
static DWORD submit(socket_poll *poll)
{
    BRT_ASSERT(poll->waits.first);
    poll_request *request = &poll->request;
    *request = (poll_request){.timeout = INT64_MAX, .sockets = 1, .socket = poll->socket};
    BRT_LIST_EACH (link, &poll->waits) {
        request->events |= events_of(wait_of(link));
        wait_of(link)->asked = true;
    }
    poll->overlapped = (OVERLAPPED){0};
    DWORD code =
        brt_code_unless(DeviceIoControl(poll->driver, IOCTL_AFD_POLL, request, sizeof *request,
                                        request, sizeof *request, NULL, &poll->overlapped));
    return code == ERROR_IO_PENDING ? 0 : code;
}

static DWORD join(berth_port *port, brt_poller *poller, SOCKET socket, socket_wait *wait)
{
    socket_poll **place = place_of(poller, socket);
    if (*place) {
        *wait = (socket_wait){.poll = *place};
        brt_list_append(&wait->poll->waits, &wait->link);
        CancelIoEx(wait->poll->driver, &wait->poll->overlapped);
        return 0;
    }
    DWORD code = poller->unused ? 0 : add_group(port, poller);
    if (code) {
        return code;
    }
    socket_poll *poll = *place = poller->unused;
    poller->unused = poll->next;
    *poll = (socket_poll){.driver = poll->driver, .socket = socket};
    *wait = (socket_wait){.poll = poll};
    brt_list_append(&poll->waits, &wait->link);
    code = submit(poll);
    if (code) {
        retire(poller, poll);
    }
    return code;
}

/* A wait is for the socket that the handle's value names now, so the base is not remembered. */
static brt_result wait_begin(brt_op *op)
{
    if (!brt_device_of(brt_op_handle(op))->socket) {
        return brt_waitable_begin(op);
    }
    berth_port *port = brt_op_port(op);
    brt_poller *poller = brt_iocp_of(port)->poller;
    SOCKET base;
    DWORD code = find_base(brt_socket_of(brt_op_handle(op)), &base);
    if (!code) {
        brt_lock_take(&poller->lock);
        code = join(port, poller, base, (socket_wait *)(void *)op->backend);
        brt_lock_drop(&poller->lock);
    }
    return code ? brt_result_of(code, 0) : brt_outcome(BRT_SUBMITTED_STEP, 0);
}

static bool wait_cancel(brt_op *op)
{
    if (!brt_device_of(brt_op_handle(op))->socket) {
        brt_waitable_cancel(op);
        return false;
    }
    brt_poller *poller = brt_iocp_of(brt_op_port(op))->poller;
    socket_wait *wait = (socket_wait *)(void *)op->backend;
    brt_lock_take(&poller->lock);
    socket_poll *poll = wait->poll;
    bool withdrawn = poll && wait->link.next != &wait->link;
    if (withdrawn) {
        brt_list_remove(&poll->waits, &wait->link);
    } else if (poll) {
        wait->cancelled = true;
        CancelIoEx(poll->driver, &poll->overlapped);
    }
    brt_lock_drop(&poller->lock);
    return withdrawn;
}

static void end_wait(socket_poll *poll, socket_wait *wait, DWORD code, brt_list *ended)
{
    BRT_ASSERT(wait->poll == poll);
    brt_list_remove(&poll->waits, &wait->link);
    brt_list_append(ended, &wait->link);
    wait->poll = NULL;
    wait->code = code;
}

/* Another program's exclusive poll can end this one with no socket in the answer. */
static void end_answered_waits(socket_poll *poll, brt_list *ended)
{
    NTSTATUS status = (NTSTATUS)poll->overlapped.Internal;
    ULONG events = status == 0 && poll->request.sockets ? poll->request.events : 0;
    DWORD code = NT_SUCCESS(status) ? 0 : RtlNtStatusToDosError(status);
    bool failed = code && code != ERROR_OPERATION_ABORTED;
    for (brt_link *link = poll->waits.first, *next; link; link = next) {
        next = brt_list_next(&poll->waits, link);
        socket_wait *wait = wait_of(link);
        if (wait->asked && (failed || (events & events_of(wait)))) {
            end_wait(poll, wait, code, ended);
        } else if (wait->cancelled) {
            end_wait(poll, wait, ERROR_OPERATION_ABORTED, ended);
        }
    }
}

brt_op *brt_readiness_polled(brt_poller *poller, OVERLAPPED *overlapped)
{
    socket_poll *poll = BERTH_CONTAINER_OF(overlapped, socket_poll, overlapped);
    brt_list ended = {0};
    brt_lock_take(&poller->lock);
    BRT_ASSERT(poll->waits.first);
    end_answered_waits(poll, &ended);
    DWORD code = poll->waits.first ? submit(poll) : 0;
    /* A socket that was closed between two polls ends its waits as one closed during a poll. */
    bool closed = code == ERROR_INVALID_HANDLE || code == WSAENOTSOCK;
    while (code && poll->waits.first) {
        end_wait(poll, wait_of(poll->waits.first), closed ? 0 : code, &ended);
    }
    if (!poll->waits.first) {
        retire(poller, poll);
    }
    brt_lock_drop(&poller->lock);

    brt_op *kept = NULL;
    for (brt_link *link; (link = brt_list_shift(&ended));) {
        socket_wait *wait = wait_of(link);
        if (kept) {
            brt_op_report(op_of(wait), brt_result_of(wait->code, 0));
        } else {
            kept = brt_op_report_keep(op_of(wait), brt_result_of(wait->code, 0));
        }
    }
    return kept;
}

const brt_system_op brt_system_readiness = {.begin = wait_begin, .cancel = wait_cancel};

bool brt_wait_takes_signal(berth_handle *foreign)
{
    return !brt_device_of(foreign)->socket;
}

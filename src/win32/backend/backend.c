/* The backend's table, and what each port holds. */
#include "objects/backend.h"
#include "backend/backend.h"
#include "iocp/iocp.h"
#include "net/net.h"
#include "process/process.h"
#include "sys/errors.h"

#include <stdlib.h>

/* Windows 10 1709. Earlier ones take "no retransmissions" for a large number of them. */
#define FAST_REFUSAL_BUILD 16299

static const char *const feature_names[] = {"skip_on_success",  "transmit_file",   "precise_timer",
                                            "dont_reparse",     "fast_refusal",    "gather",
                                            "udp_send_offload", "udp_recv_offload"};

static unsigned usable_features(void)
{
    OSVERSIONINFOEXW version = {.dwOSVersionInfoSize = sizeof version};
    RtlGetVersion(&version);
    unsigned features = BRT_SKIP_ON_SUCCESS | BRT_PRECISE_TIMER | BRT_DONT_REPARSE | BRT_GATHER |
                        BRT_UDP_SEND_OFFLOAD | BRT_UDP_RECV_OFFLOAD;
    /* A client edition runs two TransmitFile calls at once, so two slow peers would stop all. */
    features |= version.wProductType != VER_NT_WORKSTATION ? BRT_TRANSMIT_FILE : 0;
    return features | (version.dwBuildNumber >= FAST_REFUSAL_BUILD ? BRT_FAST_REFUSAL : 0);
}

static void close_port(berth_port *port)
{
    brt_iocp *iocp = brt_iocp_of(port);
    brt_pollable_free(iocp);
    BRT_ASSERT(!atomic_load(&iocp->sleepers) && !iocp->stopping_helpers.first);
    HANDLE objects[] = {iocp->alarm, iocp->timer, iocp->alert, iocp->empty_port, iocp->port};
    for (size_t i = 0; i < ARRAYSIZE(objects); i++) {
        if (objects[i]) {
            CloseHandle(objects[i]);
        }
    }
    for (size_t i = 0; i < iocp->event_count; i++) {
        CloseHandle(iocp->events[i]);
    }
    brt_poller_free(iocp->poller);
    free(iocp);
}

/* Winsock is started and never ended. Ending or unloading it can discard what closed sockets have
 * yet to send, and would pull it from under a look-up that outlives its port. */
static DWORD keep_winsock(void)
{
    static atomic_bool kept;
    if (atomic_load(&kept)) {
        return 0;
    }
    HMODULE module;
    WSADATA winsock;
    DWORD code =
        brt_code_unless(GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_PIN, L"ws2_32.dll", &module));
    code = code ? code : (DWORD)WSAStartup(MAKEWORD(2, 2), &winsock);
    if (!code) {
        atomic_store(&kept, true);
    }
    return code;
}

static DWORD make_completion_port(DWORD concurrency, HANDLE *made)
{
    *made = CreateIoCompletionPort(INVALID_HANDLE_VALUE, NULL, 0, concurrency);
    return brt_code_unless(*made);
}

static berth_status open_port(berth_port *port, const char **why)
{
    *why = "the system refused a part of it";
    unsigned allowed;
    if (!brt_features_read(feature_names, ARRAYSIZE(feature_names), &allowed)) {
        return BERTH_INVALID_ARGUMENT;
    }
    brt_iocp *iocp = calloc(1, sizeof *iocp);
    if (!iocp) {
        return BERTH_NO_MEMORY;
    }
    DWORD code = keep_winsock();
    if (code) {
        free(iocp);
        return brt_checked(code);
    }
    iocp->features = usable_features() & allowed;
    port->backend_state = iocp;
    port->wheel_count = 1;
    port->holds_sends = iocp->features & BRT_GATHER;
    port->traits = iocp->features & BRT_SKIP_ON_SUCCESS ? 1U << BERTH_TRAIT_INLINE_SENDS : 0;

    code = make_completion_port(port->concurrency, &iocp->port);
    code = code ? code : make_completion_port(MAXLONG, &iocp->empty_port);
    code = code ? code : brt_watch_open(iocp);
    if (code) {
        close_port(port);
    }
    return brt_checked(code);
}

/* No completions queue behind a worker, and the kernel replaces one that blocks. */
static void stalled(brt_worker *worker, uint64_t turn, bool blocked)
{
    (void)worker, (void)turn, (void)blocked;
}

static const brt_sync_calls sync_calls = {
    .socket = brt_iocp_socket,
    .bind = brt_iocp_bind,
    .listen = brt_iocp_listen,
    .address = brt_iocp_address,
    .set_option = brt_iocp_set_option,
    .get_option = brt_iocp_get_option,
    .membership = brt_iocp_membership,
    .pipe = brt_iocp_pipe,
    .identify = brt_iocp_identify,
    .undelivered = brt_iocp_undelivered,
    .has_input = brt_iocp_has_input,
    .discard = brt_iocp_discard,
    .resolve = brt_resolve_host,
};

static const brt_backend iocp_backend = {
    .name = "iocp",
    .sync_calls = &sync_calls,
    .worker_size = sizeof(brt_iocp_worker),
    .open = open_port,
    .close = close_port,
    .attach = brt_iocp_attach,
    .release = brt_iocp_release,
    .wake_all = brt_iocp_wake_all,
    .leave = brt_iocp_leave,
    .rejoin = brt_iocp_rejoin,
    .stalled = stalled,
    .depth = brt_iocp_depth,
    .gather = brt_iocp_gather,
    .pollable = brt_pollable_open,
    .watch = brt_iocp_watch,
    .alarm = brt_iocp_alarm,
    .alert = brt_iocp_alert,
    .timers_changed = brt_iocp_timers_changed,
};

const brt_backend *const brt_backends[] = {&iocp_backend, NULL};

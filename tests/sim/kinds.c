#include "kinds.h"
#include "machine.h"

#include "io/stream.h"

struct brt_system_op {
    sim_kind kind;
};

const brt_system_op brt_system_accept = {SIM_ACCEPT};
const brt_system_op brt_system_connect = {SIM_CONNECT};
const brt_system_op brt_system_local_connect = {SIM_LOCAL_CONNECT};
const brt_system_op brt_system_recv = {SIM_RECV};
const brt_system_op brt_system_send = {SIM_SEND};
const brt_system_op brt_system_send_file = {SIM_SEND_FILE};
const brt_system_op brt_system_half_close = {SIM_HALF_CLOSE};
const brt_system_op brt_system_open = {SIM_OPEN};
const brt_system_op brt_system_read = {SIM_READ};
const brt_system_op brt_system_write = {SIM_WRITE};
const brt_system_op brt_system_append = {SIM_APPEND};
const brt_system_op brt_system_flush = {SIM_FLUSH};
const brt_system_op brt_system_close = {SIM_CLOSE};

const char *sim_kind_name(sim_kind kind)
{
    static const char *const names[] = {
        [SIM_POST] = "post",
        [SIM_TIMER] = "timer",
        [SIM_PEND] = "pend",
        [SIM_STOP] = "stop_requested",
        [SIM_JOB] = "job",
        [SIM_RESOLVE] = "resolve",
        [SIM_DIAL] = "connect_host",
        [SIM_ACCEPT] = "accept",
        [SIM_CONNECT] = "connect",
        [SIM_LOCAL_CONNECT] = "local_connect",
        [SIM_RECV] = "recv",
        [SIM_RECV_POOLED] = "recv_pooled",
        [SIM_SEND] = "send",
        [SIM_SEND_FILE] = "send_file",
        [SIM_HALF_CLOSE] = "half_close",
        [SIM_OPEN] = "file_open",
        [SIM_READ] = "file_read",
        [SIM_WRITE] = "file_write",
        [SIM_APPEND] = "file_append",
        [SIM_FLUSH] = "file_flush",
        [SIM_CLOSE] = "close",
    };
    return names[kind];
}

sim_kind sim_kind_of(const brt_op *op)
{
    const brt_provider *provider = brt_op_provider(op);
    SIM_CHECK(provider->system, "%s is not simulated: see kinds.h", provider->name);
    bool pooled = provider->system == &brt_system_recv && brt_recv_args_of(op)->pool;
    return pooled ? SIM_RECV_POOLED : provider->system->kind;
}

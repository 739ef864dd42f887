/* Native handles, and the backend's calls that need no completion. */
#include "kernel.h"
#include "lines.h"
#include "lookups.h"

#include "io/socket.h"

#include <string.h>

#define NATIVES 2048

static struct native {
    bool open;
    int steps;
    const sim_record *dial; /* that made an attempt with it */
    int outcome;            /* of that attempt */
} natives[NATIVES];
static berth_native made;

berth_native sim_native_open(void)
{
    SIM_CHECK(made < NATIVES, "too many native handles");
    natives[made] = (struct native){.open = true};
    return made++;
}

bool sim_native_is_open(berth_native native)
{
    return native >= 0 && native < made && natives[native].open;
}

void sim_native_use(berth_native native, int change)
{
    SIM_CHECK(sim_native_is_open(native), "native handle %d is used, and not open", (int)native);
    natives[native].steps += change;
}

void sim_native_close(berth_native native)
{
    sim_native_use(native, 0);
    SIM_CHECK(!natives[native].steps, "rule 14: a native handle is closed with a step in flight");
    natives[native].open = false;
    if (sim_line_on(native)) {
        sim_line_hangs_up(sim_line_on(native));
    }
}

void sim_natives_end(void)
{
    for (; made; made--) {
        SIM_CHECK(!natives[made - 1].open, "rule 15: native handle %d is left", (int)made - 1);
    }
}

static berth_status open_socket(berth_port *port, brt_identity is, berth_native *native)
{
    (void)port, (void)is;
    if (sim_short_of_resources()) {
        return brt_fail(BERTH_NO_MEMORY, 1);
    }
    *native = sim_native_open();
    return BERTH_OK;
}

static berth_status bind_socket(berth_handle *handle, const berth_address *address)
{
    (void)address;
    sim_native_use(brt_load_relaxed(&handle->native), 0);
    return sim_one_in(16) ? brt_fail(BERTH_ADDRESS_IN_USE, 1) : BERTH_OK;
}

static berth_status listen_on(berth_handle *handle, uint32_t backlog)
{
    (void)backlog;
    sim_native_use(brt_load_relaxed(&handle->native), 0);
    return BERTH_OK;
}

static berth_status read_address(berth_handle *handle, bool peer, berth_address *address)
{
    (void)peer;
    sim_native_use(brt_load_relaxed(&handle->native), 0);
    *address = (berth_address){.family = BERTH_IPV4};
    return BERTH_OK;
}

static berth_status get_option(berth_handle *handle, berth_option option, int32_t *value)
{
    (void)option;
    sim_native_use(brt_load_relaxed(&handle->native), 0);
    *value = !sim_line_on(brt_load_relaxed(&handle->native)) && sim_one_in(4);
    return BERTH_OK;
}

static uint64_t undelivered(berth_handle *handle)
{
    sim_native_use(brt_load_relaxed(&handle->native), 0);
    const sim_line *line = sim_line_on(brt_load_relaxed(&handle->native));
    return line ? sim_line_undelivered(line) : 0;
}

static void discard(berth_native native, brt_identity is)
{
    (void)is;
    sim_native_close(native);
}

uint32_t brt_interface_index(const char *name)
{
    (void)name;
    return 0;
}

void brt_library_pin(void)
{
}

/* The simulated program gives no local to an await. */
uintptr_t brt_moved_local_origin(const void *address)
{
    (void)address;
    return 0;
}

sim_record *sim_dial_of(const brt_op *op)
{
    bool attempt = sim_kind_of(op) == SIM_CONNECT && (op->flags & BRT_INNER);
    return attempt ? &ledger.records[brt_connect_args_of(op)->address.port - 1] : NULL;
}

void sim_attempt_note(const brt_op *op, brt_result result)
{
    const sim_record *dial = sim_dial_of(op);
    if (dial) {
        SIM_EXPECT(dial->stage == SIM_STARTED, dial, "an attempt outlasts it");
        natives[sim_native_of(op)].dial = dial;
        natives[sim_native_of(op)].outcome = result.status;
    }
}

void sim_lookup_settle(sim_record *record, const berth_completion *completion)
{
    bool looks_up = record->kind == SIM_RESOLVE || record->kind == SIM_DIAL;
    if (looks_up && sim.shortage && completion->status == BERTH_NO_RESOURCES) {
        record->error = BERTH_NO_RESOURCES; /* there was no thread for it */
    }
    for (berth_native native = 0; looks_up && native < made; native++) {
        if (natives[native].dial != record) {
            continue;
        }
        if (natives[native].outcome == BERTH_OK) {
            record->succeeded = true;
            if (!completion->opened || brt_load_relaxed(&completion->opened->native) == native) {
                record->opened = native;
            }
        } else if (natives[native].outcome != BERTH_CANCELLED) {
            record->error = (berth_status)natives[native].outcome;
        }
    }
}

/* Every name has three addresses. */
static brt_result resolve(const char *host, berth_address *addresses, size_t capacity)
{
    SIM_CHECK(!strncmp(host, "host", 4) && capacity >= 3, "a look-up has the wrong arguments");
    sim_sleep(sim_duration());
    for (uint8_t i = 0; i < 3; i++) {
        addresses[i] = (berth_address){.family = BERTH_IPV4, .bytes = {i}};
    }
    return brt_outcome(BERTH_OK, 3);
}

FILE *brt_file_resume(const char *variable)
{
    sim_fail("%s is reopened, though the simulation writes no trace", variable);
}

/* The program makes none of the other calls. */
const brt_sync_calls sim_natives = {
    .socket = open_socket,
    .bind = bind_socket,
    .listen = listen_on,
    .address = read_address,
    .get_option = get_option,
    .undelivered = undelivered,
    .discard = discard,
    .resolve = resolve,
};

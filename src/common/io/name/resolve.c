/* Resolving a name or an address, and connecting by name: a look-up, which for the last turns into
 * a dial. */
#include "core/start.h"
#include "io/name/dial.h"
#include "io/name/lookup.h"

#include <stdlib.h>
#include <string.h>

typedef struct request {
    brt_query query;
    berth_address numeric; /* what the host says, if it needs no look-up; else it has no family */
    uint16_t port;
    brt_dial dial[]; /* one if it connects */
} request;

typedef struct name_args {
    request *request;
    union { /* null if it connects */
        berth_address *addresses;
        char *name;
    };
    size_t capacity;
    berth_handle *opened;
} name_args;

BRT_KEYED_ARGS(name_args, args_of);

static bool answered(brt_op *op, brt_result result, const brt_answer *found)
{
    const name_args *args = args_of(op);
    op->status = (uint8_t)result.status;
    op->native_error = result.native_error;
    if (result.status) {
        return true;
    }
    if (!args->addresses) {
        return brt_dial_begin(args->request->dial, op, found->addresses, (size_t)result.bytes,
                              args->request->port);
    }
    op->done = result.bytes < args->capacity ? result.bytes : args->capacity;
    for (size_t i = 0; i < op->done; i++) {
        args->addresses[i] = found->addresses[i];
        args->addresses[i].port = args->request->port;
    }
    return true;
}

static bool named(brt_op *op, brt_result result, const brt_answer *found)
{
    const name_args *args = args_of(op);
    op->status = (uint8_t)result.status;
    op->native_error = result.native_error;
    if (!result.status && result.bytes >= args->capacity) {
        op->status = BERTH_NAME_TOO_LONG;
    } else if (!result.status) {
        op->done = result.bytes;
        memcpy(args->name, found->name, (size_t)result.bytes + 1);
    }
    return true;
}

static brt_next start(brt_op *op)
{
    request *self = args_of(op)->request;
    op->phase = BRT_PARKED;
    if (self->numeric.family) {
        brt_answer itself = {.addresses = {self->numeric}};
        return answered(op, brt_outcome(BERTH_OK, 1), &itself) ? BRT_OVER : BRT_UNDER_WAY;
    }
    brt_fail(BERTH_OK, 0);
    op->status = (uint8_t)brt_query_submit(&self->query);
    op->native_error = op->status ? berth_native_error() : 0;
    return op->status ? BRT_OVER : BRT_UNDER_WAY;
}

/* A dial ends by itself, once its children have. */
static bool withdraw(brt_op *op)
{
    const name_args *args = args_of(op);
    bool dials = !args->addresses && args->request->dial->op;
    if (dials) {
        brt_dial_cancel(args->request->dial);
    } else {
        brt_query_withdraw(&args->request->query);
    }
    return !dials;
}

static void clean_up(brt_op *op)
{
    name_args *args = args_of(op);
    args->opened = args->request && !args->addresses ? args->request->dial->winner : NULL;
    free(args->request);
}

static void describe(const brt_op *op, berth_completion *completion)
{
    completion->opened = args_of(op)->opened;
}

#define BY_NAME .start = start, .withdraw = withdraw, .clean_up = clean_up, .describe = describe

static const brt_provider resolve_provider = {
    .name = "resolve", BY_NAME, .memory = {BRT_IN_PLACE(name_args, addresses)}};
static const brt_provider reverse_provider = {
    .name = "resolve_address", BY_NAME, .memory = {BRT_IN_PLACE(name_args, name)}};
static const brt_provider connect_provider = {.name = "connect_host", BY_NAME};

static berth_status start_request(berth_port *port, berth_ticket *ticket, void *key,
                                  const char *host, uint16_t host_port, const name_args *given)
{
    berth_status status = brt_op_claim(ticket, given ? &resolve_provider : &connect_provider);
    if (status) {
        return status;
    }
    brt_op *op = brt_op_of(ticket);
    *args_of(op) = given ? *given : (name_args){0};
    if (brt_text_check(host, BRT_HOST_MAX) || (given && (!given->addresses || !given->capacity))) {
        return brt_op_refuse(op, BERTH_INVALID_ARGUMENT);
    }
    request *self = args_of(op)->request = calloc(1, sizeof *self + (given ? 0 : sizeof(brt_dial)));
    if (!self) {
        return brt_op_refuse(op, BERTH_NO_MEMORY);
    }
    self->query.op = op;
    self->query.answered = answered;
    memcpy(self->query.question.host, host, strlen(host) + 1);
    if (berth_address_parse(host, 0, &self->numeric)) {
        brt_library_pin();
    }
    self->port = host_port;
    return brt_start_on_port(port, op, key, BERTH_OK);
}

berth_status berth_resolve(berth_port *port, berth_ticket *ticket, void *key, const char *host,
                           uint16_t host_port, berth_address *addresses, size_t capacity)
{
    return start_request(port, ticket, key, host, host_port,
                         &(name_args){.addresses = addresses, .capacity = capacity});
}

berth_status berth_connect_host(berth_port *port, berth_ticket *ticket, void *key, const char *host,
                                uint16_t host_port)
{
    return start_request(port, ticket, key, host, host_port, NULL);
}

/* An IPv4 peer of an IPv6 socket has its name under its IPv4 address. */
static berth_address address_to_ask_for(const berth_address *given)
{
    static const uint8_t mapped[12] = {[10] = 0xff, 0xff};
    bool is_mapped = given->family == BERTH_IPV6 && !memcmp(given->bytes, mapped, sizeof mapped);
    berth_address asked = {.family = is_mapped ? BERTH_IPV4 : given->family};
    if (asked.family == BERTH_IPV4) {
        memcpy(asked.bytes, given->bytes + (is_mapped ? sizeof mapped : 0), 4);
    } else {
        memcpy(asked.bytes, given->bytes, sizeof asked.bytes);
        asked.scope = given->scope;
    }
    return asked;
}

berth_status berth_resolve_address(berth_port *port, berth_ticket *ticket, void *key,
                                   const berth_address *address, char *name, size_t size)
{
    berth_status status = brt_op_claim(ticket, &reverse_provider);
    if (status) {
        return status;
    }
    brt_op *op = brt_op_of(ticket);
    *args_of(op) = (name_args){.capacity = size};
    args_of(op)->name = name;
    if (!address || !brt_family_valid(address->family) || !name || !size) {
        return brt_op_refuse(op, BERTH_INVALID_ARGUMENT);
    }
    request *self = args_of(op)->request = calloc(1, sizeof *self);
    if (!self) {
        return brt_op_refuse(op, BERTH_NO_MEMORY);
    }
    self->query.op = op;
    self->query.answered = named;
    self->query.question.address = address_to_ask_for(address);
    brt_library_pin();
    return brt_start_on_port(port, op, key, BERTH_OK);
}

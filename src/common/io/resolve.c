/* Resolving names, and connecting to a host by name. */
#include "core/core.h"
#include "core/inner.h"
#include "io/lookup.h"

#include <stdlib.h>
#include <string.h>

/* ---- Connecting to each address ----
 * The race between a host's addresses. Each function needs the operation's home locked. */

#define BRT_ATTEMPTS_MAX 16

typedef struct brt_dial_attempt {
    berth_ticket ticket;
    berth_address address;
} brt_dial_attempt;

/* All-zero before it begins. */
typedef struct brt_dial {
    brt_parent parent;
    brt_op *op;
    brt_dial_attempt attempts[BRT_ATTEMPTS_MAX];
    size_t count, next;
    berth_time next_at;
    berth_ticket delay;
    berth_handle *winner;
    berth_status failure; /* the highest in rank so far */
    int32_t native_error;
} brt_dial;

/* Connecting to whichever of a host's addresses answers first: Happy Eyeballs, RFC 8305.
 *
 * Each attempt is an ordinary connect on a socket of its own, and a timer paces them. The dial is
 * their parent, guarded by the lock of its operation's home, and ends when none of them is busy.
 * Nobody else knows an attempt's socket, so its lock can be taken inside any other. */

#define ATTEMPT_DELAY (250 * BERTH_MILLISECOND)

/* An IPv4-mapped address is reached over IPv4, which works where the system has no IPv6 too. */
static berth_address unmapped(berth_address address)
{
    static const uint8_t prefix[12] = {[10] = 0xFF, 0xFF};
    if (address.family != BERTH_IPV6 || memcmp(address.bytes, prefix, sizeof prefix) != 0) {
        return address;
    }
    berth_address four = {.family = BERTH_IPV4, .port = address.port};
    memcpy(four.bytes, address.bytes + sizeof prefix, 4);
    return four;
}

static bool is_planned(const brt_dial *dial, const berth_address *address)
{
    for (size_t i = 0; i < dial->count; i++) {
        if (!memcmp(&dial->attempts[i].address, address, sizeof *address)) {
            return true;
        }
    }
    return false;
}

/* The families take turns, each in the system's order, from the one that the system prefers. */
static void plan(brt_dial *dial, const berth_address *found, size_t count, uint16_t port)
{
    uint16_t preferred = unmapped(found[0]).family;
    size_t next[2] = {0, 0};
    for (size_t turn = 0; dial->count < BRT_ATTEMPTS_MAX && (next[0] < count || next[1] < count);
         turn = !turn) {
        while (next[turn] < count) {
            berth_address address = unmapped(found[next[turn]++]);
            address.port = port;
            if ((address.family == preferred) == !turn && !is_planned(dial, &address)) {
                dial->attempts[dial->count++] = (brt_dial_attempt){.address = address};
                break;
            }
        }
    }
}

static bool is_shortage(berth_status status)
{
    return status == BERTH_NO_MEMORY || status == BERTH_NO_RESOURCES ||
           status == BERTH_TOO_MANY_HANDLES;
}

/* Ranks failures, to choose the one to report. An address that could not be tried might have
 * worked; a refusal is the host's own answer; the least of them only say that this machine lacks a
 * family or a route. */
static int weight_of(berth_status status)
{
    switch (status) {
    case BERTH_OK:
        return 0;
    case BERTH_NOT_SUPPORTED:
    case BERTH_ADDRESS_UNAVAILABLE:
        return 1;
    case BERTH_UNREACHABLE:
        return 2;
    case BERTH_REFUSED:
        return 4;
    default:
        return is_shortage(status) ? 5 : 3;
    }
}

static void note_failure(brt_dial *dial, berth_status status, int32_t native_error)
{
    if (status == BERTH_CANCELLED || status == BERTH_SHUT_DOWN) {
        /* A shutdown may reach an attempt before it reaches the operation. */
        if (!dial->op->status && !dial->winner) {
            dial->op->status = BERTH_CANCELLED;
        }
    } else if (weight_of(status) > weight_of(dial->failure)) {
        dial->failure = status;
        dial->native_error = native_error;
    }
}

static bool is_connecting(const brt_dial *dial)
{
    for (size_t i = 0; i < dial->next; i++) {
        if (brt_inner_busy(&dial->attempts[i].ticket)) {
            return true;
        }
    }
    return false;
}

static berth_status start_attempt(brt_dial *dial, brt_dial_attempt *attempt)
{
    berth_handle *socket;
    berth_status status =
        berth_tcp_open(brt_op_port(dial->op), (berth_family)attempt->address.family, &socket);
    if (status) {
        return status;
    }
    status = berth_connect(socket, brt_inner(&attempt->ticket, &dial->parent), &attempt->address);
    if (status) {
        brt_handle_discard(socket);
    }
    return status;
}

static bool is_decided(const brt_dial *dial)
{
    return dial->winner || dial->op->status;
}

/* `closing` says that a failed attempt's socket has yet to go. While the dial itself has a socket,
 * a shortage may pass, so the address keeps its place. */
static void start_what_is_due(brt_dial *dial, bool closing)
{
    while (!is_decided(dial) && dial->next < dial->count && berth_now() >= dial->next_at) {
        brt_fail(BERTH_OK, 0);
        berth_status status = start_attempt(dial, &dial->attempts[dial->next]);
        bool postponed = is_shortage(status) && (is_connecting(dial) || closing);
        dial->next += !postponed;
        if (!status || postponed) {
            dial->next_at = brt_deadline_after(ATTEMPT_DELAY);
        } else {
            note_failure(dial, status, berth_native_error());
        }
    }
    if (!is_decided(dial) && dial->next < dial->count && !brt_inner_busy(&dial->delay)) {
        berth_status status = berth_timer_at(
            brt_op_port(dial->op), brt_inner(&dial->delay, &dial->parent), NULL, dial->next_at);
        note_failure(dial, status, 0);
    }
}

/* Cancels its inner operations. The last of them to be delivered ends the operation. */
static void dial_cancel(brt_dial *dial)
{
    for (size_t i = 0; i < dial->next; i++) {
        brt_cancel_inner(&dial->attempts[i].ticket);
    }
    brt_cancel_inner(&dial->delay);
}

/* A connection that was made is reported, even if a cancel came meanwhile. */
static void hand_over(brt_op *op, berth_handle *winner)
{
    brt_lock_take(&winner->home.lock);
    winner->flags &= ~BRT_HANDLE_USED; /* so that the program can give it a key */
    brt_lock_drop(&winner->home.lock);
    op->status = BERTH_OK;
}

/* Gives true if the operation is over. */
static bool advance(brt_dial *dial, bool closing)
{
    start_what_is_due(dial, closing);
    if (is_decided(dial) || (!is_connecting(dial) && dial->next == dial->count)) {
        dial_cancel(dial);
    }
    if (is_connecting(dial) || brt_inner_busy(&dial->delay)) {
        return false;
    }
    if (dial->winner) {
        hand_over(dial->op, dial->winner);
    } else if (!dial->op->status) {
        dial->op->status = (uint8_t)dial->failure;
        dial->op->native_error = dial->native_error;
    }
    return true;
}

/* If a failure has started an attempt while the timer ran, the next is not due yet, and the timer
 * is set again. */
static void resume(brt_parent *parent, const berth_completion *done)
{
    brt_dial *dial = BERTH_CONTAINER_OF(parent, brt_dial, parent);
    bool attempt = done->ticket != &dial->delay;
    if (attempt && !done->status && !dial->winner) {
        dial->winner = done->handle;
    } else if (attempt) {
        berth_close(done->handle, NULL); /* which happens once this has returned */
        note_failure(dial, done->status, done->native_error);
        dial->next_at = 0;
    }
    if (advance(dial, attempt)) {
        brt_op_conclude(dial->op);
    }
}

/* `count` is at least 1. Gives true if the operation is over. It has succeeded if `winner` is set.
 */
static bool dial_begin(brt_dial *dial, brt_op *op, const berth_address *found, size_t count,
                       uint16_t port)
{
    dial->parent = (brt_parent){{brt_load_relaxed(&op->home)}, resume, false};
    dial->op = op;
    plan(dial, found, count, port);
    return advance(dial, false);
}

/* ---- Resolving ----
 * Resolving a name or an address, and connecting by name: a look-up, which for the last turns into
 * a dial. */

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
        return dial_begin(args->request->dial, op, found->addresses, (size_t)result.bytes,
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

/* A dial ends by itself, once its inner operations have. */
static bool withdraw(brt_op *op)
{
    const name_args *args = args_of(op);
    bool dials = !args->addresses && args->request->dial->op;
    if (dials) {
        dial_cancel(args->request->dial);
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
    if (brt_text_check(host, BERTH_HOST_NAME_MAX) ||
        (given && (!given->addresses || !given->capacity))) {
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
    berth_address plain = unmapped(*given);
    berth_address asked = {.family = plain.family,
                           .scope = plain.family == BERTH_IPV6 ? plain.scope : 0};
    memcpy(asked.bytes, plain.bytes, plain.family == BERTH_IPV6 ? sizeof asked.bytes : 4);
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

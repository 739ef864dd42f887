/* Connecting to whichever of a host's addresses answers first: Happy Eyeballs, RFC 8305.
 *
 * Each attempt is an ordinary connect on a socket of its own, and a timer paces them. The dial is
 * their parent, guarded by the lock of its operation's home, and ends when none of them is busy.
 * Nobody else knows an attempt's socket, so its lock can be taken inside any other. */
#include "io/name/dial.h"

#include "core/cancel.h"
#include "core/close.h"
#include "core/queue.h"
#include "core/start.h"

#include <string.h>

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

/* How much a failure tells. An address that could not be tried might have worked; a refusal is the
 * host's own answer; the least of them only say that this machine lacks a family or a route. */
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

void brt_dial_cancel(brt_dial *dial)
{
    for (size_t i = 0; i < dial->next; i++) {
        brt_cancel_inner(&dial->attempts[i].ticket);
    }
    brt_cancel_inner(&dial->delay);
}

/* A connection that was made wins against a cancel. */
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
        brt_dial_cancel(dial);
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

bool brt_dial_begin(brt_dial *dial, brt_op *op, const berth_address *found, size_t count,
                    uint16_t port)
{
    dial->parent = (brt_parent){{brt_load_relaxed(&op->home)}, resume, false};
    dial->op = op;
    plan(dial, found, count, port);
    return advance(dial, false);
}

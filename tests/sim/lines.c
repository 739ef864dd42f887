/* A line is a connection beneath up to two layers. The program sends numbered messages on it, with
 * tickets, as copies and as shared buffers, or relays another line to it. It withdraws, cancels and
 * closes at any time. At the end, what the peer has must agree with what the program was told.
 *
 * Data has seven bits. Each layer flips some of them, and the top one ends with a byte of eight. */
#include "lines.h"
#include "program.h"

#include <string.h>

#define LINES 4
#define MESSAGES 24
#define CALLS 80
#define SPARE_CALLS 16 /* for the threads that have looked at the count already */
#define SMALL 24
#define LARGE 1100 /* too large for a shared buffer to be copied, or for one chunk */
#define FLIP 0x15
#define MARK 0x80

typedef enum fate { UNDECIDED, ABSENT, SENT, COPIED, FAILED } fate;

typedef struct message {
    size_t size;
    fate fate;
} message;

struct sim_line {
    berth_handle *handle; /* null until it is ready */
    berth_native native;
    uint32_t depth, released, users;
    bool shakes, sending, receiving, closing, drains, closed_well;
    uint32_t message_count;
    message messages[MESSAGES];
    size_t received;
    struct call *relay_in;

    /* The peer's. */
    bool failed, ended, cut_off;
    size_t given, to_give, taken;
    berth_time delivered_at;
    uint8_t bytes[MESSAGES * LARGE + 1];
};

typedef enum purpose { SEND, RECEIVE, WAIT, HALF_CLOSE, RELAY, CONNECT, CLOSE } purpose;

typedef struct ticket {
    berth_ticket ticket;
    struct call *call;
} ticket;

typedef struct call {
    purpose purpose;
    sim_line *line, *to;
    message *message;
    ticket *ticket;
    uint32_t holders;
    uint8_t *data;
    berth_id id;
    bool over, must_end;
    berth_completion result;
} call;

static struct exchange {
    uint32_t line_count, call_count;
    sim_line lines[LINES];
    call calls[CALLS];
} exchange;

static uint8_t flips_of(const sim_line *line)
{
    return line->depth % 2 ? FLIP : 0;
}

static uint8_t input_byte(size_t position)
{
    return position * 7 % MARK;
}

static uint8_t message_byte(size_t number, size_t position)
{
    return (number + position * 3) % MARK;
}

/* The peer. */

sim_line *sim_line_on(berth_native native)
{
    for (sim_line *line = exchange.lines; line < exchange.lines + exchange.line_count; line++) {
        if (line->native == native) {
            return line;
        }
    }
    return NULL;
}

sim_line *sim_line_of(const brt_op *op)
{
    sim_kind kind = sim_kind_of(op);
    bool moves = kind == SIM_SEND || kind == SIM_RECV || kind == SIM_RECV_POOLED;
    return moves || kind == SIM_HALF_CLOSE || kind == SIM_CONNECT ? sim_line_on(sim_native_of(op))
                                                                  : NULL;
}

void sim_line_takes(sim_line *line, const uint8_t *data, size_t size)
{
    SIM_CHECK(size <= sizeof line->bytes - line->taken, "more goes out than was sent");
    for (size_t i = 0; i < size; i++) {
        sim_touch(&data[i]);
        line->bytes[line->taken++] = data[i] ^ flips_of(line);
    }
    sim_note("line takes", "", (uint64_t)(line - exchange.lines), size);
    if (size && data[0] < MARK) {
        line->delivered_at = sim.now + sim_duration() * (sim_one_in(4) ? 300 : 1);
    }
}

/* A byte for each handshake, the data, and a mark for the layers. */
size_t sim_line_gives(sim_line *line, uint8_t *data, size_t size)
{
    size_t first = line->shakes ? line->depth : 0, end = first + line->to_give, count = 0;
    for (; count < size && line->given < end + (line->depth > 0); count++, line->given++) {
        sim_touch(&data[count]);
        data[count] = line->given == end ? MARK : input_byte(line->given - first) ^ flips_of(line);
    }
    line->ended |= !count;
    return count;
}

void sim_line_fails(sim_line *line)
{
    line->failed = true;
}

uint64_t sim_line_undelivered(const sim_line *line)
{
    return sim.now < line->delivered_at ? 1 + (line->delivered_at - sim.now) / BERTH_SECOND : 0;
}

/* Whatever the peer still sends resets a closed socket, which drops what it has yet to deliver. */
void sim_line_hangs_up(sim_line *line)
{
    line->cut_off = sim_line_undelivered(line) && !line->ended && !line->failed;
    sim_note("line hangs up", "", (uint64_t)(line - exchange.lines), sim_line_undelivered(line));
}

/* The layers. */

static berth_status shake(void *state, berth_wire *wire, bool *done)
{
    const sim_line *line = state;
    *done = !line->shakes || !berth_wire_consume(wire, 1);
    return BERTH_OK;
}

static berth_status decode(void *state, berth_wire *wire, void *data, size_t size, size_t *count)
{
    (void)state;
    berth_buffer input = berth_wire_input(wire);
    *count = input.size < size ? input.size : size;
    for (size_t i = 0; i < *count; i++) {
        sim_touch((uint8_t *)input.data + i);
        sim_touch((uint8_t *)data + i);
        ((uint8_t *)data)[i] = ((uint8_t *)input.data)[i] ^ FLIP;
    }
    return berth_wire_consume(wire, *count);
}

static berth_status decode_to_mark(void *state, berth_wire *wire, void *data, size_t size,
                                   size_t *count)
{
    berth_buffer input = berth_wire_input(wire);
    size_t plain = 0;
    while (plain < input.size && plain < size && ((uint8_t *)input.data)[plain] < MARK) {
        plain++;
    }
    return plain || !input.size ? decode(state, wire, data, plain, count) : BERTH_END_OF_STREAM;
}

static berth_status encode(void *state, berth_wire *wire, const void *data, size_t size)
{
    (void)state;
    uint8_t encoded[MESSAGES * LARGE / 2];
    SIM_CHECK(size <= sizeof encoded, "a layer is given too much");
    for (size_t i = 0; i < size; i++) {
        sim_touch((const uint8_t *)data + i);
        encoded[i] = ((const uint8_t *)data)[i] ^ FLIP;
    }
    return berth_wire_write(wire, encoded, size);
}

static berth_status write_mark(void *state, berth_wire *wire)
{
    (void)state;
    return berth_wire_write(wire, &(uint8_t){MARK}, 1);
}

static void note_release(void *state)
{
    ((sim_line *)state)->released++;
}

static const berth_layer lower = {sizeof lower, shake, decode, encode, NULL, note_release};
static const berth_layer top = {sizeof top, shake,      decode_to_mark,
                                encode,     write_mark, note_release};

/* The program. */

static void let_go(call *held)
{
    if (!--held->holders) {
        sim_free(held->ticket);
    }
}

static void check_received(sim_line *line, const call *done)
{
    for (size_t i = 0; i < done->result.bytes; i++) {
        SIM_CHECK(done->data[i] == input_byte(line->received++), "a line receives wrong bytes");
    }
    SIM_CHECK(done->result.status != BERTH_END_OF_STREAM || line->received == line->to_give,
              "a line ends early");
    line->receiving = false;
}

static void conclude(call *self, const berth_completion *result, bool started)
{
    sim_note("line's call ends", berth_status_name(result->status),
             (uint64_t)(self - exchange.calls), result->bytes);
    SIM_CHECK(!self->over, "rule 8: a line's operation completes twice");
    self->over = true;
    self->result = *result;
    if (self->purpose == SEND && self->message->fate != ABSENT) {
        self->message->fate = !started ? ABSENT : result->status ? FAILED : SENT;
    } else if (self->purpose == SEND) {
        SIM_CHECK(result->status == BERTH_CANCELLED && !result->bytes, "a withdrawn send goes on");
    } else if (self->purpose == RECEIVE) {
        check_received(self->line, self);
    } else if (self->purpose == CLOSE) {
        self->line->closed_well = !result->status;
        SIM_CHECK(!sim_native_is_open(self->line->native) &&
                      self->line->released == self->line->depth,
                  "rule 14: a line's close completes too soon");
    }
    sim_free(self->data);
    let_go(self);
}

static void on_done(const berth_completion *done)
{
    SIM_CHECK(!sim_self->locks_held, "a handler runs with one of berth's locks held");
    conclude(((ticket *)done->ticket)->call, done, true);
    sim_act(&(sim_place){.in_handler = true}, 1);
    while (!sim_one_in(3)) {
        sim_line_act();
    }
}

static call *prepare(sim_line *line, purpose why)
{
    call *made = &exchange.calls[exchange.call_count++];
    *made = (call){.purpose = why, .line = line, .ticket = sim_new(sizeof(ticket)), .holders = 2};
    made->ticket->call = made;
    berth_ticket_init(&made->ticket->ticket, on_done);
    if (why < CONNECT && sim_one_in(8)) {
        berth_with_timeout(&made->ticket->ticket, sim_duration());
    }
    sim_note("line's call", "", exchange.call_count - 1, why * 10 + (line - exchange.lines));
    return made;
}

static void note_started(call *self, berth_status status)
{
    if (status) {
        conclude(self, &(berth_completion){.status = status}, false);
    } else {
        self->id = berth_ticket_id(&self->ticket->ticket);
    }
    let_go(self);
}

static void open_line(void)
{
    sim_line *line = &exchange.lines[exchange.line_count++];
    memset(line, 0, offsetof(sim_line, bytes));
    line->native = -1;
    line->shakes = sim_one_in(2);
    line->to_give = sim_below(4 * SMALL);
    berth_handle *handle;
    if (berth_tcp_open(program.port, BERTH_IPV4, &handle)) {
        return;
    }
    line->native = berth_handle_native(handle);
    line->depth = sim_below(3);
    if (sim_one_in(4)) {
        berth_handle_serialize(handle, NULL);
    }
    call *made = prepare(line, CONNECT);
    berth_address address = {.family = BERTH_IPV4};
    note_started(made, berth_connect(handle, &made->ticket->ticket, &address));
    for (uint32_t above = line->depth; above--;) {
        berth_handle *beneath = handle;
        if (berth_layer_open(beneath, above ? &lower : &top, line, NULL, &handle)) {
            line->released += above + 1;
            line->failed = true;
            berth_close(beneath, NULL);
            return;
        }
    }
    if (sim_one_in(4)) {
        berth_set_send_limit(handle, 2 * SMALL);
    }
    line->handle = handle;
}

static berth_status send_unticketed(const sim_line *line, const uint8_t *data, size_t size)
{
    berth_shared *shared;
    if (sim_one_in(2) || berth_shared_create(data, size, &shared)) {
        return berth_send_copy(line->handle, data, size);
    }
    berth_status status = berth_send_shared(line->handle, shared);
    berth_shared_release(shared);
    return status;
}

static void send_message(sim_line *line)
{
    if (line->sending || line->message_count == MESSAGES ||
        exchange.call_count >= CALLS - SPARE_CALLS) {
        return;
    }
    line->sending = true;
    size_t number = line->message_count++, size = sim_one_in(12) ? LARGE : 1 + sim_below(SMALL);
    message *made = &line->messages[number];
    *made = (message){size, UNDECIDED};
    uint8_t *data = sim_new(size);
    for (size_t i = 0; i < size; i++) {
        data[i] = message_byte(number, i);
    }
    if (sim_one_in(2)) {
        berth_status status = send_unticketed(line, data, size);
        bool refused =
            status == BERTH_TOO_LARGE || status == BERTH_CLOSING || status == BERTH_SHUT_DOWN;
        made->fate = refused ? ABSENT : status ? FAILED : COPIED;
        sim_note("line copies", "", number, made->fate);
        sim_free(data);
    } else {
        call *sent = prepare(line, SEND);
        sent->message = made;
        sent->data = data;
        note_started(sent, berth_send(line->handle, &sent->ticket->ticket, data, size));
    }
    line->sending = false;
}

static void receive(sim_line *line)
{
    if (!line->receiving) {
        line->receiving = true;
        size_t size = 1 + sim_below(SMALL);
        call *made = prepare(line, RECEIVE);
        made->data = sim_new(size);
        note_started(made, berth_recv(line->handle, &made->ticket->ticket, made->data, size));
    }
}

static void relay(sim_line *from, sim_line *to)
{
    if (from->receiving || from->received || to->message_count || to->sending) {
        return;
    }
    from->receiving = to->sending = true;
    to->users++;
    call *made = to->relay_in = prepare(from, RELAY);
    made->to = to;
    note_started(made, berth_relay(from->handle, &made->ticket->ticket, to->handle,
                                   sim_one_in(3) ? 1 + sim_duration() * 10 : BERTH_FOREVER));
    to->users--;
}

static void close_line(sim_line *line)
{
    line->closing = true;
    line->drains = sim_one_in(3);
    program.closed_late |= ledger.shutdown_called;
    call *made = sim_one_in(5) ? NULL : prepare(line, CLOSE);
    berth_ticket *on = made ? &made->ticket->ticket : NULL;
    berth_time timeout = sim_one_in(2) ? sim_duration() : 3 * BERTH_SECOND;
    SIM_CHECK(!(line->drains ? berth_close_draining(line->handle, on, timeout)
                             : berth_close(line->handle, on)),
              "rule 14: a line's close is refused");
    program.closed_late |= ledger.shutdown_called;
    if (made) {
        note_started(made, BERTH_OK);
    }
}

static void stop_call(void)
{
    call *some = &exchange.calls[exchange.call_count - 1 - sim_below(exchange.call_count) % 6];
    if (some->over || !some->id || some->purpose >= CONNECT) {
        return;
    }
    some->holders++;
    if (some->purpose != SEND || sim_one_in(4)) {
        bool stops = !berth_cancel(&some->ticket->ticket, some->id);
        some->must_end |= stops && some->purpose != HALF_CLOSE;
    } else if (!berth_send_withdraw(&some->ticket->ticket, some->id)) {
        some->message->fate = ABSENT;
        some->must_end = true;
    }
    let_go(some);
}

static sim_line *any_open_line(void)
{
    sim_line *line = exchange.line_count ? &exchange.lines[sim_below(exchange.line_count)] : NULL;
    return line && line->handle && !line->closing ? line : NULL;
}

static void use(sim_line *line)
{
    uint32_t choice = sim_below(16);
    sim_line *other = any_open_line();
    if (choice < 3) {
        receive(line);
    } else if (choice < 6 && other) {
        relay(line, other);
    } else if (choice == 6) {
        call *made = prepare(line, WAIT);
        note_started(made, berth_wait_queued_below(line->handle, &made->ticket->ticket,
                                                   1 + sim_below(SMALL)));
    } else if (choice == 7 && sim_one_in(3) && !line->relay_in) {
        call *made = prepare(line, HALF_CLOSE);
        note_started(made, berth_half_close(line->handle, &made->ticket->ticket));
    } else {
        for (uint32_t count = 1 + sim_below(3); count; count--) {
            send_message(line);
        }
    }
}

void sim_line_act(void)
{
    sim_line *line = any_open_line();
    if (!program.has_tasks || exchange.call_count >= CALLS - SPARE_CALLS) {
        return;
    }
    if (!line && exchange.line_count < LINES) {
        open_line();
    } else if (exchange.call_count && sim_one_in(6)) {
        stop_call();
    } else if (line && !line->users && sim_one_in(7)) {
        close_line(line);
    } else if (line) {
        line->users++;
        use(line);
        line->users--;
    }
}

void sim_lines_begin(void)
{
    exchange.line_count = exchange.call_count = 0;
}

void sim_lines_check_quiet(void)
{
    for (const call *own = exchange.calls; own < exchange.calls + exchange.call_count; own++) {
        bool closes = own->line->closing || (own->to && own->to->closing);
        SIM_CHECK(own->over ||
                      (ledger.shutdown_called ? own->purpose == CLOSE : !own->must_end && !closes),
                  "call %d on a line never completes", (int)(own - exchange.calls));
    }
}

/* The audit. */

/* Gives whether the peer has every copy. */
static bool check_messages(const sim_line *line, size_t taken, bool marked)
{
    size_t at = 0;
    bool has_copies = true, has_hole = false;
    for (size_t number = 0; number < line->message_count; number++) {
        message sent = line->messages[number];
        size_t found = 0;
        while (!has_hole && found < sent.size && at + found < taken &&
               line->bytes[at + found] == message_byte(number, found)) {
            found++;
        }
        at += found;
        SIM_CHECK(sent.fate != ABSENT || !found, "message %zu goes out, against its status",
                  number);
        SIM_CHECK(sent.fate != SENT || found == sent.size, "message %zu is sent and lost", number);
        has_copies &= sent.fate != COPIED || found == sent.size;
        has_hole |= found < sent.size && (found || sent.fate == COPIED);
    }
    SIM_CHECK(at == taken, "rule 12: wrong bytes go out on a line, or some after a hole");
    SIM_CHECK(!marked || !has_hole, "a stream with a hole is marked as whole");
    return has_copies;
}

static void check_relayed(const sim_line *to, size_t taken)
{
    const sim_line *from = to->relay_in->line;
    berth_completion result = to->relay_in->result;
    for (size_t i = 0; i < taken; i++) {
        SIM_CHECK(to->bytes[i] == input_byte(i), "a relay sends wrong bytes");
    }
    bool stopped = result.status == BERTH_CANCELLED || result.status == BERTH_TIMED_OUT;
    SIM_CHECK(result.status || (taken == from->to_give && result.bytes == taken),
              "a relay succeeds, and bytes are missing");
    SIM_CHECK(!stopped || from->depth || from->drains || taken == from->given,
              "a relay that is stopped drops bytes, and does not say so");
}

void sim_lines_end(void)
{
    for (const call *own = exchange.calls; own < exchange.calls + exchange.call_count; own++) {
        SIM_CHECK(own->over, "rule 15: a line's operation outlasts its port");
    }
    for (sim_line *line = exchange.lines; line < exchange.lines + exchange.line_count; line++) {
        sim_note("audits line", "", (uint64_t)(line - exchange.lines), line->depth);
        bool marked = line->taken && line->bytes[line->taken - 1] >= MARK;
        size_t taken = line->taken - marked;
        SIM_CHECK(line->released == line->depth, "a layer is not released once");
        if (line->relay_in) {
            check_relayed(line, taken);
        } else {
            SIM_CHECK(check_messages(line, taken, marked) || !line->closed_well,
                      "a close succeeds, and a copy is lost");
        }
        SIM_CHECK(!(line->closed_well && marked && taken && line->cut_off),
                  "a layered stream's close succeeds before its bytes are delivered");
    }
}

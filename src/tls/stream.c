/* A TLS stream. */
#include "internal.h"

#include <berth/net.h>
#include <openssl/err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* ---- The BIO ---- */

#define METHOD_NAME "berth wire"

/* It never reports the end of the stream: berth itself turns an end without close_notify into
 * BERTH_STREAM_CUT. */
static int read_wire(BIO *bio, char *data, size_t size, size_t *count)
{
    const brt_tls_link *link = BIO_get_data(bio);
    berth_buffer input = berth_wire_input(link->wire);
    *count = size < input.size ? size : input.size;
    BIO_clear_retry_flags(bio);
    if (!*count) {
        BIO_set_retry_read(bio);
        return 0;
    }
    memcpy(data, input.data, *count);
    return !berth_wire_consume(link->wire, *count);
}

static int write_wire(BIO *bio, const char *data, size_t size, size_t *count)
{
    brt_tls_link *link = BIO_get_data(bio);
    BIO_clear_retry_flags(bio);
    link->failure = link->failure ? link->failure : berth_wire_write(link->wire, data, size);
    *count = link->failure ? 0 : size;
    return !link->failure;
}

static long control(BIO *bio, int command, long number, void *pointer)
{
    (void)bio, (void)number, (void)pointer;
    return command == BIO_CTRL_FLUSH;
}

brt_tls_link *brt_tls_link_of(BIO *bio)
{
    return bio && !strcmp(BIO_method_name(bio), METHOD_NAME) ? BIO_get_data(bio) : NULL;
}

BIO_METHOD *brt_tls_bio_method(void)
{
    /* It takes no index, since OpenSSL has few to give and each context has a method. */
    BIO_METHOD *method = BIO_meth_new(BIO_TYPE_SOURCE_SINK, METHOD_NAME);
    if (method) {
        BIO_meth_set_read_ex(method, read_wire);
        BIO_meth_set_write_ex(method, write_wire);
        BIO_meth_set_ctrl(method, control);
    }
    return method;
}

/* ---- The layer ---- */

/* SSL_get_error would take an error that the program has left on this thread for the stream's. */
static SSL *enter(brt_tls_stream *self, berth_wire *wire)
{
    if (ERR_peek_error()) {
        ERR_clear_error();
    }
    self->link.wire = wire;
    return self->ssl;
}

/* `result` is that of OpenSSL's call. A wait for input, or for the system, is BERTH_OK. */
static berth_status leave(brt_tls_stream *self, int result)
{
    self->link.wire = NULL;
    int error = result > 0 ? SSL_ERROR_NONE : SSL_get_error(self->ssl, result);
    if (error == SSL_ERROR_NONE || error == SSL_ERROR_WANT_READ ||
        error == SSL_ERROR_WANT_RETRY_VERIFY) {
        return BERTH_OK;
    }
    if (error == SSL_ERROR_ZERO_RETURN && !self->link.failure) {
        return BERTH_END_OF_STREAM;
    }
    self->failure = brt_tls_stream_failure(self->ssl, &self->failure_text);
    if (self->link.failure) {
        self->failure = self->link.failure;
        self->failure_text = berth_status_message(self->failure);
    }
    return self->failure;
}

static berth_status handshake(void *state, berth_wire *wire, bool *done)
{
    brt_tls_stream *self = state;
    /* OpenSSL allocates no buffers until the client has sent something. */
    if (self->tls->is_server && !berth_wire_input(wire).size) {
        return BERTH_OK;
    }
    brt_tls_hold *hold = brt_tls_hold_openssl();
    if (!hold) {
        return BERTH_SHUT_DOWN;
    }
    int result = SSL_do_handshake(enter(self, wire));
    *done = self->established = result == 1;
    berth_status status = brt_tls_drop_openssl(hold, leave(self, result));
    return status == BERTH_END_OF_STREAM ? BERTH_HANDSHAKE_REFUSED : status;
}

/* OpenSSL lets go of its buffers by itself, but for the one for writing that it takes when a
 * session ticket arrives. Before 3.0.14 they must not be freed within a record (CVE-2024-4741). */
static void rest(SSL *ssl)
{
    if (!SSL_has_pending(ssl) && !strcmp(SSL_rstate_string(ssl), "RH")) {
        SSL_free_buffers(ssl);
    }
}

static berth_status read_record(void *state, berth_wire *wire, void *data, size_t size,
                                size_t *count)
{
    brt_tls_stream *self = state;
    brt_tls_hold *hold = brt_tls_hold_openssl();
    if (!hold) {
        return BERTH_SHUT_DOWN;
    }
    berth_status status = self->failure;
    if (!status && (berth_wire_input(wire).size || SSL_has_pending(self->ssl))) {
        status = leave(self, SSL_read_ex(enter(self, wire), data, size, count));
    }
    if (!status && !*count) {
        rest(self->ssl);
    }
    return brt_tls_drop_openssl(hold, status);
}

/* OpenSSL cannot write while a message of the peer's, such as a session ticket, has come only in
 * part. Its rest is the next thing to arrive. */
static berth_status read_unfinished_message(brt_tls_stream *self, berth_wire *wire)
{
    if (self->failure || !SSL_in_init(self->ssl)) {
        return self->failure;
    }
    berth_status status = leave(self, SSL_do_handshake(enter(self, wire)));
    return !status && SSL_in_init(self->ssl) ? BERTH_TRY_AGAIN : status;
}

/* A client that only sends never reads a ticket, and unread bytes would turn its close into a
 * reset. So a server's tickets go with its first data. */
static berth_status write_data(brt_tls_stream *self, berth_wire *wire, const void *data,
                               size_t size)
{
    for (; self->tickets_due; self->tickets_due--) {
        SSL_new_session_ticket(self->ssl);
    }
    size_t count;
    int result = SSL_write_ex(enter(self, wire), data, size, &count);
    berth_status status = leave(self, result);
    return status || result == 1 ? status : BERTH_PROTOCOL_ERROR;
}

static berth_status write_record(void *state, berth_wire *wire, const void *data, size_t size)
{
    brt_tls_hold *hold = brt_tls_hold_openssl();
    if (!hold) {
        return BERTH_SHUT_DOWN;
    }
    berth_status status = read_unfinished_message(state, wire);
    return brt_tls_drop_openssl(hold, status ? status : write_data(state, wire, data, size));
}

static berth_status finish(void *state, berth_wire *wire)
{
    brt_tls_stream *self = state;
    brt_tls_hold *hold = brt_tls_hold_openssl();
    if (!hold) {
        return BERTH_SHUT_DOWN;
    }
    berth_status status = read_unfinished_message(self, wire);
    return brt_tls_drop_openssl(
        hold, status ? status : leave(self, SSL_shutdown(enter(self, wire)) < 0 ? -1 : 1));
}

static void release(void *state)
{
    brt_tls_stream *self = state;
    brt_tls_hold *hold = brt_tls_hold_openssl();
    if (hold) {
        SSL_free(self->ssl);
        sk_X509_pop_free(self->presented, X509_free);
        sk_X509_pop_free(self->trusted, X509_free);
        brt_tls_drop_openssl(hold, BERTH_OK);
    }
    berth_tls_release(self->tls);
    free(self->peer);
    free(self);
}

const berth_layer brt_tls_layer = {
    .size = sizeof brt_tls_layer,
    .handshake = handshake,
    .read = read_record,
    .write = write_record,
    .finish = finish,
    .release = release,
};

static brt_tls_stream *make(berth_tls *tls)
{
    brt_tls_stream *self = calloc(1, sizeof *self);
    if (!self) {
        return NULL;
    }
    atomic_fetch_add(&tls->references, 1);
    self->tls = tls;
    self->ssl = SSL_new(tls->ssl_ctx);
    BIO *bio = self->ssl ? BIO_new(tls->bio_method) : NULL;
    if (!bio) {
        release(self);
        return NULL;
    }
    BIO_set_data(bio, &self->link);
    BIO_set_init(bio, 1);
    SSL_set_bio(self->ssl, bio, bio);
    return self;
}

/* Nagle's algorithm would hold the first data behind the end of the handshake, and berth gathers
 * small sends itself. A stream that is not TCP refuses the option. */
static berth_status start(brt_tls_stream *self, berth_handle *stream, berth_layer_options options,
                          berth_handle **secured)
{
    options.size = sizeof options;
    options.handshake_timeout = self->tls->handshake_timeout;
    berth_status status = berth_layer_open(stream, &brt_tls_layer, self, &options, secured);
    if (status) {
        release(self);
    } else {
        berth_set_option(*secured, BERTH_OPTION_NO_DELAY, 1);
    }
    return status;
}

/* Leaves out brackets and a zone, or a final dot, which no certificate has. To OpenSSL a first dot
 * means any name below, and an empty name means no check. */
static bool read_host(const char *text, char *host)
{
    size_t length = strlen(text);
    if (length > 2 && text[0] == '[' && text[length - 1] == ']') {
        text++;
        length -= 2;
    }
    const char *zone = memchr(text, ':', length) ? memchr(text, '%', length) : NULL;
    length = zone ? (size_t)(zone - text) : length - (length && text[length - 1] == '.');
    if (!length || length > BRT_TLS_HOST_MAX || text[0] == '.') {
        return false;
    }
    for (size_t i = 0; i < length; i++) {
        unsigned char letter = (unsigned char)text[i];
        if (letter <= ' ' || letter > '~' || letter == '*' || letter == '/') {
            return false;
        }
        host[i] = (char)(letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter);
    }
    host[length] = '\0';
    return true;
}

static berth_status expect(brt_tls_stream *self, berth_handle *stream, const char *text)
{
    self->peer = calloc(1, sizeof *self->peer);
    if (!self->peer) {
        return BERTH_NO_MEMORY;
    }
    char *host = self->peer->host;
    if (!read_host(text, host)) {
        return BERTH_INVALID_ARGUMENT;
    }
    berth_address address;
    X509_VERIFY_PARAM *checks = SSL_get0_param(self->ssl);
    bool numeric = !berth_address_parse(host, 0, &address);
    if (!numeric && strchr(host, ':')) {
        return BERTH_INVALID_ARGUMENT;
    }
    bool set = numeric ? X509_VERIFY_PARAM_set1_ip(checks, address.bytes,
                                                   address.family == BERTH_IPV4 ? 4 : 16)
                       : X509_VERIFY_PARAM_set1_host(checks, host, 0) &&
                             SSL_set_tlsext_host_name(self->ssl, host);
    self->peer->port = berth_peer_address(stream, &address) ? 0 : address.port;
    return set && brt_tls_resume(self->tls, self->ssl, self->peer) ? BERTH_OK : BERTH_NO_MEMORY;
}

berth_status berth_tls_connect(berth_tls *client, berth_handle *stream, const char *host,
                               berth_handle **secured)
{
    if (secured) {
        *secured = NULL;
    }
    if (!client || client->is_server || !host || !secured) {
        return BERTH_INVALID_ARGUMENT;
    }
    brt_tls_hold *hold = brt_tls_begin_call(NULL);
    brt_tls_stream *self = hold ? make(client) : NULL;
    if (!self) {
        return brt_tls_end_call(hold, NULL, BERTH_NO_MEMORY);
    }
    SSL_set_connect_state(self->ssl);
    berth_status status = expect(self, stream, host);
    if (status) {
        release(self);
        return brt_tls_end_call(hold, NULL, status);
    }
    return brt_tls_end_call(hold, NULL, start(self, stream, (berth_layer_options){0}, secured));
}

berth_status berth_tls_accept_after(berth_tls *server, berth_handle *stream, const void *received,
                                    size_t size, berth_handle **secured)
{
    if (secured) {
        *secured = NULL;
    }
    if (!server || !server->is_server || !secured) {
        return BERTH_INVALID_ARGUMENT;
    }
    brt_tls_hold *hold = brt_tls_begin_call(NULL);
    brt_tls_stream *self = hold ? make(server) : NULL;
    if (!self) {
        return brt_tls_end_call(hold, NULL, BERTH_NO_MEMORY);
    }
    SSL_set_accept_state(self->ssl);
    self->tickets_due = SSL_get_num_tickets(self->ssl);
    SSL_set_num_tickets(self->ssl, 0);
    berth_layer_options options = {.received = received, .received_size = size};
    return brt_tls_end_call(hold, NULL, start(self, stream, options, secured));
}

berth_status berth_tls_accept(berth_tls *server, berth_handle *stream, berth_handle **secured)
{
    return berth_tls_accept_after(server, stream, NULL, 0, secured);
}

/* ---- Describing ---- */

/* A part of a subject could be taken for another subject, so it is whole or absent. */
static void describe_peer(const SSL *ssl, char *text, size_t size)
{
    const X509 *peer = SSL_get0_peer_certificate(ssl);
    BIO *memory = peer && SSL_get_verify_result(ssl) == X509_V_OK ? BIO_new(BIO_s_mem()) : NULL;
    if (!memory) {
        return;
    }
    int length = X509_NAME_print_ex(memory, X509_get_subject_name(peer), 0,
                                    XN_FLAG_RFC2253 & ~ASN1_STRFLGS_ESC_MSB);
    if (length > 0 && (size_t)length < size) {
        BIO_read(memory, text, length);
    }
    BIO_free(memory);
}

static void describe(void *state, void *key)
{
    const brt_tls_stream *self = state;
    berth_tls_info *info = key;
    const char *name = SSL_get_servername(self->ssl, TLSEXT_NAMETYPE_host_name);
    (void)snprintf(info->server_name, sizeof info->server_name, "%s", name ? name : "");
    if (self->failure) {
        (void)snprintf(info->failure.text, sizeof info->failure.text, "%s", self->failure_text);
    }
    if (!self->established) {
        return;
    }
    info->version = SSL_get_version(self->ssl);
    info->cipher = SSL_get_cipher_name(self->ssl);
    info->resumed = SSL_session_reused(self->ssl);
    const unsigned char *protocol;
    unsigned length;
    SSL_get0_alpn_selected(self->ssl, &protocol, &length);
    if (length && length < sizeof info->protocol) {
        memcpy(info->protocol, protocol, length);
    }
    describe_peer(self->ssl, info->peer_subject, sizeof info->peer_subject);
}

static berth_status visit_stream(berth_handle *secured, void (*visit)(void *state, void *key),
                                 void *key)
{
    brt_tls_hold *hold = brt_tls_hold_openssl();
    return hold ? brt_tls_drop_openssl(hold, berth_layer_visit(secured, &brt_tls_layer, visit, key))
                : BERTH_SHUT_DOWN;
}

berth_status berth_tls_describe(berth_handle *secured, berth_tls_info *info)
{
    if (!info || info->size < sizeof *info) {
        return BERTH_INVALID_ARGUMENT;
    }
    *info = (berth_tls_info){.size = info->size, .version = "", .cipher = ""};
    return visit_stream(secured, describe, info);
}

typedef struct visitor {
    void (*visit)(SSL *ssl, void *key);
    void *key;
} visitor;

static void visit_ssl(void *state, void *key)
{
    const visitor *self = key;
    self->visit(((brt_tls_stream *)state)->ssl, self->key);
}

berth_status berth_tls_visit_ssl(berth_handle *secured, void (*visit)(SSL *ssl, void *key),
                                 void *key)
{
    return visit ? visit_stream(secured, visit_ssl, &(visitor){visit, key})
                 : BERTH_INVALID_ARGUMENT;
}

/* Looking at a stream's TLS state. */
#include "exit.h"
#include "stream.h"

#include <stdio.h>
#include <string.h>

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

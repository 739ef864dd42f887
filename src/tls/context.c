/* A TLS context, and the certificates that it loads. */
#include "internal.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>
#include <stdlib.h>
#include <string.h>

/* ---- Certificates ---- */

static void tls_identities_free(brt_tls_identity *identities, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        X509_free(identities[i].leaf);
        sk_X509_pop_free(identities[i].chain, X509_free);
        EVP_PKEY_free(identities[i].key);
    }
    free(identities);
}

/* OpenSSL would otherwise ask on the terminal. */
static int no_password(char *text, int size, int writing, void *unused) /* NOLINT: its signature */
{
    (void)text, (void)size, (void)writing, (void)unused;
    return -1;
}

static bool read_intermediates(BIO *file, brt_tls_identity *identity)
{
    identity->chain = sk_X509_new_null();
    if (!identity->chain) {
        return false;
    }
    for (X509 *next; (next = PEM_read_bio_X509(file, NULL, no_password, NULL));) {
        if (!sk_X509_push(identity->chain, next)) {
            X509_free(next);
            return false;
        }
    }
    /* Anything but the end of the file is a damaged certificate. */
    return ERR_GET_REASON(ERR_peek_last_error()) == PEM_R_NO_START_LINE;
}

static bool read_chain(const char *path, brt_tls_identity *identity)
{
    BIO *file = BIO_new_file(path, "rb");
    identity->leaf = file ? PEM_read_bio_X509_AUX(file, NULL, no_password, NULL) : NULL;
    bool whole = identity->leaf && read_intermediates(file, identity);
    BIO_free(file);
    return whole;
}

static bool read_key(const char *path, brt_tls_identity *identity)
{
    BIO *file = BIO_new_file(path, "rb");
    identity->key = file ? PEM_read_bio_PrivateKey(file, NULL, no_password, NULL) : NULL;
    BIO_free(file);
    return identity->key;
}

static bool use(SSL *ssl, const brt_tls_identity *identity)
{
    return SSL_use_cert_and_key(ssl, identity->leaf, identity->key, identity->chain, 1);
}

/* A trial finds now what would fail every handshake, such as a key that is too short. */
static berth_status load(const berth_tls *tls, const berth_tls_certificate *files,
                         brt_tls_identity *identity, berth_tls_reason *reason)
{
    if (!files->chain_file || !files->key_file) {
        return BERTH_INVALID_ARGUMENT;
    }
    if (!read_chain(files->chain_file, identity)) {
        return brt_tls_file_failure(reason, files->chain_file, "not a chain of PEM certificates");
    }
    if (!read_key(files->key_file, identity)) {
        return brt_tls_file_failure(reason, files->key_file, "no PEM key that is not encrypted");
    }
    if (!X509_check_private_key(identity->leaf, identity->key)) {
        return brt_tls_refuse(reason, BERTH_CERTIFICATE_UNUSABLE, files->key_file,
                              "not the key of the certificate");
    }
    SSL *trial = SSL_new(tls->ssl_ctx);
    if (!trial) {
        return BERTH_NO_MEMORY;
    }
    bool usable = use(trial, identity);
    const char *why = ERR_reason_error_string(ERR_peek_last_error());
    SSL_free(trial);
    return usable ? BERTH_OK
                  : brt_tls_refuse(reason, BERTH_CERTIFICATE_UNUSABLE, files->chain_file,
                                   why ? why : "refused by OpenSSL");
}

berth_status berth_tls_set_certificates(berth_tls *tls, const berth_tls_certificate *certificates,
                                        size_t count, berth_tls_reason *reason)
{
    brt_tls_hold *hold = brt_tls_begin_call(reason);
    if (!hold || !tls || (count && !certificates)) {
        return brt_tls_end_call(hold, reason, BERTH_INVALID_ARGUMENT);
    }
    brt_tls_identity *identities = calloc(count ? count : 1, sizeof *identities);
    if (!identities) {
        return brt_tls_end_call(hold, reason, BERTH_NO_MEMORY);
    }
    berth_status status = BERTH_OK;
    for (size_t i = 0; i < count && !status; i++) {
        status = load(tls, &certificates[i], &identities[i], reason);
    }
    if (!status && !CRYPTO_THREAD_write_lock(tls->lock)) {
        status = BERTH_NO_RESOURCES;
    }
    if (status) {
        tls_identities_free(identities, count);
        return brt_tls_end_call(hold, reason, status);
    }
    brt_tls_identity *old = tls->certificates;
    size_t old_count = tls->certificate_count;
    tls->certificates = identities;
    tls->certificate_count = count;
    brt_tls_sessions_forget(tls); /* they would show a server the old certificate */
    CRYPTO_THREAD_unlock(tls->lock);
    tls_identities_free(old, old_count);
    return brt_tls_end_call(hold, reason, BERTH_OK);
}

/* Gives how many match, or -1. Of those with one kind of key, the last to be set is presented. */
static int use_matches(SSL *ssl, const berth_tls *tls, const char *name, unsigned flags)
{
    int matches = 0;
    for (size_t i = tls->certificate_count; i--;) {
        if (X509_check_host(tls->certificates[i].leaf, name, 0, flags, NULL) != 1) {
            continue;
        }
        if (!use(ssl, &tls->certificates[i])) {
            return -1;
        }
        matches++;
    }
    return matches;
}

/* OpenSSL's certificate callback, for the berth_tls `context`. */
static int tls_present(SSL *ssl, void *context)
{
    berth_tls *tls = context;
    if (!CRYPTO_THREAD_read_lock(tls->lock)) {
        return 0;
    }
    const char *name = tls->is_server && tls->certificate_count > 1
                           ? SSL_get_servername(ssl, TLSEXT_NAMETYPE_host_name)
                           : NULL;
    int used = name ? use_matches(ssl, tls, name, X509_CHECK_FLAG_NO_WILDCARDS) : 0;
    if (name && !used) {
        used = use_matches(ssl, tls, name, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
    }
    if (!used && tls->certificate_count) {
        used = use(ssl, &tls->certificates[0]) ? 1 : -1;
    }
    CRYPTO_THREAD_unlock(tls->lock);
    return used >= 0;
}

/* ---- Contexts ---- */

#define OPTIONS_SIZE_MAX 4096
#define PROTOCOLS_SIZE_MAX 4096

/* A struct from a later release is accepted as long as it asks for nothing that is unknown here. */
static bool read_options(const berth_tls_options *given, berth_tls_options *known)
{
    *known = (berth_tls_options){0};
    if (!given) {
        return true;
    }
    if (given->size < sizeof given->size || given->size > OPTIONS_SIZE_MAX) {
        return false;
    }
    for (size_t i = sizeof *known; i < given->size; i++) {
        if (((const char *)given)[i]) {
            return false;
        }
    }
    memcpy(known, given, given->size < sizeof *known ? given->size : sizeof *known);
    return true;
}

static int choose_protocol(SSL *ssl, const unsigned char **chosen, unsigned char *chosen_size,
                           const unsigned char *offered, unsigned offered_size, void *context)
{
    (void)ssl;
    const berth_tls *tls = context;
    unsigned char *match;
    if (SSL_select_next_proto(&match, chosen_size, tls->protocols, tls->protocols_size, offered,
                              offered_size) != OPENSSL_NPN_NEGOTIATED) {
        return SSL_TLSEXT_ERR_ALERT_FATAL;
    }
    *chosen = match;
    return SSL_TLSEXT_ERR_OK;
}

/* Each name is preceded by its length, which takes the place of the comma. */
static berth_status set_protocols(berth_tls *tls, const char *names, berth_tls_reason *reason)
{
    size_t size = strlen(names) + 1;
    tls->protocols = malloc(size);
    if (!tls->protocols) {
        return BERTH_NO_MEMORY;
    }
    for (size_t at = 0, length; at < size; at += length + 1) {
        length = strcspn(names + at, ",");
        if (!length || length > UINT8_MAX || names[at] == ' ' || size > PROTOCOLS_SIZE_MAX) {
            return brt_tls_refuse(reason, BERTH_INVALID_ARGUMENT, names,
                                  "not a list of protocols, with commas and no spaces");
        }
        tls->protocols[at] = (unsigned char)length;
        memcpy(tls->protocols + at + 1, names + at, length);
    }
    tls->protocols_size = (unsigned)size;
    if (tls->is_server) {
        SSL_CTX_set_alpn_select_cb(tls->ssl_ctx, choose_protocol, tls);
        return BERTH_OK;
    }
    return SSL_CTX_set_alpn_protos(tls->ssl_ctx, tls->protocols, tls->protocols_size)
               ? BERTH_NO_MEMORY
               : BERTH_OK;
}

static berth_status set_trust(berth_tls *tls, const char *ca_file, berth_tls_reason *reason)
{
    SSL_CTX *ssl_ctx = tls->ssl_ctx;
    if (!ca_file && tls->is_server) {
        return BERTH_OK;
    }
    SSL_CTX_set_verify(ssl_ctx, SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, NULL);
    if (!ca_file) {
        return brt_tls_trust_system(ssl_ctx)
                   ? BERTH_OK
                   : brt_tls_refuse(reason, BERTH_CERTIFICATE_UNUSABLE, "the system's roots",
                                    "cannot be read");
    }
    if (!SSL_CTX_load_verify_file(ssl_ctx, ca_file)) {
        return brt_tls_file_failure(reason, ca_file, "no PEM certificate");
    }
    /* Otherwise only an authority that has signed itself would count. */
    X509_VERIFY_PARAM_set_flags(SSL_CTX_get0_param(ssl_ctx), X509_V_FLAG_PARTIAL_CHAIN);
    if (tls->is_server) {
        SSL_CTX_set_client_CA_list(ssl_ctx, SSL_load_client_CA_file(ca_file));
    }
    return BERTH_OK;
}

/* Without it, TLS 1.2 does not keep the name with the session. */
static int acknowledge_name(SSL *ssl, int *alert, void *unused) /* NOLINT: OpenSSL's signature */
{
    (void)ssl, (void)alert, (void)unused;
    return SSL_TLSEXT_ERR_OK;
}

/* The system's configuration may ask for more than these, but not for less. */
static bool set_defaults(berth_tls *tls)
{
    SSL_CTX *ssl_ctx = tls->ssl_ctx;
    SSL_CTX_set_options(ssl_ctx, SSL_OP_NO_COMPRESSION | SSL_OP_NO_RENEGOTIATION);
    SSL_CTX_clear_options(ssl_ctx, SSL_OP_IGNORE_UNEXPECTED_EOF);
    SSL_CTX_set_mode(ssl_ctx, SSL_MODE_RELEASE_BUFFERS | SSL_MODE_NO_AUTO_CHAIN);
    if (SSL_CTX_get_security_level(ssl_ctx) < 2) {
        SSL_CTX_set_security_level(ssl_ctx, 2);
    }
    X509_VERIFY_PARAM_set_hostflags(SSL_CTX_get0_param(ssl_ctx),
                                    X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS |
                                        X509_CHECK_FLAG_NEVER_CHECK_SUBJECT);
    SSL_CTX_set_cert_cb(ssl_ctx, tls_present, tls);
    if (tls->is_server) {
        SSL_CTX_set_tlsext_servername_callback(ssl_ctx, acknowledge_name);
    }
    return SSL_CTX_set_app_data(ssl_ctx, tls) &&
           (SSL_CTX_get_min_proto_version(ssl_ctx) >= TLS1_2_VERSION ||
            SSL_CTX_set_min_proto_version(ssl_ctx, TLS1_2_VERSION));
}

static void destroy(berth_tls *tls)
{
    tls_identities_free(tls->certificates, tls->certificate_count);
    brt_tls_sessions_forget(tls);
    SSL_CTX_free(tls->ssl_ctx);
    BIO_meth_free(tls->bio_method);
    CRYPTO_THREAD_lock_free(tls->lock);
    free(tls->sessions);
    free(tls->protocols);
    free(tls);
}

static berth_status set_up(berth_tls *tls, const berth_tls_options *options,
                           berth_tls_reason *reason)
{
    tls->references = 1;
    tls->handshake_timeout = options->handshake_timeout;
    tls->ssl_ctx = SSL_CTX_new(tls->is_server ? TLS_server_method() : TLS_client_method());
    tls->bio_method = brt_tls_bio_method();
    tls->lock = CRYPTO_THREAD_lock_new();
    if (!tls->ssl_ctx || !tls->bio_method || !tls->lock || !set_defaults(tls)) {
        return BERTH_NO_MEMORY;
    }
    berth_status status = set_trust(tls, options->ca_file, reason);
    if (!status && !brt_tls_sessions_open(tls)) {
        status = BERTH_NO_MEMORY;
    }
    if (!status && options->protocols) {
        status = set_protocols(tls, options->protocols, reason);
    }
    return status ? status
                  : berth_tls_set_certificates(tls, options->certificates,
                                               options->certificate_count, reason);
}

static berth_status create(bool is_server, const berth_tls_options *options, berth_tls **tls,
                           berth_tls_reason *reason)
{
    berth_tls_options settled;
    if (tls) {
        *tls = NULL;
    }
    bool prepared = brt_tls_prepare_for_exit();
    brt_tls_hold *hold = brt_tls_begin_call(reason);
    if (!hold || !tls || !read_options(options, &settled)) {
        return brt_tls_end_call(hold, reason, BERTH_INVALID_ARGUMENT);
    }
    berth_tls *made = prepared ? calloc(1, sizeof *made) : NULL;
    if (!made) {
        return brt_tls_end_call(hold, reason, BERTH_NO_MEMORY);
    }
    made->is_server = is_server;
    berth_status status = set_up(made, &settled, reason);
    if (status) {
        destroy(made);
    } else {
        *tls = made;
    }
    return brt_tls_end_call(hold, reason, status);
}

berth_status berth_tls_create_client(const berth_tls_options *options, berth_tls **tls,
                                     berth_tls_reason *reason)
{
    return create(false, options, tls, reason);
}

berth_status berth_tls_create_server(const berth_tls_options *options, berth_tls **tls,
                                     berth_tls_reason *reason)
{
    return create(true, options, tls, reason);
}

void berth_tls_release(berth_tls *tls)
{
    brt_tls_hold *hold = tls ? brt_tls_hold_openssl() : NULL;
    if (!hold) {
        return;
    }
    if (atomic_fetch_sub(&tls->references, 1) == 1) {
        destroy(tls);
    }
    brt_tls_drop_openssl(hold, BERTH_OK);
}

SSL_CTX *berth_tls_ssl_ctx(berth_tls *tls)
{
    return tls ? tls->ssl_ctx : NULL;
}

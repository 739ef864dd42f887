#include "certificates.h"

#include "failure.h"
#include "sessions.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>
#include <stdlib.h>

void brt_tls_identities_free(brt_tls_identity *identities, size_t count)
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
        brt_tls_identities_free(identities, count);
        return brt_tls_end_call(hold, reason, status);
    }
    brt_tls_identity *old = tls->certificates;
    size_t old_count = tls->certificate_count;
    tls->certificates = identities;
    tls->certificate_count = count;
    brt_tls_sessions_forget(tls); /* they would show a server the old certificate */
    CRYPTO_THREAD_unlock(tls->lock);
    brt_tls_identities_free(old, old_count);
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

int brt_tls_present(SSL *ssl, void *context)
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

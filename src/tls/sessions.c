/* Resuming sessions. */
#include "internal.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

#define DAY (24 * 3600)

/* What a server adds to a ticket. Bytes, since servers of any kind may share a ticket key. */
typedef struct ticket_terms {
    unsigned char ends[8]; /* big-endian */
    unsigned char verify_mode;
} ticket_terms;

/* The time that certificates are checked against, which a program can set. */
static int64_t now(SSL *ssl)
{
    const X509_VERIFY_PARAM *checks = SSL_get0_param(ssl);
    return X509_VERIFY_PARAM_get_flags(checks) & X509_V_FLAG_USE_CHECK_TIME
               ? X509_VERIFY_PARAM_get_time(checks)
               : time(NULL);
}

static int64_t longest_proof(SSL *ssl)
{
    return now(ssl) + SSL_CTX_get_timeout(SSL_get_SSL_CTX(ssl));
}

static int64_t cut_at_expiry(int64_t ends, const X509 *certificate)
{
    static const struct tm epoch = {.tm_year = 70, .tm_mday = 1};
    struct tm last;
    int days;
    int seconds;
    if (!ASN1_TIME_to_tm(X509_get0_notAfter(certificate), &last) ||
        !OPENSSL_gmtime_diff(&days, &seconds, &epoch, &last)) {
        return 0;
    }
    int64_t expiry = (int64_t)days * (int64_t)DAY + seconds;
    return expiry < ends ? expiry : ends;
}

/* After a full handshake. Our own certificate's expiry counts too, in case the peer does not check
 * it. */
static int64_t end_of_proof(const SSL *ssl, int64_t ends)
{
    const STACK_OF(X509) *chain = SSL_get0_verified_chain(ssl);
    for (int i = 0; i < sk_X509_num(chain); i++) {
        ends = cut_at_expiry(ends, sk_X509_value(chain, i));
    }
    const X509 *own = SSL_get_certificate(ssl);
    return own ? cut_at_expiry(ends, own) : ends;
}

/* A resumed session has its terms already. */
static int write_terms(SSL *ssl, void *unused)
{
    (void)unused;
    if (SSL_session_reused(ssl)) {
        return 1;
    }
    ticket_terms terms = {.verify_mode = (unsigned char)SSL_get_verify_mode(ssl)};
    uint64_t ends = (uint64_t)end_of_proof(ssl, longest_proof(ssl));
    for (size_t i = sizeof terms.ends; i--; ends >>= 8) {
        terms.ends[i] = (unsigned char)ends;
    }
    return SSL_SESSION_set1_ticket_appdata(SSL_get_session(ssl), &terms, sizeof terms);
}

static bool terms_hold(SSL *ssl, SSL_SESSION *session)
{
    void *data;
    size_t size;
    if (!SSL_SESSION_get0_ticket_appdata(session, &data, &size) || size != sizeof(ticket_terms)) {
        return false;
    }
    const ticket_terms *terms = data;
    uint64_t ends = 0;
    for (size_t i = 0; i < sizeof terms->ends; i++) {
        ends = ends << 8 | terms->ends[i];
    }
    return now(ssl) < (int64_t)ends && terms->verify_mode == SSL_get_verify_mode(ssl);
}

/* A ticket that is passed over leads to a full handshake. */
static SSL_TICKET_RETURN judge_ticket(SSL *ssl, SSL_SESSION *session, const unsigned char *key_name,
                                      size_t key_name_size, SSL_TICKET_STATUS status, void *unused)
{
    (void)key_name, (void)key_name_size, (void)unused;
    bool decrypted = status == SSL_TICKET_SUCCESS || status == SSL_TICKET_SUCCESS_RENEW;
    if (!decrypted || !terms_hold(ssl, session)) {
        return SSL_TICKET_RETURN_IGNORE_RENEW;
    }
    return status == SSL_TICKET_SUCCESS ? SSL_TICKET_RETURN_USE : SSL_TICKET_RETURN_USE_RENEW;
}

/* OpenSSL resumes a session only under the name that it was made with. The store has no duplicates,
 * so combining the authorities' digests by exclusive or ignores their order and nothing else. */
static bool name_by_authorities(SSL_CTX *ssl_ctx)
{
    unsigned char name[SSL_MAX_SID_CTX_LENGTH] = "berth";
    STACK_OF(X509) *authorities = X509_STORE_get1_all_certs(SSL_CTX_get_cert_store(ssl_ctx));
    bool digested = authorities;
    for (int i = 0; digested && i < sk_X509_num(authorities); i++) {
        unsigned char digest[EVP_MAX_MD_SIZE] = {0};
        digested = X509_digest(sk_X509_value(authorities, i), EVP_sha256(), digest, NULL);
        for (size_t at = 0; at < sizeof name; at++) {
            name[at] ^= digest[at];
        }
    }
    sk_X509_pop_free(authorities, X509_free);
    return digested && SSL_CTX_set_session_id_context(ssl_ctx, name, sizeof name);
}

/* It keeps a copy, since OpenSSL spoils the session of a stream that ends without close_notify. */
static int keep(SSL *ssl, SSL_SESSION *session)
{
    berth_tls *tls = brt_tls_of(ssl);
    const brt_tls_peer *peer = SSL_get_app_data(ssl);
    int64_t ends = SSL_session_reused(ssl) ? peer->offer_ends : end_of_proof(ssl, peer->proof_ends);
    SSL_SESSION *spare = SSL_SESSION_is_resumable(session) ? SSL_SESSION_dup(session) : NULL;
    if (spare && CRYPTO_THREAD_write_lock(tls->lock)) {
        if (peer->generation == tls->generation) {
            brt_tls_session *slot = &tls->sessions[tls->next_session++ % BRT_TLS_SESSIONS];
            SSL_SESSION *oldest = slot->session;
            *slot = (brt_tls_session){spare, *peer, ends};
            spare = oldest;
        }
        CRYPTO_THREAD_unlock(tls->lock);
    }
    SSL_SESSION_free(spare);
    return 0;
}

bool brt_tls_sessions_open(berth_tls *tls)
{
    if (tls->is_server) {
        SSL_CTX_set_session_cache_mode(tls->ssl_ctx, SSL_SESS_CACHE_OFF);
        return SSL_CTX_set_num_tickets(tls->ssl_ctx, 1) && name_by_authorities(tls->ssl_ctx) &&
               SSL_CTX_set_session_ticket_cb(tls->ssl_ctx, write_terms, judge_ticket, NULL);
    }
    SSL_CTX_set_session_cache_mode(tls->ssl_ctx,
                                   SSL_SESS_CACHE_CLIENT | SSL_SESS_CACHE_NO_INTERNAL);
    SSL_CTX_sess_set_new_cb(tls->ssl_ctx, keep);
    tls->sessions = calloc(BRT_TLS_SESSIONS, sizeof *tls->sessions);
    return tls->sessions;
}

void brt_tls_sessions_forget(berth_tls *tls)
{
    tls->generation++;
    for (size_t i = 0; tls->sessions && i < BRT_TLS_SESSIONS; i++) {
        SSL_SESSION_free(tls->sessions[i].session);
        tls->sessions[i].session = NULL;
    }
}

/* A ticket of TLS 1.3 is for one use (RFC 8446, C.4). An older session may not be renewed. */
static SSL_SESSION *take(berth_tls *tls, brt_tls_peer *peer, int64_t time)
{
    for (size_t age = 1; age <= BRT_TLS_SESSIONS; age++) {
        brt_tls_session *slot = &tls->sessions[(tls->next_session - age) % BRT_TLS_SESSIONS];
        SSL_SESSION *session = slot->session;
        if (!session || slot->ends <= time || slot->peer.port != peer->port ||
            strcmp(slot->peer.host, peer->host) != 0) {
            continue;
        }
        peer->offer_ends = slot->ends;
        if (SSL_SESSION_get_protocol_version(session) < TLS1_3_VERSION) {
            return SSL_SESSION_dup(session);
        }
        slot->session = NULL;
        return session;
    }
    return NULL;
}

bool brt_tls_resume(berth_tls *tls, SSL *ssl, brt_tls_peer *peer)
{
    if (!SSL_set_app_data(ssl, peer) || !CRYPTO_THREAD_write_lock(tls->lock)) {
        return false;
    }
    peer->generation = tls->generation;
    peer->proof_ends = longest_proof(ssl);
    SSL_SESSION *session = take(tls, peer, now(ssl));
    CRYPTO_THREAD_unlock(tls->lock);
    bool set = !session || SSL_set_session(ssl, session);
    SSL_SESSION_free(session);
    return set;
}

/* What the streams of one side share. `lock` guards the fields from `certificates` on, and comes
 * after a stream's lock. The rest is fixed once the context is made. */
#ifndef BRT_TLS_CONTEXT_H
#define BRT_TLS_CONTEXT_H

#include <berth/tls.h>
#include <openssl/ssl.h>
#include <stdatomic.h>

#define BRT_TLS_HOST_MAX 253
#define BRT_TLS_SESSIONS 128

/* Whom a client's stream is to, and what it needs to keep the sessions that it is given. */
typedef struct brt_tls_peer {
    char host[BRT_TLS_HOST_MAX + 1];
    uint16_t port;       /* 0 if unknown */
    int64_t proof_ends;  /* of a full handshake, at the latest; in seconds since 1970 */
    int64_t offer_ends;  /* the same for the session that was offered */
    unsigned generation; /* the context's, when the stream was made */
} brt_tls_peer;

typedef struct brt_tls_session {
    SSL_SESSION *session; /* or null */
    brt_tls_peer peer;
    int64_t ends;
} brt_tls_session;

struct berth_tls {
    SSL_CTX *ssl_ctx;
    BIO_METHOD *bio_method;
    CRYPTO_RWLOCK *lock;
    atomic_int references; /* the program's, and one for each stream */
    bool is_server;
    berth_time handshake_timeout;
    unsigned char *protocols; /* in ALPN's format */
    unsigned protocols_size;

    struct brt_tls_identity *certificates;
    size_t certificate_count;
    brt_tls_session *sessions; /* a client's ring of BRT_TLS_SESSIONS */
    size_t next_session;
    unsigned generation; /* how often the sessions have been forgotten */
};

static inline berth_tls *brt_tls_of(const SSL *ssl)
{
    return SSL_CTX_get_app_data(SSL_get_SSL_CTX(ssl));
}

/* Adds the system's trusted roots. Each system has a file for it. */
bool brt_tls_trust_system(SSL_CTX *ssl_ctx);

#endif

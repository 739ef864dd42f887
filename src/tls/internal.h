/* What berth-tls's files share. */
#ifndef BRT_TLS_INTERNAL_H
#define BRT_TLS_INTERNAL_H

#include <berth/layer.h>
#include <berth/status.h>
#include <berth/tls.h>
#include <openssl/bio.h>
#include <openssl/ssl.h>
#include <stdatomic.h>
#include <stdbool.h>

/* ---- The BIO ----
 * OpenSSL's way to a layer's wire. It has no buffer of its own. */

/* A BIO's data. */
typedef struct brt_tls_link {
    berth_wire *wire; /* null outside the layer's functions, where all I/O fails */
    berth_status failure;
} brt_tls_link;

/* Null for a BIO of another method, which a program may use with a context's SSL_CTX. */
brt_tls_link *brt_tls_link_of(BIO *bio);

/* Null if memory is short. */
BIO_METHOD *brt_tls_bio_method(void);

/* ---- Certificates ----
 * One's own certificates. Each handshake is given its own references to them, so the SSL_CTX never
 * changes, and sessions outlast a replacement. */

typedef struct brt_tls_identity {
    X509 *leaf;
    STACK_OF(X509) * chain;
    EVP_PKEY *key;
} brt_tls_identity;

/* ---- Contexts ----
 * What the streams of one side share. `lock` guards the fields from `certificates` on, and comes
 * after a stream's lock. The rest is fixed once the context is made. */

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

/* ---- Exit ----
 * Keeps OpenSSL from being freed under a worker when the process exits. */

/* Comes before berth-tls first uses OpenSSL. */
bool brt_tls_prepare_for_exit(void);

/* Every call of OpenSSL's is made between these two, which may nest. A hold is null once OpenSSL
 * is being freed, and the caller then gives BERTH_SHUT_DOWN. The drop gives `status`. */
typedef struct brt_tls_hold brt_tls_hold;
brt_tls_hold *brt_tls_hold_openssl(void);
berth_status brt_tls_drop_openssl(brt_tls_hold *hold, berth_status status);

/* Each system's. The first keeps this library loaded for good. The second sleeps for a millisecond,
 * or gives false if the system has ended the other threads. */
void brt_tls_pin(void);
bool brt_tls_let_others_run(void);

/* ---- Failures ----
 * From OpenSSL's queue of errors to a status and a reason. A `reason` may be null. */

/* Around a public call. The end gives `status`, sees that a failure has a reason, and leaves the
 * thread's queue empty. If the hold is null, the end gives BERTH_SHUT_DOWN instead. */
brt_tls_hold *brt_tls_begin_call(berth_tls_reason *reason);
berth_status brt_tls_end_call(brt_tls_hold *hold, berth_tls_reason *reason, berth_status status);

/* Writes "subject: problem", and gives `status`. */
berth_status brt_tls_refuse(berth_tls_reason *reason, berth_status status, const char *subject,
                            const char *problem);

/* After a failure to load `path`. `problem` is for a file that could be opened. */
berth_status brt_tls_file_failure(berth_tls_reason *reason, const char *path, const char *problem);

/* After a fatal error on a stream. `*text` is static. It empties the queue. */
berth_status brt_tls_stream_failure(const SSL *ssl, const char **text);

/* ---- Sessions ----
 * Resumption. A server keeps nothing, since it gives out tickets. A client keeps the newest.
 *
 * A resumed handshake checks no certificate, so a session holds only what its full handshake
 * proved. It ends with the first certificate of that handshake to expire, or after the SSL_CTX's
 * timeout, and a renewed ticket keeps that end. Only a server that trusts the same authorities
 * resumes it. */

/* Once the context has its authorities. */
bool brt_tls_sessions_open(berth_tls *tls);

/* With the context's lock held, or no other user. */
void brt_tls_sessions_forget(berth_tls *tls);

/* Has a client offer its newest session with `peer`, if it has one, and keep those that it is
 * given. `peer` must outlast `ssl`. */
bool brt_tls_resume(berth_tls *tls, SSL *ssl, brt_tls_peer *peer);

/* ---- Streams ----
 * The state of one TLS stream. berth runs a layer's functions one at a time, so it needs no lock.
 */

typedef struct brt_tls_stream {
    SSL *ssl;
    berth_tls *tls;
    brt_tls_link link;
    bool established;
    size_t tickets_due;   /* a server's, until its first write */
    berth_status failure; /* final for both directions */
    const char *failure_text;
    brt_tls_peer *peer; /* a client's */
    /* While the system is asked about a server: what that sent, its own first; and the answer. */
    STACK_OF(X509) * presented;
    STACK_OF(X509) * trusted;
} brt_tls_stream;

extern const berth_layer brt_tls_layer;

#endif

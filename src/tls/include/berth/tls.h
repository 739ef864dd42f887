/* TLS streams, from the separate library berth-tls. They are layered streams (<berth/layer.h>), so
 * a program that was written for TCP changes only where it connects or accepts.
 *
 * The handshake starts at once. Operations wait for it and report its failure, and
 * berth_wait_handshake awaits it alone. Besides those of TCP, a completion can have these statuses:
 * BERTH_CERTIFICATE_EXPIRED, _WRONG_NAME, _UNTRUSTED and _UNUSABLE for the peer's certificate,
 * BERTH_HANDSHAKE_REFUSED, BERTH_PROTOCOL_ERROR, and BERTH_STREAM_CUT for an end without
 * close_notify. Any thread may call these functions.
 *
 * A process may exit while its workers do TLS. If it used OpenSSL before it made a berth_tls,
 * OpenSSL is freed during the exit, and from then on these functions and streams give
 * BERTH_SHUT_DOWN. */
#ifndef BERTH_TLS_H
#define BERTH_TLS_H

#include <berth/layer.h>

/* OpenSSL's SSL_CTX and SSL. */
struct ssl_ctx_st;
struct ssl_st;

/* The settings, certificates and sessions that many streams share, on any ports. */
typedef struct berth_tls berth_tls;

/* Two PEM files, which may be the same one. Paths are UTF-8. */
typedef struct berth_tls_certificate {
    const char *chain_file; /* the certificate, and then its intermediates */
    const char *key_file;   /* not encrypted */
} berth_tls_certificate;

/* A line for a person, on why something failed. Empty after a success. */
typedef struct berth_tls_reason {
    char text[512];
} berth_tls_reason;

/* `size` is sizeof the struct, and a zero field means the default. */
typedef struct berth_tls_options {
    size_t size;
    /* One's own certificates, as for berth_tls_set_certificates. Default: none. */
    const berth_tls_certificate *certificates;
    size_t certificate_count;
    /* A PEM file of the authorities that may vouch for the peer: roots, intermediates, or the
     * peer's own certificate. A client trusts these in place of the system's roots. A server with
     * these requires a certificate of each client. */
    const char *ca_file;
    /* ALPN names in order of preference, such as "h2,http/1.1". A server refuses a client that
     * offers only others. Default: none. */
    const char *protocols;
    /* Default: 10 s. */
    berth_time handshake_timeout;
} berth_tls_options;

/* Make the settings of one side. They read files, so they block. `options` and `reason` may be
 * null. Give BERTH_INVALID_ARGUMENT, BERTH_NO_MEMORY, or the statuses of
 * berth_tls_set_certificates. */
BERTH_API berth_status berth_tls_create_client(const berth_tls_options *options, berth_tls **tls,
                                               berth_tls_reason *reason);
BERTH_API berth_status berth_tls_create_server(const berth_tls_options *options, berth_tls **tls,
                                               berth_tls_reason *reason);

/* Ends the program's use of `tls`, which may be null. Its open streams go on. */
BERTH_API void berth_tls_release(berth_tls *tls);

/* Reads the files and replaces all of one's own certificates, for the handshakes to come. After a
 * failure the old ones stay. It blocks.
 *
 * A server presents the first that has the name which the client asks for, else the first with a
 * matching wildcard, else the first of all. Those for the same name with other kinds of key are
 * alternatives. A client presents the first.
 * Gives BERTH_NOT_FOUND, BERTH_ACCESS_DENIED, BERTH_CERTIFICATE_UNUSABLE (not PEM, an encrypted or
 * weak key, or not the certificate's key), BERTH_INVALID_ARGUMENT or BERTH_NO_MEMORY. */
BERTH_API berth_status berth_tls_set_certificates(berth_tls *tls,
                                                  const berth_tls_certificate *certificates,
                                                  size_t count, berth_tls_reason *reason);

/* Starts TLS as a client on `stream`, which may have been used already, as berth_layer_open does
 * and with its statuses. The server must prove to be `host`: an ASCII name, which is sent as SNI,
 * or an IP address. A session with the same host and port is resumed, while its certificates are
 * valid. It turns Nagle's algorithm off. */
BERTH_API berth_status berth_tls_connect(berth_tls *client, berth_handle *stream, const char *host,
                                         berth_handle **secured);

/* The same as a server. `received` is the start of the handshake, if the program has read it. */
BERTH_API berth_status berth_tls_accept(berth_tls *server, berth_handle *stream,
                                        berth_handle **secured);
BERTH_API berth_status berth_tls_accept_after(berth_tls *server, berth_handle *stream,
                                              const void *received, size_t size,
                                              berth_handle **secured);

/* Set `size` before the call. A text that does not apply, or is not yet known, is empty. */
typedef struct berth_tls_info {
    size_t size;
    const char *version; /* such as "TLSv1.3"; static, like `cipher` */
    const char *cipher;
    bool resumed;
    char protocol[256];       /* agreed by ALPN */
    char server_name[256];    /* sent as SNI */
    char peer_subject[512];   /* of the verified certificate, as in RFC 2253; empty if too long */
    berth_tls_reason failure; /* of TLS itself, not of the stream beneath */
} berth_tls_info;

/* Gives BERTH_INVALID_ARGUMENT unless the topmost layer is TLS, or BERTH_CLOSING. */
BERTH_API berth_status berth_tls_describe(berth_handle *secured, berth_tls_info *info);

/* For whatever else OpenSSL can do. Change the SSL_CTX only before the first stream is made. Its
 * callbacks, and `visit`, run under the rules for a layer's functions. berth-tls uses the app data
 * of the SSL_CTX and the SSL, and the callbacks for certificates, ALPN, a client's sessions and a
 * server's ticket data; on Windows, with the system's roots, also the one that verifies a chain. A
 * server's session id context stands for the authorities in `ca_file`: set your own if you add
 * others and share a ticket key. */
BERTH_API struct ssl_ctx_st *berth_tls_ssl_ctx(berth_tls *tls);
BERTH_API berth_status berth_tls_visit_ssl(berth_handle *secured,
                                           void (*visit)(struct ssl_st *ssl, void *key), void *key);

#endif

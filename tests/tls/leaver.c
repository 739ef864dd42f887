/* Exits while a worker is inside OpenSSL, or with a copy queued, for exit.py. Its exit handler is
 * older than OpenSSL's, so it runs later, as the destructor of a C++ global does. It prints what
 * TLS can still do. */
#include "example.h"

#include <berth/tls.h>
#include <openssl/ssl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

static berth_port *port;
static berth_tls *client, *server;
static berth_handle *calling, *answering;
static berth_ticket ticket;
static atomic_bool entered, left, handler_runs;
static atomic_int outcome = -1;
static uint32_t copies;
static char data[BERTH_SEND_LIMIT_DEFAULT];

static bool openssl_is_being_freed(void)
{
    return berth_tls_set_certificates(NULL, NULL, 0, NULL) == BERTH_SHUT_DOWN;
}

static int stay_until_exit(SSL *ssl, int *alert, void *unused) /* NOLINT: OpenSSL's signature */
{
    (void)ssl, (void)alert, (void)unused;
    entered = true;
    while (!handler_runs && !openssl_is_being_freed())
        example_sleep(1);
    left = true;
    return SSL_CLIENT_HELLO_SUCCESS;
}

static void on_handshake(const berth_completion *done)
{
    outcome = (int)done->status;
}

static void after_openssl(void)
{
    bool waited_for = left;
    handler_runs = true;
    while (outcome < 0)
        example_sleep(1);
    printf("%s, %s\n", waited_for ? "waited" : "kept",
           outcome == BERTH_OK ? "connected" : "not connected");
    if (copies)
        printf("%s, %s\n", berth_handle_queued_bytes(calling) ? "queued" : "gone",
               berth_status_name(berth_send_copy(calling, NULL, 0)));
    berth_tls_release(client);
    berth_tls_release(server);
    puts(berth_status_name(berth_port_destroy(port)));
}

static void discard(const berth_completion *done)
{
    if (!done->status)
        (void)berth_recv(answering, done->ticket, data, sizeof data);
}

/* The peer begins to read a little later, so that the copy waits. */
static void copy(void)
{
    static berth_ticket reading;
    while (outcome < 0)
        example_sleep(1);
    example_check(berth_set_option(calling, BERTH_OPTION_SEND_BUFFER, 65536),
                  "cannot set an option");
    example_check(berth_send_copy(calling, data, sizeof data), "cannot send");
    example_check(
        berth_timer(port, berth_with_callback(&reading, discard), NULL, 200 * BERTH_MILLISECOND),
        "cannot wait");
}

static void on_accept(const berth_completion *done)
{
    example_check(done->status, "cannot accept");
    example_check(berth_tls_accept(server, done->opened, &answering), "cannot start the server");
}

static void on_connect(const berth_completion *done)
{
    static berth_ticket accepting;
    example_check(done->status, "cannot connect");
    example_check(berth_tls_connect(client, done->opened, "localhost", &calling),
                  "cannot start TLS");
    example_check(berth_wait_handshake(calling, berth_with_callback(&ticket, on_handshake)),
                  "cannot wait");
    example_check(berth_accept(done->key, berth_with_callback(&accepting, on_accept)),
                  "cannot accept");
}

int main(int argc, char **argv)
{
    const char *own = NULL;
    uint32_t early = 0;
    const example_option options[] = {
        {"--early N", "1 to use OpenSSL before berth-tls does", .number = &early, .max = 1},
        {"--copy N", "1 to exit with a copy queued", .number = &copies, .max = 1},
        {"FILE", "the server's certificate and key", .text = &own},
        {0},
    };
    example_parse("tls-leaver", "Exits during a handshake.", options, argc, argv);
    example_check(berth_port_create(NULL, &port), "cannot create the port");
    if (atexit(after_openssl) || (early && !OPENSSL_init_ssl(0, NULL)))
        return 1;
    berth_tls_options settings = {.size = sizeof settings,
                                  &(berth_tls_certificate){own, own},
                                  1,
                                  own,
                                  .handshake_timeout = BERTH_FOREVER};
    example_check(berth_tls_create_client(&settings, &client, NULL), "cannot make the client");
    example_check(berth_tls_create_server(&settings, &server, NULL), "cannot make the server");
    if (!copies)
        SSL_CTX_set_client_hello_cb(berth_tls_ssl_ctx(server), stay_until_exit, NULL);

    example_check(berth_pool_start(port, NULL), "cannot start the pool");
    berth_handle *listener = example_listen(port, "127.0.0.1", 0);
    berth_address address;
    example_check(berth_local_address(listener, &address), "cannot get the address");
    example_check(berth_connect_host(port, berth_with_callback(&ticket, on_connect), listener,
                                     "127.0.0.1", address.port),
                  "cannot connect");
    if (copies)
        copy();
    while (!entered && !copies)
        example_sleep(1);
    return 0;
}

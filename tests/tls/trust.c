/* Whom each side believes, with default settings. */
#include "scene.h"

#include <string.h>
#include <time.h>

#define HOUR 3600L

static void check_refused(struct scene *scene, const char *host, berth_status status,
                          const char *words)
{
    struct op op = {0};
    struct tcp_pair pair = scene_connect(scene, host);
    AWAIT_STATUS(&op, berth_send(pair.client, op_ticket(&op), "secret", 6), status);
    CHECK_EQ(op.result.bytes, 0);
    AWAIT_STATUS(&op, berth_wait_handshake(pair.client, op_ticket(&op)), status);
    check_failure(pair.client, status, words);
    CHECK_STR(info_of(pair.client)->peer_subject, "");
    check_failure(pair.server, BERTH_HANDSHAKE_REFUSED, "alert");
}

TEST_WITH_VERSIONS(trust, name_is_checked_and_sent_as_sni)
{
    struct tcp_pair pair = scene_converse(scene, "LocalHost.");
    CHECK_STR(info_of(pair.server)->server_name, "localhost");
    CHECK_STR(info_of(pair.server)->peer_subject, "");
    CHECK_STR(info_of(pair.client)->peer_subject, "CN=leaf");
    CHECK_STR(info_of(pair.client)->failure.text, "");
    CHECK(!strncmp(info_of(pair.client)->version, "TLSv1.", 6) && *info_of(pair.client)->cipher);
    check_refused(scene, "other.test", BERTH_CERTIFICATE_WRONG_NAME, "hostname mismatch");
    check_refused(scene, "leaf", BERTH_CERTIFICATE_WRONG_NAME, "hostname mismatch");
}

TEST_WITH_VERSIONS(trust, address_is_checked_and_not_sent_as_sni)
{
    const char *const hosts[] = {"127.0.0.1", "::1", "[::1]", "::1%1"};
    for (size_t i = 0; i < COUNT_OF(hosts); i++)
        CHECK_STR(info_of(scene_converse(scene, hosts[i]).server)->server_name, "");
    check_refused(scene, "127.0.0.2", BERTH_CERTIFICATE_WRONG_NAME, "IP address mismatch");
}

TEST_WITH_SCENE(trust, common_name_and_partial_wildcard_do_not_count)
{
    scene_server_with(scene, (struct request){"localhost", .issuer = test_root()});
    check_refused(scene, "localhost", BERTH_CERTIFICATE_WRONG_NAME, "mismatch");
    scene_server_with(scene, (struct request){"w", .names = "DNS:w*.a.test", test_root()});
    check_refused(scene, "www.a.test", BERTH_CERTIFICATE_WRONG_NAME, "mismatch");
}

TEST_WITH_VERSIONS(trust, certificate_out_of_its_time_is_refused)
{
    struct request request = {"old", .names = "DNS:localhost", test_root(), .shift_days = -2};
    scene_server_with(scene, request);
    check_refused(scene, "localhost", BERTH_CERTIFICATE_EXPIRED, "has expired");
    request.shift_days = 2;
    scene_server_with(scene, request);
    check_refused(scene, "localhost", BERTH_CERTIFICATE_EXPIRED, "not yet valid");
}

TEST_WITH_VERSIONS(trust, chain_must_reach_a_root)
{
    scene_server_with(scene, (struct request){"alone", .names = "DNS:localhost"});
    check_refused(scene, "localhost", BERTH_CERTIFICATE_UNTRUSTED, "self-signed");
    const struct certificate *middle =
        certificate_make((struct request){"middle", .issuer = test_root(), .is_authority = true});
    struct request request = {"end", .names = "DNS:localhost", middle};
    scene_server_with(scene, request);
    check_refused(scene, "localhost", BERTH_CERTIFICATE_UNTRUSTED, "issuer");
    request.with_issuer = request.crlf = true;
    scene_server_with(scene, request);
    scene_converse(scene, "localhost");
    request.issuer = test_leaf();
    scene_server_with(scene, request);
    check_refused(scene, "localhost", BERTH_CERTIFICATE_UNTRUSTED, "invalid CA");
}

static const struct certificate *intermediate(const char *subject, int shift_days)
{
    return certificate_make((struct request){subject, .issuer = test_root(), .is_authority = true,
                                             .shift_days = shift_days});
}

static const struct certificate *localhost_by(const struct certificate *issuer)
{
    return certificate_make(
        (struct request){"end", .names = "DNS:localhost", issuer, .with_issuer = true});
}

TEST_WITH_VERSIONS(trust, intermediate_in_ca_file_vouches_for_its_own_only)
{
    const struct certificate *middle = intermediate("middle", 0);
    berth_tls_options options = {
        .certificates = &localhost_by(middle)->files, 1, middle->files.chain_file};
    scene_client(scene, options);
    check_refused(scene, "localhost", BERTH_CERTIFICATE_UNTRUSTED, "issuer");
    scene_server(scene, options);
    CHECK_STR(info_of(scene_converse(scene, "localhost").server)->peer_subject, "CN=end");

    const struct certificate *old = intermediate("old", -2);
    scene_server(scene, (berth_tls_options){.certificates = &localhost_by(old)->files, 1});
    scene_client(scene, (berth_tls_options){.ca_file = old->files.chain_file});
    check_refused(scene, "localhost", BERTH_CERTIFICATE_EXPIRED, "has expired");
}

TEST_WITH_SCENE(trust, peers_own_certificate_in_ca_file_vouches_for_no_other)
{
    scene_client(scene, (berth_tls_options){.ca_file = test_leaf()->files.chain_file});
    scene_converse(scene, "localhost");
    check_refused(scene, "other.test", BERTH_CERTIFICATE_WRONG_NAME, "mismatch");
    scene_server(scene, (berth_tls_options){.certificates = &localhost_by(test_leaf())->files, 1});
    check_refused(scene, "localhost", BERTH_CERTIFICATE_UNTRUSTED, "invalid CA");
}

/* Only one side's clock is moved, so that the other cannot stand in for it. */
static void move_clock(berth_tls *tls, long seconds)
{
    X509_VERIFY_PARAM_set_time(SSL_CTX_get0_param(berth_tls_ssl_ctx(tls)), time(NULL) + seconds);
}

static bool resumes(struct scene *scene)
{
    return info_of(scene_converse(scene, "localhost").server)->resumed;
}

/* A certificate that is made with no shift expires in 24 hours. */
static void check_resumes_until_expiry(struct scene *scene, berth_tls *side)
{
    move_clock(side, 23 * HOUR);
    CHECK(!resumes(scene));
    CHECK(resumes(scene));
    CHECK(resumes(scene));
    move_clock(side, 24 * HOUR + HOUR / 2);
}

TEST_WITH_VERSIONS(trust, session_ends_with_the_servers_certificate)
{
    check_resumes_until_expiry(scene, scene->client);
    check_refused(scene, "localhost", BERTH_CERTIFICATE_EXPIRED, "has expired");
}

TEST_WITH_VERSIONS(trust, server_resumes_no_session_after_its_own_certificate)
{
    check_resumes_until_expiry(scene, scene->server);
    CHECK(!resumes(scene));
}

TEST_WITH_VERSIONS(trust, session_ends_with_the_authority_of_the_clients_certificate)
{
    struct request request = {"later", .names = "DNS:localhost", intermediate("middle", 0),
                              .with_issuer = true, .shift_days = 1};
    berth_tls_options options = {
        .certificates = &certificate_make(request)->files, 1, test_root()->files.chain_file};
    scene_client(scene, options);
    scene_server(scene, options);
    check_resumes_until_expiry(scene, scene->server);
    check_failure(scene_connect(scene, "localhost").server, BERTH_CERTIFICATE_EXPIRED, "expired");
}

static void check_renewal_adds_no_time(struct scene *scene, berth_tls *side)
{
    CHECK(!resumes(scene));
    move_clock(side, 3 * HOUR / 2);
    CHECK(resumes(scene));
    move_clock(side, 5 * HOUR / 2);
    CHECK(!resumes(scene));
    CHECK(resumes(scene));
}

TEST_WITH_VERSIONS(trust, renewed_session_keeps_its_end_on_either_side)
{
    check_renewal_adds_no_time(scene, scene->server);
    scene_server(scene, (berth_tls_options){0});
    scene_client(scene, (berth_tls_options){0});
    check_renewal_adds_no_time(scene, scene->client);
}

static void next_server_with_the_same_ticket_key(struct scene *scene, const char *ca_file)
{
    unsigned char key[80];
    CHECK(SSL_CTX_get_tlsext_ticket_keys(berth_tls_ssl_ctx(scene->server), key, sizeof key));
    scene_server(scene, (berth_tls_options){.ca_file = ca_file});
    CHECK(SSL_CTX_set_tlsext_ticket_keys(berth_tls_ssl_ctx(scene->server), key, sizeof key));
}

TEST_WITH_VERSIONS(trust, shared_ticket_key_does_not_spare_a_client_its_certificate)
{
    CHECK(!resumes(scene));
    next_server_with_the_same_ticket_key(scene, NULL);
    CHECK(resumes(scene));
    next_server_with_the_same_ticket_key(scene, test_root()->files.chain_file);
    check_failure(scene_connect(scene, "localhost").server, BERTH_CERTIFICATE_UNTRUSTED, "did not");

    next_server_with_the_same_ticket_key(scene, NULL);
    scene_converse(scene, "localhost");
    next_server_with_the_same_ticket_key(scene, NULL);
    SSL_CTX_set_verify(berth_tls_ssl_ctx(scene->server),
                       SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, NULL);
    check_failure(scene_connect(scene, "localhost").server, BERTH_CERTIFICATE_UNTRUSTED, "did not");
}

TEST_WITH_VERSIONS(trust, shared_ticket_key_does_not_share_authorities)
{
    const struct certificate *other =
        certificate_make((struct request){"root", .is_authority = true});
    scene_client(scene, (berth_tls_options){.certificates = &test_leaf()->files, 1});
    for (int resumed = 0; resumed < 2; resumed++) {
        next_server_with_the_same_ticket_key(scene, test_root()->files.chain_file);
        CHECK_EQ(resumes(scene), resumed);
    }
    next_server_with_the_same_ticket_key(scene, other->files.chain_file);
    check_failure(scene_connect(scene, "localhost").server, BERTH_CERTIFICATE_UNTRUSTED, "");
}

static void send_another_ticket(SSL *ssl, void *unused)
{
    (void)unused;
    CHECK(SSL_new_session_ticket(ssl));
}

TEST_WITH_SCENE(trust, late_ticket_does_not_bring_back_a_replaced_certificate)
{
    scene_server(scene, (berth_tls_options){.ca_file = test_root()->files.chain_file});
    scene_client(scene, (berth_tls_options){.certificates = &test_leaf()->files, 1});
    struct tcp_pair open = scene_converse(scene, "localhost");
    CHECK_OK(berth_tls_set_certificates(scene->client, &localhost_by(test_root())->files, 1, NULL));
    CHECK_OK(berth_tls_visit_ssl(open.server, send_another_ticket, NULL));
    check_carries(open.server, open.client);
    CHECK_STR(info_of(scene_converse(scene, "localhost").server)->peer_subject, "CN=end");
}

TEST_WITH_SCENE(trust, certificate_for_clients_only_is_refused)
{
    scene_server_with(scene, (struct request){"c", .names = "DNS:localhost", test_root(),
                                              .purpose = "clientAuth"});
    check_refused(scene, "localhost", BERTH_CERTIFICATE_UNUSABLE, "purpose");
}

TEST_WITH_SCENE(trust, client_with_no_options_trusts_only_the_system)
{
    berth_tls_release(scene->client);
    CHECK_OK(berth_tls_create_client(NULL, &scene->client, NULL));
    check_refused(scene, "localhost", BERTH_CERTIFICATE_UNTRUSTED, "issuer");
}

/* The other side is set to allow anything, so the refusal is that of the default settings. */
static void speak_tls_1_1(berth_tls *tls)
{
    SSL_CTX *ssl_ctx = berth_tls_ssl_ctx(tls);
    SSL_CTX_set_security_level(ssl_ctx, 0);
    CHECK(SSL_CTX_set_min_proto_version(ssl_ctx, TLS1_VERSION));
    CHECK(SSL_CTX_set_max_proto_version(ssl_ctx, TLS1_1_VERSION));
}

TEST_WITH_SCENE(trust, tls_1_1_is_refused_by_either_side)
{
    speak_tls_1_1(scene->client);
    check_failure(scene_connect(scene, "localhost").server, BERTH_HANDSHAKE_REFUSED,
                  "unsupported protocol");
    speak_tls_1_1(scene->server);
    CHECK_STR(info_of(scene_converse(scene, "localhost").client)->version, "TLSv1.1");
    scene_client(scene, (berth_tls_options){0});
    check_failure(scene_connect(scene, "localhost").client, BERTH_HANDSHAKE_REFUSED, "protocol");
}

TEST_WITH_VERSIONS(trust, server_with_authorities_requires_a_client_certificate)
{
    scene_server(scene, (berth_tls_options){.ca_file = test_root()->files.chain_file});
    struct tcp_pair pair = scene_connect(scene, "localhost");
    check_failure(pair.server, BERTH_CERTIFICATE_UNTRUSTED, "did not return a certificate");
    check_failure(pair.client, BERTH_HANDSHAKE_REFUSED, "alert");

    const struct certificate *stranger = certificate_make((struct request){.subject = "stranger"});
    scene_client(scene, (berth_tls_options){.certificates = &stranger->files, 1});
    check_failure(scene_connect(scene, "localhost").server, BERTH_CERTIFICATE_UNTRUSTED, "self");

    const struct certificate *known =
        certificate_make((struct request){"Zo\xC3\xAB", .issuer = test_root()});
    CHECK_OK(berth_tls_set_certificates(scene->client, &known->files, 1, NULL));
    for (int resumed = 0; resumed < 2; resumed++) {
        const berth_tls_info *info = info_of(scene_converse(scene, "localhost").server);
        CHECK_EQ(info->resumed, resumed);
        CHECK_STR(info->peer_subject, "CN=Zo\xC3\xAB");
    }
    CHECK_OK(berth_tls_set_certificates(scene->client, &test_leaf()->files, 1, NULL));
    CHECK_STR(info_of(scene_converse(scene, "localhost").server)->peer_subject, "CN=leaf");
}

TEST_WITH_SCENE(trust, host_that_would_weaken_the_check_is_invalid)
{
    char overlong[300] = {0};
    memset(overlong, 'a', sizeof overlong - 1);
    const char *const hosts[] = {
        NULL, "", ".", ".test", "*.test", "a b", "\xC3\xA9.test", overlong, "localhost:443"};
    struct tcp_pair pair = scene_tcp(scene);
    berth_handle *secured;
    for (size_t i = 0; i < COUNT_OF(hosts); i++)
        CHECK_INVALID(berth_tls_connect(scene->client, pair.client, hosts[i], &secured));
    CHECK_INVALID(berth_tls_connect(scene->server, pair.client, "localhost", &secured));
    CHECK_INVALID(berth_tls_connect(scene->client, NULL, "localhost", &secured));
    CHECK_INVALID(berth_tls_accept(scene->client, pair.server, &secured));
    CHECK_INVALID(berth_tls_accept(scene->server, scene->listener, &secured));
    CHECK_INVALID(berth_tls_accept(scene->server, pair.server, NULL));
    CHECK_INVALID(
        berth_tls_describe(pair.server, &(berth_tls_info){.size = sizeof(berth_tls_info)}));
    check_carries(pair.client, pair.server);
}

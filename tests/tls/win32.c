/* The roots that Windows trusts. A stand-in gives the system's chain builder roots of the test's.
 */
#include <windows.h>

#include <wincrypt.h>

#include "../conformance/win32/substitute.h"
#include "scene.h"

static HCERTSTORE roots;
static DWORD extra_fault;
static bool downloads;
static struct latch download_begun, download_ended;
static BOOL(WINAPI *real_build)(HCERTCHAINENGINE, PCCERT_CONTEXT, FILETIME *, HCERTSTORE,
                                CERT_CHAIN_PARA *, DWORD, void *, PCCERT_CHAIN_CONTEXT *);

static BOOL WINAPI build(HCERTCHAINENGINE engine, PCCERT_CONTEXT leaf, FILETIME *time,
                         HCERTSTORE sent, CERT_CHAIN_PARA *wanted, DWORD flags, void *reserved,
                         PCCERT_CHAIN_CONTEXT *chain)
{
    /* MinGW's CERT_CHAIN_ENGINE_CONFIG may end before the last fields. */
    struct {
        DWORD size;
        HCERTSTORE restricted[3];
        DWORD additional_count;
        HCERTSTORE *additional;
        DWORD numbers[4];
        HCERTSTORE exclusive_roots, exclusive_people;
    } settings = {.size = sizeof settings, .exclusive_roots = roots};
    if (downloads) {
        latch_raise(&download_begun);
        LATCH_AWAIT(&download_ended, 1);
    }
    CHECK(CertCreateCertificateChainEngine((void *)&settings, &engine));
    CHECK(real_build(engine, leaf, time, sent, wanted, flags, reserved, chain));
    ((CERT_CHAIN_CONTEXT *)*chain)->TrustStatus.dwErrorStatus |= extra_fault;
    CertFreeCertificateChainEngine(engine);
    return TRUE;
}

static void system_learns(const struct certificate *root)
{
    unsigned char *bytes = NULL;
    DWORD size = (DWORD)i2d_X509(root->x509, &bytes);
    CHECK(CertAddEncodedCertificateToStore(roots, X509_ASN_ENCODING, bytes, size,
                                           CERT_STORE_ADD_ALWAYS, NULL));
    OPENSSL_free(bytes);
}

/* Each server is a new one, which resumes no session. */
static berth_status verdict(struct scene *scene, struct request request, const char *host)
{
    struct op op = {0};
    scene_server_with(scene, request);
    berth_handle *stream = scene_connect(scene, host).client;
    return AWAIT(&op, berth_wait_handshake(stream, op_ticket(&op))).status;
}

static void trust_the_system(struct scene *scene)
{
    berth_tls_release(scene->client);
    berth_tls_options options = {.size = sizeof options, .handshake_timeout = AN_HOUR};
    CHECK_OK(berth_tls_create_client(&options, &scene->client, NULL));
}

static void check_roots(struct scene *scene)
{
    trust_the_system(scene);
    const struct certificate *middle =
        certificate_make((struct request){"middle", .issuer = test_root(), .is_authority = true});
    struct request request = {"end", .names = "DNS:localhost", middle, .with_issuer = true};
    CHECK_STATUS(verdict(scene, request, "localhost"), BERTH_CERTIFICATE_UNTRUSTED);
    system_learns(test_root());
    CHECK_OK(verdict(scene, request, "localhost"));
    CHECK_STATUS(verdict(scene, request, "other.test"), BERTH_CERTIFICATE_WRONG_NAME);
    request.shift_days = -2;
    CHECK_STATUS(verdict(scene, request, "localhost"), BERTH_CERTIFICATE_EXPIRED);
    request.shift_days = 0;
    extra_fault = CERT_TRUST_IS_REVOKED;
    CHECK_STATUS(verdict(scene, request, "localhost"), BERTH_CERTIFICATE_UNTRUSTED);
    X509_STORE *own = SSL_CTX_get_cert_store(berth_tls_ssl_ctx(scene->client));
    CHECK(X509_STORE_add_cert(own, test_root()->x509));
    CHECK_OK(verdict(scene, request, "localhost"));
}

/* The stream is not even locked meanwhile. */
static void check_download(struct scene *scene)
{
    struct op handshake = {0}, other = {0};
    trust_the_system(scene);
    downloads = true;
    scene_server_with(scene, (struct request){"end", .names = "DNS:localhost", test_root()});
    berth_handle *stream = scene_connect(scene, "localhost").client;
    LATCH_AWAIT(&download_begun, 1);
    CHECK_OK(berth_wait_handshake(stream, op_ticket(&handshake)));
    AWAIT_OK(&other, berth_post(berth_handle_port(stream), op_ticket(&other), NULL, 0));
    CHECK(!op_done(&handshake));
    system_learns(test_root());
    latch_raise(&download_ended);
    CHECK_OK(op_await(&handshake).status);
}

static void with_stand_in(void (*check)(struct scene *), int version)
{
    roots = CertOpenStore(CERT_STORE_PROV_MEMORY, 0, 0, 0, NULL);
    SUBSTITUTE(CertGetCertificateChain, build, real_build);
    scene_run(check, version);
}
TEST_CALLING(trust, windows_decides_at_each_handshake_which_roots_count,
             with_stand_in(check_roots, TLS1_3_VERSION))
TEST_CALLING(trust, windows_decides_in_tls_1_2_too, with_stand_in(check_roots, TLS1_2_VERSION))
TEST_CALLING(trust, download_of_a_root_holds_up_no_worker,
             with_stand_in(check_download, TLS1_3_VERSION))

/* What berth-tls needs of Windows. */
#include <windows.h>

/* Before OpenSSL's headers, which undo the macros that clash with their names. */
#include <wincrypt.h>

#include "internal.h"

/* Missing from some versions of the MinGW headers. */
#ifndef CERT_CHAIN_DISABLE_AIA
#define CERT_CHAIN_DISABLE_AIA 0x2000
#endif

/* `added` may be null. */
static bool add_to_store(HCERTSTORE store, const X509 *certificate, PCCERT_CONTEXT *added)
{
    unsigned char *bytes = NULL;
    int size = i2d_X509(certificate, &bytes);
    bool stored =
        size > 0 && CertAddEncodedCertificateToStore(store, X509_ASN_ENCODING, bytes, (DWORD)size,
                                                     CERT_STORE_ADD_ALWAYS, added);
    OPENSSL_free(bytes);
    return stored;
}

/* Windows may download a root here, but visits no address that the peer's certificates name. */
static PCCERT_CHAIN_CONTEXT build_chain(const STACK_OF(X509) * presented)
{
    HCERTSTORE sent = CertOpenStore(CERT_STORE_PROV_MEMORY, 0, 0, 0, NULL);
    if (!sent) {
        return NULL;
    }
    PCCERT_CONTEXT leaf = NULL;
    bool stored = sk_X509_num(presented) > 0;
    for (int i = 0; stored && i < sk_X509_num(presented); i++) {
        stored = add_to_store(sent, sk_X509_value(presented, i), i ? NULL : &leaf);
    }
    char *purpose = szOID_PKIX_KP_SERVER_AUTH;
    CERT_CHAIN_PARA wanted = {.cbSize = sizeof wanted,
                              .RequestedUsage = {USAGE_MATCH_TYPE_AND, {1, &purpose}}};
    PCCERT_CHAIN_CONTEXT chain = NULL;
    bool built = stored && CertGetCertificateChain(NULL, leaf, NULL, sent, &wanted,
                                                   CERT_CHAIN_DISABLE_AIA, NULL, &chain);
    CertFreeCertificateContext(leaf);
    CertCloseStore(sent, 0);
    return built ? chain : NULL;
}

/* Names and times are left to OpenSSL, so that they give the same statuses on every system. */
static bool is_trusted(PCCERT_CHAIN_CONTEXT chain)
{
    SSL_EXTRA_CERT_CHAIN_POLICY_PARA server = {.cbSize = sizeof server,
                                               .dwAuthType = AUTHTYPE_SERVER};
    CERT_CHAIN_POLICY_PARA policy = {sizeof policy,
                                     CERT_CHAIN_POLICY_IGNORE_ALL_NOT_TIME_VALID_FLAGS, &server};
    CERT_CHAIN_POLICY_STATUS verdict = {.cbSize = sizeof verdict};
    DWORD faults = chain->TrustStatus.dwErrorStatus;
    return !(faults & ~(DWORD)CERT_TRUST_IS_NOT_TIME_VALID) &&
           CertVerifyCertificateChainPolicy(CERT_CHAIN_POLICY_SSL, chain, &policy, &verdict) &&
           (!verdict.dwError || (faults && verdict.dwError == (DWORD)CERT_E_EXPIRED));
}

/* The chain that Windows trusts for the peer, or null. One that OpenSSL cannot parse is cut short.
 */
static STACK_OF(X509) * trusted_chain(const STACK_OF(X509) * presented)
{
    PCCERT_CHAIN_CONTEXT chain = build_chain(presented);
    if (!chain) {
        return NULL;
    }
    STACK_OF(X509) *trusted = is_trusted(chain) ? sk_X509_new_null() : NULL;
    for (DWORD i = 0; trusted && i < chain->rgpChain[0]->cElement; i++) {
        PCCERT_CONTEXT element = chain->rgpChain[0]->rgpElement[i]->pCertContext;
        const unsigned char *bytes = element->pbCertEncoded;
        X509 *parsed = d2i_X509(NULL, &bytes, (long)element->cbCertEncoded);
        if (!parsed || !sk_X509_push(trusted, parsed)) {
            X509_free(parsed);
            break;
        }
    }
    CertFreeCertificateChain(chain);
    return trusted;
}

static berth_status ask_windows(void *state)
{
    brt_tls_stream *stream = state;
    brt_tls_hold *hold = brt_tls_hold_openssl();
    if (!hold) {
        return BERTH_SHUT_DOWN;
    }
    stream->trusted = trusted_chain(stream->presented);
    return brt_tls_drop_openssl(hold, BERTH_OK);
}

/* Windows may take seconds, so a stream of berth's has a file thread ask, and OpenSSL verifies
 * again afterwards. Gives false until then. In a handshake the untrusted certificates are all that
 * the peer sent, its own first. */
static bool get_answer(X509_STORE_CTX *verification, STACK_OF(X509) * *trusted)
{
    SSL *ssl = X509_STORE_CTX_get_ex_data(verification, SSL_get_ex_data_X509_STORE_CTX_idx());
    STACK_OF(X509) *presented = X509_STORE_CTX_get0_untrusted(verification);
    brt_tls_link *link = ssl ? brt_tls_link_of(SSL_get_rbio(ssl)) : NULL;
    brt_tls_stream *stream = link ? BERTH_CONTAINER_OF(link, brt_tls_stream, link) : NULL;
    if (stream && stream->presented) {
        *trusted = stream->trusted;
        sk_X509_pop_free(stream->presented, X509_free);
        stream->presented = stream->trusted = NULL;
        return true;
    }
#ifdef SSL_set_retry_verify /* from OpenSSL 3.0.2 */
    if (stream && !stream->established && (stream->presented = X509_chain_up_ref(presented)) &&
        SSL_set_retry_verify(ssl)) {
        berth_wire_call_blocking(link->wire, ask_windows);
        return false;
    }
#endif
    *trusted = trusted_chain(presented);
    return true;
}

/* If Windows does not vouch for the peer, an authority that the program has added still may. */
static int verify(X509_STORE_CTX *verification, void *unused)
{
    (void)unused;
    STACK_OF(X509) *trusted = NULL;
    if (!get_answer(verification, &trusted)) {
        return 1; /* OpenSSL suspends the handshake, and takes nothing as verified */
    }
    if (trusted) {
        X509_STORE_CTX_set0_trusted_stack(verification, trusted);
    }
    int result = X509_verify_cert(verification);
    sk_X509_pop_free(trusted, X509_free);
    return result > 0;
}

/* Windows is asked about each peer. Its store of roots is no list of those that it trusts: it lacks
 * the ones not yet downloaded, and keeps disabled ones. And OpenSSL's own default is a folder that
 * was fixed when it was built, which another user of the machine may be able to create. */
bool brt_tls_trust_system(SSL_CTX *ssl_ctx)
{
    SSL_CTX_set_cert_verify_callback(ssl_ctx, verify, NULL);
    return true;
}

void brt_tls_pin(void)
{
    static const wchar_t here = 0;
    HMODULE module;
    GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_PIN,
                       &here, &module);
}

/* No header of the SDK has it. */
NTSYSAPI BOOLEAN NTAPI RtlDllShutdownInProgress(void);

bool brt_tls_let_others_run(void)
{
    if (RtlDllShutdownInProgress()) {
        return false;
    }
    Sleep(1);
    return true;
}

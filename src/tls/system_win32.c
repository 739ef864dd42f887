/* What berth-tls needs of Windows. */
#include <windows.h>

/* Before OpenSSL's headers, which undo the macros that clash with their names. */
#include <wincrypt.h>

#include "context.h"
#include "exit.h"

#include <stdlib.h>
#include <string.h>

/* An empty list means every purpose if the last error is CRYPT_E_NOT_FOUND, and none otherwise. */
static bool vouches_for_servers(PCCERT_CONTEXT root)
{
    DWORD size = 0;
    if (!CertGetEnhancedKeyUsage(root, 0, NULL, &size)) {
        return GetLastError() == (DWORD)CRYPT_E_NOT_FOUND;
    }
    CERT_ENHKEY_USAGE *usage = malloc(size);
    SetLastError(0);
    bool found = false;
    if (usage && CertGetEnhancedKeyUsage(root, 0, usage, &size)) {
        found = !usage->cUsageIdentifier && GetLastError() == (DWORD)CRYPT_E_NOT_FOUND;
        for (DWORD i = 0; i < usage->cUsageIdentifier && !found; i++) {
            found = !strcmp(usage->rgpszUsageIdentifier[i], szOID_PKIX_KP_SERVER_AUTH);
        }
    }
    free(usage);
    return found;
}

static bool is_in(HCERTSTORE store, PCCERT_CONTEXT root)
{
    PCCERT_CONTEXT same = store ? CertFindCertificateInStore(store, X509_ASN_ENCODING, 0,
                                                             CERT_FIND_EXISTING, root, NULL)
                                : NULL;
    if (same) {
        CertFreeCertificateContext(same);
    }
    return same;
}

static HCERTSTORE open_store(const wchar_t *name)
{
    return CertOpenStore(CERT_STORE_PROV_SYSTEM_W, 0, 0,
                         CERT_SYSTEM_STORE_CURRENT_USER | CERT_STORE_READONLY_FLAG, name);
}

/* OpenSSL's own default is a folder that was fixed when it was built, which another user of the
 * machine may be able to create. A root that OpenSSL cannot parse is left out. */
bool brt_tls_trust_system(SSL_CTX *ssl_ctx)
{
    HCERTSTORE roots = open_store(L"ROOT");
    if (!roots) {
        return false;
    }
    HCERTSTORE distrusted = open_store(L"Disallowed");
    bool added = true;
    for (PCCERT_CONTEXT root = NULL; (root = CertEnumCertificatesInStore(roots, root));) {
        const unsigned char *bytes = root->pbCertEncoded;
        X509 *parsed = vouches_for_servers(root) && !is_in(distrusted, root)
                           ? d2i_X509(NULL, &bytes, (long)root->cbCertEncoded)
                           : NULL;
        added = added && (!parsed || X509_STORE_add_cert(SSL_CTX_get_cert_store(ssl_ctx), parsed));
        X509_free(parsed);
    }
    if (distrusted) {
        CertCloseStore(distrusted, 0);
    }
    CertCloseStore(roots, 0);
    return added;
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

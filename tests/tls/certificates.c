#include "certificates.h"

#include <openssl/ec.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>
#include <stdlib.h>
#include <string.h>

#define DAY (24L * 3600)
#define P256_BYTES 32

static struct certificate made[16];
static size_t made_count;
static const struct certificate *root, *leaf;

static void extend(X509 *x509, X509 *issuer, int kind, const char *value)
{
    X509V3_CTX context;
    X509V3_set_ctx(&context, issuer, x509, NULL, NULL, 0);
    X509_EXTENSION *extension = X509V3_EXT_conf_nid(NULL, &context, kind, value);
    CHECK(extension && X509_add_ext(x509, extension, -1));
    X509_EXTENSION_free(extension);
}

static void save(BIO *memory, struct scratch *file, bool crlf)
{
    scratch_name(file);
    BIO *out = BIO_new_file(file->path, "wb");
    CHECK(out);
    for (char letter; BIO_read(memory, &letter, 1) == 1;)
        CHECK((!crlf || letter != '\n' || BIO_write(out, "\r", 1) == 1) &&
              BIO_write(out, &letter, 1) == 1);
    BIO_free(out);
}

static void save_both(struct certificate *self, const struct request *request)
{
    BIO *memory = BIO_new(BIO_s_mem());
    CHECK(PEM_write_bio_X509(memory, self->x509));
    CHECK(!request->with_issuer || PEM_write_bio_X509(memory, request->issuer->x509));
    save(memory, &self->chain_file, request->crlf);
    CHECK(PEM_write_bio_PrivateKey(memory, self->key, request->password ? EVP_aes_128_cbc() : NULL,
                                   NULL, 0, NULL, (void *)request->password));
    save(memory, &self->key_file, request->crlf);
    BIO_free(memory);
    self->files = (berth_tls_certificate){self->chain_file.path, self->key_file.path};
}

/* One ECDSA signature in 128 has a half that begins with a zero byte. Wine 8 rejects those. */
static bool has_short_signature(const X509 *x509)
{
    const ASN1_BIT_STRING *bits;
    X509_get0_signature(&bits, NULL, x509);
    const unsigned char *bytes = ASN1_STRING_get0_data(bits);
    ECDSA_SIG *halves = d2i_ECDSA_SIG(NULL, &bytes, ASN1_STRING_length(bits));
    CHECK(halves);
    bool is_short = BN_num_bytes(ECDSA_SIG_get0_r(halves)) < P256_BYTES ||
                    BN_num_bytes(ECDSA_SIG_get0_s(halves)) < P256_BYTES;
    ECDSA_SIG_free(halves);
    return is_short;
}

static void sign(X509 *x509, EVP_PKEY *key)
{
    do {
        CHECK(X509_sign(x509, key, EVP_sha256()));
    } while (EVP_PKEY_is_a(key, "EC") && has_short_signature(x509));
}

const struct certificate *certificate_make(struct request request)
{
    CHECK_LE(made_count, COUNT_OF(made) - 1);
    struct certificate *self = &made[made_count++];
    const struct certificate *issuer = request.issuer ? request.issuer : self;
    self->key = request.rsa_bits ? EVP_PKEY_Q_keygen(NULL, NULL, "RSA", (size_t)request.rsa_bits)
                                 : EVP_PKEY_Q_keygen(NULL, NULL, "EC", "P-256");
    X509 *x509 = self->x509 = X509_new();
    X509_NAME *subject = X509_NAME_new();
    CHECK(self->key && x509 && subject && X509_set_version(x509, X509_VERSION_3));
    CHECK(X509_NAME_add_entry_by_txt(subject, "CN", MBSTRING_UTF8,
                                     (const unsigned char *)request.subject, -1, -1, 0));
    CHECK(X509_set_subject_name(x509, subject) && X509_set_pubkey(x509, self->key));
    X509_NAME_free(subject);
    CHECK(X509_set_issuer_name(x509, X509_get_subject_name(issuer->x509)));
    CHECK(ASN1_INTEGER_set(X509_get_serialNumber(x509), (long)made_count));
    CHECK(X509_gmtime_adj(X509_getm_notBefore(x509), (request.shift_days - 1) * DAY));
    CHECK(X509_gmtime_adj(X509_getm_notAfter(x509), (request.shift_days + 1) * DAY));
    extend(x509, issuer->x509, NID_basic_constraints,
           request.is_authority ? "critical,CA:TRUE" : "CA:FALSE");
    if (request.names)
        extend(x509, issuer->x509, NID_subject_alt_name, request.names);
    if (request.purpose)
        extend(x509, issuer->x509, NID_ext_key_usage, request.purpose);
    sign(x509, issuer->key);
    save_both(self, &request);
    return self;
}

void certificates_remove(void)
{
    while (made_count) {
        struct certificate *self = &made[--made_count];
        X509_free(self->x509);
        EVP_PKEY_free(self->key);
        free(file_take(self->chain_file.path));
        free(file_take(self->key_file.path));
    }
    root = leaf = NULL;
}

const struct certificate *test_root(void)
{
    if (!root)
        root = certificate_make((struct request){"root", .is_authority = true, .crlf = true});
    return root;
}

const struct certificate *test_leaf(void)
{
    if (!leaf)
        leaf = certificate_make(
            (struct request){"leaf", .names = "DNS:localhost,IP:127.0.0.1,IP:::1", test_root()});
    return leaf;
}

berth_tls *server_create(berth_tls_options options)
{
    berth_tls *tls;
    berth_tls_reason reason;
    options.size = sizeof options;
    options.handshake_timeout = options.handshake_timeout ? options.handshake_timeout : AN_HOUR;
    if (!options.certificates) {
        options.certificates = &test_leaf()->files;
        options.certificate_count = 1;
    }
    CHECK_MSG(!berth_tls_create_server(&options, &tls, &reason), "%s", reason.text);
    return tls;
}

berth_tls *client_create(berth_tls_options options)
{
    berth_tls *tls;
    berth_tls_reason reason;
    options.size = sizeof options;
    options.handshake_timeout = options.handshake_timeout ? options.handshake_timeout : AN_HOUR;
    options.ca_file = options.ca_file ? options.ca_file : test_root()->files.chain_file;
    CHECK_MSG(!berth_tls_create_client(&options, &tls, &reason), "%s", reason.text);
    return tls;
}

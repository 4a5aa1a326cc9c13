// Certificates made on the spot, so that none is committed and none goes out of date. A test that
// includes this depends on //:tls.
#pragma once

#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include <concepts>
#include <memory>
#include <stdexcept>
#include <string>

#include <weft/io/tls/credentials.h>

namespace weft::test {

class certificate {
 public:
  // Self-signed. `names` is as in "DNS:localhost,IP:127.0.0.1"; with none it is an authority.
  explicit certificate(const std::string& common_name, const std::string& names = "")
      : certificate(nullptr, common_name, names, 1) {}

  // A negative number of days makes one that has expired.
  [[nodiscard]] certificate issue(const std::string& common_name, const std::string& names = "",
                                  int days = 1) const {
    return {this, common_name, names, days};
  }

  [[nodiscard]] pem public_part() const { return pem::text(chain_); }

  [[nodiscard]] tls_identity identity(const std::string& password = "") const {
    const std::string key = written([&](BIO* to) {
      return PEM_write_bio_PrivateKey(to, key_.get(),
                                      password.empty() ? nullptr : EVP_aes_128_cbc(), nullptr, 0,
                                      nullptr, const_cast<char*>(password.c_str()));
    });
    return {public_part(), pem::text(key), password};
  }

 private:
  certificate(const certificate* issuer, const std::string& common_name, const std::string& names,
              int days) {
    constexpr long day = 86400;
    const certificate& signer = issuer != nullptr ? *issuer : *this;
    X509* const made = own_.get();
    X509_set_version(made, X509_VERSION_3);
    ASN1_INTEGER_set(X509_get_serialNumber(made), 1);
    X509_gmtime_adj(X509_getm_notBefore(made), -7 * day);
    X509_gmtime_adj(X509_getm_notAfter(made), days * day);
    X509_set_pubkey(made, key_.get());
    const std::shared_ptr<X509_NAME> subject(X509_NAME_new(), X509_NAME_free);
    X509_NAME_add_entry_by_txt(subject.get(), "CN", MBSTRING_UTF8,
                               reinterpret_cast<const unsigned char*>(common_name.c_str()), -1, -1,
                               0);
    X509_set_subject_name(made, subject.get());
    X509_set_issuer_name(made, X509_get_subject_name(signer.own_.get()));
    X509_EXTENSION* const extension =
        names.empty()
            ? X509V3_EXT_conf_nid(nullptr, nullptr, NID_basic_constraints, "critical,CA:TRUE")
            : X509V3_EXT_conf_nid(nullptr, nullptr, NID_subject_alt_name, names.c_str());
    X509_add_ext(made, extension, -1);
    X509_EXTENSION_free(extension);
    X509_sign(made, signer.key_.get(), nullptr);
    chain_ = written([&](BIO* to) { return PEM_write_bio_X509(to, made); });
    is_root_ = issuer == nullptr;
    if (!signer.is_root_) chain_ += signer.chain_;
  }

  template <std::invocable<BIO*> Write>
  static std::string written(Write write) {
    const std::shared_ptr<BIO> memory(BIO_new(BIO_s_mem()), BIO_free);
    if (write(memory.get()) != 1) throw std::runtime_error("cannot make a certificate");
    char* text = nullptr;
    const long size = BIO_get_mem_data(memory.get(), &text);
    return {text, static_cast<std::size_t>(size)};
  }

  // Ed25519's signatures all have one length, so a simulated run sends the same sizes each time.
  std::shared_ptr<EVP_PKEY> key_{EVP_PKEY_Q_keygen(nullptr, nullptr, "ED25519"), EVP_PKEY_free};
  std::shared_ptr<X509> own_{X509_new(), X509_free};
  std::string chain_;  // with the intermediates
  bool is_root_ = true;
};

inline const certificate& test_authority() {
  static const certificate made("weft test authority");
  return made;
}

inline const certificate& localhost_certificate() {
  static const certificate made = test_authority().issue("localhost", "DNS:localhost,IP:127.0.0.1");
  return made;
}

}  // namespace weft::test

#include "llama/client/endpoint.hpp"

#include <openssl/x509.h>

#include "base/files.hpp"

namespace bracket {

// An OpenSSL that is linked in looks where the distribution that built it keeps them.
std::string certificate_file(const Endpoint& endpoint) {
  if (!endpoint.ca_file.empty() || is_file(X509_get_default_cert_file()) ||
      std::getenv(X509_get_default_cert_file_env()) != nullptr ||
      std::getenv(X509_get_default_cert_dir_env()) != nullptr)
    return endpoint.ca_file;
  for (const char* file :
       {"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",
        "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"}) {
    if (is_file(file)) return file;
  }
  return "";
}

}  // namespace bracket

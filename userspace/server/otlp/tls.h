/* The TLS settings of a connection to a collector. Its certificate and its name are checked. */
#pragma once

#include <openssl/ssl.h>

#include "userspace/server/otlp/settings.h"

/* Reads the endpoint's files. The caller frees the result with SSL_CTX_free(). */
int tls_context_open(const struct otlp_endpoint *endpoint, SSL_CTX **out, struct diag *d);
/* For one connection to that host. */
SSL *tls_session_new(SSL_CTX *context, const char *host) __attribute__((returns_nonnull));
/* OpenSSL's words for one of its error codes. */
const char *tls_reason(unsigned long error);

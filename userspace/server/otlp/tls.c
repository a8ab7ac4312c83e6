#include "userspace/server/otlp/tls.h"

#include <errno.h>
#include <openssl/err.h>
#include <openssl/x509v3.h>
#include <unistd.h>

/* The static binary runs on systems that keep their authorities elsewhere than Debian does. */
static const char *const authority_bundles[] = {
	"/etc/ssl/certs/ca-certificates.crt",
	"/etc/pki/tls/certs/ca-bundle.crt",
	"/etc/ssl/ca-bundle.pem",
};

const char *tls_reason(unsigned long error)
{
	if (ERR_SYSTEM_ERROR(error))
		return strerror(ERR_GET_REASON(error));
	return ERR_reason_error_string(error) ?: "unknown error";
}

static int refuse_file(const char *what, const char *path, const char *remedy, struct diag *d)
{
	return diag_fail(d, -EINVAL, "cannot use the %s '%.200s' for --otlp: %s; %s", what, path,
			 tls_reason(ERR_peek_error()), remedy);
}

static void trust_system(SSL_CTX *context)
{
	SSL_CTX_set_default_verify_paths(context);
	if (getenv(X509_get_default_cert_file_env()) || getenv(X509_get_default_cert_dir_env()) ||
	    !access(X509_get_default_cert_file(), R_OK))
		return;
	for (size_t i = 0; i < ARRAY_SIZE(authority_bundles); i++)
		if (SSL_CTX_load_verify_file(context, authority_bundles[i]))
			return;
}

static int load_files(SSL_CTX *context, const struct otlp_endpoint *endpoint, struct diag *d)
{
	const char *chain = endpoint->client_certificate, *key = endpoint->client_key;

	if (!endpoint->certificate)
		trust_system(context);
	else if (!SSL_CTX_load_verify_file(context, endpoint->certificate))
		return refuse_file("certificate", endpoint->certificate,
				   "give a PEM file in OTEL_EXPORTER_OTLP_CERTIFICATE", d);
	ERR_clear_error();
	if (!chain != !key)
		return diag_fail(d, -EINVAL,
				 "a client's certificate and key go together; set both "
				 "OTEL_EXPORTER_OTLP_CLIENT_CERTIFICATE and "
				 "OTEL_EXPORTER_OTLP_CLIENT_KEY");
	if (chain && !SSL_CTX_use_certificate_chain_file(context, chain))
		return refuse_file("client certificate", chain,
				   "give a PEM file in OTEL_EXPORTER_OTLP_CLIENT_CERTIFICATE", d);
	if (key && (!SSL_CTX_use_PrivateKey_file(context, key, SSL_FILETYPE_PEM) ||
		    !SSL_CTX_check_private_key(context)))
		return refuse_file("client key", key,
				   "give the certificate's own key, in PEM and with no passphrase",
				   d);
	return 0;
}

int tls_context_open(const struct otlp_endpoint *endpoint, SSL_CTX **out, struct diag *d)
{
	/*
	 * A configuration file could load modules, which the static binary cannot. And a sender
	 * may still be in a handshake as the program exits.
	 */
	OPENSSL_init_ssl(OPENSSL_INIT_NO_LOAD_CONFIG | OPENSSL_INIT_NO_ATEXIT, NULL);

	SSL_CTX *context = SSL_CTX_new(TLS_client_method());

	if (!context)
		out_of_memory();
	SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
	SSL_CTX_set_verify(context, SSL_VERIFY_PEER, NULL);
	/* HTTP has the lengths, and many servers close without TLS's own farewell. */
	SSL_CTX_set_options(context, SSL_OP_IGNORE_UNEXPECTED_EOF);
	/* Else a key's passphrase would be asked for on the terminal. */
	SSL_CTX_set_default_passwd_cb_userdata(context, "");

	int err = load_files(context, endpoint, d);

	ERR_clear_error();
	if (err)
		SSL_CTX_free(context);
	else
		*out = context;
	return err;
}

SSL *tls_session_new(SSL_CTX *context, const char *host)
{
	SSL *session = SSL_new(context);

	if (!session)
		out_of_memory();
	SSL_set_hostflags(session, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
	if (X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(session), host))
		return session;
	if (!SSL_set1_host(session, host))
		out_of_memory();
	SSL_set_tlsext_host_name(session, host);
	return session;
}

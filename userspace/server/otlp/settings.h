/* Where and how to send: the value of --otlp, and the OTEL_* variables. */
#pragma once

#include "core/diag.h"
#include "userspace/report/otlp/message.h"

struct otlp_pair {
	char *key, *value;
};

typedef ARRAY_OF(struct otlp_pair) otlp_pairs;

/* It owns its texts. */
struct otlp_endpoint {
	enum otlp_signal signal;
	char *host; /* an IPv6 address has no brackets. NULL: the signal is not sent */
	uint16_t port;
	bool is_tls;
	char *authority; /* for the Host header */
	char *target; /* the path and the query */
	char *shown; /* the URL without its query, which may hold a key */
	enum otlp_encoding encoding;
	bool is_gzipped;
	uint64_t timeout_ns;
	otlp_pairs headers; /* their values are secrets */
	char *certificate, *client_certificate, *client_key; /* files; NULL: none */
};

struct otlp_settings {
	struct otlp_endpoint endpoints[OTLP_SIGNAL_CNT];
	otlp_pairs attributes; /* of the resource, with service.name if that is given */
	bool sends_unsampled;
};

/* `url` may be "env". The caller releases the settings, also after a failure. */
int otlp_settings_read(const char *url, struct otlp_settings *out, struct diag *d);
void otlp_settings_release(struct otlp_settings *settings);
/* Leaves it all zeroes. */
void otlp_endpoint_release(struct otlp_endpoint *endpoint);

/* NULL if there is none. Keys are compared exactly. */
const char *otlp_pairs_find(const otlp_pairs *pairs, const char *key);

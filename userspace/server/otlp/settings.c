/* No message here quotes a header or a URL, since either may hold a secret. */
#include "userspace/server/otlp/settings.h"

#include <ctype.h>
#include <errno.h>
#include <event2/http.h>
#include <strings.h>

#include "core/clock.h"
#include "core/text.h"
#include "core/typed/quantity.h"
#include "userspace/report/wording/format.h"

#define TIMEOUT_DEFAULT_NS (10 * NS_PER_S)
/* Stands for 0, which is no limit. */
#define TIMEOUT_MAX_NS (NS_PER_S * 24 * 3600)
#define HTTP_PORT 80
#define HTTPS_PORT 443
#define ATTRIBUTE_SZ 1024
#define BLANKS " \t\r\n"

static const struct {
	const char *word, *path;
} signals[OTLP_SIGNAL_CNT] = {
	[OTLP_TRACES] = { "TRACES", "/v1/traces" },
	[OTLP_LOGS] = { "LOGS", "/v1/logs" },
};

struct variable {
	struct figure name;
	char *value; /* NULL if it is not set, or empty */
};

static char *trim(char *text)
{
	size_t sz = strlen(text += strspn(text, BLANKS));

	while (sz && strchr(BLANKS, text[sz - 1]))
		text[--sz] = '\0';
	return text;
}

/* Docker's --env-file keeps the quotes of a value, and a file from Windows its CR. */
static char *clean_copy(const char *text)
{
	char *copy = must_strdup(text), *value = trim(copy);
	size_t sz = strlen(value);

	if (sz >= 2 && strchr("\"'", *value) && value[sz - 1] == *value) {
		value[sz - 1] = '\0';
		value = trim(value + 1);
	}
	value = *value ? must_strdup(value) : NULL;
	free(copy);
	return value;
}

static struct variable read_variable(struct figure name)
{
	return (struct variable){ name, clean_copy(getenv(name.text) ?: "") };
}

static struct variable read_for_signal(enum otlp_signal signal, const char *option)
{
	return read_variable(
		format_figure("OTEL_EXPORTER_OTLP_%s_%s", signals[signal].word, option));
}

static struct variable read_for_all(const char *option)
{
	return read_variable(format_figure("OTEL_EXPORTER_OTLP_%s", option));
}

/* The caller frees the value. */
static struct variable read_option(enum otlp_signal signal, const char *option)
{
	struct variable own = read_for_signal(signal, option);

	return own.value ? own : read_for_all(option);
}

/* Frees the value. */
static bool variable_is(struct variable variable, const char *word)
{
	bool is_equal = variable.value && strcasecmp(variable.value, word) == 0;

	free(variable.value);
	return is_equal;
}

const char *otlp_pairs_find(const otlp_pairs *pairs, const char *key)
{
	array_for_each(pair, pairs)
		if (text_equals(pair->key, key))
			return pair->value;
	return NULL;
}

static void set_pair(otlp_pairs *pairs, const char *key, const char *value)
{
	array_for_each(pair, pairs) {
		if (text_equals(pair->key, key)) {
			free(pair->value);
			pair->value = must_strdup(value);
			return;
		}
	}
	*array_push(pairs) = (struct otlp_pair){ must_strdup(key), must_strdup(value) };
}

static void release_pairs(otlp_pairs *pairs)
{
	array_for_each(pair, pairs) {
		free(pair->key);
		free(pair->value);
	}
	array_free(pairs);
}

static char *percent_decoded(const char *text)
{
	char *decoded = evhttp_uridecode(text, 0, NULL);

	if (!decoded)
		out_of_memory();
	return decoded;
}

static bool take_header(otlp_pairs *headers, char *name, const char *value)
{
	for (char *at = name; *at; at++) {
		if (!isalnum((unsigned char)*at) && !strchr("!#$%&'*+-.^_`|~", *at))
			return false;
		*at = (char)tolower((unsigned char)*at);
	}
	for (const char *at = value; *at; at++)
		if (iscntrl((unsigned char)*at) && *at != '\t')
			return false;
	set_pair(headers, name, value);
	return true;
}

static bool take_attribute(otlp_pairs *attributes, char *key, const char *value)
{
	char valid_key[ATTRIBUTE_SZ], valid_value[ATTRIBUTE_SZ];

	text_copy_valid(valid_key, sizeof(valid_key), key);
	text_copy_valid(valid_value, sizeof(valid_value), value);
	set_pair(attributes, valid_key, valid_value);
	return true;
}

/* "a=1,b=2", with percent signs as in a URL. Frees the value. */
static int parse_pairs(struct variable variable,
		       bool (*take)(otlp_pairs *pairs, char *key, const char *value),
		       otlp_pairs *out, struct diag *d)
{
	char *rest = variable.value;
	int err = 0;

	for (int number = 1; rest && !err; number++) {
		char *value = trim(strsep(&rest, ","));

		if (!*value)
			continue;

		char *key = percent_decoded(trim(strsep(&value, "=")));
		char *decoded = value ? percent_decoded(trim(value)) : NULL;

		if (!*key || !decoded || !take(out, key, trim(decoded)))
			err = diag_fail(
				d, -EINVAL,
				"item %d of %s is not NAME=VALUE; write it as a=1,b=2, with "
				"%%2C for a comma and no line break within a value",
				number, variable.name.text);
		free(decoded);
		free(key);
	}
	free(variable.value);
	return err;
}

/* People paste the URL of one signal where the base is wanted. */
static char *path_below(const char *base, enum otlp_signal signal)
{
	size_t sz = strlen(base);

	while (sz && base[sz - 1] == '/')
		sz--;
	for (size_t i = 0; i < OTLP_SIGNAL_CNT; i++) {
		size_t end_sz = strlen(signals[i].path);

		if (sz >= end_sz && memcmp(base + sz - end_sz, signals[i].path, end_sz) == 0)
			sz -= end_sz;
	}
	return must_format("%.*s%s", (int)sz, base, signals[signal].path);
}

static void take_uri(const struct evhttp_uri *uri, bool is_base, struct otlp_endpoint *out)
{
	const char *host = evhttp_uri_get_host(uri), *query = evhttp_uri_get_query(uri);
	const char *path = evhttp_uri_get_path(uri);
	int port = evhttp_uri_get_port(uri);

	out->host = *host == '[' ? must_format("%.*s", (int)strlen(host) - 2, host + 1)
				 : must_strdup(host);
	out->port = (uint16_t)(port > 0 ? port : out->is_tls ? HTTPS_PORT : HTTP_PORT);
	out->authority = port > 0 ? must_format("%s:%d", host, port) : must_strdup(host);
	out->target = is_base ? path_below(path, out->signal) : must_strdup(*path ? path : "/");
	out->shown =
		must_format("http%s://%s%s", out->is_tls ? "s" : "", out->authority, out->target);
	if (query)
		format_append(&out->target, "?%s", query);
}

/* Frees the value. */
static int parse_url(struct variable url, bool is_base, struct otlp_endpoint *out, struct diag *d)
{
	struct evhttp_uri *uri = url.value ? evhttp_uri_parse(url.value) : NULL;
	const char *scheme = uri ? evhttp_uri_get_scheme(uri) : NULL;
	const char *host = scheme ? evhttp_uri_get_host(uri) : NULL;
	int err = 0;

	out->is_tls = scheme && strcasecmp(scheme, "https") == 0;
	if (!host || !*host || !evhttp_uri_get_port(uri) ||
	    (!out->is_tls && strcasecmp(scheme, "http") != 0))
		err = diag_fail(
			d, -EINVAL,
			"%s is no URL that starts with http:// or https://; give one such as "
			"http://collector:4318",
			url.name.text);
	else if (evhttp_uri_get_userinfo(uri))
		err = diag_fail(d, -EINVAL,
				"%s has a user or a password in it; put those in "
				"OTEL_EXPORTER_OTLP_HEADERS, as Authorization=Basic%%20BASE64",
				url.name.text);
	else
		take_uri(uri, is_base, out);
	if (uri)
		evhttp_uri_free(uri);
	free(url.value);
	return err;
}

/* With "env", a signal that has no endpoint is not sent: there is no default. */
static int read_url(const char *given, struct otlp_endpoint *out, struct diag *d)
{
	struct variable url = { format_figure("the value of --otlp"), clean_copy(given) };

	if (!url.value || strcasecmp(url.value, "env") != 0)
		return parse_url(url, true, out, d);
	free(url.value);
	url = read_for_signal(out->signal, "ENDPOINT");
	if (url.value)
		return parse_url(url, false, out, d);
	url = read_for_all("ENDPOINT");
	return url.value ? parse_url(url, true, out, d) : 0;
}

/* One of two words. `*is_other` is false where the variable is not set. Frees the value. */
static int parse_choice(struct variable variable, const char *usual, const char *other,
			bool *is_other, struct diag *d)
{
	const char *word = variable.value ?: usual;
	int err = 0;

	*is_other = strcasecmp(word, other) == 0;
	if (!*is_other && strcasecmp(word, usual) != 0)
		err = diag_fail(d, -EINVAL,
				"%s is '%.40s', which loopscope cannot send; set it to %s or %s%s",
				variable.name.text, word, usual, other,
				strcasecmp(word, "grpc")
					? ""
					: ", and give the collector's HTTP port, usually 4318");
	free(variable.value);
	return err;
}

static int parse_timeout(struct variable variable, uint64_t *out_ns, struct diag *d)
{
	uint64_t ns = TIMEOUT_DEFAULT_NS;
	int err = 0;

	if (variable.value && time_length_parse(variable.value, NS_PER_MS, &ns))
		err = diag_fail(
			d, -EINVAL,
			"%s is '%.40s', which is no length of time; give milliseconds, as in "
			"10000",
			variable.name.text, variable.value);
	*out_ns = MIN(ns ?: TIMEOUT_MAX_NS, TIMEOUT_MAX_NS);
	free(variable.value);
	return err;
}

static int read_endpoint(const char *url, struct otlp_endpoint *out, struct diag *d)
{
	enum otlp_signal signal = out->signal;
	bool is_json = false, is_plain = false;

	if (variable_is(read_variable(format_figure("OTEL_%s_EXPORTER", signals[signal].word)),
			"none"))
		return 0;

	int err = read_url(url, out, d);

	if (err || !out->host)
		return err;
	err = parse_choice(read_option(signal, "PROTOCOL"), "http/protobuf", "http/json", &is_json,
			   d);
	err = err ?: parse_choice(read_option(signal, "COMPRESSION"), "gzip", "none", &is_plain, d);
	err = err ?: parse_timeout(read_option(signal, "TIMEOUT"), &out->timeout_ns, d);
	err = err ?: parse_pairs(read_option(signal, "HEADERS"), take_header, &out->headers, d);
	out->encoding = is_json ? OTLP_JSON : OTLP_PROTOBUF;
	out->is_gzipped = !is_plain;
	out->certificate = read_option(signal, "CERTIFICATE").value;
	out->client_certificate = read_option(signal, "CLIENT_CERTIFICATE").value;
	out->client_key = read_option(signal, "CLIENT_KEY").value;
	return err;
}

int otlp_settings_read(const char *url, struct otlp_settings *out, struct diag *d)
{
	struct variable service = read_variable(format_figure("OTEL_SERVICE_NAME"));
	char service_key[] = "service.name";
	bool sends = false;

	*out = (struct otlp_settings){
		.sends_unsampled = variable_is(read_variable(format_figure("OTEL_TRACES_SAMPLER")),
					       "always_on"),
	};

	int err = parse_pairs(read_variable(format_figure("OTEL_RESOURCE_ATTRIBUTES")),
			      take_attribute, &out->attributes, d);

	if (service.value)
		take_attribute(&out->attributes, service_key, service.value);
	free(service.value);
	for (enum otlp_signal signal = 0; signal < OTLP_SIGNAL_CNT && !err; signal++) {
		out->endpoints[signal].signal = signal;
		err = read_endpoint(url, &out->endpoints[signal], d);
		sends |= out->endpoints[signal].host != NULL;
	}
	if (!err && !sends)
		return diag_fail(d, -EINVAL,
				 "--otlp has nowhere to send; give it a URL or set "
				 "OTEL_EXPORTER_OTLP_ENDPOINT, and do not set both "
				 "OTEL_TRACES_EXPORTER and OTEL_LOGS_EXPORTER to none");
	return err;
}

void otlp_endpoint_release(struct otlp_endpoint *endpoint)
{
	free(endpoint->host);
	free(endpoint->authority);
	free(endpoint->target);
	free(endpoint->shown);
	release_pairs(&endpoint->headers);
	free(endpoint->certificate);
	free(endpoint->client_certificate);
	free(endpoint->client_key);
	*endpoint = (struct otlp_endpoint){ 0 };
}

void otlp_settings_release(struct otlp_settings *settings)
{
	for (size_t i = 0; i < OTLP_SIGNAL_CNT; i++)
		otlp_endpoint_release(&settings->endpoints[i]);
	release_pairs(&settings->attributes);
}

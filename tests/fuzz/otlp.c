/* The input is a collector's answer, its Retry-After, and the URL and each variable of --otlp. */
#include <unistr.h>

#include "tests/fuzz/fuzz.h"
#include "userspace/server/otlp/reply.h"

static void prepare(void)
{
	static const char *const seeds[] = {
		"\x0a\x0b\x08\x02\x12\x07too old",
		"{\"partialSuccess\":{\"rejectedSpans\":\"2\",\"errorMessage\":\"a\"}}",
		"{\"message\":\"b\"}",
		"Sun, 06 Nov 2094 08:49:37 GMT",
		"https://[::1]:4318/a/v1/logs/?b=c",
		"\"a = b%2Cc, d=\"",
	};

	for (size_t i = 0; i < ARRAY_SIZE(seeds); i++)
		fuzz_seed(seeds[i], strlen(seeds[i]));
}

/* Reading the settings connects to nothing. */
static void read_settings(const char *url, const char *variable, const char *value)
{
	struct otlp_settings settings;
	struct diag d;

	setenv(variable, value, 1);
	if (!otlp_settings_read(url, &settings, &d)) {
		fuzz_require(!strpbrk(settings.endpoints[0].target ?: "", " \r\n"));
		array_for_each(header, &settings.endpoints[0].headers)
			fuzz_require(!strpbrk(header->key, " :\r\n") &&
				     !strpbrk(header->value, "\r\n"));
	}
	otlp_settings_release(&settings);
	unsetenv(variable);
}

static void run(const char *data, size_t sz)
{
	for (int i = 0; i < 4; i++) {
		struct otlp_endpoint endpoint = { .encoding = i % 2 ? OTLP_JSON : OTLP_PROTOBUF,
						  .target = "/v1/traces?key=secret" };
		struct otlp_reply reply =
			otlp_reply_read(&endpoint, i / 2 ? 400 : 200, (const uint8_t *)data, sz);

		fuzz_require(!u8_check((const uint8_t *)reply.message, strlen(reply.message)));
	}
	fuzz_require(otlp_retry_after_ns(data, NS_PER_S, NS_PER_S) <= NS_PER_S);
	read_settings(data, "OTEL_SERVICE_NAME", data);
	read_settings("http://127.0.0.1:1", "OTEL_EXPORTER_OTLP_HEADERS", data);
	read_settings("http://127.0.0.1:1", "OTEL_RESOURCE_ATTRIBUTES", data);
}

const struct harness otlp_harness = { "otlp", prepare, run, NULL };

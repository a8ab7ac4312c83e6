/* The parsers that --otlp depends on, and the spans of rarer requests. Nothing here connects. */
#include <inttypes.h>
#include <unistr.h>

#include "tests/unit/support/seeded.h"
#include "tests/unit/support/unit.h"
#include "userspace/report/otlp/records.h"
#include "userspace/report/wording/format.h"
#include "userspace/requests/http2/head.h"
#include "userspace/requests/protocols/http_stream.h"
#include "userspace/server/otlp/reply.h"

#define TRACE "4bf92f3577b34da6a3ce929d0e0e4736"
#define URL "http://127.0.0.1:1"

static void any_parent_and_flags_are_read(void **state)
{
	struct seeded random = { 1 };

	(void)state;
	for (int i = 0; i < 1000; i++) {
		uint64_t id = (seeded_next(&random) >> seeded_below(&random, 64)) ?: 1;
		unsigned int flags = (unsigned int)seeded_below(&random, 256);
		struct message_head head = { 0 };

		assert_true(take_traceparent(
			format_figure("00-" TRACE "-%016" PRIx64 "-%02X", id, flags).text, &head));
		assert_int_equal(head.parent.span_id, id);
		assert_int_equal(head.parent.flags, flags);
	}
}

static void a_bad_parent_is_none(void **state)
{
	static const char *const ends[] = { "0000000000000000-01", "00f067aa0ba902bx-01",
					    "00f067aa0ba902b7-0x", "00f067aa0ba902b7001",
					    "00f067aa0ba902b7-011" };

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(ends); i++) {
		struct message_head head = { .parent = { 1, 1 } };

		assert_true(
			take_traceparent(format_figure("00-" TRACE "-%s", ends[i]).text, &head));
		assert_int_equal(head.parent.span_id + head.parent.flags, 0);
	}
}

static void http2_has_a_parent_too(void **state)
{
	const struct http2_record record = { .fields = { .method = "GET",
							 .target = "/",
							 .traceparent = "00-" TRACE
									"-00f067aa0ba902b7-03" } };
	struct message_head head;

	(void)state;
	assert_true(http2_read_request(&record, &head));
	assert_int_equal(head.parent.span_id, 0x00f067aa0ba902b7);
	assert_int_equal(head.parent.flags, 3);
}

static bool has_room(void *context, enum otlp_signal signal, size_t cnt)
{
	(void)context, (void)signal, (void)cnt;
	return true;
}

/* A line for each span: its name, and the attributes that the conventions define. */
static void write_down(void *context, enum otlp_signal signal, byte_list record)
{
	cJSON *span = cJSON_Parse((const char *)record.items), *attribute;

	assert_int_equal(signal, OTLP_TRACES);
	format_append(context, "%s:", cJSON_GetObjectItem(span, "name")->valuestring);
	cJSON_ArrayForEach(attribute, cJSON_GetObjectItem(span, "attributes"))
	{
		const char *key = cJSON_GetObjectItem(attribute, "key")->valuestring;

		if (!strstr(key, "loopscope.") && !strstr(key, "thread."))
			format_append(context, " %s=%s", key,
				      cJSON_GetObjectItem(attribute, "value")->child->valuestring);
	}
	format_append(context, "\n");
	cJSON_Delete(span);
	array_free(&record);
}

static void assert_spans(const struct kept_request *request, const char *expected)
{
	char *text = NULL;

	otlp_trace_request(&(struct otlp_outlet){ { OTLP_JSON },
						  .make_room = has_room,
						  .take = write_down,
						  .context = &text },
			   request);
	assert_string_equal(text, expected);
	free(text);
}

static void grpc_and_databases_follow_their_conventions(void **state)
{
	struct call_use_event calls[] = {
		{ .name = { "grpc", "prices:50051",
			    .statement = "gRPC prices:50051/shop.Prices/Get" } },
		{ .name = { "postgresql", "[::1]:5432", "SELECT ? FROM a", .is_database = true },
		  .failed_cnt = 1 },
		{ .name = { "redis", "/run/redis.sock", STATEMENT_OTHERS, .is_database = true } },
	};

	(void)state;
	assert_spans(
		&(struct kept_request){
			.label = { TRACE, .name = { GRPC_METHOD, "/shop.Orders/List" } },
			.status = GRPC_STATUS_BASE + 14,
			.failed = true,
			.calls = { calls, ARRAY_SIZE(calls) } },
		"shop.Orders/List: rpc.system.name=grpc rpc.method=shop.Orders/List "
		"rpc.status_code=UNAVAILABLE error.type=UNAVAILABLE\n"
		"shop.Prices/Get: server.address=prices server.port=50051 rpc.system.name=grpc "
		"rpc.method=shop.Prices/Get\n"
		"SELECT: db.system.name=postgresql db.query.text=SELECT ? FROM a "
		"db.query.summary=SELECT server.address=::1 server.port=5432 error.type=_OTHER\n"
		"redis: db.system.name=redis server.address=/run/redis.sock\n");
}

static void an_odd_method_names_no_span(void **state)
{
	(void)state;
	assert_spans(
		&(struct kept_request){
			.label = { TRACE, "/graphql", { "PURGE", "/graphql (Orders)" } },
			.outcome = REQUEST_ABORTED,
			.failed = true },
		"HTTP /graphql (Orders): http.request.method=_OTHER "
		"http.request.method_original=PURGE http.route=/graphql url.path=/graphql "
		"url.scheme=http error.type=aborted\n");
}

static void urls_give_their_parts(void **state)
{
	static const struct {
		const char *url, *host, *authority, *target;
		uint16_t port;
	} rows[] = {
		{ "https://a.example", "a.example", "a.example", "/v1/logs", 443 },
		{ "http://[::1]:4318/otlp//", "::1", "[::1]:4318", "/otlp/v1/logs", 4318 },
		{ " 'http://a/v1/traces/?k=v'\r", "a", "a", "/v1/logs?k=v", 80 },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
		struct otlp_settings settings;
		const struct otlp_endpoint *logs = &settings.endpoints[OTLP_LOGS];

		assert_int_equal(otlp_settings_read(rows[i].url, &settings, &(struct diag){ 0 }),
				 0);
		assert_string_equal(logs->host, rows[i].host);
		assert_string_equal(logs->authority, rows[i].authority);
		assert_string_equal(logs->target, rows[i].target);
		assert_int_equal(logs->port, rows[i].port);
		assert_null(strchr(logs->shown, '?'));
		otlp_settings_release(&settings);
	}
}

static void any_encoded_header_comes_back(void **state)
{
	struct seeded random = { 2 };

	(void)state;
	for (int i = 0; i < 300; i++) {
		char value[20] = "", *variable = must_strdup("a=1, X-Key = ");
		struct otlp_settings settings;

		for (size_t at = 0, sz = seeded_below(&random, sizeof(value)); at < sz; at++) {
			value[at] = (char)('!' + seeded_below(&random, '~' - '!' + 1));
			if (strchr(",%", value[at]) || seeded_below(&random, 2))
				format_append(&variable, "%%%02x", value[at]);
			else
				format_append(&variable, "%c", value[at]);
		}
		setenv("OTEL_EXPORTER_OTLP_HEADERS", variable, 1);
		assert_int_equal(otlp_settings_read(URL, &settings, &(struct diag){ 0 }), 0);
		assert_string_equal(otlp_pairs_find(&settings.endpoints[0].headers, "x-key"),
				    value);
		otlp_settings_release(&settings);
		free(variable);
	}
	unsetenv("OTEL_EXPORTER_OTLP_HEADERS");
}

static void damaged_replies_give_valid_text(void **state)
{
	/* It starts with a field that is not known. */
	static const uint8_t whole[] = "\x18\x05\x0a\x0b\x12\x07too old\x08\x02";
	const struct otlp_endpoint endpoint = { .target = "/" };
	struct otlp_reply reply = otlp_reply_read(&endpoint, 200, whole, sizeof(whole) - 1);
	struct seeded random = { 3 };

	(void)state;
	assert_int_equal(reply.rejected_cnt, 2);
	assert_string_equal(reply.message, "too old");
	for (int i = 0; i < 5000; i++) {
		size_t sz = 1 + seeded_below(&random, sizeof(whole));
		uint8_t *body = must_copy(whole, sz);

		seeded_damage(&random, body, sz, 2);
		reply = otlp_reply_read(&endpoint, i % 2 ? 200 : 400, body, sz);
		assert_null(u8_check((const uint8_t *)reply.message, strlen(reply.message)));
		assert_true(i % 2 || !reply.rejected_cnt);
		free(body);
	}
}

static void retry_after_is_seconds_or_a_date(void **state)
{
	static const struct {
		const char *header;
		uint64_t seconds;
	} rows[] = {
		{ " 7 ", 7 },
		{ "99999999999999999999999", 300 },
		{ "Sun, 06 Nov 1994 08:49:37 GMT", 30 },
		{ "Sun, 06 Nov 1994 08:00:00 GMT", 0 },
		{ "-5", 0 },
		{ "", 0 },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(rows); i++)
		assert_int_equal(
			otlp_retry_after_ns(rows[i].header, 784111747 * NS_PER_S, 300 * NS_PER_S),
			rows[i].seconds * NS_PER_S);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(any_parent_and_flags_are_read),
		cmocka_unit_test(a_bad_parent_is_none),
		cmocka_unit_test(http2_has_a_parent_too),
		cmocka_unit_test(grpc_and_databases_follow_their_conventions),
		cmocka_unit_test(an_odd_method_names_no_span),
		cmocka_unit_test(urls_give_their_parts),
		cmocka_unit_test(any_encoded_header_comes_back),
		cmocka_unit_test(damaged_replies_give_valid_text),
		cmocka_unit_test(retry_after_is_seconds_or_a_date),
	};

	/* The machine may have OTEL_* variables of its own. */
	clearenv();
	return cmocka_run_group_tests(tests, NULL, NULL);
}

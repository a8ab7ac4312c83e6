#include <stdio.h>

#include "core/clock.h"
#include "core/route.h"
#include "tests/unit/support/seeded.h"
#include "tests/unit/support/traffic_stage.h"
#include "tests/unit/support/unit.h"
#include "userspace/requests/http2/arrivals.h"
#include "userspace/requests/http2/head.h"

#define SERVER 3
#define CLIENT FIRST_OUTBOUND_FD
#define CANCEL 8
#define IN_JAVASCRIPT .beginning.js_entry_sp = 1

/* A session's address is its descriptor. */
#define PLAY(ms, fd, id, what, ...)                                                             \
	script_record(ms, RECORD_HTTP2,                                                         \
		      &(struct http2_record){                                                   \
			      .session = (fd), .stream_id = (id), .step = (what), __VA_ARGS__ } \
			       .header)
/* NOLINTBEGIN(bugprone-macro-parentheses): only a bare literal fills an array */
#define ASK(ms, id, path)                                         \
	PLAY(ms, SERVER, id, HTTP2_GOT_REQUEST, .ends_stream = 1, \
	     .fields = { "GET", .target = path })
#define CALL(ms, id, path)                                                    \
	PLAY(ms, CLIENT, id, HTTP2_GAVE_REQUEST, IN_JAVASCRIPT, .is_grpc = 1, \
	     .fields = { "POST", .authority = "db", .target = path })
/* NOLINTEND(bugprone-macro-parentheses) */

static void read_from(int ms, int fd)
{
	script_read(ms, fd, "\1frames");
}

static void answer(int ms, uint32_t id)
{
	PLAY(ms, SERVER, id, HTTP2_GAVE_HEADERS, IN_JAVASCRIPT, .fields.status = "200");
	PLAY(ms, SERVER, id, HTTP2_STREAM_CLOSED, .error_code = 0);
}

static void streams_end_out_of_order_and_with_their_write(void **state)
{
	(void)state;
	script_begin(all_protocols);
	read_from(0, SERVER);
	ASK(0, 101, "/a?secret");
	ASK(0, 103, "/b");
	answer(5, 99);
	answer(10, 103);
	script_write(12, SERVER, "\1");
	answer(30, 101);
	script_expect(40, "/b 200 12ms; /a 200 30ms; ");
}

static void each_frame_of_a_read_has_its_own_callback(void **state)
{
	(void)state;
	script_begin(all_protocols);
	read_from(0, SERVER);
	ASK(0, 1, "/before");
	ASK(1, 3, "/guilty");
	script_stall(1, 101);
	ASK(101, 5, "/after");
	for (uint32_t id = 1; id <= 5; id += 2)
		answer(102, id);
	script_expect(110, "blame /guilty 100ms; /before 200 102ms; /guilty 200 102ms; "
			   "/after 200 102ms; ");
}

static void resets_and_closed_connections_abort(void **state)
{
	(void)state;
	script_begin(all_protocols);
	read_from(0, SERVER);
	ASK(0, 1, "/left");
	ASK(0, 3, "/stream");
	ASK(0, 5, "/broken");
	ASK(0, 7, "/open");
	PLAY(1, SERVER, 3, HTTP2_GAVE_HEADERS, .fields.status = "200");
	PLAY(1, SERVER, 5, HTTP2_GAVE_HEADERS, .fields.status = "200");
	read_from(10, SERVER);
	for (uint32_t id = 1; id <= 3; id += 2) {
		PLAY(10, SERVER, id, HTTP2_GOT_RESET, .error_code = 0);
		PLAY(10, SERVER, id, HTTP2_STREAM_CLOSED, .error_code = CANCEL);
	}
	PLAY(15, SERVER, 5, HTTP2_STREAM_CLOSED, .error_code = CANCEL);
	script_call(20, SERVER, TRANSFER_CLOSE, "", NULL);
	script_expect(30, "/left 0 10ms aborted; /stream 200 10ms; /broken 200 15ms aborted; "
			  "/open 0 20ms aborted; ");
}

static void what_cannot_be_followed_is_counted(void **state)
{
	(void)state;
	script_begin(all_protocols);
	read_from(0, SERVER);
	ASK(0, 1, "/a");
	PLAY(1, SERVER, 3, HTTP2_GOT_REQUEST, .ends_stream = 1);
	PLAY(2, SERVER, 1, HTTP2_STREAM_CLOSED, .lost_cnt = 1);
	script_expect(10, "lost 2; ");
}

static void a_followed_connection_is_not_counted(void **state)
{
	(void)state;
	script_begin(all_protocols);
	script_read(0, SERVER, "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n");
	PLAY(0, SERVER, 0, HTTP2_GOT_SETTINGS, .error_code = 0);
	script_expect(10, "");
}

static void calls_are_charged_to_their_own_requests(void **state)
{
	(void)state;
	script_begin(all_protocols);
	read_from(0, SERVER);
	ASK(0, 1, "/a");
	CALL(0, 11, "/s.S/Slow");
	ASK(0, 3, "/b");
	CALL(0, 13, "/s.S/Quick");
	read_from(20, CLIENT);
	PLAY(20, CLIENT, 13, HTTP2_GOT_HEADERS, .ends_stream = 1, .fields.status = "200");
	answer(20, 3);
	read_from(80, CLIENT);
	PLAY(80, CLIENT, 11, HTTP2_GOT_HEADERS, .fields.status = "200");
	PLAY(80, CLIENT, 11, HTTP2_GOT_HEADERS, .ends_stream = 1, .fields.grpc_status = "14");
	answer(80, 1);
	script_expect(90, "slow http db/s.S/Slow 80ms 5xx; [db/s.S/Quick 20ms] /b 200 20ms; "
			  "[db/s.S/Slow 80ms] /a 200 80ms; ");
}

static void an_outgoing_stream_is_not_slow(void **state)
{
	(void)state;
	script_begin(all_protocols);
	CALL(0, 1, "/s.S/Watch");
	CALL(0, 3, "/s.S/Hang");
	CALL(0, 5, "/s.S/Cancelled");
	PLAY(100, CLIENT, 5, HTTP2_STREAM_CLOSED, .error_code = CANCEL);
	read_from(500, CLIENT);
	PLAY(500, CLIENT, 1, HTTP2_GOT_DATA, .ends_stream = 0);
	read_from(3000, CLIENT);
	PLAY(3000, CLIENT, 1, HTTP2_GOT_HEADERS, .ends_stream = 1, .fields.grpc_status = "0");
	script_expect(4000, "slow http db/s.S/Cancelled 100ms given up; "
			    "slow http db/s.S/Hang 4000ms open; ");
}

/* Segments of random frames pile up unread, and are read at once. */
static void each_frame_gets_the_time_of_its_segment(void **state)
{
	static const uint32_t overheads[] = { 0, 21, 22, 29 };
	struct seeded random = { 1 };

	(void)state;
	for (size_t round = 0; round < 200; round++) {
		uint32_t overhead_sz = overheads[round % ARRAY_SIZE(overheads)];
		uint32_t sizes[100], wire_sz = 0, plain_sz = 0;
		struct arrivals arrivals = { 0 };

		arrivals_see_read(&arrivals, 50 + overhead_sz, 1, overhead_sz);
		arrivals_see_parsed(&arrivals, 50);
		for (size_t i = 0; i < ARRAY_SIZE(sizes); wire_sz += sizes[i++] + overhead_sz) {
			sizes[i] = 9 + (uint32_t)seeded_below(&random, 300);
			/* A sender that misses the acknowledgement repeats the segment before. */
			if (i && !seeded_below(&random, 4))
				arrivals_add_later(&arrivals, wire_sz, 1);
			if (i)
				arrivals_add_later(&arrivals, wire_sz, 100 + i);
		}
		arrivals_see_read(&arrivals, wire_sz, 100, overhead_sz);
		for (size_t i = 0; i < ARRAY_SIZE(sizes); plain_sz += sizes[i++])
			assert_int_equal(arrivals_time_of(&arrivals, plain_sz + sizes[i] / 2),
					 100 + i);
		array_free(&arrivals.later);
	}
}

static void only_a_full_read_hands_on_its_last_arrival(void **state)
{
	struct arrivals arrivals = { 0 };

	(void)state;
	arrivals_add_later(&arrivals, 60000, 2);
	arrivals_add_later(&arrivals, 70000, 3);
	arrivals_see_read(&arrivals, 65536, 1, false);
	assert_int_equal(arrivals_time_of(&arrivals, 65000), 2);
	arrivals_see_read(&arrivals, 10000, 0, false);
	assert_int_equal(arrivals_time_of(&arrivals, 10), 2);
	assert_int_equal(arrivals_time_of(&arrivals, 9000), 3);
	arrivals_see_read(&arrivals, 100, 0, false);
	assert_int_equal(arrivals_time_of(&arrivals, 10), 0);
	array_free(&arrivals.later);
}

static void a_refusal_of_grpc_is_no_failure(void **state)
{
	static const struct {
		struct http2_fields fields;
		bool has_failed;
	} cases[] = {
		{ { .grpc_status = "0" }, false },
		{ { .grpc_status = "2" }, true },
		{ { .grpc_status = "3" }, false },
		{ { .grpc_status = "4" }, true },
		{ { .grpc_status = "5" }, false },
		{ { .grpc_status = "8" }, true },
		{ { .grpc_status = "14" }, true },
		{ { .grpc_status = "16" }, false },
		{ { .grpc_status = "99" }, true },
		{ { .status = "503", .grpc_status = "5" }, true },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		unsigned int status =
			http2_read_status(&(struct http2_record){ .fields = cases[i].fields }, 200);

		assert_int_equal(request_has_failed(REQUEST_ANSWERED, status), cases[i].has_failed);
	}
}

static void a_request_id_stands_in_for_a_trace_id(void **state)
{
	struct http2_record record = { .fields = { "GET", .request_id = "req-7", .target = "/" } };
	struct message_head head;

	(void)state;
	http2_read_request(&record, &head);
	assert_string_equal(head.trace_id, "req-7");
	snprintf(record.fields.traceparent, sizeof(record.fields.traceparent), "00-%032d-%016d-01",
		 1, 2);
	http2_read_request(&record, &head);
	assert_string_equal(head.trace_id, "00000000000000000000000000000001");
	assert_string_equal(head.request_id, "req-7");
}

static void any_bytes_make_a_printable_head(void **state)
{
	struct seeded random = { 2 };

	(void)state;
	for (size_t round = 0; round < 2000; round++) {
		struct http2_record record = { .is_grpc = round % 2 };
		struct message_head head;

		seeded_fill(&random, &record.fields, sizeof(record.fields));
		record.fields.target[0] = '/';
		http2_read_request(&record, &head);
		assert_null(strchr(head.path, '?'));
		assert_null(strchr(head.host, '@'));
		for (const char *letter = head.path; *letter; letter++)
			assert_true(isgraph((unsigned char)*letter));
		assert_true(http2_read_status(&record, 0) < 2 * GRPC_STATUS_BASE);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(streams_end_out_of_order_and_with_their_write),
		cmocka_unit_test(each_frame_of_a_read_has_its_own_callback),
		cmocka_unit_test(resets_and_closed_connections_abort),
		cmocka_unit_test(what_cannot_be_followed_is_counted),
		cmocka_unit_test(a_followed_connection_is_not_counted),
		cmocka_unit_test(calls_are_charged_to_their_own_requests),
		cmocka_unit_test(an_outgoing_stream_is_not_slow),
		cmocka_unit_test(each_frame_gets_the_time_of_its_segment),
		cmocka_unit_test(only_a_full_read_hands_on_its_last_arrival),
		cmocka_unit_test(a_refusal_of_grpc_is_no_failure),
		cmocka_unit_test(a_request_id_stands_in_for_a_trace_id),
		cmocka_unit_test(any_bytes_make_a_printable_head),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

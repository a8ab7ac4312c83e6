/* HTTP messages, cut at any place, and seen only in part. */
#include "userspace/requests/protocols/http_stream.h"

#include <stdio.h>
#include <string.h>

#include "core/memory.h"
#include "tests/unit/support/seeded.h"
#include "tests/unit/support/unit.h"

#define TRACE_ID "4bf92f3577b34da6a3ce929d0e0e4736"
#define CHUNKED "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"

/* Writes down each head, and a mark for each other step that matters. */
struct reader {
	struct http_stream stream;
	char log[1024];
};

static void feed_input(struct reader *reader, struct wire_bytes input)
{
	static const char *const marks[] = {
		[MESSAGE_BEGIN] = "",	   [MESSAGE_END] = ";",	  [MESSAGE_ENDED_BEFORE] = "<;",
		[MESSAGE_MALFORMED] = "!", [MESSAGE_OTHER] = "?", [MESSAGE_HTTP2] = "2",
		[MESSAGE_UNSEEN] = "~"
	};
	const struct message_head *head = &reader->stream.head;

	for (enum message_step step; (step = http_stream_next(&reader->stream, &input));) {
		size_t used = strlen(reader->log), room = sizeof(reader->log) - used;

		if (step != MESSAGE_HEAD)
			snprintf(reader->log + used, room, "%s", marks[step]);
		else if (reader->stream.of_responses)
			snprintf(reader->log + used, room, "%u", head->status);
		else
			snprintf(reader->log + used, room, "%s %s %s", head->method, head->path,
				 head->trace_id);
	}
}

static void feed(struct reader *reader, const char *text, size_t unseen_sz)
{
	feed_input(reader,
		   (struct wire_bytes){ text, strlen(text), .sz = strlen(text) + unseen_sz });
}

static void assert_at_any_cuts(bool of_responses, const char *text, const char *expected)
{
	struct seeded random = { 1 };

	for (int round = 0; round < 300; round++) {
		struct reader reader = { .stream.of_responses = of_responses };

		for (size_t at = 0, sz; text[at]; at += sz) {
			sz = 1 + seeded_below(&random, MIN(strlen(text + at), 1U << round % 10));
			feed_input(&reader, (struct wire_bytes){ text + at, sz, .sz = sz });
		}
		assert_string_equal(reader.log, expected);
	}
}

static void finds_requests_wherever_they_are_cut(void **state)
{
	(void)state;
	assert_at_any_cuts(
		false,
		"GET /a?secret HTTP/1.1\r\nX-Request-ID: ignored\r\nEmpty:\r\nTraceParent:  "
		"00-" TRACE_ID "-00f067aa0ba902b7-01\r\n\r\n"
		"POST /b;jsessionid=1 HTTP/1.1\r\nContent-Length: 18\r\n\r\nGET /no HTTP/1.1\r\n"
		"\r\nQUERY http://user:secret@host/c#d HTTP/1.1\r\nx-request-id: r 1 \r\n"
		"traceparent: 00-bad\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nab\r\n0\r\n"
		"x-request-id: trailer\r\n\r\n"
		"OPTIONS * HTTP/1.0\r\nx-request-identity: no\r\n\r\n",
		"GET /a " TRACE_ID ";POST /b ;QUERY /c r%201;OPTIONS * ;");
}

static void finds_responses_wherever_they_are_cut(void **state)
{
	(void)state;
	assert_at_any_cuts(true,
			   "HTTP/1.1 100 Continue\r\n\r\n" CHUNKED "5\r\n0\r\n\r\n\r\n0\r\n\r\n"
			   "HTTP/1.1 304 Not Modified\r\nContent-Length: 9\r\n\r\n"
			   "HTTP/1.1 503 Busy\r\nContent-Length: 2\r\n\r\nno",
			   "100;200;304;503;");
}

static void counts_through_bodies_that_were_not_copied(void **state)
{
	struct reader reader = { 0 };

	(void)state;
	feed(&reader, "PUT /big HTTP/1.1\r\nContent-Length: 300002\r\n\r\nab", 100000);
	feed(&reader, "", 199999);
	assert_string_equal(reader.log, "PUT /big ");
	feed(&reader, "", 1);
	feed(&reader, "GET /next HTTP/1.1\r\n\r\n", 0);
	assert_string_equal(reader.log, "PUT /big ;GET /next ;");
}

static void ends_unseen_chunks_by_their_tail_or_the_next_message(void **state)
{
	struct reader reader = { .stream.of_responses = true };

	(void)state;
	feed(&reader, CHUNKED "1\r\na\r\n", 9000);
	feed_input(&reader, (struct wire_bytes){ "0\r\n\r\n", 0, 50, .tail_sz = 5 });
	feed(&reader, "HTTP/1.1 201 Created\r\nSet-Cookie: long", 9000);
	assert_true(http_stream_has_no_end(&reader.stream));
	feed(&reader, "HTTP/1.1 204 No Content\r\n\r\n", 0);
	assert_string_equal(reader.log, "200;201<;204;");
}

static void follows_chunks_that_come_one_at_a_time(void **state)
{
	struct reader reader = { .stream.of_responses = true };

	(void)state;
	feed(&reader, CHUNKED "1000\r\n", 0x1000 + 2);
	feed_input(&reader,
		   (struct wire_bytes){ "1000\r\n\r\n0\r\n\r\n", 6, 6 + 0x1000 + 2, .tail_sz = 7 });
	assert_string_equal(reader.log, "200");
	feed(&reader, "0\r\n\r\n", 0);
	assert_string_equal(reader.log, "200;");
}

static void finds_trailers_and_pipelined_requests_in_a_tail(void **state)
{
	static const char start[] = "PUT /big HTTP/1.1\r\nContent-Length: 20000\r\n\r\n";
	struct seeded random = { 1 };

	(void)state;
	for (int round = 0; round < 300; round++) {
		struct reader requests = { 0 }, responses = { .stream.of_responses = true };
		int front = (int)seeded_below(&random, 99), back = (int)seeded_below(&random, 99);
		char text[512];
		size_t sz = (size_t)sprintf(text, "%s%*s%*sGET /next HTTP/1.1\r\n\r\n", start,
					    front, "", back, "");
		size_t copied_sz = strlen(start) + (size_t)front;

		feed_input(&requests, (struct wire_bytes){ text, copied_sz,
							   sz + 20000 - (size_t)(front + back),
							   .tail_sz = sz - copied_sz });
		feed(&requests, start, 20030);
		assert_string_equal(requests.log, "PUT /big ;GET /next ;PUT /big ;~");

		feed(&responses, CHUNKED "1\r\na\r\n", 9000);
		for (int is_last = 0; is_last < 2; is_last++) {
			sz = (size_t)sprintf(text, "%*s\r\n%d\r\nSum: 1\r\nTime: 2\r\n\r\n", back,
					     "", is_last ? 0 : 10);
			feed_input(&responses, (struct wire_bytes){ text, 0, sz + (size_t)front,
								    .tail_sz = sz });
			assert_string_equal(responses.log, is_last ? "200;" : "200");
		}
	}
}

static void tells_what_is_not_http_1(void **state)
{
	struct reader reader = { 0 };

	(void)state;
	feed(&reader, "\x81\x05hello", 0);
	feed(&reader, "GET / HTTP/1.1\r\nContent-Length: x\r\n\r\n", 0);
	feed(&reader, "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n", 0);
	feed(&reader, "GET /\xc3\xa9 HTTP/1.1\r\n\r\n", 0);
	assert_string_equal(reader.log, "?!2GET /%C3%A9 ;");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(finds_requests_wherever_they_are_cut),
		cmocka_unit_test(finds_responses_wherever_they_are_cut),
		cmocka_unit_test(counts_through_bodies_that_were_not_copied),
		cmocka_unit_test(ends_unseen_chunks_by_their_tail_or_the_next_message),
		cmocka_unit_test(follows_chunks_that_come_one_at_a_time),
		cmocka_unit_test(finds_trailers_and_pipelined_requests_in_a_tail),
		cmocka_unit_test(tells_what_is_not_http_1),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

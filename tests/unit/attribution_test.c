/* Whose work a stall is, and whose wait a call is, from scripted records. */
#include "tests/unit/support/traffic_stage.h"
#include "tests/unit/support/unit.h"

static void a_stall_after_a_read_is_that_request_s(void **state)
{
	(void)state;
	script_begin(all_protocols);
	script_read(0, 5, GET("/a"));
	script_read(10, 6, GET("/b"));
	script_stall(10, 110);
	script_write(110, 6, REPLY(200));
	script_write(111, 5, REPLY(200));
	script_expect(120, "blame /b 100ms; /b 200 100ms; /a 200 111ms; ");
}

static void a_stall_after_its_callback_is_nobody_s(void **state)
{
	(void)state;
	script_begin(all_protocols);
	script_read(0, 5, GET("/a"));
	script_call(1, 5, TRANSFER_NONE, "", NULL);
	script_stall(10, 110);
	script_write(120, 5, REPLY(200));
	script_expect(130, "/a 200 120ms; ");
}

static void requests_that_share_a_read_are_not_blamed(void **state)
{
	(void)state;
	script_begin(all_protocols);
	script_read(0, 5, GET("/a") GET("/b"));
	script_stall(0, 100);
	script_expect(100, "/a 0 100ms unfinished; /b 0 100ms unfinished; ");
}

static void a_reply_resumes_the_request_that_called(void **state)
{
	(void)state;
	script_begin(all_protocols);
	script_read(0, 5, GET("/a"));
	script_write(1, 100, "query");
	script_call(1, 5, TRANSFER_NONE, "", NULL);
	script_read(2, 6, GET("/b"));
	script_read(31, 100, "rows");
	script_stall(31, 131);
	script_write(131, 5, REPLY(200));
	script_expect(
		140, "suspect /a 100ms; [10.0.0.1:100 30ms] /a 200 131ms; /b 0 138ms unfinished; ");
}

static void a_reply_on_a_shared_connection_resumes_nobody(void **state)
{
	(void)state;
	script_begin(all_protocols);
	script_read(0, 5, GET("/a"));
	script_write(1, 100, "query");
	script_read(2, 6, GET("/b"));
	script_write(3, 100, "query");
	script_read(30, 100, "rows");
	script_stall(30, 130);
	script_expect(130, "/a 0 130ms unfinished; /b 0 128ms unfinished; ");
}

static void a_request_that_ends_first_is_charged_with_its_open_call(void **state)
{
	(void)state;
	script_begin(all_protocols);
	script_read(0, 5, GET("/a"));
	script_write(1, 100, GET("/slow"));
	script_call(1, 5, TRANSFER_NONE, "", NULL);
	script_write(31, 5, REPLY(504));
	script_expect(40, "[10.0.0.1:100 (unanswered) 30ms] /a 504 31ms; ");
}

static void a_switch_of_the_sdk_overrules_the_last_read(void **state)
{
	(void)state;
	script_begin(all_protocols);
	script_read(0, 5, GET("/a"));
	script_sdk(0, RING_TRACE, 1, "handler");
	script_read(5, 6, GET("/b"));
	script_sdk(10, RING_SWITCH, 1, "");
	script_stall(10, 110);
	script_expect(110, "suspect /a 100ms; /a 0 110ms unfinished; /b 0 105ms unfinished; ");
}

static void a_trace_without_a_request_is_blamed_for_certain(void **state)
{
	(void)state;
	script_begin(all_protocols);
	script_sdk(0, RING_TRACE, 1, "job");
	script_sdk(0, RING_SWITCH, 1, "");
	script_sdk(100, RING_END, 1, "");
	script_stall(0, 100);
	script_expect(110, "blame job 100ms; job 0 100ms; ");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_stall_after_a_read_is_that_request_s),
		cmocka_unit_test(a_stall_after_its_callback_is_nobody_s),
		cmocka_unit_test(requests_that_share_a_read_are_not_blamed),
		cmocka_unit_test(a_reply_resumes_the_request_that_called),
		cmocka_unit_test(a_reply_on_a_shared_connection_resumes_nobody),
		cmocka_unit_test(a_request_that_ends_first_is_charged_with_its_open_call),
		cmocka_unit_test(a_switch_of_the_sdk_overrules_the_last_read),
		cmocka_unit_test(a_trace_without_a_request_is_blamed_for_certain),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

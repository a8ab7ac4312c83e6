/* Requests on accepted connections, from scripted calls. */
#include "tests/unit/support/traffic_stage.h"
#include "tests/unit/support/unit.h"

static void after_a_loss(struct transfer_record *record)
{
	record->lost_cnt = 1;
}

static void on_another_socket(struct transfer_record *record)
{
	record->inode = 2;
}

static void under_tls(struct transfer_record *record)
{
	record->is_tls = true;
}

static void under_tls_in_part(struct transfer_record *record)
{
	record->is_tls = record->has_more = true;
}

static void rest_of_ciphertext(struct transfer_record *record)
{
	record->is_tls = true;
	record->js_entry_sp = record->plain_sz = record->copied_sz = 0;
}

static void pipelined_requests_get_their_own_responses(void **state)
{
	(void)state;
	script_begin(all_protocols);
	script_read(0, 5, GET("/a") "HEAD /b HTTP/1.1\r\n\r\n" GET("/c"));
	script_write(10, 5, "HTTP/1.1 100 Continue\r\n\r\n" REPLY(200));
	script_write(20, 5, "HTTP/1.1 404 X\r\nContent-Length: 9\r\n\r\n" REPLY(500));
	script_expect(30, "/a 200 10ms; /b 404 20ms; /c 500 20ms; ");
}

static void a_slow_upload_is_a_wait_for_the_client(void **state)
{
	(void)state;
	script_begin(all_protocols);
	script_read(0, 5, "PUT /a HTTP/1.1\r\nContent-Length: 2\r\n\r\na");
	script_read(80, 5, "b");
	script_write(81, 5, REPLY(201));
	script_expect(90, "[the client 80ms] /a 201 81ms; ");
}

static void a_close_aborts_a_request_but_ends_a_body_without_a_length(void **state)
{
	(void)state;
	script_begin(all_protocols);
	script_read(0, 5, GET("/a"));
	script_read(0, 6, GET("/b"));
	script_read(0, 7, GET("/c"));
	script_write(10, 6, "HTTP/1.1 200 OK\r\n\r\nbody");
	script_call(20, 5, TRANSFER_CLOSE, "", NULL);
	script_call(20, 6, TRANSFER_CLOSE, "", NULL);
	script_expect(30, "/a 0 20ms aborted; /b 200 10ms; /c 0 30ms unfinished; ");
}

static void a_stream_ends_well_when_its_client_leaves(void **state)
{
	(void)state;
	script_begin(all_protocols);
	script_read(0, 5, GET("/a"));
	script_write(10, 5, "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n1\r\na\r\n");
	script_read(40, 5, "");
	script_call(40, 5, TRANSFER_CLOSE, "", NULL);
	script_expect(50, "/a 200 40ms; ");
}

static void no_request_gets_the_response_of_another(void **state)
{
	(void)state;
	script_begin(all_protocols);
	script_read(0, 5, GET("/a"));
	script_call(10, 5, TRANSFER_READ, GET("/b"), on_another_socket);
	script_call(20, 5, TRANSFER_WRITE, REPLY(200), after_a_loss);
	script_expect(30, "/a 0 10ms aborted; lost 1; ");
}

static void a_tls_response_ends_when_the_kernel_has_taken_it_all(void **state)
{
	(void)state;
	script_begin(all_protocols);
	script_call(0, 5, TRANSFER_READ, "ciphertext", under_tls);
	script_call(0, 5, TRANSFER_DECRYPTED, GET("/a"), under_tls);
	script_call(10, 5, TRANSFER_WRITE, REPLY(200), under_tls_in_part);
	script_call(40, 5, TRANSFER_WRITE, "ciphertext", rest_of_ciphertext);
	script_expect(50, "[the client 30ms] /a 200 40ms; ");
}

static void what_cannot_be_followed_is_counted(void **state)
{
	(void)state;
	script_begin(all_protocols);
	script_read(0, 5, GET("/socket"));
	script_write(1, 5, "HTTP/1.1 101 Go\r\n\r\n");
	script_read(2, 5, GET("/only-data"));
	script_read(3, 6, "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n");
	script_read(4, 7, "GET / HTTP/1.1\r\nContent-Length: x\r\n\r\n");
	script_expect(30, "malformed 1; upgraded 1; http2 1; ");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(pipelined_requests_get_their_own_responses),
		cmocka_unit_test(a_slow_upload_is_a_wait_for_the_client),
		cmocka_unit_test(a_close_aborts_a_request_but_ends_a_body_without_a_length),
		cmocka_unit_test(a_stream_ends_well_when_its_client_leaves),
		cmocka_unit_test(no_request_gets_the_response_of_another),
		cmocka_unit_test(a_tls_response_ends_when_the_kernel_has_taken_it_all),
		cmocka_unit_test(what_cannot_be_followed_is_counted),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

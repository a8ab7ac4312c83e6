/* Waits on outgoing connections, from scripted calls. */
#include "tests/unit/support/traffic_stage.h"
#include "tests/unit/support/unit.h"

#include <errno.h>

#define CALL "GET /a?secret HTTP/1.1\r\nHost: api\r\n\r\n"

static void under_tls(struct transfer_record *record)
{
	record->is_tls = true;
	if (record->call == TRANSFER_READ)
		record->plain_sz = record->copied_sz = 0;
}

static void script_news(int ms, struct socket_news_record record)
{
	record.fd = 100;
	script_record(ms, RECORD_SOCKET_NEWS, &record.header);
}

static void a_call_lasts_from_its_last_byte_to_its_final_status(void **state)
{
	(void)state;
	script_begin(all_protocols);
	script_write(0, 100, "PUT /a?secret HTTP/1.1\r\nHost: api\r\nContent-Length: 1\r\n\r\n");
	script_write(100, 100, "x");
	script_read(120, 100, "HTTP/1.1 100 Continue\r\n\r\n");
	script_read(170, 100, REPLY(503));
	script_write(200, 100, CALL);
	script_read(210, 100, REPLY(200));
	script_expect(900, "slow http api/a 70ms 5xx; ");
}

static void a_call_without_a_response_says_why(void **state)
{
	(void)state;
	script_begin(all_protocols);
	script_write(0, 100, CALL);
	script_write(0, 101, CALL);
	script_write(0, 102, CALL);
	script_read(60, 100, "");
	script_call(70, 101, TRANSFER_CLOSE, "", NULL);
	script_expect(80, "slow http api/a 60ms closed by the peer; slow http api/a 70ms given up; "
			  "slow http api/a 80ms open; ");
}

static void a_session_ticket_is_no_response(void **state)
{
	(void)state;
	script_begin(all_protocols);
	script_call(0, 100, TRANSFER_WRITE, CALL, under_tls);
	script_call(5, 100, TRANSFER_READ, "ticket", under_tls);
	script_call(90, 100, TRANSFER_READ, "ciphertext", under_tls);
	script_news(90,
		    (struct socket_news_record){ .news = NEWS_DELIVERED, .text = "HTTP/1.1 500" });
	script_expect(900, "slow https api/a 90ms 5xx; ");
}

static void a_connect_is_timed_to_its_outcome(void **state)
{
	(void)state;
	script_begin(all_protocols);
	script_call(0, 100, TRANSFER_CONNECT, "", NULL);
	script_news(70,
		    (struct socket_news_record){ .news = NEWS_CONNECTED, .error = ECONNREFUSED });
	script_expect(900, "slow connect 10.0.0.1:100 70ms ECONNREFUSED; ");
}

static void a_peer_that_has_replied_is_expected_to_again(void **state)
{
	(void)state;
	script_begin(all_protocols);
	script_write(0, 100, "query");
	script_read(60, 100, "rows");
	script_write(70, 100, "query");
	script_expect(200,
		      "slow reply 10.0.0.1:100 60ms done; slow reply 10.0.0.1:100 130ms open; ");
}

static void a_sink_of_logs_owes_no_reply(void **state)
{
	(void)state;
	script_begin(all_protocols);
	script_write(0, 100, "line");
	script_write(100, 100, "line");
	script_expect(900, "");
}

static void the_wait_for_a_push_is_not_slow(void **state)
{
	(void)state;
	script_begin(all_protocols);
	script_write(0, 100, "subscribe");
	script_read(1, 100, "ok");
	script_read(500, 100, "push");
	script_write(501, 100, "ack");
	script_read(900, 100, "push");
	script_read(900, 101, "push");
	script_write(901, 101, "ack");
	script_read(1500, 101, "push");
	script_expect(2000, "");
}

static void nothing_is_timed_after_an_upgrade(void **state)
{
	(void)state;
	script_begin(all_protocols);
	script_write(0, 100, CALL);
	script_read(1, 100, "HTTP/1.1 101 Go\r\n\r\n");
	script_write(2, 100, CALL);
	script_expect(900, "");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_call_lasts_from_its_last_byte_to_its_final_status),
		cmocka_unit_test(a_call_without_a_response_says_why),
		cmocka_unit_test(a_session_ticket_is_no_response),
		cmocka_unit_test(a_connect_is_timed_to_its_outcome),
		cmocka_unit_test(a_peer_that_has_replied_is_expected_to_again),
		cmocka_unit_test(a_sink_of_logs_owes_no_reply),
		cmocka_unit_test(the_wait_for_a_push_is_not_slow),
		cmocka_unit_test(nothing_is_timed_after_an_upgrade),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

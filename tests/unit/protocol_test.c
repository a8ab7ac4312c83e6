/* A toy multiplexed protocol, added beside HTTP/1 with one row, and read on both sides. */
#include "tests/unit/support/traffic_stage.h"
#include "tests/unit/support/unit.h"
#include "userspace/requests/protocols/table.h"

/*
 * A client begins with "TOY!". Every frame has four bytes: a type, the digit of its stream, a
 * letter and a space. Type 'q' asks for the path of that letter; 'r' answers with status 200, or
 * with 500 if the letter is 'x'.
 */
#define FRAME_SZ 4
#define GREETING 0x21594f54

struct toy_state {
	struct message_head head;
	enum message_step step; /* the last that was given for the frame in hand */
};

static int starts_toy(__u64 word, __u64 sz)
{
	return sz >= FRAME_SZ && (uint32_t)word == GREETING;
}

static struct wire_message next_in_frame(void *state, struct wire_bytes *input)
{
	struct toy_state *toy = state;

	if (input->copied_sz >= FRAME_SZ && *input->bytes == 'T')
		wire_skip(input, FRAME_SZ);
	if (input->copied_sz < FRAME_SZ)
		return (struct wire_message){ MESSAGE_NONE };

	const char *frame = input->bytes;

	toy->head = (struct message_head){ "ASK",
					   { '/', frame[2] },
					   .status = frame[2] == 'x' ? 500 : 200 };
	if (toy->step == MESSAGE_HEAD) {
		toy->step = MESSAGE_END;
		wire_skip(input, FRAME_SZ);
	} else {
		toy->step = frame[0] == 'q' && toy->step != MESSAGE_BEGIN ? MESSAGE_BEGIN
									  : MESSAGE_HEAD;
	}
	return (struct wire_message){ toy->step, (uint64_t)(frame[1] - '0'), .head = &toy->head };
}

static const struct protocol toy_protocol = {
	.inbound = { sizeof(struct toy_state), next_in_frame, next_in_frame, NULL },
	.outbound = { sizeof(struct toy_state), next_in_frame, next_in_frame, NULL },
	.slow_kind = SLOW_IO_REPLY,
};

extern const struct protocol http1_protocol;

static const struct protocol_row protocols[] = { { &toy_protocol, starts_toy },
						 { &http1_protocol, starts_http1 },
						 { 0 } };

static void inbound_responses_come_in_any_order(void **state)
{
	(void)state;
	script_begin(protocols);
	script_read(0, 5, "TOY!q1a q2b q3c ");
	script_read(1, 6, GET("/http"));
	script_write(10, 5, "r3x ");
	script_read(15, 5, "q4d ");
	script_write(20, 5, "r4. r1. ");
	script_write(25, 6, REPLY(200));
	script_call(30, 5, TRANSFER_CLOSE, "", NULL);
	script_expect(40,
		      "/c 500 10ms; /d 200 5ms; /a 200 20ms; /http 200 24ms; /b 0 30ms aborted; ");
}

static void outbound_responses_come_in_any_order(void **state)
{
	(void)state;
	script_begin(protocols);
	script_write(0, 100, "TOY!q1a q2b ");
	script_write(10, 100, "q3c q4d ");
	script_read(20, 100, "r4. ");
	script_read(100, 100, "r3x r1. ");
	script_expect(200, "slow reply 10.0.0.1:100/c 90ms 5xx; slow reply 10.0.0.1:100/a 100ms "
			   "done; slow reply 10.0.0.1:100/b 200ms open; ");
}

static void each_request_waits_for_its_own_call_on_one_connection(void **state)
{
	(void)state;
	script_begin(protocols);
	script_read(0, 5, GET("/first"));
	script_write(0, 100, "TOY!q1a ");
	script_call(0, 5, TRANSFER_NONE, "", NULL);
	script_read(5, 6, GET("/second"));
	script_write(5, 100, "q2b ");
	script_call(5, 6, TRANSFER_NONE, "", NULL);
	script_read(15, 100, "r2. ");
	script_write(15, 6, REPLY(200));
	script_read(40, 100, "r1. ");
	script_write(40, 5, REPLY(200));
	script_expect(
		50, "[10.0.0.1:100 10ms] /second 200 10ms; [10.0.0.1:100 40ms] /first 200 40ms; ");
}

static void a_body_cannot_change_the_protocol(void **state)
{
	(void)state;
	script_begin(protocols);
	script_read(0, 5, "PUT /a HTTP/1.1\r\nContent-Length: 8\r\n\r\n");
	script_read(0, 5, "TOY!q1b ");
	script_write(10, 5, REPLY(200));
	script_expect(20, "/a 200 10ms; ");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(inbound_responses_come_in_any_order),
		cmocka_unit_test(outbound_responses_come_in_any_order),
		cmocka_unit_test(each_request_waits_for_its_own_call_on_one_connection),
		cmocka_unit_test(a_body_cannot_change_the_protocol),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

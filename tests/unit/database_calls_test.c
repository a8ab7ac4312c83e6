/* Whose call is it? Scripts of two requests, /a and /b, and one connection to Redis. */
#include "tests/unit/support/traffic_stage.h"
#include "tests/unit/support/unit.h"

#define DATABASE_FD 100
#define COMMAND(name) "*2\r\n$4\r\n" name "\r\n$1\r\nk\r\n"
#define NUMBER ":1\r\n"

#define JOBS(ms, ...)                                                                              \
	script_record(                                                                             \
		ms, RECORD_JOBS,                                                                   \
		&(struct jobs_record){ .cnt = ARRAY_SIZE(((struct awaited_job[]){ __VA_ARGS__ })), \
				       .jobs = { __VA_ARGS__ } }                                   \
			 .header)

static const struct awaited_job of_a = { FIRST_OWN_SITE, 1 }, of_b = { FIRST_OWN_SITE + 1, 2 };
static const struct awaited_job of_driver = { 7, 3 }, of_nobody;
static struct awaited_job writer;

static void set_writer(struct transfer_record *record)
{
	record->site = writer.site;
	record->root = writer.root;
}

static void write_as(struct awaited_job job, int ms, int fd, const char *text)
{
	writer = job;
	script_call(ms, fd, TRANSFER_WRITE, text, set_writer);
}

/* Neither makes a call in the callback of its own read. */
static void begin(void)
{
	script_begin(all_protocols);
	script_read(0, 5, GET("/a"));
	script_read(0, 6, GET("/b"));
	script_call(0, 0, TRANSFER_NONE, "", NULL);
}

static void answer_both(int ms)
{
	script_call(ms, 0, TRANSFER_NONE, "", NULL);
	write_as(of_a, ms, 5, REPLY(200));
	write_as(of_b, ms, 6, REPLY(200));
}

static void a_pool_hands_its_connection_on(void **state)
{
	(void)state;
	begin();
	write_as(of_nobody, 0, DATABASE_FD, COMMAND("INCR"));
	script_read(10, DATABASE_FD, NUMBER);
	write_as(of_nobody, 10, DATABASE_FD, COMMAND("DECR"));
	JOBS(10, of_a);
	script_read(30, DATABASE_FD, NUMBER);
	JOBS(30, of_b);
	answer_both(30);
	script_expect(40, "[10.0.0.1:100 10ms] {1 x INCR ?, line 1000} /a 200 30ms; "
			  "[a free connection to 10.0.0.1:100 10ms] [10.0.0.1:100 20ms] "
			  "{1 x DECR ?, line 1001} /b 200 30ms; ");
}

static void the_next_in_line_is_not_resumed_by_the_reply(void **state)
{
	(void)state;
	begin();
	write_as(of_nobody, 0, DATABASE_FD, COMMAND("INCR"));
	script_read(10, DATABASE_FD, NUMBER);
	JOBS(10, of_b);
	write_as(of_b, 10, DATABASE_FD, COMMAND("DECR"));
	script_read(30, DATABASE_FD, NUMBER);
	answer_both(30);
	script_expect(40, "/a 200 30ms; [10.0.0.1:100 20ms] {1 x DECR ?, line 1001} /b 200 30ms; ");
}

static void replies_pass_through_the_drivers_own_jobs(void **state)
{
	(void)state;
	begin();
	write_as(of_nobody, 0, DATABASE_FD, COMMAND("INCR") COMMAND("DECR"));
	script_read(10, DATABASE_FD, NUMBER NUMBER);
	JOBS(10, of_driver, of_driver);
	JOBS(10, of_a, of_b);
	answer_both(10);
	script_expect(40, "[10.0.0.1:100 10ms] {1 x INCR ?, line 1000} /a 200 10ms; "
			  "[10.0.0.1:100 10ms] {1 x DECR ?, line 1001} /b 200 10ms; ");
}

static void fewer_jobs_than_replies_tell_nothing(void **state)
{
	(void)state;
	begin();
	write_as(of_nobody, 0, DATABASE_FD, COMMAND("INCR") COMMAND("DECR"));
	script_read(10, DATABASE_FD, NUMBER NUMBER);
	JOBS(10, of_b);
	JOBS(10, of_b, of_a);
	answer_both(10);
	script_expect(40, "/a 200 10ms; /b 200 10ms; ");
}

static void only_a_calls_own_time_is_slow(void **state)
{
	(void)state;
	script_begin(all_protocols);
	script_write(0, DATABASE_FD, "*3\r\n$5\r\nBLPOP\r\n$1\r\nk\r\n$1\r\n0\r\n" COMMAND("INCR"));
	script_read(500, DATABASE_FD, "*-1\r\n" NUMBER);
	script_write(600, DATABASE_FD, COMMAND("INCR") COMMAND("DECR"));
	script_read(700, DATABASE_FD, NUMBER NUMBER);
	script_expect(800, "slow reply 10.0.0.1:100 100ms done; ");
}

static void a_connection_that_does_not_parse_is_still_timed(void **state)
{
	(void)state;
	script_begin(all_protocols);
	script_write(0, DATABASE_FD, COMMAND("INCR"));
	script_read(1, DATABASE_FD, "\x01 no reply of Redis\r\n");
	script_write(100, DATABASE_FD, "again");
	script_read(300, DATABASE_FD, "late");
	script_expect(400, "slow reply 10.0.0.1:100 200ms done; malformed 1; ");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_pool_hands_its_connection_on),
		cmocka_unit_test(the_next_in_line_is_not_resumed_by_the_reply),
		cmocka_unit_test(replies_pass_through_the_drivers_own_jobs),
		cmocka_unit_test(fewer_jobs_than_replies_tell_nothing),
		cmocka_unit_test(only_a_calls_own_time_is_slow),
		cmocka_unit_test(a_connection_that_does_not_parse_is_still_timed),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

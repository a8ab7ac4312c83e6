/* What is peculiar to each database's protocol. */
#include <stdio.h>
#include <string.h>
#include <zlib.h>
#include <zstd.h>

#include "tests/unit/support/database_bytes.h"
#include "tests/unit/support/unit.h"
#include "userspace/requests/protocols/table.h"
#include "userspace/requests/protocols/unpack.h"

#define MYSQL_OK "\0\0\0\2\0\0\0"
#define MYSQL_COLUMN "\3def\0\0\0\1a\0"
#define MYSQL_EOF "\xfe\0\0\2\0"
#define MYSQL_LOGIN_REST "\0\0\0\1\x2d\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0"

static struct database_stage stage;
static struct bytes out; /* the next write or read */

static void begin(const struct protocol *protocol)
{
	stage_close(&stage);
	stage = stage_open(protocol);
}

static const char *feed(enum stage_side side)
{
	stage_feed(&stage, side, out.items, out.cnt);
	out.cnt = 0;
	return stage_take_log(&stage);
}

#define writes(steps) assert_string_equal(feed(CLIENT), steps)
#define reads(steps) assert_string_equal(feed(SERVER), steps)
#define RAW(text) bytes_put(&out, text, sizeof(text) - 1)

/* The initials of the rows that take these bytes. */
static const char *recognise(void)
{
	static char initials[8];
	const struct wire_bytes input = { (const char *)out.items, out.cnt, .sz = out.cnt };

	snprintf(initials, sizeof(initials), "%s%s%s%s",
		 wire_starts(&input, starts_postgres) ? "p" : "",
		 wire_starts(&input, starts_mysql) ? "y" : "",
		 wire_starts(&input, starts_redis) ? "r" : "",
		 wire_starts(&input, starts_mongodb) ? "o" : "");
	out.cnt = 0;
	return initials;
}

static void a_write_of_any_size_is_recognised_as_its_own_protocol(void **state)
{
	char text[300] = "\x16SELECT ";

	(void)state;
	memset(text + strlen(text), 'a', sizeof(text) - strlen(text) - 1);
	for (size_t sz = 8; sz < sizeof(text) - 1; sz++) {
		char *json = must_format("{'ping':'%.*s'}", (int)sz - 8, text + 1);

		put_postgres(&out, 'Q', text + 1, sz);
		assert_int_equal(*recognise(), 'p');
		POSTGRES(&out, 'P', "\0SELECT $1::int\0\0\0");
		put_postgres(&out, 'B', text, sz);
		assert_int_equal(*recognise(), 'p');
		put_mysql(&out, 0, text, sz);
		assert_string_equal(recognise(), "y");
		put_mongodb(&out, 20, 0, 0, json);
		assert_string_equal(recognise(), "o");
		free(json);
	}
	put_redis(&out, "get a");
	assert_string_equal(recognise(), "r");
}

static void a_request_for_tls_and_other_protocols_are_not_recognised(void **state)
{
	(void)state;
	POSTGRES(&out, 0, "\4\xd2\x16\x2f");
	assert_string_equal(recognise(), "");
	MYSQL(&out, 1, "\0\x8a\0\0" MYSQL_LOGIN_REST);
	assert_string_equal(recognise(), "");
	RAW("POST /a HTTP/1.1\r\n\r\n");
	assert_string_equal(recognise(), "");
	RAW("PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n");
	assert_string_equal(recognise(), "");
	RAW("\x17\3\3\0\5abcde");
	assert_string_equal(recognise(), "");
}

static void postgres_logs_in_and_tells_its_sessions_state(void **state)
{
	(void)state;
	begin(&postgres_protocol);
	POSTGRES(&out, 0, "\0\3\0\0user\0" SECRET "\0\0");
	writes("authentication (upkeep); ");
	POSTGRES(&out, 'R', "\0\0\0\3");
	reads("");
	POSTGRES(&out, 'p', SECRET "\0");
	writes("");
	POSTGRES(&out, 'R', "\0\0\0\0");
	POSTGRES(&out, 'Z', "I");
	reads("1 ok; ");
	POSTGRES(&out, 'Q', "BEGIN\0");
	POSTGRES(&out, 'Q', "LISTEN " SECRET "; COMMIT\0");
	writes("BEGIN (transaction); LISTEN; COMMIT (wait); ");
	POSTGRES(&out, 'Z', "T");
	POSTGRES(&out, 'Z', "I");
	POSTGRES(&out, 'A', "\0\0\0\1" SECRET "\0\0");
	reads("2 ok in transaction; 3 ok listening; ");
}

static void put_execution(const char *name)
{
	char body[32] = "";

	put_postgres(&out, 'B', body, (size_t)(stpcpy(body + 1, name) - body) + 7);
	POSTGRES(&out, 'E', "\0\0\0\0\0");
}

static void postgres_knows_only_the_statements_that_it_saw_prepared(void **state)
{
	(void)state;
	begin(&postgres_protocol);
	POSTGRES(&out, 'P', "new\0CALL p($1)\0\0\0");
	POSTGRES(&out, 'D', "Snew\0");
	POSTGRES(&out, 'H', "");
	writes("PREPARE CALL p(?) (prepare); ");
	POSTGRES(&out, '1', "");
	POSTGRES(&out, 't', "\0\0");
	POSTGRES(&out, 'n', "");
	reads("1 ok; ");
	put_execution("new");
	put_execution("old");
	POSTGRES(&out, 'C', "Snew\0");
	put_execution("new");
	POSTGRES(&out, 'S', "");
	writes("CALL p(?); prepared statement; prepared statement; ");
	/* The server passes over the third, after the second's error. */
	POSTGRES(&out, 'C', "CALL\0");
	POSTGRES(&out, 'E', "SERROR\0C23505\0\0");
	POSTGRES(&out, 'Z', "I");
	reads("2 ok; 3 error 23505; 4 error; ");
}

static void postgres_follows_a_cursor_and_a_copy(void **state)
{
	(void)state;
	begin(&postgres_protocol);
	POSTGRES(&out, 'P', "\0TABLE t\0\0\0");
	put_execution("");
	POSTGRES(&out, 'H', "");
	writes("TABLE t; ");
	POSTGRES(&out, 's', "");
	reads("1 ok; ");
	POSTGRES(&out, 'E', "\0\0\0\0\1");
	POSTGRES(&out, 'S', "");
	POSTGRES(&out, 'P', "\0COPY t FROM STDIN\0\0\0");
	put_execution("");
	POSTGRES(&out, 'S', "");
	writes("TABLE t (fetch); COPY t FROM STDIN; ");
	POSTGRES(&out, 'Z', "I");
	POSTGRES(&out, 'G', "\0\0\0");
	reads("2 ok; ");
	POSTGRES(&out, 'd', SECRET);
	POSTGRES(&out, 'c', "");
	POSTGRES(&out, 'S', "");
	POSTGRES(&out, 'Q', "SELECT 1\0");
	writes("SELECT ?; ");
	POSTGRES(&out, 'Z', "I");
	POSTGRES(&out, 'Z', "I");
	reads("3 ok; 4 ok; ");
}

static void mysql_logs_in_unless_it_is_compressed(void **state)
{
	(void)state;
	begin(&mysql_protocol);
	MYSQL(&out, 2, "\0\x8a\0\0" MYSQL_LOGIN_REST SECRET "\0");
	writes("authentication (upkeep); ");
	MYSQL(&out, 3,
	      "\xfe"
	      "caching_sha2_password\0");
	reads("");
	MYSQL(&out, 4, "\3" SECRET);
	writes("");
	MYSQL(&out, 5, "\1\3");
	MYSQL(&out, 6, MYSQL_OK);
	reads("1 ok; ");
	begin(&mysql_protocol);
	MYSQL(&out, 1, "\x20\x82\0\0" MYSQL_LOGIN_REST SECRET "\0");
	writes("unreadable; ");
}

static void mysql_knows_only_the_statements_that_it_saw_prepared(void **state)
{
	(void)state;
	begin(&mysql_protocol);
	MYSQL(&out, 0,
	      "\x16"
	      "CALL p(?)");
	writes("PREPARE CALL p(?) (prepare); ");
	MYSQL(&out, 1, "\0\7\0\0\0\0\0\1\0\0\0\0");
	MYSQL(&out, 2, MYSQL_COLUMN);
	MYSQL(&out, 3, MYSQL_EOF);
	reads("1 ok; ");
	MYSQL(&out, 0, "\x17\7\0\0\0\0\1\0\0\0" SECRET);
	MYSQL(&out, 0, "\x19\7\0\0\0");
	MYSQL(&out, 0, "\x17\7\0\0\0\0\1\0\0\0");
	writes("CALL p(?); prepared statement; ");
	/* A procedure's result says that more follow. Its row starts as OK does. */
	MYSQL(&out, 1, "\1");
	MYSQL(&out, 2, MYSQL_COLUMN);
	MYSQL(&out, 3, MYSQL_EOF);
	MYSQL(&out, 4, MYSQL_OK);
	MYSQL(&out, 5, "\xfe\0\0\x0a\0");
	reads("");
	MYSQL(&out, 6, "\0\xfc\0\1\0\3\0\0\0");
	MYSQL(&out, 1, "\xff\xdb\4#HY000" SECRET);
	reads("2 ok in transaction; 3 error 1243 in transaction; ");
}

static void mysql_takes_no_part_of_a_file_for_a_command(void **state)
{
	(void)state;
	begin(&mysql_protocol);
	MYSQL(&out, 0, "\3DO 1");
	writes("DO; ");
	MYSQL(&out, 1, MYSQL_OK);
	reads("1 ok; ");
	MYSQL(&out, 0, "\3LOAD DATA LOCAL INFILE 'a' INTO TABLE t");
	writes("LOAD DATA; ");
	MYSQL(&out, 1,
	      "\xfb"
	      "a");
	reads("");
	for (int i = 2; i < 300; i++)
		MYSQL(&out, (uint8_t)i, "\3SELECT " SECRET);
	MYSQL(&out, (uint8_t)300, "");
	MYSQL(&out, 0, "\x0e");
	writes("ping (upkeep); ");
	MYSQL(&out, (uint8_t)301, MYSQL_OK);
	MYSQL(&out, 1, MYSQL_OK);
	reads("2 ok; 3 ok; ");
}

static void redis_commands_have_their_shapes_and_roles(void **state)
{
	static const char *const examples[][2] = {
		{ "get orders:1:" SECRET, "GET orders:?; " },
		{ "json.get " SECRET, "JSON.GET ?; " },
		{ "get user", "GET ?; " },
		{ "auth user:" SECRET, "AUTH (upkeep); " },
		{ "client setname " SECRET, "CLIENT SETNAME (upkeep); " },
		{ "evalsha abc 1 bull:" SECRET, "EVALSHA bull:?; " },
		{ "eval abc 0 user:" SECRET, "EVAL; " },
		{ "bzpopmin bull:mail:marker 5", "BZPOPMIN bull:? (wait); " },
		{ "xreadgroup GROUP a b COUNT 1 block 0 STREAMS s >", "XREADGROUP BLOCK (wait); " },
		{ "xread STREAMS s 0", "XREAD; " },
		{ "scan 0", "SCAN (fetch); " },
		{ "client reply off", "unreadable; " },
	};

	(void)state;
	begin(&redis_protocol);
	for (size_t i = 0; i < ARRAY_SIZE(examples); i++) {
		put_redis(&out, examples[i][0]);
		writes(examples[i][1]);
	}
}

static void redis_tells_pushes_from_replies(void **state)
{
	(void)state;
	begin(&redis_protocol);
	put_redis(&out, "lrange a 0 -1");
	put_redis(&out, "subscribe a b");
	put_redis(&out, "ping");
	writes("LRANGE ?; SUBSCRIBE (wait); PING (upkeep); ");
	put_redis(&out, "message a b");
	RAW("*3\r\n$9\r\nsubscribe\r\n$1\r\na\r\n:1\r\n*3\r\n$9\r\nsubscribe\r\n$1\r\nb\r\n:2\r\n");
	put_redis(&out, "message a b");
	reads("1 ok; 2 ok listening; ");
	put_redis(&out, "pong ");
	reads("3 ok listening; ");
	begin(&redis_protocol);
	put_redis(&out, "multi");
	put_redis(&out, "exec");
	writes("MULTI (transaction); EXEC (transaction); ");
	RAW(">2\r\n$10\r\ninvalidate\r\n*1\r\n$1\r\na\r\n+OK\r\n-EXECABORT " SECRET "\r\n");
	reads("1 ok in transaction; 2 error EXECABORT; ");
}

static void too_many_open_calls_end_the_reading(void **state)
{
	(void)state;
	begin(&redis_protocol);
	for (int i = 0; i < DATABASE_CALLS_MAX; i++)
		put_redis(&out, "ping");
	feed(CLIENT);
	assert_int_equal(stage.calls.cnt, DATABASE_CALLS_MAX);
	put_redis(&out, "ping");
	writes("unreadable; ");
}

static void mongodb_commands_have_their_shapes_and_roles(void **state)
{
	static const char *const examples[][2] = {
		{ "{'find':'t','filter':{'$or':[{'a':1},{'a':2},{'b':{'$in':[1]}}],'u17':1,'a@b':1}"
		  "}",
		  "find t {$or: [{a: ?}, {b: {$in: ?}}], ?: ?, ?: ?}; " },
		{ "{'update':'t_2024','updates':[{'q':{'_id':1},'u':{'" SECRET "':1}}]}",
		  "update t_? {_id: ?}; " },
		{ "{'insert':'t','documents':[{'" SECRET "':1}]}", "insert t; " },
		{ "{'aggregate':'t','pipeline':[{'$match':{'a':{'$" SECRET
		  "':1}}},{'$lookup':{'from':'u'}}]}",
		  "aggregate t [$match {a: ?}, $lookup u]; " },
		{ "{'aggregate':1,'pipeline':[{'$changeStream':{}}]}",
		  "aggregate [$changeStream] (wait); " },
		{ "{'createUser':'" SECRET "'}", "createUser; " },
		{ "{'" SECRET "':1}", "command; " },
		{ "{'hello':1}", "hello (upkeep); " },
		{ "{'hello':1,'maxAwaitTimeMS':10000}", "hello (wait); " },
		{ "{'commitTransaction':1}", "commitTransaction (transaction); " },
	};

	(void)state;
	begin(&mongodb_protocol);
	for (size_t i = 0; i < ARRAY_SIZE(examples); i++) {
		put_mongodb(&out, 1, 0, 0, examples[i][0]);
		writes(examples[i][1]);
	}
}

static void mongodb_replies_tell_what_their_calls_were(void **state)
{
	static const char *const examples[][2] = {
		{ "{'cursor':{'nextBatch':[],'id':7},'ok':1}", "1 ok; " },
		{ "{'cursor':{'nextBatch':[{'a':1}],'id':7},'ok':1}", "2 ok; " },
		{ "{'cursor':{'nextBatch':[{'_id':{'_data':'a'}}],'id':0},'ok':1}", "3 ok; " },
		{ "{'cursor':{'nextBatch':[{'a':1}],'id':0},'ok':1}", "4 ok fetched; " },
		{ "{'n':0,'writeErrors':[{'index':0,'code':11000}],'ok':1}", "5 error 11000; " },
	};

	(void)state;
	begin(&mongodb_protocol);
	for (uint32_t i = 0; i < ARRAY_SIZE(examples); i++) {
		put_mongodb(&out, 10 + i, 0, 0, "{'getMore':7,'collection':'t'}");
		writes("getMore t (wait); ");
		put_mongodb(&out, 1, 99, 2, "{'ok':1}");
		put_mongodb(&out, 2, 10 + i, 0, examples[i][0]);
		reads(examples[i][1]);
	}
	put_mongodb(&out, 1, 0, 2, "{'insert':'t'}");
	writes("insert t (no reply); ");
}

static void mongodb_commands_are_read_through_compression(void **state)
{
	struct bytes plain = { 0 };
	uint8_t packed[256];

	(void)state;
	put_mongodb(&plain, 1, 0, 0, "{'find':'t','filter':{'a':'" SECRET "'}}");
	begin(&mongodb_protocol);
	for (enum compressor way = COMPRESSOR_ZLIB; way <= COMPRESSOR_ZSTD; way++) {
		size_t body_sz = plain.cnt - 16, sz = sizeof(packed);

		if (way == COMPRESSOR_ZLIB)
			compress(packed, &sz, plain.items + 16, body_sz);
		else
			sz = ZSTD_compress(packed, sz, plain.items + 16, body_sz, 1);
		bytes_put(&out, (uint32_t[]){ 25 + sz, 1, 0, 2012, 2013, body_sz, way }, 25);
		bytes_put(&out, packed, sz);
		writes("find t {a: ?}; ");
	}
	array_free(&plain);
}

static void every_start_of_a_snappy_block_gives_a_start_of_its_text(void **state)
{
	/* A literal, a copy that overlaps itself, a literal with its length apart, and a longer
	 * copy. */
	static const uint8_t packed[] = "\x0f\x08"
					"abc\x09\3\xf0\1"
					"de\x0e\x0b\0";
	static const char text[] = "abcabcabcdeabca";
	uint8_t got[32];

	(void)state;
	assert_int_equal(unpack_start(COMPRESSOR_SNAPPY, packed, sizeof(packed) - 1, got, 32), 15);
	for (size_t sz = 0; sz < sizeof(packed); sz++)
		for (size_t room_sz = 1; room_sz < sizeof(text); room_sz++)
			assert_memory_equal(
				got, text,
				unpack_start(COMPRESSOR_SNAPPY, packed, sz, got, room_sz));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_write_of_any_size_is_recognised_as_its_own_protocol),
		cmocka_unit_test(a_request_for_tls_and_other_protocols_are_not_recognised),
		cmocka_unit_test(postgres_logs_in_and_tells_its_sessions_state),
		cmocka_unit_test(postgres_knows_only_the_statements_that_it_saw_prepared),
		cmocka_unit_test(postgres_follows_a_cursor_and_a_copy),
		cmocka_unit_test(mysql_logs_in_unless_it_is_compressed),
		cmocka_unit_test(mysql_knows_only_the_statements_that_it_saw_prepared),
		cmocka_unit_test(mysql_takes_no_part_of_a_file_for_a_command),
		cmocka_unit_test(redis_commands_have_their_shapes_and_roles),
		cmocka_unit_test(redis_tells_pushes_from_replies),
		cmocka_unit_test(too_many_open_calls_end_the_reading),
		cmocka_unit_test(mongodb_commands_have_their_shapes_and_roles),
		cmocka_unit_test(mongodb_replies_tell_what_their_calls_were),
		cmocka_unit_test(mongodb_commands_are_read_through_compression),
		cmocka_unit_test(every_start_of_a_snappy_block_gives_a_start_of_its_text),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

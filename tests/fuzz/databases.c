/*
 * One harness for each database's protocol. The input is the writes and reads of one connection.
 * Each is a byte of flags, a length of two bytes, and that many bytes. The stage checks every step.
 */
#include <string.h>

#include "tests/fuzz/fuzz.h"
#include "tests/unit/support/database_bytes.h"

#define HEAD_SZ 3
#define SEED_CNT 8

enum {
	FROM_SERVER = 1,
	HAS_TAIL = 2,
	COPIED_SHIFT = 2, /* the other bits say how much is copied */
};

static void put_transfer(struct bytes *seed, uint8_t flags, const struct bytes *bytes)
{
	bytes_put(seed, (uint8_t[]){ flags, (uint8_t)bytes->cnt, (uint8_t)(bytes->cnt >> 8) },
		  HEAD_SZ);
	bytes_put(seed, bytes->items, bytes->cnt);
}

/* `special` is a write that reaches further than the ordinary calls do. */
static void write_seeds(const struct protocol *protocol, struct bytes *special)
{
	struct seeded random = { 1 };

	for (int i = 0; i < SEED_CNT; i++) {
		struct bytes seed = { 0 };

		for (int call = 0; call < 2; call++) {
			struct exchange exchange = { 0 };

			exchange_make(&exchange, protocol, &random, 4);
			put_transfer(&seed, 0, call && i % 2 ? special : &exchange.request);
			put_transfer(&seed, FROM_SERVER | HAS_TAIL | (i / 4) << (COPIED_SHIFT + 2),
				     &exchange.reply);
			exchange_free(&exchange);
		}
		fuzz_seed(seed.items, seed.cnt);
		array_free(&seed);
	}
	array_free(special);
}

static void play(const struct protocol *protocol, const char *data, size_t sz)
{
	struct database_stage stage = stage_open(protocol);

	for (size_t at = 0, part_sz; at + HEAD_SZ <= sz; at += HEAD_SZ + part_sz) {
		const uint8_t *head = (const uint8_t *)data + at;

		part_sz = MIN((size_t)(head[1] | head[2] << 8), sz - at - HEAD_SZ);
		stage.head_sz = (size_t)(*head >> COPIED_SHIFT) * 3;
		stage.tail_sz = *head & HAS_TAIL ? 40 : 0;
		stage_feed(&stage, *head & FROM_SERVER ? SERVER : CLIENT, head + HEAD_SZ, part_sz);
	}
	stage_close(&stage);
}

static void prepare_postgres(void)
{
	struct bytes special = { 0 };

	POSTGRES(&special, 'Q',
		 "WITH a AS (UPDATE t SET b = $x$ $x$, c = E'\\'' WHERE d IN (1, -2) OR e = 1 OR e "
		 "= 2"
		 " RETURNING *) INSERT INTO \"u\" (f) VALUES (ARRAY[1]::int[]); COMMIT -- g\0");
	write_seeds(&postgres_protocol, &special);
}

static void prepare_mysql(void)
{
	struct bytes special = { 0 };

	MYSQL(&special, 0, "\x16SELECT /*! a */ `b` FROM t JOIN u ON c = \"d\\\\\" # e");
	MYSQL(&special, 0, "\x17\xff\xff\xff\xff\0\1\0\0\0");
	write_seeds(&mysql_protocol, &special);
}

static void prepare_redis(void)
{
	struct bytes special = { 0 };

	put_redis(&special, "subscribe a");
	put_redis(&special, "evalsha a 1 bull:a");
	put_redis(&special, "xread COUNT 1 BLOCK 0 STREAMS a $");
	write_seeds(&redis_protocol, &special);
}

static void prepare_mongodb(void)
{
	/* {ping: 1} in one literal of Snappy's, and then a copy. */
	static const char compressed[] =
		"\x31\0\0\0\2\0\0\0\0\0\0\0\xdc\7\0\0\xdd\7\0\0\x18\0\0\0\1"
		"\x18\x4c\0\0\0\0\0\x0f\0\0\0\x10ping\0\1\0\0\0\0\1\4";
	struct bytes special = { 0 };

	put_mongodb(
		&special, 1, 0, 0,
		"{'aggregate':'t','pipeline':[{'$match':{'$or':[{'a':{'$gt':1}},{'b.c':2}]}}]}");
	bytes_put(&special, compressed, sizeof(compressed) - 1);
	write_seeds(&mongodb_protocol, &special);
}

#define HARNESS(name)                                       \
	static void run_##name(const char *data, size_t sz) \
	{                                                   \
		play(&name##_protocol, data, sz);           \
	}                                                   \
	const struct harness name##_harness = { #name, prepare_##name, run_##name, NULL };

HARNESS(postgres)
HARNESS(mysql)
HARNESS(redis)
HARNESS(mongodb)

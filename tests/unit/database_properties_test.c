/* What holds for every database's protocol, however its bytes are cut, copied or damaged. */
#include <string.h>

#include "tests/unit/support/database_bytes.h"
#include "tests/unit/support/unit.h"

#define ROUND_CNT 100
#define PIPELINE_MAX 12
#define TAIL_SZ 256
#define QUITE_OTHER_BYTES "HTTP/1.1 400 Bad Request\r\n\r\n"

static const struct protocol *const protocols[] = { &postgres_protocol, &mysql_protocol,
						    &redis_protocol, &mongodb_protocol };

struct round {
	struct seeded random;
	const struct protocol *protocol;
	struct database_stage stage;
};

static void for_each_round(void (*play)(struct round *round))
{
	for (size_t i = 0; i < ROUND_CNT * ARRAY_SIZE(protocols); i++) {
		const struct protocol *protocol = protocols[i % ARRAY_SIZE(protocols)];
		struct round round = { { i + 1 }, protocol, stage_open(protocol) };

		play(&round);
		assert_null(strcasestr(stage_take_log(&round.stage), SECRET));
		stage_close(&round.stage);
	}
}

static void feed_in_pieces(struct round *round, enum stage_side side, const struct bytes *bytes,
			   size_t piece_max_sz)
{
	for (size_t at = 0, sz; at < bytes->cnt; at += sz) {
		sz = 1 + seeded_below(&round->random, piece_max_sz);
		sz = MIN(sz, bytes->cnt - at);
		stage_feed(&round->stage, side, bytes->items + at, sz);
	}
}

static void assert_call(const struct staged_call *call, const struct exchange *exchange,
			size_t reply_sz)
{
	assert_string_equal(call->statement, exchange->statement);
	assert_true(call->is_over);
	assert_int_equal(call->reply.outcome, exchange->error ? REPLY_ERROR : REPLY_OK);
	assert_string_equal(call->reply.error, exchange->error ?: "");
	assert_int_equal(call->reply.sz, reply_sz);
}

static const struct staged_call *last_call(const struct round *round)
{
	return &round->stage.calls.items[round->stage.calls.cnt - 1];
}

/* One write and one read, which must be understood. */
static void play_plain_call(struct round *round, size_t row_max)
{
	struct exchange exchange = { 0 };
	size_t cnt = round->stage.calls.cnt;

	exchange_make(&exchange, round->protocol, &round->random, row_max);
	stage_feed(&round->stage, CLIENT, exchange.request.items, exchange.request.cnt);
	stage_feed(&round->stage, SERVER, exchange.reply.items, exchange.reply.cnt);
	assert_int_equal(round->stage.calls.cnt, cnt + 1);
	assert_call(last_call(round), &exchange, exchange.reply.cnt);
	exchange_free(&exchange);
}

static void play_pipeline(struct round *round)
{
	size_t cnt = 1 + seeded_below(&round->random, PIPELINE_MAX), reply_szs[PIPELINE_MAX];
	size_t piece_max_sz = (size_t)1 << seeded_below(&round->random, 12);
	struct exchange all = { 0 }, each[PIPELINE_MAX];

	play_plain_call(round, 3);
	for (size_t i = 0; i < cnt; i++) {
		size_t before_sz = all.reply.cnt;

		exchange_make(&all, round->protocol, &round->random, i ? 5 : 300);
		each[i] = all;
		reply_szs[i] = all.reply.cnt - before_sz;
	}
	feed_in_pieces(round, CLIENT, &all.request, piece_max_sz);
	feed_in_pieces(round, SERVER, &all.reply, piece_max_sz);
	assert_int_equal(round->stage.calls.cnt, 1 + cnt);
	for (size_t i = 0; i < cnt; i++)
		assert_call(&round->stage.calls.items[1 + i], &each[i], reply_szs[i]);
	exchange_free(&all);
}

static void pipelined_calls_are_exact_however_they_are_cut(void **state)
{
	(void)state;
	for_each_round(play_pipeline);
}

static void play_holes(struct round *round)
{
	round->stage.head_sz = 300 + seeded_below(&round->random, 100);
	round->stage.tail_sz = TAIL_SZ;
	for (int i = 0; i < 5; i++)
		play_plain_call(round, 400);
}

static void the_middle_of_a_long_reply_is_not_needed(void **state)
{
	(void)state;
	for_each_round(play_holes);
}

/* Whatever a hole hid, no call may be left over, since all later ones would then seem slow. */
static void play_pipeline_with_holes(struct round *round)
{
	struct exchange all = { 0 };

	play_plain_call(round, 3);
	for (size_t i = 0; i < PIPELINE_MAX; i++)
		exchange_make(&all, round->protocol, &round->random, 20);
	round->stage.head_sz = 20 + seeded_below(&round->random, 1000);
	stage_feed(&round->stage, CLIENT, all.request.items, all.request.cnt);
	round->stage.tail_sz = TAIL_SZ;
	stage_feed(&round->stage, SERVER, all.reply.items, all.reply.cnt);
	array_for_each(call, &round->stage.calls)
		assert_true(call->is_over);
	round->stage.head_sz = 0;
	play_plain_call(round, 3);
	exchange_free(&all);
}

static void a_hole_in_a_pipeline_leaves_no_call_open(void **state)
{
	(void)state;
	for_each_round(play_pipeline_with_holes);
}

static void play_late_join(struct round *round)
{
	struct exchange old = { 0 };

	for (size_t i = 0; i < 3; i++)
		exchange_make(&old, round->protocol, &round->random, 20);

	size_t request_at = 1 + seeded_below(&round->random, old.request.cnt - 1);
	size_t reply_at = seeded_below(&round->random, old.reply.cnt);

	stage_feed(&round->stage, CLIENT, old.request.items + request_at,
		   old.request.cnt - request_at);
	stage_feed(&round->stage, SERVER, old.reply.items + reply_at, old.reply.cnt - reply_at);
	play_plain_call(round, 3);
	exchange_free(&old);
}

static void a_connection_is_joined_at_any_byte(void **state)
{
	(void)state;
	for_each_round(play_late_join);
}

/* The stage checks each step. A damaged quote may turn a value into a name, so the log is not. */
static void play_damage(struct round *round)
{
	play_plain_call(round, 3);
	for (int i = 0; i < 8; i++) {
		struct exchange exchange = { 0 };

		exchange_make(&exchange, round->protocol, &round->random, 10);

		struct bytes *victim = i % 2 ? &exchange.reply : &exchange.request;

		seeded_damage(&round->random, victim->items, victim->cnt, 2);
		round->stage.head_sz = seeded_below(&round->random, 200);
		round->stage.tail_sz = seeded_below(&round->random, 40);
		feed_in_pieces(round, CLIENT, &exchange.request, 400);
		feed_in_pieces(round, SERVER, &exchange.reply, 400);
		exchange_free(&exchange);
	}
	stage_take_log(&round->stage);
}

static void damaged_bytes_give_only_steps_that_the_seam_allows(void **state)
{
	(void)state;
	for_each_round(play_damage);
}

static void play_nonsense(struct round *round)
{
	for (int i = 0; i < 10; i++) {
		struct exchange exchange = { 0 };

		exchange_make(&exchange, round->protocol, &round->random, 0);
		stage_feed(&round->stage, CLIENT, exchange.request.items, exchange.request.cnt);
		stage_feed(&round->stage, SERVER, QUITE_OTHER_BYTES, strlen(QUITE_OTHER_BYTES));
		exchange_free(&exchange);
	}
	assert_true(round->stage.is_unreadable);
}

static void a_peer_that_answers_in_another_protocol_is_given_up(void **state)
{
	(void)state;
	for_each_round(play_nonsense);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(pipelined_calls_are_exact_however_they_are_cut),
		cmocka_unit_test(the_middle_of_a_long_reply_is_not_needed),
		cmocka_unit_test(a_hole_in_a_pipeline_leaves_no_call_open),
		cmocka_unit_test(a_connection_is_joined_at_any_byte),
		cmocka_unit_test(damaged_bytes_give_only_steps_that_the_seam_allows),
		cmocka_unit_test(a_peer_that_answers_in_another_protocol_is_given_up),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

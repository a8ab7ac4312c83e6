#include "userspace/run/replay/relay.h"

#include "tests/unit/support/seeded.h"
#include "tests/unit/support/unit.h"

#define EVENT_CNT 30000
#define TEXT_MAX_SZ (300 * KIB)

struct tally {
	uint64_t cnt, fingerprint;
};

static void count(void *context, const struct stored_event *stored)
{
	struct tally *tally = context;

	tally->cnt++;
	tally->fingerprint =
		tally->fingerprint * 31 + stored_event_fingerprint(stored) + stored->event.time_ns;
}

/* Some are larger than a batch, and their text is overwritten as soon as it has been sent. */
static void events_of_any_size_arrive_whole_and_in_order(void **state)
{
	struct seeded random = { 1 };
	struct tally sent = { 0 }, arrived = { 0 };
	struct relay *relay = relay_new((struct stored_sink){ count, &arrived });
	char *text = must_calloc(TEXT_MAX_SZ, 1);

	(void)state;
	for (uint64_t i = 0; i < EVENT_CNT; i++) {
		size_t sz = seeded_below(&random, seeded_below(&random, 1000) ? 200 : TEXT_MAX_SZ);
		struct stored_event stored = { .event = { EVENT_WARNING, i,
							  .warning.text = text } };

		memset(text, 'a' + (int)(i % 26), sz);
		text[sz] = '\0';
		count(&sent, &stored);
		relay_send(relay, &stored);
		if (seeded_below(&random, 10000))
			continue;
		relay_drain(relay);
		assert_int_equal(arrived.cnt, sent.cnt);
	}
	relay_free(relay);
	assert_int_equal(arrived.cnt, EVENT_CNT);
	assert_int_equal(arrived.fingerprint, sent.fingerprint);
	free(text);
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(
		events_of_any_size_arrive_whole_and_in_order) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}

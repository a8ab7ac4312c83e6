/* Dating turns from looks, against a simulated loop whose true edges are known. */
#include "core/clock.h"
#include "tests/unit/support/seeded.h"
#include "tests/unit/support/unit.h"
#include "userspace/capture/ptrace/turn_edges.h"

#define TURN_CNT 2000

struct true_turn {
	uint64_t start_ns, end_ns; /* the poll lasts from there to the next start */
};

static struct true_turn turns[TURN_CNT];

static void simulate(struct seeded *random)
{
	uint64_t time_ns = NS_PER_S;

	for (size_t i = 0; i < TURN_CNT; i++) {
		uint64_t longest_ns = seeded_below(random, 8) ? NS_PER_MS : 100 * NS_PER_MS;

		turns[i] = (struct true_turn){ time_ns,
					       time_ns + 1 + seeded_below(random, longest_ns) };
		time_ns = turns[i].end_ns;
		if (seeded_below(random, 2))
			time_ns += seeded_below(random, 20 * NS_PER_MS);
	}
}

static struct look look_at(uint64_t time_ns, size_t *index)
{
	struct look look = { .time_ns = time_ns };
	size_t i = 0;

	for (; turns[i + 1].start_ns <= time_ns; i++)
		look.idle_ns += turns[i + 1].start_ns - turns[i].end_ns;
	look.clock_ns = turns[i].start_ns / NS_PER_MS * NS_PER_MS;
	look.poll_entry_ns = time_ns >= turns[i].end_ns ? turns[i].end_ns : 0;
	look.iteration_cnt = i + (look.poll_entry_ns != 0);
	*index = i;
	return look;
}

static void assert_within(uint64_t got_ns, uint64_t true_ns, uint64_t early_ns, uint64_t late_ns)
{
	assert_in_range(got_ns, true_ns - early_ns, true_ns + late_ns);
}

static void watch(uint64_t gap_max_ns)
{
	struct seeded random = { gap_max_ns };
	size_t old, new;

	simulate(&random);

	struct look before = look_at(turns[0].start_ns, &old);

	while (before.time_ns + gap_max_ns < turns[TURN_CNT - 1].start_ns) {
		struct look after =
			look_at(before.time_ns + 1 + seeded_below(&random, gap_max_ns), &new);
		struct turn_edges edges;
		bool crossed = turn_edges_find(&before, &after, &edges);

		assert_int_equal(crossed,
				 old != new || before.poll_entry_ns != after.poll_entry_ns);
		if (crossed && !before.poll_entry_ns)
			assert_within(edges.end.time_ns, turns[old].end_ns,
				      edges.end.uncertainty_ns, NS_PER_MS);
		if (crossed && !after.poll_entry_ns)
			assert_within(edges.start.time_ns, turns[new].start_ns, NS_PER_MS,
				      NS_PER_MS);
		before = after;
		old = new;
	}
}

static void edges_are_near_the_truth(void **state)
{
	(void)state;
	watch(2 * NS_PER_MS);
}

static void a_late_watcher_lengthens_no_turn(void **state)
{
	(void)state;
	watch(300 * NS_PER_MS);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(edges_are_near_the_truth),
		cmocka_unit_test(a_late_watcher_lengthens_no_turn),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

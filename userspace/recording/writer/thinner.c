#include "userspace/recording/writer/thinner.h"

#include "core/clock.h"
#include "core/hash.h"

#define SURROUNDINGS_NS (250 * NS_PER_MS)
/* That, plus the delay with which a stall is reported. What is held is lost if we are killed. */
#define HOLD_NS (400 * NS_PER_MS)

struct thinned_loop {
	UT_hash_handle hh;
	pid_t tid;
	uint64_t latest_turn; /* which may yet turn out to be a stall */
	uint64_t keep_until_ns;
	uint64_t owed_ns; /* the weight that was left out, and not yet given to another sample */
};

struct delayed_event {
	struct stored_event *stored;
	uint64_t since_ns;
	bool near_stall;
};

struct thinner {
	struct stored_sink sink;
	uint64_t period_ns, now_ns;
	ARRAY_OF(struct delayed_event) held;
	struct thinned_loop *loops;
};

struct thinner *thinner_new(struct stored_sink sink)
{
	return must_copy(&(struct thinner){ .sink = sink }, sizeof(struct thinner));
}

void thinner_set_period(struct thinner *thinner, uint64_t period_ns)
{
	thinner->period_ns = period_ns;
}

static struct thinned_loop *loop_of(struct thinner *thinner, pid_t tid)
{
	struct thinned_loop *loop;

	HASH_FIND_INT(thinner->loops, &tid, loop);
	if (!loop) {
		loop = must_copy(&(struct thinned_loop){ .tid = tid }, sizeof(*loop));
		HASH_ADD_INT(thinner->loops, tid, loop);
	}
	return loop;
}

static void forget_loop(struct thinner *thinner, pid_t tid)
{
	struct thinned_loop *loop = loop_of(thinner, tid);

	HASH_DEL(thinner->loops, loop);
	free(loop);
}

static void keep_surroundings(struct thinner *thinner, const struct event *stall)
{
	loop_of(thinner, stall->tid)->keep_until_ns = stall->time_ns + SURROUNDINGS_NS;
	array_for_each(held, &thinner->held) {
		const struct event *event = &held->stored->event;

		held->near_stall |= event->tid == stall->tid &&
				    event->time_ns + SURROUNDINGS_NS >= stall->stall.start_ns;
	}
}

void thinner_accept(struct thinner *thinner, const struct stored_event *stored)
{
	const struct event *event = &stored->event;
	bool near_stall = false;

	if (event->kind == EVENT_STALL) {
		keep_surroundings(thinner, event);
	} else if (event->kind == EVENT_SAMPLE) {
		struct thinned_loop *loop = loop_of(thinner, event->tid);

		loop->latest_turn = event->sample.turn;
		near_stall = event->time_ns <= loop->keep_until_ns;
	}
	if (thinner->period_ns || thinner->held.cnt) {
		*array_push(&thinner->held) = (struct delayed_event){ stored_event_copy(stored),
								      thinner->now_ns, near_stall };
		return;
	}
	if (event->kind == EVENT_LOOP_END)
		forget_loop(thinner, event->tid);
	stored_send(&thinner->sink, stored);
}

/* By weight, not by count: else the quick samples of a burst would be preferred. */
static bool keep_sample(struct thinner *thinner, struct event *event)
{
	struct thinned_loop *loop = loop_of(thinner, event->tid);
	struct sample_event *sample = &event->sample;

	if (!thinner->period_ns || (sample->turn && sample->turn == loop->latest_turn))
		return true;
	loop->owed_ns += sample->cpu_ns;
	sample->cpu_ns = loop->owed_ns - loop->owed_ns % thinner->period_ns;
	sample->turn_cpu_ns = MIN(sample->turn_cpu_ns, sample->cpu_ns);
	loop->owed_ns -= sample->cpu_ns;
	return sample->cpu_ns;
}

static void pass_on(struct thinner *thinner, const struct delayed_event *held)
{
	struct event *event = &held->stored->event;

	if (event->kind == EVENT_LOOP_END)
		forget_loop(thinner, event->tid);
	if (event->kind != EVENT_SAMPLE || held->near_stall || keep_sample(thinner, event))
		stored_send(&thinner->sink, held->stored);
	free(held->stored);
}

void thinner_advance(struct thinner *thinner, uint64_t now_ns)
{
	struct delayed_event *held = thinner->held.items;
	size_t due = 0;

	thinner->now_ns = now_ns;
	while (due < thinner->held.cnt &&
	       (!thinner->period_ns || held[due].since_ns + HOLD_NS < now_ns))
		pass_on(thinner, &held[due++]);
	thinner->held.cnt -= due;
	if (due)
		memmove(held, held + due, thinner->held.cnt * sizeof(*held));
}

void thinner_finish(struct thinner *thinner)
{
	thinner_advance(thinner, UINT64_MAX);
	array_free(&thinner->held);
	hash_free_all(thinner->loops, free);
	free(thinner);
}

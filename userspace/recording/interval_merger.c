#include "userspace/recording/interval_merger.h"

#include "core/clock.h"
#include "core/hash.h"

#define MERGED_SPAN_NS NS_PER_S
/* An interval with this much work keeps its own place in time. */
#define NOTABLE_BUSY_NS (2 * NS_PER_MS)

struct merged_loop {
	UT_hash_handle hh;
	pid_t tid;
	uint64_t sent_ns; /* the end of the last interval that was passed on */
	struct event sum; /* time 0: none is held */
	struct histogram lengths;
};

struct interval_merger {
	const struct event_sink *sink;
	struct merged_loop *loops;
};

void interval_add(struct interval_event *sum, struct histogram *lengths,
		  const struct interval_event *interval)
{
	sum->busy_ns += interval->busy_ns;
	sum->turn_cnt += interval->turn_cnt;
	sum->longest_ns = MAX(sum->longest_ns, interval->longest_ns);
	sum->lengths = lengths;
	if (interval->lengths && interval->turn_cnt)
		histogram_merge(lengths, interval->lengths);
}

struct interval_merger *interval_merger_new(const struct event_sink *sink)
{
	return must_copy(&(struct interval_merger){ .sink = sink }, sizeof(struct interval_merger));
}

static void send_sum(const struct interval_merger *merger, struct merged_loop *loop)
{
	if (!loop->sum.time_ns)
		return;
	event_send(merger->sink, &loop->sum);
	loop->sent_ns = loop->sum.time_ns;
	loop->sum = (struct event){ 0 };
	loop->lengths = (struct histogram){ 0 };
}

void interval_merger_finish(struct interval_merger *merger)
{
	for (struct merged_loop *loop = merger->loops; loop; loop = loop->hh.next)
		send_sum(merger, loop);
	hash_free_all(merger->loops, free);
	free(merger);
}

static void accept_interval(const struct interval_merger *merger, struct merged_loop *loop,
			    const struct event *event)
{
	bool is_notable = event->interval.busy_ns >= NOTABLE_BUSY_NS;

	if (is_notable)
		send_sum(merger, loop);

	struct interval_event sum = loop->sum.interval;

	interval_add(&sum, &loop->lengths, &event->interval);
	loop->sum = *event;
	loop->sum.interval = sum;
	if (is_notable || event->time_ns >= loop->sent_ns + MERGED_SPAN_NS)
		send_sum(merger, loop);
}

void interval_merger_accept(struct interval_merger *merger, const struct event *event)
{
	struct merged_loop *loop;

	HASH_FIND_INT(merger->loops, &event->tid, loop);
	if (loop && event->kind == EVENT_INTERVAL) {
		accept_interval(merger, loop, event);
		return;
	}
	if (loop && event->kind == EVENT_LOOP_END) {
		send_sum(merger, loop);
		HASH_DEL(merger->loops, loop);
		free(loop);
	} else if (!loop && event->kind == EVENT_LOOP) {
		loop = must_copy(&(struct merged_loop){ .tid = event->tid }, sizeof(*loop));
		HASH_ADD_INT(merger->loops, tid, loop);
	}
	event_send(merger->sink, event);
}

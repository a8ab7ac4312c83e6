/*
 * A request either runs, is ready, waits for I/O, or waits for something unseen. A stall takes the
 * time in which it was ready, but not that in which its I/O was out: a free loop would not have
 * helped then. A GC pause takes what is left of running and being ready.
 */
#include "userspace/requests/breakdown.h"

#include "core/clock.h"
#include "core/text.h"

#define PARTS_MAX 2048
/* With more parts, those under 1/40 of the request are merged, a tenth of the request at a time. */
#define PLAIN_PARTS_MAX 40
#define GATHERING_CNT 10
/* A request that goes on this soon after a stall was most likely due within it. */
#define DUE_SLACK_NS (5 * NS_PER_MS)

#define KIND(kind) (1U << (kind))

static const struct held_stretch *nth_latest(const struct stretch_ring *ring, uint64_t n)
{
	return n < MIN(ring->cnt, HISTORY_CNT) ? &ring->items[(ring->cnt - 1 - n) % HISTORY_CNT]
					       : NULL;
}

/* From the latest back, over those that end after `since_ns`. */
#define for_each_since(stretch, ring, since_ns) \
	for (uint64_t n_ = 0;                   \
	     ((stretch) = nth_latest(ring, n_)) && (stretch)->end_ns > (since_ns); n_++)

static void add_stretch(struct stretch_ring *ring, uint64_t end_ns, uint64_t ns)
{
	ring->items[ring->cnt++ % HISTORY_CNT] =
		(struct held_stretch){ end_ns - ns, .end_ns = end_ns };
}

static bool is_notable_cpu_wait(const struct event *event)
{
	return event->kind == EVENT_WAIT && event->wait.duration_ns >= NS_PER_MS &&
	       (event->wait.reason == WAIT_RUN_QUEUE || event->wait.reason == WAIT_THROTTLED);
}

/* The length of all stalls before this time, or before the oldest that is kept. */
static uint64_t stalled_until(const struct stretch_ring *stalls, uint64_t time_ns)
{
	size_t cnt = MIN(stalls->cnt, HISTORY_CNT);

	if (!cnt)
		return 0;

	const struct held_stretch *stall = nth_latest(
		stalls, count_leading(n, cnt - 1, nth_latest(stalls, n)->start_ns > time_ns));

	return stall->stalled_before_ns +
	       saturating_sub(MIN(time_ns, stall->end_ns), stall->start_ns);
}

uint64_t history_stalled_ns(const struct loop_history *history, uint64_t start_ns, uint64_t end_ns)
{
	return saturating_sub(stalled_until(&history->stalls, end_ns),
			      stalled_until(&history->stalls, start_ns));
}

void history_observe(struct loop_history *history, const struct event *event)
{
	struct stretch_ring *stalls = &history->stalls;

	if (event->kind == EVENT_GC) {
		add_stretch(&history->pauses, event->time_ns, event->gc.duration_ns);
	} else if (event->kind == EVENT_WAKE_DELAY) {
		add_stretch(&history->cpu_waits, event->time_ns, event->wake_delay.duration_ns);
	} else if (is_notable_cpu_wait(event)) {
		add_stretch(&history->cpu_waits, event->time_ns, event->wait.duration_ns);
	} else if (event->kind == EVENT_STALL) {
		if (stalls->cnt && nth_latest(stalls, 0)->turn == event->stall.turn)
			stalls->cnt--;

		const struct held_stretch *previous = nth_latest(stalls, 0);
		uint64_t before_ns = previous ? previous->stalled_before_ns + previous->end_ns -
							previous->start_ns
					      : 0;

		stalls->items[stalls->cnt++ % HISTORY_CNT] =
			(struct held_stretch){ event->stall.start_ns, event->time_ns,
					       event->stall.turn, .stalled_before_ns = before_ns };
	}
}

void history_note_owner(struct loop_history *history)
{
	history->stalls.items[(history->stalls.cnt - 1) % HISTORY_CNT].has_owner = true;
}

bool history_has_stall_within(const struct loop_history *history, uint64_t start_ns,
			      uint64_t end_ns)
{
	const struct held_stretch *stall;

	for_each_since(stall, &history->stalls, start_ns) if (stall->start_ns < end_ns) return true;
	return false;
}

static uint64_t end_of(const struct request_part_event *part)
{
	return part->start_ns + part->duration_ns;
}

/* Makes a part start at this time, and gives its index. */
static size_t split_at(struct breakdown *breakdown, uint64_t time_ns)
{
	size_t low = count_leading(i, breakdown->parts.cnt,
				   end_of(&breakdown->parts.items[i]) <= time_ns);

	if (low == breakdown->parts.cnt || breakdown->parts.items[low].start_ns >= time_ns)
		return low;
	array_push(&breakdown->parts);

	struct request_part_event *part = &breakdown->parts.items[low];

	memmove(part + 1, part, (breakdown->parts.cnt - 1 - low) * sizeof(*part));
	part[0].duration_ns = time_ns - part->start_ns;
	part[1].duration_ns -= part[0].duration_ns;
	part[1].start_ns = time_ns;
	return low + 1;
}

/* Within the time of `like`, replaces each part whose kind is in `over` with `like`. */
static void paint(struct breakdown *breakdown, struct request_part_event like, unsigned int over)
{
	if (breakdown->parts.cnt >= PARTS_MAX)
		return;

	size_t first = split_at(breakdown, like.start_ns), end = split_at(breakdown, end_of(&like));

	for (size_t i = first; i < end; i++) {
		struct request_part_event *part = &breakdown->parts.items[i];

		if (!(KIND(part->kind) & over))
			continue;
		like.start_ns = part->start_ns;
		like.duration_ns = part->duration_ns;
		*part = like;
	}
}

/* The last to end comes first: of calls that were out together, that one held the request. */
static void paint_marks(struct breakdown *breakdown, const struct request *request,
			enum mark_kind kind, enum request_part_kind as)
{
	for (int side = 0; request && side < 2; side++, request = request->partner)
		for (size_t i = request->marks.cnt; i-- > 0;) {
			const struct time_mark *mark = &request->marks.items[i];

			if (mark->kind == kind && !mark->unconfirmed)
				paint(breakdown,
				      (struct request_part_event){
					      as, mark->start_ns, mark->end_ns - mark->start_ns,
					      .target = mark->target,
					      .inferred = mark->inferred ||
							  (side && request->partner_inferred) },
				      KIND(REQUEST_OTHER_WAIT));
		}
}

static void paint_over_loop_time(struct breakdown *breakdown, const struct stretch_ring *ring,
				 uint64_t since_ns, struct request_part_event like)
{
	const struct held_stretch *held;

	for_each_since(held, ring, since_ns)
	{
		like.start_ns = held->start_ns;
		like.duration_ns = held->end_ns - held->start_ns;
		paint(breakdown, like, KIND(REQUEST_OWN) | KIND(REQUEST_QUEUE));
	}
}

static uint64_t ns_within(const struct breakdown *breakdown, const struct held_stretch *stretch,
			  unsigned int kinds)
{
	uint64_t ns = 0;

	array_for_each(part, &breakdown->parts)
		if (KIND(part->kind) & kinds)
			ns += saturating_sub(MIN(end_of(part), stretch->end_ns),
					     MAX(part->start_ns, stretch->start_ns));
	return ns;
}

/* Whether a wait for something unseen, such as a timer, ended with the stall or just after it. */
static bool was_due(const struct breakdown *breakdown, const struct held_stretch *stall)
{
	struct held_stretch after = { stall->end_ns, .end_ns = stall->end_ns + DUE_SLACK_NS };

	return ns_within(breakdown, &after, KIND(REQUEST_OTHER_WAIT)) < DUE_SLACK_NS;
}

static void paint_stall(struct breakdown *breakdown, const struct held_stretch *stall,
			uint64_t threshold_ns)
{
	unsigned int waiting = KIND(REQUEST_QUEUE) | KIND(REQUEST_OTHER_WAIT);
	struct request_part_event behind = { REQUEST_BEHIND, stall->start_ns,
					     stall->end_ns - stall->start_ns, .turn = stall->turn };

	/* What else ran in a turn that this request made long is an ordinary queue. */
	if (ns_within(breakdown, stall, waiting) < threshold_ns / 2 &&
	    ns_within(breakdown, stall, KIND(REQUEST_OWN)) >= threshold_ns / 2)
		return;
	paint(breakdown, behind, KIND(REQUEST_QUEUE));
	if (ns_within(breakdown, stall, KIND(REQUEST_OTHER_WAIT)) < threshold_ns / 10)
		return;
	/* Either way the part names the stall: it may be this request's work after an await. */
	behind.inferred = was_due(breakdown, stall);
	behind.kind = behind.inferred ? REQUEST_BEHIND : REQUEST_OTHER_WAIT;
	if (behind.inferred || !stall->has_owner)
		paint(breakdown, behind, KIND(REQUEST_OTHER_WAIT));
}

static bool are_alike(const struct request_part_event *a, const struct request_part_event *b)
{
	return a->kind == b->kind && a->turn == b->turn && a->inferred == b->inferred &&
	       (a->target == b->target || text_equals(a->target, b->target));
}

static void sum_up(struct breakdown *breakdown, const struct request *request)
{
	struct request_part_event *parts = breakdown->parts.items;
	uint64_t unmarked_ns = request->unmarked_run_ns +
			       (request->partner ? request->partner->unmarked_run_ns : 0);
	size_t cnt = 0;

	array_for_each(part, &breakdown->parts) {
		breakdown->ns[part->kind] += part->duration_ns;
		breakdown->inferred |= part->inferred && part->duration_ns >= NS_PER_MS;
		if (cnt && are_alike(&parts[cnt - 1], part))
			parts[cnt - 1].duration_ns += part->duration_ns;
		else
			parts[cnt++] = *part;
	}
	breakdown->parts.cnt = cnt;

	uint64_t bridged_ns = MIN(MIN(unmarked_ns, request->bridged_ns), breakdown->ns[REQUEST_IO]);
	uint64_t unseen_ns = MIN(unmarked_ns - bridged_ns, breakdown->ns[REQUEST_OTHER_WAIT]);

	breakdown->ns[REQUEST_IO] -= bridged_ns;
	breakdown->ns[REQUEST_OTHER_WAIT] -= unseen_ns;
	breakdown->ns[REQUEST_OWN] += bridged_ns + unseen_ns;
}

/* Merges nearby short parts of one kind. Their sums stay exact, but their order is lost. */
static void gather_short_parts(struct breakdown *breakdown, uint64_t start_ns, uint64_t whole_ns)
{
	struct request_part_event *parts = breakdown->parts.items;
	size_t cnt = 0, first = 0;
	uint64_t gathered_ns = 0;

	array_for_each(part, &breakdown->parts) {
		bool is_short = part->duration_ns < whole_ns / PLAIN_PARTS_MAX;
		size_t like = is_short ? first : cnt;

		while (like < cnt && !are_alike(&parts[like], part))
			like++;
		gathered_ns += part->duration_ns;
		if (like < cnt)
			parts[like].duration_ns += part->duration_ns;
		else
			parts[cnt++] = *part;
		if (!is_short || gathered_ns >= whole_ns / GATHERING_CNT) {
			first = cnt;
			gathered_ns = 0;
		}
	}
	breakdown->parts.cnt = cnt;
	array_for_each(part, &breakdown->parts) {
		part->start_ns = start_ns;
		start_ns += part->duration_ns;
	}
}

void breakdown_make(const struct loop_history *history, const struct request *request,
		    struct breakdown *out)
{
	uint64_t start_ns = request->start_ns, end_ns = request->end_ns;
	const struct held_stretch *held;

	*out = (struct breakdown){ out->parts, .stalls_from_ns = start_ns,
				   .stalls_until_ns = end_ns };
	out->parts.cnt = 0;
	*array_push(&out->parts) = (struct request_part_event){ REQUEST_OTHER_WAIT, start_ns,
								.duration_ns = end_ns - start_ns };
	paint_marks(out, request, MARK_RUN, REQUEST_OWN);
	paint_marks(out, request, MARK_READY, REQUEST_QUEUE);
	paint_marks(out, request, MARK_IO, REQUEST_IO);
	paint_marks(out, request, MARK_UNANSWERED, REQUEST_IO);
	for_each_since(held, &history->stalls, start_ns)
	{
		if (held->start_ns >= end_ns)
			continue;
		out->stalls_from_ns = MIN(out->stalls_from_ns, held->start_ns);
		out->stalls_until_ns = MAX(out->stalls_until_ns, held->end_ns);
		/* An answer from early in the turn was out before that grew long. */
		if (end_ns >= held->start_ns + history->threshold_ns / 2)
			paint_stall(out, held, history->threshold_ns);
	}
	paint_over_loop_time(out, &history->pauses, start_ns,
			     (struct request_part_event){ .kind = REQUEST_GC });
	paint_over_loop_time(out, &history->cpu_waits, start_ns,
			     (struct request_part_event){ REQUEST_QUEUE, .target = "for a CPU" });
	sum_up(out, request);
	if (out->parts.cnt > PLAIN_PARTS_MAX)
		gather_short_parts(out, start_ns, end_ns - start_ns);
}

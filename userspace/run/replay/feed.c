#include "userspace/run/replay/feed.h"

#include "core/clock.h"
#include "userspace/recording/roster.h"

#define EARLY_WARNINGS_MAX 32
/* A batch's readings are taken after its stalls have ended, but sent before them. */
#define READING_LATE_NS (150 * NS_PER_MS)

struct feed {
	const struct recording *recording;
	const struct replay_window *window;
	struct stored_sink sink;

	struct roster current, repeated; /* now, and as the head of this shard has it */
	bool in_head;
	uint64_t shard_start_ns, latest_ns;
	uint64_t passed_ns; /* the first watermark after the window; 0: none so far */
	ARRAY_OF(struct event) blind; /* sent last, since the run must come first */

	uint64_t start_ns; /* of the report; 0 until the run has been sent */
	warning_list early_warnings; /* held until the run has been sent */

	struct request_filter *filter;
	struct service_filter service_filter;
};

struct feed *feed_new(const struct recording *recording, const struct replay_window *window,
		      struct request_filter *filter, const char *service, struct stored_sink sink)
{
	return must_new(struct feed, recording, window, sink, .filter = filter,
			.service_filter = { service });
}

static void send_event(struct feed *feed, const struct event *event)
{
	stored_send(&feed->sink, &(struct stored_event){ .event = *event });
}

void feed_warn(void *context, struct warning warning)
{
	struct feed *feed = context;

	if (feed->start_ns)
		send_event(feed, &(struct event){ .kind = EVENT_WARNING,
						  .time_ns = feed->start_ns,
						  .warning = warning });
	else if (feed->early_warnings.cnt < EARLY_WARNINGS_MAX)
		warning_list_add(&feed->early_warnings, warning);
}

void feed_blind(struct feed *feed, enum blind_reason reason, struct time_range stretch)
{
	uint64_t start_ns = MAX(stretch.start_ns, feed->window->asked_from_ns);
	uint64_t end_ns = MIN(stretch.end_ns, feed->window->asked_to_ns);

	*array_push(&feed->blind) =
		(struct event){ EVENT_BLIND, end_ns,
				.blind = { reason, saturating_sub(end_ns, start_ns) } };
}

/* Clips blind time to the window. Its event comes at its end, maybe long after the window. */
static void send_blind_time(struct feed *feed, const struct event *event)
{
	const struct replay_window *window = feed->window;
	uint64_t length_ns = event->kind == EVENT_BLIND ? event->blind.duration_ns : 0;
	uint64_t start_ns = saturating_sub(event->time_ns, length_ns);
	/* One of unknown length began after the last watermark. */
	bool is_later = length_ns ? start_ns >= window->to_ns
				  : feed->passed_ns && event->time_ns > window->to_ns;
	struct event within = *event;

	if (is_later || event->time_ns <= window->from_ns)
		return;
	within.time_ns = MIN(event->time_ns, window->to_ns);
	if (length_ns)
		within.blind.duration_ns = within.time_ns - MAX(start_ns, window->from_ns);
	send_event(feed, &within);
}

static bool is_lasting(enum event_kind kind)
{
	return kind == EVENT_PROCESS || kind == EVENT_PROCESS_EXIT || kind == EVENT_LOOP ||
	       kind == EVENT_LOOP_END || kind == EVENT_PROBE || kind == EVENT_WARNING;
}

/* The recorded intervals also hold the turns before and after the stall. */
static void count_only_turn(struct feed *feed, const struct event *stall)
{
	uint64_t ns = feed->window->turn_ns;
	struct event interval = *stall;
	struct histogram lengths = { 0 };

	if (stall->time_ns != stall->stall.start_ns + ns)
		return;
	histogram_add(&lengths, ns, 1);
	interval.kind = EVENT_INTERVAL;
	interval.interval = (struct interval_event){ ns, 1, ns, &lengths };
	send_event(feed, &interval);
}

/*
 * A short stall may hold no reading of the heap or the quota, so it gets those around it. They all
 * get the same time, so that no rate is computed from them.
 */
static bool send_nearby_reading(struct feed *feed, const struct event *event)
{
	struct event moved = *event;

	if (!feed->window->turn || feed->window->turn_ns >= NS_PER_S ||
	    (event->kind != EVENT_HEAP && event->kind != EVENT_COUNTER))
		return false;
	moved.time_ns = feed->start_ns;
	if (event->time_ns <= feed->start_ns + feed->window->turn_ns + READING_LATE_NS)
		send_event(feed, &moved);
	return true;
}

/* With --stall, passes on the requests that ended later, and only the settings of the traffic. */
static bool send_later_request(struct feed *feed, const struct event *event)
{
	if (!feed->window->turn || event->time_ns <= feed->window->from_ns ||
	    (event->kind != EVENT_REQUEST && event->kind != EVENT_REQUEST_PART &&
	     event->kind != EVENT_REQUEST_CALLS && event->kind != EVENT_SPAN &&
	     event->kind != EVENT_TRAFFIC))
		return false;

	struct event moved = *event;

	moved.time_ns = MIN(event->time_ns, feed->window->to_ns);
	if (event->kind == EVENT_TRAFFIC)
		moved.traffic = (struct traffic_event){ .slow_ns = event->traffic.slow_ns };
	send_event(feed, &moved);
	return true;
}

static void send_if_wanted(void *context, const struct stored_event *stored)
{
	struct feed *feed = context;
	const struct replay_window *window = feed->window;
	const struct event *event = &stored->event;
	const uint64_t *turn = turn_of(event);

	/* Whichever thread it names: a loss may be of a buffer that all share. */
	if (feed->start_ns && (event->kind == EVENT_BLIND || event->kind == EVENT_LOSS)) {
		send_blind_time(feed, event);
		return;
	}
	if (!feed->start_ns || !service_filter_passes(&feed->service_filter, event) ||
	    (window->tid && event->tid && event->tid != window->tid) ||
	    !request_filter_passes(feed->filter, event) || send_nearby_reading(feed, event) ||
	    send_later_request(feed, event) || event->time_ns > window->to_ns)
		return;
	if (is_lasting(event->kind)) {
		struct event within = *event;

		within.time_ns = MAX(event->time_ns, feed->start_ns);
		send_event(feed, &within);
	} else if (event->time_ns <= window->from_ns || event->kind == EVENT_RUN) {
		return;
	} else if (!turn) {
		if (!window->turn || event->kind != EVENT_INTERVAL)
			stored_send(&feed->sink, stored);
	} else if (!window->turn || *turn == window->turn) {
		stored_send(&feed->sink, stored);
		if (window->turn && event->kind == EVENT_STALL)
			count_only_turn(feed, event);
	}
}

/* Sends the run, and the live processes and loops, as if they began now. */
static void begin_report(struct feed *feed)
{
	const struct stored_event *first =
		roster_find(&feed->current, &(struct event){ .kind = EVENT_RUN });

	if (!first)
		return;

	struct event run = first->event;

	run.time_ns = feed->start_ns = MAX(MAX(feed->window->from_ns, feed->shard_start_ns), 1);
	run.run.wall_ns = recording_wall_ns(feed->recording, run.time_ns);
	if (!run.run.host)
		run.run.host = feed->recording->shards.items[0].shard.header.host;
	send_event(feed, &run);
	array_for_each(warning, &feed->early_warnings)
		feed_warn(feed, *warning);
	array_for_each(current, &feed->current.events)
		if (is_lasting((*current)->event.kind))
			send_if_wanted(feed, *current);
}

/* After a shard that was lost or cut short, some loops have ended and others have begun. */
static void catch_up(struct feed *feed)
{
	roster_send_ends(&feed->current, &feed->repeated, feed->latest_ns,
			 &(struct stored_sink){ send_if_wanted, feed });
	array_for_each(current, &feed->repeated.events) {
		struct stored_event begun = **current;

		begun.event.time_ns = feed->shard_start_ns;
		if (is_lasting(begun.event.kind) && !roster_find(&feed->current, &begun.event))
			send_if_wanted(feed, &begun);
	}
	roster_clear(&feed->current);
	feed->current = feed->repeated;
	feed->repeated = (struct roster){ 0 };
}

void feed_begin_shard(struct feed *feed, const struct shard *shard)
{
	roster_clear(&feed->repeated);
	feed->in_head = true;
	feed->shard_start_ns = shard->header.start_ns;
}

uint64_t feed_latest_ns(const struct feed *feed)
{
	return MAX(feed->latest_ns, feed->shard_start_ns);
}

bool feed_accept(void *context, const struct stored_event *stored)
{
	struct feed *feed = context;
	const struct event *event = &stored->event;

	if (stored->repeated) {
		roster_note(&feed->repeated, stored);
		return true;
	}
	if (feed->in_head)
		catch_up(feed);
	feed->in_head = false;
	feed->latest_ns = MAX(feed->latest_ns, event->time_ns);
	if (!feed->start_ns && event->time_ns > window_lead_ns(feed->window))
		begin_report(feed);
	if (roster_note(&feed->current, stored))
		send_if_wanted(feed, stored);
	if (event->kind != EVENT_WATERMARK)
		return true;
	if (!feed->passed_ns && event->time_ns > feed->window->to_ns)
		feed->passed_ns = event->time_ns;
	return saturating_sub(event->time_ns, DISORDER_MAX_NS) <=
	       MAX(window_tail_ns(feed->window), feed->passed_ns);
}

bool feed_awaits(const struct feed *feed, const struct shard *shard)
{
	return feed->passed_ns && !feed->window->last_sequence &&
	       shard->header.start_ns <= feed->passed_ns + DISORDER_MAX_NS;
}

void feed_finish(struct feed *feed)
{
	array_for_each(blind, &feed->blind)
		if (feed->start_ns)
			send_event(feed, blind);
	if (feed->start_ns && feed->window->to_ns != UINT64_MAX)
		send_event(feed, &(struct event){ .kind = EVENT_WATERMARK,
						  .time_ns = feed->window->to_ns });
	service_filter_release(&feed->service_filter);
	array_free(&feed->blind);
	warning_list_free(&feed->early_warnings);
	roster_clear(&feed->current);
	roster_clear(&feed->repeated);
	free(feed);
}

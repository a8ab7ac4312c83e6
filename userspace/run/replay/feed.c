#include "userspace/run/replay/feed.h"

#include "core/clock.h"
#include "core/hash.h"
#include "userspace/analysis/analysis.h"
#include "userspace/recording/roster.h"
#include "userspace/run/replay/filters.h"
#include "userspace/run/replay/relay.h"

/* A week of stall after stall. Later ones are numbered on from the last. */
#define NUMBERED_STALLS_MAX ((size_t)4 << 20)
#define EARLY_WARNINGS_MAX 32
/* A batch's readings are taken after its stalls have ended, but sent before them. */
#define READING_LATE_NS (150 * NS_PER_MS)

/* An analysis numbers its stalls from 1, and counts a merged event as one. These correct that. */
struct stall_count {
	uint32_t id_offset; /* to its id in the whole recording */
	uint32_t merged_sample_cnt;
};

struct loop_count {
	UT_hash_handle hh;
	pid_t tid;
	uint64_t turn, merged_sample_cnt; /* in that turn */
	size_t stall_number; /* of that turn, in this analysis; 0: it is none so far */
	uint64_t pause_cnt, pause_ns; /* that came as sums */
};

struct feed {
	const struct recording *recording;
	const struct replay_window *window;
	const struct replay_options *options;
	struct analysis *analysis;
	struct relay *relay; /* to analyse(); NULL for summaries, which are mostly its work */

	struct roster current, repeated; /* now, and as the head of this shard has it */
	bool in_head;
	uint64_t shard_start_ns, latest_ns;
	uint64_t passed_ns; /* the first watermark after the window; 0: none so far */
	ARRAY_OF(struct event) blind; /* sent last, since the run must come first */

	uint64_t start_ns; /* of the report; 0 until the run has been sent */
	warning_list early_warnings; /* held until the run has been sent */

	ARRAY_OF(struct stall_count) stalls;
	struct loop_count *loops;
	uint64_t merged_sample_cnt;
	struct request_filter filter;
	struct service_filter service_filter;
};

static void analyse(void *context, const struct stored_event *stored);

struct feed *feed_new(const struct recording *recording, const struct replay_window *window,
		      const struct replay_options *options, bool by_summaries)
{
	struct feed feed = { recording,
			     window,
			     options,
			     .analysis = analysis_new((struct stall_listener){ 0 }),
			     .filter = { options->route, window->turn },
			     .service_filter = { options->service } };

	if (by_summaries)
		analysis_forgo_resonance(feed.analysis);
	if (window->last_sequence)
		analysis_keep_only_trace(feed.analysis, window->trace_id);

	struct feed *kept = must_copy(&feed, sizeof(feed));

	if (!by_summaries)
		kept->relay = relay_new((struct stored_sink){ analyse, kept });
	return kept;
}

static void send_stored(struct feed *feed, const struct stored_event *stored)
{
	const struct replay_options *options = feed->options;
	const struct event *event = &stored->event;

	if (feed->relay)
		relay_send(feed->relay, stored);
	else
		analyse(feed, stored);
	if (options->tap.accept)
		event_send(&options->tap, event);
	if (event->kind == EVENT_WARNING && options->warner.warn)
		options->warner.warn(options->warner.context, event->warning);
}

static void send_event(struct feed *feed, const struct event *event)
{
	send_stored(feed, &(struct stored_event){ .event = *event });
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

void feed_blind(struct feed *feed, enum blind_reason reason, struct hole stretch)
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

/* The number of the turn that an event belongs to; NULL for a kind that belongs to none. */
static const uint64_t *turn_of(const struct event *event)
{
	switch (event->kind) {
	case EVENT_SAMPLE:
		return &event->sample.turn;
	case EVENT_WAIT:
		return &event->wait.turn;
	case EVENT_STALL:
		return &event->stall.turn;
	case EVENT_CHILD:
		return &event->child.turn;
	case EVENT_GC:
		return &event->gc.turn;
	default:
		return NULL;
	}
}

static void count_stall(struct feed *feed, struct loop_count *loop, uint64_t id)
{
	uint64_t number = analysis_stall_cnt(feed->analysis);

	if (number > feed->stalls.cnt && number <= NUMBERED_STALLS_MAX) {
		array_push(&feed->stalls)->id_offset = (uint32_t)saturating_sub(id, number);
		loop->stall_number = feed->stalls.cnt;
	}
}

/* It may run on the relay's thread, and has the counts of stalls and samples to itself. */
static void analyse(void *context, const struct stored_event *stored)
{
	struct feed *feed = context;
	const struct event *event = &stored->event;
	const uint64_t *turn = turn_of(event);
	struct loop_count *loop = turn ? hash_find(feed->loops, tid, event->tid) : NULL;

	analysis_accept(feed->analysis, event);
	if (!loop)
		return;
	if (*turn != loop->turn)
		loop->merged_sample_cnt = loop->stall_number = 0;
	loop->turn = *turn;
	if (event->kind == EVENT_STALL)
		count_stall(feed, loop, stored->stall_id);
	if (event->kind == EVENT_SAMPLE && stored->merged_cnt) {
		loop->merged_sample_cnt += stored->merged_cnt - 1;
		feed->merged_sample_cnt += stored->merged_cnt - 1;
	}
	if (loop->stall_number)
		feed->stalls.items[loop->stall_number - 1].merged_sample_cnt =
			(uint32_t)loop->merged_sample_cnt;
}

static void send_of_turn(struct feed *feed, const struct stored_event *stored)
{
	const struct event *event = &stored->event;
	struct loop_count *loop = hash_find(feed->loops, tid, event->tid);

	if (!loop)
		return;
	if (event->kind == EVENT_GC && stored->merged_cnt) {
		loop->pause_cnt += stored->merged_cnt;
		loop->pause_ns += event->gc.duration_ns;
		return;
	}
	send_stored(feed, stored);
}

static void count_loop(struct feed *feed, const struct event *event)
{
	struct loop_count *loop;

	/* analyse() reads the table. */
	if (feed->relay)
		relay_drain(feed->relay);
	HASH_FIND_INT(feed->loops, &event->tid, loop);
	if (!loop && event->kind == EVENT_LOOP) {
		loop = must_copy(&(struct loop_count){ .tid = event->tid }, sizeof(*loop));
		HASH_ADD_INT(feed->loops, tid, loop);
	} else if (loop && event->kind == EVENT_LOOP_END && !loop->pause_cnt) {
		HASH_DEL(feed->loops, loop);
		free(loop);
	}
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
	    !request_filter_passes(&feed->filter, event) || send_nearby_reading(feed, event) ||
	    send_later_request(feed, event) || event->time_ns > window->to_ns)
		return;
	if (is_lasting(event->kind)) {
		struct event within = *event;

		within.time_ns = MAX(event->time_ns, feed->start_ns);
		count_loop(feed, event);
		send_event(feed, &within);
	} else if (event->time_ns <= window->from_ns || event->kind == EVENT_RUN) {
		return;
	} else if (!turn) {
		if (!window->turn || event->kind != EVENT_INTERVAL)
			send_stored(feed, stored);
	} else if (!window->turn || *turn == window->turn) {
		send_of_turn(feed, stored);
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

static uint64_t id_in_recording(const struct feed *feed, uint64_t number)
{
	if (!number || !feed->stalls.cnt)
		return number;
	return number + feed->stalls.items[MIN(number, feed->stalls.cnt) - 1].id_offset;
}

static void correct_counts(const struct feed *feed, struct report *report)
{
	array_for_each(stall, &report->stalls) {
		if (stall->id && stall->id <= feed->stalls.cnt)
			stall->sample_cnt += feed->stalls.items[stall->id - 1].merged_sample_cnt;
		stall->id = id_in_recording(feed, stall->id);
	}
	array_for_each(lag, &report->inspection.lags)
		lag->stall_id = id_in_recording(feed, lag->stall_id);
	array_for_each(request, &report->requests.kept)
		array_for_each(met, &request->stalls)
			met->id = id_in_recording(feed, met->id);
	array_for_each(summary, &report->loops) {
		struct loop_count *loop;

		HASH_FIND_INT(feed->loops, &summary->id.tid, loop);
		if (!loop)
			continue;
		summary->gc_cnt += loop->pause_cnt;
		summary->gc_total_ns += loop->pause_ns;
		report->omitted.gc_pauses += loop->pause_cnt;
		loop->pause_cnt = loop->pause_ns = 0;
	}
	report->quality.samples += feed->merged_sample_cnt;
}

struct report *feed_finish(struct feed *feed)
{
	array_for_each(blind, &feed->blind)
		if (feed->start_ns)
			send_event(feed, blind);
	if (feed->start_ns && feed->window->to_ns != UINT64_MAX)
		send_event(feed, &(struct event){ .kind = EVENT_WATERMARK,
						  .time_ns = feed->window->to_ns });
	if (feed->relay)
		relay_free(feed->relay);

	struct report *report = analysis_finish(feed->analysis);

	correct_counts(feed, report);
	request_filter_finish(&feed->filter, &report->requests);
	service_filter_release(&feed->service_filter);
	hash_free_all(feed->loops, free);
	array_free(&feed->stalls);
	array_free(&feed->blind);
	warning_list_free(&feed->early_warnings);
	roster_clear(&feed->current);
	roster_clear(&feed->repeated);
	free(feed);
	return report;
}

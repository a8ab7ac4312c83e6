#include "userspace/run/replay/window.h"

#include <errno.h>
#include <inttypes.h>

#include "core/clock.h"
#include "userspace/recording/time_text.h"

/* An edge moves this far at most to take in a whole stall. A worker's may last for days. */
#define EDGE_MOVE_MAX_NS (10 * NS_PER_S)
/* A request that ends later than this after a stall is not found from that stall. */
#define REQUEST_TAIL_NS (30 * NS_PER_S)

uint64_t window_lead_ns(const struct replay_window *window)
{
	return saturating_sub(window->from_ns, window->turn ? NS_PER_S : 0);
}

uint64_t window_tail_ns(const struct replay_window *window)
{
	return MAX(window->to_ns, window->requests_until_ns);
}

void window_await_requests(const struct recording *recording, struct replay_window *window)
{
	array_for_each(entry, &recording->shards)
		if (window->turn && window->to_ns != UINT64_MAX &&
		    (entry->shard.index_page_cnt || !entry->shard.has_index))
			window->requests_until_ns = window->to_ns + REQUEST_TAIL_NS;
}

bool window_touches(const struct replay_window *window, const struct indexed_shard *entry)
{
	if (window->last_sequence && entry->shard.sequence > window->last_sequence)
		return false;
	return entry->end_ns >= window_lead_ns(window) &&
	       saturating_sub(entry->shard.header.start_ns, DISORDER_MAX_NS) <=
		       window_tail_ns(window);
}

/* Every stall of a shard is in its summary too. The replay itself reports any damage. */
static void scan_stalls(const struct recording *recording, const struct shard *shard,
			bool (*accept)(void *, const struct stored_event *), void *context)
{
	struct shard_visit visit = { NULL, accept, context, .skim_until_ns = UINT64_MAX };

	shard_read_summary(recording->dir_fd, shard, &visit);
}

struct stall_search {
	uint64_t id; /* 0: the stall of this thread at this time */
	pid_t tid;
	uint64_t time_ns;
	struct event latest; /* turn 0: not found */
	bool goes_on; /* it was seen in this shard, and not its end */
};

static bool look_for_stall(void *context, const struct stored_event *stored)
{
	struct stall_search *search = context;
	const struct event *event = &stored->event;

	if (event->kind != EVENT_STALL ||
	    (search->id ? stored->stall_id != search->id
			: event->tid != search->tid || event->time_ns < search->time_ns ||
				  event->stall.start_ns >= search->time_ns))
		return true;
	search->latest = *event;
	search->goes_on = event->stall.state == STALL_ONGOING;
	return search->goes_on;
}

/* Finds the stall's latest event, and returns the number of the last shard that was read. */
static uint64_t follow_stall(const struct recording *recording, struct stall_search *search)
{
	uint64_t sequence = 0;

	array_for_each(entry, &recording->shards) {
		const struct shard *shard = &entry->shard;

		if (shard->finished &&
		    (shard->trailer.stall_cnt < search->id || entry->end_ns < search->time_ns))
			continue;
		sequence = shard->sequence;
		search->goes_on = false;
		scan_stalls(recording, shard, look_for_stall, search);
		if (!search->goes_on && (shard->finished || search->latest.stall.turn))
			break;
	}
	return sequence;
}

/* A stall that is cut short where its request ends might be given another cause. */
static int choose_trace(const struct recording *recording, const char *id,
			struct replay_window *out, struct diag *d)
{
	int err = trace_lookup(recording, id, out, d);
	struct stall_search search = { .tid = out->outlasted_tid, .time_ns = out->outlasted_ns };

	if (err || !search.tid)
		return err;

	uint64_t sequence = follow_stall(recording, &search);

	out->last_sequence = MAX(out->last_sequence, sequence);
	out->to_ns = MAX(out->to_ns, search.latest.time_ns);
	return 0;
}

static int choose_stall(const struct recording *recording, uint64_t id, struct replay_window *out,
			struct diag *d)
{
	struct stall_search search = { .id = id };

	follow_stall(recording, &search);
	if (!search.latest.stall.turn)
		return diag_fail(d, -ENOENT,
				 "the recording holds no stall %" PRIu64
				 "; without --stall, the report lists the worst, with their ids",
				 id);

	const struct event *stall = &search.latest;

	*out = (struct replay_window){
		stall->stall.start_ns, stall->time_ns, stall->tid, stall->stall.turn,
		.turn_ns = saturating_sub(stall->time_ns, stall->stall.start_ns)
	};
	return 0;
}

struct widening {
	struct replay_window asked, widened;
};

static bool widen_for_stall(void *context, const struct stored_event *stored)
{
	struct widening *widening = context;
	const struct replay_window *asked = &widening->asked;
	const struct event *event = &stored->event;

	if (event->kind != EVENT_STALL || event->stall.state == STALL_ONGOING ||
	    (asked->tid && event->tid != asked->tid) || event->time_ns <= asked->from_ns ||
	    event->stall.start_ns >= asked->to_ns)
		return true;
	if (event->stall.start_ns + EDGE_MOVE_MAX_NS >= asked->from_ns)
		widening->widened.from_ns = MIN(widening->widened.from_ns, event->stall.start_ns);
	if (saturating_sub(event->time_ns, EDGE_MOVE_MAX_NS) <= asked->to_ns)
		widening->widened.to_ns = MAX(widening->widened.to_ns, event->time_ns);
	return true;
}

static bool is_at_edge(const struct indexed_shard *entry, uint64_t edge_ns)
{
	return edge_ns && edge_ns != UINT64_MAX &&
	       window_touches(
		       &(struct replay_window){ edge_ns, .to_ns = edge_ns + EDGE_MOVE_MAX_NS },
		       entry);
}

/* A part of a stall might be given another cause than the whole. */
static void take_in_whole_stalls(const struct recording *recording, struct replay_window *window)
{
	struct widening widening = { *window, *window };

	array_for_each(entry, &recording->shards)
		if (is_at_edge(entry, window->from_ns) || is_at_edge(entry, window->to_ns))
			scan_stalls(recording, &entry->shard, widen_for_stall, &widening);
	*window = widening.widened;
}

static int parse_edge(const struct recording *recording, const char *flag, const char *text,
		      struct time_frame frame, uint64_t *out_ns, struct diag *d)
{
	struct parsed_time moment;

	if (!text)
		return 0;
	frame.wall_ns = recording_wall_ns(recording, frame.start_ns);

	int err = moment_parse(flag, text, &frame, &moment, d);

	if (!err)
		*out_ns = moment.is_wall ? recording_time_ns(recording, moment.ns) : moment.ns;
	return err;
}

static int choose_range(const struct recording *recording, const struct replay_options *options,
			struct replay_window *out, struct diag *d)
{
	const struct shard_header *first = &recording->shards.items[0].shard.header;
	uint64_t end_ns = last_shard(recording)->end_ns;
	struct time_frame frame = { first->origin_ns, first->start_ns, .end_ns = end_ns };
	int err = parse_edge(recording, "--from", options->from, frame, &out->from_ns, d);

	frame.start_ns = MAX(out->from_ns, first->start_ns);
	frame.prefer_earliest = true;
	if (!err)
		err = parse_edge(recording, "--to", options->to, frame, &out->to_ns, d);
	if (err || (!options->from && !options->to))
		return err;
	if (frame.start_ns >= MIN(out->to_ns, end_ns))
		return diag_fail(d, -ERANGE,
				 "that range is empty; the recording runs from %s to %s (offsets "
				 "%.1fs to %.1fs), and --from must come before --to",
				 wall_text(first->wall_ns).text,
				 wall_text(recording_wall_ns(recording, end_ns)).text,
				 ns_to_ms(first->start_ns - first->origin_ns) / 1000,
				 ns_to_ms(end_ns - first->origin_ns) / 1000);
	take_in_whole_stalls(recording, out);
	return 0;
}

static int choose(const struct recording *recording, const struct replay_options *options,
		  struct replay_window *out, struct diag *d)
{
	if (options->trace_id)
		return choose_trace(recording, options->trace_id, out, d);
	*out = (struct replay_window){ .to_ns = UINT64_MAX, .tid = options->tid };
	if (options->stall_id && (options->from || options->to || options->tid))
		return diag_fail(d, -EINVAL,
				 "--stall chooses its own time and thread; leave out --from, --to "
				 "and --thread");
	return options->stall_id ? choose_stall(recording, options->stall_id, out, d)
				 : choose_range(recording, options, out, d);
}

static void open_outer_edges(const struct recording *recording, struct replay_window *out)
{
	out->asked_from_ns = out->from_ns;
	out->asked_to_ns = out->to_ns;
	if (out->trace_id[0])
		return;
	if (out->from_ns <= recording->shards.items[0].shard.header.start_ns)
		out->from_ns = 0;
	if (out->to_ns >= last_shard(recording)->end_ns)
		out->to_ns = UINT64_MAX;
}

int window_choose(const struct recording *recording, const struct replay_options *options,
		  struct replay_window *out, struct diag *d)
{
	int err = choose(recording, options, out, d);

	open_outer_edges(recording, out);
	return err;
}

struct replay_window window_between(const struct recording *recording, uint64_t from_ns,
				    uint64_t to_ns, pid_t tid)
{
	struct replay_window window = { from_ns, to_ns, .tid = tid };

	take_in_whole_stalls(recording, &window);
	open_outer_edges(recording, &window);
	return window;
}

uint64_t window_sz(const struct recording *recording, const struct replay_window *window)
{
	uint64_t sz = 0;

	array_for_each(entry, &recording->shards)
		if (window_touches(window, entry))
			sz += entry->shard.file_sz;
	return sz;
}

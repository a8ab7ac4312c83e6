#include "userspace/run/replay.h"

#include <errno.h>
#include <inttypes.h>

#include "core/clock.h"
#include "userspace/recording/marks.h"
#include "userspace/recording/replay/replay_feed.h"
#include "userspace/recording/replay/replay_time.h"

/* About an hour of a busy service. Up to here, reading every event takes seconds. */
#define LONG_RANGE_SZ (32 * MIB)

struct replay {
	struct recording recording;
	struct catalog *catalog;
	bool used_summaries;
	hole_list holes;
};

/* One run. */
struct reading {
	const struct recording *recording;
	struct window window;
	struct warner warner;
	struct shard_visit visit;
	bool by_summaries;
	bool checks_events; /* of the shards whose summaries are read */
	bool has_begun; /* a shard has been read */
	bool is_damaged;
	uint64_t dropped_before_ns;
	hole_list *holes;
};

struct replay *replay_new(struct recording recording)
{
	return must_copy(&(struct replay){ recording, .catalog = catalog_new() },
			 sizeof(struct replay));
}

int replay_open(const char *path, struct replay **out, struct diag *d)
{
	struct recording recording;
	int err = recording_open(path, &recording, d);

	if (!err)
		*out = replay_new(recording);
	return err;
}

void replay_free(struct replay *replay)
{
	if (!replay)
		return;
	recording_release(&replay->recording);
	catalog_free(replay->catalog);
	array_free(&replay->holes);
	free(replay);
}

const char *replay_host(const struct replay *replay)
{
	return replay->recording.shards.items[0].shard.header.host;
}

const struct recording *replay_recording(const struct replay *replay)
{
	return &replay->recording;
}

const hole_list *replay_holes(const struct replay *replay)
{
	return &replay->holes;
}

bool replay_used_summaries(const struct replay *replay)
{
	return replay->used_summaries;
}

static struct wall_text when(const struct reading *reading, uint64_t time_ns)
{
	return wall_text(recording_wall_ns(reading->recording, time_ns));
}

static bool overlaps_window(const struct reading *reading, uint64_t start_ns, uint64_t end_ns)
{
	return end_ns >= reading->window.from_ns && start_ns <= reading->window.to_ns;
}

/* Events are stored a little late, so a stretch may also have held some of the time before it. */
static bool was_asked_for(const struct reading *reading, struct hole stretch)
{
	return stretch.end_ns > reading->window.asked_from_ns &&
	       saturating_sub(stretch.start_ns, DISORDER_MAX_NS) <= reading->window.asked_to_ns;
}

static void add_hole(struct reading *reading, enum blind_reason reason, struct hole hole)
{
	if (hole.end_ns > hole.start_ns)
		*array_push(reading->holes) = hole;
	reading->is_damaged |= reason == BLIND_SHARD_DAMAGED;
	feed_blind(reading->visit.context, reason, hole);
}

/* Asked anew each time, since a recorder at work drops more. */
static bool budget_dropped(const struct recording *recording, uint64_t sequence)
{
	return sequence <=
	       mark_dropped_through(recording->dir_fd,
				    recording->shards.items[0].shard.header.recording_id);
}

/* The last such shard from `first` to before `end`; 0 if there is none. */
static uint64_t unreadable_within(const struct recording *recording, uint64_t first, uint64_t end)
{
	uint64_t found = 0;

	array_for_each(unreadable, &recording->unreadable)
		if (*unreadable >= first && *unreadable < end)
			found = *unreadable;
	return found;
}

/* Of the stretch between the shard before, or the recording's start, and this one. */
static void account_for_gap(struct reading *reading, const struct indexed_shard *entry)
{
	const struct recording *recording = reading->recording;
	const struct shard_header *header = &entry->shard.header;
	bool is_first = entry == recording->shards.items;
	uint64_t expected = is_first ? 1 : entry[-1].shard.sequence + 1;
	struct hole gap = { is_first ? header->origin_ns : entry[-1].end_ns, header->start_ns };

	if (!was_asked_for(reading, gap) ||
	    (header->sequence == expected && gap.end_ns <= gap.start_ns))
		return;

	struct wall_text start = when(reading, gap.start_ns), end = wall_text(header->wall_ns);
	uint64_t unreadable = unreadable_within(recording, expected, header->sequence);
	struct shard_name before = shard_name(unreadable ? unreadable : header->sequence - 1);

	if (header->sequence == expected) {
		add_hole(reading, BLIND_NOT_RECORDED, gap);
		warner_say(&reading->warner, WARNING_RECORDING_GAP,
			   "nothing was kept from %s to %s, for the disk was full or too slow",
			   start.text, end.text);
	} else if (!unreadable && !reading->has_begun &&
		   budget_dropped(recording, header->sequence - 1)) {
		reading->dropped_before_ns = gap.end_ns;
		warner_say(&reading->warner, WARNING_RECORDING_PARTIAL,
			   "the oldest shards, from %s to %s, were dropped (--max-size, --retain)",
			   start.text, end.text);
	} else if (!unreadable && is_first) {
		add_hole(reading, BLIND_SHARD_DAMAGED, gap);
		warner_say(&reading->warner, WARNING_RECORDING_GAP,
			   "%s is missing, with no mark that --max-size or --retain dropped it, so "
			   "nothing is known from %s to %s; for the rest give --from %" PRIu64 "ms",
			   before.text, start.text, end.text,
			   (gap.end_ns - gap.start_ns) / NS_PER_MS + 1);
	} else {
		add_hole(reading, BLIND_SHARD_DAMAGED, gap);
		warner_say(&reading->warner, WARNING_RECORDING_GAP,
			   "%s %s, so nothing is known from %s to %s", before.text,
			   unreadable ? "is damaged or cannot be read" : "is missing", start.text,
			   end.text);
	}
}

static void account_for_end(struct reading *reading, const struct indexed_shard *last)
{
	const struct recording *recording = reading->recording;
	const struct shard *shard = &last->shard;
	uint64_t unreadable = unreadable_within(recording, shard->sequence, UINT64_MAX);
	struct wall_text end = when(reading, last->end_ns);

	if ((shard->trailer.is_last && !unreadable) ||
	    !was_asked_for(reading, (struct hole){ last->end_ns, UINT64_MAX }))
		return;
	if (recording->is_growing && !unreadable) {
		if (reading->window.to_ns == UINT64_MAX)
			warner_say(&reading->warner, WARNING_RECORDING_PARTIAL,
				   "the recording is still going on; it reaches %s", end.text);
		return;
	}
	add_hole(reading, BLIND_SHARD_DAMAGED, (struct hole){ last->end_ns, last->end_ns });
	warner_say(&reading->warner, WARNING_RECORDING_GAP, "%s %s, so nothing is known after %s",
		   shard_name(unreadable ?: shard->sequence + shard->finished).text,
		   unreadable ? "is damaged or cannot be read"
		   : shard->finished
			   ? "is missing"
			   : "was cut short, as when its recorder is killed or its disk is full",
		   end.text);
}

static void warn_of_thinning(const struct reading *reading)
{
	uint64_t start_ns = UINT64_MAX, end_ns = 0, most_ns = 0;

	array_for_each(entry, &reading->recording->shards) {
		const struct shard_header *header = &entry->shard.header;

		if (!header->thinned_to_ns ||
		    !overlaps_window(reading, header->start_ns, entry->end_ns))
			continue;
		start_ns = MIN(start_ns, header->start_ns);
		end_ns = entry->end_ns;
		most_ns = MAX(most_ns, header->thinned_to_ns);
	}
	if (most_ns)
		warner_say(&reading->warner, WARNING_RECORDING_PARTIAL,
			   "from %s to %s the recording was near its --max-size, so away from "
			   "stalls the sampling rate was lowered, to as little as one in %.0f ms",
			   when(reading, start_ns).text, when(reading, end_ns).text,
			   ns_to_ms(most_ns));
}

static uint64_t window_sz(const struct reading *reading)
{
	uint64_t sz = 0;

	array_for_each(entry, &reading->recording->shards)
		if (window_touches(&reading->window, entry))
			sz += entry->shard.file_sz;
	return sz;
}

static void account_for_rest(struct reading *reading, const struct indexed_shard *entry,
			     bool has_gone)
{
	struct hole rest = { MIN(feed_latest_ns(reading->visit.context), entry->end_ns),
			     entry->end_ns };
	bool was_dropped = has_gone && budget_dropped(reading->recording, entry->shard.sequence);

	if (!was_asked_for(reading, rest))
		return;
	/* Until one has been read, the report merely starts later. */
	if (was_dropped && !reading->has_begun)
		reading->dropped_before_ns = entry->end_ns;
	else
		add_hole(reading, was_dropped ? BLIND_SHARD_DROPPED : BLIND_SHARD_DAMAGED, rest);
	warner_say(&reading->warner, WARNING_RECORDING_GAP,
		   "%s %s, so some or all of %s to %s is not known",
		   shard_name(entry->shard.sequence).text,
		   was_dropped ? "was dropped meanwhile"
		   : has_gone  ? "was removed meanwhile"
			       : "is damaged",
		   wall_text(entry->shard.header.wall_ns).text, when(reading, entry->end_ns).text);
}

static void read_shard(struct reading *reading, const struct indexed_shard *entry, bool is_last)
{
	const struct shard *shard = &entry->shard;
	const struct window *window = &reading->window;
	bool is_within = entry->end_ns <= window->to_ns &&
			 saturating_sub(shard->header.start_ns, DISORDER_MAX_NS) >= window->from_ns;
	int dir_fd = reading->recording->dir_fd, err = -EAGAIN;
	uint64_t unknown_cnt = reading->visit.unknown_cnt;

	feed_begin_shard(reading->visit.context, shard);
	if (reading->by_summaries && is_within &&
	    (!reading->checks_events || shard_events_are_sound(dir_fd, shard)))
		err = shard_read(dir_fd, shard, SECTION_SUMMARY, &reading->visit);
	if (err == -EAGAIN)
		err = shard_read(dir_fd, shard, SECTION_EVENTS, &reading->visit);
	if (err || (!shard->finished && !is_last))
		account_for_rest(reading, entry, err == -ENOENT);
	/* Any of those may have been a stall. */
	if (reading->visit.unknown_cnt > unknown_cnt)
		feed_blind(reading->visit.context, BLIND_LOST_EVENTS,
			   (struct hole){ entry->end_ns, entry->end_ns });
	reading->has_begun |= err != -ENOENT;
}

static void read_window(struct reading *reading)
{
	const struct recording *recording = reading->recording;
	const struct indexed_shard *last = &recording->shards.items[recording->shards.cnt - 1];

	warn_of_thinning(reading);
	array_for_each(entry, &recording->shards) {
		account_for_gap(reading, entry);
		if (window_touches(&reading->window, entry) ||
		    feed_awaits(reading->visit.context, &entry->shard))
			read_shard(reading, entry, entry == last);
	}
	account_for_end(reading, last);
	if (recording->is_mixed) {
		add_hole(reading, BLIND_SHARD_DAMAGED, (struct hole){ last->end_ns, last->end_ns });
		warner_say(&reading->warner, WARNING_RECORDING_GAP,
			   "the folder mixes the shards of several recordings, "
			   "and only one was read; give each its own folder");
	}
	if (reading->by_summaries)
		warner_say(&reading->warner, WARNING_RECORDING_PARTIAL,
			   "this long range was read from summaries: stalls are exact, but rare "
			   "stacks between them are sampled, and resonance is not looked for; "
			   "give --from and --to, or --full");
	if (reading->visit.unknown_cnt)
		warner_say(&reading->warner, WARNING_RECORDING_GAP,
			   "%" PRIu64 " events were passed over, which only a newer loopscope "
			   "understands",
			   reading->visit.unknown_cnt);
	if (catalog_is_full(reading->visit.catalog))
		warner_say(&reading->warner, WARNING_NAMES,
			   "the range has more frames than can be kept, so later "
			   "ones have no names; give --from and --to");
}

static int refuse_empty(const struct replay_options *options, bool is_damaged, struct diag *d)
{
	if (options->tid)
		return diag_fail(d, -ESRCH,
				 "thread %d has no event loop in this part of the recording; "
				 "without --thread, the report lists the loops",
				 options->tid);
	return diag_fail(d, is_damaged ? -EBADMSG : -ENODATA,
			 "no event loop can be read from this part of the recording: it is "
			 "damaged, or no process was being watched; try another range, or a copy");
}

int replay_run(struct replay *replay, const struct replay_options *options, struct report **out,
	       struct diag *d)
{
	struct reading reading = { .recording = &replay->recording, .holes = &replay->holes };
	int err = window_choose(&replay->recording, options, &reading.window, d);

	if (err)
		return err;

	replay->holes.cnt = 0;
	reading.by_summaries =
		!options->every_event && !options->trace_id &&
		window_sz(&reading) > (options->long_sz ? options->long_sz : LONG_RANGE_SZ);
	reading.checks_events = window_sz(&reading) <= options->checked_sz;
	window_await_requests(&replay->recording, &reading.window);

	struct feed *feed =
		feed_new(&replay->recording, &reading.window, options, reading.by_summaries);

	reading.warner = (struct warner){ feed_warn, feed };
	reading.visit = (struct shard_visit){ replay->catalog, feed_accept, .context = feed };
	reading.visit.skim_until_ns =
		saturating_sub(window_lead_ns(&reading.window), DISORDER_MAX_NS);
	read_window(&reading);

	struct report *report = feed_finish(feed);

	if (!report->loops.cnt || !report->targets.cnt) {
		report_free(report);
		return refuse_empty(options, reading.is_damaged, d);
	}
	report->dropped_before_ns = reading.dropped_before_ns;
	replay->used_summaries = reading.by_summaries;
	*out = report;
	return 0;
}

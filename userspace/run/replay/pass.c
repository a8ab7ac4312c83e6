#include "userspace/run/replay/pass.h"

#include <errno.h>
#include <inttypes.h>

#include "core/clock.h"
#include "userspace/recording/marks.h"
#include "userspace/recording/time_text.h"
#include "userspace/run/replay/feed.h"

/* The state of one replay_pass_run(). */
struct pass_state {
	struct replay_pass *asked;
	const struct recording *recording;
	struct replay_window window;
	struct feed *feed;
	struct warner warner;
	struct shard_visit visit;
	bool has_begun; /* a shard has been read */
};

static struct wall_text wall_text_at(const struct pass_state *pass, uint64_t time_ns)
{
	return wall_text(recording_wall_ns(pass->recording, time_ns));
}

static bool overlaps_window(const struct pass_state *pass, uint64_t start_ns, uint64_t end_ns)
{
	return end_ns >= pass->window.from_ns && start_ns <= pass->window.to_ns;
}

/* Events are stored a little late, so a stretch may also have held some of the time before it. */
static bool was_asked_for(const struct pass_state *pass, struct time_range stretch)
{
	return stretch.end_ns > pass->window.asked_from_ns &&
	       saturating_sub(stretch.start_ns, DISORDER_MAX_NS) <= pass->window.asked_to_ns;
}

static void add_hole(struct pass_state *pass, enum blind_reason reason, struct time_range hole)
{
	if (pass->asked->holes && hole.end_ns > hole.start_ns)
		*array_push(pass->asked->holes) = hole;
	pass->asked->is_damaged |= reason == BLIND_SHARD_DAMAGED;
	feed_blind(pass->feed, reason, hole);
}

/* Not cached, since a running recorder may drop more shards meanwhile. */
static bool budget_dropped(const struct recording *recording, uint64_t sequence)
{
	return sequence <=
	       mark_dropped_through(recording->dir_fd,
				    recording->shards.items[0].shard.header.recording_id);
}

/* The last unreadable shard from `first` to before `end`; 0 if there is none. */
static uint64_t unreadable_within(const struct recording *recording, uint64_t first, uint64_t end)
{
	uint64_t found = 0;

	array_for_each(unreadable, &recording->unreadable)
		if (*unreadable >= first && *unreadable < end)
			found = *unreadable;
	return found;
}

/* Warns if time is missing between the previous shard, or the recording's start, and this one. */
static void report_gap_before(struct pass_state *pass, const struct indexed_shard *entry)
{
	const struct recording *recording = pass->recording;
	const struct shard_header *header = &entry->shard.header;
	bool is_first = entry == recording->shards.items;
	uint64_t expected = is_first ? 1 : entry[-1].shard.sequence + 1;
	struct time_range gap = { is_first ? header->origin_ns : entry[-1].end_ns,
				  header->start_ns };

	if (!was_asked_for(pass, gap) ||
	    (header->sequence == expected && gap.end_ns <= gap.start_ns))
		return;

	struct wall_text start = wall_text_at(pass, gap.start_ns), end = wall_text(header->wall_ns);
	uint64_t unreadable = unreadable_within(recording, expected, header->sequence);
	struct shard_name before = shard_name(unreadable ?: header->sequence - 1);

	if (header->sequence == expected) {
		add_hole(pass, BLIND_NOT_RECORDED, gap);
		warner_say(&pass->warner, WARNING_RECORDING_GAP,
			   "nothing was kept from %s to %s, for the disk was full or too slow",
			   start.text, end.text);
	} else if (!unreadable && !pass->has_begun &&
		   budget_dropped(recording, header->sequence - 1)) {
		pass->asked->dropped_before_ns = gap.end_ns;
		warner_say(&pass->warner, WARNING_RECORDING_PARTIAL,
			   "the oldest shards, from %s to %s, were dropped (--max-size, --retain)",
			   start.text, end.text);
	} else if (!unreadable && is_first) {
		add_hole(pass, BLIND_SHARD_DAMAGED, gap);
		warner_say(&pass->warner, WARNING_RECORDING_GAP,
			   "%s is missing, with no mark that --max-size or --retain dropped it, so "
			   "nothing is known from %s to %s; for the rest give --from %" PRIu64 "ms",
			   before.text, start.text, end.text,
			   (gap.end_ns - gap.start_ns) / NS_PER_MS + 1);
	} else {
		add_hole(pass, BLIND_SHARD_DAMAGED, gap);
		warner_say(&pass->warner, WARNING_RECORDING_GAP,
			   "%s %s, so nothing is known from %s to %s", before.text,
			   unreadable ? "is damaged or cannot be read" : "is missing", start.text,
			   end.text);
	}
}

static void report_unknown_end(struct pass_state *pass, const struct indexed_shard *last)
{
	const struct recording *recording = pass->recording;
	const struct shard *shard = &last->shard;
	uint64_t unreadable = unreadable_within(recording, shard->sequence, UINT64_MAX);
	struct wall_text end = wall_text_at(pass, last->end_ns);

	if ((shard->trailer.is_last && !unreadable) ||
	    !was_asked_for(pass, (struct time_range){ last->end_ns, UINT64_MAX }))
		return;
	if (recording->is_growing && !unreadable) {
		if (pass->window.to_ns == UINT64_MAX && !pass->asked->is_one_of_many)
			warner_say(&pass->warner, WARNING_RECORDING_PARTIAL,
				   "the recording is still going on; it reaches %s", end.text);
		return;
	}
	add_hole(pass, BLIND_SHARD_DAMAGED, (struct time_range){ last->end_ns, last->end_ns });
	warner_say(&pass->warner, WARNING_RECORDING_GAP, "%s %s, so nothing is known after %s",
		   shard_name(unreadable ?: shard->sequence + shard->finished).text,
		   unreadable ? "is damaged or cannot be read"
		   : shard->finished
			   ? "is missing"
			   : "was cut short, as when its recorder is killed or its disk is full",
		   end.text);
}

static void warn_of_thinning(const struct pass_state *pass)
{
	uint64_t start_ns = UINT64_MAX, end_ns = 0, most_ns = 0;

	array_for_each(entry, &pass->recording->shards) {
		const struct shard_header *header = &entry->shard.header;

		if (!header->thinned_to_ns ||
		    !overlaps_window(pass, header->start_ns, entry->end_ns))
			continue;
		start_ns = MIN(start_ns, header->start_ns);
		end_ns = entry->end_ns;
		most_ns = MAX(most_ns, header->thinned_to_ns);
	}
	if (most_ns)
		warner_say(&pass->warner, WARNING_RECORDING_PARTIAL,
			   "from %s to %s the recording was near its --max-size, so away from "
			   "stalls the sampling rate was lowered, to as little as one in %.0f ms",
			   wall_text_at(pass, start_ns).text, wall_text_at(pass, end_ns).text,
			   ns_to_ms(most_ns));
}

static void report_unread_rest(struct pass_state *pass, const struct indexed_shard *entry,
			       bool has_gone)
{
	struct time_range rest = { MIN(feed_latest_ns(pass->feed), entry->end_ns), entry->end_ns };
	bool was_dropped = has_gone && budget_dropped(pass->recording, entry->shard.sequence);

	if (!was_asked_for(pass, rest))
		return;
	/* Until one has been read, the report merely starts later. */
	if (was_dropped && !pass->has_begun)
		pass->asked->dropped_before_ns = entry->end_ns;
	else
		add_hole(pass, was_dropped ? BLIND_SHARD_DROPPED : BLIND_SHARD_DAMAGED, rest);
	warner_say(&pass->warner, WARNING_RECORDING_GAP,
		   "%s %s, so some or all of %s to %s is not known",
		   shard_name(entry->shard.sequence).text,
		   was_dropped ? "was dropped meanwhile"
		   : has_gone  ? "was removed meanwhile"
			       : "is damaged",
		   wall_text(entry->shard.header.wall_ns).text,
		   wall_text_at(pass, entry->end_ns).text);
}

static void read_shard(struct pass_state *pass, const struct indexed_shard *entry, bool is_last)
{
	const struct shard *shard = &entry->shard;
	const struct replay_window *window = &pass->window;
	bool is_within = entry->end_ns <= window->to_ns &&
			 saturating_sub(shard->header.start_ns, DISORDER_MAX_NS) >= window->from_ns;
	int dir_fd = pass->recording->dir_fd, err;
	uint64_t unknown_cnt = pass->visit.unknown_cnt;

	feed_begin_shard(pass->feed, shard);
	if (pass->asked->by_summaries && is_within &&
	    (!pass->asked->checks_events || shard_events_are_sound(dir_fd, shard)))
		err = shard_read_summary(dir_fd, shard, &pass->visit);
	else
		err = shard_read(dir_fd, shard, SECTION_EVENTS, &pass->visit);
	if (err || (!shard->finished && !is_last))
		report_unread_rest(pass, entry, err == -ENOENT);
	/* Any of those may have been a stall. */
	if (pass->visit.unknown_cnt > unknown_cnt)
		feed_blind(pass->feed, BLIND_LOST_EVENTS,
			   (struct time_range){ entry->end_ns, entry->end_ns });
	pass->has_begun |= err != -ENOENT;
}

static void read_window(struct pass_state *pass)
{
	const struct recording *recording = pass->recording;
	const struct indexed_shard *last = last_shard(recording);

	warn_of_thinning(pass);
	array_for_each(entry, &recording->shards) {
		report_gap_before(pass, entry);
		if (window_touches(&pass->window, entry) || feed_awaits(pass->feed, &entry->shard))
			read_shard(pass, entry, entry == last);
	}
	report_unknown_end(pass, last);
	if (recording->is_mixed) {
		add_hole(pass, BLIND_SHARD_DAMAGED,
			 (struct time_range){ last->end_ns, last->end_ns });
		warner_say(&pass->warner, WARNING_RECORDING_GAP,
			   "the folder mixes the shards of several recordings, "
			   "and only one was read; give each its own folder");
	}
	if (pass->visit.unknown_cnt)
		warner_say(&pass->warner, WARNING_RECORDING_GAP,
			   "%" PRIu64 " events were passed over, which only a newer loopscope "
			   "understands",
			   pass->visit.unknown_cnt);
}

void replay_pass_run(struct replay_pass *asked)
{
	struct pass_state pass = { asked, asked->recording, .window = *asked->window };

	pass.feed =
		feed_new(pass.recording, &pass.window, asked->filter, asked->service, asked->sink);
	pass.warner = (struct warner){ feed_warn, pass.feed };
	pass.visit = (struct shard_visit){ asked->catalog, feed_accept, .context = pass.feed };
	pass.visit.skim_until_ns = saturating_sub(window_lead_ns(&pass.window), DISORDER_MAX_NS);
	read_window(&pass);
	feed_finish(pass.feed);
}

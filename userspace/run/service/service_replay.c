/*
 * The recordings are read one after the other into one analysis. So only one shard is in memory,
 * and the percentiles of a route are those of all its requests.
 */
#include "userspace/run/service/service_replay.h"

#include <errno.h>

#include "userspace/recording/time_text.h"
#include "userspace/run/replay/pass.h"
#include "userspace/run/service/choice.h"
#include "userspace/run/service/joiner.h"

/* The state of one report. */
struct service_pass {
	struct service *service;
	const struct service_choice *choice;
	struct joiner *joiner;
	struct warner warner;
	struct replay_pass each; /* what the passes over its members have in common */
	struct service_summary summary;
	uint64_t dropped_before_ns;
	bool is_damaged, is_growing;
};

static struct wall_text wall_text_at(const struct service *service, uint64_t time_ns)
{
	return wall_text(time_ns + service->wall_offset_ns);
}

static struct replay_extent extent_of(struct service *service, const struct service_choice *choice)
{
	struct replay_extent extent = { .recording_cnt = choice->cnt };

	array_for_each(member, &service->members) {
		if (!member->is_chosen)
			continue;
		extent.sz += window_sz(&member->recording, &member->window);
		window_await_requests(&member->recording, &member->window);
		if (member->window.last_sequence)
			extent.trace_id = member->window.trace_id;
	}
	return extent;
}

static void read_member(struct service_pass *pass, struct member *member)
{
	const struct recording_label *label = &member->source->label;
	struct replay_pass own = pass->each;
	struct time_range range = member_range(member);

	own.recording = &member->recording;
	own.window = &member->window;
	own.filter->turn = member->window.turn;
	own.sink = joiner_begin(pass->joiner, member);
	member_open(pass->service, member);
	replay_pass_run(&own);
	member_close(member);

	pid_t pid = joiner_end(pass->joiner);

	pass->is_damaged |= own.is_damaged;
	pass->is_growing |= member->recording.is_growing && member->window.to_ns == UINT64_MAX;
	if (own.dropped_before_ns)
		pass->dropped_before_ns =
			MAX(pass->dropped_before_ns, own.dropped_before_ns + member->shift_ns);
	if (pid) {
		*array_push(&pass->summary.recordings) =
			(struct recording_summary){ must_strdup(member->source->path),
						    must_strdup(label->host), pid, range.start_ns,
						    MAX(range.end_ns, range.start_ns) };
	} else if (!label->service_cnt) {
		/* Its reader drops what it has to say of a recording that never began. */
		*array_push(&pass->service->unreadable) = member->source;
	}
}

struct gaps {
	size_t cnt;
	struct time_range longest;
};

static void add_gap(struct service_pass *pass, struct gaps *gaps, enum blind_reason reason,
		    struct time_range gap)
{
	if (gap.start_ns >= gap.end_ns)
		return;
	joiner_blind(pass->joiner, reason, gap);
	if (!gaps->cnt++ ||
	    gap.end_ns - gap.start_ns > gaps->longest.end_ns - gaps->longest.start_ns)
		gaps->longest = gap;
}

static void report_unwatched(struct service_pass *pass)
{
	const struct service *service = pass->service;
	struct time_range within = { MAX(pass->choice->asked.start_ns, service->start_ns),
				     pass->choice->asked.end_ns };
	struct gaps gaps = { 0 };

	within.start_ns = MAX(within.start_ns, pass->choice->left_out_until_ns);
	array_for_each(member, &service->members) {
		add_gap(pass, &gaps, member->earlier ? BLIND_ENGINE_GAP : BLIND_UNWATCHED,
			member_unwatched_before(service, member, within));
		add_gap(pass, &gaps, BLIND_UNWATCHED,
			member_unwatched_after(service, member, within));
	}
	if (gaps.cnt)
		warner_say(&pass->warner, WARNING_RECORDING_GAP,
			   "for %.1f s from %s%s, a process was not being recorded, as when its "
			   "agent is stopped",
			   ns_to_ms(gaps.longest.end_ns - gaps.longest.start_ns) / 1000,
			   wall_text_at(service, gaps.longest.start_ns).text,
			   gaps.cnt > 1 ? ", among other times" : "");
}

/* It is not known when these were made, or what they hold. */
static void report_unread(struct service_pass *pass)
{
	const struct service *service = pass->service;
	const struct service_choice *choice = pass->choice;
	struct time_range unknown = { choice->range.end_ns, choice->range.end_ns };

	array_for_each(source, &service->unreadable) {
		joiner_blind(pass->joiner, BLIND_SHARD_DAMAGED, unknown);
		warner_say(
			&pass->warner, WARNING_RECORDING_GAP,
			"%.200s cannot be read, and may be of this service; `loopscope report` on "
			"that folder says why",
			(*source)->path);
	}
	if (service->collection->is_partial) {
		joiner_blind(pass->joiner, BLIND_SHARD_DAMAGED, unknown);
		warner_say(&pass->warner, WARNING_RECORDING_GAP,
			   "some folders were too many or too deep to look into; give one below");
	}
	if (choice->left_out_cnt) {
		joiner_blind(pass->joiner, BLIND_UNWATCHED, unknown);
		warner_say(
			&pass->warner, WARNING_RECORDING_GAP,
			"only the latest %d of %zu recordings were read; for the others give --to "
			"'%s'",
			JOINED_RECORDINGS_MAX, choice->cnt + choice->left_out_cnt,
			wall_text_at(service, choice->left_out_until_ns + NS_PER_S).text);
	}
}

static void finish_summary(struct service_summary *summary)
{
	uint64_t until_ns = 0;

	sort_ascending(&summary->recordings, start_ns);
	array_for_each(recording, &summary->recordings) {
		summary->covered_ns +=
			saturating_sub(recording->end_ns, MAX(recording->start_ns, until_ns));
		until_ns = MAX(until_ns, recording->end_ns);
	}
}

static struct replay_result read_chosen(struct service *service,
					const struct service_choice *choice,
					struct catalog *catalog,
					const struct replay_options *options)
{
	const struct replay_extent extent = extent_of(service, choice);
	struct report_builder *builder = report_builder_new(options, &extent);
	struct request_filter filter = { .route = options->route };
	struct service_pass pass = {
		service,
		choice,
		joiner_new(service, choice->range, report_builder_sink(builder)),
		report_builder_warner(builder),
		{ .catalog = catalog,
		  .filter = &filter,
		  /* A label holds only the start of a longer name. */
		  .service = strlen(service->name) + 4 < LABEL_TEXT_SZ ? service->name : NULL,
		  .by_summaries = extent_is_long(&extent, options),
		  .checks_events = extent.sz <= options->checked_sz,
		  .is_one_of_many = true },
		.summary = { must_strdup(service->name), .recording_cnt = choice->cnt },
	};

	array_for_each(member, &service->members)
		if (member->is_chosen)
			read_member(&pass, member);
	if (choice->is_range) {
		report_unwatched(&pass);
		report_unread(&pass);
	}
	if (pass.is_growing)
		warner_say(&pass.warner, WARNING_RECORDING_PARTIAL,
			   "the recording is still going on; it reaches %s",
			   wall_text_at(service, choice->range.end_ns).text);
	joiner_finish(pass.joiner);
	finish_summary(&pass.summary);

	struct report *report = report_builder_finish(builder, catalog);

	report->service = pass.summary;
	report->dropped_before_ns = pass.dropped_before_ns;
	request_filter_finish(&filter, &report->requests);
	return (struct replay_result){ report, pass.is_damaged };
}

/* An id needs no --service if only one service has a request with it. */
static int find_service_of_trace(const struct collection *collection,
				 const struct replay_options *options, const char **out,
				 struct diag *d)
{
	*out = NULL;
	array_for_each(listed, &collection->services) {
		struct service_choice choice;
		struct service service;
		int err = service_open(collection, listed->name, &service, d)
				  ?: service_choose(&service, options, &choice, d);

		service_release(&service);
		if (!err && *out)
			return diag_fail(
				d, -EINVAL,
				"both %s and %s have a request with that id; give --service", *out,
				listed->name);
		if (!err)
			*out = listed->name;
	}
	if (*out)
		return 0;
	return diag_fail(
		d, -ENOENT,
		"none of the %zu services in %.120s has a request with the id '%.140s'; with "
		"--service, loopscope tells whether some of that one's time is not known",
		collection->services.cnt, collection->path, options->trace_id);
}

int service_replay(const struct collection *collection, struct catalog *catalog,
		   const struct replay_options *options, struct replay_result *out, struct diag *d)
{
	struct service service = { 0 };
	struct service_choice choice;
	const char *name = NULL;
	int err = options->trace_id && !options->service && collection->services.cnt > 1
			  ? find_service_of_trace(collection, options, &name, d)
			  : collection_choose(collection, options->service, &name, d);

	err = err ?: service_open(collection, name, &service, d);
	err = err ?: service_choose(&service, options, &choice, d);
	if (!err)
		*out = read_chosen(&service, &choice, catalog, options);
	service_release(&service);
	return err;
}

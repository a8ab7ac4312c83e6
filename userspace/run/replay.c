#include "userspace/run/replay.h"

#include <errno.h>

#include "userspace/run/replay/pass.h"
#include "userspace/run/replay/report_builder.h"
#include "userspace/run/service/service_replay.h"

struct replay *replay_new(struct recording recording)
{
	return must_new(struct replay, recording, .catalog = catalog_new());
}

int replay_open(const char *path, struct replay **out, struct diag *d)
{
	struct recording recording;
	int err = recording_open(path, &recording, d);
	struct collection *collection = err == -ENODATA ? collection_open(path) : NULL;

	if (err && !collection)
		return err;
	*out = replay_new(recording);
	(*out)->collection = collection;
	return 0;
}

void replay_free(struct replay *replay)
{
	if (!replay)
		return;
	recording_release(&replay->recording);
	collection_free(replay->collection);
	catalog_free(replay->catalog);
	array_free(&replay->holes);
	free(replay);
}

static int refuse_empty(const struct replay_options *options, bool is_damaged, struct diag *d)
{
	if (options->tid)
		return diag_fail(d, -ESRCH,
				 "thread %d has no event loop in this part of the recording; "
				 "without --thread, the report lists the loops",
				 options->tid);
	if (options->service && !is_damaged)
		return diag_fail(d, -ENODATA,
				 "no process of the service '%.100s' is in this part of the "
				 "recording; try another range, or leave out --service",
				 options->service);
	return diag_fail(d, is_damaged ? -EBADMSG : -ENODATA,
			 "no event loop can be read from this part of the recording: it is "
			 "damaged, or no process was being watched; try another range, or a copy");
}

static int replay_recording(struct replay *replay, const struct replay_options *options,
			    struct replay_result *out, struct diag *d)
{
	struct replay_window window;
	int err = window_choose(&replay->recording, options, &window, d);

	if (err)
		return err;

	const struct replay_extent extent = { window_sz(&replay->recording, &window),
					      .trace_id =
						      options->trace_id ? window.trace_id : NULL };
	struct report_builder *builder = report_builder_new(options, &extent);
	struct request_filter filter = { options->route, .turn = window.turn };
	struct replay_pass pass = { &replay->recording,
				    &window,
				    replay->catalog,
				    &filter,
				    options->service,
				    report_builder_sink(builder),
				    extent_is_long(&extent, options),
				    extent.sz <= options->checked_sz,
				    .holes = &replay->holes };

	window_await_requests(&replay->recording, &window);
	replay->holes.cnt = 0;
	replay_pass_run(&pass);
	replay->used_summaries = pass.by_summaries;
	*out = (struct replay_result){ report_builder_finish(builder, replay->catalog),
				       pass.is_damaged };
	out->report->dropped_before_ns = pass.dropped_before_ns;
	request_filter_finish(&filter, &out->report->requests);
	return 0;
}

int replay_run(struct replay *replay, const struct replay_options *options, struct report **out,
	       struct diag *d)
{
	if (replay->collection && options->warm_up_ns)
		return diag_fail(d, -EINVAL,
				 "--warm-up is for one recording, not for an agent's folder; give "
				 "the folder of one process, or use --from");

	struct replay_result result;
	int err = replay->collection
			  ? service_replay(replay->collection, replay->catalog, options, &result, d)
			  : replay_recording(replay, options, &result, d);

	if (err)
		return err;
	if (!result.report->loops.cnt || !result.report->targets.cnt) {
		report_free(result.report);
		return refuse_empty(options, result.is_damaged, d);
	}
	*out = result.report;
	return 0;
}

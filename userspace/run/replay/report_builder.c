#include "userspace/run/replay/report_builder.h"

#include "core/hash.h"
#include "userspace/run/replay/feed.h"
#include "userspace/run/replay/relay.h"

/* About an hour of a busy service. Up to here, reading every event takes seconds. */
#define LONG_RANGE_SZ (32 * MIB)
/* A week of stall after stall. Later ones are numbered on from the last. */
#define NUMBERED_STALLS_MAX ((size_t)4 << 20)

/* An analysis numbers its stalls from 1, and counts a merged event as one. These correct that. */
struct __attribute__((packed)) stall_count {
	uint64_t id_offset; /* to its stored id; the sum may wrap around */
	uint32_t merged_sample_cnt;
};

struct loop_count {
	UT_hash_handle hh;
	pid_t tid;
	uint64_t turn, merged_sample_cnt; /* in that turn */
	size_t stall_number; /* of that turn, in this analysis; 0: it is none so far */
	uint64_t pause_cnt, pause_ns; /* that came as sums */
};

struct report_builder {
	const struct replay_options *options;
	struct analysis *analysis;
	struct relay *relay; /* to analyse(); NULL for summaries, which are mostly its work */
	uint64_t start_ns; /* of the report; 0 until the run has come */

	ARRAY_OF(struct stall_count) stalls;
	struct loop_count *loops;
	uint64_t merged_sample_cnt;
};

bool extent_is_long(const struct replay_extent *extent, const struct replay_options *options)
{
	return !options->every_event && !extent->trace_id && !options->warm_up_ns &&
	       extent->sz > (options->long_sz ?: LONG_RANGE_SZ);
}

static void count_stall(struct report_builder *builder, struct loop_count *loop, uint64_t id)
{
	uint64_t number = analysis_stall_cnt(builder->analysis);

	if (number > builder->stalls.cnt && number <= NUMBERED_STALLS_MAX) {
		array_push(&builder->stalls)->id_offset = id ? id - number : 0;
		loop->stall_number = builder->stalls.cnt;
	}
}

/* It may run on the relay's thread, and has the counts of stalls and samples to itself. */
static void analyse(void *context, const struct stored_event *stored)
{
	struct report_builder *builder = context;
	const struct event *event = &stored->event;
	const uint64_t *turn = turn_of(event);
	struct loop_count *loop = turn ? hash_find(builder->loops, tid, event->tid) : NULL;

	analysis_accept(builder->analysis, event);
	if (!loop)
		return;
	if (*turn != loop->turn)
		loop->merged_sample_cnt = loop->stall_number = 0;
	loop->turn = *turn;
	if (event->kind == EVENT_STALL)
		count_stall(builder, loop, stored->stall_id);
	if (event->kind == EVENT_SAMPLE && stored->merged_cnt) {
		loop->merged_sample_cnt += stored->merged_cnt - 1;
		builder->merged_sample_cnt += stored->merged_cnt - 1;
	}
	if (loop->stall_number)
		builder->stalls.items[loop->stall_number - 1].merged_sample_cnt =
			(uint32_t)loop->merged_sample_cnt;
}

struct report_builder *report_builder_new(const struct replay_options *options,
					  const struct replay_extent *extent)
{
	struct report_builder *builder = must_new(struct report_builder, options,
						  .analysis = analysis_new(options->listener));

	/* Resonance is sought in events that come in the order of time. */
	if (extent_is_long(extent, options) || extent->recording_cnt > 1)
		analysis_forgo_resonance(builder->analysis);
	analysis_join_recordings(builder->analysis, extent->recording_cnt);
	analysis_set_warm_up(builder->analysis, options->warm_up_ns);
	analysis_keep_only_trace(builder->analysis, extent->trace_id);
	if (!extent_is_long(extent, options))
		builder->relay = relay_new((struct stored_sink){ analyse, builder });
	return builder;
}

static void count_loop(struct report_builder *builder, const struct event *event)
{
	struct loop_count *loop;

	/* analyse() reads the table. */
	if (builder->relay)
		relay_drain(builder->relay);
	HASH_FIND_INT(builder->loops, &event->tid, loop);
	if (!loop && event->kind == EVENT_LOOP) {
		loop = must_copy(&(struct loop_count){ .tid = event->tid }, sizeof(*loop));
		HASH_ADD_INT(builder->loops, tid, loop);
	} else if (loop && event->kind == EVENT_LOOP_END && !loop->pause_cnt) {
		HASH_DEL(builder->loops, loop);
		free(loop);
	}
}

static void accept_stored(void *context, const struct stored_event *stored)
{
	struct report_builder *builder = context;
	const struct replay_options *options = builder->options;
	const struct event *event = &stored->event;

	if (event->kind == EVENT_RUN) {
		builder->start_ns = event->time_ns;
	} else if (event->kind == EVENT_LOOP || event->kind == EVENT_LOOP_END) {
		count_loop(builder, event);
	} else if (turn_of(event)) {
		struct loop_count *loop = hash_find(builder->loops, tid, event->tid);

		if (!loop)
			return;
		if (event->kind == EVENT_GC && stored->merged_cnt) {
			loop->pause_cnt += stored->merged_cnt;
			loop->pause_ns += event->gc.duration_ns;
			return;
		}
	}
	if (builder->relay)
		relay_send(builder->relay, stored);
	else
		analyse(builder, stored);
	if (options->tap.accept)
		event_send(&options->tap, event);
	if (event->kind == EVENT_WARNING)
		warner_pass(&options->warner, event->warning);
}

struct stored_sink report_builder_sink(struct report_builder *builder)
{
	return (struct stored_sink){ accept_stored, builder };
}

static void accept_warning(void *context, struct warning warning)
{
	struct report_builder *builder = context;

	if (builder->start_ns)
		accept_stored(builder,
			      &(struct stored_event){ .event = { EVENT_WARNING, builder->start_ns,
								 .warning = warning } });
}

struct warner report_builder_warner(struct report_builder *builder)
{
	return (struct warner){ accept_warning, builder };
}

static uint64_t id_in_recording(const struct report_builder *builder, uint64_t number)
{
	if (!number || !builder->stalls.cnt)
		return number;
	return number + builder->stalls.items[MIN(number, builder->stalls.cnt) - 1].id_offset;
}

static void correct_counts(const struct report_builder *builder, struct report *report)
{
	array_for_each(stall, &report->stalls) {
		if (stall->id && stall->id <= builder->stalls.cnt)
			stall->sample_cnt += builder->stalls.items[stall->id - 1].merged_sample_cnt;
		stall->id = id_in_recording(builder, stall->id);
	}
	array_for_each(finding, &report->findings)
		finding->worst_stall_id = id_in_recording(builder, finding->worst_stall_id);
	array_for_each(lag, &report->inspection.lags)
		lag->stall_id = id_in_recording(builder, lag->stall_id);
	array_for_each(request, &report->requests.kept)
		array_for_each(met, &request->stalls)
			met->id = id_in_recording(builder, met->id);
	array_for_each(summary, &report->loops) {
		struct loop_count *loop;

		HASH_FIND_INT(builder->loops, &summary->id.tid, loop);
		if (!loop)
			continue;
		summary->gc_cnt += loop->pause_cnt;
		summary->gc_total_ns += loop->pause_ns;
		report->omitted.gc_pauses += loop->pause_cnt;
		loop->pause_cnt = loop->pause_ns = 0;
	}
	report->quality.samples += builder->merged_sample_cnt;
}

struct report *report_builder_finish(struct report_builder *builder, const struct catalog *catalog)
{
	struct warner warner = report_builder_warner(builder);

	if (!builder->relay)
		warner_say(&warner, WARNING_RECORDING_PARTIAL,
			   "this long range was read from summaries: stalls are exact, but rare "
			   "stacks between them are sampled, and resonance is not looked for; "
			   "give --from and --to, or --full");
	if (catalog_is_full(catalog))
		warner_say(&warner, WARNING_NAMES,
			   "the range has more frames than can be kept, so later "
			   "ones have no names; give --from and --to");
	if (builder->relay)
		relay_free(builder->relay);

	struct report *report = analysis_finish(builder->analysis);

	correct_counts(builder, report);
	hash_free_all(builder->loops, free);
	array_free(&builder->stalls);
	free(builder);
	return report;
}

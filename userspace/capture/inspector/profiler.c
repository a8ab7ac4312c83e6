/*
 * heartbeat.js cuts the profile into pieces, which arrive as notifications. For each piece it is
 * then asked when the loop was held and what the hot lines say, and with its answer the piece
 * becomes events.
 */
#include "userspace/capture/inspector/profiler.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "cdp/fields.h"
#include "cdp/runtime.h"
#include "core/text.h"
#include "userspace/capture/blind.h"
#include "userspace/capture/inspector/timeline.h"

/* So that a stuck loop is reported within about a second, and a crash loses little. */
#define PIECE_NS (500 * NS_PER_MS)
/* Each step may interrupt a stall in progress; see source_reader.js. */
#define STEP_NS (80 * NS_PER_MS)
#define PIECES_WAITING_MAX 16
/* Starting walks the whole heap. */
#define START_TIMEOUT_NS (30 * NS_PER_S)
#define STOP_TIMEOUT_NS (2 * NS_PER_S)
#define REASON_MAX_SZ 200
#define BEATS_PER_THRESHOLD 10
#define BEAT_MIN_MS 2
#define BEAT_MAX_MS 20
/* Starting takes three round trips, each twice the error of the clock. */
#define START_CLOCK_ERRORS 8

struct pending_profile {
	struct v8_profile *profile;
	cJSON *wanted;
};

struct profiler {
	struct profiler_options options;
	char title[64]; /* of our profiles, among those of the application and of other clients */
	char *heartbeat; /* its object id */
	struct profile_timeline timeline;
	struct pending_profile waiting[PIECES_WAITING_MAX]; /* a ring */
	size_t received_cnt, sent_cnt;
	uint64_t next_step_ns, next_cut_ns;
	uint64_t asked_ns; /* 0: answered */
	struct loop_hold held_at_last_step;
	uint64_t known_until_ns; /* up to which the loop was watched, or said not to be */
	/* Workers are not watched, and count as blind time until the run ends. */
	uint64_t workers_since_ns; /* how far that has been sent; 0: there are none */
	bool has_started, has_ended, is_stopping;
};

static uint64_t beat_ms(uint64_t threshold_ns)
{
	return MIN(MAX(threshold_ns / BEATS_PER_THRESHOLD / NS_PER_MS, BEAT_MIN_MS), BEAT_MAX_MS);
}

uint64_t profiler_resolution_ns(uint64_t threshold_ns)
{
	return beat_ms(threshold_ns) * NS_PER_MS;
}

static void send(const struct profiler *profiler, struct event event)
{
	event.pid = profiler->options.pid;
	event.tid = event.kind == EVENT_PROCESS ? 0 : profiler->options.tid;
	event_send(&profiler->options.sink, &event);
}

/* Moves `*since_ns` on. Sends nothing if that is 0. */
static void send_blind(const struct profiler *profiler, enum blind_reason reason,
		       uint64_t *since_ns, uint64_t end_ns)
{
	const struct profiler_options *options = &profiler->options;
	struct event header = { .time_ns = end_ns, .pid = options->pid, .tid = options->tid };

	blind_send_part(&options->sink, header, reason, since_ns, true);
}

/* The loop was not watched up to this time. A gap too short to hold a stall is none. */
static void note_gap(struct profiler *profiler, uint64_t end_ns)
{
	const struct profiler_options *options = &profiler->options;
	uint64_t least_ns = options->threshold_ns + START_CLOCK_ERRORS * options->clock.error_ns;

	if (end_ns >= profiler->known_until_ns + least_ns)
		send_blind(profiler, BLIND_ENGINE_GAP, &profiler->known_until_ns, end_ns);
}

static void note_watched(struct profiler *profiler, uint64_t start_ns, uint64_t end_ns)
{
	note_gap(profiler, start_ns);
	profiler->known_until_ns = MAX(profiler->known_until_ns, end_ns);
}

static void note_workers(struct profiler *profiler, uint64_t since_ns)
{
	if (profiler->workers_since_ns || !profiler->options.stands_for_process)
		return;
	profiler->workers_since_ns = since_ns;
	warner_say(
		profiler->options.warner, WARNING_UNWATCHED,
		"process %d has worker threads, and the cdp engine watches one thread; choose it "
		"with --target, or use another --engine",
		profiler->options.pid);
}

/* Takes `argument`, which may be NULL. */
static cJSON *method_call(const struct profiler *profiler, const char *method, cJSON *argument)
{
	char *function = must_format("function (value) { return this.%s(value); }\n"
				     "//# sourceURL=" OWN_SCRIPT_PREFIX "call\n",
				     method);
	cJSON *params = cdp_method_call(profiler->heartbeat, function);

	if (argument)
		cJSON_AddItemToArray(cJSON_AddArrayToObject(params, "arguments"),
				     params_with("value", argument));
	free(function);
	return params;
}

/* The peer's times are untrusted: none may lie in the future. */
static uint64_t latest_plausible_ns(const struct profiler *profiler)
{
	return clock_now_ns() + profiler->options.clock.error_ns + NS_PER_S;
}

/* All zeroes if there is none. */
static struct loop_hold parse_hold(const struct profiler *profiler, const cJSON *json,
				   enum stall_state state)
{
	const struct peer_clock *clock = &profiler->options.clock;
	struct loop_hold hold = {
		.start_ns = peer_time_ns(json, "start", clock),
		.end_ns = peer_time_ns(json, "end", clock),
		.cpu_ns = field_count(json, "cpu", FIELD_COUNT_MAX / NS_PER_US) * NS_PER_US,
		.major_faults = field_count(json, "faults", UINT32_MAX),
		.state = cJSON_IsTrue(field_of(json, "exit")) ? STALL_ENDED_BY_EXIT : state,
		.since_attach = cJSON_IsTrue(field_of(json, "first")),
	};

	if (field_of(json, "ownCpu"))
		hold.others_cpu_ns = saturating_sub(
			hold.cpu_ns,
			field_count(json, "ownCpu", FIELD_COUNT_MAX / NS_PER_US) * NS_PER_US);
	return hold.end_ns <= latest_plausible_ns(profiler) ? hold : (struct loop_hold){ 0 };
}

static void add_hold(struct profiler *profiler, const cJSON *json, enum stall_state state)
{
	struct loop_hold hold = parse_hold(profiler, json, state);

	timeline_add_hold(&profiler->timeline, &hold);
}

static void send_pause(struct profiler *profiler, const cJSON *json)
{
	uint64_t start_ns = peer_time_ns(json, "start", &profiler->options.clock);
	uint64_t end_ns = peer_time_ns(json, "end", &profiler->options.clock);
	const char *reason =
		profiler->has_started ? "reading V8's profile" : "starting V8's profiler";

	if (start_ns && start_ns < end_ns && end_ns <= latest_plausible_ns(profiler)) {
		send(profiler, (struct event){ .kind = EVENT_OWN_PAUSE,
					       .time_ns = end_ns,
					       .own_pause = { end_ns - start_ns, reason } });
		if (!profiler->has_started)
			note_watched(profiler, start_ns, end_ns);
	}
	profiler->has_started = true;
}

static void accept_collection(struct profiler *profiler, const cJSON *value)
{
	const cJSON *pauses = field_of(value, "pauses"), *holds = field_of(value, "holds"), *item;
	struct heap_event heap = { .used_bytes = field_count(value, "heapUsed", UINT64_C(1) << 50),
				   .limit_bytes =
					   field_count(value, "heapLimit", UINT64_C(1) << 50) };

	cJSON_ArrayForEach(item, pauses) send_pause(profiler, item);
	cJSON_ArrayForEach(item, holds) add_hold(profiler, item, STALL_ENDED);
	add_hold(profiler, field_of(value, "open"), STALL_ONGOING);
	if (cJSON_IsTrue(field_of(value, "workers")))
		note_workers(profiler, profiler->timeline.sent_until_ns);
	if (heap.used_bytes)
		send(profiler, (struct event){ .kind = EVENT_HEAP,
					       .time_ns = profiler->timeline.sent_until_ns,
					       .heap = heap });
}

static void send_oldest_piece(struct profiler *profiler, const cJSON *value)
{
	struct pending_profile *piece =
		&profiler->waiting[profiler->sent_cnt++ % PIECES_WAITING_MAX];

	/* Without the answer, it is not known when the loop was held. */
	if (value) {
		accept_collection(profiler, value);
		note_watched(profiler, piece->profile->start_ns, piece->profile->end_ns);
	}
	sources_learn(profiler->timeline.output.sources, piece->wanted, field_of(value, "texts"));
	sources_learn_loops(profiler->timeline.output.sources, field_of(value, "loops"));
	timeline_add_profile(&profiler->timeline, piece->profile);
	v8_profile_free(piece->profile);
	cJSON_Delete(piece->wanted);
}

static void on_collected(void *context, const cJSON *result)
{
	send_oldest_piece(context, cdp_value_of(result));
}

static void on_notification(void *context, const char *method, const cJSON *params)
{
	struct profiler *profiler = context;
	const struct profiler_options *options = &profiler->options;
	struct pending_profile piece = { 0 };

	if (!text_equals(method, "Profiler.consoleProfileFinished") ||
	    !text_starts_with(field_text_or(params, "title", ""), profiler->title))
		return;
	if (profiler->received_cnt - profiler->sent_cnt < PIECES_WAITING_MAX)
		piece.profile = v8_profile_parse(field_of(params, "profile"), &options->clock);
	if (!piece.profile || piece.profile->end_ns > latest_plausible_ns(profiler)) {
		v8_profile_free(piece.profile);
		warner_say(options->warner, WARNING_ENGINE,
			   "a part of V8's profile was malformed, too large or too "
			   "early, and was left out");
		send(profiler, (struct event){ .kind = EVENT_LOSS,
					       .time_ns = clock_now_ns(),
					       .lost_cnt = 1 });
		return;
	}
	piece.wanted = sources_wanted(profiler->timeline.output.sources, piece.profile);
	profiler->waiting[profiler->received_cnt++ % PIECES_WAITING_MAX] = piece;
	profiler->next_cut_ns = clock_now_ns() + PIECE_NS;
	cdp_post(options->session, "Runtime.callFunctionOn",
		 method_call(profiler, "collect", cJSON_Duplicate(piece.wanted, true)),
		 (struct cdp_reply_handler){ on_collected, profiler });
}

static cJSON *start_expression(const struct profiler *profiler)
{
	uint64_t threshold_ns = profiler->options.threshold_ns,
		 threshold_us = threshold_ns / NS_PER_US;
	cJSON *settings = params_with("title", cJSON_CreateString(profiler->title));

	cJSON_AddNumberToObject(settings, "beatMs", (double)beat_ms(threshold_ns));
	cJSON_AddNumberToObject(settings, "thresholdUs", (double)threshold_us);
	return cdp_script_expression(SCRIPT_HEARTBEAT, settings);
}

/* Takes the heartbeat from the reply to start_expression(). */
static bool adopt_heartbeat(struct profiler *profiler, const cJSON *result)
{
	const char *id = field_text(field_of(result, "result"), "objectId");

	if (!id || field_of(result, "exceptionDetails"))
		return false;
	free(profiler->heartbeat);
	profiler->heartbeat = must_strdup(id);
	profiler->has_started = false;
	profiler->next_cut_ns = clock_now_ns() + PIECE_NS;
	return true;
}

static void on_restarted(void *context, const cJSON *result)
{
	struct profiler *profiler = context;

	profiler->asked_ns = 0;
	profiler->has_ended = !adopt_heartbeat(profiler, result);
	if (profiler->has_ended)
		warner_say(profiler->options.warner, WARNING_ENGINE,
			   "V8's profiler has stopped and cannot be started again; the rest of the "
			   "run was not watched");
}

static void on_stepped(void *context, const cJSON *result)
{
	struct profiler *profiler = context;

	profiler->asked_ns = 0;
	if (result)
		profiler->held_at_last_step = parse_hold(
			profiler, field_of(cdp_value_of(result), "open"), STALL_ENDED_BY_EXIT);
	if (!cJSON_IsTrue(field_of(cdp_value_of(result), "expired")) || profiler->is_stopping)
		return;
	/* The heartbeat has given up on us, as when loopscope was suspended. */
	warner_say(profiler->options.warner, WARNING_ENGINE,
		   "loopscope fell silent for some seconds, in which the loop was not watched");
	profiler->asked_ns = clock_now_ns();
	cdp_post(profiler->options.session, "Runtime.evaluate", start_expression(profiler),
		 (struct cdp_reply_handler){ on_restarted, profiler });
}

void profiler_step(struct profiler *profiler)
{
	uint64_t now_ns = clock_now_ns();
	bool cuts = now_ns >= profiler->next_cut_ns;

	if (now_ns >= profiler->workers_since_ns + PIECE_NS)
		send_blind(profiler, BLIND_UNWATCHED, &profiler->workers_since_ns, now_ns);
	if (profiler->has_ended)
		note_gap(profiler, now_ns);
	if (profiler->asked_ns || profiler->has_ended || now_ns < profiler->next_step_ns)
		return;
	profiler->asked_ns = now_ns;
	profiler->next_step_ns = now_ns + STEP_NS;
	if (cuts)
		profiler->next_cut_ns = now_ns + PIECE_NS;
	cdp_post(profiler->options.session, "Runtime.callFunctionOn",
		 method_call(profiler, "step", cJSON_CreateBool(cuts)),
		 (struct cdp_reply_handler){ on_stepped, profiler });
}

static void profiler_free(struct profiler *profiler)
{
	cdp_forget(profiler->options.session, profiler);
	sources_free(profiler->timeline.output.sources);
	timeline_release(&profiler->timeline);
	free(profiler->heartbeat);
	free(profiler);
}

static int start_heartbeat(struct profiler *profiler, struct diag *d)
{
	struct cdp_session *session = profiler->options.session;
	cJSON *result = NULL;
	/* First: once it is enabled, the heartbeat of another run may start a profile in it. */
	int err = cdp_call(session, "Profiler.setSamplingInterval",
			   params_with("interval", cJSON_CreateNumber((double)SAMPLING_INTERVAL_NS /
								      NS_PER_US)),
			   CDP_TIMEOUT_NS, NULL, d);

	if (!err)
		err = cdp_call(session, "Profiler.enable", NULL, CDP_TIMEOUT_NS, NULL, d);
	if (!err)
		err = cdp_call(session, "Runtime.evaluate", start_expression(profiler),
			       START_TIMEOUT_NS, &result, d);
	if (!err && !adopt_heartbeat(profiler, result)) {
		const char *thrown =
			field_text_or(field_of(result, "result"), "description", "no reason given");

		err = diag_fail(
			d, -EREMOTE,
			"the target refused to start V8's profiler (%.*s); use another --engine",
			(int)MIN(strcspn(thrown, "\n"), REASON_MAX_SZ), thrown);
	}
	cJSON_Delete(result);
	return err;
}

int profiler_start(const struct profiler_options *options, struct profiler **out, struct diag *d)
{
	struct profiler *profiler = must_calloc(1, sizeof(*profiler));
	uint64_t now_ns = clock_now_ns();
	int err;

	profiler->options = *options;
	profiler->known_until_ns = now_ns;
	snprintf(profiler->title, sizeof(profiler->title), "loopscope %d %" PRIu64, getpid(),
		 now_ns);
	profiler->timeline = (struct profile_timeline){
		.output = { sources_new(options->catalog, options->process, options->warner),
			    options->sink, options->pid, options->tid, 0 },
		.threshold_ns = options->threshold_ns,
		.resolution_ns = profiler_resolution_ns(options->threshold_ns),
		.sent_until_ns = now_ns,
		.sampled_until_ns = now_ns,
	};
	send(profiler,
	     (struct event){ .kind = EVENT_PROCESS, .time_ns = now_ns, .process = options->about });
	send(profiler,
	     (struct event){ .kind = EVENT_LOOP, .time_ns = now_ns, .loop.role = options->role });
	err = start_heartbeat(profiler, d);
	if (err) {
		profiler_free(profiler);
		return err;
	}
	cdp_listen(options->session, (struct cdp_listener){ on_notification, profiler });
	if (options->has_workers)
		note_workers(profiler, now_ns);
	*out = profiler;
	return 0;
}

/*
 * The inspector answers even while JavaScript runs, so a thread that does not is in native code.
 * From another host, the network may as well be at fault.
 */
static void report_silence(struct profiler *profiler, uint64_t asked_ns)
{
	struct profile_timeline *timeline = &profiler->timeline;
	uint64_t now_ns = clock_now_ns();
	struct loop_hold hold = { .start_ns = MAX(asked_ns, timeline->sent_until_ns),
				  .end_ns = now_ns };

	warner_say(profiler->options.warner, WARNING_ENGINE,
		   "the target has stopped answering, as when it is blocked in native code; only "
		   "another --engine can see where");
	if (!profiler->options.clock.error_ns && now_ns >= hold.start_ns + timeline->threshold_ns) {
		timeline_add_hold(timeline, &hold);
		note_watched(profiler, hold.start_ns, now_ns);
	}
	timeline_add_silence(timeline, now_ns);
}

/*
 * A crash loses the last piece of profile, but a stall in progress must still be reported. Returns
 * whether there was one.
 */
static bool add_unfinished_stall(struct profiler *profiler)
{
	struct profile_timeline *timeline = &profiler->timeline;
	const struct loop_hold *hold = &profiler->held_at_last_step;

	if (!hold->start_ns || hold->end_ns < hold->start_ns + timeline->threshold_ns ||
	    hold->end_ns <= timeline->sent_until_ns)
		return false;
	warner_say(profiler->options.warner, WARNING_ENGINE,
		   "the target went away in a stall, before V8 gave the last of its "
		   "profile; only another --engine can see such a stall whole");
	timeline_add_hold(timeline, hold);
	return true;
}

void profiler_stop(struct profiler *profiler)
{
	if (!profiler)
		return;

	struct cdp_session *session = profiler->options.session;
	uint64_t asked_ns = clock_now_ns();
	struct diag d;
	int err;

	profiler->is_stopping = true;
	err = cdp_call(session, "Runtime.callFunctionOn", method_call(profiler, "stop", NULL),
		       STOP_TIMEOUT_NS, NULL, &d);
	/* Replies come in order, so this also waits for the reply about the last piece. */
	if (!err)
		err = cdp_call(session, "Profiler.disable", NULL, STOP_TIMEOUT_NS, NULL, &d);

	if (err == -ECONNRESET)
		profiler->timeline.gone_ns = clock_now_ns();

	bool ended_in_stall = err == -ECONNRESET && add_unfinished_stall(profiler);

	while (profiler->sent_cnt < profiler->received_cnt)
		send_oldest_piece(profiler, NULL);
	if (ended_in_stall) {
		timeline_add_silence(&profiler->timeline, profiler->held_at_last_step.end_ns);
		note_watched(profiler, profiler->held_at_last_step.start_ns, asked_ns);
	}
	if (err == -ECONNRESET)
		timeline_add_exit(&profiler->timeline);
	if (err == -ETIMEDOUT)
		report_silence(profiler, profiler->asked_ns ? profiler->asked_ns : asked_ns);
	note_gap(profiler, asked_ns);
	send_blind(profiler, BLIND_UNWATCHED, &profiler->workers_since_ns, asked_ns);
	profiler_free(profiler);
}

#include "userspace/report/json/digest.h"

#include <errno.h>
#include <math.h>

#include "core/file.h"
#include "core/mask/mask.h"
#include "core/text.h"
#include "core/text_stream.h"
#include "userspace/report/json/values.h"
#include "userspace/report/view.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
/* A parsed value takes a hundred bytes, however short its text. */
#define VALUES_MAX 4000000
#define NUMBER_MAX 1e15
#define DURATION_MIN_MS 0.001
#define TEXT_MAX_SZ 1024
/* Both tools list this many functions, and leave out the rest. */
#define FULL_LIST_CNT 20
#define FUNCTIONS_MAX 500
#define PATTERNS_MAX 200
#define ROUTES_MAX 2000
#define STACK_MAX 128
#define MS_PER_S 1000.0
#define MS_PER_MIN 60000.0

#define REMEDY "give a recording's folder, or the output of loopscope --json"

/* Sums over the reports of one file, which follow one another. A sum with an unknown is NAN. */
struct digest_totals {
	size_t report_cnt;
	double stall_cnt, stalled_ms, stall_io_wait_ms, busy_ms, gc_cnt, gc_ms, allocated_bytes;
};

static const cJSON *member(const cJSON *object, const char *key)
{
	return cJSON_IsObject(object) ? cJSON_GetObjectItemCaseSensitive(object, key) : NULL;
}

/* The start of the list under `key`; NULL if it is empty, or no list. */
static const cJSON *first(const cJSON *object, const char *key)
{
	return cJSON_IsArray(member(object, key)) ? member(object, key)->child : NULL;
}

/* NAN unless it is a number that a report could hold. */
static double number(const cJSON *object, const char *key)
{
	double value = cJSON_GetNumberValue(member(object, key));

	return value >= 0 && value <= NUMBER_MAX ? value : NAN;
}

static double number_or_0(const cJSON *object, const char *key)
{
	return fmax(number(object, key), 0);
}

static const char *text_at(const cJSON *object, const char *key)
{
	return cJSON_GetStringValue(member(object, key));
}

/* The report may be of an older loopscope, or of another tool. */
static char *copy_masked(enum mask_kind kind, const cJSON *object, const char *key)
{
	char valid[TEXT_MAX_SZ];

	mask_copy(kind, valid, sizeof(valid), text_at(object, key) ?: "");
	return must_strdup(valid);
}

static char *copy_text(const cJSON *object, const char *key)
{
	return copy_masked(MASK_NAME, object, key);
}

static struct digest_frame read_frame(const cJSON *frame)
{
	return (struct digest_frame){ copy_text(frame, "functionName"), copy_text(frame, "url"),
				      (uint32_t)fmin(number_or_0(frame, "lineNumber"),
						     UINT32_MAX) };
}

static void read_stack(struct digest_function *function, const cJSON *report, double self_ms)
{
	for (const cJSON *entry = first(report, "callStacks"); entry; entry = entry->next) {
		if (!text_equals(text_at(entry, "target"), function->frame.name) ||
		    number(entry, "selfTimeMs") != self_ms)
			continue;
		for (const cJSON *frame = first(entry, "stack"); frame; frame = frame->next)
			if (function->stack.cnt < STACK_MAX &&
			    !text_equals(text_at(frame, "functionName"), "(root)"))
				*array_push(&function->stack) = read_frame(frame);
		return;
	}
}

/* A function is listed again for each loop, window or (by node-loop-detective) caller. */
static void read_function(struct digest *out, const cJSON *report, const cJSON *item)
{
	struct digest_function fresh = { read_frame(item), number_or_0(item, "selfTimeMs"), { 0 } };
	struct digest_function *known = NULL;

	array_for_each(function, &out->functions)
		if (digest_same_function(&function->frame, &fresh.frame))
			known = function;
	if (!known && out->functions.cnt < FUNCTIONS_MAX) {
		read_stack(&fresh, report, fresh.self_ms);
		*array_push(&out->functions) = fresh;
		return;
	}
	if (known)
		known->self_ms += fresh.self_ms;
	digest_frame_release(&fresh.frame);
}

static void read_functions(struct digest *out, const cJSON *report)
{
	double cnt = 0, least_ms = 0;

	for (const cJSON *item = first(report, "heavyFunctions"); item; item = item->next) {
		if (++cnt > FUNCTIONS_MAX)
			break;
		read_function(out, report, item);
		least_ms = number_or_0(item, "selfTimeMs");
	}
	if (cnt >= FULL_LIST_CNT)
		out->unlisted_ms += least_ms;
}

static void raise_to(double *worst, double value)
{
	*worst = fmax(*worst, value);
}

/* Else its `worstMs` is no stall's length. */
static bool may_be_of_stalls(const cJSON *pattern)
{
	for (enum cause cause = 0; cause < CAUSE_CNT; cause++)
		if (cause_has(cause, OF_CALLS) &&
		    text_equals(text_at(pattern, "type"), cause_names[cause]))
			return false;
	return !text_at(pattern, "route");
}

static void read_pattern(struct digest *out, const cJSON *item, bool is_advisory)
{
	struct digest_frame culprit = read_frame(member(item, "culprit"));
	double worst_ms = may_be_of_stalls(item) ? number_or_0(item, "worstMs") : 0;
	struct digest_pattern *known = NULL;

	array_for_each(pattern, &out->patterns)
		if (text_equals(pattern->type, text_at(item, "type")) &&
		    text_equals(pattern->method, text_at(item, "method") ?: "") &&
		    text_equals(pattern->route, text_at(item, "route") ?: "") &&
		    digest_same_function(&pattern->culprit, &culprit))
			known = pattern;
	if (!known && out->patterns.cnt < PATTERNS_MAX) {
		*array_push(&out->patterns) = (struct digest_pattern){
			copy_text(item, "type"),
			culprit.url[0] ? must_format("%s:%u", culprit.url, culprit.line)
				       : copy_text(item, "location"),
			copy_text(item, "method"),
			copy_masked(MASK_ROUTE, item, "route"),
			culprit,
			worst_ms,
			is_advisory,
		};
		return;
	}
	if (known)
		known->is_advisory &= is_advisory;
	raise_to(known ? &known->worst_ms : &out->unblamed_ms, worst_ms);
	digest_frame_release(&culprit);
}

static void read_patterns(struct digest *out, const cJSON *item, bool are_advisories)
{
	for (; item; item = item->next)
		if (text_at(item, "type") && !text_equals(text_at(item, "type"), "healthy"))
			read_pattern(out, item, are_advisories);
}

/* Percentiles cannot be added up: over several windows they are averaged, by their requests. */
static void read_route(struct digest *out, const cJSON *item)
{
	struct digest_route fresh = { copy_text(item, "method"),
				      .route = copy_masked(MASK_ROUTE, item, "route") };
	struct digest_route *known = digest_find_route(out, fresh.method, fresh.route);
	double cnt = number_or_0(item, "count"), unanswered_cnt = number_or_0(item, "unanswered");

	if (!known && (cnt || unanswered_cnt) && out->routes.cnt < ROUTES_MAX) {
		known = array_push(&out->routes);
		*known = fresh;
	} else {
		free(fresh.method);
		free(fresh.route);
	}
	if (!known)
		return;
	known->cnt += cnt;
	known->failed_cnt += number_or_0(item, "failed");
	known->unanswered_cnt += unanswered_cnt;
	/* A route with no answer has no percentiles. */
	if (!cnt || isnan(number(item, route_percentile_keys[0])))
		return;
	known->timed_cnt += cnt;
	raise_to(&known->longest_ms, number(item, "maxMs"));
	for (size_t i = 0; i < ROUTE_PERCENTILE_CNT; i++)
		known->ms[i] += (number_or_0(item, route_percentile_keys[i]) - known->ms[i]) * cnt /
				known->timed_cnt;
}

static bool is_of_worker(const cJSON *item)
{
	return text_equals(text_at(item, "role"), "worker");
}

static bool has_main_loop(const cJSON *report)
{
	for (const cJSON *item = first(report, "loops"); item; item = item->next)
		if (!is_of_worker(item))
			return true;
	return false;
}

/* Of one loop's time, each from the loop where it is largest. */
struct shares {
	double stalled, busy, gc;
};

/* Percentiles cannot be added up: those of the worst loop and window stand for the run. */
static void read_loop(struct digest *out, struct digest_totals *totals, struct shares *shares,
		      const cJSON *loop)
{
	const cJSON *turns = member(loop, "turns"), *gc = member(loop, "gc");
	double watched_ms = number(loop, "watchedMs");

	totals->stall_cnt += number(loop, "stallCount");
	if (watched_ms > 0) {
		raise_to(&shares->stalled, number(loop, "stalledMs") / watched_ms);
		raise_to(&shares->busy, number(loop, "utilization"));
		raise_to(&shares->gc, number(gc, "totalMs") / watched_ms);
	}
	totals->gc_cnt += number(gc, "count");
	totals->allocated_bytes +=
		number(member(loop, "heap"), "allocationBytesPerSecond") * watched_ms / MS_PER_S;
	if (!number_or_0(turns, "p99Ms"))
		return;
	raise_to(&out->metrics[METRIC_TURN_P50], number(turns, "p50Ms"));
	raise_to(&out->metrics[METRIC_TURN_P90], number(turns, "p90Ms"));
	raise_to(&out->metrics[METRIC_TURN_P99], number(turns, "p99Ms"));
}

static double duration_of(const cJSON *document)
{
	double ms = number(member(document, "service"), "coveredMs");

	if (isnan(ms))
		ms = number(member(document, "window"), "durationMs");
	return isnan(ms) ? number(member(document, "summary"), "totalDurationMs") : ms;
}

static double busy_ms_of(const cJSON *loop)
{
	return number(loop, "utilization") * number(loop, "watchedMs");
}

/* A service's loops live for different times, and the worst may be one that has only just begun. */
static struct shares mean_shares(const cJSON *report, bool has_main)
{
	struct shares ms = { 0 };
	double watched_ms = 0;

	for (const cJSON *loop = first(report, "loops"); loop; loop = loop->next) {
		if (has_main && is_of_worker(loop))
			continue;
		watched_ms += number(loop, "watchedMs");
		ms.stalled += number(loop, "stalledMs");
		ms.busy += busy_ms_of(loop);
		ms.gc += number(member(loop, "gc"), "totalMs");
	}
	if (!(watched_ms > 0))
		return (struct shares){ NAN, NAN, NAN };
	return (struct shares){ ms.stalled / watched_ms, ms.busy / watched_ms, ms.gc / watched_ms };
}

/* As in the report's headline, workers count only where there is no main loop. */
static void read_loops(struct digest *out, struct digest_totals *totals, const cJSON *report)
{
	struct shares shares = { NAN, NAN, NAN };
	bool has_main = has_main_loop(report);

	for (const cJSON *item = first(report, "loops"); item; item = item->next) {
		double longest_ms = number(member(item, "turns"), "maxMs");

		/* A longer one is among the stalls, unless loopscope itself held the loop. */
		if (longest_ms < number(report, "thresholdMs"))
			raise_to(&out->longest_turn.ms, longest_ms);
		if (!longest_ms)
			raise_to(&out->longest_turn.untimed_ms, busy_ms_of(item));
		if (has_main && is_of_worker(item))
			out->leaves_out_workers = true;
		else
			read_loop(out, totals, &shares, item);
	}
	if (member(report, "service"))
		shares = mean_shares(report, has_main);
	totals->stalled_ms += shares.stalled * duration_of(report);
	totals->busy_ms += shares.busy * duration_of(report);
	totals->gc_ms += shares.gc * duration_of(report);
}

static void keep_if_longer(struct digest_stall *longest, const cJSON *stall, double ms)
{
	if (!(ms > longest->ms))
		return;
	digest_stall_release(longest);
	*longest = (struct digest_stall){ ms, copy_text(stall, "cause"),
					  read_frame(member(stall, "culprit")) };
}

/* Only the shares know of paging, and only the breakdown of the shortest waits for a CPU. */
static double machine_part_of(const cJSON *stall)
{
	const cJSON *parts = member(stall, "breakdown");
	double shares_ms = 0;

	for (const cJSON *share = first(stall, "shares"); share; share = share->next)
		if (cause_name_is_machine(text_at(share, "cause")))
			shares_ms += number_or_0(share, "ms");
	return fmax(shares_ms, number_or_0(parts, part_keys[PART_RUN_QUEUE]) +
				       number_or_0(parts, part_keys[PART_THROTTLED]) +
				       number_or_0(parts, part_keys[PART_STOPPED]));
}

/* What the CI rules need. A stall with the machine's cause has too little own time to be one. */
static void read_stall_parts(struct digest *out, const cJSON *report)
{
	double shortest_ms = NAN;

	for (const cJSON *item = first(report, "stalls"); item; item = item->next) {
		double ms = number_or_0(item, "durationMs");
		double own_ms = cause_name_is_machine(text_at(item, "cause"))
					? 0
					: fmax(ms - machine_part_of(item), 0);

		keep_if_longer(&out->longest_stall, item, ms);
		keep_if_longer(&out->longest_own_stall, item, own_ms);
		out->listed_stall_ms += ms;
		out->listed_own_stall_ms += own_ms;
		raise_to(&out->machine_hold_ms, ms - own_ms);
		/* One that goes on is listed however short it is. */
		if (!cJSON_IsTrue(member(item, "ongoing")))
			shortest_ms = fmin(shortest_ms, ms);
	}
	for (const cJSON *item = first(report, "wakeDelays"); item; item = item->next)
		raise_to(&out->machine_hold_ms, number(item, "durationMs"));
	if (number_or_0(member(report, "omitted"), "stalls"))
		raise_to(&out->omitted_stall_ms, shortest_ms);
}

static void read_stalls(struct digest *out, struct digest_totals *totals, const cJSON *report)
{
	bool has_main = has_main_loop(report);

	for (const cJSON *item = first(report, "stalls"); item; item = item->next) {
		double ms = number(item, "durationMs");

		raise_to(&out->longest_turn.ms, ms);
		/* The report's state tells only of main loops. */
		out->longest_turn.may_be_longer |=
			cJSON_IsTrue(member(item, "ongoing")) && ms >= ns_to_ms(STUCK_AGE_NS);
		if (!cJSON_IsObject(member(item, "culprit")))
			raise_to(&out->unblamed_ms, ms);
		if (has_main && is_of_worker(item))
			continue;
		raise_to(&out->metrics[METRIC_WORST_STALL], ms);
		totals->stall_io_wait_ms += number(member(item, "breakdown"), "ioWaitMs");
	}
	if (number_or_0(member(report, "omitted"), "stalls"))
		totals->stall_io_wait_ms = NAN;
}

static bool has_state(const cJSON *report, enum report_state state)
{
	return text_equals(text_at(report, "state"), report_state_names[state]);
}

static void read_blame(struct digest *out, const cJSON *report)
{
	const cJSON *quality = member(report, "quality"), *warm_up = member(report, "warmUp");
	const cJSON *requests = member(report, "requestTotals");
	/* Stored reports may be from before there was a `blindMs`. */
	bool is_blind = number_or_0(quality, "blindMs") || number_or_0(quality, "lostEvents") ||
			text_at(quality, "recordingGap") || has_state(report, STATE_NO_DATA);

	out->is_unsure |= is_blind || has_state(report, STATE_UNSURE);
	out->crashed |= has_state(report, STATE_CRASHED);
	out->missed_requests |=
		number_or_0(requests, "lost") || number_or_0(requests, "http2Connections");
	out->has_warm_up |= warm_up != NULL;
	out->is_all_warm_up = cJSON_IsFalse(member(warm_up, "over"));
	out->longest_turn.may_be_longer |= is_blind || has_state(report, STATE_STUCK);
}

static void read_own_figures(struct digest *out, struct digest_totals *totals, const cJSON *report)
{
	double threshold_ms = number(report, "thresholdMs");

	/* Reports that were joined into one file may have had different ones. */
	out->threshold_ms =
		totals->report_cnt == 1 || threshold_ms == out->threshold_ms ? threshold_ms : NAN;
	read_blame(out, report);
	read_loops(out, totals, report);
	read_stalls(out, totals, report);
	read_stall_parts(out, report);
	/* The list of stalls may be full of the workers' longer ones. */
	if (!number_or_0(member(report, "omitted"), "stalls"))
		return;
	for (const cJSON *item = first(report, "blockingPatterns"); item; item = item->next) {
		if (text_equals(text_at(item, "type"), cause_names[CAUSE_FULL_POOL]) ||
		    !may_be_of_stalls(item))
			continue;
		if (!cJSON_IsObject(member(item, "culprit")))
			raise_to(&out->unblamed_ms, number(item, "worstMs"));
		else if (!is_of_worker(item))
			raise_to(&out->metrics[METRIC_WORST_STALL], number(item, "worstMs"));
	}
}

static void read_lags(struct digest *out, struct digest_totals *totals, const cJSON *report)
{
	out->counts_lag = true;
	totals->stall_io_wait_ms = totals->busy_ms = totals->allocated_bytes = NAN;
	totals->gc_cnt = totals->gc_ms = NAN;
	for (const cJSON *item = first(report, "lagEvents"); item; item = item->next) {
		totals->stall_cnt++;
		totals->stalled_ms += number(item, "lag");
		raise_to(&out->metrics[METRIC_WORST_STALL], number(item, "lag"));
		raise_to(&out->longest_turn.ms, number(item, "lag"));
	}
}

static void read_report(struct digest *out, struct digest_totals *totals, const cJSON *report)
{
	if (!totals->report_cnt++)
		out->engine = text_at(report, "engine") ? copy_text(report, "engine")
							: must_strdup("node-loop-detective");
	out->duration_ms += duration_of(report);
	if (member(report, "loops"))
		read_own_figures(out, totals, report);
	else
		read_lags(out, totals, report);
	read_functions(out, report);
	out->follows_requests |= member(report, "routes") != NULL;
	for (const cJSON *item = first(report, "routes"); item; item = item->next)
		read_route(out, item);
	read_patterns(out, first(report, "blockingPatterns"), false);
	read_patterns(out, first(report, "advisories"), true);
}

static void normalise(struct digest *out, const struct digest_totals *totals)
{
	double *metrics = out->metrics, ms = out->duration_ms;

	metrics[METRIC_STALL_RATE] = totals->stall_cnt * MS_PER_MIN / ms;
	metrics[METRIC_STALLED_SHARE] = 100 * totals->stalled_ms / ms;
	metrics[METRIC_BUSY_SHARE] = 100 * totals->busy_ms / ms;
	metrics[METRIC_GC_RATE] = totals->gc_cnt * MS_PER_MIN / ms;
	metrics[METRIC_GC_SHARE] = 100 * totals->gc_ms / ms;
	metrics[METRIC_STALL_IO_WAIT_SHARE] = 100 * totals->stall_io_wait_ms / ms;
	metrics[METRIC_ALLOCATION_RATE] = totals->allocated_bytes * MS_PER_S / ms;
}

static double start_of(const cJSON *report)
{
	return number(member(report, "window"), "startMs");
}

/* Keeps the reports among the documents, but none whose time a later one covers too. */
static int parse_reports(const char *text, size_t sz, const char *label, cJSON *reports,
			 struct diag *d)
{
	const char *cursor = text + (text_starts_with(text, BYTE_ORDER_MARK) ? 3 : 0);

	while ((cursor += strspn(cursor, " \t\r\n")) < text + sz) {
		const char *start = cursor;
		cJSON *document = cJSON_ParseWithLengthOpts(start, sz - (size_t)(start - text),
							    &cursor, false);

		if (!document)
			return diag_fail(
				d, -EINVAL,
				"'%.200s' is not JSON, or is cut short, at byte %td; " REMEDY,
				label, cursor - text);
		if (number(document, "schema") > JSON_SCHEMA) {
			cJSON_Delete(document);
			return diag_fail(
				d, -EINVAL,
				"'%.200s' is in a newer format; upgrade loopscope to read it",
				label);
		}
		if (!(duration_of(document) >= DURATION_MIN_MS)) {
			cJSON_Delete(document);
			continue;
		}
		while (reports->child && start_of(reports->child->prev) >= start_of(document) &&
		       start_of(reports->child->prev) < start_of(document) + duration_of(document))
			cJSON_Delete(cJSON_DetachItemViaPointer(reports, reports->child->prev));
		cJSON_AddItemToArray(reports, document);
	}
	if (!reports->child)
		return diag_fail(d, -EINVAL,
				 "'%.200s' holds no report or summary of a run; " REMEDY, label);
	return 0;
}

static bool has_too_many_values(const char *text, size_t sz)
{
	size_t cnt = 0;

	for (size_t i = 0; i < sz; i++)
		cnt += text[i] == ',' || text[i] == '[' || text[i] == '{';
	return cnt > VALUES_MAX;
}

/* JSON starts with an ASCII character, so the encoding shows even without a byte order mark. */
int json_digest_read(const char *text, size_t sz, const char *label, struct digest *out,
		     struct diag *d)
{
	struct digest_totals totals = { 0 };

	*out = (struct digest){ .label = must_strdup(label), .threshold_ms = NAN };
	for (enum metric i = 0; i < METRIC_CNT; i++)
		out->metrics[i] = i == METRIC_WORST_STALL ? 0 : NAN;
	if (file_refuse_utf16(text, sz, label, d))
		return -EINVAL;
	if (has_too_many_values(text, sz))
		return diag_fail(d, -EFBIG,
				 "'%.200s' holds over %d values; keep only its summary lines",
				 label, VALUES_MAX);

	cJSON *reports = json_array();
	int err = parse_reports(text, sz, label, reports, d);

	if (!err) {
		for (const cJSON *report = reports->child; report; report = report->next)
			read_report(out, &totals, report);
		normalise(out, &totals);
	}
	cJSON_Delete(reports);
	return err;
}

int json_digest_of_report(const struct report *report, const char *label, struct digest *out,
			  struct diag *d)
{
	char *text = NULL;
	size_t sz = 0;
	FILE *stream = must_open_text(&text, &sz);

	json_report(stream, report);
	must_close_text(stream);

	int err = json_digest_read(text, sz, label, out, d);

	free(text);
	return err;
}

int digest_of_run(const struct report *report, struct timeline *timeline, const char *label,
		  struct digest *out, struct diag *d)
{
	int err = json_digest_of_report(report, label, out, d);
	uint64_t io_wait_ns = 0;

	if (err)
		return err;
	timeline_settle(timeline, HTML_SLICES_MAX);
	array_for_each(slice, &timeline->slices)
		if (slice->part == PART_IO_WAIT && slice->end_ns > report->start_ns &&
		    (!out->leaves_out_workers ||
		     timeline->loops.items[slice->loop].id.role == LOOP_MAIN))
			io_wait_ns += slice->duration_ns;
	out->metrics[METRIC_IO_WAIT_SHARE] = 100 * ns_to_ms(io_wait_ns) / out->duration_ms;
	return 0;
}

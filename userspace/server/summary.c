#include "userspace/server/summary.h"

#include <errno.h>
#include <inttypes.h>

#include "core/fingerprint.h"
#include "core/text.h"
#include "userspace/pipeline/recording_label.h"
#include "userspace/pipeline/replay_window.h"
#include "userspace/report/json_detective.h"
#include "userspace/report/json_values.h"
#include "userspace/report/json_writer.h"

#define FINDINGS_MAX 20
/* The time is cut into this many parts, and each shows the longest that began in it. */
#define MARKS_MAX 120

struct mark {
	uint64_t start_ns, duration_ns;
	uint64_t stall_id; /* 0 for a wake delay */
	enum cause cause;
};

static cJSON *wall_ms(const struct recording *recording, uint64_t time_ns)
{
	return json_count(recording_wall_ns(recording, time_ns) / NS_PER_MS);
}

static const char *service_of_pid(const struct report *report, pid_t pid)
{
	array_for_each(target, &report->targets)
		if (target->pid == pid)
			return target->service;
	return report->targets.items[0].service;
}

static uint64_t add_text(uint64_t hash, const char *text)
{
	return text ? fingerprint_bytes(hash, text, strlen(text) + 1) : fingerprint_word(hash, 0);
}

/*
 * The same for one fault in every instance and release of a service. As in a comparison, a
 * function's line and folder do not count, but for the line of one that has no name.
 */
static char *key_of(const struct finding *finding, const char *service)
{
	const struct verdict *verdict = &finding->verdict;
	const struct frame *culprit = verdict_clears_code(verdict) ? NULL : verdict->culprit;
	uint64_t hash = fingerprint_word(add_text(1, service), verdict->cause);

	hash = fingerprint_word(hash, finding->loop.role);
	if (culprit) {
		hash = add_text(add_text(hash, culprit->name), culprit->package);
		hash = add_text(hash, culprit->url ? text_basename(culprit->url) : NULL);
		if (!*culprit->name)
			hash = fingerprint_word(hash, culprit->defined_at.line);
	}
	return must_format("%016" PRIx64, hash);
}

static void put_findings(struct json_writer *writer, const struct report *report)
{
	size_t cnt = MIN(report->findings.cnt, FINDINGS_MAX);

	json_begin_list(writer, "findings");
	for (size_t i = 0; i < cnt; i++) {
		const struct finding *finding = &report->findings.items[i];
		cJSON *object = json_finding(finding);
		char service[LABEL_TEXT_SZ];

		text_copy_valid(service, sizeof(service),
				service_of_pid(report, finding->loop.pid));
		cJSON_DeleteItemFromObject(object, "shares");
		cJSON_DeleteItemFromObject(object, "evidence");
		json_add(object, "service", json_text(service));
		json_add(object, "key", json_own_text(key_of(finding, service)));
		json_item(writer, object);
	}
	json_end_list(writer);
	json_member(writer, "findingsOmitted",
		    json_count(report->findings.cnt - cnt + report->omitted.findings));
}

static void keep_longest(struct mark marks[MARKS_MAX], const struct report *report,
			 struct mark mark)
{
	uint64_t part = saturating_sub(mark.start_ns, report->start_ns) /
			(report->duration_ns / MARKS_MAX + 1);
	struct mark *kept = &marks[MIN(part, MARKS_MAX - 1)];

	if (mark.duration_ns > kept->duration_ns)
		*kept = mark;
}

static void put_marks(struct json_writer *writer, const struct report *report,
		      const struct recording *recording)
{
	struct mark marks[MARKS_MAX] = { 0 };

	array_for_each(stall, &report->stalls)
		keep_longest(marks, report,
			     (struct mark){ stall->start_ns, stall->duration_ns, stall->id,
					    stall->verdict.cause });
	array_for_each(delay, &report->wake_delays)
		keep_longest(marks, report,
			     (struct mark){ delay->start_ns, delay->duration_ns, 0,
					    delay->verdict.cause });
	json_begin_list(writer, "marks");
	for (const struct mark *mark = marks; mark < marks + MARKS_MAX; mark++) {
		if (!mark->duration_ns)
			continue;

		cJSON *item = json_array();

		json_append(item, wall_ms(recording, mark->start_ns));
		json_append(item, json_whole_ms(mark->duration_ns));
		json_append(item, json_text(cause_names[mark->cause]));
		json_append(item, json_count(mark->stall_id));
		json_item(writer, item);
	}
	json_end_list(writer);
}

/* As everywhere, main loops and workers are never added up. */
static void put_totals(struct json_writer *writer, const struct report *report)
{
	uint64_t stall_cnt = 0, stalled_ns = 0, watched_ns = 0, worst_ns = 0;

	array_for_each(loop, &report->loops) {
		if (loop->id.role != LOOP_MAIN)
			continue;
		stall_cnt += loop->stall_cnt;
		stalled_ns += loop->stalled_ns;
		watched_ns += loop->watched_ns;
	}
	array_for_each(finding, &report->findings)
		if (finding->loop.role == LOOP_MAIN && !finding->full_pool_cnt)
			worst_ns = MAX(worst_ns, finding->worst_ns);
	json_member(writer, "stallCount", json_count(stall_cnt));
	json_member(writer, "stalledMs", json_ms(stalled_ns));
	json_member(writer, "watchedMs", json_ms(watched_ns));
	json_member(writer, "worstMs", json_ms(worst_ns));
}

static const char *state_of(const struct report *report)
{
	enum report_state state = report_state(report);

	if (report->gap == GAP_DAMAGED)
		return "damaged";
	/* Long after, it matters little whether the range ended within the stall. */
	return report_state_names[state == STATE_STUCK ? STATE_BLOCKED : state];
}

static void put_holes(struct json_writer *writer, const struct replay *replay)
{
	json_begin_list(writer, "holes");
	array_for_each(hole, replay_holes(replay)) {
		cJSON *item = json_object();

		json_add(item, "from", wall_ms(replay_recording(replay), hole->start_ns));
		json_add(item, "to", wall_ms(replay_recording(replay), hole->end_ns));
		json_item(writer, item);
	}
	json_end_list(writer);
}

void summary_of_report(FILE *out, const struct report *report, const struct replay *replay)
{
	const struct recording *recording = replay_recording(replay);
	struct json_writer writer = json_begin(out, true);

	json_member(&writer, "state", json_text(state_of(report)));
	json_member(&writer, "fromMs", wall_ms(recording, report->start_ns));
	json_member(&writer, "toMs", wall_ms(recording, report->start_ns + report->duration_ns));
	put_totals(&writer, report);
	put_findings(&writer, report);
	put_marks(&writer, report, recording);
	put_holes(&writer, replay);
	json_end(&writer);
}

static const char *state_after(int err)
{
	switch (err) {
	case -ERANGE:
	case -ENOENT:
		return "absent";
	case -ENODATA:
		return "empty";
	case -EBADMSG:
		return "damaged";
	default:
		return "unreadable";
	}
}

void summary_of_failure(FILE *out, int err, const char *message)
{
	struct json_writer writer = json_begin(out, true);
	struct diag valid;

	text_copy_valid(valid.message, sizeof(valid.message), message);
	json_member(&writer, "state", json_text(state_after(err)));
	json_member(&writer, "problem", json_text(valid.message));
	json_end(&writer);
}

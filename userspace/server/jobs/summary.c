/* Writes the summary of one recording: its verdict, figures, findings and longest stalls. */
#include <errno.h>
#include <inttypes.h>

#include "core/fingerprint.h"
#include "core/text.h"
#include "userspace/analysis/stalls/culprit.h"
#include "userspace/report/json/sections.h"
#include "userspace/report/wording/wording.h"
#include "userspace/server/site/listing.h"

#define FINDINGS_MAX 20
/* The time is cut into this many parts, and each shows the longest that began in it. */
#define MARKS_MAX 120

struct stall_mark {
	uint64_t start_ns, duration_ns;
	uint64_t stall_id; /* 0 for a wake delay */
	enum cause cause;
};

static cJSON *wall_ms(const struct recording *recording, uint64_t time_ns)
{
	return json_count(recording_wall_ns(recording, time_ns) / NS_PER_MS);
}

/* Routes are summed over processes, so among several services it is not known whose one is. */
static const char *sole_service(const struct report *report)
{
	array_for_each(target, &report->targets)
		if (!text_equals(target->service, report->targets.items[0].service))
			return NULL;
	return report->targets.items[0].service;
}

static const char *service_of_pid(const struct report *report, pid_t pid)
{
	array_for_each(target, &report->targets)
		if (target->pid == pid)
			return target->service;
	return sole_service(report);
}

static uint64_t add_text(uint64_t hash, const char *text)
{
	return text ? fingerprint_bytes(hash, text, strlen(text) + 1) : fingerprint_word(hash, 0);
}

/*
 * The same for one fault in every instance and release of a service. As in a comparison, a
 * function's line and folder do not count, but for the line of one that has no name.
 */
static uint64_t key_of(const struct finding *finding, const char *service)
{
	struct site fault = blame_fault(&finding->blame);
	const struct frame *culprit = fault.frame;
	uint64_t hash = fingerprint_word(add_text(1, service), fault.cause);

	hash = fingerprint_word(hash, finding->loop.role);
	if (culprit) {
		hash = add_text(add_text(hash, culprit->name), culprit->package);
		hash = add_text(hash, culprit->url ? text_basename(culprit->url) : NULL);
		if (!*culprit->name)
			hash = fingerprint_word(hash, culprit->defined_at.line);
	}
	return hash;
}

static uint64_t key_of_route(const struct route_finding *finding, const char *service)
{
	uint64_t hash = add_text(add_text(1, service), route_finding_names[finding->kind]);

	return add_text(add_text(hash, finding->name.method), finding->name.route);
}

static void put_finding(struct json_writer *writer, cJSON *object, const char *service,
			uint64_t key)
{
	cJSON_DeleteItemFromObject(object, "shares");
	cJSON_DeleteItemFromObject(object, "evidence");
	cJSON_DeleteItemFromObject(object, "asyncStack");
	json_add(object, "service", json_text(service));
	json_add(object, "key", json_own_text(must_format("%016" PRIx64, key)));
	json_item(writer, object);
}

static void put_findings(struct json_writer *writer, const struct report *report)
{
	size_t loop_cnt = MIN(report->findings.cnt, FINDINGS_MAX);
	size_t route_cnt = MIN(report->requests.findings.cnt, FINDINGS_MAX);
	size_t all_cnt =
		report->findings.cnt + report->omitted.findings + report->requests.findings.cnt;

	json_begin_list(writer, "findings");
	for (size_t i = 0; i < loop_cnt; i++) {
		const struct finding *finding = &report->findings.items[i];
		const char *service = service_of_pid(report, finding->loop.pid);

		put_finding(writer, json_finding(finding), service, key_of(finding, service));
	}
	for (size_t i = 0; i < route_cnt; i++) {
		const struct route_finding *finding = &report->requests.findings.items[i];
		const char *service = sole_service(report);

		put_finding(writer, json_route_finding(finding), service,
			    key_of_route(finding, service));
	}
	json_end_list(writer);
	json_member(writer, "findingsOmitted", json_count(all_cnt - loop_cnt - route_cnt));
}

static void keep_longest(struct stall_mark marks[MARKS_MAX], const struct report *report,
			 struct stall_mark mark)
{
	uint64_t part = saturating_sub(mark.start_ns, report->start_ns) /
			(report->duration_ns / MARKS_MAX + 1);
	struct stall_mark *kept = &marks[MIN(part, MARKS_MAX - 1)];

	if (mark.duration_ns > kept->duration_ns)
		*kept = mark;
}

static void put_marks(struct json_writer *writer, const struct report *report,
		      const struct recording *recording)
{
	struct stall_mark marks[MARKS_MAX] = { 0 };

	array_for_each(stall, &report->stalls)
		keep_longest(marks, report,
			     (struct stall_mark){ stall->start_ns, stall->duration_ns, stall->id,
						  stall->blame.cause });
	array_for_each(delay, &report->wake_delays)
		keep_longest(marks, report,
			     (struct stall_mark){ delay->start_ns, delay->duration_ns, 0,
						  delay->blame.cause });
	json_begin_list(writer, "marks");
	for (const struct stall_mark *mark = marks; mark < marks + MARKS_MAX; mark++) {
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
	json_member(writer, "marksOmitted",
		    json_count(report->omitted.stalls + report->omitted.wake_delays));
}

/* A process that lived for a moment may have stalled for all of it, which tells little. */
static double stalled_rank(const struct report *report, const struct loop_summary *loop)
{
	return (double)loop->stalled_ns /
	       (double)MAX(loop->watched_ns, report->duration_ns / 10 + 1);
}

/* Of main loops. The share is one loop's, since idle ones would hide it in a mean. */
static void put_figures(struct json_writer *writer, const struct report *report)
{
	struct loop_summary most = { 0 };
	uint64_t loop_cnt = 0, stall_cnt = 0, worst_ns = 0;

	array_for_each(loop, &report->loops) {
		if (loop->id.role != LOOP_MAIN)
			continue;
		if (!loop_cnt++ || stalled_rank(report, loop) > stalled_rank(report, &most))
			most = *loop;
		stall_cnt += loop->stall_cnt;
	}
	array_for_each(finding, &report->findings)
		if (finding->loop.role == LOOP_MAIN &&
		    (finding->stall_cnt || finding->wake_delay_cnt))
			worst_ns = MAX(worst_ns, finding->worst_ns);
	json_member(writer, "loopCount", json_count(loop_cnt));
	json_member(writer, "stallCount", json_count(stall_cnt));
	json_member(writer, "worstMs", json_ms(worst_ns));
	json_member(writer, "stalledPid", json_count((uint64_t)most.id.pid));
	json_member(writer, "stalledMs", json_ms(most.stalled_ns));
	json_member(writer, "watchedMs", json_ms(most.watched_ns));
}

static void put_verdict(struct json_writer *writer, const struct report *report)
{
	struct headline headline = headline_of(report);

	json_member(writer, "state", json_text(report_state_names[report_state(report)]));
	json_member(writer, "headline", json_text(headline.text));
	json_member(writer, "blindMs", json_ms(report->quality.blind_ns));
	json_member(writer, "damaged", cJSON_CreateBool(report_gap(report) == GAP_DAMAGED));
	headline_release(&headline);
}

static void put_holes(struct json_writer *writer, const struct replay *replay)
{
	json_begin_list(writer, "holes");
	array_for_each(hole, &replay->holes) {
		cJSON *item = json_object();

		json_add(item, "from", wall_ms(&replay->recording, hole->start_ns));
		json_add(item, "to", wall_ms(&replay->recording, hole->end_ns));
		json_item(writer, item);
	}
	json_end_list(writer);
}

void summary_of_report(FILE *out, const struct report *report, const struct replay *replay)
{
	const struct recording *recording = &replay->recording;
	struct json_writer writer = json_begin(out, true);
	name_list services = { 0 };

	put_verdict(&writer, report);
	json_member(&writer, "fromMs", wall_ms(recording, report->start_ns));
	json_member(&writer, "toMs", wall_ms(recording, report->start_ns + report->duration_ns));
	array_for_each(target, &report->targets)
		*array_push(&services) = target->service;
	listing_put_names(&writer, "services", &services);
	put_figures(&writer, report);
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

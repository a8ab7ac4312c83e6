#include "userspace/server/job.h"

#include <errno.h>

#include "core/text.h"
#include "userspace/report/html/html.h"
#include "userspace/report/render.h"
#include "userspace/report/run_digest.h"
#include "userspace/report/wording/format.h"
#include "userspace/run/replay.h"
#include "userspace/server/summary.h"

/* The list shows only what the shards' summaries hold exactly. */
#define SUMMARY_LONG_SZ 1
/* Beyond this, checking every event would take longer than the reading. */
#define CHECKED_SZ (256 * MIB)

struct reading {
	char name[FOLDER_PATH_SZ];
	struct replay *replay;
	struct report *report;
	struct timeline *timeline;
	struct digest digest;
};

static void release(struct reading *reading)
{
	digest_release(&reading->digest);
	report_free(reading->report);
	timeline_free(reading->timeline);
	replay_free(reading->replay);
}

static int read_excerpt(int root_fd, const struct excerpt *excerpt, struct replay_options options,
			struct reading *out, struct diag *d)
{
	struct figure from = format_iso_time(excerpt->range.from_ms * NS_PER_MS);
	struct figure to = format_iso_time(excerpt->range.to_ms * NS_PER_MS);
	struct recording recording;

	text_copy_valid(out->name, sizeof(out->name), excerpt->path);

	int err = recording_adopt(folder_open(root_fd, excerpt->path), out->name, &recording, d);

	if (err)
		return err;
	out->replay = replay_new(recording);
	options.checked_sz = CHECKED_SZ;
	options.from = excerpt->range.from_ms ? from.text : NULL;
	options.to = excerpt->range.to_ms ? to.text : NULL;
	options.service = *excerpt->service ? excerpt->service : NULL;
	err = replay_run(out->replay, &options, &out->report, d);
	if (err == -ERANGE)
		diag_fail(d, err, "%.200s holds nothing of that time; choose another range",
			  out->name);
	return err;
}

static int read_with_timeline(int root_fd, const struct excerpt *excerpt, struct reading *out,
			      struct diag *d)
{
	out->timeline = timeline_new();
	return read_excerpt(root_fd, excerpt,
			    (struct replay_options){ .tap = timeline_sink(out->timeline) }, out, d);
}

static int summarise(int root_fd, const struct job *job, FILE *out, struct diag *d)
{
	const struct replay_options options = { .long_sz = SUMMARY_LONG_SZ };
	struct reading reading = { .replay = NULL };
	int err = read_excerpt(root_fd, &job->subject, options, &reading, d);

	if (err)
		summary_of_failure(out, err, d->message);
	else
		summary_of_report(out, reading.report, reading.replay);
	release(&reading);
	return 0;
}

static int report_on(int root_fd, const struct job *job, FILE *out, struct diag *d)
{
	struct reading reading = { .replay = NULL };
	int err = read_with_timeline(root_fd, &job->subject, &reading, d);

	if (!err) {
		struct html_content content = { .report = reading.report };

		timeline_settle(reading.timeline, HTML_SLICES_MAX);
		/* What lies between the stalls of a summary has no place in time. */
		if (!replay_used_summaries(reading.replay))
			content.timeline = reading.timeline;
		html_data(out, &content);
	}
	release(&reading);
	return err;
}

static int read_side(int root_fd, const struct excerpt *excerpt, struct reading *out,
		     struct diag *d)
{
	return read_with_timeline(root_fd, excerpt, out, d)
		       ?: digest_of_run(out->report, out->timeline, out->name, &out->digest, d);
}

static int compare(int root_fd, const struct job *job, FILE *out, struct diag *d)
{
	struct reading before = { .replay = NULL }, after = { .replay = NULL };
	int err = read_side(root_fd, &job->baseline, &before, d)
			  ?: read_side(root_fd, &job->subject, &after, d);

	if (!err) {
		struct comparison comparison = comparison_make(&before.digest, &after.digest);

		html_data(out, &(struct html_content){ .timeline = after.timeline,
						       .comparison = &comparison,
						       .baseline = before.timeline });
		comparison_release(&comparison);
	}
	release(&after);
	release(&before);
	return err;
}

static int find_trace(int root_fd, const struct job *job, FILE *out, struct diag *d)
{
	struct reading reading = { .replay = NULL };
	int err = read_excerpt(root_fd, &job->subject,
			       (struct replay_options){ .trace_id = job->trace_id }, &reading, d);

	if (!err)
		json_report(out, reading.report);
	release(&reading);
	return err;
}

int job_carry_out(int root_fd, const struct job *job, FILE *out)
{
	static int (*const kinds[])(int, const struct job *, FILE *, struct diag *) = {
		[JOB_SUMMARY] = summarise,
		[JOB_REPORT] = report_on,
		[JOB_COMPARISON] = compare,
		[JOB_TRACE] = find_trace,
	};
	struct diag d;
	int err = kinds[job->kind](root_fd, job, out, &d);

	if (!err)
		return STATUS_OK;
	fputs(d.message, out);
	return err == -ENOENT ? STATUS_NOT_FOUND : STATUS_UNPROCESSABLE;
}

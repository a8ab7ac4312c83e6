#include "userspace/server/jobs/job.h"

#include <errno.h>

#include "core/text.h"
#include "userspace/report/html/html.h"
#include "userspace/report/json/digest.h"
#include "userspace/report/wording/format.h"

/* The list shows only what the shards' summaries hold exactly. */
#define SUMMARY_LONG_SZ 1
/* Beyond this, checking every event would take longer than the reading. */
#define CHECKED_SZ (256 * MIB)

struct loaded_excerpt {
	char name[FOLDER_PATH_SZ];
	struct replay *replay;
	struct report *report;
	struct timeline *timeline;
	struct digest digest;
};

static void release(struct loaded_excerpt *loaded)
{
	digest_release(&loaded->digest);
	report_free(loaded->report);
	timeline_free(loaded->timeline);
	replay_free(loaded->replay);
}

static int read_excerpt(int root_fd, const struct excerpt *excerpt, struct replay_options options,
			struct loaded_excerpt *out, struct diag *d)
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

static int read_with_timeline(int root_fd, const struct excerpt *excerpt,
			      struct loaded_excerpt *out, struct diag *d)
{
	out->timeline = timeline_new();
	return read_excerpt(root_fd, excerpt,
			    (struct replay_options){ .tap = timeline_sink(out->timeline) }, out, d);
}

static int summarise(int root_fd, const struct site_job *job, FILE *out, struct diag *d)
{
	const struct replay_options options = { .long_sz = SUMMARY_LONG_SZ };
	struct loaded_excerpt loaded = { .replay = NULL };
	int err = read_excerpt(root_fd, &job->subject, options, &loaded, d);

	if (err)
		summary_of_failure(out, err, d->message);
	else
		summary_of_report(out, loaded.report, loaded.replay);
	release(&loaded);
	return 0;
}

static int report_on(int root_fd, const struct site_job *job, FILE *out, struct diag *d)
{
	struct loaded_excerpt loaded = { .replay = NULL };
	int err = read_with_timeline(root_fd, &job->subject, &loaded, d);

	if (!err) {
		struct html_content content = { .report = loaded.report };

		timeline_settle(loaded.timeline, HTML_SLICES_MAX);
		/* Summaries lack the times of samples between stalls, so draw no timeline. */
		if (!loaded.replay->used_summaries)
			content.timeline = loaded.timeline;
		html_data(out, &content);
	}
	release(&loaded);
	return err;
}

static int read_side(int root_fd, const struct excerpt *excerpt, struct loaded_excerpt *out,
		     struct diag *d)
{
	return read_with_timeline(root_fd, excerpt, out, d)
		       ?: digest_of_run(out->report, out->timeline, out->name, &out->digest, d);
}

static int compare(int root_fd, const struct site_job *job, FILE *out, struct diag *d)
{
	struct loaded_excerpt before = { .replay = NULL }, after = { .replay = NULL };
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

static int find_trace(int root_fd, const struct site_job *job, FILE *out, struct diag *d)
{
	struct loaded_excerpt loaded = { .replay = NULL };
	int err = read_excerpt(root_fd, &job->subject,
			       (struct replay_options){ .trace_id = job->trace_id }, &loaded, d);

	if (!err)
		json_report(out, loaded.report);
	release(&loaded);
	return err;
}

int job_execute(int root_fd, const struct site_job *job, FILE *out)
{
	static int (*const kinds[])(int, const struct site_job *, FILE *, struct diag *) = {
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

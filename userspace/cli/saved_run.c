#include "userspace/cli/saved_run.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "core/file.h"
#include "userspace/cli/console.h"
#include "userspace/report/json/census.h"
#include "userspace/run/replay.h"

static void print_warning(void *path, struct warning warning)
{
	warner_say(&stderr_warner, warning.code, "%.100s: %s", (const char *)path, warning.text);
}

static int load_recording(const char *path, struct saved_run *out, struct diag *d)
{
	char *label = out->from ? must_format("%s from %s", path, out->from)
		      : out->to ? must_format("%s to %s", path, out->to)
				: must_strdup(path);
	struct report *report = NULL;

	out->timeline = timeline_new();

	const struct replay_options options = { out->from,
						out->to,
						.service = out->service,
						.tap = timeline_sink(out->timeline),
						.warm_up_ns = out->warm_up_ns,
						.warner = { print_warning, (void *)path } };
	int err = replay_open(path, &out->replay, d);

	err = err ?: replay_run(out->replay, &options, &report, d);
	err = err ?: digest_of_run(report, out->timeline, label, &out->digest, d);
	free(label);
	report_free(report);
	return err;
}

static int load_report(const char *path, struct saved_run *out, struct diag *d)
{
	size_t sz = 0;
	char *text = file_read_at(AT_FDCWD, path, JSON_DIGEST_MAX_SZ, &sz);
	int err = text ? json_heap_survey_read(text, sz, path, &out->heaps, d) : -errno;

	if (text && err == -ENOMSG)
		err = json_digest_read(text, sz, path, &out->digest, d);
	if (!text && err == -EFBIG)
		diag_fail(d, err, "'%.200s' is over %zu MiB; keep only its summary lines", path,
			  JSON_DIGEST_MAX_SZ / MIB);
	else if (!text)
		diag_fail(d, err,
			  "cannot read '%.200s': %s; give a recording's folder, or a file with the "
			  "output of loopscope --json",
			  path, strerror(-err));
	free(text);
	return err;
}

int saved_run_load_any(const char *path, struct saved_run *out, struct diag *d)
{
	struct stat status;

	if (!stat(path, &status) && S_ISDIR(status.st_mode))
		return load_recording(path, out, d);
	if (out->from || out->to)
		return diag_fail(d, -ENOTDIR,
				 "'%.200s' is no folder, and only recordings can be split", path);
	return load_report(path, out, d);
}

int saved_run_load(const char *path, struct saved_run *out, struct diag *d)
{
	int err = saved_run_load_any(path, out, d);

	if (!err && out->heaps.heaps.cnt)
		return diag_fail(
			d, -EINVAL,
			"'%.200s' is a report of `loopscope heap`; `loopscope compare` takes it "
			"together with another such report",
			path);
	return err;
}

void saved_run_release(struct saved_run *run)
{
	heap_survey_release(&run->heaps);
	digest_release(&run->digest);
	timeline_free(run->timeline);
	replay_free(run->replay);
}

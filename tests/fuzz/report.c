/* The input is a JSON report, which is compared with a sound one, each way round. */
#include "tests/fuzz/fuzz.h"
#include "tests/unit/support/sample_report.h"
#include "userspace/report/json/digest.h"
#include "userspace/report/json/writer.h"
#include "userspace/report/render.h"

static struct digest sound;

static void seed_with(void (*render)(FILE *out, const struct report *report),
		      const struct report *report)
{
	struct capture capture;

	render(capture_begin(&capture), report);

	char *text = capture_end(&capture);

	fuzz_seed(text, strlen(text));
	free(text);
}

static void prepare(void)
{
	struct diag d;

	seed_with(json_report, sample_healthy_report());
	seed_with(json_summary_line, sample_blocked_report());
	fuzz_require(!json_digest_of_report(sample_blocked_report(), "sound", &sound, &d));
}

static void compare(const struct digest *before, const struct digest *after)
{
	struct comparison comparison = comparison_make(before, after);

	text_comparison(fuzz_nowhere, &(struct text_style){ true, 100 }, &comparison);
	json_line(fuzz_nowhere, json_comparison(&comparison));
	comparison_release(&comparison);
}

static void run(const char *data, size_t sz)
{
	struct digest digest = { 0 };
	struct diag d;

	if (!json_digest_read(data, sz, "input", &digest, &d)) {
		compare(&sound, &digest);
		compare(&digest, &sound);
	}
	digest_release(&digest);
}

const struct harness report_harness = { "report", prepare, run, fuzz_exaggerate_text };

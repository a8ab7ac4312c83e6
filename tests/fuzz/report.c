/* The input is a JSON report, which is compared with a sound one, each way round. */
#include "tests/fuzz/fuzz.h"
#include "tests/unit/support/sample_report.h"
#include "userspace/analysis/compare/heap_comparison.h"
#include "userspace/cli/markdown_file.h"
#include "userspace/cli/options/rule_options.h"
#include "userspace/report/json/census.h"
#include "userspace/report/json/digest.h"
#include "userspace/report/json/writer.h"
#include "userspace/report/render.h"
#include "userspace/report/text/census.h"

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
	static const char budget[] = "GET /items/:id p95=100ms, errors < 1%";
	static const char of_heap[] =
		"{\"type\":\"heap\",\"readings\":9,\"windowMs\":6000,\"basis\":\"reachable\","
		"\"classes\":[{\"name\":\"A\",\"bytes\":5}],"
		"\"holders\":[{\"class\":\"A\",\"bytes\":900000,\"growthBytes\":800000,\"rises\":8,"
		"\"chain\":[{\"kind\":\"entry\",\"class\":\"Map\","
		"\"container\":true},{\"kind\":\"variable\",\"name\":\"a\",\"url\":\"a.js\"}]}],"
		"\"otherHeaps\":[{}]}";
	struct diag d;

	fuzz_seed(of_heap, strlen(of_heap));
	fuzz_seed(budget, strlen(budget));
	seed_with(json_report, sample_healthy_report());
	seed_with(json_summary_line, sample_blocked_report());
	fuzz_require(!json_digest_of_report(sample_blocked_report(), "sound", &sound, &d));
}

static void compare(const struct digest *before, const struct digest *after)
{
	struct comparison comparison = comparison_make(before, after);
	struct rules rules = { 100, .fails_on_regression = true, .ignores_machine = true };
	struct diag d;

	fuzz_require(!budget_parse("p95=10 max=20", array_push(&rules.budgets), &d));

	struct rule_results results = rules_judge(&rules, after, &comparison);

	text_comparison(fuzz_nowhere, &(struct text_style){ .colour = true, .width = 100 },
			&comparison);
	text_judged_comparison(fuzz_nowhere, &markdown_style, &comparison, &results);
	json_line(fuzz_nowhere, json_comparison(&comparison));
	array_free(&results.list);
	rules_release(&rules);
	comparison_release(&comparison);
}

/* A report of `loopscope heap` is compared with itself. */
static void compare_heaps(const char *data, size_t sz)
{
	struct heap_survey survey = { 0 };
	struct diag d;

	if (!json_heap_survey_read(data, sz, "input", &survey, &d)) {
		struct heap_comparison comparison = heap_comparison_make(&survey, &survey);

		text_heap_comparison(fuzz_nowhere,
				     &(struct text_style){ .colour = true, .width = 100 },
				     &comparison);
		json_line(fuzz_nowhere, json_heap_comparison(&comparison));
		heap_comparison_release(&comparison);
	}
	heap_survey_release(&survey);
}

static void run(const char *data, size_t sz)
{
	struct digest digest = { 0 };
	struct budget budget;
	struct diag d;

	budget_parse(data, &budget, &d);
	budget_release(&budget);
	if (!json_digest_read(data, sz, "input", &digest, &d)) {
		compare(&sound, &digest);
		compare(&digest, &sound);
	}
	digest_release(&digest);
	compare_heaps(data, sz);
}

const struct harness report_harness = { "report", prepare, run, fuzz_exaggerate_text };

/*
 * The text report. Its first screen names every finding that it can: the worst in full, as many as
 * fit, and the others one line each. A few of those follow in full below it.
 */
#include "userspace/report/format.h"
#include "userspace/report/text_sections.h"
#include "userspace/report/text_verdict.h"
#include "userspace/report/wording.h"

#define SCREEN_LINES 24
#define FULL_FINDINGS_MAX 5
#define LISTED_FINDINGS_MAX 12
#define FULL_ADVISORIES_MAX 3
#define LISTED_ADVISORIES_MAX 8

static const struct {
	const char *label;
	enum ink ink;
} severities[] = {
	[SEVERITY_LOW] = { "LOW", INK_STRONG },
	[SEVERITY_MEDIUM] = { "MEDIUM", INK_WARNING },
	[SEVERITY_HIGH] = { "HIGH", INK_ALARM },
};

static void put_loop_if_needed(struct page *page, const struct report *report,
			       const struct loop_id *loop)
{
	if (!has_several_loops(report))
		return;
	page_words(page, INK_PLAIN, " ");
	text_put_loop(page, loop);
}

static void begin_finding(struct page *page, const struct report *report, size_t index)
{
	const struct finding *finding = &report->findings.items[index];

	page_begin(page, 0, TEXT_INDENT);
	page_words(page, INK_PLAIN, "%zu. ", index + 1);
	page_words(page, severities[finding->severity].ink, "%s ",
		   severities[finding->severity].label);
	page_words(page, INK_STRONG, "%s", cause_names[finding->verdict.cause]);
	put_loop_if_needed(page, report, &finding->loop);
	if (finding->ongoing)
		page_words(page, severities[finding->severity].ink, " STUCK NOW");
}

static void put_full_finding(struct page *page, const struct report *report, size_t index)
{
	const struct finding *finding = &report->findings.items[index];
	char *size = wording_finding_size(finding);

	page_end(page);
	begin_finding(page, report, index);
	page_words(page, INK_PLAIN, ": %s", size);
	page_end(page);
	free(size);
	text_culprit_rows(page, &finding->verdict);
	text_why_row(page, &finding->verdict);
	text_shares_row(page, &finding->verdict);
	text_breakdown_row(page, finding->breakdown_ns);
	text_path_row(page, &finding->verdict);
	text_fix_row(page, wording_advise(&finding->verdict, finding->loop.role));
}

/* Ends a one-line entry with where to look, unless a line is not to blame. */
static void end_short_entry(struct page *page, const struct verdict *verdict)
{
	page_words(page, INK_PLAIN, "  ");
	if (cause_is_environment(verdict->cause))
		page_unit(page, INK_PLAIN, "not the code's fault");
	else if (verdict->evidence.near_heap_limit)
		page_unit(page, INK_PLAIN, "heap nearly full");
	else if (verdict->culprit)
		text_put_location(page, verdict->culprit);
	page_end(page);
}

static void put_short_finding(struct page *page, const struct report *report, size_t index)
{
	const struct finding *finding = &report->findings.items[index];
	const char *bound = finding->started_before_attach ? "at least " : "";
	uint64_t cnt = finding->stall_cnt + finding->wake_delay_cnt;

	begin_finding(page, report, index);
	page_words(page, INK_PLAIN, ": %s%s", bound, format_duration(finding->total_ns).text);
	if (cnt > 1)
		page_words(page, INK_PLAIN, " in %s, worst %s", format_count(cnt).text,
			   format_duration(finding->worst_ns).text);
	end_short_entry(page, &finding->verdict);
}

static void put_more(struct page *page, uint64_t cnt)
{
	if (!cnt)
		return;
	page_begin(page, 0, TEXT_INDENT);
	page_words(page, INK_FAINT, "… and %s more; see --json", format_count(cnt).text);
	page_end(page);
}

static void put_first_screen(struct page *page, const struct report *report, size_t full_cnt)
{
	size_t listed_cnt = MIN(report->findings.cnt, LISTED_FINDINGS_MAX);

	text_summary(page, report);
	for (size_t i = 0; i < full_cnt; i++)
		put_full_finding(page, report, i);
	if (full_cnt < listed_cnt)
		page_end(page);
	for (size_t i = full_cnt; i < listed_cnt; i++)
		put_short_finding(page, report, i);
	put_more(page, report->findings.cnt - listed_cnt);
}

/* The worst finding is always shown in full. */
static size_t count_findings_that_fit(const struct text_style *style, const struct report *report)
{
	size_t full_cnt = MIN(report->findings.cnt, FULL_FINDINGS_MAX);

	for (; full_cnt > 1; full_cnt--) {
		struct page trial = page_open(NULL, style);

		put_first_screen(&trial, report, full_cnt);
		if (trial.line_cnt <= SCREEN_LINES)
			break;
	}
	return full_cnt;
}

static void put_advisory(struct page *page, const struct report *report, size_t index)
{
	const struct advisory *advisory = &report->advisories.items[index];
	const struct verdict *verdict = &advisory->verdict;
	char *size;

	if (index <= FULL_ADVISORIES_MAX)
		page_end(page);
	page_begin(page, 0, TEXT_INDENT);
	page_words(page, INK_WARNING, "ADVISORY ");
	page_words(page, INK_STRONG, "%s", cause_names[verdict->cause]);
	put_loop_if_needed(page, report, &advisory->loop);
	if (index >= FULL_ADVISORIES_MAX) {
		page_words(page, INK_PLAIN, ": %s of the time",
			   format_percent(advisory->percentage).text);
		end_short_entry(page, verdict);
		return;
	}
	size = wording_advisory_size(advisory);
	page_words(page, INK_PLAIN, ": %s", size);
	page_end(page);
	free(size);
	text_culprit_rows(page, verdict);
	text_why_row(page, verdict);
	text_path_row(page, verdict);
	text_fix_row(page, wording_advise_advisory(advisory));
}

void text_report(FILE *out, const struct text_style *style, const struct report *report)
{
	size_t full_cnt = count_findings_that_fit(style, report);
	size_t advisory_cnt = MIN(report->advisories.cnt, LISTED_ADVISORIES_MAX);
	struct page page = page_open(out, style);

	put_first_screen(&page, report, full_cnt);
	for (size_t i = full_cnt; i < MIN(report->findings.cnt, FULL_FINDINGS_MAX); i++)
		put_full_finding(&page, report, i);
	for (size_t i = 0; i < advisory_cnt; i++)
		put_advisory(&page, report, i);
	put_more(&page, report->advisories.cnt - advisory_cnt);
	text_loops(&page, report);
	text_cpu(&page, report);
	text_hot_functions(&page, report);
	text_caveats(&page, report);
}

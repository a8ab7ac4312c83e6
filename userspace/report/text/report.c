/*
 * The text report. Its first screen names every finding that it can: the worst in full, as many as
 * fit, and the others one line each. A few of those follow in full below it. The same fault in
 * several loops, as in a cluster, is shown once, with the figures of the loop where it is worst.
 * The report for a ticket has the same rows: every finding in full, and little else.
 */
#include "core/text.h"
#include "userspace/analysis/stalls/culprit.h"
#include "userspace/report/text/sections.h"
#include "userspace/report/view.h"
#include "userspace/report/wording/wording.h"

#define SCREEN_LINES 24
#define FULL_FINDINGS_MAX 5
#define FULL_ADVISORIES_MAX 3
#define ENTRIES_MAX 12
#define OTHER_LOOPS_MAX 3

static const struct {
	const char *label;
	enum ink ink;
} severities[] = {
	[SEVERITY_LOW] = { "LOW", INK_STRONG },
	[SEVERITY_MEDIUM] = { "MEDIUM", INK_WARNING },
	[SEVERITY_HIGH] = { "HIGH", INK_ALARM },
};

/* A finding or an advisory, and the other loops that have the same one. */
struct entry {
	const struct finding *finding;
	const struct advisory *advisory;
	const struct loop_id *loop;
	const struct blame *blame;
	bool stuck;
	const struct loop_id *other_loops[OTHER_LOOPS_MAX];
	size_t other_loop_cnt;
};

struct entries {
	struct entry items[ENTRIES_MAX];
	size_t cnt, left_out_cnt;
	bool name_loops;
};

static bool same_place(const struct frame *a, const struct frame *b)
{
	if (!a || !b)
		return a == b;
	return text_equals(a->url, b->url) && view_position(a).line == view_position(b).line &&
	       view_position(a).column == view_position(b).column;
}

static bool is_same_fault(const struct entry *a, const struct entry *b)
{
	struct site first = blame_fault(a->blame), second = blame_fault(b->blame);

	return a->loop->tid != b->loop->tid && a->loop->role == b->loop->role &&
	       a->stuck == b->stuck && first.cause == second.cause &&
	       same_place(first.frame, second.frame);
}

static void add_entry(struct entries *entries, const struct entry *entry)
{
	for (size_t i = 0; i < entries->cnt; i++) {
		struct entry *first = &entries->items[i];

		if (!is_same_fault(first, entry))
			continue;
		if (first->other_loop_cnt < OTHER_LOOPS_MAX)
			first->other_loops[first->other_loop_cnt] = entry->loop;
		first->other_loop_cnt++;
		return;
	}
	if (entries->cnt < ENTRIES_MAX)
		entries->items[entries->cnt++] = *entry;
	else
		entries->left_out_cnt++;
}

static struct entries list_findings(const struct report *report, bool only_calls)
{
	struct entries entries = { .name_loops = has_several_loops(report) };

	array_for_each(finding, &report->findings)
		if (!only_calls || cause_has(finding->blame.cause, OF_CALLS))
			add_entry(&entries, &(struct entry){ .finding = finding,
							     .loop = &finding->loop,
							     .blame = &finding->blame,
							     .stuck = finding->stuck });
	return entries;
}

static struct entries list_advisories(const struct report *report)
{
	struct entries entries = { .name_loops = has_several_loops(report) };

	array_for_each(advisory, &report->advisories)
		add_entry(&entries, &(struct entry){ .advisory = advisory,
						     .loop = &advisory->loop,
						     .blame = &advisory->blame });
	return entries;
}

static void put_entry_name(struct page *page, const struct entries *entries, size_t index)
{
	const struct entry *entry = &entries->items[index];

	if (entry->finding) {
		page_words(page, INK_PLAIN, "%zu. ", index + 1);
		page_words(page, severities[entry->finding->severity].ink, "%s ",
			   severities[entry->finding->severity].label);
	} else {
		page_words(page, INK_WARNING, "ADVISORY ");
	}
	page_words(page, INK_STRONG, "%s", cause_names[entry->blame->cause]);
	if (entries->name_loops)
		text_put_loop(page, entry->loop);
	if (entry->stuck)
		page_words(page, INK_ALARM, " STUCK NOW");
	page_words(page, INK_PLAIN, ": ");
}

static void put_other_loops_row(struct page *page, const struct entry *entry)
{
	if (!entry->other_loop_cnt)
		return;
	text_begin_row(page, "Also");
	page_words(page, INK_PLAIN,
		   "in %s:", format_counted(entry->other_loop_cnt, "other loop").text);
	for (size_t i = 0; i < MIN(entry->other_loop_cnt, OTHER_LOOPS_MAX); i++)
		text_put_loop(page, entry->other_loops[i]);
	if (entry->other_loop_cnt > OTHER_LOOPS_MAX)
		page_words(page, INK_PLAIN, " …");
	page_end(page);
}

static void put_full_entry(struct page *page, const struct entries *entries, size_t index)
{
	const struct entry *entry = &entries->items[index];

	page_end(page);
	page_begin_heading(page, TEXT_INDENT);
	put_entry_name(page, entries, index);
	page_own_words(page, INK_PLAIN,
		       entry->finding ? wording_finding_size(entry->finding)
				      : wording_advisory_size(entry->advisory));
	page_end(page);
	put_other_loops_row(page, entry);
	text_culprit_rows(page, entry->blame);
	if (entry->finding)
		text_guilty_routes_row(page, entry->finding);
	text_row(page, "Why", wording_explain(entry->blame));
	if (entry->finding) {
		text_shares_row(page, entry->blame);
		text_breakdown_row(page, entry->finding->breakdown_ns);
	}
	text_path_row(page, entry->blame);
	text_async_rows(page, entry->blame);
	text_fix_row(page, entry->finding ? wording_advise(entry->blame, entry->loop->role)
					  : wording_advise_advisory(entry->advisory));
}

static void put_short_size(struct page *page, const struct finding *finding)
{
	uint64_t cnt = finding_cnt(finding);
	const char *bound = finding->may_be_longer ? "at least " : "";

	if (cnt > 1)
		page_words(page, INK_PLAIN, "%s×, %s%s, worst ", format_count(cnt).text, bound,
			   format_duration(finding->total_ns).text);
	page_words(page, INK_PLAIN, "%s%s", bound, format_duration(finding->worst_ns).text);
}

static void put_short_entry(struct page *page, const struct entries *entries, size_t index)
{
	const struct entry *entry = &entries->items[index];

	page_begin(page, 0, TEXT_INDENT);
	put_entry_name(page, entries, index);
	if (entry->finding && !finding_blocks(entry->finding))
		page_own_words(page, INK_PLAIN, wording_finding_size(entry->finding));
	else if (entry->finding)
		put_short_size(page, entry->finding);
	else if (cause_has(entry->blame->cause, NO_STALL))
		page_own_words(page, INK_PLAIN, wording_advisory_size(entry->advisory));
	else
		page_words(page, INK_PLAIN, "%s of the time",
			   format_percent(entry->advisory->percentage).text);
	if (entry->other_loop_cnt)
		page_words(page, INK_PLAIN, ", and in %s",
			   format_counted(entry->other_loop_cnt, "other loop").text);
	page_words(page, INK_PLAIN, "  ");
	if (blame_clears_code(entry->blame))
		page_unit(page, INK_PLAIN, "not the code's fault");
	else if (entry->blame->evidence.near_heap_limit)
		page_unit(page, INK_PLAIN, "heap nearly full");
	else if (entry->blame->culprit)
		text_put_location(page, entry->blame->culprit);
	page_end(page);
}

static void put_entries(struct page *page, const struct entries *entries, size_t full_cnt)
{
	for (size_t i = 0; i < entries->cnt; i++) {
		if (i == full_cnt)
			page_end(page);
		if (i < full_cnt)
			put_full_entry(page, entries, i);
		else
			put_short_entry(page, entries, i);
	}
	text_more_row(page, 0, entries->left_out_cnt);
}

void text_findings(struct page *page, const struct report *report)
{
	struct entries findings = list_findings(report, false),
		       advisories = list_advisories(report);

	put_entries(page, &findings, findings.cnt);
	put_entries(page, &advisories, advisories.cnt);
}

size_t text_call_findings(struct page *page, const struct report *report)
{
	struct entries findings = list_findings(report, true);

	put_entries(page, &findings, 1);
	return findings.cnt;
}

/* The worst finding is always shown in full. */
static size_t count_findings_that_fit(const struct text_style *style, const struct report *report,
				      const struct entries *findings)
{
	size_t full_cnt = MIN(findings->cnt, FULL_FINDINGS_MAX);

	for (; full_cnt > 1; full_cnt--) {
		struct page trial = page_open(NULL, style);

		text_summary(&trial, report);
		text_rules(&trial, report->rules);
		put_entries(&trial, findings, full_cnt);
		text_route_findings(&trial, report, findings->cnt + 1);
		if (trial.line_cnt <= SCREEN_LINES)
			break;
	}
	return full_cnt;
}

static void put_report(FILE *out, const struct text_style *style, const struct report *report,
		       bool lists_stalls)
{
	struct entries findings = list_findings(report, false),
		       advisories = list_advisories(report);
	size_t fitting_cnt = count_findings_that_fit(style, report, &findings);
	size_t full_cnt = MIN(findings.cnt, FULL_FINDINGS_MAX);
	struct page page = page_open(out, style);

	text_summary(&page, report);
	text_rules(&page, report->rules);
	put_entries(&page, &findings, fitting_cnt);
	text_route_findings(&page, report, findings.cnt + 1);
	if (fitting_cnt < full_cnt)
		text_heading(&page, "In more detail", "");
	for (size_t i = fitting_cnt; i < full_cnt; i++)
		put_full_entry(&page, &findings, i);
	put_entries(&page, &advisories, FULL_ADVISORIES_MAX);
	if (lists_stalls)
		text_worst_stalls(&page, report);
	text_recordings(&page, report);
	text_requests(&page, report);
	text_resonances(&page, report);
	text_inspection(&page, report);
	text_loops(&page, report);
	text_memory(&page, report);
	text_cpu(&page, report);
	if (style->details) {
		text_hot_functions(&page, report);
		text_caveats(&page, report);
		return;
	}
	text_other_hot_functions(&page, report);
	text_heading(&page, "About this report",
		     "(--details adds turns, CPU, memory and functions)");
	text_loop_row(&page, report);
	text_caveat_rows(&page, report);
}

void markdown_report(FILE *out, const struct text_style *style, const struct report *report,
		     const char *lead, const struct comparison *comparison)
{
	struct entries findings = list_findings(report, false),
		       advisories = list_advisories(report);
	bool has_findings = findings.cnt || report->requests.findings.cnt;
	struct page page = page_open(out, style);

	if (lead) {
		page_label(&page, INK_ALARM, "FAILED");
		page_words(&page, INK_PLAIN, "%s", lead);
		page_end(&page);
	}
	text_summary(&page, report);
	text_rules(&page, report->rules);
	put_entries(&page, &findings, findings.cnt);
	text_route_findings(&page, report, findings.cnt + 1);
	put_entries(&page, &advisories, has_findings ? 0 : FULL_ADVISORIES_MAX);
	text_routes(&page, report);
	text_slow_io_groups(&page, report);
	text_censuses(&page, report);
	if (comparison)
		text_changes(&page, comparison, NULL);
	text_caveats(&page, report);
	page_close(&page);
}

void text_report(FILE *out, const struct text_style *style, const struct report *report)
{
	put_report(out, style, report, false);
}

void text_recorded_report(FILE *out, const struct text_style *style, const struct report *report)
{
	put_report(out, style, report, true);
}

/* The sections on memory: its trends, the lines that allocate, and the agent's censuses. */
#include "userspace/analysis/memory/leak_site.h"
#include "userspace/report/text/census.h"
#include "userspace/report/text/sections.h"
#include "userspace/report/view.h"
#include "userspace/report/wording/census_wording.h"
#include "userspace/report/wording/memory_wording.h"

#define TRENDS_SHOWN_MAX 12
#define SITES_SHOWN_MAX 5
#define SITE_PERCENT_MIN 2
#define CENSUSES_SHOWN_MAX 2
#define CELL_COLUMNS 6

static const char *const area_labels[AREA_CNT] = {
	[AREA_HEAP] = "heap",
	[AREA_BUFFERS] = "Buffers",
	[AREA_NATIVE] = "native",
	[AREA_RSS] = "RSS",
};

/* Of several loops, only what grows. Native memory is a remainder, and means little unless it does.
 */
static bool is_worth_showing(const struct report *report, const struct memory_trend *trend,
			     bool details)
{
	array_for_each(finding, &report->findings)
		if (finding->blame.cause == CAUSE_OUT_OF_MEMORY &&
		    finding->loop.tid == trend->loop.tid && trend->area == AREA_HEAP)
			return true;
	return trend->growth.verdict ||
	       (details && report->targets.cnt == 1 && trend->loop.role == LOOP_MAIN &&
		trend->area != AREA_NATIVE);
}

static void put_trend(struct page *page, const struct report *report,
		      const struct memory_trend *trend)
{
	const struct growth *growth = &trend->growth;

	text_begin_figure_row(page, area_labels[trend->area]);
	page_words(page, INK_PLAIN, "%s to %s in %s, ", format_bytes(growth->from_bytes).text,
		   format_bytes(growth->to_bytes).text, format_duration(growth->span_ns).text);
	page_words(page, growth->verdict ? INK_WARNING : INK_PLAIN, "%s%s",
		   format_growth_rate(growth->bytes_per_s).text,
		   growth->survived_bytes ? " net of garbage" : "");
	if (trend->area == AREA_HEAP && growth->survived_bytes)
		page_words(page, INK_PLAIN, "; %s survived",
			   format_bytes(growth->survived_bytes).text);
	else if (trend->area == AREA_HEAP)
		page_words(page, INK_FAINT, "; no full collection");
	if (trend->left_ns || trend->limit_is_cgroups)
		page_words(page, INK_PLAIN, "; %s %s",
			   trend->limit_is_cgroups ? "cgroup limit" : "limit",
			   format_bytes(trend->limit_bytes).text);
	if (trend->left_ns)
		page_words(page, INK_WARNING, " in %s", format_duration(trend->left_ns).text);
	if (has_several_loops(report))
		text_put_loop(page, &trend->loop);
	page_end(page);
}

static void put_trends(struct page *page, const struct report *report)
{
	size_t cnt = 0;

	array_for_each(trend, &report->memory.trends) {
		if (!is_worth_showing(report, trend, page->details))
			continue;
		if (!cnt)
			text_heading(page, "Growth", "");
		if (cnt++ < TRENDS_SHOWN_MAX)
			put_trend(page, report, trend);
	}
	text_more_row(page, TEXT_INDENT, saturating_sub(cnt, TRENDS_SHOWN_MAX));
}

static double weight_of(const struct allocation_site *site)
{
	return MAX(site->percentage, site->kept_bytes >= MIB ? site->kept_percentage : 0);
}

static int heaviest_first(const void *a, const void *b)
{
	return COMPARE(weight_of(b), weight_of(a));
}

static void put_sites(struct page *page, const struct report *report)
{
	const struct allocation_report *all = &report->memory.allocations;
	ARRAY_OF(struct allocation_site) sites = { 0 };

	array_for_each(site, &all->sites)
		if (weight_of(site) >= SITE_PERCENT_MIN)
			*array_push(&sites) = *site;
	array_sort(&sites, heaviest_first);
	if (sites.cnt)
		text_heading(page, "Allocation",
			     "(each line's share of all bytes, then of those that were kept)");
	for (size_t i = 0; i < MIN(sites.cnt, SITES_SHOWN_MAX); i++) {
		const struct allocation_site *site = &sites.items[i];

		page_begin(page, TEXT_INDENT - 1, TEXT_DEEP_INDENT);
		page_cell(page, INK_PLAIN, CELL_COLUMNS, format_percent(site->percentage).text);
		page_cell(page, INK_PLAIN, CELL_COLUMNS,
			  format_percent(site->kept_percentage).text);
		page_words(page, INK_PLAIN, "  ");
		text_put_frame(page, site->frame);
		if (has_several_loops(report))
			text_put_loop(page, &site->loop);
		page_end(page);
	}
	array_free(&sites);
}

static void put_census(struct page *page, const struct report *report,
		       const struct heap_census *census)
{
	struct wall_anchor anchor = view_anchor(report);

	text_heading(page, "Heap census",
		     format_figure("of thread %d, at %s", real_id(census->tid),
				   format_time_of_day(view_wall_ns(&anchor, census->time_ns)).text)
			     .text);
	text_census(page, census, leak_site_of(&report->memory.allocations, census));
}

void text_censuses(struct page *page, const struct report *report)
{
	for (size_t i = 0; i < MIN(report->memory.censuses.cnt, CENSUSES_SHOWN_MAX); i++)
		put_census(page, report, report->memory.censuses.items[i]);
	text_more_row(page, 0, saturating_sub(report->memory.censuses.cnt, CENSUSES_SHOWN_MAX));
}

void text_memory(struct page *page, const struct report *report)
{
	put_trends(page, report);
	put_sites(page, report);
	text_censuses(page, report);
}

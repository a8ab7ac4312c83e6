/* A comparison as text. */
#include <math.h>

#include "core/clock.h"
#include "userspace/report/text/sections.h"
#include "userspace/report/view.h"
#include "userspace/report/wording/format.h"

#define TITLE_COLUMNS 18
#define FIGURE_COLUMNS 12
#define LABEL_COLUMNS (TEXT_INDENT + 10)
#define NOTE_COLUMNS 6
#define FUNCTIONS_MAX 10
#define ROUTES_MAX 10 /* more, if more have changed */
#define NAME_COLUMNS_MAX 48
/* Far beyond any real figure, and within a uint64_t. */
#define FIGURE_MAX 1e18

static const enum ink change_inks[CHANGE_CNT] = {
	[CHANGE_BETTER] = INK_GOOD, [CHANGE_GONE] = INK_GOOD,	  [CHANGE_WORSE] = INK_ALARM,
	[CHANGE_NEW] = INK_ALARM,   [CHANGE_MIXED] = INK_WARNING,
};

static struct figure format_metric(enum metric_unit unit, double value)
{
	if (isnan(value))
		return format_figure("unknown");
	if (unit == UNIT_PERCENT)
		return format_percent(value);
	if (unit == UNIT_MS)
		return value ? format_ms(value) : (struct figure){ "none" };
	if (unit == UNIT_PER_MINUTE)
		return format_figure("%.*f/min", value && value < 10, value);
	return format_figure("%.40s/s", format_bytes((uint64_t)fmin(value, FIGURE_MAX)).text);
}

static void put_run(struct page *page, const char *side, const struct digest *run)
{
	page_begin_labelled(page, TEXT_INDENT, LABEL_COLUMNS, side);
	page_unit(page, INK_CODE, "%s", run->label);
	page_words(page, INK_FAINT, " (%s, %s, threshold %s)", format_ms(run->duration_ms).text,
		   run->engine,
		   isnan(run->threshold_ms) ? "unknown" : format_ms(run->threshold_ms).text);
	page_end(page);
}

static void put_note(struct page *page, const char *text)
{
	page_begin_labelled(page, 0, NOTE_COLUMNS, "Note");
	page_words(page, INK_PLAIN, "%s", text);
	page_end(page);
}

static void put_outcome(struct page *page, const struct comparison *comparison)
{
	static const char *const outcomes[CHANGE_CNT] = {
		[CHANGE_UNKNOWN] = "Unknown",
		[CHANGE_NONE] = "No clear change",
		[CHANGE_BETTER] = "Improved",
		[CHANGE_WORSE] = "Regressed",
		[CHANGE_MIXED] = "Mixed: some things improved, and some regressed",
	};

	page_begin_heading(page, 0);
	page_words(page, INK_STRONG, "Comparison: ");
	page_words(page, change_inks[comparison->outcome], "%s", outcomes[comparison->outcome]);
	page_end(page);
	put_run(page, "Before", comparison->before);
	put_run(page, "After", comparison->after);
	if (comparison->doubt)
		put_note(page, comparison->doubt);
}

static void put_metrics(struct page *page, const struct comparison *comparison)
{
	page_end(page);
	page_begin(page, TEXT_INDENT + TITLE_COLUMNS, TEXT_INDENT);
	page_cell(page, INK_FAINT, FIGURE_COLUMNS, "before");
	page_cell(page, INK_FAINT, FIGURE_COLUMNS, "after");
	page_end(page);
	for (enum metric i = 0; i < METRIC_CNT; i++) {
		const struct metric_kind *kind = &metric_kinds[i];
		double before = comparison->before_figures[i], after = comparison->after_figures[i];
		enum change change = comparison->metrics[i];

		if ((isnan(before) && isnan(after)) ||
		    (page->is_markdown && change == CHANGE_NONE && i > METRIC_WORST_STALL))
			continue;
		page_begin(page, TEXT_INDENT, TEXT_INDENT);
		page_unit(page, INK_PLAIN, "%-*s", TITLE_COLUMNS, kind->title);
		page_cell(page, INK_PLAIN, FIGURE_COLUMNS, format_metric(kind->unit, before).text);
		page_cell(page, INK_PLAIN, FIGURE_COLUMNS, format_metric(kind->unit, after).text);
		if (change == CHANGE_BETTER || change == CHANGE_WORSE)
			page_words(page, change_inks[change], "   %s", change_names[change]);
		else if (change == CHANGE_UNKNOWN && !isnan(before) && !isnan(after))
			page_words(page, INK_FAINT, "   not compared");
		page_end(page);
	}
}

static void put_place(struct page *page, const char *name, const char *location)
{
	if (name[0]) {
		page_words(page, INK_PLAIN, "  ");
		page_clipped(page, INK_STRONG, name, NAME_COLUMNS_MAX);
	}
	if (location[0]) {
		page_words(page, INK_PLAIN, "  ");
		page_unit(page, INK_CODE, "%s", location);
	}
	page_end(page);
}

static void put_route_name(struct page *page, const char *method, const char *route)
{
	char *name = must_format("%s%s%s", method, method[0] ? " " : "", route);

	page_clipped(page, INK_STRONG, name, NAME_COLUMNS_MAX);
	free(name);
}

static void put_patterns(struct page *page, const struct comparison *comparison)
{
	static const struct {
		enum change change;
		const char *label;
	} groups[] = { { CHANGE_NEW, "new" },
		       { CHANGE_GONE, "resolved" },
		       { CHANGE_NONE, "in both" },
		       { CHANGE_UNKNOWN, "unknown" } };

	if (comparison->patterns.cnt)
		text_heading(page, "Findings", "(and advisories)");
	for (size_t i = 0; i < ARRAY_SIZE(groups); i++) {
		array_for_each(entry, &comparison->patterns) {
			if (entry->change != groups[i].change)
				continue;
			page_begin_labelled(page, TEXT_INDENT, LABEL_COLUMNS, groups[i].label);
			page_clipped(page, change_inks[entry->change], entry->pattern->type,
				     NAME_COLUMNS_MAX);
			if (entry->pattern->route[0]) {
				page_words(page, INK_PLAIN, "  ");
				put_route_name(page, entry->pattern->method, entry->pattern->route);
			}
			put_place(page, entry->pattern->culprit.name, entry->pattern->location);
		}
	}
}

static void put_function(struct page *page, const struct function_change *change)
{
	const struct digest_frame *frame = &(change->after ?: change->before)->frame;
	char *location = frame->line ? must_format("%s:%u", frame->url, frame->line) : NULL;

	page_begin_labelled(page, TEXT_INDENT, LABEL_COLUMNS, change_names[change->change]);
	page_unit(page, change_inks[change->change], "%5s → %-5s",
		  change->before ? format_percent(change->before_percent).text : "-",
		  change->after ? format_percent(change->after_percent).text : "-");
	put_place(page, frame->name, location ?: "");
	free(location);
}

static void put_functions(struct page *page, const struct comparison *comparison)
{
	size_t cnt = 0;

	array_for_each(change, &comparison->functions) {
		if (change->change == CHANGE_NONE)
			continue;
		if (!cnt)
			text_heading(page, "Functions", "(own time, as a share of the run)");
		if (++cnt <= FUNCTIONS_MAX)
			put_function(page, change);
	}
	text_more_row(page, TEXT_INDENT, saturating_sub(cnt, FUNCTIONS_MAX));
}

static struct figure format_percentile(const struct digest_route *route, size_t percentile)
{
	return route && route->timed_cnt ? format_ms(route->ms[percentile])
					 : (struct figure){ "-" };
}

static void put_failures(struct page *page, const char *label, double before, double after)
{
	if (!before && !after)
		return;
	page_words(page, INK_PLAIN, "  ");
	page_unit(page, after ? INK_ALARM : INK_PLAIN, "%s %.0f → %.0f", label, before, after);
}

static void put_route(struct page *page, const struct route_change *change)
{
	static const char *const titles[ROUTE_PERCENTILE_CNT] = { "P50", "P95", "P99" };
	static const struct digest_route none;
	const struct digest_route *before = change->before ?: &none;
	const struct digest_route *after = change->after ?: &none;
	const struct digest_route *route = change->after ?: before;

	page_begin_labelled(page, TEXT_INDENT, LABEL_COLUMNS, change_names[change->change]);
	put_route_name(page, route->method, route->route);
	put_failures(page, "failed", before->failed_cnt, after->failed_cnt);
	put_failures(page, "unanswered", before->unanswered_cnt, after->unanswered_cnt);
	for (size_t i = 0; i < ROUTE_PERCENTILE_CNT; i++) {
		page_words(page, INK_PLAIN, "  ");
		page_unit(page,
			  change->before && change->after ? change_inks[change->change] : INK_PLAIN,
			  "%s %s → %s", titles[i], format_percentile(change->before, i).text,
			  format_percentile(change->after, i).text);
	}
	page_end(page);
}

static void put_routes(struct page *page, const struct comparison *comparison)
{
	size_t cnt = 0;

	array_for_each(route, &comparison->routes)
		cnt += route->change == CHANGE_WORSE || route->change == CHANGE_BETTER;
	cnt = MAX(cnt, MIN(comparison->routes.cnt, ROUTES_MAX));
	if (cnt)
		text_heading(page, "Routes", "(judged by failures, then by P95)");
	for (size_t i = 0; i < cnt; i++)
		put_route(page, &comparison->routes.items[i]);
	text_more_row(page, TEXT_INDENT, comparison->routes.cnt - cnt);
}

void text_changes(struct page *page, const struct comparison *comparison,
		  const struct rule_results *rules)
{
	put_outcome(page, comparison);
	text_rules(page, rules);
	put_metrics(page, comparison);
	put_patterns(page, comparison);
	put_routes(page, comparison);
	put_functions(page, comparison);
	if (comparison->caveats.cnt > (comparison->doubt ? 1 : 0))
		page_end(page);
	array_for_each(caveat, &comparison->caveats)
		if (*caveat != comparison->doubt)
			put_note(page, *caveat);
}

void text_judged_comparison(FILE *out, const struct text_style *style,
			    const struct comparison *comparison, const struct rule_results *rules)
{
	struct page page = page_open(out, style);

	text_changes(&page, comparison, rules);
	page_close(&page);
}

void text_comparison(FILE *out, const struct text_style *style, const struct comparison *comparison)
{
	text_judged_comparison(out, style, comparison, NULL);
}

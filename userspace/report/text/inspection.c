/* The inspector's measurements as text: sections of the report, and lines of --watch. */
#include "core/clock.h"
#include "userspace/report/text/sections.h"
#include "userspace/report/view.h"
#include "userspace/report/wording/format.h"

#define LAG_ROWS_MAX 3
#define TARGET_ROWS_MAX 5
#define TICKET_TARGET_ROWS_MAX 2
#define OWN_PAUSE_ROWS_MAX 3
#define METHOD_COLUMNS_MAX 10
#define TARGET_COLUMNS_MAX 60
#define ERROR_COLUMNS_MAX 60
#define NOTABLE_PART 10

static void put_explanation(struct page *page, const struct lag *lag)
{
	if (lag->reason == LAG_UNEXPLAINED) {
		page_words(page, INK_WARNING, "that no stall explains");
	} else if (lag->reason == LAG_OWN_PAUSE) {
		page_words(page, INK_PLAIN, "caused by loopscope itself (%s)", lag->own_pause);
	} else {
		page_words(page, INK_PLAIN,
			   "from a %s of %s: ", lag->reason == LAG_STALL ? "stall" : "wake delay",
			   format_duration(lag->held_ns).text);
		page_words(page, INK_STRONG, "%s", cause_names[lag->blame.cause]);
	}
	if (lag->blame.culprit) {
		page_words(page, INK_PLAIN, "  ");
		text_put_frame(page, lag->blame.culprit);
	}
	page_end(page);
}

void text_lag(FILE *out, const struct text_style *style, const struct wall_anchor *anchor,
	      const struct lag *lag)
{
	struct page page = page_open(out, style);

	text_begin_timed_line(&page, anchor, saturating_sub(lag->end_ns, lag->duration_ns));
	page_words(&page, lag->reason == LAG_OWN_PAUSE ? INK_PLAIN : INK_WARNING, "lag of %s ",
		   format_duration(lag->duration_ns).text);
	put_explanation(&page, lag);
}

static void put_lag_total(struct page *page, const struct inspection *inspection,
			  enum lag_reason reason)
{
	static const struct {
		const char *label, *remark;
	} rows[LAG_REASON_CNT] = {
		[LAG_UNEXPLAINED] = { "No stall",
				      ". Many short turns can add up, or a stall was too "
				      "short to count: try a lower --threshold." },
		[LAG_STALL] = { "Stalls", "" },
		[LAG_WAKE_DELAY] = { "No CPU", "" },
		[LAG_OWN_PAUSE] = { "Ours", "; caused by loopscope itself" },
	};
	const struct lag_total *total = &inspection->lag_totals[reason];

	if (!total->cnt)
		return;
	text_begin_figure_row(page, rows[reason].label);
	page_words(page, reason == LAG_UNEXPLAINED ? INK_WARNING : INK_PLAIN,
		   "late %s, %s in total, worst %s", format_counted(total->cnt, "time").text,
		   format_duration(total->total_ns).text, format_duration(total->worst_ns).text);
	page_words(page, INK_PLAIN, "%s", rows[reason].remark);
	page_end(page);
}

static int longest_first(const void *a, const void *b)
{
	return COMPARE(((const struct lag *)b)->duration_ns, ((const struct lag *)a)->duration_ns);
}

static void put_worst_lags(struct page *page, const struct inspection *inspection)
{
	size_t cnt = inspection->lags.cnt, shown_cnt = 0;
	struct lag *lags = must_copy(inspection->lags.items, cnt * sizeof(*lags));

	qsort(lags, cnt, sizeof(*lags), longest_first);
	for (size_t i = 0; i < cnt && shown_cnt < LAG_ROWS_MAX; i++) {
		if (lags[i].reason == LAG_OWN_PAUSE)
			continue;
		text_begin_figure_row(page, shown_cnt++ ? "" : "Worst");
		page_words(page, INK_PLAIN, "%s ", format_duration(lags[i].duration_ns).text);
		put_explanation(page, &lags[i]);
	}
	free(lags);
}

static void put_lag_section(struct page *page, const struct inspection *inspection)
{
	if (!inspection->probed)
		return;
	text_heading(page, "Lag", "(how late a timer in the application ran, and why)");
	if (!inspection->lags.cnt) {
		text_figure_row(page, "None", INK_PLAIN, "it was never later than the threshold");
		return;
	}
	put_lag_total(page, inspection, LAG_STALL);
	put_lag_total(page, inspection, LAG_WAKE_DELAY);
	put_lag_total(page, inspection, LAG_UNEXPLAINED);
	put_lag_total(page, inspection, LAG_OWN_PAUSE);
	put_worst_lags(page, inspection);
}

static void put_target(struct page *page, const struct slow_io *operation)
{
	if (operation->method) {
		page_clipped(page, INK_STRONG, operation->method, METHOD_COLUMNS_MAX);
		page_words(page, INK_PLAIN, " ");
	}
	page_clipped(page, INK_STRONG, operation->target,
		     MIN(TARGET_COLUMNS_MAX, page->width - page->hang));
}

static void put_outcome(struct page *page, const struct slow_io *operation)
{
	if (operation->started_before_attach)
		page_words(page, INK_PLAIN, " or more");
	if (operation->queued_ns > operation->duration_ns / NOTABLE_PART)
		page_words(page, INK_PLAIN, " (%s queued for the pool)",
			   format_duration(operation->queued_ns).text);
	if (operation->loop_delay_ns > operation->duration_ns / NOTABLE_PART)
		page_words(page, INK_PLAIN, " (then %s behind the loop)",
			   format_duration(operation->loop_delay_ns).text);
	if (operation->ongoing)
		page_words(page, INK_WARNING, " → still waiting");
	if (operation->status)
		page_words(page, INK_PLAIN, " → %s", format_status(operation->status).text);
	if (operation->error) {
		page_words(page, INK_PLAIN, " → ");
		page_clipped(page, INK_ALARM, operation->error,
			     MIN(ERROR_COLUMNS_MAX, page->width - page->hang));
	}
}

/* Ends the row that was begun, with the caller if there is one. */
static void end_with_caller(struct page *page, const struct slow_io *operation)
{
	const struct frame *caller = stack_caller(operation->caller);

	if (caller) {
		page_words(page, INK_PLAIN, "  from ");
		text_put_frame(page, caller);
	}
	page_end(page);
}

void text_slow_io(FILE *out, const struct text_style *style, const struct wall_anchor *anchor,
		  const struct slow_io *operation)
{
	struct page page = page_open(out, style);

	text_begin_timed_line(&page, anchor,
			      saturating_sub(operation->end_ns, operation->duration_ns));
	page_words(&page, INK_WARNING, "slow %s of %s  ", slow_io_names[operation->kind],
		   format_duration(operation->duration_ns).text);
	put_target(&page, operation);
	put_outcome(&page, operation);
	end_with_caller(&page, operation);
}

static void put_group(struct page *page, const struct slow_io_group *group)
{
	text_begin_figure_row(page, slow_io_names[group->worst.kind]);
	put_target(page, &group->worst);
	if (page->is_markdown) {
		page_words(page, INK_PLAIN, ": ");
	} else {
		page_end(page);
		text_begin_figure_row(page, "");
	}
	page_words(page, INK_PLAIN, "%s", format_counted(group->cnt, "call").text);
	if (group->error_cnt)
		page_words(page, INK_ALARM, " (%s failed)", format_count(group->error_cnt).text);
	if (group->cnt > 1)
		page_words(page, INK_PLAIN, ", %s in total", format_duration(group->total_ns).text);
	page_words(page, INK_PLAIN, ", %s%s", group->cnt > 1 ? "worst " : "",
		   format_duration(group->worst.duration_ns).text);
	put_outcome(page, &group->worst);
	end_with_caller(page, &group->worst);
}

static void put_slow_io_section(struct page *page, const struct inspection *inspection)
{
	size_t cnt = inspection->slow_io_groups.cnt;
	size_t shown_cnt = MIN(cnt, page->is_markdown ? TICKET_TARGET_ROWS_MAX : TARGET_ROWS_MAX);

	if (!cnt && !inspection->io_threshold_ns)
		return;
	text_heading(page, "Slow I/O", "(asynchronous: it delays requests, but not the loop)");
	if (!cnt)
		text_figure_row(page, "None", INK_PLAIN, "no I/O call took %s or more",
				format_duration(inspection->io_threshold_ns).text);
	for (size_t i = 0; i < shown_cnt; i++)
		put_group(page, &inspection->slow_io_groups.items[i]);
	text_more_row(page, TEXT_INDENT, cnt - shown_cnt);
}

static void put_reading(struct page *page, const char *label, const struct memory_event *memory)
{
	text_figure_row(page, label, INK_PLAIN, "RSS %s, heap %s of %s, external %s",
			format_bytes(memory->rss_bytes).text,
			format_bytes(memory->heap_used_bytes).text,
			format_bytes(memory->heap_total_bytes).text,
			format_bytes(memory->external_bytes).text);
}

static struct figure format_change(uint64_t before, uint64_t after)
{
	return format_figure("%c%.32s", after < before ? '-' : '+',
			     format_bytes(MAX(before, after) - MIN(before, after)).text);
}

static void put_memory_section(struct page *page, const struct inspection *inspection)
{
	const struct memory_event *before = &inspection->memory_before;
	const struct memory_event *after = &inspection->memory_after;

	if (!inspection->memory_reading_cnt)
		return;
	text_heading(page, "Memory", "(as process.memoryUsage() gives it)");
	put_reading(page, "Before", before);
	if (inspection->memory_reading_cnt == 1)
		return;
	put_reading(page, "After", after);
	text_figure_row(page, "Change", INK_PLAIN, "RSS %s, heap %s",
			format_change(before->rss_bytes, after->rss_bytes).text,
			format_change(before->heap_used_bytes, after->heap_used_bytes).text);
}

void text_slow_io_groups(struct page *page, const struct report *report)
{
	if (report->inspection.slow_io_groups.cnt)
		put_slow_io_section(page, &report->inspection);
}

void text_inspection(struct page *page, const struct report *report)
{
	put_slow_io_section(page, &report->inspection);
	put_lag_section(page, &report->inspection);
	put_memory_section(page, &report->inspection);
}

void text_own_pauses(struct page *page, const struct report *report)
{
	size_t cnt = report->inspection.own_pauses.cnt, shown_cnt = MIN(cnt, OWN_PAUSE_ROWS_MAX);

	for (size_t i = 0; i < shown_cnt; i++) {
		const struct own_pause *pause = &report->inspection.own_pauses.items[i];

		text_figure_row(page, "Paused", INK_PLAIN,
				"loopscope itself held the loop for %s (%s); that is not counted",
				format_duration(pause->duration_ns).text, pause->reason);
	}
	text_more_row(page, TEXT_INDENT, cnt - shown_cnt + report->omitted.own_pauses);
}

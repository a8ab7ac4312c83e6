/* The text report below its findings: loops, CPU, hot functions, and what weakens the result. */
#include <math.h>
#include <string.h>

#include "core/clock.h"
#include "userspace/report/terminal.h"
#include "userspace/report/text/sections.h"
#include "userspace/report/view.h"
#include "userspace/report/wording/wording.h"

#define RESONANCES_SHOWN_MAX 4
#define LOOP_ROWS_MAX 12
#define CPU_ROWS_PER_SOURCE_MAX 3
#define HOT_FUNCTIONS_MAX 10
#define OTHER_HOT_FUNCTIONS_MAX 5
/* Of the loop's time. */
#define NOTABLE_FUNCTION_PERCENT 2
#define NOTABLE_FUNCTION_NS (10 * NS_PER_MS)
/* Of the frames or samples. Every run has a few that are unnamed or cut. */
#define NOTABLE_LOSS_PERCENT 1
#define BAR_COLUMNS 10
#define EIGHTHS 8

/* Like page_cell(), but the line may wrap before the text. */
static void put_cell(struct page *page, enum ink ink, size_t columns, const char *text)
{
	size_t used = terminal_columns(text);

	page_words(page, ink, "%*s", used < columns ? (int)(columns - used) : 1, "");
	page_unit(page, ink, "%s", text);
}

static void put_turns(struct page *page, const struct loop_summary *loop)
{
	text_begin_figure_row(page, "Turns");
	page_words(page, INK_PLAIN, "%s",
		   loop->turn_cnt ? format_count(loop->turn_cnt).text : "none counted");
	if (loop->turn_p99_ns)
		page_words(page, INK_PLAIN, ": p50 %s, p90 %s, p99 %s",
			   format_duration(loop->turn_p50_ns).text,
			   format_duration(loop->turn_p90_ns).text,
			   format_duration(loop->turn_p99_ns).text);
	if (loop->turn_max_ns)
		page_words(page, INK_PLAIN, ", longest %s",
			   format_duration(loop->turn_max_ns).text);
	page_end(page);
}

static void put_gc(struct page *page, const struct loop_summary *loop)
{
	text_begin_figure_row(page, "GC");
	if (loop->gc_cnt)
		page_words(page, INK_PLAIN, "%s, %s in total, worst %s",
			   format_counted(loop->gc_cnt, "pause").text,
			   format_duration(loop->gc_total_ns).text,
			   format_duration(loop->gc_worst_ns).text);
	else
		page_words(page, INK_PLAIN, "no pause seen");
	if (!loop->gc_exact)
		page_words(page, INK_FAINT, " (sampled)");
	page_end(page);
}

static void put_heap(struct page *page, const struct loop_summary *loop)
{
	if (!loop->heap_used_bytes && !loop->allocation_known)
		return;
	text_begin_figure_row(page, "Heap");
	if (loop->heap_used_bytes)
		page_words(page, INK_PLAIN, "%s used", format_bytes(loop->heap_used_bytes).text);
	if (loop->heap_used_bytes && loop->heap_limit_bytes)
		page_words(page, INK_PLAIN, " of %s", format_bytes(loop->heap_limit_bytes).text);
	if (loop->allocation_known)
		page_words(page, INK_PLAIN, "%sallocating %s/s", loop->heap_used_bytes ? ", " : "",
			   format_bytes((uint64_t)loop->allocation_bytes_per_s).text);
	page_end(page);
}

static void put_only_loop(struct page *page, const struct loop_summary *loop)
{
	text_heading(page, "Event loop", "");
	text_figure_row(page, "Busy", INK_PLAIN, "%s of the time",
			format_percent(100 * view_utilization(loop)).text);
	put_turns(page, loop);
	put_gc(page, loop);
	put_heap(page, loop);
}

/* Wide enough for two ids of seven digits; the table then takes 80 columns. */
#define LOOP_NAME_COLUMNS 15

static const struct {
	const char *title;
	size_t columns;
} loop_table[] = {
	{ "busy", 6 },	  { "stalls", 7 }, { "p50", 7 },  { "p99", 7 },
	{ "longest", 8 }, { "GC", 9 },	   { "heap", 9 }, { "alloc/s", 9 },
};

static struct figure known_or_dash(bool known, struct figure figure)
{
	return known ? figure : (struct figure){ "-" };
}

static struct figure format_gc_total(const struct loop_summary *loop)
{
	return format_figure("%s%.32s", loop->gc_exact ? "" : "~",
			     loop->gc_cnt ? format_duration(loop->gc_total_ns).text : "0");
}

static void put_loop_row(struct page *page, const struct loop_summary *loop)
{
	const struct figure cells[ARRAY_SIZE(loop_table)] = {
		format_percent(100 * view_utilization(loop)),
		format_count(loop->stall_cnt),
		known_or_dash(loop->turn_p99_ns, format_duration(loop->turn_p50_ns)),
		known_or_dash(loop->turn_p99_ns, format_duration(loop->turn_p99_ns)),
		known_or_dash(loop->turn_max_ns, format_duration(loop->turn_max_ns)),
		format_gc_total(loop),
		known_or_dash(loop->heap_used_bytes, format_bytes(loop->heap_used_bytes)),
		known_or_dash(loop->allocation_known,
			      format_bytes((uint64_t)loop->allocation_bytes_per_s)),
	};
	struct figure name = loop->id.role == LOOP_WORKER
				     ? format_figure("%s/%d", format_pid(loop->id.pid).text,
						     real_id(loop->id.tid))
				     : format_pid(loop->id.pid);

	page_begin(page, TEXT_INDENT, TEXT_INDENT);
	page_words(page, INK_PLAIN, "%-*s", LOOP_NAME_COLUMNS, name.text);
	for (size_t i = 0; i < ARRAY_SIZE(loop_table); i++)
		put_cell(page, INK_PLAIN, loop_table[i].columns, cells[i].text);
	page_end(page);
}

static int compare_loops(const void *left, const void *right)
{
	const struct loop_summary *a = left, *b = right;

	if (a->id.role != b->id.role && a->stalled_ns && b->stalled_ns)
		return COMPARE(a->id.role, b->id.role);
	if (a->stalled_ns != b->stalled_ns)
		return COMPARE(b->stalled_ns, a->stalled_ns);
	return COMPARE(b->busy_ns, a->busy_ns) ?: COMPARE(a->id.tid, b->id.tid);
}

static void put_loop_table(struct page *page, const struct report *report)
{
	size_t cnt = report->loops.cnt, shown_cnt = MIN(cnt, LOOP_ROWS_MAX);
	struct loop_summary *loops = must_copy(report->loops.items, cnt * sizeof(*loops));
	bool sampled = false;

	qsort(loops, cnt, sizeof(*loops), compare_loops);
	for (size_t i = 0; i < shown_cnt; i++)
		sampled |= !loops[i].gc_exact;
	text_heading(page, "Event loops",
		     sampled ? "(worst first; ~ is sampled)" : "(worst first)");
	page_begin(page, TEXT_INDENT, TEXT_INDENT);
	page_words(page, INK_FAINT, "%-*s", LOOP_NAME_COLUMNS, "pid/worker");
	for (size_t i = 0; i < ARRAY_SIZE(loop_table); i++)
		put_cell(page, INK_FAINT, loop_table[i].columns, loop_table[i].title);
	page_end(page);
	for (size_t i = 0; i < shown_cnt; i++)
		put_loop_row(page, &loops[i]);
	text_more_row(page, TEXT_INDENT, cnt - shown_cnt);
	free(loops);
}

void text_loops(struct page *page, const struct report *report)
{
	if (report->loops.cnt > 1)
		put_loop_table(page, report);
	else if (report->loops.cnt && page->details)
		put_only_loop(page, &report->loops.items[0]);
}

void text_loop_row(struct page *page, const struct report *report)
{
	const struct loop_summary *loop = report->loops.items;

	if (report->loops.cnt != 1)
		return;
	text_begin_figure_row(page, "Loop");
	page_words(page, INK_PLAIN, "busy %s of the time",
		   format_percent(100 * view_utilization(loop)).text);
	if (loop->gc_cnt)
		page_words(page, INK_PLAIN, "; %s in GC%s", format_duration(loop->gc_total_ns).text,
			   loop->gc_exact ? "" : " (sampled)");
	if (loop->heap_used_bytes)
		page_words(page, INK_PLAIN, "; heap %s", format_bytes(loop->heap_used_bytes).text);
	if (loop->heap_used_bytes && loop->heap_limit_bytes)
		page_words(page, INK_PLAIN, " of %s", format_bytes(loop->heap_limit_bytes).text);
	page_end(page);
}

static void put_cgroup(struct page *page, const struct cpu_usage *usage)
{
	if (usage->quota_ns)
		page_words(page, INK_PLAIN, ", quota %s in %s",
			   format_duration(usage->quota_ns).text,
			   format_duration(usage->period_ns).text);
	else
		page_words(page, INK_PLAIN, ", no quota");
	if (usage->throttled_periods) {
		page_words(page, INK_PLAIN, ", ");
		page_words(page, INK_WARNING, "throttled %s for %s",
			   format_counted(usage->throttled_periods, "time").text,
			   format_duration(usage->throttled_ns).text);
	}
	if (usage->name) {
		page_words(page, INK_PLAIN, "  ");
		page_clipped(page, INK_FAINT, usage->name, page->width - TEXT_FIGURE_COLUMN);
	}
}

static void put_cpu_row(struct page *page, const struct report *report,
			const struct cpu_usage *usage)
{
	bool of_host = usage->source == SOURCE_HOST;

	text_begin_figure_row(page, source_names[usage->source]);
	if (usage->usage_known)
		page_words(page, INK_PLAIN, "%s of %s", format_percent(usage->percent).text,
			   format_counted(of_host ? usage->cpu_cnt : 1, "CPU").text);
	else
		page_words(page, INK_PLAIN, "use unknown");
	if (usage->source == SOURCE_CGROUP)
		put_cgroup(page, usage);
	else if (usage->source == SOURCE_THREAD && has_several_loops(report))
		page_words(page, INK_FAINT, "  thread %d of pid %s", real_id(usage->tid),
			   format_pid(usage->pid).text);
	else if (usage->source == SOURCE_PROCESS && report->targets.cnt > 1)
		page_words(page, INK_FAINT, "  pid %s", format_pid(usage->pid).text);
	page_end(page);
}

static int compare_usages(const void *left, const void *right)
{
	const struct cpu_usage *a = left, *b = right;

	if (a->source != b->source)
		return COMPARE(a->source, b->source);
	return COMPARE(b->throttled_ns, a->throttled_ns) ?: COMPARE(b->percent, a->percent);
}

static bool machine_had_a_part(const struct report *report)
{
	array_for_each(usage, &report->cpu)
		if (usage->throttled_periods)
			return true;
	array_for_each(finding, &report->findings)
		if (blame_clears_code(&finding->blame) || finding->blame.evidence.machine_cause)
			return true;
	return false;
}

void text_cpu(struct page *page, const struct report *report)
{
	size_t cnt = report->cpu.cnt, rank = 0;
	struct cpu_usage *usages;

	if (!cnt || !(page->details || machine_had_a_part(report)))
		return;
	usages = must_copy(report->cpu.items, cnt * sizeof(*usages));
	qsort(usages, cnt, sizeof(*usages), compare_usages);
	text_heading(page, "CPU by source", "");
	for (size_t i = 0; i < cnt; i++) {
		if (++rank <= CPU_ROWS_PER_SOURCE_MAX)
			put_cpu_row(page, report, &usages[i]);
		if (i + 1 < cnt && usages[i + 1].source == usages[i].source)
			continue;
		text_more_row(page, TEXT_FIGURE_COLUMN,
			      saturating_sub(rank, CPU_ROWS_PER_SOURCE_MAX));
		rank = 0;
	}
	free(usages);
}

/* A full bar is all of the loop's time, so that an idle process shows no long one. */
static void put_bar(struct page *page, double percent)
{
	static const char *const blocks[EIGHTHS + 1] = {
		" ", "▏", "▎", "▍", "▌", "▋", "▊", "▉", "█"
	};
	long left = MAX(lround(percent / 100 * BAR_COLUMNS * EIGHTHS), 1);

	for (int i = 0; i < BAR_COLUMNS; i++) {
		long filled = MIN(left, EIGHTHS);

		page_words(page, INK_CODE, "%s", blocks[filled]);
		left -= filled;
	}
}

/* Beside the name if enough of the path fits there, and else on the next line. */
static size_t path_room(const struct page *page, const struct frame *frame)
{
	const size_t gap_columns = 2, useful_columns = 32;
	struct position at = view_position(frame);
	size_t position_columns = (size_t)snprintf(NULL, 0, ":%u:%u", at.line, at.column);
	size_t room = saturating_sub(page_room(page), terminal_columns(view_function_name(frame)) +
							      gap_columns + position_columns);

	return room >= useful_columns ? room
				      : saturating_sub(page->width, page->hang + position_columns);
}

/* A package's file is shown from its name on, which keeps most rows on one line. */
static void put_hot_frame(struct page *page, const struct frame *frame)
{
	static const char packages[] = "/node_modules/";
	struct frame shown = *frame;
	char *clipped = NULL;

	for (const char *found; shown.url && (found = strstr(shown.url, packages));)
		shown.url = found + strlen(packages);
	if (shown.url)
		shown.url = clipped = terminal_clip_start(shown.url, path_room(page, frame));
	text_put_frame(page, &shown);
	free(clipped);
}

static void put_hot_function(struct page *page, const struct report *report,
			     const struct hot_function *function)
{
	const size_t percent_columns = 6, time_columns = 8, gap_columns = 2;

	page_begin(page, TEXT_INDENT, TEXT_INDENT + BAR_COLUMNS + gap_columns);
	put_bar(page, function->percentage);
	put_cell(page, INK_PLAIN, percent_columns, format_percent(function->percentage).text);
	put_cell(page, INK_PLAIN, time_columns, format_duration(function->self_ns).text);
	page_words(page, INK_PLAIN, "%*s", (int)gap_columns, "");
	put_hot_frame(page, function->frame);
	if (has_several_loops(report) && !report->service.name)
		text_put_loop(page, &function->loop);
	page_end(page);
}

void text_hot_functions(struct page *page, const struct report *report)
{
	if (report->hot_functions.cnt)
		text_heading(page, "Hottest functions", "(own time, in and outside stalls)");
	for (size_t i = 0; i < MIN(report->hot_functions.cnt, HOT_FUNCTIONS_MAX); i++)
		put_hot_function(page, report, &report->hot_functions.items[i]);
}

/* As the culprit, or as the function that it called. A builtin's time counts as its caller's. */
static bool blame_names(const struct blame *blame, const struct frame *frame)
{
	if (blame->culprit && frame_same_function(blame->culprit, frame))
		return true;
	for (size_t i = 0; blame->culprit && i < blame->stack.cnt; i++)
		if (blame->stack.frames[i]->kind == FRAME_JS &&
		    blame->stack.frames[i]->origin != ORIGIN_BUILTIN)
			return frame_same_function(blame->stack.frames[i], frame);
	return false;
}

static bool is_named_above(const struct report *report, const struct frame *frame)
{
	array_for_each(finding, &report->findings)
		if (blame_names(&finding->blame, frame))
			return true;
	array_for_each(advisory, &report->advisories)
		if (blame_names(&advisory->blame, frame))
			return true;
	return false;
}

void text_other_hot_functions(struct page *page, const struct report *report)
{
	size_t cnt = 0;

	array_for_each(function, &report->hot_functions) {
		if (cnt == OTHER_HOT_FUNCTIONS_MAX || function->self_ns < NOTABLE_FUNCTION_NS ||
		    function->percentage < NOTABLE_FUNCTION_PERCENT ||
		    is_named_above(report, function->frame))
			continue;
		if (!cnt++)
			text_heading(page, "Hottest functions",
				     report->findings.cnt || report->advisories.cnt
					     ? "(own time; besides those above)"
					     : "(own time)");
		put_hot_function(page, report, function);
	}
}

static bool has_notable_losses(const struct report *report)
{
	return report->quality.lost_events ||
	       percent_of(report->quality.unnamed_js_frames, report->quality.js_frames) >=
		       NOTABLE_LOSS_PERCENT ||
	       percent_of(report->quality.cut_stacks, report->quality.samples) >=
		       NOTABLE_LOSS_PERCENT;
}

static void put_quality(struct page *page, const struct report *report)
{
	text_begin_figure_row(page, "Samples");
	page_words(page, INK_PLAIN, "%s", format_count(report->quality.samples).text);
	if (report->quality.lost_events)
		page_words(page, INK_PLAIN, "; %s lost",
			   format_counted(report->quality.lost_events, "event").text);
	if (report->quality.unnamed_js_frames)
		page_words(page, INK_PLAIN, "; %s of %s unnamed",
			   format_count(report->quality.unnamed_js_frames).text,
			   format_counted(report->quality.js_frames, "JavaScript frame").text);
	if (report->quality.cut_stacks)
		page_words(page, INK_PLAIN, "; %s too deep to keep whole",
			   format_counted(report->quality.cut_stacks, "stack").text);
	page_end(page);
}

static void put_omissions(struct page *page, const struct report *report)
{
	const struct {
		uint64_t cnt;
		const char *noun;
	} omissions[] = {
		{ report->omitted.findings, "finding" },
		{ report->omitted.stalls, "stall" },
		{ report->omitted.wake_delays, "wake delay" },
		{ page->details ? report->omitted.gc_pauses : 0, "GC pause" },
		{ report->omitted.lags, "lag event" },
		{ report->omitted.slow_ios, "slow call" },
		{ report->omitted.loops, "loop" },
		{ report->omitted.warnings, "warning" },
	};
	char *list = NULL;

	for (size_t i = 0; i < ARRAY_SIZE(omissions); i++)
		if (omissions[i].cnt)
			format_append(&list, "%s%s", list ? ", " : "",
				      format_counted(omissions[i].cnt, omissions[i].noun).text);
	if (list)
		text_figure_row(page, "Omitted", INK_PLAIN, "%s did not fit the report's lists",
				list);
	free(list);
}

void text_caveat_rows(struct page *page, const struct report *report)
{
	text_begin_figure_row(page, "Stall");
	page_words(page, INK_PLAIN, "a turn of the loop that takes %s or more",
		   format_duration(report->threshold_ns).text);
	if (report->resolution_ns)
		page_words(page, INK_PLAIN, ", timed to within %s",
			   format_duration(report->resolution_ns).text);
	page_end(page);
	if (page->details || has_notable_losses(report))
		put_quality(page, report);
	put_omissions(page, report);
	text_own_pauses(page, report);
	if (report->engine_limits)
		text_figure_row(page, "Limits", INK_PLAIN, "%s", report->engine_limits);
	array_for_each(warning, &report->warnings)
		text_figure_row(page, "Warning", INK_PLAIN, "%s", warning->text);
}

void text_caveats(struct page *page, const struct report *report)
{
	text_heading(page, "About this report", "");
	text_caveat_rows(page, report);
}

static void put_resonance(struct page *page, const struct resonance *resonance, bool with_pid)
{

	page_begin(page, TEXT_INDENT, TEXT_INDENT + 2);
	page_own_words(page, INK_STRONG, resonance_link(resonance));
	page_words(page, INK_PLAIN, " ");
	page_own_words(page, INK_PLAIN, resonance_effect(resonance));
	if (with_pid)
		page_words(page, INK_FAINT, " pid %d", resonance->pid);
	page_end(page);
}

void text_resonances(struct page *page, const struct report *report)
{
	size_t shown_cnt = MIN(report->resonances.cnt, RESONANCES_SHOWN_MAX);

	if (!shown_cnt)
		return;
	text_heading(page, "Resonance", "(correlation, not proof of a cause)");
	for (size_t i = 0; i < shown_cnt; i++)
		put_resonance(page, &report->resonances.items[i], report->targets.cnt > 1);
	text_more_row(page, TEXT_INDENT,
		      report->resonances.cnt - shown_cnt + report->omitted.resonances);
}

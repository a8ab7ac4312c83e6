/* `threads` and `dump` on a terminal: the findings first, then the table, then the stacks. */
#include <string.h>

#include "core/clock.h"
#include "core/text.h"
#include "userspace/report/text/pending.h"
#include "userspace/report/text/sections.h"
#include "userspace/report/wording/thread_wording.h"

#define ROW_MAX 24
#define STACK_MAX 12
#define FRAME_MAX 32
#define NATIVE_NAME_COLUMNS_MAX 90
#define TABLE_FORMAT "%7s  %-10s %5s %11s %11s %10s  %-10s %-15s %s"

static void put_title(struct page *page, const struct thread_report *report)
{
	page_begin(page, 0, TEXT_INDENT);
	page_words(page, INK_STRONG, "Process %d", report->pid);
	if (report->node_version)
		page_words(page, INK_PLAIN, ", Node %s", report->node_version);
	page_words(page, INK_PLAIN, ": ");
	page_clipped(page, INK_FAINT, report->title, page_room(page));
	page_end(page);
}

static void put_warnings(struct page *page, const struct thread_report *report, size_t first)
{
	for (size_t i = first; i < report->warnings.cnt; i++) {
		page_begin(page, 0, TEXT_INDENT);
		page_words(page, INK_WARNING, "Warning: ");
		page_words(page, INK_PLAIN, "%s", report->warnings.items[i]);
		page_end(page);
	}
}

static void put_finding(struct page *page, const struct thread_report *report,
			const struct load_finding *finding)
{
	page_end(page);
	page_begin(page, 0, TEXT_INDENT);
	page_words(page, finding->type == LOAD_REAL ? INK_WARNING : INK_ALARM, "%s  ",
		   load_type_names[finding->type]);
	page_own_words(page, INK_PLAIN, load_wording_who(report, finding));
	page_end(page);
	text_culprit_rows(page, &finding->blame);
	text_row(page, "Why", load_wording_explain(report, finding));
	text_row(page, "Fix", load_wording_advise(report, finding));
}

static void put_row(struct page *page, const struct thread_report *report,
		    const struct thread_summary *thread)
{
	const struct thread_facts *facts = &thread->facts;
	uint64_t switch_cnt = thread->used.voluntary_switches + thread->used.involuntary_switches;

	page_unit(page, INK_PLAIN, TABLE_FORMAT, format_figure("%d", facts->tid).text,
		  thread_role_name(thread->role),
		  format_percent(thread_cpu_percent(report, thread)).text,
		  thread_wording_time(facts->usage.user_ns).text,
		  thread_wording_time(facts->usage.system_ns).text,
		  format_count(thread_per_second(report, switch_cnt)).text,
		  thread_state_name(facts->state), thread_wording_start(report, thread).text,
		  facts->name);
	page_end(page);
}

static void put_table(struct page *page, const struct thread_report *report)
{
	size_t shown = MIN(report->threads.cnt, ROW_MAX);

	text_heading(page, "Threads", "(hottest first; user and system time since each started)");
	page_unit(page, INK_FAINT, TABLE_FORMAT, "TID", "Role", "CPU", "User", "System",
		  "Switches/s", "State", "Started", "Name");
	page_end(page);
	for (size_t i = 0; i < shown; i++)
		put_row(page, report, &report->threads.items[i]);
	text_more_row(page, TEXT_INDENT, report->threads.cnt - shown);
}

static void put_frame(struct page *page, const struct frame *frame)
{
	page_begin(page, TEXT_INDENT, TEXT_DEEP_INDENT);
	if (frame->kind == FRAME_JS) {
		text_put_frame(page, frame);
	} else {
		page_clipped(page, INK_PLAIN, frame->name,
			     MIN(page_room(page), NATIVE_NAME_COLUMNS_MAX));
		if (frame->url)
			page_words(page, INK_FAINT, "  %s", text_basename(frame->url));
	}
	page_end(page);
}

static void put_stack_heading(struct page *page, const struct thread_summary *thread,
			      size_t alike_cnt)
{
	page_end(page);
	page_begin(page, 0, TEXT_INDENT);
	page_own_words(page, INK_STRONG, thread_wording_name(thread->role, thread->facts.tid));
	if (alike_cnt)
		page_words(page, INK_STRONG, " and %zu more", alike_cnt);
	page_words(page, INK_PLAIN, ": ");
	page_own_words(page, INK_PLAIN, thread_wording_doing(thread));
	page_end(page);
}

static bool look_alike(const struct thread_summary *a, const struct thread_summary *b)
{
	return a->role == b->role && a->call == b->call && a->stack.cnt == b->stack.cnt &&
	       !memcmp(a->stack.frames, b->stack.frames,
		       a->stack.cnt * sizeof(const struct frame *));
}

static size_t count_alike(const struct thread_summary *thread, const struct thread_summary *from,
			  const struct thread_summary *to)
{
	size_t cnt = 0;

	for (; from < to; from++)
		cnt += look_alike(thread, from);
	return cnt;
}

static void put_stacks(struct page *page, const struct thread_report *report)
{
	const struct thread_summary *first = report->threads.items;
	size_t shown = 0, left_cnt = 0;

	array_for_each(thread, &report->threads) {
		if (!thread->stack.cnt || count_alike(thread, first, thread))
			continue;
		if (shown++ >= STACK_MAX) {
			left_cnt++;
			continue;
		}
		put_stack_heading(page, thread,
				  count_alike(thread, thread + 1, first + report->threads.cnt));
		for (size_t i = 0; i < MIN(thread->stack.cnt, FRAME_MAX); i++)
			put_frame(page, thread->stack.frames[i]);
		text_more_row(page, TEXT_INDENT, saturating_sub(thread->stack.cnt, FRAME_MAX));
	}
	if (left_cnt)
		page_end(page);
	text_more_row(page, 0, left_cnt);
}

void text_threads(FILE *out, const struct text_style *style, const struct thread_report *report)
{
	struct page page = page_open(out, style);

	put_title(&page, report);
	page_begin(&page, 0, TEXT_INDENT);
	page_own_words(&page, INK_PLAIN, thread_wording_totals(report));
	page_end(&page);
	put_warnings(&page, report, 0);
	array_for_each(finding, &report->findings)
		put_finding(&page, report, finding);
	if (!report->findings.cnt) {
		page_end(&page);
		page_own_words(&page, INK_STRONG, thread_wording_no_finding(report));
		page_end(&page);
	}
	put_table(&page, report);
	put_stacks(&page, report);
}

static void put_async_stack(struct page *page, struct stack stack)
{
	for (size_t i = 0; i < stack.cnt; i++) {
		bool began_work = stack.frames[i]->began_work;

		if (!i || (began_work && !stack.frames[i - 1]->began_work))
			text_paragraph(page, TEXT_INDENT, TEXT_INDENT, INK_FAINT, "%s",
				       began_work ? "-- on behalf of --" : "-- awaited by --");
		put_frame(page, stack.frames[i]);
	}
}

static void put_js_stack(struct page *page, const struct thread_summary *thread)
{
	struct stack stack = thread_js_stack(thread);

	put_stack_heading(page, thread, 0);
	for (size_t i = 0; i < stack.cnt; i++)
		put_frame(page, stack.frames[i]);
	put_async_stack(page, thread->async_stack);
	if (thread->regex[0])
		text_row(page, "Pattern", must_format("/%s/", thread->regex));
	text_guilty_request_row(page, &thread->request);
	if (!stack.cnt && !thread->idle)
		text_paragraph(page, TEXT_INDENT, TEXT_INDENT, INK_FAINT,
			       "(no JavaScript; `loopscope threads` shows native frames)");
	stack_release(&stack);
}

void text_dump_stacks(FILE *out, const struct text_style *style, const struct thread_report *report)
{
	struct page page = page_open(out, style);

	put_title(&page, report);
	put_warnings(&page, report, 0);
	array_for_each(thread, &report->threads)
		put_js_stack(&page, thread);
}

void text_dump_pending(FILE *out, const struct text_style *style,
		       const struct thread_report *report, size_t first_warning)
{
	struct page page = page_open(out, style);

	array_for_each(loop, &report->pending)
		text_pending(&page, loop, loop->tid == report->pid ? THREAD_MAIN : THREAD_WORKER);
	if (first_warning < report->warnings.cnt)
		page_end(&page);
	put_warnings(&page, report, first_warning);
}

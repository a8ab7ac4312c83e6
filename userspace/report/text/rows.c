/* Writes the rows that several sections of the text report share. */
#include "userspace/report/text/sections.h"

#include "userspace/analysis/stalls/culprit.h"
#include "userspace/report/view.h"
#include "userspace/report/wording/format.h"

#define ROW_TEXT_COLUMN (TEXT_INDENT + 6)
#define FUNCTION_COLUMNS_MAX 48
/* Smaller shares of a stall are sampling noise. */
#define NOTABLE_CAUSE_PERCENT 5
#define NOTABLE_PART_PERCENT 2

static const char *const part_labels[PART_CNT] = {
	[PART_JS] = "JavaScript",
	[PART_NATIVE] = "native code",
	[PART_GC] = "GC",
	[PART_KERNEL] = "kernel",
	[PART_IO_WAIT] = "waiting for I/O",
	[PART_LOCK_WAIT] = "waiting for a lock",
	[PART_OTHER_WAIT] = "other waiting",
	[PART_RUN_QUEUE] = "waiting for a CPU",
	[PART_THROTTLED] = "throttled",
	[PART_STOPPED] = "stopped",
	[PART_UNATTRIBUTED] = "not observed",
};

void text_put_loop(struct page *page, const struct loop_id *loop)
{
	page_words(page, INK_PLAIN, " ");
	if (loop->role == LOOP_WORKER)
		page_unit(page, INK_PLAIN, "[pid %s, worker %d]", format_pid(loop->pid).text,
			  real_id(loop->tid));
	else
		page_unit(page, INK_PLAIN, "[pid %s]", format_pid(loop->pid).text);
}

void text_put_location(struct page *page, const struct frame *frame)
{
	struct position position = view_position(frame);

	if (!frame->url || !frame->url[0]) {
		page_unit(page, INK_FAINT, "(no file)");
		return;
	}
	page_unit(page, INK_CODE, "%s", frame->url);
	if (position.line)
		page_unit(page, INK_CODE, ":%u", position.line);
	if (position.line && position.column)
		page_unit(page, INK_CODE, ":%u", position.column);
}

void text_put_frame(struct page *page, const struct frame *frame)
{
	page_clipped(page, INK_STRONG, view_function_name(frame),
		     MIN(FUNCTION_COLUMNS_MAX, page->width - page->hang));
	if (frame->url && frame->url[0]) {
		page_words(page, INK_PLAIN, "  ");
		text_put_location(page, frame);
	}
}

void text_begin_row(struct page *page, const char *label)
{
	page_begin_labelled(page, TEXT_INDENT, ROW_TEXT_COLUMN, label);
}

void text_begin_figure_row(struct page *page, const char *label)
{
	page_begin_labelled(page, TEXT_INDENT, TEXT_FIGURE_COLUMN, label);
}

void text_begin_timed_line(struct page *page, const struct wall_anchor *anchor, uint64_t start_ns)
{
	page_begin(page, 0, TEXT_INDENT);
	page_words(page, INK_FAINT, "%s ", format_time_of_day(view_wall_ns(anchor, start_ns)).text);
}

void text_heading(struct page *page, const char *title, const char *remark)
{
	page_end(page);
	page_begin_heading(page, TEXT_INDENT);
	page_words(page, INK_STRONG, "%s", title);
	page_words(page, INK_FAINT, " %s", remark);
	page_end(page);
}

void text_more_row(struct page *page, size_t indent, size_t cnt)
{
	if (!cnt)
		return;
	text_paragraph(page, indent, indent, INK_FAINT, "… and %s more; see --json",
		       format_count(cnt).text);
}

void text_culprit_rows(struct page *page, const struct blame *blame)
{
	const struct frame *culprit = blame->culprit;

	if (!culprit)
		return;
	text_begin_row(page, "At");
	text_put_frame(page, culprit);
	if (!culprit->at.line && culprit->defined_at.line)
		page_words(page, INK_FAINT, " (where the function starts)");
	if (blame_is_async(blame))
		page_words(page, INK_FAINT,
			   culprit->began_work ? " (began the work)" : " (awaits the work)");
	page_end(page);
	if (!culprit->source_text || !culprit->source_text[0])
		return;
	text_begin_row(page, "Code");
	page_words(page, INK_CODE, "%s", culprit->source_text);
	page_end(page);
}

static void put_portion(struct page *page, bool first, double percent, const char *what)
{
	if (!first)
		page_words(page, INK_PLAIN, ", ");
	page_unit(page, INK_PLAIN, "%s %s", format_percent(percent).text, what);
}

void text_shares_row(struct page *page, const struct blame *blame)
{
	struct share shares[CAUSE_CNT];
	size_t cnt = view_shares(blame, shares);

	while (cnt && shares[cnt - 1].percentage < NOTABLE_CAUSE_PERCENT)
		cnt--;
	if (cnt < 2)
		return;
	text_begin_row(page, "Mix");
	for (size_t i = 0; i < cnt; i++)
		put_portion(page, i == 0, shares[i].percentage, cause_names[shares[i].cause]);
	page_end(page);
}

struct part_time {
	enum breakdown_part which;
	uint64_t ns;
};

static int compare_parts(const void *left, const void *right)
{
	const struct part_time *a = left, *b = right;

	return COMPARE(b->ns, a->ns) ?: COMPARE(a->which, b->which);
}

void text_breakdown_row(struct page *page, const uint64_t breakdown_ns[PART_CNT])
{
	struct part_time parts[PART_CNT];
	uint64_t total_ns = 0;

	for (enum breakdown_part i = 0; i < PART_CNT; i++) {
		parts[i] = (struct part_time){ i, breakdown_ns[i] };
		total_ns += breakdown_ns[i];
	}
	if (!total_ns)
		return;
	qsort(parts, PART_CNT, sizeof(parts[0]), compare_parts);
	text_begin_row(page, "Time");
	for (size_t i = 0; i < PART_CNT; i++) {
		double percent = percent_of(parts[i].ns, total_ns);

		if (percent >= NOTABLE_PART_PERCENT)
			put_portion(page, i == 0, percent, part_labels[parts[i].which]);
	}
	page_end(page);
}

void text_fix_row(struct page *page, char *advice)
{
	text_begin_row(page, "Fix");
	page_mark_as(page, MARKDOWN_QUOTING);
	page_own_words(page, INK_PLAIN, advice);
	page_end(page);
}

void text_row(struct page *page, const char *label, char *text)
{
	text_begin_row(page, label);
	page_own_words(page, INK_PLAIN, text);
	page_end(page);
}

/* What Enter opens in `loopscope top`. */
#include "userspace/report/text/sections.h"
#include "userspace/report/top/top.h"

/* A narrow pane can be scrolled, and so goes below what a printed report does. */
#define WIDTH_MIN 24

void text_top_process(FILE *out, const struct text_style *style,
		      const struct overview_process *process)
{
	struct page page = page_open(out, style);

	page.width = MIN(page.width, MAX(style->width, WIDTH_MIN));
	if (process->report) {
		text_summary(&page, process->report);
		text_findings(&page, process->report);
		text_hot_functions(&page, process->report);
		text_memory(&page, process->report);
		text_caveats(&page, process->report);
		return;
	}
	text_paragraph(&page, 0, TEXT_INDENT, INK_PLAIN, "pid %d (%s)", process->pid,
		       process->title);
	page_begin(&page, 0, TEXT_INDENT);
	page_words(&page, INK_WARNING, "NOT WATCHED  ");
	page_words(&page, INK_PLAIN, "%s", process->refusal);
	page_end(&page);
}

/* The list of a recording's worst stalls, from which one can be chosen with --stall. */
#include <inttypes.h>
#include <time.h>

#include "userspace/report/text/sections.h"
#include "userspace/report/view.h"
#include "userspace/report/wording/format.h"

#define LISTED_MAX 3
#define DETAILED_LISTED_MAX 10
#define LENGTH_COLUMNS 7

/* A worker may block by design, so its stalls come last. */
static int worst_first(const void *left, const void *right)
{
	const struct stall *a = left, *b = right;

	if (a->loop.role != b->loop.role)
		return COMPARE(a->loop.role, b->loop.role);
	return COMPARE(b->duration_ns, a->duration_ns) ?: COMPARE(a->id, b->id);
}

/* In the local zone, as --from reads it. */
static struct figure format_date(uint64_t wall_ns)
{
	time_t seconds = (time_t)(wall_ns / NS_PER_S);
	struct figure date = { "" };
	struct tm fields;

	if (localtime_r(&seconds, &fields))
		strftime(date.text, sizeof(date.text), "%Y-%m-%d", &fields);
	return date;
}

static void put_stall(struct page *page, const struct report *report, const struct stall *stall,
		      int id_columns)
{
	struct wall_anchor anchor = view_anchor(report);
	uint64_t wall_ns = view_wall_ns(&anchor, stall->start_ns);

	page_begin(page, TEXT_INDENT, TEXT_INDENT + (size_t)id_columns + 2);
	page_unit(page, INK_STRONG, "%*" PRIu64, id_columns, stall->id);
	page_words(page, INK_FAINT, "  %s %s  ", format_date(wall_ns).text,
		   format_time_of_day(wall_ns).text);
	page_cell(page, INK_PLAIN, LENGTH_COLUMNS, format_duration(stall->duration_ns).text);
	if (stall->ongoing || stall_may_be_longer(stall))
		page_unit(page, INK_PLAIN, " or more");
	page_words(page, INK_STRONG, "  %s", cause_names[stall->blame.cause]);
	if (has_several_loops(report) || stall->loop.role == LOOP_WORKER)
		text_put_loop(page, &stall->loop);
	if (stall->blame.culprit) {
		page_words(page, INK_PLAIN, "  ");
		text_put_location(page, stall->blame.culprit);
	}
	page_end(page);
}

void text_worst_stalls(struct page *page, const struct report *report)
{
	size_t cnt = report->stalls.cnt;
	size_t listed_cnt = MIN(cnt, page->details ? DETAILED_LISTED_MAX : LISTED_MAX);
	int id_columns = 0;

	if (!cnt)
		return;

	struct stall *stalls = must_copy(report->stalls.items, cnt * sizeof(*stalls));

	qsort(stalls, cnt, sizeof(*stalls), worst_first);
	for (size_t i = 0; i < listed_cnt; i++)
		id_columns = MAX(id_columns, snprintf(NULL, 0, "%" PRIu64, stalls[i].id));
	if (cnt == 1)
		text_heading(page, "Stall", "(id, start, length)");
	else
		text_heading(page, "Worst stalls", "(id, start, length; --stall ID shows one)");
	for (size_t i = 0; i < listed_cnt; i++)
		put_stall(page, report, &stalls[i], id_columns);
	text_more_row(page, TEXT_INDENT, cnt - listed_cnt);
	free(stalls);
}

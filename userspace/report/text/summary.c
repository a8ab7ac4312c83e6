/* The first two lines of the text report: what was watched, and the verdict in one sentence. */
#include <string.h>

#include "userspace/report/text/sections.h"
#include "userspace/report/view.h"
#include "userspace/report/wording/wording.h"

#define TITLE_COLUMNS_MAX 24
#define VERSION_COLUMNS_MAX 20

static const struct state_label states[REPORT_STATE_CNT] = {
	[STATE_CRASHED] = { "CRASHED", INK_ALARM },
	[STATE_STUCK] = { "STUCK NOW", INK_ALARM },
	[STATE_BLOCKED] = { "BLOCKED", INK_ALARM },
	[STATE_POOL_FULL] = { "POOL FULL", INK_WARNING },
	[STATE_DELAYED] = { "DELAYED", INK_WARNING },
	[STATE_WORKERS_ONLY] = { "WORKERS ONLY", INK_WARNING },
	[STATE_DEGRADED] = { "DEGRADED", INK_ALARM },
	[STATE_UNSURE] = { "UNSURE", INK_WARNING },
	[STATE_HEALTHY] = { "HEALTHY", INK_GOOD },
	[STATE_NO_DATA] = { "NO DATA", INK_WARNING },
};

struct state_label text_state(enum report_state state)
{
	return states[state];
}

/* Where Node is installed would leave no room for the script's name. */
static const char *without_directory(const char *title)
{
	const char *slash = title[0] == '/' ? memrchr(title, '/', strcspn(title, " ")) : NULL;

	return slash ? slash + 1 : title;
}

static void put_targets(struct page *page, const struct report *report)
{
	size_t exited_cnt = 0;

	array_for_each(target, &report->targets)
		exited_cnt += target->exited;
	if (report->targets.cnt == 1) {
		const struct target_summary *target = &report->targets.items[0];

		page_words(page, INK_PLAIN, "pid %s", format_pid(target->pid).text);
		if (target->title && target->title[0]) {
			page_words(page, INK_PLAIN, " (");
			page_clipped(page, INK_PLAIN, without_directory(target->title),
				     TITLE_COLUMNS_MAX);
			page_words(page, INK_PLAIN, ")");
		}
		if (target->pod.name[0])
			page_words(page, INK_PLAIN, " in pod %s%s%s", target->pod.namespace,
				   target->pod.namespace[0] ? "/" : "", target->pod.name);
		if (target->node_version) {
			page_words(page, INK_PLAIN, ", Node ");
			page_clipped(page, INK_PLAIN, target->node_version, VERSION_COLUMNS_MAX);
		}
	} else {
		page_words(page, INK_PLAIN, "%zu processes", report->targets.cnt);
	}
	if (exited_cnt) {
		page_words(page, INK_PLAIN, ", ");
		if (report->targets.cnt > 1)
			page_words(page, INK_ALARM, "%zu ", exited_cnt);
		page_words(page, INK_ALARM, "EXITED");
	}
}

static void put_header(struct page *page, const struct report *report)
{
	page_begin(page, 0, TEXT_INDENT);
	page_label(page, INK_STRONG, "loopscope");
	if (report->service.name)
		page_words(page, INK_PLAIN, "%s, ", report->service.name);
	put_targets(page, report);
	if (has_several_loops(report))
		page_words(page, INK_PLAIN, ", %s",
			   format_counted(report->loops.cnt + report->omitted.loops, "loop").text);
	page_words(page, INK_PLAIN, ", %s with %s", format_duration(report_covered_ns(report)).text,
		   report->engine);
	/* Whoever reads a ticket was not there. */
	if (page->is_markdown)
		page_words(page, INK_PLAIN, "%s%s, from %s", report->host ? " on " : "",
			   report->host ?: "", format_iso_time(report->wall_start_ns).text);
	page_end(page);
}

void text_summary(struct page *page, const struct report *report)
{
	enum report_state state = report_state(report);
	struct headline headline = headline_of(report);

	put_header(page, report);
	page_begin(page, 0, TEXT_INDENT);
	page_label(page, states[state].ink, states[state].label);
	page_words(page, INK_PLAIN, "%s", headline.text);
	array_for_each(remark, &headline.remarks)
		page_words(page, INK_WARNING, " %s", *remark);
	page_end(page);
	headline_release(&headline);
}

/* The recordings behind a service's report, so that a pid leads to its host and its folder. */
#include "userspace/report/text/sections.h"
#include "userspace/report/view.h"
#include "userspace/report/wording/format.h"

#define LISTED_MAX 3

static bool is_named_above(const struct report *report, const struct recording_summary *recording)
{
	const struct target_summary *crashed = report_find_fate(report, FATE_CRASHED);

	array_for_each(finding, &report->findings)
		if (finding->loop.pid == recording->pid)
			return true;
	return crashed && crashed->pid == recording->pid;
}

static void put_recording(struct page *page, const struct recording_summary *recording)
{
	page_begin(page, TEXT_INDENT, TEXT_DEEP_INDENT);
	page_words(page, INK_PLAIN, "pid %s on %s, %s  ", format_pid(recording->pid).text,
		   recording->host, format_duration(recording->end_ns - recording->start_ns).text);
	page_unit(page, INK_CODE, "%s", recording->folder);
	page_end(page);
}

void text_recordings(struct page *page, const struct report *report)
{
	const struct service_summary *service = &report->service;
	size_t cnt = 0;

	if (!service->recordings.cnt)
		return;
	text_heading(page, "Recordings", "(--json lists all)");
	/* Those of the processes that are named above come first, then the latest. */
	for (int is_named = 1; is_named >= 0; is_named--) {
		for (size_t i = service->recordings.cnt; i-- > 0 && cnt < LISTED_MAX;) {
			if (is_named_above(report, &service->recordings.items[i]) != is_named)
				continue;
			put_recording(page, &service->recordings.items[i]);
			cnt++;
		}
	}
	text_more_row(page, TEXT_INDENT, service->recordings.cnt - cnt);
}
